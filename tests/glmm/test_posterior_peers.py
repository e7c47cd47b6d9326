"""GLMM.sample against NumPyro's runs of 40,000 draws, made by tests/support/mixed_numpyro.py."""

import json

import numpy as np
import pytest

import gpustat as gs
from benchmarks import moments
from tests.support.glm import LIMIT
from tests.support.mixed_numpyro import CASES, LKJ_ETA, RESULTS, SHOWN_LEVELS, effect_name
from tests.support.mixed_posteriors import assert_quantiles, column, sample


def check(name, device):
    case, expected = CASES[name], json.loads(RESULTS.read_text())[name]
    coef, sd = gs.priors.Normal(0, case.coef_scale), gs.priors.HalfNormal(case.sd_scale)
    prior = {"Intercept": coef, "coef": coef, "sd": sd}
    prior |= {"sigma": sd} if case.family == "gaussian" else {}
    prior |= {"cor": gs.priors.LKJ(LKJ_ETA)} if any(case.groups.values()) else {}
    model = gs.GLMM(case.formula, case.table(), case.family, device=device)
    posterior = sample(model, prior, 2000)

    draws = {parameter: column(posterior, parameter) for parameter in posterior.names}
    for group, means in posterior.random_effects.items():
        effects = posterior.random_effect_draws(group)
        for i, j in np.ndindex(SHOWN_LEVELS, means.shape[1]):
            draws[effect_name(group, means.index[i], means.columns[j])] = effects[..., i, j]
    assert draws.keys() == expected.keys()
    for parameter, theirs in expected.items():
        assert_quantiles(draws[parameter], theirs["quantiles"], parameter, theirs["errors"])
        (mean, error), (their_mean, their_error) = moments.mean(draws[parameter]), theirs["mean"]
        assert abs(mean - their_mean) < LIMIT * np.hypot(error, their_error), parameter


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_is_numpyros(name):
    check(name, "cpu")


@pytest.mark.thorough
@pytest.mark.parametrize("name", CASES)
def test_the_posterior_on_opencl_is_numpyros(name, opencl_device):
    check(name, opencl_device)
