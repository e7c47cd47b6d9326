"""The uncertainty of a fit's predictions: their intervals, and whether they are estimable."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import robust
from gpustat._glm.estimation import names_where
from gpustat._glm.family import Family
from gpustat._glm.fitted import FittedModel
from gpustat._glm.predictor import PredictionData
from gpustat._glm.rows import Rows
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arguments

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


def warn_if_inestimable(fit: FittedModel, data: PredictionData) -> None:
    """Warn of new rows that break the collinearity which aliased a column in the training rows."""
    predictor, null_vector = fit.predictor, fit.result.null_vector
    if not null_vector.any():
        return
    constant, slopes, rows = null_vector[0], null_vector[1:], []
    for chunk, x in predictor.row_chunks(data, 1):
        x = x[:, predictor.intercept :]
        rounding = 1e-13 * (np.abs(x) @ np.abs(slopes))
        is_inestimable = np.abs(constant + x @ slopes) > 1 + rounding
        rows += (chunk.start + np.flatnonzero(is_inestimable)).tolist()
    if rows:
        aliased = quote(names_where(fit.result.is_aliased, predictor.names))
        text = (
            f"the data cannot support a prediction for row {quote(rows)} of new, which "
            f"depends on the aliased {aliased}. Those coefficients were taken as 0"
        )
        warn(text, DataWarning)


def _link_interval(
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


def _probability_interval(
    fit: FittedModel, eta: FloatArray, eta_root: FloatArray, critical_value: float
) -> list[FloatArray]:
    """Return each class's probability and its bounds.

    The delta method is applied to the log odds, so that the bounds stay between 0 and 1.
    """
    from scipy import special

    family, params, cov_root = fit.family, fit.result.params, fit.result.cov_root
    p = family.means(eta, params[None])[0]
    above, below = (
        family.means(eta + step * eta_root, params + step * cov_root.T) for step in (_STEP, -_STEP)
    )
    with np.errstate(all="ignore"):
        errors = np.linalg.norm(above - below, axis=0) / (2 * _STEP) / (p * (1 - p))
        half_width = np.where((p > 0) & (p < 1), critical_value * errors, 0)
    return [p, *(special.expit(special.logit(p) + sign * half_width) for sign in (-1, 1))]


def _involves_null_space(fit: FittedModel, x: FloatArray, which: str) -> BoolArray:
    """Mark the rows whose prediction has a component in the sandwich's null space (robust.py)."""
    if (null := fit.result.null_space) is None:
        return np.zeros(len(x), bool)
    products = fit.predictor.x_beta(x, null.T)
    magnitudes = fit.predictor.x_beta(np.abs(x), np.abs(null.T))
    if fit.family.cuts and which == "mean":
        cuts = null[-fit.family.cuts :].T[:, None]
        products, magnitudes = products - cuts, magnitudes + np.abs(cuts)
    return np.asarray(robust.involves_null_space(products, magnitudes).any(axis=1))


def _has_zero_error(fit: FittedModel, x: FloatArray, eta_root: FloatArray) -> BoolArray:
    """Mark the rows whose linear predictor has a robust standard error that cancels to 0."""
    if not fit.result.may_be_singular or fit.family.cuts:
        return np.zeros(len(x), bool)
    magnitudes = fit.predictor.x_beta(np.abs(x), np.abs(fit.result.cov_root.T))
    return np.asarray(robust.has_zero_error(eta_root, magnitudes).any(axis=1))


def _check_has_interval(fit: FittedModel, which: str, kind: str) -> None:
    if fit.options.l1_ratio:
        raise ValueError("a lasso fit has no standard errors, so its predictions have no interval")
    if which == "class":
        raise ValueError("a class has no interval; its probability has one, with which='mean'")
    if kind == "prediction" and not (fit.family.is_least_squares and which == "mean"):
        families = " or ".join(map(str, Family.all_with("is_least_squares")))
        raise ValueError(
            f"interval='prediction' is for the mean of a {families} model; for others, "
            "use sample() and its predict(which='response')"
        )


def _tabulate(columns: dict[str, FloatArray], rows: Rows, classes: list[Hashable]) -> pd.DataFrame:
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
    _check_has_interval(fit, which, kind)
    predictor, result, critical_value = fit.predictor, fit.result, fit.critical_value(level)
    intervals, lacks_error, zero_error_count = [], [], 0
    for chunk, x in predictor.row_chunks(data, len(result.params)):
        eta = predictor.x_beta(x, result.params[None]) + predictor.total_offset(data, chunk)
        # The norm of eta_root along axis 0 is the standard error of eta.
        eta_root = predictor.x_beta(x, result.cov_root.T)
        in_null_space = _involves_null_space(fit, x, which)
        has_zero_error = _has_zero_error(fit, x, eta_root) & ~in_null_space
        lacks_error.append(in_null_space | has_zero_error)
        zero_error_count += int(has_zero_error.sum())
        if fit.family.has_classes and which == "mean":
            intervals.append(_probability_interval(fit, eta, eta_root, critical_value))
            continue
        errors = np.linalg.norm(eta_root, axis=0)
        if kind == "prediction":
            weights = data.row_data["weights"][chunk, None] if "weights" in data.row_data else 1.0
            with np.errstate(divide="ignore"):
                errors = np.sqrt(errors**2 + result.scale / weights)
        intervals.append(_link_interval(fit, eta, critical_value * errors, which))
    if zero_error_count:  # the fit itself has already warned of the null space
        subject = f"{zero_error_count} of the predictions"
        warn(robust.explain_nan(subject, bool(result.cluster_count)), DataWarning)
    prediction, lower, upper = map(np.concatenate, zip(*intervals, strict=True))
    is_nan = np.concatenate(lacks_error)
    lower[is_nan] = upper[is_nan] = np.nan
    columns = {which: prediction, "lower": lower, "upper": upper}
    return _tabulate(columns, data.rows, predictor.class_columns(which))
