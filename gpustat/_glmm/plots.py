"""Caterpillar plots of random effects, and a mixed fit's residual plots above them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpustat._glm import fit_plots
from gpustat._glm.family import Family
from gpustat._glm.types import FloatArray, Index
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.groups import Group, level_text
from gpustat._input import arguments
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
    centres: FloatArray
    lower: FloatArray
    upper: FloatArray
    interval: str  # describes the bounds


def group_effects(
    group: Group, centres: FloatArray, bounds: FloatArray, interval: str = "95% interval"
) -> list[Effects]:
    """Split arrays of levels by columns. `bounds` has a lower one and an upper one."""
    lower, upper = bounds
    return [
        Effects(
            f"{name} | {group.name}",
            group.levels,
            centres[:, j],
            lower[:, j],
            upper[:, j],
            interval,
        )
        for j, name in enumerate(group.column_names)
    ]


def normal_bounds(centres: FloatArray, sds: FloatArray) -> FloatArray:
    """Give the ends of normal 95% intervals."""
    return np.stack([centres - _Z * sds, centres + _Z * sds])


def choose_groups(groups: Sequence[Group], wanted: str | Iterable[str] | None) -> list[int]:
    """Check the argument `groups` of ``plot_random_effects``, and give the groups' positions."""
    names = [group.name for group in groups]
    if wanted is None:
        return list(range(len(names)))
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    listed: Iterable[object] = wanted if is_several else [wanted]
    if not (chosen := {arguments.choice(name, "groups", names) for name in listed}):
        raise ValueError("groups must name at least one group")
    return sorted(map(names.index, chosen))


def _label(level: object) -> str:
    return figures.escaped_label(level_text(level), 20)


def _draw_caterpillar(axes: Axes, effects: Effects) -> None:
    """Draw the levels in the order of their centres, each with a 95% interval."""
    order, count = np.argsort(effects.centres, kind="stable"), len(effects.centres)
    ranks = np.arange(count)
    if count > _MAX_INTERVALS:
        ends = np.r_[:_EXTREME_LEVELS, count - _EXTREME_LEVELS : count]
        ranks = np.union1d(np.linspace(0, count - 1, _MAX_INTERVALS).astype(np.intp), ends)
    shown = order[ranks]
    centres, lower, upper = effects.centres[shown], effects.lower[shown], effects.upper[shown]
    is_few = count <= _MAX_LABELS
    style = {"linewidth": 1.2, "alpha": 0.8} if is_few else {"linewidth": 0.6, "alpha": 0.45}
    axes.hlines(ranks + 1, lower, upper, **style)  # type: ignore[arg-type]
    axes.plot(
        centres, ranks + 1, ".", color="C0" if is_few else "navy", markersize=7 if is_few else 3
    )
    axes.axvline(0, **fit_plots.GUIDE_LINE)
    axes.set(title=figures.escaped_label(effects.title), xlabel=f"Effect, with {effects.interval}")
    axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    if not (effects.lower.any() or effects.upper.any()):
        axes.set(xticks=[0], xlabel="Effect: the variance is 0")
    if is_few:
        labels = list(map(_label, effects.levels[order]))
        axes.set_yticks(ranks + 1, labels, fontsize=8 if count <= 20 else 6)
        return
    axes.set_ylabel(f"Rank among {count:,} levels")
    if centres[0] < centres[-1]:  # the corners that the curve leaves empty name its ends
        lowest, highest = map(_label, effects.levels[order[[0, -1]]])
        corner = {"transform": axes.transAxes, "fontsize": 8}
        axes.text(0.98, 0.03, f"Lowest: {lowest}", ha="right", **corner)  # type: ignore[arg-type]
        axes.text(0.02, 0.97, f"Highest: {highest}", va="top", **corner)  # type: ignore[arg-type]


def _draw_caterpillars(figure: FigureBase, effects: Sequence[Effects], rows: int) -> None:
    columns = math.ceil(len(effects) / rows)
    for number, each in enumerate(effects, 1):
        _draw_caterpillar(figure.add_subplot(rows, columns, number), each)


def _first_panels(effects: Sequence[Effects], family: Family) -> tuple[Sequence[Effects], int, str]:
    """Give the effects that there is room for, their number of rows, and the figure's title."""
    title = f"GLMM: {family}"
    if len(effects) > _MAX_PANELS:
        title += f", with the first {_MAX_PANELS} of {len(effects)} random effects"
        effects = effects[:_MAX_PANELS]
    return effects, math.ceil(len(effects) / _COLUMNS), title


def draw_effects(effects: Sequence[Effects], family: Family) -> Figure:
    """Draw a caterpillar plot for each of the `effects`."""
    effects, rows, title = _first_panels(effects, family)
    figure = figures.new(min(_WIDTH, 5 * len(effects)), _ROW_HEIGHT * rows + 0.8)
    _draw_caterpillars(figure, effects, rows)
    figure.suptitle(title)
    return figure


def draw_fit(
    fit: FittedMixedModel, groups: str | Iterable[str] | None, data: fit_plots.PlotData | None
) -> Figure:
    """Draw a row of diagnostics if there are `data`, and below it the groups' caterpillar plots."""
    effects = []
    for k in choose_groups(fit.random, groups):
        modes, sds = fit.estimate["groups"][k]["effects"], fit.estimate["groups"][k]["sds"]
        effects += group_effects(fit.random[k], modes, normal_bounds(modes, sds))
    if data is None:
        return draw_effects(effects, fit.family)
    shown, rows, title = _first_panels(effects, fit.family)
    figure = figures.new(_WIDTH, _ROW_HEIGHT * (rows + 1))
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[0.9, rows])[:, 0]
    panels = top.subplots(1, 2 if fit.family.has_classes else 3)
    fit_plots.draw_panels(list(panels), fit.family, data, fit.result.scale)
    _draw_caterpillars(bottom, shown, rows)
    figure.suptitle(title)
    return figure
