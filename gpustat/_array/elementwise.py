"""The elementwise functions that have options. The core provides the plain ones, such as exp."""

from __future__ import annotations

import numbers
from typing import cast, overload

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes, indexing, views
from gpustat._array.conversion import as_operand
from gpustat._array.types import ArrayLike, HostArray
from gpustat._core import Array


def clip(
    a: ArrayLike,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Limit each element to an interval.

    Parameters
    ----------
    a : array_like
        The input. NaN stays NaN.
    min, max : array_like, optional
        The lower and upper bounds, which are broadcast with `a`. None means no bound.
    out : Array, optional
        An array to write the result to.
    dtype : dtype or str, optional
        The result's type.

    Returns
    -------
    Array
        The clipped values.

    Examples
    --------
    >>> gs.clip([-2, 0, 5], -1, 1).numpy()
    array([-1,  0,  1])
    """
    if isinstance(a, Array) and a.dtype.kind == "i":
        # A bound outside the type's range clips nothing, and could not be converted to the type.
        limits = np.iinfo(a.dtype)
        min = None if type(min) is int and min < limits.min else min
        max = None if type(max) is int and max > limits.max else max
    if max is None:
        return (
            _core._copy(a, out, dtype=dtype)
            if min is None
            else _core.maximum(min, a, out, dtype=dtype)
        )
    if min is None:
        return _core.minimum(max, a, out, dtype=dtype)
    return _core._clip(a, min, max, out, dtype=dtype)


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(
    condition: ArrayLike, x: ArrayLike, y: ArrayLike, /, *, dtype: DTypeLike | None = None
) -> Array: ...
def where(
    condition: ArrayLike, /, *choices: ArrayLike, dtype: DTypeLike | None = None
) -> Array | tuple[Array, ...]:
    """Choose each element from `x` where a condition holds, and from `y` elsewhere.

    Parameters
    ----------
    condition : array_like
        Nonzero elements count as true.
    *choices : array_like
        Either the two arrays `x` and `y`, which are broadcast with `condition`, or nothing.
    dtype : dtype or str, optional
        The result's type. The default is the common type of `x` and `y`.

    Returns
    -------
    Array or tuple of Array
        The chosen elements. Without `x` and `y`, the result of ``nonzero(condition)``.

    Examples
    --------
    >>> a = gs.asarray([-2, 0, 5])
    >>> gs.where(a > 0, a, 0).numpy()
    array([0, 0, 5])
    """
    if len(choices) not in (0, 2):
        raise TypeError("where takes a condition, and then both x and y or neither")
    if not choices:
        return indexing.nonzero(condition)
    x, y = choices
    return _core._where(condition, x, y, dtype=dtype)


def round(
    a: ArrayLike, decimals: int = 0, out: Array | None = None, *, dtype: DTypeLike | None = None
) -> Array:
    """Round to a number of decimal places, with ties going to the even neighbour.

    Parameters
    ----------
    a : array_like
        The input.
    decimals : int, default 0
        The number of decimal places. A negative number rounds to tens, hundreds and so on.
    out : Array, optional
        An array to write the result to.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`.

    Returns
    -------
    Array
        The rounded values.

    Examples
    --------
    >>> gs.round([0.5, 1.5, 2.26]).numpy()
    array([0., 2., 2.])
    >>> gs.round([149, 151], -2).numpy()
    array([100, 200])
    """
    a, places = as_operand(a, dtype), axes.read_integer(decimals, "decimals")
    dtype = a.dtype if dtype is None else dtype
    if a.dtype.kind == "f":
        # Use a NumPy scalar, since a Python float would be rounded to half precision if `a` is.
        with np.errstate(over="ignore"):
            factor = np.promote_types(a.dtype, np.float32).type(f"1e{abs(places)}")
        multiplier, divisor = (factor, 1) if places >= 0 else (1, factor)
        return (
            _core._round(a, multiplier, divisor, out, dtype=dtype)
            if places
            else _core.rint(a, out, dtype=dtype)
        )
    if places >= 0:
        return _core._copy(a, out, dtype=dtype)
    if _core.storable_dtype(dtype).kind == "f":
        return _core._copy(round(a, places), out, dtype=dtype)
    if places < -18:  # 0 is the only multiple of 10**19 in int64
        return _core.multiply(a, 0, out, dtype=dtype)
    return _core._round(a, 1, np.int64(10**-places), out, dtype=dtype)


def _weakly_typed(value: ArrayLike) -> ArrayLike:
    """Convert a number to a Python float, which does not widen the type of an operation."""
    return float(value) if isinstance(value, numbers.Real) else value


def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Replace NaN and the infinities by finite numbers.

    Parameters
    ----------
    x : array_like
        The input.
    copy : bool, default True
        If False, an Array is changed in place. A NumPy array is never changed.
    nan : float, default 0.0
        The replacement for NaN.
    posinf, neginf : float, optional
        The replacements for the two infinities. The defaults are the highest and lowest finite
        values of the result's type.
    dtype : dtype or str, optional
        The result's type. The default is that of `x`.

    Returns
    -------
    Array
        The values after replacement.

    Examples
    --------
    >>> gs.nan_to_num([1.0, np.nan, np.inf], posinf=99).numpy()
    array([ 1.,  0., 99.])
    """
    x = as_operand(x, dtype)
    out = None if copy else x
    if x.dtype.kind != "f":
        return _core._copy(x, out, dtype=dtype)
    result_type = x.dtype if dtype is None else _core.storable_dtype(dtype)
    largest = float(np.finfo(result_type if result_type.kind == "f" else x.dtype).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    # Convert the type first, since a finite value may overflow to infinity in a narrower type.
    rounded = x if result_type == x.dtype else _core._copy(x, dtype=result_type)
    return _core._nan_to_num(
        rounded, _weakly_typed(nan), _weakly_typed(high), _weakly_typed(low), out, dtype=result_type
    )


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Test for each element whether ``abs(a - b) <= atol + rtol * abs(b)``.

    Parameters
    ----------
    a, b : array_like
        The arrays to compare. They are broadcast together.
    rtol : float, default 1e-5
        The tolerance relative to ``abs(b)``.
    atol : float, default 1e-8
        The absolute tolerance.
    equal_nan : bool, default False
        Whether NaN counts as equal to NaN.

    Returns
    -------
    Array of bool
        True where the elements are close.

    Examples
    --------
    >>> gs.isclose([1.0, 1.1], 1.000001).numpy()
    array([ True, False])
    """
    close = _core._isclose(a, b, _weakly_typed(rtol), _weakly_typed(atol))
    if equal_nan:
        close |= _both_nan(a, b, close)
    return close


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> bool:
    """Test whether `isclose` holds for every element.

    Parameters
    ----------
    a, b : array_like
        The arrays to compare. They are broadcast together.
    rtol : float, default 1e-5
        The tolerance relative to ``abs(b)``.
    atol : float, default 1e-8
        The absolute tolerance.
    equal_nan : bool, default False
        Whether NaN counts as equal to NaN.

    Returns
    -------
    bool
        The answer. The call waits for the device to finish.

    Examples
    --------
    >>> gs.allclose([1.0, 2.0], [1.000001, 2.0])
    True
    """
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Test whether two arrays have the same shape and the same elements.

    Parameters
    ----------
    a1, a2 : array_like
        The arrays to compare. They are not broadcast.
    equal_nan : bool, default False
        Whether NaN counts as equal to NaN.

    Returns
    -------
    bool
        The answer. The call waits for the device to finish.

    Examples
    --------
    >>> gs.array_equal(gs.arange(3), [0, 1, 2])
    True
    """
    if np.shape(cast(HostArray, a1)) != np.shape(cast(HostArray, a2)):
        return False
    same = _core.equal(a1, a2)
    if equal_nan:
        same |= _both_nan(a1, a2, same)
    return bool(same.all())


def _both_nan(a: ArrayLike, b: ArrayLike, like: Array) -> Array:
    """Test where both `a` and `b` are NaN, with the shape and on the device of `like`."""
    first, second = (_core.isnan(x, _core.empty(like.shape, bool, like.device)) for x in (a, b))
    return first & second


def diff(a: ArrayLike, n: int = 1, axis: int = -1) -> Array:
    """Compute the differences between neighbouring elements along an axis.

    NumPy's ``prepend`` and ``append`` are not supported.

    Parameters
    ----------
    a : array_like
        The input. For booleans, the difference is whether the neighbours differ.
    n : int, default 1
        The number of times to take differences.
    axis : int, default -1
        The axis.

    Returns
    -------
    Array
        The differences. The axis is shorter by `n`.

    Examples
    --------
    >>> gs.diff([1, 4, 9, 16]).numpy()
    array([3, 5, 7])
    """
    a, order = as_operand(a), axes.read_integer(n, "n")
    if order < 0:
        raise ValueError(f"n must not be negative, but is {order}")
    diff_axis = axes.read_axis(axis, a.ndim)
    subtract = _core.not_equal if a.dtype.kind == "b" else _core.subtract
    result = views.moveaxis(a, diff_axis, 0)
    for _ in range(order):
        result = subtract(result[1:], result[:-1])
    return views.moveaxis(result, 0, diff_axis)
