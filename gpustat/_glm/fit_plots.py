"""Diagnostic plots of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm.checks import quantiles
from gpustat._glm.family import Family
from gpustat._glm.types import FloatArray, IntArray
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A value for each plotted row: "y", "weights", "positions", and the results in `needed_results`.
# A fit with absorbed effects has no "leverage", and has their sum, "effects", in its place. A very
# large lasso fit has neither. An outcome with a distribution other than the normal has "tails" (see
# checks/quantiles.py), and a numeric one has "is_separated".
PlotData = dict[str, NDArray[Any]]

_RESIDUAL_RESULTS = ("predictors", "pearson", "deviance", "leverage")
_MAX_POINTS = 4000  # a scatter plot of more rows shows a random subsample
_EXTREME_POINTS = 20  # this many points at each end of each axis are always shown
_MAX_CLASSES = 10  # the most classes that get a calibration curve
_MAX_REPEATED = 100_000  # rows with frequency weights are repeated, up to about this many in all
GUIDE_LINE: dict[str, Any] = {"color": "0.4", "linestyle": ":", "linewidth": 1}


def _scatter(axes: Axes, x: NDArray[Any], y: NDArray[Any], labels: tuple[str, str, str]) -> None:
    """Draw a scatter plot. `labels` has its title, and the labels of the x and y axes."""
    shown = np.arange(len(x))
    if len(x) > _MAX_POINTS:
        both_ends = np.r_[:_EXTREME_POINTS, -_EXTREME_POINTS:0]
        extremes = [np.argsort(values)[both_ends] for values in (x, y)]
        subsample = np.random.default_rng(0).choice(len(x), _MAX_POINTS, replace=False)
        shown = np.unique(np.concatenate([subsample, *extremes]))
    size, alpha = (18, 0.8) if len(shown) < 300 else (7, 0.35)
    axes.scatter(x[shown], y[shown], s=size, alpha=alpha, linewidths=0)
    axes.set(title=labels[0], xlabel=labels[1], ylabel=labels[2])


def _binned_means(x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> FloatArray:
    """Return the weighted means of x and y, in bins of x that hold about equally many rows."""
    count = int(np.clip(np.sqrt(len(x)) / 2, 2, 20))
    bins = np.searchsorted(np.quantile(x, np.linspace(0, 1, count + 1)[1:-1]), x)
    bin_weights, *sums = (np.bincount(bins, weights * values) for values in (1, x, y))
    means: FloatArray = np.array(sums)[:, bin_weights > 0] / bin_weights[bin_weights > 0]
    return means


def _draw_influence(
    axes: Axes, data: PlotData, std_pearson: FloatArray, one_minus_leverage: FloatArray
) -> None:
    """Plot residuals against leverage, and label the three rows of the greatest Cook's distance."""
    leverage = data["leverage"]
    labels = ("Residuals against leverage", "Leverage", "Standardised Pearson residual")
    _scatter(axes, leverage, std_pearson, labels)
    axes.axhline(0, **GUIDE_LINE)
    axes.ticklabel_format(axis="x", scilimits=(-2, 2))
    influential = np.argsort(std_pearson**2 * leverage / one_minus_leverage)[-3:]
    for rank, row in enumerate(influential[np.argsort(std_pearson[influential])]):
        point, label = (leverage[row], std_pearson[row]), str(data["positions"][row])
        axes.plot(*point, ".", color="C3")  # the subsample may not include this row
        offset = (4, 8 * rank - 11)  # the labels fan out, as such rows often lie together
        axes.annotate(label, point, offset, textcoords="offset points", size=8)


def _quantile_residuals(data: PlotData) -> tuple[IntArray, FloatArray] | None:
    """Give some rows and their quantile residuals, if every row has one.

    A row appears in proportion to its frequency, each time with a random share of its own.
    """
    if "tails" not in data or np.isnan(data["tails"]).any():
        return None
    rows, keys, weights = np.arange(len(data["y"])), data["positions"], data["weights"]
    if (weights != 1).any():
        ends = np.cumsum(weights)
        keys = np.arange(max(min(round(ends[-1]), _MAX_REPEATED), len(rows)))
        rows = np.searchsorted(ends, (keys + 0.5) * (ends[-1] / len(keys)))
    return rows, quantiles.residuals(data["tails"][rows], quantiles.uniforms(0, keys))


def _draw_quantiles(axes: Axes, residuals: FloatArray, label: str) -> None:
    from scipy import special

    expected = special.ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    _scatter(
        axes, expected, np.sort(residuals), ("Normal quantiles", "Theoretical quantile", label)
    )
    axes.axline((0, 0), slope=1, **GUIDE_LINE)


