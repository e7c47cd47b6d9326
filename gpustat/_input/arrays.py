"""Reading the arrays and tables that users pass in. Data that is already numeric is not copied."""

import numbers
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote
from gpustat._core import Array
from gpustat._input import limits


def is_pandas(obj: object, *types: str) -> bool:
    """Say whether `obj` is of one of pandas' types, without importing pandas."""
    pandas = sys.modules.get("pandas")  # another thread may be halfway through importing it
    return isinstance(obj, tuple(getattr(pandas, name, ()) for name in types))


def labels(obj: object) -> Any:
    """Give the index of a pandas object, or None for anything else."""
    return getattr(obj, "index", None) if is_pandas(obj, "Series", "DataFrame") else None


def is_xarray(obj: object, *types: str) -> bool:
    """Say whether `obj` is of one of xarray's types, which by default are DataArray and Dataset."""
    xarray = sys.modules.get("xarray")
    return isinstance(obj, tuple(getattr(xarray, t, ()) for t in types or ("DataArray", "Dataset")))


def is_data_array(obj: object) -> TypeGuard[Any]:
    """Say whether `obj` is an xarray DataArray, without importing xarray."""
    return is_xarray(obj, "DataArray")


def row_labels(obj: object) -> Any:
    """Give a pandas object's index, or the coordinates of a DataArray's first axis, or None."""
    return obj.indexes.get(obj.dims[0]) if is_data_array(obj) and obj.ndim else labels(obj)


def counts_rows(index: Any) -> bool:
    """Say whether a pandas index only counts from 0, as it does by default."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _from_objects(values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.ndim == 0 and isinstance(values.item(), Collection):
        raise TypeError(
            f"{name} must hold real numbers, in an array or a table, not be a "
            f"{type(values.item()).__name__}"
        )
    if all(isinstance(v, numbers.Integral) and abs(int(v)) < 2**63 for v in values.flat):
        return values.astype(np.int64)
    missing = getattr(sys.modules.get("pandas"), "NA", None)
    converted = values.copy()
    for place, value in np.ndenumerate(values):
        if value is None or value is missing:
            converted[place] = np.nan
        elif isinstance(value, complex) or not isinstance(value, numbers.Number | np.bool_):
            where = ", column ".join(map(str, place))
            raise TypeError(
                f"{name} must hold real numbers, but has {value!r}"
                + (f" in row {where}" if 1 <= len(place) <= 2 else "")
            )
    return converted.astype(np.float64)


def real_numbers(obj: object, name: str) -> NDArray[Any]:
    """Give `obj` as a NumPy array of floats, integers or booleans. Missing values become NaN."""
    if type(obj) is np.ndarray:
        values = obj
    elif hasattr(obj, "toarray"):
        raise TypeError(f"{name} is sparse; pass a dense array, from its toarray()")
    elif isinstance(obj, np.ma.MaskedArray) and np.ma.is_masked(obj):
        values = np.where(obj.mask, np.nan, obj.data)
    else:
        if isinstance(obj, list | tuple) and np.ma.MaskedArray in set(map(type, obj)):
            obj = [real_numbers(each, name) for each in obj]  # NumPy would drop their masks
        try:
            values = np.asarray(obj)
        except ValueError as error:
            raise ValueError(f"{name} is not a rectangular array: {error}") from None
    kind = values.dtype.kind
    if kind in "fiub":
        return values if values.itemsize <= 8 else values.astype(np.float64)
    if kind == "O":
        return _from_objects(values, name)
    advice = {
        "M": "; convert dates to numbers, such as seconds",
        "m": "; convert durations to numbers, such as seconds",
        "U": "; code text as 0 or 1",
    }
    raise TypeError(f"{name} must hold real numbers, not {values.dtype}{advice.get(kind, '')}")


def extremes(values: Any) -> tuple[Any, Any]:
    """Give the least and the greatest element, reading only once along an axis that repeats."""
    once = values[(*(slice(None if step else 1) for step in values.strides), ...)]
    return once.min().item(), once.max().item()


def packed(values: NDArray[Any]) -> NDArray[Any]:
    """Give an array in C order and aligned, as the core needs. One that Dask sent may not be."""
    return np.require(values, requirements=["C", "A"])


def check_labels(obj: object, name: str, index: Any) -> None:
    """Refuse a pandas or xarray object whose rows' labels are not `index`."""
    own = row_labels(obj)
    if own is not None and not own.equals(index):
        kind = "different coordinates" if is_data_array(obj) else "a different pandas index"
        raise ValueError(
            f"{name} has {kind} from the other data, so their rows may not match; reindex it, or "
            "pass its to_numpy() to match rows by position"
        )


