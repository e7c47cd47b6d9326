"""Fitting a mixed model again by maximum likelihood, with some coefficients held."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._glm import refits
from gpustat._glm.refits import Refit, Refitter
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._glmm import start
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.training import Training

if TYPE_CHECKING:
    from gpustat._core import MixedGroup

# The search over variances may stall this many standard errors short, with the likelihood as good
# as found.
_MAX_DISTANCE = 0.01


class MixedRefitter(Refitter):
    """The deviance is -2 times the log-likelihood, with the variances and any shape estimated."""

    def __init__(self, fit: FittedMixedModel, model: Training) -> None:
        super().__init__(fit, model._core, model._core.fit)
        self._model, self._points = model, fit.method.quadrature_points

    @property
    def scale(self) -> float:
        """The likelihood has the dispersion in it."""
        return 1.0

    @cached_property
    def _start(self) -> start.Start:
        return start.find(self._model)

    @cached_property
    def _groups(self) -> tuple[MixedGroup, ...]:
        return self._model.core_groups()

    def _maximise(self, params: FloatArray, is_held: BoolArray) -> Refit:
        """Start any sigma or shape as the first fit did, as its estimate may be on a boundary."""
        if self.fit.family.has_scalar_aux:
            params = np.append(params[:-1], self._start.params[-1])
        found = _core.fit_mixed(
            self._core,
            self._groups,
            params,
            is_held,
            reml=False,
            quadrature_points=self._points,
            tol=refits.TOLERANCE,
            max_iter=refits.MAX_STEPS,
            progress=None,
        )
        return Refit(
            found["params"],
            -2 * found["llf"],
            float(np.count_nonzero(~is_held)),
            found["outcome"] == "converged" or found["distance"] < _MAX_DISTANCE,
            self._start.plain["coef_status"] == _core.COEF_SEPARATED,
            np.full((len(params), 2), np.nan),
        )

    def without(self, columns: Collection[int]) -> Refit:
        """Start from the plain fit without those columns, which also finds the aliased ones."""
        if self._start.is_separated:
            raise ValueError(
                "the outcomes are separated, so each smaller mixed model has a limit of its own; "
                "fit those models, and compare them with lr_test"
            )
        plain = self._estimate(self._request(columns, {}), refits.MAX_STEPS)
        return self._maximise(plain["params"], plain["coef_status"] == _core.COEF_ALIASED)

    def holding(self, index: int, value: float) -> Refit:
        """Start where the fit's covariance expects the other coefficients to be."""
        result, is_held = self.fit.result, self._start.is_held.copy()
        params = result.params.copy()
        if not is_held[index]:
            root = np.delete(result.cov_root, result.unbounded_columns or [], axis=1)
            slopes = root @ root[index] / (root[index] @ root[index])
            params += np.where(is_held, 0, slopes) * (value - params[index])
        params[index], is_held[index] = value, True
        return self._maximise(params, is_held)

    def profiling(self, indices: Collection[int], rise: float) -> Refit:
        """Find no bounds, as each needs a search over the variances."""
        return self._maximise(self.fit.result.params, self._start.is_held)

    def obstacle(self, index: int) -> str | None:
        """Refuse cutpoints, and separated coefficients unless each runs off alone."""
        result = self.fit.result
        if index >= len(self.fit.predictor.coef_names):
            return "a mixed model's cutpoints cannot be held"
        is_unbounded = np.asarray(result.cov_root[:, result.unbounded_columns or []].any(axis=1))
        if is_unbounded[index] and (is_unbounded & ~self._start.is_held).any():
            return "they are separated together, as when a reference level has no events"
        return None
