"""The part of a model that makes predictions: its family, columns and formula, but no data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat._base.caching import cached_property
from gpustat._glm.family import Family
from gpustat._glm.outcome_source import OutcomeSource
from gpustat._glm.products import Products
from gpustat._glm.rows import Rows
from gpustat._glm.types import FloatArray, IntArray, RowData, RowResult
from gpustat._input import arrays
from gpustat._io import migrations

if TYPE_CHECKING:
    from gpustat._formula.design import Design

_MAX_TEMPORARY_ELEMENTS = 1 << 21  # rows are predicted in chunks, so that no array is larger


@dataclass(frozen=True)
class PredictionData:
    """The rows to predict for."""

    rows: Rows
    read_x: Callable[[int, int], arrays.Table]  # takes `start` and `stop`; returns X[start:stop]
    row_data: RowData
    device_spec: str = "cpu"  # the model's device
    copied_width: int = 0  # about how many numbers `read_x` allocates for each row
    is_table: bool | None = None  # whether new rows came with labels; None for the training rows
    columns: Mapping[str, Any] | None = None  # all those of `new`, if they are matched by name
    # Takes the positions of some rows, and raises an error if X is invalid there.
    check_rows: Callable[[IntArray], None] | None = None
    # Computes all the linear predictors, with the offset, from X where the model keeps it.
    stored_eta: Callable[[FloatArray], FloatArray] | None = None

    def plus_offset(self, values: FloatArray) -> Self:
        """Add a number for each row to the offset. A NaN makes the row's prediction NaN."""
        offset = self.row_data.get("offset", 0) + values
        return replace(self, row_data=self.row_data | {"offset": offset}, stored_eta=None)

    def chunks(self, width: int) -> Iterator[tuple[slice, arrays.Table]]:
        """Yield slices of the rows, each with its X, sized for `width` temporaries in each row.

        If there are no rows, one empty chunk is yielded.
        """
        step = max(_MAX_TEMPORARY_ELEMENTS // max(width + self.copied_width, 1), 1)
        for start in range(0, max(self.rows.count, 1), step):
            stop = min(start + step, self.rows.count)
            yield slice(start, stop), self.read_x(start, stop)

    def check_products(self, chunk: slice, products: FloatArray) -> None:
        """Refuse invalid values in a chunk of X. They show in its `products` with any vector."""
        if self.check_rows and not (is_finite := np.isfinite(products)).all():
            self.check_rows(chunk.start + np.flatnonzero(~is_finite))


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
    outcome: OutcomeSource = OutcomeSource()  # noqa: RUF009 (it is frozen)
    boolean_columns: tuple[str, ...] = ()  # those of X that were booleans, if there is no formula

    __setstate__ = migrations.set_state

    @cached_property
    def coef_names(self) -> list[str]:
        """Names of one linear predictor's coefficients: any intercept, then the columns."""
        return ["Intercept"] * self.intercept + list(self.columns)

    @cached_property
    def names(self) -> list[str]:
        """Names of a parameter vector's entries."""
        return self.family.parameter_names(self.coef_names)

    @property
    def link_scale_names(self) -> list[str]:
        """Names of the coefficients and any cutpoints, which come before any sigma or shape."""
        return self.names[: len(self.names) - self.family.has_scalar_aux]

    def terms_by_column(self) -> dict[str, str]:
        """Map the columns of X to the formula's terms that they belong to."""
        groups = self.design.groups if self.design else {}
        return {column: term for term, columns in groups.items() for column in columns}

    def terms_by_name(self) -> dict[str, str]:
        """Map the parameters' names to the formula's terms that they belong to."""
        family, terms = self.family, self.terms_by_column()
        prefixes = (
            [f"{label}:" for label in family.classes[1:]] if family.has_class_predictors else [""]
        )
        return {
            prefix + column: prefix + term for prefix in prefixes for column, term in terms.items()
        }

    def coefficients(self, params: FloatArray) -> FloatArray:
        """Arrange the coefficients in each row of `params` for `Products`.

        The result has shape (1 + columns, parameter vectors, linear predictors).
        """
        count, size = self.family.predictors, len(self.coef_names)
        betas = params[:, : count * size].reshape(len(params), count, size).transpose(2, 0, 1)
        return betas if self.intercept else np.concatenate([np.zeros((1, *betas.shape[1:])), betas])

    def x_beta(
        self, params: FloatArray, device_spec: str = "cpu", *, is_absolute: bool = False
    ) -> Callable[[arrays.Table], FloatArray]:
        """Make a function that multiplies chunks of X by the coefficients in each row of `params`.

        Its result has shape (parameter vectors, rows of X, linear predictors).
        """
        shape = len(params), self.family.predictors
        vectors = self.coefficients(params).reshape(1 + len(self.columns), shape[0] * shape[1])
        products = Products(vectors, device_spec, is_absolute=is_absolute)
        return lambda x: products.of(x).reshape(*shape, x.rows).transpose(0, 2, 1)

    def linear_predictors(
        self, data: PredictionData, params: FloatArray, width: int
    ) -> Iterator[tuple[slice, arrays.Table, FloatArray]]:
        """Yield what ``data.chunks(width)`` does, and the linear predictors with the offset."""
        x_beta = self.x_beta(params, data.device_spec)
        for chunk, x in data.chunks(width):
            eta = x_beta(x)
            data.check_products(chunk, eta[0, :, 0])
            if data.row_data.keys() & {"offset", "exposure"}:
                eta += self.total_offset(data, chunk)
            yield chunk, x, eta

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
        if data.stored_eta and len(params) == 1:
            return self.from_eta(data.stored_eta(params), params, which)
        predictions, width = None, len(params) * max(len(self.family.classes), 1)
        for chunk, _, eta in self.linear_predictors(data, params, width):
            values = self.from_eta(eta, params, which)
            if values.shape[1] == data.rows.count:
                return np.ascontiguousarray(values)
            if predictions is None:
                predictions = np.empty((len(params), data.rows.count, *values.shape[2:]))
            predictions[:, chunk] = values
        assert predictions is not None  # there is always a chunk
        return predictions

    def predict_labelled(self, data: PredictionData, params: FloatArray, which: str) -> RowResult:
        """Return a fit's predictions as the user sees them. `which` may also be "class"."""
        values = self.predict(data, params[None], which)[0]
        if which == "class":
            labels, is_nan = self.family.labels()[values.argmax(axis=1)], np.isnan(values[:, 0])
            values = np.where(is_nan, np.nan, labels) if is_nan.any() else labels
        return self.label_rows(data.rows, values, which, data.is_table)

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
            return pd.Series(values, index=rows.labels, copy=False)
        return pd.DataFrame(values, index=rows.labels, columns=self.class_columns(which))
