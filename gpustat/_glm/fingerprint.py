"""A fingerprint of a model's data, by which a checkpoint tells whether it is for the same data.

The fingerprint is four weighted sums of each column, compared with a tolerance. The weights are
pseudo-random and depend only on the row's number. They are part of the checkpoint format.

A hash would be too strict. Another machine may round a formula's columns differently, and another
partitioning may centre the columns differently before they are stored.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from gpustat._glm.data import ROW_ARGUMENTS
from gpustat._glm.types import FloatArray
from gpustat._io.checkpoints import Near

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_CHUNK_NUMBERS = 1 << 22  # the most numbers that are read at once
_STORAGE_ERROR = 2e-7  # the error of an entry in single precision, relative to its column's range
_SUMMING_ERROR = 1e-12  # the error from summing, relative to the column's largest magnitude


@dataclass(frozen=True)
class ColumnSums:
    """The weighted sums and the extremes of each column, over some rows of a matrix."""

    weighted: FloatArray  # (4, columns)
    minimum: FloatArray
    maximum: FloatArray

    def with_tolerance(self, row_count: int) -> Near:
        """Return the sums, with the distance that rounding could move them."""
        magnitude = np.maximum(np.abs(self.minimum), np.abs(self.maximum))
        # Each end is scaled first, as the range itself could overflow.
        storage_error = _STORAGE_ERROR * self.maximum - _STORAGE_ERROR * self.minimum
        error = storage_error + _SUMMING_ERROR * magnitude
        return Near(self.weighted, math.sqrt(row_count) * error)


Fingerprint = dict[str, ColumnSums]  # keyed by "X", "y" and each of ROW_ARGUMENTS


def _weights(first_row: int, count: int) -> FloatArray:
    """Return (4, count) weights in [-1, 1): the 16-bit pieces of SplitMix64's outputs."""
    counters = np.arange(first_row + 1, first_row + count + 1, dtype=np.uint64)
    state = counters * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    weights: FloatArray = state.astype("<u8").view("<i2").reshape(count, 4).T / 2.0**15
    return weights


def _add(first: Fingerprint, second: Fingerprint) -> Fingerprint:
    return {
        name: ColumnSums(
            sums.weighted + second[name].weighted,
            np.minimum(sums.minimum, second[name].minimum),
            np.maximum(sums.maximum, second[name].maximum),
        )
        for name, sums in first.items()
    }


def combine(fingerprints: Sequence[Fingerprint]) -> Fingerprint:
    """Combine the fingerprints of disjoint sets of rows."""
    with np.errstate(all="ignore"):
        return reduce(_add, fingerprints)


def compute(core: GLMCore, row_count: int, column_count: int, first_row: int = 0) -> Fingerprint:
    """Compute the fingerprint of a core's rows, which are numbered from `first_row`."""
    row_data = {name: core.row_data(name) for name in ("y", *ROW_ARGUMENTS)}
    matrices = {
        name: np.empty((row_count, 0)) if values is None else values.reshape(row_count, -1)
        for name, values in row_data.items()
    }

    def of_chunk(start: int, count: int) -> Fingerprint:
        weights = _weights(first_row + start, count)
        chunks = {name: matrix[start : start + count] for name, matrix in matrices.items()}
        chunks["X"] = core.columns(start, start + count)
        # A row of zero weight may hold NaN, and a sum that is NaN would match any other.
        chunks = {name: np.where(np.isfinite(chunk), chunk, 0) for name, chunk in chunks.items()}
        with np.errstate(all="ignore"):
            return {
                name: ColumnSums(weights @ chunk, chunk.min(axis=0), chunk.max(axis=0))
                for name, chunk in chunks.items()
            }

    step = _CHUNK_NUMBERS // (column_count + 4)
    starts = range(0, row_count, step)
    return combine([of_chunk(start, min(step, row_count - start)) for start in starts])
