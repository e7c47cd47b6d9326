"""Wald and likelihood-ratio tests."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import equations, robust
from gpustat._input import arrays

if TYPE_CHECKING:
    from gpustat._glm.fit import GLMFit

# Below this share of the largest, a singular value of the scaled restrictions is rounding.
_RANK_TOLERANCE = 1e-12


@dataclass(frozen=True)
class HypothesisTest:
    """The result of ``wald_test`` or ``lr_test``. It unpacks as (statistic, pvalue, df).

    Attributes
    ----------
    statistic, pvalue : float
    df : int
        The number of restrictions.
    df_denom : float or None
        The second degrees of freedom, if the statistic is an F. Otherwise it is a chi-square.
    """

    __module__ = "gpustat"

    statistic: float
    pvalue: float
    df: int
    df_denom: float | None = None

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue, self.df))

    def __str__(self) -> str:
        name = f"chi2({self.df})" if self.df_denom is None else f"F({self.df}, {self.df_denom:g})"
        return f"{name} = {self.statistic:.6g}, p = {self.pvalue:.4g}"


def _judge(chi2: float, df: int, df_denom: float | None) -> HypothesisTest:
    from scipy import special

    if df_denom is None:
        return HypothesisTest(chi2, float(special.chdtrc(df, chi2)), df)
    return HypothesisTest(chi2 / df, float(special.fdtrc(df, df_denom, chi2 / df)), df, df_denom)


def _places(fit: "GLMFit", name: str) -> list[int]:
    """Find a parameter, or all those of a column or a formula's term."""
    predictor = fit._predictor
    if name in fit._coefficient_names:
        return [fit._coefficient_names.index(name)]
    groups = predictor.design.groups if predictor.design else {}
    spelling = {"".join(term.split()): own for term, own in groups.items()}
    columns = spelling.get("".join(name.split()).replace('"', "'"), [name])
    block = predictor.block * predictor.family.predictors
    places = [at for at, own in enumerate(block) if own in columns]
    return [at for at in places if not fit._found.is_aliased[at]] or places


