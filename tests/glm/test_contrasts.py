"""Contrasts and exponentiated summaries, of fits and of posteriors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from statsmodels.api import families

import gpustat as gs
from tests.support.reading import BIRTHS, CASES, R, fit, numbers, quiet_glm, reloaded, table

COLUMNS = ["estimate", "se", "lower", "upper", "pvalue"]
NO_EVENTS = pd.DataFrame({"g": list("aaabbbcccddd"), "y": [0, 0, 0, 1, 2, 3, 4, 2, 6, 1, 0, 2]})


def pairs(*levels):
    """Write emmeans' "revpairwise" contrasts. Each level is an expression."""
    return [f"{b} - ({a})" for k, b in enumerate(levels) for a in levels[:k]]


def dummies(template, levels):
    return ["0", *(template.format(level) for level in levels)]


@pytest.mark.parametrize(
    ("case", "contrasts"),
    [
        ("claims", pairs(*dummies("C(District)[T.{}]", "234"))),
        ("robust", pairs(*dummies("C(race)[T.{0}] + C(race)[T.{0}]:smoke", "23"))),
        ("linear", pairs(*dummies("C(cyl)[T.{}]:wt", "68"))),
        ("growth", pairs(*dummies("C(Diet)[T.{0}] + 10 * Time:C(Diet)[T.{0}]", "234"))),
    ],
)
def test_contrasts_match_emmeans(case, contrasts):
    found = fit(case).contrast(contrasts, exponentiate=case == "claims")
    assert list(found.columns) == COLUMNS
    assert list(found.index) == contrasts
    assert_allclose(found, numbers(R["contrast"][case]), rtol=1e-4 if case == "growth" else 1e-6)


def test_names_may_be_spelled_as_in_the_formula():
    data = NO_EVENTS.assign(x=range(12))
    result = quiet_glm('y ~ I(x**2) + C(g,Treatment("b"))', data, "gaussian", {})
    found = result.contrast('2*I(x**2) - C(g,Treatment( "b" ))[T.c]')
    assert found.index.tolist() == ["2*I(x ** 2) - C(g, Treatment('b'))[T.c]"]
    assert_allclose(found.estimate, result.params @ [0, 2, 0, -1, 0])


def test_an_empty_cell_is_not_estimable_as_in_emmeans(tmp_path):
    contrasts = ["Lrn[T.SL]", *(f"Lrn[T.SL] + Age[T.F{k}]:Lrn[T.SL]" for k in "123")]
    for result in (fit("quasi"), reloaded(fit("quasi"), tmp_path)):
        with pytest.warns(gs.DataWarning, match=r"F3.*is not estimable"):
            found = result.contrast(contrasts)
        expected = numbers(R["contrast"]["quasi"])
        assert_allclose(found[["estimate", "se"]], expected[:, :2], rtol=1e-6)
        assert found.iloc[3].isna().all()


@pytest.mark.parametrize("dtype", ["double", "single"])
@pytest.mark.parametrize("family", ["poisson", "ordinal", "multinomial"])
def test_estimable_contrasts_do_not_depend_on_which_column_is_aliased(family, dtype):
    data = table("MASS::birthwt").assign(total=lambda d: d.age + 2 * d.lwt + 1000)
    data["y"] = np.minimum(data["ftv"], 2)
    aliased, full = (
        quiet_glm(f"y ~ smoke + {terms}", data, family, {"dtype": dtype})
        for terms in ("age + lwt + total", "age + lwt")
    )
    prefix = "2:" * (family == "multinomial")
    estimable = [f"{prefix}smoke", f"{prefix}age + {prefix}total"]
    expected = full.contrast([f"{prefix}smoke", f"{prefix}age"])
    assert_allclose(aliased.contrast(estimable), expected, rtol=1e-8 if dtype == "double" else 1e-3)
    constant = "0|1" if family == "ordinal" else f"{prefix}Intercept"
    with pytest.warns(gs.DataWarning, match="not estimable"):
        assert aliased.contrast([f"{prefix}age", constant]).isna().all(axis=None)


def test_absorbed_contrasts_are_those_of_dummies():
    data = table("MASS::birthwt").assign(white=lambda d: 1.0 * (d.race == 1))
    absorbed = quiet_glm("bwt ~ age + smoke + white | race", data, "gaussian", cov_type="HC1")
    plain = quiet_glm("bwt ~ age + smoke + C(race)", data, "gaussian", cov_type="HC1")
    assert_frame_equal(absorbed.contrast("age - smoke"), plain.contrast("age - smoke"))
    with pytest.warns(gs.DataWarning, match="not estimable"):
        assert absorbed.contrast("white").isna().all(axis=None)


