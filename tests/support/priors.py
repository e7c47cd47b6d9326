"""Comparing draws with a distribution."""

import numpy as np
from scipy import stats

from benchmarks import moments
from tests.support.glm import LIMIT


class _HalfT(stats.rv_continuous):
    def _pdf(self, x, df):
        return 2 * stats.t.pdf(x, df)

    def _cdf(self, x, df):
        return 2 * stats.t.cdf(x, df) - 1

    def _ppf(self, q, df):
        return stats.t.ppf((1 + q) / 2, df)


half_t = _HalfT(a=0)


def assert_distribution(independent_draws, cdf):
    assert stats.kstest(independent_draws, cdf).pvalue > 2 * stats.norm.sf(LIMIT)


def assert_same_distributions(chains, independent):
    """Compare each parameter's share of the draws below three quantiles of the independent ones."""
    levels = np.array([0.1, 0.5, 0.9])
    quantiles = np.quantile(independent, levels, axis=(0, 1)).T
    shares, errors = moments.mean((chains[..., None] < quantiles).astype(float))
    errors = np.hypot(errors, np.sqrt(levels * (1 - levels) / independent[..., 0].size))
    np.testing.assert_array_less(np.abs(shares - levels), LIMIT * errors)
