"""Arithmetic in which booleans count as 0 and 1, and integers never overflow."""

import ast
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gpustat._formula import nested

Function = Callable[..., Any]

OPERATORS: dict[type[ast.AST], Function] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}

# Operators and ufuncs are classified by their __name__.
_LOGICAL = {
    *("and_", "or_", "invert", "eq", "ne", "lt", "le", "gt", "ge"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "isnan", "isinf", "isfinite"),
}
_DISCONTINUOUS = {
    *("floordiv", "mod", "floor_divide", "remainder", "fmod", "divmod", "modf"),
    *("floor", "ceil", "rint", "trunc", "sign", "signbit", "heaviside"),
}
# These already treat booleans as 0 and 1. Their result stays boolean, so that ~ can negate it.
_RIGHT_ON_BOOLEANS = {"mul", "multiply", "maximum", "minimum", "fmax", "fmin"}
_MAY_OVERFLOW = {
    *("add", "sub", "mul", "pow", "neg", "matmul", "lshift", "floordiv", "mod"),
    *("subtract", "multiply", "power", "square", "negative", "left_shift", "lcm"),
    *("floor_divide", "remainder", "fmod"),
}
# How to estimate the size of a result, for the functions that NumPy has only for integers.
_FLOAT_EQUIVALENTS: dict[str, Function] = {
    "lshift": lambda value, bits: value * 2.0**bits,
    "left_shift": lambda value, bits: value * 2.0**bits,
    "lcm": operator.mul,  # an upper bound
}
_MAX_SAFE_INTEGER = 2.0**63 * (1 - 2.0**-40)  # so that a float's rounding cannot hide an overflow


def dtype_kind(value: object) -> str:
    """Give NumPy's ``dtype.kind`` for a number or an array, and "O" for anything else."""
    if isinstance(value, bool | int | float):
        return "b" if isinstance(value, bool) else "i" if isinstance(value, int) else "f"
    dtype = getattr(value, "dtype", None)
    return dtype.kind if isinstance(dtype, np.dtype) else "O"


def as_float(value: Any) -> Any:
    """Give a number or a numeric array in float64, and anything else as it is."""
    if dtype_kind(value) not in "biuf":
        return value
    return np.float64(value) if np.ndim(value) == 0 else value.astype(np.float64)


def as_number(value: Any) -> Any:
    """Give booleans and integers as int64, or as floats if they are too large for that."""
    if dtype_kind(value) not in "biu":
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else as_float(value)
    exceeds_int64 = value.dtype == np.uint64 and (value >= 2**63).any()
    return value.astype(np.float64 if exceeds_int64 else np.int64)


def is_continuous(function: Function) -> bool:
    """Say whether an operator or a ufunc is continuous, so that rounding cannot make it jump."""
    return function.__name__ not in _LOGICAL | _DISCONTINUOUS


def apply(function: Function, operands: Sequence[Any], promotes: bool) -> Any:
    """Apply an operator or a ufunc, in floats if integers would overflow.

    `promotes` asks for float64 in place of narrower floats.
    """
    name, kinds = function.__name__, set(map(dtype_kind, operands))
    if name in _LOGICAL or (kinds == {"b"} and name in _RIGHT_ON_BOOLEANS):
        return function(*operands)
    numbers = [as_number(operand) for operand in operands]
    if promotes:
        numbers = [
            as_float(operand) if dtype_kind(operand) == "f" else operand for operand in numbers
        ]
    if name == "reciprocal":
        return function(as_float(numbers[0]))
    if name in _MAY_OVERFLOW and set(map(dtype_kind, numbers)) == {"i"}:
        estimate = _FLOAT_EQUIVALENTS.get(name, function)(*map(as_float, numbers))
        is_fraction = name in ("pow", "power") and np.any(numbers[1] < 0)
        if is_fraction or not np.all(np.abs(estimate) < _MAX_SAFE_INTEGER):
            return estimate
    return function(*numbers)


def _is_integer_column(value: Any) -> bool:
    """Say whether a value is an array of integers or booleans."""
    return dtype_kind(value) in "biu" and np.ndim(value) > 0


def _with_integers_as(arguments: Sequence[Any], dtype: type) -> Any:
    return nested.map_leaves(
        lambda leaf: leaf.astype(dtype) if _is_integer_column(leaf) else leaf, arguments
    )


def _is_numeric(value: Any) -> bool:
    is_array = hasattr(value, "__array__") or isinstance(value, int | float | list)
    return is_array and np.asarray(value).dtype.kind in "biuf"


def _agree(first: Any, second: Any) -> bool:
    first, second = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True)


def call(function: Function, arguments: Sequence[Any]) -> Any:
    """Call an unknown function, inside which integers might overflow or True + True be True.

    The function is called a second time, with integer and boolean columns converted to floats. If
    the two results differ, a third call with Python's unbounded integers decides. When that
    confirms the first result, the function really depends on the type, as one that counts digits
    does. Otherwise the result for floats is returned.
    """
    columns = list(filter(_is_integer_column, nested.leaves(arguments)))
    if not columns or any(np.any(abs(column) > 2**53) for column in columns):
        return function(*arguments)
    try:
        result = function(*arguments)
    except (ValueError, TypeError, OverflowError):  # such as an integer to a negative power
        return function(*_with_integers_as(arguments, np.float64))
    if not _is_numeric(result):
        return result
    try:
        float_result = function(*_with_integers_as(arguments, np.float64))
        if np.shape(float_result) != np.shape(result) or _agree(result, float_result):
            return result
    except Exception:  # the function needs integers, perhaps as indices
        return result
    with suppress(Exception):  # NumPy's functions refuse objects
        if _agree(result, function(*_with_integers_as(arguments, object))):
            return result
    return float_result
