"""Models with hundreds of levels or more: the elimination of the largest factor, aliasing and
ill-conditioning without a QR, and BLAS."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpustat as gs
from tests.support import rating
from tests.support.common import ROOT, run_python, with_ones
from tests.support.glm import assert_moments
from tests.support.rating import dense_model, dummies, quiet_fit

PLAIN = "y ~ a + b + C(zone) + C(car)"
pytestmark = pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")


def model_of(formula, data, device="cpu", family="poisson", **options):
    return gs.GLM.from_formula(formula, data, family, device=device, **options)


def assert_same(fit, expected, tolerance=1e-9):
    assert fit.converged
    assert_array_equal(np.isnan(fit.params), np.isnan(expected.params))
    assert np.nanmax(np.abs(np.asarray(fit.params) - expected.params) / expected.bse) < tolerance
    assert_allclose(fit.bse, expected.bse, rtol=tolerance)


def test_the_elimination_matches_statsmodels(device):
    data = rating.table()
    peer = sm.GLM(data.y, with_ones(dummies(PLAIN, data)), sm.families.Poisson())
    expected = peer.fit(method="newton", tol=1e-12)
    model = model_of(PLAIN, data, device)
    fit = model.fit()
    assert_same(fit, expected)
    assert_allclose(fit.cov_params(), expected.cov_params(), atol=1e-11)
    X, mean = peer.exog, np.asarray(expected.fittedvalues)
    bread = np.asarray(expected.cov_params())
    leverage = mean * ((X @ bread) * X).sum(axis=1)
    assert_allclose(fit.leverage, leverage, rtol=1e-9)
    assert len(fit._hat) < 20  # the zones share one row
    scores = X * ((data.y.to_numpy() - mean) / (1 - leverage))[:, None]
    sandwich = bread @ scores.T @ scores @ bread
    assert_allclose(model.fit(cov_type="HC3").cov_params(), sandwich, atol=1e-11)


def test_penalties_satisfy_their_definitions():
    data = rating.table()
    X, y, model = with_ones(dummies(PLAIN, data)), data.y.to_numpy(), model_of(PLAIN, data)

    def information_at(fit):
        mean = np.exp(X @ fit.params.to_numpy())
        return mean, X.T @ (mean[:, None] * X)

    fit = model.fit(firth=True, tol=1e-10)
    mean, information = information_at(fit)
    leverage = mean * (np.linalg.solve(information, X.T).T * X).sum(axis=1)
    assert_allclose(X.T @ (y - mean + leverage / 2), 0, atol=1e-7)

    fit = model.fit(penalty=0.01)
    mean, information = information_at(fit)
    ridge = 0.01 * len(y) * np.r_[0, np.ones(X.shape[1] - 1)]
    assert_allclose(X.T @ (y - mean), ridge * fit.params, atol=1e-8)
    edf = np.trace(np.linalg.solve(information + np.diag(ridge), information))
    assert_allclose(fit.df_resid, len(y) - edf)


def test_signed_columns_of_a_block_keep_their_leverage():
    """These columns are orthogonal, but they overlap."""
    rng = np.random.default_rng(0)
    X = sparse.kron(sparse.eye_array(150), [[1, 1], [1, -1], [2, 1], [1, -2]], format="csr")
    fit = gs.GLM(X, rng.normal(size=600), "gaussian", intercept=False, device="cpu").fit()
    assert_allclose(fit.leverage, np.tile(np.array([2, 2, 5, 5]) / 7, 150))


def test_nested_factors_and_an_empty_cell_match_r():
    i = np.arange(4000)
    columns = {"a": i * 37 % 101 / 32, "b": i * i % 53 / 16, "zone": i % 257, "car": i // 7 % 4}
    data = pd.DataFrame(columns | {"use": i // 31 % 3, "y": i * i * 7 % 1009 % 5})
    data = data.assign(region=data.zone % 9).query("car != 0 or use != 2")
    model = model_of("y ~ a + b + C(region) + C(zone) + C(car) * C(use)", data)
    expected = pd.read_csv(ROOT / "tests/r/many_levels.csv")
    with pytest.warns(gs.DataWarning, match="rank deficient"):
        fit = model.fit()
    assert_allclose(fit.params, expected.estimate, atol=1e-8)
    assert_allclose(fit.bse, expected.error, rtol=1e-7)
    assert_allclose(quiet_fit(model, cov_type="HC3").bse, expected.hc3, rtol=1e-7)


ALIASED = {
    "districts after regions": "a + b + C(region) + C(zone)",
    "regions after districts": "a + b + C(zone) + C(region)",
    "constant within levels": "a + b + density + C(zone)",
    "no intercept": "0 + year + density + C(zone) + C(region)",
    "sum contrasts": "a + b + C(region, contr.sum) + C(zone, contr.sum)",
    "every slope": "a + b + C(zone) + C(zone):density",
}


@pytest.mark.parametrize("terms", ALIASED.values(), ids=ALIASED)
def test_the_later_columns_are_aliased(terms):
    data, formula = rating.with_rare_reference(rating.table()), f"y ~ {terms}"
    data["density"] = data.groupby("zone").density.transform("first")
    expected = quiet_fit(dense_model(formula, data))
    assert np.isnan(expected.params).any()
    for dtype, tolerance in [("double", 1e-9), ("single", 1e-3)]:
        fit = quiet_fit(model_of(formula, data, dtype=dtype))
        assert_same(fit, expected, tolerance)
        assert_allclose(fit.predict(data), expected.fittedvalues, rtol=tolerance)
        for row in range(3):
            other = data.assign(region=(data.region + 1) % 9, density=data.density + 1)
            with pytest.warns(gs.DataWarning, match="depends on the aliased"):
                fit.predict(other.iloc[[row]])


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_constant_and_empty_columns_of_a_sparse_x(order):
    data = rating.table()
    parts = [np.eye(270)[data.zone + 2], np.full((len(data), 2), 2.0), data[["a", "year"]]]
    X = np.hstack([parts[i] for i in order])
    fit, expected = (
        quiet_fit(gs.GLM(x, data.y.to_numpy(), "poisson", intercept=False, device="cpu"))
        for x in (sparse.csr_array(X), X)
    )
    assert np.isnan(expected.params).sum() == 12
    assert_same(fit, expected)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "ordinal", "multinomial"])
def test_a_nearly_dependent_column_keeps_the_accuracy_of_qr(family):
    """X'X alone would leave no digits of its standard error."""
    data = rating.table().query("zone < 130 or @family != 'multinomial'")
    data = data.assign(b=data.density + 1e-7 * data.b)
    data["grade"] = data.groupby("zone").cumcount() % 3
    formula = f"{'y' if family in ('gaussian', 'poisson') else 'grade'} ~ a + b + C(zone)"
    model, dense = model_of(formula, data, family=family), dense_model(formula, data, family)
    assert_same(model.fit(), dense.fit(), 1e-5)
    if family in ("gaussian", "poisson"):
        assert_same(model.fit(cov_type="HC0"), dense.fit(cov_type="HC0"), 1e-5)


