"""Profile intervals, against R's confint and against their definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import optimize, stats

import gpustat as gs
from gpustat._glm import profile, refits, storage
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, simulate
from tests.support.reading import BIRTHS, R, fit, numbers, quiet_fit, quiet_glm, reloaded, table

CUTOFF = stats.chi2.ppf(0.95, 1)

CELLS = pd.DataFrame({"g": list("aaabbbcccddd"), "x": [1, 2, 3] * 4})
CELLS["y"] = [1, 2, 3, 0, 0, 0, 4, 2, 6, 1, 0, 2]


def by_refits(result, monkeypatch, **options):
    """Find the intervals without the core's search for many ends at once."""
    profiling = refits.Refitter.profiling
    with monkeypatch.context() as patch:
        patch.setattr(refits.Refitter, "profiling", lambda self, _, rise: profiling(self, (), rise))
        return result.conf_int(method="profile", **options)


def assert_close_bounds(found, expected, tolerance=1e-5):
    """Compare in units of the intervals' widths."""
    found, expected = np.asarray(found), np.asarray(expected)
    widths = np.nan_to_num(np.diff(expected), nan=1, posinf=1)
    assert_allclose(found / widths, expected / widths, rtol=0, atol=tolerance)


def rise_with_offset(result, formula, data, family, column, value, **options):
    """Hold a coefficient by moving its column from the formula to the offset."""
    held = quiet_glm(formula, data, family, {"offset": value * column, **options})
    return held.deviance - result.deviance


