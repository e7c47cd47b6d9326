"""Running the core's maximum-likelihood fit, and warning of the problems that it reports."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from gpustat import _core
from gpustat._base.names import quote
from gpustat._base.warnings import ConvergenceWarning, DataWarning, SeparationWarning, warn
from gpustat._glm import clusters, estimability, precision, robust, separation, sizes
from gpustat._glm.family import Family
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import FitResult
from gpustat._glm.packed import PackedModel
from gpustat._glm.robust import Clusters
from gpustat._glm.separation import Directions
from gpustat._glm.types import FloatArray, IntArray
from gpustat._input import arrays, limits

if TYPE_CHECKING:
    from gpustat._core import Estimate, GLMCore

Problem = tuple[str, type[Warning]]  # a warning's text and class


def names_where(mask: Iterable[Any], names: Sequence[str]) -> list[str]:
    """Name the parameters that `mask` marks. Intercepts are left out if any other is marked."""
    marked = [name for name, is_marked in zip(names, mask, strict=True) if is_marked]
    return [name for name in marked if name.rpartition(":")[2] != "Intercept"] or marked


def with_valid_aux(family: Family, params: FloatArray) -> FloatArray:
    """Return estimates that the core accepts, for results that do not depend on sigma or shape.

    An exact fit has a sigma of 0 or an infinite shape, which is replaced by 1.
    """
    if family.has_scalar_aux and not 0 < params[-1] < math.inf:
        return np.append(params[:-1], 1.0)
    return arrays.contiguous(params)


def _is_maximum(options: FitOptions, estimate: Estimate) -> bool:
    return estimate["outcome"] == _core.CONVERGED and not options.firth


def _estimate(
    model: PackedModel, options: FitOptions, tol: float, max_iter: int, start: FloatArray | None
) -> tuple[Estimate, FloatArray | None]:
    """Run the core's fit. Also returns the sandwich's null space (see robust.py), or None.

    For clusters, the estimate has the model-based covariance, which `_cluster` replaces.
    """
    has_sandwich = options.is_robust and not options.is_clustered
    is_matrix_free = options.l1_ratio > 0 and _core.prefers_matrix_free(model.core)
    if not is_matrix_free:
        sizes.check_matrices(model.predictor)
    search: dict[str, Any] = {
        "tol": tol,
        "max_iter": max_iter,
        **options.penalty_arguments,
        "firth": options.firth,
        "is_matrix_free": is_matrix_free,
    }
    if start is None and model.single_core:
        with suppress(ValueError):  # the fit in double then finds a start, or reports why it cannot
            rough = model.single_core.fit(**search)
            start = rough["params"] if rough["outcome"] == _core.CONVERGED else None
    fit = partial(
        model.core.fit,
        **search,
        is_robust=has_sandwich,
        leverage_power=options.leverage_power,
        start=start,
    )
    first_error = None
    try:
        estimate = fit()
    except ValueError as error:
        if not options.leverage_power:
            raise
        # HC2 and HC3 fail on a row of leverage 1. If X alone causes that leverage, only the
        # estimates that involve the null space lose their standard errors. So fit again, leaving
        # such rows out of the sandwich.
        first_error = str(error)  # the exception would keep this frame, and so the model, alive
        estimate = fit(skips_exact_rows=True)
    if not has_sandwich:
        return estimate, None
    null_space = robust.find_null_space(model, estimate, None, _is_maximum(options, estimate))
    if first_error and not null_space.any():
        raise ValueError(first_error)
    return estimate, null_space if null_space.any() else None


def _find_directions(
    model: PackedModel, options: FitOptions, estimate: Estimate, tol: float, max_iter: int
) -> Directions:
    """Find the directions in which a robust fit's search ran off."""
    if not (options.is_robust and estimate["has_run_off"]):
        return Directions.none(len(estimate["params"]))
    plain = estimate if options.is_clustered else model.core.fit(tol, max_iter)
    return Directions.find(plain, model.core.fit(tol, 0), model.core.facts()["observations"])


def with_root(plain: Estimate, root: FloatArray, min_ratio: float) -> Estimate:
    """Return a copy of a model-based estimate that has a sandwich's covariance."""
    estimate = plain.copy()
    estimate["plain_errors"], estimate["root"] = plain["errors"], root
    units = np.where(plain["errors"] > 0, plain["errors"], 1.0)  # so that no square overflows
    estimate["errors"] = units * np.linalg.norm(root / units[:, None], axis=1)
    estimate["min_ratio"] = min_ratio
    return estimate


