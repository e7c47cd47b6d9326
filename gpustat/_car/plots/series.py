"""A field with one axis, drawn with intervals around it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._car.plots import labelling
from gpustat._input import arrays
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Z = 1.96
_MAX_NAMED = 60  # areas
_MAX_BARS = 200


def _draw(
    x: Any, fields: Sequence[NDArray[Any]], xlabel: str, name: str, *, joined: bool
) -> tuple["Figure", "Axes"]:
    raw, smoothed, sd = fields
    figure = figures.new(10, 4.6)
    panel = figure.subplots()
    long = len(x) > 2000
    size = float(np.clip(70 / np.sqrt(len(x)), 1.5, 4))
    data: dict[str, Any] = {"color": "0.6" if long else "0.25", "markeredgewidth": 0}
    # Where the data are dense they go under the band, which they would otherwise hide.
    panel.plot(
        x, raw, "o", ms=size, zorder=0.5 if long else 3, rasterized=long, label="Raw", **data
    )
    ends, label = (smoothed - _Z * sd, smoothed + _Z * sd), f"±{_Z} sd"
    if joined:
        panel.plot(x, smoothed, color="navy", linewidth=1 if long else 1.4, label="Smoothed")
        panel.fill_between(x, *ends, color="C0", alpha=0.3, linewidth=0, label=label)
        panel.margins(x=0.01)
    else:
        panel.plot(x, smoothed, "o", color="C0", markersize=size + 0.5, label="Smoothed")
        panel.vlines(x, *ends, color="C0", alpha=0.4, linewidth=size / 2, label=label)
        panel.set_xlim(-1, len(x))
    panel.set(xlabel=xlabel, ylabel=name)
    figure.legend(loc="outside upper right", ncols=3, frameon=False, markerscale=4 / size)
    return figure, panel


def line(fields: Sequence[NDArray[Any]], axis: labelling.Axis, name: str) -> "Figure":
    """Draw a series: its data as points, and the smoothed line in a band."""
    from matplotlib import dates, ticker

    labels = labelling.index(axis, len(fields[0]))
    x = labels.to_timestamp() if arrays.is_pandas(labels, "PeriodIndex") else labels
    is_dated = arrays.is_pandas(x, "DatetimeIndex")
    is_scale = (is_dated or x.dtype.kind in "iuf") and x.is_unique
    is_scale = is_scale and (x.is_monotonic_increasing or x.is_monotonic_decreasing)
    places = np.asarray(x.tz_localize(None) if is_dated else x) if is_scale else np.arange(len(x))
    xlabel = labelling.title(axis, "Position" if axis.labels is None else "")
    figure, panel = _draw(places, fields, xlabel, name, joined=len(x) > 1)
    if not is_scale or len(x) == 1:
        labelling.mark(panel.xaxis, labels, 15)
    elif is_dated:
        concise: Any = dates.ConciseDateFormatter  # which only some versions annotate
        panel.xaxis.set_major_formatter(concise(panel.xaxis.get_major_locator()))
    elif x.dtype.kind != "f":
        panel.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return figure


def ranking(fields: Sequence[NDArray[Any]], axis: labelling.Axis, name: str) -> "Figure":
    """Draw areas in the order of their smoothed values, with intervals and the data."""
    size, order = len(fields[0]), np.argsort(fields[1], kind="stable")
    xlabel = f"{labelling.title(axis, '')}, in order of smoothed value"
    ranked = [field[order] for field in fields]
    figure, panel = _draw(np.arange(size), ranked, xlabel, name, joined=size > _MAX_BARS)
    if size <= _MAX_NAMED:
        labelling.mark(panel.xaxis, labelling.index(axis, size)[order], size)
        panel.tick_params("x", labelsize=8)
    else:
        panel.set_xlabel("Rank of the area's smoothed value")
    return figure
