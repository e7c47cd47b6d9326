"""The uncertainty of a fit's predictions: their intervals, and whether they are estimable."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import prediction_errors, robust
from gpustat._glm.estimation import names_where
from gpustat._glm.family import Family
from gpustat._glm.fitted import FittedModel
from gpustat._glm.predictor import PredictionData
from gpustat._glm.products import Products
from gpustat._glm.rows import Rows
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arguments, arrays

if TYPE_CHECKING:
    import pandas as pd

# The delta method's finite-difference step, in standard errors. The result is good to about 1e-8.
_STEP = 1e-4


def read_arguments(
    interval: bool | str | float | None, level: float | None
) -> tuple[str | None, float]:
    """Check `predict`'s arguments. Returns "confidence", "prediction" or None, and the level."""
    if interval is None or interval is False:
        if level is not None:
            raise ValueError("level is used only with interval=")
        return None, 0.0
    if not isinstance(interval, str | bool):
        if level is not None:
            raise ValueError("give the level once: as interval=, or as level=")
        return "confidence", arguments.number(interval, "interval", above=0, below=1)
    kind = "confidence" if interval is True else interval
    return (
        arguments.choice(kind, "interval", ("confidence", "prediction")),
        0.95 if level is None else level,
    )


def warn_if_inestimable(
    fit: FittedModel, data: PredictionData, shifts: FloatArray | None = None
) -> None:
    """Warn of new rows that break the collinearity which aliased a column in the training rows.

    `shifts` has a number for each row, to add to the combination that should vanish.
    """
    predictor, null_vector = fit.predictor, fit.result.null_vector
    if not null_vector.any():
        return
    combination = Products(null_vector[:, None], data.device_spec)
    magnitude = Products(np.r_[0, null_vector[1:]][:, None], is_absolute=True)
    rows = []
    for chunk, x in data.chunks(1):
        values = combination.of(x)[0]
        data.check_products(chunk, values)
        values = np.abs(values if shifts is None else values + shifts[chunk])
        if (values > 1).any():
            is_inestimable = values > 1 + 1e-13 * magnitude.of(x)[0]
            rows += (chunk.start + np.flatnonzero(is_inestimable)).tolist()
    if rows:
        aliased = quote(names_where(fit.result.is_aliased, predictor.names))
        text = (
            f"the data cannot support a prediction for row {quote(rows)} of new, which "
            f"depends on the aliased {aliased}. Those coefficients were taken as 0"
        )
        warn(text, DataWarning)


def link_interval(
    fit: FittedModel, eta: FloatArray, half_width: FloatArray, which: str
) -> list[FloatArray]:
    """Return the prediction and its bounds, from a symmetric interval on the linear predictor."""
    family = fit.family
    etas = np.concatenate([eta, eta - half_width, eta + half_width])
    if which == "mean" and family.link == "inverse":
        # This link is decreasing, and the mean becomes infinite where eta reaches 0.
        etas = np.stack([etas[0], etas[2], np.maximum(etas[1], 0)])
    values = fit.predictor.from_eta(etas, np.tile(fit.result.params, (3, 1)), which)
    if which == "mean":
        values[1:] = np.clip(values[1:], *family.mean_bounds)
    return list(values)


def probability_interval(
    fit: FittedModel,
    eta: FloatArray,
    eta_root: FloatArray,
    cut_root: FloatArray,
    critical_value: float | FloatArray,
) -> list[FloatArray]:
    """Return each class's probability and its bounds.

    The delta method is applied to the log odds, so that the bounds stay between 0 and 1. The roots
    are those of `prediction_errors.Covariance`.
    """
    from scipy import special

    family, params = fit.family, fit.result.params
    cuts = params[len(params) - family.cuts :]
    p = family.means(eta, params[None])[0]
    if family.cuts:  # a column far from 0 moves eta and the cutpoints far, and together
        eta, eta_root = eta - cuts[0], eta_root - cut_root[0, :, None, None]
        cuts, cut_root = cuts - cuts[0], cut_root - cut_root[0]
    above, below = (
        family.means(eta + step * eta_root, cuts + step * cut_root.T) for step in (_STEP, -_STEP)
    )
    with np.errstate(all="ignore"):
        errors = np.linalg.norm(above - below, axis=0) / (2 * _STEP) / (p * (1 - p))
        half_width = np.where((p > 0) & (p < 1), critical_value * errors, 0)
    return [p, *(special.expit(special.logit(p) + sign * half_width) for sign in (-1, 1))]