def _cluster(
    model: PackedModel,
    options: FitOptions,
    plain: Estimate,
    ways: Sequence[Clusters],
    directions: Directions,
) -> tuple[Estimate, FloatArray | None, bool]:
    """Do as `_cluster_bounded`, for an estimate that may have levels with no events.

    Their variances stay out of the sandwich, where they would magnify the scores' rounding errors.
    """
    if not (columns := separation.counted_columns(plain)):
        return _cluster_bounded(model, options, plain, ways, directions)
    unbounded = plain["root"][:, columns]
    plain["root"][:, columns] = 0
    estimate, null_space, is_indefinite = _cluster_bounded(model, options, plain, ways, directions)
    estimate["root"][:, columns] = unbounded
    return with_root(plain, estimate["root"], estimate["min_ratio"]), null_space, is_indefinite


def _cluster_bounded(
    model: PackedModel,
    options: FitOptions,
    plain: Estimate,
    ways: Sequence[Clusters],
    directions: Directions,
) -> tuple[Estimate, FloatArray | None, bool]:
    """Give an estimate cluster-robust errors.

    Also returns the null space or None, and whether the covariance was indefinite. With several
    ways, an estimate has no error if it has none in one of them.
    """
    params = with_valid_aux(model.predictor.family, plain["params"])
    null_spaces = []

    def sandwich(numbers: Clusters) -> Estimate:
        meat = model.cluster_meat(numbers, params)
        estimate = with_root(
            plain, *_core.cluster_sandwich(model.core, params, plain["root"], numbers, meat)
        )
        if any(numbers is way for way in ways):
            is_maximum = _is_maximum(options, plain)
            null_spaces.append(robust.find_null_space(model, estimate, numbers, is_maximum))
        return estimate

    if len(ways) == 1:
        estimate = sandwich(ways[0])
        return estimate, null_spaces[0] if null_spaces[0].any() else None, False
    terms = clusters.intersections(cast("Sequence[IntArray]", ways))
    total = clusters.add_up(
        (sign, directions.remove_from(sandwich(numbers)["root"])) for sign, numbers in terms
    )
    lacks_error = np.asarray(np.hstack(null_spaces).any(axis=1))
    root, is_indefinite = clusters.semidefinite_root(total, lacks_error)
    null_space = robust.unit_columns(lacks_error) if lacks_error.any() else None
    return with_root(plain, root, 0.0), null_space, is_indefinite


def separation_problem(model: PackedModel, estimate: Estimate, more_advice: str) -> Problem:
    """Name the separated coefficients."""
    separated = names_where(estimate["coef_status"] == _core.COEF_SEPARATED, model.predictor.names)
    text = (
        f"the outcomes are separated by {quote(separated)}, so the likelihood has no finite "
        "maximum, and those estimates and errors mean nothing. Drop or merge the columns"
    )
    return text + more_advice, SeparationWarning


def equidispersion_text(family: Family, condition: str = "") -> str:
    """Say that the auxiliary parameter is at its limit."""
    assert family.aux_limit is not None
    limit = family.aux_limit.name
    return (
        f"the {family.aux_name} has no finite estimate, as y varies no more than a "
        f"{limit.capitalize()} count does{condition}. The coefficients are those of "
        f"family={limit!r}"
    )


def fraction_text(model: PackedModel) -> str:
    """Name the first row whose count is not whole."""
    return (
        f"the count in row {model.fractional_row} is not whole, so these are not "
        f"{model.predictor.family.name} outcomes"
    )


def aliasing_problems(model: PackedModel, estimate: Estimate) -> list[Problem]:
    """Name the aliased columns, if there are any."""
    is_aliased = estimate["coef_status"] == _core.COEF_ALIASED
    if not (aliased := names_where(is_aliased, model.predictor.names)):
        return []
    or_double = "" if model.dtype == np.float64 else ", or use dtype='double'"
    text = (
        f"X is rank deficient: to {precision.name(model.dtype)} precision, the other columns "
        f"already explain {quote(aliased)}. Those were left out, and their estimates "
        "are NaN. If that is unexpected, look for rows of huge values, such as codes for "
        f"missing data{or_double}"
    )
    return [(text, DataWarning)]


