"""What a variable comes to on some rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula import kinds, missing, transforms
from gpustat._formula.evaluation import Evaluator, Result
from gpustat._input import frames


@dataclass(frozen=True)
class Values:
    """One value for each row, or one in each of several columns."""

    columns: list["pd.Series[Any]"]  # indexed by position
    gaps: NDArray[np.bool_]  # the rows that are missing, whatever the columns hold there
    fields: list[Any] | None = None  # the columns' names, unless there is simply one
    is_categorical: bool = False
    spans_intercept: bool = False
    contrasts: Any = None
    declared: list[Any] | None = None  # levels

    @classmethod
    def of(cls, result: Result, evaluator: Evaluator, is_training: bool) -> "Values":
        """Read what an expression gave. In training it may have more labels than the table."""
        value, count = result.value, len(evaluator.rows.index)
        coded = value if isinstance(value, transforms.Coded) else None
        metadata = getattr(value, "__formulaic_metadata__", None)
        value = transforms.unwrapped(coded.values if coded else value)
        fields, columns = _split(evaluator.rows.matched(value, is_training), count)
        gaps = np.zeros(count, bool) if result.gaps is None else result.gaps
        for column in columns:
            if len(column) != count:
                raise ValueError(f"it gives {len(column)} values for {count} rows")
            gaps = gaps | column.isna().to_numpy()
        if coded:
            if fields is not None:
                raise ValueError(f"levels must be one column, but it gives {len(fields)}")
            return cls(
                columns, gaps, None, True, coded.spans_intercept, coded.contrasts, coded.levels
            )
        if fields is None:
            is_text = not isinstance(value, np.ndarray) and _holds_labels(columns[0])
            return cls(columns, gaps, None, is_text, is_text)
        fields = list((metadata and metadata.column_names) or fields)
        return cls(columns, gaps, fields, False, bool(metadata and metadata.spans_intercept))

    def take(self, rows: NDArray[np.intp]) -> "Values":
        """Give some of the rows."""
        columns = [column.take(rows).reset_index(drop=True) for column in self.columns]
        return replace(self, columns=columns, gaps=self.gaps[rows])

    def spread(self, is_present: NDArray[np.bool_]) -> "Values":
        """Put these rows in the places that are marked, and gaps in the others."""
        spread = self.take(np.maximum(np.cumsum(is_present) - 1, 0))
        return replace(spread, gaps=spread.gaps | ~is_present)

    def distinct(self) -> "pd.Series[Any]":
        """Give each value of the one column once."""
        column = self.columns[0]
        return (column[~self.gaps] if self.gaps.any() else column).drop_duplicates()

    def levels(self, distinct: "pd.Series[Any] | None" = None) -> list[Any]:
        """Give the declared levels, or else those in use: in a categorical's order, or sorted.

        `distinct` stands for the values, where these are only some of the rows.
        """
        if self.declared is not None:
            return self.declared
        used = (self.distinct() if distinct is None else distinct).astype("category")
        return used.cat.remove_unused_categories().cat.categories.tolist()

    def with_gaps_shown(self) -> list["pd.Series[Any]"]:
        """Give columns that are themselves missing in the gaps."""
        if not self.gaps.any():
            return self.columns
        return [missing.shown(column, self.gaps) for column in self.columns]

    def agrees_with(self, other: "Values", tolerance: float) -> bool:
        """Say whether two sets of values differ by no more than rounding."""
        if self.fields != other.fields or not np.array_equal(self.gaps, other.gaps):
            return False
        for pair in zip(self.columns, other.columns, strict=True):
            one, two = (column.to_numpy()[~self.gaps] for column in pair)
            codes = {one.dtype.kind, two.dtype.kind}
            if "f" in codes and codes <= set("biuf"):
                size = np.abs(one[np.isfinite(one)], dtype=np.float64).max(initial=0)
                if not np.allclose(one, two, 0, tolerance * size):
                    return False
            elif one.tolist() != two.tolist():
                return False
        return True


def _holds_labels(column: "pd.Series[Any]") -> bool:
    is_boxed = column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype)
    return is_boxed or kinds.kind_name(column) == "text"


def _split(value: Any, count: int) -> tuple[list[Any] | None, list["pd.Series[Any]"]]:
    """Give the names of several columns, and the columns."""
    if isinstance(value, Mapping | pd.DataFrame):
        pairs = list(value.items())
    elif (dimensions := 1 if isinstance(value, list) else np.ndim(value)) == 2:
        pairs = list(enumerate(np.asarray(value).T))
    else:
        return None, [frames.series(value if dimensions else [value] * count, "it")]
    return [key for key, _ in pairs], [frames.series(column, "it") for _, column in pairs]
