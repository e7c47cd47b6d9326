"""Norms of vectors and matrices, and the test of symmetry."""

import math
from typing import Any

import numpy as np

from gpustat import _core
from gpustat._array.axes import Axes, several_axes
from gpustat._array.views import moveaxis
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import (
    check_matrices,
    flipped,
    floating,
    matrix,
    together,
    widened,
    working,
)
from gpustat._linalg.orthogonal import svdvals

Order = float | str | None


def _fold(statistic: str, a: Array, axes: tuple[int, ...]) -> Array:
    """Reduce to at least single precision, and keep the axes."""
    return _core.reduce(a, statistic, sum(1 << axis for axis in axes), True, working(a), False, 0)


def _in_units(a: Array, size: Array) -> tuple[Array, Array]:
    """Divide by the size that dominates a sum of powers, so that it stays in range."""
    unit = _core._where((size > 0) & (size < math.inf), size, 1)
    return a / unit, unit


def _length_by_blas(a: Array) -> Array | None:
    """Take a large float64 array's from BLAS, which is faster on the CPU, if that is in range."""
    is_large = a.device.spec == "cpu" and a.dtype == np.float64 and 1 << 16 <= a.size <= 1 << 30
    if not is_large or a.strides not in ((8,), (8 * a.shape[-1], 8)):
        return None
    flat = a.reshape(-1)
    [squares] = _core.product(flat, flat, True, False, None)
    return _core.sqrt(squares) if 1e-270 < float(squares) < math.inf else None


def _length(a: Array, axes: tuple[int, ...]) -> Array:
    length = _fold("length", a, axes)
    found, limits = length.numpy(), np.finfo(length.dtype)
    if np.all((found > math.sqrt(limits.tiny) / limits.eps) & (found < math.inf)):
        return length
    scaled, unit = _in_units(a, _fold("largest_size", a, axes))
    return _fold("length", scaled, axes) * unit


def _vector_norm(a: Array, ord: Order, axes: tuple[int, ...]) -> Array:
    if ord is None or ord == 2:
        return _length(a, axes)
    if ord in (1, math.inf):
        return _fold("sum_of_sizes" if ord == 1 else "largest_size", a, axes)
    if ord == 0:
        return (a != 0).sum(axes, keepdims=True, dtype=floating(a.dtype))
    sizes = abs(widened(a))
    if ord == -math.inf:
        return sizes.min(axes, keepdims=True)
    power = arguments.number(ord, "a vector's ord")
    extreme = _fold("largest_size", a, axes) if power > 0 else sizes.min(axes, keepdims=True)
    scaled, unit = _in_units(sizes, extreme)
    return (scaled**power).sum(axes, keepdims=True) ** (1 / power) * unit


def _matrix_norm(a: Array, ord: Order, axes: tuple[int, ...]) -> Array:
    if ord in (None, "fro"):
        return _length(a, axes)
    if ord in (2, -2, "nuc"):
        sizes, across = svdvals(moveaxis(widened(a), axes, (-2, -1))), a.ndim - 2
    elif ord in (1, -1, math.inf, -math.inf):
        down, across = axes if ord in (1, -1) else axes[::-1]
        sizes = _fold("sum_of_sizes", a, (down,))
    else:
        raise ValueError(
            f"a matrix's ord must be None, 'fro', 'nuc', or plus or minus 1, 2 or inf, not {ord!r}"
        )
    if ord in (-1, -2, -math.inf):
        return sizes.min(across)
    return _fold("sum_of_sizes" if ord == "nuc" else "largest_size", sizes, (across,))


def norm(a: Any, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> Array:
    """Compute a norm of a vector or a matrix, as numpy.linalg.norm does.

    Parameters
    ----------
    a
        Any array. Squares of its entries may overflow or vanish without harm.
    ord
        None is the root of the sum of squares. For a vector, any power. For a matrix: "fro", 1 and
        inf for the largest sum of sizes in a column and in a row, 2 for the largest singular value,
        their negatives for the smallest, and "nuc" for the singular values' sum.
    axis
        One axis that holds vectors, or two that hold matrices.
    keepdims
        Keep those axes, with length 1.
    """
    a = matrix(a, None)
    is_plain = ord is None and axis is None and not keepdims
    if is_plain and (length := _length_by_blas(a)) is not None:
        return length
    axes = several_axes(axis, a.ndim)
    if len(axes) == 2:
        result = _matrix_norm(a, ord, axes)
    elif len(axes) == 1 or (axis is None and ord is None):
        result = _vector_norm(a, ord, axes)
    else:
        raise ValueError(f"a norm needs one axis or two, but the shape is {a.shape}; pass axis")
    shape = [1 if at in axes else n for at, n in enumerate(a.shape) if keepdims or at not in axes]
    return _core.positive(result.reshape(shape), dtype=floating(a.dtype))


def issymmetric(a: Any, *, rtol: float = 0.0, atol: float = 0.0) -> Any:
    """Say whether a matrix equals its transpose: exactly, or to within ``atol + rtol * |a|``.

    One matrix gives a bool, and a stack an Array of them. A matrix that holds NaN, or is not
    square, is not symmetric.
    """
    [a] = together(a, floats=False, check=None)
    check_matrices(a)
    tolerances = arguments.number(rtol, "rtol"), arguments.number(atol, "atol")
    side = min(a.shape[-2:])
    answers = a[..., :0, :0].all((-2, -1)) & (a.shape[-2] == a.shape[-1])
    # Strips meet each pair of entries once, and end the search at a difference. They stand upright,
    # so that the rows which the mirror image cuts across stay in the cache.
    width = max(256, side // 16)
    for left in range(0, side, width):
        end = min(left + width, side)
        pair = a[..., :end, left:end], flipped(a[..., left:end, :end])
        same = _core._isclose(*pair, *tolerances) if any(tolerances) else _core.equal(*pair)
        answers = answers & same.all((-2, -1))
        if end < side and not answers.any():
            break
    return bool(answers) if a.ndim == 2 else answers
