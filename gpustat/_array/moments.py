"""Means, variances and standard deviations, and standardising by them."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array.conversion import as_operand
from gpustat._array.reductions import reduce
from gpustat._array.types import ArrayLike, Axes
from gpustat._core import Array


def mean(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the arithmetic mean.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The mean. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> gs.mean([[1, 5], [4, 2]], axis=0).numpy()
    array([2.5, 3.5])
    """
    return reduce("mean", a, axis, keepdims, dtype)


def var(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the variance.

    The mean is subtracted first, so a large mean costs no accuracy.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    ddof : float, default 0
        The divisor is the number of values minus `ddof`. R's ``var`` and ``sd`` use 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The variance. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> float(gs.var([1.0, 3.0, 5.0], ddof=1))
    4.0
    """
    return reduce("var", a, axis, keepdims, dtype, ddof)


def std(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the standard deviation.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    ddof : float, default 0
        The divisor is the number of values minus `ddof`. R's ``var`` and ``sd`` use 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The standard deviation. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> round(float(gs.std([1.0, 3.0, 5.0], ddof=1)), 3)
    2.0
    """
    return reduce("std", a, axis, keepdims, dtype, ddof)


def nanmean(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the mean, ignoring NaN.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The mean. It is NaN if every element is NaN, with no warning.

    Examples
    --------
    >>> float(gs.nanmean([1.0, np.nan, 3.0]))
    2.0
    """
    return reduce("mean", a, axis, keepdims, dtype, skip_nan=True)


def nanvar(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the variance, ignoring NaN.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    ddof : float, default 0
        The divisor is the number of values minus `ddof`. R's ``var`` and ``sd`` use 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The variance of the elements that are not NaN.

    Examples
    --------
    >>> float(gs.nanvar([1.0, np.nan, 3.0], ddof=1))
    2.0
    """
    return reduce("var", a, axis, keepdims, dtype, ddof, skip_nan=True)


def nanstd(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    ddof: float = 0,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the standard deviation, ignoring NaN.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    ddof : float, default 0
        The divisor is the number of values minus `ddof`. R's ``var`` and ``sd`` use 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The standard deviation of the elements that are not NaN.

    Examples
    --------
    >>> round(float(gs.nanstd([1.0, np.nan, 3.0], ddof=1)), 3)
    1.414
    """
    return reduce("std", a, axis, keepdims, dtype, ddof, skip_nan=True)


def standardize(
    a: ArrayLike,
    axis: Axes | None = 0,
    *,
    ddof: float = 0,
    skip_nan: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Subtract each column's mean, and divide by its standard deviation.

    R's ``scale(a)`` is ``standardize(a, ddof=1, skip_nan=True)``.

    Parameters
    ----------
    a : array_like
        The data.
    axis : int, tuple of int or None, default 0
        The axes over which the mean and the standard deviation are taken. None means all.
    ddof : float, default 0
        The divisor is the number of values minus `ddof`. R's ``var`` and ``sd`` use 1.
    skip_nan : bool, default False
        Whether the mean and the standard deviation ignore NaN. If so, only the NaN elements are NaN
        in the result. Otherwise their whole columns are.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or float64 for integers and booleans.

    Returns
    -------
    Array
        The z-scores, with the shape of `a`. A constant column becomes NaN.

    Examples
    --------
    >>> gs.standardize([[1.0, 10.0], [3.0, 30.0]]).numpy().round(3)
    array([[-1., -1.],
           [ 1.,  1.]])
    """
    a = as_operand(a, dtype)
    default_type = a.dtype if a.precision else np.float64
    # If a large mean were rounded to half or single precision, its error would shift the whole
    # column. So the mean is kept in float64. A device without float64 subtracts a mean twice: the
    # second one removes the rounding error of the first.
    wide_type = np.float64 if a.device.has_float64 else np.float32
    if not a.device.has_float64:
        a = _core.subtract(
            a, reduce("mean", a, axis, True, wide_type, skip_nan=skip_nan), dtype=wide_type
        )
    centre = reduce("mean", a, axis, True, wide_type, skip_nan=skip_nan)
    scale = reduce("std", a, axis, True, wide_type, ddof, skip_nan=skip_nan)
    return _core._standardize(a, centre, scale, dtype=default_type if dtype is None else dtype)
