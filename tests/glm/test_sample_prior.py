"""`GLM.sample_prior` draws from exactly the prior that `sample` uses."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import gpustat as gs
from gpustat.priors import Beta, Flat, Gamma, HalfNormal, Horseshoe, Laplace, Normal, StudentT
from tests.glm.test_priors import PRIORS
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, simulate
from tests.support.priors import assert_distribution, assert_same_distributions

X = np.random.default_rng(0).normal([0, 50], [1, 10], (30, 2))


def draws(model, prior=None):
    return model.sample_prior(prior=prior, seed=1).draws.reshape(4000, -1)


@pytest.mark.parametrize("name", [name for name in PRIORS if name != "flat"])
def test_each_prior_on_a_coefficient_and_on_sigma(name):
    prior, peer = PRIORS[name]
    values = draws(gs.GLM(X, X[:, 0] ** 2), {"x2": prior, "sigma": prior})
    assert_distribution(values[:, 2], peer.cdf)
    assert_distribution(values[:, 3], lambda x: 1 - peer.sf(x) / peer.sf(0))


def test_truncation_far_in_a_tail():
    model = gs.GLM(X, X[:, 0] ** 2)
    sigma = draws(model, {"sigma": Normal(-20, 1)})[:, 3]
    assert_distribution(sigma, stats.truncnorm(20, np.inf, -20).cdf)
    with pytest.raises(ValueError, match="'sigma' has no mass between 0 and inf"):
        draws(model, {"sigma": Normal(-100, 1)})


@pytest.mark.parametrize("has_own_constant", [False, True])
def test_the_default_intercept_is_at_the_means(has_own_constant):
    y, columns = X[:, 0] ** 2, np.c_[X, np.full(30, -3.0)] if has_own_constant else X
    model = gs.GLM(columns, y, intercept=not has_own_constant)
    at_means = model.sample_prior(seed=1).predict(columns.mean(axis=0)[None])
    assert_distribution(at_means.ravel(), stats.norm(y.mean(), 2.5 * y.std()).cdf)


@pytest.mark.filterwarnings("ignore:. of [0-9]*000 transitions diverged")
@pytest.mark.parametrize(
    ("family", "prior"),
    [
        ("ordinal", None),
        ("ordinal", {"coef": Normal(0, 0.05), "cutpoints": Gamma(3, 1)}),
        ("ordinal", {"coef": Laplace(0, 0.05), "1|2": Normal(1, 2)}),
        ("multinomial", {"x1": HalfNormal(), "2:Intercept": StudentT(8)}),
        ("binomial", {"x1": Beta(0.8, 3)}),
        ("binomial", Horseshoe(3, scale_global=0.2)),
    ],
    ids=str,
)
def test_the_sampler_gives_the_same_draws_from_rows_with_almost_no_weight(family, prior):
    y = np.arange(30) % (2 if family == "binomial" else 4)
    model = gs.GLM(X, y, family, freq_weights=np.full(30, 1e-9))
    posterior = model.sample(2000, prior=prior, seed=1, progress=False)
    drawn = model.sample_prior(5000, prior=prior, seed=1)
    assert drawn.summary().prior.equals(posterior.summary().prior)
    assert_same_distributions(posterior.draws, drawn.draws)


@pytest.mark.parametrize("kind", [kind for kind in DEFAULT_KINDS if kind != "tweedie-log"])
def test_the_prior_predictive_of_each_family(kind):
    drawn = simulate(kind, rows=40, row_data=ALL_ROW_DATA).model().sample_prior(50, seed=1)
    assert drawn.predict(which="response", seed=1).shape == (4, 50, 40)


def test_the_same_seed_for_the_outcomes_leaves_them_independent():
    model = gs.GLM(np.empty((2, 0)), [0, 1], "binomial")
    drawn = model.sample_prior(prior=Normal(0, 1e-9), seed=1)
    outcomes = drawn.predict(np.empty((1, 0)), which="response", seed=1)
    assert stats.pearsonr(drawn.draws.ravel(), outcomes.ravel()).pvalue > 1e-3


def test_the_result_is_a_posterior(tmp_path):
    model = gs.GLM(X, X[:, 0] ** 2)
    drawn = model.sample_prior(20, chains=2, prior=Horseshoe())
    assert "from the prior" in repr(drawn)
    assert_array_equal(
        model.sample_prior(20, chains=2, prior=Horseshoe(), seed=drawn.seed).draws, drawn.draws
    )
    drawn.save(tmp_path / "prior")
    for copy in (gs.load(tmp_path / "prior"), pickle.loads(pickle.dumps(drawn))):
        pd.testing.assert_frame_equal(copy.summary(), drawn.summary())
    converted = drawn.to_arviz(posterior_predictive=True)
    assert converted.prior["hs_global"].shape == (2, 20)
    assert converted.prior_predictive["y"].shape == (2, 20, 30)


@pytest.mark.parametrize(
    ("kind", "options", "error", "message"),
    [
        ("poisson-log", {"prior": {"x2": Flat()}}, ValueError, "'x2' is Flat"),
        ("poisson-log", {"draws": 0}, ValueError, "draws must be"),
        ("poisson-log", {"draws": 10**9, "chains": 4000}, MemoryError, "ask for fewer draws"),
        ("tweedie-log", {}, ValueError, "no prior to sample"),
    ],
)
def test_refusals(kind, options, error, message):
    with pytest.raises(error, match=message):
        simulate(kind).model().sample_prior(**options)


def test_cutpoints_whose_priors_are_out_of_order():
    model = gs.GLM(X, np.arange(30) % 3, "ordinal")
    with pytest.raises(ValueError, match="almost never put them in increasing order"):
        draws(model, {"0|1": Normal(5, 1), "1|2": Normal(-5, 1)})
