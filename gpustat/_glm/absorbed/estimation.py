"""Running the core's fit with absorbed effects, and warning of the problems peculiar to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from gpustat import _core
from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, SeparationWarning
from gpustat._glm import clusters, estimation, precision
from gpustat._glm.absorbed import sandwich
from gpustat._glm.absorbed.effects import Effects
from gpustat._glm.absorbed.groups import SET_ASIDE, Groups
from gpustat._glm.absorbed.sandwich import Way
from gpustat._glm.estimation import Problem
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import FitResult
from gpustat._glm.packed import PackedModel
from gpustat._glm.separation import Directions

if TYPE_CHECKING:
    from gpustat._core import AbsorbedEstimate, Estimate

# With T binary outcomes for each effect, the slopes are too large by about 1 / T to 2 / T.
_SHORT_PANEL = 20


def check_options(options: FitOptions) -> None:
    """Refuse the options that a fit with absorbed effects does not have."""
    remedy = "put the factors among the terms, as in C(firm)"
    if options.penalty or options.firth:
        name = "firth" if options.firth else "penalty"
        raise ValueError(f"{name} cannot be used with absorbed effects; {remedy}")
    if options.leverage_power:
        raise ValueError(
            f"{options.cov_type} needs leverage, which is not computed with absorbed effects; use "
            f"HC1, or {remedy}"
        )


def _estimate(model: PackedModel, groups: Groups, tol: float, max_iter: int) -> AbsorbedEstimate:
    return _core.fit_absorbed(
        model.core, groups.codes, groups.code_counts, tol=tol, max_iter=max_iter
    )


def _absorbed_columns(model: PackedModel, groups: Groups, estimate: AbsorbedEstimate) -> str | None:
    if not (names := list(compress(model.predictor.names, estimate["is_absorbed"]))):
        return None
    is_double = model.dtype == np.float64
    return (
        f"the effects of {' + '.join(groups.names)} absorb {quote(names)}, which "
        f"{'does' if len(names) == 1 else 'do'} not vary apart from them"
        f"{'' if is_double else f', to {precision.name(model.dtype)} precision'}. Such columns "
        "were left out, and their estimates are NaN"
    )


def _aliased_columns(model: PackedModel, estimate: AbsorbedEstimate) -> str | None:
    is_aliased = (estimate["coef_status"] == _core.COEF_ALIASED) & ~estimate["is_absorbed"]
    if not (names := list(compress(model.predictor.names, is_aliased))):
        return None
    return (
        f"X is rank deficient: to {precision.name(model.dtype)} precision, the absorbed effects "
        f"and the other columns together explain {quote(names)}. Those were left out, and their "
        "estimates are NaN. If they belong to a set of dummies, such as the periods of an event "
        "study, they have become its reference"
    )


def _separation(model: PackedModel, estimate: AbsorbedEstimate) -> str | None:
    if estimate["outcome"] != _core.SEPARATED:
        return None
    text = "so the likelihood has no finite maximum"
    if names := list(
        compress(model.predictor.names, estimate["coef_status"] == _core.COEF_SEPARATED)
    ):
        text = (
            f"the outcomes are separated by {quote(names)} with the absorbed effects, {text}, and "
            "those estimates and errors mean nothing. The other coefficients and their errors are "
            "those of a fit without the rows that are predicted perfectly. Do not just drop the "
            "columns, which changes the model: leave out those rows, or merge rare levels"
        )
    else:
        text = (
            f"the outcomes are separated by a combination of the absorbed effects, {text}, and "
            "some effects mean nothing. The coefficients and their errors are those of a fit "
            "without the rows that are predicted perfectly, except that those rows still count in "
            "the degrees of freedom"
        )
    if boundary := model.predictor.family.boundary_text:
        text += f". If some row's fitted {boundary}, though, no standard error holds"
    if model.dtype != np.float64:
        text += (
            f". Data that {precision.name(model.dtype)} precision cannot resolve looks the same, "
            "so first try dtype='double'"
        )
    return text


def _inexact_rank(groups: Groups, estimate: AbsorbedEstimate) -> str | None:
    if estimate["is_rank_exact"]:
        return None
    return (
        f"the levels of {' + '.join(groups.names)} are crossed too thinly to count exactly how "
        "many effects are redundant. The coefficients are not affected, but df_resid may be too "
        "small, and predictions for new combinations of levels may not be unique"
    )


def _short_panel(model: PackedModel, groups: Groups) -> str | None:
    """Warn of the incidental-parameter bias, in the families where it reaches the slopes."""
    family = model.predictor.family
    if not (family.takes_trials or family.has_cutpoints) or not model.predictor.columns:
        return None
    outcomes = groups.counted_nobs
    if (trials := model.core.row_data("trials")) is not None:
        is_active, frequencies = groups.roles < SET_ASIDE, model.core.row_data("freq_weights")
        outcomes = (trials if frequencies is None else trials * frequencies)[is_active].sum()
    factor = int(np.argmax(groups.counted_levels))
    if (length := outcomes / max(groups.counted_levels[factor], 1)) >= _SHORT_PANEL:
        return None
    return (
        f"each level of {groups.names[factor]} has only {length:.3g} outcomes on average, so the "
        "coefficients have an incidental-parameter bias: in so short a panel, those of this "
        "family tend to be too far from 0, however many levels there are. A linear or a Poisson "
        "model has no such bias"
    )


def _as_plain(estimate: AbsorbedEstimate) -> Estimate:
    """Give a plain fit's estimate, without the problems that this module reports."""
    is_separated = estimate["outcome"] == _core.SEPARATED
    status = np.zeros_like(estimate["coef_status"])
    outcome = _core.CONVERGED if is_separated else estimate["outcome"]
    plain: dict[str, Any] = {"coef_status": status, "outcome": outcome, "min_ratio": 0.0}
    return cast("Estimate", {**estimate, **plain, "has_run_off": is_separated})


