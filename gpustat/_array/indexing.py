"""Advanced indexing, that is with masks and integer arrays, by NumPy's rules.

This module turns a key into flat positions, and the core moves the elements. The core handles basic
indexing, with integers and slices, by itself.
"""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, field
from types import EllipsisType
from typing import TypeAlias, TypeGuard

import numpy as np

from gpustat import _core
from gpustat._array import conversion, creation, views
from gpustat._array.axes import read_axis
from gpustat._array.types import ArrayLike, Operand
from gpustat._core import Array, Device
from gpustat._input import arrays

# One entry of a key, after it has been read.
_Item: TypeAlias = int | slice | EllipsisType | Operand | None

_INDEX_RULE = (
    "an index must be an integer, a slice, None, '...', or an array of integers or booleans"
)


def _read_item(item: object) -> _Item:
    """Read one entry of a key. It becomes an array unless it is an int, slice, None or ``...``."""
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, numbers.Integral) and not isinstance(item, bool):
        return int(item)
    try:
        index = conversion.read_operand(item)
    except (TypeError, ValueError):
        raise IndexError(f"{_INDEX_RULE}, not {type(item).__name__} {item!r:.60}") from None
    if index.size == 0 and isinstance(item, list | tuple | range):
        return index.astype(np.int64)
    if index.dtype.kind == "f":
        raise IndexError(f"{_INDEX_RULE}, not {index.dtype} numbers or missing values")
    return index


def _is_index_array(item: _Item) -> TypeGuard[Operand]:
    return isinstance(item, Array | np.ndarray)


def _axes_consumed(item: _Item) -> int:
    """Count the array's axes that an entry of a key applies to."""
    if _is_index_array(item) and item.dtype.kind == "b":
        return int(item.ndim)
    return int(item is not None and item is not ...)


def _normalized_index(index: Operand, axis: int, length: int, device: Device) -> Array:
    """Check an index array's bounds, and return it on the device as int64, counted from 0."""
    extremes = arrays.min_and_max(index) if index.size else ()
    for value in extremes:
        if not -length <= value < length:
            raise IndexError(f"index {value} is out of bounds for axis {axis} with size {length}")
    on_device = conversion.asarray(index, np.int64, device=device)
    return on_device % length if extremes and extremes[0] < 0 else on_device


@dataclass
class _AdvancedKey:
    """A key, split into a basic key that makes a view, and index arrays that apply to the view."""

    device: Device
    basic: list[_Item] = field(default_factory=list)  # the key that makes the view
    ndim: int = 0  # the number of axes that the view has so far
    axes: list[int] = field(default_factory=list)  # the view's axes that index arrays apply to
    # Each index array, with the number of elements that it chooses among.
    indices: list[tuple[Array, int]] = field(default_factory=list)
    result_axis: int = 0  # where the index arrays' broadcast axes start in the result
    is_one_mask: bool = False  # the only index array is a mask, so no position occurs twice

    def add(self, item: _Item, shape: tuple[int, ...], axis: int) -> None:
        """Add an entry of the key. `shape` is the array's, and the entry applies from `axis` on."""
        if not _is_index_array(item):
            self.basic.append(item)
            self.ndim += not isinstance(item, int)
            return
        lengths = shape[axis : axis + _axes_consumed(item)]
        is_mask = item.dtype.kind == "b"
        if not is_mask:
            index = _normalized_index(item, axis, lengths[0], self.device)
        elif item.shape == lengths:
            index = _core.find_true(conversion.asarray(item, device=self.device))
        else:
            raise IndexError(
                f"a mask of shape {item.shape} does not match shape {shape} from axis {axis}"
            )
        self.is_one_mask = is_mask and not self.indices
        self.indices.append((index, math.prod(lengths)))
        for _ in lengths or [1]:
            self.basic.append(slice(None) if lengths else None)
            self.axes.append(self.ndim)
            self.ndim += 1

    def positions(self) -> Array:
        """Combine the index arrays into flat positions, in C order over the indexed axes."""
        (positions, _), *others = self.indices
        if not others:
            return positions
        shapes = [index.shape for index, _ in self.indices]
        try:
            np.broadcast_shapes(*shapes)
        except ValueError:
            raise IndexError(
                f"index arrays of shapes {shapes} cannot be broadcast together"
            ) from None
        for index, length in others:
            positions = positions * length + index
        return positions

    def view(self, a: Array) -> Array:
        """Apply the basic key to `a`, and move the indexed axes to the front."""
        return views.moveaxis(a[(*self.basic, ...)], self.axes, range(len(self.axes)))


