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
from numpy.typing import NDArray

from gpustat._formula import arithmetic, expressions, kinds, transforms
from gpustat._formula.arithmetic import Function
from gpustat._late import pd

Gaps = NDArray[np.bool_] | None
Check = Callable[[Function, Sequence[Any], Mapping[str, Any]], None]

# A function's result is missing wherever an argument is, unless it is one of these. They fill
# gaps, test for them, or move values between rows.
_HANDLES_GAPS = {
    *("fillna", "ffill", "bfill", "interpolate", "combine_first", "replace", "nan_to_num"),
    *("isna", "notna", "isnull", "notnull", "isnan", "isfinite", "isnat", "fmax", "fmin"),
    *("nansum", "nanmean", "nanmax", "nanmin", "nancumsum"),
    *("lag", "shift", "roll", "groupby", "rolling", "expanding", "ewm"),
}
_SELECTS = {"where", "mask", "select"}  # missing where the condition or the chosen value is
_QUANTILES = {"quantile", "percentile", "nanquantile", "nanpercentile"}
_COUNTING_METHODS = {"add", "sub", "subtract", "radd", "rsub", "pow", "diff", "dot"}
_SCALARS = (bool, int, float, str, np.generic, datetime.date, datetime.timedelta)


@dataclass(frozen=True)
class Result:
    """The value of a node."""

    value: Any
    gaps: Gaps = None  # the rows in which it is missing, whatever the value holds there
    is_constant: bool = False  # it is one value or a few quantiles, or was made from such


def _union(masks: Sequence[Gaps]) -> Gaps:
    marked = [mask for mask in masks if mask is not None]
    return np.logical_or.reduce(marked) if marked else None


