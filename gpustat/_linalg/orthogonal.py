"""QR, symmetric eigenvalues and the SVD, with least squares, rank and the pseudo-inverse."""

from __future__ import annotations

from typing import Literal, overload

import numpy as np

from gpustat import _core
from gpustat._array.types import ArrayLike, DType
from gpustat._core import Array
from gpustat._input import arguments, limits
from gpustat._linalg.cutoffs import are_above, epsilon, pivot_cutoff, singular_value_cutoff
from gpustat._linalg.operands import (
    place_operand,
    place_operands,
    transposed,
    vectors_check,
)
from gpustat._linalg.placement import Results, result_type, with_float64, with_subnormals
from gpustat._linalg.results import EighResult, PivotedQRResult, QRResult, SVDResult

_ModeWithQ = Literal["reduced", "complete", "economic", "full"]

# Which columns of Q, or which singular vectors, the core is asked for.
_NO_VECTORS, _REDUCED_VECTORS, _FULL_VECTORS = range(3)
_MODES = {
    "reduced": _REDUCED_VECTORS,
    "complete": _FULL_VECTORS,
    "r": _NO_VECTORS,
    "economic": _REDUCED_VECTORS,
    "full": _FULL_VECTORS,
}


def _as_float64(a: Array) -> Array:
    limits.check_matrix_dims(a.shape)  # before making the copy
    return a.astype(np.float64, copy=False)


def _rounded(result: Array, dtype: DType) -> Array:
    """Round a float64 result to `dtype`, and raise if it overflows."""
    result = result.astype(dtype, copy=False)
    if not _core.isfinite(result).all():
        raise np.linalg.LinAlgError(
            f"the result overflows {dtype}; rescale the input"
            + ("" if dtype == np.float64 else ", or convert it to a wider type with astype()")
        )
    return result


def _pivoted_qr(a: Array, vectors: int) -> Results:
    Q, R, P = _core.qr(a, vectors=vectors, pivoting=True)
    return Q, R, P, are_above(abs(R.diagonal(0, -2, -1)), pivot_cutoff(a)).sum(-1)


@overload
def qr(
    a: ArrayLike, mode: _ModeWithQ = "reduced", *, pivoting: Literal[False] = False
) -> QRResult: ...
@overload
def qr(a: ArrayLike, mode: Literal["r"], *, pivoting: Literal[False] = False) -> Array: ...
@overload
def qr(a: ArrayLike, mode: str = "reduced", *, pivoting: Literal[True]) -> PivotedQRResult: ...
@overload
def qr(
    a: ArrayLike, mode: str = "reduced", *, pivoting: bool = False
) -> QRResult | PivotedQRResult | Array: ...
def qr(
    a: ArrayLike, mode: str = "reduced", *, pivoting: bool = False
) -> QRResult | PivotedQRResult | Array:
    """Factor a matrix as ``Q @ R``, by Householder reflections.

    Q has orthonormal columns, and R is upper triangular.

    Parameters
    ----------
    a : array_like
        An m by n matrix, or a stack of them.
    mode : {"reduced", "complete", "r"}, default "reduced"
        Q has ``min(m, n)`` columns if "reduced", and m columns if "complete". With "r", Q is not
        computed. SciPy's "economic" means "reduced", and its "full" means "complete".
    pivoting : bool, default False
        Whether to take the remaining column of largest norm at each step, as ``scipy.linalg.qr``
        can. This reveals the rank.

    Returns
    -------
    QRResult, Array or PivotedQRResult
        ``(Q, R)``, or R alone in mode "r". With pivoting, ``(Q, R, P)`` or ``(R, P)``, where
        ``a[:, P] = Q @ R``, and the attribute ``rank`` is the numerical rank.

    Examples
    --------
    >>> a = gs.asarray([[3.0, 1.0], [4.0, 2.0], [0.0, 2.0]])
    >>> Q, R = gs.linalg.qr(a)
    >>> Q.shape, gs.allclose(Q @ R, a)
    ((3, 2), True)
    """
    a, vectors = place_operand(a), _MODES[arguments.choice(mode, "mode", tuple(_MODES))]
    if not arguments.flag(pivoting, "pivoting"):
        Q, R = with_subnormals(_core.qr, [a], vectors=vectors)
        return R if vectors == _NO_VECTORS else QRResult(Q, R)
    *factors, rank = with_subnormals(_pivoted_qr, [a], vectors=vectors)
    result = PivotedQRResult(factors[1:] if vectors == _NO_VECTORS else factors)
    result.rank = rank
    return result


