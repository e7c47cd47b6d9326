import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import gpustat as gs
from tests.support.common import PRECISIONS, information, logistic_data, row_scores, with_ones
from tests.support.glm import assert_same_fit


def fit(X, y, device, **options):
    return gs.GLM(X, y, "binomial", device=device, **options).fit()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "columns"), [(200, 1), (2000, 3), (3000, 129)])
def test_matches_statsmodels(device, rows, columns, intercept):
    X, y = logistic_data(rows, columns)
    X = X + np.arange(columns) % 3 * 2
    offset = np.cos(np.arange(rows)) + 0.5
    design = with_ones(X) if intercept else X
    expected = sm.Logit(y, design, offset=offset).fit(disp=False, tol=1e-13)
    result = fit(X, y, device, offset=offset, intercept=intercept)
    assert result.converged
    assert (result.nobs, result.device) == (rows, device)
    assert_same_fit(result.params, result.bse, expected, 1e-7)
    assert result.llf == pytest.approx(expected.llf, rel=1e-13)
    scale = np.outer(expected.bse, expected.bse)
    np.testing.assert_allclose(
        result.cov_params() / scale, expected.cov_params() / scale, atol=1e-7
    )


def test_an_intercept_alone(device):
    result = fit(np.empty((10, 0)), [1, 1, 1, 0, 0, 0, 0, 0, 0, 0], device)
    np.testing.assert_allclose([*result.params, *result.bse], [np.log(3 / 7), 2.1**-0.5], rtol=1e-8)


def test_no_parameters_at_all(device):
    result = fit(np.empty((4, 0)), [1, 0, 0, 1], device, intercept=False)
    assert (result.converged, result.params.shape) == (True, (0,))
    assert result.llf == pytest.approx(4 * np.log(0.5), rel=1e-15)


@pytest.mark.thorough
@pytest.mark.no_asan
def test_a_thousand_columns(device):
    X, y = logistic_data(6000, 1025)
    result = fit(X, y, device)
    design = with_ones(X)
    eta = design @ result.params
    covariance = np.linalg.inv(information(design, eta))
    assert result.converged
    assert np.abs(covariance @ (row_scores(eta, y) @ design) / result.bse).max() < 1e-8
    np.testing.assert_allclose(result.bse, np.sqrt(np.diag(covariance)), rtol=1e-10)


@pytest.mark.parametrize("precision", ["single", "half"])
def test_lower_precisions_stay_within_a_twentieth_of_an_error(device, precision):
    X, y = logistic_data(300_000, 3)
    X = X * [1, 1e-3, 1e4] + [0, 50, 1.7e9]
    result = fit(X, y, device, dtype=precision)
    assert result.converged
    assert_same_fit(result.params, result.bse, fit(X, y, "cpu"), 0.05)


@pytest.mark.mark_cases("no_float64", precision=["single"])
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("with_constant", [False, True])
def test_timestamps(device, precision, with_constant):
    """The answers are mpmath's. Centred, these hours are exact even in half."""
    x, y = 1_700_000_000 + 3600 * np.arange(10), [0, 0, 1, 0, 0, 1, 1, 0, 1, 1]
    X = with_ones(x) if with_constant else x
    result = fit(X, y, device, dtype=precision, intercept=not with_constant)
    tolerance = 1e-8 if precision == "double" else 1e-5
    assert result.converged
    np.testing.assert_allclose(result.params, [-209607.5285327742, 1.232973712443294e-4], tolerance)
    np.testing.assert_allclose(result.bse, [140764.25378767296, 8.280171317527132e-5], tolerance)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("scales", [[2.0**-900, 1, 2.0**900], [2.0**-40, 2.0**1021, 2.0**40]])
def test_column_scales_change_only_the_units(device, precision, scales):
    X, y = logistic_data(500, 3)
    expected, result = (fit(matrix, y, device, dtype=precision) for matrix in (X, X * scales))
    assert_same_fit(result.params * [1, *scales], result.bse * [1, *scales], expected, 1e-12)


@pytest.mark.parametrize("shift", [-800, 30, 800])
def test_a_large_offset_moves_only_the_intercept(device, shift):
    X, y = logistic_data(500, 3)
    result = fit(X, y, device, offset=np.full(500, shift))
    params = result.params + np.array([shift, 0, 0, 0])
    assert_same_fit(params, result.bse, fit(X, y, device), 1e-7)