def test_contrasts_match_statsmodels():
    options = {"family": families.Binomial()}
    peer = smf.glm(BIRTHS, table("MASS::birthwt"), **options).fit(tol=1e-13)
    text = "age - 2 * lwt = 0.01, smoke = ht"
    expected, found = peer.t_test(text), fit("logit").contrast(text, level=0.9)
    assert list(found.index) == text.split(", ")
    columns = [expected.effect, expected.sd, *expected.conf_int(0.1).T, expected.pvalue]
    assert_allclose(found, np.transpose(columns), rtol=1e-6)


def test_every_form_gives_the_same_contrast():
    result, weights = fit("logit"), {"age": 1, "lwt": -2.0}
    row = np.array([weights.get(name, 0) for name in result.params.index])
    expected = result.contrast("age - 2 * lwt")
    labelled = {
        "age - 2 * lwt": [weights, [weights], pd.Series(weights)],
        "d": [{"d": "age - 2*lwt"}, {"d": weights}, {"d": row}, pd.DataFrame(weights, ["d"])],
        0: [row, [row], (row, 0), pd.Series(row, result.params.index)[::-1]],
    }
    for label, forms in labelled.items():
        for form in forms:
            assert_frame_equal(
                result.contrast(form), expected.set_axis([label]), check_index_type=False
            )
    assert result.wald_test(weights).pvalue == pytest.approx(expected["pvalue"].item())
    shifted = result.contrast("age - 2 * lwt + 1")
    assert shifted["estimate"].item() == pytest.approx(expected["estimate"].item() + 1)


@pytest.mark.parametrize("case", ["logit", "quasi", "classes", "growth", "herds"])
def test_a_term_gives_the_rows_of_the_summary(case):
    result = fit(case)
    term = result.anova("Wald").index[-1]
    found = result.contrast(term, level=0.8)
    assert len(found) == result.wald_test(term).df
    expected = result.summary(0.8).table.loc[found.index]
    assert_allclose(found, expected.iloc[:, [0, 1, -2, -1, -3]], rtol=1e-10)


def test_names_stay_whole_in_labels():
    data = {"a, b = c": [0, 1, 2, 3, 5], "x  y": [1, 0, 0, 1, 1]}
    result = gs.GLM(pd.DataFrame(data), [1, 3, 4, 8, 9]).fit()
    found = result.contrast("a, b = c - x  y, 2 * x  y")
    assert list(found.index) == ["a, b = c - x  y", "2 * x  y"]
    assert_allclose(found["estimate"], [[0, 1, -1], [0, 0, 2]] @ result.params.to_numpy())


@pytest.mark.parametrize(
    ("contrast", "error", "message"),
    [
        ("age * lwt", ValueError, "the contrast 'age . lwt' is not a name"),
        ("_p99_", ValueError, "is not a name"),
        ("age - age", ValueError, "must involve a parameter"),
        ({}, ValueError, "must involve a parameter"),
        ({"weight": 1}, ValueError, "names 'weight', not one of"),
        ({"age": np.nan}, ValueError, "the weight of 'age'"),
        ("1e999 * age", ValueError, "NaN or an infinity"),
        ([1, 2], ValueError, "a matrix with 9 columns"),
        ([object()] * 9, TypeError, "the contrast"),
    ],
)
def test_bad_contrasts_are_refused(contrast, error, message):
    with pytest.raises(error, match=message):
        fit("logit").contrast(contrast)


def test_a_reference_level_with_no_events_spoils_no_other_difference():
    result = quiet_glm("y ~ g", NO_EVENTS, "poisson")
    expected = quiet_glm("y ~ g", NO_EVENTS[3:], "poisson").contrast("g[T.c]")
    assert_allclose(result.contrast("g[T.c] - g[T.b]"), expected, rtol=1e-6)
    assert result.summary(exponentiate=True).table["97.5%"].iloc[1] == np.inf


