"""Bringing the operands of linear algebra to one device."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import conversion
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._input import limits

Check = Callable[[Device, tuple[int, ...]], None]


def floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Give the type of a factorisation of such elements."""
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def working(a: Array) -> np.dtype[Any]:
    """Give the type that `a` is factored in, which for half is single."""
    return np.promote_types(floating(a.dtype), np.float32)


def widened(a: Array) -> Array:
    """Give `a` in that type, for results that are worked on further."""
    return a.astype(working(a), copy=False)


def _check_sides(device: Device, shape: tuple[int, ...]) -> None:
    limits.check_sides(shape)


def check_vectors(is_singular: bool) -> Check:
    """Give the check for a matrix whose eigenvectors, or singular vectors, are wanted."""

    def check(device: Device, shape: tuple[int, ...]) -> None:
        limits.check_sides(shape)
        _core.check_vectors(device, min(shape[-2:]) if shape[1:] else 0, is_singular)

    return check


def together(
    *items: Any,
    dtype: DTypeLike | None = None,
    floats: bool = True,
    check: Check | None = _check_sides,
) -> list[Array]:
    """Give the operands as Arrays where work with them runs. An object given twice moves once.

    `check` refuses, before anything is copied, a shape that the core would refuse afterwards.
    """
    first = items[0]
    if all(type(each) is Array and each.device is first.device for each in items):
        return list(items)
    read = {id(each): conversion.read_operand(each) for each in items}
    _, common, _ = conversion.gather(read.values(), None, "cpu")
    wanted = floating(common) if floats else common
    device = selection.place(
        _core.common_device(*read.values()),
        wanted if dtype is None else _core.storable_dtype(dtype),
    )
    if check and all(each.ndim for each in read.values()):  # a scalar only multiplies
        for each in read.values():
            check(device, each.shape)
    narrowed = None if dtype is None or device.has_float64 else np.float32
    placed = {
        key: conversion.asarray(each, narrowed if each.dtype == np.float64 else None, device=device)
        for key, each in read.items()
    }
    return [placed[id(each)] for each in items]


def matrix(a: Any, check: Check | None = _check_sides) -> Array:
    """Give one operand as an Array."""
    return together(a, check=check)[0]


def flipped(a: Array) -> Array:
    """Give a view with each matrix transposed."""
    return a.swapaxes(-1, -2)


def check_matrices(a: Array, name: str = "a") -> None:
    """Refuse a scalar or a vector."""
    if a.ndim < 2:
        raise np.linalg.LinAlgError(
            f"{name} must be a matrix, or a stack of them, but its shape is {a.shape}"
        )