def convergence_problem(model: PackedModel, estimate: Estimate) -> Problem | None:
    family, outcome = model.predictor.family, estimate["outcome"]
    is_double = model.dtype == np.float64
    if outcome == _core.CONVERGED:
        return None
    if outcome == _core.SEPARATED:
        advice = f", or use {'firth=True, ' * family.has_firth}a penalty or a prior"
        if not is_double:
            advice += (
                f". Data that {precision.name(model.dtype)} precision cannot resolve looks the "
                "same, so first try dtype='double'"
            )
        return separation_problem(model, estimate, advice)
    if outcome == _core.ON_BOUNDARY:
        text = (
            f"the maximum is on the boundary, where some row's fitted {family.boundary_text}. The "
            "estimates are the best that keep every row possible, but their standard errors do "
            "not hold"
        )
    elif outcome == _core.EQUIDISPERSED:
        text = equidispersion_text(family)
    else:
        text = f"the fit had not converged when it stopped after {estimate['steps']} iterations"
        text += "; raise max_iter" + ("" if is_double else ", or use dtype='double'")
    return text, ConvergenceWarning


def _problems(
    model: PackedModel, options: FitOptions, estimate: Estimate, null_space: FloatArray | None
) -> list[Problem]:
    """List what is wrong with a fit, apart from rounding."""
    names, problems = model.predictor.names, aliasing_problems(model, estimate)
    if problem := convergence_problem(model, estimate):
        problems.append(problem)
    if null_space is not None:
        affected = [name for name, row in zip(names, null_space, strict=True) if row.any()]
        text = robust.explain_nan(quote(affected), options.is_clustered)
        problems.append((text, DataWarning))
    if model.fractional_row and not options.is_robust and options.scale is None:
        text = (
            fraction_text(model) + "; scale='pearson' or a robust cov_type gives errors that hold"
        )
        problems.append((text, DataWarning))
    return problems


def _dispersion(
    family: Family,
    options: FitOptions,
    deviance: float,
    pearson: Callable[[], float],
    df_resid: float,
) -> float:
    if not options.estimates_scale(family):
        return float(options.scale or 1)
    if df_resid <= 0:
        return math.nan
    if options.scale == "deviance" or family.has_squared_error:
        return deviance / df_resid
    return pearson() / df_resid


def rounding_error(
    options: FitOptions, estimate: Estimate, null_space: FloatArray | None, scale: float
) -> float:
    """Return the error from rounding, in units of the standard errors that the fit reports.

    The core gives it in non-robust standard errors at a dispersion of 1.
    """
    if not options.is_robust:
        return estimate["rounding"] / math.sqrt(scale) if scale > 0 else 0.0
    has_error = (estimate["errors"] > 0) & (null_space is None or ~null_space.any(axis=1))
    ratios = estimate["plain_errors"][has_error] / estimate["errors"][has_error]
    return estimate["rounding"] * float(ratios.max(initial=0))


def require_every_class(model: PackedModel) -> None:
    """Refuse an ordinal model that has no row in some class."""
    family, empty_class = model.predictor.family, model.core.facts()["empty_class"]
    if family.has_cutpoints and empty_class >= 0:
        raise ValueError(
            f"no row is in the class {family.classes[empty_class]!r}, so its cutpoints "
            "have no estimate; leave it out of classes= or of y's categories"
        )


def fit(
    model: PackedModel,
    options: FitOptions,
    ways: Sequence[tuple[Clusters, int]],
    tol: float,
    max_iter: int,
    start: FloatArray | None = None,
) -> tuple[FitResult, FloatArray]:
    """Fit a model, and warn of any problems.

    `ways` has the clusters and their number, for each way of clustering. `start` is a parameter
    vector near the estimates. The second result is the factor of the hat matrix from which the core
    computes leverages.
    """
    require_every_class(model)
    if cluster_counts := [count for _, count in ways]:
        clusters.fewest_clusters(cluster_counts)
    estimate, null_space = _estimate(model, options, tol, max_iter, start)
    directions, is_indefinite = _find_directions(model, options, estimate, tol, max_iter), False
    if ways:
        numberings = [numbers for numbers, _ in ways]
        estimate, null_space, is_indefinite = _cluster(
            model, options, estimate, numberings, directions
        )
    params = with_valid_aux(model.predictor.family, estimate["params"])
    result = conclude(
        model,
        options,
        estimate,
        null_space,
        cluster_counts,
        pearson=partial(model.core.pearson, params),
        more_problems=[(clusters.INDEFINITE_WARNING, DataWarning)] * is_indefinite,
        directions=directions,
    )
    return result, estimate["hat"]


