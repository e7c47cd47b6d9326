"""Opening the formulas that files and pickles of format 1 hold.

That format's code gave some expressions another meaning than they have now, and kept no constants.
A stored variable predicts only where the two meanings agree. Otherwise it asks for a refit.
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

from gpustat._formula import arithmetic, expressions, kinds, syntax, transforms, trials
from gpustat._formula.arithmetic import Function
from gpustat._formula.design import Design
from gpustat._formula.evaluation import Check
from gpustat._formula.kinds import Kind
from gpustat._formula.values import Values
from gpustat._formula.variable import LEARNT, Variable, with_state

_REFIT = "gpustat 0.1 made this result, and {}; refit the model from its formula and table"
_OTHER_ROWS = "kept nothing of the other rows that the term depends on"
_FAULTY_FUNCTIONS = {"exp10": "computed exp10(x) as x**10", "lag": _OTHER_ROWS}
_TRIED_ROWS = 4


def _refuse_changed_arithmetic(
    function: Function, values: Sequence[Any], options: Mapping[str, Any]
) -> None:
    """Refuse a sum of booleans, which was a logical or, and integers that wrapped."""
    codes = set(map(arithmetic.type_code, values))
    if not any(arithmetic.type_code(each) in "biu" and np.ndim(each) for each in values):
        return
    if function is transforms.poly:
        if options.get("raw", values[2:] == [True]):
            degree = options.get("degree", values[1] if values[1:] else 1)
            _refuse_changed_arithmetic(np.power, [values[0], degree], {})
        return
    if isinstance(function, np.ufunc) or function in arithmetic.OPERATORS.values():
        if function in (operator.add, np.add) and codes == {"b"}:
            raise ValueError(_REFIT.format("added booleans by a logical or"))
        new = arithmetic.apply(function, values, False)
        try:
            old = function(*values)
        except (TypeError, OverflowError):  # so it was fitted with other types
            return
    elif any(function is own for own in transforms.STANDARD.values()):
        return
    else:
        new = arithmetic.call(lambda *own: function(*own, **options), values)
        old = function(*values, **options)
    is_numeric = all(arithmetic.type_code(each) in "biuf" for each in (old, new))
    if is_numeric and not np.allclose(old, new, rtol=1e-6, atol=0, equal_nan=True):
        raise ValueError(_REFIT.format("computed the term in a type too narrow for it"))


def _among_others(frame: "pd.DataFrame") -> Iterator["pd.DataFrame"]:
    """Give tables of a few of the rows and some made-up ones, from the most varied to the least."""
    few = frame.iloc[:_TRIED_ROWS]
    for steps in ([-3, -2, -1, 1, 2, 3], [1, 2, 3], [-1], [0]):
        moved = [
            few.assign(**{str(name): _moved(column, step) for name, column in few.items()})
            for step in steps
        ]
        yield pd.concat([few, *moved], ignore_index=True)


def _moved(column: "pd.Series[Any]", step: int) -> Any:
    if column.dtype.kind in "mM":
        return column + pd.Timedelta(days=step)
    if column.dtype.kind == "b":
        return column ^ bool(step % 2)
    return column + step if column.dtype.kind in "if" else column


class Version1Variable(Variable):
    """A variable whose training rows cannot be tried, so that new rows are tried instead."""

    def _checks(self) -> Sequence[Check]:
        return [*super()._checks(), _refuse_changed_arithmetic]

    def _depends_on_other_rows(self, frame: "pd.DataFrame") -> bool:
        if self.is_standard():
            return False
        for tried in [*_among_others(pd.DataFrame(self._conformed(frame))), frame]:
            try:
                values, evaluator = self._run(tried, self.tree, False)
            except ValueError:  # made-up rows may be out of range
                continue
            read = {name for node in evaluator.constants for name in expressions.values_read(node)}
            if not (
                read.isdisjoint(self.columns) and trials.is_rowwise(self.evaluate, tried, values)
            ):
                return True
        return False

    def _other_readings(
        self, frame: "pd.DataFrame", table: Mapping[str, Any]
    ) -> Iterator[tuple[str, str, Kind]]:
        """Give other kinds that a column may have had in training, with what was not recorded."""
        assert self.kinds is not None
        for name in (name for name, kind in self.kinds.items() if kind.categories is None):
            own = kinds.kind_of(frame[name]).plain()
            if own.name == "number" and own.unit:
                yield f"widened the {own.unit} of {name!r} before comparing it", name, own
            for unit in ("us", "ns") if own.name in ("date", "duration") else ():
                yield f"did not keep the unit of {name!r}", name, replace(own, unit=unit)
            if own.zone and type(table[name]).__module__.startswith("polars"):
                utc = replace(own, zone=pd.Timestamp(0, tz="UTC").tzinfo)
                yield f"read the Polars column {name!r} as UTC", name, utc

    def evaluate_new(self, frame: "pd.DataFrame", table: Mapping[str, Any]) -> Values:
        """Give the values that format 1 gave, or ask for a refit."""
        assert self.kinds is not None
        frame = frame[list(self.columns)].reset_index(drop=True)
        if self._depends_on_other_rows(frame):
            replace(self, obstacle=_REFIT.format(_OTHER_ROWS)).refuse_new_rows()
        values = self.evaluate(frame)
        for fault, name, kind in self._other_readings(frame, table):
            if not trials.gives(
                replace(self, kinds=self.kinds | {name: kind}).evaluate, frame, values
            ):
                replace(self, obstacle=_REFIT.format(fault)).refuse_new_rows()
        return values


def _state_key(call: ast.AST) -> str:
    """Spell a call as format 1 did, where backticked names lost their punctuation."""

    def plain(match: re.Match[str]) -> str:
        if not match[0].startswith("`"):
            return match[0]
        name = re.sub(r"\W", "_", match[0][1:-1])
        return "_" * name[:1].isdigit() + name

    return expressions.QUOTED.sub(plain, ast.unparse(call))


def _stateful_calls(tree: ast.expr, context: Mapping[str, Any]) -> list[ast.Call]:
    known = transforms.STANDARD | dict(context)

    def callee(node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(callee(node.value), node.attr, None)
        return known.get(getattr(node, "id", ""))

    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in calls if transforms.is_stateful(callee(call.func))]


def _fault_in_state(call: ast.Call, state: Mapping[str, Any] | None) -> str | None:
    if state is None:
        return "lost what the transform had learnt"
    knots = list(state.get("knots", ()))
    if expressions.is_call_of(call, "bs") and knots != sorted(knots):
        return "did not sort the spline's knots"
    if expressions.is_call_of(call, "cc") and len(knots) < transforms.FEWEST_CYCLIC_KNOTS:
        return "gave a wrong basis for so few knots"
    return None


def _variable(
    factor: syntax.Factor, old: Mapping[str, Any], spellings: Mapping[str, set[str]]
) -> Variable:
    text, way = factor
    context = dict(old["context"])
    faults: list[str | None] = []
    tree = expressions.name(text) if way == "lookup" else expressions.parse_keeping_backticks(text)
    calls = [(call, _state_key(call)) for call in _stateful_calls(tree, context)]
    uses = Counter(key for _, key in calls)
    for number, (call, key) in enumerate(calls if old["groups"] or old["kinds"] else ()):
        if uses[key] > 1 or len(spellings[key]) > 1:
            faults.append("kept one state for several uses of a transform")
        faults.append(_fault_in_state(call, old["transforms"].get(key)))
        context[f"{LEARNT}{number}"] = old["transforms"].get(key)
        call.keywords = with_state(call, f"{LEARNT}{number}").keywords
    tree = tree if way == "lookup" else expressions.parse(ast.unparse(tree))
    names = {name for name, _ in expressions.free_names(tree)}
    called = {name for name, is_called in expressions.free_names(tree) if is_called} - {*context}
    faults += [fault for function, fault in _FAULTY_FUNCTIONS.items() if function in called]
    faults += [
        f"did not keep {name!r}, which holds the training rows" for name in names & {*old["bound"]}
    ]
    columns = tuple(name for name in expressions.values_read(tree) if name in old["variables"])
    variable = Variable(
        text, expressions.unparse(tree), columns, {k: v for k, v in context.items() if k in names}
    )
    if not (old["groups"] or old["kinds"]):  # a distributed model's, which learns when it opens
        return variable
    own = {name: old["kinds"][name] for name in columns}
    return Version1Variable(
        **{name: getattr(variable, name) for name in ("text", "code", "columns", "context")},
        kinds={
            name: Kind(kind) if isinstance(kind, str) else Kind("label", None, None, *kind)
            for name, kind in own.items()
        },
        levels=old["levels"].get(text, [] if expressions.is_call_of(tree, "hashed") else None),
        obstacle=next((_REFIT.format(fault) for fault in faults if fault), None),
    )


def migrate(old: Mapping[str, Any]) -> Design:
    """Make a design from the fields that format 1 had."""
    terms = old["terms"]
    factors = syntax.factors_in(terms)
    spellings: dict[str, set[str]] = {}
    for text in (text for text, way in factors if way == "python"):
        for call in _stateful_calls(expressions.parse_keeping_backticks(text), old["context"]):
            spellings.setdefault(_state_key(call), set()).add(ast.unparse(call))
    variables = {factor: _variable(factor, old, spellings) for factor in factors}
    for factor in {each for term in terms if len(term) > 1 for each in term}:
        if syntax.is_offset((factor,)):
            fault = _REFIT.format("gave the offset a coefficient")
            variables[factor] = replace(variables[factor], obstacle=fault)
    return Design(terms, variables, old["groups"])


def from_pickle(state: dict[str, Any], modules: Mapping[str, str]) -> Design:
    """Open a pickled design."""
    imported = {name: importlib.import_module(path) for name, path in modules.items()}
    return migrate(state | {"context": state["context"] | imported})


def outcome(left: Variable | Design) -> Variable:
    """Give a plan's outcome. In format 1 it was a design, whose two terms were R's cbind."""
    if isinstance(left, Variable):
        return left
    first, *others = left.variables.values()
    code = f"cbind({first.code}, {others[0].code})" if others else first.code
    return Variable(code, code, left.columns, left.context)
