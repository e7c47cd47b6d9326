"""Distributed fits: beside dask-glm and one process, their round trips, and the client's memory."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

import gpustat as gs
from benchmarks import measure, problem
from benchmarks.problem import Floats

_ROWS, _PARTITIONS = 10_000_000, 16
_ACCURACY = 1e-6  # the largest error in a coefficient that dask-glm may leave
_TOLERANCES = {"newton": (1e-2, 1e-3, 1e-4, 1e-6), "lbfgs": (1e-2, 1e-4, 1e-8)}


@contextmanager
def _client(device: gs.Device) -> Iterator[Any]:
    """Start two workers of one Dask thread each, which on two cores have one core each."""
    import distributed

    with (
        gs.distributed.local_cluster([device] * 2) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def spread_problem(rows: int, partitions: int) -> tuple[Any, Any]:
    """Give the standard problem as Dask arrays, which the workers generate."""
    import dask
    import dask.array as da

    size = rows // partitions
    parts = [dask.delayed(problem.make_data)(size, seed=k) for k in range(partitions)]
    X = da.concatenate([da.from_delayed(part[0], (size, problem.COLUMNS), float) for part in parts])
    return X, da.concatenate([da.from_delayed(part[1], (size,), float) for part in parts])


def _persist(client: Any, *arrays: Any) -> Any:
    import distributed

    kept = client.persist(list(arrays))
    distributed.wait(kept)
    return kept


def _median(work: Callable[[], tuple[float, ...]]) -> list[float]:
    work()
    return [statistics.median(times) for times in zip(*(work() for _ in range(5)), strict=True)]


def _time_ours(make: Callable[[], Any], found: list[Floats]) -> tuple[float, float]:
    """Give the seconds from the data to estimates and errors, and those of `fit` among them."""
    making, model = measure.timed(make)
    fitting, fit = measure.timed(model.fit)
    found[:] = [fit.params]
    del fit  # or closing would find its null deviance
    getattr(model, "close", lambda: None)()
    return making + fitting, fitting


def _time_dask_glm(client: Any, X: Any, y: Any, expected: Floats, ours: float) -> None:
    """Try each solver at its loosest tolerance that gives the accuracy, without its own scaling."""
    import dask.array as da
    from dask_glm import algorithms

    ones = da.ones((len(X), 1), chunks=(X.chunks[0], 1))
    (design,) = _persist(client, da.hstack([ones, X]).rechunk({1: -1}))
    for name, tolerances in _TOLERANCES.items():
        for tolerance in tolerances:
            solve = partial(getattr(algorithms, name), design, y, tol=tolerance, normalize=False)
            seconds, params = measure.timed(solve)
            if (error := np.abs(params - expected).max()) <= _ACCURACY:
                break
        seconds = min(seconds, measure.timed(solve)[0])
        remark = f"error {error:.0e}; gpustat is {seconds / ours:.1f}x as fast"
        measure.row(f"dask-glm {name}, tol={tolerance:g}", measure.duration(seconds), remark)


def run(device: gs.Device) -> None:
    """Time a logistic fit of arrays that two workers hold."""
    print(f"Logistic, {_ROWS:,} x {problem.COLUMNS} in {_PARTITIONS} partitions, on two workers")
    if not measure.is_installed("distributed"):
        return
    with _client(device) as client:
        X, y = _persist(client, *spread_problem(_ROWS, _PARTITIONS))
        local, spread, in_memory = [], [], (X.compute(), y.compute())
        alone = _median(
            lambda: _time_ours(partial(gs.GLM, *in_memory, "binomial", device=device), local)
        )
        ours = _median(lambda: _time_ours(partial(gs.distributed.GLM, X, y, "binomial"), spread))
        measure.check_agreement("one process", spread[0], local[0], 1e-10)
        measure.row(
            "gpustat in one process",
            measure.duration(alone[0]),
            f"fit {measure.duration(alone[1])}",
        )
        ratios = f"{ours[0] / alone[0]:.2f}x that time; fit {measure.duration(ours[1])}, {ours[1] / alone[1]:.2f}x"
        measure.row("gpustat.distributed", measure.duration(ours[0]), ratios)
        if device.kind == "cpu" and measure.is_installed("dask_glm"):
            _time_dask_glm(client, X, y, local[0], ours[0])


def run_round_trip(device: gs.Device) -> None:
    """Time a gradient of so few rows that it is all Dask's work, and count a run's round trips."""
    print("A round trip to two workers")
    if not measure.is_installed("distributed"):
        return
    with _client(device):
        for partitions in (2, 16, 64, 256):
            with gs.distributed.GLM(
                *spread_problem(32 * partitions, partitions), "binomial"
            ) as model:
                seconds = measure.median_seconds(
                    partial(model.value_and_grad, problem.true_params()), 2
                )
            measure.row(f"{partitions} partitions", measure.duration(seconds))
        with gs.distributed.GLM(*spread_problem(problem.ROWS, 2), "binomial") as model:
            rounds, each = [], model._shards.each
            model._shards.each = lambda *given: rounds.append(1) or each(*given)
            sample = partial(model.sample, prior=gs.priors.Normal(0, 1), seed=1, progress=False)
            for label, work in [("fit", model.fit), ("sample", sample)]:
                rounds.clear()
                seconds = measure.timed(work)[0]
                measure.row(
                    f"the standard problem's {label}",
                    measure.duration(seconds),
                    f"{len(rounds):,} round trips",
                )


_CLIENT = """
import resource, sys, distributed, gpustat as gs
from benchmarks.distributed import spread_problem
import dask.array as da
with gs.distributed.local_cluster([sys.argv[2]] * 2) as cluster, distributed.Client(cluster):
    X, y = spread_problem(int(sys.argv[1]), 16)
    with gs.distributed.GLM(X, y, "binomial") as model:
        fit = model.fit(cov_type="cluster", groups=da.arange(len(y), chunks=y.chunks) // 10)
        fit.summary(), fit.resid_pearson.std().compute()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
"""


def run_client_memory(device: gs.Device) -> None:
    """Give the peak of a client, with the scheduler in it, that fits with clusters of ten rows."""
    print(f"The client's peak memory, for {problem.COLUMNS} columns in 16 partitions")
    if not measure.is_installed("distributed"):
        return
    for rows in (400_000, 4_000_000, 40_000_000):
        # Through a shell, as a child's peak would start from this process's size.
        command = [
            "sh",
            "-c",
            '"$@"; exit $?',
            "sh",
            sys.executable,
            "-c",
            _CLIENT,
            str(rows),
            device.spec,
        ]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        measure.row(f"{rows:,} rows", f"{float(printed):.0f} MiB")
