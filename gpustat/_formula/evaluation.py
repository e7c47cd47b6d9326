"""Evaluating an expression on a table, one node at a time.

Going node by node tracks three things that ``eval`` would lose:

- which rows are missing, since a comparison turns NaN into False;
- which subexpressions summarise the table, and so must be kept as constants for new rows;
- where integers would overflow.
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
from gpustat._formula.missing import MissingRows
from gpustat._formula.transform_arguments import State

# A check that is given a function, its arguments and its keywords before the call. It may raise.
CallCheck = Callable[[Function, Sequence[Any], Mapping[str, Any]], None]

_QUANTILES = {"quantile", "percentile", "nanquantile", "nanpercentile"}
# Methods of a column that would overflow, or add booleans by a logical or.
_ARITHMETIC_METHODS = {"add", "sub", "subtract", "radd", "rsub", "pow", "diff", "dot"}
_SCALARS = (bool, int, float, str, np.generic, datetime.date, datetime.timedelta)


@dataclass(frozen=True)
class Result:
    """The value of a node."""

    value: Any
    missing_rows: MissingRows = None  # these count as missing even where `value` holds something
    is_constant: bool = False  # true for a scalar or quantiles, and for anything made of those


def _missing_in_any(results: Sequence[Result]) -> MissingRows:
    return missing.union(result.missing_rows for result in results)


def _has_starred(nodes: Sequence[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def _is_matrix(value: object) -> bool:
    return getattr(value, "ndim", None) == 2


def _list(*items: object) -> list[object]:
    return list(items)


def _tuple(*items: object) -> tuple[object, ...]:
    return items


def _dict(*items: object) -> dict[object, object]:
    """Make a dict from all its keys, followed by all its values."""
    return dict(zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True))


def _with_numpy_types(value: Any) -> Any:
    """Convert nullable numbers, or Python objects, to a NumPy type. A missing boolean is False."""
    is_object_array = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    column = pd.Series(value, dtype=object) if is_object_array else value
    if not isinstance(column, pd.Series) or isinstance(column.dtype, pd.CategoricalDtype):
        return value
    if arithmetic.dtype_kind(column) != "O":
        return value
    if (name := kinds.kind_name(column)) not in kinds.NUMERIC:
        return value
    column = kinds.conform(column, kinds.Kind(name))
    column = column.fillna(False).astype(bool) if name == "boolean" else column
    return column.to_numpy() if is_object_array else column


@dataclass
class Evaluator:
    """Evaluates expressions on some columns, and records what new rows will need.

    `constants` gets the value of each node that is the same for all rows, such as ``x.mean()``.
    `states` gets what each call of a transform learnt, such as a spline's knots.
    """

    columns: Mapping[str, "pd.Series[Any]"]
    rows: Alignment
    context: Mapping[str, Any]  # the user's values and functions, and anything already learnt
    checks: Sequence[CallCheck] = ()
    constants: dict[ast.AST, Any] = field(default_factory=dict)
    summaries: set[ast.AST] = field(default_factory=set)  # the constants computed from columns
    states: dict[ast.AST, State] = field(default_factory=dict)

    def _missing_rows_in(self, value: Any) -> MissingRows:
        """Mark the rows in which a value that is aligned with the table holds NaN or NA."""
        if not self.rows.has_rows(value) or self.rows.is_misaligned(value):
            return None
        if isinstance(value, pd.DataFrame):  # only the columns that are taken from it count
            return None
        if arithmetic.dtype_kind(value) in "biu":
            return None
        cells = np.asarray(pd.isna(value))
        missing_rows = np.asarray(cells.any(axis=tuple(range(1, cells.ndim))))
        is_row_mask = missing_rows.shape == (len(self.rows.index),)
        return missing_rows if is_row_mask and missing_rows.any() else None

    def _hides_missing(self, missing_rows: NDArray[np.bool_], value: Any) -> bool:
        """Say whether a value is a column that is not NaN in some row that counts as missing."""
        is_in_order = self.rows.has_rows(value) and not self.rows.is_misaligned(value)
        is_column = is_in_order and value.ndim == 1
        return is_column and not np.asarray(pd.isna(value))[missing_rows].all()

    def _still_missing(
        self, missing_rows: MissingRows, function: Function, arguments: list[Any], value: Any
    ) -> MissingRows:
        """Give the missing rows of a function's arguments that the function has not imputed."""
        if missing_rows is None or not self._hides_missing(missing_rows, value):
            return missing_rows
        return missing_rows & ~missing.imputed_rows(function, arguments, value)

    def _masked(self, result: Result) -> Any:
        """Give a result's value with NaN or NA in all its missing rows."""
        value, missing_rows = transforms.unwrapped(result.value), result.missing_rows
        if missing_rows is None or not self._hides_missing(missing_rows, value):
            return value
        column = value if isinstance(value, pd.Series) else pd.Series(value, self.rows.index)
        return missing.masked(column, missing_rows)

    def _result(
        self, node: ast.AST, value: Any, inputs: Sequence[Result], missing_rows: MissingRows
    ) -> Result:
        """Wrap a node's value, and record it if it is a constant. `inputs` are its operands."""
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, _SCALARS):
            if not isinstance(node, ast.Name) and any(expressions.free_names(node)):
                self.constants[node] = value
                self.summaries |= {node for result in inputs if self.rows.has_rows(result.value)}
            return Result(value, None, True)
        if not self.rows.has_rows(value):
            is_column = all(result.is_constant or np.ndim(result.value) == 1 for result in inputs)
            if expressions.function_name(node) in _QUANTILES and is_column:
                self.constants[node] = np.array(value)
                self.summaries.add(node)
                return Result(value, None, True)
            if inputs and all(result.is_constant for result in inputs):
                is_learnt = any(np.ndim(self.constants.get(child, 0)) for child in ast.walk(node))
                if is_learnt and isinstance(value, np.ndarray | list):
                    self.constants[node] = value
                return Result(value, None, True)
        missing_rows = missing.union(
            [missing_rows, self._missing_rows_in(transforms.unwrapped(value))]
        )
        return Result(_with_numpy_types(value), missing_rows)

    def evaluate(self, node: ast.expr, promotes: bool = True) -> Result:
        """Give a node's value.

        If `promotes` is true, float32 and float16 are promoted to float64. It is false inside any
        discontinuous operation: ``dose > 0.1`` must compare in the column's own type.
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
                return self._call(node, promotes)
            case _:
                return self._evaluate_other(node)
        if (function := arithmetic.OPERATORS.get(type(op))) is None:
            return self._evaluate_other(node)
        return self._operate(node, function, operands, promotes)

    def _look_up(self, name: str, columns: Mapping[str, Any]) -> Any:
        for namespace in (columns, self.context, transforms.STANDARD, vars(builtins)):
            if name in namespace:
                return namespace[name]
        raise NameError(f"{name!r} is not defined")

    def _evaluate_other(self, node: ast.expr) -> Result:
        """Evaluate a node that is not a name, a call, or one of `arithmetic.OPERATORS`."""
        make: Callable[..., Any]
        children: Sequence[ast.expr]
        match node:
            case ast.Attribute(owner, attribute):
                make, children = operator.attrgetter(attribute), [owner]
            case ast.Subscript(owner, key):
                make, children = operator.getitem, [owner, key]
            case ast.Slice(lower, upper, step):
                make, children = slice, [end or ast.Constant(None) for end in (lower, upper, step)]
            case ast.List(children) | ast.Tuple(children) if not _has_starred(children):
                make = _list if isinstance(node, ast.List) else _tuple
            case ast.Dict(keys, values) if None not in keys:
                make, children = _dict, [*filter(None, keys), *values]
            case _:
                return self._run_in_python(node)
        inputs = [self.evaluate(child, False) for child in children]
        value = make(*(transforms.unwrapped(result.value) for result in inputs))
        # A column that is taken from a matrix does not inherit the other columns' missing rows.
        is_selection = isinstance(node, ast.Attribute | ast.Subscript)
        inherited = inputs[1:] if is_selection and _is_matrix(inputs[0].value) else inputs
        return self._result(node, value, inputs, _missing_in_any(inherited))

    def _run_in_python(self, node: ast.expr) -> Result:
        """Evaluate a node with ``eval``, as a lambda, a comprehension or an unpacking needs."""
        names = {
            name: self._look_up(name, {} if is_called else self.columns)
            for name, is_called in expressions.free_names(node)
        }
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")
        column_names = [name for name in expressions.values_read(node) if name in self.columns]
        columns = [self.columns[name] for name in column_names]

        def run(*arguments: Any) -> Any:
            value = eval(code, names | dict(zip(column_names, arguments, strict=True)))
            if column_names and isinstance(value, list) and len(value) == len(self.rows.index):
                return _with_numpy_types(pd.Series(value, self.rows.index))
            return value

        value = arithmetic.call(run, columns)
        missing_rows = missing.union(map(self._missing_rows_in, columns))
        return self._result(node, value, (), self._still_missing(missing_rows, run, columns, value))

    def _operate(
        self, node: ast.expr, function: Function, operands: Sequence[ast.expr], promotes: bool
    ) -> Result:
        """Apply an operator or a ufunc."""
        promotes = promotes and arithmetic.is_continuous(function)
        inputs = [self.evaluate(operand, promotes) for operand in operands]
        handles_missing = function.__name__ in missing.HANDLES_MISSING
        values = [
            self.rows.aligned(
                self._masked(result) if handles_missing else transforms.unwrapped(result.value)
            )
            for result in inputs
        ]
        for check in self.checks:
            check(function, values, {})
        value = arithmetic.apply(function, values, promotes)
        missing_rows = None if handles_missing else _missing_in_any(inputs)
        is_logical = function in (operator.and_, operator.or_, np.logical_and, np.logical_or)
        is_boolean = set(map(arithmetic.dtype_kind, values)) == {"b"}
        if missing_rows is not None and is_logical and is_boolean:
            # One known operand may decide the result: in R, TRUE | NA is TRUE, and FALSE & NA is
            # FALSE.
            decisive = function in (operator.or_, np.logical_or)
            for result, operand_value in zip(inputs, values, strict=True):
                is_known = True if result.missing_rows is None else ~result.missing_rows
                missing_rows = missing_rows & ~((np.asarray(operand_value) == decisive) & is_known)
        return self._result(node, value, inputs, missing_rows)

    def _callee(self, node: ast.Call) -> tuple[Function, list[Result]]:
        """Give the function that a node calls, and any first argument, such as a method's self."""
        if isinstance(node.func, ast.Name):
            return self._look_up(node.func.id, {}), []
        if not isinstance(node.func, ast.Attribute):
            callee = self.evaluate(node.func, False)
            return lambda function, /, *rest, **options: function(*rest, **options), [callee]
        owner, method = self.evaluate(node.func.value, False), node.func.attr
        if isinstance(owner.value, type(np) | type):
            return getattr(owner.value, method), []

        def call(value: Any, /, *rest: Any, **options: Any) -> Any:
            if method in _ARITHMETIC_METHODS:
                value = arithmetic.as_number(value)
            return getattr(value, method)(*rest, **options)

        return call, [owner]

    def _call(self, node: ast.Call, promotes: bool) -> Result:
        """Evaluate a call's function and arguments, and make the call."""
        function, receivers = self._callee(node)
        if isinstance(function, np.ufunc) and _has_starred(node.args):
            return self._run_in_python(node)
        if isinstance(function, np.ufunc):
            has_output = any(keyword.arg == "out" for keyword in node.keywords)
            if len(node.args) != function.nin or has_output:
                raise TypeError(f"{function.__name__} takes {function.nin} values, and no output")
            if not node.keywords:
                return self._operate(node, function, node.args, promotes)
        promotes = promotes and transforms.is_among(function, transforms.CONTINUOUS)
        arguments: list[Result] = []
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                evaluated = self.evaluate(argument.value, False)
                arguments += [replace(evaluated, value=value) for value in evaluated.value]
            else:
                arguments.append(self.evaluate(argument, promotes))
        options: dict[str, Result] = {}
        for keyword in node.keywords:
            evaluated = self.evaluate(keyword.value, False)
            if keyword.arg is None:
                options |= {
                    key: Result(value, evaluated.missing_rows)
                    for key, value in evaluated.value.items()
                }
            else:
                options[keyword.arg] = evaluated
        return self._apply(node, function, receivers, arguments, options)

    def _apply(
        self,
        node: ast.Call,
        function: Function,
        receivers: list[Result],
        arguments: list[Result],
        options: dict[str, Result],
    ) -> Result:
        """Call a function that is not a plain ufunc, and work out the result's missing rows."""
        name, inputs = expressions.function_name(node), [*receivers, *arguments, *options.values()]
        if function is transforms.identity and len(inputs) == 1:
            return inputs[0]
        is_standard = transforms.is_among(function, transforms.STANDARD.values())
        # Masking would turn booleans or integers into another type, so these arguments are passed
        # as they are. The result inherits their missing rows.
        unmasked = receivers if name == "astype" else []
        if name in (*missing.SELECTS, "C", "_r_require_booleans"):
            unmasked = arguments[:1]
        values = [
            transforms.unwrapped(result.value)
            if any(result is other for other in unmasked)
            else self._masked(result)
            for result in [*receivers, *arguments]
        ]
        if name != "lag" and (is_standard or function in (np.where, np.clip)):
            values = [self.rows.aligned(value) for value in values]
        keywords = {key: self._masked(result) for key, result in options.items()}
        if transforms.is_stateful(function) and "_state" not in keywords:
            keywords["_state"] = self.states[node] = {}
        for check in self.checks:
            check(function, values, keywords)

        def call_by_position(*flat_arguments: Any) -> Any:
            return function(
                *flat_arguments[: len(values)],
                **dict(zip(keywords, flat_arguments[len(values) :], strict=True)),
            )

        all_arguments = [*values, *keywords.values()]
        # A function that is not known, such as the user's own, is tested for overflow, renumbered
        # rows and imputation.
        is_known = is_standard or name in ("astype", "lag") or "_state" in keywords
        checked_call = (
            call_by_position
            if is_known
            else lambda *flat_arguments: arithmetic.call(call_by_position, flat_arguments)
        )
        value = checked_call(*all_arguments)
        if not is_known:
            value = self.rows.relabelled(checked_call, all_arguments, value)
        if not receivers:  # with a method such as to_numpy, the user has asked to drop the labels
            self.rows.check_result(checked_call, all_arguments, value)
        if name in missing.HANDLES_MISSING or name in missing.SELECTS:
            inherited = arguments[:1] if name in missing.SELECTS else []
            return self._result(node, value, inputs, _missing_in_any(inherited))
        missing_rows = _missing_in_any(inputs)
        if not is_known:
            missing_rows = self._still_missing(missing_rows, call_by_position, all_arguments, value)
        return self._result(node, value, inputs, missing_rows)
