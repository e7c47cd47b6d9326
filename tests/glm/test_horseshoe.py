"""The regularised horseshoe: its posterior, its scaling, and how well it samples."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import gpustat as gs
from benchmarks import calibration, horseshoe, moments
from gpustat.priors import Gamma, Horseshoe, Normal
from tests.support import checkpoints
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, LIMIT, assert_moments, simulate
from tests.support.priors import half_t

pytestmark = pytest.mark.filterwarnings("ignore:. of [0-9]*000 transitions diverged")


def sample(model, prior, draws=1000):
    return model.sample(draws, prior=prior, seed=1, progress=False)


def linear_moments(X, y, scales, units):
    """Integrate over the scales by quasi-Monte Carlo, and over the coefficients exactly.

    `scales` are the priors of sigma, of tau / sigma, of c^2 and of a lambda. The results are the
    means and sds of the coefficients, of sigma, and of the logs of tau and c.
    """
    uniforms = stats.qmc.Sobol(3 + X.shape[1], seed=0).random_base2(16)
    sigma, tau, slab = (peer.ppf(u) for peer, u in zip(scales[:3], uniforms.T, strict=False))
    tau, local = tau * sigma, scales[3].ppf(uniforms[:, 3:])
    variances = units**2 / (1 / (tau[:, None] * local) ** 2 + 1 / slab[:, None])
    precision = X.T @ X / sigma[:, None, None] ** 2 + np.eye(X.shape[1]) / variances[:, None]
    covariance, linear = np.linalg.inv(precision), X.T @ y / sigma[:, None] ** 2
    mean = np.einsum("gij,gj->gi", covariance, linear)
    logs = (mean * linear).sum(axis=1) - y @ y / sigma**2 - 2 * len(y) * np.log(sigma)
    logs -= np.linalg.slogdet(precision)[1] + np.log(variances).sum(axis=1)
    weights, values = special.softmax(logs / 2), np.c_[mean, sigma, np.log(tau), np.log(slab) / 2]
    within = np.r_[weights @ covariance.diagonal(0, 1, 2), 0, 0, 0]
    return weights @ values, np.sqrt(weights @ (values - weights @ values) ** 2 + within)


@pytest.mark.mark_cases("thorough", df=[3])
@pytest.mark.parametrize("df", [1, 3])
def test_a_linear_model_matches_quadrature(device, df):
    """There is no intercept, and the columns are in very different units."""
    rng = np.random.default_rng(0)
    X = rng.normal([0, 2, 0], size=(20, 3)) * [1e-3, 1, 1e3]
    y = X @ [1.5e3, 0.1, 0] + rng.normal(size=20)
    prior = Horseshoe(df, expected_nonzero=1, df_global=2, scale_slab=1.5, df_slab=6)
    model = gs.GLM(X, y, intercept=False, device=device)
    count = 3000 if device.spec == "cpu" else 1200
    posterior = sample(model, {"coef": prior, "sigma": Gamma(8, 8)}, count)
    assert posterior.names == ["x1", "x2", "x3", "sigma", "hs_global", "hs_slab"]
    slab = stats.invgamma(3, 0, 3 * (1.5 * y.std()) ** 2)
    scales = stats.gamma(8, 0, 1 / 8), half_t(2, 0, 1 / 2 / np.sqrt(20)), slab, half_t(df)
    draws = np.concatenate([posterior.draws[..., :4], np.log(posterior.draws[..., 4:])], axis=2)
    assert_moments(draws, *linear_moments(X, y, scales, 1 / X.std(axis=0)))


def calibration_ranks(family, columns, runs, truth_df=1):
    """Rank the true values of a model of 12 rows among its draws."""
    rng = np.random.default_rng(0)
    X, is_linear = (
        rng.normal(1, 1, (12, columns)) * np.logspace(-2, 2, columns),
        family == "gaussian",
    )
    y = rng.normal(size=12) if is_linear else np.arange(12) % 2

    def prior(y, df=1):  # a linear model's slab is in units of sd(y), which differs between runs
        shrunk = Horseshoe(df, scale_global=0.2, scale_slab=1 / y.std() if is_linear else 1)
        return {"coef": shrunk, "Intercept": Normal()} | (
            {"sigma": Gamma(6, 6)} if is_linear else {}
        )

    truths = gs.GLM(X, y, family).sample_prior(runs, chains=1, prior=prior(y, truth_df), seed=0)
    ranks = []
    for run, y in enumerate(truths.predict(which="response", seed=0)[0]):
        model, draws = gs.GLM(X, y, family), calibration.DRAWS * 2 * calibration.THINNING
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gs.ConvergenceWarning)  # the runs are short
            posterior = model.sample(draws, chains=1, prior=prior(y), seed=run, progress=False)
        points = np.vstack([truths.draws[0, run], posterior.draws[0, :: 2 * calibration.THINNING]])
        values = np.c_[points, np.abs(points[:, 1]), model.log_likelihood(points[:, :-2])]
        ranks.append((values[1:] < values[0]).sum(axis=0))
    return np.array(ranks)


@pytest.mark.mark_cases("thorough", runs=[1500])
@pytest.mark.mark_cases("thorough", columns=[16])
@pytest.mark.parametrize("runs", [100, 1500])
@pytest.mark.parametrize(
    ("family", "columns"), [("gaussian", 4), ("gaussian", 16), ("binomial", 4)]
)
def test_calibration(family, columns, runs):
    assert calibration.min_p_value(calibration_ranks(family, columns, runs)) > 0.01 / 6


def test_calibration_notices_a_wrong_horseshoe():
    assert calibration.min_p_value(calibration_ranks("binomial", 4, 100, truth_df=0.1)) < 1e-6


@pytest.mark.mark_cases("thorough", name=["logistic, 1,000 by 40"])
@pytest.mark.parametrize("name", list(horseshoe.PROBLEMS)[:3])
def test_default_settings_sample_it_well(name):
    posterior = horseshoe.PROBLEMS[name].sample("cpu")
    assert posterior.stats["diverging"].mean() < 0.002
    assert posterior.stats["n_steps"].mean() < 32
    assert posterior.summary()[["ess_bulk", "ess_tail"]].min(axis=None) > 200


def test_more_columns_than_rows_with_very_little_noise():
    """The start must find a sigma that is far below the outcome's own spread."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 60))
    posterior = sample(gs.GLM(X, X[:, :2] @ [3, -2] + 0.05 * rng.normal(size=40)), Horseshoe())
    assert posterior.stats["diverging"].mean() < 0.002
    assert_allclose(posterior.draws.mean((0, 1))[1:62], [3, -2, *[0] * 58, 0.05], atol=0.03)


