"""Reading the data of a formula that has bar terms or structured terms.

The variables of those terms are evaluated together with those of the fixed part, so that one set
of rows is kept for all of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from gpustat._base import names
from gpustat._formula import bars
from gpustat._formula.bars import Bar
from gpustat._formula.design import Design
from gpustat._formula.structured import StructuredCall
from gpustat._formula.syntax import Factor, Term, factors_in, term_name
from gpustat._formula.times import TimeAxis
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm.absorbed import levels
from gpustat._glm.absorbed.levels import Codes
from gpustat._glm.data import WEIGHT_ARGUMENTS, Data
from gpustat._glm.family import Family
from gpustat._glm.outcome_source import SHARES
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import Rows
from gpustat._glm.tables import Plan, mask_zero_weight
from gpustat._glm.types import BoolArray, FloatArray, Index
from gpustat._glmm import identification
from gpustat._glmm.groups import (
    Group,
    GroupRows,
    RandomTerm,
    bar_text,
    dense_columns,
    number_levels,
)
from gpustat._glmm.structured import reading
from gpustat._glmm.structured.reading import Request
from gpustat._input import arrays, codes, limits


@dataclass(frozen=True)
class MixedData(Data):
    """The data of a model's fixed part, with the groups of its rows."""

    groups: tuple[Group, ...]
    group_rows: tuple[GroupRows, ...]


class _Bar(NamedTuple):
    """A bar term that has one grouping factor."""

    left: Design
    right: Design
    is_correlated: bool


def _inactive_rows(data: Data) -> BoolArray:
    """Mark the rows that have no weight or no trials."""
    sizes = [data.row_data[name] for name in (*WEIGHT_ARGUMENTS, "trials") if name in data.row_data]
    masks = [values == 0 for values in sizes]
    return reduce(np.logical_or, masks) if masks else arrays.no_rows(data.rows.count)


@dataclass(frozen=True)
class _GroupReader:
    """Makes groups from the values of the formula's variables in the kept rows."""

    values: Mapping[Factor, Values]
    rows: Rows
    is_inactive: BoolArray
    fixed: Design

    def _active(self, values: Any) -> Any:
        return values[~self.is_inactive] if arrays.marks_any(self.is_inactive) else values

    def _refuse_in_active_rows(self, is_invalid: BoolArray, text: str) -> None:
        if (is_invalid := is_invalid & ~self.is_inactive).any():
            raise ValueError(f"{text} in row {self.rows.positions[is_invalid.argmax()]}")

    def _number_levels(self, design: Design) -> tuple[Codes, Index, Index]:
        """Give the codes, the levels that have an active row, and the other levels."""
        row_codes, labels = number_levels(design, self.values)
        name = term_name(design.terms[0])
        if codes.Encoding(row_codes, labels).has_missing():
            text = f"the grouping factor {name} has a missing value (NaN)"
            self._refuse_in_active_rows(row_codes < 0, text)
        is_used = codes.Encoding(self._active(row_codes), labels).is_used()
        unused = labels[:0]
        if not is_used.all():
            ranks = np.argsort(np.argsort(~is_used, kind="stable"))
            row_codes = np.asarray(codes.recode(row_codes, ranks, np.int32), np.int32)
            labels, unused = labels[is_used], labels[~is_used]
        levels.warn_if_suspicious(labels, f"the grouping factor {name!r}")
        return row_codes, labels, unused

    def _with_levels(self, design: Design) -> Design:
        """Give each categorical variable before a bar the levels of the active rows."""
        found = {}
        for factor, variable in design.variables.items():
            if (values := self.values[factor]).is_categorical:
                masked = replace(values, is_missing=values.is_missing | self.is_inactive)
                found[factor] = masked.levels(name=variable.text)
        return design.with_levels(found, checked=self.fixed.variables)

    def _read_term(self, bar: _Bar) -> tuple[RandomTerm, arrays.Table]:
        design = self._with_levels(bar.left)
        coded = design.training_columns(self.values, self.rows.kept, self.is_inactive)
        term = RandomTerm(
            replace(design, groups=coded.groups), coded.table.names, bar.is_correlated
        )
        if not term.column_names:
            raise ValueError(
                f"the term {term_name(design.terms[0])} gives the group "
                f"{term_name(bar.right.terms[0])} no columns"
            )
        return term, coded.table

    def _copy_columns(self, table: arrays.Table, group: Group) -> list[FloatArray]:
        subject = f"the {len(table.names)} random columns of the group {group.name}"
        limits.check_memory(16.0 * table.rows * len(table.names), subject, "use fewer")
        columns = dense_columns(table)
        for name, column in zip(table.names, columns, strict=True):
            if not np.isfinite(column).all():
                text = f"the random column {name!r} of the group {group.name} has"
                self._refuse_in_active_rows(np.isnan(column), f"{text} NaN")
                self._refuse_in_active_rows(np.isinf(column), f"{text} an infinity")
        return columns

    def read(
        self, group_bars: Sequence[_Bar], sample: identification.Sample
    ) -> tuple[Group, GroupRows]:
        """Make the group of some bar terms, which have the same grouping factor."""
        design = group_bars[0].right.with_levels({})
        row_codes, labels, unused = self._number_levels(design)
        terms, tables = zip(*[self._read_term(bar) for bar in group_bars], strict=True)
        group = Group(design, labels, terms)
        limits.check_group_columns(len(group.column_names), group.name)
        if repeated := names.repeated(group.column_names):
            raise ValueError(
                f"the group {group.name} has the column {names.quote(repeated)} more than once. A "
                "bar term has an intercept unless you remove it, as in (1 | g) + (0 + x | g)"
            )
        identification.check_has_levels(group)
        identification.warn_if_outcome_is_constant(group, row_codes, sample)
        columns: list[FloatArray | None] = []
        for term, table in zip(terms, tables, strict=True):
            columns += [None] * term.design.has_intercept
            columns += self._copy_columns(table, group)
        return group, GroupRows(row_codes, tuple(columns), len(labels), unused)


