"""How time and memory grow with ten times the rows or cells, beside the algorithm's growth."""

import ctypes
import gc
import math
import mmap
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import gpustat as gs
from benchmarks import car_problem, measure, problem

Work = Callable[[], object]

GAPS, CAR_DRAWS = 20, 1000
_MIN_SECONDS = 0.25  # of timed runs


@dataclass(frozen=True)
class Case:
    """A computation, and the factors by which its algorithm's time and memory should grow.

    `prepare` takes a size and a device, and returns the work to measure.
    """

    label: str
    prepare: Callable[[int, gs.Device], Work]
    sizes: tuple[int, int]  # the starting size on a CPU, and on a GPU
    time_needed: str = "10"
    memory_needed: str = "10"


def _model(rows: int, device: gs.Device) -> gs.GLM:
    return gs.GLM(*problem.make_data(rows), "binomial", device=device)


def _construction(rows: int, device: gs.Device) -> Work:
    return partial(gs.GLM, *problem.make_data(rows), "binomial", device=device)


def _gradient(rows: int, device: gs.Device) -> Work:
    return partial(_model(rows, device).value_and_grad, problem.true_params())


def _fit(rows: int, device: gs.Device) -> Work:
    return _model(rows, device).fit


def _clustered(rows: int, device: gs.Device) -> Work:
    groups = np.random.default_rng(0).integers(rows // 10, size=rows)
    return partial(_model(rows, device).fit, cov_type="cluster", groups=groups)


def _formula(rows: int, device: gs.Device) -> Work:
    X, y = problem.make_data(rows, 2)
    zones = np.array(list("abcdefgh"), object)[np.arange(rows) % 8]
    data = pd.DataFrame({"y": y, "u": X[:, 0], "v": X[:, 1], "zone": zones})
    return lambda: gs.GLM.from_formula("y ~ u * zone + v", data, "binomial", device=device).fit()


def _sampling(rows: int, device: gs.Device) -> Work:
    return partial(_model(rows, device).sample, 200, seed=1, progress=False)


def _car(y: problem.Floats, structure: Callable[[], gs.car.Structure], device: gs.Device) -> Work:
    def work() -> object:
        model = gs.CAR(y, structure(), prior=car_problem.PRIOR, device=device)
        return model.sample(CAR_DRAWS, seed=1, progress=False)

    return work


def _raster(cells: int, device: gs.Device, gaps: int = 0) -> Work:
    side = round(math.sqrt(cells))
    y = car_problem.lattice((side, side))[0]
    y.flat[np.random.default_rng(0).choice(y.size, gaps, replace=False)] = np.nan
    return _car(y, partial(gs.car.grid, side, side), device)


def _series(steps: int, device: gs.Device) -> Work:
    return _car(car_problem.lattice((steps,))[0], partial(gs.car.rw1, steps), device)


def _graph(areas: int, device: gs.Device) -> Work:
    y, adjacency = car_problem.areas(areas)
    return _car(y, partial(gs.car.graph, sparse.csr_array(adjacency)), device)


def _vector_operation(
    operation: Callable[[gs.Array], object], size: int, device: gs.Device
) -> Work:
    return partial(operation, gs.random.uniform(size, seed=0, dtype="single", device=device))


def _cholesky(entries: int, device: gs.Device) -> Work:
    n = round(math.sqrt(entries))
    return (gs.eye(n, dtype="single", device=device) + 1 / n).cholesky


def _neighbour_file(folder: str, areas: int, _: gs.Device) -> Work:
    path = Path(folder, f"{areas}.gal")
    records = (
        f"{area} 4\n{' '.join(str((area + step) % areas) for step in (-7, -1, 1, 7))}\n"
        for area in range(areas)
    )
    path.write_text(f"{areas}\n{''.join(records)}")
    return partial(gs.car.read_neighbours, path)


def _cases(folder: str) -> Iterator[Case]:
    # A raster's transforms cost cells x side, and an axis's eigenvectors are a dense matrix.
    rows, vector = (200_000, 400_000), (10_000_000, 100_000_000)
    yield Case("making a GLM, rows", _construction, rows)
    yield Case("gradient, rows", _gradient, rows, memory_needed="1")
    yield Case("fit, rows", _fit, rows)
    yield Case("fit with cluster errors, rows", _clustered, rows)
    yield Case("formula and fit, rows", _formula, (100_000, 100_000))
    yield Case("sample, rows", _sampling, (10_000, 200_000))
    yield Case("CAR on a raster, cells", _raster, (25_600, 102_400), "10 to 32")
    with_gaps = partial(_raster, gaps=GAPS)
    yield Case(f"CAR on a raster with {GAPS} gaps, cells", with_gaps, (4096, 25_600), "10 to 32")
    yield Case("CAR on a series, steps", _series, (500, 800), "100", "100")
    yield Case("CAR on a graph, areas", _graph, (250, 300), "1000", "100")
    yield Case("cumsum, elements", partial(_vector_operation, gs.cumsum), vector)
    yield Case("sum, elements", partial(_vector_operation, gs.sum), vector, memory_needed="1")
    yield Case("reading a GAL file, areas", partial(_neighbour_file, folder), (10_000, 10_000))
    yield Case("Cholesky, entries", _cholesky, (1500**2, 5000**2), "32")


def _bytes_in_use(device: gs.Device) -> int:
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return resident + (device.memory_stats()["in_use"] if device.kind == "gpu" else 0)


def _release_memory(device: gs.Device) -> None:
    """Return free memory to the system. Reused pages would flatter the smaller size."""
    device.trim()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def _peak_bytes(work: Work, device: gs.Device) -> int:
    """Run once, and return the peak growth of the process's and the device's memory."""
    readings, is_done = [_bytes_in_use(device)], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.001):
            readings.append(_bytes_in_use(device))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
        readings.append(_bytes_in_use(device))
        del result
    finally:
        is_done.set()
        watcher.join()
    return max(readings) - readings[0]


