"""Reading sparse columns of X: SciPy's matrices, and pandas' sparse arrays."""

from __future__ import annotations

import copy
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._input import libraries
from gpustat._input.terms import SparseTerm

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A column with a greater share of nonzero values is stored densely. That takes little more memory,
# and it lets the core centre the column. An emptier one is nearly orthogonal to the intercept.
_MAX_FILL = 0.25


def is_sparse(obj: object) -> bool:
    """Say whether `obj` is a SciPy sparse matrix or array, without importing SciPy."""
    is_scipy_sparse = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return bool(is_scipy_sparse and is_scipy_sparse(obj))


def is_sparse_column(column: object) -> bool:
    """Say whether `column` holds numbers in pandas' sparse type, leaving out the zeros."""
    dtype: Any = getattr(column, "dtype", None)
    if not hasattr(dtype, "fill_value") or not libraries.is_instance(
        dtype, "pandas", "SparseDtype"
    ):
        return False
    is_zero = isinstance(dtype.fill_value, int | float | np.generic) and dtype.fill_value == 0
    return dtype.kind in "fiub" and bool(is_zero)


def from_scipy(obj: Any, name: str) -> csr_array:
    """Read a matrix of any format, or a vector as one column. The user's object is not changed."""
    from scipy.sparse import csr_array

    if obj.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {obj.dtype}")
    if obj.ndim > 2:
        raise ValueError(f"{name} must have rows and columns, but its shape is {obj.shape}")
    if hasattr(obj, "check_format"):  # SciPy's own conversions trust the indices
        obj = copy.copy(obj)
        try:
            obj.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    matrix = csr_array(obj.tocoo().reshape((obj.shape[0], 1)) if obj.ndim == 1 else obj)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def from_columns(columns: Sequence[Any], row_count: int) -> csr_array:
    """Put side by side some pandas columns for which `is_sparse_column` holds."""
    from scipy.sparse import csc_array

    stored = [column.array for column in columns]
    values = np.concatenate([array.sp_values for array in stored], dtype=np.float64)
    rows = np.concatenate([array.sp_index.to_int_index().indices for array in stored])
    starts = np.cumsum([0, *(array.npoints for array in stored)])
    matrix = csc_array((values, rows, starts), (row_count, len(stored))).tocsr()
    matrix.eliminate_zeros()
    return matrix


def split(
    matrix: csr_array, positions: NDArray[np.int64], dense_count: int = 0
) -> tuple[dict[int, NDArray[Any]], list[SparseTerm]]:
    """Give the well-filled columns by their `positions` in X, and a term for any others.

    X has `dense_count` other dense columns, which count towards the core's limit.
    """
    row_count, width = matrix.shape
    counts = np.bincount(matrix.indices, minlength=width)
    fullest = np.argsort(-counts, kind="stable")[: max(_core.GLM_MAX_COLUMNS - dense_count, 0)]
    is_dense = np.zeros(width, bool)
    is_dense[fullest] = counts[fullest] > _MAX_FILL * row_count
    dense = {}
    if is_dense.any():
        columns = matrix[:, is_dense].toarray().T
        dense = dict(zip(positions[is_dense].tolist(), columns, strict=True))
        matrix = matrix[:, ~is_dense]
        matrix.sort_indices()
    return dense, [] if is_dense.all() else [SparseTerm.from_matrix(positions[~is_dense], matrix)]
