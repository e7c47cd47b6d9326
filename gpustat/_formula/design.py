"""A formula's terms and variables, which make X from a table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula import coding, syntax
from gpustat._formula.coding import Columns
from gpustat._formula.syntax import Factor, Term
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._input import arrays, frames, labels


def label_columns(variables: Mapping[Factor, Variable]) -> set[str]:
    """Name the columns that only bare variables read, so that text in them is only labels."""
    read = {name for variable in variables.values() for name in variable.columns}
    for variable in variables.values():
        if not (variable.is_plain or (variable.is_bare and variable.levels is not None)):
            read -= set(variable.columns)
    return read


@dataclass(frozen=True)
class Design:
    """The right side of a formula."""

    terms: tuple[Term, ...]
    variables: dict[Factor, Variable]
    groups: dict[str, list[str]] = field(default_factory=dict)  # each term's columns of X

    @classmethod
    def from_terms(
        cls, terms: tuple[Term, ...], data: dict[str, Any], scope: Mapping[str, Any]
    ) -> Self:
        """Find the columns and the user's variables that the terms read.

        `scope` holds the user's Python variables. One that the terms read, and that has a value
        for each row, is added to `data` as a column.
        """
        factors = syntax.factors_in(terms)
        return cls(terms, {factor: Variable.from_factor(factor, data, scope) for factor in factors})

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the table that the formula reads."""
        return tuple(
            dict.fromkeys(name for variable in self.variables.values() for name in variable.columns)
        )

    @property
    def context(self) -> dict[str, Any]:
        """The user's own values and functions that the formula reads."""
        return {
            name: value
            for variable in self.variables.values()
            for name, value in variable.user_values.items()
        }

    @property
    def has_intercept(self) -> bool:
        """Whether one of the terms is the intercept."""
        return syntax.INTERCEPT in self.terms

    @property
    def has_offset(self) -> bool:
        """Whether one of the terms is an offset."""
        return any(map(syntax.is_offset, self.terms))

    @property
    def main_effects(self) -> frozenset[Factor]:
        """The factors that are terms by themselves, so that a NaN in one is a NaN in X."""
        return frozenset(term[0] for term in self.terms if len(term) == 1)

    @property
    def coded_columns(self) -> frozenset[str]:
        """The columns that are read by more than a plain main effect, and so are not in X."""
        return frozenset(
            name
            for term in self.terms
            for factor in syntax.factors_in([term])
            if len(term) > 1 or not self.variables[factor].is_plain
            for name in self.variables[factor].columns
        )

    def absorbable_name(self, term_name: str) -> str | None:
        """Give a term as it is written after ``|``, if it is made of plain factors alone."""
        term = next(term for term in self.terms if syntax.term_name(term) == term_name)
        variables = [self.variables[factor] for factor in syntax.factors_in([term])]
        if not all(variable.is_bare and variable.levels is not None for variable in variables):
            return None
        return ":".join(variable.columns[0] for variable in variables)

    def with_intercept(self) -> Self:
        """Give this design, with an intercept added if it has none."""
        return self if self.has_intercept else replace(self, terms=(syntax.INTERCEPT, *self.terms))

    def with_levels(
        self,
        levels: Mapping[Factor, list[Any]],
        text_columns: Collection[str] = (),
        checked: Collection[Factor] = (),
    ) -> Self:
        """Give the trained design, in which each categorical variable has its `levels`.

        `text_columns` were text in the user's table, and became categorical when they were read.
        The levels of the `checked` variables have had their warnings already.
        """
        for (text, method), variable in self.variables.items():
            if method == "lookup" and (text, method) in levels and (text, method) not in checked:
                is_text = not variable.kinds or variable.kinds[text].categories is None
                is_text |= text in text_columns
                labels.warn_if_suspicious_levels(text, levels[text, method], is_text)
        variables = {
            factor: variable.with_levels(levels.get(factor))
            for factor, variable in self.variables.items()
        }
        return replace(self, variables=variables)

    def training_columns(
        self,
        values: Mapping[Factor, Values],
        row_numbers: labels.RowNumbers | None,
        is_weightless: NDArray[np.bool_],
    ) -> Columns:
        """Make X from the variables' values on the training rows.

        In a row of weight 0, an unknown level counts as a missing value.
        """
        values = dict(values)
        for factor, variable in self.variables.items() if arrays.marks_any(is_weightless) else ():
            if variable.levels is not None:
                codes, used = (column := values[factor].with_encoding()).encoded()
                if (is_unknown := ~used.isin(variable.levels)).any():
                    is_missing = column.is_missing | (is_weightless & is_unknown[codes])
                    column = replace(column, is_missing=is_missing)
                values[factor] = column
        count = len(is_weightless)
        return coding.make_columns(self.terms, self.variables, values, count, row_numbers)

    def new_values(
        self, variable: Variable, frame: "pd.DataFrame", table: Mapping[str, Any]
    ) -> Values:
        """Give one variable's values on new rows."""
        return variable.evaluate_new(frame, table)

    def new_columns(
        self, table: Mapping[str, Any], index: "pd.Index[Any] | None", names: Sequence[str]
    ) -> tuple[Columns, int]:
        """Give X for new rows, and the number of rows. The columns of X must have these `names`.

        A NaN in a main effect that is a plain column of numbers is left for the caller to find.
        """
        for variable in self.variables.values():
            variable.refuse_new_rows()
        frame = frames.frame_of(self.columns, table, "new", index, label_columns(self.variables))
        if not len(frame):
            empty = arrays.named_table([(name, np.empty(0)) for name in names], 0)
            return Columns(empty, None, self.groups), 0
        values, main_effects = {}, self.main_effects
        for factor, variable in self.variables.items():
            try:
                if factor in main_effects and variable.levels is None and variable.is_plain:
                    values[factor] = variable.evaluate(frame, finds_missing=False)
                else:
                    values[factor] = self.new_values(variable, frame, table)
            except ValueError:
                if (is_absent := frame[list(variable.columns)].isna()).any(axis=1).all():
                    frames.refuse_missing(is_absent, "new")
                raise
            if values[factor].has_missing:
                is_absent = frame[list(variable.columns)].isna()
                frames.refuse_missing(is_absent & values[factor].is_missing[:, None], "new")
        count = len(frame)
        return coding.make_columns(self.terms, self.variables, values, count, None, names), count
