"""Data from each family, and its log-likelihood as SciPy has it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

import gpustat as gs
from benchmarks import moments
from benchmarks.problem import BOUNDED_LINKS, LINKS, MEANS, POWER, link_unit
from tests.support.common import with_ones

# In Monte Carlo standard errors. One comparison in 15,000 would exceed it by chance.
LIMIT = 4

KINDS = [f"{family}-{link}" for family, links in LINKS.items() for link in links]
DEFAULT_KINDS = [f"{family}-{links[0]}" for family, links in LINKS.items()]


def assert_moments(draws, mean, sd):
    for estimate, expected in [(moments.mean, mean), (moments.variance, np.square(sd))]:
        actual, error = estimate(draws)
        np.testing.assert_array_less(np.abs(actual - expected), LIMIT * error)


def assert_same_fit(params, bse, expected, errors):
    """The estimates agree to within `errors` standard errors, and their errors as closely."""
    np.testing.assert_array_less(np.abs(params - expected.params), errors * expected.bse)
    np.testing.assert_allclose(bse, expected.bse, rtol=errors)


def assert_equal_fits(fit, expected):
    """Check two fits that differ only in the order in which the rows were summed."""
    for name in ("all_params", "bse", "llf", "deviance", "scale", "nobs", "df_resid"):
        np.testing.assert_allclose(
            getattr(fit, name), getattr(expected, name), rtol=1e-10, atol=1e-12, err_msg=name
        )
    assert (fit.names, fit.converged) == (expected.names, expected.converged)


def fit_options(model, groups):
    """Yield options for `fit` that between them need every kind of pass over the rows."""
    yield from [{"cov_type": "HC0"}, {"cov_type": "cluster", "groups": groups}]
    yield {"penalty": 0.01, "l1_ratio": 0.5, "standardize": True}
    if not model.classes:
        yield {"cov_type": "HC3", "scale": "pearson"}
    if model._predictor.family.has_firth:
        yield {"firth": True}


@dataclass
class Problem:
    family: str
    link: str
    X: np.ndarray
    params: np.ndarray
    classes: int
    row_data: dict
    y: np.ndarray = None

    def model(self, device="cpu", **changes):
        options = {"X": self.X, "y": self.y, "link": self.link, **self.row_data}
        if self.family == "tweedie":
            options["power"] = POWER
        if self.classes:
            options["classes"] = range(self.classes)
        return gs.GLM(family=self.family, device=device, **{**options, **changes})

    def eta(self, params):
        offset = self.row_data.get("offset", 0)
        if self.family == "multinomial":
            return with_ones(self.X) @ params.reshape(self.classes - 1, -1).T + offset
        design = self.X if self.family == "ordinal" else with_ones(self.X)
        return (
            design @ params[: design.shape[1]] + offset + np.log(self.row_data.get("exposure", 1))
        )

    def means(self, params, shift=0):
        eta = self.eta(params) + shift
        if self.family == "multinomial":
            return special.softmax(np.column_stack([np.zeros(len(eta)), eta]), axis=1)
        if self.family == "ordinal":
            below = MEANS[self.link](params[self.X.shape[1] :] - eta[:, None])
            return np.diff(below, axis=1, prepend=0, append=1)
        return MEANS[self.link](eta)

    def distribution(self, params, shift=0):
        mean, weights = self.means(params, shift), self.row_data.get("weights", 1)
        if self.family == "gaussian":
            return stats.norm(mean, params[-1] / np.sqrt(weights))
        if self.family == "gamma":
            return stats.gamma(params[-1] * weights, scale=mean / (params[-1] * weights))
        if self.family == "negative_binomial":
            return stats.nbinom(params[-1], params[-1] / (params[-1] + mean))
        if self.family == "poisson":
            return stats.poisson(mean)
        return stats.binom(self.row_data.get("trials", 1), mean)

    def pointwise(self, params, shift=0):
        """For Tweedie, minus half the deviance."""
        y, weights = self.y, self.row_data.get("weights", 1)
        if self.classes:
            terms = weights * np.log(self.means(params, shift)[np.arange(len(y)), y])
        elif self.family == "tweedie":
            mean, a, b = self.means(params, shift), 1 - POWER, 2 - POWER
            terms = weights * (y * mean**a / a - mean**b / b - y**b / (a * b))
        elif self.family in ("gaussian", "gamma"):
            terms = self.distribution(params, shift).logpdf(y)
        else:
            terms = weights * self.distribution(params, shift).logpmf(y)
        return self.row_data.get("freq_weights", 1) * terms

    def draw(self, rng):
        if self.classes:
            cumulative = self.means(self.params).cumsum(axis=1)[:, :-1]
            return (cumulative < rng.random((len(self.X), 1))).sum(axis=1)
        if self.family == "tweedie":
            mean = self.means(self.params)
            return rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2)
        return self.distribution(self.params).rvs(len(self.X), random_state=rng)


def simulate(kind, rows=300, columns=3, row_data=(), classes=4, seed=0):
    """X holds multiples of 1/16, which half stores exactly. Every mean is well inside its range."""
    rng = np.random.default_rng(seed)
    family, link = kind.split("-")
    classes = classes if family in ("ordinal", "multinomial") else 0
    X = np.round(16 * rng.uniform(-1.5, 1.5, (rows, columns))) / 16
    is_bounded = (family, link) in BOUNDED_LINKS
    intercept = {"identity": 4, "inverse": 2.5, "log": -2.2 if is_bounded else 1}.get(link, -0.3)
    betas = [
        np.r_[intercept, rng.uniform(-1, 1, columns) / max(columns, 1)]
        for _ in range(classes - 1 if family == "multinomial" else 1)
    ]
    params = np.concatenate(betas) * link_unit(family, link)
    if family == "ordinal":
        params = np.r_[params[1:], np.linspace(-1, 1.2, classes - 1)]
    elif family in ("gaussian", "gamma", "negative_binomial"):
        params = np.r_[params, 0.7 if family == "gaussian" else 2.5]
    available = {
        "offset": rng.uniform(-0.2, 0.2, (rows, classes - 1) if family == "multinomial" else rows),
        "exposure": rng.uniform(0.8, 1.2, rows) if link in ("log", "cloglog") else None,
        "weights": rng.uniform(0.5, 3, rows),
        "freq_weights": rng.integers(0, 4, rows),
    }
    available["offset"] *= link_unit(family, link)
    chosen = {name: available[name] for name in row_data if available[name] is not None}
    if family == "binomial":
        chosen["trials"] = rng.integers(1, 30, rows)
    problem = Problem(family, link, X, params, classes, chosen)
    problem.y = problem.draw(rng)
    return problem


ALL_ROW_DATA = ("offset", "exposure", "weights", "freq_weights")


def policies(rows=400):
    """Claim counts with predictors of each type, under an index that is not the positions."""
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(18, 80, rows),
        "zone": rng.choice(["north", "south", "east"], rows),
        "urban": rng.random(rows) < 0.4,
        "band": rng.integers(1, 4, rows),
        "years": rng.uniform(0.2, 3, rows),
        "agent": rng.choice(list("abcdefghijklmnop"), rows),
    }
    data = pd.DataFrame(columns, index=rng.permutation(rows) + 1000)
    rate = np.exp(0.8 - 0.01 * data.age + 0.3 * (data.zone == "south") + 0.2 * data.urban)
    return data.assign(claims=rng.poisson(rate * data.years))


def people():
    """The policies, with columns that `has_secrets` looks for."""
    data = policies().sort_index()
    names = pd.Categorical([f"PRIVATE{row}" for row in range(len(data))])
    return data.assign(name=names, salary=np.random.default_rng(1).uniform(1e4, 1e5, len(data)))


def has_secrets(content):
    forms = [
        (salary.tobytes(), salary.tobytes()[::-1], str(salary).encode())
        for salary in people().salary.array
    ]
    return b"PRIVATE" in content or any(form in content for salary in forms for form in salary)


def derivatives(function, point, step=1e-3):
    """Fourth-order central differences, with a first axis for the coordinates."""

    def along(direction):
        near, far = (
            function(point + k * direction) - function(point - k * direction) for k in (1, 2)
        )
        return (8 * near - far) / (12 * step)

    return np.array([along(step * direction) for direction in np.eye(len(point))])
