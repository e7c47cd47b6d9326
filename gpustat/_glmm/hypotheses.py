"""The likelihood-ratio test of a mixed fit against another fit, mixed or plain."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import hypotheses
from gpustat._glm.fitted import FittedModel
from gpustat._glm.hypotheses import HypothesisTest, ReadLeadingRows
from gpustat._glm.model import GLM
from gpustat._glm.types import FloatArray
from gpustat._glmm.fitted import FittedMixedModel, FittedTerm, LeastSquares
from gpustat._glmm.structured.base import Structured

# If a k by k covariance matrix is 0, its statistic is a mixture of chi2(0) to chi2(k (k + 1) / 2).
# The weights are the intrinsic volumes of the cone of positive semi-definite matrices.
_A, _B = math.sqrt(2) / 4, math.sqrt(2) / (2 * math.pi)
_CONE_WEIGHTS = {
    1: hypotheses.HALF_LINE_WEIGHTS,
    2: (0.5 - _A, _A, _A, 0.5 - _A),
    3: (0.25 - _B, _A - 0.25, _B, 1 - 2 * _A, _B, _A - 0.25, 0.25 - _B),
}

_INDEPENDENT = ("noise", "leroux", "ar1")

_ROW_DATA = {"y": "outcomes", "trials": "trials", "weights": "weights", "freq_weights": "weights"}

# One variance: the grouping factor's variables, its number of levels, and the column's name.
_Variance = tuple[frozenset[str], int, str]


class Candidate(NamedTuple):
    """One of the two fits."""

    fit: FittedModel
    model: GLM | None  # None unless its rows are in this process
    read_leading_rows: ReadLeadingRows


def _check_methods(small: FittedModel, large: FittedMixedModel) -> None:
    for fit in (small, large):
        is_at_limit = isinstance(fit, FittedMixedModel) and fit.estimate["is_aux_at_limit"]
        if is_at_limit and fit.family.is_least_squares and not fit.result.converged:
            raise ValueError(
                "one fit's likelihood found no maximum, as its sigma fell to 0. Compare random "
                "terms with reml=True, and test fixed terms with wald_test"
            )
    if not isinstance(small, FittedMixedModel):
        if isinstance(small.options.scale, float):
            raise ValueError("the plain fit was given its scale, which the mixed fit estimates")
        return
    if small.method.reml != large.method.reml:
        raise ValueError("only one of the fits is by REML; fit both with reml=False")
    points = small.method.quadrature_points, large.method.quadrature_points
    if points[0] != points[1] and not large.family.is_least_squares:
        raise ValueError(
            f"the fits approximate the likelihood differently, with quadrature_points={points[0]} "
            f"and {points[1]}; give both the same"
        )


def _row_data(model: GLM) -> dict[str, FloatArray]:
    """Return the outcomes and weights of the rows that count."""
    has_weight = model._rows_with_weight()
    columns = {name: model._core.row_data(name) for name in _ROW_DATA}
    ones = np.ones(np.count_nonzero(has_weight))
    return {name: ones if c is None else c[has_weight] for name, c in columns.items()}


def _have_same_labels(first: GLM, second: GLM) -> bool:
    import pandas as pd

    a, b = (
        pd.Index(rows.positions if rows.labels is None else rows.labels)
        for rows in (first._rows, second._rows)
    )
    return a.equals(b) or bool(a.isin(b).all() and b.isin(a).all())


def check_same_rows(first: GLM, second: GLM) -> None:
    """Refuse models of different rows. The same rows may come in another order."""
    epsilon = max(np.finfo(model.dtype).eps for model in (first, second))

    def are_equal(a: FloatArray, b: FloatArray) -> bool:
        return a.shape == b.shape and np.allclose(a, b, 4 * epsilon, 0)

    a, b = _row_data(first), _row_data(second)
    reordered = [name for name in _ROW_DATA if not are_equal(a[name], b[name])]
    for name in reordered:
        if not are_equal(np.sort(a[name]), np.sort(b[name])):
            raise ValueError(f"the fits are of different data: their {_ROW_DATA[name]} differ")
    # Outcomes with few values, such as 0 and 1, can agree by chance. Then the labels decide.
    may_be_chance = bool(reordered) and 2 * len(np.unique(a["y"])) < len(a["y"])
    rows = first._rows, second._rows
    both_dropped = rows[0].original_count == rows[1].original_count > rows[0].count == rows[1].count
    if (may_be_chance or both_dropped) and not _have_same_labels(first, second):
        raise ValueError(
            "the fits are of different rows; fit both to one table, from which the rows with "
            "missing values have been dropped"
        )


def _restricted_llf(small: FittedModel, large: FittedMixedModel) -> float:
    """Return the smaller fit's restricted likelihood, if its fixed effects are the larger one's."""
    ours = large.least_squares
    if isinstance(small, FittedMixedModel):
        theirs, llf = small.least_squares, small.result.llf
    else:
        theirs = LeastSquares.of(small.result)
        llf = theirs.restricted_llf
    assert ours is not None
    assert theirs is not None
    is_rounded = "double" not in (small.result.precision or "double")
    tolerance = 1e-7 + (1e-6 if is_rounded else 1e-11) * (abs(ours.llf) + large.result.nobs)
    advice = "so their REML likelihoods cannot be compared; fit with reml=False"
    if small.result.edf != large.result.edf or not abs(ours.llf - theirs.llf) <= tolerance:
        raise ValueError(f"the fits have different fixed effects or offsets, {advice}")
    if not abs(ours.restricted_llf - theirs.restricted_llf) <= 10 * tolerance:
        raise ValueError(f"the fits scale or code their fixed effects differently, {advice}")
    return llf


def _term_variances(group: Structured) -> list[_Variance]:
    """List a structured term's parameters that are 0 on a boundary.

    A part that is independent, or is so at a rho of 0, counts as a random intercept.
    """
    factor, count = frozenset([group.factor]), int(np.count_nonzero(group.row_counts))
    kinds = [structure["kind"] for structure in group.structures]
    names: list[str] = ["Intercept" if kind in _INDEPENDENT else kind for kind in kinds]
    names += [group.kind] * (group.shape_name == "rho" and group.shape_range[0] == 0)
    return [(factor, count, name) for name in names]


def _blocks(fit: FittedModel) -> list[set[_Variance]]:
    blocks = []
    for term in fit.terms() if isinstance(fit, FittedMixedModel) else ():
        if isinstance(term, FittedTerm):
            blocks += [{variance} for variance in _term_variances(term.group)]
            continue
        factor, count = frozenset(map(str, term.group.levels.names)), len(term.group.levels)
        blocks.append({(factor, count, name) for name in term.column_names})
    return blocks


def _mixture_weights(small: FittedModel, large: FittedMixedModel) -> list[float]:
    """Weigh the chi-squares, up to chi2(df), for the parameters that the null puts on a boundary.

    The blocks' estimates are taken as independent. More than three new columns in one block are
    taken three at a time, which relaxes the constraint, and so errs towards a larger p-value.
    """
    small_blocks, large_blocks = _blocks(small), _blocks(large)
    weights = np.array(hypotheses.HALF_LINE_WEIGHTS if small.family != large.family else [1.0])
    if not all(any(block <= other for other in large_blocks) for block in small_blocks):
        text = (
            "the smaller fit has random terms that the larger one lacks, so the p-value holds only "
            "if they are a special case of its terms, and allows for no variance at its boundary"
        )
        warn(text, DataWarning)
        return list(map(float, weights))
    for block in large_blocks:
        threes, rest = divmod(len(block.difference(*small_blocks)), 3)
        for size in [3] * threes + [rest] * bool(rest):
            weights = np.convolve(weights, _CONE_WEIGHTS[size])
    return list(map(float, weights))


def likelihood_ratio_test(first: Candidate, second: Candidate) -> HypothesisTest:
    """Compare two nested fits, given in either order, of which at least one is mixed."""
    smaller, larger = sorted((first, second), key=lambda each: each.fit.parameter_count)
    small, large = smaller.fit, larger.fit
    if small.is_quasi or large.is_quasi:
        raise ValueError("a quasi fit has no likelihood to compare with a mixed fit's")
    hypotheses.check_comparable(small, large)
    if smaller.model and larger.model:
        check_same_rows(smaller.model, larger.model)
    counts = [
        fit.variance_count if isinstance(fit, FittedMixedModel) else 0 for fit in (small, large)
    ]
    if not isinstance(large, FittedMixedModel) or counts[0] > counts[1]:
        raise ValueError(
            "the fits are not nested: one has more coefficients, and the other more random terms"
        )
    _check_methods(small, large)
    small_llf = _restricted_llf(small, large) if large.method.reml else small.result.llf
    df, magnitude = hypotheses.count_restrictions(small, large), abs(large.result.llf)
    chi2 = hypotheses.check_improvement(2 * (large.result.llf - small_llf), magnitude)
    hypotheses.warn_unless_nested(smaller.read_leading_rows, larger.read_leading_rows, large)
    # If the new variances are estimated as 0, the likelihoods differ only by their rounding.
    chi2 = chi2 if chi2 > 1e-7 + 1e-11 * magnitude else 0.0
    return hypotheses.mixture_test(chi2, df, _mixture_weights(small, large))
