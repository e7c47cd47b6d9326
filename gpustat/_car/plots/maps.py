"""Maps of the raw data, the smoothed field and its sd, with shared colour scales."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._car.plots import labelling
from gpustat._graph.labels import Index
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.path import Path

_PANELS = ("Raw", "Smoothed", "Posterior sd")
_MISSING_COLOUR = "0.82"  # a grey, which neither colour map has
_CLIPPED_TAIL = 0.005  # the fraction of the raw data, at each end, that may fall off the scale
_MAX_GAP_FRACTION = 0.05  # up to this fraction of the cells, gaps do not count in the sd's scale
_MAX_ASPECT = 4.0
_MAX_NAMED = 50  # up to this many areas, a heat map is made tall enough to show every id


@dataclass(frozen=True)
class Map:
    """How to draw one value for each cell in a panel.

    `paint` takes the panel, the values, the panel's width in inches, and the colour scale. `aspect`
    is the panel's height over its width.
    """

    paint: Callable[["Axes", NDArray[np.float64], float, dict[str, Any]], None]
    aspect: float
    xlabel: str = ""
    ylabel: str = ""


def raster(rows: Index, columns: Index, xlabel: str, ylabel: str, *, of_areas: bool) -> Map:
    """Draw a cell for each pair of labels, with the first row on top."""
    aspect = float(np.clip(len(rows) / len(columns), 1 / _MAX_ASPECT, _MAX_ASPECT))
    if of_areas:
        aspect = max(0.8, len(rows) / 25) if len(rows) <= _MAX_NAMED else 1.3

    def paint(
        panel: "Axes", values: NDArray[np.float64], width: float, colours: dict[str, Any]
    ) -> None:
        # Any other interpolation would smooth the raw data and widen its gaps.
        panel.imshow(values, aspect="auto", interpolation="nearest", **colours)
        labelling.set_ticks(panel.xaxis, columns, max(2, int(2.2 * width)))
        if not of_areas:
            labelling.set_ticks(panel.yaxis, rows, max(2, int(3 * width * aspect)))
        elif len(rows) <= 8 * width * aspect:
            labelling.set_ticks(panel.yaxis, rows, len(rows))
        else:  # a subset of the ids would say nothing about the areas between them
            panel.set_yticks([])
        panel.tick_params(labelsize=8)

    return Map(paint, aspect, xlabel, ylabel)


def _map_limits(
    points: NDArray[np.float64], margin: float, in_degrees: bool
) -> tuple[dict[str, Any], float]:
    """Return the settings of a panel that shows the points undistorted, and its aspect."""
    low, high = points.min(axis=0), points.max(axis=0)
    middle = (low + high) / 2
    units = np.array([max(np.cos(np.radians(middle[1])), 0.1) if in_degrees else 1, 1])
    span = (high - low) * units
    longest = span.max() or 1
    span = np.maximum(span, longest / _MAX_ASPECT) + 2 * margin * longest
    x, y = np.transpose([middle - span / units / 2, middle + span / units / 2])
    return {"xlim": x, "ylim": y, "xticks": [], "yticks": []}, float(span[1] / span[0])


def dots(points: NDArray[np.float64], in_degrees: bool) -> Map:
    """Draw a dot for each area."""
    limits, aspect = _map_limits(points, 0.05, in_degrees)

    def paint(
        panel: "Axes", values: NDArray[np.float64], width: float, colours: dict[str, Any]
    ) -> None:
        side = 72 * width * min(0.8 * np.sqrt(aspect / len(points)), 0.045 * max(aspect, 1))
        edges: dict[str, Any] = {"edgecolors": "0.25", "linewidths": 0.3 * (side > 5)}
        x, y = points.T
        panel.scatter(x, y, s=max(side, 1) ** 2, c=values, plotnonfinite=True, **edges, **colours)
        panel.set(**limits)

    return Map(paint, aspect)


def choropleth(outlines: Sequence["Path"], in_degrees: bool) -> Map:
    """Fill each area's outline."""
    from matplotlib.collections import PathCollection

    limits, aspect = _map_limits(np.vstack([path.vertices for path in outlines]), 0.01, in_degrees)

    def paint(
        panel: "Axes", values: NDArray[np.float64], width: float, colours: dict[str, Any]
    ) -> None:
        # White borders would hide small areas, so their borders take the colour of their fill.
        edges = "white" if width * np.sqrt(aspect / len(outlines)) > 0.12 else "face"
        areas = PathCollection(outlines, array=values, edgecolors=edges, linewidths=0.3, **colours)
        panel.add_collection(areas, autolim=False)
        panel.set(**limits)
        panel.spines[:].set_visible(False)

    return Map(paint, aspect)


