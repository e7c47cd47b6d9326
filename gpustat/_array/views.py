"""Views, which show an array's elements in another arrangement without copying them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gpustat import _core
from gpustat._array.axes import read_axes, read_axis, read_integer, read_integers
from gpustat._array.conversion import as_operand
from gpustat._array.types import ArrayLike, Axes, Shape
from gpustat._core import Array


def _with_axes(a: Array, axes: Sequence[int | None]) -> Array:
    """View these axes of `a`, in this order. None inserts an axis of length 1."""
    shape, strides = a.shape, a.strides
    return _core.view(
        a,
        tuple([1 if axis is None else shape[axis] for axis in axes]),
        tuple([0 if axis is None else strides[axis] for axis in axes]),
    )


def reshape(a: ArrayLike, /, shape: Shape) -> Array:
    """Give an array a new shape, keeping its elements in C order.

    Parameters
    ----------
    a : array_like
        The input.
    shape : int or sequence of int
        The new shape. One length may be -1, and is then inferred from the size.

    Returns
    -------
    Array
        A view of `a` if its strides allow one, and otherwise a copy.

    Examples
    --------
    >>> gs.reshape(gs.arange(6), (2, -1)).numpy()
    array([[0, 1, 2],
           [3, 4, 5]])
    """
    a, lengths = as_operand(a), read_integers(shape, "shape")
    if -1 in lengths:
        known_size = -math.prod(lengths)
        if lengths.count(-1) > 1 or known_size <= 0 or a.size % known_size:
            raise ValueError(f"an Array of shape {a.shape} cannot take the shape {lengths}")
        lengths = tuple(a.size // known_size if length == -1 else length for length in lengths)
    return _core.reshape(a, lengths)


def ravel(a: ArrayLike) -> Array:
    """Flatten an array into a contiguous vector, in C order.

    Parameters
    ----------
    a : array_like
        The input.

    Returns
    -------
    Array
        A view of `a` if its elements are contiguous already, and otherwise a copy.

    Examples
    --------
    >>> gs.ravel([[1, 2], [3, 4]]).numpy()
    array([1, 2, 3, 4])
    """
    a = as_operand(a)
    flat = _core.reshape(a, (a.size,))
    return flat if flat.strides == (a.itemsize,) or a.size < 2 else flat.copy()


def transpose(a: ArrayLike, axes: Axes | None = None) -> Array:
    """Permute the axes of an array.

    Parameters
    ----------
    a : array_like
        The input.
    axes : sequence of int, optional
        For each axis of the result, the axis of `a` that it is. By default the axes are reversed.

    Returns
    -------
    Array
        A view of `a`. Writing to it changes `a`.

    Examples
    --------
    >>> gs.transpose([[1, 2, 3], [4, 5, 6]]).numpy()
    array([[1, 4],
           [2, 5],
           [3, 6]])
    """
    a = as_operand(a)
    if axes is None:
        return _with_axes(a, range(a.ndim)[::-1])
    order = read_axes(axes, a.ndim, "axes")
    if len(order) != a.ndim:
        raise ValueError(f"axes must list all {a.ndim} axes, but is {axes!r}")
    return _with_axes(a, order)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Exchange two axes of an array.

    Parameters
    ----------
    a : array_like
        The input.
    axis1, axis2 : int
        The axes to exchange.

    Returns
    -------
    Array
        A view of `a`. Writing to it changes `a`.

    Examples
    --------
    >>> gs.swapaxes(gs.zeros((2, 3, 4)), 0, 2).shape
    (4, 3, 2)
    """
    a = as_operand(a)
    first, second = read_axis(axis1, a.ndim, "axis1"), read_axis(axis2, a.ndim, "axis2")
    swapped = {first: second, second: first}
    return _with_axes(a, [swapped.get(axis, axis) for axis in range(a.ndim)])


