"""Reading a CAR model's X, and finding its row for each cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote, repeated
from gpustat._car import joins, xarrays
from gpustat._car.joins import Rows
from gpustat._car.layout import Layout
from gpustat._car.structures import Structure
from gpustat._core import Array
from gpustat._input import arrays, limits

_BY_POSITION = "or pass its to_numpy() to match rows by position"
LABEL_Y = f"give y the same labels, {_BY_POSITION}"

Columns = tuple[NDArray[Any], Rows | None, list[str]]  # X's rows, each cell's row, and the names


@dataclass(frozen=True)
class Outcome:
    """y, which X must match."""

    given: Any  # as it was passed
    y: Any  # the same, or as a pandas object if it was an xarray that is joined by its labels
    shape: tuple[int, ...]
    rows: Rows | None  # each cell's place among its values
    layout: Layout
    structures: Sequence[Structure]

    @property
    def axes(self) -> list[joins.Axis]:
        """Its axes with their labels, or none if it has neither labels nor dimensions."""
        if not any(each is not None for each in (*self.layout.labels, *self.layout.titles)):
            return []
        along = joins.axes(len(self.layout.labels), self.structures) or []
        return [replace(a, known=own) for a, own in zip(along, self.layout.labels, strict=False)]


def _columns(
    x: Any, shape: tuple[int, ...], full: tuple[int, ...]
) -> tuple[NDArray[Any], list[str]]:
    """Give X with a row for each of y's values. It may have y's shape, or that and an axis more."""
    if arrays.named_columns(x) is None and arrays.labels(x) is None:
        x = arrays.predictors(x.numpy() if isinstance(x, Array) else x, "X")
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
    table = arrays.table(x, _core.CAR_MAX_COLUMNS)
    values = np.array(table.data, np.float64).reshape(len(table.names), table.rows).T
    if twice := repeated(table.names):
        raise ValueError(f"X has more than one column named {quote(twice)}")
    return values, list(table.names)


def _is_wide(x: Any, shape: tuple[int, ...]) -> bool:
    """Say whether X is one covariate, in a frame that is laid out as y is."""
    return arrays.is_pandas(x, "DataFrame") and x.shape == shape and shape[1] > 1


def check_count(x: Any, shape: tuple[int, ...]) -> None:
    """Refuse too many columns, going by the shapes of X and y alone."""
    own = arrays.leading_lengths(x)
    is_table = arrays.labels(x) is not None and not _is_wide(x, shape)
    if len(own) > 1 and (is_table or math.prod(own[:-1]) == math.prod(shape)):
        limits.check_columns(own[-1], _core.CAR_MAX_COLUMNS)


def by_name(own: Sequence[Any], titles: Sequence[Any]) -> list[int]:
    """Order X's levels so that each one that is named as an axis of y lies along that axis."""
    own, titles = list(own), list(titles)
    named = [
        own.index(title)
        if title is not None and own.count(title) == titles.count(title) == 1
        else None
        for title in titles
    ]
    rest = (at for at in range(len(own)) if at not in named)
    return [next(rest) if at is None else at for at in named]


def _joined_axes(to: Outcome) -> list[joins.Axis]:
    """Give the axes along which a pandas X is joined. Ids count only where y has them too."""
    along = [replace(axis, ids=None) if axis.known is None else axis for axis in to.axes]
    is_positional = to.rows is None and len(along) == 1
    if is_positional and (arrays.is_pandas(to.y, "Series") or along[0].known is None):
        return []
    return along


def read(x: Any, to: Outcome) -> Columns:
    """Read an array or a table."""
    y, shape, along, titles = to.y, to.shape, _joined_axes(to), to.layout.titles
    is_series = arrays.is_pandas(y, "Series")
    if arrays.is_pandas(x, "DataFrame") and len(along) == len(shape) == 2:
        x = x.T if by_name([x.index.name, x.columns.name], titles) == [1, 0] else x
    index = arrays.labels(x)
    if to.rows is None and not is_series:
        joins.check_position(x, shape, to.structures, "X", LABEL_Y)
    if _is_wide(x, shape):
        is_same = not along or all(
            a.equals(b) for a, b in zip(x.axes, xarrays.indexes(y), strict=True)
        )
        rows = to.rows if is_same else joins.wide(x.axes, along, "X", joins.PARTS)[0]
        return arrays.real_numbers(x, "X").reshape(-1, 1), rows, ["x1"]
    # An X in the structures' shape would be in the cells' order, and not in that of y's rows.
    is_in_order = to.rows is None or joins.table_order(to.rows) is None
    full = sum((each.shape for each in to.structures), ()) if is_in_order else shape
    values, names = _columns(x, shape, full)
    if index is not None and along and (len(along) == 1 or index.nlevels == len(along)):
        index = index if len(along) == 1 else index.reorder_levels(by_name(index.names, titles))
        return values, joins.long(index, along, "X")[0], names
    if len(values) != math.prod(shape):
        raise ValueError(f"X has {len(values):,} rows, but y has {math.prod(shape):,} values")
    if is_series:
        arrays.check_labels(x, "X", y.index)
    elif index is not None and along and index.nlevels > 1:
        raise ValueError(
            f"X's index has {index.nlevels} levels, but y has {len(along)} axes; give it a level "
            f"for each, {_BY_POSITION}"
        )
    return values, to.rows, names
