"""Aligning an X from xarray with y, by the names of its dimensions and by its coordinates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base import names
from gpustat._car import covariates, joins, xarrays
from gpustat._car.covariates import ADVICE_TO_LABEL_Y, Covariates, Response
from gpustat._car.xarrays import BY_POSITION
from gpustat._graph import matching
from gpustat._graph.labels import Index, Label
from gpustat._input import arrays, limits


def _match_dims(
    x: Any, axis_names: Sequence[Label], ids: Sequence[list[Label] | None]
) -> list[Label]:
    """Return X's dimension for each axis of y, or None where X is constant along the axis.

    Dimensions are matched by name first. An axis whose name X lacks takes the dimension that has
    its ids, and an unnamed axis takes the next unmatched dimension. A DataArray may have one more
    dimension, for its columns.
    """
    paired = [name if name in x.dims else None for name in axis_names]
    for axis, axis_ids in enumerate(ids):
        if paired[axis] is None and axis_ids is not None:
            with_ids = {
                coordinate.dims[0] for coordinate in xarrays.coordinates_with(x, axis_ids)
            } - set(paired)
            paired[axis] = with_ids.pop() if len(with_ids) == 1 else None
    unnamed = [
        axis for axis, name in enumerate(axis_names) if name is None and paired[axis] is None
    ]
    spare = [dim for dim in x.dims if dim not in paired]
    for axis, dim in zip(unnamed, spare, strict=False):
        paired[axis] = dim
    has_columns = None not in paired and arrays.is_xarray(x, "DataArray")
    if not 0 <= len(spare) - len(unnamed) <= has_columns or names.repeated(filter(None, paired)):
        raise ValueError(
            f"X has the dimensions {names.quote(x.dims)}, but y has {names.quote(axis_names)}; "
            f"rename them to match, {BY_POSITION}"
        )
    return paired


def _check_coordinates(x: Any, y: Any) -> None:
    """Refuse a coordinate on which X and y disagree, unless an index aligns its dimension."""
    for name in (name for name in x.coords if name in y.coords):
        in_x, in_y = x[name].variable, y[name].variable
        is_aligned = any(dim in x.indexes and dim in y.indexes for dim in in_x.dims)
        if in_x.ndim and in_y.ndim and not is_aligned and not in_x.broadcast_equals(in_y):
            raise ValueError(
                f"X and y differ in their coordinate {name!r}, which is not an index, so their "
                f"cells may not match; put X in y's order, {BY_POSITION}"
            )


def _variables(x: Any) -> list[Any]:
    return list(x.data_vars.values()) if arrays.is_xarray(x, "Dataset") else [x]


def _as_matrix(x: Any, dims: Sequence[Label], shape: Sequence[int]) -> NDArray[Any]:
    """Return X with a row for each cell of `shape`. `dims` has X's dimension for each axis."""
    variables = _variables(x)
    widths = [math.prod(n for dim, n in v.sizes.items() if dim not in dims) for v in variables]
    limits.check_columns(sum(widths), _core.CAR_MAX_COLUMNS)
    values = np.empty((*shape, sum(widths)))
    for variable, width, end in zip(variables, widths, np.cumsum(widths), strict=True):
        transposed = variable.transpose(*(dim for dim in dims if dim in variable.dims), ...)
        columns = arrays.predictors(
            transposed.data, "X" if variable is x else f"column {variable.name!r} of X"
        )
        values[..., end - width : end] = columns.reshape(
            *(variable.sizes.get(d, 1) for d in dims), width
        )
    return values.reshape(math.prod(shape), sum(widths))


def _by_position(x: Any, response: Response) -> tuple[NDArray[Any], joins.Rows | None]:
    """Read X by position, if y has no labelled axes or lists its cells along one dimension."""
    y = response.original
    if arrays.is_xarray(y):
        x = x.transpose(*filter(None, _match_dims(x, y.dims, [None])), ...)
        _check_coordinates(x, y)
    if arrays.is_xarray(x, "Dataset"):
        if len({variable.dims for variable in _variables(x)}) != 1:
            raise ValueError(
                "X's variables must have the same dimensions in the same order, since y has no "
                "names by which to match them; transpose X, or make y a DataArray"
            )
        x = x.to_dataarray(names.free_name("column", x.dims, x.coords)).transpose(
            *_variables(x)[0].dims, ...
        )
    values, rows, _ = covariates.read(x.to_numpy(), response)
    if len(response.shape) == 1 and (arrays.is_xarray(y) or arrays.pandas_index(y) is not None):
        x_index, y_index = xarrays.indexes(x)[0], xarrays.indexes(y)[0]
        if x_index is not None and y_index is not None and len(x_index) == len(y_index):
            arrays.check_labels(x_index.to_series(), "X", y_index)
    if response.rows is None:
        joins.check_position(x, response.shape, response.structures, "X", ADVICE_TO_LABEL_Y)
    return values, rows