@pytest.mark.parametrize("case", R["profile"])
def test_intervals_match_confint(case):
    expected = numbers(R["profile"][case]["bounds"])
    found = fit(case).conf_int(method="profile")[: len(expected)]  # R leaves out the cutpoints
    # lme4 interpolates between few points.
    assert_close_bounds(found, expected, 1e-4 if case in ("growth", "herds") else 1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_both_searches_find_the_same_ends(kind, monkeypatch):
    result = quiet_fit(simulate(kind, 150, row_data=ALL_ROW_DATA).model(device="cpu"))
    found = result.conf_int(0.99, method="profile")
    assert np.isfinite(found).all()
    assert_close_bounds(found, by_refits(result, monkeypatch, level=0.99))


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_every_device_gives_the_same_ends_with_no_refits(kind, device, monkeypatch):
    problem = simulate(kind, 400, row_data=ALL_ROW_DATA)
    expected = problem.model(device="cpu").fit().conf_int(method="profile")
    monkeypatch.delattr(profile, "_complete")
    result = problem.model(device=device).fit()
    tolerance = 1e-6 if result.model.dtype == np.float64 else 1e-3
    assert_close_bounds(result.conf_int(method="profile"), expected, tolerance)


@pytest.mark.parametrize(
    ("case", "name"), [("classes", "High:Cont[T.Low]"), ("ordinal", "Low|Medium")]
)
def test_one_class_or_cutpoint_is_held(case, name):
    result = fit(case)
    at, model = result.names.index(name), result.model
    for bound in result.conf_int(method="profile", names=name).loc[name]:

        def loss(rest, bound=bound):
            value, gradient = model.value_and_grad(np.insert(rest, at, bound))
            return -value, -np.delete(gradient, at)

        held = optimize.minimize(loss, np.delete(result.params.to_numpy(), at), jac=True)
        assert 2 * (result.llf + held.fun) == pytest.approx(CUTOFF, rel=1e-5)


def test_firths_intervals_are_finite_under_separation(monkeypatch):
    result = gs.GLM(np.arange(10.0), [0] * 5 + [1] * 5, "binomial", device="cpu").fit(firth=True)
    model, found = result.model, result.conf_int(method="profile")

    def loss(params):
        return -model.log_likelihood(params) - np.linalg.slogdet(-model.hessian(params))[1] / 2

    for slope in found[1]:
        held = optimize.minimize_scalar(lambda a, b=slope: loss([a, b]), (-5 * slope, -4 * slope))
        assert 2 * (held.fun - loss(result.params)) == pytest.approx(CUTOFF, rel=1e-5)
    assert_close_bounds(by_refits(result, monkeypatch), found)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("origin", [0, 2000])
def test_complete_separation_gives_one_sided_intervals(link, origin):
    data = pd.DataFrame({"x": origin + np.arange(10.0), "z": [1, 3, 2, 5, 4, 2, 6, 1, 3, 3]})
    data["y"] = [0] * 5 + [1] * 5
    result = quiet_glm("y ~ x + z", data, "binomial", {"link": link})
    found = result.conf_int(method="profile")
    assert_array_equal(np.isinf(found), [[True, False], [False, True], [True, True]])
    for formula, column, bound in [
        ("y ~ z", data["x"] - data["x"].mean(), found.loc["x", 0]),
        ("y ~ 0 + x + z", np.ones(10), found.loc["Intercept", 1]),
    ]:
        rise = rise_with_offset(result, formula, data, "binomial", column, bound, link=link)
        assert rise == pytest.approx(CUTOFF, rel=1e-5)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_level_with_no_events_has_an_upper_bound(family, monkeypatch):
    options = {"trials": np.full(12, 8)} if family == "binomial" else {}
    result = quiet_glm("y ~ g + x", CELLS, family, options)
    expected = by_refits(result, monkeypatch)
    lower, upper = expected.loc["g[T.b]"]
    rest = "y ~ I(g == 'c') + I(g == 'd') + x"
    rise = rise_with_offset(result, rest, CELLS, family, CELLS["g"] == "b", upper, **options)
    assert (lower, rise) == (-np.inf, pytest.approx(CUTOFF, rel=1e-5))
    as_reference = quiet_glm("y ~ C(g, contr.treatment('b')) + x", CELLS, family, options)
    assert_allclose(as_reference.conf_int(method="profile").iloc[1], [-upper, np.inf], rtol=1e-5)
    monkeypatch.delattr(profile, "_complete")  # many such levels must not each need refits
    assert_close_bounds(result.conf_int(method="profile"), expected)


def test_a_slope_within_a_level_with_no_events_frees_its_dummy():
    found = quiet_glm("y ~ g * x", CELLS, "poisson").conf_int(method="profile")
    assert_array_equal(found.loc[["g[T.b]", "g[T.b]:x"]], [[-np.inf, np.inf]] * 2)
    expected = quiet_glm("y ~ g * x", CELLS[CELLS["g"] != "b"], "poisson").conf_int(
        method="profile"
    )
    assert_close_bounds(found.loc[expected.index], expected)


def test_a_long_profile_does_not_revive_levels_with_no_events(monkeypatch):
    data = {"g": list("aaaabbbccc"), "y": [0] * 7 + [1, 1, 0]}
    data["x"] = [3.16, 3.13, 3.07, 3.22, 3.22, 3.07, 3.19, 3.15, 3.24, 3.225]
    result = quiet_glm("y ~ g + x", data, "binomial", {"link": "probit"})
    alone = quiet_glm("y ~ x", pd.DataFrame(data)[7:], "binomial", {"link": "probit"})
    expected = alone.conf_int(method="profile", names="x")
    assert_close_bounds(result.conf_int(method="profile", names="x"), expected)
    assert_close_bounds(by_refits(result, monkeypatch, names="x"), expected)


def test_an_interval_keeps_every_mean_possible():
    data = pd.DataFrame({"x": [0, 0, 1, 1, 2, 2], "y": [0, 0, 1, 3, 4, 5]})
    result = quiet_glm("y ~ x", data, "poisson", {"link": "identity"})  # the intercept is 0
    found = result.conf_int(method="profile")
    assert found.loc["Intercept", 0] == pytest.approx(0, abs=1e-6)
    for formula, column, bound in [
        ("y ~ 0 + x", np.ones(6), found.loc["Intercept", 1]),
        *[("y ~ 1", data["x"], slope) for slope in found.loc["x"]],
    ]:
        rise = rise_with_offset(result, formula, data, "poisson", column, bound, link="identity")
        assert rise == pytest.approx(CUTOFF, rel=1e-5)


def test_many_rare_levels_need_no_refits(monkeypatch):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 300, 6000), "x": rng.normal(size=6000)})
    data["y"] = rng.poisson(np.exp(0.3 * data["x"] - 2)) + (data["g"] == 0)
    result = quiet_glm("y ~ C(g) + x", data, "poisson")
    names = ["Intercept", "x", result.params.idxmin(), *result.names[1:4]]
    expected = by_refits(result, monkeypatch, names=names)
    monkeypatch.delattr(profile, "_complete")
    found = result.conf_int(method="profile")
    assert np.isinf(found[0]).sum() == (data.groupby("g")["y"].sum() == 0).sum() > 10
    assert_close_bounds(found.loc[names], expected)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma", "ordinal"])