@pytest.mark.parametrize("kind", [kind for kind in DEFAULT_KINDS if kind != "tweedie-log"])
def test_with_many_rows_each_family_stays_near_its_fit(kind):
    model = simulate(kind, rows=2500, row_data=ALL_ROW_DATA).model()
    fit, summary = model.fit(), sample(model, Horseshoe(), 500).summary()
    assert summary.index.tolist() == [*model.names, "hs_global", "hs_slab"]
    is_shrunk = summary.prior.eq("Horseshoe()")
    assert is_shrunk.tolist() == ["x" in name for name in summary.index]
    np.testing.assert_array_less(np.abs(summary["mean"][: len(fit.bse)] - fit.params), 2 * fit.bse)


def test_the_units_of_the_columns_and_of_the_outcome_do_not_matter():
    X, y = horseshoe.Problem("gaussian", 50, 4, (1, 0.2)).data()
    factors = np.array([1e6, 1e-6, 7, 1])
    plain = sample(gs.GLM(X, y), Horseshoe()).draws[..., 1:-2]
    scaled = sample(gs.GLM((X + 100) * factors, 1e4 * y), Horseshoe()).draws[..., 1:-2]
    (first, second), errors = zip(
        moments.mean(plain), moments.mean(scaled * np.r_[factors, 1] / 1e4), strict=True
    )
    np.testing.assert_array_less(np.abs(first - second), LIMIT * np.hypot(*errors))


def scale_priors(model, **options):
    return model.sample_prior(4, prior=Horseshoe(**options)).summary().prior.tolist()[-2:]


def test_the_scales_follow_piironen_and_vehtari():
    X, y = np.random.default_rng(0).normal(size=(100, 10)), np.arange(100) % 2
    linear, logistic = gs.GLM(X, 6 * y), gs.GLM(X, y, "binomial")
    tau, slab = "HalfStudentT(1, {})", "sqrt(InverseGamma(2, {}))"
    assert scale_priors(linear, expected_nonzero=2) == [
        tau.format(0.025) + " * sigma",
        slab.format(2 * (2 * 3) ** 2),
    ]
    assert scale_priors(linear, par_ratio=0.25) == scale_priors(linear, expected_nonzero=2)
    assert scale_priors(linear) == scale_priors(linear, par_ratio=0.1)
    assert scale_priors(linear, par_ratio=1, autoscale=False) == [tau.format(0.1), slab.format(8)]
    assert scale_priors(logistic, expected_nonzero=2) == [tau.format(0.05), slab.format(8)]
    assert scale_priors(logistic, scale_global=0.3)[0] == tau.format(0.3)
    repeated = gs.GLM(X, y, "binomial", freq_weights=np.full(100, 4))
    assert scale_priors(repeated, expected_nonzero=2)[0] == tau.format(0.025)


def test_a_constant_column_and_aliased_ones():
    x = np.random.default_rng(0).normal(size=40)
    X = pd.DataFrame({"one": 2.0, "x": x, "twice": 2 * x, "zero": 0.0, "hs_slab": np.sin(x * 9)})
    model = gs.GLM(X, 50 + x + np.cos(np.arange(40)), intercept=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "R-hat|the effective")  # either copy can take the effect
        summary = sample(model, Horseshoe()).summary()
    assert summary.index.tolist()[-2:] == ["hs_global", "hs_slab_"]
    assert summary.prior["one"].endswith("at mean X")
    assert summary["mean"]["one"] == pytest.approx(25, abs=0.2)
    assert summary["mean"]["x"] + 2 * summary["mean"]["twice"] == pytest.approx(1, abs=0.3)


def test_one_member_among_many_classes():
    rng = np.random.default_rng(0)
    model = gs.GLM(rng.normal(size=200), rng.integers(8, size=200), "multinomial", intercept=False)
    assert sample(model, {"3:x1": Horseshoe()}).draws.shape == (4, 1000, 9)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_checkpoints_files_and_predictions(tmp_path):
    model, path = simulate("gamma-log").model(), tmp_path / "run"
    posterior = checkpoints.sample(model, path, prior=Horseshoe())
    assert_array_equal(checkpoints.sample(model, path, prior=Horseshoe()).draws, posterior.draws)
    assert "prior" in checkpoints.refusal(model, path, prior=Horseshoe(df_slab=5))
    posterior.save(tmp_path / "posterior")
    loaded = gs.load(tmp_path / "posterior")
    pd.testing.assert_frame_equal(loaded.summary(), posterior.summary())
    new = np.eye(3)
    expected = posterior.draws[..., :1] + posterior.draws[..., 1:4]
    assert_allclose(loaded.predict(new, which="linear"), expected, atol=1e-12)
