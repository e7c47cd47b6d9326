"""A mixed fit's tests of coefficients, its random effects and its residuals, against R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpustat as gs
from tests.support.mixed_fits import HERDS, INTERCEPTS, SLOPES, fit, shared_fit, table


@pytest.fixture
def chicks(device):
    """m <- lmerTest::lmer(weight ~ Time * Diet + (Time | Chick), ChickWeight)"""
    return shared_fit("weight ~ Time * C(Diet) + (Time | Chick)", "ChickWeight", device=device.spec)


def test_t_tests_have_satterthwaites_df(chicks):
    # coef(summary(m)); AIC(m); BIC(m)
    names = ["Intercept", "Time", "C(Diet)[T.3]", "Time:C(Diet)[T.4]"]
    assert_allclose(chicks.df[names], [47.53742, 46.99014, 46.15447, 45.85763], 1e-4)
    assert_allclose(chicks.tvalues[names], [11.530927, 8.244642, -3.075545, 2.494036], 1e-5)
    assert_allclose(chicks.pvalues[names], [2.24837e-15, 1.10318e-10, 3.52545e-3, 0.0162981], 1e-3)
    assert_allclose([chicks.aic, chicks.bic], [4805.52057, 4857.83545], 0, 1e-4)
    half_width = stats.t.ppf(0.95, chicks.df) * chicks.bse
    assert_allclose(chicks.conf_int(0.9)[1], chicks.params + half_width)
    assert_allclose(np.diag(chicks.cov_params()), chicks.bse**2)


@pytest.mark.parametrize(
    ("hypothesis", "f", "df", "df_denom", "pvalue"),
    [
        # contest(m, diag(8)[6:8, ]); contest(m, diag(8)[2:5, ])
        ("Time:C(Diet)", 5.69644139, 3, 45.5426128, 0.00212675733),
        (["Time", "C(Diet)"], 45.9577374, 4, 49.666496, 4.16353712e-16),
        # contest(m, c(0, 0, 0, 0, 0, 1, -1, 0), rhs = 1, joint = FALSE)
        ("Time:C(Diet)[T.2] - Time:C(Diet)[T.3] = 1", 2.54614979**2, 1, 45.1370105, 0.0143740466),
    ],
)
def test_f_tests_are_lmertests(chicks, hypothesis, f, df, df_denom, pvalue):
    test = chicks.wald_test(hypothesis)
    assert_allclose([test.statistic, test.df, test.df_denom], [f, df, df_denom], 1e-4)
    assert_allclose(test.pvalue, pvalue, 2e-3)


def test_effects_and_residuals_are_lme4s(chicks):
    # as.data.frame(ranef(m)); VarCorr(m); fitted(m); resid(m); hatvalues(m)
    modes, sds = chicks.random_effects["Chick"], chicks.random_effects_sd["Chick"]
    assert list(modes.columns) == ["Intercept", "Time"]
    assert_allclose(modes.loc[[1, 18]], [[-5.189620, 1.459299], [0.338744, -0.174976]], 0, 1e-4)
    assert_allclose(sds.loc[[1, 18]], [[2.943951, 0.390959], [7.990847, 2.510694]], 1e-4)
    covariance = [[116.90837, -34.837774], [-34.837774, 10.921135]]
    assert_allclose(chicks.group_covariances["Chick"], covariance, 1e-4)
    assert_allclose(chicks.scale, 163.371604, 1e-5)
    assert_allclose(chicks.fittedvalues[[0, 195]], [28.471651, 46.204053], 1e-5)
    assert_allclose(chicks.resid_response[[0, 195]], [13.528349, -11.204053], 1e-5)
    assert_allclose(chicks.leverage[[0, 195]], [0.06590376, 0.08409630], 1e-4)
    assert_allclose([chicks.deviance, chicks.pearson_chi2], 84660.6558, 1e-5)


def test_other_families_use_the_normal_distribution(device):
    # m <- glmmTMB(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial)
    herds = shared_fit(HERDS, "cbpp", "binomial", device=device.spec)
    assert not herds.use_t
    assert (herds.df == np.inf).all()
    assert_allclose(herds.pvalues, 2 * stats.norm.sf(abs(herds.tvalues)))
    test = herds.wald_test("C(period)")
    assert (test.df, test.df_denom) == (3, None)
    assert_allclose(test.statistic, 24.9485465, 1e-4)
    assert_allclose([herds.aic, herds.bic], [194.052564, 204.179322], 0, 1e-4)
    assert_allclose(herds.fittedvalues[:2], [0.308207613, 0.141748288], 1e-5)
    assert_allclose([herds.pearson_chi2, herds.deviance], [63.0782738, 73.4717178], 1e-5)


def test_a_variance_of_0_leaves_the_plain_models_tests():
    mixed = shared_fit("Yield ~ 1 + (1 | Batch)", "Dyestuff2")
    plain = gs.GLM.from_formula("Yield ~ 1", table("Dyestuff2"), device="cpu").fit()
    assert_allclose(mixed.df, 29, 1e-5)
    for name in ("params", "bse", "pvalues", "scale", "deviance", "null_deviance", "df_model"):
        assert_allclose(getattr(mixed, name), getattr(plain, name), 1e-4, err_msg=name)
    assert_allclose(mixed.cooks_distance, plain.cooks_distance, 1e-5)


def test_it_has_all_that_a_plain_fit_has_but_absorbed_effects():
    plain = gs.GLM.from_formula("Reaction ~ Days", table("sleepstudy"), device="cpu").fit()
    lacking = {name for name in dir(plain) if name[0] != "_"} - set(dir(shared_fit(SLOPES)))
    assert lacking == {"absorbed", "rsquared_within"}


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_the_outcomes_unit_changes_no_test_and_no_interval(unit):
    data, usual = table("sleepstudy"), shared_fit(SLOPES)
    scaled = fit(SLOPES, data.assign(Reaction=data.Reaction * unit))
    assert_allclose(scaled.df, usual.df, 1e-4)
    assert_allclose(scaled.wald_test(np.eye(2)).df_denom, usual.wald_test(np.eye(2)).df_denom, 1e-4)
    units = [unit, unit, 1, unit]
    assert_allclose(scaled.variance_components.div(units, axis=0), usual.variance_components, 1e-3)


def test_only_an_aliased_coefficient_is_nan():
    with pytest.warns(gs.DataWarning, match="rank deficient"):
        aliased = fit("Reaction ~ Days + I(2 * Days) + (1 | Subject)", table("sleepstudy"))
    usual = shared_fit(INTERCEPTS)
    assert_allclose(
        aliased.summary().table, [*usual.summary().table.to_numpy(), [np.nan] * 7], 1e-4
    )
    assert_allclose(aliased.cov_params().iloc[:2, :2], usual.cov_params(), 1e-5)
    assert_allclose(aliased.aic, usual.aic)
    with pytest.raises(ValueError, match="which is aliased"):
        aliased.wald_test("I(2 * Days)")


def test_rows_that_do_not_count_leave_the_results_aligned():
    data = table("sleepstudy").assign(w=np.arange(180) % 3).set_axis(np.arange(180)[::-1] * 7)
    data.loc[data.Subject == 309, "w"] = 0
    data.loc[7, "Reaction"] = np.nan
    with pytest.warns(gs.DataWarning, match="dropped 1 of 180"):
        untidy = fit(INTERCEPTS, data, freq_weights="w", missing="drop")
    tidy = fit(INTERCEPTS, data.loc[data.index.repeat(data.w)].dropna())
    assert untidy.resid_response.index.equals(data.index.drop(7))
    assert_allclose(untidy.resid_response[tidy.resid_response.index], tidy.resid_response, 0, 1e-3)
    for name in ("nobs", "df", "deviance", "pearson_chi2", "bic", "variance_components"):
        assert_allclose(getattr(untidy, name), getattr(tidy, name), 1e-4, err_msg=name)
    groups = [each.summary().other_tables["Groups"] for each in (untidy, tidy)]
    pd.testing.assert_frame_equal(*groups)
    assert 309 not in untidy.random_effects["Subject"].index


def test_effects_have_the_users_labels_and_are_copies():
    nested = fit("strength ~ 1 + (1 | batch / cask)", table("Pastes"))
    assert list(nested.random_effects) == ["batch", "batch:cask"]
    assert list(nested.random_effects_sd["batch:cask"].index[2:4]) == ["A:c", "B:a"]
    before = nested.fittedvalues
    for frame in (nested.random_effects["batch"], nested.group_covariances["batch"]):
        frame.iloc[:] = 0
    assert nested.fittedvalues.equals(before)
    assert nested.variance_components.estimate.all()
