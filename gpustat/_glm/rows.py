"""Keeping what comes with each row in step with the rows that a model has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn
from gpustat._input import arrays, frames


class NoRowsError(ValueError):
    """There are no rows, or none that is complete. A partition of a model may be like that."""


@dataclass(frozen=True)
class Rows:
    """Which of the caller's rows a model has."""

    given: int
    kept: NDArray[np.int64] | None = None  # their positions, if some were dropped
    index: Any = None  # the pandas labels of all that were given

    @property
    def count(self) -> int:
        """The number that were kept."""
        return self.given if self.kept is None else len(self.kept)

    @property
    def positions(self) -> NDArray[np.int64]:
        """Where those were among the caller's."""
        return np.arange(self.given) if self.kept is None else self.kept

    @property
    def labels(self) -> Any:
        """The pandas labels, or else the positions, of those that were kept."""
        if self.kept is None:
            return self.index
        return self.kept if self.index is None else self.index[self.kept]

    def aligned(self, values: Any, obj: object, name: str) -> Any:
        """Take the kept rows of `values`, read from `obj`, which may have those or all."""
        is_whole = self.kept is not None and len(values) == self.given
        if len(values) != self.count and not is_whole:
            also = "" if self.kept is None else f", of which {self.count} were kept"
            raise ValueError(f"{name} has {len(values)} rows, but X has {self.given}{also}")
        if self.index is not None:
            arrays.check_labels(obj, name, self.index if is_whole else self.labels)
        return values[self.kept] if is_whole else values

    def read(self, obj: Any, name: str, width: int | None = None) -> NDArray[Any]:
        """Read a side array: a number for all rows, one a row, or `width` a row."""
        values = arrays.real_numbers(obj, name)
        if width is None or (width == 1 and values.ndim == 1):
            if values.ndim == 0 and name != "y":
                return np.broadcast_to(values, self.count)
            values = values[:, 0] if values.shape[1:] == (1,) else values
            if values.ndim != 1:
                raise ValueError(f"{name} must have one dimension, but its shape is {values.shape}")
        elif values.shape[1:] != (width,):
            raise ValueError(
                f"{name} must have a column for each class after the first, so shape "
                f"({self.given}, {width}), but its shape is {values.shape}"
            )
        found: NDArray[Any] = self.aligned(values, obj, name)
        return found

    def without(self, gaps: Mapping[str, NDArray[np.bool_]]) -> tuple["Rows", Any]:
        """Drop the rows that any of the named masks marks, and say so.

        Also gives what picks the rest from these rows, which is None if that is all of them.
        """
        marked = {name: mask for name, mask in gaps.items() if mask.any()}
        if not marked:
            return self, None
        is_dropped, where = np.any(list(marked.values()), axis=0), ", ".join(marked)
        if is_dropped.all():
            raise NoRowsError(f"no rows are left, as each has a missing value in {where}")
        warn(
            f"dropped {is_dropped.sum()} of {self.count} rows for missing values in {where}: row "
            f"{names.quote(self.positions[is_dropped].tolist())}",
            DataWarning,
        )
        return replace(self, kept=self.positions[~is_dropped]), np.flatnonzero(~is_dropped)

    def clusters(self, groups: Any, counts: NDArray[np.bool_]) -> tuple[NDArray[np.int64], Any]:
        """Give each row's cluster a number from 0, and list the clusters' labels.

        A row that does not count needs no label. It adds nothing to the cluster that it is put in.
        """
        import pandas as pd

        codes, labels = pd.factorize(frames.series(groups, "groups"))
        codes = self.aligned(codes, groups, "groups")
        if (gaps := np.flatnonzero((codes < 0) & (counts | labels.empty))).size:
            raise ValueError(f"groups has a missing value in row {self.positions[gaps[0]]}")
        codes = np.maximum(codes, 0)
        if self.kept is not None:  # a cluster may have lost all its rows
            codes, kept = pd.factorize(codes)
            labels = labels[kept]
        return np.ascontiguousarray(codes, np.int64), labels


def gaps_in(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the rows that have a NaN."""
    return np.asarray(np.isnan(values).any(axis=tuple(range(1, values.ndim))))
