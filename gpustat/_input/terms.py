"""The columns of X that are not stored densely: those of factors, and sparse ones."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FactorTerm:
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


@dataclass(frozen=True)
class SparseTerm:
    """Columns in compressed sparse row form, with ascending and distinct indices in each row.

    X has at most one such term.
    """

    columns: NDArray[np.int64]  # their positions in X
    row_starts: NDArray[np.int64]
    indices: NDArray[np.int32]  # into `columns`
    values: NDArray[np.float64]


Term: TypeAlias = FactorTerm | SparseTerm
