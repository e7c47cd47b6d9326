"""Making and fitting models with absorbed effects: formulas, untidy tables and refusals."""

import datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gpustat as gs
from gpustat._glm import null_space
from tests.support.common import run_python
from tests.support.panels import assert_equals_dummies, assert_same_slopes, panel, quietly


def model_of(formula, data, family="gaussian", **options):
    return gs.GLM.from_formula(formula, data, family, device="cpu", **options)


@pytest.mark.parametrize(
    ("formula", "with_dummies", "names"),
    [
        ("y ~ x | firm", "y ~ x + C(firm)", ["firm"]),
        ("y ~ 1 | firm", "y ~ C(firm)", ["firm"]),
        ("y ~ | year + firm + year", "y ~ C(firm) + C(year)", ["year", "firm"]),
        ("y ~ kind - 1 | firm", "y ~ kind + C(firm)", ["firm"]),
        ("y ~ kind * x + bs(z, df=4) | firm", "y ~ kind * x + bs(z, df=4) + C(firm)", ["firm"]),
        ("y ~ x | region:year + kind", "y ~ x + region:C(year) + kind", ["region:year", "kind"]),
        ("y ~ x | region ^ year^kind", "y ~ x + region:C(year):kind", ["region:year:kind"]),
        ("y ~ x | I(year // 2)", "y ~ x + C(year // 2)", ["I(year // 2)"]),
        ("y ~ x:C(year) | C(year)", "y ~ x:C(year) + C(year)", ["C(year)"]),
        ("y ~ year:x | year", "y ~ year:x + C(year)", ["year"]),
        ("y ~ . - region - count | firm + year", "y ~ kind+x+z+C(firm)+C(year)", ["firm", "year"]),
        ("y ~ I((x > 1) | (z < .5)) | firm", "y ~ I((x > 1) | (z < .5)) + C(firm)", ["firm"]),
        ("y ~ x + offset(z) | firm", "y ~ x + offset(z) + C(firm)", ["firm"]),
        ("y ~ x | region + firm", "y ~ x + C(firm)", ["region", "firm"]),
    ],
)
def test_a_formula_equals_its_fit_with_dummies(formula, with_dummies, names):
    data = panel()
    model = model_of(formula, data)
    fit = model.fit()
    assert isinstance(model, gs.GLM)
    assert isinstance(fit, gs.GLMFit)
    assert list(fit.absorbed) == names
    assert "Intercept" not in fit.names
    assert_equals_dummies(fit, model_of(with_dummies, data).fit())
    np.testing.assert_allclose(fit.predict(data), fit.fittedvalues, atol=1e-10)
    assert all(f"Absorbed {name}" in str(fit.summary()) for name in names)


def test_a_zero_after_the_bar_absorbs_nothing():
    fit = model_of("y ~ x | 0", panel()).fit()
    assert fit.names == ["Intercept", "x", "sigma"]
    assert fit.absorbed == {}


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1 | firm)", "Group-level terms"),
        ("y ~ x + (1 | year) | firm", "Group-level terms"),
        ("y ~ x | firm[z]", "varying slopes"),
        ("y ~ x | year + firm[[z]]", "varying slopes"),
        ("y ~ 1 | firm | x ~ z", "Instrumental variables"),
        ("y ~ 1 | x ~ z", "Instrumental variables"),
        ("y ~ x |", "needs one '|'"),
        ("y ~ x || firm", "needs one '|'"),
        ("y ~ x | firm +", "joined by"),
        ("y ~ x | firm - 1", "joined by"),
        ("y ~ x | (firm + year)^2", "cannot be a power"),
        ("y ~ x | .", "must be named"),
        ("y ~ x | firm + offset(z)", "put it before"),
        ("y ~ x | frim", "no column 'frim'"),
        ("y ~ x | poly(z, 2)", "must be one column"),
    ],
)
def test_other_uses_of_the_bar_are_refused(formula, message):
    with pytest.raises(ValueError, match=message.replace("|", r"\|")):
        model_of(formula, panel())


ID_TYPES = {
    "sparse integers": lambda firm: (firm - 130) * 10**15,
    "floats": lambda firm: firm / 7,
    "nullable": lambda firm: firm.astype("Int16"),
    "text": lambda firm: "f" + firm.astype(str),
    "digits": lambda firm: firm.astype(str).astype(object),
    "times": lambda firm: pd.to_datetime(firm, unit="D", utc=True).dt.tz_convert("Europe/Rome"),
    "dates": lambda firm: firm.map(datetime.date.fromordinal).map(lambda d: d.replace(year=2020)),
    "periods": lambda firm: pd.to_datetime(31 * firm, unit="D").dt.to_period("M"),
    "unused categories": lambda firm: firm.astype(pd.CategoricalDtype(range(500))),
}


