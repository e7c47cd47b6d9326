"""Reading a CAR model's X, and finding its row for each cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote, repeated
from gpustat._car import joins, xarrays
from gpustat._car.joins import Rows
from gpustat._car.layout import Layout
from gpustat._car.structures import Structure
from gpustat._core import Array
from gpustat._graph.labels import Label
from gpustat._input import arrays, limits

_BY_POSITION = "or pass its to_numpy() to match rows by position"
ADVICE_TO_LABEL_Y = f"give y the same labels, {_BY_POSITION}"

# X as a matrix, the row of that matrix for each cell, and the names of its columns.
Covariates = tuple[NDArray[Any], Rows | None, list[str]]


@dataclass(frozen=True)
class Response:
    """The y that X must be aligned with."""

    original: Any  # as the user passed it: an array, or a pandas or xarray object
    y: Any  # `original`, as pandas if it is an xarray object that is joined by its labels
    shape: tuple[int, ...]
    rows: Rows | None  # each cell's position among y's values, or None if they are in order
    layout: Layout
    structures: Sequence[Structure]

    @property
    def axes(self) -> list[joins.Axis]:
        """The axes of y with their labels, or none if y has no labels and no axis names."""
        if not any(entry is not None for entry in (*self.layout.labels, *self.layout.titles)):
            return []
        axes = joins.table_axes(len(self.layout.labels), self.structures) or []
        return [
            replace(axis, y_labels=labels)
            for axis, labels in zip(axes, self.layout.labels, strict=False)
        ]


def _as_matrix(
    x: Any, shape: tuple[int, ...], structures_shape: tuple[int, ...]
) -> tuple[NDArray[Any], list[str]]:
    """Return X with a row for each value of y, and the names of its columns.

    The leading axes of an unlabelled X may have either y's shape or that of the structures.
    """
    if arrays.named_columns(x) is None and arrays.pandas_index(x) is None:
        x = arrays.predictors(x.numpy() if isinstance(x, Array) else x, "X")
        size = math.prod(shape)
        for leading in (shape, structures_shape):
            if (
                x.shape[: len(leading)] == leading
                and x.ndim <= len(leading) + 1
                and math.prod(leading) == size
            ):
                x = x.reshape(size, x.size // size)
                break
        if x.ndim not in (1, 2) or len(x) != size:
            raise ValueError(
                f"X has shape {x.shape}, but needs a row for each of y's {size:,} values, or y's "
                f"shape {shape} and then an axis for the columns"
            )
    table = arrays.table(x, _core.CAR_MAX_COLUMNS)
    values = table.to_dense()
    if repeated_names := repeated(table.names):
        raise ValueError(f"X has more than one column named {quote(repeated_names)}")
    return values, list(table.names)


def _is_wide(x: Any, shape: tuple[int, ...]) -> bool:
    """Say whether X is one covariate, in a frame that is laid out as y is."""
    return arrays.is_pandas(x, "DataFrame") and x.shape == shape and shape[1] > 1


def check_count(x: Any, shape: tuple[int, ...]) -> None:
    """Refuse an X with too many columns, from the shapes of X and y, before anything is copied."""
    x_shape = arrays.leading_lengths(x)
    is_table = arrays.pandas_index(x) is not None and not _is_wide(x, shape)
    if len(x_shape) > 1 and (is_table or math.prod(x_shape[:-1]) == math.prod(shape)):
        limits.check_columns(x_shape[-1], _core.CAR_MAX_COLUMNS)


def order_levels(level_names: Sequence[Label], axis_names: Sequence[Label]) -> list[int]:
    """Return the level of X's index for each axis of y, matching by name and then by order."""
    levels, axes = list(level_names), list(axis_names)
    matched = [
        levels.index(name)
        if name is not None and levels.count(name) == axes.count(name) == 1
        else None
        for name in axes
    ]
    unmatched = (level for level in range(len(levels)) if level not in matched)
    return [next(unmatched) if level is None else level for level in matched]


def _joined_axes(response: Response) -> list[joins.Axis]:
    """Return the axes on which to join a pandas X. A graph's ids apply only if y has labels."""
    axes = [replace(axis, ids=None) if axis.y_labels is None else axis for axis in response.axes]
    is_positional = response.rows is None and len(axes) == 1
    if is_positional and (arrays.is_pandas(response.y, "Series") or axes[0].y_labels is None):
        return []
    return axes


def read(x: Any, response: Response) -> Covariates:
    """Read an X that is an array or a table, and align it with y."""
    y, shape = response.y, response.shape
    axes, axis_names = _joined_axes(response), response.layout.titles
    is_series = arrays.is_pandas(y, "Series")
    if arrays.is_pandas(x, "DataFrame") and len(axes) == len(shape) == 2:
        x = x.T if order_levels([x.index.name, x.columns.name], axis_names) == [1, 0] else x
    index = arrays.pandas_index(x)
    if response.rows is None and not is_series:
        joins.check_position(x, shape, response.structures, "X", ADVICE_TO_LABEL_Y)
    if _is_wide(x, shape):
        is_same = not axes or all(
            a.equals(b) for a, b in zip(x.axes, xarrays.indexes(y), strict=True)
        )
        rows = (
            response.rows
            if is_same
            else joins.join_wide(x.axes, axes, "X", joins.FRAME_AXIS_NAMES)[0]
        )
        return arrays.real_numbers(x, "X").reshape(-1, 1), rows, ["x1"]
    # An X in the structures' shape would be in the cells' order, and not in that of y's rows.
    is_in_order = response.rows is None or joins.table_order(response.rows) is None
    structures_shape = (
        sum((structure.shape for structure in response.structures), ()) if is_in_order else shape
    )
    values, names = _as_matrix(x, shape, structures_shape)
    if index is not None and axes and (len(axes) == 1 or index.nlevels == len(axes)):
        if len(axes) > 1:
            index = index.reorder_levels(order_levels(index.names, axis_names))
        return values, joins.join_long(index, axes, "X")[0], names
    if len(values) != math.prod(shape):
        raise ValueError(f"X has {len(values):,} rows, but y has {math.prod(shape):,} values")
    if is_series:
        arrays.check_labels(x, "X", y.index)
    elif index is not None and axes and index.nlevels > 1:
        raise ValueError(
            f"X's index has {index.nlevels} levels, but y has {len(axes)} axes; give it a level "
            f"for each, {_BY_POSITION}"
        )
    return values, response.rows, names