def _restrictions(fit: "GLMFit", hypothesis: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Give R and q of the hypothesis R params = q."""
    names = fit._coefficient_names
    texts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts):
        parts = [
            (np.eye(len(names))[places], np.zeros(len(places)))
            if (places := _places(fit, text))
            else equations.read(text, names)
            for text in texts
        ]
        return np.vstack([r for r, _ in parts]), np.hstack([q for _, q in parts])
    has_values = isinstance(hypothesis, tuple) and len(hypothesis) == 2 and np.ndim(hypothesis[0])
    matrix, values = hypothesis if has_values else (hypothesis, 0)
    matrix = np.atleast_2d(arrays.parameters(matrix, names, "the hypothesis"))
    values = arrays.real_numbers(values, "the hypothesis").ravel()
    if matrix.shape[1:] != (len(names),) or values.size not in (1, len(matrix)):
        raise ValueError(
            f"the hypothesis must be a matrix with {len(names)} columns, alone or with a value for "
            f"each row, but has shape {matrix.shape} and {values.size} values"
        )
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise ValueError("the hypothesis has NaN or an infinity")
    return matrix, values


def wald(fit: "GLMFit", hypothesis: Any) -> HypothesisTest:
    """Test linear restrictions by the estimates' covariance."""
    if fit._options.penalty:
        raise ValueError("a penalty biases the estimates, so no Wald test holds for them")
    matrix, values = _restrictions(fit, hypothesis)
    size, found = matrix.shape[1], fit._found
    if (lost := np.flatnonzero(matrix.any(axis=0) & found.is_aliased[:size])).size:
        raise ValueError(f"the hypothesis involves {fit.names[lost[0]]!r}, which is aliased")
    if not len(matrix) or not matrix.any(axis=1).all():
        raise ValueError("each restriction of the hypothesis must involve a parameter")
    if found.cluster_df and len(matrix) > found.cluster_df:
        raise ValueError(
            f"the hypothesis has {len(matrix)} restrictions, which are more than the clusters can "
            f"support: {found.clusters} of them can test {found.cluster_df} together"
        )
    df_denom = fit._test_df if fit.use_t else None
    gaps, spread = matrix @ found.params[:size] - values, matrix @ found.root[:size]
    lacks_error = np.zeros(size, bool)
    if (null := found.null_space) is not None:
        null = null[:size].T
        if robust.is_undefined(null @ matrix.T, np.abs(null) @ np.abs(matrix.T)).any():
            lacks_error |= matrix.any(axis=0) & null.any(axis=0)
    if found.may_be_singular:
        sizes = np.abs(matrix) @ np.abs(found.root[:size])
        lacks_error |= matrix[robust.is_zero(spread.T, sizes.T)].any(axis=0)
    if lacks_error.any():
        names = quote([fit.names[at] for at in np.flatnonzero(lacks_error)])
        warn(f"the test is NaN, because {robust.cause(names, bool(found.clusters))}", DataWarning)
        return HypothesisTest(math.nan, math.nan, len(matrix), df_denom)
    errors = np.linalg.norm(spread, axis=1)
    if not (errors > 0).all():
        raise ValueError("the fit has no standard errors to test with")
    directions, sizes, _ = np.linalg.svd(spread / errors[:, None], full_matrices=False)
    if np.count_nonzero(sizes > _RANK_TOLERANCE * sizes[0]) < len(matrix):
        raise ValueError(
            "the restrictions are not independent: one follows from the others, or there are more "
            "than the clusters can support"
        )
    chi2 = float(np.square(directions.T @ (gaps / errors) / sizes).sum())
    return _judge(chi2, len(matrix), df_denom)


def _check_comparable(small: "GLMFit", large: "GLMFit") -> None:
    if any(fit._options.penalty or fit._options.firth for fit in (small, large)):
        raise ValueError("a likelihood-ratio test needs plain fits, with no penalty and no firth")
    if any(fit.cov_type != "nonrobust" for fit in (small, large)):
        raise ValueError(
            "a likelihood-ratio test cannot allow for a robust cov_type; use wald_test, or refit"
        )
    one, other = small._predictor.family, large._predictor.family
    is_poisson_limit = (str(one), other.name) == ("poisson (log)", "negative_binomial")
    if one != other and not is_poisson_limit:
        raise ValueError(f"the fits are not nested: one is {one}, and the other {other}")
    if small.nobs != large.nobs or not math.isclose(small._found.mean_y, large._found.mean_y):
        raise ValueError(
            f"the fits are of different data, with {small.nobs} and {large.nobs} rows; check y, "
            "the weights, and which rows were dropped"
        )
    if small._options.is_quasi(one) != large._options.is_quasi(other):
        raise ValueError("only one of the fits is a quasi fit; give both the same scale=")


def _lies_within(small: "GLMFit", large: "GLMFit") -> bool:
    """Say whether `large` could give the linear predictors of `small`, as far as some rows show."""
    found = [fit._first_rows(2 * len(large._predictor.block) + 500) for fit in (small, large)]
    if found[0] is None or found[1] is None:
        return True
    count = min(len(found[0][0]), len(found[1][0]))
    y, eta, _, other_y, other, x = (values[:count] for values in (*found[0], *found[1]))
    if not count or not np.array_equal(y, other_y):
        return True  # none counts, or the rows are in another order
    x, gaps = x - x.mean(axis=0), (eta - other) - (eta - other).mean(axis=0)
    x /= np.maximum(np.abs(x).max(axis=0), np.finfo(float).tiny)
    left = gaps - x @ np.linalg.lstsq(x, gaps, rcond=1e-14)[0]
    noise = max(float(np.finfo(fit.model.dtype).eps) ** 0.5 for fit in (small, large))
    return bool(np.abs(left).max() <= noise * (np.abs(eta).max() + np.abs(other).max()))


def likelihood_ratio(one: "GLMFit", other: "GLMFit") -> HypothesisTest:
    """Compare nested fits, given in either order."""
    small, large = sorted((one, other), key=lambda fit: fit._parameter_count)
    _check_comparable(small, large)
    df = round(large._parameter_count - small._parameter_count)
    if df == 0:
        raise ValueError("the fits have as many parameters as each other, so they are not nested")
    family = large._predictor.family
    by_deviance = large._options.is_quasi(family) or isinstance(large._options.scale, float)
    if by_deviance and family.name == "negative_binomial":
        raise ValueError("a quasi fit has no likelihood, and deviances at different shapes differ")
    if by_deviance:
        chi2, size = (small.deviance - large.deviance) / large.scale, large.deviance / large.scale
    else:
        chi2, size = 2 * (large.llf - small.llf), abs(large.llf)
    if chi2 < -1e-6 * (1 + size):
        raise ValueError("the fit with more parameters is the worse, so they are not nested")
    if not _lies_within(small, large):
        text = "the fits are not nested, so the p-value does not hold; check the terms and offsets"
        warn(text, DataWarning)
    chi2 = max(chi2, 0.0)
    test = _judge(chi2, df, large.df_resid if by_deviance and large.use_t else None)
    if small._predictor.family == family:
        return test
    # A Poisson is a negative binomial at the edge of its shapes, which half the estimates reach.
    at_edge = _judge(chi2, df - 1, None).pvalue if df > 1 else float(chi2 == 0)
    return HypothesisTest(chi2, (test.pvalue + at_edge) / 2, df)
