"""What setting or moving some variables adds to each row's linear predictor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gpustat._base.warnings import DataWarning, warn
from gpustat._formula.changes import OFFSET, Change, DesignRows, Entries
from gpustat._formula.syntax import Factor
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm import products
from gpustat._glm.marginal.source import Source
from gpustat._glm.marginal.targets import Target
from gpustat._glm.products import CoreTerm
from gpustat._glm.types import IntArray
from gpustat._input import arrays


@dataclass(frozen=True)
class Job:
    """Some cases, each of which adds z'b to the linear predictor, or moves it in that direction.

    `entries` gives b: its `z` are slots, and its `columns` are positions in theta, for the first
    linear predictor. `columns` has the positions of all the variables' coefficients. Unless the job
    is a slope, z'b takes their place.
    """

    is_slope: bool
    count: int
    entries: Entries
    columns: IntArray
    dense: tuple[NDArray[Any], ...] = ()
    terms: tuple[CoreTerm, ...] = ()

    @property
    def slots(self) -> int:
        """The number of entries in z."""
        return 1 + len(self.dense) + sum(term[0] for term in self.terms)

    @property
    def row_bytes(self) -> int:
        """About how much memory z takes in each row."""
        return 8 * len(self.dense) + 12 * len(self.terms)


class Question(Protocol):
    """Something that is asked of each partition of the rows."""

    def jobs(self, source: Source) -> Iterator[Job]:
        """Yield jobs, whose cases are the question's in order."""


def _x_positions(source: Source, columns: Any) -> IntArray:
    places = (1 + np.asarray(columns, np.int64)) * source.family.predictors
    return np.where(np.equal(columns, OFFSET), source.part_starts[-1], places)


def _with_fixed(job: Job, source: Source, change: Change) -> Job:
    """Add a change of X. The job must have no z yet."""
    z, cases, columns, values = change.entries
    shape = 1 + len(change.z.names), len(z)
    picks = sparse.csr_array((values, (z, np.arange(len(z)))), shape)
    slots = (products.slot_matrix(change.z) @ picks).tocoo()
    own = Entries.of(
        slots.row, cases[slots.col], _x_positions(source, columns[slots.col]), slots.data
    )
    return replace(
        job,
        entries=Entries.joined([job.entries, own]),
        columns=np.r_[job.columns, _x_positions(source, change.columns)],
        dense=products.host_columns(change.z),
        terms=products.core_terms(change.z),
    )


def _with_levels(job: Job, change: Change, codes: Any, count: int, start: int) -> Job:
    """Add a change of a part that has `count` levels. Its design's slots begin at `start`."""
    used, z = np.unique(change.entries.z, return_inverse=True)
    _, cases, columns, values = (each[:, None] for each in change.entries)
    levels, dense = np.arange(count), change.z.to_dense().T
    slots = job.slots + z[:, None] * count + levels
    own = Entries.of(slots, cases, start + columns * count + levels, values)
    terms = [(count, None, codes, arrays.contiguous(dense[k - 1]) if k else None) for k in used]
    return replace(
        job,
        entries=Entries.joined([job.entries, own]),
        columns=np.r_[job.columns, (start + change.columns[:, None] * count + levels).ravel()],
        terms=(*job.terms, *terms),
    )


def _with_changes(job: Job, source: Source, changes: Sequence[Change]) -> Job:
    """Add a change for each of the source's designs."""
    remaining = iter(changes)
    job = _with_fixed(job, source, next(remaining))
    for part, rows, start in zip(source.parts, source.rows.parts, source.part_starts, strict=False):
        for design, change in zip(part.designs, remaining, strict=False):
            first = start + design.first * part.level_count
            job = _with_levels(job, change, rows.codes, part.level_count, first)
    return job


@dataclass(frozen=True)
class LinearSlopes:
    """The slopes of variables that are columns of X and nothing else."""

    positions: list[int]

    def jobs(self, source: Source) -> Iterator[Job]:
        """Yield one job, with a case for each variable."""
        columns, count = _x_positions(source, self.positions), len(self.positions)
        yield Job(True, count, Entries.of(0, np.arange(count), columns, 1.0), columns)