def _is_upper(UPLO: str) -> bool:
    return arguments.choice(UPLO, "UPLO", ("L", "U", "l", "u")) in "Uu"


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:
    """Compute the eigenvalues and eigenvectors of a symmetric matrix.

    Parameters
    ----------
    a : array_like
        A symmetric matrix, or a stack of them. Symmetry is not checked.
    UPLO : {"L", "U"}, default "L"
        Whether to read the lower triangle or the upper.

    Returns
    -------
    EighResult
        The eigenvalues in increasing order, and a matrix with the eigenvectors as its columns. The
        vectors' signs may differ between devices.

    Examples
    --------
    >>> a = gs.asarray([[2.0, 1.0], [1.0, 2.0]])
    >>> values, vectors = gs.linalg.eigh(a)
    >>> values.numpy().round(6)
    array([1., 3.])
    >>> gs.allclose(a @ vectors, vectors * values)
    True
    """
    a = place_operand(a, vectors_check(False))
    return EighResult(*with_subnormals(_core.eigh, [a], vectors=True, upper=_is_upper(UPLO)))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:
    """Compute the eigenvalues of a symmetric matrix, which is faster than `eigh`.

    Parameters
    ----------
    a : array_like
        A symmetric matrix, or a stack of them. Symmetry is not checked.
    UPLO : {"L", "U"}, default "L"
        Whether to read the lower triangle or the upper.

    Returns
    -------
    Array
        The eigenvalues, in increasing order.

    Examples
    --------
    >>> gs.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]]).numpy().round(6)
    array([1., 3.])
    """
    return with_subnormals(_core.eigh, place_operands(a), vectors=False, upper=_is_upper(UPLO))[0]


