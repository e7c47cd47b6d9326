"""Opening the formulas in files and pickles of format 1, which gpustat 0.1 wrote.

That release evaluated some expressions differently from today's code, and did not save constants
such as a training mean. An old variable predicts only where the old and the new evaluation agree.
Otherwise it raises an error that asks for a refit.
"""

import ast
import importlib
import operator
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpustat._formula import arithmetic, expressions, kinds, probes, splines, syntax, transforms
from gpustat._formula.arithmetic import Function
from gpustat._formula.design import Design
from gpustat._formula.evaluation import CallCheck
from gpustat._formula.kinds import Kind
from gpustat._formula.values import Values
from gpustat._formula.variable import LEARNT_PREFIX, Variable, with_state
from gpustat._input import libraries

_REFIT = "gpustat 0.1 made this result, and {}; refit the model from its formula and table"
_LOST_OTHER_ROWS = "kept nothing of the other rows that the term depends on"
_FAULTY_FUNCTIONS = {"exp10": "computed exp10(x) as x**10", "lag": _LOST_OTHER_ROWS}
_TESTED_ROWS = 4


def _refuse_changed_arithmetic(
    function: Function, values: Sequence[Any], options: Mapping[str, Any]
) -> None:
    """Refuse what gpustat 0.1 got wrong: sums of booleans, and integers that overflow."""
    dtype_kinds = set(map(arithmetic.dtype_kind, values))
    if not any(arithmetic.dtype_kind(value) in "biu" and np.ndim(value) for value in values):
        return
    if function is transforms.poly:
        if options.get("raw", values[2:] == [True]):
            degree = options.get("degree", values[1] if values[1:] else 1)
            _refuse_changed_arithmetic(np.power, [values[0], degree], {})
        return
    if isinstance(function, np.ufunc) or function in arithmetic.OPERATORS.values():
        if function in (operator.add, np.add) and dtype_kinds == {"b"}:
            raise ValueError(_REFIT.format("added booleans by a logical or"))
        new = arithmetic.apply(function, values, False)
        try:
            old = function(*values)
        except (TypeError, OverflowError):  # the training columns must have had other types
            return
    elif transforms.is_among(function, transforms.STANDARD.values()):
        return
    else:
        new = arithmetic.call(lambda *arguments: function(*arguments, **options), values)
        old = function(*values, **options)
    is_numeric = all(arithmetic.dtype_kind(value) in "biuf" for value in (old, new))
    if is_numeric and not np.allclose(old, new, rtol=1e-6, atol=0, equal_nan=True):
        raise ValueError(_REFIT.format("computed the term in a type too narrow for it"))


def _with_shifted_rows(frame: "pd.DataFrame") -> Iterator["pd.DataFrame"]:
    """Give tables of the first few rows, then copies with steps added. The most varied is first."""
    first_rows = frame.iloc[:_TESTED_ROWS]
    for steps in ([-3, -2, -1, 1, 2, 3], [1, 2, 3], [-1], [0]):
        shifted = [
            first_rows.assign(
                **{str(name): _shifted(column, step) for name, column in first_rows.items()}
            )
            for step in steps
        ]
        yield pd.concat([first_rows, *shifted], ignore_index=True)


def _shifted(column: "pd.Series[Any]", step: int) -> "pd.Series[Any]":
    if column.dtype.kind in "mM":
        return column + pd.Timedelta(days=step)
    if column.dtype.kind == "b":
        return column ^ bool(step % 2)
    return column + step if column.dtype.kind in "if" else column


class Version1Variable(Variable):
    """A variable of format 1. It has no training rows, so it is tested on the new rows instead."""

    def _checks(self) -> Sequence[CallCheck]:
        return [*super()._checks(), _refuse_changed_arithmetic]

    def _depends_on_other_rows(self, frame: "pd.DataFrame") -> bool:
        if self.is_standard():
            return False
        for test_rows in [*_with_shifted_rows(pd.DataFrame(self._conformed(frame))), frame]:
            try:
                values, evaluator = self._run(test_rows, self.tree, False)
            except ValueError:  # a shifted row may be outside a spline's range
                continue
            read = {name for node in evaluator.constants for name in expressions.values_read(node)}
            if not (
                read.isdisjoint(self.columns)
                and probes.is_rowwise(self.evaluate, test_rows, values)
            ):
                return True
        return False

    def _possible_training_kinds(
        self, frame: "pd.DataFrame", table: Mapping[str, Any]
    ) -> Iterator[tuple[str, str, Kind]]:
        """List the other kinds that a column may have had in training, which format 1 did not save.

        Each comes with the column's name, and the fault to report if it would change the values.
        """
        assert self.kinds is not None
        for name in (name for name, kind in self.kinds.items() if kind.categories is None):
            new_kind = kinds.kind_of(frame[name]).without_categories()
            if new_kind.name == "number" and new_kind.unit:
                yield f"widened the {new_kind.unit} of {name!r} before comparing it", name, new_kind
            for unit in ("us", "ns") if new_kind.name in ("date", "duration") else ():
                yield f"did not keep the unit of {name!r}", name, replace(new_kind, unit=unit)
            if new_kind.zone and libraries.is_instance(
                table[name], "polars", "Series", "DataFrame"
            ):
                utc = replace(new_kind, zone=pd.Timestamp(0, tz="UTC").tzinfo)
                yield f"read the Polars column {name!r} as UTC", name, utc

    def evaluate_new(self, frame: "pd.DataFrame", table: Mapping[str, Any]) -> Values:
        """Give the values that format 1 gave, or ask for a refit."""
        assert self.kinds is not None
        frame = frame[list(self.columns)].reset_index(drop=True)
        if self._depends_on_other_rows(frame):
            replace(self, obstacle=_REFIT.format(_LOST_OTHER_ROWS)).refuse_new_rows()
        values = self.evaluate(frame)
        for fault, name, kind in self._possible_training_kinds(frame, table):
            if not probes.reproduces(
                replace(self, kinds=self.kinds | {name: kind}).evaluate, frame, values
            ):
                replace(self, obstacle=_REFIT.format(fault)).refuse_new_rows()
        return values


