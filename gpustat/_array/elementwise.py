"""The elementwise functions that take more than operands. The rest come straight from the core."""

import numbers
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes, indexing, views
from gpustat._array.conversion import as_operand
from gpustat._core import Array


def clip(
    a: Any,
    min: Any = None,
    max: Any = None,
    out: Array | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Limit each element to an interval. Either end may be None, and NaN is passed on."""
    if isinstance(a, Array) and a.dtype.kind == "i":
        # An end beyond the type's range limits nothing.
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
def where(condition: Any, /) -> tuple[Array, ...]: ...
@overload
def where(condition: Any, x: Any, y: Any, /, *, dtype: DTypeLike | None = None) -> Array: ...
def where(condition: Any, /, *choices: Any, dtype: DTypeLike | None = None) -> Any:
    """Choose from x where the condition holds, and from y elsewhere. With neither, see nonzero."""
    if len(choices) not in (0, 2):
        raise TypeError("where takes a condition, and then both x and y or neither")
    return (
        _core._where(condition, *choices, dtype=dtype) if choices else indexing.nonzero(condition)
    )


def round(
    a: Any, decimals: int = 0, out: Array | None = None, *, dtype: DTypeLike | None = None
) -> Array:
    """Round to some decimals, or with a negative number to tens, hundreds and so on.

    Ties go to the even neighbour.
    """
    a, places = as_operand(a, dtype), axes.integer(decimals, "decimals")
    dtype = a.dtype if dtype is None else dtype
    if a.dtype.kind == "f":
        # As NumPy scalars, the factors are not rounded to half.
        with np.errstate(over="ignore"):
            factor = np.promote_types(a.dtype, np.float32).type(f"1e{abs(places)}")
        up, down = (factor, 1) if places >= 0 else (1, factor)
        return (
            _core._round(a, up, down, out, dtype=dtype)
            if places
            else _core.rint(a, out, dtype=dtype)
        )
    if places >= 0:
        return _core._copy(a, out, dtype=dtype)
    if _core.storable_dtype(dtype).kind == "f":
        return _core._copy(round(a, places), out, dtype=dtype)
    if places < -18:  # no int64 is such a multiple
        return _core.multiply(a, 0, out, dtype=dtype)
    return _core._round(a, 1, np.int64(10**-places), out, dtype=dtype)


def _weak(value: Any) -> Any:
    """Give a number as a Python float, which does not widen the work."""
    return float(value) if isinstance(value, numbers.Real) else value


def nan_to_num(
    x: Any,
    copy: bool = True,
    nan: Any = 0.0,
    posinf: Any = None,
    neginf: Any = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Replace NaN and the infinities, by default with 0 and the result type's extremes.

    With ``copy=False`` the Array itself is changed.
    """
    x = as_operand(x, dtype)
    out = None if copy else x
    if x.dtype.kind != "f":
        return _core._copy(x, out, dtype=dtype)
    wanted = x.dtype if dtype is None else _core.storable_dtype(dtype)
    largest = float(np.finfo(wanted if wanted.kind == "f" else x.dtype).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    rounded = x if wanted == x.dtype else _core._copy(x, dtype=wanted)  # this may overflow too
    return _core._nan_to_num(rounded, _weak(nan), _weak(high), _weak(low), out, dtype=wanted)


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Array:
    """Say for each element whether abs(a - b) <= atol + rtol * abs(b)."""
    close = _core._isclose(a, b, _weak(rtol), _weak(atol))
    if equal_nan:
        close |= _both_nan(a, b, close)
    return close


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Say whether isclose holds for every element."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Say whether two arrays have the same shape and elements."""
    if np.shape(a1) != np.shape(a2):
        return False
    same = _core.equal(a1, a2)
    if equal_nan:
        same |= _both_nan(a1, a2, same)
    return bool(same.all())


def _both_nan(a: Any, b: Any, like: Array) -> Array:
    first, second = (_core.isnan(x, _core.empty(like.shape, bool, like.device)) for x in (a, b))
    return first & second


def diff(a: Any, n: int = 1, axis: int = -1) -> Array:
    """Give the differences between neighbours along an axis, taken `n` times."""
    a, times = as_operand(a), axes.integer(n, "n")
    if times < 0:
        raise ValueError(f"n must not be negative, but is {times}")
    along = axes.one_axis(axis, a.ndim)
    subtract = _core.not_equal if a.dtype.kind == "b" else _core.subtract
    result = views.moveaxis(a, along, 0)
    for _ in range(times):
        result = subtract(result[1:], result[:-1])
    return views.moveaxis(result, 0, along)
