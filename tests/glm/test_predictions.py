"""Predictions of fits and posteriors, with their intervals."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import gpustat as gs
from tests.support.common import with_ones
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, derivatives, policies, simulate

SHIFTS = ("offset", "exposure")


def shifts(problem):
    return {name: problem.row_data[name] for name in SHIFTS if name in problem.row_data}


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_are_the_means_at_the_estimates(device, kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    fit = problem.model(device).fit()
    means, eta = problem.means(fit.all_params), problem.eta(fit.all_params)
    for actual in (fit.fittedvalues, fit.predict(), fit.predict(problem.X, **shifts(problem))):
        assert_allclose(actual, means, rtol=1e-11)
    assert_allclose(fit.predict(which="linear"), eta, atol=1e-13)


@pytest.mark.parametrize("kind", KINDS)
def test_confidence_intervals_are_wald_intervals_on_the_links_scale(kind):
    problem = simulate(kind, row_data=SHIFTS)
    fit = problem.model().fit(cov_type="HC0")

    def on_scale(params):
        return special.logit(problem.means(params)) if problem.classes else problem.eta(params)

    jacobian = derivatives(on_scale, fit.all_params)[: len(fit.params)]
    errors = np.sqrt(np.einsum("i...,ij,j...->...", jacobian, fit.cov_params(), jacobian))
    half_width = (stats.t(fit.df_resid) if fit.use_t else stats.norm).ppf(0.95) * errors
    if problem.classes:
        ends = [special.expit(on_scale(fit.all_params) + sign * half_width) for sign in (-1, 1)]
    else:
        ends = np.sort(
            [problem.means(fit.all_params, sign * half_width) for sign in (-1, 1)], axis=0
        )
    actual = fit.predict(problem.X, **shifts(problem), interval=0.9)
    assert_allclose([actual["lower"], actual["upper"]], ends, rtol=1e-7)
    assert_allclose(actual["mean"], fit.fittedvalues)


def test_a_gaussian_prediction_interval_matches_statsmodels():
    problem = simulate("gaussian-identity")
    new = np.array([[0, 1, 2], [5, -3, 0.5]])
    expected = sm.OLS(problem.y, with_ones(problem.X)).fit().get_prediction(with_ones(new))
    actual = problem.model().fit().predict(new, interval="prediction", level=0.8)
    assert_allclose(actual[["lower", "upper"]], expected.conf_int(obs=True, alpha=0.2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"which": "class"}, "which must be"),
        ({"interval": "prediction"}, "gaussian"),
        ({"interval": 95}, "interval must be"),
        ({"level": 0.9}, "only with interval"),
        ({"new": np.zeros((2, 4))}, "the model's 3 columns"),
        ({"new": [[0, 0, 0], [0, np.inf, 0]]}, "inf in row 1, column 'x2'"),
        ({"new": np.zeros((2, 3)), "offset": [1, 2, 3]}, "offset has 3 rows"),
        ({"new": np.zeros((2, 3)), "exposure": [1, -2]}, "exposure has -2 in row 1"),
    ],
)
def test_bad_predictions(options, message):
    with pytest.raises(ValueError, match=message):
        simulate("poisson-log").model().fit().predict(**options)


@pytest.mark.parametrize("kind", [kind for kind in DEFAULT_KINDS if kind != "tweedie-log"])
def test_posterior_predictions_follow_each_draw(kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA[:3])
    with pytest.warns(gs.ConvergenceWarning):
        posterior = problem.model().sample(50, chains=2, seed=0, progress=False)
    draws = posterior.draws.reshape(100, -1)
    means = np.array([problem.means(params) for params in draws])
    actual = posterior.predict(problem.X, **shifts(problem))
    assert actual.shape == (2, 50, *means.shape[1:])
    assert_allclose(actual.reshape(means.shape), means, rtol=1e-11)

    outcomes = posterior.predict(which="response", seed=1)
    assert np.array_equal(outcomes, posterior.predict(which="response", seed=1))
    outcomes = outcomes.reshape(100, 300)
    if problem.classes:
        through = np.take_along_axis(means.cumsum(axis=2), outcomes[..., None], 2)[..., 0]
        below = through - np.take_along_axis(means, outcomes[..., None], 2)[..., 0]
    else:
        step = 0 if problem.family in ("gaussian", "gamma") else 1
        pairs = list(zip(map(problem.distribution, draws), outcomes, strict=True))
        below, through = (
            np.array([distribution.cdf(y - k) for distribution, y in pairs]) for k in (step, 0)
        )
    uniforms = np.random.default_rng(0).uniform(below, through)
    assert stats.kstest(uniforms.ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("family", ["poisson", "ordinal"])
@pytest.mark.parametrize("precision", ["double", "half"])
@pytest.mark.parametrize("zone", ["east", "south"])
def test_a_prediction_for_an_empty_cell_warns(family, precision, zone):
    data = policies().assign(time=lambda d: 1.7e9 + 3600 * d.age)
    is_empty = (data.zone == zone) & data.urban
    model = gs.GLM.from_formula(
        "band ~ zone * urban + time", data[~is_empty], family, dtype=precision
    )
    with pytest.warns(gs.DataWarning, match="rank deficient"):
        fit = model.fit()
    assert np.isfinite(fit.predict(data[~is_empty])).all(axis=None)
    with pytest.warns(gs.DataWarning, match=f"prediction for row {np.argmax(is_empty)}, .* more"):
        fit.predict(data)


def test_new_outcomes_keep_their_weights():
    data = policies()
    fit = gs.GLM.from_formula("claims ~ band", data, weights="age").fit()
    training = fit.predict(interval="prediction")
    assert_allclose(fit.predict(data, interval="prediction"), training)
    assert_allclose(fit.predict(data[["band"]], interval="prediction", weights=data.age), training)
    with pytest.raises(ValueError, match="pass weights="):
        fit.predict(data[["band"]], interval="prediction")
    with pytest.raises(ValueError, match="weights are used only"):
        fit.predict(data, weights=1)
    with pytest.warns(UserWarning, match="5% interval"):
        fit.conf_int(0.05)