def _unpacks(nodes: Sequence[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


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


def _with_stand_in(value: Any, number: float) -> Any:
    """Fill a column's gaps with a number, or if it holds labels with that number's text."""
    if not isinstance(value, pd.Series) or not value.hasnans:
        return value
    if value.dtype.kind == "f":
        return value.fillna(number)
    return value.astype(object).where(value.notna(), str(number))


@dataclass
class Evaluator:
    """Evaluates expressions on some columns, and notes what they learn from them."""

    columns: Mapping[str, "pd.Series[Any]"]
    index: "pd.Index[Any]"
    context: Mapping[str, Any]
    checks: Sequence[Check] = ()  # see each call before it is made, and may refuse it
    constants: dict[ast.AST, Any] = field(default_factory=dict)
    states: dict[ast.AST, transforms.State] = field(default_factory=dict)

    def has_rows(self, value: Any) -> bool:
        """Say whether a value is as long as the table."""
        shape = getattr(value, "shape", None)
        return isinstance(shape, tuple) and shape[:1] == (len(self.index),)

    def aligned(self, value: Any) -> Any:
        """Put a pandas object that has the table's labels into the table's order."""
        if self._is_labelled_otherwise(value) and self._has_same_labels(value):
            return value.reindex(self.index)
        return value

    def _is_labelled_otherwise(self, value: Any) -> bool:
        is_pandas = isinstance(value, pd.Series | pd.DataFrame)
        return is_pandas and self.has_rows(value) and not value.index.equals(self.index)

    def _has_same_labels(self, value: Any) -> bool:
        return bool(self.index.is_unique and self.index.isin(value.index).all())

    def _gaps_in(self, value: Any) -> Gaps:
        if not self.has_rows(value) or self._is_labelled_otherwise(value):
            return None
        if arithmetic.type_code(value) in "biu":
            return None
        cells = np.asarray(pd.isna(value))
        gaps = np.asarray(cells.any(axis=tuple(range(1, cells.ndim))))
        return gaps if gaps.shape == (len(self.index),) and gaps.any() else None

    def _masked(self, result: Result) -> Any:
        """Give a value that itself shows its gaps."""
        value, gaps = transforms.unwrapped(result.value), result.gaps
        if gaps is None or not self.has_rows(value) or value.ndim != 1:
            return value
        if self._is_labelled_otherwise(value) or np.asarray(pd.isna(value))[gaps].all():
            return value
        column = value if isinstance(value, pd.Series) else pd.Series(value, self.index)
        return (column.astype("boolean") if column.dtype == bool else column).mask(gaps)

    def _result(self, node: ast.AST, value: Any, parts: Sequence[Result], gaps: Gaps) -> Result:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, _SCALARS):
            if not isinstance(node, ast.Name) and any(expressions.free_names(node)):
                self.constants[node] = value
            return Result(value, None, True)
        if not self.has_rows(value):
            is_column = all(part.is_constant or np.ndim(part.value) == 1 for part in parts)
            if expressions.function_name(node) in _QUANTILES and is_column:
                self.constants[node] = np.array(value)
                return Result(value, None, True)
            if parts and all(part.is_constant for part in parts):
                is_learnt = any(np.ndim(self.constants.get(each, 0)) for each in ast.walk(node))
                if is_learnt and isinstance(value, np.ndarray | list):
                    self.constants[node] = value
                return Result(value, None, True)
        gaps = _union([gaps, self._gaps_in(transforms.unwrapped(value))])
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
        return self._result(node, value, parts, _union([part.gaps for part in parts]))

    def _run_whole(self, node: ast.expr) -> Result:
        names = {
            name: self._look_up(name, {} if is_called else self.columns)
            for name, is_called in expressions.free_names(node)
        }
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")
        gaps = [self._gaps_in(self.columns[name]) for name in names if name in self.columns]
        return self._result(node, eval(code, names), (), _union(gaps))

    def _operate(
        self, node: ast.expr, function: Function, operands: Sequence[ast.expr], widens: bool
    ) -> Result:
        """Apply an operator or a ufunc."""
        widens = widens and arithmetic.is_continuous(function)
        parts = [self.evaluate(operand, widens) for operand in operands]
        handles_gaps = function.__name__ in _HANDLES_GAPS
        values = [
            self.aligned(self._masked(part) if handles_gaps else transforms.unwrapped(part.value))
            for part in parts
        ]
        for check in self.checks:
            check(function, values, {})
        value = arithmetic.apply(function, values, widens)
        gaps = None if handles_gaps else _union([part.gaps for part in parts])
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
            if len(node.args) != function.nin or node.keywords:
                raise TypeError(f"{function.__name__} takes {function.nin} values, and no options")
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
        plain = arguments[:1] if name in _SELECTS or name == "C" else owners * (name == "astype")
        values = [
            transforms.unwrapped(part.value)
            if any(part is p for p in plain)
            else self._masked(part)
            for part in [*owners, *arguments]
        ]
        if name != "lag" and (is_ours or function in (np.where, np.clip)):
            values = [self.aligned(value) for value in values]
        given = {key: self._masked(part) for key, part in options.items()}
        if transforms.is_stateful(function) and "_state" not in given:
            given["_state"] = self.states[node] = {}
        for check in self.checks:
            check(function, values, given)
        if is_ours or name in ("astype", "lag") or "_state" in given:
            value = function(*values, **given)
        else:
            value = self._labelled_as_the_table(lambda *own: function(*own, **given), values)
        inherited = [] if name in _HANDLES_GAPS else arguments[:1] if name in _SELECTS else parts
        gaps = _union([part.gaps for part in inherited])
        if gaps is not None and not owners and name in self.context and "_state" not in given:
            gaps = gaps & ~self._filled(lambda *own: function(*own, **given), values, value)
        return self._result(node, value, parts, gaps)

    def _filled(self, function: Function, values: Sequence[Any], value: Any) -> NDArray[np.bool_]:
        """Mark the rows in which a user's function tells a missing value from any other.

        A comparison does not: it treats NaN as it does one of the infinities, or a new label. So
        its False is still a gap, while what `fillna` gives is not.
        """
        is_filled = np.full(len(self.index), self.has_rows(value) and np.ndim(value) == 1)
        for number in (np.inf, -np.inf) if is_filled.any() else ():
            try:
                other = function(*(_with_stand_in(each, number) for each in values))
                is_filled &= np.asarray(other) != np.asarray(value)
            except Exception:  # then there is no telling
                is_filled[:] = False
        return is_filled

    def _labelled_as_the_table(self, function: Function, values: Sequence[Any]) -> Any:
        """Call a function. If it numbers its result's rows afresh, give them the table's labels."""
        value = arithmetic.call(function, values)
        is_ours = [self.has_rows(each) and not self._is_labelled_otherwise(each) for each in values]
        if not (any(is_ours) and self._is_labelled_otherwise(value)):
            return value
        if not value.index.equals(pd.RangeIndex(len(value))):
            return value
        if self._has_same_labels(value):  # so it may have sorted the rows by their labels instead
            unlabelled = [
                each.reset_index(drop=True) if ours and hasattr(each, "reset_index") else each
                for each, ours in zip(values, is_ours, strict=True)
            ]
            if not value.equals(arithmetic.call(function, unlabelled)):
                return value
        return value.set_axis(self.index)
