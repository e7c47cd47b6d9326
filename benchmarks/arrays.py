"""Scans, elementwise work, reductions and transfers, beside PyTorch and CuPy or beside NumPy."""

import importlib
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

import gpustat as gs
from benchmarks import measure

AnyArray = Any  # of gpustat, NumPy, PyTorch or CuPy
Transfer = Callable[[AnyArray], AnyArray]
Operation = Callable[..., AnyArray]  # takes a library's module, and its arrays


@dataclass(frozen=True)
class Library:
    """How to put data on a library's device, wait for it, and read a result."""

    name: str
    module: ModuleType
    send: Transfer
    wait: Callable[[], object]
    fetch: Transfer

    def seconds(self, work: Callable[[], object]) -> float:
        """Time from the call until the device has finished."""
        return measure.median_seconds(lambda: (work(), self.wait()), 0.25)


def _libraries(device: gs.Device) -> list[Library]:
    """List gpustat, then the peers that run on the same hardware."""
    libraries = [
        Library("gpustat", gs, partial(gs.asarray, device=device), device.synchronize, np.asarray)
    ]
    if device.kind != "gpu":
        return [*libraries, Library("NumPy", np, np.asarray, lambda: None, np.asarray)]
    if measure.is_installed("torch"):
        torch = importlib.import_module("torch")
        libraries.append(
            Library(
                "PyTorch",
                torch,
                lambda x: torch.from_numpy(x).cuda(),
                torch.cuda.synchronize,
                lambda x: x.cpu().numpy(),
            )
        )
    if measure.is_installed("cupy"):
        cupy = importlib.import_module("cupy")
        libraries.append(
            Library("CuPy", cupy, cupy.asarray, cupy.cuda.Device().synchronize, cupy.asnumpy)
        )
    return libraries


