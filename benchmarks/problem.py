"""Simulated data: the standard logistic problem, and a problem for each family and link."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

ROWS, COLUMNS = 250_000, 20
CHAINS, DRAWS = 4, 1000

Floats = NDArray[np.float64]


def true_params(columns: int = COLUMNS) -> Floats:
    """Return the intercept and coefficients of logit p = 1 + 3 x1 - 2 x2."""
    return np.r_[1.0, 3.0, -2.0, np.zeros(columns - 2)]


def make_data(rows: int = ROWS, columns: int = COLUMNS, seed: int = 0) -> tuple[Floats, Floats]:
    """Return a standard normal X, and outcomes drawn from the model."""
    rng = np.random.default_rng(seed)
    X, params = rng.standard_normal((rows, columns)), true_params(columns)
    return X, (rng.logistic(size=rows) < params[0] + X @ params[1:]).astype(np.float64)


CLASSES, TRIALS, POWER = 5, 10, 1.5
LINKS = {
    "gaussian": ["identity", "log"],
    "bernoulli": ["logit", "probit", "cloglog", "log"],
    "binomial": ["logit", "probit", "cloglog", "log", "identity"],
    "poisson": ["log", "identity"],
    "negative_binomial": ["log"],
    "gamma": ["log", "inverse"],
    "tweedie": ["log"],
    "multinomial": ["logit"],
    "ordinal": ["logit", "probit"],
}
KINDS = [(family, link) for family, links in LINKS.items() for link in links]
# For these links, some linear predictors give a mean outside the family's range.
BOUNDED_LINKS = [
    ("bernoulli", "log"),
    ("binomial", "log"),
    ("binomial", "identity"),
    ("poisson", "identity"),
    ("gamma", "inverse"),
]
MEANS = {
    "identity": lambda eta: eta,
    "inverse": lambda eta: 1 / eta,
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}


def link_unit(family: str, link: str) -> float:
    """Return the factor that shrinks a linear predictor so that it can be a probability."""
    return 0.125 if (family, link) == ("binomial", "identity") else 1.0


def family_problem(
    family: str, link: str, rows: int, columns: int, seed: int = 0
) -> tuple[Floats, Floats, Floats, dict[str, Any]]:
    """Return X, outcomes drawn from the model, its parameters, and the GLM's other arguments."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    has_boundary = (family, link) in BOUNDED_LINKS
    intercept = {"identity": 4.0, "inverse": 4.0, "log": -2.5 if has_boundary else 0.5}.get(
        link, 0.0
    )
    class_params = rng.standard_normal((CLASSES - 1 if family == "multinomial" else 1, columns + 1))
    class_params *= (0.25 if has_boundary else 0.7) / np.sqrt(columns)
    class_params[:, 0] = intercept
    params = class_params.ravel() * link_unit(family, link)
    if family == "ordinal":
        params = np.r_[params[1:], np.linspace(-1.5, 1.5, CLASSES - 1)]
    elif family in ("gaussian", "gamma", "negative_binomial"):
        params = np.r_[params, 2.0]
    options = {"binomial": {"trials": TRIALS}, "tweedie": {"power": POWER}}.get(family, {})
    y = draw_outcomes(family, link, X, params, rng)
    return X, y, params, {"family": family, "link": link, **options}


def draw_outcomes(
    family: str, link: str, X: Floats, params: Floats, rng: np.random.Generator
) -> Floats:
    """Simulate y with NumPy alone."""
    rows, columns = X.shape
    if family == "multinomial":
        class_params = np.vstack([np.zeros(columns + 1), params.reshape(-1, columns + 1)])
        eta = class_params[:, 0] + X @ class_params[:, 1:].T
        return (eta + rng.gumbel(size=eta.shape)).argmax(axis=1).astype(float)
    if family == "ordinal":
        noise = rng.logistic(size=rows) if link == "logit" else rng.standard_normal(rows)
        return np.searchsorted(params[columns:], X @ params[:columns] + noise).astype(float)
    mean, shape = MEANS[link](params[0] + X @ params[1 : columns + 1]), params[-1]
    draws = {
        "gaussian": lambda: rng.normal(mean, shape),
        "bernoulli": lambda: rng.binomial(1, mean),
        "binomial": lambda: rng.binomial(TRIALS, mean),
        "poisson": lambda: rng.poisson(mean),
        "negative_binomial": lambda: rng.poisson(rng.gamma(shape, mean / shape)),
        "gamma": lambda: rng.gamma(shape, mean / shape),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * np.sqrt(mean)), np.sqrt(mean) / 2),
    }
    return draws[family]().astype(float)
