"""New arrays that are put together from others."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import axes, conversion, creation, views
from gpustat._array.axes import Shape
from gpustat._core import Array, Device


def _join(parts: list[Any], dtype: np.dtype[Any], device: Device, axis: Any) -> Array:
    shape = parts[0].shape
    if not shape:
        raise ValueError("0-d arrays cannot be concatenated; use stack")
    along = axes.one_axis(axis, len(shape))
    before, after = shape[:along], shape[along + 1 :]
    for at, part in enumerate(parts):
        others = part.shape[:along], part.shape[along + 1 :]
        if part.ndim != len(shape) or others != (before, after):
            raise ValueError(
                f"array {at} has shape {part.shape} and array 0 has {shape}, but they may differ "
                f"only along axis {along}"
            )
        if part.dtype.kind != "u" and not np.can_cast(part.dtype, dtype, "same_kind"):
            raise TypeError(f"array {at} is of {part.dtype}, so dtype cannot be {dtype}")
    result = _core.empty((*before, sum(part.shape[along] for part in parts), *after), dtype, device)
    end = 0
    for part in parts:
        start, end = end, end + part.shape[along]
        result[(*[slice(None)] * along, slice(start, end))] = part
    return result


def concatenate(
    arrays: Iterable[Any], /, axis: int | None = 0, *, dtype: DTypeLike | None = None
) -> Array:
    """Join arrays along an axis that they have. With ``axis=None`` they are flattened first."""
    parts, wanted, device = conversion.gather(arrays, dtype)
    if axis is None:
        parts, axis = [part.ravel() for part in parts], 0
    return _join(parts, wanted, device, axis)


def stack(arrays: Iterable[Any], axis: int = 0, *, dtype: DTypeLike | None = None) -> Array:
    """Join arrays of one shape along a new axis."""
    parts, wanted, device = conversion.gather(arrays, dtype)
    if len(shapes := {part.shape for part in parts}) > 1:
        raise ValueError(f"the arrays must have one shape, but they have {sorted(shapes)}")
    along = axes.one_axis(axis, parts[0].ndim + 1)
    return _join([part[(*[slice(None)] * along, None)] for part in parts], wanted, device, along)


def _at_least(part: Any, ndim: int) -> Any:
    return part[(*[None] * (ndim - part.ndim), ...)]


def vstack(arrays: Iterable[Any], *, dtype: DTypeLike | None = None) -> Array:
    """Join matrices one below another. A vector is a row."""
    parts, wanted, device = conversion.gather(arrays, dtype)
    return _join([_at_least(part, 2) for part in parts], wanted, device, 0)


def hstack(arrays: Iterable[Any], *, dtype: DTypeLike | None = None) -> Array:
    """Join matrices side by side, or vectors end to end."""
    parts, wanted, device = conversion.gather(arrays, dtype)
    return _join([_at_least(part, 1) for part in parts], wanted, device, int(parts[0].ndim > 1))


def column_stack(arrays: Iterable[Any], *, dtype: DTypeLike | None = None) -> Array:
    """Join matrices side by side. A vector is a column."""
    parts, wanted, device = conversion.gather(arrays, dtype)
    columns = [part.reshape(part.size, 1) if part.ndim < 2 else part for part in parts]
    return _join(columns, wanted, device, 1)


def tile(a: Any, reps: Shape) -> Array:
    """Repeat the whole array, `reps` times along each axis."""
    counts = axes.integers(reps, "reps")
    if any(count < 0 for count in counts):
        raise ValueError(f"reps must not be negative, but is {reps!r}")
    a = _at_least(conversion.as_operand(a), len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    pairs = list(zip(counts, a.shape, strict=True))
    spaced = views.expand_dims(a, range(0, 2 * a.ndim, 2))
    repeated = views.broadcast_to(spaced, [length for pair in pairs for length in pair])
    return repeated.copy().reshape([count * length for count, length in pairs])


def diag(v: Any, k: int = 0) -> Array:
    """Make a matrix with a vector on diagonal `k`, or copy that diagonal of a matrix."""
    v = conversion.as_operand(v)
    if v.ndim == 2:
        return views.diagonal(v, k).copy()
    if v.ndim != 1:
        raise ValueError(f"diag takes a vector or a matrix, but the shape is {v.shape}")
    side = len(v) + abs(axes.integer(k, "k"))
    result = creation.zeros_like(v, shape=(side, side))
    views.diagonal(result, k)[...] = v
    return result
