"""Reading a model's data: from a formula and a table, or from a matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import classes as _classes
from gpustat._glm import data as _data
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import NoRowsError, Rows, gaps_in
from gpustat._input import arrays, frames, limits

if TYPE_CHECKING:
    import pandas as pd

    from gpustat._formula.design import Design
    from gpustat._formula.syntax import Factor
    from gpustat._formula.values import Values
    from gpustat._formula.variable import Variable

OUTCOME = ("", "outcome")  # the key of the left side, among the factors of the right


def _outcome(family: Family, values: "Values", sides: dict[str, Any]) -> Any:
    """Give y. Successes beside failures add `trials` to the sides."""
    parts = values.with_gaps_shown()
    if len(parts) == 1:
        return parts[0].array
    if len(parts) != 2 or family.name != "binomial" or "trials" in sides:
        raise ValueError(
            "the formula's outcome must be one column, or for the binomial family without trials=, "
            "cbind(successes, failures)"
        )
    successes, failures = (arrays.real_numbers(part, "the outcome") * 1.0 for part in parts)
    sides["trials"] = successes + failures
    return successes


def _weightless(rows: Rows, sides: Mapping[str, Any]) -> NDArray[np.bool_]:
    weights = {side: rows.read(sides[side], side) for side in _data.WEIGHTS if side in sides}
    return _data.weightless(weights, rows.count)


def with_weight(
    values: Mapping["Factor", "Values"], rows: Rows, sides: Mapping[str, Any]
) -> dict["Factor", "Values"]:
    """Give the values with gaps in the rows of weight 0, from which no level is learnt."""
    is_weightless = _weightless(rows, sides)
    return {key: replace(own, gaps=own.gaps | is_weightless) for key, own in values.items()}


@dataclass(frozen=True)
class Plan:
    """How a formula and its options turn a table, or any partition of one, into a model's data."""

    family: Family
    outcome: "Variable"
    design: "Design"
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
        from gpustat._formula import design, syntax, variable

        named = {side: name for side, name in given.items() if isinstance(name, str)}
        frames.require(named.values(), columns, "data")
        left, terms = syntax.parse(text, list(columns), named.values())
        outcome = variable.Variable.of(left, columns, scope)
        right = design.Design.of(terms, columns, scope)
        if family.name == "ordinal":
            right = right.with_intercept()  # the cutpoints span it, so factors lose a level
        return cls(family, outcome, right, named, missing)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from gpustat._formula import version1

        vars(self).update(state, outcome=version1.outcome(state["outcome"]))

    @property
    def variables(self) -> dict["Factor", "Variable"]:
        """Those of both sides."""
        return {OUTCOME: self.outcome} | self.design.variables

    def with_variables(self, variables: Mapping["Factor", "Variable"]) -> "Plan":
        """Give the plan with some of its variables replaced."""
        right = self.variables | dict(variables)
        outcome = right.pop(OUTCOME)
        return replace(self, outcome=outcome, design=replace(self.design, variables=right))

    @property
    def used(self) -> tuple[str, ...]:
        """The columns that the formula reads."""
        return tuple(dict.fromkeys(self.outcome.columns + self.design.columns))

    def frame(self, columns: Mapping[str, Any], index: Any) -> "pd.DataFrame":
        """Take the columns that the formula reads. Raises NoRowsError."""
        frame = frames.frame_of(self.used, columns, "data", index)
        if not len(frame):
            raise NoRowsError("data has no rows")
        return frame

    def sides(self, columns: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Give the side arrays, with columns in place of their names."""
        return dict(given) | {side: columns[name] for side, name in self.named.items()}

    def _gaps_by_cause(
        self, frame: "pd.DataFrame", values: Mapping["Factor", "Values"]
    ) -> tuple[dict[str, NDArray[np.bool_]], dict[str, NDArray[np.bool_]]]:
        """Mark the missing rows by the column that is missing there, or else by the variable."""
        by_column: dict[str, NDArray[np.bool_]] = {}
        by_variable = {}
        for factor, variable in self.variables.items():
            if (gaps := values[factor].gaps).any():
                by_variable[variable.text] = gaps
                for name in variable.columns:
                    own = gaps & frame[name].isna().to_numpy()
                    by_column[name] = by_column.get(name, False) | own
                    by_variable[variable.text] = by_variable[variable.text] & ~own
        return by_column, by_variable

    def complete(
        self,
        frame: "pd.DataFrame",
        values: Mapping["Factor", "Values"],
        rows: Rows,
        sides: Mapping[str, Any],
    ) -> tuple[Rows, dict["Factor", "Values"]]:
        """Refuse or drop the rows with missing values. Gives the other rows, and their values."""
        import pandas as pd

        by_column, by_variable = self._gaps_by_cause(frame, values)
        if not _data.drops_missing(self.missing):
            if by_column:
                counts = ~_weightless(rows, sides)
                gaps = pd.DataFrame({name: own & counts for name, own in by_column.items()})
                frames.refuse_gaps(gaps, "data", "; missing='drop' leaves such rows out")
            return rows, dict(values)
        causes = {repr(name): own for name, own in by_column.items()} | {
            f"the term {text}": own for text, own in by_variable.items()
        }
        for side, obj in sides.items():
            causes[side] = gaps_in(_data.read_side(rows, self.family, side, obj))
        rows, kept = rows.without(causes)
        return rows, {key: own if kept is None else own.take(kept) for key, own in values.items()}

    def assemble(
        self,
        values: Mapping["Factor", "Values"],
        rows: Rows,
        given: Mapping[str, Any],
        classes: Any,
    ) -> tuple[_data.Data, Predictor]:
        """Make a model's data from the values of the rows that were kept."""
        family, sides, named = self.family, dict(given), dict(self.named)
        made = self.design.code(values, rows.positions, _weightless(rows, sides))
        y = _outcome(family, values[OUTCOME], sides)
        if made.offset is not None:
            own = (
                _data.read_side(rows, family, "offset", sides["offset"]) if "offset" in sides else 0
            )
            sides["offset"] = _data.read_side(rows, family, "offset", made.offset) + own
        table = arrays.named_table(made.x, rows.count)
        data = _data.Data.read(family, table, y, sides, rows, classes, self.missing)
        intercept = self.design.has_intercept and family.name != "ordinal"
        if "weights" in named and "weights" not in data.sides:  # they were a share's trials
            named["trials"] = named["weights"]
        carried = {side: named.get(side) for side in data.sides if side in (*given, "trials")}
        design = replace(self.design, groups=made.groups)
        return data, Predictor(data.family, intercept, table.names, True, carried, design)

    def read(
        self, columns: Mapping[str, Any], index: Any, given: Mapping[str, Any], classes: Any
    ) -> tuple[_data.Data, Predictor]:
        """Learn the design from a whole table, and give its data."""
        classes = None if classes is None else _classes.given(classes)
        frame, sides = self.frame(columns, index), self.sides(columns, given)
        learnt = {factor: own.learn(frame) for factor, own in self.variables.items()}
        values = {factor: own for factor, (_, own) in learnt.items()}
        rows, values = self.complete(frame, values, Rows(len(frame), None, index), sides)
        counted = with_weight(values, rows, sides)
        if self.family.has_classes and classes is None:
            limits.check_classes(len(counted[OUTCOME].distinct()))
        plan = self.with_variables({factor: own for factor, (own, _) in learnt.items()})
        levels = {
            factor: counted[factor].levels()
            for factor in self.design.variables
            if values[factor].is_categorical
        }
        plan = replace(plan, design=plan.design.settled(levels))
        return plan.assemble(values, rows, sides, classes)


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
    table = arrays.table(frames.from_xarray(X))
    _data.refuse_names(sides)
    rows = Rows(table.rows, None, frames.index(X, y, *sides.values()))
    data = _data.Data.read(family, table, y, sides, rows, classes, missing)
    carried = dict.fromkeys(side for side in _data.SIDES if side in data.sides)
    return data, Predictor(data.family, intercept, table.names, table.is_named, carried)