def test_absorbed_effects_give_the_intervals_of_dummies(family, monkeypatch):
    data = table("MASS::quine").assign(Days=lambda d: d.Days + 1, Block=np.arange(146) % 5)
    data["Days"] = np.minimum(data["Days"] // 8, 3) if family == "ordinal" else data["Days"]
    result = quiet_glm("Days ~ Eth * Sex | Age + Block", data, family)
    names = result.names[:3]
    dummies = quiet_glm("Days ~ Eth * Sex + Age + C(Block)", data, family)
    expected = dummies.conf_int(method="profile", names=names)
    assert_close_bounds(result.conf_int(method="profile").loc[names], expected)
    assert_close_bounds(by_refits(result, monkeypatch, names=names), expected)


def test_an_absorbed_fit_may_be_separated():
    data = CELLS.assign(b=CELLS["g"] == "b", c=CELLS["g"] == "c")
    found = quiet_glm("y ~ b + c | x", data, "poisson").conf_int(method="profile")
    dummies = quiet_glm("y ~ b + c + C(x)", data, "poisson")
    assert_close_bounds(found, dummies.conf_int(method="profile", names=["b", "c"]))


def test_a_mixed_fit_may_be_separated():
    data = table("lme4::cbpp").assign(incidence=lambda d: d.incidence * (d.period != 4))
    options = {"family": "binomial", "trials": "size", "device": "cpu"}
    result = quiet_fit(gs.GLMM("incidence ~ C(period) + (1 | herd)", data, **options))
    lower, upper = result.conf_int(method="profile", names="C(period)[T.4]").iloc[0]
    formula = "incidence ~ I(period == 2) + I(period == 3) + (1 | herd)"
    held = gs.GLMM(formula, data, offset=upper * (data["period"] == 4), **options).fit()
    assert (lower, 2 * (result.llf - held.llf)) == (-np.inf, pytest.approx(CUTOFF, rel=1e-4))
    with pytest.raises(ValueError, match="the outcomes are separated"):
        result.anova("LR")
    formula = "incidence ~ C(period, contr.treatment(4)) + (1 | herd)"
    with pytest.warns(gs.DataWarning, match="separated together"):
        found = quiet_fit(gs.GLMM(formula, data, **options)).conf_int(method="profile")
    assert found.isna().all(axis=None)


def test_a_mixed_models_cutpoints_have_no_profile():
    data = table("MASS::quine").assign(Days=lambda d: np.minimum(d.Days // 8, 2))
    result = gs.GLMM("Days ~ Eth + (1 | Age:Sex)", data, "ordinal", device="cpu").fit()
    with pytest.warns(gs.DataWarning, match="cutpoints cannot be held"):
        found = result.conf_int(method="profile")
    assert found[0].isna().tolist() == [False, True, True]
    assert_close_bounds(found[:1], result.conf_int()[:1], 0.03)


@pytest.mark.filterwarnings("ignore::gpustat.StreamingWarning")
def test_streamed_and_single_rows_give_the_same_results(monkeypatch):
    data, expected = table("MASS::birthwt"), fit("logit")
    monkeypatch.setattr(storage, "_chunk_bytes", 2400)
    for options in ({"memory_limit": 0}, {"dtype": "single"}):
        result = quiet_glm(BIRTHS, data, "binomial", options)
        assert_close_bounds(*(each.conf_int(method="profile") for each in (result, expected)), 1e-4)
        assert_allclose(result.anova(), expected.anova(), rtol=1e-3)


def test_names_choose_the_rows():
    result, names = fit("logit"), ["ht", "C(race)[T.2]", "C(race)[T.3]"]
    for method in ("wald", "profile"):
        found = result.conf_int(method=method, names=["ht", "C(race)", "ht"])
        assert_frame_equal(found, result.conf_int(method=method).loc[names])
    for bad in ("weight", [1], 1):
        with pytest.raises(ValueError, match="names must be terms, or among"):
            result.conf_int(names=bad)


def test_fits_with_no_profile_are_refused(tmp_path):
    ridge = quiet_glm(BIRTHS, table("MASS::birthwt"), "binomial", penalty=0.1)
    for result, message in [
        (fit("robust"), "cannot allow for cov_type='HC1'"),
        (ridge, "a penalty biases the estimates"),
        (reloaded(fit("logit"), tmp_path), "a profile interval needs the training rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.conf_int(method="profile")
    with pytest.raises(ValueError, match="method must be one of 'wald', 'profile'"):
        fit("logit").conf_int(method="bootstrap")