@pytest.mark.parametrize("slope", [10, 300])
def test_a_wild_offset_that_a_column_cancels(device, slope):
    X, y = logistic_data(500, 3)
    result = fit(X, y, device, offset=slope * X[:, 0])
    params = result.params + np.array([0, slope, 0, 0])
    assert_same_fit(params, result.bse, fit(X, y, device), 1e-7)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2, 3, 4, 6, 7, 8, 11], [0, 0, 0, 0, 1, 1, 1, 1]),
        ([0, 0, 0, 0, 0, 0, 0, 1, 1, 1], [0, 1, 0, 0, 1, 0, 1, 1, 1, 1]),
        ([1, 1, 1, 1, 1, 1, 1, 0, 0, 0], [0, 1, 0, 0, 1, 0, 1, 1, 1, 1]),
    ],
)
def test_separation_is_never_reported_as_convergence(device, precision, x, y):
    with pytest.warns(gs.SeparationWarning, match="separated by 'dose', so"):
        assert not fit(pd.DataFrame({"dose": x}), y, device, dtype=precision).converged


@pytest.mark.parametrize("precision", PRECISIONS)
def test_separation_in_a_few_rows_of_many(device, precision):
    X, y = logistic_data(50_000, 3)
    X[:, 1] = 0
    X[np.flatnonzero(y)[:2], 1] = 1
    with pytest.warns(gs.SeparationWarning, match="separated by 'x2', so"):
        assert not fit(X, y, device, dtype=precision).converged


def test_separation_of_one_row_when_events_are_rare(device):
    X, _ = logistic_data(200_000, 2)
    X[:, 1] = np.arange(len(X)) == 7
    model = gs.GLM(X, np.arange(len(X)) < 5, "binomial", device=device)
    with pytest.warns(gs.SeparationWarning, match="separated by 'x2', so"):
        assert not model.fit(tol=0.01).converged


@pytest.mark.parametrize("precision", ["double", "single"])
def test_strong_effects_of_skewed_columns_are_no_false_alarm(precision):
    rng = np.random.default_rng(4)
    for _ in range(100):
        X = np.exp(2 * rng.normal(size=(2000, 3)))
        y = rng.logistic(size=2000) < X @ [5, -5, 2]
        assert fit(X, y, "cpu", dtype=precision).converged


def test_outcomes_that_are_all_the_same(device):
    with pytest.warns(gs.SeparationWarning, match="'Intercept'"):
        assert not fit(logistic_data(50, 3)[0], np.ones(50), device).converged


@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e9])
def test_a_far_outlier_is_no_false_alarm(device, outlier):
    X, _ = logistic_data(500, 1)
    y = np.random.default_rng(3).random(500) < expit(X[:, 0])
    result = fit(np.r_[X, [[outlier]]], np.r_[y, 1], device)
    assert result.converged
    assert_same_fit(result.params, result.bse, fit(X, y, device), 1e-7)


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("extra", ["sum", "constant", "zero"])
def test_an_aliased_column_gets_nan_and_a_warning(device, precision, extra):
    X, y = logistic_data(400, 2)
    column = {"sum": X[:, 0] - 2 * X[:, 1] + 1, "constant": np.full(400, 3.0), "zero": 0 * y}[extra]
    with pytest.warns(gs.DataWarning, match="explain 'x3'"):
        result = fit(np.c_[X, column], y, device, dtype=precision)
    assert result.converged
    assert np.isnan([result.params[3], result.bse[3], *result.cov_params()[3]]).all()
    tolerance = 1e-7 if precision == "double" else 1e-4
    assert_same_fit(result.params[:3], result.bse[:3], fit(X, y, "cpu"), tolerance)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_small_difference_of_large_columns_is_aliased(device, precision):
    for seed in range(20):
        X, y = logistic_data(1000, 3, seed)
        start, duration = 100 * X[:, 0], X[:, 1]
        design = np.c_[start, start + duration, duration, X[:, 2]]
        with pytest.warns(gs.DataWarning, match="explain 'x3'. Those"):
            result = fit(design, y, device, dtype=precision)
        assert result.converged
        assert result.llf == pytest.approx(fit(X, y, "cpu").llf, abs=1e-3)


def test_running_out_of_iterations_warns(device):
    model = gs.GLM(*logistic_data(500, 3), "binomial", device=device)
    with pytest.warns(gs.ConvergenceWarning, match="after 1 iterations"):
        assert not model.fit(max_iter=1).converged


def test_a_loose_tolerance_is_in_standard_errors(device):
    model = gs.GLM(*logistic_data(500, 3), "binomial", device=device)
    loose, tight = model.fit(tol=0.1), model.fit()
    assert 1e-8 < np.abs((loose.params - tight.params) / tight.bse).max() < 0.1


@pytest.mark.parametrize(
    ("options", "error"),
    [({"tol": 0}, ValueError), ({"max_iter": 0}, ValueError), ({"max_iter": 2.5}, TypeError)],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        gs.GLM(*logistic_data(50, 1), "binomial").fit(**options)
