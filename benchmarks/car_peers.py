"""The peers of the CAR benchmarks: a plain kernel, and NUTS in NumPyro."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

import numpy as np

import gpustat as gs
from benchmarks import car_problem
from benchmarks.problem import Floats

# CARrampsOcl's layout: a work-item for each candidate, and a division and a log for each term.
_PLAIN = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void plain(global const double *weights, global const double *values,
                  global const double *squares, int modes, global double *sums) {
    int row = get_global_id(0);
    double first = weights[2 * row], second = weights[2 * row + 1], noise = 1 - first - second;
    double logs = 0, weighted = 0;
    for (int k = 0; k < modes; k++) {
        double field = first * values[2 * k] + second * values[2 * k + 1];
        double precision = noise * field / (noise + field);
        logs += log(precision);
        weighted += precision * squares[k];
    }
    sums[2 * row] = logs;
    sums[2 * row + 1] = weighted;
}
"""


def _queue(device: gs.Device) -> Any:
    if "NVIDIA" in device.name:  # whose driver may not be registered
        os.environ["OCL_ICD_VENDORS"] = "libnvidia-opencl.so.1"
    import pyopencl as cl

    matches = [
        d for p in cl.get_platforms() for d in p.get_devices() if d.name.strip() == device.name
    ]
    return cl.CommandQueue(cl.Context(matches[:1]))


def plain_density(device: gs.Device, y: Floats, weights: Floats) -> Callable[[], Floats]:
    """Build the plain kernel, upload its inputs, and return a function that runs it."""
    queue = _queue(device)
    import pyopencl as cl
    from pyopencl import array

    values, squares = car_problem.eigenvalues(y.shape).T[1:], car_problem.modes(y)[1:] ** 2
    inputs = [array.to_device(queue, np.ascontiguousarray(a)) for a in (weights, values, squares)]
    sums = array.empty(queue, weights.shape, np.float64)
    kernel = cl.Program(queue.context, _PLAIN).build().plain
    arguments = [*(buffer.data for buffer in inputs), np.int32(len(squares)), sums.data]

    def run() -> Floats:
        kernel(queue, (len(weights),), (256,), *arguments)
        return sums.get()

    return run


def _models(jax: ModuleType, y: Floats) -> dict[str, Callable[[], None]]:
    import numpyro
    from numpyro import distributions

    jnp = jax.numpy
    values, modes = car_problem.eigenvalues(y.shape)[:, 1:], car_problem.modes(y)[1:]

    def precisions() -> tuple[Any, Any]:
        prior = distributions.Gamma(car_problem.SHAPE, car_problem.RATE).expand([1 + y.ndim])
        tau = numpyro.sample("tau", prior)
        return tau, tau[1:] @ values

    def in_cells() -> None:
        tau, field = precisions()
        flat = distributions.ImproperUniform(distributions.constraints.real, (), y.shape)
        phi = numpyro.sample("phi", flat)
        roughness = sum(tau[1 + j] * (jnp.diff(phi, axis=j) ** 2).sum() for j in range(y.ndim))
        numpyro.factor("car", (jnp.log(field).sum() - roughness) / 2)
        numpyro.sample("y", distributions.Normal(phi, tau[0] ** -0.5), obs=y)

    def in_modes() -> None:
        tau, field = precisions()
        white = numpyro.sample("white", distributions.Normal(0, 1).expand([len(modes)]))
        numpyro.sample("y", distributions.Normal(white * field**-0.5, tau[0] ** -0.5), obs=modes)

    def integrated() -> None:
        tau, field = precisions()
        numpyro.sample("y", distributions.Normal(0, (1 / field + 1 / tau[0]) ** 0.5), obs=modes)

    return {
        "the field in cells": in_cells,
        "non-centred, in modes": in_modes,
        "the field integrated out": integrated,
    }


def nuts_samplers(jax: ModuleType, y: Floats) -> dict[str, Callable[[int], Floats]]:
    """Return a sampler of the precisions for each parametrisation. Each is compiled once."""
    from numpyro.infer import MCMC, NUTS

    def sampler(model: Callable[[], None]) -> Callable[[int], Floats]:
        def chain(key: Any) -> Any:
            mcmc = MCMC(
                NUTS(model), num_warmup=1000, num_samples=car_problem.DRAWS // 2, progress_bar=False
            )
            mcmc.run(key)
            return mcmc.get_samples()["tau"]

        compiled = jax.jit(chain)

        def draw(seed: int) -> Floats:
            with ThreadPoolExecutor(2) as pool:
                keys = jax.random.split(jax.random.key(seed), 2)
                return np.stack([*pool.map(lambda key: np.asarray(compiled(key)), keys)])

        return draw

    return {name: sampler(model) for name, model in _models(jax, y).items()}
