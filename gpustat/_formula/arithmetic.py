"""Arithmetic in which booleans and integers are numbers, and never wrap."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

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

_LOGICAL = {
    *("and_", "or_", "invert", "eq", "ne", "lt", "le", "gt", "ge"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "isnan", "isinf", "isfinite"),
}
_STEPPED = {
    *("floordiv", "mod", "floor_divide", "remainder", "fmod", "divmod", "modf"),
    *("floor", "ceil", "rint", "trunc", "sign", "signbit", "heaviside"),
}
# On booleans alone these give the right number as a boolean, which ~ can then negate.
_RIGHT_ON_BOOLEANS = {"mul", "multiply", "maximum", "minimum", "fmax", "fmin"}
_GROWING = {
    *("add", "sub", "mul", "pow", "neg", "matmul", "lshift", "floordiv", "mod"),
    *("subtract", "multiply", "power", "square", "negative", "left_shift", "lcm"),
    *("floor_divide", "remainder", "fmod"),
}
_FOR_FLOATS: dict[str, Function] = {
    "lshift": lambda value, bits: value * 2.0**bits,
    "left_shift": lambda value, bits: value * 2.0**bits,
    "lcm": operator.mul,  # a bound
}
_SAFE_INTEGER = 2.0**63 * (1 - 2.0**-40)  # so that a float's rounding cannot hide an overflow


def type_code(value: Any) -> str:
    """Give NumPy's letter for the type of a number or an array, and "O" for anything else."""
    if isinstance(value, bool | int | float):
        return "b" if isinstance(value, bool) else "i" if isinstance(value, int) else "f"
    dtype = getattr(value, "dtype", None)
    return dtype.kind if isinstance(dtype, np.dtype) else "O"


def as_float(value: Any) -> Any:
    """Give a number or a numeric array in float64, and anything else as it is."""
    if type_code(value) not in "biuf":
        return value
    return np.float64(value) if np.ndim(value) == 0 else value.astype(np.float64)


def as_number(value: Any) -> Any:
    """Give booleans and integers as int64, or as floats if they are too large for that."""
    if type_code(value) not in "biu":
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else as_float(value)
    is_vast = value.dtype == np.uint64 and (value >= 2**63).any()
    return value.astype(np.float64 if is_vast else np.int64)


def is_continuous(function: Function) -> bool:
    """Say whether an operator or a ufunc has no steps, at which rounding would change a result."""
    return function.__name__ not in _LOGICAL | _STEPPED


def apply(function: Function, operands: Sequence[Any], widens: bool) -> Any:
    """Apply an operator or a ufunc. `widens` asks for float64 in place of narrower floats."""
    name, codes = function.__name__, set(map(type_code, operands))
    if name in _LOGICAL or (codes == {"b"} and name in _RIGHT_ON_BOOLEANS):
        return function(*operands)
    numbers = [as_number(each) for each in operands]
    if widens:
        numbers = [as_float(each) if type_code(each) == "f" else each for each in numbers]
    if name == "reciprocal":
        return function(as_float(numbers[0]))
    if name in _GROWING and set(map(type_code, numbers)) == {"i"}:
        estimate = _FOR_FLOATS.get(name, function)(*map(as_float, numbers))
        is_fraction = name in ("pow", "power") and np.any(numbers[1] < 0)
        if is_fraction or not np.all(np.abs(estimate) < _SAFE_INTEGER):
            return estimate
    return function(*numbers)


def _is_whole_column(value: Any) -> bool:
    return type_code(value) in "biu" and np.ndim(value) > 0


def _whole_columns(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _whole_columns(value)
        elif _is_whole_column(value):
            yield value


def _retyped(value: Any, dtype: type) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_retyped(each, dtype) for each in value)
    return value.astype(dtype) if _is_whole_column(value) else value


def _is_numeric(value: Any) -> bool:
    is_array = hasattr(value, "__array__") or isinstance(value, int | float | list)
    return is_array and np.asarray(value).dtype.kind in "biuf"


def _agree(one: Any, other: Any) -> bool:
    one, other = np.asarray(one, np.float64), np.asarray(other, np.float64)
    return np.allclose(one, other, rtol=1e-6, atol=0, equal_nan=True)


def call(function: Function, arguments: Sequence[Any]) -> Any:
    """Call any other function, in whose own arithmetic integers might wrap and booleans saturate.

    It is also called with the floats of such columns. If that answer differs it is taken, unless
    Python's integers, which never wrap, confirm the first: the function may be counting digits.
    """
    columns = list(_whole_columns(arguments))
    if not columns or any(np.any(abs(column) > 2**53) for column in columns):
        return function(*arguments)
    try:
        exact = function(*arguments)
    except (ValueError, TypeError, OverflowError):  # such as an integer to a negative power
        return function(*_retyped(list(arguments), np.float64))
    if not _is_numeric(exact):
        return exact
    try:
        estimate = function(*_retyped(list(arguments), np.float64))
        if np.shape(estimate) != np.shape(exact) or _agree(exact, estimate):
            return exact
    except Exception:  # it needs integers, as an index does
        return exact
    with suppress(Exception):  # NumPy's functions refuse objects
        if _agree(exact, function(*_retyped(list(arguments), object))):
            return exact
    return estimate