@overload
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: Literal[True] = True
) -> SVDResult: ...
@overload
def svd(a: ArrayLike, full_matrices: bool = True, *, compute_uv: Literal[False]) -> Array: ...
@overload
def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array: ...
def svd(a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | Array:
    """Compute the singular value decomposition, ``a = U @ diag(S) @ Vh``.

    Parameters
    ----------
    a : array_like
        An m by n matrix, or a stack of them.
    full_matrices : bool, default True
        Whether U and Vh are square. Otherwise U has ``min(m, n)`` columns, and Vh has that many
        rows. Pass False for a tall matrix, whose square U may not fit in memory.
    compute_uv : bool, default True
        Whether to compute U and Vh.

    Returns
    -------
    SVDResult or Array
        ``(U, S, Vh)``, or S alone if `compute_uv` is false. S is in decreasing order. The vectors'
        signs may differ between devices.

    Examples
    --------
    >>> a = gs.asarray([[3.0, 0.0], [0.0, -4.0], [0.0, 0.0]])
    >>> U, S, Vh = gs.linalg.svd(a, full_matrices=False)
    >>> S.numpy().round(6)
    array([4., 3.])
    >>> gs.allclose((U * S) @ Vh, a)
    True
    """
    vectors = _FULL_VECTORS if arguments.flag(full_matrices, "full_matrices") else _REDUCED_VECTORS
    if not arguments.flag(compute_uv, "compute_uv"):
        return svdvals(a)
    S, U, Vh = with_subnormals(_core.svd, [place_operand(a, vectors_check(True))], vectors=vectors)
    return SVDResult(U, S, Vh)


def svdvals(a: ArrayLike, /) -> Array:
    """Compute the singular values of a matrix.

    Parameters
    ----------
    a : array_like
        An m by n matrix, or a stack of them.

    Returns
    -------
    Array
        The ``min(m, n)`` singular values, in decreasing order.

    Examples
    --------
    >>> gs.linalg.svdvals([[3.0, 0.0], [0.0, -4.0]]).numpy().round(6)
    array([4., 3.])
    """
    return with_subnormals(_core.svd, place_operands(a), vectors=_NO_VECTORS)[0]


def _sums_of_squares(a: Array, x: Array, b: Array) -> Array:
    """Compute the residual sum of squares for each column of `b`."""
    x, b = (x[:, None], b[:, None]) if b.ndim == 1 else (x, b)
    [residuals] = _core.product(a, x, dtype=x.dtype, alpha=-1.0, beta=1.0, c=b)
    return _core.square(residuals, residuals).sum(0)


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """Solve a least-squares problem: find the x that minimises the norm of ``a @ x - b``.

    If several do, the x of smallest norm is returned. As in NumPy, the computation is in float64
    whatever the operands' type, and the results are rounded to that type.

    Parameters
    ----------
    a : array_like
        One m by n matrix.
    b : array_like
        A vector of length m, or a matrix with m rows.
    rcond : float, optional
        Singular values up to `rcond` times the largest count as 0. The default is
        ``2**-52 * max(m, n)``.

    Returns
    -------
    x : Array
        The solution, with a column for each column of `b`.
    residuals : Array
        The residual sum of squares for each column of `b`. It is empty unless m > n and the rank is
        n.
    rank : Array
        The rank of `a`, as a 0-d Array.
    s : Array
        The singular values of `a`.

    Examples
    --------
    >>> X = [[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]]
    >>> x, residuals, rank, s = gs.linalg.lstsq(X, [1.0, 2.0, 6.0])
    >>> x.numpy().round(6), int(rank)
    (array([0.5, 2.5]), 2)
    """
    a, b = place_operands(a, b)
    cutoff, dtype = singular_value_cutoff(a, rcond, "rcond"), result_type(a, b)

    def solve(a: Array, b: Array) -> Results:
        b = _as_float64(b)  # the core converts `a` too, in the copy that it makes anyway
        x, s, rank = _core.lstsq(a, b, rcond=cutoff)
        has_residuals = a.shape[0] > a.shape[1] and rank == a.shape[1]
        residuals = _sums_of_squares(a, x, b) if has_residuals else s[:0]
        return _rounded(x, dtype), residuals.astype(dtype), rank, s.astype(dtype, copy=False)

    x, residuals, rank, s = with_float64(solve, a, b)
    return x, residuals, rank, s


def matrix_rank(a: ArrayLike, tol: float | None = None, *, rtol: float | None = None) -> Array:
    """Compute the rank of a matrix, as the number of singular values above a threshold.

    As in NumPy, the singular values are computed in float64.

    Parameters
    ----------
    a : array_like
        An m by n matrix, or a stack of them.
    tol : float, optional
        The absolute threshold.
    rtol : float, optional
        The threshold as a fraction of the largest singular value, if `tol` is not given. The
        default is ``max(m, n)`` times the machine epsilon of the type of `a`. Half precision uses
        the epsilon of single.

    Returns
    -------
    Array
        The rank of each matrix.

    Examples
    --------
    >>> int(gs.linalg.matrix_rank([[1.0, 2.0], [1.0, 2.0], [0.0, 0.0]]))
    1
    """
    if tol is not None and rtol is not None:
        raise ValueError("pass tol or rtol, not both")
    a = place_operand(a)
    absolute_tol = None if tol is None else arguments.number(tol, "tol")
    longer_side = max(a.shape[-2:], default=0)
    relative_tol = (
        longer_side * epsilon(a) if rtol is None else singular_value_cutoff(a, rtol, "rtol")
    )

    def count(a: Array) -> Results:
        singular_values = svdvals(_as_float64(a))
        return (
            (
                are_above(singular_values, relative_tol)
                if absolute_tol is None
                else singular_values > absolute_tol
            ).sum(-1),
        )

    return with_float64(count, a)[0]


def pinv(a: ArrayLike, rcond: float | None = None, *, rtol: float | None = None) -> Array:
    """Compute the Moore-Penrose pseudo-inverse, by the SVD.

    The computation is in float64 whatever the type of `a`, and the result is rounded to that type.

    Parameters
    ----------
    a : array_like
        An m by n matrix, or a stack of them.
    rcond : float, optional
        Singular values up to `rcond` times the largest count as 0. The default is
        ``2**-52 * max(m, n)``, where NumPy's is 1e-15.
    rtol : float, optional
        Another name for `rcond`.

    Returns
    -------
    Array
        The n by m pseudo-inverse.

    Examples
    --------
    >>> gs.linalg.pinv([[1.0, 1.0], [1.0, 1.0]]).numpy().round(6)
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    if rcond is not None and rtol is not None:
        raise ValueError("pass rcond or rtol, not both")
    a, requested = place_operand(a, vectors_check(True)), rcond if rtol is None else rtol
    cutoff = singular_value_cutoff(a, requested, "rcond" if rtol is None else "rtol")

    def invert(a: Array) -> Results:
        vectors_check(True)(a.device, a.shape)
        U, S, Vh = svd(_as_float64(a), full_matrices=False)
        weights = _core._where(are_above(S, cutoff), 1 / S, 0)
        [inverse] = _core.product(transposed(Vh) * weights[..., None, :], U, transposes_b=True)
        return (_rounded(inverse, result_type(a)),)

    return with_float64(invert, a)[0]
