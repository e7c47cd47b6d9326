"""Tracking the missing rows of an expression.

By default, a function's result is missing in each row in which one of its arguments is missing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula import nested

MissingRows = NDArray[np.bool_] | None  # a mask over the table's rows, or None if none is missing

# Functions that fill missing values, test for them, or move values between rows. Their results
# inherit no missing rows.
HANDLES_MISSING = {
    *("fillna", "ffill", "bfill", "interpolate", "combine_first", "replace", "nan_to_num"),
    *("isna", "notna", "isnull", "notnull", "isnan", "isfinite", "isnat", "fmax", "fmin"),
    *("nansum", "nanmean", "nanmax", "nanmin", "nancumsum", "_r_is_na"),
    *("lag", "shift", "roll", "groupby", "rolling", "expanding", "ewm"),
}
# Functions whose result is missing only where the condition or the selected value is missing.
SELECTS = {"where", "mask", "select"}

# Pairs of a number and a text to put in place of missing values: the highest, then the lowest.
_EXTREMES = [(np.inf, "\x7f"), (-np.inf, "")]


def union(masks: Iterable[MissingRows]) -> MissingRows:
    """Mark the rows that are missing in any of the masks."""
    marked = [mask for mask in masks if mask is not None]
    return np.logical_or.reduce(marked) if marked else None


def masked(column: "pd.Series[Any]", is_missing: NDArray[np.bool_]) -> "pd.Series[Any]":
    """Give a copy of a column with NaN or NA in the marked rows."""
    return (column.astype("boolean") if column.dtype == bool else column).mask(is_missing)


def _with_missing_replaced(number: float, label: str, value: object) -> object:
    if not isinstance(value, pd.Series) or not value.hasnans:
        return value
    if value.dtype.kind == "f":
        return value.fillna(number)
    return value.astype(object).where(value.notna(), label)


def imputed_rows(
    function: Callable[..., Any], arguments: Sequence[Any], value: Any
) -> NDArray[np.bool_]:
    """Mark the rows in which a function deliberately gives a value for a missing argument.

    `value` is the function's result on `arguments`. The test is to replace each missing value by an
    extreme one, and see whether the result changes. An imputed value changes for both the highest
    and the lowest. A comparison treats NaN like one of them, so its False still counts as missing.
    """
    is_imputed = np.ones(len(value), bool)
    for number, label in _EXTREMES:
        try:
            probe = function(
                *nested.map_leaves(partial(_with_missing_replaced, number, label), [*arguments])
            )
            is_imputed &= np.asarray(probe) != np.asarray(value)
        except Exception:  # if the test fails to run, the rows stay missing
            is_imputed[:] = False
    return is_imputed
