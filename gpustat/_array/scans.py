"""Scans: the running value of a reduction along an axis, or by default the flattened array."""

from typing import Any

from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes
from gpustat._array.conversion import as_operand
from gpustat._core import Array


def _scan(
    statistic: str,
    a: Any,
    axis: int | None,
    reverse: bool,
    exclusive: bool,
    dtype: DTypeLike | None,
    *,
    skip_nan: bool = False,
) -> Array:
    a = as_operand(a, dtype)
    if a.ndim != 1 and (axis is None or a.ndim == 0):
        a = _core.reshape(a, (a.size,))
    along = 0 if axis is None else axes.one_axis(axis, a.ndim)
    return _core.scan(a, statistic, along, reverse, exclusive, dtype, skip_nan)


def cumsum(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give running sums. Integers and booleans give int64.

    Parameters
    ----------
    a
        The data.
    axis
        The axis to run along. By default the array is flattened first.
    reverse
        Whether to run from the end, so that each element sums itself and those after it.
    exclusive
        Whether each element leaves itself out, so that the first is 0.
    dtype
        The result's type.
    """
    return _scan("sum", a, axis, reverse, exclusive, dtype)


def cumprod(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give running products, with cumsum's arguments. Exclusive ones start at 1."""
    return _scan("prod", a, axis, reverse, exclusive, dtype)


def cummax(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give running maxima, with cumsum's arguments. Exclusive ones start at the lowest value."""
    return _scan("max", a, axis, reverse, exclusive, dtype)


def cummin(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give running minima, with cumsum's arguments. Exclusive ones start at the highest value."""
    return _scan("min", a, axis, reverse, exclusive, dtype)


def logcumsumexp(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give log(cumsum(exp(a))) without overflow. The arguments are cumsum's."""
    return _scan("logsumexp", a, axis, reverse, exclusive, dtype)


def nancumsum(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give running sums that pass over NaN. The arguments are cumsum's."""
    return _scan("sum", a, axis, reverse, exclusive, dtype, skip_nan=True)


def nancumprod(
    a: Any,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Give running products that pass over NaN. The arguments are cumsum's."""
    return _scan("prod", a, axis, reverse, exclusive, dtype, skip_nan=True)