def moveaxis(a: ArrayLike, source: Axes, destination: Axes) -> Array:
    """Move axes to new positions, keeping the other axes in their order.

    Parameters
    ----------
    a : array_like
        The input.
    source : int or sequence of int
        The axes to move.
    destination : int or sequence of int
        The new position of each.

    Returns
    -------
    Array
        A view of `a`. Writing to it changes `a`.

    Examples
    --------
    >>> gs.moveaxis(gs.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    a = as_operand(a)
    moved = read_axes(source, a.ndim, "source")
    destinations = read_axes(destination, a.ndim, "destination")
    if len(moved) != len(destinations):
        raise ValueError("source and destination must name equally many axes")
    rest = (axis for axis in range(a.ndim) if axis not in moved)
    return _with_axes(
        a,
        [moved[destinations.index(i)] if i in destinations else next(rest) for i in range(a.ndim)],
    )


def squeeze(a: ArrayLike, axis: Axes | None = None) -> Array:
    """Remove axes of length 1.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or sequence of int, optional
        The axes to remove, which must have length 1. The default is all axes of length 1.

    Returns
    -------
    Array
        A view of `a`. Writing to it changes `a`.

    Examples
    --------
    >>> gs.squeeze(gs.zeros((1, 3, 1))).shape
    (3,)
    """
    a = as_operand(a)
    candidates = read_axes(axis, a.ndim)
    dropped = [i for i in candidates if a.shape[i] == 1]
    if axis is not None and len(dropped) < len(candidates):
        raise ValueError(f"axis {axis} of shape {a.shape} cannot be dropped: its length is not 1")
    return _with_axes(a, [i for i in range(a.ndim) if i not in dropped])


def expand_dims(a: ArrayLike, axis: Axes) -> Array:
    """Insert axes of length 1.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or sequence of int
        The positions of the new axes in the result.

    Returns
    -------
    Array
        A view of `a`. Writing to it changes `a`.

    Examples
    --------
    >>> gs.expand_dims(gs.zeros(3), 1).shape
    (3, 1)
    """
    a = as_operand(a)
    ndim = a.ndim + len(read_integers(axis, "axis"))
    new, old = read_axes(axis, ndim), iter(range(a.ndim))
    return _with_axes(a, [None if i in new else next(old) for i in range(ndim)])


def flip(a: ArrayLike, axis: Axes | None = None) -> Array:
    """Reverse the order of the elements along some axes.

    Parameters
    ----------
    a : array_like
        The input.
    axis : int or sequence of int, optional
        The axes to reverse. The default is all of them.

    Returns
    -------
    Array
        A view of `a`. Writing to it changes `a`.

    Examples
    --------
    >>> gs.flip([[1, 2], [3, 4]], axis=1).numpy()
    array([[2, 1],
           [4, 3]])
    """
    array = as_operand(a)
    flipped = read_axes(axis, array.ndim)
    steps = [slice(None, None, -1 if i in flipped else 1) for i in range(array.ndim)]
    return array[(*steps, ...)]


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """View a diagonal of a matrix, or of each matrix in a stack.

    Parameters
    ----------
    a : array_like
        The input, with at least two axes.
    offset : int, default 0
        The diagonal: 0 is the main one, positive is above it, and negative is below it.
    axis1, axis2 : int, default 0 and 1
        The axes of the rows and of the columns.

    Returns
    -------
    Array
        A view of `a`, whose last axis runs along the diagonal. Unlike NumPy's, it is writable.

    Examples
    --------
    >>> a = gs.zeros((2, 2))
    >>> gs.diagonal(a)[...] = 5
    >>> a.numpy()
    array([[5., 0.],
           [0., 5.]])
    """
    a, above = as_operand(a), read_integer(offset, "offset")
    if a.ndim < 2:
        raise ValueError(f"a diagonal needs two axes, but the shape is {a.shape}")
    matrices = moveaxis(a, read_axes((axis1, axis2), a.ndim, "axis1 and axis2"), (-2, -1))
    matrices = matrices[..., max(-above, 0) :, max(above, 0) :]
    shape, strides = matrices.shape, matrices.strides
    return _core.view(matrices, (*shape[:-2], min(shape[-2:])), (*strides[:-2], sum(strides[-2:])))


def broadcast_to(a: ArrayLike, shape: Shape) -> Array:
    """Repeat an array to fill a shape, without copying it.

    Parameters
    ----------
    a : array_like
        The input.
    shape : int or sequence of int
        A shape to which that of `a` broadcasts.

    Returns
    -------
    Array
        A read-only view of `a`.

    Examples
    --------
    >>> gs.broadcast_to([1, 2, 3], (2, 3)).numpy()
    array([[1, 2, 3],
           [1, 2, 3]])
    """
    a, lengths = as_operand(a), read_integers(shape, "shape")
    added = len(lengths) - a.ndim
    if added < 0 or any(
        old not in (1, new) for old, new in zip(a.shape, lengths[added:], strict=True)
    ):
        raise ValueError(f"shape {a.shape} cannot be broadcast to {lengths}")
    strides = [0 if old == 1 else stride for old, stride in zip(a.shape, a.strides, strict=True)]
    return _core.view(a, lengths, (*[0] * added, *strides), True)


def sliding_window_view(a: ArrayLike, window_shape: Shape, axis: Axes | None = None) -> Array:
    """View every window of a given shape, as for a moving average.

    Parameters
    ----------
    a : array_like
        The input.
    window_shape : int or sequence of int
        The window's length along each axis in `axis`.
    axis : int or sequence of int, optional
        The axes along which the window slides. The default is all of them.

    Returns
    -------
    Array
        A view of `a`. The leading axes give the window's position, and the last axes run within the
        window. It is read-only, because the windows overlap.

    Examples
    --------
    >>> windows = gs.sliding_window_view([1.0, 2.0, 6.0, 10.0], 2)
    >>> windows.mean(axis=1).numpy()
    array([1.5, 4. , 8. ])
    """
    a, widths = as_operand(a), read_integers(window_shape, "window_shape")
    requested = range(a.ndim) if axis is None else read_integers(axis, "axis")
    axes = [read_axis(entry, a.ndim) for entry in requested]
    if len(axes) != len(widths):
        raise ValueError(f"window_shape must have a length for each of {len(axes)} axes")
    shape = list(a.shape)
    for window_axis, width in zip(axes, widths, strict=True):
        if not 0 <= width <= shape[window_axis]:
            raise ValueError(
                f"a window of {width} does not fit axis {window_axis} of shape {a.shape}"
            )
        shape[window_axis] -= width - 1
    return _core.view(a, (*shape, *widths), (*a.strides, *(a.strides[i] for i in axes)), True)
