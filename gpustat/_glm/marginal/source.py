"""The parts of a result's linear predictor, and the rows to average over.

All the coefficients are kept in one vector, *theta*. It has the constant and the columns of X, with
an entry for each linear predictor, and then any cutpoints, the slots of each `Part`, and a 1 that
multiplies a formula's offset.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._base.caching import cached_property
from gpustat._formula.changes import DesignRows
from gpustat._formula.design import Design, label_columns
from gpustat._glm.marginal.options import Options
from gpustat._glm.predictor import PredictionData
from gpustat._glm.products import CoreTerm, Products
from gpustat._glm.result import LocalTrainingData, Result
from gpustat._glm.types import FloatArray
from gpustat._input import frames
from gpustat._input.codes import Encoding

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_Value = TypeVar("_Value")

_WEIGHT_NAMES = ("weights", "freq_weights", "trials")


class TableModel(LocalTrainingData, Protocol):
    """What is asked here of a model whose rows are in this process. See `GLM`."""

    _columns: Mapping[str, Any]


class PartDesign(NamedTuple):
    """Some consecutive columns of a `Part`, which a formula makes."""

    design: Design
    names: tuple[str, ...]
    first: int


@dataclass(frozen=True)
class Part:
    """Effects beside the coefficients of X: one for each column and, within that, each level."""

    level_count: int
    width: int = 1
    designs: tuple[PartDesign, ...] = ()
    has_errors: bool = False  # such parts come first

    @property
    def size(self) -> int:
        """The number of slots."""
        return self.level_count * self.width


class PartRows(NamedTuple):
    """Each row's level of a `Part`, and its columns. None is a column of ones."""

    codes: NDArray[np.int32]
    columns: tuple[FloatArray | None, ...] = (None,)


@dataclass
class AveragedRows:
    """The rows to average over. A row of weight 0 may hold anything."""

    data: PredictionData
    weights: FloatArray | None
    table: Mapping[str, Any]  # has the rows that were dropped too
    core: GLMCore | None  # if it has these rows, with their offset
    parts: Sequence[PartRows] = ()
    encodings: Mapping[str, Encoding] = field(default_factory=dict)  # of grouping columns

    @property
    def count(self) -> int:
        """The number of rows."""
        return self.data.rows.count

    @cached_property
    def counted(self) -> slice | NDArray[np.intp]:
        """Selects the rows of positive weight."""
        is_all = self.weights is None or self.weights.all()
        return slice(None) if is_all else np.flatnonzero(cast(FloatArray, self.weights))


