"""Frames and formulas, going in and coming out."""

import formulaic
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.api import families

import gpustat as gs
from tests.support.glm import policies

pl = pytest.importorskip("polars")

FORMULA = "claims ~ age + zone * urban + C(band)"


def fit_to(data, formula=FORMULA, **options):
    return gs.GLM.from_formula(formula, data, "poisson", exposure="years", **options).fit()


@pytest.mark.parametrize(
    "terms",
    [
        "age + zone",
        "zone * age + C(band)",
        "zone - 1 + I(age**2) + np.log(age)",
        "C(zone, Treatment('south')) + center(age)",
        "bs(age, df=5) + C(zone, Sum)",
        "1",
    ],
)
def test_formulas_match_statsmodels(device, terms):
    data, formula = policies(), f"claims ~ {terms}"
    fit = fit_to(data, formula, device=device)
    expected = smf.glm(formula, data, family=families.Poisson(), exposure=data.years).fit(tol=1e-13)
    assert_allclose(np.sort(fit.params), np.sort(expected.params), rtol=1e-7)
    assert list(fit.params.index) == list(formulaic.model_matrix(terms, data).columns)
    assert fit.fittedvalues.index.equals(data.index)
    # A few rows, with few levels, need the knots and levels of the training data.
    new = data.iloc[[7, 3], ::-1]
    pd.testing.assert_series_equal(fit.predict(new), expected.fittedvalues.iloc[[7, 3]], rtol=1e-7)


