"""Reading the arrays and tables that users pass in. Data that is already numeric is not copied."""

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote
from gpustat._core import Array
from gpustat._input import libraries, limits, sparse
from gpustat._input.terms import RowSelection, Term

if TYPE_CHECKING:
    import pandas as pd


def is_pandas(obj: object, *type_names: str) -> bool:
    """Say whether `obj` has one of the named pandas types, without importing pandas."""
    return libraries.is_instance(obj, "pandas", *type_names)


def pandas_index(obj: object) -> Any:
    """Give the index of a pandas Series or DataFrame, or None for anything else."""
    return getattr(obj, "index", None) if is_pandas(obj, "Series", "DataFrame") else None


def is_xarray(obj: object, *type_names: str) -> bool:
    """Say whether `obj` has one of the named xarray types: by default, DataArray or Dataset."""
    return libraries.is_instance(obj, "xarray", *type_names or ("DataArray", "Dataset"))


def is_data_array(obj: object) -> TypeGuard[Any]:
    """Say whether `obj` is an xarray DataArray, without importing xarray."""
    return is_xarray(obj, "DataArray")


def row_labels(obj: object) -> Any:
    """Give a pandas object's index, or the coordinates of a DataArray's first axis, or None."""
    return obj.indexes.get(obj.dims[0]) if is_data_array(obj) and obj.ndim else pandas_index(obj)


def is_default_index(index: "pd.Index[Any]") -> bool:
    """Say whether a pandas index is 0, 1, 2, ..., as the default index is."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def has_positions(column: "pd.Series[Any]") -> bool:
    """Say, without reading it, whether a column's index is known to be the default one."""
    index = column.index
    return (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)


def has_nan(values: Any) -> bool:
    """Say whether an array of real numbers has a NaN, with no temporary array."""
    if values.dtype.kind != "f":
        return False
    with np.errstate(invalid="ignore"):
        return bool(np.isnan(values.min(initial=0)))


def no_rows(count: int) -> NDArray[np.bool_]:
    """Give a mask that marks no row. It takes no memory, and `marks_any` does not read it."""
    return np.ndarray(count, np.bool_, b"\0", strides=0)


def marks_any(mask: NDArray[np.bool_]) -> bool:
    """Say whether a mask marks some row."""
    return bool((mask if mask.strides[0] else mask[:1]).any())


