"""QR, eigenvalues, singular values, and what follows from them."""

import math
import sys
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from gpustat import _core
from gpustat._core import Array
from gpustat._input import arguments, limits
from gpustat._linalg.operands import check_vectors, flipped, matrix, together, working
from gpustat._linalg.placement import Results, result_type, with_float64, with_subnormals

# How many vectors the core is asked for.
_NONE, _REDUCED, _FULL = range(3)
_MODES = {"reduced": _REDUCED, "complete": _FULL, "r": _NONE, "economic": _REDUCED, "full": _FULL}


class QRResult(NamedTuple):
    """``a = Q @ R``, where Q has orthonormal columns and R is upper triangular."""

    Q: Array
    R: Array


class PivotedQRResult(tuple[Array, ...]):
    """``(Q, R, P)``, or ``(R, P)`` in mode "r", where ``a[:, P] = Q @ R``.

    `rank` counts the entries of R's diagonal that are above rounding error.
    """

    rank: Array

    @property
    def Q(self) -> Array | None:
        """The orthonormal columns, unless the mode was "r"."""
        return self[0] if len(self) == 3 else None

    @property
    def R(self) -> Array:
        """The upper triangle, whose diagonal falls in size."""
        return self[-2]

    @property
    def P(self) -> Array:
        """The columns' numbers, in the order that they were taken."""
        return self[-1]


class EighResult(NamedTuple):
    """Eigenvalues in rising order, and an eigenvector in each column."""

    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    """``a = U @ diag(S) @ Vh``, with S in falling order."""

    U: Array
    S: Array
    Vh: Array


def _epsilon(a: Array) -> float:
    return float(np.finfo(working(a)).eps)


def _cutoff(a: Array, given: float | None, name: str) -> float:
    """Give the share of the largest singular value, in float64, up to which others count as 0."""
    if given is None:
        return max(a.shape[-2:], default=0) * sys.float_info.epsilon
    share = arguments.number(given, name, below=1)
    return sys.float_info.epsilon if share < 0 else share  # as in NumPy


def _pivot_cutoff(a: Array) -> float:
    """Give the same for the diagonal of a pivoted R, which is found in the working type."""
    side = max(a.shape[-2:])
    # In single, the rule for double would drop real columns of any long regression.
    return (side if working(a) == np.float64 else 4 + math.sqrt(side)) * _epsilon(a)


def _are_above(sizes: Array, cutoff: float) -> Array:
    """Compare falling sizes with the first, in a type where the product does not vanish."""
    return sizes > _core.multiply(sizes[..., :1], cutoff, dtype=working(sizes))


def _in_double(a: Array) -> Array:
    limits.check_sides(a.shape)  # before the copy
    return a.astype(np.float64, copy=False)


def _rounded(result: Array, dtype: np.dtype[Any]) -> Array:
    result = result.astype(dtype, copy=False)
    if not _core.isfinite(result).all():
        raise np.linalg.LinAlgError(
            f"the result overflows {dtype}; rescale the input"
            + ("" if dtype == np.float64 else ", or convert it to a wider type with astype()")
        )
    return result


def _pivoted_qr(a: Array, vectors: int) -> Results:
    Q, R, P = _core.qr(a, vectors, True)
    return Q, R, P, _are_above(abs(R.diagonal(0, -2, -1)), _pivot_cutoff(a)).sum(-1)


def qr(a: Any, mode: str = "reduced", *, pivoting: bool = False) -> Any:
    """Factor a matrix into orthonormal columns Q and an upper triangle R, by Householder's method.

    Parameters
    ----------
    a
        An m by n matrix, or a stack of them.
    mode
        "reduced" gives Q min(m, n) columns, "complete" gives it m, and "r" gives R alone. SciPy's
        "economic" and "full" mean the first two.
    pivoting
        Take the longest remaining column at each step. The result is then ``(Q, R, P)``, with
        ``a[:, P] = Q @ R``, and its attribute `rank` is the numerical rank.
    """
    a, vectors = matrix(a), _MODES[arguments.choice(mode, "mode", tuple(_MODES))]
    if not arguments.flag(pivoting, "pivoting"):
        Q, R = with_subnormals(_core.qr, [a], vectors, False)
        return R if vectors == _NONE else QRResult(Q, R)
    *factors, rank = with_subnormals(_pivoted_qr, [a], vectors)
    result = PivotedQRResult(factors[1:] if vectors == _NONE else factors)
    result.rank = rank
    return result


def _is_upper(UPLO: str) -> bool:
    return arguments.choice(UPLO, "UPLO", ("L", "U", "l", "u")) in "Uu"