def _some_elements(library: Library, result: AnyArray) -> AnyArray:
    flat = result.reshape(-1)
    return library.fetch(flat[:: max(len(flat) // 997, 1)]).astype(float)


def _check(ours: Library, peer: Library, data: list[AnyArray], work: Operation) -> None:
    """Compare some elements with the peer's in float64, since its float32 sums lose accuracy."""
    actual = _some_elements(ours, work(ours.module, *map(ours.send, data)))
    arrays = [peer.module.asarray(peer.send(x), dtype=peer.module.float64) for x in data]
    exact = _some_elements(peer, work(peer.module, *arrays))
    tolerance = max(4 * float(np.finfo(data[0].dtype).eps), 1e-10)
    measure.check_agreement(peer.name, actual, exact, tolerance * np.abs(exact).max())


def _report(label: str, times: dict[str, float], bytes_moved: int = 0) -> float:
    ours = times.pop("gpustat")
    remarks = [f"{bytes_moved / ours / 1e9:,.0f} GB/s"] * bool(bytes_moved)
    remarks += [
        f"{name} {measure.duration(time)}, {time / ours:.2f}x" for name, time in times.items()
    ]
    measure.row(label, measure.duration(ours), "; ".join(remarks))
    return ours


def _compare(
    label: str,
    libraries: list[Library],
    data: list[AnyArray],
    work: Operation,
    bytes_moved: int = 0,
) -> float:
    """Time `work(module, *arrays)` in each library. It reads and writes `bytes_moved`."""
    if len(libraries) > 1:
        _check(libraries[0], libraries[1], data, work)
    times = {
        library.name: library.seconds(partial(work, library.module, *map(library.send, data)))
        for library in libraries
    }
    return _report(label, times, bytes_moved)


def _cumsum(module: ModuleType, a: AnyArray) -> AnyArray:
    """PyTorch needs the axis, and CuPy is faster without."""
    return a.cumsum(0) if module.__name__ == "torch" else a.cumsum()


def _log_cumsum(module: ModuleType, a: AnyArray) -> AnyArray:
    return np.logaddexp.accumulate(a) if module is np else module.logcumsumexp(a, 0)


def _cumsum_with_empty_pool(device: gs.Device, module: ModuleType, a: AnyArray) -> AnyArray:
    if module is gs:
        device.trim()
    return _cumsum(module, a)


def _normal(count: int, dtype: str, seed: int = 0) -> AnyArray:
    return gs.random.normal(count, seed=seed, dtype=dtype, device="cpu").numpy()


def run_scans(device: gs.Device) -> None:
    """Time scans of one long row, and along each axis of three matrices."""
    print("scans")
    libraries, power = _libraries(device), 27 if device.kind == "gpu" else 25
    for dtype in ["float64", "float32"]:
        x = _normal(2**power, dtype)
        _compare(f"cumsum of 2^{power}, {dtype}", libraries, [x], _cumsum, 2 * x.nbytes)
        if device.spec == "cpu":  # as on a first call, when the system must supply the pages
            _compare(
                "  with no memory to reuse",
                libraries,
                [x],
                partial(_cumsum_with_empty_pool, device),
            )
        with_logcumsumexp = [library for library in libraries if library.name != "CuPy"]
        _compare(
            f"logcumsumexp of 2^{power}, {dtype}", with_logcumsumexp, [x], _log_cumsum, 2 * x.nbytes
        )
        for log2_columns in [14, 5, 1]:
            for axis in [0, 1]:
                # Down a few very long columns, the peers take seconds.
                peers = (
                    libraries[:1]
                    if (log2_columns, axis) == (1, 0) and device.kind == "gpu"
                    else libraries[:2]
                )
                _compare(
                    f"cumsum of 2^{power - log2_columns} x {2**log2_columns}, axis {axis}, {dtype}",
                    peers,
                    [x.reshape(-1, 2**log2_columns)],
                    lambda _, a, axis=axis: a.cumsum(axis),
                    2 * x.nbytes,
                )


def copy_rate(device: gs.Device) -> float:
    """Measure the memory's bandwidth, by copying 2 GiB on a GPU or 256 MiB elsewhere."""
    return _copy_rate(_libraries(device), _normal(2 ** (28 if device.kind == "gpu" else 25), "f8"))


def _copy_rate(libraries: list[Library], x: AnyArray) -> float:
    """Return the bytes a second that the fastest library's copy reads and writes."""
    arrays = [(library, library.send(x)) for library in libraries]
    fastest = min(
        library.seconds(a.clone if library.name == "PyTorch" else a.copy) for library, a in arrays
    )
    measure.row(
        "the fastest library's copy",
        measure.duration(fastest),
        f"{2 * x.nbytes / fastest / 1e9:,.0f} GB/s",
    )
    return 2 * x.nbytes / fastest


def run_passes(device: gs.Device) -> None:
    """Time elementwise work and reductions, which memory should limit."""
    nbytes = 2**31 if device.kind == "gpu" else 2**28
    print(f"elementwise work and reductions, on arrays of {nbytes >> 20:,} MiB")
    libraries = _libraries(device)[:2]
    rate = _copy_rate(libraries, _normal(nbytes // 8, "float64"))
    for dtype in ["float64", "float32", "float16"]:
        x, y = (_normal(nbytes // np.dtype(dtype).itemsize, dtype, seed) for seed in (0, 1))
        add_seconds = _compare(
            f"a + b, {dtype}", libraries, [x, y], lambda _, a, b: a + b, 3 * nbytes
        )
        sum_seconds = _compare(f"sum, {dtype}", libraries, [x], lambda _, a: a.sum(), nbytes)
        shares = f"{3 * nbytes / add_seconds / rate:.0%} and {nbytes / sum_seconds / rate:.0%}"
        measure.row("  as shares of the copy's rate", shares)
        if dtype == "float16":
            continue
        _compare(f"exp, {dtype}", libraries, [x], lambda module, a: module.exp(a), 2 * nbytes)
        _compare(f"a[a > 0], {dtype}", libraries, [x], lambda _, a: a[a > 0])
        for log2_columns in [14, 5]:
            matrix, shape = [x.reshape(-1, 2**log2_columns)], f"{2**log2_columns} columns, {dtype}"
            _compare(f"a - a[0], {shape}", libraries, matrix, lambda _, a: a - a[0], 2 * nbytes)
            _compare(
                f"a.T.flatten(), {shape}", libraries, matrix, lambda _, a: a.T.flatten(), 2 * nbytes
            )
            for axis in [0, 1]:
                _compare(
                    f"sum along axis {axis}, {shape}",
                    libraries,
                    matrix,
                    lambda _, a, axis=axis: a.sum(axis),
                    nbytes,
                )


def _host_seconds(library: Library, work: Callable[[], object], calls: int = 2000) -> float:
    """Time a loop of calls, with the wait for the last, so that none is left in the queue."""

    def loop() -> None:
        for _ in range(calls):
            work()
        library.wait()

    loop()
    return statistics.median(measure.timed(loop)[0] for _ in range(7)) / calls


def run_overheads(device: gs.Device) -> None:
    """Time operations on 1,000 elements, and transfers of a gigabyte."""
    print("small operations, and transfers")
    libraries = _libraries(device)[:2]
    operations: dict[str, Operation] = {
        "a + a": lambda _, a: a + a,
        "a * 2.0": lambda _, a: a * 2.0,
        "exp(a)": lambda module, a: module.exp(a),
        "np.exp(a), or the peer's own": lambda module, a: (np if module is gs else module).exp(a),
        "a.sum()": lambda _, a: a.sum(),
        "a.cumsum()": _cumsum,
    }
    small = _normal(1000, "float32")
    for label, work in operations.items():
        _report(
            label,
            {
                library.name: _host_seconds(
                    library, partial(work, library.module, library.send(small))
                )
                for library in libraries
            },
        )
    if device.kind == "gpu":
        x = np.random.default_rng(0).normal(size=10**9 // 8)
        _report(
            "upload of 1 GB",
            {library.name: library.seconds(partial(library.send, x)) for library in libraries},
            x.nbytes,
        )
        fetches = {
            library.name: library.seconds(partial(library.fetch, library.send(x)))
            for library in libraries
        }
        _report("download of 1 GB", fetches, x.nbytes)
