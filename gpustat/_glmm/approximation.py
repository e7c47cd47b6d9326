"""Detecting fits at which Laplace's approximation, or a short quadrature, has broken down.

Both take a level's likelihood to be nearly normal around its mode. If a level's outcomes are all
at one extreme, its likelihood is a step instead. With a large variance the mode lies far out on the
flat side, where the curvature misses the step, so the approximation is too high. That makes a false
maximum at a much larger variance. Its mark is that the rows' effects have conditional standard
deviations of many times the width of the step.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gpustat import _core
from gpustat._base.warnings import ConvergenceWarning
from gpustat._glm.estimation import Problem
from gpustat._glm.family import Family
from gpustat._glm.types import FloatArray
from gpustat._glmm import rows
from gpustat._glmm.row_effects import RowEffects
from gpustat._glmm.training import Training

if TYPE_CHECKING:
    from gpustat._core import MixedEstimate

# The greatest root mean square of the conditional standard deviations that Laplace's method bears.
# Against long quadrature in simulations, the logit's errors were mostly under one standard error
# below this, and mostly two or more above it. The others are in proportion to their links' spreads.
_MAX_SPREAD = {"logit": 3.5, "log": 3.5, "cloglog": 2.5, "probit": 1.9}
_SAMPLE_ROWS = 4096


def _block_variances(part: RowEffects) -> FloatArray:
    """Give the variance of each row's effect from each block, as blocks by rows."""
    x, loading = part.rows.matrix(), part.estimate["loading"]
    roots = (np.einsum("rc,cv->rv", x[:, b], loading[b]) for b in part.group.block_slices)
    return np.stack([np.square(root).sum(axis=1) for root in roots])


def _broken_terms(model: Training, estimate: MixedEstimate, limit: float) -> list[str]:
    """Name the terms whose levels, on average, leave a row's effects a variance above `limit`."""
    active = np.flatnonzero(model._rows_with_weight())
    sample = active
    if len(active) > _SAMPLE_ROWS:
        sample = active[np.random.default_rng(0).integers(len(active), size=_SAMPLE_ROWS)]
    effects = [part.take(sample) for part in rows.training_effects(model, estimate)]
    priors = [_block_variances(part) for part in effects]
    if max(prior.sum(axis=0).mean() for prior in priors) <= limit:  # the data can only lower it
        return []
    from gpustat._glmm.prediction_errors import conditional_variances

    variances, terms = conditional_variances(estimate, effects, model._device_spec), []
    for part, prior, own in zip(effects, priors, model.group_rows, strict=True):
        weights = 1 / np.bincount(own.codes[active])[part.rows.codes]  # each level counts once
        shares = np.average(prior, axis=1, weights=weights)
        if min(shares.sum(), np.average(variances, weights=weights)) > limit:
            is_large = shares >= min(shares.max(), limit)
            terms += np.array(part.group.block_names)[is_large].tolist()
    return terms


def _text(family: Family, terms: list[str], points: int, allows_quadrature: bool) -> str:
    method = "Laplace's approximation" if points == 1 else f"quadrature with {points} points"
    is_count = not (family.takes_trials or family.has_cutpoints)
    cause = "have only zeros" if is_count else "predict their outcomes perfectly"
    most = _core.GLMM_MAX_QUADRATURE_POINTS
    if not allows_quadrature:
        advice = f"Simplify the random terms: one such as (1 | g) allows quadrature_points={most}"
    elif points < most:
        advice = f"Fit with quadrature_points={most}"
    else:
        advice = "The variance may have no finite estimate; fit a GLM with a row for each level"
    return (
        f"{method} breaks down for {' and '.join(terms)}, as many levels {cause}. The variances "
        f"and the coefficients may be far too large, and their errors do not hold. {advice}"
    )


def problems(model: Training, estimate: MixedEstimate, points: int) -> Iterator[Problem]:
    """Say if the integral over the effects was too rough for the estimates to hold."""
    family = model._predictor.family
    if family.has_dispersion or family.link not in _MAX_SPREAD:
        return
    limit = _MAX_SPREAD[family.link] ** 2 * points**0.5  # the nodes' spacing falls as this root
    if terms := _broken_terms(model, estimate, limit):
        allows_quadrature = sum(len(group.column_names) for group in model.groups) == 1
        yield _text(family, terms, points, allows_quadrature), ConvergenceWarning