FORMS = {
    "nullable": lambda data: data.convert_dtypes(),
    "categorical": lambda data: data.astype({"zone": "category", "band": "category"}),
    "unused levels": lambda data: data.astype(
        {"zone": pd.CategoricalDtype(["central", "east", "north", "south"])}
    ),
    "objects": lambda data: data.astype(object),
    "small integers": lambda data: data.astype({"age": "int8", "claims": "uint8"}),
    "repeated labels": lambda data: data.set_axis([0] * len(data)),
    "dict": lambda data: data.to_dict("list"),
    "records": lambda data: data.to_records(),
    "polars": lambda data: pl.DataFrame(data.to_dict("list")),
    "polars categorical": lambda data: pl.DataFrame(data.to_dict("list")).cast(
        {"zone": pl.Categorical}
    ),
    "gaps elsewhere": lambda data: data.assign(remark=None),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_bits(form):
    data, formula = policies(), FORMULA + " + I(age * age)"
    fit, expected = fit_to(FORMS[form](data), formula), fit_to(data, formula)
    pd.testing.assert_series_equal(fit.params, expected.params, check_exact=True)
    assert np.array_equal(expected.predict(FORMS[form](data)), expected.predict(data))
    assert np.array_equal(fit.predict(data), expected.predict(data))


@pytest.mark.parametrize("form", ["nullable", "categorical", "objects", "polars"])
@pytest.mark.parametrize("column", ["claims", "age", "zone", "urban", "years"])
def test_gaps_are_named_or_dropped(form, column):
    data = policies()
    data.loc[data.index[4], "band"] = 9  # a level that leaves with its row
    holed = data.astype({column: object})
    holed.loc[data.index[4], column] = None
    holed = FORMS[form](holed)
    name = "exposure" if column == "years" else column
    with pytest.raises(ValueError, match=rf"row 4, column '{name}'|{name} has NaN in row 4"):
        fit_to(holed)
    with pytest.warns(gs.DataWarning, match=f"dropped 1 of 400 rows .*{name}'?: row 4"):
        model = gs.GLM.from_formula(FORMULA, holed, "poisson", exposure="years", missing="drop")
    clean = gs.GLM.from_formula(FORMULA, data.drop(data.index[4]), "poisson", exposure="years")
    fit, expected = (m.fit(cov_type="cluster", groups="agent") for m in (model, clean))
    assert np.array_equal([fit.params, fit.bse], [expected.params, expected.bse])
    labels = np.arange(400) if form == "polars" else data.index
    assert list(fit.resid_pearson.index) == list(labels[np.arange(400) != 4])


def test_a_transform_that_makes_nan_names_its_row_and_term():
    data = policies()
    data.loc[data.index[9], "age"] = -1
    with pytest.raises(ValueError, match=r"row 9, column 0 \('np.log\(age\)'\)"):
        fit_to(data, "claims ~ np.log(age)")
    with pytest.warns(gs.DataWarning, match="row 9"):
        assert fit_to(data, "claims ~ np.log(age)", missing="drop").nobs == 399


def test_ways_to_give_an_exposure_agree():
    data = policies()
    expected = fit_to(data, "claims ~ age")
    for formula, options, at_prediction in [
        ("claims ~ age + offset(log(years))", {}, {}),
        ("claims ~ age", {"offset": np.log(data.years)}, {"offset": np.log(data.years)}),
        ("claims ~ age", {"exposure": data.years}, {"exposure": "years"}),
    ]:
        fit = gs.GLM.from_formula(formula, data, "poisson", **options).fit()
        assert_allclose(fit.params, expected.params, rtol=1e-12)
        assert_allclose(fit.predict(data, **at_prediction), expected.fittedvalues, rtol=1e-12)
    rates = expected.fittedvalues / data.years
    assert_allclose(expected.predict(data[["age"]], exposure=1), rates)
    assert_allclose(expected.predict(exposure=1), rates)
    with pytest.raises(ValueError, match="give new a column 'years', or pass exposure="):
        expected.predict(data[["age"]])


def test_ways_to_give_a_binomial_outcome_agree():
    data = policies().assign(n=lambda d: d.claims + d.band, share=lambda d: d.claims / d.n)
    expected = gs.GLM(data[["age"]], data.claims, "binomial", trials=data.n).fit()
    for formula, options in [
        ("claims ~ age", {"trials": "n"}),
        ("cbind(claims, n - claims) ~ age", {}),
        ("share ~ age", {"weights": "n"}),
    ]:
        fit = gs.GLM.from_formula(formula, data, "binomial", **options).fit()
        assert (*fit.params, fit.aic) == (*expected.params, expected.aic)
    with pytest.raises(ValueError, match="y holds proportions"):
        gs.GLM.from_formula("share ~ age", data, "binomial", trials="n")
    words = data.assign(place=np.where(data.urban, "town", "country"))
    with pytest.raises(TypeError, match=r"classes=\[failure, success\]"):
        gs.GLM.from_formula("place ~ age", words, "binomial")
    fit = gs.GLM.from_formula("place ~ age", words, "binomial", classes=["country", "town"]).fit()
    assert fit.params.equals(gs.GLM(data.age, data.urban, "binomial").fit().params)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_classes_keep_their_labels_and_order(family):
    data, levels = policies(), ["low", "mid", "high"]
    data["grade"] = pd.Categorical.from_codes(data.band - 1, levels, ordered=True)
    expected = gs.GLM.from_formula("band ~ age + zone", data, family).fit()
    as_enum = pl.DataFrame(data.to_dict("list")).cast({"grade": pl.Enum(levels)})
    for table, classes in [(data, None), (data.astype({"grade": str}), levels), (as_enum, None)]:
        fit = gs.GLM.from_formula("grade ~ age + zone", table, family, classes=classes).fit()
        assert np.array_equal(fit.params, expected.params)
        probabilities = fit.predict(data)
        assert list(probabilities.columns) == levels
        assert fit.predict(data, which="class").tolist() == probabilities.idxmax(axis=1).tolist()
    assert fit.names[-1] == ("mid|high" if family == "ordinal" else "high:zone[T.south]")
    if family == "multinomial":
        assert gs.GLM(data.age, data.grade.astype(str), family).classes == sorted(levels)


def test_formulas_see_the_callers_names_and_odd_columns():
    data = policies().rename(columns={"age": "age (years)"})
    limit, extra = 40, np.arange(400.0)

    def over(values, edge):
        return np.maximum(values - edge, 0)

    model = gs.GLM.from_formula("claims ~ over(`age (years)`, limit) + extra", data, "poisson")
    X = np.column_stack([over(data["age (years)"], limit), extra])
    assert np.array_equal(model.fit().params, gs.GLM(X, data.claims, "poisson").fit().params)
    everything = fit_to(data[["claims", "years", "band", "age (years)"]], "claims ~ .")
    assert everything.names == ["Intercept", "band", "age (years)"]


def test_a_term_is_tested_whole():
    fit = fit_to(policies())
    assert fit.wald_test("zone") == fit.wald_test("zone[T.north] = 0, zone[T.south] = 0")
    assert fit.wald_test(["zone:urban", "C( band )"]).df == 4


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("claims ~ agee", "data has no column 'agee'; it has"),
        ("claims ~ log(agee)", "no column 'agee'"),
        ("claims ~ age +* zone", "formula"),
        ("age + zone", "outcome ~ terms"),
        ("claims ~ age + (1 | zone)", "Group-level terms"),
        ("cbind(claims, age) ~ zone", "must be one column"),
        ("claims ~ spline(age)", "spline"),
        ("claims ~ I(age^2)", r"a power is written \*\*"),
        ("claims ~ C(class)", "backticks"),
        ("C(band, levels=[3, 2, 1]) ~ age", "classes="),
    ],
)
def test_bad_formulas(formula, message):
    with pytest.raises(ValueError, match=message):
        fit_to(policies(), formula)


