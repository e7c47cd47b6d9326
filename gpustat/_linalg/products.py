"""Products of matrices and vectors."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import check_matrices, floating, together


def matmul(a: Any, b: Any, /, *, dtype: DTypeLike | None = None) -> Array:
    """Multiply matrices, as ``a @ b`` does.

    Leading axes are stacks, and broadcast. A vector counts as a row on the left and as a column on
    the right. `dtype` is the result's type: halves are always summed in single precision, and
    ``dtype="single"`` keeps those sums.
    """
    a, b = together(a, b, dtype=dtype, floats=False)
    return _core.product(a, b, a.ndim == 1, False, dtype)[0]


def matmul_in_place(a: Array, b: Any) -> Array:
    """Do ``a @= b``."""
    result = matmul(a, b)
    if result.shape != a.shape:
        raise ValueError(f"a @= b needs a product of a's shape {a.shape}, not {result.shape}")
    return _core._copy(result, a)


def dot(a: Any, b: Any) -> Array:
    """Multiply scalars, vectors or matrices, as numpy.dot does. For stacks, use `matmul`."""
    x, y = together(a, b, floats=False)
    if x.ndim == 0 or y.ndim == 0:
        return x * y
    if y.ndim > 2 and x.ndim > 1:
        raise ValueError(f"dot does not take shapes {x.shape} and {y.shape}; use matmul for stacks")
    return matmul(x, y)


def outer(a: Any, b: Any) -> Array:
    """Multiply each element of `a` by each of `b`. Both are flattened."""
    x, y = together(a, b, floats=False, check=None)
    return x.ravel()[:, None] * y.ravel()


def crossprod(a: Any, b: Any = None, *, dtype: DTypeLike | None = None) -> Array:
    """Compute ``a.T @ b``, or without `b` ``a.T @ a``, which is exactly symmetric."""
    a, b = together(a, a if b is None else b, dtype=dtype, floats=False)
    return _core.product(a, b, True, False, dtype)[0]


def tcrossprod(a: Any, b: Any = None, *, dtype: DTypeLike | None = None) -> Array:
    """Compute ``a @ b.T``, or without `b` ``a @ a.T``. A vector counts as a column."""
    a, b = together(a, a if b is None else b, dtype=dtype, floats=False)
    return _core.product(a, b, False, True, dtype)[0]


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float | None = None,
    trans_a: bool = False,
    trans_b: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute ``alpha * a @ b + beta * c`` as a new floating array.

    `trans_a` and `trans_b` transpose an operand first. `c` must broadcast to the product's shape.
    `beta` is 1 unless given; if it is 0, then `c` is not read.
    """
    if c is None and beta:
        raise ValueError(f"beta is {beta}, but there is no c for it to multiply")
    if type(c) in (int, float):  # a Python number takes the others' type
        a, b = together(a, b, dtype=dtype)
        c = np.asarray(
            c,
            floating(np.result_type(a.dtype, b.dtype))
            if dtype is None
            else _core.storable_dtype(dtype),
        )
    a, b, *rest = together(a, b, *([] if c is None else [c]), dtype=dtype)
    check_matrices(a)
    check_matrices(b, "b")
    if dtype is None:
        dtype = floating(np.result_type(a.dtype, b.dtype, *(each.dtype for each in rest)))
    return _core.product(
        a,
        b,
        arguments.flag(trans_a, "trans_a"),
        arguments.flag(trans_b, "trans_b"),
        dtype,
        "any",
        arguments.number(alpha, "alpha"),
        1.0 if beta is None else arguments.number(beta, "beta"),
        *rest,
    )[0]


def syrk(
    a: Any,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float | None = None,
    trans: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Compute ``alpha * a @ a.T + beta * c``, or with `trans` the same of ``a.T @ a``.

    Both triangles are filled. The rest is as for `gemm`.
    """
    trans = arguments.flag(trans, "trans")
    return gemm(a, a, c, alpha=alpha, beta=beta, trans_a=trans, trans_b=not trans, dtype=dtype)
