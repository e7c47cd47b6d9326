"""Type II tests of terms, against R's car and against fits of the smaller models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import optimize, sparse

import gpustat as gs
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, simulate
from tests.support.reading import (
    ABSENCES,
    BIRTHS,
    R,
    fit,
    numbers,
    quiet_fit,
    quiet_glm,
    reloaded,
    table,
)


@pytest.mark.parametrize("name", R["anova"])
def test_tests_match_car(name):
    case, _, test = name.partition("_")
    found, expected = fit(case).anova(test or None), R["anova"][name]
    is_f = (test or ("F" if fit(case).use_t else "LR")) == "F"
    assert list(found.columns) == ["statistic", "df", *["df_denom"] * is_f, "pvalue"]
    assert_array_equal(found["df"], expected["df"])
    for column in ("statistic", "pvalue"):
        tolerance = 5e-4 if case == "herds" else 1e-5  # lme4's Hessian comes from differences
        assert_allclose(found[column], numbers(expected[column]), rtol=tolerance)


def test_a_linear_mixed_model_matches_car_and_lmertest():
    found = fit("growth").anova()
    assert_allclose(found["statistic"] * found["df"], R["growth"]["chi2"], rtol=1e-6)
    assert_allclose(found["df_denom"], R["growth"]["df_denom"], rtol=1e-5)
    assert_frame_equal(fit("growth").anova("f"), found)
    assert "Satterthwaite" in repr(found)


def test_a_smooths_row_is_not_taken_for_a_test_of_the_curve():
    result = gs.GLMM("bwt ~ s(lwt) + smoke", table("MASS::birthwt"), device="cpu").fit()
    assert "lwt tests only the straight-line part of s(lwt)" in repr(result.anova())


def test_a_reml_fit_is_refitted_by_maximum_likelihood():
    small, large = (
        gs.GLMM(f"weight ~ {terms} + (1 | Chick)", table("ChickWeight"), device="cpu").fit(
            reml=False
        )
        for terms in ("Time", "Time + C(Diet)")
    )
    assert_allclose(
        fit("growth").anova("LR").loc["C(Diet)", ["statistic", "pvalue", "df"]],
        list(large.lr_test(small)),
        rtol=1e-6,
    )


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_each_column_of_a_matrix_is_a_term(kind, device):
    problem = simulate(kind, 400, row_data=ALL_ROW_DATA)
    result = problem.model(device=device).fit()
    found = result.anova("LR")
    assert len(found) == problem.X.shape[1]
    tolerance = 1e-7 if result.model.dtype == np.float64 else 1e-3
    problem.X = problem.X.copy()
    problem.X[:, 1] = 0  # it is then aliased, and the model needs no other kernels
    small = quiet_fit(problem.model(device=device))
    assert found["df"].iloc[1] == small.df_resid - result.df_resid
    if result.family != "negative_binomial":  # its smaller fit has another shape
        expected = (small.deviance - result.deviance) / result.scale
        assert found["statistic"].iloc[1] == pytest.approx(expected, rel=tolerance, abs=tolerance)


def test_a_frames_factor_is_one_term_and_sparse_columns_are_many():
    data = table("MASS::quine")
    X = data[["Eth", "Sex", "Age"]].astype("category")
    expected = quiet_glm("Days ~ Eth + Sex + Age", data, "poisson").anova()
    assert_frame_equal(gs.GLM(X, data["Days"], "poisson", device="cpu").fit().anova(), expected)
    dummies = sparse.csr_array(pd.get_dummies(X, drop_first=True, dtype=float).to_numpy())
    found = gs.GLM(dummies, data["Days"].to_numpy(), "poisson", device="cpu").fit().anova()
    assert_allclose(found[:2], expected[:2])


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}, {"firth": True}])
def test_order_and_coding_do_not_matter(options):
    data = table("MASS::birthwt")
    expected = quiet_glm(BIRTHS, data, "binomial", **options).anova()
    formula = "low ~ smoke * C(race, contr.sum) + ht + I(lwt + 1e6) + age"
    found = quiet_glm(formula, data[::-1], "binomial", **options).anova()
    assert_allclose(found.iloc[[4, 3, 1, 0, 2, 5]], expected, rtol=1e-6)


# Group explains Eth and Sex, Pair shares one contrast with Age, and cells of Age:Lrn are empty.
@pytest.mark.parametrize("absorbed", ["", " | Block"])
@pytest.mark.parametrize(
    "terms",
    [
        "Eth + Group + Age",
        "Age + Pair + Sex",
        "Pair + Age * Lrn + Group",
        "Old * Lrn + Old * Third",
    ],
)
def test_wald_tests_allow_for_aliasing_as_refits_do(terms, absorbed):
    data = table("MASS::quine").assign(Block=np.arange(146) % 4)
    data["Pair"] = np.where(data["Age"] == "F0", "young", data["Eth"])
    data["Old"] = pd.Categorical(data["Age"], ["F3", "F0", "F1", "F2"])
    data["Third"] = np.where(data["Age"] == "F1", 1 + data.index % 2, data.index % 3).astype(str)
    data["Third"] = pd.Categorical(data["Third"])
    result = quiet_glm(f"Days ~ {terms}{absorbed}", data, "gaussian")
    wald, ratio = result.anova("Wald"), result.anova("LR")
    assert result.params.isna().any()
    assert_array_equal(wald["df"], ratio["df"])
    assert_allclose(wald["statistic"] * wald["df"], ratio["statistic"], rtol=1e-8)


def test_a_mixed_model_has_no_test_of_a_term_that_another_explains():
    data = table("ChickWeight").assign(rich=lambda d: d.Diet > 2, late=lambda d: d.Diet % 2)
    model = gs.GLMM("weight ~ Time + rich + C(Diet) + (1 | Chick)", data, device="cpu")
    found = quiet_fit(model).anova()
    assert found["df"].tolist() == [1, 0, 2]
    coded = gs.GLMM("weight ~ Time + rich * late + (1 | Chick)", data, device="cpu").fit()
    expected = coded.wald_test(["late", "rich:late"])
    assert found["statistic"].iloc[2] == pytest.approx(expected.statistic)
    assert found["df_denom"].iloc[2] == pytest.approx(expected.df_denom, rel=1e-2)


@pytest.mark.parametrize(
    ("family", "options"),
    [("negative_binomial", {}), ("gamma", {}), ("ordinal", {}), ("poisson", {"cov_type": "HC0"})],
)
def test_absorbed_effects_give_the_tests_of_dummies(family, options):
    data = table("MASS::quine").assign(Days=lambda d: d.Days + 1)
    data["Days"] = np.minimum(data["Days"] // 8, 3) if family == "ordinal" else data["Days"]
    found = quiet_glm("Days ~ Eth * Sex + Lrn | Age", data, family, **options).anova()
    expected = quiet_glm("Days ~ Eth * Sex + Lrn + Age", data, family, **options).anova()
    assert_allclose(found, expected.drop("Age"), rtol=1e-6)


def test_levels_with_no_events_count_in_a_likelihood_ratio():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 300, 6000), "x": rng.normal(size=6000)})
    data["y"] = rng.poisson(np.exp(0.3 * data["x"] - 2)) * (data["g"] > 0)
    large = quiet_glm("y ~ C(g) + x", data, "poisson")
    found = large.anova()
    for term, other in [("x", "C(g)"), ("C(g)", "x")]:
        expected = large.lr_test(quiet_glm(f"y ~ {other}", data, "poisson"))
        assert_allclose(found.loc[term, ["statistic", "pvalue", "df"]], list(expected), rtol=1e-8)


def test_firths_penalty_stays_that_of_the_whole_model():
    result = quiet_glm(
        "low ~ C(race) + lwt", table("MASS::birthwt")[100:160], "binomial", firth=True
    )
    model = result.model

    def loss(params):
        return -model.log_likelihood(params) - np.linalg.slogdet(-model.hessian(params))[1] / 2

    small = optimize.minimize(
        lambda b: loss([b[0], 0, 0, b[1] / 100]), [0, 0], method="Nelder-Mead", tol=1e-9
    )
    expected = 2 * (small.fun - loss(result.params))
    assert_allclose(result.anova().loc["C(race)", ["statistic", "df"]], [expected, 2], rtol=1e-7)


def test_terms_that_the_clusters_cannot_test_are_nan():
    data = table("ChickWeight")
    result = quiet_glm(
        "weight ~ C(Time) + C(Diet)", data, "gaussian", cov_type="cluster", groups=data["Chick"] % 7
    )
    with pytest.warns(gs.DataWarning, match=r"'C\(Time\)' is NaN, because there are more"):
        found = result.anova()
    assert found["pvalue"].isna().tolist() == [True, False]
    assert found.loc["C(Diet)", "pvalue"] == pytest.approx(result.wald_test("C(Diet)").pvalue)
    result = quiet_glm(
        "weight ~ Time + C(Chick)", data, "gaussian", cov_type="cluster", groups="Chick"
    )
    with pytest.warns(gs.DataWarning, match=r"'C\(Chick\)' is NaN, because some"):
        assert result.anova()["pvalue"].isna().tolist() == [False, True]


def test_a_loaded_fit_has_the_tests_that_need_no_rows(tmp_path):
    for case, test in [("linear", None), ("growth", None), ("robust", None), ("quasi", "Wald")]:
        assert_frame_equal(reloaded(fit(case), tmp_path).anova(test), fit(case).anova(test))
    with pytest.raises(ValueError, match="needs the training rows"):
        reloaded(fit("logit"), tmp_path).anova()


def test_models_with_one_term_or_none():
    data = table("MASS::quine")
    assert quiet_glm("Days ~ 1", data, "poisson").anova().shape == (0, 3)
    result = quiet_glm("Days ~ 0 + Age", data, "poisson")
    assert_allclose(result.anova().iloc[0, :2], [result.null_deviance - result.deviance, 4])


@pytest.mark.parametrize(
    ("case", "test", "message"),
    [
        ("robust", "LR", "cannot allow for a robust cov_type"),
        ("robust", "F", "cannot allow for a robust cov_type"),
        ("classes", "F", "needs a dispersion"),
        ("herds", "F", "needs a dispersion"),
        ("logit", "Rao", "test must be one of 'LR', 'F', 'Wald'"),
    ],
)
def test_tests_that_do_not_hold_are_refused(case, test, message):
    with pytest.raises(ValueError, match=message):
        fit(case).anova(test)


def test_a_penalised_fit_is_refused():
    with pytest.raises(ValueError, match="a penalty biases the estimates"):
        quiet_glm(ABSENCES, table("MASS::quine"), "poisson", penalty=0.1).anova()
