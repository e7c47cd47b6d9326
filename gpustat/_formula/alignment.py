"""Matching the labelled values in an expression, of pandas or xarray, to the table's rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpustat._formula import nested
from gpustat._input import arrays

_MISMATCH = (
    "its index is not the data's, so their rows may not match; make it a column of the data, or "
    "use its to_numpy() to match rows by position"
)


def _as_pandas(value: Any) -> Any:
    is_labelled = arrays.is_data_array(value) and arrays.row_labels(value) is not None
    return value.to_pandas() if is_labelled else value


@dataclass(frozen=True)
class Alignment:
    """The rows of a table."""

    index: "pd.Index[Any]"

    def has_rows(self, value: Any) -> bool:
        """Say whether a value is as long as the table."""
        shape = getattr(value, "shape", None)
        return isinstance(shape, tuple) and shape[:1] == (len(self.index),)

    def is_labelled_otherwise(self, value: Any) -> bool:
        """Say whether a value is as long as the table, but has other labels or another order."""
        own = arrays.row_labels(value)
        return own is not None and self.has_rows(value) and not own.equals(self.index)

    def _has_all_labels(self, value: Any) -> bool:
        return bool(self.index.is_unique and self.index.isin(arrays.row_labels(value)).all())

    def aligned(self, value: Any) -> Any:
        """Put a value that has the table's labels into the table's order."""
        if self.is_labelled_otherwise(value) and self._has_all_labels(value):
            return _as_pandas(value).reindex(self.index)
        return value

    def matched(self, value: Any, may_have_more: bool) -> Any:
        """Put a variable's value into the table's order, or refuse it."""
        own = arrays.row_labels(value)
        if own is None or own.equals(self.index):
            return value
        is_too_long = len(own) != len(self.index) and not may_have_more
        if is_too_long or not (own.is_unique and self._has_all_labels(value)):
            raise ValueError(_MISMATCH)
        return _as_pandas(value).reindex(self.index)

    def check_result(
        self, function: Callable[..., Any], arguments: Sequence[Any], value: Any
    ) -> None:
        """Refuse a result with no labels, if it follows arguments that are in another order."""
        if arrays.row_labels(value) is not None or not self.has_rows(value):
            return
        if not (others := list(filter(self.is_labelled_otherwise, nested.members(arguments)))):
            return
        if not all(map(self._has_all_labels, others)):
            raise ValueError(_MISMATCH)
        again = function(*nested.mapped(self.aligned, list(arguments)))
        if not pd.DataFrame(np.asarray(value)).equals(pd.DataFrame(np.asarray(again))):
            raise ValueError(_MISMATCH)

    def relabelled(self, function: Callable[..., Any], arguments: Sequence[Any], value: Any) -> Any:
        """Give the table's labels to a function's result, if that numbers its rows afresh."""

        def is_the_tables(each: Any) -> bool:
            return self.has_rows(each) and not self.is_labelled_otherwise(each)

        def unlabelled(each: Any) -> Any:
            is_pandas = isinstance(each, pd.Series | pd.DataFrame)
            return each.reset_index(drop=True) if is_pandas and is_the_tables(each) else each

        if not (any(map(is_the_tables, arguments)) and self.is_labelled_otherwise(value)):
            return value
        if arrays.is_data_array(value) or not value.index.equals(pd.RangeIndex(len(value))):
            return value
        # It may have sorted the rows by their labels instead.
        if self._has_all_labels(value) and not value.equals(function(*map(unlabelled, arguments))):
            return value
        return value.set_axis(self.index)
