"""When a routine leaves its operands' device for the CPU, because the device would get it wrong."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gpustat import _core
from gpustat._core import Array, Device
from gpustat._linalg.operands import floating

Results = tuple[Array, ...]

# Float32 is normal down to 2^-126. Above this, what a flush to 0 loses is less than rounding error.
_SMALLEST_SAFE = 2.0**-90


def _moved(a: Array, device: Device) -> Array:
    moved = _core.copy(a, a.dtype, device)
    return moved if a.ndim else moved[()]


def _on_cpu(routine: Callable[..., Results], *operands: Array) -> Results:
    results = routine(*(_moved(each, _core.cpu_device()) for each in operands))
    return tuple(_moved(each, operands[0].device) for each in results)


def result_type(*operands: Array) -> np.dtype[Any]:
    """Give the type of a factorisation's results."""
    return floating(np.result_type(*(each.dtype for each in operands)))


@functools.cache
def _flushes_subnormals(device: Device) -> bool:
    """Try it, since a driver's compiler may flush them whatever the device reports."""
    least = np.full(1, np.finfo(np.float32).smallest_normal)
    return not (_core.array_from_numpy(least, least.dtype, device) * 0.5).numpy().any()


def _largest(a: Array, axis: int) -> np.ndarray[Any, Any]:
    sizes = _core.reduce(a, "largest_size", 1 << max(a.ndim + axis, 0), False, np.float32, False, 0)
    return sizes.numpy().ravel()


def _span(sizes: np.ndarray[Any, Any]) -> tuple[float, float]:
    """Give the least and the greatest of 1 and those that are not 0. All 0 may be all subnormal."""
    sizes = np.abs(sizes[sizes != 0])
    return (float(sizes.min(initial=1)), float(sizes.max(initial=1))) if sizes.size else (0, 1)


def _is_hurt_by_flushing(
    operands: Sequence[Array], reads_triangle: bool = False, is_on_right: bool = False
) -> bool:
    """Say whether the device takes subnormals for 0, and work on `a` and any `b` could meet one."""
    a = operands[0]
    if (
        a.device.spec == "cpu"
        or result_type(*operands) != np.float32
        or a.ndim < 2
        or not all(each.ndim and each.size for each in operands)
        or not _flushes_subnormals(a.device)
    ):
        return False
    if reads_triangle:  # the other one may hold anything
        least, greatest = _span(a.diagonal(0, -2, -1).numpy())
    else:
        least, greatest = _span(np.concatenate([_largest(a, -1), _largest(a, -2)]))
    for b in operands[1:]:
        least *= _span(_largest(b, -1 if is_on_right else -2))[0]
    # A solve with Cholesky's factor divides by it twice, and no other routine does so more often.
    return least / greatest**2 < _SMALLEST_SAFE


def with_subnormals(
    routine: Callable[..., Results],
    operands: Sequence[Array],
    *options: int,
    reads_triangle: bool = False,
    is_on_right: bool = False,
) -> Results:
    """Run a factorisation of a, or a solve with a and b.

    OpenCL lets a device take float32 subnormals for 0. On such a one, operands whose scales could
    lead there go to the CPU.
    """
    if _is_hurt_by_flushing(operands, reads_triangle, is_on_right):
        return _on_cpu(lambda *moved: routine(*moved, *options), *operands)
    return routine(*operands, *options)


def with_float64(routine: Callable[..., Results], *operands: Array) -> Results:
    """Run a routine that computes in float64, even for narrower operands.

    Those go to the CPU if their device has no float64 or no room for it, or would flush them.
    """
    device = operands[0].device
    if device.spec == "cpu" or result_type(*operands) == np.float64:
        return routine(*operands)
    if device.has_float64 and not _is_hurt_by_flushing(operands):
        with suppress(MemoryError):
            return routine(*operands)
    return _on_cpu(routine, *operands)
