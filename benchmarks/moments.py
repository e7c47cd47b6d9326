"""The moments of a sampler's draws, with their Monte Carlo errors."""

from arviz_stats.base import array_stats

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
