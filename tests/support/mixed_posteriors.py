"""Posteriors of small mixed models by quadrature, and comparing draws with them."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import interpolate, optimize, special

import gpustat as gs
from benchmarks import moments
from tests.support.glm import LIMIT

PROBABILITIES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
MAX_DIVERGENT = 0.002
_NEGLIGIBLE = 1e-9  # of a marginal density's peak


@dataclass(frozen=True)
class Axis:
    """A parameter is `unit` sinh(t), for t between two bounds.

    The midpoint rule in t converges geometrically if the density vanishes at each bound, or is
    symmetric about it, as an sd's is about 0.
    """

    unit: float
    low: float = 0.0
    high: float = 9.0

    def points(self, count):
        return self.low + (self.high - self.low) * (np.arange(count) + 0.5) / count

    def narrowed(self, marginal):
        edges = np.linspace(self.low, self.high, len(marginal) + 1)
        used = np.flatnonzero(marginal > _NEGLIGIBLE * marginal.max())
        return Axis(self.unit, edges[max(used[0] - 1, 0)], edges[min(used[-1] + 2, len(marginal))])


class Grid:
    """A posterior on a product grid. `log_density` takes a flat array for each axis."""

    def __init__(self, log_density, axes, count):
        for size in (12, 12, count):
            self.axes, self.size = axes, size
            points = np.meshgrid(*(axis.points(size) for axis in axes), indexing="ij")
            self.values = [a.unit * np.sinh(t).ravel() for a, t in zip(axes, points, strict=True)]
            logs = log_density(*self.values) + np.log(np.cosh(points)).sum(axis=0).ravel()
            self.weights = special.softmax(logs)
            axes = [axis.narrowed(self._marginal(k)) for k, axis in enumerate(axes)]

    def _marginal(self, k):
        weights = self.weights.reshape([self.size] * len(self.axes))
        return np.moveaxis(weights, k, 0).reshape(self.size, -1).sum(axis=1)

    def quantiles(self, k):
        """Give one axis's quantiles at PROBABILITIES."""
        axis = self.axes[k]
        spline = interpolate.make_interp_spline(axis.points(self.size), self._marginal(k), 5)
        total = spline.integrate(axis.low, axis.high)

        def excess(t, probability):
            return spline.integrate(axis.low, t) / total - probability

        roots = [optimize.brentq(excess, axis.low, axis.high, (p,)) for p in PROBABILITIES]
        return axis.unit * np.sinh(roots)


@dataclass
class LinearModel:
    """y = X b + Z u + noise, with normal priors on b. Z has a block of columns for each sd."""

    y: np.ndarray
    X: np.ndarray
    coef_scale: float
    blocks: list
    weights: np.ndarray
    frequencies: np.ndarray

    def given_scales(self, sds, sigma):
        """Give the log-likelihoods with b and u integrated out, and their means and variances."""
        design, weights = np.hstack([self.X, *self.blocks]), self.weights * self.frequencies
        widths = [matrix.shape[1] for matrix in (self.X, *self.blocks)]
        scales = np.repeat(np.c_[np.full(len(sigma), self.coef_scale), *sds], widths, axis=1)
        relative = scales / sigma[:, None]
        precision = relative[:, :, None] * ((design.T * weights) @ design) * relative[:, None]
        precision += np.eye(sum(widths))
        linear = relative * ((design.T * weights) @ self.y) / sigma[:, None]
        covariance = np.linalg.inv(precision)
        mean = np.einsum("gij,gj->gi", covariance, linear)
        squares = weights @ self.y**2 / sigma**2 - (linear * mean).sum(axis=1)
        logs = -self.frequencies.sum() * np.log(sigma)
        logs -= (np.linalg.slogdet(precision)[1] + squares) / 2
        return logs, scales * mean, scales**2 * covariance.diagonal(0, 1, 2)


def dummies(labels, column=1.0):
    """Give a column for each label, in sorted order."""
    levels, codes = np.unique(labels, return_inverse=True)
    return np.eye(len(levels))[codes] * np.reshape(column, (-1, 1))


def integrate_intercepts(row_logs, eta, sd, groups, count):
    """Give the log-likelihood at each point of a grid, with normal intercepts integrated out.

    `eta` has the fixed part, as points by rows. `row_logs` takes such an array.
    """
    z, members = np.linspace(-6.5, 6.5, count), dummies(groups)
    logs = [row_logs(eta + (sd * value)[:, None]) @ members - value**2 / 2 for value in z]
    return special.logsumexp(logs, axis=0).sum(axis=1)


def column(posterior, name):
    return posterior.draws[..., posterior.names.index(name)]


def assert_quantiles(draws, quantiles, name, their_errors=0.0):
    """The share of the draws below each quantile is its probability, within Monte Carlo error."""
    shares, errors = moments.mean((draws[..., None] < np.asarray(quantiles)).astype(float))
    assert errors[0] < PROBABILITIES[0] / 4, f"{name} mixes too slowly for a test of its tail"
    allowed = LIMIT * np.hypot(errors, their_errors)
    np.testing.assert_array_less(np.abs(shares - PROBABILITIES), allowed, f"{name}: {shares}")


def sample(model, prior, draws):
    """Sample with the default settings, under which few transitions may diverge."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ of \d+ transitions diverged", gs.ConvergenceWarning)
        posterior = model.sample(draws, prior=prior, seed=1, progress=False)
    assert posterior.stats["diverging"].mean() < MAX_DIVERGENT
    return posterior
