"""Which of the user's values belongs to which cell of a CAR model."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._car import joins, label_order, xarrays
from gpustat._car.joins import Rows
from gpustat._car.structures import Structure
from gpustat._graph import matching
from gpustat._input import arrays


@dataclass(frozen=True)
class Layout:
    """How a result for each cell is given back. Saved files hold these fields by name."""

    shape: tuple[int, ...]
    labels: list[list[Any] | None]  # where y had them, along each axis; a grid may be one
    titles: list[Any]  # of those axes
    form: Literal["array", "series", "frame"] = "array"  # pandas if y was joined by its labels
    shuffled: tuple[int, ...] = ()  # the axes along which y did not have the graph's order
    # For each axis of `shape`: the cells in the order of y's rows, or None if that is their own.
    order: tuple[Rows | None, ...] = ()

    def index(self, axis: int) -> Any:
        """Give an axis's labels as a pandas index, or None."""
        if (labels := self.labels[axis]) is None:
            return None
        import pandas as pd

        return pd.Index(labels, name=self.titles[axis], tupleize_cols=False)

    def arranged(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give values whose last axis has the cells in y's shape and order."""
        values = values.reshape(*values.shape[:-1], *self.shape)
        for axis, order in enumerate(self.order, -len(self.shape)):
            values = values if order is None else values.take(order, axis)
        return values

    def present(self, values: NDArray[np.float64], name: str) -> Any:
        """Give a value for each cell as y had its own, as a copy."""
        values = self.arranged(values.copy())
        if self.form == "array":
            return values
        import pandas as pd

        indices = [self.index(axis) for axis in range(len(self.labels))]
        if self.form == "series" and len(indices) > 1:
            indices = [pd.MultiIndex.from_product(indices)]
        for axis, order in enumerate(self.order):
            indices[axis] = indices[axis] if order is None else indices[axis][order]
        if self.form == "frame":
            return pd.DataFrame(values, *indices)
        return pd.Series(values, indices[0], name=name)


def check_shape(shape: tuple[int, ...], structures: Sequence[Structure]) -> None:
    """Refuse a y that is neither flat nor of the structures' shape."""
    ways = [{each.shape, (math.prod(each.shape),)} for each in structures]
    allowed = {sum(parts, ()) for parts in itertools.product(*ways)}
    full = max(allowed, key=len)
    if shape in allowed or shape == (math.prod(full),):
        return
    is_turned = any(sorted(shape) == sorted(way) for way in allowed)
    raise ValueError(
        f"y has shape {shape}, but {', '.join(map(str, structures))} "
        f"{'needs' if len(structures) == 1 else 'need'} {full}"
        + (f", or {math.prod(full):,} values in C order" if len(full) > 1 else "")
        + ("; it may be transposed, since structure j acts along axis j" if is_turned else "")
    )


def _join(y: Any, structures: Sequence[Structure]) -> tuple[Rows, Layout] | None:
    """Join a pandas y by its labels, unless they leave it to be taken by position."""
    is_series = arrays.is_pandas(y, "Series")
    is_one_axis = sum(len(each.shape) for each in structures) == 1
    count = 2 if not is_series else 1 if is_one_axis else y.index.nlevels
    along = joins.axes(count, structures)
    if along is None and is_series and count > 1:
        raise ValueError(
            f"y's index has {count} levels, which does not suit {', '.join(map(str, structures))}; "
            "give it a level for each axis, or pass its to_numpy() to match rows by position"
        )
    if along is None or not ((is_series and count > 1) or any(a.ids is not None for a in along)):
        return None
    if is_series:
        rows, joined = joins.long(y.index, along, "y")
        shape, titles = rows.shape, list(y.index.names) if count > 1 else [y.index.name]
        order: tuple[Rows | None, ...] = (joins.table_order(rows),)
    else:
        _check_steps(y, structures)
        rows, joined = joins.wide(y.axes, along, "y", joins.PARTS)
        shape, titles = tuple(axis.length for axis in along), [index.name for index in y.axes]
        order = tuple(joins.table_order(each.places) for each in joined)
    shuffled = tuple(at for at, each in enumerate(joined) if each.is_shuffled)
    form: Literal["series", "frame"] = "series" if is_series else "frame"
    return rows, Layout(shape, [each.labels for each in joined], titles, form, shuffled, order)


def _graphs(y: Any, structures: Sequence[Structure]) -> list[tuple[Any, list[Any]]]:
    """Give a DataArray's dimensions that lie along graphs with ids, and those ids."""
    along = joins.axes(y.ndim, structures) or []
    return [(dim, a.ids) for dim, a in zip(y.dims, along, strict=False) if a.ids is not None]


def index_by_ids(y: Any, structures: Sequence[Structure]) -> Any:
    """Index a DataArray by the coordinates that hold its graphs' ids. All else stays as it is."""
    for dim, ids in _graphs(y, structures) if arrays.is_xarray(y) else []:
        y = xarrays.indexed_by(y, dim, ids, "y")
    return y


def from_xarray(y: Any, structures: Sequence[Structure]) -> Any:
    """Give a DataArray as pandas' if it is to be joined by its labels, and all else as it is."""
    if not arrays.is_xarray(y):
        return y
    graphs = _graphs(y, structures)
    is_long = y.ndim == 1 and y.get_index(y.dims[0]).nlevels > 1
    is_long = is_long and sum(len(each.shape) for each in structures) > 1
    if not is_long and not any(dim in y.indexes for dim, _ in graphs):
        return y
    if bare := [dim for dim, _ in graphs if dim not in y.indexes and not is_long]:
        raise ValueError(f"y has ids along one graph, but none along {bare[0]!r}; assign them")
    if y.ndim != 2:
        return y.to_series()
    _check_steps(y, structures)
    return y.to_pandas()


def _check_steps(y: Any, structures: Sequence[Structure]) -> None:
    """Refuse a y that is taken in its own order along a walk or a grid, against its labels."""
    if joins.axes(y.ndim, structures) is None:
        return
    spans = [each._factors for each in structures]
    if y.ndim != len(structures):
        spans = [(factor,) for span in spans for factor in span]
    for at, (index, span) in enumerate(zip(xarrays.indexes(y), spans, strict=True)):
        # One label for each cell of a grid is a name, and says nothing of its place.
        if index is None or span[0].role == "areas" or index.nlevels != len(span):
            continue
        if arrays.is_xarray(y):
            xarrays.check_steps(index, tuple(factor.length for factor in span))
        elif (
            len(span) == 1
            and not label_order.may_number_rows(index)
            and (why := label_order.disorder(index))
        ):
            raise ValueError(
                f"y's labels along axis {at} {why}; put them in order, as sort_index(axis={at}) "
                f"does for numbers and dates, {xarrays.BY_POSITION}"
            )


def _check_one_order(structures: Sequence[Structure]) -> None:
    """Refuse to take y by position along a graph whose areas have two natural orders."""
    for factor in (factor for each in structures for factor in each._factors):
        if factor.ids is not None and (factor.is_reordered or not matching.are_sorted(factor.ids)):
            raise ValueError(
                "y has no labels for the areas, and the graph's source does not list them in the "
                f"sorted order of their ids ({names.quote(factor.ids, 5)}), so y could follow "
                "either order; label y with its ids, as in pandas.Series(y, index=ids), or with a "
                "frame or a MultiIndex for several axes"
            )


def arrange(
    y: Any, shape: tuple[int, ...], structures: Sequence[Structure]
) -> tuple[Rows | None, Layout]:
    """Give each cell's place among y's values, or None if they are in order, and the layout."""
    is_pandas, is_xarray = arrays.labels(y) is not None, arrays.is_xarray(y)
    if is_pandas and (joined := _join(y, structures)):
        return joined
    check_shape(shape, structures)
    advice = "give it a dimension for each axis, in the order of the structures"
    advice = advice if is_xarray else "give the index a level for each axis"
    joins.check_position(y, shape, structures, "y", advice)
    _check_one_order(structures)
    if is_pandas or is_xarray:
        _check_steps(y, structures)
    if (is_pandas or is_xarray) and joins.axes(len(shape), structures):
        indexes = xarrays.indexes(y)
        labels = [None if index is None else index.tolist() for index in indexes]
        titles = list(y.dims) if is_xarray else [index.name for index in indexes]
        return None, Layout(shape, labels, titles)
    count = sum(len(each.shape) for each in structures)
    return None, Layout(shape, [None] * count, [None] * count)
