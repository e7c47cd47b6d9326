"""Checks an installed gpustat against NumPy and SciPy: ``python smoke.py [DEVICE]``."""

import sys

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

import gpustat as gs


def glm(rng: np.random.Generator) -> None:
    """Fit and sample a logistic regression, and solve it again by Newton's method."""
    design = np.column_stack([np.ones(2000), rng.normal(size=(2000, 2))])
    y = rng.random(2000) < expit(design @ [0.5, 1, -1])
    expected = np.zeros(3)
    for _ in range(10):
        mean = expit(design @ expected)
        information = (design.T * (mean * (1 - mean))) @ design
        expected += np.linalg.solve(information, design.T @ (y - mean))
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    model = gs.GLM(design[:, 1:], y, "binomial")
    fit = model.fit()
    assert_allclose([fit.params, fit.bse], [expected, errors], rtol=1e-6)
    # With this many rows the posterior is nearly the estimate's normal distribution.
    draws = model.sample(seed=1, progress=False).draws.reshape(-1, 3)
    assert_allclose((draws.mean(axis=0) - expected) / errors, 0, atol=0.25)
    assert_allclose(draws.std(axis=0), errors, rtol=0.1)


def car(rng: np.random.Generator) -> None:
    """Smooth a series. Given its precisions, the field's mean solves a linear system."""
    y = np.sin(np.arange(60) / 6) + rng.normal(0, 0.3, 60)
    posterior = gs.CAR(y, gs.car.rw1(60)).sample(2000, seed=1, progress=False)
    steps = np.diff(np.eye(60), axis=0)
    means = [
        np.linalg.solve(noise * np.eye(60) + field * steps.T @ steps, noise * y)
        for noise, field in np.asarray(posterior.tau)
    ]
    five_errors = 5 * np.max(posterior.phi_sd) / np.sqrt(2000)
    assert_allclose(posterior.phi_mean, np.mean(means, axis=0), atol=five_errors)


def scan(rng: np.random.Generator) -> None:
    """Add up whole numbers, whose sums are exact."""
    x = rng.integers(-9, 10, 1_000_003).astype(float)
    assert_allclose(gs.asarray(x).cumsum().numpy(), x.cumsum(), rtol=0)


def cholesky(rng: np.random.Generator) -> None:
    """Factor a well-conditioned matrix."""
    x = rng.normal(size=(600, 200))
    factor = gs.asarray(x).crossprod().cholesky()
    assert_allclose(factor.numpy(), np.linalg.cholesky(x.T @ x), rtol=0, atol=1e-11)


if __name__ == "__main__":
    with gs.use_device(sys.argv[1] if sys.argv[1:] else "cpu") as device:
        for check in (glm, car, scan, cholesky):
            check(np.random.default_rng(0))
    print(f"A GLM, a CAR model, a scan and a Cholesky are right on {device}, from {gs.__path__[0]}")
