"""Evaluating an expression on a table, one node at a time.

Going node by node lets three things be tracked that ``eval`` would lose: which rows are missing,
since a comparison turns NaN into False; which parts summarise the table, and so must be kept as
constants; and where integers would wrap.
"""

import ast
import builtins
import datetime
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula import arithmetic, expressions, kinds, missing, transforms
from gpustat._formula.alignment import Alignment
from gpustat._formula.arithmetic import Function
from gpustat._formula.missing import Gaps

Check = Callable[[Function, Sequence[Any], Mapping[str, Any]], None]

_QUANTILES = {"quantile", "percentile", "nanquantile", "nanpercentile"}
_COUNTING_METHODS = {"add", "sub", "subtract", "radd", "rsub", "pow", "diff", "dot"}
_SCALARS = (bool, int, float, str, np.generic, datetime.date, datetime.timedelta)


@dataclass(frozen=True)
class Result:
    """The value of a node."""

    value: Any
    gaps: Gaps = None  # the rows in which it is missing, whatever the value holds there
    is_constant: bool = False  # it is one value or a few quantiles, or was made from such


def _unpacks(nodes: Sequence[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def _is_matrix(value: Any) -> bool:
    return getattr(value, "ndim", None) == 2


def _list(*items: Any) -> list[Any]:
    return list(items)


def _tuple(*items: Any) -> tuple[Any, ...]:
    return items


def _dict(*items: Any) -> dict[Any, Any]:
    return dict(zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True))


def _with_numpy_types(value: Any) -> Any:
    """Give nullable or boxed numbers a NumPy type. A missing boolean becomes False."""
    is_boxed = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    column = pd.Series(value, dtype=object) if is_boxed else value
    if not isinstance(column, pd.Series) or isinstance(column.dtype, pd.CategoricalDtype):
        return value
    if arithmetic.type_code(column) != "O":
        return value
    if (name := kinds.kind_name(column)) not in kinds.NUMERIC:
        return value
    column = kinds.conform(column, kinds.Kind(name))
    column = column.fillna(False).astype(bool) if name == "boolean" else column
    return column.to_numpy() if is_boxed else column


@dataclass
class Evaluator:
    """Evaluates expressions on some columns, and notes what they learn from them."""

    columns: Mapping[str, "pd.Series[Any]"]
    rows: Alignment
    context: Mapping[str, Any]
    checks: Sequence[Check] = ()  # see each call before it is made, and may refuse it
    constants: dict[ast.AST, Any] = field(default_factory=dict)
    summaries: set[ast.AST] = field(default_factory=set)  # the constants that come from rows
    states: dict[ast.AST, transforms.State] = field(default_factory=dict)

    def _gaps_in(self, value: Any) -> Gaps:
        if not self.rows.has_rows(value) or self.rows.is_labelled_otherwise(value):
            return None
        if isinstance(value, pd.DataFrame):  # only the columns that are taken from it count
            return None
        if arithmetic.type_code(value) in "biu":
            return None
        cells = np.asarray(pd.isna(value))
        gaps = np.asarray(cells.any(axis=tuple(range(1, cells.ndim))))
        return gaps if gaps.shape == (len(self.rows.index),) and gaps.any() else None

    def _hides(self, gaps: NDArray[np.bool_], value: Any) -> bool:
        """Say whether a value is a column that holds something in any of the gaps."""
        is_in_order = self.rows.has_rows(value) and not self.rows.is_labelled_otherwise(value)
        return is_in_order and value.ndim == 1 and not np.asarray(pd.isna(value))[gaps].all()

    def _unfilled(self, gaps: Gaps, function: Function, arguments: list[Any], value: Any) -> Gaps:
        """Give those of its arguments' gaps that a function's value does not fill."""
        if gaps is None or not self._hides(gaps, value):
            return gaps
        return gaps & ~missing.filled(function, arguments, value)

    def _masked(self, result: Result) -> Any:
        """Give a value that itself shows its gaps."""
        value, gaps = transforms.unwrapped(result.value), result.gaps
        if gaps is None or not self._hides(gaps, value):
            return value
        column = value if isinstance(value, pd.Series) else pd.Series(value, self.rows.index)
        return missing.shown(column, gaps)

    def _result(self, node: ast.AST, value: Any, parts: Sequence[Result], gaps: Gaps) -> Result:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, _SCALARS):
            if not isinstance(node, ast.Name) and any(expressions.free_names(node)):
                self.constants[node] = value
                self.summaries |= {node for part in parts if self.rows.has_rows(part.value)}
            return Result(value, None, True)
        if not self.rows.has_rows(value):
            is_column = all(part.is_constant or np.ndim(part.value) == 1 for part in parts)
            if expressions.function_name(node) in _QUANTILES and is_column:
                self.constants[node] = np.array(value)
                self.summaries.add(node)
                return Result(value, None, True)
            if parts and all(part.is_constant for part in parts):
                is_learnt = any(np.ndim(self.constants.get(each, 0)) for each in ast.walk(node))
                if is_learnt and isinstance(value, np.ndarray | list):
                    self.constants[node] = value
                return Result(value, None, True)
        gaps = missing.union([gaps, self._gaps_in(transforms.unwrapped(value))])
        return Result(_with_numpy_types(value), gaps)

    def evaluate(self, node: ast.expr, widens: bool = True) -> Result:
        """Give a node's value.

        While `widens` holds, narrow floats are computed with in float64. It ends at anything that
        has steps, such as a comparison, which must see the values that the table's own type gives.
        """
        match node:
            case ast.Constant(value):
                return Result(value, None, True)
            case ast.Name(name):
                return self._result(node, self._look_up(name, self.columns), (), None)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                operands = [left, right]
            case ast.UnaryOp(op, operand):
                operands = [operand]
            case ast.Call():
                return self._call(node, widens)
            case _:
                return self._other(node)
        if (function := arithmetic.OPERATORS.get(type(op))) is None:
            return self._other(node)
        return self._operate(node, function, operands, widens)

    def _look_up(self, name: str, columns: Mapping[str, Any]) -> Any:
        for known in (columns, self.context, transforms.STANDARD, vars(builtins)):
            if name in known:
                return known[name]
        raise NameError(f"{name!r} is not defined")

    def _other(self, node: ast.expr) -> Result:
        """Evaluate a node that needs no rule. Python itself runs any that binds or unpacks."""
        make: Callable[..., Any]
        children: Sequence[ast.expr]
        match node:
            case ast.Attribute(owner, attribute):
                make, children = operator.attrgetter(attribute), [owner]
            case ast.Subscript(owner, key):
                make, children = operator.getitem, [owner, key]
            case ast.Slice(lower, upper, step):
                make, children = slice, [end or ast.Constant(None) for end in (lower, upper, step)]
            case ast.List(children) | ast.Tuple(children) if not _unpacks(children):
                make = _list if isinstance(node, ast.List) else _tuple
            case ast.Dict(keys, values) if None not in keys:
                make, children = _dict, [*filter(None, keys), *values]
            case _:
                return self._run_whole(node)
        parts = [self.evaluate(child, False) for child in children]
        value = make(*(transforms.unwrapped(part.value) for part in parts))
        is_selection = isinstance(node, ast.Attribute | ast.Subscript)
        inherited = parts[1:] if is_selection and _is_matrix(parts[0].value) else parts
        return self._result(node, value, parts, missing.union([part.gaps for part in inherited]))

    def _run_whole(self, node: ast.expr) -> Result:
        names = {
            name: self._look_up(name, {} if is_called else self.columns)
            for name, is_called in expressions.free_names(node)
        }
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")
        read = [name for name in expressions.values_read(node) if name in self.columns]
        columns = [self.columns[name] for name in read]

        def run(*own: Any) -> Any:
            value = eval(code, names | dict(zip(read, own, strict=True)))
            is_listed = read and isinstance(value, list) and len(value) == len(self.rows.index)
            return _with_numpy_types(pd.Series(value, self.rows.index)) if is_listed else value

        value, gaps = arithmetic.call(run, columns), missing.union(map(self._gaps_in, columns))
        return self._result(node, value, (), self._unfilled(gaps, run, columns, value))

    def _operate(
        self, node: ast.expr, function: Function, operands: Sequence[ast.expr], widens: bool
    ) -> Result:
        """Apply an operator or a ufunc."""
        widens = widens and arithmetic.is_continuous(function)
        parts = [self.evaluate(operand, widens) for operand in operands]
        handles_gaps = function.__name__ in missing.HANDLES_GAPS
        values = [
            self.rows.aligned(
                self._masked(part) if handles_gaps else transforms.unwrapped(part.value)
            )
            for part in parts
        ]
        for check in self.checks:
            check(function, values, {})
        value = arithmetic.apply(function, values, widens)
        gaps = None if handles_gaps else missing.union([part.gaps for part in parts])
        is_logical = function in (operator.and_, operator.or_, np.logical_and, np.logical_or)
        if gaps is not None and is_logical and set(map(arithmetic.type_code, values)) == {"b"}:
            decisive = function in (operator.or_, np.logical_or)  # as TRUE | NA is TRUE in R
            for part, own in zip(parts, values, strict=True):
                is_known = True if part.gaps is None else ~part.gaps
                gaps = gaps & ~((np.asarray(own) == decisive) & is_known)
        return self._result(node, value, parts, gaps)

    def _callee(self, node: ast.Call) -> tuple[Function, list[Result]]:
        """Give the function. A column's method takes the column, which is given too, first."""
        if isinstance(node.func, ast.Name):
            return self._look_up(node.func.id, {}), []
        if not isinstance(node.func, ast.Attribute):
            callee = self.evaluate(node.func, False)
            return lambda function, /, *rest, **options: function(*rest, **options), [callee]
        owner, method = self.evaluate(node.func.value, False), node.func.attr
        if isinstance(owner.value, type(np) | type):
            return getattr(owner.value, method), []

        def call(value: Any, /, *rest: Any, **options: Any) -> Any:
            if method in _COUNTING_METHODS:
                value = arithmetic.as_number(value)
            return getattr(value, method)(*rest, **options)

        return call, [owner]

    def _call(self, node: ast.Call, widens: bool) -> Result:
        function, owners = self._callee(node)
        if isinstance(function, np.ufunc) and _unpacks(node.args):
            return self._run_whole(node)
        if isinstance(function, np.ufunc):
            if len(node.args) != function.nin or "out" in {each.arg for each in node.keywords}:
                raise TypeError(f"{function.__name__} takes {function.nin} values, and no output")
            if not node.keywords:
                return self._operate(node, function, node.args, widens)
        widens = widens and any(function is each for each in transforms.CONTINUOUS)
        arguments: list[Result] = []
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                result = self.evaluate(argument.value, False)
                arguments += [replace(result, value=value) for value in result.value]
            else:
                arguments.append(self.evaluate(argument, widens))
        options: dict[str, Result] = {}
        for each in node.keywords:
            result = self.evaluate(each.value, False)
            if each.arg is None:
                options |= {key: Result(value, result.gaps) for key, value in result.value.items()}
            else:
                options[each.arg] = result
        return self._apply(node, function, owners, arguments, options)

    def _apply(
        self,
        node: ast.Call,
        function: Function,
        owners: list[Result],
        arguments: list[Result],
        options: dict[str, Result],
    ) -> Result:
        name, parts = expressions.function_name(node), [*owners, *arguments, *options.values()]
        if function is transforms.identity and len(parts) == 1:
            return parts[0]
        is_ours = any(function is each for each in transforms.STANDARD.values())
        # These need a plain boolean or integer, and their results inherit its gaps.
        plain = owners if name == "astype" else []
        plain = arguments[:1] if name in missing.SELECTS or name == "C" else plain
        values = [
            transforms.unwrapped(part.value)
            if any(part is p for p in plain)
            else self._masked(part)
            for part in [*owners, *arguments]
        ]
        if name != "lag" and (is_ours or function in (np.where, np.clip)):
            values = [self.rows.aligned(value) for value in values]
        given = {key: self._masked(part) for key, part in options.items()}
        if transforms.is_stateful(function) and "_state" not in given:
            given["_state"] = self.states[node] = {}
        for check in self.checks:
            check(function, values, given)

        def by_position(*own: Any) -> Any:
            return function(
                *own[: len(values)], **dict(zip(given, own[len(values) :], strict=True))
            )

        flat = [*values, *given.values()]
        is_known = is_ours or name in ("astype", "lag") or "_state" in given
        counting = by_position if is_known else lambda *own: arithmetic.call(by_position, own)
        value = counting(*flat)
        if not is_known:
            value = self.rows.relabelled(counting, flat, value)
        if not owners:  # a method such as to_numpy asks for positions
            self.rows.check_result(counting, flat, value)
        if name in missing.HANDLES_GAPS or name in missing.SELECTS:
            inherited = arguments[:1] if name in missing.SELECTS else []
            return self._result(node, value, parts, missing.union(own.gaps for own in inherited))
        gaps = missing.union(part.gaps for part in parts)
        if not is_known:
            gaps = self._unfilled(gaps, by_position, flat, value)
        return self._result(node, value, parts, gaps)
