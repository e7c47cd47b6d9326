"""Logistic fits of an X that is larger than one buffer, than the device, or than the memory."""

import os
import resource
import shutil
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import gpustat as gs
from benchmarks import arrays, measure, problem
from benchmarks.problem import Floats

_GPU_BYTES, _RESIDENT_FRACTION = 40e9, 0.2
_CHUNK_ROWS = 1 << 18


def _fill(X: Floats) -> Floats:
    """Write the standard problem into X, a chunk of rows at a time, and return y."""
    y = np.empty(len(X))

    def fill(first: int) -> None:
        chunk = slice(first, first + _CHUNK_ROWS)
        X[chunk], y[chunk] = problem.make_data(len(y[chunk]), seed=first)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(fill, range(0, len(X), _CHUNK_ROWS)))
    return y


def _time(label: str, X: Floats, y: Floats, copy_rate: float | None, **options: Any) -> gs.GLMFit:
    with warnings.catch_warnings(action="ignore", category=gs.StreamingWarning):
        construction, model = measure.timed(lambda: gs.GLM(X, y, "binomial", **options))
    facts = model._core.facts()
    streamed = facts["streamed_rows"] / len(X)
    print(f"  {label}: {facts['blocks']} blocks, {streamed:.0%} of the rows streaming")
    measure.row("making the model", measure.duration(construction))
    seconds = measure.median_seconds(lambda: model.value_and_grad(problem.true_params()))
    remark = f"{X.nbytes / seconds / 1e9:,.1f} GB/s of X"
    if copy_rate:
        remark += f"; with y, {(X.nbytes + y.nbytes) / seconds / copy_rate:.1%} of the copy's rate"
    elif 0 < streamed < 1:
        remark += f", and {streamed * X.nbytes / seconds / 1e9:.1f} GB/s of what streams"
    measure.row("value_and_grad", measure.duration(seconds), remark)
    seconds = measure.median_seconds(lambda: model.hessian(problem.true_params()), 0)
    measure.row("hessian", measure.duration(seconds), f"{X.nbytes / seconds / 1e9:,.1f} GB/s of X")
    seconds, fit = measure.timed(model.fit)
    measure.row("fit", measure.duration(seconds), f"{fit.iterations} iterations")
    measure.check_agreement("the truth", fit.params, problem.true_params(), 5 * fit.bse)
    return fit


def run(device: gs.Device) -> None:
    """Time an X of half a GPU's memory, up to 40 GB: resident, then with a fifth resident."""
    if device.kind != "gpu":
        print("The large resident and streamed fits need a GPU")
        return
    size = min(_GPU_BYTES, device.memory / 2, gs.device("cpu").memory / 3)
    X = np.empty((int(size) // (8 * problem.COLUMNS), problem.COLUMNS))
    print(f"Logistic, {len(X):,} x {problem.COLUMNS}, float64: {X.nbytes / 1e9:.1f} GB of X")
    y, rate, limit = _fill(X), arrays.copy_rate(device), _RESIDENT_FRACTION * X.nbytes
    expected = _time("Resident", X, y, rate, device=device).params
    device.trim()
    label = f"In {limit / 1e9:.1f} GB"
    streamed = _time(label, X, y, None, device=device, memory_limit=limit).params
    measure.check_agreement("the resident fit", streamed, expected, 1e-10)


def run_file(device: gs.Device) -> None:
    """Time a memmap that is a quarter larger than the memory."""
    size = 1.25 * gs.device("cpu").memory
    if size > shutil.disk_usage(tempfile.gettempdir()).free * 0.8:
        print(f"The memmap needs {size / 1e9:.0f} GB of temporary files")
        return
    columns = 5 * problem.COLUMNS
    shape = int(size) // (8 * columns), columns
    print(f"Logistic, {shape[0]:,} x {columns}, float64: a memmap of {size / 1e9:.1f} GB")
    with tempfile.TemporaryDirectory() as folder:
        path, y = Path(folder, "x"), np.empty(shape[0])
        with path.open("wb") as file:
            for first in range(0, len(y), _CHUNK_ROWS):
                chunk = slice(first, first + _CHUNK_ROWS)
                X, y[chunk] = problem.make_data(len(y[chunk]), columns, seed=first)
                X.tofile(file)
        seconds = measure.timed(lambda: _read(path))[0]
        measure.row(
            "reading the file alone", measure.duration(seconds), f"{size / seconds / 1e9:.2f} GB/s"
        )
        mapped = np.memmap(path, np.float64, "r", shape=shape)
        with warnings.catch_warnings(action="ignore", category=gs.StreamingWarning):
            seconds, model = measure.timed(lambda: gs.GLM(mapped, y, "binomial", device=device))
        measure.row("making the model", measure.duration(seconds))
        truth = problem.true_params(columns)
        seconds = measure.timed(lambda: model.value_and_grad(truth))[0]
        measure.row("value_and_grad", measure.duration(seconds), f"{size / seconds / 1e9:.2f} GB/s")
        seconds, fit = measure.timed(model.fit)
        measure.row("fit", measure.duration(seconds), f"{fit.iterations} iterations")
        measure.check_agreement("the truth", fit.params, truth, 5 * fit.bse)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    measure.row("the process's peak memory", f"{peak:,.0f} MiB")


def _read(path: Path) -> None:
    buffer = bytearray(16 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
