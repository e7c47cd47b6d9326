"""What cross-validation needs of a model's rows, whether they are local or on Dask workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._glm import clusters
from gpustat._glm.predictor import Predictor
from gpustat._glm.result import LocalTrainingData
from gpustat._glm.types import BoolArray, Index, IntArray, RowResult

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_Value = TypeVar("_Value")

NO_FOLD = -1


class LocalModel(LocalTrainingData, Protocol):
    """What a part asks of the `GLM` that holds its rows."""

    _predictor: Predictor
    _columns: Mapping[str, Any]

    @property
    def _single_core(self) -> GLMCore | None: ...

    def _read_clusters(self, groups: object) -> tuple[Any, int]: ...


@dataclass(frozen=True)
class Part:
    """The rows that one process holds."""

    model: LocalModel
    position: int  # among the model's parts
    argument: str  # "folds" or "groups"
    values: object  # this part's labels from that argument, or None for random folds of rows

    @cached_property
    def is_active(self) -> BoolArray:
        """Mark the rows whose weights and trials are positive. No other row affects any fold."""
        return self.model._rows_with_weight()

    @cached_property
    def labelled(self) -> tuple[IntArray, Index]:
        """The labels, and the position among them of each active row's."""
        import pandas as pd

        model = self.model
        if self.argument == "groups" and clusters.crossed_names(self.values, model._columns):
            codes = model._read_clusters(self.values)[0]
            return codes[self.is_active], pd.RangeIndex(codes.max() + 1)
        values = model._look_up_column(self.values, self.argument)
        codes, labels = model._rows.read_clusters(values, self.is_active, self.argument)
        return codes[self.is_active], labels

    @cached_property
    def strata(self) -> IntArray:
        """Each active row's class, or 1 if it has an event, or 2 if it also has a failure."""
        family, core = self.model._predictor.family, self.model._core
        if family.has_squared_error:
            return np.zeros(np.count_nonzero(self.is_active), np.int64)
        y = core.row_data("y")
        assert y is not None
        strata = (y if family.has_classes else y > 0).astype(np.int64)
        if family.takes_trials:
            trials = core.row_data("trials")
            strata += (y > 0) & (y < (1 if trials is None else trials))
        return strata[self.is_active]

    def numbers(self, rule: Rule, inactive: int = 0) -> IntArray:
        """Give every row's fold. A row that is not active gets the number `inactive`."""
        numbers = np.full(self.model.nobs, inactive, np.int64)
        numbers[self.is_active] = rule(self)
        return numbers

    def folded_core(self, rule: Rule, count: int) -> GLMCore:
        """Make a core that shares the model's X, and knows each row's fold."""
        core = self.model._single_core or self.model._core
        numbers = self.numbers(rule)
        numbers[numbers == NO_FOLD] = count  # one more fold, which is never held out
        return _core.with_folds(core, numbers, count + 1)

    def row_folds(self, rule: Rule) -> Callable[[], RowResult]:
        """Make a function that labels the rows' folds for the user."""
        numbers = self.numbers(rule, NO_FOLD).astype(np.int16)
        return partial(self.model._predictor.label_rows, self.model._rows, numbers, "mean")


Rule: TypeAlias = Callable[[Part], IntArray]  # gives the folds of the active rows, or NO_FOLD


class Parts(Protocol):
    """All the parts of a model. The functions that they are given may be pickled."""

    def each(self, function: Callable[[Part], _Value]) -> list[_Value]:
        """Call `function` on each part, and return the results in order."""

    def folded_core(self, rule: Rule, count: int) -> AbstractContextManager[GLMCore]:
        """Make a temporary core for all the rows, which knows their folds."""

    def row_folds(self, rule: Rule) -> Callable[[], RowResult]:
        """Make a function that gives the rows' folds as the user sees them."""

    def coarsened(self) -> Parts:
        """Return these parts, with some labels merged if they are too many for one process."""


class LocalParts:
    """The one part of a model whose rows are in this process."""

    def __init__(self, model: LocalModel, argument: str, values: object) -> None:
        self._part = Part(model, 0, argument, values)

    def each(self, function: Callable[[Part], _Value]) -> list[_Value]:
        """See `Parts`."""
        return [function(self._part)]

    @contextmanager
    def folded_core(self, rule: Rule, count: int) -> Iterator[GLMCore]:
        """See `Parts`."""
        yield self._part.folded_core(rule, count)

    def row_folds(self, rule: Rule) -> Callable[[], RowResult]:
        """See `Parts`."""
        return self._part.row_folds(rule)

    def coarsened(self) -> Parts:
        """See `Parts`."""
        return self
