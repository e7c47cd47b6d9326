"""Reading the data of a formula that has absorbed factors."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpustat import _core
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import storage
from gpustat._glm.absorbed.groups import SET_ASIDE, Groups, take
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import Rows
from gpustat._glm.tables import Plan, mask_zero_weight
from gpustat._glm.types import IntArray

if TYPE_CHECKING:
    from gpustat._formula.design import Design
    from gpustat._formula.syntax import Factor
    from gpustat._formula.values import Values
    from gpustat._formula.variable import Variable

_ROLE = "absorbed "  # starts an absorbed variable's key, as it may be among the slopes too


@dataclass(frozen=True)
class AbsorbedData(Data):
    """A model's data, with the absorbed factors of its rows."""

    groups: Groups


def _key(factor: Factor) -> Factor:
    return factor[0], _ROLE + factor[1]


def _take_rows(data: Data, positions: IntArray) -> Data:
    kept = positions if data.rows.kept is None else take(data.rows.kept, positions)
    row_data = {name: take(values, positions) for name, values in data.row_data.items()}
    return Data(data.family, data.table.take(positions), row_data, replace(data.rows, kept=kept))


def _set_aside(data: Data, groups: Groups) -> tuple[Data, Groups, IntArray]:
    """Remove the rows to set aside, with a warning. Also gives the other rows' positions."""
    is_set_aside = groups.roles == SET_ASIDE
    remaining, removed = np.flatnonzero(~is_set_aside), np.flatnonzero(is_set_aside)
    # Packing checks the rows. An invalid one, such as a count of -1, must not be hidden.
    storage.make_core(_take_rows(data, removed), False, "f8", _core.cpu_device(), None, False)
    kept = groups.take(remaining)
    warn(groups.explain_set_aside(data.family, removed, kept), DataWarning)
    return _take_rows(data, remaining), kept, remaining


@dataclass(frozen=True)
class AbsorbedPlan(Plan):
    """A plan whose absorbed variables are evaluated with the others, but make no columns of X."""

    absorbed: Design = field(kw_only=True)  # the formula's part after the bar

    @property
    def variables(self) -> dict[Factor, Variable]:
        """The outcome, and the variables on each side of the bar."""
        absorbed = self.absorbed.variables
        return super().variables | {_key(factor): absorbed[factor] for factor in absorbed}

    def with_variables(self, variables: Mapping[Factor, Variable]) -> Self:
        """Return a copy with some of the variables replaced."""
        plan = super().with_variables(variables)
        right = dict(plan.design.variables)
        absorbed = {factor: right.pop(_key(factor)) for factor in self.absorbed.variables}
        return replace(
            plan,
            design=replace(plan.design, variables=right),
            absorbed=replace(self.absorbed, variables=absorbed),
        )

    @property
    def formula_columns(self) -> tuple[str, ...]:
        """The names of the columns that the formula reads."""
        return tuple(dict.fromkeys(super().formula_columns + self.absorbed.columns))

    def _without_lost_levels(
        self, values: Mapping[Factor, Values], data: Data, remaining: IntArray
    ) -> Design | None:
        """Give the slopes' design without the levels that only rows set aside had.

        The result is None if there are none. `data` has the `remaining` rows of `values`.
        """
        variables = self.design.variables
        factors = [factor for factor, variable in variables.items() if variable.levels is not None]
        taken = {factor: values[factor].take(remaining) for factor in factors}
        masked = mask_zero_weight(taken, data.rows, data.row_data) if factors else {}
        changed = {
            factor: replace(variables[factor], levels=levels)
            for factor in factors
            if (levels := masked[factor].levels()) != variables[factor].levels
        }
        return replace(self.design, variables=variables | changed) if changed else None

    def assemble(
        self,
        values: Mapping[Factor, Values],
        rows: Rows,
        row_arguments: Mapping[str, object],
        classes: Iterable[Hashable] | None,
    ) -> tuple[Data, Predictor]:
        """Build X and y as `Plan` does, and then set aside the groups with no finite effect."""
        data, predictor = super().assemble(values, rows, row_arguments, classes)
        absorbed = {factor: values[_key(factor)] for factor in self.absorbed.variables}
        groups = Groups.screen(self.absorbed.with_levels({}), absorbed, data)
        if groups.set_aside_count:
            data, groups, remaining = _set_aside(data, groups)
            if design := self._without_lost_levels(values, data, remaining):
                taken = {factor: column.take(remaining) for factor, column in values.items()}
                plan, classes = replace(self, design=design), data.family.classes or None
                data, predictor = Plan.assemble(plan, taken, data.rows, row_arguments, classes)
        return AbsorbedData(**vars(data), groups=groups), replace(predictor, intercept=False)


def parse(
    formula: str,
    columns: dict[str, Any],
    scope: Mapping[str, Any],
    family: Family,
    row_arguments: Mapping[str, object],
    missing: str,
) -> Plan:
    """Parse a formula as `Plan.parse` does, but allow absorbed factors."""
    from gpustat._formula import absorbed
    from gpustat._formula.design import Design

    slopes, terms = absorbed.parse(formula, list(columns))
    if not terms:
        return Plan.parse(slopes, columns, scope, family, row_arguments, missing)
    if family.has_class_predictors:
        raise ValueError(
            f"the {family.name} family cannot absorb effects, as it has a linear predictor for "
            "each class; put the factors among the terms, as in C(firm)"
        )
    design = Design.from_terms(terms, columns, scope)
    plan = Plan.parse(slopes, columns, scope, family, row_arguments, missing, design.columns)
    # The effects hold the intercept, so the slopes' factors are coded as they are beside one.
    plan = replace(plan, design=plan.design.with_intercept())
    return AbsorbedPlan(**vars(plan), absorbed=design)
