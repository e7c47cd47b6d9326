"""Effects and means of absorbed fits, and of mixed fits and posteriors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.marginal import assert_same, make_table

TABLE = make_table(600).assign(region=lambda t: t.firm // 3, repeats=lambda t: t.repeats + 1)
COVARIANCES = [{}, {"cov_type": "HC1"}, {"cov_type": "cluster", "groups": "cluster"}]


@pytest.mark.parametrize(
    ("outcome", "family", "options"),
    [
        ("normal", "gaussian", {"weights": "years"}),
        ("count", "poisson", {"exposure": "years"}),
        ("count", "negative_binomial", {}),
        ("binary", "binomial", {"link": "probit", "freq_weights": "repeats"}),
        ("amount", "gamma", {"link": "inverse"}),
        ("grade", "ordinal", {}),
    ],
)
def test_an_absorbed_fit_equals_the_fit_with_dummies(outcome, family, options):
    models = [
        gs.GLM.from_formula(f"{outcome} ~ x * sex + zone {factors}", TABLE, family, **options)
        for factors in ("| firm + year + region", "+ C(firm) + C(year)")
    ]
    for covariance in COVARIANCES:
        absorbed, dummies = (model.fit(**covariance) for model in models)
        expected = dummies.marginal_effects(variables=["x", "sex", "zone"])
        assert_same(absorbed.marginal_effects(), expected, 1e-6)
        for arguments in {"by": "year"}, {"new": TABLE[:50], "weights": 1}:
            means = (fit.marginal_means("zone", **arguments) for fit in (absorbed, dummies))
            assert_same(*means, 1e-6)


def test_clusters_in_two_ways():
    data, options = TABLE.assign(half=TABLE.firm % 2), {"groups": ["cluster", "code"]}
    absorbed, dummies = (
        gs.GLM.from_formula(f"count ~ x {sign} C(half)", data, "poisson").fit(
            cov_type="cluster", **options
        )
        for sign in "|+"
    )
    assert_same(absorbed.marginal_means("x"), dummies.marginal_means("x"), 1e-6)


def test_effects_within_clusters_have_the_errors_of_their_rows():
    model = gs.GLM.from_formula("normal ~ x | firm", TABLE)
    fits = model.fit(cov_type="CRV1", groups="firm"), model.fit(cov_type="HC1")
    assert_same(*(fit.marginal_means() for fit in fits))


def test_a_loaded_absorbed_fit_has_errors_only_where_the_effects_cancel(tmp_path):
    fit = gs.GLM.from_formula("normal ~ x | firm", TABLE).fit()
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    assert_same(loaded.marginal_effects(new=TABLE), fit.marginal_effects())
    with pytest.warns(gs.DataWarning, match="need the training rows"):
        means = loaded.marginal_means({"x": 1}, new=TABLE)
    assert_allclose(means.estimate, fit.marginal_means({"x": 1}).estimate)
    assert means.se.isna().all()
    with pytest.raises(ValueError, match="Pass by='firm'"):
        fit.marginal_means("firm")
    with pytest.raises(ValueError, match=r"unknown level 99 .* leave those rows out of new"):
        fit.marginal_effects(new=TABLE.assign(firm=99))


def test_an_absorbed_factor_is_not_moved_in_the_terms_that_read_it():
    fit = gs.GLM.from_formula("normal ~ x:C(year) | firm + year", TABLE).fit()
    assert fit.marginal_effects().index.tolist() == ["x"]
    assert_allclose(fit.marginal_effects("year").estimate, fit.params)
    for name in "year", "C(year)":
        with pytest.raises(ValueError, match="Pass by='year'"):
            fit.marginal_means(name)


def test_an_aliased_year_is_blamed_only_for_the_variables_that_it_explains():
    data = TABLE.assign(tenure=TABLE.year + TABLE.firm**2)
    with pytest.warns(gs.DataWarning, match="rank deficient"):
        fit = gs.GLM.from_formula("normal ~ tenure + x * sex + C(year) | firm", data).fit()
    with pytest.warns(gs.DataWarning, match="estimates for 'tenure' depend on the aliased"):
        fit.marginal_effects(variables=["tenure", "x", "sex"])


def average_slope(result, **options):
    above, below = (result.predict(TABLE.assign(x=TABLE.x + h), **options) for h in (1e-5, -1e-5))
    return np.mean(np.asarray(above - below), axis=-1) / 2e-5


@pytest.mark.parametrize(
    "formula",
    ["count ~ x + zone + (1 + x | firm) + (1 | year)", "count ~ s(x, k=5) + zone + rw2(age)"],
)
@pytest.mark.parametrize("random_effects", [True, False])
def test_a_mixed_fit_averages_its_predictions(formula, random_effects):
    fit, options = gs.GLMM(formula, TABLE, "poisson").fit(), {"random_effects": random_effects}
    effects = fit.marginal_effects(**options)
    assert sorted(effects.index) == ["x", "zone[T.b]", "zone[T.c]", "zone[T.d]"]
    assert_allclose(effects.estimate["x"], average_slope(fit, **options), 1e-7)
    means = fit.marginal_means({"x": 0.5, "zone": "c"}, **options)
    assert_allclose(means.estimate, fit.predict(TABLE.assign(x=0.5, zone="c"), **options).mean())
    assert_same(fit.marginal_effects(new=TABLE, **options), effects)


def test_smooths_and_single_levels_have_the_errors_of_predictions(tmp_path):
    data = TABLE.assign(normal=TABLE.normal + np.sin(2 * TABLE.x))
    gs.GLMM("normal ~ s(x) + C(code) + (1 + age | firm)", data).fit().save(tmp_path / "fit")
    fit, row = gs.load(tmp_path / "fit"), data[:1].assign(x=0.4)
    for options in {"random_effects": False}, {"by": "firm"}:
        means = fit.marginal_means({"x": 0.4}, new=data[:1], **options)
        expected = fit.predict(row, interval=True, random_effects="by" in options)
        assert_allclose(means[["estimate", "lower", "upper"]], expected, 1e-6)


def test_variables_that_a_mixed_fit_has_no_error_or_slope_for():
    data = TABLE.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE.age, "D"))
    fit = gs.GLMM("normal ~ zone + s(day, k=4) + (1 + x | firm)", data).fit()
    with pytest.warns(gs.DataWarning) as caught:
        effects = fit.marginal_effects()
    assert ["'day' has no slope" in str(w.message) for w in caught] == [True, False]
    assert effects.se.isna().to_dict() == {f"zone[T.{z}]": False for z in "bcd"} | {"x": True}
    assert len(fit.marginal_means("day")) == 5
    with pytest.raises(ValueError, match="unknown level 99"):
        fit.marginal_means("zone", new=data.assign(firm=99))


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_mixed_posterior_uses_the_effects_of_each_draw():
    model = gs.GLMM("count ~ s(x, k=4) + zone + (1 + x | firm)", TABLE, "poisson")
    posterior = model.sample(20, tune=30, chains=2, seed=1, progress=False, effect_memory=5000)
    assert posterior.thin > 1
    for options in {}, {"thin": 2 * posterior.thin, "random_effects": False}:
        slopes = average_slope(posterior, **options)
        expected = {"estimate": [slopes.mean()], "se": [slopes.std(ddof=1)]}
        assert_same(posterior.marginal_effects(variables="x", **options), expected, 1e-6)
