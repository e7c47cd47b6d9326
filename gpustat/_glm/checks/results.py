"""Where the checks get their predictions: from a fit's estimates, or from a posterior's draws."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpustat._glm.checks.methods import Checks
from gpustat._glm.checks.predicted import Prediction
from gpustat._glm.draw_predictions import DrawPredictions
from gpustat._glm.fitted import FittedModel


class FitChecks(Checks):
    """The checks of a fit. Its `predict` supplies any absorbed or random effects."""

    predict: Any

    @property
    @abstractmethod
    def _fitted(self) -> FittedModel:
        """The fit without its training rows."""

    def _linear_predictors(self, new: Any, **options: Any) -> Iterator[Prediction]:
        eta = np.ascontiguousarray(self.predict(new, which="linear", **options), np.float64)
        yield Prediction(
            eta.reshape(-1, self._fitted.family.predictors), self._fitted.result.params
        )

    def _dispersion(self) -> float:
        return self._fitted.result.scale

    def _is_quasi(self) -> bool:
        return self._fitted.is_quasi


class PosteriorChecks(Checks):
    """The checks of a posterior."""

    @abstractmethod
    def _linear_draws(self, new: Any, **options: Any) -> DrawPredictions:
        """Read the rows as ``predict(new, which="linear", **options)`` does."""

    def _linear_predictors(self, new: Any, **options: Any) -> Iterator[Prediction]:
        return (Prediction(*draw) for draw in self._linear_draws(new, **options).each_draw())
