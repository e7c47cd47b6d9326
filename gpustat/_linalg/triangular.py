"""Triangular matrices, and Cholesky's factor."""

from collections.abc import Callable
from typing import Any, Literal

from gpustat import _core
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import together
from gpustat._linalg.placement import Results, with_subnormals

Side = Literal["left", "right"]


def _options(
    lower: bool, trans: bool, side: Side, unit_diagonal: bool
) -> tuple[bool, bool, bool, bool]:
    return (
        arguments.flag(lower, "lower"),
        arguments.flag(trans, "trans"),
        arguments.choice(side, "side", ("left", "right")) == "right",
        arguments.flag(unit_diagonal, "unit_diagonal"),
    )


def solve_triangular(
    a: Any,
    b: Any,
    *,
    lower: bool,
    trans: bool = False,
    side: Side = "left",
    unit_diagonal: bool = False,
) -> Array:
    """Solve ``a @ x = b``, or with ``side="right"`` ``x @ a = b``, for a triangular `a`.

    `lower` says which triangle of `a` is read. It has no default, since the wrong one gives a wrong
    answer and no error. `trans` puts ``a.T`` in the place of `a`, and `unit_diagonal` reads its
    diagonal as ones.
    """
    operands, options = together(a, b), _options(lower, trans, side, unit_diagonal)
    return with_subnormals(
        _core.solve_triangular, operands, *options, reads_triangle=True, is_on_right=side == "right"
    )[0]


def trmm(
    a: Any,
    b: Any,
    *,
    lower: bool,
    trans: bool = False,
    side: Side = "left",
    unit_diagonal: bool = False,
    alpha: float = 1.0,
) -> Array:
    """Compute ``alpha * a @ b``, or with ``side="right"`` ``alpha * b @ a``, for a triangular `a`.

    The options are those of `solve_triangular`. A NaN or an infinity reaches only the entries whose
    sums hold it.
    """
    a, b = together(a, b)
    options = _options(lower, trans, side, unit_diagonal)
    return _core.multiply_triangular(a, b, *options, arguments.number(alpha, "alpha"))[0]


def _with_triangle(routine: Callable[..., Results], operands: list[Array], upper: bool) -> Array:
    is_upper = arguments.flag(upper, "upper")
    return with_subnormals(routine, operands, is_upper, reads_triangle=True)[0]


def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    """Factor a positive definite matrix as ``L @ L.T``, and give L, or with `upper` its transpose.

    Only the same triangle of `a` is read.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `a` is not positive definite, naming the pivot, or holds NaN or an infinity.
    """
    return _with_triangle(_core.cholesky, together(a), upper)


def cho_solve(a: Any, b: Any, *, upper: bool = False) -> Array:
    """Solve ``A @ x = b``, given ``a = cholesky(A, upper=upper)``."""
    return _with_triangle(_core.cho_solve, together(a, b), upper)


def cho_inverse(a: Any, *, upper: bool = False) -> Array:
    """Invert A, given ``a = cholesky(A, upper=upper)``. The result is exactly symmetric."""
    return _with_triangle(_core.cho_inverse, together(a), upper)
