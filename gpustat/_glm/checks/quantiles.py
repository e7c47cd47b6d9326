"""The randomised quantile residuals of Dunn and Smyth (1996).

A row's *tails* are four logs, in an array of shape (2, 2): those of P(Y < y) and P(Y >= y), and
then those of P(Y <= y) and P(Y > y). A residual comes from the smaller tail, so it is accurate
however far out y is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import splitmix
from gpustat._glm.family import Family
from gpustat._glm.types import BoolArray, FloatArray, IntArray

_USE_DEVIANCE = "; use resid_deviance"
_WHOLE_TOLERANCE = 1e-6  # relative, so that a rate that was stored in float32 passes


def lacking_distribution(family: Family, is_quasi: bool) -> str | None:
    """Say why a fit has no distribution function, or give None if it has one."""
    if not family.has_tails:
        return f"the classes of the {family.name} family have no order"
    if family.power is not None and not (1 < family.power <= 2 or family.power == 3):
        return "a Tweedie distribution is computed only for a power above 1 and up to 2, or of 3"
    if is_quasi and not family.has_dispersion:
        return f"a {family.name} fit with a scale has only a mean and a variance"
    return None


def require_distribution(family: Family, is_quasi: bool) -> None:
    """Refuse a fit that has no distribution function."""
    if reason := lacking_distribution(family, is_quasi):
        raise ValueError(
            f"resid_quantile needs a distribution function, but {reason}{_USE_DEVIANCE}"
        )


def is_whole(values: FloatArray) -> BoolArray:
    """Mark the values that are whole numbers, but for rounding."""
    return np.isclose(values, np.rint(values), rtol=_WHOLE_TOLERANCE, atol=0)


def find_tails(
    family: Family,
    row_data: Mapping[str, NDArray[Any]],
    predictions: Iterable[tuple[FloatArray, FloatArray]],
    dispersion: float | None,
    has_fractions: bool,
) -> FloatArray:
    """Give each row's tails, averaged over pairs of linear predictors and parameter vectors.

    Without a `dispersion`, each vector's own is used. Weights leave the distribution of a count
    alone, unless y `has_fractions`: y is then a rate, and y times its weight is the count. The
    tails are NaN where that is not whole.
    """
    y = row_data["y"]
    trials, weights = (row_data.get(name, np.ones(len(y))) for name in ("trials", "weights"))
    if not family.has_dispersion and not has_fractions:
        weights = np.ones(len(y))
    count, total = 0, np.array(-np.inf)
    for eta, params in predictions:
        tails = family.tails(eta, y, trials, weights, params, dispersion)
        with np.errstate(invalid="ignore"):
            count, total = count + 1, np.logaddexp(total, tails) if count else tails
    if has_fractions:
        total[~is_whole(y * weights)] = np.nan
        if family.takes_trials:
            total[~is_whole(trials * weights)] = np.nan
    return np.asarray(total - math.log(count))


def require_counts(family: Family, tails: FloatArray, positions: IntArray) -> None:
    """Refuse the rows that `find_tails` found to have no whole count."""
    if (is_undefined := np.isnan(tails[:, 1, 0])).any():
        raise ValueError(
            f"resid_quantile needs {family.name} counts, but that in row "
            f"{positions[is_undefined.argmax()]} is not whole, even times its weight{_USE_DEVIANCE}"
        )


def uniforms(seed: int, positions: IntArray) -> FloatArray:
    """Give a number strictly between 0 and 1 for each row. It depends only on seed and position."""
    key = splitmix.output(np.array([seed], np.uint64))
    bits = splitmix.output(key + (positions + 1).astype(np.uint64) * np.uint64(splitmix.INCREMENT))
    return ((bits >> np.uint64(12)) + 0.5) / 2.0**52


def residuals(tails: FloatArray, shares: FloatArray) -> FloatArray:
    """Give the normal quantiles of P(Y < y) + share * P(Y = y)."""
    from scipy import special

    with np.errstate(divide="ignore", invalid="ignore"):
        lower, upper = np.logaddexp(
            tails[:, 0].T + np.log1p(-shares), tails[:, 1].T + np.log(shares)
        )
    scores: FloatArray = special.ndtri_exp(np.minimum(lower, upper))
    return np.where(lower < upper, scores, -scores)