def _split_key(shape: tuple[int, ...], items: list[_Item], device: Device) -> _AdvancedKey:
    consumed = sum(map(_axes_consumed, items))
    ellipsis_axes = len(shape) - consumed
    if ellipsis_axes < 0:
        raise IndexError(
            f"too many indices: the Array has {len(shape)} axes, but {consumed} were indexed"
        )
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can have only one ellipsis ('...')")
    # NumPy's rules: beside an index array, an integer is an advanced index too. If the advanced
    # indices are adjacent, their axes take their place in the result. Otherwise they come first.
    advanced_at = [
        i for i, item in enumerate(items) if _is_index_array(item) or isinstance(item, int)
    ]
    advanced, axis = _AdvancedKey(device), 0
    for i, item in enumerate(items):
        if i == advanced_at[0] and advanced_at[-1] - advanced_at[0] == len(advanced_at) - 1:
            advanced.result_axis = advanced.ndim
        for expanded in [slice(None)] * ellipsis_axes if item is ... else [item]:
            advanced.add(expanded, shape, axis)
            axis += _axes_consumed(expanded)
    return advanced


def _read_key(key: object) -> list[_Item]:
    return [_read_item(item) for item in (key if isinstance(key, tuple) else (key,))]


def get_advanced(a: Array, key: object) -> Array:
    """Implement ``a[key]`` for a key that the core does not handle."""
    items = _read_key(key)
    if not any(map(_is_index_array, items)):
        return a[tuple(items)]
    advanced = _split_key(a.shape, items, _core.common_device(a, *items) or a.device)
    view = advanced.view(a).to_device(advanced.device)
    return _core.take(
        view, advanced.positions(), axes=len(advanced.axes), result_axis=advanced.result_axis
    )


def set_advanced(a: Array, key: object, value: ArrayLike) -> None:
    """Implement ``a[key] = value`` for a key that the core does not handle."""
    items = _read_key(key)
    _core.common_device(a, *items)  # raises if the operands are on two GPUs
    mask = items[0] if len(items) == 1 and _is_index_array(items[0]) else None
    if not any(map(_is_index_array, items)):
        a[tuple(items)] = value
    elif (
        mask is not None
        and mask.dtype.kind == "b"
        and mask.shape == a.shape
        and isinstance(value, numbers.Real)
    ):
        # An in-place `where` is one operation, and need not wait for a count of the true elements.
        mask = conversion.asarray(mask, device=a.device)
        _core._where(mask, creation.full_like(a, value, shape=()), a, a)
    else:
        advanced = _split_key(a.shape, items, a.device)
        _core.put(
            advanced.view(a),
            advanced.positions(),
            axes=len(advanced.axes),
            result_axis=advanced.result_axis,
            unique=advanced.is_one_mask,
            values=value,
        )


def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None) -> Array:
    """Take elements along an axis by their indices.

    Parameters
    ----------
    a : array_like
        The input.
    indices : int or array_like of int
        The indices. A negative index counts from the end.
    axis : int, optional
        The axis. By default the array is flattened first.

    Returns
    -------
    Array
        A copy of the elements, in which the axes of `indices` replace `axis`.

    Raises
    ------
    IndexError
        If an index is out of bounds. NumPy's modes "wrap" and "clip" are not supported.

    Examples
    --------
    >>> gs.take([[1, 2, 3], [4, 5, 6]], [2, 0], axis=1).numpy()
    array([[3, 1],
           [6, 4]])
    """
    index = _read_item(indices)
    if not isinstance(index, int) and not (_is_index_array(index) and index.dtype.kind in "iu"):
        raise TypeError(f"indices must be integers, not {indices!r:.60}")
    a = conversion.asarray(a, device=_core.common_device(a, index))
    a, take_axis = (a.ravel(), 0) if axis is None else (a, read_axis(axis, a.ndim))
    return get_advanced(
        a, (*[slice(None)] * take_axis, np.array(index) if isinstance(index, int) else index)
    )


def flatnonzero(a: ArrayLike) -> Array:
    """Find the indices of the nonzero elements in the flattened array.

    Parameters
    ----------
    a : array_like
        The input, which is flattened in C order.

    Returns
    -------
    Array of int64
        The indices, in increasing order.

    Examples
    --------
    >>> gs.flatnonzero([[0, 7], [3, 0]]).numpy()
    array([1, 2])
    """
    return _core.find_true(conversion.as_operand(a).astype(bool, copy=False))


def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    """Find the indices of the nonzero elements.

    Parameters
    ----------
    a : array_like
        The input, with at least one axis.

    Returns
    -------
    tuple of Array
        A vector of int64 indices for each axis. The elements are listed in C order.

    Examples
    --------
    >>> rows, columns = gs.nonzero([[0, 7], [3, 0]])
    >>> rows.numpy(), columns.numpy()
    (array([0, 1]), array([1, 0]))
    """
    a = conversion.as_operand(a)
    if a.ndim == 0:
        raise ValueError("a 0-d Array has no indices; use flatnonzero")
    remaining, indices = flatnonzero(a), []
    for length in a.shape[:0:-1]:
        remaining, index = divmod(remaining, length)
        indices.append(index)
    return (remaining, *indices[::-1])
