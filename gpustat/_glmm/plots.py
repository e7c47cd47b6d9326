"""The plots of a mixed fit: its residuals, and caterpillar plots of its random effects."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpustat._glm import fit_plots
from gpustat._glm.types import FloatArray, Index
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, FigureBase

_COLUMNS = 3
_WIDTH, _ROW_HEIGHT = 11.0, 3.6  # in inches
_MAX_PANELS = 12
_MAX_LABELS = 30  # with more levels, only the two ends are labelled
_MAX_INTERVALS = 300  # with more levels, intervals are drawn at evenly spaced ranks
_EXTREME_LEVELS = 10  # and for this many levels at each end
_Z = 1.959964


class Effects(NamedTuple):
    """One column of a group's random effects."""

    title: str
    levels: Index
    modes: FloatArray
    sds: FloatArray


def _effects(fit: FittedMixedModel, group_names: Sequence[str]) -> list[Effects]:
    return [
        Effects(f"{name} | {group.name}", group.levels, each["effects"][:, j], each["sds"][:, j])
        for group, each in zip(fit.random, fit.estimate["groups"], strict=True)
        if group.name in group_names
        for j, name in enumerate(group.column_names)
    ]


def _label(level: object) -> str:
    return figures.escaped_label(
        ":".join(map(str, level)) if isinstance(level, tuple) else level, 20
    )


def _draw_caterpillar(axes: Axes, effects: Effects) -> None:
    """Draw the levels in the order of their modes, each with a 95% interval."""
    order, count = np.argsort(effects.modes, kind="stable"), len(effects.modes)
    ranks = np.arange(count)
    if count > _MAX_INTERVALS:
        ends = np.r_[:_EXTREME_LEVELS, count - _EXTREME_LEVELS : count]
        ranks = np.union1d(np.linspace(0, count - 1, _MAX_INTERVALS).astype(np.intp), ends)
    modes, half_widths = effects.modes[order[ranks]], _Z * effects.sds[order[ranks]]
    is_few = count <= _MAX_LABELS
    style = {"linewidth": 1.2, "alpha": 0.8} if is_few else {"linewidth": 0.6, "alpha": 0.45}
    axes.hlines(ranks + 1, modes - half_widths, modes + half_widths, **style)  # type: ignore[arg-type]
    axes.plot(
        modes, ranks + 1, ".", color="C0" if is_few else "navy", markersize=7 if is_few else 3
    )
    axes.axvline(0, **fit_plots.GUIDE_LINE)
    axes.set(title=figures.escaped_label(effects.title), xlabel="Effect, with 95% interval")
    axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    if not effects.sds.any():
        axes.set(xticks=[0], xlabel="Effect: the variance is 0")
    if is_few:
        labels = list(map(_label, effects.levels[order]))
        axes.set_yticks(ranks + 1, labels, fontsize=8 if count <= 20 else 6)
        return
    axes.set_ylabel(f"Rank among {count:,} levels")
    if modes[0] < modes[-1]:  # the corners that the curve leaves empty name its ends
        lowest, highest = map(_label, effects.levels[order[[0, -1]]])
        corner = {"transform": axes.transAxes, "fontsize": 8}
        axes.text(0.98, 0.03, f"Lowest: {lowest}", ha="right", **corner)  # type: ignore[arg-type]
        axes.text(0.02, 0.97, f"Highest: {highest}", va="top", **corner)  # type: ignore[arg-type]


def _draw_caterpillars(figure: FigureBase, effects: Sequence[Effects], rows: int) -> None:
    columns = math.ceil(len(effects) / rows)
    for number, each in enumerate(effects, 1):
        _draw_caterpillar(figure.add_subplot(rows, columns, number), each)


def draw(
    fit: FittedMixedModel, group_names: Sequence[str], data: fit_plots.PlotData | None
) -> Figure:
    """Draw a row of diagnostics if there are `data`, and below it the groups' caterpillar plots."""
    effects, title = _effects(fit, group_names), f"GLMM: {fit.family}"
    if len(effects) > _MAX_PANELS:
        title += f", with the first {_MAX_PANELS} of {len(effects)} random effects"
        effects = effects[:_MAX_PANELS]
    rows = math.ceil(len(effects) / _COLUMNS)
    if data is None:
        figure = figures.new(min(_WIDTH, 5 * len(effects)), _ROW_HEIGHT * rows + 0.8)
        _draw_caterpillars(figure, effects, rows)
    else:
        figure = figures.new(_WIDTH, _ROW_HEIGHT * (rows + 1))
        top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[0.9, rows])[:, 0]
        panels = top.subplots(1, 2 if fit.family.has_classes else 3)
        fit_plots.draw_panels(list(panels), fit.family, data, fit.result.scale)
        _draw_caterpillars(bottom, effects, rows)
    figure.suptitle(title)
    return figure
