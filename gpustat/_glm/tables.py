"""Turning the user's input into a model's `Data`: from a formula and a table, or from a matrix.

The formula code needs pandas, which a model of a matrix must not load. So it is imported inside
the functions that use it.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from gpustat._base.names import free_name
from gpustat._glm.classes import read_classes
from gpustat._glm.data import (
    ROW_ARGUMENTS,
    WEIGHT_ARGUMENTS,
    Data,
    drops_missing,
    read_row_argument,
    refuse_column_names,
    zero_weight_rows,
)
from gpustat._glm.family import Family
from gpustat._glm.outcome_source import PROPORTIONS, SHARES, OutcomeSource
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import NoRowsError, Rows, rows_with_nan
from gpustat._glm.types import BoolArray, Index
from gpustat._input import arrays, frames, limits, sparse
from gpustat._io import migrations

if TYPE_CHECKING:
    import pandas as pd

    from gpustat._formula.design import Design
    from gpustat._formula.syntax import Factor
    from gpustat._formula.values import Values
    from gpustat._formula.variable import Variable

OUTCOME = ("", "outcome")  # the key of the left side, in dicts of a formula's variables


def read_outcome(family: Family, values: Values, row_arguments: dict[str, object]) -> object:
    """Return y. For ``cbind(successes, failures)``, also add "trials" to `row_arguments`."""
    columns = values.masked_columns()
    if len(columns) == 1:
        return columns[0].array
    if len(columns) != 2 or not family.takes_trials or "trials" in row_arguments:
        takers = " or ".join(Family.names_with("takes_trials"))
        raise ValueError(
            f"the formula's outcome must be one column, or for the {takers} family without "
            "trials=, cbind(successes, failures)"
        )
    successes, failures = (arrays.real_numbers(column, "the outcome") * 1.0 for column in columns)
    row_arguments["trials"] = successes + failures
    return successes


def with_form_of(data: Data, predictor: Predictor) -> Predictor:
    """Record it if reading found proportions or shares in y, and so gave the data trials."""
    sources = predictor.row_sources
    if "trials" in sources or "trials" not in data.row_data:
        return predictor
    outcome = replace(predictor.outcome, form=PROPORTIONS if "weights" in sources else SHARES)
    sources = {"trials" if name == "weights" else name: sources[name] for name in sources}
    return replace(predictor, row_sources=sources, outcome=outcome)


def _zero_weight_rows(rows: Rows, row_arguments: Mapping[str, object]) -> BoolArray:
    names = [name for name in WEIGHT_ARGUMENTS if name in row_arguments]
    weights = {name: rows.read(row_arguments[name], name) for name in names}
    return zero_weight_rows(weights, rows.count)


def mask_zero_weight(
    values: Mapping[Factor, Values], rows: Rows, row_arguments: Mapping[str, object]
) -> dict[Factor, Values]:
    """Mark the values in rows of zero weight as missing, so that no level is learnt from them."""
    if not arrays.marks_any(has_zero_weight := _zero_weight_rows(rows, row_arguments)):
        return dict(values)
    return {
        factor: replace(column, is_missing=column.is_missing | has_zero_weight)
        for factor, column in values.items()
    }


@dataclass(frozen=True)
class Plan:
    """A parsed formula with its options. It turns a table, or a partition of one, into `Data`."""

    family: Family
    outcome: Variable
    design: Design
    row_columns: dict[str, str]  # the column's name, for each row argument that was given by name
    missing: str
    has_formula: bool = True  # if not, `outcome` reads a column that `frame_columns` made

    @classmethod
    def parse(
        cls,
        formula: str,
        columns: dict[str, Any],
        scope: Mapping[str, Any],
        family: Family,
        row_arguments: Mapping[str, object],
        missing: str,
        reserved: Iterable[str] = (),
    ) -> Self:
        """Parse a formula for a table of `columns`. A dot leaves out the `reserved` ones.

        If the formula reads a variable in `scope` that has a value for each row, that variable is
        added to `columns`.
        """
        from gpustat._formula import design, syntax, variable

        row_columns = {
            name: value for name, value in row_arguments.items() if isinstance(value, str)
        }
        frames.require_columns(row_columns.values(), columns, "data")
        left, terms = syntax.parse(formula, list(columns), [*row_columns.values(), *reserved])
        outcome = variable.Variable.from_factor(left, columns, scope)
        right = design.Design.from_terms(terms, columns, scope)
        if family.has_cutpoints:
            right = right.with_intercept()  # the cutpoints act as an intercept in coding factors
        return cls(family, outcome, right, row_columns, missing)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from gpustat._formula import version1

        migrations.set_state(self, state | {"outcome": version1.outcome(state["outcome"])})

    @property
    def variables(self) -> dict[Factor, Variable]:
        """The outcome, and the variables on the formula's right side."""
        return {OUTCOME: self.outcome} | self.design.variables

    def with_variables(self, variables: Mapping[Factor, Variable]) -> Self:
        """Return a copy with some of the variables replaced."""
        right = self.variables | dict(variables)
        outcome = right.pop(OUTCOME)
        return replace(self, outcome=outcome, design=replace(self.design, variables=right))

    @property
    def formula_columns(self) -> tuple[str, ...]:
        """The names of the columns that the formula reads."""
        return tuple(dict.fromkeys(self.outcome.columns + self.design.columns))

    @property
    def used_columns(self) -> frozenset[str]:
        """The names of the columns that the formula or a row argument reads."""
        return frozenset({*self.formula_columns, *self.row_columns.values()})

    def model_frame(self, columns: Mapping[str, Any], index: Index | None) -> pd.DataFrame:
        """Return a frame of the columns that the formula reads. Raises NoRowsError if empty."""
        from gpustat._formula.design import label_columns

        labels = label_columns(self.variables) - set(self.outcome.columns)
        frame = frames.frame_of(self.formula_columns, columns, "data", index, labels)
        if not len(frame):
            raise NoRowsError("data has no rows")
        return frame

    def look_up_columns(
        self, columns: Mapping[str, Any], row_arguments: Mapping[str, object]
    ) -> dict[str, object]:
        """Return the row arguments, with each column's name replaced by that column."""
        looked_up = {argument: columns[name] for argument, name in self.row_columns.items()}
        return dict(row_arguments) | looked_up

    def _missing_by_cause(
        self, frame: pd.DataFrame, values: Mapping[Factor, Values]
    ) -> tuple[dict[str, BoolArray], dict[str, BoolArray]]:
        """Mark the rows in which a variable is missing, and attribute each to its cause.

        The first dict is by column, for rows in which the table lacks a value. The second is by
        variable, for rows in which an expression such as ``log(x)`` made the NaN.
        """
        by_column: dict[str, BoolArray] = {}
        by_variable = {}
        for factor, variable in self.variables.items():
            if values[factor].has_missing:
                by_variable[variable.text] = is_missing = values[factor].is_missing
                for name in variable.columns:
                    from_column = is_missing & frame[name].isna().to_numpy()
                    by_column[name] = by_column.get(name, False) | from_column
                    by_variable[variable.text] = by_variable[variable.text] & ~from_column
        return by_column, by_variable

    def complete_rows(
        self,
        frame: pd.DataFrame,
        values: Mapping[Factor, Values],
        rows: Rows,
        row_arguments: Mapping[str, object],
    ) -> tuple[Rows, dict[Factor, Values]]:
        """Refuse or drop the rows with missing values. Returns the other rows, and their values."""
        import pandas as pd

        by_column, by_variable = self._missing_by_cause(frame, values)
        if not drops_missing(self.missing):
            if by_column:
                has_weight = ~_zero_weight_rows(rows, row_arguments)
                masks = pd.DataFrame({name: mask & has_weight for name, mask in by_column.items()})
                frames.refuse_missing(masks, "data", "; missing='drop' leaves such rows out")
            return rows, dict(values)
        causes = {repr(name): mask for name, mask in by_column.items()}
        causes |= {f"the term {text}": mask for text, mask in by_variable.items()}
        for name, value in row_arguments.items():
            causes[name] = rows_with_nan(read_row_argument(rows, self.family, name, value))
        rows, remaining = rows.drop_missing(causes)
        if remaining is None:
            return rows, dict(values)
        return rows, {factor: column.take(remaining) for factor, column in values.items()}

    def assemble(
        self,
        values: Mapping[Factor, Values],
        rows: Rows,
        row_arguments: Mapping[str, object],
        classes: Iterable[Hashable] | None,
    ) -> tuple[Data, Predictor]:
        """Build X and y from the variables' values in the kept rows."""
        family, inputs = self.family, dict(row_arguments)
        coded = self.design.training_columns(values, rows.kept, _zero_weight_rows(rows, inputs))
        y = read_outcome(family, values[OUTCOME], inputs)
        if coded.offset is not None:
            has_both = "offset" in inputs
            extra = read_row_argument(rows, family, "offset", inputs["offset"]) if has_both else 0
            inputs["offset"] = read_row_argument(rows, family, "offset", coded.offset) + extra
        table = coded.table
        data = Data.read(family, table, y, inputs, rows, classes, self.missing)
        intercept = self.design.has_intercept and not family.has_cutpoints
        design = replace(self.design, groups=coded.groups)
        sources = {
            name: self.row_columns.get(name)
            for name in ROW_ARGUMENTS
            if name in row_arguments or (name == "trials" and name in inputs)
        }
        outcome = OutcomeSource.of(self.outcome if self.has_formula else None, self.missing)
        predictor = Predictor(data.family, intercept, table.names, True, sources, design, outcome)
        return data, with_form_of(data, predictor)

    def _learn_variables(
        self, frame: pd.DataFrame, unsearched: Collection[Factor] = ()
    ) -> tuple[dict[Factor, Variable], dict[Factor, Values]]:
        """Learn each variable. Plain numbers among the `unsearched` are taken to have no NaN."""
        variables, values = {}, {}
        for factor, variable in self.variables.items():
            variables[factor], learnt = variable.learn(frame, factor not in unsearched)
            values[factor] = learnt.with_encoding() if learnt.is_categorical else learnt
        return variables, values

    def _learn_levels(self, values: Mapping[Factor, Values], columns: Mapping[str, Any]) -> Self:
        """Return a plan whose categorical variables have the levels that are in `values`."""
        levels = {
            factor: values[factor].levels(name=variable.text)
            for factor, variable in self.design.variables.items()
            if values[factor].is_categorical
        }
        text = [text for text, _ in levels if frames.is_polars_text(columns.get(text))]
        return replace(self, design=self.design.with_levels(levels, text))

    def read(
        self,
        columns: Mapping[str, Any],
        index: Index | None,
        row_arguments: Mapping[str, object],
        classes: Iterable[Hashable] | None,
    ) -> tuple[Data, Predictor]:
        """Learn the levels and the transforms' state from a whole table, and build its data.

        Searching plain numeric columns for NaN would take about as long as a fit on a GPU. So
        unless rows may be dropped, that is left to the core. See `naming_missing_values`.
        """
        classes = read_classes(classes)
        frame = self.model_frame(columns, index)
        row_arguments = self.look_up_columns(columns, row_arguments)
        unsearched = () if drops_missing(self.missing) else self.design.main_effects
        variables, values = self._learn_variables(frame, unsearched)
        rows = Rows(len(frame), None, index)
        rows, values = self.complete_rows(frame, values, rows, row_arguments)
        masked = mask_zero_weight(values, rows, row_arguments)
        if self.family.has_classes and classes is None:
            limits.check_classes(len(masked[OUTCOME].distinct()))
        plan = self.with_variables(variables)._learn_levels(masked, columns)
        return plan.assemble(values, rows, row_arguments, classes)

    @contextmanager
    def naming_missing_values(
        self, columns: Mapping[str, Any], index: Index | None, row_arguments: Mapping[str, object]
    ) -> Iterator[None]:
        """Surround `read` and packing, so that an error names the table's first missing value."""
        try:
            yield
        except ValueError as error:
            if self.missing != "raise" or "NaN" not in str(error):
                raise
            frame = self.model_frame(columns, index)
            rows, arguments = (
                Rows(len(frame), None, index),
                self.look_up_columns(columns, row_arguments),
            )
            try:
                self.complete_rows(frame, self._learn_variables(frame)[1], rows, arguments)
            except ValueError as first_missing:
                raise first_missing from None
            raise


