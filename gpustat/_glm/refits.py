"""Fitting a model's packed rows again, with some columns dropped or some parameters held."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from gpustat import _core
from gpustat._glm import estimability, estimation
from gpustat._glm.fitted import FittedModel
from gpustat._glm.types import BoolArray, FloatArray

if TYPE_CHECKING:
    from gpustat._core import AbsorbedEstimate, Estimate, GLMCore, RefitRequest

TOLERANCE = 1e-5  # in standard errors, and the deviance's error is about its square
MAX_STEPS = 200

_STORED_SIZE = 128  # of a typical value, over its column's scale; see csrc/design/scaling.h


class Refit(NamedTuple):
    """A refit's maximum. The arrays cover the whole parameter vector."""

    params: FloatArray
    deviance: float  # up to a constant; it is infinite if no point is possible
    edf: float
    is_finished: bool
    is_separated: BoolArray
    bounds: FloatArray  # the ends of any profile intervals that the core found, or NaN


class Refitter:
    """Refits a GLM, with any shape that the deviance depends on held at its estimate."""

    def __init__(
        self, fit: FittedModel, core: GLMCore, solve: Callable[..., Estimate | AbsorbedEstimate]
    ) -> None:
        """`solve` takes the arguments that ``GLMCore.fit`` and ``fit_absorbed`` share."""
        self.fit, self._core, self._solve = fit, core, solve

    @classmethod
    def of_plain(cls, fit: FittedModel, core: GLMCore) -> Self:
        """Start from the fit's estimates, unless they are too far out to search from."""
        result = fit.result
        start = estimation.with_valid_aux(fit.family, result.params) if result.converged else None

        def solve(**arguments: Any) -> Estimate:
            return core.fit(
                **arguments, firth=fit.options.firth, start=start, may_be_impossible=True
            )

        return cls(fit, core, solve)

    @property
    def scale(self) -> float:
        """What divides a difference of deviances to give a likelihood-ratio statistic."""
        return self.fit.result.scale

    def units(self) -> FloatArray:
        """Give each parameter's change that moves a typical row's linear predictor by about 1."""
        predictor = self.fit.predictor
        sizes = _STORED_SIZE * self._core.standardization()[2::2]
        block = np.r_[[1.0] * predictor.intercept, 1 / sizes]
        units = np.tile(block, predictor.family.predictors)
        return np.append(units, np.ones(len(predictor.names) - len(units)))

    def is_slope(self, index: int) -> bool:
        """Say whether a parameter belongs to a column of X, unlike an intercept or a cutpoint."""
        predictor = self.fit.predictor
        block, place = divmod(index, max(len(predictor.coef_names), 1))
        return block < predictor.family.predictors and predictor.intercept <= place < len(
            predictor.coef_names
        )

    def _marks(self, indices: Collection[int]) -> BoolArray:
        return np.isin(np.arange(len(self.fit.result.params)), list(indices))

    def _request(
        self,
        dropped: Collection[int],
        held: Mapping[int, float],
        profiled: Collection[int] = (),
        rise: float = 0.0,
    ) -> RefitRequest:
        values = np.zeros(len(self.fit.result.params))
        values[list(held)] = list(held.values())
        return {
            "dropped": self._marks(dropped),
            "held": self._marks(held),
            "values": values,
            "profiled": self._marks(profiled),
            "rise": rise,
        }

    def _estimate(self, request: RefitRequest, max_steps: int) -> Estimate | AbsorbedEstimate:
        shape = estimation.null_model_shape(self.fit.family, self.fit.result)
        return self._solve(tol=TOLERANCE, max_iter=max_steps, known_aux=shape, refit=request)

    def _refit(self, request: RefitRequest) -> Refit:
        found = self._estimate(request, MAX_STEPS)
        is_finished = found["outcome"] in (_core.CONVERGED, _core.SEPARATED, _core.ON_BOUNDARY)
        is_separated = found["coef_status"] == _core.COEF_SEPARATED
        facts = found["deviance"], found["edf"], is_finished, is_separated, found["bounds"]
        return Refit(found["params"], *facts)

    def without(self, columns: Collection[int]) -> Refit:
        """Drop some of `coef_names`. Others that were aliased with them then get estimates.

        Firth's penalty stays that of the whole model, as in logistf, so the columns are held at 0.
        """
        if not self.fit.options.firth:
            return self._refit(self._request(columns, {}))
        is_aliased = self.fit.result.is_aliased
        found = self._refit(self._request((), {j: 0.0 for j in columns if not is_aliased[j]}))
        return found._replace(edf=found.edf - np.count_nonzero(~is_aliased[list(columns)]))

    def holding(self, index: int, value: float) -> Refit:
        """Hold one parameter at a value."""
        return self._refit(self._request((), {index: value}))

    def profiling(self, indices: Collection[int], rise: float) -> Refit:
        """Fit the whole model, and look for the values at which the deviance has risen so much."""
        return self._refit(self._request((), {}, indices, rise))

    def obstacle(self, index: int) -> str | None:
        """Say why a parameter cannot be held, if it cannot."""
        return None

    def aliasing(self, dropped: Collection[int]) -> tuple[BoolArray, FloatArray]:
        """Mark the columns that are dropped or aliased, and sum the latter's relations."""
        found, predictor = self._estimate(self._request(dropped, {}), 0), self.fit.predictor
        columns = estimability.null_columns(found["null_vector"], self._core.standardization())
        relation = estimability.without_noise(found["null_vector"], columns)
        is_aliased = found["coef_status"][: len(predictor.coef_names)] == _core.COEF_ALIASED
        return is_aliased, relation[int(not predictor.intercept) :]
