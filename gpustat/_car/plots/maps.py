"""Maps of the raw data, the smoothed field and its sd, on shared scales."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._car.plots import labelling
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.path import Path

_PANELS = ("Raw", "Smoothed", "Posterior sd")
_MISSING = "0.82"  # a grey, which neither colour map has
_TAIL = 0.005  # of the raw data at each end, which may fall off the scale
_FEW_GAPS = 0.05  # as a share of the cells
_MAX_OBLONG = 4.0
_MAX_NAMED = 50  # rows of a heat map


@dataclass(frozen=True)
class Map:
    """A way to draw values in a panel.

    Attributes
    ----------
    paint : callable
        Takes the panel, the values, the panel's width in inches and the colour scale's keywords.
    shape : float
        The panel's height over its width.
    xlabel, ylabel : str
        What the panel's axes are called.
    """

    paint: Callable[["Axes", NDArray[Any], float, dict[str, Any]], None]
    shape: float
    xlabel: str = ""
    ylabel: str = ""


def raster(rows: Any, columns: Any, xlabel: str, ylabel: str, *, of_areas: bool) -> Map:
    """Draw a cell for each pair of labels, with the first row on top."""
    shape = float(np.clip(len(rows) / len(columns), 1 / _MAX_OBLONG, _MAX_OBLONG))
    if of_areas:
        shape = max(0.8, len(rows) / 25) if len(rows) <= _MAX_NAMED else 1.3

    def paint(panel: "Axes", values: NDArray[Any], width: float, colours: dict[str, Any]) -> None:
        # Any other interpolation would smooth the raw data and widen its gaps.
        panel.imshow(values, aspect="auto", interpolation="nearest", **colours)
        labelling.mark(panel.xaxis, columns, max(2, int(2.2 * width)))
        if not of_areas:
            labelling.mark(panel.yaxis, rows, max(2, int(3 * width * shape)))
        elif len(rows) <= 8 * width * shape:
            labelling.mark(panel.yaxis, rows, len(rows))
        else:  # a sample of sorted ids would say nothing of those between them
            panel.set_yticks([])
        panel.tick_params(labelsize=8)

    return Map(paint, shape, xlabel, ylabel)


def _frame(places: NDArray[Any], margin: float, in_degrees: bool) -> tuple[dict[str, Any], float]:
    """Give the settings of a panel that shows `places` undistorted, and its shape."""
    low, high = places.min(axis=0), places.max(axis=0)
    middle = (low + high) / 2
    units = np.array([max(np.cos(np.radians(middle[1])), 0.1) if in_degrees else 1, 1])
    span = (high - low) * units
    longest = span.max() or 1
    span = np.maximum(span, longest / _MAX_OBLONG) + 2 * margin * longest
    x, y = np.transpose([middle - span / units / 2, middle + span / units / 2])
    return {"xlim": x, "ylim": y, "xticks": [], "yticks": []}, float(span[1] / span[0])


def dots(places: NDArray[Any], in_degrees: bool) -> Map:
    """Draw a dot for each area."""
    frame, shape = _frame(places, 0.05, in_degrees)

    def paint(panel: "Axes", values: NDArray[Any], width: float, colours: dict[str, Any]) -> None:
        side = 72 * width * min(0.8 * np.sqrt(shape / len(places)), 0.045 * max(shape, 1))
        edges: dict[str, Any] = {"edgecolors": "0.25", "linewidths": 0.3 * (side > 5)}
        x, y = places.T
        panel.scatter(x, y, s=max(side, 1) ** 2, c=values, plotnonfinite=True, **edges, **colours)
        panel.set(**frame)

    return Map(paint, shape)


def choropleth(outlines: Sequence["Path"], in_degrees: bool) -> Map:
    """Fill each area's outline."""
    from matplotlib.collections import PathCollection

    frame, shape = _frame(np.vstack([path.vertices for path in outlines]), 0.01, in_degrees)

    def paint(panel: "Axes", values: NDArray[Any], width: float, colours: dict[str, Any]) -> None:
        # Borders would hide small areas, whose own colour closes the seams between them instead.
        edges = "white" if width * np.sqrt(shape / len(outlines)) > 0.12 else "face"
        areas = PathCollection(outlines, array=values, edgecolors=edges, linewidths=0.3, **colours)
        panel.add_collection(areas, autolim=False)
        panel.set(**frame)
        panel.spines[:].set_visible(False)

    return Map(paint, shape)


