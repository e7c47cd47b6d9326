"""Reading an estimator's X, and the offsets, exposures and weights that come with it.

As everywhere in scikit-learn, rows are matched by position. No pandas index is compared.
"""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from gpustat._glm.types import Index
from gpustat._input import arrays, frames, libraries, sparse

# For "offset", "exposure" or "weights", the name or the position of the column of X that holds it.
Roles = Mapping[str, str | int]


def as_frame_or_matrix(X: Any, estimator: object, holds_labels: bool = False) -> Any:
    """Check that X has rows and columns. gpustat checks its values, as it reads them."""
    if libraries.is_frame(X):
        return X
    is_mixed = isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2
    if is_mixed and any(isinstance(value, str) for value in X[:1].flat):
        return pd.DataFrame(X).infer_objects()  # a ColumnTransformer passes text through like this
    dtype = None if holds_labels else "numeric"
    return check_array(X, ["csr", "csc"], dtype=dtype, ensure_all_finite=False, estimator=estimator)


def _position(role: str, column: object, count: int) -> int:
    if isinstance(column, str):
        raise ValueError(
            f"{role}={column!r} names a column, but X has no names; give the column's position, or "
            "call set_output(transform='pandas') on the pipeline"
        )
    if isinstance(column, bool) or not isinstance(column, numbers.Integral):
        raise TypeError(
            f"{role} must be the name or the position of a column of X, not a "
            f"{type(column).__name__}; pass values for the rows to fit()"
        )
    if not -count <= int(column) < count:
        raise ValueError(f"{role}={column} is not the position of one of X's {count} columns")
    return int(column) % count


def locate_roles(X: Any, requested: Mapping[str, object]) -> Roles:
    """Find the columns that the estimator's parameters ask for: by name, if X is a frame."""
    given = {role: column for role, column in requested.items() if column is not None}
    if not libraries.is_frame(X):
        return {role: _position(role, column, X.shape[1]) for role, column in given.items()}
    names = list(map(str, X.columns))
    located = {
        role: column if isinstance(column, str) else names[_position(role, column, len(names))]
        for role, column in given.items()
    }
    frames.require_columns(located.values(), names, "X")
    return located


@dataclass(frozen=True)
class Inputs:
    """The rows that a method of an estimator was given."""

    x: Any  # a dict of columns, or a matrix without the columns that have roles
    count: int
    index: Index | None
    row_data: dict[str, NDArray[Any]]  # by role
    row_columns: dict[str, str]  # the name in `x` of each array in `row_data` that is a column

    @classmethod
    def of_matrix(cls, X: Any, roles: Roles) -> Self:
        """Take the columns that have roles out of a dense or sparse matrix."""
        if not roles:
            return cls(X, X.shape[0], None, {}, {})
        positions = list(map(int, roles.values()))
        taken = X[:, positions].toarray() if sparse.is_sparse(X) else X[:, positions]
        rest = X[:, np.delete(np.arange(X.shape[1]), positions)]
        return cls(rest, X.shape[0], None, dict(zip(roles, taken.T, strict=True)), {})

    @classmethod
    def of_table(cls, X: Any, roles: Roles, names: list[str] | None = None) -> Self:
        """Read a frame. With `names`, it may be a matrix, and its columns get those names."""
        if not libraries.is_frame(X):
            X = pd.DataFrame(X.toarray() if sparse.is_sparse(X) else X).infer_objects()
        columns = frames.columns(X, "X")
        if names is not None:
            columns = dict(zip(names, columns.values(), strict=True))
        row_columns = {role: str(column) for role, column in roles.items()}
        frames.require_columns(row_columns.values(), columns, "X")
        row_data = {
            role: arrays.predictors(columns[name], f"column {name!r} of X")
            for role, name in row_columns.items()
        }
        return cls(columns, len(X), frames.row_index(X), row_data, row_columns)

    @property
    def is_table(self) -> bool:
        """Whether the columns have names."""
        return isinstance(self.x, dict)

    @property
    def known_terms(self) -> dict[str, NDArray[Any]]:
        """The offset and the exposure, if the rows have them."""
        return {role: values for role, values in self.row_data.items() if role != "weights"}

    def check_length(self, values: Any, name: str) -> None:
        """Refuse an array that does not have a row for each of X's."""
        if len(values) != self.count:
            raise ValueError(f"{name} has {len(values)} rows, but X has {self.count}")

    def with_argument(self, role: str, argument: object, name: str) -> Self:
        """Add a method's argument, if it is not None. Weights multiply those of a column."""
        if argument is None:
            return self
        values = arrays.real_numbers(argument, name)
        values = values if values.ndim else np.broadcast_to(values, self.count)
        self.check_length(values, name)
        if role == "weights":
            if values.ndim > 1:
                raise ValueError(f"{name} must have one dimension, but its shape is {values.shape}")
            values = np.multiply(values, self.row_data.get(role, 1), dtype=np.float64)
        row_columns = {key: column for key, column in self.row_columns.items() if key != role}
        return replace(self, row_data=self.row_data | {role: values}, row_columns=row_columns)
