"""GLMM.sample against quadrature, on the small models whose posteriors are furthest from normal."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpustat as gs
from gpustat.priors import HalfCauchy, HalfNormal, Normal
from tests.support import mixed_fits
from tests.support.glm import assert_moments
from tests.support.mixed_posteriors import (
    Axis,
    Grid,
    LinearModel,
    assert_quantiles,
    column,
    dummies,
    integrate_intercepts,
    sample,
)

KNOWN_SIGMA = Normal(1, 1e-4)  # with weights of 1 / se², it makes the standard errors known


def log_prior(prior, values):
    distribution = stats.halfcauchy if isinstance(prior, HalfCauchy) else stats.halfnorm
    return distribution.logpdf(values, scale=prior.scale)


# Linear models, whose coefficients and effects can be integrated out exactly.


class Linear(NamedTuple):
    formula: str
    data: pd.DataFrame
    effects: list  # the group and the column of each sd
    coef_scale: float
    sd: object
    sigma: object
    options: tuple = ()  # the row arguments, each of which has a column of its own name


def eight_schools():
    """Rubin's (1981) effects of coaching, and their standard errors."""
    errors = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    y = [28, 8, -3, 7, -1, 1, 18, 12]
    data = pd.DataFrame({"y": y, "weights": 1 / errors**2, "g": list("ABCDEFGH")})
    effects = [("g", "Intercept")]
    return Linear("y ~ 1 + (1 | g)", data, effects, 5, HalfCauchy(5), KNOWN_SIGMA, ("weights",))


def uneven_table(sizes, sd):
    rng, g = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(2, 1, len(g))
    y = 1 + 0.5 * x + rng.normal(0, sd, len(sizes))[g] + rng.normal(size=len(g))
    return pd.DataFrame({"y": y, "x": x, "g": g})


def five_groups(sd):
    data = uneven_table([1, 2, 5, 30, 200], sd)
    return Linear("y ~ x + (1 | g)", data, [("g", "Intercept")], 5, HalfCauchy(1), HalfNormal(2))


def two_groups():
    return five_groups(1)._replace(data=uneven_table([3, 40], 1))


def singular():
    """The estimate of the batches' sd is 0."""
    data = mixed_fits.table("Dyestuff2").rename(columns={"Yield": "y", "Batch": "g"})
    return Linear("y ~ 1 + (1 | g)", data, [("g", "Intercept")], 20, HalfNormal(5), HalfNormal(10))


def nested():
    data = uneven_table([4, 9, 12, 40], 1).assign(h=lambda d: np.arange(len(d)) % 3)
    data["g:h"] = 3 * data.g + data.h
    data["y"] += 0.5 * np.cos(data["g:h"] ** 2)
    effects = [("g", "Intercept"), ("g:h", "Intercept")]
    return Linear("y ~ x + (1 | g/h)", data, effects, 5, HalfNormal(2), HalfNormal(2))


def crossed():
    data = uneven_table([2, 5, 10, 20, 60], 1).assign(h=lambda d: np.arange(len(d)) % 4)
    data["y"] += 0.3 * data.h
    effects = [("g", "Intercept"), ("h", "Intercept")]
    return Linear("y ~ x + (1 | g) + (1 | h)", data, effects, 5, HalfNormal(2), HalfNormal(2))


def independent_slopes():
    """The slope's column is not centred, so a level's two effects are strongly dependent."""
    data = uneven_table([2, 4, 8, 16, 30, 50], 1)
    data["y"] += 0.4 * np.cos(data.g**2) * data.x
    effects = [("g", "Intercept"), ("g", "x")]
    return Linear("y ~ x + (x || g)", data, effects, 5, HalfNormal(2), HalfNormal(2))


def row_arguments():
    rng, data = np.random.default_rng(1), uneven_table([3, 4, 8, 20, 30], 1)
    data["offset"] = rng.normal(10, 3, len(data))
    data["weights"] = rng.uniform(20, 300, len(data))
    data["freq_weights"] = np.arange(len(data)) % 3
    data["y"] += data.offset
    options = "offset", "weights", "freq_weights"
    return five_groups(1)._replace(data=data, sigma=HalfNormal(20), options=options)


LINEAR = {
    "eight schools": eight_schools,
    "five uneven groups": functools.partial(five_groups, 1),
    "five uneven groups that are alike": functools.partial(five_groups, 0.1),
    "five uneven groups that are far apart": functools.partial(five_groups, 10),
    "two groups": two_groups,
    "singular": singular,
    "nested": nested,
    "crossed": crossed,
    "independent slopes": independent_slopes,
    "offset and weights": row_arguments,
}


