"""Products of matrices and vectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array.types import ArrayLike
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import check_matrices, floating_type, place_operands


def matmul(a: ArrayLike, b: ArrayLike, /, *, dtype: DTypeLike | None = None) -> Array:
    """Multiply matrices, as ``a @ b`` does.

    Parameters
    ----------
    a, b : array_like
        Matrices, or stacks of them whose leading axes are broadcast. A vector counts as a row on
        the left and as a column on the right.
    dtype : dtype or str, optional
        The result's type. The default is the operands' common type. Half precision is always
        accumulated in single, and ``dtype="single"`` avoids rounding those sums to half.

    Returns
    -------
    Array
        The product.

    Examples
    --------
    >>> gs.matmul([[1.0, 2.0], [3.0, 4.0]], [1.0, 1.0]).numpy()
    array([3., 7.])
    """
    a, b = place_operands(a, b, dtype=dtype, floats=False)
    return _core.product(a, b, transposes_a=a.ndim == 1, dtype=dtype)[0]


def matmul_in_place(a: Array, b: ArrayLike) -> Array:
    """Implement ``a @= b``."""
    result = matmul(a, b)
    if result.shape != a.shape:
        raise ValueError(f"a @= b needs a product of a's shape {a.shape}, not {result.shape}")
    return _core._copy(result, a)


def dot(a: ArrayLike, b: ArrayLike) -> Array:
    """Multiply scalars, vectors or matrices, as ``numpy.dot`` does.

    Parameters
    ----------
    a, b : array_like
        The operands. Unlike in NumPy, `b` cannot be a stack of matrices unless `a` is a scalar or a
        vector. Use `matmul` for stacks.

    Returns
    -------
    Array
        The product. For two vectors it is their inner product, as a 0-d Array.

    Examples
    --------
    >>> float(gs.dot([1.0, 2.0], [3.0, 4.0]))
    11.0
    """
    x, y = place_operands(a, b, floats=False)
    if x.ndim == 0 or y.ndim == 0:
        return x * y
    if y.ndim > 2 and x.ndim > 1:
        raise ValueError(f"dot does not take shapes {x.shape} and {y.shape}; use matmul for stacks")
    return matmul(x, y)


def outer(a: ArrayLike, b: ArrayLike) -> Array:
    """Compute the outer product of two vectors.

    Parameters
    ----------
    a, b : array_like
        The operands, which are flattened first.

    Returns
    -------
    Array
        The matrix whose entry ``[i, j]`` is ``a[i] * b[j]``.

    Examples
    --------
    >>> gs.outer([1, 2], [1, 10, 100]).numpy()
    array([[  1,  10, 100],
           [  2,  20, 200]])
    """
    x, y = place_operands(a, b, floats=False, check=None)
    return x.ravel()[:, None] * y.ravel()


def crossprod(a: ArrayLike, b: ArrayLike | None = None, *, dtype: DTypeLike | None = None) -> Array:
    """Compute ``a.T @ b``, as R's ``crossprod`` does.

    Parameters
    ----------
    a : array_like
        A vector, a matrix or a stack of matrices.
    b : array_like, optional
        The second operand. By default it is `a`, and the result is then exactly symmetric.
    dtype : dtype or str, optional
        The result's type. The default is the operands' common type. Half precision is always
        accumulated in single, and ``dtype="single"`` avoids rounding those sums to half.

    Returns
    -------
    Array
        The product.

    Examples
    --------
    >>> X = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> gs.linalg.crossprod(X).numpy()
    array([[10., 14.],
           [14., 20.]])
    """
    a, b = place_operands(a, a if b is None else b, dtype=dtype, floats=False)
    return _core.product(a, b, transposes_a=True, dtype=dtype)[0]


def tcrossprod(
    a: ArrayLike, b: ArrayLike | None = None, *, dtype: DTypeLike | None = None
) -> Array:
    """Compute ``a @ b.T``, as R's ``tcrossprod`` does.

    Parameters
    ----------
    a : array_like
        A matrix or a stack of matrices. A vector counts as a column.
    b : array_like, optional
        The second operand. By default it is `a`, and the result is then exactly symmetric.
    dtype : dtype or str, optional
        The result's type. The default is the operands' common type. Half precision is always
        accumulated in single, and ``dtype="single"`` avoids rounding those sums to half.

    Returns
    -------
    Array
        The product.

    Examples
    --------
    >>> X = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> gs.linalg.tcrossprod(X).numpy()
    array([[ 5., 11.],
           [11., 25.]])
    """
    a, b = place_operands(a, a if b is None else b, dtype=dtype, floats=False)
    return _core.product(a, b, transposes_b=True, dtype=dtype)[0]


def gemm(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    alpha: float = 1.0,
    beta: float | None = None,
    trans_a: bool = False,
    trans_b: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute ``alpha * a @ b + beta * c``, as the BLAS routine does.

    Parameters
    ----------
    a, b : array_like
        Matrices, or stacks of them.
    c : array_like, optional
        The term to add, which must broadcast to the product's shape. Unlike in BLAS, it is not
        overwritten.
    alpha : float, default 1.0
        The multiplier of the product.
    beta : float, optional
        The multiplier of `c`, by default 1. If it is 0, the values in `c` are not read.
    trans_a, trans_b : bool, default False
        Whether to transpose `a`, or `b`, first.
    dtype : dtype or str, optional
        The result's type. The default is the operands' common type, or float64 for integers.

    Returns
    -------
    Array
        The result, as a new array.

    Examples
    --------
    >>> X = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> gs.linalg.gemm(X, X, gs.eye(2), alpha=2, beta=100).numpy()
    array([[114.,  20.],
           [ 30., 144.]])
    """
    if c is None and beta:
        raise ValueError(f"beta is {beta}, but there is no c for it to multiply")
    if type(c) in (int, float):  # a Python number must not widen the result
        a, b = place_operands(a, b, dtype=dtype)
        c = np.asarray(
            c,
            floating_type(np.result_type(a.dtype, b.dtype))
            if dtype is None
            else _core.storable_dtype(dtype),
        )
    a, b, *addends = place_operands(a, b, *([] if c is None else [c]), dtype=dtype)
    check_matrices(a)
    check_matrices(b, "b")
    if dtype is None:
        dtype = floating_type(
            np.result_type(a.dtype, b.dtype, *(addend.dtype for addend in addends))
        )
    addend: dict[str, Any] = {"c": addends[0]} if addends else {}
    return _core.product(
        a,
        b,
        transposes_a=arguments.flag(trans_a, "trans_a"),
        transposes_b=arguments.flag(trans_b, "trans_b"),
        dtype=dtype,
        alpha=arguments.number(alpha, "alpha"),
        beta=1.0 if beta is None else arguments.number(beta, "beta"),
        **addend,
    )[0]


