"""Computing a fit's results for each training row, such as residuals and leverages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from gpustat._glm import fit_plots
from gpustat._glm.checks import quantiles
from gpustat._glm.estimation import lasso_hat, with_valid_aux
from gpustat._glm.fitted import FittedModel
from gpustat._glm.hypotheses import LeadingRows
from gpustat._glm.result import LocalTrainingData
from gpustat._glm.stored_x import StoredX
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore

# The results that have no meaning if y is a class label.
NEED_NUMERIC_Y = ("pearson", "working", "response", "leverage")

_MAX_PLOTTED_LASSO = 4096  # with more parameters, a plot does not wait for a lasso's leverage
_SEPARATED_MEAN = 1e-6  # a separated row's distance from the bound, relative to that of y's mean


def complete_hat(fit: FittedModel, core: GLMCore, hat: FloatArray) -> FloatArray:
    """Return the fit's factor of the hat matrix, and compute it if a large lasso left it out."""
    is_missing = not hat.size and not fit.result.cov_root.size
    return lasso_hat(core, fit.family, fit.options, fit.result) if is_missing else hat


def plotted_results(fit: FittedModel) -> list[str]:
    """Name the results for each row that a fit's plots show."""
    is_quick = fit.result.cov_root.size or len(fit.result.params) <= _MAX_PLOTTED_LASSO
    return [name for name in fit_plots.needed_results(fit.family) if is_quick or name != "leverage"]


def compute(
    fit: FittedModel, core: GLMCore, hat: FloatArray, name: str, offset: FloatArray | None = None
) -> FloatArray:
    """Compute a result for each row, at the estimates.

    `name` is "mean", "predictors" (the linear predictors), "leverage", or a kind of residual:
    "response", "pearson", "deviance" or "working". Only the leverage needs `hat`, the fit's factor
    of the hat matrix. An `offset` replaces the model's.
    """
    family = fit.family
    params = with_valid_aux(family, fit.result.params)
    if name == "leverage":
        return core.leverage(params, arrays.contiguous(complete_hat(fit, core, hat)))
    if name == "response":
        y, trials = core.row_data("y"), core.row_data("trials")
        assert y is not None
        with np.errstate(divide="ignore", invalid="ignore"):
            return y / (1 if trials is None else trials) - compute(fit, core, hat, "mean", offset)
    if name == "mean":
        eta = core.rows("predictors", params, offset).reshape(1, -1, family.predictors)
        means: FloatArray = family.means(eta, params[None])[0]
        return means
    return core.rows(name, params, offset)


def leading_rows(
    fit: FittedModel,
    model: LocalTrainingData,
    hat: FloatArray,
    max_count: int,
    offset: FloatArray | None = None,
) -> LeadingRows:
    """Return those of the first `max_count` rows whose weights and trials are positive."""
    core, count = model._core, min(max_count, model.nobs)
    y, eta = np.asarray(core.row_data("y")), compute(fit, core, hat, "predictors", offset)
    has_weight = model._rows_with_weight()[:count]
    x = StoredX(core, fit.predictor.columns).read(0, count).take(np.flatnonzero(has_weight))
    return LeadingRows(
        y[:count][has_weight], eta[:count][has_weight], x, float(np.finfo(model.dtype).eps)
    )


def plot_data(
    fit: FittedModel,
    model: LocalTrainingData,
    hat: FloatArray,
    offset: FloatArray | None = None,
    names: Iterable[str] | None = None,
) -> fit_plots.PlotData:
    """Return what the diagnostic plots show, for rows whose weights and trials are positive.

    `names` lists the results to compute, if they are not the family's usual ones.
    """
    core, has_weight = model._core, model._rows_with_weight()
    frequencies = core.row_data("freq_weights")
    weights = np.ones(len(has_weight)) if frequencies is None else frequencies
    if fit.family.has_classes and (class_weights := core.row_data("weights")) is not None:
        weights = weights * class_weights
    data: fit_plots.PlotData = {
        name: compute(fit, core, hat, name, offset) for name in names or plotted_results(fit)
    }
    data |= {"y": np.asarray(core.row_data("y")), "weights": weights}
    data["positions"] = model._rows.positions
    family = fit.family
    if family.has_cutpoints:
        data["predictors"] = compute(fit, core, hat, "predictors", offset)
    data = {name: values[has_weight] for name, values in data.items()}
    has_distribution = not quantiles.lacking_distribution(family, fit.is_quasi)
    if has_distribution and not family.has_squared_error and fit.result.scale > 0:
        data["tails"] = _tails(fit, core, has_weight, data["predictors"])
    if not family.has_classes:
        data["is_separated"] = _separated_rows(fit, data)
    return data


def _tails(fit: FittedModel, core: GLMCore, has_weight: BoolArray, eta: FloatArray) -> FloatArray:
    """Compute `quantiles.find_tails` for the rows that `has_weight` marks."""
    row_data = {
        name: values[has_weight]
        for name in ("y", "trials", "weights")
        if (values := core.row_data(name)) is not None
    }
    result, has_fractions = fit.result, core.facts()["fraction_row"] >= 0
    predictions = [(eta, result.params)]
    return quantiles.find_tails(fit.family, row_data, predictions, result.scale, has_fractions)


def _separated_rows(fit: FittedModel, data: fit_plots.PlotData) -> BoolArray:
    """Mark the rows whose linear predictors ran off, so that their means equal y at its bound."""
    family, result, eta = fit.family, fit.result, data["predictors"]
    if result.converged or not family.mean_flattens:
        return np.zeros(len(eta), bool)
    means = family.means(eta.reshape(1, -1, 1), result.params[None])[0]
    is_low: BoolArray = (data["y"] <= 0) & (means < _SEPARATED_MEAN * abs(result.mean_y))
    if family.mean_bounds[1] != 1 or family.restricts_eta:
        return is_low
    is_high: BoolArray = (data["y"] > 0) & (1 - means < _SEPARATED_MEAN * (1 - result.mean_y))
    return is_low | is_high
