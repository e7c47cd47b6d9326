"""Choosing and drawing the plot that suits a field's axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpustat._base import extras
from gpustat._car.plots import geometry, labelling, maps, series
from gpustat._car.plots.geometry import Shapes
from gpustat._car.plots.labelling import Axis
from gpustat._graph.labels import Index
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Axis", "draw"]


def _check_shapes(fields: Sequence[NDArray[np.float64]], axes: Sequence[Axis]) -> None:
    shapes = [field.shape for field in fields]
    if len(set(shapes)) > 1 or len(shapes[0]) != len(axes):
        raise ValueError(f"raw, smoothed and sd must share {len(axes)} axes, but are {shapes}")
    for i, (axis, size) in enumerate(zip(axes, shapes[0], strict=True)):
        if axis.labels is not None and len(axis.labels) != size:
            raise ValueError(f"axis {i} has {len(axis.labels)} labels for {size} cells")


def _map_of_areas(
    axes: Sequence[Axis], shape: Sequence[int], points: Shapes | None, polygons: Shapes | None
) -> tuple[list[int], maps.Map]:
    """Find the axis of areas that the geometry describes. Return it in a list, with its map."""
    if points is not None and polygons is not None:
        raise ValueError("pass points or polygons, not both")
    in_degrees = geometry.is_in_degrees(polygons if points is None else points)
    errors = []
    # A matrix structure may be over ages or times, so try every axis of areas, longest first.
    for i in sorted(range(len(axes)), key=lambda i: (shape[i], i), reverse=True):
        if axes[i].kind != "areas":
            continue
        try:
            if points is not None:
                locations = geometry.points(points, axes[i], shape[i])
                return [i], maps.dots(locations, in_degrees)
            boundaries = geometry.polygons(polygons, axes[i], shape[i])
            return [i], maps.choropleth(boundaries, in_degrees)
        except ValueError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    argument = "polygons" if points is None else "points"
    raise ValueError(f"{argument} places the areas of a graph or matrix, but this model has none")


def _with_time_first(axes: Sequence[Axis], candidates: Sequence[int]) -> list[int]:
    time = next((i for i in candidates if axes[i].kind == "line"), None)
    return sorted(candidates, key=lambda i: i != time)


def _raster_axes(axes: Sequence[Axis]) -> list[int]:
    """Choose the axes that run down and across a raster."""
    if grids := [i for i, axis in enumerate(axes) if axis.kind == "rows"]:
        return [grids[-1], grids[-1] + 1]
    pair = _with_time_first(axes, range(len(axes)))[1:] if len(axes) > 2 else [0, 1]
    return sorted(pair, key=lambda i: axes[i].kind != "areas")


def _refuse_times(times: object, axes: Sequence[Axis]) -> None:
    if times is not None:
        has_areas = len(axes) > 1 and any(axis.kind == "areas" for axis in axes)
        raise ValueError(
            "times picks slices, but this plot shows all of the data at once"
            + "; pass points or polygons for a map at each time" * has_areas
        )


def _slice_title(axes: Sequence[Axis], labels: Sequence[Index], positions: dict[int, int]) -> str:
    lines: list[str] = []
    for i, position in positions.items():
        axis, label = axes[i], labelling.text(labels[i], position)
        if axis.kind == "line" and not lines:
            lines.append(f"{labelling.title(axis, 'Time' * (axis.labels is None))} {label}".strip())
        else:  # name the axis by its number, since "Row" would suggest the map's own rows
            lines.append(f"{labelling.title(axis, f'Axis {i}', by_kind=False)}: {label}")
    return "\n".join(lines)


def draw(
    raw: NDArray[np.float64],
    smoothed: NDArray[np.float64],
    sd: NDArray[np.float64],
    axes: Sequence[Axis],
    *,
    name: str = "y",
    points: Shapes | None = None,
    polygons: Shapes | None = None,
    times: object = None,
) -> "Figure":
    """Plot data beside the field that smooths it.

    Parameters
    ----------
    raw, smoothed, sd : ndarray
        The data, and the field's posterior mean and sd. NaN marks a cell that has no value.
    axes : sequence of Axis
        One for each dimension of the arrays.
    name : str
        What the data are called.
    points, polygons : optional
        A point or a boundary for each area, as coordinates or with ``__geo_interface__``.
        A pandas object, a mapping or GeoJSON features are joined to the areas by id.
    times : optional
        The slices to show, by position or label. Time is the first walk that is not on the
        map. Any further axis is cut at its middle, unless a slice is a tuple, with time first
        and then an entry for each such axis.

    Returns
    -------
    matplotlib.figure.Figure
    """
    extras.import_optional("matplotlib.pyplot", "plot")
    fields, name = [raw, smoothed, sd], figures.escaped_label(name)
    _check_shapes(fields, axes)
    labels = [labelling.index(axis, size) for axis, size in zip(axes, raw.shape, strict=True)]
    names = [labelling.title(axis, f"Axis {i}") for i, axis in enumerate(axes)]
    if points is not None or polygons is not None:
        mapped, painter = _map_of_areas(axes, raw.shape, points, polygons)
    elif len(axes) == 1:
        _refuse_times(times, axes)
        plot = series.ranking if axes[0].kind == "areas" else series.line
        return plot(fields, axes[0], name)
    else:
        down, across = mapped = _raster_axes(axes)
        if of_areas := axes[down].kind == "areas":
            # Areas have no natural order. Sorting them by value puts similar rows together.
            values = np.moveaxis(smoothed, down, 0).reshape(len(labels[down]), -1)
            order = np.argsort(-values.mean(axis=1), kind="stable")
            fields = [field.take(order, down) for field in fields]
            labels[down] = labels[down][order]
            names[down] += ", by mean smoothed value"
            if len(axes) == 2:
                names[across] = labelling.title(axes[across], "Time")
        painter = maps.raster(
            labels[down], labels[across], names[across], names[down], of_areas=of_areas
        )

    sliced = _with_time_first(axes, [i for i in range(len(axes)) if i not in mapped])
    fields = [field.transpose(*sliced, *mapped) for field in fields]
    if not sliced:
        _refuse_times(times, axes)
        return maps.draw([field[None] for field in fields], [""], painter, name)

    chosen = labelling.slices(times, [labels[i] for i in sliced])
    titles = [_slice_title(axes, labels, dict(zip(sliced, cut, strict=True))) for cut in chosen]
    shown = [np.stack([field[positions] for positions in chosen]) for field in fields]
    return maps.draw(shown, titles, painter, name)
