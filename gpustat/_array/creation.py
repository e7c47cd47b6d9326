"""New arrays. Without `device` they go to the chosen one, else the best that has their type."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes, conversion
from gpustat._array.axes import Shape
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._input import arguments

Where = str | Device | None


def empty(shape: Shape, dtype: DTypeLike | None = None, *, device: Where = None) -> Array:
    """Make an array whose elements are not set. The default type is float64."""
    wanted = _core.storable_dtype(np.float64 if dtype is None else dtype)
    result = _core.empty(axes.integers(shape, "shape"), wanted, selection.place(device, wanted))
    if wanted.kind == "b":  # any byte but 0 and 1 would be neither true nor false
        result[...] = False
    return result


def full(
    shape: Shape, fill_value: Any, dtype: DTypeLike | None = None, *, device: Where = None
) -> Array:
    """Make an array of one value, or of one that is broadcast. By default it has its type."""
    _, wanted, target = conversion.gather([fill_value], dtype, device)
    result = _core.empty(axes.integers(shape, "shape"), wanted, target)
    result[...] = fill_value
    return result


def zeros(shape: Shape, dtype: DTypeLike | None = None, *, device: Where = None) -> Array:
    """Make an array of zeros. The default type is float64."""
    return full(shape, 0.0, dtype, device=device)


def ones(shape: Shape, dtype: DTypeLike | None = None, *, device: Where = None) -> Array:
    """Make an array of ones. The default type is float64."""
    return full(shape, 1.0, dtype, device=device)


def empty_like(
    a: Any, dtype: DTypeLike | None = None, *, shape: Shape | None = None, device: Where = None
) -> Array:
    """Make an array whose elements are not set, by default with a's shape, type and device."""
    [model], wanted, target = conversion.gather([a], dtype, device)
    return empty(model.shape if shape is None else shape, wanted, device=target)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: Where = None,
) -> Array:
    """Make an array of one value, by default with a's shape, type and device."""
    [model], wanted, target = conversion.gather([a], dtype, device)
    return full(model.shape if shape is None else shape, fill_value, wanted, device=target)


def zeros_like(
    a: Any, dtype: DTypeLike | None = None, *, shape: Shape | None = None, device: Where = None
) -> Array:
    """Make an array of zeros, by default with a's shape, type and device."""
    return full_like(a, 0, dtype, shape=shape, device=device)


def ones_like(
    a: Any, dtype: DTypeLike | None = None, *, shape: Shape | None = None, device: Where = None
) -> Array:
    """Make an array of ones, by default with a's shape, type and device."""
    return full_like(a, 1, dtype, shape=shape, device=device)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: Where = None,
) -> Array:
    """Make an N by M matrix with ones on diagonal `k`, and zeros elsewhere. M defaults to N."""
    result = zeros((N, N if M is None else M), dtype, device=device)
    result.diagonal(k)[...] = 1
    return result


def _ramp(first: float, step: float, count: int, dtype: DTypeLike | None, device: Where) -> Array:
    is_whole = isinstance(first + step, int) and (
        dtype is None or _core.storable_dtype(dtype).kind != "f"
    )
    natural = np.dtype(np.int64 if is_whole else np.float64)
    wanted = natural if dtype is None else _core.storable_dtype(dtype)
    if wanted.kind == "b":
        raise TypeError("dtype must be a type of numbers here, not bool")
    if wanted.kind == "i" and count:
        conversion.read_operand([first, first + (count - 1) * step], wanted)
    made = wanted if wanted.kind == "f" or is_whole else natural
    result = empty(count, made, device=device)
    _core.sequence(result, _core.RAMP, 0, np.array([first, step if count > 1 else 0], natural))
    return result.astype(wanted, copy=False)


def _finite(value: Any, name: str) -> float:
    """Read a number, keeping an integer exact."""
    value = arguments.scalar(value)
    return int(value) if isinstance(value, numbers.Integral) else arguments.number(value, name)


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: Where = None,
) -> Array:
    """Make start, start + step and so on, short of `stop`. Given one number, start at 0."""
    start, stop = (0, start) if stop is None else (start, stop)
    first, end, gap = _finite(start, "start"), _finite(stop, "stop"), _finite(step, "step")
    if gap == 0:
        raise ValueError("step must not be 0")
    if isinstance(first + end + gap, int):
        return _ramp(first, gap, max(int(-((first - end) // gap)), 0), dtype, device)
    count = max(math.ceil((end - first) / gap), 0)
    # NumPy steps by the gap between its first two elements.
    return _ramp(float(first), float(first + gap) - first, count, dtype, device)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: Where = None,
) -> Array:
    """Make `num` evenly spaced numbers from `start` to `stop`."""
    first, end = float(_finite(start, "start")), float(_finite(stop, "stop"))
    count = arguments.whole_number(num, "num", 0, 2**63 - 1)
    wanted = _core.storable_dtype(np.float64 if dtype is None else dtype)
    step = (end - first) / max(count - bool(endpoint), 1)
    result = _ramp(first, step, count, wanted if wanted.kind == "f" else None, device)
    if endpoint and count > 1:
        result[-1] = end
    return result if wanted.kind == "f" else _core.floor(result).astype(wanted)