class Source(ABC):
    """A result, with the options of one call. Subclasses add its estimates or its draws."""

    is_mixed = False
    parts: Sequence[Part] = ()
    grouping_columns: frozenset[str] = frozenset()  # they choose levels of parts
    # Setting one of these would move the terms that read it, but not its absorbed effect.
    absorbed_columns: frozenset[str] = frozenset()
    held_factors: frozenset[tuple[str, str]] = frozenset()  # the trends of series
    # If the rows are elsewhere, this calls a function with the source of each partition.
    over_partitions: Callable[[Callable[[Source], Any]], list[Any]] | None = None

    def __init__(self, result: Result, options: Options) -> None:
        self.result, self.options, self.predictor = result, options, result._predictor
        self.family = self.predictor.family
        if not self.is_mixed:
            options.refuse("random_effects", "a mixed model")
        self.columns: dict[str, pd.Series[Any]] = {}  # the variables that have been read

    # The layout of theta.

    @property
    def x_size(self) -> int:
        """The number of entries for the constant and the columns of X."""
        return (1 + len(self.predictor.columns)) * self.family.predictors

    @cached_property
    def part_starts(self) -> list[int]:
        """Where each part starts, and then the position of the last entry."""
        sizes = [self.x_size + self.family.cuts, *(part.size for part in self.parts)]
        return list(accumulate(sizes))

    @property
    def gradient_size(self) -> int:
        """The number of leading entries that have errors."""
        return self.part_starts[sum(part.has_errors for part in self.parts)]

    def arranged(self, params: FloatArray) -> FloatArray:
        """Give the entries of theta before the parts, with a column for each row of `params`."""
        betas = self.predictor.coefficients(params).transpose(0, 2, 1)
        cuts = params[:, params.shape[1] - self.family.cuts :].T
        return np.vstack([betas.reshape(self.x_size, len(params)), cuts])

    def theta(self, params: FloatArray, effects: Sequence[FloatArray] = ()) -> FloatArray:
        """Give a column for each row of `params`. `effects` are by level, column and that row."""
        slots = [each.transpose(1, 0, 2).reshape(-1, len(params)) for each in effects]
        return np.vstack([self.arranged(params), *slots, np.ones((1, len(params)))])

    @property
    def designs(self) -> list[Design]:
        """The formula's fixed part, if there is a formula, and then the designs of the parts."""
        fixed = [self.predictor.design] if self.predictor.design else []
        return fixed + [each.design for part in self.parts for each in part.designs]

    @cached_property
    def coded_columns(self) -> frozenset[str]:
        """The table's columns that cannot be read back from X."""
        others = (name for design in self.designs[1:] for name in design.columns)
        return frozenset(others).union(*(design.coded_columns for design in self.designs[:1]))

    @property
    def constant_columns(self) -> frozenset[str]:
        """The column of X that serves as the intercept, if the model is at hand to tell."""
        if self.predictor.intercept or (model := self.result._model) is None:
            return frozenset()
        index = model._core.facts()["intercept_index"]
        return frozenset([self.predictor.columns[index]] if index >= 0 else [])

    # The rows.

    def over_rows(self, function: Callable[[Source], _Value]) -> list[_Value]:
        """Call `function` with the source of each partition that has a row of positive weight."""
        task = partial(_if_counted, function)
        values = self.over_partitions(task) if self.over_partitions else [task(self)]
        if not (counted := [value for each in values for value in each]):
            raise ValueError("there are no rows of positive weight to average over")
        return counted

    @property
    def model(self) -> TableModel:
        """The model, which must have its rows in this process."""
        purpose = f"{self.options.method} without new="
        return cast(TableModel, self.result._require_local_model(purpose))

    def _new_weights(self, data: PredictionData) -> list[FloatArray]:
        weights, table = [], data.columns or {}
        for name in _WEIGHT_NAMES:
            if (column := self.predictor.row_sources.get(name)) and column in table:
                weights.append(data.rows.read(table[column], name))
            elif name in self.predictor.row_sources:
                remedy = f"give new a column {column!r}, or " if column else ""
                raise ValueError(
                    f"the model has {name}, so an average over new needs them: {remedy}pass "
                    "weights= (1 counts the rows equally)"
                )
        return weights

    def look_up(self, value: object, argument: str, data: PredictionData) -> object:
        """If `value` is a name, give that column of the rows' table."""
        if self.options.new is None:
            return self.model._look_up_column(value, argument)
        if isinstance(value, str):
            frames.require_columns([value], data.columns or {}, "new")
        return cast(Mapping[str, Any], data.columns)[value] if isinstance(value, str) else value

    def _read_weights(self, data: PredictionData) -> FloatArray | None:
        given, is_new = self.options.weights, self.options.new is not None
        if given is not None:
            factors = [data.rows.read(self.look_up(given, "weights", data), "weights")]
        elif is_new:
            factors = self._new_weights(data)
        else:
            stored = map(self.model._core.row_data, _WEIGHT_NAMES)
            factors = [values for values in stored if values is not None]
        if not factors:
            return None
        weights = reduce(np.multiply, factors, np.ones(data.rows.count))
        if not is_new:
            weights[~self.model._rows_with_weight()] = 0
        if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
            row = is_valid.argmin()
            raise ValueError(f"weights has {weights[row]:g} in row {data.rows.positions[row]}")
        return weights

    def _read_rows(self) -> AveragedRows:
        new, passed = self.options.new, self.options.offsets
        model = self.model if new is None else None
        data = self.result._prediction_data(new, ("offset", "exposure"), **passed)
        table = model._columns if model else data.columns or {}
        core = model._core if model and not passed else None
        return AveragedRows(data, self._read_weights(data), table, core)

    @cached_property
    def rows(self) -> AveragedRows:
        """The rows, which are read at first use."""
        return self._read_rows()

    def level_terms(self, count: int | None = None) -> list[CoreTerm]:
        """Give a term for each column of the first `count` parts, or of all."""
        pairs = zip(self.parts[:count], self.rows.parts, strict=False)
        return [(p.level_count, None, r.codes, column) for p, r in pairs for column in r.columns]

    @cached_property
    def _positions(self) -> NDArray[np.intp] | None:
        """Each row's place in the table. A row of weight 0 takes that of a row that counts."""
        rows = self.rows
        if isinstance(rows.counted, slice):
            return rows.data.rows.kept
        positions = rows.data.rows.positions
        return np.where(cast(FloatArray, rows.weights) > 0, positions, positions[rows.counted[0]])

    def read_frame(self, names: Sequence[str]) -> pd.DataFrame:
        """Give some of `coded_columns`, with a valid value in every row."""
        if absent := [name for name in names if name not in self.columns]:
            labels = set(absent)
            for design in self.designs:
                labels -= set(design.columns) - label_columns(design.variables)
            frame = frames.frame_of(absent, self.rows.table, "data", None, labels)
            frame = frame if self._positions is None else frame.take(self._positions)
            self.columns |= dict(frame.reset_index(drop=True).items())  # type: ignore[arg-type]
        columns = {name: self.columns[name] for name in names}
        return pd.DataFrame(columns, pd.RangeIndex(self.rows.count), copy=False)

    @cached_property
    def design_rows(self) -> list[DesignRows]:
        """Each of `designs` on the rows."""
        names = [self.predictor.columns] + [d.names for part in self.parts for d in part.designs]
        # As in `predict`, offset= replaces the formula's, unless the model was given one as well.
        has_offset = self.options.offset is None or "offset" in self.predictor.row_sources
        return [
            DesignRows(design, columns, self.read_frame, self.rows.count, has_offset)
            for design, columns in zip(self.designs, names, strict=False)
        ]

    def combine_columns(self, multipliers: Mapping[str, float]) -> FloatArray:
        """Give a combination of some columns of X, by their names."""
        vector = np.array([0.0, *(multipliers.get(name, 0.0) for name in self.predictor.columns)])
        data, products, values = self.rows.data, Products(vector[:, None]), []
        for chunk, x in data.chunks(1):
            values.append(products.of(x)[0])
            data.check_products(chunk, values[-1])
        return np.concatenate(values)

    @abstractmethod
    def summarise(self, request: Any) -> dict[str, FloatArray]:
        """Give the columns of the table that a `requests.Request` asks for."""


def _if_counted(function: Callable[[Source], _Value], source: Source) -> list[_Value]:
    rows = source.rows
    return [function(source)] if rows.count and (rows.weights is None or rows.weights.any()) else []