@pytest.mark.parametrize("terms", ["C(zone)", "C(zone) + C(car) * year"])
def test_single_precision_with_a_rare_reference_level(device, terms):
    data, formula = rating.with_rare_reference(rating.table()), f"y ~ a + b + {terms}"
    if "year" in terms and device.spec != "cpu":
        pytest.skip("it would need more kernels")
    model, dense = model_of(formula, data, device, dtype="single"), dense_model(formula, data)
    for cov_type in ("nonrobust", "HC1"):
        assert_same(model.fit(cov_type=cov_type), dense.fit(cov_type=cov_type), 1e-3)


def test_blas_keeps_dropped_pivots():
    """Two factors leave over a thousand dense columns, and they are in two components."""
    rng = np.random.default_rng(0)
    half = rng.integers(0, 2, 24_000)
    data = pd.DataFrame({name: 2 * rng.integers(0, 560, len(half)) + half for name in "fg"})
    data["y"] = rng.normal(size=len(data))
    fit = quiet_fit(model_of("y ~ C(f) + C(g)", data, family="gaussian"))
    assert list(fit.params.index[fit.params.isna()]) == ["C(g)[T.1119]"]
    levels = [sparse.eye_array(1120, format="csr")[data[name].to_numpy()] for name in "fg"]
    X = sparse.hstack([np.ones((len(data), 1)), levels[0][:, 1:], levels[1][:, 1:-1]])
    assert_allclose(X.T @ (data.y - X @ fit.params.dropna()), 0, atol=1e-9)
    covariance = fit.cov_params().to_numpy()[:-1, :-1] / fit.scale
    assert_allclose((X.T @ X) @ covariance, np.eye(len(covariance)), atol=1e-9)


def test_only_a_large_model_loads_scipy():
    script = """
import sys, numpy as np, gpustat as gs
X = np.random.default_rng(0).normal(size=(1100, 1030))
for columns in (300, 1030):
    gs.GLM(X[:, 1:columns], X[:, 0], "gaussian", device="cpu").fit().cov_params()
    print("scipy" in sys.modules)
"""
    assert run_python(script).split() == ["False", "True"]


def test_the_bits_do_not_depend_on_the_threads():
    script = """
from tests.support import rating
import gpustat as gs
model = gs.GLM.from_formula("y ~ a + C(region) + C(zone)", rating.table(), "poisson", device="cpu")
print(rating.quiet_fit(model).bse.to_numpy().tobytes().hex())
"""
    assert len({run_python(script, GPUSTAT_NUM_THREADS=count) for count in "13"}) == 1


def test_sampling_removes_the_correlations_of_the_levels(tmp_path):
    """With a known sigma the posterior is normal. The prior of sigma all but fixes it."""
    data, formula = rating.table(), "b ~ a + C(zone)"
    model = model_of(formula, data, family="gaussian")
    prior = {"coef": gs.priors.Normal(0, 3), "sigma": gs.priors.Gamma(1e8, 1e8)}
    options = {"draws": 300, "tune": 100, "chains": 2, "seed": 1, "prior": prior, "progress": False}
    posterior = model.sample(**options, checkpoint=tmp_path / "run")
    assert posterior.stats["n_steps"].mean() < 16
    X = with_ones(dummies(formula, data))
    covariance = np.linalg.inv(X.T @ X + np.diag(np.r_[0, np.full(X.shape[1] - 1, 1 / 9)]))
    mean, some = covariance @ X.T @ data.b, [0, 1, 2, 200]
    assert_moments(posterior.draws[..., some], mean[some], np.sqrt(np.diag(covariance))[some])
    resumed = model.sample(**options, checkpoint=tmp_path / "run")
    assert_array_equal(resumed.draws, posterior.draws)


def test_levels_of_one_row_do_not_slow_the_search():
    """A whole Newton step would overshoot their estimates by dozens."""
    data = rating.table()
    steps = model_of(PLAIN, data).fit().iterations
    data.loc[:4, "zone"], data.loc[:4, "y"] = 300 + np.arange(5), 20
    fit = model_of(PLAIN, data).fit()
    assert fit.iterations <= steps + 5
    assert_allclose(fit.fittedvalues[:5], 20)