def _state_key(call: ast.AST) -> str:
    """Give the key of a call's state in format 1, where names in backticks lost punctuation."""

    def without_backticks(match: re.Match[str]) -> str:
        if not match[0].startswith("`"):
            return match[0]
        name = re.sub(r"\W", "_", match[0][1:-1])
        return "_" * name[:1].isdigit() + name

    return expressions.QUOTED.sub(without_backticks, ast.unparse(call))


def _stateful_calls(tree: ast.expr, context: Mapping[str, Any]) -> list[ast.Call]:
    namespace = transforms.STANDARD | dict(context)

    def callee(node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(callee(node.value), node.attr, None)
        return namespace.get(getattr(node, "id", ""))

    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if transforms.is_stateful(callee(call.func))]


def _fault_in_state(call: ast.Call, state: Mapping[str, Any] | None) -> str | None:
    """Say what is wrong with the state that format 1 saved for a transform, if anything."""
    if state is None:
        return "lost what the transform had learnt"
    knots = list(state.get("knots", ()))
    if expressions.is_call_of(call, "bs") and knots != sorted(knots):
        return "did not sort the spline's knots"
    if expressions.is_call_of(call, "cc") and len(knots) < splines.MIN_CYCLIC_KNOTS:
        return "gave a wrong basis for so few knots"
    return None


def _migrate_variable(
    factor: syntax.Factor, old: Mapping[str, Any], spellings: Mapping[str, set[str]]
) -> Variable:
    """Convert one factor. `spellings` has, for each state's key, the calls that shared the key."""
    text, method = factor
    context = dict(old["context"])
    faults: list[str | None] = []
    tree = (
        expressions.name(text) if method == "lookup" else expressions.parse_keeping_backticks(text)
    )
    calls = [(call, _state_key(call)) for call in _stateful_calls(tree, context)]
    uses = Counter(key for _, key in calls)
    for number, (call, key) in enumerate(calls if old["groups"] or old["kinds"] else ()):
        if uses[key] > 1 or len(spellings[key]) > 1:
            faults.append("kept one state for several uses of a transform")
        faults.append(_fault_in_state(call, old["transforms"].get(key)))
        context[f"{LEARNT_PREFIX}{number}"] = old["transforms"].get(key)
        call.keywords = with_state(call, f"{LEARNT_PREFIX}{number}").keywords
    tree = tree if method == "lookup" else expressions.parse(ast.unparse(tree))
    names = {name for name, _ in expressions.free_names(tree)}
    called = {name for name, is_called in expressions.free_names(tree) if is_called} - {*context}
    faults += [fault for function, fault in _FAULTY_FUNCTIONS.items() if function in called]
    faults += [
        f"did not keep {name!r}, which holds the training rows" for name in names & {*old["bound"]}
    ]
    columns = tuple(name for name in expressions.values_read(tree) if name in old["variables"])
    variable = Variable(
        text,
        expressions.unparse(tree),
        columns,
        {name: value for name, value in context.items() if name in names},
    )
    if not (old["groups"] or old["kinds"]):  # a distributed model trains again when it opens
        return variable
    old_kinds = {name: old["kinds"][name] for name in columns}
    return Version1Variable(
        **{name: getattr(variable, name) for name in ("text", "code", "columns", "context")},
        kinds={
            name: Kind(kind) if isinstance(kind, str) else Kind("label", None, None, *kind)
            for name, kind in old_kinds.items()
        },
        levels=old["levels"].get(text, [] if expressions.is_call_of(tree, "hashed") else None),
        obstacle=next((_REFIT.format(fault) for fault in faults if fault), None),
    )


def migrate(old: Mapping[str, Any]) -> Design:
    """Make a design from the fields that format 1 had."""
    terms = old["terms"]
    factors = syntax.factors_in(terms)
    spellings: dict[str, set[str]] = {}
    for text in (text for text, method in factors if method == "python"):
        for call in _stateful_calls(expressions.parse_keeping_backticks(text), old["context"]):
            spellings.setdefault(_state_key(call), set()).add(ast.unparse(call))
    variables = {factor: _migrate_variable(factor, old, spellings) for factor in factors}
    for factor in {factor for term in terms if len(term) > 1 for factor in term}:
        if syntax.is_offset((factor,)):
            fault = _REFIT.format("gave the offset a coefficient")
            variables[factor] = replace(variables[factor], obstacle=fault)
    return Design(terms, variables, old["groups"])


def from_pickle(state: dict[str, Any], modules: Mapping[str, str]) -> Design:
    """Open a pickled design."""
    imported = {name: importlib.import_module(path) for name, path in modules.items()}
    return migrate(state | {"context": state["context"] | imported})


def outcome(left: Variable | Design) -> Variable:
    """Convert a pickled left side. In format 1 it was a design, and two terms meant ``cbind``."""
    if isinstance(left, Variable):
        return left
    first, *others = left.variables.values()
    code = f"cbind({first.code}, {others[0].code})" if others else first.code
    return Variable(code, code, left.columns, left.context)
