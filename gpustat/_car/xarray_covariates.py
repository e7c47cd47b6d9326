"""Aligning an X from xarray with y, by the names of its dimensions and by its coordinates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base import names
from gpustat._car import covariates, joins, xarrays
from gpustat._car.covariates import LABEL_Y, Columns, Outcome
from gpustat._car.xarrays import BY_POSITION
from gpustat._graph import matching
from gpustat._input import arrays, limits


def _pair(x: Any, titles: Sequence[Any], ids: Sequence[list[Any] | None]) -> list[Any]:
    """Give X's dimension for each axis of y, or None where X is constant along it.

    Names decide. An axis whose name X lacks takes the dimension that has its ids, and one with no
    name takes the next dimension. One more dimension of a DataArray may hold its columns.
    """
    paired = [title if title in x.dims else None for title in titles]
    for at, own in enumerate(ids):
        if paired[at] is None and own is not None:
            held = {each.dims[0] for each in xarrays.coordinates_with(x, own)} - set(paired)
            paired[at] = held.pop() if len(held) == 1 else None
    unnamed = [at for at, title in enumerate(titles) if title is None and paired[at] is None]
    spare = [dim for dim in x.dims if dim not in paired]
    for at, dim in zip(unnamed, spare, strict=False):
        paired[at] = dim
    has_columns = None not in paired and arrays.is_xarray(x, "DataArray")
    if not 0 <= len(spare) - len(unnamed) <= has_columns or names.repeated(filter(None, paired)):
        raise ValueError(
            f"X has the dimensions {names.quote(x.dims)}, but y has {names.quote(titles)}; "
            f"rename them to match, {BY_POSITION}"
        )
    return paired


def _check_coordinates(x: Any, y: Any) -> None:
    """Refuse coordinates that X and y share but disagree on, where no index aligns them."""
    for name in (name for name in x.coords if name in y.coords):
        own, other = x[name].variable, y[name].variable
        is_aligned = any(dim in x.indexes and dim in y.indexes for dim in own.dims)
        if own.ndim and other.ndim and not is_aligned and not own.broadcast_equals(other):
            raise ValueError(
                f"X and y differ in their coordinate {name!r}, which is no index, so their cells "
                f"may not match; put X in y's order, {BY_POSITION}"
            )


def _variables(x: Any) -> list[Any]:
    return list(x.data_vars.values()) if arrays.is_xarray(x, "Dataset") else [x]


def _values(x: Any, dims: Sequence[Any], shape: Sequence[int]) -> NDArray[Any]:
    """Give a row for each cell of `shape`, along whose axes X has the dimensions `dims`."""
    variables = _variables(x)
    widths = [math.prod(n for dim, n in v.sizes.items() if dim not in dims) for v in variables]
    limits.check_columns(sum(widths), _core.CAR_MAX_COLUMNS)
    values = np.empty((*shape, sum(widths)))
    for each, width, end in zip(variables, widths, np.cumsum(widths), strict=True):
        turned = each.transpose(*(dim for dim in dims if dim in each.dims), ...)
        own = arrays.predictors(turned.data, "X" if each is x else f"column {each.name!r} of X")
        values[..., end - width : end] = own.reshape(*(each.sizes.get(d, 1) for d in dims), width)
    return values.reshape(math.prod(shape), sum(widths))


def _by_position(x: Any, to: Outcome) -> tuple[NDArray[Any], joins.Rows | None]:
    """Read X beside a y that has no labelled axes, or that lists its cells along one dimension."""
    given = to.given
    if arrays.is_xarray(given):
        x = x.transpose(*filter(None, _pair(x, given.dims, [None])), ...)
        _check_coordinates(x, given)
    if arrays.is_xarray(x, "Dataset"):
        if len({each.dims for each in _variables(x)}) != 1:
            raise ValueError(
                "X's variables must have the same dimensions in the same order, since y has no "
                "names by which to match them; transpose X, or make y a DataArray"
            )
        x = x.to_dataarray(names.free_name("column", x.dims, x.coords)).transpose(
            *_variables(x)[0].dims, ...
        )
    values, rows, _ = covariates.read(x.to_numpy(), to)
    if len(to.shape) == 1 and (arrays.is_xarray(given) or arrays.labels(given) is not None):
        own, index = xarrays.indexes(x)[0], xarrays.indexes(given)[0]
        if own is not None and index is not None and len(own) == len(index):
            arrays.check_labels(own.to_series(), "X", index)
    if to.rows is None:
        joins.check_position(x, to.shape, to.structures, "X", LABEL_Y)
    return values, rows


def _along(x: Any, dim: Any, at: int, to: Outcome) -> tuple[Any, joins.Axis]:
    """Give X's labels along an axis of y, and the axis that they must match."""
    import pandas as pd

    axis, index = to.axes[at], x.indexes.get(dim)
    by_position = pd.RangeIndex(axis.length), joins.Axis(axis.length, axis.of_areas, None)
    if dim is None:
        return by_position
    if to.given.ndim < len(to.axes):  # y has a row for each cell
        if index is None:
            raise ValueError(f"X needs a coordinate along {dim!r}, to be joined to y's rows")
        return index.to_flat_index(), axis
    own = xarrays.indexes(to.given)[at]
    if index is not None and own is not None:
        if index.nlevels == own.nlevels > 1:
            index = index.reorder_levels(covariates.by_name(index.names, own.names))
        return index.to_flat_index(), axis
    if x.sizes[dim] != (length := to.given.shape[at]):
        raise ValueError(f"X has {x.sizes[dim]:,} values along {dim!r}, but y has {length:,}")
    if own is not None:
        return own.to_flat_index(), axis
    has_ids = index is not None and axis.ids is not None and not arrays.counts_rows(index)
    if has_ids and joins.table_order(matching.match(axis.ids or [], index, "X")) is not None:
        raise ValueError(f"X has the graph's ids along {dim!r} in another order; {LABEL_Y}")
    return by_position