def test_new_tables_are_matched_by_name():
    data = policies()
    fit = gs.GLM(data[["age", "urban", "band"]], data.claims, "poisson").fit()
    assert_allclose(fit.predict(data.iloc[:, ::-1]), fit.fittedvalues, rtol=1e-13)
    assert_allclose(fit.predict(data.iloc[5]), fit.fittedvalues.iloc[5], rtol=1e-13)
    assert fit.predict(data[:0]).empty
    with pytest.raises(ValueError, match="new has no column 'band'"):
        fit.predict(data[["age", "urban"]])
    with pytest.raises(ValueError, match="row 1, column 'age'"):
        fit.predict({"age": [3, None], "urban": [0, 1], "band": [1, 1]})
    with pytest.raises(ValueError, match="different pandas index"):
        gs.GLM(data[["age"]], data.claims[::-1], "poisson")


def test_an_array_makes_a_model_on_its_device(device):
    data = policies()
    X = data[["age", "band"]].to_numpy(float)
    model = gs.asarray(X, device=device).glm(data.claims, "poisson", exposure=data.years)
    assert model.device == device
    assert_allclose(model.fit().params, fit_to(data, "claims ~ age + band").params, rtol=1e-9)


@pytest.mark.parametrize("term", ["C(urban)", "I(~urban)", "C(flag)", "flag", "C(urban * 1)"])
@pytest.mark.parametrize("dtype", [bool, int, float, object, "boolean", "category"])
def test_new_flags_may_be_of_any_type(term, dtype):
    data = policies().assign(flag=lambda d: d.urban * 1)
    fit = fit_to(data, f"claims ~ {term}")
    assert_allclose(fit.predict(data.astype({"urban": dtype, "flag": dtype})), fit.fittedvalues)


def test_new_values_of_the_wrong_kind_are_refused():
    data = policies()
    fit = fit_to(data, "claims ~ I(band == 2) + urban")
    with pytest.raises(TypeError, match="numbers in the column 'band', but row 0 has '2'"):
        fit.predict({"band": "2", "urban": [True, False], "years": 1})
    with pytest.raises(ValueError, match="urban has the unknown level 2"):
        fit.predict({"band": 2, "urban": [1, 2], "years": 1})


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32"])
def test_arithmetic_is_in_float64(dtype):
    data = policies().assign(value=lambda d: d.age * 100_000, other=lambda d: d.band * 10**15)
    formula = "claims ~ value + I(value**3) + I(value**-1) + value:other + C(band)"
    fit = fit_to(data.astype({"value": dtype}), formula)
    assert fit.params.equals(fit_to(data.astype({"value": "f8", "other": "f8"}), formula).params)
    assert "C(band)[T.2]" in fit.names


def test_a_categorical_keeps_its_categories_in_expressions():
    data = policies()
    levels = ["none", "unused", "mild", "bad"]
    data["grade"] = pd.Categorical.from_codes(data.band.replace(1, 0), levels, ordered=True)
    fit = fit_to(data, "claims ~ I(grade.cat.codes) + I(grade >= 'mild'):age")
    expected = fit_to(data, "claims ~ I(band * (band > 1)) + I(band > 1):age")
    new = data[data.band == 3].astype({"grade": str})
    assert_allclose(fit.predict(new), expected.fittedvalues[new.index])
    for term in ("C(grade.copy())", f"C(grade, levels={levels[:1] + levels[2:]})"):
        with pytest.raises(ValueError, match="unknown level 'unused'"):
            fit_to(data, f"claims ~ {term}").predict(new.assign(grade="unused"))