@dataclass(frozen=True)
class Table:
    """A design matrix, as the core reads it."""

    data: Array | tuple[NDArray[Any], ...]
    rows: int
    names: tuple[str, ...]
    is_named: bool
    dtype: np.dtype[Any]
    picks: NDArray[np.int64] | None = None  # each row's place in host columns that have more


def _floating_type(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """Give the narrowest floating type that loses none of the columns' precision."""
    sizes = [dtype.itemsize if dtype.kind == "f" else 8 for dtype in dtypes if dtype.kind != "b"]
    return np.dtype(f"f{max(sizes, default=8)}")


def named_columns(obj: Any) -> list[tuple[object, Any]] | None:
    """List the columns of a table, or give None for anything else."""
    if is_pandas(obj, "DataFrame"):
        return list(obj.items())
    if hasattr(obj, "get_columns"):  # a Polars frame
        return [(column.name, column) for column in obj.get_columns()]
    if type(obj).__name__ == "Series" and obj.name not in (None, ""):
        return [(obj.name, obj)]
    return None


def predictors(obj: Any, name: str) -> NDArray[Any]:
    """Read columns of X."""
    # Numeric categories would convert without complaint, and be taken for quantities.
    if type(getattr(obj, "dtype", None)).__name__ in ("CategoricalDtype", "Categorical", "Enum"):
        raise TypeError(
            f"{name} is categorical; code it as dummy columns, as GLM.from_formula does"
        )
    return real_numbers(obj, name)


def named_table(named: Sequence[tuple[object, Any]], rows: int) -> Table:
    """Read X from its columns, each with a name."""
    columns = tuple(predictors(column, f"column {name!r} of X") for name, column in named)
    names = tuple(str(name) for name, _ in named)
    return Table(columns, rows, names, True, _floating_type(c.dtype for c in columns))


def leading_lengths(obj: Any) -> tuple[int, ...]:
    """Give an object's shape, or the first two lengths of a nested list, without converting it."""
    if isinstance(obj, list | tuple):
        first: Any = obj[0] if obj else None
        is_nested = isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0
        return (len(obj), len(first)) if is_nested else (len(obj),)
    shape = getattr(obj, "shape", ())
    return shape if isinstance(shape, tuple) else ()


def table(obj: Any, max_columns: int = _core.GLM_MAX_COLUMNS) -> Table:
    """Read X: a matrix, a single column, a data frame or an Array."""
    if len(shape := leading_lengths(obj)) == 2:
        limits.check_columns(shape[1], max_columns)
    if (named := named_columns(obj)) is not None:
        return named_table(named, len(obj))

    values = obj if isinstance(obj, Array) else predictors(obj, "X")
    if values.ndim not in (1, 2):
        raise ValueError(f"X must have rows and columns, but its shape is {values.shape}")
    count = values.shape[1] if values.ndim == 2 else 1
    limits.check_columns(count, max_columns)
    data = (
        values.ravel()  # in C order
        if isinstance(values, Array)
        else (tuple(values.T) if values.ndim == 2 else (values,))
    )
    names = tuple(f"x{j + 1}" for j in range(count))
    return Table(data, len(values), names, False, _floating_type([values.dtype]))


def parameters(obj: Any, names: Sequence[str], what: str = "params") -> NDArray[Any]:
    """Read one parameter vector, or a row for each of several. Labels are matched to `names`."""
    values = real_numbers(obj, what)
    if isinstance(obj, np.ndarray | list | tuple):
        return values
    labelled = obj.index if is_pandas(obj, "Series") else getattr(obj, "columns", [])
    if is_data_array(obj) and obj.ndim:
        labelled = obj.indexes.get(obj.dims[-1], [])
    given = [str(label) for label in labelled]
    if sorted(given) == sorted(names):
        position = {name: at for at, name in enumerate(given)}
        return values[..., [position[name] for name in names]]
    known = set(names)
    if any(label in known and label != name for label, name in zip(given, names, strict=False)):
        raise ValueError(f"{what} is labelled {quote(given)}, but the model has {quote(names)}")
    return values
