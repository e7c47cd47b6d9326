"""Checking the operands of linear algebra, and bringing them to one device."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import conversion
from gpustat._array.types import ArrayLike, DType
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._input import limits

# Raises if the core would refuse an operand of this shape on this device.
ShapeCheck = Callable[[Device, tuple[int, ...]], None]


def floating_type(dtype: DType) -> DType:
    """Return the type of a factorisation's results: the input's, or float64 for integers."""
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def working_type(a: Array) -> DType:
    """Return the type in which `a` is factored. Half precision is factored in single."""
    return np.promote_types(floating_type(a.dtype), np.float32)


def as_working_type(a: Array) -> Array:
    """Convert `a` to its working type, so that intermediate results are not rounded to half."""
    return a.astype(working_type(a), copy=False)


def _check_lengths(device: Device, shape: tuple[int, ...]) -> None:
    limits.check_matrix_dims(shape)


def vectors_check(is_svd: bool) -> ShapeCheck:
    """Return the shape check for computing eigenvectors, or singular vectors if `is_svd`."""

    def check(device: Device, shape: tuple[int, ...]) -> None:
        limits.check_matrix_dims(shape)
        _core.check_vectors(device, min(shape[-2:]) if shape[1:] else 0, is_svd)

    return check


def place_operands(
    *items: ArrayLike,
    dtype: DTypeLike | None = None,
    floats: bool = True,
    check: ShapeCheck | None = _check_lengths,
) -> list[Array]:
    """Return the operands as Arrays on one device. An object that occurs twice is copied once.

    The device must support the result's `dtype`. That defaults to the operands' common type, or to
    float64 if they are integers and `floats` is true. `check` raises, before anything is copied,
    for a shape that the core would refuse.
    """
    arrays = [operand for operand in items if type(operand) is Array]
    if len(arrays) == len(items) and all(a.device is arrays[0].device for a in arrays):
        return arrays
    by_id = {id(operand): conversion.read_operand(operand) for operand in items}
    _, common, _ = conversion.read_operands(by_id.values(), None, "cpu")
    default_type = floating_type(common) if floats else common
    device = selection.choose_device(
        _core.common_device(*by_id.values()),
        default_type if dtype is None else _core.storable_dtype(dtype),
    )
    # A product with a scalar is elementwise, so the limits on shapes do not apply.
    if check and all(operand.ndim for operand in by_id.values()):
        for operand in by_id.values():
            check(device, operand.shape)
    # If the result's type is given, float64 host data may be rounded for a device without float64.
    float64_as = None if dtype is None or device.has_float64 else np.float32
    placed = {
        key: conversion.asarray(
            operand, float64_as if operand.dtype == np.float64 else None, device=device
        )
        for key, operand in by_id.items()
    }
    return [placed[id(operand)] for operand in items]


def place_operand(a: ArrayLike, check: ShapeCheck | None = _check_lengths) -> Array:
    """Return a single operand as an Array."""
    return place_operands(a, check=check)[0]


def transposed(a: Array) -> Array:
    """View each matrix of a stack transposed."""
    return a.swapaxes(-1, -2)


def check_matrices(a: Array, name: str = "a") -> None:
    """Raise LinAlgError for a scalar or a vector."""
    if a.ndim < 2:
        raise np.linalg.LinAlgError(
            f"{name} must be a matrix, or a stack of them, but its shape is {a.shape}"
        )
