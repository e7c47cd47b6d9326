"""Caterpillar plots and curves of random effects, and a mixed fit's residual plots above them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpustat._glm import fit_plots
from gpustat._glm.family import Family
from gpustat._glm.types import FloatArray, Index
from gpustat._glmm import whole_effects
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.groups import Group, level_text
from gpustat._glmm.structured.base import Structured
from gpustat._glmm.structured.series import Series
from gpustat._glmm.structured.spline import Spline
from gpustat._input import arguments
from gpustat._maps import labelling
from gpustat._report import draw_plots, figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, FigureBase

_COLUMNS = 3
_WIDTH, _ROW_HEIGHT = 11.0, 3.6  # in inches
_MAX_PANELS = 12
_MAX_LABELS = 30  # with more levels, only the two ends are labelled
_MAX_INTERVALS = 300  # with more levels, intervals are drawn at evenly spaced ranks
_EXTREME_LEVELS = 10  # and for this many levels at each end
_CURVE_POINTS = 200
_MAX_MARKED_TIMES = 40
_MAX_RUG = 500  # distinct values of a smooth's variable
_Z = 1.959964


class Effects(NamedTuple):
    """One column of a group's random effects."""

    title: str
    levels: Index
    centres: FloatArray
    lower: FloatArray
    upper: FloatArray
    interval: str  # describes the bounds
    curve: Series | Spline | None = None  # the term, if it is drawn along its variable


def curve_numbers(group: Spline) -> FloatArray:
    """Give the values of a smooth's variable at which its curve is drawn."""
    even = np.linspace(group.positions[0], group.positions[-1], _CURVE_POINTS)
    return np.union1d(even, group.knots)


def group_effects(
    group: Group, centres: FloatArray, bounds: FloatArray, interval: str = "95% interval"
) -> list[Effects]:
    """Split arrays of levels by columns. `bounds` has a lower one and an upper one.

    A structured term has its whole effect in the first column. A smooth's is at `curve_numbers`.
    """
    lower, upper = bounds
    if isinstance(group, Structured):
        curve = group if isinstance(group, Series | Spline) else None
        return [
            Effects(group.text, group.ids, centres[:, 0], lower[:, 0], upper[:, 0], interval, curve)
        ]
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


def _draw_curve(axes: Axes, effects: Effects, term: Series | Spline) -> None:
    """Draw a term's effect along its variable, in a band."""
    labels = labelling.index(labelling.Axis("line", effects.levels), 0)
    labels, unit = labelling.durations_as_numbers(labels)
    x = labelling.positions(labels)
    if isinstance(term, Spline):
        if len(x) <= _MAX_RUG:
            style: dict[str, Any] = {"color": "0.3", "markeredgewidth": 0.5, "alpha": 0.6}
            axes.plot(x, np.full(len(x), 0.02), "|", transform=axes.get_xaxis_transform(), **style)
        offsets = x - x[0]
        between = np.interp(curve_numbers(term), term.positions, offsets.astype(float))
        x = x[0] + between.astype(offsets.dtype if x.dtype.kind == "M" else float)
    is_marked = isinstance(term, Series) and len(x) <= _MAX_MARKED_TIMES
    axes.fill_between(x, effects.lower, effects.upper, color="C0", alpha=0.3, linewidth=0)
    axes.plot(x, effects.centres, ".-" if is_marked else "-", color="navy", linewidth=1.3)
    axes.axhline(0, **fit_plots.GUIDE_LINE)
    axes.set(
        title=figures.escaped_label(effects.title), xlabel=labelling.with_units(term.factor, unit)
    )
    axes.set_ylabel(f"Effect, with {effects.interval}")
    axes.margins(x=0.02)
    labelling.set_series_ticks(axes.xaxis, labels, 6)


def _draw_panels(figure: FigureBase, effects: Sequence[Effects], rows: int) -> None:
    columns = math.ceil(len(effects) / rows)
    for number, each in enumerate(effects, 1):
        axes = figure.add_subplot(rows, columns, number)
        if each.curve is None:
            _draw_caterpillar(axes, each)
        else:
            _draw_curve(axes, each, each.curve)


def _first_panels(effects: Sequence[Effects], family: Family) -> tuple[Sequence[Effects], int, str]:
    """Give the effects that there is room for, their number of rows, and the figure's title."""
    title = f"GLMM: {family}"
    if len(effects) > _MAX_PANELS:
        title += f", with the first {_MAX_PANELS} of {len(effects)} random effects"
        effects = effects[:_MAX_PANELS]
    return effects, math.ceil(len(effects) / _COLUMNS), title


def draw_effects(effects: Sequence[Effects], family: Family) -> Figure:
    """Draw a caterpillar plot or a curve for each of the `effects`."""
    effects, rows, title = _first_panels(effects, family)
    figure = figures.new(min(_WIDTH, 5 * len(effects)), _ROW_HEIGHT * rows + 0.8)
    _draw_panels(figure, effects, rows)
    figure.suptitle(title)
    return figure


def footer(effects: Sequence[Effects]) -> draw_plots.Footer | None:
    """Describe rows of the first of the `effects`, to go below a posterior's traces."""
    if not (shown := effects[:_MAX_PANELS]):
        return None
    rows = math.ceil(len(shown) / _COLUMNS)
    return draw_plots.Footer(_ROW_HEIGHT * rows, lambda figure: _draw_panels(figure, shown, rows))


def _fitted_effects(fit: FittedMixedModel, k: int) -> list[Effects]:
    if isinstance(group := fit.random[k], Spline):
        modes, sds = (v[:, None] for v in whole_effects.spline_curve(fit, k, curve_numbers(group)))
    else:
        modes, sds = whole_effects.means(fit, k), whole_effects.sds(fit, k)
    return group_effects(group, modes, normal_bounds(modes, sds))


def draw_fit(
    fit: FittedMixedModel, groups: str | Iterable[str] | None, data: fit_plots.PlotData | None
) -> Figure:
    """Draw a row of diagnostics if there are `data`, and below it the groups' effects."""
    effects = [each for k in choose_groups(fit.random, groups) for each in _fitted_effects(fit, k)]
    if data is None:
        return draw_effects(effects, fit.family)
    shown, rows, title = _first_panels(effects, fit.family)
    figure = figures.new(_WIDTH, _ROW_HEIGHT * (rows + 1))
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=[0.9, rows])[:, 0]
    panels = top.subplots(1, fit_plots.panel_count(fit.family))
    fit_plots.draw_panels(list(panels), fit.family, data, fit.result.scale)
    _draw_panels(bottom, shown, rows)
    figure.suptitle(title)
    return figure
