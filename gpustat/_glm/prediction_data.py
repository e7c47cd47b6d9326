"""Reading the rows that `predict` is called for: new ones, or those that a model was fitted to."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._core import Array
from gpustat._glm.data import check_row_arguments, read_row_argument
from gpustat._glm.estimation import with_valid_aux
from gpustat._glm.family import Family
from gpustat._glm.predictor import PredictionData, Predictor
from gpustat._glm.rows import Rows
from gpustat._glm.stored_x import StoredX
from gpustat._glm.types import FloatArray, Index, IntArray, RowData
from gpustat._input import arguments, arrays, frames
from gpustat._input.sparse import is_sparse, is_sparse_column

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_CHECKED_ELEMENTS = 1 << 20  # suspect rows are made dense this many elements at a time


class TrainingRows(Protocol):
    """What predictions for the training rows need of a model. See `GLM`."""

    dtype: np.dtype[Any]
    _rows: Rows

    @property
    def _core(self) -> GLMCore: ...


class _NewX(NamedTuple):
    """What was read from the `new` argument."""

    x: arrays.Table
    row_labels: Index | None
    table: dict[str, Any] | None = None  # all the columns of `new`, if they are matched by name
    formula_offset: NDArray[Any] | None = None


def _refuse_invalid(
    values: NDArray[Any], name: str, positions: range | IntArray, columns: Sequence[str] = ()
) -> None:
    """Refuse NaN, infinities, negative trials or weights, and an exposure that is not positive."""
    is_valid = np.isfinite(values)
    if name in ("exposure", "trials", "weights"):
        is_valid &= values > 0 if name == "exposure" else values >= 0
    if not is_valid.all():
        first = tuple(np.argwhere(~is_valid)[0])
        column = f", column {columns[first[1]]!r}" if columns else ""
        value = "NaN" if np.isnan(values[first]) else f"{values[first]:g}"
        raise ValueError(f"{name} has {value} in row {positions[first[0]]}{column}")


def _check_row_data(family: Family, row_data: RowData, names: Collection[str], rows: Rows) -> None:
    """Check that the row data suits the family, and that the arrays in `names` are valid."""
    check_row_arguments(family, row_data)
    for name in names:
        _refuse_invalid(row_data[name], name, rows.positions)


def _refuse_invalid_x(new: _NewX, names: Sequence[str], positions: IntArray) -> None:
    """Refuse NaN and infinities in some rows of X."""
    step = max(_CHECKED_ELEMENTS // max(len(names), 1), 1)
    for start in range(0, len(positions), step):
        some = positions[start : start + step]
        values = new.x.take(some).to_dense()
        if new.table is not None:  # a column that came as it is has a missing value
            for row, column in np.argwhere(np.isnan(values))[:1]:
                if names[column] in new.table:
                    raise ValueError(
                        f"new has a missing value (NaN) in row {some[row]}, column "
                        f"{names[column]!r}"
                    )
        _refuse_invalid(values, "new", some, names)


def _read_matrix(new: Any, column_count: int) -> arrays.Table:
    """Read X by position. A vector is one column if the model has one, and otherwise one row."""
    is_kept = isinstance(new, Array) or is_sparse(new)
    values = new if is_kept else arrays.predictors(new, "new")
    if values.ndim < 2 and column_count in (1, math.prod(values.shape)):
        values = values.reshape(-1 if column_count else 1, column_count)
    if values.ndim != 2 or values.shape[1] != column_count:
        raise ValueError(
            f"new must have the model's {column_count} columns, without the intercept, but its "
            f"shape is {values.shape}"
        )
    if column_count > _core.GLM_MAX_COLUMNS and not is_sparse(values):
        from scipy.sparse import csr_array

        values = csr_array(np.asarray(values, np.float64))
    return arrays.table(values, name="new")


def _is_column(value: object) -> bool:
    is_sized = isinstance(value, Sized) and not isinstance(value, str)
    return is_sized and getattr(value, "ndim", 1) > 0


def _read_table(predictor: Predictor, new: object) -> _NewX:
    """Read X by the columns' names. A scalar in a dict is repeated for every row."""
    table = frames.columns(new, "new")
    count = max((len(value) for value in table.values() if _is_column(value)), default=1)
    table = {
        name: value if _is_column(value) else [arguments.scalar(value)] * count
        for name, value in table.items()
    }
    index = frames.row_index(new, *table.values())
    if predictor.design:
        coded, _ = predictor.design.new_columns(table, index, predictor.columns)
        return _NewX(coded.table, index, table, coded.offset)
    frame = frames.frame_of(predictor.columns, table, "new", index)
    count = len(frame)
    columns: list[tuple[object, Any]] = []
    column: Any
    for name, column in frame.items():
        if not is_sparse_column(column):
            # NaN among floats shows in the products, which saves reading the column twice.
            if not (isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub"):
                frames.refuse_missing(column.isna().to_frame(), "new")
            column = arrays.predictors(column if count else (), f"column {name!r} of new")
        columns.append((name, column))
    return _NewX(arrays.named_table(columns, count), index, table)


def _read_x(predictor: Predictor, new: Any) -> _NewX:
    new = frames.from_xarray(new)
    if arrays.is_data_array(new) and new.ndim == 1 and new.dims[0] in new.indexes:
        new = new.to_series()
    if arrays.is_pandas(new, "Series") and predictor.is_named and new.name not in predictor.columns:
        needed = predictor.design.columns if predictor.design else predictor.columns
        if new.name not in needed and set(needed) <= set(map(str, new.index)):
            new = {key: [value] for key, value in new.items()}  # it is one row of a frame
    is_table = isinstance(new, Mapping) or arrays.named_columns(new) is not None
    if predictor.design or (is_table and predictor.is_named):
        return _read_table(predictor, new)
    return _NewX(_read_matrix(new, len(predictor.columns)), arrays.row_labels(new))


def from_new(
    predictor: Predictor,
    new: object,
    row_arguments: Mapping[str, object],
    needed: Sequence[str],
    device_spec: str,
) -> PredictionData:
    """Read new rows.

    `needed` names the row data that this kind of prediction depends on. Whichever of those the
    model had must be in `row_arguments`, or in the column of `new` that it came from in training.
    """
    x, index, table, formula_offset = new_x = _read_x(predictor, new)
    rows, model_sources = Rows(x.rows, None, index), predictor.row_sources
    sources: dict[str, object] = {
        name: model_sources[name] for name in needed if name in model_sources
    }
    row_data = {}
    for name, source in (sources | dict(row_arguments)).items():
        if source is None or (isinstance(source, str) and source not in (table or {})):
            column = f"give new a column {source!r}, or " if source else ""
            raise ValueError(
                f"the model has {name}, so predictions need it: {column}pass {name}= (one "
                "number serves for all rows)"
            )
        values = table[source] if table and isinstance(source, str) else source
        row_data[name] = read_row_argument(rows, predictor.family, name, values)
    # offset= replaces the formula's offset, unless the model was given offset= as well.
    if formula_offset is not None and ("offset" in model_sources or "offset" not in row_arguments):
        row_data["offset"] = row_data.get("offset", 0) + formula_offset
    _check_row_data(predictor.family, row_data, row_data.keys(), rows)
    return PredictionData(
        rows,
        lambda start, stop: x if stop - start == x.rows else x.take(slice(start, stop)),
        row_data,
        device_spec,
        is_table=table is not None or index is not None,
        columns=table,
        check_rows=partial(_refuse_invalid_x, new_x, predictor.columns),
    )


def _stored_eta(family: Family, core: GLMCore, params: FloatArray) -> FloatArray:
    eta = core.rows("predictors", with_valid_aux(family, params[0]), None)
    return eta.reshape(1, -1, family.predictors)


def from_training(
    predictor: Predictor,
    model: TrainingRows,
    row_arguments: Mapping[str, object],
    device_spec: str,
) -> PredictionData:
    """Read a model's training rows, with `row_arguments` in place of the arrays that it holds."""
    core, rows = model._core, model._rows
    has_formula_offset = predictor.design and predictor.design.has_offset
    if has_formula_offset and "offset" in predictor.row_sources and "offset" in row_arguments:
        raise ValueError("the formula has an offset of its own, so offset= needs new=")
    row_data = {}
    for name in ("offset", "exposure", "trials", "weights"):
        if name in row_arguments:
            row_data[name] = read_row_argument(rows, predictor.family, name, row_arguments[name])
        elif (values := core.row_data(name)) is not None:
            row_data[name] = values
    # The model's arrays were checked when it was made. They may be invalid in rows of zero weight.
    _check_row_data(predictor.family, row_data, row_arguments.keys(), rows)
    x = StoredX(core, predictor.columns)
    data = PredictionData(rows, x.read, row_data, device_spec, x.dense_count)
    if row_arguments or model.dtype != np.float64:
        return data
    return replace(data, stored_eta=partial(_stored_eta, predictor.family, core))
