"""Type aliases for the GLM code. They name pandas' types without importing pandas."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd

FloatArray: TypeAlias = NDArray[np.float64]
BoolArray: TypeAlias = NDArray[np.bool_]
IntArray: TypeAlias = NDArray[np.int64]

# Arrays with a value for each row, keyed by "y" or by the argument's name, such as "offset".
RowData: TypeAlias = dict[str, NDArray[Any]]

# What a user may pass for such an array: its values, one number for all rows, or a column's name.
RowValues: TypeAlias = ArrayLike | str


class DataFrame(Protocol):
    """A data frame of pandas, Polars or another library."""

    @property
    def columns(self) -> object:
        """The columns, or their names."""


TableLike: TypeAlias = DataFrame | Mapping[str, Any]

# A result is a pandas object if the data had labels, and otherwise a NumPy array.
Vector: TypeAlias = "FloatArray | pd.Series[float]"
Matrix: TypeAlias = "FloatArray | pd.DataFrame"
RowResult: TypeAlias = "NDArray[Any] | pd.Series[Any] | pd.DataFrame"

Index: TypeAlias = "pd.Index[Any]"