@functools.cache
def linear_posterior(name):
    """Give the grid of the sds and any sigma, and the moments of the coefficients and effects."""
    case = LINEAR[name]()
    data = case.data.assign(Intercept=1.0)
    model = LinearModel(
        (data.y - data.get("offset", 0)).to_numpy(),
        data.filter(["Intercept", "x"]).to_numpy(),
        case.coef_scale,
        [dummies(data[group], data[name].to_numpy()) for group, name in case.effects],
        *(np.asarray(data.get(name, data.Intercept)) for name in ("weights", "freq_weights")),
    )
    priors = [case.sd] * len(case.effects) + [case.sigma] * (case.sigma != KNOWN_SIGMA)

    def given(*scales):
        sigma = scales[-1] if case.sigma != KNOWN_SIGMA else np.ones(len(scales[0]))
        return model.given_scales(scales[: len(case.effects)], sigma)

    def log_density(*scales):
        return given(*scales)[0] + sum(map(log_prior, priors, scales))

    axes = [Axis(prior.scale / 10) for prior in priors]
    grid = Grid(log_density, axes, 60 if len(axes) < 3 else 24)
    _, means, variances = given(*grid.values)
    mean = grid.weights @ means
    return grid, mean, np.sqrt(grid.weights @ (variances + (means - mean) ** 2))


def check_linear(name, device, draws):
    case, (grid, mean, sd) = LINEAR[name](), linear_posterior(name)
    model = gs.GLMM(case.formula, case.data, device=device, **{key: key for key in case.options})
    coef = Normal(0, case.coef_scale)
    posterior = sample(
        model, {"Intercept": coef, "coef": coef, "sd": case.sd, "sigma": case.sigma}, draws
    )
    names = [*(f"sd({term}|{group})" for group, term in case.effects), "sigma"]
    for k, scale in enumerate(names[: len(grid.axes)]):
        assert_quantiles(column(posterior, scale), grid.quantiles(k), scale)
    parts = [posterior.draws[..., : len(model.names) - 1]]
    for group, term in case.effects:
        means = posterior.random_effects[group]
        parts.append(posterior.random_effect_draws(group)[..., means.columns.get_loc(term)])
        np.testing.assert_allclose(means[term], parts[-1].mean(axis=(0, 1)), atol=1e-10)
        sds = posterior.random_effects_sd[group][term]
        np.testing.assert_allclose(sds, parts[-1].std(axis=(0, 1), ddof=1), rtol=1e-10)
    assert_moments(np.concatenate(parts, axis=-1), mean, sd)


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_model(name):
    check_linear(name, "cpu", 4000)


@pytest.mark.long
@pytest.mark.mark_cases("thorough", name=list(LINEAR)[1:])
@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_model_on_opencl(name, opencl_device):
    check_linear(name, opencl_device, 1000)


# Counts, with each group's intercept integrated out numerically.


def _binomial_logs(data, eta):
    return data.y.to_numpy() * eta - data.n.to_numpy() * np.logaddexp(0, eta)


def _poisson_logs(data, eta):
    return data.y.to_numpy() * eta - data.n.to_numpy() * np.exp(np.minimum(eta, 100))


def _identity_logs(data, eta):
    """A mean of 0 or less is impossible, and so is given a negligible likelihood."""
    return data.y.to_numpy() * np.log(np.maximum(eta, 1e-300)) - eta


# The model's options, and the rows' log-likelihoods. n is the trials or the exposure.
FAMILIES = {
    "binomial": ({"family": "binomial", "trials": "n"}, _binomial_logs),
    "poisson": ({"family": "poisson", "exposure": "n"}, _poisson_logs),
    "identity": ({"family": "poisson", "link": "identity"}, _identity_logs),
}


class Counts(NamedTuple):
    family: str
    columns: dict
    nodes: int  # enough that the largest group's likelihood is wider than their spacing


FIVE = list("abcde")
COUNTS = {
    "uneven binomial groups": Counts(
        "binomial", {"g": FIVE, "y": [0, 2, 1, 12, 41], "n": [1, 2, 6, 25, 150]}, 400
    ),
    "uneven Poisson groups": Counts(
        "poisson", {"g": FIVE, "y": [0, 0, 4, 9, 60], "n": [0.5, 2, 3, 20, 70]}, 500
    ),
    "groups that are all or nothing": Counts(
        "binomial", {"g": FIVE, "y": [0, 4, 0, 9, 0], "n": [3, 4, 6, 9, 12]}, 200
    ),
    "no events": Counts("poisson", {"g": FIVE, "y": [0] * 5, "n": [0.5, 2, 3, 5, 10]}, 200),
    "a link with a boundary": Counts("identity", {"g": FIVE, "y": [5, 7, 9, 12, 20]}, 200),
    "a separating column": Counts(
        "binomial",
        {
            "g": list("abcdabc"),
            "x": [0] * 4 + [1] * 3,
            "y": [1, 3, 0, 4, 3, 2, 4],
            "n": [4, 4, 3, 6, 3, 2, 4],
        },
        80,
    ),
}
COEF, SD = Normal(0, 2.5), HalfNormal(1.5)


