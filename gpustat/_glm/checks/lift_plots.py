"""The lift chart and the calibration plot."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpustat._glm.checks.lift import Cells
from gpustat._glm.family import Family
from gpustat._glm.fit_plots import GUIDE_LINE
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CURVE_POINTS = 500
_MAX_TICKS = 20
_MAX_BAR = 0.5  # an interval may widen the axes by this much of the points' range


class Labels(NamedTuple):
    """The words of a plot, with any of the user's names escaped."""

    title: str
    rate: str  # such as "claims per unit of exposure"
    exposure: str  # such as "exposure" or "rows"


def _draw_observed(axes: Axes, x: ArrayLike, bins: Cells, family: Family, label: str = "") -> None:
    """Draw the observed rates with their intervals, of which a very wide one is cut off."""
    rates, (lower, upper) = bins.observed_rates, bins.intervals(family)
    (line,) = axes.plot(x, rates, "o-", markersize=4, label=label)
    both = np.append(rates, bins.predicted_rates)
    room = _MAX_BAR * max(np.ptp(both), np.median(np.nan_to_num(upper - lower)) * 2)
    lower, upper = np.clip([lower, upper], both.min() - room, both.max() + room)
    axes.vlines(x, lower, upper, color=line.get_color(), linewidth=1)


def _draw_lorenz(axes: Axes, cells: Cells, labels: Labels) -> None:
    curve = cells.binned(_CURVE_POINTS).lorenz_curve()
    assert curve is not None
    axes.plot(*curve, color="C0")
    axes.fill_between(curve[0], curve[1], curve[0], color="C0", alpha=0.15, linewidth=0)
    axes.plot([0, 1], [0, 1], **GUIDE_LINE)
    axes.set(title=f"Lorenz curve: Gini {cells.gini():.3f}", xlim=(0, 1), ylim=(0, 1))
    axes.set_xlabel(f"Share of {labels.exposure}, from the lowest prediction")
    axes.set_ylabel("Share of the observed total")


def draw_lift(cells: Cells, family: Family, count: int, labels: Labels) -> Figure:
    """Draw the bins' rates above their exposures, beside the Lorenz curve if there is one."""
    bins, has_curve = cells.binned(count), cells.lorenz_curve() is not None
    figure = figures.new(11 if has_curve else 6.5, 5)
    grid = figure.add_gridspec(
        2, 1 + has_curve, height_ratios=[4, 1], width_ratios=[5, 4][: 1 + has_curve]
    )
    rates, numbers = figure.add_subplot(grid[0, 0]), np.arange(1, len(bins.exposure) + 1)
    _draw_observed(rates, numbers, bins, family, label="Observed, with 95% interval")
    rates.plot(numbers, bins.predicted_rates, "s--", color="C1", markersize=4, label="Predicted")
    rates.axhline(cells.observed.sum() / cells.exposure.sum(), **GUIDE_LINE, label="Overall")
    rates.legend(frameon=False)
    rates.set(title="Lift", ylabel=labels.rate)
    rates.tick_params(labelbottom=False)
    if has_curve:
        _draw_lorenz(figure.add_subplot(grid[:, 1]), cells, labels)
    sizes = figure.add_subplot(grid[1, 0], sharex=rates)
    sizes.bar(numbers, bins.exposure, color="0.8")
    sizes.set(xlabel="Bin, from the lowest prediction", ylabel=labels.exposure.capitalize())
    sizes.set_xticks(numbers[:: math.ceil(len(numbers) / _MAX_TICKS)])
    figure.suptitle(labels.title)
    return figure


def _statistics(cells: Cells, family: Family) -> str:
    values = (
        {"Observed / expected": cells.observed_to_expected()} if family.mean_bounds[0] == 0 else {}
    )
    if family.mean_bounds[1] == 1:
        values |= {"Slope": cells.calibration_slope(), "AUC": cells.auc()}
    return "\n".join(
        f"{name} {value:.3f}" for name, value in values.items() if math.isfinite(value)
    )


def draw_calibration(
    curves: Sequence[tuple[str, Cells]], family: Family, count: int, labels: Labels
) -> Figure:
    """Draw observed against predicted rates, above a histogram of the predictions.

    `curves` has one entry, or one for each class under its escaped label.
    """
    figure = figures.new(6.5, 7)
    rates, sizes = figure.subplots(2, 1, sharex=True, height_ratios=[5, 1])
    for _, cells in curves:
        bins = cells.binned(count)
        _draw_observed(rates, bins.predicted_rates, bins, family)
    if len(curves) > 1:
        rates.legend(list(rates.lines), [name for name, _ in curves], frameon=False)
    else:
        rates.text(0.03, 0.97, _statistics(cells, family), transform=rates.transAxes, va="top")
    (left, right), (bottom, top) = rates.get_xlim(), rates.get_ylim()
    limits = min(left, bottom), max(right, top)
    rates.plot(limits, limits, **GUIDE_LINE)
    rates.set(title="Calibration, with 95% intervals", xlim=limits, ylim=limits)
    rates.set_ylabel(f"Observed {labels.rate}")
    for _, cells in curves:  # predictions beyond the axis are counted at its ends
        shown, style = np.clip(cells.predicted_rates, *limits), "step" if len(curves) > 1 else "bar"
        sizes.hist(shown, 50, range=limits, weights=cells.exposure, histtype=style)
    sizes.set(xlabel=f"Predicted {labels.rate}", ylabel=labels.exposure.capitalize())
    figure.suptitle(labels.title)
    return figure
