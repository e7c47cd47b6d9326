"""Other views of an array's elements. Writing to a view changes the array."""

import math
from collections.abc import Sequence
from typing import Any

from gpustat import _core
from gpustat._array.axes import Axes, Shape, integer, integers, one_axis, several_axes
from gpustat._array.conversion import as_operand
from gpustat._core import Array


def _with_axes(a: Array, axes: Sequence[int | None]) -> Array:
    """View these axes of `a`, in this order. None makes an axis of length 1."""
    shape, strides = a.shape, a.strides
    return _core.view(
        a,
        tuple([1 if axis is None else shape[axis] for axis in axes]),
        tuple([0 if axis is None else strides[axis] for axis in axes]),
    )


def reshape(a: Any, /, shape: Shape) -> Array:
    """Give the elements, in C order, another shape. One length may be -1, to be worked out.

    The result is a view where the strides allow one, and otherwise a copy.
    """
    a, lengths = as_operand(a), integers(shape, "shape")
    if -1 in lengths:
        known = -math.prod(lengths)
        if lengths.count(-1) > 1 or known <= 0 or a.size % known:
            raise ValueError(f"an Array of shape {a.shape} cannot take the shape {lengths}")
        lengths = tuple(a.size // known if each == -1 else each for each in lengths)
    return _core.reshape(a, lengths)


def ravel(a: Any) -> Array:
    """Give the elements side by side in one dimension, in C order. Copy only if they are not."""
    a = as_operand(a)
    flat = _core.reshape(a, (a.size,))
    return flat if flat.strides == (a.itemsize,) or a.size < 2 else flat.copy()


def transpose(a: Any, axes: Axes = None) -> Array:
    """View the axes in another order, by default the reverse."""
    a = as_operand(a)
    if axes is None:
        return _with_axes(a, range(a.ndim)[::-1])
    order = several_axes(axes, a.ndim, "axes")
    if len(order) != a.ndim:
        raise ValueError(f"axes must list all {a.ndim} axes, but is {axes!r}")
    return _with_axes(a, order)


def swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    """View two axes in each other's place."""
    a = as_operand(a)
    first, second = one_axis(axis1, a.ndim, "axis1"), one_axis(axis2, a.ndim, "axis2")
    swapped = {first: second, second: first}
    return _with_axes(a, [swapped.get(axis, axis) for axis in range(a.ndim)])


def moveaxis(a: Any, source: Shape, destination: Shape) -> Array:
    """View some axes in other places, with the rest in their old order."""
    a = as_operand(a)
    moved = several_axes(source, a.ndim, "source")
    places = several_axes(destination, a.ndim, "destination")
    if len(moved) != len(places):
        raise ValueError("source and destination must name equally many axes")
    rest = (axis for axis in range(a.ndim) if axis not in moved)
    return _with_axes(
        a, [moved[places.index(at)] if at in places else next(rest) for at in range(a.ndim)]
    )


def squeeze(a: Any, axis: Axes = None) -> Array:
    """View the array without these axes of length 1, by default without all such."""
    a = as_operand(a)
    named = several_axes(axis, a.ndim)
    dropped = [each for each in named if a.shape[each] == 1]
    if axis is not None and len(dropped) < len(named):
        raise ValueError(f"axis {axis} of shape {a.shape} cannot be dropped: its length is not 1")
    return _with_axes(a, [each for each in range(a.ndim) if each not in dropped])


def expand_dims(a: Any, axis: Shape) -> Array:
    """View the array with new axes of length 1 in these places."""
    a = as_operand(a)
    ndim = a.ndim + len(integers(axis, "axis"))
    new, old = several_axes(axis, ndim), iter(range(a.ndim))
    return _with_axes(a, [None if at in new else next(old) for at in range(ndim)])


def flip(a: Any, axis: Axes = None) -> Array:
    """View these axes backwards, by default all."""
    array = as_operand(a)
    flipped = several_axes(axis, array.ndim)
    steps = [slice(None, None, -1 if at in flipped else 1) for at in range(array.ndim)]
    return array[(*steps, ...)]


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """View a diagonal, above the main one if `offset` is positive. It becomes the last axis."""
    a, above = as_operand(a), integer(offset, "offset")
    if a.ndim < 2:
        raise ValueError(f"a diagonal needs two axes, but the shape is {a.shape}")
    square = moveaxis(a, several_axes((axis1, axis2), a.ndim, "axis1 and axis2"), (-2, -1))
    square = square[..., max(-above, 0) :, max(above, 0) :]
    shape, strides = square.shape, square.strides
    return _core.view(square, (*shape[:-2], min(shape[-2:])), (*strides[:-2], sum(strides[-2:])))


def broadcast_to(a: Any, shape: Shape) -> Array:
    """View the array repeated to fill a shape. The view is read-only."""
    a, lengths = as_operand(a), integers(shape, "shape")
    added = len(lengths) - a.ndim
    if added < 0 or any(
        old not in (1, new) for old, new in zip(a.shape, lengths[added:], strict=True)
    ):
        raise ValueError(f"shape {a.shape} cannot be broadcast to {lengths}")
    strides = [0 if old == 1 else stride for old, stride in zip(a.shape, a.strides, strict=True)]
    return _core.view(a, lengths, (*[0] * added, *strides), True)


def sliding_window_view(a: Any, window_shape: Shape, axis: Axes = None) -> Array:
    """View every window of a shape along these axes, by default all.

    Each window's own axes come last. The windows overlap, so the view is read-only.
    """
    a, widths = as_operand(a), integers(window_shape, "window_shape")
    named = range(a.ndim) if axis is None else integers(axis, "axis")
    axes = [one_axis(each, a.ndim) for each in named]
    if len(axes) != len(widths):
        raise ValueError(f"window_shape must have a length for each of {len(axes)} axes")
    shape = list(a.shape)
    for along, width in zip(axes, widths, strict=True):
        if not 0 <= width <= shape[along]:
            raise ValueError(f"a window of {width} does not fit axis {along} of shape {a.shape}")
        shape[along] -= width - 1
    return _core.view(a, (*shape, *widths), (*a.strides, *(a.strides[at] for at in axes)), True)
