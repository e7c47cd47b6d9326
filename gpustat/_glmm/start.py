"""Starting a mixed fit from the plain GLM, which also finds aliased columns and separation.

Random effects are finite, so a direction in which the plain likelihood rises for ever does the same
for the mixed one. The limit is reached by holding one parameter for each such direction far out.
The other parameters stay free, and so take their limiting values.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpustat import _core
from gpustat._glm import estimation, sizes
from gpustat._glm.packed import PackedModel
from gpustat._glm.types import BoolArray, FloatArray

if TYPE_CHECKING:
    from gpustat._core import Estimate, MixedEstimate

_TOLERANCE = 1e-2  # in standard errors; the random effects move the estimates by more
_FULL_TOLERANCE = 1e-8
_MAX_STEPS = 100
# Along an unbounded direction, a standard error has grown by more than this since the first step.
_MIN_GROWTH = 300.0
# The same, for a parameter that the plain fit does not name, such as a slope within a level that
# has no events. It is larger, as an outlier makes a finite estimate's error grow too.
_MIN_FLAT_GROWTH = 1e6
# The plain fit stops where the separated rows are certain. They must stay so with random effects.
_EXTRA_DEPTH = 3.0
_MAX_LOSS = 1e-6  # of log-likelihood, in going that much deeper
_MAX_SHAPE_PER_MEAN = 1e3  # beyond this, the likelihood is too flat in the shape to start from


class Start(NamedTuple):
    """Where a mixed fit starts, and what it holds there."""

    plain: Estimate
    params: FloatArray
    is_held: BoolArray
    unbounded_root: FloatArray  # a column of the covariance's root for each unbounded direction


def _newton_pivots(model: PackedModel, plain: Estimate, root: FloatArray) -> list[int]:
    """Choose a parameter for each direction of `root` along which Newton's method ran off."""
    from scipy.linalg import qr

    first_root = model.core.fit(_TOLERANCE, 1)["root"][:, : root.shape[1]]
    is_named = plain["coef_status"] == _core.COEF_SEPARATED
    limits = np.where(is_named, _MIN_GROWTH, _MIN_FLAT_GROWTH) * np.linalg.norm(first_root, axis=1)
    candidates = np.flatnonzero((np.linalg.norm(root, axis=1) > limits) & (limits > 0))
    if not candidates.size:
        return []
    triangle, order = qr(root[candidates].T / limits[candidates], mode="r", pivoting=True)
    # The diagonal has each parameter's error, once the earlier ones are held.
    count = np.count_nonzero(np.abs(np.diag(triangle)) > 1)
    return [int(position) for position in candidates[order[:count]]]


def _unbounded_directions(model: PackedModel, plain: Estimate) -> tuple[list[int], FloatArray]:
    """Give the parameters to hold, and the part of the covariance's root that they explain."""
    end = round(plain["edf"])
    searched, no_events = np.hsplit(plain["root"][:, :end], [end - plain["unbounded_count"]])
    # For each level with no events, the plain fit has left one parameter out of its search.
    left_out = np.flatnonzero(no_events.any(axis=1) & ~searched.any(axis=1)).tolist()
    pivots = _newton_pivots(model, plain, searched)
    basis = np.linalg.qr(searched[pivots].T)[0]
    return [*left_out, *pivots], np.hstack([no_events, searched @ basis])


def _deepened(
    model: PackedModel, params: FloatArray, held: list[int], directions: FloatArray
) -> FloatArray:
    """Move further along the unbounded directions, unless that lowers the likelihood."""
    units = np.abs(directions[held]).max(axis=1, initial=0)
    weights = np.linalg.lstsq(directions[held] / units[:, None], params[held] / units, 0)[0]
    deeper = params + _EXTRA_DEPTH * directions @ weights
    cutpoints = deeper[len(deeper) - model.predictor.family.cuts :]
    if not (np.isfinite(deeper).all() and (np.diff(cutpoints) > 0).all()):
        return params
    before, after = model.core.value_and_grad(np.stack([params, deeper]), None)[0]
    return deeper if after >= before - _MAX_LOSS else params


def _finite_params(model: PackedModel, plain: Estimate) -> FloatArray:
    family, params = model.predictor.family, plain["params"].copy()
    if family.aux_limit:
        params[-1] = min(params[-1], _MAX_SHAPE_PER_MEAN * max(model.core.facts()["mean_y"], 1))
    elif family.has_dispersion and not 0 < params[-1] < np.inf:
        raise ValueError(
            "the fixed effects alone fit the outcome exactly, so no variation is left for the "
            "random effects to explain"
        )
    return params


def find(model: PackedModel) -> Start:
    """Fit the plain GLM, with no warnings."""
    estimation.require_every_class(model)
    sizes.check_matrices(model.predictor)
    # A linear model's one step is exact, and tests of REML fits compare its likelihood.
    is_linear = model.predictor.family.is_least_squares
    plain = model.core.fit(_FULL_TOLERANCE if is_linear else _TOLERANCE, _MAX_STEPS)
    if is_separated := plain["outcome"] == _core.SEPARATED:
        plain = model.core.fit(_FULL_TOLERANCE, _MAX_STEPS)
    params, is_held = _finite_params(model, plain), plain["coef_status"] == _core.COEF_ALIASED
    if not is_separated:
        return Start(plain, params, is_held, np.empty((len(params), 0)))
    held, directions = _unbounded_directions(model, plain)
    is_held[held] = True
    return Start(plain, _deepened(model, params, held, directions), is_held, directions)


def add_unbounded_errors(estimate: MixedEstimate, start: Start) -> list[int]:
    """Append the unbounded directions to an estimate's roots, and list their columns."""
    first, count = estimate["root"].shape[1], start.unbounded_root.shape[1]
    if count:
        estimate["root"] = np.hstack([estimate["root"], start.unbounded_root])
        for group in estimate["groups"]:
            group["effect_root"] = np.pad(group["effect_root"], [(0, 0), (0, 0), (0, count)])
    return list(range(first, first + count))
