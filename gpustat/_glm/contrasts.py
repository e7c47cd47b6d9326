"""Estimates of combinations of the parameters, with their errors, intervals and tests."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import ratios, robust
from gpustat._glm.estimability import is_estimable
from gpustat._glm.fit_result import FitResult
from gpustat._glm.fitted import FittedModel, tail_probability
from gpustat._glm.restrictions import Parameters
from gpustat._glm.types import BoolArray, FloatArray

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

_SUBJECT = "the contrast"


def _root(result: FitResult, gradients: csr_array | FloatArray) -> FloatArray:
    """Return a root of the estimates' covariance.

    The huge variance of a level with no events may cancel, and its rounding must then not count.
    """
    rows = result.cov_root[: gradients.shape[1]]
    root = np.asarray(gradients @ rows)
    if columns := result.unbounded_columns:
        magnitudes = abs(gradients) @ np.abs(rows[:, columns])
        root[:, columns] = robust.without_rounding(root[:, columns], magnitudes)
    return root


def wald_table(
    fit: FittedModel,
    estimates: FloatArray,
    gradients: csr_array | FloatArray,
    level: float,
    null_values: float | FloatArray = 0.0,
) -> dict[str, FloatArray]:
    """Give estimates their errors by the delta method, and their intervals and tests.

    `gradients` has a row for each estimate, and a column for each of the first parameters.
    """
    result = fit.result
    if fit.options.l1_ratio:
        root = np.full((len(estimates), 1), np.nan)
    else:
        root = _root(result, gradients)
    errors, df = np.hypot.reduce(root, axis=1, initial=0), fit.t_df(root)
    lacks_error = robust.lacks_error(result, gradients, root) & ~np.isnan(estimates)
    if count := np.count_nonzero(lacks_error):
        subject = f"{count} of the estimates"
        warn(robust.explain_nan(subject, bool(result.cluster_count)), DataWarning)
    errors[lacks_error | np.isnan(estimates)] = np.nan
    return with_tests(fit, estimates, errors, df, level, null_values)


def with_tests(
    fit: FittedModel,
    estimates: FloatArray,
    errors: FloatArray,
    df: float | FloatArray,
    level: float,
    null_values: float | FloatArray = 0.0,
) -> dict[str, FloatArray]:
    """Add the intervals and the p-values to estimates and their errors."""
    half_width = fit.critical_value(level, df) * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = (estimates - null_values) / errors
    return {
        "estimate": estimates,
        "se": errors,
        "lower": estimates - half_width,
        "upper": estimates + half_width,
        "pvalue": fit.two_sided_pvalues(statistics, df),
    }


def draw_table(
    draws: FloatArray, level: float, null_values: float | FloatArray = 0.0
) -> dict[str, FloatArray]:
    """Summarise each column of draws under the keys of `wald_table`.

    The ``pvalue`` is twice the posterior probability of the null value's less likely side.
    """
    tail = tail_probability(level)
    sides = np.minimum((draws <= null_values).mean(axis=0), (draws >= null_values).mean(axis=0))
    with np.errstate(over="ignore", invalid="ignore"):
        lower, upper = np.quantile(draws, [tail, 1 - tail], axis=0)
        means = draws.mean(axis=0)
        errors = draws.std(axis=0, ddof=1) if len(draws) > 1 else np.full(len(means), np.nan)
    pvalues = np.where(np.isnan(draws).any(axis=0), np.nan, np.minimum(2 * sides, 1))
    return {"estimate": means, "se": errors, "lower": lower, "upper": upper, "pvalue": pvalues}


def _frame(columns: Mapping[str, FloatArray], labels: Sequence[Hashable]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(dict(columns), index=list(labels))


def of_fit(fit: FittedModel, contrasts: object, level: float, exponentiate: bool) -> pd.DataFrame:
    """Do the work of `GLMFit.contrast`."""
    is_ratio = ratios.read(exponentiate, fit.family, fit.predictor.outcome)
    matrix, constants, null_values, labels = fit.parameters.read(contrasts, _SUBJECT)
    estimates = matrix @ fit.result.params[: matrix.shape[1]] + constants
    if (unknown := np.flatnonzero(~is_estimable(fit, matrix))).size:
        aliased = [fit.predictor.names[j] for j in np.flatnonzero(fit.result.is_aliased)]
        text = (
            f"the contrast {quote([labels[k] for k in unknown])} is not estimable, and is NaN. Its "
            f"value would depend on that of the aliased {quote(aliased)}, which the data leave open"
        )
        warn(text, DataWarning)
        estimates[unknown] = np.nan
    columns = wald_table(fit, estimates, matrix, level, null_values)
    return _frame(ratios.exponentiated(columns) if is_ratio else columns, labels)


def of_draws(
    parameters: Parameters,
    draws: FloatArray,
    is_coefficient: BoolArray,
    contrasts: object,
    level: float,
    exponentiate: bool,
) -> pd.DataFrame:
    """Do the work of `Posterior.contrast`. `draws` has a column for each of the parameters."""
    is_ratio = ratios.read(exponentiate, parameters.predictor.family, parameters.predictor.outcome)
    matrix, constants, null_values, labels = parameters.read(contrasts, _SUBJECT)
    values = (matrix @ draws.T).T + constants
    if not is_ratio:
        return _frame(draw_table(values, level, null_values), labels)
    if others := [parameters.names[j] for j in matrix.indices if not is_coefficient[j]]:
        raise ValueError(f"exponentiate is for coefficients and cutpoints, not for {others[0]!r}")
    return _frame(draw_table(ratios.exp(values), level, ratios.exp(null_values)), labels)
