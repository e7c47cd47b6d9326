"""Reading the arguments that a formula passes to a transform."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat import _core
from gpustat._input import arguments

# What a transform learnt from the training rows, such as a mean or knots. Training fills it.
State = dict[str, Any]


def floats(x: Any, transform: str, max_dimensions: int = 1) -> NDArray[np.float64]:
    """Convert a column, or a matrix if that is allowed, to float64. Missing values become NaN."""
    values = np.column_stack(list(x.values())) if isinstance(x, Mapping) else np.asarray(x)
    if values.dtype.kind in "mM":
        raise TypeError(f"{transform} takes numbers; convert times, as in (day - start).dt.days")
    if values.dtype.kind not in "biuf":
        values = pd.DataFrame(values).to_numpy(np.float64, na_value=np.nan).reshape(values.shape)
    values = values[:, 0] if values.shape[1:] == (1,) and max_dimensions == 1 else values
    if not 1 <= values.ndim <= max_dimensions:
        raise ValueError(f"{transform} takes a column, not an array of shape {values.shape}")
    return values.astype(np.float64, copy=False)


def column_count(value: object, name: str, minimum: int) -> int:
    """Check an option that sets a number of columns. As in R, it may be a float such as 3.0."""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return arguments.whole_number(value, name, minimum, _core.GLM_MAX_COLUMNS)
