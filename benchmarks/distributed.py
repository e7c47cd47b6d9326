"""Distributed fits: beside dask-glm and one process, their round trips, and the client's memory."""

import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import gpustat as gs
from benchmarks import measure, problem
from benchmarks.problem import Floats

if TYPE_CHECKING:  # Dask is optional
    import dask.array as da
    from distributed import Client

_ModelMaker = Callable[[], "gs.GLM | gs.distributed.GLM"]

_ROWS, _PARTITIONS = 10_000_000, 16
# The largest error allowed in a coefficient, and the tol at which gpustat achieves it.
_ACCURACIES = {1e-10: 1e-8, 1e-6: 1e-3}
_TOLERANCES = {"newton": (1e-2, 1e-4, 1e-6, 1e-8), "lbfgs": (1e-1, 1e-2, 1e-4, 1e-10)}


@contextmanager
def _client(device: gs.Device, workers: int = 2) -> Iterator["Client"]:
    """Start workers that share the cores: two on two cores have one thread each."""
    import distributed

    with (
        gs.distributed.local_cluster([device] * workers) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def dask_problem(rows: int, partitions: int) -> tuple["da.Array", "da.Array"]:
    """Return the standard problem as Dask arrays, which the workers generate."""
    import dask
    import dask.array as da

    size = rows // partitions
    chunks = [dask.delayed(problem.make_data)(size, seed=k) for k in range(partitions)]
    X = da.concatenate(
        [da.from_delayed(chunk[0], (size, problem.COLUMNS), float) for chunk in chunks]
    )
    return X, da.concatenate([da.from_delayed(chunk[1], (size,), float) for chunk in chunks])


def _persist(client: "Client", *arrays: "da.Array") -> list["da.Array"]:
    import distributed

    persisted = client.persist(list(arrays))
    distributed.wait(persisted)
    return persisted


def _time_ours(makers: list[_ModelMaker], tol: float) -> list[tuple[float, float, Floats]]:
    """Return for each model its total seconds, the seconds of `fit` alone, and the estimates.

    The models take turns. Each frees its memory, so that no run reuses the memory of the last.
    """

    def once(make: _ModelMaker) -> tuple[float, float, Floats]:
        construction, model = measure.timed(make)
        fit_seconds, fit = measure.timed(partial(model.fit, tol=tol))
        device, params = model.device, fit.params
        del fit  # or closing the model would compute the fit's null deviance
        getattr(model, "close", lambda: None)()
        del model
        device.trim()
        return construction + fit_seconds, fit_seconds, params

    turns = [[once(make) for make in makers] for _ in range(10)][1:]
    runs = (list(zip(*model_runs, strict=True)) for model_runs in zip(*turns, strict=True))
    return [
        (statistics.median(total), statistics.median(fit), params[0]) for total, fit, params in runs
    ]


def _time_dask_glm(
    client: "Client", X: "da.Array", y: "da.Array", exact: Floats, ours: dict[float, float]
) -> None:
    """Print each solver's best time at each accuracy. Its scaling of X is off, to favour it."""
    import dask.array as da
    from dask_glm import algorithms

    ones = da.ones((len(X), 1), chunks=(X.chunks[0], 1))
    (design,) = _persist(client, da.hstack([ones, X]).rechunk({1: -1}))
    for name, tolerances in _TOLERANCES.items():
        runs = []
        for tolerance in tolerances * 2:
            solve = partial(getattr(algorithms, name), design, y, tol=tolerance, normalize=False)
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                seconds, params = measure.timed(solve)
            runs.append((seconds, np.abs(params - exact).max()))
        for accuracy, our_seconds in ours.items():
            label = f"dask-glm {name}, to {accuracy:g}"
            if seconds := min((taken for taken, error in runs if error <= accuracy), default=0):
                measure.row(
                    label,
                    measure.duration(seconds),
                    f"gpustat is {seconds / our_seconds:.1f}x as fast",
                )
            else:
                measure.row(label, "not reached", f"at best {min(error for _, error in runs):.0e}")


def run(device: gs.Device) -> None:
    """Time a logistic fit of arrays that two workers hold."""
    print(f"Logistic, {_ROWS:,} x {problem.COLUMNS} in {_PARTITIONS} partitions, on two workers")
    if not measure.is_installed("distributed"):
        return
    with _client(device) as client:
        X, y = _persist(client, *dask_problem(_ROWS, _PARTITIONS))
        local = partial(gs.GLM, X.compute(), y.compute(), "binomial", device=device)
        exact, ours = local().fit(tol=1e-12).params, {}
        for accuracy, tol in _ACCURACIES.items():
            single_process, on_dask = _time_ours(
                [local, partial(gs.distributed.GLM, X, y, "binomial")], tol
            )
            measure.check_agreement("one process", on_dask[2], exact, accuracy)
            total, fitting = (measure.duration(seconds) for seconds in single_process[:2])
            measure.row(f"gpustat in one process, to {accuracy:g}", total, f"fit {fitting}")
            total, fitting = (
                f"{measure.duration(on_dask[i])}, {on_dask[i] / single_process[i]:.2f}x"
                for i in (0, 1)
            )
            measure.row(f"gpustat.distributed, to {accuracy:g}", total, f"fit {fitting}")
            ours[accuracy] = on_dask[0]
        if device.kind == "cpu" and measure.is_installed("dask_glm"):
            _time_dask_glm(client, X, y, exact, ours)


def _time_round_trip(workers: int, partitions: int) -> None:
    with gs.distributed.GLM(*dask_problem(32 * partitions, partitions), "binomial") as model:
        seconds = measure.median_seconds(partial(model.value_and_grad, problem.true_params()), 2)
        busy = model.placement().worker.nunique()
    label = f"{workers} workers, {partitions} partitions"
    measure.row(label, measure.duration(seconds), f"{busy} hold some")


def _count_round_trips(rows: int, work: str, **options: Any) -> None:
    with gs.distributed.GLM(*dask_problem(rows, 2), "binomial") as model:
        rounds, run_round = [], model._shards.each
        model._shards.each = lambda *arguments: rounds.append(1) or run_round(*arguments)
        seconds = measure.timed(partial(getattr(model, work), **options))[0]
        measure.row(f"{work}, {rows:,} rows", measure.duration(seconds), f"{len(rounds):,} trips")


def run_round_trip(device: gs.Device) -> None:
    """Time a gradient so small that Dask takes all the time, and count a run's round trips."""
    print("Round trips")
    if not measure.is_installed("distributed"):
        return
    with _client(device):
        for partitions in (2, 16, 256):
            _time_round_trip(2, partitions)
        _count_round_trips(_ROWS, "fit")
        _count_round_trips(
            problem.ROWS, "sample", prior=gs.priors.Normal(0, 1), seed=1, progress=False
        )
    cpu = gs.device("cpu")  # a GPU would hardly hold that many contexts
    for workers in (8, 64) if cpu.compute_units >= 16 else ():
        with _client(cpu, workers):
            _time_round_trip(workers, 4 * workers)


_CLIENT = """
import resource, sys, distributed, gpustat as gs
from benchmarks.distributed import dask_problem
import dask.array as da
with gs.distributed.local_cluster([sys.argv[2]] * 2) as cluster, distributed.Client(cluster):
    X, y = dask_problem(int(sys.argv[1]), 16)
    with gs.distributed.GLM(X, y, "binomial") as model:
        fit = model.fit(cov_type="cluster", groups=da.arange(len(y), chunks=y.chunks) // 10)
        fit.summary(), fit.resid_pearson.std().compute()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
"""


def run_client_memory(device: gs.Device) -> None:
    """Measure the peak memory of a client and its scheduler, with clusters of ten rows."""
    print(f"The client's peak memory, for {problem.COLUMNS} columns in 16 partitions")
    if not measure.is_installed("distributed"):
        return
    for rows in (400_000, 4_000_000, 40_000_000):
        # A direct child's peak would start from this process's size, so a shell starts it.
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
