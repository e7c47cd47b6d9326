"""Profile-likelihood intervals.

The core finds most of their ends together (csrc/infer/optimize/profile.h). Each of the others is
the root of a function that takes a whole refit to evaluate.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import ConvergenceWarning, DataWarning, warn
from gpustat._glm.fitted import FittedModel, tail_probability
from gpustat._glm.refits import Refit, Refitter
from gpustat._glm.types import FloatArray

_MAX_REFITS = 80  # for one end
_TOLERANCE = 1e-4  # of the root of the deviance; a last secant step then gains several digits
_MIN_BRACKET = 1e-9  # as a share of the end's distance; the deviance may jump to infinity there

# In the units of `Refitter.units`, which move a linear predictor by about 1:
_MAX_FINITE_ERROR = 1e3  # a separated fit's parameter with a larger standard error has no estimate
_MAX_QUICK_ERROR = 5.0  # with more, its bounds may be far enough out to revive a separated level
_FAR = 50.0  # a likelihood that has not fallen this far out is taken never to fall
_MAX_WIDTHS = 1e3  # the same for other parameters, in half-widths of their Wald intervals


def differs_from_wald(fit: FittedModel) -> bool:
    """Say whether there is anything to search for, as there is not in least squares.

    This refuses a fit whose likelihood does not measure its uncertainty.
    """
    if fit.options.penalty:
        raise ValueError(
            "a penalty biases the estimates, so no profile interval holds for them; for intervals "
            "under shrinkage, use sample() with a prior"
        )
    if fit.options.is_robust:
        raise ValueError(
            f"a profile interval relies on the family's likelihood, so it cannot allow for "
            f"cov_type={fit.options.cov_type!r}; use method='wald', or fit with no robust cov_type"
        )
    return fit.is_mixed or not fit.family.is_least_squares


def _find_root(
    excess: Callable[[float], float], origin: float, first: float, limit: float
) -> float:
    """Find the distance at which an increasing function passes 0, by safeguarded secant steps.

    It is `origin` at 0, and is tried next at `first`. The result is infinite if the function is
    still negative at `limit`, and NaN if the function is NaN or jumps over 0. It may jump to
    infinity, though, at the edge of the possible means.
    """
    low, high, last, last_value, x = 0.0, math.inf, 0.0, origin, min(first, limit)
    high_value = math.inf
    for _ in range(_MAX_REFITS):
        if math.isnan(origin) or math.isnan(value := excess(x)):
            break
        low, high, high_value = (x, high, high_value) if value < 0 else (low, x, value)
        slope = (value - last_value) / (x - last)
        secant = x - value / slope if 0 < slope < math.inf else math.inf
        if abs(value) < _TOLERANCE:
            return secant if low <= secant <= high and secant < math.inf else x
        if low >= limit:
            return math.inf
        if high - low < _MIN_BRACKET * max(low, first):
            return low if high_value == math.inf else math.nan
        if high == math.inf:
            following = min(secant, 4 * x, limit)
        else:
            is_gaining = abs(value) < abs(last_value) / 2
            following = secant if low < secant < high and is_gaining else (low + high) / 2
        last, last_value, x = x, value, following
    return math.nan


def _open_interval(
    excess: Callable[[float], float], estimate: float, unit: float, is_slope: bool
) -> tuple[float, float]:
    """Bound a parameter that has no finite estimate, so that at least one end is infinite.

    The fit stopped arbitrarily far out, or anywhere on a plateau. So the search starts from 0.
    """
    sign, at_zero = math.copysign(1, estimate), excess(0.0)
    far, limit = sign * math.inf, abs(estimate) + _FAR * unit
    if at_zero > 0:
        near = sign * _find_root(lambda x: -excess(sign * x), -at_zero, unit, abs(estimate))
    else:
        near = -sign * _find_root(lambda x: excess(-sign * x), at_zero, unit, limit)
    # Columns far from 0 give an intercept a finite part, which can hide the way that it ran off.
    if near == -far and not is_slope and excess(sign * limit) > 0:
        far = sign * _find_root(lambda x: excess(sign * x), at_zero, limit, limit)
    return (near, far) if sign > 0 else (far, near)


def _complete(refitter: Refitter, peak: Refit, index: int, z: float, unit: float) -> FloatArray:
    """Find whichever of a parameter's bounds the core did not."""
    result, estimate, bounds = refitter.fit.result, peak.params[index], peak.bounds[index].copy()

    def excess(value: float) -> float:
        found = refitter.holding(index, value)
        statistic = max(found.deviance - peak.deviance, 0) / refitter.scale
        is_inside = statistic < z * z  # an unfinished refit understates the likelihood
        is_known = found.is_finished or is_inside or statistic == math.inf
        return math.sqrt(statistic) - z if is_known else math.nan

    error = result.standard_errors[index]
    if peak.is_separated[index] or (peak.is_separated.any() and error > _MAX_FINITE_ERROR * unit):
        return np.array(_open_interval(excess, estimate, unit, refitter.is_slope(index)))
    unit *= max(abs(result.mean_y), 1)  # under the identity link
    # On a boundary, the standard error may be far too small or too large.
    width = z * error if result.converged else np.fmin(np.fmax(z * error, unit / 100), 10 * unit)

    def find_end(sign: int) -> float:
        limit = _MAX_WIDTHS * max(width, unit)
        return float(
            estimate + sign * _find_root(lambda x: excess(estimate + sign * x), -z, width, limit)
        )

    for side in np.flatnonzero(np.isnan(bounds)):
        bounds[side] = find_end(1 if side else -1)
    return np.asarray(bounds)


