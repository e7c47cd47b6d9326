"""Creating arrays: constant arrays, identity matrices and evenly spaced numbers."""

from __future__ import annotations

import math
import numbers

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes, conversion
from gpustat._array.types import ArrayLike, Scalar, Shape
from gpustat._core import Array
from gpustat._device import selection
from gpustat._device.selection import DeviceLike
from gpustat._input import arguments


def empty(
    shape: Shape, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Create an array without setting its elements.

    Parameters
    ----------
    shape : int or sequence of int
        The length of each axis.
    dtype : dtype or str, default float64
        The element type, as in `asarray`.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `use_device`, `set_device` or
        ``GPUSTAT_DEVICE``, or else the best device that supports the type.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.empty((2, 3), "single").shape
    (2, 3)
    """
    element_type = _core.storable_dtype(np.float64 if dtype is None else dtype)
    result = _core.empty(
        axes.read_integers(shape, "shape"),
        element_type,
        selection.choose_device(device, element_type),
    )
    if element_type.kind == "b":  # any byte but 0 and 1 would be neither true nor false
        result[...] = False
    return result


def full(
    shape: Shape,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Create an array filled with one value.

    Parameters
    ----------
    shape : int or sequence of int
        The length of each axis.
    fill_value : scalar or array_like
        The value. An array is broadcast to the shape.
    dtype : dtype or str, optional
        The element type. The default is that of `fill_value`.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `use_device`, `set_device` or
        ``GPUSTAT_DEVICE``, or else the best device that supports the type.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.full(3, 1.5).numpy()
    array([1.5, 1.5, 1.5])
    """
    _, element_type, target = conversion.read_operands([fill_value], dtype, device)
    result = _core.empty(axes.read_integers(shape, "shape"), element_type, target)
    result[...] = fill_value
    return result


def zeros(
    shape: Shape, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Create an array of zeros.

    Parameters
    ----------
    shape : int or sequence of int
        The length of each axis.
    dtype : dtype or str, default float64
        The element type, as in `asarray`.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `use_device`, `set_device` or
        ``GPUSTAT_DEVICE``, or else the best device that supports the type.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.zeros((2, 3)).numpy()
    array([[0., 0., 0.],
           [0., 0., 0.]])
    """
    return full(shape, 0.0, dtype, device=device)


def ones(
    shape: Shape, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Create an array of ones.

    Parameters
    ----------
    shape : int or sequence of int
        The length of each axis.
    dtype : dtype or str, default float64
        The element type, as in `asarray`.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `use_device`, `set_device` or
        ``GPUSTAT_DEVICE``, or else the best device that supports the type.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.ones(3, "half").numpy()
    array([1., 1., 1.], dtype=float16)
    """
    return full(shape, 1.0, dtype, device=device)


def empty_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Create an array like another, without setting its elements.

    Parameters
    ----------
    a : array_like
        The array whose shape, type and device are the defaults.
    dtype : dtype or str, optional
        The element type, if not that of `a`.
    shape : int or sequence of int, optional
        The shape, if not that of `a`.
    device : str or Device, optional
        The device, if not that of `a`.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.empty_like(gs.ones((2, 3))).shape
    (2, 3)
    """
    [template], element_type, target = conversion.read_operands([a], dtype, device)
    return empty(template.shape if shape is None else shape, element_type, device=target)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Create an array like another, filled with one value.

    Parameters
    ----------
    a : array_like
        The array whose shape, type and device are the defaults.
    fill_value : scalar or array_like
        The value. An array is broadcast to the shape.
    dtype : dtype or str, optional
        The element type, if not that of `a`.
    shape : int or sequence of int, optional
        The shape, if not that of `a`.
    device : str or Device, optional
        The device, if not that of `a`.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.full_like(gs.ones(3), 7).numpy()
    array([7., 7., 7.])
    """
    [template], element_type, target = conversion.read_operands([a], dtype, device)
    return full(template.shape if shape is None else shape, fill_value, element_type, device=target)


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Create an array of zeros like another array.

    Parameters
    ----------
    a : array_like
        The array whose shape, type and device are the defaults.
    dtype : dtype or str, optional
        The element type, if not that of `a`.
    shape : int or sequence of int, optional
        The shape, if not that of `a`.
    device : str or Device, optional
        The device, if not that of `a`.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.zeros_like(gs.arange(3)).numpy()
    array([0, 0, 0])
    """
    return full_like(a, 0, dtype, shape=shape, device=device)


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    shape: Shape | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Create an array of ones like another array.

    Parameters
    ----------
    a : array_like
        The array whose shape, type and device are the defaults.
    dtype : dtype or str, optional
        The element type, if not that of `a`.
    shape : int or sequence of int, optional
        The shape, if not that of `a`.
    device : str or Device, optional
        The device, if not that of `a`.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.ones_like(gs.arange(3)).numpy()
    array([1, 1, 1])
    """
    return full_like(a, 1, dtype, shape=shape, device=device)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Create a matrix with ones on a diagonal and zeros elsewhere.

    Parameters
    ----------
    N : int
        The number of rows.
    M : int, optional
        The number of columns. The default is `N`.
    k : int, default 0
        The diagonal: 0 is the main one, positive is above it, and negative is below it.
    dtype : dtype or str, default float64
        The element type, as in `asarray`.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `use_device`, `set_device` or
        ``GPUSTAT_DEVICE``, or else the best device that supports the type.

    Returns
    -------
    Array
        The new array, in C order.

    Examples
    --------
    >>> gs.eye(2, 3).numpy()
    array([[1., 0., 0.],
           [0., 1., 0.]])
    """
    result = zeros((N, N if M is None else M), dtype, device=device)
    result.diagonal(k)[...] = 1
    return result


def _progression(
    first: float, step: float, count: int, dtype: DTypeLike | None, device: DeviceLike | None
) -> Array:
    """Create ``first + step * i`` for i from 0 to ``count - 1``."""
    is_integer = isinstance(first + step, int) and (
        dtype is None or _core.storable_dtype(dtype).kind != "f"
    )
    default_type = np.dtype(np.int64 if is_integer else np.float64)
    element_type = default_type if dtype is None else _core.storable_dtype(dtype)
    if element_type.kind == "b":
        raise TypeError("dtype must be a type of numbers here, not bool")
    if element_type.kind == "i" and count:
        # Raises if either end is out of the type's range.
        conversion.read_operand([first, first + (count - 1) * step], element_type)
    generated_type = element_type if element_type.kind == "f" or is_integer else default_type
    result = empty(count, generated_type, device=device)
    _core.sequence(result, _core.RAMP, 0, np.array([first, step if count > 1 else 0], default_type))
    return result.astype(element_type, copy=False)


def _finite(value: object, name: str) -> float:
    """Read a finite number. An integer stays an int, so that it is exact."""
    scalar = arguments.scalar(value)
    return int(scalar) if isinstance(scalar, numbers.Integral) else arguments.number(scalar, name)


def arange(
    start: Scalar = 0,
    stop: Scalar | None = None,
    step: Scalar = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike | None = None,
) -> Array:
    """Create ``start``, ``start + step`` and so on, up to but not including `stop`.

    Parameters
    ----------
    start : scalar, default 0
        The first value. If `stop` is not given, this is taken as `stop`, and the values start at 0.
    stop : scalar, optional
        The end of the interval, which is excluded.
    step : scalar, default 1
        The difference between neighbouring values. It may be negative, but not 0.
    dtype : dtype or str, optional
        The element type. The default is int64 if the three numbers are integers, else float64.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `use_device`, `set_device` or
        ``GPUSTAT_DEVICE``, or else the best device that supports the type.

    Returns
    -------
    Array
        A vector.

    Examples
    --------
    >>> gs.arange(4).numpy()
    array([0, 1, 2, 3])
    >>> gs.arange(1, 2, 0.25).numpy()
    array([1.  , 1.25, 1.5 , 1.75])
    """
    start, stop = (0, start) if stop is None else (start, stop)
    first, end, increment = _finite(start, "start"), _finite(stop, "stop"), _finite(step, "step")
    if increment == 0:
        raise ValueError("step must not be 0")
    if isinstance(first + end + increment, int):
        return _progression(
            first, increment, max(int(-((first - end) // increment)), 0), dtype, device
        )
    count = max(math.ceil((end - first) / increment), 0)
    # NumPy's step is the rounded difference between its first two elements.
    return _progression(float(first), float(first + increment) - first, count, dtype, device)


def linspace(
    start: Scalar,
    stop: Scalar,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Create a given number of evenly spaced values over an interval.

    Parameters
    ----------
    start, stop : scalar
        The ends of the interval. Unlike in NumPy, they cannot be vectors.
    num : int, default 50
        The number of values.
    endpoint : bool, default True
        Whether `stop` is the last value. Otherwise it is excluded.
    dtype : dtype or str, default float64
        The element type. For an integer type the values are rounded down.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `use_device`, `set_device` or
        ``GPUSTAT_DEVICE``, or else the best device that supports the type.

    Returns
    -------
    Array
        A vector of length `num`.

    Examples
    --------
    >>> gs.linspace(0, 1, 5).numpy()
    array([0.  , 0.25, 0.5 , 0.75, 1.  ])
    """
    first, end = float(_finite(start, "start")), float(_finite(stop, "stop"))
    count = arguments.whole_number(num, "num", 0, 2**63 - 1)
    element_type = _core.storable_dtype(np.float64 if dtype is None else dtype)
    step = (end - first) / max(count - bool(endpoint), 1)
    result = _progression(
        first, step, count, element_type if element_type.kind == "f" else None, device
    )
    if endpoint and count > 1:
        result[-1] = end
    return result if element_type.kind == "f" else _core.floor(result).astype(element_type)
