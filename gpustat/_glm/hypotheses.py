"""Wald and likelihood-ratio tests."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import nesting, robust
from gpustat._glm.fit_result import FitResult, as_count
from gpustat._glm.fitted import FittedModel
from gpustat._glm.restrictions import involved
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A singular value of the scaled restrictions counts as 0 below this fraction of the largest.
_RANK_TOLERANCE = 1e-12
# Above this reciprocal condition number, their correlations are safe to factor by Cholesky.
_MIN_CHOLESKY_RCOND = 1e-10
# Unit directions of infinite variance are dependent if the others leave less than this of one.
_UNBOUNDED_TOLERANCE = 1e-7

# With one parameter on its boundary, a statistic is an equal mixture of chi2(df - 1) and chi2(df).
HALF_LINE_WEIGHTS = (0.5, 0.5)


class SingularError(ValueError):
    """The restrictions' covariance is singular."""


@dataclass(frozen=True)
class HypothesisTest:
    """The result of a fit's `~GLMFit.wald_test` or `~GLMFit.lr_test`.

    It unpacks as ``statistic, pvalue, df``.

    Attributes
    ----------
    statistic : float
        The test statistic: a chi-square if `df_denom` is None, and otherwise an F.
    pvalue : float
        The probability of so large a statistic under the null hypothesis.
    df : int
        The number of restrictions that were tested.
    df_denom : float or None
        The denominator's degrees of freedom, for an F statistic.
    mixture : dict of int to float, or None
        If the null hypothesis puts a parameter on its boundary, as a variance of 0 does, `pvalue`
        comes from a mixture of chi-square distributions. This maps their degrees of freedom to
        their weights.

    Examples
    --------
    >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
    >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
    >>> statistic, pvalue, df = fit.wald_test("dose = 0.3")
    >>> round(statistic, 2), round(pvalue, 2), df
    (2.43, 0.12, 1)
    """

    __module__ = "gpustat"

    statistic: float
    pvalue: float
    df: int
    df_denom: float | None = None
    mixture: dict[int, float] | None = field(default=None, hash=False)

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue, self.df))

    def __str__(self) -> str:
        name = f"chi2({self.df})" if self.df_denom is None else f"F({self.df}, {self.df_denom:g})"
        text = f"{name} = {self.statistic:.6g}, p = {self.pvalue:.4g}"
        if not self.mixture:
            return text
        parts = (f"{weight:.3g} chi2({df})" for df, weight in self.mixture.items())
        return f"{text}, from the mixture {' + '.join(parts)}"


def chi2_or_f_test(chi2: float, df: int, df_denom: float | None) -> HypothesisTest:
    """Refer `chi2` to a chi-square distribution, or with `df_denom`, ``chi2 / df`` to an F."""
    from scipy import special

    if df_denom is None:
        return HypothesisTest(chi2, float(special.chdtrc(df, chi2)), df)
    return HypothesisTest(chi2 / df, float(special.fdtrc(df, df_denom, chi2 / df)), df, df_denom)


def mixture_test(chi2: float, df: int, weights: Sequence[float]) -> HypothesisTest:
    """Refer `chi2` to a mixture of chi-squares. The last of `weights` is that of chi2(df)."""
    if len(weights) == 1:
        return chi2_or_f_test(chi2, df, None)
    mixture = dict(enumerate(weights, df + 1 - len(weights)))
    pvalue = sum(
        weight * (chi2_or_f_test(chi2, k, None).pvalue if k else chi2 == 0)
        for k, weight in mixture.items()
    )
    return HypothesisTest(chi2, min(pvalue, 1.0), df, mixture=mixture)


def _check_testable(result: FitResult, matrix: csr_array, names: list[str]) -> None:
    if (aliased := np.flatnonzero(involved(matrix) & result.is_aliased[: len(names)])).size:
        raise ValueError(f"the hypothesis involves {names[aliased[0]]!r}, which is aliased")
    count = matrix.shape[0]
    if result.cluster_df and count > result.cluster_df:
        raise ValueError(
            f"the hypothesis has {count} restrictions, which are more than the clusters can "
            f"support: {result.cluster_count} of them can test {result.cluster_df} together"
        )


def _lacks_robust_error(result: FitResult, matrix: csr_array, root: FloatArray) -> BoolArray:
    """Mark the parameters that leave some restriction without a robust standard error.

    `matrix` has a row for each restriction, and their covariance is ``root @ root.T``.
    """
    is_involved = involved(matrix[robust.lacks_error(result, matrix, root)])
    is_cause = is_involved & result.lacks_standard_error[: len(is_involved)]
    return is_cause if is_cause.any() else is_involved


