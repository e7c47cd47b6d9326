"""The limits on a formula from a file that was loaded without ``trust=True``.

`unsafe_part` checks, at loading, that an expression calls only standard transforms. `check_call`
checks, at each call, that the call's time and memory are bounded by the size of its arguments.
"""

import ast
import math
import operator
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpustat._formula import arithmetic, splines, transforms
from gpustat._formula.arithmetic import Function

MAX_CHARACTERS = 4096  # of an expression
MAX_CONTRAST_LEVELS = 2048  # all contrasts but Treatment and Sum need a square matrix of this order
_MAX_OPTION_SIZES = {"df": 256, "degree": 32, "knots": 320, "decimals": 400}

_NUMPY = {"where", "clip", "round", "digitize", "isin", "pi", "e", "inf", "nan"}
_NUMPY_OPTIONS = {"a_min", "a_max", "min", "max", "decimals", "bins", "right", "invert"}
_CONTRASTS = {"treatment", "SAS", "sum", "helmert", "diff", "poly", "custom"}
_ALLOWED_NODES: tuple[type[ast.AST], ...] = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.Dict, ast.Constant),
    *(ast.Call, ast.keyword, ast.Load, *arithmetic.OPERATORS),
)
# The operators that may be applied to text as well as to numbers.
_ON_ANY_TYPE = (*("add", "eq", "ne", "lt", "le", "gt", "ge"), *("equal", "not_equal"))


class UntrustedError(ValueError):
    """An expression asks for more than a file may without trust."""

    def __init__(self, excess: str) -> None:
        super().__init__(
            f"{excess}, which is more than a file may ask for. If you trust it, load it with "
            "trust=True"
        )


def _is_standard(node: ast.AST, shadowed: Container[str]) -> bool:
    """Say whether a node names a standard function or constant. `shadowed` names are variables."""
    match node:
        case ast.Name(id=name):
            return name in transforms.STANDARD and name not in ("np", "contr")
        case ast.Attribute(value=ast.Name(id="np"), attr=name) if "np" not in shadowed:
            function = vars(np).get(name)
            return name in _NUMPY or (isinstance(function, np.ufunc) and function.signature is None)
        case ast.Attribute(value=ast.Name(id="contr"), attr=name) if "contr" not in shadowed:
            return name in _CONTRASTS
    return False


def unsafe_part(tree: ast.expr, variables: Container[str]) -> str | None:
    """Give the first part that is more than arithmetic and standard transforms of `variables`."""
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.Name(id=name) if name in variables:
                continue
            case _ if _is_standard(node, variables):
                continue
            case ast.Call(func=function) if not _is_standard(function, variables):
                return ast.unparse(function)
            case ast.BinOp(op=ast.MatMult()) | ast.Compare(ops=[_, _, *_]):
                return ast.unparse(node)
            case ast.Dict(keys=keys) if None in keys:
                return ast.unparse(node)
            case ast.keyword(arg=None):
                return ast.unparse(node)
            case _ if not isinstance(node, _ALLOWED_NODES):
                return ast.unparse(node) or type(node).__name__
        pending.extend(ast.iter_child_nodes(node))
    return None


def _check_option_sizes(
    function: Function, values: Sequence[Any], options: Mapping[str, Any]
) -> None:
    """Refuse an option that is too large, such as a degree, or a transform with no saved state."""
    positional_names = {transforms.poly: ["degree"], np.round: ["decimals"]}.get(
        function, ["df", "knots"]
    )
    positional_names = (
        [*positional_names, "degree"] if function is splines.b_spline else positional_names
    )
    named = [*zip(positional_names, values[1:], strict=False), *options.items()]
    for name, value in [*named, *options.get("_state", {}).items()]:
        if name in _MAX_OPTION_SIZES and value is not None:
            size = np.size(value) if name == "knots" else np.max(np.abs(value))
            if size > _MAX_OPTION_SIZES[name]:
                raise UntrustedError(f"it has {name} of {size}")
    state = options.get("_state")
    if function is not np.round and not (state or function is transforms.poly):
        raise UntrustedError("it would learn from the new rows")


def check_call(function: Function, values: Sequence[Any], options: Mapping[str, Any]) -> None:
    """Refuse a call whose time or memory could outgrow those of its arguments."""
    name = getattr(function, "__name__", "")
    if function is np.round or transforms.is_stateful(function):
        _check_option_sizes(function, values, options)
    is_numpy = function in (np.where, np.clip, np.round, np.digitize, np.isin)
    if is_numpy and (unknown := options.keys() - _NUMPY_OPTIONS):
        raise UntrustedError(f"it gives {name} the option {unknown.pop()}")
    if isinstance(function, np.ufunc) and options:
        if options.keys() != {"dtype"} or np.dtype(options["dtype"]).kind not in "biuf":
            raise UntrustedError(f"it gives {name} the options {list(options)}")
        options = {}
    if function in (np.digitize, np.isin):
        if any(isinstance(operand, pd.Series | pd.DataFrame) for operand in values[1:]):
            raise UntrustedError(f"it gives {name} a column to search")
        return
    is_operator = isinstance(function, np.ufunc) or function in arithmetic.OPERATORS.values()
    if not (is_numpy or is_operator):
        return
    operands = [*values, *options.values()]
    shapes = [np.shape(operand) for operand in operands]
    if math.prod(np.broadcast_shapes(*shapes)) > max(map(math.prod, shapes), default=1):
        raise UntrustedError(f"its {name} crosses arrays of shapes {shapes}")
    if function is np.where:
        if max(np.asarray(operand).itemsize for operand in operands) > 4 * MAX_CHARACTERS:
            raise UntrustedError("it repeats a long text")
    elif is_operator and name not in _ON_ANY_TYPE and not all(map(_is_quantity, operands)):
        raise UntrustedError(f"its {name} works on what is not numbers")
    elif function is operator.add and any(_is_long(operand) for operand in operands):
        raise UntrustedError("it repeats a long text")


def _is_quantity(value: Any) -> bool:
    """Say whether a value is numbers or times. Python's own sequences repeat when multiplied."""
    code = getattr(getattr(value, "dtype", None), "kind", arithmetic.dtype_kind(value))
    return code in "biufmM" or (hasattr(value, "to_numpy") and np.ndim(value) == 0)


def _is_long(value: object) -> bool:
    return isinstance(value, str | bytes | list | tuple) and len(repr(value)) > MAX_CHARACTERS
