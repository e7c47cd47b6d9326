"""Triangular matrices and the Cholesky factorisation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from gpustat import _core
from gpustat._array.types import ArrayLike
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import place_operands
from gpustat._linalg.placement import Results, with_subnormals

Side = Literal["left", "right"]


def _options(lower: bool, trans: bool, side: Side, unit_diagonal: bool) -> dict[str, bool]:
    return {
        "upper": not arguments.flag(lower, "lower"),
        "transposed": arguments.flag(trans, "trans"),
        "on_right": arguments.choice(side, "side", ("left", "right")) == "right",
        "unit_diagonal": arguments.flag(unit_diagonal, "unit_diagonal"),
    }


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    *,
    lower: bool,
    trans: bool = False,
    side: Side = "left",
    unit_diagonal: bool = False,
) -> Array:
    """Solve ``a @ x = b``, or with ``side="right"`` solve ``x @ a = b``, for a triangular `a`.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them.
    b : array_like
        The right-hand side: a vector, a matrix or a stack of matrices.
    lower : bool
        Whether to read the lower triangle of `a`, or else the upper. Unlike in SciPy there is no
        default, because the wrong choice gives a wrong answer and no error.
    trans : bool, default False
        Whether to use ``a.T`` in place of `a`.
    side : {"left", "right"}, default "left"
        The side on which `a` multiplies.
    unit_diagonal : bool, default False
        Whether to take the diagonal of `a` as ones, without reading it.

    Returns
    -------
    Array
        The solution x.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `a` is singular, or an entry that is read is not finite.

    Examples
    --------
    >>> L = gs.asarray([[2.0, 0.0], [1.0, 3.0]])
    >>> gs.linalg.solve_triangular(L, [2.0, 7.0], lower=True).numpy().round(6)
    array([1., 2.])
    """
    operands, options = place_operands(a, b), _options(lower, trans, side, unit_diagonal)
    return with_subnormals(_core.solve_triangular, operands, reads_triangle=True, **options)[0]


def trmm(
    a: ArrayLike,
    b: ArrayLike,
    *,
    lower: bool,
    trans: bool = False,
    side: Side = "left",
    unit_diagonal: bool = False,
    alpha: float = 1.0,
) -> Array:
    """Compute ``alpha * a @ b``, or with ``side="right"`` ``alpha * b @ a``, for a triangular `a`.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them.
    b : array_like
        A vector, a matrix or a stack of matrices.
    lower : bool
        Whether to read the lower triangle of `a`, or else the upper. Unlike in SciPy there is no
        default, because the wrong choice gives a wrong answer and no error.
    trans : bool, default False
        Whether to use ``a.T`` in place of `a`.
    side : {"left", "right"}, default "left"
        The side on which `a` multiplies.
    unit_diagonal : bool, default False
        Whether to take the diagonal of `a` as ones, without reading it.
    alpha : float, default 1.0
        The multiplier of the product.

    Returns
    -------
    Array
        The product, as a new array. The zeros outside the triangle are not multiplied, so a NaN or
        an infinity in `b` reaches only the entries that depend on it.

    Examples
    --------
    >>> gs.linalg.trmm([[2.0, 99.0], [1.0, 3.0]], [1.0, 2.0], lower=True).numpy()
    array([2., 7.])
    """
    a, b = place_operands(a, b)
    options = _options(lower, trans, side, unit_diagonal)
    return _core.multiply_triangular(a, b, alpha=arguments.number(alpha, "alpha"), **options)[0]


def _run_on_triangle(routine: Callable[..., Results], operands: list[Array], upper: bool) -> Array:
    is_upper = arguments.flag(upper, "upper")
    return with_subnormals(routine, operands, reads_triangle=True, upper=is_upper)[0]


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    """Factor a symmetric positive definite matrix as ``L @ L.T``, with L lower triangular.

    Parameters
    ----------
    a : array_like
        A square matrix, or a stack of them. Only its lower triangle is read, or its upper
        triangle if `upper` is true.
    upper : bool, default False
        Whether to return ``L.T``, as R's ``chol`` does.

    Returns
    -------
    Array
        L, or its transpose.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `a` is not positive definite, or holds NaN or an infinity. The message names the pivot or
        the entry.

    Examples
    --------
    >>> gs.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]).numpy().round(6)
    array([[2., 0.],
           [1., 3.]])
    """
    return _run_on_triangle(_core.cholesky, place_operands(a), upper)


def cho_solve(a: ArrayLike, b: ArrayLike, *, upper: bool = False) -> Array:
    """Solve ``A @ x = b``, given the Cholesky factor of A.

    Unlike ``scipy.linalg.cho_solve``, it takes the factor itself and not a tuple.

    Parameters
    ----------
    a : array_like
        The factor ``cholesky(A, upper=upper)``, or a stack of them.
    b : array_like
        The right-hand side: a vector, a matrix or a stack of matrices.
    upper : bool, default False
        Whether `a` is the upper factor. Only that triangle is read.

    Returns
    -------
    Array
        The solution x.

    Examples
    --------
    >>> L = gs.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]])
    >>> gs.linalg.cho_solve(L, [8.0, 22.0]).numpy().round(6)
    array([1., 2.])
    """
    return _run_on_triangle(_core.cho_solve, place_operands(a, b), upper)


def cho_inverse(a: ArrayLike, *, upper: bool = False) -> Array:
    """Invert a matrix A, given its Cholesky factor, as R's ``chol2inv`` does.

    Parameters
    ----------
    a : array_like
        The factor ``cholesky(A, upper=upper)``, or a stack of them.
    upper : bool, default False
        Whether `a` is the upper factor. Only that triangle is read.

    Returns
    -------
    Array
        The inverse of A, which is exactly symmetric.

    Examples
    --------
    >>> L = gs.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]])
    >>> gs.linalg.cho_inverse(L).numpy().round(3)
    array([[ 0.278, -0.056],
           [-0.056,  0.111]])
    """
    return _run_on_triangle(_core.cho_inverse, place_operands(a), upper)
