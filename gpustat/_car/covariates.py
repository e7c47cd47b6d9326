"""Reading a CAR model's X, and finding its row for each cell."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core, _inputs, _limits, _names
from gpustat._car import joins
from gpustat._car.joins import Rows
from gpustat._car.layout import Layout
from gpustat._car.structures import Structure
from gpustat._core import Array

_BY_POSITION = "or pass its to_numpy() to match rows by position"


def _columns(
    x: Any, shape: tuple[int, ...], full: tuple[int, ...]
) -> tuple[NDArray[Any], list[str]]:
    """Give X with a row for each of y's values. It may have y's shape, or that and an axis more."""
    if _inputs.named_columns(x) is None and _inputs.labels(x) is None:
        x = _inputs.predictors(x.numpy() if isinstance(x, Array) else x, "X")
        size = math.prod(shape)
        for lead in (shape, full):
            if x.shape[: len(lead)] == lead and x.ndim <= len(lead) + 1 and math.prod(lead) == size:
                x = x.reshape(size, x.size // size)
                break
        if x.ndim not in (1, 2) or len(x) != size:
            raise ValueError(
                f"X has shape {x.shape}, but needs a row for each of y's {size:,} values, or y's "
                f"shape {shape} and then an axis for the columns"
            )
    table = _inputs.table(x, _core.CAR_MOST_COLUMNS)
    values = np.array(table.data, np.float64).reshape(len(table.names), table.rows).T
    if twice := _names.repeated(table.names):
        raise ValueError(f"X has more than one column named {_names.quote(twice)}")
    return values, list(table.names)


def _axes_of_y(y: Any, layout: Layout, structures: Sequence[Structure]) -> list[joins.Axis]:
    """Give the axes with y's labels, if X can be joined to those."""
    if layout.form == "array" and not _inputs.is_pandas(y, "DataFrame"):
        return []
    along = joins.axes(len(layout.labels), structures) or []
    return [replace(axis, known=own) for axis, own in zip(along, layout.labels, strict=False)]


def _is_wide(x: Any, shape: tuple[int, ...]) -> bool:
    """Say whether X is one covariate, in a frame that is laid out as y is."""
    return _inputs.is_pandas(x, "DataFrame") and x.shape == shape and shape[1] > 1


def check_count(x: Any, shape: tuple[int, ...]) -> None:
    """Refuse too many columns, going by the shapes of X and y alone."""
    own = _inputs.leading_lengths(x)
    is_table = _inputs.labels(x) is not None and not _is_wide(x, shape)
    if len(own) > 1 and (is_table or math.prod(own[:-1]) == math.prod(shape)):
        _limits.check_columns(own[-1], _core.CAR_MOST_COLUMNS)


def read(
    x: Any, y: Any, rows: Rows | None, layout: Layout, structures: Sequence[Structure]
) -> tuple[NDArray[Any], Rows | None, list[str]]:
    """Give X's rows, which of them each cell has, and the columns' names. `rows` are y's."""
    shape, along = np.shape(y), _axes_of_y(y, layout, structures)
    if _is_wide(x, shape):
        is_same = not along or (x.index.equals(y.index) and x.columns.equals(y.columns))
        values = _inputs.real_numbers(x, "X").reshape(-1, 1)
        return values, rows if is_same else joins.wide(x, along, "X")[0], ["x1"]
    values, names = _columns(x, shape, sum((each.shape for each in structures), ()))
    index = _inputs.labels(x)
    if index is not None and along and (len(along) == 1 or index.nlevels == len(along)):
        return values, joins.long(index, along, "X")[0], names
    if len(values) != math.prod(shape):
        raise ValueError(f"X has {len(values):,} rows, but y has {math.prod(shape):,} values")
    if _inputs.is_pandas(y, "Series"):
        _inputs.check_labels(x, "X", y.index)
    elif index is not None and along and index.nlevels > 1:
        raise ValueError(
            f"X's index has {index.nlevels} levels, but y has {len(along)} axes; give it a level "
            f"for each, {_BY_POSITION}"
        )
    elif index is not None and rows is None:
        joins.check_position(index, structures, "X", f"give y the same index, {_BY_POSITION}")
    return values, rows, names
