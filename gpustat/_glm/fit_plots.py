"""Diagnostic plots of a fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from gpustat._glm.fit import GLMFit

Points = dict[str, NDArray[Any]]

_RESIDUALS = ("predictors", "pearson", "deviance", "leverage")
_MAX_POINTS = 4000
_EXTREMES = 20  # at each end of each axis, which are drawn however many rows there are
_MAX_CLASSES = 10
_GUIDE: dict[str, Any] = {"color": "0.4", "linestyle": ":", "linewidth": 1}


def _scatter(axes: "Axes", x: NDArray[Any], y: NDArray[Any], labels: tuple[str, str, str]) -> None:
    shown = np.arange(len(x))
    if len(x) > _MAX_POINTS:
        ends = [np.argsort(values)[np.r_[:_EXTREMES, -_EXTREMES:0]] for values in (x, y)]
        sample = np.random.default_rng(0).choice(len(x), _MAX_POINTS, replace=False)
        shown = np.unique(np.concatenate([sample, *ends]))
    few = len(shown) < 300
    axes.scatter(x[shown], y[shown], s=18 if few else 7, alpha=0.8 if few else 0.35, linewidths=0)
    axes.set(title=labels[0], xlabel=labels[1], ylabel=labels[2])


def _binned(x: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Give the weighted means of x and y in bins that hold about as many rows each."""
    count = int(np.clip(np.sqrt(len(x)) / 2, 2, 20))
    bins = np.searchsorted(np.quantile(x, np.linspace(0, 1, count + 1)[1:-1]), x)
    mass, *sums = (np.bincount(bins, weights * values) for values in (1, x, y))
    means: NDArray[Any] = np.array(sums)[:, mass > 0] / mass[mass > 0]
    return means


def _draw_residuals(fit: "GLMFit", figure: "Figure", rows: Points) -> None:
    from scipy import special

    eta, pearson, deviance, leverage = (rows[name] for name in _RESIDUALS)
    # A row that fits itself exactly has a leverage of 1, and no residual to standardise.
    room = np.where(leverage < 1 - 1e-8, 1 - leverage, np.inf)
    spread = np.sqrt(room * (fit.scale if fit.scale > 0 else 1))
    size = np.sqrt(np.abs(deviance / spread))
    quantiles = special.ndtri((np.arange(len(eta)) + 0.5) / len(eta))
    trend, normal, scale, influence = figure.subplots(2, 2).flat

    _scatter(trend, eta, pearson, ("Residuals against fit", "Linear predictor", "Pearson residual"))
    labels = ("Normal quantiles", "Theoretical quantile", "Standardised deviance residual")
    _scatter(normal, quantiles, np.sort(deviance / spread), labels)
    labels = ("Spread against fit", "Linear predictor", "√|standardised deviance residual|")
    _scatter(scale, eta, size, labels)
    labels = ("Residuals against leverage", "Leverage", "Standardised Pearson residual")
    _scatter(influence, leverage, pearson / spread, labels)

    for axes, values in ((trend, pearson), (scale, size)):
        axes.plot(*_binned(eta, values, rows["weights"]), color="C3", label="Binned mean")
    trend.legend(frameon=False)
    normal.axline((0, 0), slope=1, **_GUIDE)
    trend.axhline(0, **_GUIDE)
    influence.axhline(0, **_GUIDE)
    influence.ticklabel_format(axis="x", scilimits=(-2, 2))
    positions = rows["positions"]
    worst = np.argsort((pearson / spread) ** 2 * leverage / room)[-3:]  # by Cook's distance
    for rank, at in enumerate(worst[np.argsort((pearson / spread)[worst])]):
        place = (leverage[at], pearson[at] / spread[at])
        influence.plot(*place, ".", color="C3")  # which thinning may have left out
        offset = (4, 8 * rank - 11)  # fanned out, as such rows often lie together
        influence.annotate(str(positions[at]), place, offset, textcoords="offset points", size=8)


def _draw_classes(fit: "GLMFit", figure: "Figure", rows: Points) -> None:
    classes, y = fit._predictor.family.classes, rows["y"].astype(np.intp)
    chances, weights = rows["mean"], rows["weights"]
    calibration, residuals = figure.subplots(1, 2)
    commonest = np.sort(np.argsort(-np.bincount(y, weights, len(classes)))[:_MAX_CLASSES])
    lines = [calibration.plot(*_binned(chances[:, c], y == c, weights), ".-")[0] for c in commonest]
    calibration.legend(lines, [figures.literal(classes[c]) for c in commonest], frameon=False)
    calibration.axline((0, 0), slope=1, **_GUIDE)
    calibration.set(title="Calibration", xlabel="Fitted chance", ylabel="Observed share")
    labels = ("Surprising rows", "Row", "Deviance residual")
    _scatter(residuals, rows["positions"], rows["deviance"], labels)


def points(fit: "GLMFit") -> Points:
    """Give what is plotted of the rows that count."""
    model, family = fit._local("plot"), fit._predictor.family
    counts, frequencies = model._rows_that_count(), model._core.side("freq_weights")
    weights = np.ones(len(counts)) if frequencies is None else frequencies
    if family.has_classes and (own := model._core.side("weights")) is not None:
        weights = weights * own
    wanted = ("mean", "deviance") if family.has_classes else _RESIDUALS
    rows: Points = {name: fit._rows(name, "plot") for name in wanted}
    rows |= {"y": np.asarray(model._core.side("y")), "weights": weights}
    rows["positions"] = model._rows.positions
    return {name: values[counts] for name, values in rows.items()}


def draw(fit: "GLMFit", rows: Points) -> "Figure":
    """Plot those."""
    family = fit._predictor.family
    figure = figures.new(10, 4.2 if family.has_classes else 7.5)
    (_draw_classes if family.has_classes else _draw_residuals)(fit, figure, rows)
    figure.suptitle(f"GLM: {family}")
    return figure
