"""The moments of a sampler's draws, with their Monte Carlo errors."""

import numpy as np
from arviz_stats.base import array_stats

from benchmarks import measure
from benchmarks.problem import Floats

Estimate = tuple[Floats, Floats]  # a value for each parameter, and its standard error


def mean(draws: Floats) -> Estimate:
    """Average draws of shape (chains, draws, ...)."""
    return draws.mean(axis=(0, 1)), array_stats.mcse(draws, 0, 1, method="mean")


def variance(draws: Floats) -> Estimate:
    """Average the draws' squared deviations from their mean.

    ArviZ's error of an sd rests on the effective size of the draws, not of their squares. That
    makes it too small for chains whose successive draws lie on opposite sides.
    """
    return mean((draws - draws.mean(axis=(0, 1))) ** 2)


def check_agreement(peer: str, ours: Floats, theirs: Floats) -> None:
    """Stop the run if two samplers' means or variances differ by more than chance explains."""
    for estimate in (mean, variance):
        values, errors = zip(estimate(ours), estimate(theirs), strict=True)
        measure.check_agreement(peer, *values, 4.5 * np.hypot(*errors))
