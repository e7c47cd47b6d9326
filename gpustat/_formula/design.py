"""A formula's terms and variables, which make X from a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat._formula import coding, syntax
from gpustat._formula.coding import Columns
from gpustat._formula.syntax import Factor, Term
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._input import frames, labels


@dataclass(frozen=True)
class Design:
    """The right side of a formula."""

    terms: tuple[Term, ...]
    variables: dict[Factor, Variable]
    groups: dict[str, list[str]] = field(default_factory=dict)  # each term's columns of X

    @classmethod
    def of(cls, terms: tuple[Term, ...], data: dict[str, Any], scope: Mapping[str, Any]) -> Self:
        """Find what the terms read. A variable of the caller's with a value a row joins `data`."""
        factors = syntax.factors_in(terms)
        return cls(terms, {factor: Variable.of(factor, data, scope) for factor in factors})

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a table that it reads."""
        return tuple(dict.fromkeys(name for own in self.variables.values() for name in own.columns))

    @property
    def context(self) -> dict[str, Any]:
        """The values and functions of the caller's that it reads."""
        return {name: value for own in self.variables.values() for name, value in own.given.items()}

    @property
    def has_intercept(self) -> bool:
        """Whether one of the terms is the intercept."""
        return syntax.INTERCEPT in self.terms

    @property
    def has_offset(self) -> bool:
        """Whether one of the terms is an offset."""
        return any(map(syntax.is_offset, self.terms))

    def with_intercept(self) -> Self:
        """Give the same design with an intercept."""
        return self if self.has_intercept else replace(self, terms=(syntax.INTERCEPT, *self.terms))

    def settled(self, levels: Mapping[Factor, list[Any]]) -> Self:
        """Finish learning, with the levels of the categorical variables."""
        for (text, way), variable in self.variables.items():
            if way == "lookup" and (text, way) in levels:
                is_text = not variable.kinds or variable.kinds[text].categories is None
                labels.warn_if_suspicious_levels(text, levels[text, way], is_text)
        settled = {
            factor: own.settled(levels.get(factor)) for factor, own in self.variables.items()
        }
        return replace(self, variables=settled)

    def code(
        self, values: Mapping[Factor, Values], rows: Any, is_weightless: NDArray[np.bool_]
    ) -> Columns:
        """Make X from the variables' values. `rows` numbers them in messages.

        An unknown level in a row of weight 0 is a gap.
        """
        values = dict(values)
        for factor, variable in self.variables.items() if is_weightless.any() else ():
            if variable.levels is not None:
                own = values[factor]
                is_unknown = ~own.columns[0].isin(variable.levels).to_numpy(bool)
                values[factor] = replace(own, gaps=own.gaps | (is_weightless & is_unknown))
        return coding.make_columns(self.terms, self.variables, values, rows)

    def apply(
        self, table: Mapping[str, Any], index: Any, names: Sequence[str]
    ) -> tuple[Columns, int]:
        """Make X, whose columns must have these names, from new rows. Gives their number too."""
        for variable in self.variables.values():
            variable.refuse_new_rows()
        frame = frames.frame_of(self.columns, table, "new", index)
        if not len(frame):
            return Columns([(name, np.empty(0)) for name in names], None, self.groups), 0
        values = {}
        for factor, variable in self.variables.items():
            read = frame[list(variable.columns)]
            try:
                values[factor] = variable.evaluate_new(frame, table)
            except ValueError:
                if read.isna().any(axis=1).all():
                    frames.refuse_gaps(read.isna(), "new")
                raise
            if values[factor].gaps.any():
                frames.refuse_gaps(read.isna() & values[factor].gaps[:, None], "new")
        return coding.make_columns(self.terms, self.variables, values, None, names), len(frame)
