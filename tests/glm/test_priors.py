"""Each prior and each Jacobian, against quadrature and by simulation-based calibration."""

import numpy as np
import pytest
from scipy import stats

import gpustat as gs
from benchmarks import calibration
from gpustat import priors
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, assert_moments, simulate
from tests.support.priors import half_t

# The density of a positive parameter's log falls so steeply that one path in thousands diverges.
pytestmark = pytest.mark.filterwarnings("ignore:. of [0-9]*000 transitions diverged")

PRIORS = {
    "flat": (priors.Flat(), None),
    "normal": (priors.Normal(1, 0.4), stats.norm(1, 0.4)),
    "student": (priors.StudentT(3, 1, 0.3), stats.t(3, 1, 0.3)),
    "cauchy": (priors.Cauchy(0.5, 0.2), stats.cauchy(0.5, 0.2)),
    "half-normal": (priors.HalfNormal(0.5), stats.halfnorm(0, 0.5)),
    "half-cauchy": (priors.HalfCauchy(0.3), stats.halfcauchy(0, 0.3)),
    "exponential": (priors.Exponential(3), stats.expon(0, 1 / 3)),
    "gamma": (priors.Gamma(3, 4), stats.gamma(3, 0, 1 / 4)),
    "laplace": (priors.Laplace(0.5, 0.2), stats.laplace(0.5, 0.2)),
    "half-student": (priors.HalfStudentT(3, 0.4), half_t(3, 0, 0.4)),
    "beta": (priors.Beta(2, 3), stats.beta(2, 3)),
}


def assert_matches_quadrature(model, prior, axes, log_prior):
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    density = log_prior(*grid.T) + np.zeros(len(grid))
    grid, density = grid[np.isfinite(density)], density[np.isfinite(density)]
    density += model.log_likelihood(grid)
    mass = np.exp(density - density.max())
    mean = np.average(grid, 0, mass)
    posterior = model.sample(2000, prior=prior, seed=1, target_accept=0.95, progress=False)
    assert_moments(posterior.draws, mean, np.sqrt(np.average((grid - mean) ** 2, 0, mass)))


def midpoints(low, high, step=0.01):
    return np.arange(low + step / 2, high, step)


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("key", ["Intercept", "x1"])
def test_a_prior_on_a_coefficient(name, key):
    prior, peer = PRIORS[name]
    model = gs.GLM(np.linspace(-1, 3, 8), [1, 0, 2, 1, 1, 4, 2, 3], "poisson")
    other = "x1" if key == "Intercept" else "Intercept"

    def log_prior(*params):
        return peer.logpdf(params[key == "x1"]) if peer else 0

    axes = [midpoints(-4, 3), midpoints(-1.5, 2, 0.005)]
    assert_matches_quadrature(model, {key: prior, other: priors.Flat()}, axes, log_prior)


@pytest.mark.mark_cases("thorough", kind=["gamma-log"])
@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.parametrize("kind", ["gaussian-identity", "gamma-log"])
def test_a_prior_on_a_positive_parameter(name, kind):
    prior, peer = PRIORS[name]
    model = simulate(kind, rows=16, columns=0, row_data=ALL_ROW_DATA).model()
    axes = [midpoints(-1, 7), midpoints(0, 10)]
    chosen = {"Intercept": priors.Flat(), model.names[-1]: prior}
    assert_matches_quadrature(model, chosen, axes, lambda _, last: peer.logpdf(last) if peer else 0)


@pytest.mark.parametrize("name", ["flat", "normal", "gamma"])
def test_a_prior_on_the_cutpoints(name):
    prior, peer = PRIORS[name]
    model = gs.GLM(np.empty((9, 0)), [0, 0, 0, 0, 0, 1, 2, 2, 2], "ordinal", link="probit")

    def log_prior(low, high):
        return np.where(low < high, peer.logpdf(low) + peer.logpdf(high) if peer else 0, -np.inf)

    axes = [midpoints(-2.5, 3.5), midpoints(-2.495, 3.5)]
    assert_matches_quadrature(model, {"cutpoints": prior}, axes, log_prior)


@pytest.mark.mark_cases("thorough", kind=set(KINDS) - set(DEFAULT_KINDS))
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "tweedie-log"])
def test_with_many_rows_the_default_posterior_is_near_the_fit(kind):
    model = simulate(kind, rows=2500, row_data=ALL_ROW_DATA).model()
    fit, posterior = model.fit(), model.sample(1000, seed=0, progress=False)
    summary = posterior.summary()[: len(fit.params)]
    np.testing.assert_array_less(np.abs(summary["mean"] - fit.params), 0.2 * fit.bse)
    np.testing.assert_allclose(summary["sd"], fit.bse, rtol=0.15)


@pytest.mark.mark_cases("thorough", link=["probit", "cloglog", "log"])
@pytest.mark.parametrize(("family", "link"), calibration.KINDS)
def test_calibration(family, link):
    ranks = calibration.ranks(family, link, 100, "cpu")
    assert calibration.min_p_value(ranks) > 0.01 / len(calibration.KINDS)


def test_calibration_notices_a_wrong_posterior(monkeypatch):
    monkeypatch.setattr(priors, "Gamma", lambda shape, rate, real=priors.Gamma: real(1, rate))
    assert calibration.min_p_value(calibration.ranks("negative_binomial", "log", 100, "cpu")) < 1e-6


