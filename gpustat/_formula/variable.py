"""One variable of a formula, such as ``log(age)``: what it reads, learns and gives.

Learning rewrites the expression, as R's ``predvars`` does. ``I(age - age.mean())`` becomes
``I(age - _learnt_0)``, and ``scale(x)`` becomes ``scale(x, _state=_learnt_0)``. What is left is a
function of each row alone, or else the variable cannot be computed for new rows.
"""

import ast
import builtins
import copy
import importlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Self

import numpy as np
import pandas as pd

from gpustat._base.caching import cached_property
from gpustat._formula import expressions, kinds, privacy, syntax, transforms, trials, trust
from gpustat._formula.alignment import Alignment
from gpustat._formula.evaluation import Check, Evaluator
from gpustat._formula.kinds import Kind
from gpustat._formula.values import Values
from gpustat._input import frames

LEARNT = "_learnt_"  # starts the names of constants and states

_MAX_TRIED_CATEGORIES = 2000
# These join rows by their values, and may do so only across partitions, where no trial sees it.
_ACROSS_ROWS = {"groupby", "duplicated", "value_counts", "rank", "factorize", "unique", "bincount"}
_OTHER_ROWS = (
    "its value in a row depends on other rows. Compute it as a column of the data before making "
    "the model, or use a transform that remembers, such as center, scale or bs"
)


def length(value: Any) -> int | None:
    """Give the number of rows of a list or an array."""
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape and isinstance(shape[0], int) else None


def _settings(tree: ast.expr) -> list[ast.expr]:
    """Find the arguments that give a transform its levels, knots or bins."""
    return [
        argument
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and (
            expressions.is_call_of(node, "C", *transforms.STATEFUL)
            or expressions.function_name(node) in ("digitize", "cut")
        )
        for argument in [*node.args[1:], *(each.value for each in node.keywords)]
    ]


def with_state(call: ast.Call, name: str) -> ast.Call:
    """Give a transform its state by name, in place of the options that the state holds."""
    is_ours = expressions.is_call_of(call, *transforms.STATEFUL)
    kept = [each for each in call.keywords if not (is_ours and each.arg in transforms.SUPERSEDED)]
    return ast.Call(call.func, call.args, [*kept, ast.keyword("_state", expressions.name(name))])


