"""Norms of vectors and matrices, and the test of symmetry."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from gpustat import _core
from gpustat._array.axes import read_axes
from gpustat._array.types import ArrayLike, Axes
from gpustat._array.views import moveaxis
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import (
    as_working_type,
    check_matrices,
    floating_type,
    place_operand,
    place_operands,
    transposed,
    working_type,
)
from gpustat._linalg.orthogonal import svdvals

Order = float | Literal["fro", "nuc"] | None


def _reduce(statistic: str, a: Array, axes: tuple[int, ...]) -> Array:
    """Reduce in at least single precision, keeping the reduced axes."""
    return _core.reduce(
        a, statistic, sum(1 << axis for axis in axes), keepdims=True, dtype=working_type(a)
    )


def _scaled(a: Array, magnitude: Array) -> tuple[Array, Array]:
    """Divide `a` by `magnitude`, so that a sum of its powers stays in range.

    Return the quotient and the divisor, which is 1 wherever `magnitude` is 0 or not finite.
    """
    scale = _core._where((magnitude > 0) & (magnitude < math.inf), magnitude, 1)
    return a / scale, scale


def _euclidean_norm_by_blas(a: Array) -> Array | None:
    """Compute the norm by BLAS, which is faster for a large, contiguous float64 CPU array.

    Return None for any other array, or if the sum of squares is out of range.
    """
    is_large = a.device.spec == "cpu" and a.dtype == np.float64 and 1 << 16 <= a.size <= 1 << 30
    if not is_large or a.strides not in ((8,), (8 * a.shape[-1], 8)):
        return None
    flat = a.reshape(-1)
    [sum_of_squares] = _core.product(flat, flat, transposes_a=True)
    return _core.sqrt(sum_of_squares) if 1e-270 < float(sum_of_squares) < math.inf else None


def _euclidean_norm(a: Array, axes: tuple[int, ...]) -> Array:
    euclidean = _reduce("norm2", a, axes)
    on_host, limits = euclidean.numpy(), np.finfo(euclidean.dtype)
    if np.all((on_host > math.sqrt(limits.tiny) / limits.eps) & (on_host < math.inf)):
        return euclidean
    # A square may have overflowed or underflowed, so scale and try again.
    scaled, scale = _scaled(a, _reduce("max_abs", a, axes))
    return _reduce("norm2", scaled, axes) * scale


def _vector_norm(a: Array, ord: Order, axes: tuple[int, ...]) -> Array:
    if ord is None or ord == 2:
        return _euclidean_norm(a, axes)
    if ord in (1, math.inf):
        return _reduce("sum_abs" if ord == 1 else "max_abs", a, axes)
    if ord == 0:
        return (a != 0).sum(axes, keepdims=True, dtype=floating_type(a.dtype))
    magnitudes = abs(as_working_type(a))
    if ord == -math.inf:
        return magnitudes.min(axes, keepdims=True)
    power = arguments.number(ord, "a vector's ord")
    extreme = _reduce("max_abs", a, axes) if power > 0 else magnitudes.min(axes, keepdims=True)
    scaled, scale = _scaled(magnitudes, extreme)
    return (scaled**power).sum(axes, keepdims=True) ** (1 / power) * scale


def _matrix_norm(a: Array, ord: Order, axes: tuple[int, ...]) -> Array:
    if ord in (None, "fro"):
        return _euclidean_norm(a, axes)
    if ord in (2, -2, "nuc"):
        magnitudes, outer_axis = svdvals(moveaxis(as_working_type(a), axes, (-2, -1))), a.ndim - 2
    elif ord in (1, -1, math.inf, -math.inf):
        sum_axis, outer_axis = axes if ord in (1, -1) else axes[::-1]
        magnitudes = _reduce("sum_abs", a, (sum_axis,))
    else:
        raise ValueError(
            f"a matrix's ord must be None, 'fro', 'nuc', or plus or minus 1, 2 or inf, not {ord!r}"
        )
    if ord in (-1, -2, -math.inf):
        return magnitudes.min(outer_axis)
    return _reduce("sum_abs" if ord == "nuc" else "max_abs", magnitudes, (outer_axis,))


def norm(
    a: ArrayLike, ord: Order = None, axis: Axes | None = None, keepdims: bool = False
) -> Array:
    """Compute a norm of a vector or a matrix.

    Unlike in NumPy, the result is accurate even if the squares of the entries would overflow or
    underflow.

    Parameters
    ----------
    a : array_like
        The input.
    ord : float, "fro" or "nuc", optional
        The kind of norm. The default is the square root of the sum of squares. For a vector, a
        number p gives ``sum(abs(a)**p)**(1 / p)``, with the usual limits for ``inf`` and ``-inf``,
        and 0 counts the nonzero entries. For a matrix, "fro" is the Frobenius norm, and "nuc" is
        the sum of the singular values. 1 gives the largest sum of absolute values in a column,
        ``inf`` the largest such sum in a row, and 2 the largest singular value. -1, ``-inf`` and -2
        give the smallest instead.
    axis : int or pair of int, optional
        The axis along which the vectors lie, or the two axes of the matrices. By default the norm
        is of the whole array.
    keepdims : bool, default False
        Whether to keep those axes, with length 1.

    Returns
    -------
    Array
        The norm of each vector or matrix.

    Examples
    --------
    >>> round(float(gs.linalg.norm([3.0, 4.0])), 6)
    5.0
    >>> gs.linalg.norm([[1.0, -2.0], [3.0, 4.0]], 1, axis=0).numpy()
    array([4., 6.])
    """
    a = place_operand(a, None)
    has_defaults = ord is None and axis is None and not keepdims
    if has_defaults and (euclidean := _euclidean_norm_by_blas(a)) is not None:
        return euclidean
    axes = read_axes(axis, a.ndim)
    if len(axes) == 2:
        result = _matrix_norm(a, ord, axes)
    elif len(axes) == 1 or (axis is None and ord is None):
        result = _vector_norm(a, ord, axes)
    else:
        raise ValueError(f"a norm needs one axis or two, but the shape is {a.shape}; pass axis")
    shape = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i not in axes]
    return _core.positive(result.reshape(shape), dtype=floating_type(a.dtype))


def issymmetric(a: ArrayLike, *, rtol: float = 0.0, atol: float = 0.0) -> bool | Array:
    """Test whether a matrix equals its transpose.

    Parameters
    ----------
    a : array_like
        A matrix, or a stack of them. One that holds NaN, or is not square, is not symmetric.
    rtol, atol : float, default 0.0
        Entries may differ by up to ``atol + rtol * abs(a)``. By default they must be equal.

    Returns
    -------
    bool or Array of bool
        A bool for one matrix, or an Array with an answer for each matrix of a stack.

    Examples
    --------
    >>> gs.linalg.issymmetric([[2, 1], [1, 3]])
    True
    """
    [a] = place_operands(a, floats=False, check=None)
    check_matrices(a)
    tolerances = arguments.number(rtol, "rtol"), arguments.number(atol, "atol")
    order = min(a.shape[-2:])
    is_symmetric = a[..., :0, :0].all((-2, -1)) & (a.shape[-2] == a.shape[-1])
    # Compare the upper triangle with the lower in vertical strips, and stop at a difference. A
    # strip's mirror image is a horizontal strip of few rows, which stay in the cache.
    width = max(256, order // 16)
    for left in range(0, order, width):
        end = min(left + width, order)
        pair = a[..., :end, left:end], transposed(a[..., left:end, :end])
        same = _core._isclose(*pair, *tolerances) if any(tolerances) else _core.equal(*pair)
        is_symmetric = is_symmetric & same.all((-2, -1))
        if end < order and not is_symmetric.any():
            break
    return bool(is_symmetric) if a.ndim == 2 else is_symmetric
