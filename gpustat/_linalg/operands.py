"""Bringing the operands of linear algebra to one device."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _arrays, _core, _devices
from gpustat._core import Array


def floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Give the type of a factorisation of such elements."""
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def working(a: Array) -> np.dtype[Any]:
    """Give the type that `a` is factored in, which for half is single."""
    return np.promote_types(floating(a.dtype), np.float32)


def widened(a: Array) -> Array:
    """Give `a` in that type, for results that are worked on further."""
    return a.astype(working(a), copy=False)


def together(*items: Any, dtype: DTypeLike | None = None, floats: bool = True) -> list[Array]:
    """Give the operands as Arrays where work with them runs. An object given twice moves once."""
    first = items[0]
    if all(type(each) is Array and each.device is first.device for each in items):
        return list(items)
    read = {id(each): _arrays.read_operand(each) for each in items}
    _, common, _ = _arrays.gather(read.values(), None, "cpu")
    wanted = floating(common) if floats else common
    device = _devices.place(
        _core.common_device(*read.values()),
        wanted if dtype is None else _core.storable_dtype(dtype),
    )
    narrowed = None if dtype is None or device.has_float64 else np.float32
    placed = {
        key: _arrays.asarray(each, narrowed if each.dtype == np.float64 else None, device=device)
        for key, each in read.items()
    }
    return [placed[id(each)] for each in items]


def matrix(a: Any) -> Array:
    """Give one operand as an Array."""
    return together(a)[0]


def flipped(a: Array) -> Array:
    """Give a view with each matrix transposed."""
    return a.swapaxes(-1, -2)


def check_matrices(a: Array, name: str = "a") -> None:
    """Refuse a scalar or a vector."""
    if a.ndim < 2:
        raise np.linalg.LinAlgError(
            f"{name} must be a matrix, or a stack of them, but its shape is {a.shape}"
        )
