"""Readers: the settings, the same on every worker, that turn a partition into a model's data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._base.names import quote
from gpustat._glm import tables
from gpustat._glm.data import Data, weights_to_trials
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import NoRowsError, Rows
from gpustat._input import arrays, frames
from gpustat._io import migrations

if TYPE_CHECKING:
    import pandas as pd

    from gpustat._formula.syntax import Factor
    from gpustat._formula.values import Values

# A partition's row arguments may have this extra key. It holds the values of the formula's
# variables that depend on other partitions' rows, such as a lag.
PRECOMPUTED = "precomputed"


def without_outcome(row_arguments: dict[str, object]) -> dict[str, object]:
    """Return the row arguments other than y."""
    return {name: value for name, value in row_arguments.items() if name != "y"}


@dataclass(frozen=True, kw_only=True)
class Reader(ABC):
    """Reads one partition of a distributed model."""

    dtype: np.dtype[Any]
    device: str | None
    memory_limit: int | None
    classes: tuple[Hashable, ...] | None
    weights_are_trials: bool = False  # set if a binomial y has fractions in any partition

    __setstate__ = migrations.set_state

    @abstractmethod
    def _read(self, table: Any, row_arguments: dict[str, object]) -> tuple[Data, Predictor]: ...

    def read(self, table: object, row_arguments: dict[str, object]) -> tuple[Data, Predictor]:
        """Read a partition of X or of the table. Raises NoRowsError if it has no complete row."""
        data, predictor = self._read(table, row_arguments)
        if not data.rows.count:
            raise NoRowsError("X and y have no rows")
        if self.weights_are_trials and "trials" not in data.row_data:
            weights_to_trials(data.row_data)
            predictor = tables.with_form_of(data, predictor)
        return data, predictor


@dataclass(frozen=True, kw_only=True)
class MatrixReader(Reader):
    """Reads a partition of X. Its row arguments include y."""

    family: Family
    intercept: bool
    missing: str
    column_names: tuple[str, ...]

    def _read(self, table: object, row_arguments: dict[str, object]) -> tuple[Data, Predictor]:
        y, others = row_arguments["y"], without_outcome(row_arguments)
        data, predictor = tables.read_matrix(
            table, y, self.family, self.intercept, others, self.classes, self.missing
        )
        if predictor.columns != self.column_names:
            raise ValueError(
                f"X has the columns {quote(predictor.columns)}, but Dask lists "
                f"{quote(self.column_names)}"
            )
        return data, predictor


def evaluate_formula(
    plan: tables.Plan,
    table: pd.DataFrame,
    row_arguments: dict[str, Any],
    known: dict[Factor, Values] | None = None,
) -> tuple[dict[Factor, Values], Rows, dict[str, object]]:
    """Return the variables' values in a partition's complete rows, the rows, and the row arguments.

    A variable is not evaluated again if its values are `known` or PRECOMPUTED.
    """
    columns, row_arguments = frames.columns(table, "data"), dict(row_arguments)
    precomputed = row_arguments.pop(PRECOMPUTED, known or {})
    frame = plan.model_frame(columns, table.index)
    row_arguments = plan.look_up_columns(columns, row_arguments)
    values = {
        factor: precomputed[factor] if factor in precomputed else variable.evaluate(frame)
        for factor, variable in plan.variables.items()
    }
    rows = Rows(len(frame), None, table.index)
    rows, values = plan.complete_rows(frame, values, rows, row_arguments)
    return values, rows, row_arguments


@dataclass(frozen=True, kw_only=True)
class FormulaReader(Reader):
    """Reads a partition of a table, by a plan that has learnt from all the partitions."""

    plan: tables.Plan

    def _read(
        self, table: pd.DataFrame, row_arguments: dict[str, object]
    ) -> tuple[Data, Predictor]:
        return self.plan.assemble(*evaluate_formula(self.plan, table, row_arguments), self.classes)


@dataclass(frozen=True, kw_only=True)
class FrameReader(FormulaReader):
    """Reads a partition of an X that has factors. Its row arguments include y."""

    factors: tuple[str, ...]

    def with_outcome(self, table: pd.DataFrame, y: object) -> pd.DataFrame:
        """Return the table that the plan reads."""
        columns = tables.frame_columns(table, y, self.factors)
        return frames.frame_of(list(columns), columns, "X", table.index)

    def _read(
        self, table: pd.DataFrame, row_arguments: dict[str, object]
    ) -> tuple[Data, Predictor]:
        table = self.with_outcome(table, row_arguments["y"])
        return super()._read(table, without_outcome(row_arguments))


def reader_of_x(
    empty: Any, family: Family, intercept: bool, missing: str, options: dict[str, Any]
) -> Reader:
    """Return the reader of an X that has the columns and the types of `empty`."""
    if factors := tables.factor_columns(empty):
        columns = tables.frame_columns(empty, np.empty(0), factors)
        plan = tables.plan_for_frame(columns, family, intercept, missing)
        return FrameReader(plan=plan, factors=tuple(factors), **options)
    names = arrays.table(empty).names
    return MatrixReader(
        family=family, intercept=intercept, missing=missing, column_names=names, **options
    )