def _by_labels(x: Any, to: Outcome) -> tuple[NDArray[Any], joins.Rows | None]:
    titles, ids = to.layout.titles, [axis.ids for axis in to.axes]
    if len(titles) == 1 and not arrays.is_xarray(to.given) and titles[0] not in x.dims:
        titles = [None]  # the name of a Series' index need not be a dimension's
    dims = _pair(x, titles, ids)
    for dim, own in zip(dims, ids, strict=True):
        x = x if dim is None or own is None else xarrays.indexed_by(x, dim, own, "X")
    if arrays.is_xarray(to.given):
        _check_coordinates(x, to.given)
    indexes, along = zip(*(_along(x, dim, at, to) for at, dim in enumerate(dims)), strict=True)
    rows = joins.wide(indexes, along, "X", [f"coordinate {dim!r}" for dim in dims])[0]
    return _values(x, dims, list(map(len, indexes))), rows


def read(x: Any, to: Outcome) -> Columns:
    """Read a DataArray, or a Dataset with a variable for each covariate."""
    count = len(to.axes)
    stacked = [dim for dim in x.dims if x.get_index(dim).nlevels == count > 1]
    is_listed = arrays.is_xarray(to.given) and to.given.ndim < count and to.given.dims[0] in x.dims
    if stacked:
        index = x.indexes[stacked[0]]
        index = index.reorder_levels(covariates.by_name(index.names, to.layout.titles))
        values = _values(x, _pair(x, stacked[:1], [None]), [len(index)])
        rows: joins.Rows | None = joins.long(index, to.axes, "X")[0]
    else:
        values, rows = _by_position(x, to) if is_listed or not count else _by_labels(x, to)
    # A list of areas is named as a Series is.
    is_series = x.ndim == 1 and x.name if arrays.is_xarray(x, "DataArray") else False
    if arrays.is_xarray(x, "Dataset") or (
        is_series and to.structures[0]._factors[0].ids is not None
    ):
        return values, rows, [str(each.name) for each in _variables(x)]
    return values, rows, [f"x{j + 1}" for j in range(values.shape[1])]
