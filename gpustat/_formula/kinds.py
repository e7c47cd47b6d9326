"""Recording the type of each training column, and converting new columns to that type.

A *kind* describes the values, whichever dtype stores them: int8 and Int64 are both "integer".
"""

import datetime
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gpustat._input import libraries
from gpustat._input.codes import encode
from gpustat._input.labels import level_codes, refuse_unknown

Column: TypeAlias = "pd.Series[Any]"

# The kind for each answer of pandas' infer_dtype.
_KIND_NAMES = {
    "boolean": "boolean",
    "integer": "integer",
    "string": "text",
    **dict.fromkeys(("floating", "decimal", "mixed-integer-float"), "number"),
    **dict.fromkeys(("date", "datetime", "datetime64"), "date"),
    **dict.fromkeys(("timedelta", "timedelta64"), "duration"),
}
DAYS = "D"  # the unit of dates that are kept as datetime.date objects
NUMERIC = ("boolean", "integer", "number")


@dataclass(frozen=True)
class Kind:
    """The type of a column's values."""

    name: str  # one of NUMERIC, "date", "duration", "text", or "label" for anything else
    unit: str | None = None  # a narrow float's dtype, a time's resolution, or a period's dtype
    zone: datetime.tzinfo | None = None
    categories: list[Any] | None = None  # of a categorical column, if the expression needs them
    is_ordered: bool = False

    def without_categories(self) -> "Kind":
        """Give the kind that a categorical's values would have in an ordinary column."""
        return replace(self, categories=None, is_ordered=False)