@pytest.mark.parametrize(
    ("kind", "prior", "message"),
    [
        ("negative_binomial-log", {"shape": priors.Flat()}, "improper"),
        ("poisson-log", {"sigma": priors.HalfNormal()}, "prior names 'sigma'"),
        ("poisson-log", {"cutpoints": priors.Normal()}, "prior names 'cutpoints'"),
        ("ordinal-logit", {"Intercept": priors.Normal()}, "prior names 'Intercept'"),
        ("ordinal-logit", {"cutpoints": priors.Beta(2, 2)}, "cutpoint cannot have a Beta"),
        ("ordinal-logit", {"cutpoints": priors.Horseshoe()}, "for the coefficients of columns"),
        ("gaussian-identity", {"sigma": priors.Horseshoe()}, "and not for 'sigma'"),
        ("poisson-log", {"Intercept": priors.Horseshoe()}, "and not for 'Intercept'"),
        ("poisson-log", {"x1": priors.LKJ(2)}, "correlations .* not for 'x1'"),
        ("poisson-log", priors.LKJ(2), "a key such as 'cor'"),
        ("poisson-log", {"sd": priors.HalfNormal()}, "prior names 'sd'"),
        ("poisson-log", priors.Horseshoe(expected_nonzero=3), "must be below .* which is 3"),
        (
            "poisson-log",
            {"x1": priors.Horseshoe(), "x2": priors.Horseshoe(3)},
            "only one horseshoe",
        ),
        ("tweedie-log", None, "no posterior"),
    ],
)
def test_priors_that_have_no_meaning_raise(kind, prior, message):
    with pytest.raises(ValueError, match=message):
        simulate(kind).model().sample(prior=prior, progress=False)


@pytest.mark.parametrize(
    "prior", [priors.LKJ(), priors.Beta(1, 2), priors.Laplace(), priors.Horseshoe()], ids=str
)
def test_a_car_model_refuses_the_other_priors(prior):
    with pytest.raises(TypeError, match=f"must be a gs.priors.Gamma.* {type(prior).__name__}"):
        gs.CAR(np.arange(5.0) ** 2, [gs.car.rw1(5)], prior=prior)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: priors.LKJ(0), ValueError, "eta must be a finite number above 0"),
        (lambda: priors.Beta(1, np.nan), ValueError, "b must be a finite number above 0"),
        (lambda: priors.Laplace(0, -1), ValueError, "scale must be"),
        (lambda: priors.Horseshoe(df_slab=np.inf), ValueError, "df_slab must be a finite"),
        (lambda: priors.Horseshoe(expected_nonzero=0), ValueError, "expected_nonzero must be"),
        (lambda: priors.Horseshoe(par_ratio=1, scale_global=1), ValueError, "give only one"),
        (lambda: priors.Horseshoe(autoscale="no"), TypeError, "autoscale"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_a_beta_prior_bounds_a_coefficient_that_the_data_put_far_outside():
    """Without an intercept, the column that is furthest from 0 takes its place in the sampler."""
    x = np.linspace(100, 101, 50)
    model = gs.GLM(x, 3 * x + np.sin(np.arange(50)), intercept=False)
    prior = {"x1": priors.Beta(2, 2), "sigma": priors.Normal(10, 0.001)}
    slope = model.sample(prior=prior, seed=1, progress=False).draws[..., 0]
    # Against the bound, the log-likelihood is linear and the prior is proportional to the gap.
    assert_moments(1 - slope, 2 / (rate := 2 * x @ x / 10**2), np.sqrt(2) / rate)


def test_as_many_coefficients_as_rows():
    """The joint mode is at a sigma of 0, far from the mass."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 9))
    y = X[:, 0] + rng.normal(size=10)
    prior = {"Intercept": priors.Normal(), "coef": priors.Normal(), "sigma": priors.Exponential()}
    posterior = gs.GLM(X, y).sample(3000, prior=prior, seed=0, target_accept=0.98, progress=False)
    sigmas = midpoints(0, 10)
    mass = [stats.multivariate_normal.pdf(y, cov=1 + X @ X.T + s**2 * np.eye(10)) for s in sigmas]
    mean = np.average(sigmas, 0, mass * np.exp(-sigmas))
    sd = np.sqrt(np.average((sigmas - mean) ** 2, 0, mass * np.exp(-sigmas)))
    assert_moments(posterior.draws[..., -1], mean, sd)


def default_scale(x, **options):
    model = gs.GLM(x, np.arange(len(x)) % 2, "binomial", **options)
    return model._core.default_priors()[-1][2]


@pytest.mark.parametrize("dtype", [None, "half"])
@pytest.mark.parametrize("count", [1, 700, 1999])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0.1, 0.7), (1e9, 1e9 + 4), (0, 1e-30)])
def test_a_column_with_two_values_is_scaled_by_its_range(low, high, count, dtype):
    x = np.where(np.arange(2000) < count, high, low)
    assert default_scale(x, dtype=dtype) == pytest.approx(2.5 / (high - low))


def test_a_third_value_counts_only_in_a_row_with_weight():
    x = np.r_[0.999, np.arange(1999) < 50]
    assert default_scale(x) == pytest.approx(2.5 / x.std())
    assert default_scale(x, weights=np.arange(2000) > 0) == pytest.approx(2.5)


def test_a_rare_level_has_the_prior_of_a_common_one():
    data = {"y": np.arange(600) % 3 < 2, "zone": ["rare"] * 2 + ["a", "b"] * 299}
    posterior = gs.GLM.from_formula("y ~ zone", data, "binomial").sample(seed=1, progress=False)
    assert posterior.summary().prior.tolist()[1:] == [str(priors.Normal(0, 2.5))] * 2
