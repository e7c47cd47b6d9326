"""Scans: cumulative sums, products and extremes along an axis."""

from __future__ import annotations

from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes
from gpustat._array.conversion import as_operand
from gpustat._array.types import ArrayLike
from gpustat._core import Array


def _scan(
    statistic: str,
    a: ArrayLike,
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
    scan_axis = 0 if axis is None else axes.read_axis(axis, a.ndim)
    return _core.scan(
        a,
        statistic,
        scan_axis,
        reverse=reverse,
        exclusive=exclusive,
        dtype=dtype,
        skip_nan=skip_nan,
    )


def cumsum(
    a: ArrayLike,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute cumulative sums.

    Unlike in NumPy, half and single precision are accumulated in higher precision, so rounding
    errors do not build up along the axis. NumPy has no `reverse` or `exclusive`.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to run along. By default the array is flattened first.
    reverse : bool, default False
        Whether to start from the end of the axis.
    exclusive : bool, default False
        Whether each result leaves out its own element. The first result is then 0.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The cumulative sums, with the shape of `a`, or flat if `axis` is None.

    Examples
    --------
    >>> gs.cumsum([1, 2, 3]).numpy()
    array([1, 3, 6])
    >>> gs.cumsum([1, 2, 3], reverse=True).numpy()
    array([6, 5, 3])
    >>> gs.cumsum([1, 2, 3], exclusive=True).numpy()
    array([0, 1, 3])
    """
    return _scan("sum", a, axis, reverse, exclusive, dtype)


def cumprod(
    a: ArrayLike,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute cumulative products.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to run along. By default the array is flattened first.
    reverse : bool, default False
        Whether to start from the end of the axis.
    exclusive : bool, default False
        Whether each result leaves out its own element. The first result is then 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The cumulative products, with the shape of `a`, or flat if `axis` is None.

    Examples
    --------
    >>> gs.cumprod([2, 3, 4]).numpy()
    array([ 2,  6, 24])
    """
    return _scan("prod", a, axis, reverse, exclusive, dtype)


def cummax(
    a: ArrayLike,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the running maximum, as ``numpy.maximum.accumulate`` does.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to run along. By default the array is flattened first.
    reverse : bool, default False
        Whether to start from the end of the axis.
    exclusive : bool, default False
        Whether each result leaves out its own element. The first result is then the lowest value of
        the type.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`.

    Returns
    -------
    Array
        The running maxima, with the shape of `a`, or flat if `axis` is None.

    Examples
    --------
    >>> gs.cummax([1, 3, 2, 5]).numpy()
    array([1, 3, 3, 5])
    """
    return _scan("max", a, axis, reverse, exclusive, dtype)


def cummin(
    a: ArrayLike,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the running minimum, as ``numpy.minimum.accumulate`` does.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to run along. By default the array is flattened first.
    reverse : bool, default False
        Whether to start from the end of the axis.
    exclusive : bool, default False
        Whether each result leaves out its own element. The first result is then the highest value
        of the type.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`.

    Returns
    -------
    Array
        The running minima, with the shape of `a`, or flat if `axis` is None.

    Examples
    --------
    >>> gs.cummin([4, 2, 3, 1]).numpy()
    array([4, 2, 2, 1])
    """
    return _scan("min", a, axis, reverse, exclusive, dtype)


def logcumsumexp(
    a: ArrayLike,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute ``log(cumsum(exp(a)))`` without overflow.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to run along. By default the array is flattened first.
    reverse : bool, default False
        Whether to start from the end of the axis.
    exclusive : bool, default False
        Whether each result leaves out its own element. The first result is then ``-inf``.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The logarithms of the sums, with the shape of `a`, or flat if `axis` is None.

    Examples
    --------
    >>> gs.logcumsumexp([800.0, 800.0]).numpy().round(2)
    array([800.  , 800.69])
    """
    return _scan("logsumexp", a, axis, reverse, exclusive, dtype)


def nancumsum(
    a: ArrayLike,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute cumulative sums, treating NaN as 0.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to run along. By default the array is flattened first.
    reverse : bool, default False
        Whether to start from the end of the axis.
    exclusive : bool, default False
        Whether each result leaves out its own element. The first result is then 0.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The cumulative sums, with the shape of `a`, or flat if `axis` is None.

    Examples
    --------
    >>> gs.nancumsum([1.0, np.nan, 3.0]).numpy()
    array([1., 1., 4.])
    """
    return _scan("sum", a, axis, reverse, exclusive, dtype, skip_nan=True)


def nancumprod(
    a: ArrayLike,
    axis: int | None = None,
    *,
    reverse: bool = False,
    exclusive: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute cumulative products, treating NaN as 1.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to run along. By default the array is flattened first.
    reverse : bool, default False
        Whether to start from the end of the axis.
    exclusive : bool, default False
        Whether each result leaves out its own element. The first result is then 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The cumulative products, with the shape of `a`, or flat if `axis` is None.

    Examples
    --------
    >>> gs.nancumprod([2.0, np.nan, 3.0]).numpy()
    array([2., 2., 6.])
    """
    return _scan("prod", a, axis, reverse, exclusive, dtype, skip_nan=True)