def kind_name(values: Any) -> str:
    """Give the `Kind.name` of a column or an array."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.dtype.categories
    elif isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind == "O":
        is_dictionary = libraries.is_arrow_dictionary(dtype := values.dtype)
        if is_dictionary and dtype.pyarrow_dtype.value_type in ("string", "large_string"):
            return "text"
        values = values.to_numpy(object, na_value=None)
    return _KIND_NAMES.get(pd.api.types.infer_dtype(values), "label")


def holds_plain_dates(column: Column) -> bool:
    """Say whether a column holds dates with no time of day, for which pandas has no dtype."""
    return pd.api.types.infer_dtype(column) == "date"


def _decoded(column: Column) -> Column:
    """Give a categorical's values in the type of its categories."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    categories = column.cat.categories
    array = pd.array(categories.to_numpy()) if categories.dtype.kind in "iub" else categories.array
    values = array.take(column.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(values, column.index, name=column.name)


def _pandas_times(column: Column, name: str) -> Column:
    """Give dates or durations in pandas' own type."""
    if isinstance(column.dtype, pd.ArrowDtype):
        arrow_dtype: Any = column.dtype
        zone = getattr(arrow_dtype.pyarrow_dtype, "tz", None)
        dtype: Any = (
            pd.DatetimeTZDtype(arrow_dtype.pyarrow_dtype.unit, zone)
            if zone
            else arrow_dtype.numpy_dtype
        )
        column = column.astype(dtype)
    if column.dtype.kind in "mM":
        return column
    times: Column = pd.to_datetime(column) if name == "date" else pd.to_timedelta(column)
    return times


def kind_of(column: Column) -> Kind:
    """Describe a training column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        value_kind = kind_of(pd.Series(categories))
        return replace(
            value_kind, categories=categories.tolist(), is_ordered=bool(column.cat.ordered)
        )
    name = kind_name(column)
    if name in ("date", "duration"):
        times: Any = _pandas_times(column, name).array
        return Kind(name, times.unit, getattr(times, "tz", None))
    if column.dtype.kind == "f" and (size := getattr(column.dtype, "itemsize", 8)) < 8:
        return Kind(name, f"float{8 * size}")
    return Kind(name, str(column.dtype) if isinstance(column.dtype, pd.PeriodDtype) else None)


def _as_times(column: Column, kind: Kind) -> Column:
    """Convert dates or durations to the unit and the time zone of `kind`."""
    times = _pandas_times(column, kind.name)
    if kind.unit is None:  # files of format version 1 recorded neither the unit nor the zone
        return times
    if kind.name == "date" and times.dt.tz is None:
        times = times.dt.tz_localize(kind.zone)
    elif kind.name == "date":
        if kind.zone is None:
            raise TypeError(
                f"the model was made with no time zone in the column {column.name!r}, but these "
                f"rows have {times.dt.tz}; convert them to local times, and remove the zone"
            )
        times = times.dt.tz_convert(kind.zone)
    if kind.unit == DAYS:
        return times.dt.date
    unit: Any = kind.unit
    return times.dt.as_unit(unit)


def _as_numbers(column: Column, kind: Kind, actual_kind: str) -> Column:
    """Convert numbers to floats, 64-bit integers or booleans, as `kind` says.

    Integers with missing values become floats, and booleans with them become nullable.
    """
    is_missing = column.isna().to_numpy()
    if actual_kind == kind.name == "integer" and not is_missing.any():
        integers = np.asarray(column.infer_objects().to_numpy())
        if integers.dtype.kind in "iu":
            fits = integers.dtype != np.uint64 or integers.max(initial=0) < 2**63
            values = integers.astype(np.int64 if fits else np.uint64, copy=False)
            return pd.Series(values, column.index, name=column.name, copy=False)
    numbers: Any = column.to_numpy(np.float64, na_value=np.nan)
    if kind.name == "boolean":
        is_unknown = ~(is_missing | (numbers == 0) | (numbers == 1))
        refuse_unknown(str(column.name), column, is_unknown, [False, True])
        numbers = (
            pd.arrays.BooleanArray(numbers == 1, is_missing) if is_missing.any() else numbers == 1
        )
    elif kind.name == "integer":
        if (np.abs(numbers) < 2.0**63).all() and (np.rint(numbers) == numbers).all():
            numbers = numbers.astype(np.int64)
    elif kind.unit and not (np.abs(numbers) > np.finfo(kind.unit).max).any():
        numbers = numbers.astype(kind.unit)
    return pd.Series(numbers, column.index, name=column.name, copy=False)


def _is_convertible(name: str, kind: Kind) -> bool:
    return kind.name in (name, "label") or (name in NUMERIC and kind.name in NUMERIC)


def _first_misfit(column: Column, rows: Any, kind: Kind) -> int:
    """Find the first of `rows` whose own value is not of `kind`, as a column may mix types."""
    firsts = rows[~pd.Index(list(map(type, column.iloc[rows]))).duplicated()]
    misfits = (row for row in firsts if not _is_convertible(kind_name(column.iloc[[row]]), kind))
    return int(next(misfits, rows[0]))


def conform(column: Column, kind: Kind) -> Column:
    """Convert a column to `kind`, or raise an error that says why it cannot be converted."""
    if kind.categories is not None:
        if kind.name in ("date", "duration") or kind.unit:
            column = conform(column, kind.without_categories())
        codes = level_codes(encode(column), kind.categories, str(column.name))
        categories = pd.Index(kind.categories, tupleize_cols=False)
        values = pd.Categorical.from_codes(codes, categories, kind.is_ordered)
        return pd.Series(values, column.index, name=column.name)
    column = _decoded(column)
    actual_kind = kind_name(column)
    if not _is_convertible(actual_kind, kind) and (present := np.flatnonzero(column.notna())).size:
        expected = {"integer": "numbers", "text": "text"}.get(kind.name, f"{kind.name}s")
        row = _first_misfit(column, present, kind)
        raise TypeError(
            f"the model was made with {expected} in the column "
            f"{column.name!r}, but row {row} has {column.iloc[[row]].tolist()[0]!r}"
        )
    if kind.name in NUMERIC:
        return _as_numbers(column, kind, actual_kind)
    if kind.name in ("date", "duration"):
        return _as_times(column, kind)
    if kind.unit or isinstance(column.dtype, pd.PeriodDtype) or column.dtype.kind == "m":
        dtype: Any = kind.unit or column.dtype
        periods: Column = column.astype(dtype)
        return periods
    labels = column.to_numpy(object, na_value=np.nan)
    return pd.Series(labels, column.index, object, column.name, copy=False)
