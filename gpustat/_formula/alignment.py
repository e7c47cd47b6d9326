"""Aligning the user's own pandas and xarray objects in a formula with the table's rows."""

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
    """A table's row labels, with which other values are aligned."""

    index: "pd.Index[Any]"

    def has_rows(self, value: object) -> bool:
        """Say whether a value is as long as the table."""
        shape = getattr(value, "shape", None)
        return isinstance(shape, tuple) and shape[:1] == (len(self.index),)

    def is_misaligned(self, value: object) -> bool:
        """Say whether a value is as long as the table, but has other labels or another order."""
        labels = arrays.row_labels(value)
        return labels is not None and self.has_rows(value) and not labels.equals(self.index)

    def _has_all_labels(self, value: object) -> bool:
        return bool(self.index.is_unique and self.index.isin(arrays.row_labels(value)).all())

    def aligned(self, value: Any) -> Any:
        """Reorder a value that has the table's labels in another order, and leave other values."""
        if self.is_misaligned(value) and self._has_all_labels(value):
            return _as_pandas(value).reindex(self.index)
        return value

    def aligned_or_refused(self, value: Any, allows_extra_rows: bool) -> Any:
        """Put the value of a whole expression in the table's order, if it has row labels.

        It is refused if it lacks one of the table's labels, or if labels repeat. Rows that the
        table lacks are dropped if `allows_extra_rows` is true, and refused otherwise.
        """
        labels = arrays.row_labels(value)
        if labels is None or labels.equals(self.index):
            return value
        has_wrong_length = len(labels) != len(self.index) and not allows_extra_rows
        if has_wrong_length or not (labels.is_unique and self._has_all_labels(value)):
            raise ValueError(_MISMATCH)
        return _as_pandas(value).reindex(self.index)

    def check_result(
        self, function: Callable[..., Any], arguments: Sequence[Any], value: Any
    ) -> None:
        """Refuse an unlabelled result whose rows follow the order of a misaligned argument.

        The function is called again with aligned arguments, and must give the same result.
        """
        if arrays.row_labels(value) is not None or not self.has_rows(value):
            return
        if not (misaligned := list(filter(self.is_misaligned, nested.leaves(arguments)))):
            return
        if not all(map(self._has_all_labels, misaligned)):
            raise ValueError(_MISMATCH)
        aligned_result = function(*nested.map_leaves(self.aligned, list(arguments)))
        if not pd.DataFrame(np.asarray(value)).equals(pd.DataFrame(np.asarray(aligned_result))):
            raise ValueError(_MISMATCH)

    def relabelled(self, function: Callable[..., Any], arguments: Sequence[Any], value: Any) -> Any:
        """Restore the table's labels on a result that a function has renumbered from 0."""

        def is_aligned(argument: object) -> bool:
            return self.has_rows(argument) and not self.is_misaligned(argument)

        def without_labels(argument: Any) -> Any:
            is_pandas = isinstance(argument, pd.Series | pd.DataFrame)
            return (
                argument.reset_index(drop=True) if is_pandas and is_aligned(argument) else argument
            )

        if not (any(map(is_aligned, arguments)) and self.is_misaligned(value)):
            return value
        if arrays.is_data_array(value) or not value.index.equals(pd.RangeIndex(len(value))):
            return value
        # The index may also be 0, 1, 2, ... because the function sorted the rows by their labels.
        # Such a function gives another result for arguments that have no labels.
        if self._has_all_labels(value):
            unlabelled_result = function(*map(without_labels, arguments))
            if not value.equals(unlabelled_result):
                return value
        return value.set_axis(self.index)
