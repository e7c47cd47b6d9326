"""The Python side of the Array type's methods and operators.

The C extension looks up each of these functions by name. A method gets the array as its first
argument.
csrc/python/array_methods.c lists the methods, with the docstrings that users see.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, cast, overload

import numpy as np

import gpustat
from gpustat._api.numpy_functions import array_function as array_function
from gpustat._api.numpy_functions import array_ufunc as array_ufunc
from gpustat._array import conversion, views
from gpustat._array.conversion import as_operand as as_operand
from gpustat._array.conversion import is_operand as is_operand
from gpustat._array.conversion import read_operand as read_operand
from gpustat._array.elementwise import clip as clip
from gpustat._array.elementwise import round as round
from gpustat._array.export import describe as describe
from gpustat._array.export import dlpack_device as dlpack_device
from gpustat._array.export import format_scalar as format_scalar
from gpustat._array.export import host_view as host_view
from gpustat._array.export import reduce_for_pickle as reduce_for_pickle
from gpustat._array.export import represent as represent
from gpustat._array.export import to_dlpack as to_dlpack
from gpustat._array.extremes import argmax as argmax
from gpustat._array.extremes import argmin as argmin
from gpustat._array.extremes import max as max
from gpustat._array.extremes import min as min
from gpustat._array.indexing import get_advanced as get_advanced
from gpustat._array.indexing import nonzero as nonzero
from gpustat._array.indexing import set_advanced as set_advanced
from gpustat._array.indexing import take as take
from gpustat._array.moments import mean as mean
from gpustat._array.moments import std as std
from gpustat._array.moments import var as var
from gpustat._array.reductions import all as all
from gpustat._array.reductions import any as any
from gpustat._array.reductions import logsumexp as logsumexp
from gpustat._array.reductions import prod as prod
from gpustat._array.reductions import sum as sum
from gpustat._array.reductions import trace as trace
from gpustat._array.scans import cummax as cummax
from gpustat._array.scans import cummin as cummin
from gpustat._array.scans import cumprod as cumprod
from gpustat._array.scans import cumsum as cumsum
from gpustat._array.scans import logcumsumexp as logcumsumexp
from gpustat._array.types import ArrayLike, Axes, Shape
from gpustat._array.views import diagonal as diagonal
from gpustat._array.views import ravel as ravel
from gpustat._array.views import squeeze as squeeze
from gpustat._array.views import swapaxes as swapaxes
from gpustat._base.warnings import warn as warn
from gpustat._core import Array
from gpustat._device import selection
from gpustat._device.selection import DeviceLike
from gpustat._linalg.norms import issymmetric as issymmetric
from gpustat._linalg.norms import norm as norm
from gpustat._linalg.orthogonal import eigh as eigh
from gpustat._linalg.orthogonal import eigvalsh as eigvalsh
from gpustat._linalg.orthogonal import lstsq as lstsq
from gpustat._linalg.orthogonal import qr as qr
from gpustat._linalg.orthogonal import svd as svd
from gpustat._linalg.orthogonal import svdvals as svdvals
from gpustat._linalg.products import crossprod as crossprod
from gpustat._linalg.products import dot as dot
from gpustat._linalg.products import matmul as matmul
from gpustat._linalg.products import matmul_in_place as matmul_in_place
from gpustat._linalg.products import tcrossprod as tcrossprod
from gpustat._linalg.systems import det as det
from gpustat._linalg.systems import inv as inv
from gpustat._linalg.systems import lu as lu
from gpustat._linalg.systems import rcond as rcond
from gpustat._linalg.systems import slogdet as slogdet
from gpustat._linalg.systems import solve as solve
from gpustat._linalg.triangular import cho_inverse as cho_inverse
from gpustat._linalg.triangular import cho_solve as cho_solve
from gpustat._linalg.triangular import cholesky as cholesky
from gpustat._linalg.triangular import solve_triangular as solve_triangular


def to_device(a: Array, spec: DeviceLike) -> Array:
    """Return a copy on another device, or the array itself if it is on that device."""
    return conversion.asarray(a, device=selection.device(spec))


def glm(a: Array, *arguments: Any, **options: Any) -> gpustat.GLM:
    """Create a GLM with this array as its X."""
    return gpustat.GLM(a, *arguments, **options)


def car(a: Array, *arguments: Any, **options: Any) -> gpustat.CAR:
    """Create a CAR model with this array as its y."""
    return gpustat.CAR(a, *arguments, **options)


def reshape(a: Array, *shape: Shape) -> Array:
    """Reshape, taking the shape as one argument or as several."""
    return views.reshape(a, shape[0] if len(shape) == 1 else cast(Shape, shape))


def transpose(a: Array, *axes: Axes | None) -> Array:
    """Transpose, taking the axes as one argument or as several."""
    return views.transpose(a, axes[0] if len(axes) == 1 else cast(Axes, axes) or None)


def flatten(a: Array) -> Array:
    """Return a copy as a vector."""
    return a.copy().reshape(a.size)


def fill(a: Array, value: ArrayLike) -> None:
    """Set every element."""
    a[...] = value


def item(a: Array, *index: int | tuple[int, ...]) -> Any:
    """Download one element as a bool, an int or a float, according to the array's type."""
    key: tuple[object, ...] = index
    if len(index) == 1:
        if isinstance(index[0], tuple):
            key = index[0]
        elif a.ndim != 1:
            if not -a.size <= index[0] < a.size:
                raise IndexError(f"index {index[0]} is out of bounds for size {a.size}")
            key = np.unravel_index(index[0] % a.size, a.shape)
    element = a[(*key, ...)]
    if element.size != 1:
        raise ValueError(f"item needs one element, but the shape is {element.shape}")
    return element.numpy().item()


def tolist(a: Array) -> Any:
    """Download the elements as nested lists, or as a scalar for a 0-d array."""
    return a.numpy().tolist()


@overload
def round_scalar(a: Array, digits: None = None) -> int: ...
@overload
def round_scalar(a: Array, digits: int) -> Array: ...
def round_scalar(a: Array, digits: int | None = None) -> int | Array:
    """Implement Python's ``round``, which returns an int if `digits` is None."""
    return int(round(a)) if digits is None else round(a, digits)


def iterate(a: Array) -> Iterator[Array]:
    """Iterate over the first axis."""
    return (a[row] for row in range(len(a)))  # with map(), list(a) would ignore Ctrl-C


def contains(a: Array, value: object) -> bool:
    """Implement ``value in a``."""
    return is_operand(value) and bool((a == value).any())
