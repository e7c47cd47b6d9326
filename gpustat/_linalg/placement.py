"""Running a routine on the CPU when its operands' device would compute it inaccurately."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from gpustat import _core
from gpustat._array.types import DType, HostArray
from gpustat._core import Array, Device
from gpustat._linalg.operands import floating_type

Results = tuple[Array, ...]

# float32 is subnormal below 2^-126. If a result is above this threshold, flushing subnormals to 0
# changes it by less than its rounding error.
_SMALLEST_SAFE = 2.0**-90


def _copy_to(a: Array, device: Device) -> Array:
    moved = _core.copy(a, a.dtype, device)
    return moved if a.ndim else moved[()]  # a 0-d result stays a scalar


def _on_cpu(routine: Callable[..., Results], *operands: Array) -> Results:
    results = routine(*(_copy_to(a, _core.cpu_device()) for a in operands))
    return tuple(_copy_to(result, operands[0].device) for result in results)


def result_type(*operands: Array) -> DType:
    """Return the type of the results of a factorisation or a solve with these operands."""
    return floating_type(np.result_type(*(operand.dtype for operand in operands)))


@functools.cache
def _flushes_subnormals(device: Device) -> bool:
    """Test by experiment, since a driver may flush subnormals to 0 whatever the device reports."""
    tiny = np.full(1, np.finfo(np.float32).smallest_normal)
    return not (_core.array_from_numpy(tiny, tiny.dtype, device) * 0.5).numpy().any()


def _max_abs(a: Array, axis: int) -> HostArray:
    """Download the largest absolute value of each row (axis -1) or each column (axis -2)."""
    magnitudes = _core.reduce(a, "max_abs", 1 << max(a.ndim + axis, 0), dtype=np.float32)
    return magnitudes.numpy().ravel()


def _magnitude_range(magnitudes: HostArray) -> tuple[float, float]:
    """Return the range of the nonzero magnitudes, widened to include 1.

    If every magnitude is 0, the values may be flushed subnormals, so the range starts at 0.
    """
    magnitudes = np.abs(magnitudes[magnitudes != 0])
    return (
        (float(magnitudes.min(initial=1)), float(magnitudes.max(initial=1)))
        if magnitudes.size
        else (0, 1)
    )


def _is_hurt_by_flushing(
    operands: Sequence[Array], reads_triangle: bool = False, is_on_right: bool = False
) -> bool:
    """Test whether the device flushes subnormals to 0, and these operands could produce one."""
    a = operands[0]
    if (
        a.device.spec == "cpu"
        or result_type(*operands) != np.float32
        or a.ndim < 2
        or not all(operand.ndim and operand.size for operand in operands)
        or not _flushes_subnormals(a.device)
    ):
        return False
    if reads_triangle:  # use the diagonal, since the unread triangle may hold anything
        smallest, largest = _magnitude_range(a.diagonal(0, -2, -1).numpy())
    else:
        smallest, largest = _magnitude_range(np.concatenate([_max_abs(a, -1), _max_abs(a, -2)]))
    for b in operands[1:]:
        smallest *= _magnitude_range(_max_abs(b, -1 if is_on_right else -2))[0]
    # The worst case is a solve with a Cholesky factor, which divides by the factor twice.
    return smallest / largest**2 < _SMALLEST_SAFE


def with_subnormals(
    routine: Callable[..., Results],
    operands: Sequence[Array],
    *,
    reads_triangle: bool = False,
    **options: int,
) -> Results:
    """Run a routine on the operands [a] or [a, b], on the CPU if it may need subnormal numbers.

    OpenCL allows a device to flush float32 subnormals to 0. On such a device, operands whose
    magnitudes could lead to subnormals are copied to the CPU, and the results are copied back.
    `reads_triangle` says that the routine reads only one triangle of a.
    """
    if _is_hurt_by_flushing(operands, reads_triangle, bool(options.get("on_right"))):
        return _on_cpu(functools.partial(routine, **options), *operands)
    return routine(*operands, **options)


def with_float64(routine: Callable[..., Results], *operands: Array) -> Results:
    """Run a routine that computes in float64, even for narrower operands.

    Narrower operands are copied to the CPU if their device lacks float64, has no memory for the
    float64 copy, or could flush their values to 0.
    """
    device = operands[0].device
    if device.spec == "cpu" or result_type(*operands) == np.float64:
        return routine(*operands)
    if device.has_float64 and not _is_hurt_by_flushing(operands):
        with suppress(MemoryError):
            return routine(*operands)
    return _on_cpu(routine, *operands)
