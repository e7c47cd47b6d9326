"""Reading the points or polygons that place areas on a map."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._car import xarrays
from gpustat._car.plots import labelling
from gpustat._graph.matching import key, match
from gpustat._input import arrays

if TYPE_CHECKING:
    from matplotlib.path import Path

_Ring = NDArray[np.float64]


def _geojson(obj: Any) -> Any:
    """Give the GeoJSON that `obj` is or stands for, or None."""
    obj = getattr(obj, "__geo_interface__", obj)
    if not (isinstance(obj, Mapping) and isinstance(obj.get("type"), str)):
        return None
    if obj["type"] == "Feature":
        return _geojson(obj.get("geometry")) or {"type": "GeometryCollection", "geometries": []}
    return obj


def _listed(given: Any, name: str) -> tuple[list[Any], Any]:
    """Give the shapes, and their ids or None."""
    if arrays.is_pandas(given, "DataFrame"):
        if hasattr(given, "geometry"):
            return list(given.geometry), given.index
        if name != "points" or given.shape[1] != 2:
            raise ValueError(
                f"{name} must have a geometry column{' or just x and y' * (name == 'points')}, "
                f"but its columns are {names.quote(given.columns)}"
            )
        return list(arrays.real_numbers(given, name)), given.index
    if arrays.is_pandas(given, "Series"):
        return list(given), given.index
    if (whole := _geojson(given)) is not None:
        if whole["type"] == "FeatureCollection":
            ids = [feature.get("id") for feature in whole["features"]]
            # GeoPandas writes row numbers for ids when it has no others.
            unnamed = None in ids or ids == [str(at) for at in range(len(ids))]
            return list(whole["features"]), None if unnamed else ids
        if whole["type"] == "GeometryCollection":
            return list(whole["geometries"]), None
        if whole["type"] == "MultiPoint" and name == "points":
            return list(whole["coordinates"]), None
        raise TypeError(f"{name} must have a shape for each area, not a single {whole['type']}")
    if isinstance(given, Mapping):
        return list(given.values()), list(given)
    if arrays.named_columns(given) is not None:
        return list(arrays.real_numbers(given, name)), None
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must have a shape for each area, not be a {type(given).__name__}")
    return list(given), None


def _from_xarray(given: Any, name: str, labels: Any) -> Any:
    """Give the shapes of a DataArray, or of a Dataset of x and y, with any ids as their index."""
    import pandas as pd

    if arrays.is_xarray(given, "Dataset"):
        is_one = len(given.data_vars) == 1
        given = xarrays.only_variable(given, name) if is_one else given.to_dataarray().T
    if not given.ndim:
        raise TypeError(f"{name} must have a shape for each area, not be a single value")
    held = [each.dims[0] for each in xarrays.coordinates_with(given, labels.tolist())]
    dim = labels.name if labels.name in given.dims else [*held, given.dims[0]][0]
    given = xarrays.indexed_by(given, dim, labels.tolist(), name).transpose(dim, ...)
    shapes = list(given.to_numpy())
    return pd.Series(shapes, given.indexes[dim], object) if dim in given.indexes else shapes


def _by_area(given: Any, name: str, axis: labelling.Axis, size: int) -> list[tuple[Any, Any]]:
    """Give each area's id with its shape, or with None."""
    import pandas as pd

    labels = labelling.index(axis, size)
    if arrays.is_xarray(given):
        given = _from_xarray(given, name, labels)
    if arrays.is_pandas(given, "DataFrame") and labels.name in given.columns:
        given = given.set_index(labels.name)
    (shapes, ids), areas = _listed(given, name), labels.tolist()
    known = set(map(key, areas))
    is_keyed = isinstance(given, Mapping) and _geojson(given) is None
    only_counts = arrays.is_pandas(ids, "Index") and arrays.counts_rows(ids)
    if ids is None or (only_counts and known != set(ids)) or (axis.labels is None and not is_keyed):
        if len(shapes) != size:
            raise ValueError(f"{name} has {len(shapes)} entries, but there are {size} areas")
        if axis.is_shuffled:
            raise ValueError(
                f"{name} has no ids, and the areas have had more than one order, so a position is "
                "ambiguous; pass a pandas object that the ids index, or a dict"
            )
        return list(zip(areas, shapes, strict=True))
    used = [at for at, own in enumerate(ids) if key(own) in known]
    if len(used) >= size:  # the map may cover more than the graph
        shapes, ids = [shapes[at] for at in used], pd.Index(ids)[used]
    places = match(areas, pd.Index(ids), name)
    return [(area, shapes[at] if at >= 0 else None) for area, at in zip(areas, places, strict=True)]