def _holdable(refitter: Refitter, indices: Sequence[int]) -> list[int]:
    """Leave out the parameters that are aliased or fixed, and warn of any that cannot be held."""
    result, names = refitter.fit.result, refitter.fit.param_names
    obstacles = {j: refitter.obstacle(j) for j in indices if not result.is_aliased[j]}
    for obstacle in dict.fromkeys(filter(None, obstacles.values())):
        subject = quote([names[j] for j, each in obstacles.items() if each == obstacle])
        warn(f"the profile intervals of {subject} are NaN, because {obstacle}", DataWarning)
    return [j for j, each in obstacles.items() if not each and result.standard_errors[j] != 0]


def intervals(refitter: Refitter, indices: Sequence[int], level: float) -> FloatArray:
    """Return the lower and upper bounds of some parameters. An aliased one has NaN."""
    from scipy import special

    fit, z = refitter.fit, -float(special.ndtri(tail_probability(level)))
    result, units, free = fit.result, refitter.units(), _holdable(refitter, indices)
    bounds = np.full((len(units), 2), np.nan)
    # An exact fit has no error, nor has the first cutpoint if effects are absorbed.
    is_fixed = (result.standard_errors == 0) & ~result.is_aliased
    bounds[is_fixed] = result.params[is_fixed, None]
    if free and math.isnan(refitter.scale):
        text = "the profile intervals are NaN, because no residual is left to estimate the scale"
        warn(text, DataWarning)
    if not free or math.isnan(refitter.scale):
        return bounds[indices]
    errors = result.standard_errors / units
    is_quick = result.converged | (errors < _MAX_QUICK_ERROR) | (errors > _MAX_FINITE_ERROR)
    peak = refitter.profiling([j for j in free if is_quick[j]], z * z * refitter.scale)
    if not peak.is_finished:
        raise ValueError("the fit does not reach its maximum, so its likelihood has no profile")
    for j in free:
        is_done = not np.isnan(peak.bounds[j]).any()
        bounds[j] = peak.bounds[j] if is_done else _complete(refitter, peak, j, z, units[j])
    if failed := [fit.param_names[j] for j in free if np.isnan(bounds[j]).any()]:
        text = f"a profile bound of {quote(failed)} is NaN, because a refit did not converge"
        warn(text, ConvergenceWarning)
    return bounds[indices]