def test_errors_that_a_fit_lacks_are_nan():
    data = table("MASS::birthwt")
    lasso = quiet_glm(BIRTHS, data, "binomial", penalty=0.01, l1_ratio=1)
    found = lasso.contrast("age - lwt").iloc[0]
    assert found["estimate"] == pytest.approx(lasso.params["age"] - lasso.params["lwt"])
    assert found[1:].isna().all()
    result = quiet_glm("bwt ~ age + C(ftv)", data, "gaussian", cov_type="HC1")  # one row has 6
    with pytest.warns(gs.DataWarning, match="1 of the estimates are NaN"):
        assert result.contrast("age, C(ftv)[T.6]")["se"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("case", "heading"),
    [
        ("logit", "odds ratio"),
        ("cloglog", "hazard ratio"),
        ("negbin", "rate ratio"),
        ("gamma", "mean ratio"),
        ("ordinal", "odds ratio"),
        ("classes", "odds ratio"),
        ("herds", "odds ratio"),
    ],
)
def test_a_summary_is_exponentiated(case, heading):
    plain, summary = fit(case).summary(0.9), fit(case).summary(0.9, exponentiate=True)
    found, logs = summary.table, plain.table
    assert list(found.columns) == [heading, *logs.columns[1:]]
    assert_array_equal(found[[heading, "5%", "95%"]], np.exp(logs[["coef", "5%", "95%"]]))
    assert_array_equal(found["std err"], found[heading] * logs["std err"])
    assert_frame_equal(found.iloc[:, 2:4], logs.iloc[:, 2:4])
    for name, other in plain.other_tables.items():
        assert_frame_equal(summary.other_tables[name], other)
    assert "tests are of a ratio of 1" in str(summary)


def test_a_logarithm_as_the_outcome_gives_ratios_of_geometric_means(tmp_path):
    data = table("MASS::birthwt")
    means = np.exp(np.log(data["bwt"]).groupby(data["smoke"]).mean())
    for outcome in ("np.log(bwt)", "log(`bwt`)"):
        result = reloaded(quiet_glm(f"{outcome} ~ smoke", data, "gaussian"), tmp_path)
        found = result.summary(exponentiate=True).table["geometric mean ratio"]
        assert_allclose(found, [means[0], means[1] / means[0]])
    for outcome in ("log(bwt, 2)", "np.log10(bwt)", "I(2 * log(bwt))"):
        with pytest.raises(ValueError, match="no meaning with the identity link"):
            quiet_glm(f"{outcome} ~ smoke", data, "gaussian").summary(exponentiate=True)


def test_a_link_with_no_ratios_is_refused():
    data = table("MASS::birthwt")
    assert (
        "risk ratio"
        in quiet_glm("low ~ smoke", data, "binomial", {"link": "log"})
        .summary(exponentiate=True)
        .table
    )
    probit = quiet_glm("low ~ smoke", data, "binomial", {"link": "probit"})
    for result, link in [
        (probit, "probit"),
        (fit("linear"), "identity"),
        (fit("growth"), "identity"),
    ]:
        with pytest.raises(ValueError, match=f"no meaning with the {link} link"):
            result.summary(exponentiate=True)
        with pytest.raises(ValueError, match=f"no meaning with the {link} link"):
            result.contrast("Intercept", exponentiate=True)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
@pytest.mark.parametrize("case", ["gamma", "herds"])
def test_a_posterior_is_read_from_its_draws(case, tmp_path):
    result = fit(case)
    model = CASES[case][0]()
    posterior = reloaded(model.sample(100, tune=100, chains=2, seed=1, progress=False), tmp_path)
    draws = pd.DataFrame(posterior.draws.reshape(200, -1), columns=posterior.names)
    coefs, (a, b), last = result.params.index, result.params.index[1:3], posterior.names[-1]

    summary, logs = posterior.summary(exponentiate=True), posterior.summary()
    ratios = np.exp(draws[coefs])
    assert_allclose(
        summary.loc[coefs, ["mean", "sd", "50%"]], ratios.agg(["mean", "std", "median"]).T
    )
    assert_array_equal(summary.loc[last], logs.loc[last])
    assert_array_equal(summary["r_hat"], logs["r_hat"])
    assert f"Not exponentiated: {last!r}" in repr(summary)

    for exponentiate in (False, True):
        values = draws[a] - draws[b]
        pvalue = 2 * min((values < 0.1).mean(), (values > 0.1).mean())
        values = np.exp(values) if exponentiate else values
        found = posterior.contrast(f"{a} - {b} = 0.1", level=0.8, exponentiate=exponentiate)
        assert_allclose(
            found.iloc[0], [values.mean(), values.std(), *values.quantile([0.1, 0.9]), pvalue]
        )
    assert_allclose(posterior.conf_int(), logs[["2.5%", "97.5%"]])
    assert posterior.contrast(last)["estimate"].item() == pytest.approx(draws[last].mean())
    with pytest.raises(ValueError, match="exponentiate is for coefficients"):
        posterior.contrast(last, exponentiate=True)
    with pytest.raises(ValueError, match="is for the result of fit"):
        posterior.conf_int(method="profile")
    with pytest.raises(ValueError, match="a posterior has no tests of terms"):
        posterior.anova()
