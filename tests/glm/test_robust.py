"""Robust errors: their degrees of freedom, those that do not exist, and the clusters' labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpustat as gs

ROWS = np.arange(60)
DATA = pd.DataFrame({"x": np.sin(ROWS), "z": ROWS**2 % 7, "g": ROWS % 6, "w": 1 + ROWS % 4})
DATA["y"] = np.exp(0.3 * DATA.x + 0.1 * DATA.z + np.cos(3 * ROWS) / 2 + DATA.g / 10)
DATA["one"], DATA["grade"] = ROWS == 7, ROWS**3 % 7 % 3
CLUSTERED = {"cov_type": "cluster", "groups": "g"}

# In R, with m <- glm(y ~ x + z, family, d, weights = w) and V <- vcovCL(m, ~g, type = "HC0"):
# coeftest(m, V, df = 5)'s p-values; coefci for x; waldtest(m, . ~ 1, vcov = V)'s F, with its
# p-value on (2, 5) degrees of freedom; and the interval from V for the mean at x = 0.5 and z = 2.
R = {
    "gaussian": [
        [0.000928061055361, 0.011165757473824, 0.094175433914056],
        [0.194776302533, 0.936061975396],
        [12.6849863097647, 0.0109980074594],
        [1.76101336797, 2.32105056493],
    ],
    "gamma": [
        [0.0707368826293, 0.0226260382614, 0.0923127839440],
        [0.0686720500774, 0.5861973711005],
        [9.4356836215662, 0.0200785236052],
        [1.75469330175, 2.26115571519],
    ],
    "poisson": [  # R's quasipoisson
        [0.0639821794811, 0.0225360119865, 0.0980237883048],
        [0.0685831032322, 0.5827279205051],
        [8.3654090522162, 0.0253942165858],
        [1.73290401510, 2.29124811441],
    ],
}


def model_of(formula, family="gaussian", **options):
    return gs.GLM.from_formula(formula, DATA, family, **{"device": "cpu"} | options)


@pytest.mark.parametrize("family", R)
def test_cluster_tests_match_r(family, tmp_path):
    fitted = model_of("y ~ x + z", family, weights="w").fit(**CLUSTERED, scale="pearson")
    fitted.save(tmp_path / "fit")
    for fit in (fitted, gs.load(tmp_path / "fit")):
        test, ends = fit.wald_test(["x", "z"]), fit.predict({"x": 0.5, "z": 2}, interval=True)
        actual = [fit.pvalues, fit.conf_int().loc["x"], list(test)[:2], ends.iloc[0, 1:]]
        assert_allclose(np.hstack(actual), np.hstack(R[family]), rtol=1e-6)
        assert (test.df_denom, fit.df_resid) == (5, 57)


def test_a_cluster_without_weight_is_no_degree_of_freedom():
    fit = model_of("y ~ x", weights=DATA.g > 1).fit(**CLUSTERED)
    assert_allclose(fit.pvalues, 2 * stats.t.sf(np.abs(fit.tvalues), 3))


def test_more_restrictions_than_the_clusters_support_are_refused():
    fit = model_of("y ~ x + z").fit(cov_type="cluster", groups=DATA.g > 2)
    with pytest.raises(ValueError, match="2 of them can test 1 together"):
        fit.wald_test(["x", "z"])


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson"])
@pytest.mark.parametrize("dtype", ["double", "single"])
@pytest.mark.parametrize(
    ("formula", "options", "kept"),
    [
        ("y ~ x + one", {"cov_type": "HC0"}, ["Intercept", "x"]),
        ("y ~ x + one", {"cov_type": "HC3"}, ["Intercept", "x"]),
        ("y ~ 0 + C(one)", {"cov_type": "HC1"}, ["C(one)[False]"]),
        ("y ~ C(g)", CLUSTERED, []),
        ("y ~ x + C(g)", CLUSTERED, ["x"]),
    ],
)
def test_an_error_that_one_row_or_cluster_sets_is_nan(family, dtype, formula, options, kept):
    with pytest.warns(gs.DataWarning, match="are NaN. Those estimates depend on one") as caught:
        fit = model_of(formula, family, dtype=dtype).fit(**options)
    assert len(caught) == 1
    for result in (fit.bse, fit.pvalues, fit.conf_int()[0], np.diag(fit.cov_params())):
        assert fit.params.index[np.isfinite(result)].tolist() == kept
    assert fit.params.notna().all()


def test_the_other_errors_are_rs(device):
    """They are from vcovHC(lm(y ~ x + one), "HC0"), and vcovCL(lm(y ~ x + factor(g)), ~g)."""
    with pytest.warns(gs.DataWarning, match="errors of 'one' are NaN"):
        fit = model_of("y ~ x + one", device=device).fit(cov_type="HC0")
    assert_allclose(fit.bse, [0.0934253991599, 0.1467114149473, np.nan], rtol=1e-9)
    with pytest.warns(gs.DataWarning, match="depend on one cluster"):
        fit = model_of("y ~ x + C(g)", device=device).fit(**CLUSTERED)
    assert_allclose(fit.bse["x"], 0.1705312145132, rtol=1e-9)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_family_with_classes_has_no_error_for_one_cluster(family):
    with pytest.warns(gs.DataWarning, match="depend on one cluster"):
        fit = model_of("grade ~ x + I(g == 2)", family).fit(**CLUSTERED)
    assert fit.bse.isna().tolist() == ["g == 2" in name for name in fit.names]


def test_what_involves_a_missing_error_is_nan(tmp_path):
    with pytest.warns(gs.DataWarning, match="'one' are NaN"):
        model_of("y ~ x + one").fit(cov_type="HC0").save(tmp_path / "fit")
    fit = gs.load(tmp_path / "fit")
    assert fit.predict(DATA, interval=True).lower.isna().tolist() == DATA.one.tolist()
    assert 0 < fit.wald_test("x").pvalue < 1
    with pytest.warns(gs.DataWarning, match="the test is NaN, because .*'one'"):
        assert np.isnan(fit.wald_test("x = one").pvalue)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    ("y", "is_nan"), [([3, 3, 5, 9, 4], [True, False]), ([3, 3, 5, 5, 5], [True, True])]
)
def test_rows_that_are_fitted_exactly_give_no_error(family, y, is_nan):
    with pytest.warns(gs.DataWarning, match="fitted exactly"):
        fit = gs.GLM([0, 0, 1, 1, 1], y, family).fit(cov_type="HC0")
    assert np.isnan(fit.bse).tolist() == is_nan


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_combination_whose_error_cancels_has_none(family):
    data = {"g": [*"aaabbbccc"], "y": [1, 2, 4, 3, 3, 3, 5, 1, 2]}
    fit = gs.GLM.from_formula("y ~ g", data, family).fit(cov_type="HC1")
    with pytest.warns(gs.DataWarning, match="1 of the predictions are NaN"):
        assert fit.predict({"g": [*"abc"]}, interval=True).lower.isna().tolist() == [0, 1, 0]
    with pytest.warns(gs.DataWarning, match="the test is NaN"):
        assert np.isnan(fit.wald_test([[1, 1, 0]]).pvalue)


def test_small_residuals_still_give_errors():
    expected = gs.GLM(DATA.x, DATA.y).fit(cov_type="HC0")
    fit = gs.GLM(DATA.x, 1e9 + 1e-2 * DATA.y).fit(cov_type="HC0")
    assert_allclose(fit.bse, 1e-2 * expected.bse, rtol=1e-4)


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("slip", ["south ", "South"])
def test_near_equal_clusters_are_reported(form, slip):
    groups = form(["north", "south", "east", slip] * 15)
    with pytest.warns(gs.DataWarning, match="clusters '{}', '{}'".format(*sorted(["south", slip]))):
        model_of("y ~ x").fit(cov_type="cluster", groups=groups)
    model_of("y ~ x", weights=ROWS % 4 < 3).fit(cov_type="cluster", groups=groups)


def test_a_weighted_gammas_aic_differs_from_rs_as_the_manual_says():
    fit = model_of("y ~ x + z", "gamma", weights="w").fit()

    def log_density(shape):
        return stats.gamma.logpdf(DATA.y, shape, scale=fit.fittedvalues / shape)

    assert_allclose(fit.aic, 8 - 2 * log_density(DATA.w * fit.shape).sum())
    # AIC(glm(y ~ x + z, Gamma("log"), d, weights = w))
    assert_allclose(284.731904617, 8 - 2 * DATA.w @ log_density(DATA.w.sum() / fit.deviance))
    repeated = model_of("y ~ x + z", "gamma", freq_weights="w").fit()
    assert 0 < 284.731904617 - repeated.aic < 0.1
