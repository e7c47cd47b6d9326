"""Converting users' tables and columns to pandas, for work that needs labels or categories."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.names import quote, repeated
from gpustat._input import libraries
from gpustat._input.arrays import check_labels, is_data_array, is_pandas, named_columns, row_labels

if TYPE_CHECKING:
    import narwhals as nw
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
    if duplicates := repeated(str(key) for key, _ in pairs):
        raise ValueError(f"{name} has more than one column named {quote(duplicates)}")
    return {str(key): column for key, column in pairs}


def _polars_categorical(column: "nw.Series[Any]") -> object:
    """Convert an Enum, or have Polars code text or a Categorical, whose levels are then sorted."""
    import narwhals as nw
    import pandas as pd

    if isinstance(dtype := column.dtype, nw.Enum):
        categories, coded = list(dtype.categories), column
    else:
        categories = column.unique().drop_nulls().cast(nw.String).sort().to_list()
        coded = column.cast(nw.Enum(categories or [""]))  # an Enum needs a category
    physical = nw.from_native(coded.to_native().to_physical(), series_only=True)
    row_codes = physical.cast(nw.Int32).fill_null(-1).to_numpy()
    index: Any = pd.Index(categories)
    return pd.Categorical.from_codes(row_codes, index, isinstance(dtype, nw.Enum))


def is_polars_text(obj: object) -> bool:
    """Say whether `obj` is a Polars series of strings."""
    if (column := libraries.polars_column(obj)) is None:
        return False
    import narwhals as nw

    return column.dtype == nw.String


def is_factor(column: Any) -> bool:
    """Say whether a column of a frame is categorical or holds text."""
    if not is_pandas(column, "Series"):
        return libraries.is_categorical(column) or is_polars_text(column)
    if column.dtype.kind not in "OU":
        return False
    import pandas as pd

    is_coded = libraries.is_arrow_dictionary(column.dtype) or libraries.is_categorical(column)
    return is_coded or pd.api.types.infer_dtype(column) == "string"


def _converted_for_pandas(column: "nw.Series[Any]") -> object:
    """Give an array from which pandas makes a series of the same type, with the same nulls.

    Polars' own ``to_pandas`` needs pyarrow, and turns integers with nulls into floats.
    """
    import narwhals as nw
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, nw.Enum) or dtype == nw.Categorical:
        return _polars_categorical(column)
    if column.null_count() and (dtype == nw.Boolean or dtype.is_integer()):
        is_null = column.is_null().to_numpy()
        if dtype == nw.Boolean:
            return pd.arrays.BooleanArray(column.fill_null(False).to_numpy(), is_null)
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), is_null)
    if dtype == nw.Date:
        return np.array(column.to_list(), object)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(column.to_numpy(), tz="UTC").tz_convert(dtype.time_zone)
    return column.to_numpy()


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """Give a view through which a function in a formula cannot change the user's data."""
    view = values.view()
    view.flags.writeable = False
    return view


def series(obj: Any, name: str, is_labels: bool = False) -> "pd.Series[Any]":
    """Convert one column, of any library and type, to a pandas series with the default index.

    With `is_labels`, Polars' text becomes a categorical, which needs no Python object for each row.
    """
    import pandas as pd

    if not isinstance(obj, pd.Series) and len(named := named_columns(obj) or []) == 1:
        obj = named[0][1]
    if isinstance(obj, pd.Series):
        return obj.reset_index(drop=True)
    if (column := libraries.polars_column(obj)) is not None:
        is_coded = is_labels and is_polars_text(obj)
        obj = _polars_categorical(column) if is_coded else _converted_for_pandas(column)
    elif isinstance(obj, np.ma.MaskedArray):
        obj = obj.tolist()
    if not isinstance(obj, pd.api.extensions.ExtensionArray | pd.Index):
        values = np.array(obj, object) if isinstance(obj, list | tuple) else np.asarray(obj)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim != 1:
            raise ValueError(f"{name} must have one dimension, but its shape is {values.shape}")
        # pandas cannot index by float16, or work in a foreign byte order.
        dtype = np.dtype("f4") if values.dtype == "f2" else values.dtype.newbyteorder("=")
        if dtype.kind in "fiub":
            return pd.Series(_read_only(values.astype(dtype, copy=False)), copy=False)
        obj = values.astype(dtype)
    return pd.Series(obj).infer_objects()