def test_a_level_that_a_term_leaves_missing():
    formula = "claims ~ pd.cut(age, [30, 50, 60, 200, 300])"
    data = policies()
    with pytest.raises(ValueError, match=f"NaN in row {np.argmax(data.age <= 30)},"):
        gs.GLM.from_formula(formula, data)
    with pytest.warns(gs.DataWarning, match="dropped"):
        fit = gs.GLM.from_formula(formula, data, missing="drop").fit()
    assert (fit.nobs, len(fit.params)) == ((data.age > 30).sum(), 3)


def test_the_callers_rows_are_never_taken_for_constants(tmp_path):
    data = policies(4000)
    listed, matrix, edges = data.age.tolist(), data[["age", "band"]].to_numpy(), [30, 50]
    fit = gs.GLM.from_formula("claims ~ log(listed) + C(np.digitize(age, edges))", data).fit()
    edges[0] = 0
    assert_allclose(fit.predict(data.assign(listed=listed)), fit.fittedvalues)
    with pytest.raises(ValueError, match="no column 'listed'"):
        fit.predict(data)
    gs.GLM.from_formula("claims ~ I(matrix)", data).fit().save(tmp_path / "fit")
    assert (tmp_path / "fit").stat().st_size < matrix.nbytes / 10
    with pytest.raises(ValueError, match="'matrix', which holds the training rows"):
        gs.load(tmp_path / "fit").predict(data)


def test_an_offset_argument_replaces_the_formulas():
    data = policies().assign(offset=lambda d: np.log(d.years))
    fit = gs.GLM.from_formula("claims ~ sqrt(age) + offset(offset)", data, "poisson").fit()
    assert_allclose(fit.predict(data), fit.fittedvalues)
    for new in (None, data):
        assert_allclose(fit.predict(new, offset=0), fit.fittedvalues / data.years)


@pytest.mark.parametrize("term", ["day", "wait", "np.where(age > 50, 'old', 'young')"])
def test_terms_that_are_not_numbers_need_c(term):
    data = policies()
    data["wait"] = pd.to_timedelta(data.band, "D")
    data["day"] = pd.Timestamp("2020-01-01") + data.wait
    with pytest.raises(TypeError, match=r"or write C\("):
        fit_to(data, f"claims ~ {term}")
    fit = fit_to(data, f"claims ~ C({term})")
    assert_allclose(fit.predict(data.assign(day=data.day.dt.date)), fit.fittedvalues)


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("age", lambda age: "n/a" if age == 40 else age, "numbers as text, such as 'n/a'"),
        ("age", lambda age: f"{age},5", r"numbers as text, such as '\d+,5'"),
        ("zone", lambda zone: "South " if zone == "east" else zone, "differ only in spaces, case"),
    ],
)
def test_untidy_text_gives_a_warning(column, change, message):
    data = policies()
    data[column] = data[column].map(change)
    with pytest.warns(gs.DataWarning, match=message):
        gs.GLM.from_formula(f"claims ~ {column}", data)
    assert gs.GLM.from_formula(f"claims ~ C({column})", data).nobs == 400


def test_group_level_terms_are_named():
    with pytest.raises(ValueError, match=r"\(1 \| g\), are not supported") as caught:
        gs.GLM.from_formula("claims ~ age + (1 | zone)", policies(), "poisson")
    assert "\x1b" not in str(caught.value)


def test_an_ordinal_outcome_that_is_text_needs_an_order():
    order = ["low", "medium", "high"]
    data = pd.DataFrame({"x": np.arange(9.0), "y": order * 3})
    for y in (data.y, data.y.astype("category"), ["1", "2", "10"] * 3):
        with pytest.raises(ValueError, match=r"needs an order, and text has none.*classes="):
            gs.GLM.from_formula("y ~ x", data.assign(y=y), "ordinal")
        with pytest.raises(ValueError, match="needs an order"):
            gs.GLM(data.x, y, "ordinal")
    assert gs.GLM(data.x, data.y, "ordinal", classes=order).classes == order
    assert gs.GLM(data.x, pd.Categorical(data.y, order, ordered=True), "ordinal").classes == order