def _labels_along(
    x: Any, dim: Label, axis_number: int, response: Response
) -> tuple[Index, joins.Axis]:
    """Return X's labels along one axis of y, and the axis that they must match."""
    import pandas as pd

    axis, x_index = response.axes[axis_number], x.indexes.get(dim)
    by_position = pd.RangeIndex(axis.length), joins.Axis(axis.length, axis.of_areas, None)
    if dim is None:
        return by_position
    if response.original.ndim < len(response.axes):  # y has a row for each cell
        if x_index is None:
            raise ValueError(f"X needs a coordinate along {dim!r}, to be joined to y's rows")
        return x_index.to_flat_index(), axis
    y_index = xarrays.indexes(response.original)[axis_number]
    if x_index is not None and y_index is not None:
        if x_index.nlevels == y_index.nlevels > 1:
            x_index = x_index.reorder_levels(covariates.order_levels(x_index.names, y_index.names))
        return x_index.to_flat_index(), axis
    if x.sizes[dim] != (length := response.original.shape[axis_number]):
        raise ValueError(f"X has {x.sizes[dim]:,} values along {dim!r}, but y has {length:,}")
    if y_index is not None:
        return y_index.to_flat_index(), axis
    has_ids = x_index is not None and axis.ids is not None and not arrays.is_default_index(x_index)
    if has_ids and joins.table_order(matching.match(axis.ids or [], x_index, "X")) is not None:
        raise ValueError(
            f"X has the graph's ids along {dim!r} in another order; {ADVICE_TO_LABEL_Y}"
        )
    return by_position


def _by_labels(x: Any, response: Response) -> tuple[NDArray[Any], joins.Rows | None]:
    axis_names, ids = response.layout.titles, [axis.ids for axis in response.axes]
    if (
        len(axis_names) == 1
        and not arrays.is_xarray(response.original)
        and axis_names[0] not in x.dims
    ):
        axis_names = [None]  # the name of a Series' index need not be a dimension's
    dims = _match_dims(x, axis_names, ids)
    for dim, axis_ids in zip(dims, ids, strict=True):
        x = x if dim is None or axis_ids is None else xarrays.indexed_by(x, dim, axis_ids, "X")
    if arrays.is_xarray(response.original):
        _check_coordinates(x, response.original)
    indexes, axes = zip(
        *(_labels_along(x, dim, i, response) for i, dim in enumerate(dims)), strict=True
    )
    rows = joins.join_wide(indexes, axes, "X", [f"coordinate {dim!r}" for dim in dims])[0]
    return _as_matrix(x, dims, list(map(len, indexes))), rows


def read(x: Any, response: Response) -> Covariates:
    """Read a DataArray, or a Dataset with a variable for each covariate."""
    axis_count = len(response.axes)
    stacked = [dim for dim in x.dims if x.get_index(dim).nlevels == axis_count > 1]
    is_long = (
        arrays.is_xarray(response.original)
        and response.original.ndim < axis_count
        and response.original.dims[0] in x.dims
    )
    if stacked:
        index = x.indexes[stacked[0]]
        index = index.reorder_levels(covariates.order_levels(index.names, response.layout.titles))
        values = _as_matrix(x, _match_dims(x, stacked[:1], [None]), [len(index)])
        rows: joins.Rows | None = joins.join_long(index, response.axes, "X")[0]
    else:
        values, rows = (
            _by_position(x, response) if is_long or not axis_count else _by_labels(x, response)
        )
    # A named, one-dimensional DataArray along a graph keeps its name, as a Series does.
    is_series = x.ndim == 1 and x.name if arrays.is_xarray(x, "DataArray") else False
    if arrays.is_xarray(x, "Dataset") or (
        is_series and response.structures[0]._factors[0].ids is not None
    ):
        return values, rows, [str(variable.name) for variable in _variables(x)]
    return values, rows, [f"x{j + 1}" for j in range(values.shape[1])]