def _chi2(root: FloatArray, z: FloatArray) -> float:
    """Return z' C^-1 z, for the correlation matrix ``C = root @ root.T``."""
    from scipy.linalg import lapack

    correlations = root @ root.T
    factor, failure = lapack.dpotrf(correlations)
    norm = np.abs(correlations).sum(axis=0).max()
    if not failure and lapack.dpocon(factor, norm)[0] > _MIN_CHOLESKY_RCOND:
        # The maximum of 2 z'x - x'Cx is the result, so an error in x has only a squared effect.
        solution = lapack.dpotrs(factor, z)[0]
        return float(2 * z @ solution - np.square(solution @ root).sum())
    directions, singular_values, _ = np.linalg.svd(root, full_matrices=False)
    if np.count_nonzero(singular_values > _RANK_TOLERANCE * singular_values[0]) < len(root):
        raise SingularError(
            "the restrictions are not independent: one follows from the others, or there are more "
            "than the clusters can support"
        )
    return float(np.square(directions.T @ z / singular_values).sum())


def _unbounded_directions(result: FitResult, matrix: csr_array) -> FloatArray:
    """Return columns along which levels with no events give the restrictions infinite variance."""
    vectors = result.cov_root[: matrix.shape[1], result.unbounded_columns or []]
    directions = robust.without_rounding(matrix @ vectors, abs(matrix) @ np.abs(vectors))
    return np.asarray(directions[:, directions.any(axis=0)])


def _unbounded_chi2(root: FloatArray, differences: FloatArray, directions: FloatArray) -> float:
    """Return the statistic for ``root @ root.T`` plus an infinite variance along `directions`.

    The differences along those then count for nothing. So they are projected out, and given a
    variance of 1, which leaves the matrix as well conditioned as the other directions make it.
    """
    from scipy import linalg

    errors = np.linalg.norm(root, axis=1)
    units = np.where(errors > 0, errors, errors.max() or 1)
    root, z, directions = root / units[:, None], differences / units, directions / units[:, None]
    directions /= np.linalg.norm(directions, axis=0)
    basis, triangle, _ = linalg.qr(directions, mode="economic", pivoting=True)
    basis = basis[:, np.abs(triangle.diagonal()) > _UNBOUNDED_TOLERANCE]
    return _chi2(np.hstack([root - basis @ (basis.T @ root), basis]), z - basis @ (basis.T @ z))


def wald_chi2(
    result: FitResult,
    matrix: csr_array,
    root: FloatArray,
    differences: FloatArray,
    free: FloatArray,
) -> float:
    """Return d' (R V R')^-1 d, given `root`, which is R times the root of V.

    The part of d along the columns of `free` counts for nothing.
    """
    if (directions := np.hstack([_unbounded_directions(result, matrix), free])).size:
        bounded = np.delete(root, result.unbounded_columns or [], axis=1)
        return _unbounded_chi2(bounded, differences, directions)
    errors = np.linalg.norm(root, axis=1)
    if not (errors > 0).all():
        raise ValueError("the fit has no standard errors to test with")
    return _chi2(root / errors[:, None], differences / errors)


def wald_test(fit: FittedModel, hypothesis: object) -> HypothesisTest:
    """Test ``R params = q`` by the statistic d' (R V R')^-1 d, where d = R params - q."""
    if fit.options.penalty:
        raise ValueError("a penalty biases the estimates, so no Wald test holds for them")
    matrix, constants, values, _ = fit.parameters.read(hypothesis, "the hypothesis")
    result, names = fit.result, fit.param_names
    _check_testable(result, matrix, names)
    differences = matrix @ result.params[: len(names)] + constants - values
    root = matrix @ result.cov_root[: len(names)]
    df_denom = fit.denominator_df(root)
    if (lacks_error := _lacks_robust_error(result, matrix, root)).any():
        subject = quote([names[j] for j in np.flatnonzero(lacks_error)])
        reason = robust.explain_nan(subject, bool(result.cluster_count))
        warn(f"the test is NaN, because {reason}", DataWarning)
        return HypothesisTest(math.nan, math.nan, len(root), df_denom)
    chi2 = wald_chi2(result, matrix, root, differences, np.empty((len(root), 0)))
    return chi2_or_f_test(chi2, len(root), df_denom)


class LeadingRows(NamedTuple):
    """A fit's first training rows, without those of zero weight, for checking that fits nest."""

    y: FloatArray
    eta: FloatArray
    x: arrays.Table
    epsilon: float  # the machine epsilon of the model's dtype