def factor_columns(X: object) -> list[str]:
    """Name the columns of a frame that are categorical or hold text."""
    arrays.check_width(X)
    return [str(name) for name, column in arrays.named_columns(X) or () if frames.is_factor(column)]


def frame_columns(X: object, y: object, factors: Collection[str]) -> dict[str, Any]:
    """Return the columns of a frame that has `factors`, and after them y."""
    columns = frames.columns(X, "X")
    for name, column in columns.items():
        if name not in factors and not sparse.is_sparse_column(column):
            columns[name] = arrays.predictors(column, f"column {name!r} of X")
    outcome = frames.series(y, "y")
    Rows(arrays.leading_lengths(X)[0], None, frames.row_index(X, y)).check_match(
        len(outcome), y, "y"
    )
    return columns | {free_name("y", columns): outcome.array}


def plan_for_frame(columns: dict[str, Any], family: Family, intercept: bool, missing: str) -> Plan:
    """Return the plan of ``y ~ .`` for the result of `frame_columns`."""
    from gpustat._formula import design, syntax, variable

    *predictors, outcome = ((name, "lookup") for name in columns)
    has_constant = intercept or family.has_cutpoints
    terms = (*[syntax.INTERCEPT] * has_constant, *((factor,) for factor in predictors))
    left = variable.Variable.from_factor(outcome, columns, {})
    return Plan(family, left, design.Design.from_terms(terms, columns, {}), {}, missing, False)


def read_matrix(
    X: object,
    y: object,
    family: Family,
    intercept: bool,
    row_arguments: Mapping[str, object],
    classes: Iterable[Hashable] | None,
    missing: str,
) -> tuple[Data, Predictor]:
    """Read the data of a model whose X has only numbers."""
    table = arrays.table(frames.from_xarray(X))
    refuse_column_names(row_arguments)
    rows = Rows(table.rows, None, frames.row_index(X, y, *row_arguments.values()))
    data = Data.read(family, table, y, row_arguments, rows, classes, missing)
    sources = dict.fromkeys(name for name in ROW_ARGUMENTS if name in row_arguments)
    predictor = Predictor(data.family, intercept, table.names, table.is_named, sources)
    predictor = replace(predictor, boolean_columns=table.boolean_names)
    return data, with_form_of(data, replace(predictor, outcome=OutcomeSource(missing=missing)))