def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """Find a symmetric matrix's eigenvalues, in rising order, and its eigenvectors, as columns.

    Only the lower triangle is read, or with ``UPLO="U"`` the upper.
    """
    a = matrix(a, check_vectors(False))
    return EighResult(*with_subnormals(_core.eigh, [a], True, _is_upper(UPLO)))


def eigvalsh(a: Any, UPLO: str = "L") -> Array:
    """Find the eigenvalues alone, which is faster than `eigh`."""
    return with_subnormals(_core.eigh, together(a), False, _is_upper(UPLO))[0]


@overload
def svd(a: Any, full_matrices: bool = True, compute_uv: Literal[True] = True) -> SVDResult: ...
@overload
def svd(a: Any, full_matrices: bool = True, *, compute_uv: Literal[False]) -> Array: ...
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array:
    """Compute the singular value decomposition ``(U, S, Vh)``.

    U and Vh are square unless `full_matrices` is False, which a tall matrix needs to fit in memory.
    """
    vectors = _FULL if arguments.flag(full_matrices, "full_matrices") else _REDUCED
    if not arguments.flag(compute_uv, "compute_uv"):
        return svdvals(a)
    S, U, Vh = with_subnormals(_core.svd, [matrix(a, check_vectors(True))], vectors)
    return SVDResult(U, S, Vh)


def svdvals(a: Any, /) -> Array:
    """Find the singular values alone, in falling order."""
    return with_subnormals(_core.svd, together(a), _NONE)[0]


def _sums_of_squares(a: Array, x: Array, b: Array) -> Array:
    x, b = (x[:, None], b[:, None]) if b.ndim == 1 else (x, b)
    [left] = _core.product(a, x, False, False, x.dtype, "any", -1.0, 1.0, b)
    return _core.square(left, left).sum(0)


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """Find the shortest x that minimises the length of ``a @ x - b``, for one matrix of any shape.

    As NumPy does, it computes in float64 whatever the type, and rounds the results. Singular values
    up to `rcond` times the largest count as 0. By default that is 2^-52 times the longer side.

    Returns
    -------
    x, residuals, rank, s
        As in NumPy: `residuals` has each column's sum of squares, and is empty unless `a` is tall
        and of full rank. `s` has the singular values.
    """
    a, b = together(a, b)
    cutoff, dtype = _cutoff(a, rcond, "rcond"), result_type(a, b)

    def solve(a: Array, b: Array) -> Results:
        b = _in_double(b)  # the core widens `a` to match, in the copy that it needs anyway
        x, s, rank = _core.lstsq(a, b, cutoff)
        is_unique = a.shape[0] > a.shape[1] and rank == a.shape[1]
        residuals = _sums_of_squares(a, x, b) if is_unique else s[:0]
        return _rounded(x, dtype), residuals.astype(dtype), rank, s.astype(dtype, copy=False)

    x, residuals, rank, s = with_float64(solve, a, b)
    return x, residuals, rank, s


def matrix_rank(a: Any, tol: float | None = None, *, rtol: float | None = None) -> Array:
    """Count the singular values above `tol`, or above `rtol` times the largest.

    As in NumPy, they are found in float64, and `rtol` is by default the longer side times the
    rounding unit of the type of `a`. Half counts as single.
    """
    if tol is not None and rtol is not None:
        raise ValueError("pass tol or rtol, not both")
    a = matrix(a)
    least = None if tol is None else arguments.number(tol, "tol")
    side = max(a.shape[-2:], default=0)
    share = side * _epsilon(a) if rtol is None else _cutoff(a, rtol, "rtol")

    def count(a: Array) -> Results:
        sizes = svdvals(_in_double(a))
        return ((_are_above(sizes, share) if least is None else sizes > least).sum(-1),)

    return with_float64(count, a)[0]


def pinv(a: Any, rcond: float | None = None, *, rtol: float | None = None) -> Array:
    """Compute the Moore-Penrose inverse.

    The precision and `rcond` are as for `lstsq`, and `rtol` is another name for `rcond`.
    """
    if rcond is not None and rtol is not None:
        raise ValueError("pass rcond or rtol, not both")
    a, given = matrix(a, check_vectors(True)), rcond if rtol is None else rtol
    cutoff = _cutoff(a, given, "rcond" if rtol is None else "rtol")

    def invert(a: Array) -> Results:
        check_vectors(True)(a.device, a.shape)
        U, S, Vh = svd(_in_double(a), full_matrices=False)
        weights = _core._where(_are_above(S, cutoff), 1 / S, 0)
        [inverse] = _core.product(flipped(Vh) * weights[..., None, :], U, False, True, None)
        return (_rounded(inverse, result_type(a)),)

    return with_float64(invert, a)[0]