def require_columns(wanted: Iterable[str], present: Collection[str], name: str) -> None:
    """Refuse a table that lacks any of the `wanted` columns."""
    if absent := [column for column in wanted if column not in present]:
        raise ValueError(f"{name} has no column {quote(absent)}; it has {quote(present, 20)}")


def _check_coordinates(arrays: Sequence[Any]) -> None:
    """Refuse DataArrays that differ in any coordinate of their rows, indexed or not."""
    first_seen: dict[object, Any] = {}
    for array in arrays:
        for name, coordinate in array.coords.items():
            values = coordinate.variable
            if values.dims == array.dims[:1] and not first_seen.setdefault(name, values).equals(
                values
            ):
                raise ValueError(
                    f"the xarray objects differ in the coordinate {name!r}, so their rows may not "
                    "match; sort them all by it"
                )


def row_index(*objects: object) -> Any:
    """Give the row labels of the first object that has any, or None.

    DataArrays whose rows differ in dimension or in coordinates are refused.
    """
    data_arrays = [obj for obj in objects if is_data_array(obj) and obj.ndim]
    dimensions = {obj.dims[0] for obj in data_arrays}
    if len(dimensions) > 1:
        names = quote(sorted(dimensions, key=str))
        raise ValueError(
            f"the xarray objects have different first dimensions, {names}, so their rows may not "
            "match; transpose or rename them so that the rows come first"
        )
    _check_coordinates(data_arrays)
    return next((labels for labels in map(row_labels, objects) if labels is not None), None)


def frame_of(
    wanted: Sequence[str],
    table: Mapping[str, Any],
    name: str,
    index: "pd.Index[Any] | None",
    label_columns: Collection[str] = (),
) -> "pd.DataFrame":
    """Make a frame of the `wanted` columns of a table, with the row labels `index`.

    A column that has row labels of its own must match `index`. `name` is the table's name in
    messages. For `label_columns`, see `is_labels` in `series`.
    """
    import pandas as pd

    require_columns(wanted, table, name)

    def converted(key: str, column: Any) -> Any:
        dtype = column.dtype if isinstance(column, pd.Series) else None
        if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
            return _read_only(column.to_numpy())  # which pandas takes faster than a series
        return series(column, f"column {key!r}", key in label_columns)

    selected = {key: converted(key, table[key]) for key in wanted}
    lengths = {key: len(column) for key, column in selected.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of {name} differ in length: {lengths}")
    for key in wanted if index is not None else ():
        check_labels(table[key], f"column {key!r}", index)
    any_column = next(iter(table.values()), () if index is None else index)
    rows = next(iter(lengths.values())) if lengths else len(any_column)
    frame = pd.DataFrame(selected, index=pd.RangeIndex(rows), copy=False)
    if index is not None and len(index) == rows:
        frame.index = index
    return frame


def refuse_missing(is_missing: "pd.DataFrame", name: str, advice: str = "") -> None:
    """Raise an error that names the first missing cell, if there is one."""
    mask = is_missing.to_numpy(bool)
    if mask.any():
        row, column = divmod(int(mask.argmax()), mask.shape[1])
        raise ValueError(
            f"{name} has a missing value (NaN) in row {row}, column "
            f"{is_missing.columns[column]!r}{advice}"
        )


def from_xarray(obj: Any) -> Any:
    """Convert a 2-d DataArray with labelled columns to a frame. Leave anything else as it is."""
    if not (is_data_array(obj) and obj.ndim == 2 and obj.dims[1] in obj.indexes):
        return obj
    import pandas as pd

    return pd.DataFrame(obj.values, row_labels(obj), obj.indexes[obj.dims[1]], copy=False)
