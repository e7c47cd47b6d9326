"""Times calls, checks that two libraries agree, and prints the results."""

import gc
import importlib.util
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

import gpustat as gs

Result = TypeVar("Result")


def median_seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """Warm up, then repeat for about `budget` seconds and at least five times."""
    for _ in range(3):
        work()
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < 5 or time.perf_counter() < deadline:
        times.append(timed(work)[0])
    return statistics.median(times)


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """Run once, and return the seconds and the result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _resident_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status[field].split()[0])


@contextmanager
def peak_memory() -> Iterator[Callable[[], str]]:
    """Measure how far the process's resident memory rises within the block, on Linux.

    The value is a function that describes the rise, once the block has ended.
    """
    if sys.platform != "linux":
        yield lambda: "memory is measured only on Linux"
        return
    gc.collect()
    gs.device("cpu").trim()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, rise = _resident_bytes("VmRSS"), 0
    yield lambda: f"peak host memory {rise / 2**20:,.0f} MiB"
    rise = _resident_bytes("VmHWM") - before


def duration(seconds: float) -> str:
    """Format a time in seconds, milliseconds or microseconds."""
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def row(label: str, figure: str, remark: str = "") -> None:
    """Print one line of results."""
    print(f"  {label:<44}{figure:>12}  {remark}".rstrip(), flush=True)


def check_agreement(peer: str, ours: ArrayLike, theirs: ArrayLike, tolerance: ArrayLike) -> None:
    """Stop the run if the answers differ: a ratio would then mean nothing."""
    difference = np.abs(np.asarray(ours) - np.asarray(theirs))
    if not np.all(difference <= tolerance):
        raise SystemExit(f"gpustat and {peer} disagree by {difference.max():.3g}")


def is_installed(module: str) -> bool:
    """Say whether a peer is there, and print a line if it is not."""
    is_present = importlib.util.find_spec(module) is not None
    if not is_present:
        row(module, "not installed")
    return is_present


def jax_on(device: gs.Device) -> ModuleType | None:
    """Return JAX, set to float64 and to the same kind of device, or None if that is impossible."""
    if not is_installed("jax"):
        return None
    import jax

    jax.config.update("jax_enable_x64", True)
    try:
        jax.config.update("jax_default_device", jax.devices(device.kind)[0])
    except RuntimeError:
        row("jax", f"has no {device.kind}")
        return None
    return jax
