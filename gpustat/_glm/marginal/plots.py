"""Drawing marginal means along a variable."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gpustat._glm.marginal import targets
from gpustat._glm.marginal.requests import Request, read_variables
from gpustat._glm.marginal.source import Source
from gpustat._glm.marginal.targets import Target
from gpustat._glm.types import FloatArray, Index
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CURVE_POINTS = 50
_COLOUR_POINTS = 3  # the values of a number that is not on the axis
_MAX_COLOURS = _MAX_PANELS = 12
_MAX_LABELS = 30  # with more levels, they are sorted, and only the ends are named
_NAMED_ENDS = 5
_COLUMNS = 3
_LETTERS_ACROSS = 80  # more than fit under the axes are slanted
_MAX_WIDTHS = 3  # an interval may stretch the axis by this many typical ones, or spans of the means
_COLOURS = (*(f"C{k}" for k in range(10)), "black", "gold")


def _limits(estimates: FloatArray, lower: FloatArray, upper: FloatArray) -> list[float] | None:
    """Choose an axis with all the estimates, and the intervals that are not far wider than most."""
    if not (shown := estimates[np.isfinite(estimates)]).size:
        return None
    widths = (upper - lower)[np.isfinite(upper - lower)]
    typical = np.quantile(widths, 0.5, method="lower") if widths.size else 0.0
    reach, ends = _MAX_WIDTHS * max(typical, np.ptp(shown) / _MAX_WIDTHS), np.r_[lower, upper]
    is_near = (ends >= shown.min() - reach) & (ends <= shown.max() + reach)
    low, high = (values := np.r_[shown, ends[is_near]]).min(), values.max()
    margin = 0.05 * (high - low or abs(high) or 1)
    return [low - margin, high + margin]


def _draw_curves(axes: Axes, values: Index, table: FloatArray) -> list[Any]:
    """`table` has the estimates and the two bounds, by value and colour."""
    order, handles = values.argsort(), []
    x: Any = values[order].to_timestamp() if isinstance(values, pd.PeriodIndex) else values[order]
    for (means, lower, upper), colour in zip(
        np.moveaxis(table[:, order], 2, 0), _COLOURS, strict=False
    ):
        axes.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)
        handles += axes.plot(x, means, color=colour, marker="o" if len(x) == 1 else "")
    return handles


def _draw_levels(axes: Axes, levels: Index, table: FloatArray, max_letters: int) -> list[Any]:
    count, colours, handles = len(levels), table.shape[2], []
    is_long = count > _MAX_LABELS
    order = np.argsort(table[0].mean(axis=1), kind="stable") if is_long else np.arange(count)
    sizes = (max(2.0, 30 / math.sqrt(count)), min(1.0, 150 / count)) if is_long else (6.0, 1.5)
    for k, (means, lower, upper) in enumerate(np.moveaxis(table[:, order], 2, 0)):
        x, colour = np.arange(count) + 0.6 * ((k + 0.5) / colours - 0.5), _COLOURS[k]
        axes.vlines(x, lower, upper, colour, linewidth=sizes[1], alpha=0.4 if is_long else 1)
        handles += axes.plot(x, means, "o", color=colour, markersize=sizes[0])
    labels = [figures.escaped_label(level, 20) for level in levels[order]]
    if is_long:
        axes.set_xticks([])
        shown = np.isfinite(table[0, order].mean(axis=1)).sum()
        ends = {"Lowest": labels[:_NAMED_ENDS], "Highest": labels[:shown][: -_NAMED_ENDS - 1 : -1]}
        for (title, names), place, side in zip(
            ends.items(), (0, 1), ("left", "right"), strict=True
        ):
            style: dict[str, Any] = {"ha": side, "va": "top", "fontsize": "small"}
            text = "\n".join([f"{title}:", *names])
            axes.annotate(text, (place, 0), (0, -4), "axes fraction", "offset points", **style)
    else:
        is_crowded = count * (2 + max(map(len, labels))) > max_letters
        slant: Any = (
            {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        )
        axes.set_xticks(range(count), labels, **slant)
        axes.set_xlim(-0.5, count - 0.5)
    return handles


def _draw_panel(
    axes: Axes, target: Target, values: Index, table: FloatArray, columns: int
) -> list[Any]:
    if limits := _limits(*table.reshape(3, -1)):
        table = np.clip(table, 2 * limits[0] - limits[1], 2 * limits[1] - limits[0])
        axes.set_ylim(*limits)
    label = figures.escaped_label(target.name)
    if target.levels is None:
        axes.set_xlabel(label)
        return _draw_curves(axes, values, table)
    is_long = len(values) > _MAX_LABELS
    axes.set_xlabel(f"{label}: {len(values):,} levels, by mean" if is_long else label)
    return _draw_levels(axes, values, table, _LETTERS_ACROSS // columns)


def _colour_name(label: tuple[Any, ...]) -> str:
    texts = (f"{each:.4g}" if isinstance(each, float) else str(each) for each in label)
    return figures.escaped_label(", ".join(texts))


def _check_count(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise ValueError(
            f"the plot would have {count:,} {things}, and the limit is {limit}; marginal_means "
            "gives the numbers"
        )


def _add_legend(figure: Figure, handles: list[Any], index: Index) -> None:
    """`index` has a row for each colour."""
    title = figures.escaped_label(", ".join(map(str, index.names)))
    legend = figure.legend(handles, ["?"] * len(index), title=title, loc="outside right upper")
    for text, label in zip(legend.get_texts(), index.to_frame().itertuples(False), strict=True):
        text.set_text(_colour_name(label))  # a legend leaves out one that starts with an underscore


def plot(source: Source, variables: object) -> Figure:
    """Do the work of `plot_effect`."""
    if not (chosen := read_variables(source, variables)):
        raise ValueError("plot_effect needs a variable to draw along")
    chosen[1:] = [
        (target, targets.default_values(source, target, _COLOUR_POINTS) if given is None else given)
        for target, given in chosen[1:]
    ]
    family, request = source.family, Request.of_means(source, chosen, _CURVE_POINTS)
    classes, index = family.classes if family.has_classes else (None,), request.index(family)
    values = index.get_level_values(0).unique()
    colours = len(index) // (len(values) * len(classes))
    _check_count(colours, _MAX_COLOURS, "colours")
    _check_count(len(classes), _MAX_PANELS, "panels")
    table: FloatArray = request.tabulate(source)[["estimate", "lower", "upper"]].to_numpy().T
    table = table.reshape(3, len(values), colours, len(classes))
    columns = 2 if len(classes) == 4 else min(len(classes), _COLUMNS)
    rows = -(-len(classes) // columns)
    figure = figures.new(*((7.0, 4.5) if columns == 1 else (11.0, 3.6 * rows)))
    for k, label in enumerate(classes):
        axes = figure.add_subplot(rows, columns, k + 1)
        handles = _draw_panel(axes, chosen[0][0], values, table[..., k], columns)
        axes.set_title(figures.escaped_label(f"Class {label}") if family.has_classes else "")
        is_probability = family.has_classes or family.takes_trials
        what = f"Average {'probability' if is_probability else 'prediction'}"
        axes.set_ylabel(
            "" if k % columns else f"{what}, with {100 * source.options.level:g}% interval"
        )
    if index.nlevels > 1 + family.has_classes:
        first: Any = index[: colours * len(classes) : len(classes)]
        _add_legend(figure, handles, first.droplevel([0, -1] if family.has_classes else 0))
    return figure
