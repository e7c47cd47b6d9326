"""LU with partial pivoting, and what follows from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._base import warnings
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import together
from gpustat._linalg.placement import result_type, with_subnormals


class SlogdetResult(NamedTuple):
    """A determinant, as ``sign * exp(logabsdet)``."""

    sign: Array
    logabsdet: Array


def lu(a: Any, *, permute_l: bool = False, p_indices: bool = False) -> tuple[Array, ...]:
    """Factor a matrix as ``P @ L @ U``, as scipy.linalg.lu does. It may be singular.

    Gives ``(P, L, U)``. With `p_indices`, P is a vector such that ``a == L[P] @ U``. With
    `permute_l`, it gives ``(P @ L, U)``.
    """
    options = arguments.flag(p_indices, "p_indices"), arguments.flag(permute_l, "permute_l")
    return with_subnormals(_core.lu, together(a), *options)


def _refines(factor_dtype: DTypeLike, working: np.dtype[Any]) -> bool:
    wanted = _core.storable_dtype(factor_dtype)
    if wanted.kind != "f":
        raise TypeError(f"factor_dtype must be 'half', 'single' or 'double', not {wanted}")
    if wanted == np.float64 and working != np.float64:
        raise ValueError(
            f"factor_dtype is wider than the operands' {working}; convert them with astype()"
        )
    return bool(working == np.float64 and wanted != np.float64)


def solve(a: Any, b: Any, *, factor_dtype: DTypeLike | None = None) -> Array:
    """Solve ``a @ x = b`` for a square `a`. `b` is a vector, a matrix or a stack of matrices.

    With ``factor_dtype="single"``, a float64 system is factored in single precision, and the
    solution is refined to double. That pays on GPUs whose float64 is slow. If refinement stalls, a
    ConvergenceWarning is given and `a` is factored in double.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `a` is singular to within rounding, naming the pivot, or an entry is not finite.
    """
    a, b = together(a, b)
    if factor_dtype is None or not _refines(factor_dtype, result_type(a, b)):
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


def inv(a: Any) -> Array:
    """Invert a square matrix. It raises as `solve` does, which is faster for ``inv(a) @ b``."""
    return with_subnormals(_core.inv, together(a))[0]


def det(a: Any) -> Array:
    """Compute the determinant. A large matrix's soon overflows or vanishes: see `slogdet`."""
    return with_subnormals(_core.determinants, together(a))[0]


def slogdet(a: Any) -> SlogdetResult:
    """Compute the determinant's sign, and the log of its size. For 0 they are 0 and -inf."""
    return SlogdetResult(*with_subnormals(_core.determinants, together(a))[1:])


def rcond(a: Any) -> Array:
    """Estimate ``1 / (norm(a, 1) * norm(inv(a), 1))``, at the cost of one LU.

    It is near 1 for a well-conditioned matrix, and near the rounding unit or 0 for a singular one.
    As LAPACK's, the estimate is never too small, and seldom 3 times too large.
    """
    return with_subnormals(_core.rcond, together(a))[0]
