"""Reading xarray objects by their dimensions and coordinates, without importing xarray."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpustat._base import names
from gpustat._car import label_order
from gpustat._graph import matching
from gpustat._graph.labels import Index, Label
from gpustat._input import arrays

BY_POSITION = "or pass its to_numpy() to take it by position"


def indexes(obj: Any) -> list[Any]:
    """Return a pandas index, or None, for each axis of a DataArray or a pandas object."""
    if arrays.is_xarray(obj):
        return [obj.indexes.get(dim) for dim in obj.dims]
    return list(obj.axes)


def with_dimensions(obj: Any) -> Any:
    """Wrap an xarray Variable in a DataArray, so that its dimensions' names are used."""
    return sys.modules["xarray"].DataArray(obj) if arrays.is_xarray(obj, "Variable") else obj


def only_variable(obj: Any, name: str) -> Any:
    """Return the one variable of a Dataset. Return anything else unchanged."""
    if not arrays.is_xarray(obj, "Dataset"):
        return obj
    if len(obj.data_vars) != 1:
        raise ValueError(
            f"{name} is a Dataset of {len(obj.data_vars)} variables, "
            f"{names.quote(obj.data_vars)}; pick one"
        )
    return next(iter(obj.data_vars.values()))


def coordinates_with(obj: Any, ids: Sequence[Label]) -> list[Any]:
    """Return the one-dimensional coordinates whose distinct values are mostly among the ids."""
    id_keys = set(map(matching.key, ids))
    coordinates = []
    for coordinate in obj.coords.values():
        if coordinate.ndim == 1:
            keys = set(map(matching.key, coordinate.to_index()))
            if 2 * len(keys & id_keys) > min(coordinate.size, max(len(keys), len(id_keys))):
                coordinates.append(coordinate)
    return coordinates


def indexed_by(obj: Any, dim: Label, ids: Sequence[Label], name: str) -> Any:
    """Make the coordinate that holds the ids the index of its dimension, if there is one."""
    candidates = [
        coordinate for coordinate in coordinates_with(obj, ids) if coordinate.dims == (dim,)
    ]
    index = obj.indexes.get(dim)
    if any(coordinate.name == dim for coordinate in candidates):
        # Prefer another coordinate to an index that only counts the rows, unless the index has
        # exactly the ids.
        is_count = arrays.is_default_index(index) and set(index) != set(map(matching.key, ids))
        candidates = [
            coordinate for coordinate in candidates if (coordinate.name != dim) == is_count
        ]
    if not candidates or candidates[0].name == dim:
        return obj
    if len({tuple(map(matching.key, coordinate.to_index())) for coordinate in candidates}) > 1:
        listed = names.quote(coordinate.name for coordinate in candidates)
        raise ValueError(
            f"any of {name}'s coordinates {listed} could hold the graph's ids; "
            "choose one with swap_dims"
        )
    if arrays.is_pandas(index, "MultiIndex"):
        obj = obj.reset_index(dim)
    return obj.assign_coords({dim: candidates[0].to_numpy()})


def ids_of_values(array: Any, shape: tuple[int, ...], ids: Sequence[Label]) -> list[Index]:
    """Return each coordinate that holds the ids, expanded to one label for each value of y."""
    import pandas as pd

    dims = array.dims[: array.ndim - (array.size != np.prod(shape))]
    grids = np.indices(array.shape[: len(dims)], sparse=True)
    expanded = []
    for coordinate in coordinates_with(array, ids):
        if arrays.is_default_index(index := pd.Index(coordinate.to_index())):
            continue
        if coordinate.dims[0] in dims:
            positions = grids[dims.index(coordinate.dims[0])]
            expanded.append(index[np.broadcast_to(positions, array.shape[: len(dims)]).ravel()])
    return expanded


def check_coordinate_order(index: Index, lengths: tuple[int, ...]) -> None:
    """Refuse a coordinate of y, along a walk or a grid, whose labels are out of order."""
    import pandas as pd

    levels = [index.get_level_values(i).unique() for i in range(index.nlevels)]
    if index.nlevels > 1 and (
        tuple(map(len, levels)) != lengths or not index.equals(pd.MultiIndex.from_product(levels))
    ):
        raise ValueError(
            f"y's stacked coordinates {names.quote(index.names)} do not run over {lengths} cells "
            f"in C order; unstack them, {BY_POSITION}"
        )
    for level in levels:
        if problem := label_order.describe_disorder(level):
            raise ValueError(
                f"y's coordinates along {level.name!r} {problem}; use its sortby({level.name!r}), "
                f"{BY_POSITION}"
            )
