"""Reading shapes and axes."""

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

from numpy.lib.array_utils import normalize_axis_index

from gpustat import _core

Shape = SupportsIndex | Sequence[SupportsIndex]
Axes = SupportsIndex | Sequence[SupportsIndex] | None


def integer(value: Any, name: str) -> int:
    """Read one integer. True is more likely a misplaced flag than the number 1."""
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise TypeError(f"{name} must be an integer, not {value!r}")


def integers(value: Any, name: str) -> tuple[int, ...]:
    """Read one integer or several."""
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    if is_several and getattr(value, "ndim", 1) > 0:
        entries = list(itertools.islice(value, _core.MAX_DIMENSIONS + 1))
        if len(entries) > _core.MAX_DIMENSIONS:
            raise ValueError(
                f"an Array can have at most {_core.MAX_DIMENSIONS} axes, but {name} lists more"
            )
        return tuple(integer(each, f"each entry of {name}") for each in entries)
    return (integer(value, name),)


def one_axis(axis: Any, ndim: int, name: str = "axis") -> int:
    """Read an axis, which may count from the end."""
    return normalize_axis_index(integer(axis, name), ndim, None if name == "axis" else name)


def several_axes(axis: Axes, ndim: int, name: str = "axis") -> tuple[int, ...]:
    """Read one axis or several. None stands for all."""
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int:
        return (one_axis(axis, ndim, name),)
    axes = tuple(one_axis(each, ndim, name) for each in integers(axis, name))
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name} names an axis twice: {axis!r}")
    return axes