def _from_objects(values: NDArray[Any], name: str) -> NDArray[Any]:
    """Convert an array of Python objects to int64 if all are integers, and else to float64."""
    if values.ndim == 0 and isinstance(values.item(), Collection):
        raise TypeError(
            f"{name} must hold real numbers, in an array or a table, not be a "
            f"{type(values.item()).__name__}"
        )
    if all(isinstance(v, numbers.Integral) and abs(int(v)) < 2**63 for v in values.flat):
        return values.astype(np.int64)
    pandas_na = libraries.pandas_na()
    converted = values.copy()
    for position, value in np.ndenumerate(values):
        if value is None or value is pandas_na:
            converted[position] = np.nan
        elif isinstance(value, complex) or not isinstance(value, numbers.Number | np.bool_):
            where = ", column ".join(map(str, position))
            raise TypeError(
                f"{name} must hold real numbers, but has {value!r}"
                + (f" in row {where}" if 1 <= len(position) <= 2 else "")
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
            obj = [real_numbers(row, name) for row in obj]  # NumPy would drop their masks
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


def min_and_max(values: NDArray[Any] | Array) -> tuple[float, float]:
    """Give the minimum and the maximum. A broadcast axis, whose stride is 0, is read only once."""
    distinct: Any = values[(*(slice(None if stride else 1) for stride in values.strides), ...)]
    return distinct.min().item(), distinct.max().item()


def contiguous(values: NDArray[Any]) -> NDArray[Any]:
    """Give an aligned array in C order, as the core needs. Dask may send unaligned ones."""
    return np.require(values, requirements=["C", "A"])


def check_labels(obj: object, name: str, index: "pd.Index[Any] | None") -> None:
    """Refuse a pandas or xarray object whose rows' labels are not `index`."""
    obj_index = row_labels(obj)
    if obj_index is not None and not obj_index.equals(index):
        kind = "different coordinates" if is_data_array(obj) else "a different pandas index"
        raise ValueError(
            f"{name} has {kind} from the other data, so their rows may not match; reindex it, or "
            "pass its to_numpy() to match rows by position"
        )


@dataclass(frozen=True)
class Table:
    """A design matrix, as the core reads it: dense columns, and terms that hold the others."""

    # The dense columns, in order: a device's matrix, flattened by rows, or host columns.
    data: Array | tuple[NDArray[Any], ...]
    rows: int
    names: tuple[str, ...]  # of all the columns
    is_named: bool  # whether the names are the user's, and not x1, x2, ...
    dtype: np.dtype[Any]  # the widest floating type among the columns; integers count as float64
    picks: NDArray[np.int64] | None = None  # the rows of the host columns to use, if not all
    terms: tuple[Term, ...] = ()  # they have just the rows in use, whatever `picks` is

    @classmethod
    def from_columns(
        cls,
        names: Sequence[str],
        columns: Mapping[int, Any],
        rows: int,
        dtype: np.dtype[Any],
        terms: Sequence[Term] = (),
    ) -> Self:
        """Make a named table. `columns` has arrays, or pandas' sparse columns, by position."""
        dense = {key: column for key, column in columns.items() if isinstance(column, np.ndarray)}
        if positions := [key for key in columns if key not in dense]:
            matrix = sparse.from_columns([columns[key] for key in positions], rows)
            filled, rest = sparse.split(matrix, np.array(positions, np.int64), len(dense))
            dense, terms = dense | filled, [*terms, *rest]
        limits.check_columns(len(dense))
        data = tuple(dense[key] for key in sorted(dense))
        return cls(data, rows, tuple(names), True, dtype, None, tuple(terms))

    @property
    def dense_positions(self) -> NDArray[np.intp]:
        """The positions of the dense columns among all the columns."""
        is_dense = np.ones(len(self.names), bool)
        for term in self.terms:
            is_dense[term.columns] = False
        return np.flatnonzero(is_dense)

    @property
    def boolean_names(self) -> tuple[str, ...]:
        """The names of the dense columns that hold booleans."""
        pairs = zip(
            self.dense_positions, self.data if isinstance(self.data, tuple) else (), strict=False
        )
        return tuple(self.names[k] for k, column in pairs if column.dtype.kind == "b")

    def stored_bytes(self, itemsize: int) -> int:
        """Give the size of X if each value takes `itemsize` bytes, and each code or index 4."""
        dense = len(self.dense_positions) * self.rows * itemsize
        return dense + sum(term.stored_bytes(itemsize) for term in self.terms)

    def take(self, rows: RowSelection) -> Self:
        """Give some of the rows. Host columns are not copied: the core picks from them."""
        count = len(range(self.rows)[rows] if isinstance(rows, slice) else rows)
        taken = replace(self, rows=count, terms=tuple(term.take(rows) for term in self.terms))
        if isinstance(self.data, Array):
            return replace(taken, data=self.data.reshape(self.rows, len(self.names))[rows].ravel())
        if self.picks is not None:
            return replace(taken, picks=self.picks[rows])
        if isinstance(rows, slice):
            return replace(taken, data=tuple(column[rows] for column in self.data))
        return replace(taken, picks=np.require(rows, np.int64, ["C", "A"]))

    def dense_part(self) -> NDArray[np.float64]:
        """Give the dense columns as a matrix on the host."""
        if isinstance(self.data, Array):
            return self.data.numpy().reshape(self.rows, len(self.names)).astype(np.float64)
        matrix = np.empty((self.rows, len(self.data)), order="F")
        for position, column in enumerate(self.data):
            matrix[:, position] = column if self.picks is None else column[self.picks]
        return matrix

    def to_dense(self) -> NDArray[np.float64]:
        """Give all the columns as a matrix. With terms, `take` a few rows first."""
        if not self.terms:
            return self.dense_part()
        matrix = np.empty((self.rows, len(self.names)))
        matrix[:, self.dense_positions] = self.dense_part()
        for term in self.terms:
            matrix[:, term.columns] = term.matrix().toarray()
        return matrix


def _floating_type(dtypes: Iterable[np.dtype[Any]]) -> np.dtype[Any]:
    """Give the widest floating type, counting integers as float64 and ignoring booleans."""
    sizes = [dtype.itemsize if dtype.kind == "f" else 8 for dtype in dtypes if dtype.kind != "b"]
    return np.dtype(f"f{max(sizes, default=8)}")


def named_columns(obj: Any) -> list[tuple[object, Any]] | None:
    """List the names and columns of a data frame or a named series, or else give None."""
    if is_pandas(obj, "DataFrame"):
        return list(obj.items())
    if libraries.is_frame(obj):
        return [(name, obj[name]) for name in obj.columns]
    if libraries.is_series(obj) and getattr(obj, "name", None) not in (None, ""):
        return [(obj.name, obj)]
    return None


def predictors(obj: object, name: str) -> NDArray[Any]:
    """Read one or more columns of X as numbers, and refuse a categorical one."""
    # Numeric categories would convert without complaint, and be taken for quantities.
    if libraries.is_categorical(obj):
        raise TypeError(
            f"{name} is categorical; code it as dummy columns, as GLM.from_formula does"
        )
    return real_numbers(obj, name)


def named_table(named: Sequence[tuple[object, Any]], rows: int, argument: str = "X") -> Table:
    """Read X from its columns, each with a name."""
    columns = [
        column
        if sparse.is_sparse_column(column)
        else predictors(column, f"column {name!r} of {argument}")
        for name, column in named
    ]
    dtype = _floating_type(getattr(column.dtype, "subtype", column.dtype) for column in columns)
    return Table.from_columns(
        [str(name) for name, _ in named], dict(enumerate(columns)), rows, dtype
    )


def _numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j + 1}" for j in range(count))


