"""Linear models whose groups explain nearly all of y."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpustat as gs

LEVELS = 25


def fit_with_noise(sigma, device):
    rng = np.random.default_rng(1)
    g, x = np.arange(400) % LEVELS, rng.normal(size=400)
    y = rng.normal(size=LEVELS)[g] + x + sigma * rng.normal(size=400)
    return gs.GLMM("y ~ x + (1 | g)", {"y": y, "x": x, "g": g}, device=device).fit()


def test_the_intercept_keeps_the_degrees_of_freedom_of_the_levels(device):
    fit = fit_with_noise(3e-5, device)
    assert fit.converged
    assert_allclose(fit.df, [LEVELS - 1, 400 - LEVELS - 1], rtol=0.01)


@pytest.mark.parametrize("sigma", [1e-7, 0])
def test_noise_that_rounding_would_hide_is_refused(device, sigma):
    with pytest.raises(ValueError, match="the levels of g fit y exactly"):
        fit_with_noise(sigma, device)
