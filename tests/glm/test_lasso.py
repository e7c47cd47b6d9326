"""The lasso without matrices: against the dense steps, and at sizes that those cannot reach."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpustat as gs
from gpustat import _core
from gpustat._glm import storage
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, simulate


@pytest.fixture
def both_ways(monkeypatch):
    """Returns the fit without matrices, and the fit with them."""

    def fit(model, **options):
        fits = []
        for is_free in (True, False):
            monkeypatch.setattr(_core, "prefers_matrix_free", lambda core, answer=is_free: answer)
            fits.append(model.fit(**options))
        assert fits[0]._result.cov_root.size == 0 < fits[1]._result.cov_root.size
        return fits

    return fit


def assert_same(fit, expected, tolerance=1e-8):
    assert fit.converged
    assert_allclose(fit.all_params, expected.all_params, rtol=tolerance, atol=tolerance)
    assert_array_equal(fit.params == 0, expected.params == 0)
    assert_allclose([fit.df_resid, fit.scale], [expected.df_resid, expected.scale], 100 * tolerance)


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_every_family_on_every_device(device, kind, both_ways):
    model = simulate(kind, row_data=ALL_ROW_DATA).model(device)
    assert_same(*both_ways(model, penalty=0.06, l1_ratio=0.6))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("intercept", "l1_ratio", "standardize"), [(True, 1, False), (False, 0.4, True)]
)
def test_awkward_columns(kind, intercept, l1_ratio, standardize, both_ways, monkeypatch):
    """They are correlated, off centre, a dummy and zeros. The rows are in several chunks."""
    monkeypatch.setattr(storage, "_chunk_bytes", 30_000)
    problem = simulate(kind, columns=20, row_data=ALL_ROW_DATA)
    problem.X += 2 * problem.X[:, :1] + np.arange(20) % 3 * 4
    problem.X[:, 5], problem.X[:, 7], problem.X[:, 9] = problem.X[:, 5] > 9, 0, 20 + problem.X[:, 9]
    model = problem.model(intercept=intercept)
    assert_same(*both_ways(model, penalty=0.05, l1_ratio=l1_ratio, standardize=standardize))


def test_more_classes_than_one_pass_takes(both_ways):
    model = simulate("multinomial-logit", 1500, classes=35).model()
    assert_same(*both_ways(model, penalty=0.004, l1_ratio=1))


@pytest.mark.parametrize("dtype", ["single", "half"])
def test_lower_precision(dtype, both_ways):
    model = simulate("poisson-log", columns=20).model(dtype=dtype)
    assert_same(*both_ways(model, penalty=0.05, l1_ratio=1), 1e-5)


def test_an_offset_that_a_column_must_cancel(both_ways):
    problem = simulate("poisson-log")
    assert_same(*both_ways(problem.model(offset=90 * problem.X[:, 0]), penalty=0.01, l1_ratio=1))


def test_outcomes_that_are_all_zero(both_ways):
    with pytest.warns(gs.SeparationWarning, match="'Intercept'") as caught:
        both_ways(simulate("poisson-log").model(y=np.zeros(300)), penalty=0.1, l1_ratio=1)
    assert len(caught) == 2


def policies(rows, levels):
    rng = np.random.default_rng(0)
    zone = rng.permutation(np.r_[:levels, rng.zipf(1.3, rows - levels) % levels])
    data = pd.DataFrame({"zone": pd.Categorical(zone), "region": pd.Categorical(zone % 20)})
    data["x"], data["years"] = rng.normal(size=rows), rng.uniform(0.1, 1, rows)
    means = data.years * np.exp(0.3 * data.x + rng.normal(0, 0.7, levels)[zone])
    return data.assign(claims=rng.poisson(means))


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_nested_factors_and_estimated_degrees_of_freedom(l1_ratio, both_ways):
    data = policies(3000, 400)
    model = gs.GLM.from_formula("claims ~ x + zone + region", data, "poisson", exposure="years")
    fit, expected = both_ways(model, penalty=1e-4, l1_ratio=l1_ratio)
    assert (fit.params != 0).sum() > 200
    assert_allclose(fit.fittedvalues, expected.fittedvalues, rtol=1e-7)
    assert_allclose(fit.df_model, expected.df_model, rtol=0.02)
    if l1_ratio < 1:
        assert_allclose(fit.leverage, expected.leverage, rtol=1e-6)


def test_repeated_columns_count_once(both_ways):
    problem = simulate("gaussian-identity")
    fit, expected = both_ways(problem.model(X=np.tile(problem.X, 2)), penalty=0.01, l1_ratio=1)
    assert fit.df_model == expected.df_model == 3
    assert_allclose(fit.fittedvalues, expected.fittedvalues)


def test_rare_classes_do_not_overshoot():
    data = policies(6000, 1500)
    data["grade"] = np.minimum(data.claims, 3)
    model = gs.GLM.from_formula("grade ~ x + zone", data, "multinomial", device="cpu")
    fit = model.fit(penalty=2e-5, l1_ratio=1)
    assert fit.converged
    assert np.abs(model.value_and_grad(fit.params)[1]).max() < 6000 * 2e-5 * (1 + 1e-6)


def test_more_sparse_columns_than_rows(both_ways):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((150, 400)) < 0.03) * rng.normal(size=(150, 400)))
    model = gs.GLM(X, X @ rng.normal(size=400) > 0, "binomial", device="cpu")
    assert_same(*both_ways(model, penalty=1e-3, l1_ratio=1), 1e-6)


def test_a_hundred_thousand_levels(tmp_path):
    rows, penalty = 150_000, 4e-6
    model = gs.GLM.from_formula(
        "claims ~ x + zone", policies(rows, 100_000), "poisson", exposure="years", device="cpu"
    )
    fit = model.fit(penalty=penalty, l1_ratio=1)
    gradient, signs = model.value_and_grad(fit.params)[1][1:] / rows, np.sign(fit.params)[1:]
    assert fit.converged
    assert fit.df_model == np.count_nonzero(signs) > 20_000
    assert_allclose(gradient[signs != 0], penalty * signs[signs != 0], rtol=1e-6)
    assert np.abs(gradient[signs == 0]).max() <= penalty

    fit.save(tmp_path / "fit")
    assert len(pickle.dumps(fit._result)) + (tmp_path / "fit").stat().st_size < 20e6
    loaded = gs.load(tmp_path / "fit")
    assert_array_equal(loaded.params, fit.params)
    assert loaded.cov_params().shape == (100_001, 100_001)
    assert len(str(loaded.summary()).splitlines()) < 100
    with pytest.raises(MemoryError, match="leverage of a lasso fit"):
        _ = fit.leverage
    assert fit.plot().axes
