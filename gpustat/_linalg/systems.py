"""The LU factorisation with partial pivoting, and the solves and determinants that use it."""

from __future__ import annotations

from typing import Literal, overload

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array.types import ArrayLike, DType
from gpustat._base import warnings
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import place_operands
from gpustat._linalg.placement import result_type, with_subnormals
from gpustat._linalg.results import SlogdetResult


@overload
def lu(
    a: ArrayLike, *, permute_l: Literal[False] = False, p_indices: bool = False
) -> tuple[Array, Array, Array]: ...
@overload
def lu(
    a: ArrayLike, *, permute_l: Literal[True], p_indices: bool = False
) -> tuple[Array, Array]: ...
@overload
def lu(a: ArrayLike, *, permute_l: bool, p_indices: bool = False) -> tuple[Array, ...]: ...
def lu(a: ArrayLike, *, permute_l: bool = False, p_indices: bool = False) -> tuple[Array, ...]:
    """Factor a matrix as ``P @ L @ U`` by partial pivoting, as ``scipy.linalg.lu`` does.

    Parameters
    ----------
    a : array_like
        A matrix, or a stack of them. It may be singular.
    permute_l : bool, default False
        Whether to return ``(P @ L, U)`` instead of the three factors.
    p_indices : bool, default False
        Whether P is a vector of row indices, such that ``a == L[P] @ U``.

    Returns
    -------
    P : Array
        The permutation. It is left out if `permute_l` is true.
    L : Array
        The lower triangular factor, with ones on its diagonal, or ``P @ L`` if `permute_l` is true.
    U : Array
        The upper triangular factor.

    Examples
    --------
    >>> P, L, U = gs.linalg.lu([[1.0, 2.0], [4.0, 4.0]])
    >>> U.numpy().round(6)
    array([[4., 4.],
           [0., 1.]])
    """
    p_indices, permute_l = (
        arguments.flag(p_indices, "p_indices"),
        arguments.flag(permute_l, "permute_l"),
    )
    return with_subnormals(_core.lu, place_operands(a), p_indices=p_indices, permute_l=permute_l)


def _needs_refinement(factor_dtype: DTypeLike, operand_type: DType) -> bool:
    """Check `factor_dtype`, and test whether it is narrower than a float64 system."""
    factor_type = _core.storable_dtype(factor_dtype)
    if factor_type.kind != "f":
        raise TypeError(f"factor_dtype must be 'half', 'single' or 'double', not {factor_type}")
    if factor_type == np.float64 and operand_type != np.float64:
        raise ValueError(
            f"factor_dtype is wider than the operands' {operand_type}; convert them with astype()"
        )
    return bool(operand_type == np.float64 and factor_type != np.float64)


def solve(a: ArrayLike, b: ArrayLike, *, factor_dtype: DTypeLike | None = None) -> Array:
    """Solve the linear system ``a @ x = b``.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them.
    b : array_like
        The right-hand side: a vector, a matrix or a stack of matrices.
    factor_dtype : dtype or str, optional
        With ``"single"``, a float64 system is factored in single precision, and the solution is
        iteratively refined to double precision. This is meant for GPUs whose float64 is slow.

    Returns
    -------
    Array
        The solution x.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `a` is singular to within rounding, or an entry is not finite. The message names the
        pivot or the entry. NumPy raises only for a pivot of exactly 0.

    Warns
    -----
    ConvergenceWarning
        If the refinement stalls. `a` is then factored in double precision.

    Examples
    --------
    >>> A = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> gs.linalg.solve(A, [5.0, 11.0]).numpy().round(6)
    array([1., 2.])
    """
    a, b = place_operands(a, b)
    if factor_dtype is None or not _needs_refinement(factor_dtype, result_type(a, b)):
        return with_subnormals(_core.solve, [a, b])[0]
    if refined := _core.solve_refined(a, b):
        return refined[0]
    [solution] = _core.solve(a, b)
    warnings.warn(
        "refinement stalled, because a is too ill-conditioned for factors in single precision; it "
        "was factored in double instead",
        warnings.ConvergenceWarning,
    )
    return solution


def inv(a: ArrayLike) -> Array:
    """Invert a square matrix.

    To compute ``inv(a) @ b``, use `solve`, which is faster.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them.

    Returns
    -------
    Array
        The inverse.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `a` is singular to within rounding, or an entry is not finite. The message names the
        pivot or the entry. NumPy raises only for a pivot of exactly 0.

    Examples
    --------
    >>> A = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> gs.linalg.inv(A).numpy().round(6)
    array([[-2. ,  1. ],
           [ 1.5, -0.5]])
    """
    return with_subnormals(_core.inv, place_operands(a))[0]


def det(a: ArrayLike) -> Array:
    """Compute the determinant.

    The determinant of a large matrix often overflows or underflows. `slogdet` avoids that.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them.

    Returns
    -------
    Array
        The determinant of each matrix.

    Examples
    --------
    >>> A = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> round(float(gs.linalg.det(A)), 6)
    -2.0
    """
    return with_subnormals(_core.determinants, place_operands(a))[0]


def slogdet(a: ArrayLike) -> SlogdetResult:
    """Compute the sign of the determinant, and the logarithm of its absolute value.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them.

    Returns
    -------
    SlogdetResult
        The named tuple ``(sign, logabsdet)``. For a determinant of 0 it is ``(0, -inf)``.

    Examples
    --------
    >>> A = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> sign, logabsdet = gs.linalg.slogdet(A)
    >>> float(sign), round(float(logabsdet), 3)
    (-1.0, 0.693)
    """
    return SlogdetResult(*with_subnormals(_core.determinants, place_operands(a))[1:])


def rcond(a: ArrayLike) -> Array:
    """Estimate the reciprocal condition number, ``1 / (norm(a, 1) * norm(inv(a), 1))``.

    It costs one LU factorisation. As with LAPACK's estimate, the result is never too small, and is
    seldom more than 3 times too large.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them.

    Returns
    -------
    Array
        The estimate. It is near 1 for a well-conditioned matrix, and near the machine epsilon or 0
        for a singular one.

    Examples
    --------
    >>> round(float(gs.linalg.rcond([[1.0, 0.0], [0.0, 100.0]])), 6)
    0.01
    """
    return with_subnormals(_core.rcond, place_operands(a))[0]