def _colour_scale(name: str, *covered: NDArray[np.float64]) -> dict[str, Any]:
    from matplotlib import colormaps
    from matplotlib.colors import Normalize

    values = np.concatenate([part[np.isfinite(part)] for part in covered])
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    # Widen the scale of a constant field, whose rounding errors would otherwise show as a pattern.
    if high - low <= 1e-12 * abs(high):
        low, high = (low - 0.1 * abs(high), high + 0.1 * abs(high)) if high else (0, 1)
    return {
        "cmap": colormaps[name].with_extremes(bad=_MISSING_COLOUR),
        "norm": Normalize(low, high),
    }


def _trimmed_range(raw: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the range of the data without outliers, which would wash out the smoothed map."""
    values = np.sort(raw[np.isfinite(raw)])
    cut = int(_CLIPPED_TAIL * len(values))
    return values[[cut, -1 - cut]] if len(values) else values


def _make_figure(
    aspect: float, count: int, is_across: bool
) -> tuple["Figure", NDArray[Any], float]:
    """Return a figure, its panels indexed by quantity and slice, and a panel's width in inches."""
    rows, columns = (count, 3) if is_across else (3, count)
    tallest = 7.0 if rows == 1 else max(8.4, 1.2 * rows)
    width = min(max(11.0, 1.8 * columns) / columns, 8.0, tallest / rows / aspect)
    figure = figures.new(columns * (width + 0.15) + 1.9, rows * (width * aspect + 0.3) + 1.5)
    figure.set_layout_engine("compressed")
    panels = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True)
    return figure, panels.T if is_across else panels, width


def _set_column_titles(panels: NDArray[Any], titles: Sequence[str], width: float) -> None:
    size = 11 if width > 1.4 else 8
    line_length = int(120 * width / size)
    for panel, title in zip(panels.flat, titles, strict=True):
        lines = [
            textwrap.fill(line, line_length, break_long_words=False) for line in title.split("\n")
        ]
        panel.set_title("\n".join(lines), size=size)


def _set_row_titles(panels: NDArray[Any], titles: Sequence[str]) -> None:
    style = {"textcoords": "offset points", "rotation": 90, "ha": "right", "va": "center"}
    for panel, title in zip(panels, titles, strict=True):
        beside = panel.yaxis.label if panel.get_ylabel() else panel
        panel.annotate(title, (0, 0.5), (-6, 0), xycoords=(beside, panel), size=11, **style)


def draw(
    fields: Sequence[NDArray[np.float64]], titles: Sequence[str], painter: Map, name: str
) -> "Figure":
    """Map the raw data, the smoothed field and the sd.

    The first dimension of each array in `fields` runs over the slices, which have these titles.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.patches import Patch

    raw, smoothed, sd = fields
    # Wide maps are stacked, so that each has as much of the figure's width as it can.
    is_across = painter.aspect > 0.5 if len(raw) == 1 else painter.aspect < 0.35
    figure, panels, width = _make_figure(painter.aspect, len(raw), is_across)
    # The sd at a gap is far larger than elsewhere, so a few gaps would wash out the rest of the
    # map.
    has_few_gaps = np.isnan(raw).mean() <= _MAX_GAP_FRACTION
    value_scale = _colour_scale("viridis", _trimmed_range(raw), smoothed)
    sd_scale = _colour_scale("magma_r", sd[~np.isnan(raw)] if has_few_gaps else sd)
    for quantity, slice_number in np.ndindex(panels.shape):
        panel = panels.item(quantity, slice_number)
        painter.paint(
            panel, fields[quantity][slice_number], width, sd_scale if quantity == 2 else value_scale
        )
        panel.set(box_aspect=painter.aspect, xlabel=painter.xlabel, ylabel=painter.ylabel)
        panel.label_outer()
    if len(titles) == 1:
        _set_column_titles(panels, _PANELS, width)
        if titles[0]:
            figure.suptitle(titles[0].replace("\n", ", "))
    else:
        grid, top, side = (panels.T, _PANELS, titles) if is_across else (panels, titles, _PANELS)
        _set_column_titles(grid[0], top, width)
        _set_row_titles(grid[:, 0], side)

    length = width * (1 if is_across else painter.aspect) + 0.15
    for group, colours, label, values in (
        (panels[:2], value_scale, name, raw),
        (panels[2:], sd_scale, "sd", sd),
    ):
        below, above = (values < colours["norm"].vmin).any(), (values > colours["norm"].vmax).any()
        bar = figure.colorbar(
            ScalarMappable(**colours),
            ax=group.ravel().tolist(),
            location="bottom" if is_across else "right",
            aspect=len(group) * length / 0.16,
            shrink=0.88,
            fraction=0.25,
            pad=0.02,
            label=label,
            extend=("neither", "min", "max", "both")[below + 2 * above],
        )
        bar.ax.tick_params(labelsize=8)
        bar.ax.locator_params(nbins=max(2, min(8, int(1.6 * len(group) * length))))
    if not all(np.isfinite(field).all() for field in fields):
        key = Patch(color=_MISSING_COLOUR, label="No data")
        figure.legend(handles=[key], loc="outside upper right", frameon=False)
    return figure
