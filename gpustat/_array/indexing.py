"""Reading keys that hold masks or integer arrays, by NumPy's rules. The core moves the elements."""

import math
import numbers
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpustat import _core
from gpustat._array import conversion, creation, views
from gpustat._array.axes import one_axis
from gpustat._core import Array, Device
from gpustat._input import arrays


def _read_item(item: Any) -> Any:
    """Give an integer, a slice, None or Ellipsis as it is, and anything else as an array."""
    if item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, numbers.Integral) and not isinstance(item, bool):
        return int(item)
    try:
        index = conversion.read_operand(item)
    except (TypeError, ValueError):
        raise IndexError(f"{_VALID}, not {type(item).__name__} {item!r:.60}") from None
    if index.size == 0 and isinstance(item, list | tuple | range):
        return index.astype(np.int64)
    if index.dtype.kind == "f":
        raise IndexError(f"{_VALID}, not {index.dtype} numbers or missing values")
    return index


_VALID = "an index must be an integer, a slice, None, '...', or an array of integers or booleans"


def _is_index_array(item: Any) -> bool:
    return isinstance(item, Array | np.ndarray)


def _axes_taken(item: Any) -> int:
    if _is_index_array(item) and item.dtype.kind == "b":
        return int(item.ndim)
    return int(item is not None and item is not ...)


def _checked(index: Any, axis: int, length: int, device: Device) -> Array:
    """Give an index as int64 on the device, counting from the start of its axis."""
    extremes = arrays.extremes(index) if index.size else ()
    for value in extremes:
        if not -length <= value < length:
            raise IndexError(f"index {value} is out of bounds for axis {axis} with size {length}")
    placed = conversion.asarray(index, np.int64, device=device)
    return placed % length if extremes and extremes[0] < 0 else placed


@dataclass
class _Picking:
    """A key, split into what makes a view and what picks from that view."""

    device: Device
    basic: list[Any] = field(default_factory=list)
    ndim: int = 0  # of the view so far
    axes: list[int] = field(default_factory=list)  # of the view, that are picked from
    indices: list[tuple[Array, int]] = field(default_factory=list)  # each with its bound
    place: int = 0  # where the picked axes come in the result
    is_one_mask: bool = False

    def add(self, item: Any, shape: tuple[int, ...], axis: int) -> None:
        """Take in an item, which applies from `axis` of the array onwards."""
        if not _is_index_array(item):
            self.basic.append(item)
            self.ndim += not isinstance(item, int)
            return
        lengths = shape[axis : axis + _axes_taken(item)]
        is_mask = item.dtype.kind == "b"
        if not is_mask:
            index = _checked(item, axis, lengths[0], self.device)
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
        """Count through the picked axes in C order."""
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
        for index, bound in others:
            positions = positions * bound + index
        return positions

    def view(self, a: Array) -> Array:
        """View `a` with the picked axes first."""
        return views.moveaxis(a[(*self.basic, ...)], self.axes, range(len(self.axes)))


def _split(shape: tuple[int, ...], items: list[Any], device: Device) -> _Picking:
    taken = sum(map(_axes_taken, items))
    spare = len(shape) - taken
    if spare < 0:
        raise IndexError(
            f"too many indices: the Array has {len(shape)} axes, but {taken} were indexed"
        )
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can have only one ellipsis ('...')")
    # Beside an array, an integer picks too. Picks that stand apart come first in the result.
    picks = [at for at, item in enumerate(items) if _is_index_array(item) or isinstance(item, int)]
    picking, axis = _Picking(device), 0
    for at, item in enumerate(items):
        if at == picks[0] and picks[-1] - picks[0] == len(picks) - 1:
            picking.place = picking.ndim
        for each in [slice(None)] * spare if item is ... else [item]:
            picking.add(each, shape, axis)
            axis += _axes_taken(each)
    return picking


def _read_key(key: Any) -> list[Any]:
    return [_read_item(item) for item in (key if isinstance(key, tuple) else (key,))]


def get_picked(a: Array, key: Any) -> Array:
    """Give a[key]."""
    items = _read_key(key)
    if not any(map(_is_index_array, items)):
        return a[tuple(items)]
    picking = _split(a.shape, items, _core.common_device(a, *items) or a.device)
    view = picking.view(a).to_device(picking.device)
    return _core.take(view, picking.positions(), len(picking.axes), picking.place)


def set_picked(a: Array, key: Any, value: Any) -> None:
    """Do a[key] = value."""
    items = _read_key(key)
    _core.common_device(a, *items)  # refuses two GPUs
    is_whole_mask = len(items) == 1 and _is_index_array(items[0]) and items[0].dtype.kind == "b"
    if not any(map(_is_index_array, items)):
        a[tuple(items)] = value
    elif is_whole_mask and items[0].shape == a.shape and isinstance(value, numbers.Real):
        # One pass, and no wait for the number of true elements.
        mask = conversion.asarray(items[0], device=a.device)
        _core._where(mask, creation.full_like(a, value, shape=()), a, a)
    else:
        picking = _split(a.shape, items, a.device)
        _core.put(
            picking.view(a),
            picking.positions(),
            len(picking.axes),
            picking.place,
            picking.is_one_mask,
            value,
        )


def take(a: Any, indices: Any, axis: int | None = None) -> Array:
    """Pick along an axis by integers, or by default from the flattened array."""
    index = _read_item(indices)
    if not isinstance(index, int) and not (_is_index_array(index) and index.dtype.kind in "iu"):
        raise TypeError(f"indices must be integers, not {indices!r:.60}")
    a = conversion.asarray(a, device=_core.common_device(a, index))
    a, along = (a.ravel(), 0) if axis is None else (a, one_axis(axis, a.ndim))
    return get_picked(
        a, (*[slice(None)] * along, np.array(index) if isinstance(index, int) else index)
    )


def flatnonzero(a: Any) -> Array:
    """Give the places, in C order, of the elements that are not 0."""
    return _core.find_true(conversion.as_operand(a).astype(bool, copy=False))


def nonzero(a: Any) -> tuple[Array, ...]:
    """Give the indices of the elements that are not 0, as an array for each axis."""
    a = conversion.as_operand(a)
    if a.ndim == 0:
        raise ValueError("a 0-d Array has no indices; use flatnonzero")
    rest, indices = flatnonzero(a), []
    for length in a.shape[:0:-1]:
        rest, index = divmod(rest, length)
        indices.append(index)
    return (rest, *indices[::-1])
