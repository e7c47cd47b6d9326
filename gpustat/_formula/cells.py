"""The categorical part of a product: one factor, or the cells of an interaction of factors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from gpustat._base.caching import cached_property
from gpustat._input import codes, limits
from gpustat._input.codes import Codes
from gpustat._input.terms import FactorTerm

BYTES_PER_ENTRY = 64  # of a matrix of contrasts, with the copies made on its way to the core


def _row_products(left: csr_array, right: csr_array) -> csr_array:
    """Multiply each column of `left` by each column of `right`. Those of `left` vary fastest."""
    left_counts, right_counts = (np.diff(side.indptr).astype(np.int64) for side in (left, right))
    counts = left_counts * right_counts
    starts = np.append(0, np.cumsum(counts))
    rows = np.repeat(np.arange(len(counts)), counts)
    in_right, in_left = np.divmod(np.arange(starts[-1]) - starts[rows], left_counts[rows])
    in_left += left.indptr[rows]
    in_right += right.indptr[rows]
    columns = left.indices[in_left] + np.int64(left.shape[1]) * right.indices[in_right]
    shape = len(counts), left.shape[1] * right.shape[1]
    return csr_array((left.data[in_left] * right.data[in_right], columns, starts), shape)


@dataclass(frozen=True)
class Cells:
    """The columns ``contrasts[codes]``."""

    codes: Codes  # each row's cell, or MISSING
    contrasts: csr_array

    def crossed(self, other: Cells, term: str) -> Cells:
        """Give the interaction, with only the cells that some row has. `term` is for messages."""
        count = max(self.count, 1)
        pairs = other.codes.astype(codes.code_dtype(count * max(other.count, 1)))
        pairs *= count
        pairs += self.codes
        if min(self.codes.min(initial=0), other.codes.min(initial=0)) < 0:
            pairs[(self.codes < 0) | (other.codes < 0)] = codes.MISSING
        cell_codes, labels = codes.encode_integers(pairs)
        cells = labels.to_numpy(np.int64)
        if not (is_known := cells != codes.MISSING).all():
            new_codes = np.where(is_known, np.cumsum(is_known) - 1, codes.MISSING)
            cell_codes = codes.recode(cell_codes, new_codes, cell_codes.dtype)
        right_rows, left_rows = np.divmod(cells[is_known], count)
        left_counts = np.diff(self.contrasts.indptr)[left_rows].astype(np.float64)
        right_counts = np.diff(other.contrasts.indptr)[right_rows]
        # The rows that are picked take memory even where the other side's are empty.
        entries = ((left_counts + 1) * (right_counts + 1)).sum()
        limits.check_contrasts(BYTES_PER_ENTRY * entries, term)
        left, right = self.contrasts[left_rows], other.contrasts[right_rows]
        return Cells(cell_codes, _row_products(left, right))

    @property
    def count(self) -> int:
        """The number of cells."""
        return int(self.contrasts.shape[0])

    def column(self) -> NDArray[Any]:
        """Give the only column, which has NaN in the missing rows."""
        weights = self.contrasts.toarray()[:, 0]
        (used,) = np.nonzero(weights)
        if weights[used].tolist() == [1] and self.codes.min(initial=0) >= 0:
            return np.equal(self.codes, int(used[0]))
        column: NDArray[np.float64] = np.append(weights, np.nan)[self.codes]
        return column

    @cached_property
    def _by_columns(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        matrix = csc_array(self.contrasts)
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data

    def term(
        self, columns: NDArray[np.int64], values: NDArray[Any] | None, scale: float
    ) -> FactorTerm:
        """Give the columns times `values` and `scale`, as a term at the positions `columns`."""
        starts, levels, weights = self._by_columns
        weights = weights if scale == 1 else scale * weights
        return FactorTerm(columns, max(self.count, 1), self.codes, values, starts, levels, weights)
