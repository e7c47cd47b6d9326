"""Reading a model's data: from a formula and a table, or from a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from gpustat import _frames, _inputs, _limits
from gpustat._glm import classes as _classes
from gpustat._glm import data as _data
from gpustat._glm import formula, variables
from gpustat._glm.family import Family
from gpustat._glm.formula import Design
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import NoRowsError, Rows, gaps_in

if TYPE_CHECKING:
    import pandas as pd


def _outcome(family: Family, parts: list[Any], sides: dict[str, Any]) -> Any:
    """Give y. Successes beside failures add `trials` to the sides."""
    if len(parts) == 1:
        return parts[0].array
    if len(parts) != 2 or family.name != "binomial" or "trials" in sides:
        raise ValueError(
            "the formula's outcome must be one column, or for the binomial family without trials=, "
            "cbind(successes, failures)"
        )
    successes, failures = (_inputs.real_numbers(part, "the outcome") * 1.0 for part in parts)
    sides["trials"] = successes + failures
    return successes


@dataclass(frozen=True)
class Plan:
    """How a formula and its options turn a table, or any partition of one, into a model's data."""

    family: Family
    outcome: Design
    design: Design
    named: dict[str, str]  # the sides that are columns of the table
    missing: str

    @classmethod
    def of(
        cls,
        text: str,
        columns: dict[str, Any],
        scope: Mapping[str, Any],
        family: Family,
        given: Mapping[str, Any],
        missing: str,
    ) -> "Plan":
        """Parse the formula. A variable of the caller's with a value a row joins `columns`."""
        named = {side: name for side, name in given.items() if isinstance(name, str)}
        _frames.require(named.values(), columns, "data")
        left, right = formula.parse(text, (name for name in columns if name not in named.values()))
        if family.name == "ordinal" and formula.INTERCEPT not in right:
            right = (formula.INTERCEPT, *right)  # the cutpoints span it, so factors lose a level
        outcome, design = Design.of(left, columns, scope), Design.of(right, columns, scope)
        return cls(family, outcome, design, named, missing)

    @property
    def used(self) -> tuple[str, ...]:
        """The columns that the formula reads."""
        return tuple(dict.fromkeys(self.outcome.variables + self.design.variables))

    def complete(
        self, columns: Mapping[str, Any], index: Any, given: Mapping[str, Any]
    ) -> tuple["pd.DataFrame", Rows, dict[str, Any]]:
        """Give the rows that are complete, so that no other row adds a level, and the sides."""
        sides = dict(given) | {side: columns[name] for side, name in self.named.items()}
        frame = variables.frame_of(self.used, columns, "data", index)
        if frame.empty:
            raise NoRowsError("data has no rows")
        rows = Rows(len(frame), None, index)
        if not _data.drops_missing(self.missing):
            variables.refuse_gaps(frame, "data", "; missing='drop' leaves such rows out")
            return frame, rows, sides
        gaps = {repr(name): frame[name].isna().to_numpy() for name in self.used}
        for side, obj in sides.items():
            gaps[side] = gaps_in(_data.read_side(rows, self.family, side, obj))
        rows, kept = rows.without(gaps)
        return frame if kept is None else frame.iloc[kept], rows, sides

    def warn_if_untidy(self, frame: "pd.DataFrame") -> None:
        """Look over the columns that become levels as they are."""
        for text, way in self.design.factors:
            if way == "lookup":
                variables.warn_if_untidy(frame[text])

    def assemble(
        self,
        outcome: list[Any],
        made: formula.Columns,
        rows: Rows,
        given: Mapping[str, Any],
        classes: Any,
    ) -> tuple[_data.Data, Predictor]:
        """Put together what the two sides of the formula gave. The design must have learnt."""
        family, sides, named = self.family, dict(given), dict(self.named)
        y = _outcome(family, outcome, sides)
        if made.offset is not None:
            own = (
                _data.read_side(rows, family, "offset", sides["offset"]) if "offset" in sides else 0
            )
            sides["offset"] = _data.read_side(rows, family, "offset", made.offset) + own
        table = _inputs.named_table(
            [(k, v.astype("f8", copy=False)) for k, v in made.x.items()], rows.count
        )
        data = _data.Data.read(family, table, y, sides, rows, classes, self.missing)
        intercept = formula.INTERCEPT in self.design.terms and family.name != "ordinal"
        if "weights" in named and "weights" not in data.sides:  # they were a share's trials
            named["trials"] = named["weights"]
        carried = {side: named.get(side) for side in data.sides if side in (*given, "trials")}
        return data, Predictor(data.family, intercept, table.names, True, carried, self.design)

    def read(
        self, columns: Mapping[str, Any], index: Any, given: Mapping[str, Any], classes: Any
    ) -> tuple[_data.Data, Predictor]:
        """Learn the design from a whole table, and give its data."""
        classes = None if classes is None else _classes.given(classes)
        frame, rows, sides = self.complete(columns, index, given)
        self.warn_if_untidy(frame)
        outcome = formula.outcome(self.outcome, frame)
        if self.family.has_classes and classes is None:
            _limits.check_classes(outcome[0].nunique())
        design, made = self.design.learn(frame)
        return replace(self, design=design).assemble(outcome, made, rows, sides, classes)


def read_matrix(
    X: Any,
    y: Any,
    family: Family,
    intercept: bool,
    sides: Mapping[str, Any],
    classes: Any,
    missing: str,
) -> tuple[_data.Data, Predictor]:
    """Give the data of a model that has no formula."""
    table = _inputs.table(X)
    _data.refuse_names(sides)
    rows = Rows(table.rows, None, _frames.index(X, y, *sides.values()))
    data = _data.Data.read(family, table, y, sides, rows, classes, missing)
    carried = dict.fromkeys(side for side in _data.SIDES if side in data.sides)
    return data, Predictor(data.family, intercept, table.names, table.is_named, carried)
