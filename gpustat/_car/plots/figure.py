"""Choosing the plot that suits a field's axes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import extras
from gpustat._car.plots import geometry, labelling, maps, series
from gpustat._car.plots.labelling import Axis
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Axis", "draw"]


def _check(fields: Sequence[NDArray[Any]], axes: Sequence[Axis]) -> None:
    shapes = [field.shape for field in fields]
    if len(set(shapes)) > 1 or len(shapes[0]) != len(axes):
        raise ValueError(f"raw, smoothed and sd must share {len(axes)} axes, but are {shapes}")
    for at, (axis, size) in enumerate(zip(axes, shapes[0], strict=True)):
        if axis.labels is not None and len(axis.labels) != size:
            raise ValueError(f"axis {at} has {len(axis.labels)} labels for {size} cells")


def _placed(
    axes: Sequence[Axis], shape: Sequence[int], points: Any, polygons: Any
) -> tuple[list[int], maps.Map]:
    """Give the axis of areas that the geometry describes, and the map of it."""
    if points is not None and polygons is not None:
        raise ValueError("pass points or polygons, not both")
    degrees = geometry.is_in_degrees(polygons if points is None else points)
    errors = []
    # A matrix may stand for ages or times as well as places, so each is tried, longest first.
    for at in sorted(range(len(axes)), key=lambda at: (shape[at], at), reverse=True):
        if axes[at].kind != "areas":
            continue
        try:
            if points is not None:
                places = geometry.points(points, axes[at], shape[at])
                return [at], maps.dots(places, degrees)
            outlines = geometry.polygons(polygons, axes[at], shape[at])
            return [at], maps.choropleth(outlines, degrees)
        except ValueError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    given = "polygons" if points is None else "points"
    raise ValueError(f"{given} places the areas of a graph or matrix, but this model has none")


def _time_first(axes: Sequence[Axis], among: Sequence[int]) -> list[int]:
    time = next((at for at in among if axes[at].kind == "line"), None)
    return sorted(among, key=lambda at: at != time)


def _raster_axes(axes: Sequence[Axis]) -> list[int]:
    """Choose the axes that run down and across a raster."""
    if grids := [at for at, axis in enumerate(axes) if axis.kind == "rows"]:
        return [grids[-1], grids[-1] + 1]
    pair = _time_first(axes, range(len(axes)))[1:] if len(axes) > 2 else [0, 1]
    return sorted(pair, key=lambda at: axes[at].kind != "areas")


def _refuse_times(times: Any, axes: Sequence[Axis]) -> None:
    if times is not None:
        has_areas = len(axes) > 1 and any(axis.kind == "areas" for axis in axes)
        raise ValueError(
            "times picks slices, but this plot shows all of the data at once"
            + "; pass points or polygons for a map at each time" * has_areas
        )


def _slice_title(axes: Sequence[Axis], labels: Sequence[Any], places: dict[int, int]) -> str:
    lines: list[str] = []
    for at, place in places.items():
        axis, label = axes[at], labelling.text(labels[at], place)
        if axis.kind == "line" and not lines:
            lines.append(f"{labelling.title(axis, 'Time' * (axis.labels is None))} {label}".strip())
        else:  # by number, as "Row" would be taken for the map's own
            lines.append(f"{labelling.title(axis, f'Axis {at}', by_kind=False)}: {label}")
    return "\n".join(lines)


def draw(
    raw: NDArray[np.float64],
    smoothed: NDArray[np.float64],
    sd: NDArray[np.float64],
    axes: Sequence[Axis],
    *,
    name: str = "y",
    points: Any = None,
    polygons: Any = None,
    times: Any = None,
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
        A point or an outline for each area, as coordinates or with ``__geo_interface__``.
        A pandas object, a mapping or GeoJSON features are joined to the areas by id.
    times : optional
        The slices to show, by position or label. Time is the first line that is not on the
        map. Any further axis is cut at its middle, unless a slice is a tuple, with time first
        and then an entry for each such axis.

    Returns
    -------
    matplotlib.figure.Figure
    """
    extras.need("matplotlib.pyplot", "plot")
    fields, name = [raw, smoothed, sd], figures.literal(name)
    _check(fields, axes)
    labels = [labelling.index(axis, size) for axis, size in zip(axes, raw.shape, strict=True)]
    names = [labelling.title(axis, f"Axis {at}") for at, axis in enumerate(axes)]
    if points is not None or polygons is not None:
        mapped, kind = _placed(axes, raw.shape, points, polygons)
    elif len(axes) == 1:
        _refuse_times(times, axes)
        plot = series.ranking if axes[0].kind == "areas" else series.line
        return plot(fields, axes[0], name)
    else:
        down, along = mapped = _raster_axes(axes)
        if of_areas := axes[down].kind == "areas":
            # Areas have no order of their own, and a pattern shows only when like are together.
            values = np.moveaxis(smoothed, down, 0).reshape(len(labels[down]), -1)
            order = np.argsort(-values.mean(axis=1), kind="stable")
            fields = [field.take(order, down) for field in fields]
            labels[down] = labels[down][order]
            names[down] += ", by mean smoothed value"
            if len(axes) == 2:
                names[along] = labelling.title(axes[along], "Time")
        kind = maps.raster(
            labels[down], labels[along], names[along], names[down], of_areas=of_areas
        )

    sliced = _time_first(axes, [at for at in range(len(axes)) if at not in mapped])
    fields = [field.transpose(*sliced, *mapped) for field in fields]
    if not sliced:
        _refuse_times(times, axes)
        return maps.draw([field[None] for field in fields], [""], kind, name)

    chosen = labelling.slices(times, [labels[at] for at in sliced])
    titles = [_slice_title(axes, labels, dict(zip(sliced, cut, strict=True))) for cut in chosen]
    shown = [np.stack([field[places] for places in chosen]) for field in fields]
    return maps.draw(shown, titles, kind, name)
