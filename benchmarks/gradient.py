"""value_and_grad, from host parameters to host results."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import expit

import gpustat as gs
from benchmarks import measure, problem
from benchmarks.problem import Floats

Gradient = Callable[[Floats], tuple[float | Floats, Floats]]


def _numpy(X: Floats, y: Floats) -> Gradient:
    def value_and_grad(params: Floats) -> tuple[float, Floats]:
        eta = params[0] + X @ params[1:]
        residual = y - expit(eta)
        return y @ eta - np.logaddexp(0, eta).sum(), np.r_[residual.sum(), X.T @ residual]

    return value_and_grad


def _jax(jax: ModuleType, X: Floats, y: Floats, transposed: bool) -> Gradient:
    def log_likelihood(params: Any, X: Any, y: Any) -> Any:
        eta = params[0] + (params[1:] @ X if transposed else X @ params[1:])
        return jax.numpy.sum(y * eta - jax.numpy.logaddexp(0, eta))

    compiled = jax.jit(jax.value_and_grad(log_likelihood))
    data = jax.device_put((np.ascontiguousarray(X.T) if transposed else X, y))
    return lambda params: jax.device_get(compiled(params, *data))


def _peers(device: gs.Device, X: Floats, y: Floats) -> Iterator[tuple[str, Gradient]]:
    if device.kind == "cpu":
        yield "NumPy", _numpy(X, y)
    if jax := measure.jax_on(device):
        yield "JAX", _jax(jax, X, y, transposed=False)
        yield "JAX, X stored transposed", _jax(jax, X, y, transposed=True)


def _compare(device: gs.Device, rows: int) -> None:
    print(f"value_and_grad, {rows:,} x {problem.COLUMNS}, float64")
    X, y = problem.make_data(rows)
    params = problem.true_params()
    model = gs.GLM(X, y, "binomial", device=device)
    ours = measure.median_seconds(lambda: model.value_and_grad(params))
    rate = (X.nbytes + y.nbytes) / ours / 1e9
    measure.row("gpustat", measure.duration(ours), f"{rate:,.0f} GB/s of X and y")
    batch = np.tile(params, (problem.CHAINS, 1))
    together = measure.median_seconds(lambda: model.value_and_grad(batch))
    measure.row(f"gpustat, {problem.CHAINS} vectors at once", measure.duration(together))
    answer = np.hstack(model.value_and_grad(params))
    for name, peer in _peers(device, X, y):
        measure.check_agreement(name, answer, np.hstack(peer(params)), 1e-13 * rows)
        theirs = measure.median_seconds(lambda peer=peer: peer(params))
        measure.row(name, measure.duration(theirs), f"gpustat is {theirs / ours:.1f}x as fast")


def run(device: gs.Device) -> None:
    """Time the standard problem, and a large one."""
    _compare(device, problem.ROWS)
    _compare(device, 10_000_000)
