"""QR, eigenvalues, singular values, and what follows from them."""

from typing import Any, Literal, NamedTuple, overload

import numpy as np

from gpustat import _core, _inputs
from gpustat._core import Array
from gpustat._linalg.operands import epsilon, flipped, matrix, together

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


def _cutoff(a: Array, given: float | None, name: str) -> float:
    """Give the share of the largest singular value up to which others count as 0."""
    if given is None:
        return max(a.shape[-2:], default=0) * epsilon(a)
    share = _inputs.number(given, name, below=1)
    return epsilon(a) if share < 0 else share  # as in NumPy


def _are_above(sizes: Array, cutoff: float) -> Array:
    """Compare falling sizes with the first, in a type where the product does not vanish."""
    return sizes > _core.multiply(sizes[..., :1], cutoff, dtype=_wide(sizes))


def _wide(a: Array) -> np.dtype[Any]:
    return np.promote_types(a.dtype, np.float32)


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
    a, vectors = matrix(a), _MODES[_inputs.choice(mode, "mode", tuple(_MODES))]
    factors = _core.qr(a, vectors, _inputs.flag(pivoting, "pivoting"))
    if not pivoting:
        return factors[1] if vectors == _NONE else QRResult(*factors)
    result = PivotedQRResult(factors[1:] if vectors == _NONE else factors)
    sizes = abs(result.R.diagonal(0, -2, -1))
    result.rank = _are_above(sizes, _cutoff(a, None, "rtol")).sum(-1)
    return result


def _is_upper(UPLO: str) -> bool:
    return _inputs.choice(UPLO, "UPLO", ("L", "U", "l", "u")) in "Uu"


def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """Find a symmetric matrix's eigenvalues, in rising order, and its eigenvectors, as columns.

    Only the lower triangle is read, or with ``UPLO="U"`` the upper.
    """
    return EighResult(*_core.eigh(matrix(a), True, _is_upper(UPLO)))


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
    vectors = _FULL if _inputs.flag(full_matrices, "full_matrices") else _REDUCED
    if not _inputs.flag(compute_uv, "compute_uv"):
        return svdvals(a)
    S, U, Vh = _core.svd(matrix(a), vectors)
    return SVDResult(U, S, Vh)


def svdvals(a: Any, /) -> Array:
    """Find the singular values alone, in falling order."""
    return _core.svd(matrix(a), _NONE)[0]


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """Find the shortest x that minimises the length of ``a @ x - b``, for one matrix of any shape.

    Singular values up to `rcond` times the largest count as 0. By default that is the rounding unit
    times the longer side.

    Returns
    -------
    x, residuals, rank, s
        As in NumPy: `residuals` has each column's sum of squares, and is empty unless `a` is tall
        and of full rank. `s` has the singular values.
    """
    a, b = together(a, b)
    x, s, rank = _core.lstsq(a, b, _cutoff(a, rcond, "rcond"))
    if a.shape[0] <= a.shape[1] or rank < a.shape[1]:
        return x, s[:0].copy(), rank, s
    columns = (x[:, None], b[:, None]) if b.ndim == 1 else (x, b)
    [left] = _core.product(a, columns[0], False, False, _wide(x), "any", -1.0, 1.0, columns[1])
    return x, _core.square(left, left).sum(0, dtype=x.dtype), rank, s


def matrix_rank(a: Any, *, rtol: float | None = None) -> Array:
    """Count the singular values above `rtol` times the largest; see `lstsq` for the default."""
    a = matrix(a)
    return _are_above(svdvals(a), _cutoff(a, rtol, "rtol")).sum(-1)


def pinv(a: Any, rcond: float | None = None) -> Array:
    """Compute the Moore-Penrose inverse. `rcond` is as for `lstsq`."""
    a = matrix(a)
    U, S, Vh = svd(a.astype(np.float32) if a.dtype == np.float16 else a, full_matrices=False)
    weights = _core._where(_are_above(S, _cutoff(a, rcond, "rcond")), 1 / S, 0)
    result = a.dtype if a.precision else None
    return _core.product(flipped(Vh) * weights[..., None, :], U, False, True, result)[0]
