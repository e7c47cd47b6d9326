"""Building a new array from others: concatenating, stacking and tiling."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes, conversion, creation, views
from gpustat._array.types import ArrayLike, DType, Operand, Shape
from gpustat._core import Array, Device

_Operand = TypeVar("_Operand", bound=Operand)


def _join(inputs: list[Operand], dtype: DType, device: Device, axis: int) -> Array:
    shape = inputs[0].shape
    if not shape:
        raise ValueError("0-d arrays cannot be concatenated; use stack")
    axis = axes.read_axis(axis, len(shape))
    before, after = shape[:axis], shape[axis + 1 :]
    for i, a in enumerate(inputs):
        others = a.shape[:axis], a.shape[axis + 1 :]
        if a.ndim != len(shape) or others != (before, after):
            raise ValueError(
                f"array {i} has shape {a.shape} and array 0 has {shape}, but they may differ "
                f"only along axis {axis}"
            )
        if a.dtype.kind != "u" and not np.can_cast(a.dtype, dtype, "same_kind"):
            raise TypeError(f"array {i} is of {a.dtype}, so dtype cannot be {dtype}")
    result = _core.empty((*before, sum(a.shape[axis] for a in inputs), *after), dtype, device)
    end = 0
    for a in inputs:
        start, end = end, end + a.shape[axis]
        result[(*[slice(None)] * axis, slice(start, end))] = a
    return result


def concatenate(
    arrays: Iterable[ArrayLike], /, axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> Array:
    """Join arrays along an existing axis.

    Parameters
    ----------
    arrays : iterable of array_like
        The arrays. Their shapes must agree, except along `axis`.
    axis : int or None, default 0
        The axis. With None, the arrays are flattened first.
    dtype : dtype or str, optional
        The result's type. The default is the arrays' common type.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> gs.concatenate([[1, 2], [3]]).numpy()
    array([1, 2, 3])
    """
    inputs, dtype, device = conversion.read_operands(arrays, dtype)
    if axis is None:
        inputs, axis = [a.ravel() for a in inputs], 0
    return _join(inputs, dtype, device, axis)


def stack(arrays: Iterable[ArrayLike], axis: int = 0, *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays of the same shape along a new axis.

    Parameters
    ----------
    arrays : iterable of array_like
        The arrays.
    axis : int, default 0
        The position of the new axis in the result.
    dtype : dtype or str, optional
        The result's type. The default is the arrays' common type.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> gs.stack([[1, 2], [3, 4]], axis=1).numpy()
    array([[1, 3],
           [2, 4]])
    """
    inputs, dtype, device = conversion.read_operands(arrays, dtype)
    if len(shapes := {a.shape for a in inputs}) > 1:
        raise ValueError(f"the arrays must have one shape, but they have {sorted(shapes)}")
    axis = axes.read_axis(axis, inputs[0].ndim + 1)
    return _join([a[(*[slice(None)] * axis, None)] for a in inputs], dtype, device, axis)


def _with_min_ndim(a: _Operand, ndim: int) -> _Operand:
    """Add leading axes of length 1 until there are at least `ndim` axes."""
    return cast(_Operand, a[(*[None] * (ndim - a.ndim), ...)])


def vstack(arrays: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Join matrices one below another, as R's ``rbind`` does.

    Parameters
    ----------
    arrays : iterable of array_like
        The arrays. A vector counts as a row.
    dtype : dtype or str, optional
        The result's type. The default is the arrays' common type.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> gs.vstack([[1, 2], [3, 4]]).numpy()
    array([[1, 2],
           [3, 4]])
    """
    inputs, dtype, device = conversion.read_operands(arrays, dtype)
    return _join([_with_min_ndim(a, 2) for a in inputs], dtype, device, 0)


def hstack(arrays: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Join matrices side by side, or vectors end to end.

    Parameters
    ----------
    arrays : iterable of array_like
        The arrays, which must have the same number of axes.
    dtype : dtype or str, optional
        The result's type. The default is the arrays' common type.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> gs.hstack([[[1], [2]], [[3], [4]]]).numpy()
    array([[1, 3],
           [2, 4]])
    """
    inputs, dtype, device = conversion.read_operands(arrays, dtype)
    return _join([_with_min_ndim(a, 1) for a in inputs], dtype, device, int(inputs[0].ndim > 1))


def column_stack(arrays: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """Join vectors and matrices side by side, as R's ``cbind`` does.

    Parameters
    ----------
    arrays : iterable of array_like
        The arrays. A vector counts as a column.
    dtype : dtype or str, optional
        The result's type. The default is the arrays' common type.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> gs.column_stack([gs.ones(2), [5.0, 6.0]]).numpy()
    array([[1., 5.],
           [1., 6.]])
    """
    inputs, dtype, device = conversion.read_operands(arrays, dtype)
    columns = [a.reshape(a.size, 1) if a.ndim < 2 else a for a in inputs]
    return _join(columns, dtype, device, 1)


def tile(a: ArrayLike, reps: Shape) -> Array:
    """Repeat a whole array along each axis.

    Parameters
    ----------
    a : array_like
        The input.
    reps : int or sequence of int
        The number of copies along each axis. If `reps` and the shape of `a` differ in length, the
        shorter is padded with ones at the front.

    Returns
    -------
    Array
        A new array.

    Examples
    --------
    >>> gs.tile([1, 2], (2, 2)).numpy()
    array([[1, 2, 1, 2],
           [1, 2, 1, 2]])
    """
    counts = axes.read_integers(reps, "reps")
    if any(count < 0 for count in counts):
        raise ValueError(f"reps must not be negative, but is {reps!r}")
    a = _with_min_ndim(conversion.as_operand(a), len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    pairs = list(zip(counts, a.shape, strict=True))
    # Put a new axis before each axis, broadcast along the new ones, and merge each pair.
    interleaved = views.expand_dims(a, range(0, 2 * a.ndim, 2))
    repeated = views.broadcast_to(interleaved, [length for pair in pairs for length in pair])
    return repeated.copy().reshape([count * length for count, length in pairs])


def diag(v: ArrayLike, k: int = 0) -> Array:
    """Build a diagonal matrix from a vector, or extract a diagonal from a matrix.

    Parameters
    ----------
    v : array_like
        A vector or a matrix.
    k : int, default 0
        The diagonal: 0 is the main one, positive is above it, and negative is below it.

    Returns
    -------
    Array
        A square matrix if `v` is a vector, or a vector if `v` is a matrix. The vector is a copy,
        where NumPy returns a view: use `diagonal` for a view.

    Examples
    --------
    >>> gs.diag([1, 2]).numpy()
    array([[1, 0],
           [0, 2]])
    >>> gs.diag([[1, 2], [3, 4]]).numpy()
    array([1, 4])
    """
    v = conversion.as_operand(v)
    if v.ndim == 2:
        return views.diagonal(v, k).copy()
    if v.ndim != 1:
        raise ValueError(f"diag takes a vector or a matrix, but the shape is {v.shape}")
    order = len(v) + abs(axes.read_integer(k, "k"))
    result = creation.zeros_like(v, shape=(order, order))
    views.diagonal(result, k)[...] = v
    return result