@pytest.mark.parametrize("kind", ID_TYPES)
def test_any_type_of_column_gives_levels(kind, tmp_path):
    data = panel()
    expected = model_of("y ~ x | firm + kind:year", data).fit(cov_type="CRV1", groups="firm")
    data["firm"] = ID_TYPES[kind](data.firm)
    fit = model_of("y ~ x | firm + kind:year", data).fit(cov_type="CRV1", groups="firm")
    assert_same_slopes(fit, expected)
    np.testing.assert_allclose(fit.absorbed["firm"], expected.absorbed["firm"])
    fit.save(tmp_path / "fit")
    np.testing.assert_allclose(gs.load(tmp_path / "fit").predict(data), expected.fittedvalues)


def test_polars_columns_give_levels():
    data = panel()
    frame = pl.DataFrame({name: column.tolist() for name, column in data.items()})
    frame = frame.with_columns(pl.col("kind").cast(pl.Categorical))
    fit, expected = (model_of("y ~ x | firm + kind:region", d).fit() for d in (frame, data))
    assert_same_slopes(fit, expected)
    np.testing.assert_allclose(fit.predict(frame), expected.fittedvalues)


def test_missing_levels_follow_the_missing_argument():
    data = panel().astype({"firm": "Int64"})
    data.loc[data.index[3], "firm"] = data.loc[data.index[8], "kind"] = None
    with pytest.raises(ValueError, match=r"missing value .* row 3, column 'firm'"):
        model_of("y ~ x | firm + kind:year", data)
    with pytest.warns(gs.DataWarning, match="dropped 2 of 400 rows"):
        fit = model_of("y ~ x | firm + kind:year", data, missing="drop").fit()
    assert_equals_dummies(fit, model_of("y ~ x + C(firm) + kind:C(year)", data.dropna()).fit())


def test_rows_of_zero_weight_need_no_level():
    data = panel().assign(w=lambda data: data.z * (data.firm != 103))
    data.loc[data.index[:2], ["firm", "kind", "w"]] = [np.nan, None, 0]
    options = {"cov_type": "CRV1", "groups": "firm"}
    fit = model_of("count ~ x | firm + kind:year", data, "poisson", weights="w").fit(**options)
    kept = model_of("count ~ x | firm + kind:year", data[data.w > 0], "poisson", weights="w")
    assert_same_slopes(fit, kept.fit(**options))
    assert 103 not in fit.absorbed["firm"].index
    assert fit.nobs == kept.nobs
    assert fit.fittedvalues.isna().equals(data.w == 0)
    assert fit.predict().isna().equals(data.w == 0)


def test_groups_with_no_finite_effect_are_set_aside(device):
    data = panel()
    data.loc[data.firm.isin([103, 109]), "count"] = 0
    data.loc[data.firm == 103, "kind"] = "0"  # the reference level is only in those rows
    data.loc[data.index[0], "x"] = np.nan
    kept = data[~data.firm.isin([103, 109])].dropna()
    with pytest.warns(gs.DataWarning) as caught:
        model = gs.GLM.from_formula(
            "count ~ x + kind | firm + year",
            data,
            "poisson",
            exposure=data.z,
            missing="drop",
            device=device,
        )
    assert f"set aside {399 - len(kept)} of 399 rows" in str(caught[1].message)
    assert "2 levels of firm (103, 109)" in str(caught[1].message)
    dummies = model_of("count ~ x + kind + C(firm) + C(year)", kept, "poisson", exposure="z")
    assert_equals_dummies(model.fit(), dummies.fit())
    groups = data.x.rank() // 10
    expected = dummies.fit(cov_type="cluster", groups=groups[kept.index])
    for given in (groups, groups.to_numpy(), groups[kept.index]):
        assert_same_slopes(model.fit(cov_type="cluster", groups=given), expected)
    assert "set aside" in str(model.fit().summary())


@pytest.mark.parametrize(("column", "value"), [("count", -1), ("x", np.nan), ("z", 0)])
def test_setting_a_group_aside_does_not_hide_an_invalid_row(column, value):
    data = panel()
    data.loc[data.firm == data.firm.iloc[5], "count"] = 0
    data.loc[data.index[5], column] = value
    with pytest.raises(ValueError, match=r"row 5\b"):
        model_of("count ~ x | firm", data, "poisson", exposure="z")


def test_a_model_with_every_group_set_aside_is_refused():
    with pytest.raises(ValueError, match=r"no rows are left .* all failures or all successes"):
        model_of("firm > 120 ~ x | firm", panel(), "binomial")