def cost(work: Work, device: gs.Device, clock: Callable[[], float]) -> tuple[float, int]:
    """Return the shortest time of several runs, and the peak bytes of an untimed first run."""

    def finished() -> object:
        result = work()
        device.synchronize()
        return result

    gc.collect()
    _release_memory(device)
    peak = _peak_bytes(finished, device)
    times: list[float] = []
    while sum(times) < _MIN_SECONDS:
        _release_memory(device)
        start = clock()
        finished()
        times.append(clock() - start)
    return min(times), peak


def report(case: Case, device: gs.Device, clock: Callable[[], float]) -> None:
    """Print a case's line."""
    size = case.sizes[device.kind == "gpu"]
    work = case.prepare(size, device)
    work()  # imports, and builds the kernels
    seconds, peak = cost(work, device, clock)
    large_seconds, large_peak = cost(case.prepare(10 * size, device), device, clock)
    growth = f"x{large_peak / peak:.1f}" if peak >= 2**20 else "too small for a ratio"
    measure.row(
        f"{case.label}: {size:,}",
        f"x{large_seconds / seconds:.1f}",
        f"needs x{case.time_needed}; {measure.duration(seconds)} to "
        f"{measure.duration(large_seconds)}. Memory {growth}, needs x{case.memory_needed}; "
        f"{peak / 2**20:,.1f} to {large_peak / 2**20:,.1f} MiB",
    )


def run(device: gs.Device, clock: Callable[[], float] = time.perf_counter) -> None:
    """Measure time and peak memory at a size, and at ten times that."""
    print("growth of time, and of peak memory beyond the inputs, for ten times the size")
    if sys.platform != "linux":
        measure.row("gpustat", "needs Linux")
        return
    short_runs = warnings.catch_warnings(action="ignore", category=gs.ConvergenceWarning)
    with tempfile.TemporaryDirectory() as folder, short_runs:
        for case in _cases(folder):
            report(case, device, clock)
