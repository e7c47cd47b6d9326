"""Predictions from factors, sparse rows and Arrays, against NumPy on the dense matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpustat as gs
from gpustat._glm import predictor, products
from tests.support.common import with_ones

ROWS = 1500
FORMULAS = ["zone + age + kind", "0 + zone + kind:age", "C(zone, Sum) * kind + stamp"]
FORMULAS += ["C(zone, Helmert) + bs(age, df=9)", "zone + zone:stamp"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    zone, age = rng.integers(0, 30, ROWS), rng.uniform(-1, 1, ROWS)
    columns = {"zone": pd.Categorical(zone), "age": age, "kind": rng.choice(list("abc"), ROWS)}
    columns |= {"stamp": 1e6 + rng.normal(size=ROWS), "grade": rng.integers(0, 3, ROWS)}
    return pd.DataFrame(columns).assign(y=rng.poisson(np.exp(1 + 0.3 * age + 0.01 * zone)))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(predictor, "_MAX_TEMPORARY_ELEMENTS", 3000)


def dense_x(fit):
    X = fit.model._core.columns(0, fit.model.nobs)
    return with_ones(X) if fit._predictor.intercept else X


def assert_close(found, expected, tolerance=1e-10):
    np.testing.assert_allclose(found, expected, tolerance, tolerance)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_predictions_and_intervals(data, formula, cov_type):
    fit = gs.GLM.from_formula(f"y ~ {formula}", data, "poisson", device="cpu").fit(
        cov_type=cov_type
    )
    X = dense_x(fit)
    eta = X @ fit.params.to_numpy()
    half_width = 1.959963984540054 * np.linalg.norm(X @ fit._result.cov_root, axis=1)
    expected = np.column_stack([eta, eta - half_width, eta + half_width])
    for new, rows in [(data, ROWS), (None, ROWS), (data[:2], 2), (data[:0], 0)]:
        assert_close(fit.predict(new, which="linear", interval=True), expected[:rows], 1e-8)
        assert_close(fit.predict(new), np.exp(eta[:rows]), 1e-8)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
@pytest.mark.parametrize("formula", ["zone + age", "zone * I(age + 1000)"])
def test_classes(data, family, formula):
    fit = gs.GLM.from_formula(f"grade ~ {formula}", data, family, device="cpu").fit()
    X = fit.model._core.columns(0, ROWS)
    dense = gs.GLM(X, data.grade.to_numpy(), family, device="cpu").fit()
    for which in ("mean", "linear"):
        options = {"which": which, "interval": True}
        assert_close(fit.predict(data, **options), dense.predict(X, **options), 1e-7)
    assert_close(fit.predict(data, which="class"), dense.predict(X, which="class"))


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_posterior(data):
    model = gs.GLM.from_formula("y ~ zone + kind * age", data, "poisson", device="cpu")
    posterior = model.sample(55, tune=20, chains=2, seed=0, progress=False)
    expected = np.exp(posterior.draws @ dense_x(posterior).T)
    assert_close(posterior.predict(data), expected)
    assert_close(posterior.predict(), expected)


def test_a_nested_factor_limits_what_can_be_predicted(data):
    nested = data.assign(region=data.zone.astype(int) // 10)
    with pytest.warns(gs.DataWarning):
        fit = gs.GLM.from_formula("y ~ zone + C(region)", nested, "poisson", device="cpu").fit()
    fit.predict(nested)
    nested.loc[1234, "region"] = (nested.region[1234] + 1) % 3
    with pytest.warns(gs.DataWarning, match="prediction for row 1234 of new"):
        fit.predict(nested)


def test_invalid_values_in_a_term_are_named(data):
    fit = gs.GLM.from_formula("y ~ zone + zone:age", data, "poisson", device="cpu").fit()
    with pytest.raises(ValueError, match="inf in row 1400, column 'zone"):
        fit.predict(data.assign(age=data.age.where(data.index != 1400, np.inf)))
    for column in ("zone", "age"):
        with pytest.raises(ValueError, match=f"missing value .* row 1400, column '{column}'"):
            fit.predict(data.assign(**{column: data[column].where(data.index != 1400)}))


@pytest.mark.parametrize("dtype", ["double", "single"])
def test_a_training_row_with_no_weight_and_no_level_has_no_prediction(data, dtype):
    table = data.assign(zone=data.zone.where(data.index != 7), w=1.0 * (data.index != 7))
    fit = gs.GLM.from_formula("y ~ zone", table, weights="w", dtype=dtype, device="cpu").fit()
    for found in (fit.predict(), fit.predict(interval=True).lower):
        assert np.flatnonzero(found.isna()).tolist() == [7]


def test_sparse_rows():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(ROWS, 40)) * (rng.random((ROWS, 40)) < np.r_[1, [0.05] * 39])
    fit = gs.GLM(X, rng.normal(size=ROWS), device="cpu").fit()
    expected = fit.predict(X, interval=True)
    for form in (sparse.csr_array, sparse.csc_matrix, sparse.coo_array):
        assert_close(fit.predict(form(X), interval=True), expected)
    frame = pd.DataFrame(X).add_prefix("x").astype(pd.SparseDtype(float, 0))
    named = gs.GLM(frame, fit.model._core.row_data("y"), device="cpu").fit()
    assert_close(named.predict(frame, interval=True), expected)
    with pytest.raises(ValueError, match=r"40 columns.*\(1500, 39\)"):
        fit.predict(sparse.csr_array(X[:, 1:]))
    X[900, 17] = np.nan
    with pytest.raises(ValueError, match="new has NaN in row 900, column 'x18'"):
        fit.predict(sparse.csr_array(X))


def test_every_layout_gives_the_same_bits():
    X = np.random.default_rng(2).integers(-50, 50, (ROWS, 19)).astype(float)
    fit = gs.GLM(X, np.sin(np.arange(ROWS)), device="cpu").fit()
    expected = fit.predict(X)
    forms = [np.asfortranarray(X), X.astype("f4"), X.astype(">i2"), np.repeat(X, 2, 1)[:, ::2]]
    for new in [*forms, gs.asarray(X, device="cpu"), gs.asarray(X.T.copy(), device="cpu").T]:
        np.testing.assert_array_equal(fit.predict(new), expected)
    np.testing.assert_array_equal(fit.predict(X[::-1])[::-1], expected)
    np.testing.assert_array_equal(fit.predict(gs.asarray(X[5], device="cpu")), expected[5:6])


def test_a_device_predicts_in_double_precision(opencl_device, monkeypatch):
    monkeypatch.setattr(products, "_MIN_DEVICE_PRODUCTS", 1)
    X = np.random.default_rng(3).normal(size=(ROWS + 1, 20)).astype("f4")
    fit = gs.GLM(X, np.sin(np.arange(len(X))), device="cpu").fit()
    expected = fit.predict(X, interval=True)
    fit._device_spec = opencl_device.spec
    for new in (X, gs.asarray(X, device=opencl_device)):
        assert_close(fit.predict(new, interval=True), expected, 1e-14)
    X[1300, 4] = -np.inf
    with pytest.raises(ValueError, match="new has -inf in row 1300, column 'x5'"):
        fit.predict(gs.asarray(X, device=opencl_device))
