"""Tracking which of the user's rows a model kept, so that other arrays can be matched to them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm.types import BoolArray, Index, IntArray
from gpustat._input import arrays, codes, frames
from gpustat._io import migrations


class NoRowsError(ValueError):
    """There are no complete rows. A distributed model catches this, for an empty partition."""


@dataclass(frozen=True)
class Rows:
    """The rows that the user passed, and which of them were kept."""

    original_count: int
    kept: IntArray | None = None  # the kept rows' positions, or None if no row was dropped
    index: Index | None = None  # the pandas labels of all the original rows

    __setstate__ = migrations.set_state

    @property
    def count(self) -> int:
        """The number of kept rows."""
        return self.original_count if self.kept is None else len(self.kept)

    @property
    def positions(self) -> IntArray:
        """The kept rows' positions among the original rows."""
        return np.arange(self.original_count) if self.kept is None else self.kept

    @property
    def labels(self) -> Index | IntArray | None:
        """The kept rows' pandas labels, or else their positions. None stands for 0, 1, 2, ..."""
        if self.kept is None:
            return self.index
        return self.kept if self.index is None else self.index[self.kept]

    def check_match(self, length: int, source: object, name: str) -> bool:
        """Refuse a user's object that has neither all the original rows nor those kept.

        Its row labels must match. Returns whether it has rows that were dropped.
        """
        has_all_rows = self.kept is not None and length == self.original_count
        if length != self.count and not has_all_rows:
            also = "" if self.kept is None else f", of which {self.count} were kept"
            raise ValueError(f"{name} has {length} rows, but X has {self.original_count}{also}")
        if self.index is not None:
            index = self.index if has_all_rows or self.kept is None else self.index[self.kept]
            arrays.check_labels(source, name, index)
        return has_all_rows

    def select_kept(self, values: NDArray[Any], source: object, name: str) -> NDArray[Any]:
        """Return the kept rows of `values`, which were read from the user's object `source`."""
        return values[self.kept] if self.check_match(len(values), source, name) else values

    def read(self, source: object, name: str, width: int | None = None) -> NDArray[Any]:
        """Read one number for all rows, a number for each row, or `width` numbers for each row."""
        values = arrays.real_numbers(source, name)
        if width is None or (width == 1 and values.ndim == 1):
            if values.ndim == 0 and name != "y":
                return np.broadcast_to(values, self.count)
            values = values[:, 0] if values.shape[1:] == (1,) else values
            if values.ndim != 1:
                raise ValueError(f"{name} must have one dimension, but its shape is {values.shape}")
        elif values.shape[1:] != (width,):
            raise ValueError(
                f"{name} must have a column for each class after the first, so shape "
                f"({self.original_count}, {width}), but its shape is {values.shape}"
            )
        return self.select_kept(values, source, name)

    def drop_missing(self, is_missing: Mapping[str, BoolArray]) -> tuple[Rows, IntArray | None]:
        """Drop each row that any mask marks, with a warning that names those masks' keys.

        Returns the remaining rows, and their positions among the current rows. The positions are
        None if nothing was dropped.
        """
        causes = {name: mask for name, mask in is_missing.items() if mask.any()}
        if not causes:
            return self, None
        is_dropped, where = np.any(list(causes.values()), axis=0), ", ".join(causes)
        if is_dropped.all():
            raise NoRowsError(f"no rows are left, as each has a missing value in {where}")
        warn(
            f"dropped {is_dropped.sum()} of {self.count} rows for missing values in {where}: row "
            f"{names.quote(self.positions[is_dropped].tolist())}",
            DataWarning,
        )
        return replace(self, kept=self.positions[~is_dropped]), np.flatnonzero(~is_dropped)

    def read_clusters(
        self, groups: object, has_weight: BoolArray, name: str = "groups"
    ) -> tuple[IntArray, Index]:
        """Return each row's cluster as a number from 0, and the clusters' labels.

        A row of zero weight needs no label. Without one it joins cluster 0, and adds nothing to it.
        `name` is the argument's, for messages.
        """
        numbers, labels = codes.encode(frames.series(groups, name, is_labels=True))
        encoding = codes.Encoding(self.select_kept(numbers, groups, name), labels)
        if encoding.has_missing():
            if (is_unlabelled := (encoding.codes < 0) & (has_weight | labels.empty)).any():
                row = self.positions[is_unlabelled.argmax()]
                raise ValueError(f"{name} has a missing value in row {row}")
            encoding = encoding._replace(codes=np.maximum(encoding.codes, 0))
        if self.kept is not None:  # a cluster may have lost all its rows
            encoding = encoding.without_unused()
        return encoding.in_order(np.int64)  # so that sums do not depend on the column's type


def rows_with_nan(values: NDArray[Any]) -> BoolArray:
    """Mark the rows of a vector or a matrix that have a NaN."""
    return np.asarray(np.isnan(values).any(axis=tuple(range(1, values.ndim))))
