"""Which rows of a function's result are missing. By default, those in which an argument is."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula import nested

Gaps = NDArray[np.bool_] | None

# These fill gaps, test for them, or move values between rows.
HANDLES_GAPS = {
    *("fillna", "ffill", "bfill", "interpolate", "combine_first", "replace", "nan_to_num"),
    *("isna", "notna", "isnull", "notnull", "isnan", "isfinite", "isnat", "fmax", "fmin"),
    *("nansum", "nanmean", "nanmax", "nanmin", "nancumsum"),
    *("lag", "shift", "roll", "groupby", "rolling", "expanding", "ewm"),
}
SELECTS = {"where", "mask", "select"}  # missing where the condition or the chosen value is

_STAND_INS = [(np.inf, "\x7f"), (-np.inf, "")]  # for a missing number, and for a missing label


def union(masks: Iterable[Gaps]) -> Gaps:
    """Mark the rows that any of some masks marks."""
    marked = [mask for mask in masks if mask is not None]
    return np.logical_or.reduce(marked) if marked else None


def shown(column: "pd.Series[Any]", gaps: NDArray[np.bool_]) -> "pd.Series[Any]":
    """Give a column that is itself missing in the gaps."""
    return (column.astype("boolean") if column.dtype == bool else column).mask(gaps)


def _with_stand_in(number: float, label: str, value: Any) -> Any:
    if not isinstance(value, pd.Series) or not value.hasnans:
        return value
    if value.dtype.kind == "f":
        return value.fillna(number)
    return value.astype(object).where(value.notna(), label)


def filled(function: Callable[..., Any], arguments: Sequence[Any], value: Any) -> NDArray[np.bool_]:
    """Mark the rows in which a function tells a missing value from any other.

    A comparison does not: it treats NaN as it does one of the infinities, or a new label. So its
    False is still a gap, while what an imputation gives is not.
    """
    is_filled = np.ones(len(value), bool)
    for number, label in _STAND_INS:
        try:
            other = function(*nested.mapped(partial(_with_stand_in, number, label), [*arguments]))
            is_filled &= np.asarray(other) != np.asarray(value)
        except Exception:  # then there is no telling
            is_filled[:] = False
    return is_filled