class _Rewrite(ast.NodeTransformer):
    """Puts names in place of what an evaluation learnt."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self.learnt = evaluator, dict[str, Any]()

    def _keep(self, value: Any) -> str:
        self.learnt[name := f"{LEARNT}{len(self.learnt)}"] = value
        return name

    def visit(self, node: ast.AST) -> Any:
        if node in self._evaluator.constants:
            return expressions.name(self._keep(self._evaluator.constants[node]))
        if isinstance(node, ast.Call):
            node, state = copy.copy(node), self._evaluator.states.get(node)
            if state is not None:
                node = with_state(node, self._keep(state))
            elif expressions.is_call_of(node, "C") and "C" not in self._evaluator.context:
                node.keywords = [each for each in node.keywords if each.arg != "levels"]
        return self.generic_visit(node)


@dataclass(frozen=True)
class Variable:
    """An expression, with all that it needs besides the rows."""

    text: str  # as the formula spells it
    code: str  # what is evaluated
    columns: tuple[str, ...]  # those that it reads
    context: dict[str, Any]  # the caller's values and functions that it reads, and what it learnt
    kinds: dict[str, Kind] | None = None  # of the columns; None until it has learnt
    levels: list[Any] | None = None  # if it is categorical
    obstacle: str | None = None  # why it cannot be computed for new rows
    private: frozenset[str] = frozenset()  # names in the context whose values no file may hold
    needless_categories: frozenset[str] = frozenset()  # categoricals whose values would do as well
    learns_from: str = ""  # the rows' "moments" alone, their whole "columns", or nothing
    is_trusted: bool = True

    @classmethod
    def of(cls, factor: syntax.Factor, data: dict[str, Any], scope: Mapping[str, Any]) -> Self:
        """Find what a factor reads. A variable of the caller's with a value a row joins `data`."""
        text, tree = factor[0], syntax.tree_of(factor, list(data))
        if any(isinstance(node, ast.BitXor) for node in ast.walk(tree)):
            raise ValueError(f"the formula has ^ in {text}; a power is written **")
        rows = length(next(iter(data.values()), None))
        in_settings = {name for each in _settings(tree) for name in expressions.values_read(each)}
        context: dict[str, Any] = {}
        for name, is_called in expressions.free_names(tree):
            if name not in scope or transforms.is_standard(name, value := scope[name]):
                continue
            if is_called:  # a variable that happens to be called C or scale hides no transform
                context |= {name: value} if callable(value) else {}
            elif name in data:
                continue
            elif name not in in_settings and length(value) == rows and np.ndim(value) == 1:
                data[name] = value
            else:
                is_mutable = isinstance(value, list | dict | set | np.ndarray | pd.Series)
                context[name] = copy.deepcopy(value) if is_mutable else value
        read = expressions.values_read(tree)
        known = (
            () if isinstance(tree, ast.Name) else {*context, *transforms.STANDARD, *vars(builtins)}
        )
        frames.require([name for name in read if name not in known], data, "data")
        return cls(text, expressions.unparse(tree), tuple(n for n in read if n in data), context)

    @cached_property
    def tree(self) -> ast.expr:
        """Parse the code, once."""
        return expressions.parse(self.code)

    @cached_property
    def is_bare(self) -> bool:
        """Whether it is one column as it stands, with or without ``C``."""
        tree = self.tree
        if isinstance(tree, ast.Call) and expressions.is_call_of(tree, "C") and tree.args:
            tree = tree.args[0]
        return isinstance(tree, ast.Name) and self.columns == (tree.id,) and "C" not in self.context

    @property
    def learnt(self) -> dict[str, Any]:
        """The constants and the transforms' states."""
        return {name: value for name, value in self.context.items() if name.startswith(LEARNT)}

    @property
    def given(self) -> dict[str, Any]:
        """The caller's values and functions."""
        return {name: value for name, value in self.context.items() if name not in self.learnt}

    def _checks(self) -> Sequence[Check]:
        return [] if self.is_trusted else [trust.check_call]

    def _conformed(self, frame: "pd.DataFrame") -> dict[str, "pd.Series[Any]"]:
        assert self.kinds is not None
        return {
            name: frame[name]  # which saves making an object of each label
            if self.is_bare and kind.name == "text" and kind.categories is None
            else kinds.conform(frame[name], kind)
            for name, kind in self.kinds.items()
        }

    def _run(
        self, frame: "pd.DataFrame", tree: ast.expr, is_training: bool
    ) -> tuple[Values, Evaluator]:
        rows = Alignment(frame.index)
        evaluator = Evaluator(self._conformed(frame), rows, self.context, self._checks())
        try:
            with np.errstate(all="ignore"):  # what is not finite is refused later, with its row
                values = Values.of(evaluator.evaluate(tree), evaluator, is_training)
        except MemoryError:
            raise
        except Exception as error:
            kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
            raise ValueError(f"the formula failed at {self.text}: {kind}{error}") from error
        return values, evaluator

    def _run_past_gaps(
        self, frame: "pd.DataFrame", tree: ast.expr, is_training: bool
    ) -> tuple[Values, Evaluator, str | None]:
        """Evaluate, and if missing values make that fail, do without their rows.

        That is right only for a function of each row alone, so the failure's text is given too.
        """
        try:
            return *self._run(frame, tree, is_training), None
        except ValueError as error:
            is_complete = frame[list(self.columns)].notna().all(axis=1).to_numpy()
            if is_complete.all() or not is_complete.any():
                raise
            values, evaluator = self._run(frame[is_complete], tree, is_training)
            return values.spread(is_complete), evaluator, str(error)

    def evaluate(self, frame: "pd.DataFrame") -> Values:
        """Give the values on any rows, by what was learnt."""
        values = self._run_past_gaps(frame, self.tree, False)[0]
        if values.is_categorical and 0 < values.gaps.sum() < len(frame):
            # Gaps turn integers into floats, which would show in the names of the levels.
            return self._run(frame[~values.gaps], self.tree, False)[0].spread(~values.gaps)
        return values

    def evaluate_new(self, frame: "pd.DataFrame", table: Mapping[str, Any]) -> Values:
        """Give the values on rows to predict for. `table` has their columns as they were passed."""
        return self.evaluate(frame)

    def refuse_new_rows(self) -> None:
        """Raise if the variable cannot be computed for rows other than its training rows."""
        if self.obstacle:
            raise ValueError(
                f"the term {self.text} cannot be computed for new rows: {self.obstacle}"
            )

    def _typed(self, frame: "pd.DataFrame") -> "Variable":
        """Take the columns' kinds from the training table.

        Dates stay Python's, since those equal no timestamp. They become timestamps if the
        expression fails on them or gives one value, as it does when it compares them with text.
        """
        own = {name: kinds.kind_of(frame[name]) for name in self.columns}
        days = [name for name in own if own[name].name == "date" and kinds.holds_days(frame[name])]
        if days and not self.is_bare:
            as_days = replace(self, kinds=own | dict.fromkeys(days, Kind("date", kinds.DAYS)))
            with suppress(ValueError):
                if len(as_days._run_past_gaps(frame, self.tree, True)[0].distinct()) > 1:
                    return as_days
        return replace(self, kinds=own)

    def learn(self, frame: "pd.DataFrame") -> tuple["Variable", Values]:
        """Evaluate on the whole training table, and keep what later rows will need."""
        typed = self._typed(frame)
        tree = expressions.parse(self.code)
        values, evaluator, failure = typed._run_past_gaps(frame, tree, True)
        for node, own in evaluator.constants.items():
            if node in evaluator.summaries and np.any(pd.isna(own)):
                raise ValueError(f"the formula failed at {self.text}: {ast.unparse(node)} is NaN")
        learnt = typed._rewritten(tree, evaluator)
        frame = frame[list(learnt.columns)]
        if obstacle := learnt._find_obstacle(frame, values):
            if failure:
                raise ValueError(failure)
            alone = Variable(self.text, "None", self.columns, {}, {}, obstacle=obstacle)
            return replace(alone, learns_from="columns"), values
        if values.is_categorical and values.gaps.any():
            values = replace(learnt.evaluate(frame), declared=values.declared)
        needless = learnt._needless_categories(frame, values)
        private = privacy.private_names(learnt.given, frame)
        return replace(learnt, private=private, needless_categories=needless), values

    def _rewritten(self, tree: ast.expr, evaluator: Evaluator) -> "Variable":
        assert self.kinds is not None
        for setting in _settings(tree):  # knots or bins of the caller's are as good as learnt
            if isinstance(setting, ast.Name) and privacy.is_plain(self.context.get(setting.id)):
                value = self.context[setting.id]
                if length(value) != len(evaluator.rows.index):
                    evaluator.constants[setting] = value
        learns_from, rewrite = self._learns_from(tree, evaluator), _Rewrite(evaluator)
        tree = rewrite.visit(tree)
        names = {name for name, _ in expressions.free_names(tree)}
        read = set(expressions.values_read(tree))
        return replace(
            self,
            code=expressions.unparse(tree),
            columns=tuple(name for name in self.columns if name in read),
            context={k: v for k, v in self.context.items() if k in names} | rewrite.learnt,
            kinds={name: kind for name, kind in self.kinds.items() if name in read},
            learns_from=learns_from,
        )

    def _learns_from(self, tree: ast.expr, evaluator: Evaluator) -> str:
        read = [expressions.values_read(each) for each in [*evaluator.constants, *_settings(tree)]]
        if any(name in self.columns for names in read for name in names):
            return "columns"
        if not _ACROSS_ROWS.isdisjoint(map(expressions.function_name, ast.walk(tree))):
            return "columns"
        calls: list[Any] = [call for call, state in evaluator.states.items() if state]
        are_moments = (
            expressions.is_call_of(call, "center", "scale", "standardize")
            and call.func.id not in self.context
            and len(call.args) + len(call.keywords) == 1
            and not np.ndim(evaluator.states[call]["center"])
            and sum(node in calls for node in ast.walk(call)) == 1
            for call in calls
        )
        return "columns" if not all(are_moments) else "moments" if calls else ""

    def is_standard(self) -> bool:
        """Say whether it only does arithmetic and standard transforms, each row by itself."""
        if any(callable(value) or isinstance(value, ModuleType) for value in self.context.values()):
            return False
        calls = [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        searched = [
            name
            for call in calls
            if expressions.function_name(call) in ("isin", "digitize")
            for argument in [*call.args[1:], *call.keywords]
            for name in expressions.values_read(argument)
        ]
        return (
            trust.unsafe_part(self.tree, {*self.columns, *self.context}) is None
            and not any(expressions.is_call_of(call, "lag") for call in calls)
            and set(searched).isdisjoint(self.columns)
            and not any(hasattr(value, "iloc") for value in self.context.values())
        )

    def _find_obstacle(self, frame: "pd.DataFrame", values: Values) -> str | None:
        is_listed = False
        for name, value in self.context.items():
            if length(value) == len(frame) and not name.startswith(LEARNT):
                return (
                    f"it reads {name!r}, which holds the training rows. Make the model from "
                    "columns of its data alone"
                )
            is_listed |= isinstance(value, list | tuple | np.ndarray)
        is_listed |= any(isinstance(node, ast.List | ast.Tuple) for node in ast.walk(self.tree))
        is_sure = self.is_bare or (self.is_standard() and not is_listed)
        return None if is_sure or trials.is_rowwise(self.evaluate, frame, values) else _OTHER_ROWS

    def _needless_categories(self, frame: "pd.DataFrame", values: Values) -> frozenset[str]:
        """Find the categoricals that give the same values without their categories.

        Those need not be kept, and may be the ids of the training rows.
        """
        assert self.kinds is not None
        needless = set()
        for name, kind in self.kinds.items():
            if kind.categories is None:
                continue
            if not self.is_bare:
                rows = trials.telling_rows(frame, values)
                count = min(len(kind.categories), _MAX_TRIED_CATEGORIES) * bool(rows.size)
                (tried,) = trials.subsets(frame, np.append(rows, np.resize(rows, count)))
                codes = np.append(tried[name].cat.codes[: rows.size], np.arange(count))
                dtype: Any = frame[name].dtype
                tried[name] = pd.Categorical.from_codes(codes, dtype=dtype)
                plain = replace(self, kinds=self.kinds | {name: kind.plain()})
                if not self._agrees(plain, tried):
                    continue
            needless.add(name)
        return frozenset(needless)

    def _agrees(self, other: "Variable", frame: "pd.DataFrame") -> bool:
        try:
            return trials.gives(other.evaluate, frame, self.evaluate(frame))
        except ValueError:
            return False

    def settled(self, levels: list[Any] | None) -> "Variable":
        """Finish learning, with the levels of the rows that were kept."""
        assert self.kinds is not None
        own = {
            name: kind.plain() if name in self.needless_categories else kind
            for name, kind in self.kinds.items()
        }
        return replace(self, kinds=own, levels=levels, needless_categories=frozenset())

    def __getstate__(self) -> dict[str, Any]:
        modules = {k: v.__name__ for k, v in self.context.items() if isinstance(v, ModuleType)}
        context = {k: v for k, v in self.context.items() if k not in modules}
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return fields | {"context": context, "modules": modules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        modules = {k: importlib.import_module(path) for k, path in state.pop("modules").items()}
        vars(self).update(state, context=state["context"] | modules)