class _MissingErrors:
    """Finds the rows whose predictions have no robust standard error."""

    def __init__(self, fit: FittedModel, roots: FloatArray, which: str) -> None:
        predictor, result = fit.predictor, fit.result
        self._fit, self._which = fit, which
        self._may_cancel = result.may_be_singular and not fit.family.cuts
        if self._may_cancel:
            roots = np.delete(roots, result.unbounded_columns or [], axis=2)
            self._bounds = Products(np.linalg.norm(roots, axis=2).T, is_absolute=True)
            self._magnitudes = [Products(root, is_absolute=True) for root in roots]
        if (null := result.null_space) is not None:
            self._null_products = predictor.x_beta(null.T)
            self._null_magnitudes = predictor.x_beta(null.T, is_absolute=True)

    def involves_null_space(self, x: arrays.Table) -> BoolArray:
        """Mark the rows whose prediction has a part in the sandwich's null space (robust.py)."""
        family, null = self._fit.family, self._fit.result.null_space
        if null is None:
            return np.zeros(x.rows, bool)
        products, magnitudes = self._null_products(x), self._null_magnitudes(x)
        if family.cuts and self._which == "mean":
            cuts = null[-family.cuts :].T[:, None]
            products, magnitudes = products - cuts, magnitudes + np.abs(cuts)
        return np.asarray(robust.involves_null_space(products, magnitudes).any(axis=1))

    def cancel_to_zero(self, x: arrays.Table, errors: FloatArray) -> BoolArray:
        """Mark the rows whose linear predictor has a robust standard error that cancels to 0."""
        is_zero = np.zeros(x.rows, bool)
        if not self._may_cancel:
            return is_zero
        # A bound on the magnitudes is cheaper than they are, and rules out nearly every row.
        may_be_zero = robust.has_zero_error(errors[None], self._bounds.of(x).T[None])
        if (rows := np.flatnonzero(may_be_zero.any(axis=1))).size:
            x = x.take(rows)
            squares = np.vstack([sums.of(x, wants_squares=True) for sums in self._magnitudes])
            magnitudes = np.sqrt(squares.T)
            is_zero[rows] = robust.has_zero_error(errors[None, rows], magnitudes[None]).any(axis=1)
        return is_zero


class UnboundedErrors:
    """The part of a standard error that comes from combinations of levels with no events.

    An example is a reference level, which is the intercept less the other levels. Its huge variance
    cancels in the other levels' rows, where the rounding error of that must not count.
    """

    def __init__(self, fit: FittedModel) -> None:
        root, columns = fit.result.cov_root, fit.result.unbounded_columns or []
        self.columns = [k for k in columns if np.count_nonzero(root[:, k]) > 1]
        if self.columns:
            self._products = fit.predictor.x_beta(root[:, self.columns].T)
            self._magnitudes = fit.predictor.x_beta(root[:, self.columns].T, is_absolute=True)

    def remove_from(self, root: FloatArray) -> FloatArray:
        """Return a covariance's root with zeros for this part."""
        return root * ~np.isin(np.arange(root.shape[1]), self.columns) if self.columns else root

    def add_to(self, errors: FloatArray, x: arrays.Table) -> FloatArray:
        """Add this part to the standard errors of the rows' linear predictors."""
        if not self.columns:
            return errors
        products = robust.without_rounding(self._products(x), self._magnitudes(x))
        return np.asarray(np.hypot(errors, np.linalg.norm(products, axis=0)))


