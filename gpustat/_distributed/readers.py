"""How a worker turns a partition into a model's data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._base.names import quote
from gpustat._glm import data as _data
from gpustat._glm import tables
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import NoRowsError, Rows
from gpustat._input import frames

if TYPE_CHECKING:
    from gpustat._formula.syntax import Factor
    from gpustat._formula.values import Values

COMPUTED = "computed"  # beside the side arrays: the values of variables that need other partitions


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """All that is the same for every partition."""

    dtype: np.dtype[Any]
    device: str | None
    memory_limit: int | None
    classes: Any
    weights_are_trials: bool = False  # as some partition's y holds shares

    @abstractmethod
    def _read(self, table: Any, given: dict[str, Any]) -> tuple[Data, Predictor]: ...

    def read(self, table: Any, given: dict[str, Any]) -> tuple[Data, Predictor]:
        """Read a partition of X or of the table, with its side arrays. Raises NoRowsError."""
        data, predictor = self._read(table, given)
        if not data.rows.count:
            raise NoRowsError("X and y have no rows")
        if self.weights_are_trials and "trials" not in data.sides:
            _data.weights_to_trials(data.sides)
            sides = {
                "trials" if side == "weights" else side: own
                for side, own in predictor.sides.items()
            }
            predictor = replace(predictor, sides=sides)
        return data, predictor


@dataclass(frozen=True, kw_only=True)
class MatrixRecipe(Recipe):
    """For X beside y."""

    family: Family
    intercept: bool
    missing: str
    names: tuple[str, ...]

    def _read(self, table: Any, given: dict[str, Any]) -> tuple[Data, Predictor]:
        sides = {name: side for name, side in given.items() if name != "y"}
        data, predictor = tables.read_matrix(
            table, given["y"], self.family, self.intercept, sides, self.classes, self.missing
        )
        if predictor.columns != self.names:
            raise ValueError(
                f"X has the columns {quote(predictor.columns)}, but Dask lists {quote(self.names)}"
            )
        return data, predictor


def read_rows(
    plan: tables.Plan, table: Any, given: dict[str, Any], known: Any = None
) -> tuple[dict["Factor", "Values"], Rows, dict[str, Any]]:
    """Give the values of a partition's complete rows, those rows, and the side arrays.

    Variables whose values are `known`, or are among `given`, are not evaluated.
    """
    columns, given = frames.columns(table, "data"), dict(given)
    known = given.pop(COMPUTED, known or {})
    frame, sides = plan.frame(columns, table.index), plan.sides(columns, given)
    values = {
        factor: known[factor] if factor in known else variable.evaluate(frame)
        for factor, variable in plan.variables.items()
    }
    rows, values = plan.complete(frame, values, Rows(len(frame), None, table.index), sides)
    return values, rows, sides


@dataclass(frozen=True, kw_only=True)
class FormulaRecipe(Recipe):
    """For a table. The plan has learnt from all the partitions."""

    plan: tables.Plan

    def _read(self, table: Any, given: dict[str, Any]) -> tuple[Data, Predictor]:
        return self.plan.assemble(*read_rows(self.plan, table, given), self.classes)