def syrk(
    a: ArrayLike,
    c: ArrayLike | None = None,
    *,
    alpha: float = 1.0,
    beta: float | None = None,
    trans: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute the symmetric rank-k update ``alpha * a @ a.T + beta * c``.

    Parameters
    ----------
    a : array_like
        A matrix, or a stack of them.
    c : array_like, optional
        The term to add, which must broadcast to the product's shape. It is not overwritten.
    alpha : float, default 1.0
        The multiplier of the product.
    beta : float, optional
        The multiplier of `c`, by default 1. If it is 0, the values in `c` are not read.
    trans : bool, default False
        Whether the product is ``a.T @ a`` instead.
    dtype : dtype or str, optional
        The result's type. The default is the operands' common type, or float64 for integers.

    Returns
    -------
    Array
        The result, as a new array. Unlike in BLAS, both triangles are filled.

    Examples
    --------
    >>> X = gs.asarray([[1.0, 2.0], [3.0, 4.0]])
    >>> gs.linalg.syrk(X, alpha=0.5, trans=True).numpy()
    array([[ 5.,  7.],
           [ 7., 10.]])
    """
    trans = arguments.flag(trans, "trans")
    return gemm(a, a, c, alpha=alpha, beta=beta, trans_a=trans, trans_b=not trans, dtype=dtype)