def test_absorbed_and_aliased_columns_are_named():
    data = panel().assign(size=lambda data: np.sqrt(data.firm) + data.year)
    with pytest.warns(gs.DataWarning) as caught:
        fit = model_of("y ~ size + x + I(2 * x) | firm + year", data).fit(cov_type="HC1")
    aliased, absorbed = (str(warning.message) for warning in caught)
    assert "effects and the other columns together explain 'I(2 * x)'." in aliased
    assert "firm + year absorb 'size'," in absorbed
    assert fit.params.isna().tolist() == fit.bse.isna().tolist() == [True, False, True]
    expected = model_of("y ~ x | firm + year", data).fit(cov_type="HC1")
    assert fit.bse.x == pytest.approx(expected.bse.x)
    assert fit.df_resid == expected.df_resid
    np.testing.assert_allclose(fit.predict(data), expected.fittedvalues)
    with pytest.warns(gs.DataWarning, match="cannot support a prediction for row 0 "):
        fit.predict(data[:1].assign(size=0.0))


def test_separation_by_a_column_is_reported():
    data = panel().assign(rare=lambda data: (data["count"] == 0) & (data.z < 0.2))
    with pytest.warns(gs.SeparationWarning, match="separated by 'rare"):
        assert not model_of("count ~ x + rare | firm", data, "poisson").fit().converged


def test_an_estimate_that_rests_on_one_cluster_has_no_error():
    data = panel().assign(treated=lambda data: (data.firm == 103) * (data.year > 2003) * 1.0)
    with pytest.warns(gs.DataWarning, match="errors of 'treated' are NaN"):
        fit = model_of("y ~ x + treated | firm", data).fit(cov_type="cluster", groups="firm")
    with quietly():
        dummies = model_of("y ~ x + treated + C(firm)", data).fit(cov_type="cluster", groups="firm")
    np.testing.assert_allclose(fit.bse, dummies.bse[["x", "treated"]])


@pytest.mark.parametrize(("rows", "family"), [(400, "poisson"), (20_000, "gaussian")])
def test_the_effects_of_years_do_not_hide_a_single_treated_firm(device, rows, family, monkeypatch):
    if rows > 400:
        monkeypatch.setattr(null_space, "_MAX_QR_WORK", 0)
    data = panel(rows).assign(w=lambda data: data.z > 0.1, once=np.arange(rows) == 5)
    data.loc[data.once, ["w", "count"]] = [True, 3]
    data["treated"] = 1.0 * ((data.firm == 103) & (data.year > 2003))
    data["two"] = 1.0 * (data.firm.isin([106, 112]) & (data.year > 2002))
    formula = "count ~ x + treated + two + once | firm + year"
    model = gs.GLM.from_formula(formula, data, family, weights="w", device=device)
    for options, expected in [({"cov_type": "CRV1", "groups": "firm"}, [1, 3]), ({}, [3])]:
        with pytest.warns(gs.DataWarning, match="robust standard errors of .* are NaN"):
            fit = model.fit(**{"cov_type": "HC1"} | options)
        assert np.flatnonzero(fit.bse.isna()).tolist() == expected


def test_an_exact_fit_has_no_robust_errors():
    with pytest.warns(gs.DataWarning, match="errors of 'x' are NaN"):
        fit = model_of("2 * x ~ x | firm", panel()).fit(cov_type="HC1")
    assert np.isnan(fit.bse.x)


def test_crv1_counts_without_singletons():
    data = panel()
    singletons = data[:30].assign(firm=np.arange(30)).reset_index(drop=True)
    models = [model_of("y ~ x | firm + year", d) for d in (pd.concat([data, singletons]), data)]
    assert models[0].fit().nobs == 430
    for groups in ("firm", "kind", ["firm", "kind"]):
        fit, expected = (model.fit(cov_type="CRV1", groups=groups) for model in models)
        np.testing.assert_allclose(fit.conf_int(), expected.conf_int())


