"""Reductions over one axis, several, or by default all. Results stay on the device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import views
from gpustat._array.axes import Axes, integer, several_axes
from gpustat._array.conversion import as_operand
from gpustat._core import Array
from gpustat._input import arguments


def _reduce(
    statistic: str,
    a: Any,
    axis: Axes,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    ddof: float = 0,
    *,
    skip_nan: bool = False,
) -> Array:
    # NumPy's third argument is dtype, so a caller may have passed one here.
    if keepdims not in (False, True):
        raise TypeError(f"keepdims must be True or False, not {keepdims!r}; pass dtype by name")
    a = as_operand(a, dtype)
    axes = -1  # a bit for each axis that is reduced, so all of them
    # NumPy lets a 0-d array have the axis 0 or -1.
    if axis is not None and (a.ndim or axis not in (0, -1)):
        axes = 0
        for each in several_axes(axis, a.ndim):
            axes |= 1 << each
    lost = 0.0 if ddof == 0 else arguments.number(ddof, "ddof")
    return _core.reduce(a, statistic, axes, keepdims, dtype, skip_nan, lost)


def _find(
    statistic: str, a: Any, axis: int | None, keepdims: bool, *, skip_nan: bool = False
) -> Array:
    a = as_operand(a)
    if axis is None:
        flat = a.reshape((1,) * (a.ndim - 1) + (a.size,)) if a.ndim else a
        places = _reduce(statistic, flat, None, keepdims, skip_nan=skip_nan)
    else:
        places = _reduce(statistic, a, integer(axis, "axis"), keepdims, skip_nan=skip_nan)
    if skip_nan and places.size and places.min() < 0:
        raise ValueError(f"nan{statistic} met a slice that is all NaN")
    return places


def sum(
    a: Any, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Add up the elements. Integers and booleans give int64."""
    return _reduce("sum", a, axis, keepdims, dtype)


def prod(
    a: Any, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Multiply the elements. Integers and booleans give int64."""
    return _reduce("prod", a, axis, keepdims, dtype)


def mean(
    a: Any, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Give the mean. Integers and booleans give float64."""
    return _reduce("mean", a, axis, keepdims, dtype)


def var(
    a: Any,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the variance, dividing by the count less `ddof`."""
    return _reduce("var", a, axis, keepdims, dtype, ddof)


def std(
    a: Any,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the standard deviation, dividing by the count less `ddof`."""
    return _reduce("std", a, axis, keepdims, dtype, ddof)


def logsumexp(
    a: Any, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Give log(sum(exp(a))), without overflow."""
    return _reduce("logsumexp", a, axis, keepdims, dtype)


def min(a: Any, axis: Axes = None, keepdims: bool = False) -> Array:
    """Give the smallest element, or NaN if there is one."""
    return _reduce("min", a, axis, keepdims)


def max(a: Any, axis: Axes = None, keepdims: bool = False) -> Array:
    """Give the largest element, or NaN if there is one."""
    return _reduce("max", a, axis, keepdims)


def argmin(a: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    """Give the first place of the smallest element or NaN, by default in the flattened array."""
    return _find("argmin", a, axis, keepdims)


def argmax(a: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    """Give the first place of the largest element or NaN, by default in the flattened array."""
    return _find("argmax", a, axis, keepdims)


def any(a: Any, axis: Axes = None, keepdims: bool = False) -> Array:
    """Say whether any element is not 0."""
    return _reduce("any", a, axis, keepdims)


def all(a: Any, axis: Axes = None, keepdims: bool = False) -> Array:
    """Say whether no element is 0."""
    return _reduce("all", a, axis, keepdims)


def count_nonzero(a: Any, axis: Axes = None, keepdims: bool = False) -> Array:
    """Count the elements that are not 0."""
    return _reduce("count_nonzero", a, axis, keepdims)


def nansum(
    a: Any, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Add up the elements that are not NaN."""
    return _reduce("sum", a, axis, keepdims, dtype, skip_nan=True)


def nanprod(
    a: Any, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Multiply the elements that are not NaN."""
    return _reduce("prod", a, axis, keepdims, dtype, skip_nan=True)


def nanmean(
    a: Any, axis: Axes = None, keepdims: bool = False, *, dtype: DTypeLike | None = None
) -> Array:
    """Give the mean of the elements that are not NaN."""
    return _reduce("mean", a, axis, keepdims, dtype, skip_nan=True)


def nanvar(
    a: Any,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the variance of the elements that are not NaN."""
    return _reduce("var", a, axis, keepdims, dtype, ddof, skip_nan=True)


def nanstd(
    a: Any,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give the standard deviation of the elements that are not NaN."""
    return _reduce("std", a, axis, keepdims, dtype, ddof, skip_nan=True)


def nanmin(a: Any, axis: Axes = None, keepdims: bool = False) -> Array:
    """Give the smallest element that is not NaN, or NaN if all are."""
    return _reduce("min", a, axis, keepdims, skip_nan=True)


def nanmax(a: Any, axis: Axes = None, keepdims: bool = False) -> Array:
    """Give the largest element that is not NaN, or NaN if all are."""
    return _reduce("max", a, axis, keepdims, skip_nan=True)


def nanargmin(a: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    """Give the first place of the smallest element that is not NaN."""
    return _find("argmin", a, axis, keepdims, skip_nan=True)


def nanargmax(a: Any, axis: int | None = None, keepdims: bool = False) -> Array:
    """Give the first place of the largest element that is not NaN."""
    return _find("argmax", a, axis, keepdims, skip_nan=True)


def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, *, dtype: DTypeLike | None = None
) -> Array:
    """Add up a diagonal."""
    return sum(views.diagonal(a, offset, axis1, axis2), -1, dtype=dtype)


def standardize(
    a: Any,
    axis: Axes = 0,
    *,
    ddof: float = 0,
    skip_nan: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Subtract each column's mean, and divide by its standard deviation.

    Parameters
    ----------
    a
        The data. A constant column gives NaN.
    axis
        The axes that the mean and the standard deviation are taken over.
    ddof
        Lowers the divisor of the variance. R's ``scale`` uses 1.
    skip_nan
        Whether NaN is left out of both. It stays NaN in the result. Otherwise its column does.
    dtype
        By default a's own if that is floating, else float64.
    """
    a = as_operand(a, dtype)
    natural = a.dtype if a.precision else np.float64
    # Rounded to half or single, a large mean would shift the whole column.
    wide = np.float64 if a.device.has_float64 else np.float32
    if not a.device.has_float64:
        a = _core.subtract(a, _reduce("mean", a, axis, True, wide, skip_nan=skip_nan), dtype=wide)
    centre = _reduce("mean", a, axis, True, wide, skip_nan=skip_nan)
    scale = _reduce("std", a, axis, True, wide, ddof, skip_nan=skip_nan)
    return _core._standardize(a, centre, scale, dtype=natural if dtype is None else dtype)
