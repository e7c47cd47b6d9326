"""Scans, elementwise work, reductions and transfers, beside PyTorch and CuPy or beside NumPy."""

import importlib
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import gpustat as gs
from benchmarks import measure

Work = Callable[[Any], Any]


@dataclass(frozen=True)
class Library:
    """How to put data on a library's device, wait for it, and read a result."""

    name: str
    module: Any
    send: Work
    wait: Callable[[], object]
    fetch: Work

    def seconds(self, work: Callable[[], object]) -> float:
        """Time from the call until the device has finished."""
        return measure.median_seconds(lambda: (work(), self.wait()), 0.25)


def _libraries(device: gs.Device) -> list[Library]:
    """List gpustat, then the peers that run on the same hardware."""
    found = [
        Library("gpustat", gs, partial(gs.asarray, device=device), device.synchronize, np.asarray)
    ]
    if device.kind != "gpu":
        return [*found, Library("NumPy", np, np.asarray, lambda: None, np.asarray)]
    if measure.is_installed("torch"):
        torch = importlib.import_module("torch")
        found.append(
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
        found.append(
            Library("CuPy", cupy, cupy.asarray, cupy.cuda.Device().synchronize, cupy.asnumpy)
        )
    return found


def _sample(library: Library, result: Any) -> Any:
    flat = result.reshape(-1)
    return library.fetch(flat[:: max(len(flat) // 997, 1)]).astype(float)


def _check(ours: Library, peer: Library, data: list[Any], work: Callable[..., Any]) -> None:
    """Hold a sample of the result against the peer's in float64: its narrower sums drift."""
    actual = _sample(ours, work(ours.module, *map(ours.send, data)))
    arrays = [peer.module.asarray(peer.send(x), dtype=peer.module.float64) for x in data]
    exact = _sample(peer, work(peer.module, *arrays))
    share = max(4 * float(np.finfo(data[0].dtype).eps), 1e-10)
    measure.check_agreement(peer.name, actual, exact, share * np.abs(exact).max())


def _report(label: str, times: dict[str, float], moved: int = 0) -> float:
    ours = times.pop("gpustat")
    remarks = [f"{moved / ours / 1e9:,.0f} GB/s"] * bool(moved)
    remarks += [
        f"{name} {measure.duration(time)}, {time / ours:.2f}x" for name, time in times.items()
    ]
    measure.row(label, measure.duration(ours), "; ".join(remarks))
    return ours


def _compare(
    label: str, libraries: list[Library], data: list[Any], work: Callable[..., Any], moved: int = 0
) -> float:
    """Time `work(module, *arrays)` in each library. It reads and writes `moved` bytes."""
    if len(libraries) > 1:
        _check(libraries[0], libraries[1], data, work)
    times = {
        each.name: each.seconds(partial(work, each.module, *map(each.send, data)))
        for each in libraries
    }
    return _report(label, times, moved)


def _cumsum(module: Any, a: Any) -> Any:
    """PyTorch needs the axis, and CuPy is faster without."""
    return a.cumsum(0) if module.__name__ == "torch" else a.cumsum()


def _log_cumsum(module: Any, a: Any) -> Any:
    return np.logaddexp.accumulate(a) if module is np else module.logcumsumexp(a, 0)


def _cumsum_afresh(device: gs.Device, module: Any, a: Any) -> Any:
    if module is gs:
        device.trim()
    return _cumsum(module, a)


def _normal(count: int, dtype: str, seed: int = 0) -> Any:
    return gs.random.normal(count, seed=seed, dtype=dtype, device="cpu").numpy()


def run_scans(device: gs.Device) -> None:
    """Time scans of one long row, and along each axis of three matrices."""
    print("scans")
    libraries, power = _libraries(device), 27 if device.kind == "gpu" else 25
    for dtype in ["float64", "float32"]:
        x = _normal(2**power, dtype)
        _compare(f"cumsum of 2^{power}, {dtype}", libraries, [x], _cumsum, 2 * x.nbytes)
        if device.spec == "cpu":  # as on a first call, when the system must supply the pages
            _compare("  with no memory to reuse", libraries, [x], partial(_cumsum_afresh, device))
        having = [each for each in libraries if each.name != "CuPy"]
        _compare(f"logcumsumexp of 2^{power}, {dtype}", having, [x], _log_cumsum, 2 * x.nbytes)
        for bits in [14, 5, 1]:
            for axis in [0, 1]:
                # Down a few very long columns, the peers take seconds.
                peers = (
                    libraries[:1]
                    if (bits, axis) == (1, 0) and device.kind == "gpu"
                    else libraries[:2]
                )
                _compare(
                    f"cumsum of 2^{power - bits} x {2**bits}, axis {axis}, {dtype}",
                    peers,
                    [x.reshape(-1, 2**bits)],
                    lambda _, a, axis=axis: a.cumsum(axis),
                    2 * x.nbytes,
                )


def copy_rate(device: gs.Device) -> float:
    """Measure the memory's bandwidth, by copying 2 GiB on a GPU or 256 MiB elsewhere."""
    return _copy_rate(_libraries(device), _normal(2 ** (28 if device.kind == "gpu" else 25), "f8"))


def _copy_rate(libraries: list[Library], x: Any) -> float:
    """Give the fastest copy of any library, counting the bytes read and written."""
    arrays = [(each, each.send(x)) for each in libraries]
    fastest = min(each.seconds(a.clone if each.name == "PyTorch" else a.copy) for each, a in arrays)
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
        adding = _compare(f"a + b, {dtype}", libraries, [x, y], lambda _, a, b: a + b, 3 * nbytes)
        summing = _compare(f"sum, {dtype}", libraries, [x], lambda _, a: a.sum(), nbytes)
        shares = f"{3 * nbytes / adding / rate:.0%} and {nbytes / summing / rate:.0%}"
        measure.row("  as shares of the copy's rate", shares)
        if dtype == "float16":
            continue
        _compare(f"exp, {dtype}", libraries, [x], lambda module, a: module.exp(a), 2 * nbytes)
        _compare(f"a[a > 0], {dtype}", libraries, [x], lambda _, a: a[a > 0])
        for bits in [14, 5]:
            matrix, shape = [x.reshape(-1, 2**bits)], f"{2**bits} columns, {dtype}"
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
    works: dict[str, Callable[[Any, Any], object]] = {
        "a + a": lambda _, a: a + a,
        "a * 2.0": lambda _, a: a * 2.0,
        "exp(a)": lambda module, a: module.exp(a),
        "np.exp(a), or the peer's own": lambda module, a: (np if module is gs else module).exp(a),
        "a.sum()": lambda _, a: a.sum(),
        "a.cumsum()": _cumsum,
    }
    small = _normal(1000, "float32")
    for label, work in works.items():
        _report(
            label,
            {
                each.name: _host_seconds(each, partial(work, each.module, each.send(small)))
                for each in libraries
            },
        )
    if device.kind == "gpu":
        x = np.random.default_rng(0).normal(size=10**9 // 8)
        _report(
            "upload of 1 GB",
            {each.name: each.seconds(partial(each.send, x)) for each in libraries},
            x.nbytes,
        )
        fetches = {each.name: each.seconds(partial(each.fetch, each.send(x))) for each in libraries}
        _report("download of 1 GB", fetches, x.nbytes)