def conclude(
    model: PackedModel,
    options: FitOptions,
    estimate: Estimate,
    null_space: FloatArray | None,
    cluster_counts: Sequence[int],
    *,
    pearson: Callable[[], float],
    more_problems: Sequence[Problem] = (),
    sample: tuple[float, float] | None = None,
    directions: Directions | None = None,
) -> FitResult:
    """Scale an estimate's covariance in place, warn of its problems, and gather the result.

    `pearson` computes Pearson's statistic, if that is needed. `sample` replaces the number of
    observations and the residual degrees of freedom in the small-sample correction. `directions`
    are those in which a robust fit's search ran off.
    """
    family, facts = model.predictor.family, model.core.facts()
    nobs, cluster_count = facts["observations"], min(cluster_counts, default=0)
    df_resid = nobs - estimate["edf"]
    scale = _dispersion(family, options, estimate["deviance"], pearson, df_resid)

    problems = [*_problems(model, options, estimate, null_space), *more_problems]
    lacks_residuals = separation.lacks_residuals(family, options, estimate, facts)
    if lacks_residuals:
        problems.append((separation.EXACT_FIT_TEXT, DataWarning))
        scale = math.nan if options.estimates_scale(family) else scale
    rounding = rounding_error(options, estimate, null_space, scale)
    if text := precision.rounding_warning(model.dtype, rounding, "fit"):
        problems.insert(0, (text, ConvergenceWarning))
    for text, category in problems:
        warn(text, category)

    unbounded = separation.counted_columns(estimate)
    if directions and directions.pivots.size:
        root, columns = directions.set_apart(estimate["root"])
        estimate, unbounded = with_root(estimate, root, 0.0), unbounded + columns
    factor = options.covariance_factor(scale, *(sample or (nobs, df_resid)), cluster_count)
    error_factor = math.nan if options.l1_ratio or lacks_residuals else math.sqrt(factor)
    if error_factor != 1:
        estimate["root"] *= error_factor
    return FitResult(
        params=estimate["params"],
        standard_errors=estimate["errors"] * error_factor,
        cov_root=estimate["root"],
        is_aliased=estimate["coef_status"] == _core.COEF_ALIASED,
        null_vector=estimate["null_vector"],
        null_columns=estimability.null_columns(
            estimate["null_vector"], model.core.standardization()
        ),
        llf=math.nan if options.is_quasi(family) else estimate["llf"],
        deviance=estimate["deviance"],
        scale=scale,
        shape_se=estimate["aux_error"],
        edf=estimate["edf"],
        nobs=nobs,
        mean_y=facts["mean_y"],
        has_intercept=facts["intercept_index"] >= 0,
        cluster_count=cluster_count,
        converged=estimate["outcome"] == _core.CONVERGED,
        iterations=estimate["steps"],
        warnings=[text for text, _ in problems],
        precision="single, finished in double"
        if model.single_core
        else precision.name(model.dtype),
        cluster_df=cluster_count - 1 if cluster_count else None,
        null_space=null_space,
        cluster_counts=list(cluster_counts),
        unbounded_columns=unbounded,
        may_be_singular=options.is_robust and not robust.is_well_conditioned(estimate, nobs),
    )


def lasso_hat(core: GLMCore, family: Family, options: FitOptions, result: FitResult) -> FloatArray:
    """Compute the factor of the hat matrix, which a lasso fit without matrices did not make."""
    size = len(result.params)
    limits.check_memory(
        8.0 * sizes.FIT_MATRICES * size**2,
        f"for the leverage of a lasso fit, the {size} x {size} matrices",
        "refit with only the columns that the lasso kept",
    )
    return core.fit(
        tol=1e-4,
        max_iter=100,
        **options.penalty_arguments,
        start=with_valid_aux(family, result.params),
    )["hat"]


def null_model_shape(family: Family, result: FitResult) -> float:
    """Return the shape at which to fit the null model, or 0 if the deviance has no shape."""
    return float(result.params[-1]) if family.has_aux_in_deviance else 0.0


def null_deviance(null_core: GLMCore, shape: float) -> float:
    """Fit a model that has no columns at a fixed `shape`, and return its deviance.

    The deviance is infinite if the offset alone gives some row an impossible mean.
    """
    return null_core.fit(tol=1e-8, max_iter=100, known_aux=shape, may_be_impossible=True)[
        "deviance"
    ]
