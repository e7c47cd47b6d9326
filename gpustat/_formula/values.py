"""The values of one variable of a formula on the rows of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula import kinds, missing, transforms
from gpustat._formula.evaluation import Evaluator, Result
from gpustat._input import arrays, codes, frames, limits


@dataclass(frozen=True)
class Values:
    """A variable's values: one column, or several for a basis such as a spline's."""

    columns: list["pd.Series[Any]"]  # indexed by position
    is_missing: NDArray[np.bool_]  # true for a missing row, even if the columns hold a value
    fields: list[Any] | None = None  # the names of a basis's columns; None for a single column
    is_categorical: bool = False
    spans_intercept: bool = False  # whether its columns of X sum to a constant, if none is dropped
    contrasts: object = None
    declared_levels: list[Any] | None = None  # from C(x, levels=...)
    encoding: codes.Encoding | None = None  # of a single column, if that has been coded

    @classmethod
    def from_result(cls, result: Result, evaluator: Evaluator, is_training: bool) -> "Values":
        """Split an expression's result into columns.

        In training, a labelled result may have rows that the table lacks, and they are dropped.
        """
        value, row_count = result.value, len(evaluator.rows.index)
        categorical = value if isinstance(value, transforms.CategoricalValues) else None
        metadata = getattr(value, "__formulaic_metadata__", None)
        value = transforms.unwrapped(categorical.values if categorical else value)
        fields, columns = _split(evaluator.rows.aligned_or_refused(value, is_training), row_count)
        is_missing = (
            np.zeros(row_count, bool) if result.missing_rows is None else result.missing_rows
        )
        for column in columns:
            if len(column) != row_count:
                raise ValueError(f"it gives {len(column)} values for {row_count} rows")
            is_missing = is_missing | column.isna().to_numpy()
        if categorical:
            if fields is not None:
                raise ValueError(f"levels must be one column, but it gives {len(fields)}")
            return cls(
                columns,
                is_missing,
                None,
                True,
                categorical.spans_intercept,
                categorical.contrasts,
                categorical.levels,
            )
        if fields is None:
            has_labels = not isinstance(value, np.ndarray) and _holds_labels(columns[0])
            return cls(columns, is_missing, None, has_labels, has_labels)
        fields = list((metadata and metadata.column_names) or fields)
        return cls(columns, is_missing, fields, False, bool(metadata and metadata.spans_intercept))

    @property
    def has_missing(self) -> bool:
        """Whether some row is missing."""
        return arrays.marks_any(self.is_missing)

    def take(self, rows: NDArray[np.intp]) -> "Values":
        """Give some of the rows."""
        columns = [column.take(rows).reset_index(drop=True) for column in self.columns]
        is_missing = self.is_missing[rows] if self.has_missing else arrays.no_rows(len(rows))
        encoding = self.encoding and self.encoding._replace(codes=self.encoding.codes[rows])
        return replace(self, columns=columns, is_missing=is_missing, encoding=encoding)

    def with_encoding(self) -> "Values":
        """Code a single column now, so that `encoded` need not do so each time."""
        return self if self.encoding else replace(self, encoding=codes.encode(self.columns[0]))

    def encoded(self) -> codes.Encoding:
        """Give a single column's codes, which are -1 in missing rows. A label may have no row."""
        encoding = self.encoding or codes.encode(self.columns[0])
        if not self.has_missing:
            return encoding
        return encoding._replace(codes=np.where(self.is_missing, codes.MISSING, encoding.codes))

    def scatter(self, is_present: NDArray[np.bool_]) -> "Values":
        """Put these rows at the marked positions of a longer table. Its other rows are missing."""
        scattered = self.take(np.maximum(np.cumsum(is_present) - 1, 0))
        return replace(scattered, is_missing=scattered.is_missing | ~is_present)

    def distinct(self) -> "pd.Series[Any]":
        """Give the distinct values of a single column, leaving out the missing rows."""
        column = self.columns[0]
        return (column[~self.is_missing] if self.has_missing else column).drop_duplicates()

    def levels(self, distinct: "pd.Series[Any] | None" = None, name: str = "") -> list[Any]:
        """Give the declared levels, or else those in use: in a categorical's order, or sorted.

        A distributed model passes the `distinct` values of all its partitions. `name` is the
        variable's, for messages.
        """
        if self.declared_levels is not None:
            return self.declared_levels
        if distinct is None:
            encoding = self.encoded()
            used = encoding.labels[encoding.is_used()]
            limits.check_levels(len(used), len(self.is_missing), name)
            if isinstance(self.columns[0].dtype, pd.CategoricalDtype):
                return used.tolist()
            distinct = pd.Series(used, dtype=used.dtype)
        return distinct.astype("category").cat.remove_unused_categories().cat.categories.tolist()

    def masked_columns(self) -> list["pd.Series[Any]"]:
        """Give the columns with NaN or NA in every missing row."""
        if not self.has_missing:
            return self.columns
        return [missing.masked(column, self.is_missing) for column in self.columns]

    def agrees_with(self, other: "Values", tolerance: float) -> bool:
        """Say whether the values agree, to `tolerance` times a column's largest magnitude."""
        if self.fields != other.fields or not np.array_equal(self.is_missing, other.is_missing):
            return False
        for pair in zip(self.columns, other.columns, strict=True):
            if _have_same_codes(*pair):
                continue
            left, right = (column.to_numpy()[~self.is_missing] for column in pair)
            dtype_kinds = {left.dtype.kind, right.dtype.kind}
            if "f" in dtype_kinds and dtype_kinds <= set("biuf"):
                size = np.abs(left[np.isfinite(left)], dtype=np.float64).max(initial=0)
                if not np.allclose(left, right, 0, tolerance * size):
                    return False
            elif left.tolist() != right.tolist():
                return False
        return True


def _have_same_codes(left: "pd.Series[Any]", right: "pd.Series[Any]") -> bool:
    """Say whether two columns are the same categorical, without making a label for each row."""
    first, second = left.array, right.array
    return (
        isinstance(first, pd.Categorical)
        and isinstance(second, pd.Categorical)
        and first.categories.equals(second.categories)
        and np.array_equal(first.codes, second.codes)
    )


def _holds_labels(column: "pd.Series[Any]") -> bool:
    is_object_or_categorical = column.dtype == object or isinstance(
        column.dtype, pd.CategoricalDtype
    )
    return is_object_or_categorical or kinds.kind_name(column) == "text"


def _split(value: Any, row_count: int) -> tuple[list[Any] | None, list["pd.Series[Any]"]]:
    """Give the names of the columns, or None for a single one, and the columns."""
    if isinstance(value, Mapping | pd.DataFrame):
        pairs = list(value.items())
    elif (dimensions := 1 if isinstance(value, list) else np.ndim(value)) == 2:
        pairs = list(enumerate(np.asarray(value).T))
    else:
        return None, [frames.series(value if dimensions else [value] * row_count, "it")]
    return [key for key, _ in pairs], [frames.series(column, "it") for _, column in pairs]
