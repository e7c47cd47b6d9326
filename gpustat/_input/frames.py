"""Bringing tables of any kind to pandas, for what needs labels or categories."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._base.names import quote, repeated
from gpustat._input.arrays import check_labels, is_data_array, named_columns, row_labels

if TYPE_CHECKING:
    import pandas as pd


def columns(data: Any, name: str) -> dict[str, Any]:
    """Give the columns of a frame, a dict or a record array by name. Nothing is converted."""
    if (pairs := named_columns(data)) is None:
        if isinstance(data, Mapping):
            pairs = list(data.items())
        elif fields := getattr(getattr(data, "dtype", None), "names", None):
            pairs = [(field, data[field]) for field in fields]
        else:
            raise TypeError(
                f"{name} must be a pandas or Polars frame or a dict of columns, not "
                f"{'a Dask ' * hasattr(data, '__dask_graph__')}{type(data).__name__}"
            )
    if twice := repeated(str(key) for key, _ in pairs):
        raise ValueError(f"{name} has more than one column named {quote(twice)}")
    return {str(key): column for key, column in pairs}


def _from_polars(column: Any) -> Any:
    import pandas as pd

    kind = type(column.dtype).__name__
    if kind == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list(), ordered=True)
    if kind == "Categorical":
        return pd.Categorical(column.to_list())
    if column.null_count() and (kind == "Boolean" or column.dtype.is_integer()):
        return pd.array(column.to_list(), dtype="boolean" if kind == "Boolean" else "Int64")
    if kind == "Date":
        return np.array(column.to_list(), object)
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(zone)
    return column.to_numpy()


def series(obj: Any, name: str) -> "pd.Series[Any]":
    """Give one value per row, of any type, indexed by position."""
    import pandas as pd

    if (named := named_columns(obj)) is not None and len(named) == 1:
        obj = named[0][1]
    if isinstance(obj, pd.Series):
        return obj.reset_index(drop=True)
    if type(obj).__module__.startswith("polars") and hasattr(obj, "null_count"):
        obj = _from_polars(obj) if named is None or len(named) == 1 else obj.to_numpy()
    elif isinstance(obj, np.ma.MaskedArray):
        obj = obj.tolist()
    if not isinstance(obj, pd.api.extensions.ExtensionArray | pd.Index):
        values = np.array(obj, object) if isinstance(obj, list | tuple) else np.asarray(obj)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim != 1:
            raise ValueError(f"{name} must have one dimension, but its shape is {values.shape}")
        obj = values.astype("f4" if values.dtype == "f2" else values.dtype.newbyteorder("="))
    return pd.Series(obj).infer_objects()


def require(wanted: Any, present: Mapping[str, Any], name: str) -> None:
    """Refuse a table that lacks any of the columns."""
    if absent := [each for each in wanted if each not in present]:
        raise ValueError(f"{name} has no column {quote(absent)}; it has {quote(present, 20)}")


def _check_coordinates(arrays: Sequence[Any]) -> None:
    """Refuse DataArrays that differ in a coordinate of their rows, which need not be an index."""
    seen: dict[Any, Any] = {}
    for array in arrays:
        for name, coordinate in array.coords.items():
            own = coordinate.variable
            if own.dims == array.dims[:1] and not seen.setdefault(name, own).equals(own):
                raise ValueError(
                    f"the xarray objects differ in the coordinate {name!r}, so their rows may not "
                    "match; sort them all by it"
                )


def index(*objects: object) -> Any:
    """Give the row labels of the first object that has any, or None."""
    dimensions = {obj.dims[0] for obj in objects if is_data_array(obj) and obj.ndim}
    if len(dimensions) > 1:
        names = quote(sorted(dimensions, key=str))
        raise ValueError(
            f"the xarray objects have different first dimensions, {names}, so their rows may not "
            "match; transpose or rename them so that the rows come first"
        )
    _check_coordinates([obj for obj in objects if is_data_array(obj) and obj.ndim])
    return next((own for own in map(row_labels, objects) if own is not None), None)


def frame_of(
    wanted: Sequence[str], table: Mapping[str, Any], name: str, index: Any
) -> "pd.DataFrame":
    """Take some of a table's columns, under the labels `index`. Any with labels must have those."""
    import pandas as pd

    require(wanted, table, name)
    found = {key: series(table[key], f"column {key!r}") for key in wanted}
    lengths = {key: len(column) for key, column in found.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of {name} differ in length: {lengths}")
    for key in wanted if index is not None else ():
        check_labels(table[key], f"column {key!r}", index)
    rows = next(iter(lengths.values())) if lengths else len(next(iter(table.values()), ()))
    frame = pd.DataFrame(found, index=pd.RangeIndex(rows), copy=False)
    if index is not None and len(index) == rows:
        frame.index = index
    return frame


def refuse_gaps(gaps: "pd.DataFrame", name: str, advice: str = "") -> None:
    """Name the first cell that is marked as missing, if there is one."""
    marks = gaps.to_numpy(bool)
    if marks.any():
        row, column = divmod(int(marks.argmax()), marks.shape[1])
        raise ValueError(
            f"{name} has a missing value (NaN) in row {row}, column "
            f"{gaps.columns[column]!r}{advice}"
        )


def from_xarray(obj: Any) -> Any:
    """Give a matrix whose columns have coordinates as a frame, and anything else as it is."""
    if not (is_data_array(obj) and obj.ndim == 2 and obj.dims[1] in obj.indexes):
        return obj
    import pandas as pd

    return pd.DataFrame(obj.values, row_labels(obj), obj.indexes[obj.dims[1]], copy=False)
