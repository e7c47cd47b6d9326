"""A fingerprint of a model's data, by which a checkpoint tells whether it is for the same data.

The fingerprint is four weighted sums of each column, compared with a tolerance. The weights are
pseudo-random and depend only on the row's number. They are part of the checkpoint format.

A hash would be too strict. Another machine may round a formula's columns differently, and another
partitioning may centre the columns differently before they are stored.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import splitmix
from gpustat._glm.data import ROW_ARGUMENTS
from gpustat._glm.stored_x import StoredX
from gpustat._glm.types import FloatArray
from gpustat._input.arrays import Table
from gpustat._input.terms import FactorTerm, SparseTerm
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
    state = splitmix.output(counters * np.uint64(splitmix.INCREMENT))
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


def combine(fingerprints: Iterable[Fingerprint]) -> Fingerprint:
    """Combine the fingerprints of disjoint sets of rows."""
    with np.errstate(all="ignore"):
        return reduce(_add, fingerprints)


def _finite(values: FloatArray) -> FloatArray:
    """Put 0 for NaN, which a row of zero weight may hold. A sum of NaN would match any other."""
    return np.where(np.isfinite(values), values, 0)


def _dense_sums(weights: FloatArray, matrix: FloatArray) -> ColumnSums:
    matrix = _finite(matrix)
    return ColumnSums(weights @ matrix, matrix.min(axis=0), matrix.max(axis=0))


def _sums_by_index(
    weights: FloatArray, indices: NDArray[Any], values: FloatArray, count: int
) -> ColumnSums:
    """Sum a sparse matrix's entries, each with its row's weights. The extremes include 0."""
    minimum, maximum = np.zeros((2, count))
    np.minimum.at(minimum, indices, values)
    np.maximum.at(maximum, indices, values)
    sums = [np.bincount(indices, row * values, count) for row in weights]
    return ColumnSums(np.array(sums), minimum, maximum)


def _term_sums(weights: FloatArray, term: FactorTerm | SparseTerm) -> ColumnSums:
    width = len(term.columns)
    if isinstance(term, SparseTerm):
        weights = np.repeat(weights, np.diff(term.row_starts), axis=1)
        return _sums_by_index(weights, term.indices, _finite(term.values), width)
    values = np.where(term.codes < 0, 0.0, 1.0 if term.values is None else _finite(term.values))
    levels = _sums_by_index(weights, np.maximum(term.codes, 0), values, term.level_count)
    columns = np.repeat(np.arange(width), np.diff(term.starts))
    sums = _sums_by_index(levels.weighted[:, term.levels], columns, term.weights, width)
    ends = np.array([levels.minimum, levels.maximum])[:, term.levels] * term.weights
    extremes = _sums_by_index(weights[:0], np.tile(columns, 2), ends.ravel(), width)
    return replace(extremes, weighted=sums.weighted)


def _table_sums(weights: FloatArray, table: Table) -> ColumnSums:
    width = len(table.names)
    sums = ColumnSums(np.empty((len(weights), width)), np.empty(width), np.empty(width))
    parts = [(table.dense_positions, _dense_sums(weights, table.dense_part()))]
    for columns, part in parts + [(t.columns, _term_sums(weights, t)) for t in table.terms]:
        sums.weighted[:, columns] = part.weighted
        sums.minimum[columns], sums.maximum[columns] = part.minimum, part.maximum
    return sums


def of_columns(columns: Iterable[FloatArray], row_count: int) -> ColumnSums:
    """Sum some further columns of the rows."""
    return _dense_sums(_weights(0, row_count), np.reshape(list(columns), (-1, row_count)).T)


def compute(
    core: GLMCore, row_count: int, names: tuple[str, ...], first_row: int = 0
) -> Fingerprint:
    """Compute the fingerprint of a core's rows, which are numbered from `first_row`."""
    row_data = {name: core.row_data(name) for name in ("y", *ROW_ARGUMENTS)}
    matrices = {
        name: np.empty((row_count, 0)) if values is None else values.reshape(row_count, -1)
        for name, values in row_data.items()
    }
    x = StoredX(core, names)

    def of_chunk(start: int, stop: int) -> Fingerprint:
        weights = _weights(first_row + start, stop - start)
        sums = {name: _dense_sums(weights, matrix[start:stop]) for name, matrix in matrices.items()}
        return sums | {"X": _table_sums(weights, x.read(start, stop))}

    term_numbers = sum(term.stored_bytes(8) for term in x.terms) // (2 * row_count)
    step = max(_CHUNK_NUMBERS // (x.dense_count + term_numbers + 4), 1)
    starts = range(0, row_count, step)
    return combine(of_chunk(start, min(start + step, row_count)) for start in starts)