def _without_separated(data: PlotData) -> tuple[PlotData, int]:
    """Leave out the separated rows, unless all are. Their predictors are arbitrarily far out."""
    count = int(data["is_separated"].sum())
    if count in (0, len(data["y"])):
        return data, 0
    return {name: values[~data["is_separated"]] for name, values in data.items()}, count


def _draw_residuals(panels: Sequence[Axes], data: PlotData, scale: float) -> None:
    """Draw the first three panels of R's ``plot.lm``, and any fourth."""
    data, separated_count = _without_separated(data)
    eta, pearson, weights = data["predictors"], data["pearson"], data["weights"]
    leverage = data.get("leverage", np.zeros(len(eta)))
    # A row of leverage 1 has no residual to standardise, so it is drawn at 0.
    one_minus_leverage = np.where(leverage < 1 - 1e-8, 1 - leverage, np.inf)
    residual_sd = np.sqrt(one_minus_leverage * (scale if scale > 0 else 1))
    if randomised := _quantile_residuals(data):
        (rows, normal_residuals), name = randomised, "quantile residual"
        spread_eta, spread_weights = eta[rows], np.ones(len(rows))
    else:
        normal_residuals, name = data["deviance"] / residual_sd, "standardised deviance residual"
        spread_eta, spread_weights = eta, weights
    roots = np.sqrt(np.abs(normal_residuals))
    trend, normal, spread = panels[:3]

    _scatter(trend, eta, pearson, ("Residuals against fit", "Linear predictor", "Pearson residual"))
    _draw_quantiles(normal, normal_residuals, name.capitalize())
    _scatter(spread, spread_eta, roots, ("Spread against fit", "Linear predictor", f"√|{name}|"))
    for last in panels[3:]:
        if "leverage" in data:
            _draw_influence(last, data, pearson / residual_sd, one_minus_leverage)
        elif "effects" in data:
            last.hist(data["effects"], bins=40, weights=data["weights"])
            last.set(title="Absorbed effects", xlabel="Sum of a row's effects", ylabel="Rows")
        else:
            last.remove()

    trend.plot(*_binned_means(eta, pearson, weights), color="C3", label="Binned mean")
    spread.plot(*_binned_means(spread_eta, roots, spread_weights), color="C3")
    note = f"Separated rows not shown: {separated_count:,}" if separated_count else None
    trend.legend(frameon=False, title=note)
    trend.axhline(0, **GUIDE_LINE)


def _draw_classes(panels: Sequence[Axes], data: PlotData, classes: tuple[Any, ...]) -> None:
    """Draw the calibration curves of the commonest classes, and the residuals."""
    y, probabilities, weights = data["y"].astype(np.intp), data["mean"], data["weights"]
    calibration, residuals = panels[0], panels[-1]
    commonest = np.sort(np.argsort(-np.bincount(y, weights, len(classes)))[:_MAX_CLASSES])
    lines = [
        calibration.plot(*_binned_means(probabilities[:, c], y == c, weights), ".-")[0]
        for c in commonest
    ]
    calibration.legend(lines, [figures.escaped_label(classes[c]) for c in commonest], frameon=False)
    calibration.axline((0, 0), slope=1, **GUIDE_LINE)
    calibration.set(title="Calibration", xlabel="Fitted probability", ylabel="Observed proportion")
    labels = ("Surprising rows", "Row", "Deviance residual")
    _scatter(residuals, data["positions"], data["deviance"], labels)
    if randomised := _quantile_residuals(data):
        _draw_quantiles(panels[1], randomised[1], "Quantile residual")


def needed_results(family: Family) -> tuple[str, ...]:
    """Name the results for each row that `draw` plots."""
    return ("mean", "deviance") if family.has_classes else _RESIDUAL_RESULTS


def panel_count(family: Family) -> int:
    """Give the fewest panels that `draw_panels` needs. A numeric outcome can use a fourth."""
    return 2 if family.has_class_predictors else 3


def draw_panels(panels: Sequence[Axes], family: Family, data: PlotData, scale: float) -> None:
    """Draw the diagnostics of a fit whose dispersion is `scale`."""
    if family.has_classes:
        _draw_classes(panels, data, family.classes)
    else:
        _draw_residuals(panels, data, scale)


def draw(family: Family, data: PlotData, scale: float) -> Figure:
    """Draw the diagnostics of a fit whose dispersion is `scale`."""
    figure = figures.new(10, 4.2 if family.has_classes else 7.5)
    panels = figure.subplots(*(1, panel_count(family)) if family.has_classes else (2, 2))
    draw_panels(list(panels.flat), family, data, scale)
    figure.suptitle(f"GLM: {family}")
    return figure