def check_has_interval(fit: FittedModel, which: str, kind: str, simulator: str) -> None:
    """Refuse an interval that does not exist. `simulator` names the way to draw new outcomes."""
    if fit.options.l1_ratio:
        raise ValueError("a lasso fit has no standard errors, so its predictions have no interval")
    if which == "class":
        raise ValueError("a class has no interval; its probability has one, with which='mean'")
    if kind == "prediction" and not (fit.family.is_least_squares and which == "mean"):
        families = " or ".join(map(str, Family.all_with("is_least_squares")))
        raise ValueError(
            f"interval='prediction' is for the mean of a {families} model; for others, "
            f"use {simulator}"
        )


def noise_variances(fit: FittedModel, data: PredictionData, chunk: slice) -> FloatArray:
    """Return a linear model's variance of each outcome about its mean, as a column."""
    weights = data.row_data["weights"][chunk, None] if "weights" in data.row_data else np.ones(1)
    with np.errstate(divide="ignore"):
        return np.asarray(fit.result.scale / weights, np.float64)


def tabulate(columns: dict[str, FloatArray], rows: Rows, classes: list[Hashable]) -> pd.DataFrame:
    """Join the columns. If each has a value for every class, the result has two column levels."""
    import pandas as pd

    if columns["lower"].ndim == 1:
        return pd.DataFrame(columns, index=rows.labels)
    frames = {name: pd.DataFrame(values, rows.labels, classes) for name, values in columns.items()}
    return pd.concat(frames, axis=1)


def predict(
    fit: FittedModel, data: PredictionData, which: str, kind: str, level: float
) -> pd.DataFrame:
    """Tabulate the predictions, with the lower and upper bounds of their intervals."""
    check_has_interval(fit, which, kind, "sample() and its predict(which='response')")
    predictor, result, critical_value = fit.predictor, fit.result, fit.critical_value(level)
    intervals, lacks_error, zero_error_count = [], [], 0
    family, unbounded = fit.family, UnboundedErrors(fit)
    is_probability = family.has_classes and which == "mean"
    root = result.cov_root if is_probability else unbounded.remove_from(result.cov_root)
    roots = np.moveaxis(predictor.coefficients(root.T), 2, 0)
    cut_root = result.cov_root[len(result.params) - family.cuts :]
    covariance = prediction_errors.choose_covariance(roots, cut_root, data)
    missing_errors = _MissingErrors(fit, roots, which)
    null_count = 0 if result.null_space is None else result.null_space.shape[1]
    width = (3 + null_count + covariance.width(is_probability)) * max(len(family.classes), 1)
    width += len(unbounded.columns)
    for chunk, x, eta in predictor.linear_predictors(data, result.params[None], width):
        eta_root = covariance.eta_root(x) if is_probability else None
        errors = covariance.errors(x) if eta_root is None else np.linalg.norm(eta_root, axis=0)
        errors = unbounded.add_to(errors, x)
        in_null_space = missing_errors.involves_null_space(x)
        has_zero_error = missing_errors.cancel_to_zero(x, errors) & ~in_null_space
        lacks_error.append(in_null_space | has_zero_error)
        zero_error_count += int(has_zero_error.sum())
        if eta_root is not None:
            intervals.append(
                probability_interval(fit, eta, eta_root, covariance.cut_root, critical_value)
            )
            continue
        if kind == "prediction":
            errors = np.sqrt(errors**2 + noise_variances(fit, data, chunk))
        intervals.append(link_interval(fit, eta, critical_value * errors, which))
    if zero_error_count:  # the fit itself has already warned of the null space
        subject = f"{zero_error_count} of the predictions"
        warn(robust.explain_nan(subject, bool(result.cluster_count)), DataWarning)
    prediction, lower, upper = map(np.concatenate, zip(*intervals, strict=True))
    is_nan = np.concatenate(lacks_error)
    lower[is_nan] = upper[is_nan] = np.nan
    columns = {which: prediction, "lower": lower, "upper": upper}
    return tabulate(columns, data.rows, predictor.class_columns(which))