@dataclass(frozen=True)
class Slope:
    """The slope of any other variable."""

    target: Target

    def _derivatives(self, rows: DesignRows) -> dict[Factor, Values]:
        if (factor := self.target.factor) is None:
            return rows.derivatives_by(self.target.name)
        return rows.unit_derivative(factor) if factor in rows.design.variables else {}

    def jobs(self, source: Source) -> Iterator[Job]:
        """Yield one job of one case."""
        slopes = [self._derivatives(rows) for rows in source.design_rows]
        entries = Entries.joined([])
        if not any(slopes):
            text = f"the model moves only in steps with {self.target.name!r}, so its slope is NaN"
            warn(f"{text}; compare marginal_means instead", DataWarning)
            entries = Entries.of(0, 0, 0, np.nan)
        changes = [rows.slope(each) for rows, each in zip(source.design_rows, slopes, strict=True)]
        yield _with_changes(Job(True, 1, entries, np.empty(0, np.int64)), source, changes)


def _evaluated(variable: Variable, frame: pd.DataFrame) -> Values:
    """Evaluate a variable at values of the user's choice, which may be outside its domain."""
    variable.refuse_new_rows()
    values = variable.evaluate(frame)
    is_invalid = values.is_missing.copy()
    for column in values.columns if variable.levels is None else ():
        is_invalid |= np.isinf(column.to_numpy(np.float64, na_value=np.nan))
    if is_invalid.any():
        row = frame[list(variable.columns)].iloc[[int(is_invalid.argmax())]].to_dict("records")[0]
        raise ValueError(f"the term {variable.text} has no finite value at {row}")
    return values


@dataclass(frozen=True)
class Setting:
    """Sets the `targets` in every row. `cases` has a column for each, and a row for each case."""

    targets: list[Target]
    cases: pd.DataFrame

    def _linear_job(self, source: Source) -> Job:
        linear = [target for target in self.targets if target.position is not None]
        columns, count = _x_positions(source, [t.position for t in linear]), len(self.cases)
        values = self.cases[[target.name for target in linear]].to_numpy(np.float64)
        return Job(False, count, Entries.of(0, np.arange(count)[:, None], columns, values), columns)

    def _change(self, source: Source, rows: DesignRows, columns: set[str]) -> Change:
        by_case, by_row = {}, {}
        own: Mapping[Factor | None, str] = {target.factor: target.name for target in self.targets}
        for factor, variable in rows.design.variables.items():
            if factor in own:
                column, is_missing = self.cases[own[factor]], arrays.no_rows(len(self.cases))
                changed = {"columns": [column], "is_missing": is_missing, "encoding": None}
                by_case[factor] = replace(rows.first_values(factor), **changed)  # type: ignore[arg-type]
            elif columns.isdisjoint(variable.columns) or factor in source.held_factors:
                continue
            elif columns.issuperset(variable.columns):
                by_case[factor] = _evaluated(variable, self.cases)
            else:
                frame = source.read_frame([c for c in variable.columns if c not in columns])
                repeated = self.cases.take(np.zeros(len(frame), int)).reset_index(drop=True)
                by_row[factor] = _evaluated(variable, frame.join(repeated))
        return rows.set(by_case, by_row, len(self.cases))

    def jobs(self, source: Source) -> Iterator[Job]:
        """Yield one job, or one for each case if a variable mixes a target with other columns."""
        coded = [target for target in self.targets if target.position is None]
        columns = {target.name for target in coded if not target.factor}
        read = (set(v.columns) for design in source.designs for v in design.variables.values())
        if len(self.cases) > 1 and any(each & columns and each - columns for each in read):
            for k in range(len(self.cases)):
                case = self.cases.iloc[[k]].reset_index(drop=True)
                yield from Setting(self.targets, case).jobs(source)
        elif coded:
            changes = [self._change(source, rows, columns) for rows in source.design_rows]
            yield _with_changes(self._linear_job(source), source, changes)
        else:
            yield self._linear_job(source)
