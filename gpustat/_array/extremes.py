"""Reductions that find the smallest or largest element, or its index."""

from __future__ import annotations

from gpustat._array.axes import read_integer
from gpustat._array.conversion import as_operand
from gpustat._array.reductions import reduce
from gpustat._array.types import ArrayLike, Axes
from gpustat._core import Array


def _arg_reduce(
    statistic: str, a: ArrayLike, axis: int | None, keepdims: bool, *, skip_nan: bool = False
) -> Array:
    """Run "argmin" or "argmax", along one axis or over the flattened array."""
    a = as_operand(a)
    if axis is None:
        flat = a.reshape((1,) * (a.ndim - 1) + (a.size,)) if a.ndim else a
        indices = reduce(statistic, flat, None, keepdims, skip_nan=skip_nan)
    else:
        indices = reduce(statistic, a, read_integer(axis, "axis"), keepdims, skip_nan=skip_nan)
    if skip_nan and indices.size and indices.min() < 0:  # the core's mark for a slice of only NaN
        raise ValueError(f"nan{statistic} met a slice that is all NaN")
    return indices


def min(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Find the smallest element.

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
    Array
        The minimum, or NaN if any element is NaN. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> gs.min([[1, 5], [4, 2]], axis=0).numpy()
    array([1, 2])
    """
    return reduce("min", a, axis, keepdims)


def max(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Find the largest element.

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
    Array
        The maximum, or NaN if any element is NaN. It is a 0-d Array if every axis is reduced.

    Examples
    --------
    >>> gs.max([[1, 5], [4, 2]], axis=0).numpy()
    array([4, 5])
    """
    return reduce("max", a, axis, keepdims)


def argmin(a: ArrayLike, axis: int | None = None, keepdims: bool = False) -> Array:
    """Find the index of the smallest element.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to search along. By default the index is into the flattened array.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.

    Returns
    -------
    Array of int64
        The index of the first minimum, or of the first NaN if there is one.

    Examples
    --------
    >>> gs.argmin([[1, 5], [4, 2]], axis=1).numpy()
    array([0, 1])
    """
    return _arg_reduce("argmin", a, axis, keepdims)


def argmax(a: ArrayLike, axis: int | None = None, keepdims: bool = False) -> Array:
    """Find the index of the largest element.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to search along. By default the index is into the flattened array.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.

    Returns
    -------
    Array of int64
        The index of the first maximum, or of the first NaN if there is one.

    Examples
    --------
    >>> gs.argmax([[1, 5], [4, 2]], axis=1).numpy()
    array([1, 0])
    """
    return _arg_reduce("argmax", a, axis, keepdims)


def nanmin(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Find the smallest element, ignoring NaN.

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
    Array
        The minimum. It is NaN if every element is NaN, with no warning.

    Examples
    --------
    >>> float(gs.nanmin([1.0, np.nan, 3.0]))
    1.0
    """
    return reduce("min", a, axis, keepdims, skip_nan=True)


def nanmax(a: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Array:
    """Find the largest element, ignoring NaN.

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
    Array
        The maximum. It is NaN if every element is NaN, with no warning.

    Examples
    --------
    >>> float(gs.nanmax([1.0, np.nan, 3.0]))
    3.0
    """
    return reduce("max", a, axis, keepdims, skip_nan=True)


def nanargmin(a: ArrayLike, axis: int | None = None, keepdims: bool = False) -> Array:
    """Find the index of the smallest element, ignoring NaN.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to search along. By default the index is into the flattened array.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.

    Returns
    -------
    Array of int64
        The index of the first minimum.

    Raises
    ------
    ValueError
        If every element of a slice is NaN.

    Examples
    --------
    >>> int(gs.nanargmin([1.0, np.nan, 3.0]))
    0
    """
    return _arg_reduce("argmin", a, axis, keepdims, skip_nan=True)


def nanargmax(a: ArrayLike, axis: int | None = None, keepdims: bool = False) -> Array:
    """Find the index of the largest element, ignoring NaN.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int, optional
        The axis to search along. By default the index is into the flattened array.
    keepdims : bool, default False
        Whether to keep the reduced axes, with length 1.

    Returns
    -------
    Array of int64
        The index of the first maximum.

    Raises
    ------
    ValueError
        If every element of a slice is NaN.

    Examples
    --------
    >>> int(gs.nanargmax([1.0, np.nan, 3.0]))
    2
    """
    return _arg_reduce("argmax", a, axis, keepdims, skip_nan=True)
