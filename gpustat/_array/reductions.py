"""Sums, products and counts over axes, and the entry point of every reduction."""

from __future__ import annotations

from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import views
from gpustat._array.axes import read_axes
from gpustat._array.conversion import as_operand
from gpustat._array.types import ArrayLike, Axes
from gpustat._core import Array
from gpustat._input import arguments


def reduce(
    statistic: str,
    a: ArrayLike,
    axis: Axes | None,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    ddof: float = 0,
    *,
    skip_nan: bool = False,
) -> Array:
    """Check a reduction's arguments and run it. kernels/math/statistics.h lists the statistics."""
    # NumPy's third argument is dtype, so a caller may have passed one here.
    if keepdims not in (False, True):
        raise TypeError(f"keepdims must be True or False, not {keepdims!r}; pass dtype by name")
    a = as_operand(a, dtype)
    axis_bits = -1  # bit i is set if axis i is reduced, so -1 reduces them all
    # NumPy lets a 0-d array have the axis 0 or -1.
    if axis is not None and (a.ndim or axis not in (0, -1)):
        axis_bits = 0
        for reduced_axis in read_axes(axis, a.ndim):
            axis_bits |= 1 << reduced_axis
    correction = 0.0 if ddof == 0 else arguments.number(ddof, "ddof")
    return _core.reduce(
        a, statistic, axis_bits, keepdims=keepdims, dtype=dtype, skip_nan=skip_nan, ddof=correction
    )


def sum(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Add up the elements.

    Unlike in NumPy, half and single precision are accumulated in higher precision, and the third
    argument of every reduction is `keepdims`, not `dtype`.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The sum, on the device. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> a = gs.asarray([[1, 5], [4, 2]])
    >>> int(gs.sum(a))
    12
    >>> gs.sum(a, axis=0).numpy()
    array([5, 7])
    """
    return reduce("sum", a, axis, keepdims, dtype)


def prod(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Multiply the elements together.

    Unlike in NumPy, a floating product overflows only if the final result does.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The product. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> gs.prod([[1, 5], [4, 2]], axis=1).numpy()
    array([5, 8])
    """
    return reduce("prod", a, axis, keepdims, dtype)


def logsumexp(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute ``log(sum(exp(a)))`` without overflow, as ``scipy.special.logsumexp`` does.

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
        The logarithm of the sum. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> round(float(gs.logsumexp([1000.0, 1000.0])), 3)
    1000.693
    """
    return reduce("logsumexp", a, axis, keepdims, dtype)


def any(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Test whether any element is true, that is nonzero.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.

    Returns
    -------
    Array of bool
        The answer. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> gs.any([[0, 0], [0, 3]], axis=1).numpy()
    array([False,  True])
    """
    return reduce("any", a, axis, keepdims)


def all(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Test whether every element is true, that is nonzero.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.

    Returns
    -------
    Array of bool
        The answer. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> gs.all([[1, 2], [0, 3]], axis=1).numpy()
    array([ True, False])
    """
    return reduce("all", a, axis, keepdims)


def count_nonzero(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Count the nonzero elements.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.

    Returns
    -------
    Array of int64
        The count. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> int(gs.count_nonzero([0, 7, 0, 3]))
    2
    """
    return reduce("count_nonzero", a, axis, keepdims)


def nansum(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Add up the elements, ignoring NaN.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The sum. It is 0 if every element is NaN.

    Examples
    --------
    >>> float(gs.nansum([1.0, np.nan, 3.0]))
    4.0
    """
    return reduce("sum", a, axis, keepdims, dtype, skip_nan=True)


def nanprod(
    a: ArrayLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Multiply the elements together, ignoring NaN.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The product. It is 1 if every element is NaN.

    Examples
    --------
    >>> float(gs.nanprod([1.0, np.nan, 3.0]))
    3.0
    """
    return reduce("prod", a, axis, keepdims, dtype, skip_nan=True)


def trace(
    a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, *, dtype: DTypeLike | None = None
) -> Array:
    """Add up a diagonal of a matrix, or of each matrix in a stack.

    Parameters
    ----------
    a : array_like
        The input, with at least two axes.
    offset : int, default 0
        The diagonal: 0 is the main one, positive is above it, and negative is below it.
    axis1, axis2 : int, default 0 and 1
        The axes of the rows and of the columns.
    dtype : dtype or str, optional
        The result's type. The default is that of `a`, or int64 for integers and booleans.

    Returns
    -------
    Array
        The sum, which is a 0-d Array for one matrix.

    Examples
    --------
    >>> int(gs.trace([[1, 5], [4, 2]]))
    3
    """
    return sum(views.diagonal(a, offset, axis1, axis2), -1, dtype=dtype)
