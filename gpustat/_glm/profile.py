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
    still negative at `limit`, and NaN if the function is NaN.
    """
    low, high, last, last_value, x = 0.0, math.inf, 0.0, origin, min(first, limit)
    for _ in range(_MAX_REFITS):
        if math.isnan(origin) or math.isnan(value := excess(x)):
            break
        low, high = (x, high) if value < 0 else (low, x)
        slope = (value - last_value) / (x - last)
        secant = x - value / slope if 0 < slope < math.inf else math.inf
        if abs(value) < _TOLERANCE:
            return secant if low <= secant <= high and secant < math.inf else x
        if low >= limit:
            return math.inf
        if high - low < _MIN_BRACKET * low:
            return low
        if high == math.inf:
            following = min(secant, 4 * x, limit)
        else:
            is_gaining = abs(value) < abs(last_value) / 2
            following = secant if low < secant < high and is_gaining else (low + high) / 2
        last, last_value, x = x, value, following
    return math.nan


def _find_open_end(
    excess: Callable[[float], float], estimate: float, sign: float, unit: float, is_separated: bool
) -> float:
    """Find an end for a parameter that has no finite estimate.

    The fit stopped arbitrarily far out, or anywhere on a plateau. So the search starts from 0.
    """
    if is_separated and sign * estimate > 0 and not excess(estimate + sign * _FAR * unit) > 0:
        return sign * math.inf
    limit = abs(estimate) + _FAR * unit
    at_zero = excess(0.0)
    is_beyond = at_zero < 0 or sign * estimate > 0  # the end is on the side of 0 that `sign` gives
    if not is_beyond:
        return -sign * _find_root(lambda x: -excess(-sign * x), -at_zero, unit, abs(estimate))
    origin = estimate if sign * estimate > 0 else 0.0
    at_origin = excess(origin) if origin else at_zero
    return origin + sign * _find_root(lambda x: excess(origin + sign * x), at_origin, unit, limit)


def _find_end(refitter: Refitter, peak: Refit, index: int, z: float, unit: float) -> float:
    """Find where the signed root of the likelihood-ratio statistic is `z`."""
    estimate, sign = float(peak.params[index]), math.copysign(1, z)

    def excess(value: float) -> float:
        found = refitter.holding(index, value)
        statistic = max(found.deviance - peak.deviance, 0) / refitter.scale
        is_inside = statistic < z * z  # an unfinished refit understates the likelihood
        is_known = found.is_finished or is_inside or statistic == math.inf
        return math.sqrt(statistic) - abs(z) if is_known else math.nan

    result, is_separated = refitter.fit.result, bool(peak.is_separated[index])
    error = result.standard_errors[index]
    if is_separated or not (result.converged or error < _MAX_FINITE_ERROR * unit):
        return _find_open_end(excess, estimate, sign, unit, is_separated)
    width = abs(z) * error if result.converged else max(abs(z) * error, 1e-3 * unit)
    distance = _find_root(
        lambda x: excess(estimate + sign * x), -abs(z), width, _MAX_WIDTHS * width
    )
    return estimate + sign * distance


def intervals(refitter: Refitter, indices: Sequence[int], level: float) -> FloatArray:
    """Return the lower and upper bounds of some parameters. An aliased one has NaN."""
    from scipy import special

    fit, z = refitter.fit, -float(special.ndtri(tail_probability(level)))
    result, names = fit.result, fit.param_names
    if not 0 < refitter.scale < math.inf:  # an exact fit
        return np.outer(result.params[indices], [1, 1]) + refitter.scale
    obstacles = {j: refitter.obstacle(j) for j in indices if not result.is_aliased[j]}
    for obstacle in dict.fromkeys(filter(None, obstacles.values())):
        subject = quote([names[j] for j, each in obstacles.items() if each == obstacle])
        warn(f"the profile intervals of {subject} are NaN, because {obstacle}", DataWarning)
    free = [j for j, each in obstacles.items() if not each and result.standard_errors[j] != 0]
    peak, units = refitter.profiling(free, z * z * refitter.scale), refitter.units()
    if not peak.is_finished:
        raise ValueError("the fit does not reach its maximum, so its likelihood has no profile")
    bounds = peak.bounds
    for j in free:
        for side in np.flatnonzero(np.isnan(bounds[j])):
            bounds[j, side] = _find_end(refitter, peak, j, z if side else -z, units[j])
    if failed := [names[j] for j in free if np.isnan(bounds[j]).any()]:
        text = f"a profile bound of {quote(failed)} is NaN, because a refit did not converge"
        warn(text, ConvergenceWarning)
    fixed = [j for j in obstacles if result.standard_errors[j] == 0]  # a cutpoint, with absorbing
    bounds[fixed] = result.params[fixed, None]
    return bounds[indices]
