"""QR, eigenvalues, singular values, and what follows from them."""

import math
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from gpustat import _arguments, _core, _warnings
from gpustat._core import Array
from gpustat._linalg.operands import (
    check_vectors,
    flipped,
    floating,
    matrix,
    together,
    widened,
    working,
)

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
    """Give the share of the largest singular value up to which others count as 0."""
    if given is not None:
        share = _arguments.number(given, name, below=1)
        return _epsilon(a) if share < 0 else share  # as in NumPy
    side = max(a.shape[-2:], default=0)
    # In single, the rule for double would drop real columns of any long regression.
    return (side if working(a) == np.float64 else 4 + math.sqrt(side)) * _epsilon(a)


def _are_above(sizes: Array, cutoff: float) -> Array:
    """Compare falling sizes with the first, in a type where the product does not vanish."""
    return sizes > _core.multiply(sizes[..., :1], cutoff, dtype=working(sizes))


def _warn_of_lost_rank(sizes: Array, cutoff: float) -> None:
    """Say so if the default cutoff drops what double precision might have kept."""
    if ((sizes > 0) & ~_are_above(sizes, cutoff)).any():
        _warnings.warn(
            f"a is not of full rank in single precision: singular values below {cutoff:.1g} of the "
            "largest count as 0. Unless its columns are dependent, centre and scale them, or use "
            "double; to set the cutoff yourself, pass rcond",
            np.exceptions.RankWarning,
        )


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
    a, vectors = matrix(a), _MODES[_arguments.choice(mode, "mode", tuple(_MODES))]
    factors = _core.qr(a, vectors, _arguments.flag(pivoting, "pivoting"))
    if not pivoting:
        return factors[1] if vectors == _NONE else QRResult(*factors)
    result = PivotedQRResult(factors[1:] if vectors == _NONE else factors)
    sizes = abs(result.R.diagonal(0, -2, -1))
    result.rank = _are_above(sizes, _cutoff(a, None, "rtol")).sum(-1)
    return result


def _is_upper(UPLO: str) -> bool:
    return _arguments.choice(UPLO, "UPLO", ("L", "U", "l", "u")) in "Uu"


def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """Find a symmetric matrix's eigenvalues, in rising order, and its eigenvectors, as columns.

    Only the lower triangle is read, or with ``UPLO="U"`` the upper.
    """
    return EighResult(*_core.eigh(matrix(a, check_vectors(False)), True, _is_upper(UPLO)))


def eigvalsh(a: Any, UPLO: str = "L") -> Array:
    """Find the eigenvalues alone, which is faster than `eigh`."""
    return _core.eigh(matrix(a), False, _is_upper(UPLO))[0]


@overload
def svd(a: Any, full_matrices: bool = True, compute_uv: Literal[True] = True) -> SVDResult: ...
@overload
def svd(a: Any, full_matrices: bool = True, *, compute_uv: Literal[False]) -> Array: ...
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array:
    """Compute the singular value decomposition ``(U, S, Vh)``.

    U and Vh are square unless `full_matrices` is False, which a tall matrix needs to fit in memory.
    """
    vectors = _FULL if _arguments.flag(full_matrices, "full_matrices") else _REDUCED
    if not _arguments.flag(compute_uv, "compute_uv"):
        return svdvals(a)
    S, U, Vh = _core.svd(matrix(a, check_vectors(True)), vectors)
    return SVDResult(U, S, Vh)


def svdvals(a: Any, /) -> Array:
    """Find the singular values alone, in falling order."""
    return _core.svd(matrix(a), _NONE)[0]


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """Find the shortest x that minimises the length of ``a @ x - b``, for one matrix of any shape.

    Singular values up to `rcond` times the largest count as 0. By default that is the rounding unit
    times the longer side m. For single and half it is the unit times 4 + sqrt(m), and dropping a
    value gives a RankWarning.

    Returns
    -------
    x, residuals, rank, s
        As in NumPy: `residuals` has each column's sum of squares, and is empty unless `a` is tall
        and of full rank. `s` has the singular values.
    """
    a, b = together(a, b)
    cutoff = _cutoff(a, rcond, "rcond")
    x, s, rank = _core.lstsq(a, b, cutoff)
    if rcond is None and working(a) != np.float64:
        _warn_of_lost_rank(s, cutoff)
    if a.shape[0] <= a.shape[1] or rank < a.shape[1]:
        return x, s[:0].copy(), rank, s
    columns = (x[:, None], b[:, None]) if b.ndim == 1 else (x, b)
    [left] = _core.product(a, columns[0], False, False, working(x), "any", -1.0, 1.0, columns[1])
    return x, _core.square(left, left).sum(0, dtype=x.dtype), rank, s


def matrix_rank(a: Any, tol: float | None = None, *, rtol: float | None = None) -> Array:
    """Count the singular values above `tol`, or above `rtol` times the largest.

    As in NumPy, `rtol` is by default the rounding unit times the longer side.
    """
    if tol is not None and rtol is not None:
        raise ValueError("pass tol or rtol, not both")
    a = matrix(a)
    sizes = svdvals(widened(a))
    if tol is not None:
        return (sizes > _arguments.number(tol, "tol")).sum(-1)
    share = max(a.shape[-2:]) * _epsilon(a) if rtol is None else _cutoff(a, rtol, "rtol")
    return _are_above(sizes, share).sum(-1)


def pinv(a: Any, rcond: float | None = None, *, rtol: float | None = None) -> Array:
    """Compute the Moore-Penrose inverse. `rcond` is as for `lstsq`, and `rtol` is another name."""
    if rcond is not None and rtol is not None:
        raise ValueError("pass rcond or rtol, not both")
    a, given = matrix(a, check_vectors(True)), rcond if rtol is None else rtol
    cutoff = _cutoff(a, given, "rcond" if rtol is None else "rtol")
    U, S, Vh = svd(widened(a), full_matrices=False)
    if given is None and working(a) != np.float64:
        _warn_of_lost_rank(S, cutoff)
    weights = _core._where(_are_above(S, cutoff), 1 / S, 0)
    [inverse] = _core.product(
        flipped(Vh) * weights[..., None, :], U, False, True, floating(a.dtype)
    )
    if not _core.isfinite(inverse).all():
        raise np.linalg.LinAlgError(f"the result overflows {inverse.dtype}; rescale the input")
    return inverse
