"""What a fit with absorbed effects gives: effects, predictions, tests, reports and files."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from gpustat._io import files
from tests.support.panels import panel, quietly


def fit_of(formula, data, family="gaussian", **options):
    return gs.GLM.from_formula(formula, data, family, device="cpu", **options).fit()


@pytest.fixture(scope="module")
def data():
    return panel()


@pytest.fixture(scope="module")
def fits(data):
    formulas = ["count ~ x + kind | year + firm", "count ~ x + kind + C(year) + C(firm)"]
    return [fit_of(formula, data, "poisson", exposure="z", offset="y") for formula in formulas]


def test_the_effects_are_the_coefficients_of_the_dummies(fits):
    fit, dummies = fits
    year, firm = fit.absorbed.values()
    assert (year.index.name, list(year.index)) == ("year", list(range(2001, 2006)))
    by_year, by_firm = (np.r_[0, dummies.params.filter(like=name)] for name in ("year", "firm"))
    np.testing.assert_allclose(year, dummies.params.Intercept + by_year, atol=1e-7)
    np.testing.assert_allclose(firm, by_firm, atol=1e-7)


def test_pairs_are_labelled_by_both_levels(data):
    effects = fit_of("y ~ 1 | region:year", data).absorbed["region:year"]
    expected = data.groupby(["region", "year"]).y.mean()
    assert effects.index.names == ["region", "year"]
    assert effects.index.equals(expected.index)
    np.testing.assert_allclose(effects, expected)


def test_row_results_and_tests_equal_those_with_dummies(fits, data):
    fit, dummies = fits
    for name in ("resid_deviance", "resid_pearson", "resid_response", "resid_working"):
        pd.testing.assert_series_equal(getattr(fit, name), getattr(dummies, name), rtol=1e-6)
    for options in [{}, {"which": "linear"}, {"offset": 0, "exposure": 2}]:
        for new in (None, data[::-7], data[:0]):
            actual, expected = (each.predict(new, **options) for each in fits)
            pd.testing.assert_series_equal(actual, expected, rtol=1e-6)
    for hypothesis in ("kind", "x = 0.1"):
        np.testing.assert_allclose(*(list(each.wald_test(hypothesis)) for each in fits), rtol=1e-6)


def test_likelihood_ratios_count_the_effects(data):
    large, dummies = fit_of("y ~ x | firm + year", data), fit_of("y ~ x + C(firm) + C(year)", data)
    for formula in ("y ~ x", "y ~ x | firm", "y ~ 1 | region + year"):
        small = fit_of(formula, data)
        np.testing.assert_allclose(list(large.lr_test(small)), list(small.lr_test(dummies)))
    with pytest.warns(gs.DataWarning, match="not nested"):
        large.lr_test(fit_of("y ~ x | kind", data))


def test_new_levels(fits, data):
    fit = fits[0]
    new = data[:4].assign(firm=[7, 103, 103, 7], year=[2003, 2003, 1990, 1990])
    with pytest.raises(ValueError, match=r"year has the unknown level 1990 \(first in row 2\)"):
        fit.predict(new)
    assert fit.predict(new, new_levels="nan").isna().tolist() == [True, False, True, True]
    new["kind"] = ["a", "new", "b", "c"]
    assert fit.predict(new, new_levels="nan").isna().all()
    np.testing.assert_allclose(*(each.predict(new, new_levels="reference") for each in fits))
    with pytest.raises(ValueError, match=r"missing value .* row 1, column 'firm'"):
        fit.predict(data[:2].assign(firm=[100, np.nan]), new_levels="nan")
    with pytest.raises(ValueError, match="no column 'firm'"):
        fit.predict(data.drop(columns="firm"))
    with pytest.raises(TypeError, match="numbers in the column 'firm'"):
        fit.predict(data.astype({"firm": str}), new_levels="nan")


def test_a_level_that_was_set_aside_counts_as_new(data):
    data = data.assign(count=data["count"] * (data.firm != 100))
    with quietly():
        fit = fit_of("count ~ x | firm", data, "poisson")
    with pytest.raises(ValueError, match=r"level 100 .* set aside"):
        fit.predict(data)
    np.testing.assert_allclose(
        fit.predict(data, new_levels="nan"), fit.fittedvalues.reindex(data.index)
    )
    first = data.assign(firm=data.firm.replace(100, 103))
    np.testing.assert_allclose(fit.predict(data, new_levels="reference"), fit.predict(first))


def test_levels_of_different_components_have_no_prediction(data):
    data = data.assign(year=data.year + 10 * (data.firm > 130))
    fit = fit_of("y ~ x | firm + year", data)
    assert fit.df_resid == 400 - 1 - (20 + 10 - 2)
    assert "2 connected components" in str(fit.summary())
    new = {"x": 0, "firm": [100, 100, 157], "year": [2002, 2012, 2012]}
    with pytest.warns(gs.DataWarning, match=r"row 1 of new, whose levels .* not connected"):
        assert fit.predict(new).isna().tolist() == [False, True, False]
    np.testing.assert_allclose(
        fit.predict(new | {"year": 0}, new_levels="reference"),
        fit.predict(new | {"year": [2001, 2001, 2011]}),
    )


def test_an_ordinal_fit_measures_its_cutpoints_from_the_first():
    data = panel(firms=10).assign(y=lambda data: np.digitize(data.y, [-0.5, 0.3, 1]))
    fit, dummies = (fit_of(f, data, "ordinal") for f in ("y ~ x | firm", "y ~ x + C(firm)"))
    cutpoints = dummies.params[-3:]
    np.testing.assert_allclose(fit.params[1:], cutpoints - cutpoints.iloc[0], atol=1e-7)
    assert fit.predict(data, which="class").equals(dummies.predict(which="class"))
    assert "first cutpoint is fixed at 0" in str(fit.summary())
    assert len(fit.plot().axes) == 3


def test_the_reports_show_the_factors(data):
    fit = fit_of("y ~ x | firm + year", data)
    within = 1 - fit.deviance / fit_of("y ~ C(firm) + C(year)", data).deviance
    assert fit.rsquared_within == pytest.approx(within)
    text = " ".join(str(fit.summary()).split())
    assert "Absorbed firm 20 levels" in text
    assert f"Within R-squared {within:.4g}" in text
    assert "25 absorbed effects" in repr(fit)
    assert "absorbing firm + year" in repr(fit.model)
    assert fit.plot().axes[3].get_title() == "Absorbed effects"


def test_names_stay_text_in_html(data):
    data = data.assign(**{"<u>": data.firm, "region": "<u>" + data.region})
    with quietly():
        text = fit_of("y ~ x + region | `<u>`", data).summary()._repr_html_()
    assert "<u>" not in text
    assert "Absorbed &lt;u&gt;" in text


def test_a_saved_fit_predicts_and_summarises(data, tmp_path):
    data = data.assign(count=data["count"] * (data.firm != 100))
    with quietly():
        fit = fit_of("count ~ x + log(firm) | firm + kind:I(year // 2)", data, "poisson")
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    assert str(loaded.summary()) == str(fit.summary())
    assert repr(loaded) == repr(fit)
    for name, effects in fit.absorbed.items():
        pd.testing.assert_series_equal(loaded.absorbed[name], effects)
    assert loaded.predict(data, new_levels="nan").equals(fit.predict(data, new_levels="nan"))
    with pytest.raises(ValueError, match="needs the training rows"):
        loaded.predict()


def test_a_file_is_checked_before_its_effects_are_used(data, tmp_path):
    def decade(year):
        return year // 10

    path = tmp_path / "fit"
    gs.GLM.from_formula("y ~ x | decade(firm)", data, device="cpu").fit().save(path)
    with pytest.raises(ValueError, match="trust=True"):
        gs.load(path)
    assert len(gs.load(path, trust=True).predict(data)) == len(data)
    kind, content = files.read(path)
    content["result"]["absorbed"]["factors"]["decade(firm)"]["values"] = np.zeros(2)
    files.write(path, kind, content)
    with pytest.raises(ValueError, match="damaged"):
        gs.load(path, trust=True)


@pytest.mark.parametrize("key", ["component_count", "set_aside_count", "pearson"])
def test_a_file_whose_figures_are_not_numbers_is_refused(fits, tmp_path, key):
    fits[0].save(path := tmp_path / "fit")
    kind, content = files.read(path)
    content["result"]["absorbed"][key] = "<b>"
    files.write(path, kind, content)
    with pytest.raises(ValueError, match="damaged"):
        gs.load(path)


def test_a_file_holds_only_the_levels_that_have_effects(data, tmp_path):
    names = pd.CategoricalDtype([f"firm {number}!" for number in range(100, 200)])
    data = data.assign(count=data["count"] * (data.firm != 100))
    data["firm"] = data.firm.map("firm {}!".format).astype(names)
    with quietly():
        fit_of("count ~ x | firm + firm:kind", data, "poisson").save(tmp_path / "fit")
    text = str(files.read(tmp_path / "fit"))
    assert [f"firm {number}!" in text for number in (100, 101, 103)] == [False, False, True]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))])
def test_a_pickle_keeps_the_rows_and_their_levels(data, duplicate):
    data = data.assign(count=data["count"] * (data.firm != 100))
    with quietly():
        fit = fit_of("count ~ x + kind | firm + year", data, "poisson")
    other = duplicate(fit)
    pd.testing.assert_series_equal(other.resid_pearson, fit.resid_pearson)
    options = {"cov_type": "CRV1", "groups": ["firm", "year"]}
    with quietly():
        pd.testing.assert_series_equal(other.model.fit(**options).bse, fit.model.fit(**options).bse)


def test_a_count_of_effects_that_is_only_a_bound_gives_a_warning():
    rng, n = np.random.default_rng(0), 30_000
    levels = {"a": 9000, "b": 8000, "c": 7000}
    data = pd.DataFrame({name: rng.integers(0, count, n) for name, count in levels.items()})
    with pytest.warns(gs.DataWarning, match=r"a \+ b \+ c are crossed too thinly.*df_resid"):
        fit_of("y ~ 1 | a + b + c", data.assign(y=rng.normal(size=n)))