def _with_term(design: Design, factor: Factor, variable: Variable) -> Design:
    """Add a main effect after the others, unless the design has it."""
    if (factor,) in design.terms:
        return design
    terms = tuple(sorted((*design.terms, (factor,)), key=len))
    return replace(design, terms=terms, variables={factor: variable} | design.variables)


def _named_apart(group: Group, requests: Sequence[Request]) -> Group:
    """Name a group of bar terms after them, if a structured term has the name of its factor."""
    if all(request.name != group.name for request in requests):
        return group
    return replace(group, alias=bar_text(group.column_names, group.factor))


@dataclass(frozen=True)
class MixedPlan(Plan):
    """A plan with random terms. A variable that is in several places is evaluated once."""

    random: tuple[_Bar | Request, ...] = field(kw_only=True)

    @property
    def _requests(self) -> list[Request]:
        return [term for term in self.random if isinstance(term, Request)]

    @property
    def _random_variables(self) -> dict[Factor, Variable]:
        designs = [part for term in self.random for part in term if isinstance(part, Design)]
        return {factor: v for design in designs for factor, v in design.variables.items()}

    @property
    def variables(self) -> dict[Factor, Variable]:
        """The outcome, and the variables of the fixed terms and of the random terms."""
        fixed = super().variables
        return fixed | self._random_variables | fixed

    def with_variables(self, variables: Mapping[Factor, Variable]) -> Self:
        """Return a copy with some of the variables replaced."""

        def updated(design: Design) -> Design:
            pairs = design.variables.items()
            return replace(design, variables={key: variables.get(key, old) for key, old in pairs})

        random = tuple(
            term._replace(design=updated(term.design))
            if isinstance(term, Request)
            else term._replace(left=updated(term.left), right=updated(term.right))
            for term in self.random
        )
        plan = super().with_variables(variables)
        return replace(plan, design=updated(self.design), random=random)

    @property
    def formula_columns(self) -> tuple[str, ...]:
        """The names of the columns that the formula reads."""
        variables = self.variables.values()
        return tuple(dict.fromkeys(name for variable in variables for name in variable.columns))

    def _with_trends(
        self, values: Mapping[Factor, Values], axes: Mapping[str, TimeAxis]
    ) -> tuple[Self, dict[Factor, Values]]:
        """Add the structured terms' trends to the fixed part, and their values to `values`."""
        design, values = self.design, dict(values)
        for request in self._requests:
            reading.check_beside(request, self.design, values)
            if request.has_trend:
                own, axis = values[request.call.factor], axes[request.name]
                factor, variable, values[factor] = reading.trend(request, own, axis)
                design = _with_term(design, factor, variable)
        return replace(self, design=design), values

    def _read_groups(
        self, data: Data, values: Mapping[Factor, Values], axes: Mapping[str, TimeAxis]
    ) -> list[tuple[Group, GroupRows]]:
        """Make the groups, in the order in which the formula first names them."""
        is_inactive, frequencies = _inactive_rows(data), data.row_data.get("freq_weights")
        sample = identification.Sample.of(data, is_inactive)
        bar_reader = _GroupReader(values, data.rows, is_inactive, self.design)
        reader = reading.Reader(values, data.rows.positions, is_inactive, frequencies)
        gathered: dict[str | frozenset[Factor], list[Any]] = {}
        for term in self.random:
            key = term.name if isinstance(term, Request) else frozenset(term.right.terms[0])
            gathered.setdefault(key, []).append(term)
        read: list[tuple[Group, GroupRows]] = []
        for key, terms in gathered.items():
            if isinstance(key, str):
                read.append(reader.read(terms[0], axes.get(key)))
            else:
                group, rows = bar_reader.read(terms, sample)
                read.append((_named_apart(group, self._requests), rows))
        identification.check_distinct(read, sample)
        return read

    def assemble(
        self,
        values: Mapping[Factor, Values],
        rows: Rows,
        row_arguments: Mapping[str, object],
        classes: Iterable[Hashable] | None,
    ) -> tuple[Data, Predictor]:
        """Build X and y as `Plan` does, and then the groups."""
        lines = [request for request in self._requests if request.graph is None]
        values = dict(values) | {r.call.factor: reading.encoded(r, values) for r in lines}
        weighted = mask_zero_weight(values, rows, row_arguments) if lines else {}
        axes = {r.name: reading.find_axis(r, weighted[r.call.factor]) for r in lines}
        plan, values = self._with_trends(values, axes)
        data, predictor = Plan.assemble(plan, values, rows, row_arguments, classes)
        if predictor.outcome.form == SHARES:
            raise ValueError(
                "y holds shares between 0 and 1, which have no binomial likelihood for a mixed "
                "model; pass their numbers of trials as weights=, or fit a GLM with cluster errors"
            )
        if data.rows.count < rows.count:  # a product of columns was NaN
            remaining = np.searchsorted(rows.positions, data.rows.positions)
            values = {factor: values[factor].take(remaining) for factor in self._random_variables}
        groups, group_rows = zip(*self._read_groups(data, values, axes), strict=True)
        return MixedData(**vars(data), groups=groups, group_rows=group_rows), predictor


