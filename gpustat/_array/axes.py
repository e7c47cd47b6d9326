"""Checking the arguments that give shapes and axes."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import SupportsIndex, cast

from numpy.lib.array_utils import normalize_axis_index

from gpustat import _core
from gpustat._array.types import Axes


def read_integer(value: object, name: str) -> int:
    """Read one integer. A bool is refused, since it is more likely a misplaced flag than a 1."""
    try:
        if not isinstance(value, bool):
            return operator.index(cast(SupportsIndex, value))
    except TypeError:
        pass
    raise TypeError(f"{name} must be an integer, not {value!r}")


def read_integers(value: object, name: str) -> tuple[int, ...]:
    """Read one integer or a sequence of them, as a tuple."""
    if isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0:
        entries = list(itertools.islice(value, _core.MAX_DIMENSIONS + 1))
        if len(entries) > _core.MAX_DIMENSIONS:
            raise ValueError(
                f"an Array can have at most {_core.MAX_DIMENSIONS} axes, but {name} lists more"
            )
        return tuple(read_integer(entry, f"each entry of {name}") for entry in entries)
    return (read_integer(value, name),)


def read_axis(axis: object, ndim: int, name: str = "axis") -> int:
    """Read an axis, and return it counted from 0. A negative axis counts from the end."""
    return normalize_axis_index(read_integer(axis, name), ndim, None if name == "axis" else name)


def read_axes(axis: Axes | None, ndim: int, name: str = "axis") -> tuple[int, ...]:
    """Read one axis or several, and return them counted from 0. None means every axis."""
    if axis is None:
        return tuple(range(ndim))
    if type(axis) is int:
        return (read_axis(axis, ndim, name),)
    axes = tuple(read_axis(entry, ndim, name) for entry in read_integers(axis, name))
    if len(set(axes)) < len(axes):
        raise ValueError(f"{name} names an axis twice: {axis!r}")
    return axes