def test_crv1_says_why_it_has_no_errors():
    data = panel().assign(pair=np.arange(400) // 2, twin=lambda data: -data.pair)
    with pytest.warns(gs.DataWarning, match="counts 400 parameters in 400 rows"):
        fit = model_of("y ~ x | pair + twin", data).fit(cov_type="CRV1", groups="kind")
    assert np.isnan(fit.bse.x)
    model = model_of("y ~ x | firm", data.assign(firm=np.maximum(np.arange(400), 5)))
    with pytest.raises(ValueError, match="2 clusters that have more than singletons"):
        model.fit(cov_type="CRV1", groups="firm")


@pytest.mark.parametrize(("family", "text"), [("gaussian", "0 or less"), ("binomial", "failures")])
def test_the_log_link_sets_aside_only_the_low_end(family, text):
    data = panel().assign(y=lambda data: (data.y > 1) * (data.firm != 100) * 1.0)
    with pytest.warns(gs.DataWarning, match=f"are all {text} has no finite effect"):
        model_of("y ~ x | firm", data, family, link="log")


@pytest.mark.parametrize("options", [{"family": "poisson"}, {"family": "tweedie", "power": 1.5}])
def test_separation_by_several_effects_leaves_the_slopes_right(options):
    """Late firms have only zeros in the early years, and early firms have no late years."""
    data = panel().query("firm > 130 or year < 2004")
    is_separated = (data.firm > 130) & (data.year < 2004)
    data = data.assign(count=(data["count"] + 1) * ~is_separated)
    formula, errors = "count ~ x + z | firm + year", {"cov_type": "cluster", "groups": "kind"}
    with pytest.warns(gs.SeparationWarning, match="a combination of the absorbed effects"):
        fit = model_of(formula, data, **options).fit(**errors)
    assert_same_slopes(fit, model_of(formula, data[~is_separated], **options).fit(**errors), 1e-5)
    assert fit.iterations < 30
    with quietly(), pytest.warns(gs.SeparationWarning):
        dummies = model_of("count ~ x + z + C(firm) + C(year)", data, **options).fit(**errors)
    assert_same_slopes(fit, dummies, 1e-5)


def test_a_column_of_clusters_equals_the_absorbed_term_that_it_repeats():
    data = panel()
    model = model_of("y ~ x + z | region:year + firm", data)
    for name, column in [("firm", data.firm), ("region ^ year", data.region + data.year.map(str))]:
        for cov_type in ("cluster", "CRV1"):
            fits = (model.fit(cov_type=cov_type, groups=groups) for groups in (name, column))
            assert_same_slopes(*fits)


@pytest.mark.parametrize("scale", ["pearson", "deviance", 2.5])
def test_the_dispersion_is_that_of_the_fit_with_dummies(scale):
    formulas = ["count ~ x | firm", "count ~ x + C(firm)"]
    assert_equals_dummies(*(model_of(f, panel(), "poisson").fit(scale=scale) for f in formulas))


def test_a_short_binary_panel_warns_of_bias():
    with quietly():
        model = model_of("y > 0.3 ~ x | firm", panel(firms=80), "binomial")
    with pytest.warns(gs.DataWarning, match="incidental-parameter bias"):
        model.fit()
    model_of("y > 0.3 ~ x | firm", panel(firms=10), "binomial").fit()
    model_of("z ~ x | firm", panel(firms=80), "binomial", weights=50).fit(scale="pearson")


def test_what_absorbed_effects_lack_is_refused_by_name():
    data = panel()
    model = model_of("count ~ x | firm", data, "poisson")
    for method in ("value_and_grad", "log_likelihood", "pointwise", "row_score", "hessian"):
        with pytest.raises(ValueError, match=f"{method} is not available with absorbed"):
            getattr(model, method)([0.0])
    refused = {
        "sample": model.sample,
        "penalty": lambda: model.fit(penalty=1),
        "firth": lambda: model.fit(firth=True),
        "HC3": lambda: model.fit(cov_type="HC3"),
        "leverage": lambda: model.fit().leverage,
        "cooks_distance": lambda: model.fit().cooks_distance,
        "interval": lambda: model.fit().predict(data, interval=True),
        "multinomial": lambda: model_of("kind ~ x | firm", data, "multinomial"),
        "distributed": lambda: gs.distributed.GLM.from_formula(
            "y ~ x | firm", dd.from_pandas(data)
        ),
    }
    for name, call in refused.items():
        with pytest.raises(ValueError, match=f"(?=.*absorb).*{name}"):
            call()


def test_single_precision_agrees_with_double(device):
    data, formula = panel(), "count ~ x + kind | firm + year"
    fit = gs.GLM.from_formula(formula, data, "poisson", dtype="single", device=device).fit()
    assert_equals_dummies(fit, model_of(formula, data, "poisson").fit(), rtol=1e-3)


def test_a_device_without_float64_leaves_double_precision_to_the_cpu(opencl_device):
    script = f"""
        data = {{"firm": list("aabb"), "x": [0, 1, 0, 1], "y": [1, 3, 5, 8]}}
        model = gs.GLM.from_formula("y ~ x | firm", data, device={opencl_device.spec!r})
        fit = model.fit()
        print(model.device.spec, fit.device.spec, round(fit.params.x, 12))
    """
    assert run_python(script, GPUSTAT_TEST_NO_FLOAT64=1) == "cpu cpu 2.5"