def _count_groups(written: Sequence[Bar | StructuredCall]) -> int:
    """Count the groups that the core will have."""
    factors = {frozenset(f) for term in written if isinstance(term, Bar) for f in term.factors}
    calls = {term.text: term.kind for term in written if isinstance(term, StructuredCall)}
    return len(factors) + sum(1 + (kind == "bym2") for kind in calls.values())


def _refuse_index(
    factors: Iterable[Iterable[Term]], index: Index | None, known: Collection[str]
) -> None:
    """Explain a grouping factor that is the table's index, as a map's ids often are."""
    for name, _ in factors_in(itertools.chain(*factors)):
        if index is not None and name in index.names and name not in known:
            raise ValueError(f"data has no column {name!r}, which is its index; use reset_index()")


def parse(
    formula: str,
    columns: dict[str, Any],
    scope: Mapping[str, Any],
    family: Family,
    row_arguments: Mapping[str, object],
    missing: str,
    index: Index | None,
) -> MixedPlan:
    """Parse a formula as `Plan.parse` does, but with random terms.

    A dot leaves out the grouping factors, and the variables of the structured terms.
    """
    table_columns = list(columns)
    outcome, fixed, written = bars.parse(formula, table_columns)
    found = dict(columns)  # gains the user's own variables, which no dot must take

    def design_of(terms: tuple[Term, ...]) -> Design:
        return Design.from_terms(terms, found, scope)

    factors = [term.factors if isinstance(term, Bar) else [(term.factor,)] for term in written]
    _refuse_index(factors, index, [*found, *scope])
    rights = [[design_of((factor,)) for factor in each] for each in factors]
    limits.check_groups(_count_groups(written))
    reserved = [name for designs in rights for design in designs for name in design.columns]
    reserved += [value for value in row_arguments.values() if isinstance(value, str)]
    parsed: list[_Bar | Request] = []
    requests: list[Request] = []
    for term, designs in zip(written, rights, strict=True):
        if isinstance(term, Bar):
            left = design_of(bars.left_terms(term, outcome, table_columns, reserved))
            parsed += [_Bar(left, right, term.is_correlated) for right in designs]
        elif all(term != request.call for request in requests):
            requests.append(Request.of(term, designs[0], requests, scope))
            parsed.append(requests[-1])
    text = f"{outcome} ~ {fixed}"
    plan = Plan.parse(text, columns, scope, family, row_arguments, missing, reserved)
    columns.update(found)
    return MixedPlan(**vars(plan), random=tuple(parsed))
