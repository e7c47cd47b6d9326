"""`GLMMPosterior`: the draws of a mixed model's parameters and group effects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from gpustat._glm import posterior as glm_posterior
from gpustat._glm.base_posterior import BasePosterior
from gpustat._glm.types import FloatArray
from gpustat._glmm import parameters
from gpustat._glmm.effect_draws import EffectDraws
from gpustat._glmm.groups import Group
from gpustat._glmm.training import Training


class GLMMPosterior(BasePosterior):
    """Draws from the posterior distribution of a mixed model."""

    _kind = "glmm_posterior"
    _public_name = "GLMMPosterior"

    _groups: tuple[Group, ...]
    _effects: tuple[EffectDraws, ...]

    @classmethod
    def _of(
        cls,
        training: Training,
        draws: FloatArray,
        stats: dict[str, FloatArray],
        effects: Sequence[EffectDraws],
        prior_descriptions: Sequence[str],
        seed: int,
        scale_names: Sequence[str] = (),
    ) -> Self:
        """Present a run. The draws and the descriptions are in the order of `parameters.names`."""
        run = draws, stats, prior_descriptions, seed
        names = parameters.names(training, scale_names)
        posterior = cls(training._predictor, training._device_spec, *run, training, names)
        posterior._groups, posterior._effects = training.groups, tuple(effects)
        return posterior


def warn_if_unreliable(posterior: GLMMPosterior) -> None:
    """Give a ConvergenceWarning for each diagnostic that the parameters or the effects fail."""
    glm_posterior.warn_if_unreliable(posterior)
