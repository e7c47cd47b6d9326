"""How a worker turns a partition into a model's data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _frames, _names, _warnings
from gpustat._glm import data as _data
from gpustat._glm import formula, tables
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import NoRowsError

if TYPE_CHECKING:
    import pandas as pd

_PROBED_ROWS = 16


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
                f"X has the columns {_names.quote(predictor.columns)}, but Dask lists "
                f"{_names.quote(self.names)}"
            )
        return data, predictor


def complete_rows(plan: tables.Plan, table: Any, given: dict[str, Any]) -> "pd.DataFrame | None":
    """Give the rows that a model would keep, if any. Packing tells of those that are dropped."""
    try:
        with _warnings.collected():
            return plan.complete(_frames.columns(table, "data"), table.index, given)[0]
    except NoRowsError:
        return None


def _agrees(whole: NDArray[Any], few: NDArray[Any]) -> bool:
    from gpustat._late import pd

    if whole.dtype.kind in "fiub" and few.dtype.kind in "fiub":
        return bool(np.allclose(whole, few, rtol=1e-9, atol=1e-12, equal_nan=True))
    is_there = pd.notna(whole)
    return np.array_equal(is_there, pd.notna(few)) and np.array_equal(
        whole[is_there], few[is_there]
    )


@dataclass(frozen=True, kw_only=True)
class FormulaRecipe(Recipe):
    """For a table. The plan's designs have learnt from all the partitions."""

    plan: tables.Plan
    strangers: Any = None  # a few rows, of partitions from first to last

    def _evaluate(self, frame: "pd.DataFrame") -> tuple[list[Any], formula.Columns]:
        return formula.outcome(self.plan.outcome, frame), self.plan.design.apply(frame)

    def _check_rowwise(
        self, frame: "pd.DataFrame", outcome: list[Any], made: formula.Columns
    ) -> None:
        """Refuse a term such as x - x.mean(), by evaluating some rows again among others."""
        if all(way != "python" for _, way in self.plan.outcome.factors + self.plan.design.factors):
            return
        from gpustat._late import pd

        few = np.arange(len(frame) // 2, len(frame))[:_PROBED_ROWS]
        mixed = pd.concat([self.strangers, frame.iloc[few]], ignore_index=True)
        try:
            own_outcome, own = self._evaluate(mixed)
        except ValueError as error:
            culprit = f"a term fails on some of the rows ({error}), so it"
        else:
            pairs = [("the outcome", *pair) for pair in zip(outcome, own_outcome, strict=True)]
            pairs += [(f"the term {name!r}", made.x[name], own.x[name]) for name in made.x]
            pairs += [("the offset", made.offset, own.offset)] * (made.offset is not None)
            culprit = next(
                (
                    name
                    for name, a, b in pairs
                    if not _agrees(np.asarray(a)[few], np.asarray(b)[-len(few) :])
                ),
                "",
            )
        if culprit:
            raise ValueError(
                f"{culprit} depends on other rows than its own, and a worker sees one partition at "
                "a time. Use center, scale, poly or a spline, or make it a column of data first"
            )

    def _read(self, table: Any, given: dict[str, Any]) -> tuple[Data, Predictor]:
        frame, rows, sides = self.plan.complete(_frames.columns(table, "data"), table.index, given)
        outcome, made = self._evaluate(frame)
        self._check_rowwise(frame, outcome, made)
        return self.plan.assemble(outcome, made, rows, sides, self.classes)