def _find_directions(
    model: PackedModel, groups: Groups, estimate: AbsorbedEstimate, tol: float
) -> Directions:
    """Find the directions in which the coefficients ran off."""
    if estimate["outcome"] != _core.SEPARATED:
        return Directions.none(len(estimate["params"]))
    plain, start = _as_plain(estimate), _as_plain(_estimate(model, groups, tol, 0))
    plain["coef_status"] = estimate["coef_status"]
    return Directions.find(plain, start, model.core.facts()["observations"])


def _cluster_counts(
    groups: Groups, options: FitOptions, ways: Sequence[Way], estimate: AbsorbedEstimate
) -> list[int]:
    is_crv1 = options.cov_type == "CRV1"
    if is_crv1 and not groups.counted_nobs:
        raise ValueError("CRV1 does not count singletons, and every row is one")
    counts = [
        way.count_without_singletons(groups) if is_crv1 else way.count(estimate) for way in ways
    ]
    if is_crv1 and groups.singleton_count and min(counts) < 2:
        raise ValueError("CRV1 needs at least 2 clusters that have more than singletons")
    if counts:
        clusters.fewest_clusters(counts)
    return counts


def fit(
    model: PackedModel,
    groups: Groups,
    options: FitOptions,
    ways: Sequence[Way],
    tol: float,
    max_iter: int,
) -> tuple[FitResult, Effects, sandwich.Recipe]:
    """Fit a model with absorbed effects, and warn of any problems."""
    estimation.require_every_class(model)
    found = _estimate(model, groups, tol, max_iter)
    cluster_counts = _cluster_counts(groups, options, ways, found)
    texts = [
        (_aliased_columns(model, found), DataWarning),
        (_absorbed_columns(model, groups, found), DataWarning),
        (_separation(model, found), SeparationWarning),
        (_inexact_rank(groups, found), DataWarning),
        (_short_panel(model, groups), DataWarning),
    ]
    problems: list[Problem] = [(text, category) for text, category in texts if text]
    estimate, null_space, sample, directions = _as_plain(found), None, None, None
    if options.is_robust:
        directions = _find_directions(model, groups, found, tol)
        sandwiches = sandwich.Sandwiches(model, groups, found, directions)
        root, null_space, is_indefinite = sandwiches.by(ways)
        estimate = estimation.with_root(estimate, root, 0.0)
        problems += [(clusters.INDEFINITE_WARNING, DataWarning)] * is_indefinite
    if options.cov_type == "CRV1":
        sample = sandwich.crv1_sample(groups, ways, found["edf"] - found["rank"])
        problems += [(sandwich.explain_no_crv1(*sample), DataWarning)] * (sample[1] <= 0)
    result = estimation.conclude(
        model,
        options,
        estimate,
        null_space,
        cluster_counts,
        pearson=lambda: found["pearson"],
        more_problems=problems,
        sample=sample,
        directions=directions,
    )
    result = replace(
        result,
        is_aliased=found["coef_status"] == _core.COEF_ALIASED,
        # The effects take the constant's part in any relation among the columns.
        null_columns=[column for column in result.null_columns or [] if column],
        has_intercept=True,
        converged=found["outcome"] == _core.CONVERGED,
    )
    sample = sample or (result.nobs, result.df_resid)
    factor = options.covariance_factor(result.scale, *sample, result.cluster_count)
    recipe = sandwich.Recipe(ways, found["root"], factor)
    return result, Effects.from_estimate(groups, found), recipe