def _colours(name: str, *covered: NDArray[Any]) -> dict[str, Any]:
    from matplotlib import colormaps
    from matplotlib.colors import Normalize

    values = np.concatenate([part[np.isfinite(part)] for part in covered])
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    # A scale that fits a constant would show its rounding errors as a pattern.
    if high - low <= 1e-12 * abs(high):
        low, high = (low - 0.1 * abs(high), high + 0.1 * abs(high)) if high else (0, 1)
    return {"cmap": colormaps[name].with_extremes(bad=_MISSING), "norm": Normalize(low, high)}


def _bulk(raw: NDArray[Any]) -> NDArray[Any]:
    """Give the ends of the data less its outliers, which would flatten the smoothed map."""
    values = np.sort(raw[np.isfinite(raw)])
    cut = int(_TAIL * len(values))
    return values[[cut, -1 - cut]] if len(values) else values


def _layout(shape: float, count: int, across: bool) -> tuple["Figure", NDArray[Any], float]:
    """Give a figure, its panels by quantity and then slice, and their width in inches."""
    rows, columns = (count, 3) if across else (3, count)
    tallest = 7.0 if rows == 1 else max(8.4, 1.2 * rows)
    width = min(max(11.0, 1.8 * columns) / columns, 8.0, tallest / rows / shape)
    figure = figures.new(columns * (width + 0.15) + 1.9, rows * (width * shape + 0.3) + 1.5)
    figure.set_layout_engine("compressed")
    panels = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True)
    return figure, panels.T if across else panels, width


def _head(panels: NDArray[Any], titles: Sequence[str], width: float) -> None:
    size = 11 if width > 1.4 else 8
    room = int(120 * width / size)
    for panel, title in zip(panels.flat, titles, strict=True):
        lines = [textwrap.fill(line, room, break_long_words=False) for line in title.split("\n")]
        panel.set_title("\n".join(lines), size=size)


def _flank(panels: NDArray[Any], titles: Sequence[str]) -> None:
    style = {"textcoords": "offset points", "rotation": 90, "ha": "right", "va": "center"}
    for panel, title in zip(panels, titles, strict=True):
        beside = panel.yaxis.label if panel.get_ylabel() else panel
        panel.annotate(title, (0, 0.5), (-6, 0), xycoords=(beside, panel), size=11, **style)


def draw(fields: Sequence[NDArray[Any]], titles: Sequence[str], kind: Map, name: str) -> "Figure":
    """Map raw, smoothed and sd, whose first dimension runs over slices with these titles."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.patches import Patch

    raw, smoothed, sd = fields
    # Wide maps are stacked, so that each has as much of the figure's width as it can.
    across = kind.shape > 0.5 if len(raw) == 1 else kind.shape < 0.35
    figure, panels, width = _layout(kind.shape, len(raw), across)
    # A gap's sd is much the largest, and a few of them would flatten the rest of the map.
    has_few_gaps = np.isnan(raw).mean() <= _FEW_GAPS
    level = _colours("viridis", _bulk(raw), smoothed)
    spread = _colours("magma_r", sd[~np.isnan(raw)] if has_few_gaps else sd)
    for quantity, at in np.ndindex(panels.shape):
        panel = panels.item(quantity, at)
        kind.paint(panel, fields[quantity][at], width, spread if quantity == 2 else level)
        panel.set(box_aspect=kind.shape, xlabel=kind.xlabel, ylabel=kind.ylabel)
        panel.label_outer()
    if len(titles) == 1:
        _head(panels, _PANELS, width)
        if titles[0]:
            figure.suptitle(titles[0].replace("\n", ", "))
    else:
        grid, top, side = (panels.T, _PANELS, titles) if across else (panels, titles, _PANELS)
        _head(grid[0], top, width)
        _flank(grid[:, 0], side)

    length = width * (1 if across else kind.shape) + 0.15
    for group, colours, label, values in (
        (panels[:2], level, name, raw),
        (panels[2:], spread, "sd", sd),
    ):
        below, above = (values < colours["norm"].vmin).any(), (values > colours["norm"].vmax).any()
        bar = figure.colorbar(
            ScalarMappable(**colours),
            ax=group.ravel().tolist(),
            location="bottom" if across else "right",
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
        key = Patch(color=_MISSING, label="No data")
        figure.legend(handles=[key], loc="outside upper right", frameon=False)
    return figure