@functools.cache
def counts_posterior(name):
    """Give the grid of the coefficients and the sd."""
    case = COUNTS[name]
    data = pd.DataFrame(case.columns)
    X = data.assign(Intercept=1.0).filter(["Intercept", "x"]).to_numpy()
    row_logs = functools.partial(FAMILIES[case.family][1], data)

    def log_density(*values):
        *coefs, sd = values
        logs = integrate_intercepts(row_logs, (X @ coefs).T, sd, data.g, case.nodes)
        return logs + stats.norm(0, COEF.scale).logpdf(coefs).sum(axis=0) + log_prior(SD, sd)

    axes = [*[Axis(2, -2.8, 2.8)] * X.shape[1], Axis(0.5, 0, 3.7)]
    return Grid(log_density, axes, 80 if len(axes) < 3 else 36)


def check_counts(name, device, draws):
    case, grid = COUNTS[name], counts_posterior(name)
    formula = f"y ~ {'x' if 'x' in case.columns else 1} + (1 | g)"
    model = gs.GLMM(formula, case.columns, device=device, **FAMILIES[case.family][0])
    posterior = sample(model, {"Intercept": COEF, "coef": COEF, "sd": SD}, draws)
    for k, parameter in enumerate(posterior.names):
        assert_quantiles(column(posterior, parameter), grid.quantiles(k), parameter)


@pytest.mark.parametrize("name", COUNTS)
def test_counts(name):
    check_counts(name, "cpu", 4000)


@pytest.mark.thorough
@pytest.mark.parametrize("name", COUNTS)
def test_counts_on_opencl(name, opencl_device):
    check_counts(name, opencl_device, 1000)


# Many levels, where an error in each level's share of the density would add up.


def many_levels_posterior(data):
    """Give the grid of the intercept, the sd and sigma, from sums over the levels of each size."""
    levels = data.groupby("g").y.agg(["size", "mean"])
    within = np.sum((data.y - levels["mean"].to_numpy()[data.g]) ** 2)

    def log_density(intercept, sd, sigma):
        logs = -(len(data) - len(levels)) * np.log(sigma) - within / (2 * sigma**2)
        for size, means in levels.groupby("size")["mean"]:
            variance, squares = sd**2 + sigma**2 / size, means.var(ddof=0)
            squares = squares + (means.mean() - intercept) ** 2
            logs -= len(means) * (np.log(variance) + squares / variance) / 2
        priors = (
            stats.norm(0, COEF.scale).logpdf(intercept),
            log_prior(SD, sd),
            log_prior(SD, sigma),
        )
        return logs + sum(priors)

    reach = 10 / np.sqrt(len(levels))
    axes = [Axis(1, np.arcsinh(x) - reach, np.arcsinh(x) + reach) for x in (1, 0.7, 1)]
    return Grid(log_density, axes, 40)


@pytest.mark.mark_cases("thorough", count=[100_000])
@pytest.mark.parametrize("count", [2000, 100_000])
def test_many_levels(count):
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(count), rng.choice([1, 1, 1, 2, 2, 8], count))
    data = pd.DataFrame({"g": g, "y": rng.normal(1 + rng.normal(0, 0.7, count)[g])})
    model, grid = gs.GLMM("y ~ 1 + (1 | g)", data, device="cpu"), many_levels_posterior(data)
    posterior = sample(model, {"Intercept": COEF, "sd": SD, "sigma": SD}, 1000)
    for k, parameter in enumerate(posterior.names):
        assert_quantiles(column(posterior, parameter), grid.quantiles(k), parameter)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_two_groups_of_three_levels_that_are_nearly_confounded_mix_well(seed):
    rng = np.random.default_rng(0)
    species, island = np.repeat([[0, 0, 0, 1, 2], [0, 1, 2, 0, 1]], [45, 55, 50, 120, 70], axis=1)
    x = rng.normal(200 + 12 * species, 6)
    y = rng.normal(20 * x + np.array([-300, 700, -400])[species], 300)
    data = pd.DataFrame({"y": y, "x": x, "species": species, "island": island})
    model = gs.GLMM("y ~ x + (1 | species) + (1 | island)", data, device="cpu")
    posterior = model.sample(seed=seed, progress=False)  # a warning would be an error
    assert posterior.summary()[["ess_bulk", "ess_tail"]].min(axis=None) > 1000
