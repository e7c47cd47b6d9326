"""Reading xarray's objects by their dimensions and coordinates. Nothing here imports xarray."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpustat._base import names
from gpustat._car import label_order
from gpustat._graph import matching
from gpustat._input import arrays

BY_POSITION = "or pass its to_numpy() to take it by position"


def indexes(obj: Any) -> list[Any]:
    """Give a pandas index, or None, for each axis of a DataArray or of a pandas object."""
    if arrays.is_xarray(obj):
        return [obj.indexes.get(dim) for dim in obj.dims]
    return list(obj.axes)


def with_dimensions(obj: Any) -> Any:
    """Give a bare Variable as a DataArray, so that the names of its dimensions count."""
    return sys.modules["xarray"].DataArray(obj) if arrays.is_xarray(obj, "Variable") else obj


def only_variable(obj: Any, name: str) -> Any:
    """Give a Dataset's one variable, and anything else as it is."""
    if not arrays.is_xarray(obj, "Dataset"):
        return obj
    if len(obj.data_vars) != 1:
        raise ValueError(
            f"{name} is a Dataset of {len(obj.data_vars)} variables, "
            f"{names.quote(obj.data_vars)}; pick one"
        )
    return next(iter(obj.data_vars.values()))


def coordinates_with(obj: Any, ids: Sequence[Any]) -> list[Any]:
    """Give the coordinates of one dimension whose distinct values are mostly among the ids."""
    known = set(map(matching.key, ids))
    found = []
    for coordinate in obj.coords.values():
        if coordinate.ndim == 1:
            keys = set(map(matching.key, coordinate.to_index()))
            if 2 * len(keys & known) > min(coordinate.size, max(len(keys), len(known))):
                found.append(coordinate)
    return found


def indexed_by(obj: Any, dim: Any, ids: Sequence[Any], name: str) -> Any:
    """Make the coordinate that holds the ids the index of its dimension, if there is one."""
    held = [each for each in coordinates_with(obj, ids) if each.dims == (dim,)]
    index = obj.indexes.get(dim)
    if any(each.name == dim for each in held):
        # An index that only counts the rows gives way, unless it has all the ids.
        is_count = arrays.counts_rows(index) and set(index) != set(map(matching.key, ids))
        held = [each for each in held if (each.name != dim) == is_count]
    if not held or held[0].name == dim:
        return obj
    if len({tuple(map(matching.key, each.to_index())) for each in held}) > 1:
        raise ValueError(
            f"any of {name}'s coordinates {names.quote(each.name for each in held)} could hold "
            "the graph's ids; choose one with swap_dims"
        )
    if arrays.is_pandas(index, "MultiIndex"):
        obj = obj.reset_index(dim)
    return obj.assign_coords({dim: held[0].to_numpy()})


def ids_of_values(array: Any, shape: tuple[int, ...], ids: Sequence[Any]) -> list[Any]:
    """Give each coordinate that holds the ids, as an index with a label for each of y's values."""
    import pandas as pd

    dims = array.dims[: array.ndim - (array.size != np.prod(shape))]
    places = np.indices(array.shape[: len(dims)], sparse=True)
    found = []
    for coordinate in coordinates_with(array, ids):
        if arrays.counts_rows(index := pd.Index(coordinate.to_index())):
            continue
        if coordinate.dims[0] in dims:
            along = places[dims.index(coordinate.dims[0])]
            found.append(index[np.broadcast_to(along, array.shape[: len(dims)]).ravel()])
    return found


def check_steps(index: Any, lengths: tuple[int, ...]) -> None:
    """Refuse a coordinate of y, along a walk or a grid, whose neighbours are not side by side."""
    import pandas as pd

    levels = [index.get_level_values(at).unique() for at in range(index.nlevels)]
    if index.nlevels > 1 and (
        tuple(map(len, levels)) != lengths or not index.equals(pd.MultiIndex.from_product(levels))
    ):
        raise ValueError(
            f"y's stacked coordinates {names.quote(index.names)} do not run over {lengths} cells "
            f"in C order; unstack them, {BY_POSITION}"
        )
    for level in levels:
        if doubt := label_order.disorder(level):
            raise ValueError(
                f"y's coordinates along {level.name!r} {doubt}; use its sortby({level.name!r}), "
                f"{BY_POSITION}"
            )
