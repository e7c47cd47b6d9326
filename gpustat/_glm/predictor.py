"""The part of a model that makes predictions: its family, columns and formula, but no data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.caching import cached_property
from gpustat._glm.family import Family
from gpustat._glm.rows import Rows
from gpustat._glm.types import FloatArray, RowData, RowResult
from gpustat._io import migrations

if TYPE_CHECKING:
    from gpustat._formula.design import Design

_MAX_TEMPORARY_ELEMENTS = 1 << 21  # rows are predicted in chunks, so that no array is larger


@dataclass(frozen=True)
class PredictionData:
    """The rows to predict for."""

    rows: Rows
    read_x: Callable[[int, int], FloatArray]  # takes `start` and `stop`, and returns X[start:stop]
    row_data: RowData
    is_table: bool | None = None  # whether new rows came with labels; None for the training rows


@dataclass(frozen=True)
class Predictor:
    """Maps rows and parameter vectors to linear predictors and means."""

    family: Family
    intercept: bool
    columns: tuple[str, ...]  # of X, without the intercept
    is_named: bool  # the user named the columns, so results are pandas objects
    # The row data that the model was given, such as "offset". The value is the name of the table's
    # column that held it, or None if it came as an array.
    row_sources: dict[str, str | None]
    design: Design | None = None  # the right side of the formula, if there is one

    __setstate__ = migrations.set_state

    @cached_property
    def coef_names(self) -> list[str]:
        """Names of one linear predictor's coefficients: any intercept, then the columns."""
        return ["Intercept"] * self.intercept + list(self.columns)

    @cached_property
    def names(self) -> list[str]:
        """Names of a parameter vector's entries."""
        return self.family.parameter_names(self.coef_names)

    def row_chunks(
        self, data: PredictionData, vector_count: int
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield slices of the rows, each with its X, which includes the intercept's column.

        The chunks are sized for predictions from `vector_count` parameter vectors. If there are no
        rows, one empty chunk is yielded.
        """
        width = len(self.coef_names) + vector_count * max(len(self.family.classes), 1)
        step = max(_MAX_TEMPORARY_ELEMENTS // max(width, 1), 1)
        for start in range(0, max(data.rows.count, 1), step):
            stop = min(start + step, data.rows.count)
            ones = np.ones((stop - start, int(self.intercept)))
            yield slice(start, stop), np.hstack([ones, data.read_x(start, stop)])

    def x_beta(self, x: FloatArray, params: FloatArray) -> FloatArray:
        """Multiply `x` by the coefficients in each row of `params`.

        The result has shape (parameter vectors, rows of x, linear predictors).
        """
        count, size = self.family.predictors, len(self.coef_names)
        betas = params[:, : count * size].reshape(len(params) * count, size)
        return (betas @ x.T).reshape(len(params), count, len(x)).transpose(0, 2, 1)

    def total_offset(self, data: PredictionData, chunk: slice) -> FloatArray | float:
        """Return the offset plus the log of the exposure, for a chunk of the rows."""
        total: FloatArray | float = 0.0
        if "offset" in data.row_data:
            total = data.row_data["offset"].reshape(-1, self.family.predictors)[chunk]
        if "exposure" in data.row_data:
            # A row of zero weight may have any exposure.
            with np.errstate(divide="ignore", invalid="ignore"):
                total = total + np.log(data.row_data["exposure"][chunk, None], dtype=np.float64)
        return total

    def from_eta(self, eta: FloatArray, params: FloatArray, which: str) -> FloatArray:
        """Turn linear predictors, shaped as from `x_beta`, into the predictions `which` names."""
        if which != "linear":
            return self.family.means(eta, params)
        return eta if self.family.has_class_predictors else eta[..., 0]

    def predict(self, data: PredictionData, params: FloatArray, which: str) -> FloatArray:
        """Return the linear predictors or the means, for each row of `params`."""
        predictions = None
        for chunk, x in self.row_chunks(data, len(params)):
            eta = self.x_beta(x, params) + self.total_offset(data, chunk)
            values = self.from_eta(eta, params, which)
            if predictions is None:
                predictions = np.empty((len(params), data.rows.count, *values.shape[2:]))
            predictions[:, chunk] = values
        assert predictions is not None  # there is always a chunk
        return predictions

    def class_columns(self, which: str) -> list[Hashable]:
        """Return the column labels of a prediction that has several columns."""
        return list(self.family.classes[1:] if which == "linear" else self.family.classes)

    def label_rows(
        self, rows: Rows, values: NDArray[Any], which: str, is_table: bool | None = None
    ) -> RowResult:
        """Wrap a result for each row in a pandas object, if the rows came with labels."""
        if is_table is None:
            is_table = self.is_named or rows.index is not None
        if not is_table:
            return values
        import pandas as pd

        if values.ndim == 1:
            return pd.Series(values, index=rows.labels)
        return pd.DataFrame(values, index=rows.labels, columns=self.class_columns(which))