# Takes the maximum number of rows. Returns None if the fit no longer has its training rows.
ReadLeadingRows = Callable[[int], LeadingRows | None]


def check_comparable(small: FittedModel, large: FittedModel) -> None:
    """Refuse fits whose likelihoods cannot be compared, as far as that shows without the rows."""
    if any(fit.options.penalty or fit.options.firth for fit in (small, large)):
        raise ValueError("a likelihood-ratio test needs plain fits, with no penalty and no firth")
    if any(fit.options.is_robust for fit in (small, large)):
        raise ValueError(
            "a likelihood-ratio test cannot allow for a robust cov_type; use wald_test, or refit"
        )
    if small.family not in (large.family, large.family.aux_limit):
        raise ValueError(
            f"the fits are not nested: one is {small.family}, and the other {large.family}"
        )
    nobs = [as_count(fit.result.nobs) for fit in (small, large)]
    if nobs[0] != nobs[1] or not math.isclose(small.result.mean_y, large.result.mean_y):
        raise ValueError(
            f"the fits are of different data, with {nobs[0]} and {nobs[1]} rows; check y, "
            "the weights, and which rows were dropped"
        )
    if small.is_quasi != large.is_quasi:
        raise ValueError("only one of the fits is a quasi fit; give both the same scale=")


def _may_be_nested(small: LeadingRows | None, large: LeadingRows | None) -> bool:
    """Return False if these rows show that the two fits are not nested.

    If they are nested, their linear predictors differ by a combination of the larger X's columns
    and a constant.
    """
    if small is None or large is None:
        return True
    count = min(len(small.y), len(large.y))
    if not count or not np.array_equal(small.y[:count], large.y[:count]):
        return True  # no row has weight, or the rows are in different orders
    small_eta, large_eta = small.eta[:count], large.eta[:count]
    residuals = nesting.residuals(large.x.take(slice(count)), small_eta - large_eta)
    magnitude = np.abs(small_eta).max() + np.abs(large_eta).max()
    return bool(np.abs(residuals).max() <= max(small.epsilon, large.epsilon) ** 0.5 * magnitude)


def warn_unless_nested(
    read_small: ReadLeadingRows, read_large: ReadLeadingRows, large: FittedModel
) -> None:
    """Warn if the first rows show that the larger fit's X does not span the smaller one's."""
    row_count = 2 * len(large.predictor.coef_names) + 500
    if not _may_be_nested(read_small(row_count), read_large(row_count)):
        text = "the fits are not nested, so the p-value does not hold; check the terms and offsets"
        warn(text, DataWarning)


def count_restrictions(small: FittedModel, large: FittedModel) -> int:
    """Return how many more parameters `large` has, and refuse fits that have equally many."""
    if (df := round(large.parameter_count - small.parameter_count)) == 0:
        raise ValueError("the fits have as many parameters as each other, so they are not nested")
    return df


def check_improvement(chi2: float, magnitude: float) -> float:
    """Refuse a statistic below 0 by more than the rounding of `magnitude`, or else cut it at 0."""
    if chi2 < -1e-6 * (1 + magnitude):
        raise ValueError("the fit with more parameters is the worse, so they are not nested")
    return max(chi2, 0.0)


def likelihood_ratio_test(
    first: tuple[FittedModel, ReadLeadingRows], second: tuple[FittedModel, ReadLeadingRows]
) -> HypothesisTest:
    """Compare two nested fits, given in either order."""
    pairs = sorted((first, second), key=lambda pair: pair[0].parameter_count)
    (small, read_small), (large, read_large) = pairs
    check_comparable(small, large)
    df = count_restrictions(small, large)
    by_deviance = large.is_quasi or isinstance(large.options.scale, float)
    if by_deviance and large.family.has_aux_in_deviance:
        raise ValueError("a quasi fit has no likelihood, and deviances at different shapes differ")
    if by_deviance:
        chi2 = (small.result.deviance - large.result.deviance) / large.result.scale
        magnitude = large.result.deviance / large.result.scale
    else:
        chi2, magnitude = 2 * (large.result.llf - small.result.llf), abs(large.result.llf)
    chi2 = check_improvement(chi2, magnitude)
    warn_unless_nested(read_small, read_large, large)
    if small.family != large.family:
        return mixture_test(chi2, df, HALF_LINE_WEIGHTS)  # the larger one's shape is infinite
    return chi2_or_f_test(chi2, df, large.result.df_resid if by_deviance and large.use_t else None)