def _is_absent(shape: Any) -> bool:
    return shape is None or (isinstance(shape, float) and np.isnan(shape))


def _require(found: Sequence[bool], shapes: Sequence[tuple[Any, Any]], name: str) -> None:
    if lacking := [area for (area, _), has in zip(shapes, found, strict=True) if not has]:
        raise ValueError(f"{name} has no geometry for these areas: {names.quote(lacking)}")


def _point(shape: Any, name: str) -> NDArray[Any]:
    if (geometry := _geojson(shape)) is not None:
        if "Polygon" in geometry["type"]:
            raise TypeError(f"{name} is a {geometry['type']}; pass such shapes as polygons=")
        if geometry["type"] != "Point" and geometry.get("geometries") != []:
            raise TypeError(f"{name} must be a Point, not a {geometry['type']}")
        shape = tuple(geometry.get("coordinates", ()))[:2] or None
    place = np.full(2, np.nan) if _is_absent(shape) else arrays.real_numbers(shape, name)
    if place.shape != (2,):
        raise ValueError(f"{name} must be an x and a y, but its shape is {place.shape}")
    return place


def points(given: Any, axis: labelling.Axis, size: int) -> NDArray[np.float64]:
    """Give a row of x and y for each area."""
    shapes = _by_area(given, "points", axis, size)
    places = np.array([_point(shape, f"the point of area {a!r}") for a, shape in shapes], float)
    _require(np.isfinite(places).all(axis=1).tolist(), shapes, "points")
    return places


def _ring(vertices: Any, name: str) -> _Ring:
    ring = arrays.real_numbers(vertices, name).astype(np.float64)
    if ring.ndim != 2 or len(ring) < 3 or ring.shape[1] not in (2, 3):
        raise ValueError(f"{name} needs 3 or more rows of x and y, but its shape is {ring.shape}")
    if not np.isfinite(ring[:, :2]).all():
        raise ValueError(f"{name} has a vertex that is not finite")
    return np.vstack([ring[:, :2], ring[0, :2]])


def _is_inside(ring: _Ring, other: _Ring) -> bool:
    from matplotlib.path import Path

    # A vote, because a hole may touch the ring around it.
    return ring is not other and bool(Path(other).contains_points(ring[:-1]).mean() > 0.5)


def _rings(shape: Any, name: str) -> list[tuple[_Ring, bool]]:
    """List a shape's rings, each with whether it is a hole."""
    if _is_absent(shape):
        return []
    if (geometry := _geojson(shape)) is not None:
        kind = geometry["type"]
        if kind == "GeometryCollection":
            # Clipping a map leaves stray lines and points beside an area's polygons.
            parts = [part for part in geometry["geometries"] if "Polygon" in part["type"]]
            return [ring for part in parts for ring in _rings(part, name)]
        if kind not in ("Polygon", "MultiPolygon"):
            advice = "; pass such shapes as points=" * (kind == "Point")
            raise TypeError(f"{name} must be a Polygon or MultiPolygon, not a {kind}{advice}")
        parts = [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]
        return [(_ring(ring, name), at > 0) for part in parts for at, ring in enumerate(part)]
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise TypeError(f"{name} must be vertices or a geometry, not a {type(shape).__name__}")
    if not arrays.is_pandas(shape, "DataFrame"):
        shape = list(shape)
        if not shape or np.ndim(shape[0]) == 2:
            rings = [_ring(ring, name) for ring in shape]
            return [(a, sum(_is_inside(a, b) for b in rings) % 2 == 1) for a in rings]
    return [(_ring(shape, name), False)]


def _path(rings: Sequence[tuple[_Ring, bool]]) -> "Path":
    from matplotlib.path import Path

    parts = []
    for ring, is_hole in rings:
        x, y = (ring - ring[0]).T
        # Matplotlib leaves a hole empty only if it winds against the ring around it.
        is_clockwise = x[:-1] @ y[1:] < x[1:] @ y[:-1]
        parts.append(Path(ring if is_clockwise == is_hole else ring[::-1], closed=True))
    return Path.make_compound_path(*parts)


def polygons(given: Any, axis: labelling.Axis, size: int) -> list["Path"]:
    """Give each area's outline, with all its parts and holes."""
    shapes = _by_area(given, "polygons", axis, size)
    rings = [_rings(shape, f"the polygon of area {area!r}") for area, shape in shapes]
    _require([bool(own) for own in rings], shapes, "polygons")
    return [_path(own) for own in rings]


def is_in_degrees(given: Any) -> bool:
    """Say whether the shapes declare that they are in longitude and latitude."""
    return getattr(getattr(given, "crs", None), "is_geographic", False) is True
