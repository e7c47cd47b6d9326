"""The columns of X that are not stored densely: those of factors, and sparse ones."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpustat._base.alignment import Aligned

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RowSelection: TypeAlias = slice | NDArray[np.integer[Any]]  # a range of rows, or their positions


@dataclass(frozen=True)
class FactorTerm(Aligned):
    """Columns that depend on each row's level: ``values[:, None] * contrasts[codes]``.

    The matrix of contrasts has a row for each level and a column for each of `columns`. It is in
    compressed sparse column form: column j has `weights[k]` in row `levels[k]`, for k from
    `starts[j]` up to `starts[j + 1]`. Treatment coding has one entry in each column.
    """

    columns: NDArray[np.int64]  # their positions in X
    level_count: int
    codes: NDArray[np.signedinteger[Any]]  # each row's level, or -1 if it is missing
    values: NDArray[Any] | None  # a number for each row, or None for ones
    starts: NDArray[np.int64]
    levels: NDArray[np.int64]
    weights: NDArray[np.float64]

    def take(self, rows: RowSelection) -> Self:
        """Give some of the rows. A slice copies nothing."""
        values = None if self.values is None else self.values[rows]
        return replace(self, codes=self.codes[rows], values=values)

    def stored_bytes(self, itemsize: int) -> int:
        """Give the size of the codes and the values."""
        return len(self.codes) * (4 + itemsize * (self.values is not None))

    def rows_with_nan(self) -> NDArray[np.bool_]:
        """Mark the rows whose level or value is missing."""
        is_missing = self.codes < 0
        return is_missing if self.values is None else is_missing | np.isnan(self.values)

    def contrasts(self) -> "csr_array":
        """Give the matrix of contrasts."""
        from scipy.sparse import csc_array

        shape = self.level_count, len(self.columns)
        return csc_array((self.weights, self.levels, self.starts), shape).tocsr()

    def matrix(self) -> "csr_array":
        """Give the columns as a sparse matrix. A missing row has NaN in the first column."""
        from scipy.sparse import csr_array, vstack

        missing_row = csr_array(([np.nan], [0], [0, 1]), (1, len(self.columns)))
        is_invalid = self.codes < 0
        if self.values is not None:  # times a row of zeros, a NaN or an infinity would vanish
            is_invalid |= ~np.isfinite(self.values)
        picked = np.where(is_invalid, np.int64(self.level_count), self.codes)
        matrix = vstack([self.contrasts(), missing_row], "csr")[picked]
        if self.values is not None:
            matrix.data[matrix.indptr[:-1][is_invalid & np.isinf(self.values)]] = 1
            matrix.data *= np.repeat(self.values, np.diff(matrix.indptr))
        return matrix


@dataclass(frozen=True)
class SparseTerm(Aligned):
    """Columns in compressed sparse row form, with ascending and distinct indices in each row.

    X has at most one such term.
    """

    columns: NDArray[np.int64]  # their positions in X
    row_starts: NDArray[np.int64]
    indices: NDArray[np.int32]  # into `columns`
    values: NDArray[np.float64]

    @classmethod
    def from_matrix(cls, columns: NDArray[np.int64], matrix: "csr_array") -> Self:
        """Take the arrays of a matrix in SciPy's canonical format."""
        return cls(
            columns,
            np.require(matrix.indptr, np.int64, ["C", "A"]),
            np.require(matrix.indices, np.int32, ["C", "A"]),
            np.require(matrix.data, np.float64, ["C", "A"]),
        )

    def take(self, rows: RowSelection) -> Self:
        """Give some of the rows. A slice copies no entries."""
        if not isinstance(rows, slice):
            return self.from_matrix(self.columns, self.matrix()[rows])
        start, stop, _ = rows.indices(len(self.row_starts) - 1)
        row_starts = self.row_starts[start : stop + 1]
        entries = slice(row_starts[0], row_starts[-1])
        return type(self)(
            self.columns, row_starts - row_starts[0], self.indices[entries], self.values[entries]
        )

    def stored_bytes(self, itemsize: int) -> int:
        """Give the size of the entries and the rows' starts."""
        return len(self.values) * (4 + itemsize) + 4 * len(self.row_starts)

    def rows_with_nan(self) -> NDArray[np.bool_]:
        """Mark the rows that have a NaN."""
        has_nan = np.zeros(len(self.row_starts) - 1, bool)
        entries = np.flatnonzero(np.isnan(self.values))
        has_nan[np.searchsorted(self.row_starts, entries, "right") - 1] = True
        return has_nan

    def matrix(self) -> "csr_array":
        """Give the columns as a sparse matrix."""
        from scipy.sparse import csr_array

        shape = len(self.row_starts) - 1, len(self.columns)
        return csr_array((self.values, self.indices, self.row_starts), shape)


Term: TypeAlias = FactorTerm | SparseTerm
