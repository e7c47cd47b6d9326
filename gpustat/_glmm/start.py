"""Starting a mixed fit from the plain GLM, which also finds aliased columns and separation."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpustat import _core
from gpustat._glm import estimation, sizes
from gpustat._glm.model import GLM
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._glmm import separation

if TYPE_CHECKING:
    from gpustat._core import Estimate

_TOLERANCE = 1e-2  # in standard errors; the random effects move the estimates by more
_FULL_TOLERANCE = 1e-8
_MAX_STEPS = 100
_MAX_SHAPE_PER_MEAN = 1e3  # beyond this, the likelihood is too flat in the shape to start from


class Start(NamedTuple):
    """Where a mixed fit starts, and what it holds there."""

    plain: Estimate
    params: FloatArray
    is_held: BoolArray

    @property
    def is_separated(self) -> bool:
        """Whether some coefficients have no finite estimate."""
        return self.plain["outcome"] == _core.SEPARATED


def _finite_params(model: GLM, plain: Estimate) -> FloatArray:
    family, params = model._predictor.family, plain["params"].copy()
    if family.aux_limit:
        greatest = _MAX_SHAPE_PER_MEAN * max(model._core.facts()["mean_y"], 1)
        params[-1] = min(params[-1], greatest) or 1.0  # it is 0 if every count is
    elif family.has_dispersion and not 0 < params[-1] < np.inf:
        raise ValueError(
            "the fixed effects alone fit the outcome exactly, so no variation is left for the "
            "random effects to explain"
        )
    return params


def find(model: GLM) -> Start:
    """Fit the plain GLM, with no warnings."""
    estimation.require_every_class(model._packed())
    sizes.check_matrices(model._predictor, is_mixed=True)
    # A linear model's one step is exact, and tests of REML fits compare its likelihood.
    is_linear = model._predictor.family.is_least_squares
    plain = model._core.fit(_FULL_TOLERANCE if is_linear else _TOLERANCE, _MAX_STEPS)
    is_aliased = plain["coef_status"] == _core.COEF_ALIASED
    if plain["outcome"] != _core.SEPARATED:
        return Start(plain, _finite_params(model, plain), is_aliased)
    params, is_held = separation.limit(model, _finite_params(model, plain))
    return Start(plain, np.where(is_aliased, 0.0, params), is_held | is_aliased)