def _sparse_table(obj: object, name: str) -> Table:
    matrix = sparse.from_scipy(obj, name)
    rows, count = matrix.shape
    dense, terms = sparse.split(matrix, np.arange(count, dtype=np.int64))
    dtype = np.dtype(f"f{min(_floating_type([matrix.dtype]).itemsize, 8)}")
    columns = tuple(real_numbers(column, name) for column in dense.values())
    return Table(columns, rows, _numbered_names(count), False, dtype, None, tuple(terms))


def leading_lengths(obj: object) -> tuple[int, ...]:
    """Give an object's shape, or the first two lengths of a nested list, without converting it."""
    if isinstance(obj, list | tuple):
        first: Any = obj[0] if obj else None
        is_nested = isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0
        return (len(obj), len(first)) if is_nested else (len(obj),)
    shape = getattr(obj, "shape", ())
    return shape if isinstance(shape, tuple) else ()


def check_width(obj: Any, max_columns: int | None = None) -> None:
    """Refuse too many columns, before any is read. The default limit is a GLM's."""
    if len(shape := leading_lengths(obj)) != 2:
        return
    if max_columns is None:
        max_columns = _core.GLM_MAX_COLUMNS
        is_compact = sparse.is_sparse(obj)
        if shape[1] > max_columns and is_pandas(obj, "DataFrame"):
            dtypes = obj.iloc[:0, : max_columns + 1].dtypes
            is_compact = any(is_pandas(dtype, "SparseDtype") for dtype in dtypes)
        max_columns = limits.MAX_TERM_COLUMNS if is_compact else max_columns
    limits.check_columns(shape[1], max_columns)


def table(obj: Any, max_columns: int | None = None, name: str = "X") -> Table:
    """Read X: a dense or sparse matrix, a single column, a data frame of numbers or an Array."""
    check_width(obj, max_columns)
    if sparse.is_sparse(obj):
        return _sparse_table(obj, name)
    if (named := named_columns(obj)) is not None:
        return named_table(named, len(obj), name)

    values = obj if isinstance(obj, Array) else predictors(obj, name)
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} must have rows and columns, but its shape is {values.shape}")
    count = values.shape[1] if values.ndim == 2 else 1
    check_width(values, max_columns)
    data = (
        values.ravel()  # in C order
        if isinstance(values, Array)
        else (tuple(values.T) if values.ndim == 2 else (values,))
    )
    return Table(data, len(values), _numbered_names(count), False, _floating_type([values.dtype]))


def parameters(obj: Any, names: Sequence[str], argument: str = "params") -> NDArray[Any]:
    """Read one parameter vector, or a matrix with one in each row.

    If the values are labelled with the model's `names`, they are put in the order of `names`.
    `argument` names `obj` in messages.
    """
    values = real_numbers(obj, argument)
    if isinstance(obj, np.ndarray | list | tuple):
        return values
    last_axis = obj.index if is_pandas(obj, "Series") else getattr(obj, "columns", [])
    if is_data_array(obj) and obj.ndim:
        last_axis = obj.indexes.get(obj.dims[-1], [])
    user_names = [str(label) for label in last_axis]
    if sorted(user_names) == sorted(names):
        position_of = {name: position for position, name in enumerate(user_names)}
        return values[..., [position_of[name] for name in names]]
    # Other labels are ignored, unless one is a parameter's name in another parameter's position.
    known = set(names)
    if any(
        label in known and label != name for label, name in zip(user_names, names, strict=False)
    ):
        raise ValueError(
            f"{argument} is labelled {quote(user_names)}, but the model has {quote(names)}"
        )
    return values
