"""Effects and means of untidy tables, of fits that have problems, and with bad arguments."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.marginal import assert_same, make_table

TABLE = make_table()
FORMULA = "binary ~ bs(x, df=4) + log(size) * sex + zone + age + flag"


def fit_of(formula=FORMULA, data=TABLE, family="binomial", **options):
    return gs.GLM.from_formula(formula, data, family, **options).fit()


@pytest.fixture(scope="module")
def fit():
    return fit_of()


@pytest.fixture(scope="module")
def expected(fit):
    return fit.marginal_effects(["zone", "flag"])


def test_the_form_of_the_table_changes_nothing(expected):
    shuffled = TABLE.sample(frac=1, random_state=0).rename(index=str)
    types = {"age": "Int16", "flag": "boolean", "sex": "string"}
    zones = pd.Categorical(TABLE.zone, [*"abcd", "unused"])
    for data in (
        shuffled,
        TABLE.astype(types).assign(zone=zones),
        pl.DataFrame(TABLE.to_dict("list")),
    ):
        actual = fit_of(data=data).marginal_effects(["zone", "flag"])
        assert actual.index.tolist() == expected.index.tolist()
        assert_same(actual, expected, 1e-7)


def test_later_changes_to_the_table_change_nothing(expected):
    data = {name: np.array(column) for name, column in TABLE.items()}
    fit = fit_of(data=data)
    for column in data.values():
        column[:] = column[0]
    assert_same(fit.marginal_effects(["zone", "flag"]), expected)


def test_plain_columns_are_not_copied():
    data = {name: np.array(column) for name, column in TABLE.items()}
    kept = fit_of(data=data).model._columns
    assert [name for name in data if kept[name] is not data[name]] == ["x", "size", "sex"]


def test_pickles_and_files(fit, expected, tmp_path):
    assert_same(pickle.loads(pickle.dumps(fit)).marginal_effects(["zone", "flag"]), expected)
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    assert_same(loaded.marginal_effects(["zone", "flag"], new=TABLE), expected)
    with pytest.raises(ValueError, match="marginal_effects without new= needs the training rows"):
        loaded.marginal_effects()


def test_dropped_rows_and_rows_of_no_weight_do_not_count(expected):
    junk = TABLE[:30].assign(x=np.nan, zone="new", sex=None, size=-1.0)
    data = pd.concat([junk.assign(w=0), TABLE.assign(w=1)], ignore_index=True)
    with pytest.warns(gs.DataWarning, match="dropped"):
        dropped = fit_of(data=data, missing="drop")
    for fit in dropped, fit_of(data=data, weights="w"):
        assert_same(fit.marginal_effects(["zone", "flag"]), expected, 1e-7)
        assert_same(fit.marginal_effects(data[["zone", "flag"]], weights=1), expected, 1e-7)


def test_a_constant_column_is_not_a_variable():
    X = TABLE[["x", "age"]]
    plain = gs.GLM(X, TABLE.binary, "binomial").fit()
    own = gs.GLM(X.assign(const=1.0), TABLE.binary, "binomial", intercept=False).fit()
    assert own.marginal_effects().index.tolist() == ["x", "age"]
    assert_same(own.marginal_effects(), plain.marginal_effects(), 1e-6)


def test_trials_count_as_rows():
    formula = "binary ~ zone + sex * flag"
    cells = TABLE.groupby(["zone", "sex", "flag"]).binary.agg(binary="sum", n="size").reset_index()
    fit, expected = fit_of(formula, cells, trials="n"), fit_of(formula).marginal_effects()
    assert_same(fit.marginal_effects(), expected, 1e-6)
    assert_same(fit.marginal_effects(new=cells), expected, 1e-6)
    with pytest.raises(ValueError, match="give new a column 'n', or pass weights="):
        fit.marginal_effects(new=TABLE)


def test_rates_have_an_exposure_of_1():
    rates = fit_of("count ~ zone", family="poisson", exposure="years").marginal_means(
        "zone", exposure=1
    )
    sums = TABLE.groupby("zone")[["count", "years"]].sum()
    assert_allclose(rates.estimate, sums["count"] / sums.years)
    fit = fit_of("count ~ zone + offset(log(years))", family="poisson")
    assert_same(fit.marginal_means("zone", offset=0), rates)
    assert fit.marginal_effects().index.tolist() == ["zone[T.b]", "zone[T.c]", "zone[T.d]"]


def test_references_and_the_order_of_categories():
    data = TABLE.assign(sex=pd.Categorical(TABLE.sex, ["m", "f"]))
    effects = fit_of("binary ~ C(zone, Treatment('c'))", data).marginal_effects("sex")
    assert effects.index.tolist()[:3] == [
        ("zone[T.a]", "m"),
        ("zone[T.a]", "f"),
        ("zone[T.b]", "m"),
    ]
    shares = TABLE.groupby("zone").binary.mean()
    assert_allclose(effects.estimate[::2], shares.drop("c") - shares["c"])


def test_a_number_that_enters_only_in_steps_has_their_contrasts():
    data = TABLE.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(TABLE.age, "D"))
    fit = fit_of("normal ~ I(x > 0) + C(day.dt.month) + I(zone == 'b')", data, "gaussian")
    effects = fit.marginal_effects()
    assert effects.index[:2].tolist() == ["I(x > 0)", "C(day.dt.month)[T.2]"]
    assert_allclose(effects.estimate, [*fit.params[1:], 0, 0], atol=1e-12)
    assert_allclose(np.diff(fit.marginal_means({"x": [-1, 1]}).estimate), fit.params.iloc[1])


def test_slopes_at_jumps_and_at_the_ends_of_a_range():
    fit = fit_of("normal ~ age + I(age * (age > 50))", family="gaussian")
    slope = fit.params.iloc[1] + fit.params.iloc[2] * (TABLE.age > 50).mean()
    assert_allclose(fit.marginal_effects().estimate, slope, 1e-8)
    spline, cubic = (fit_of(f"binary ~ {term}") for term in ("bs(age, df=3)", "poly(age, 3)"))
    for age in 20, 69:
        assert_same(*(each.marginal_effects(new={"age": age}) for each in (spline, cubic)), 1e-6)


def test_slopes_do_not_depend_on_units_or_origins():
    data = TABLE.assign(time=1.7e9 + 100 * TABLE.x, tiny=1e-30 * TABLE["size"])
    expected = fit_of("binary ~ poly(x, 2) + log(size)").marginal_effects()
    actual = fit_of("binary ~ poly(time, 2) + log(tiny)", data).marginal_effects()
    assert_same(actual.mul([100, 1e-30], axis=0), expected, 1e-6)


def test_an_infinite_slope_is_nan():
    fit = fit_of("binary ~ sqrt(repeats) + x")
    with pytest.warns(gs.DataWarning, match=r"sqrt\(repeats\) has no finite derivative"):
        assert fit.marginal_effects().estimate.isna().tolist() == [True, False]


def test_a_staircase_has_no_slope():
    with pytest.warns(gs.DataWarning, match="moves only in steps with 'x'"):
        assert fit_of("binary ~ np.floor(x)").marginal_effects().isna().all(axis=None)


def test_default_values_of_numbers():
    fit = fit_of("binary ~ x + year + age")
    assert fit.marginal_means("year").index.tolist() == list(range(6))
    assert_allclose(fit.marginal_means("x").index, np.linspace(TABLE.x.min(), TABLE.x.max(), 5))
    assert_allclose(fit.marginal_means().estimate, TABLE.binary.mean())


def test_an_empty_cell_leaves_some_estimates_unknown():
    data = TABLE[(TABLE.zone != "a") | (TABLE.sex != "f")]
    with pytest.warns(gs.DataWarning):
        fit = fit_of("binary ~ zone * sex", data)
    with pytest.warns(gs.DataWarning, match="'a, f' depend on the aliased"):
        means = fit.marginal_means(["zone", "sex"]).estimate
    assert np.isnan(means["a", "f"])
    assert_allclose(means.dropna(), data.groupby(["zone", "sex"]).binary.mean())


def test_a_duplicate_column_has_no_effect_of_its_own():
    with pytest.warns(gs.DataWarning):
        fit = fit_of("binary ~ x + zone + twice", TABLE.assign(twice=2 * TABLE.x))
    with pytest.warns(gs.DataWarning, match="aliased 'twice'"):
        effects = fit.marginal_effects()
    assert effects.loc["twice"].isna().all()
    assert_same(effects[:-1], fit_of("binary ~ x + zone").marginal_effects())


@pytest.mark.parametrize(
    ("family", "level", "bound"), [("binomial", "c", 1), ("poisson", "a", np.inf)]
)
def test_a_separated_level_could_have_any_mean(family, level, bound):
    data = TABLE.assign(binary=TABLE.binary * (TABLE.zone != level))
    with pytest.warns(gs.SeparationWarning):
        means = fit_of("binary ~ zone", data, family).marginal_means("zone")
    assert means.loc[level, ["lower", "upper"]].tolist() == [0, bound]
    others = fit_of("binary ~ zone", data[data.zone != level], family).marginal_means("zone")
    assert_same(means.drop(level), others, 1e-6, others.columns)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("binary ~ x + zone", "binomial"),
        ("binary ~ x + zone | firm", "poisson"),
        ("grade ~ x + zone", "ordinal"),
    ],
)
def test_a_separated_level_has_no_significant_effect(formula, family):
    data = TABLE.assign(**{name: TABLE[name] * (TABLE.zone != "c") for name in ("binary", "grade")})
    with pytest.warns(gs.SeparationWarning):
        fit = fit_of(formula, data, family)
    effects = fit.marginal_effects()
    assert (np.isinf(effects.se) == (effects.index.get_level_values(0) == "zone[T.c]")).all()
    assert (effects.pvalue[np.isinf(effects.se)] == 1).all()
    slopes = fit.marginal_effects("zone", variables="x")
    assert (np.isinf(slopes.se) == (slopes.index.get_level_values("zone") == "c")).all()
    with pytest.warns(gs.SeparationWarning):
        as_reference = fit_of(formula.replace("zone", "C(zone, Treatment('c'))"), data, family)
    assert_allclose(as_reference.marginal_means("zone").se, fit.marginal_means("zone").se, 1e-4)
    with pytest.warns(gs.SeparationWarning):
        clustered = fit.model.fit(cov_type="cluster", groups="cluster")
    assert (np.isinf(clustered.marginal_effects().se) == np.isinf(effects.se)).all()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_mean_near_a_bound_has_the_far_end_of_a_prediction(family):
    fit = fit_of("I(x + normal > 2) ~ x", TABLE, family)
    rows = pd.DataFrame({"x": [-15.0, -30.0, *[7.0] * (family == "binomial")]})
    means, expected = fit.marginal_means({"x": rows.x}), fit.predict(rows, interval=True)
    assert_allclose(means.upper[:2], expected.upper[:2], 1e-6)
    assert_allclose(means.lower, [0, 0, *expected.lower[2:]], 1e-6)
    band = fit.marginal_means({"x": np.linspace(-15, 0, 1000)})
    assert np.abs(np.diff(np.log(band.upper))).max() < 0.05


def test_a_mean_that_rounds_to_1_is_not_taken_for_a_separated_one():
    assert fit_of("I(x + normal > 2) ~ x").marginal_means({"x": 40}).lower.item() > 0.999


def test_errors_that_do_not_exist_are_nan():
    data = TABLE.assign(zone=np.where(TABLE.index == 3, "lone", TABLE.zone))
    with pytest.warns(gs.DataWarning):
        fit = gs.GLM.from_formula("amount ~ zone + x", data, "gamma").fit(cov_type="HC1")
    with pytest.warns(gs.DataWarning, match="robust standard errors of 'zone.T.lone.'"):
        assert fit.marginal_effects().se.isna().tolist() == [False] * 3 + [True, False]
    with pytest.warns(gs.DataWarning, match="robust standard errors of 'lone'"):
        assert fit.marginal_means("zone").se.isna().tolist() == [False] * 4 + [True]
    lasso = gs.GLM.from_formula("normal ~ x", TABLE).fit(penalty=0.01, l1_ratio=1)
    assert_allclose(lasso.marginal_effects().iloc[0], [lasso.params["x"], *[np.nan] * 4])


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("effects", {"variables": "height"}, "no variable 'height'; its variables are 'x'"),
        ("effects", {"variables": []}, "no variable"),
        ("effects", {"by": "height"}, "no column 'height'"),
        ("effects", {"by": [1, 2]}, "by has 2 rows"),
        ("effects", {"by": TABLE.zone.mask(TABLE.index == 7)}, "missing value in row 7"),
        ("effects", {"by": TABLE.zone[::-1]}, "different pandas index"),
        ("effects", {"weights": 0}, "no rows of positive weight"),
        ("effects", {"weights": -TABLE.years}, "weights has -"),
        ("effects", {"new": TABLE[:0]}, "no rows of positive weight"),
        ("effects", {"new": TABLE.assign(age=np.nan)}, "missing value"),
        ("effects", {"level": 95}, "level"),
        ("effects", {"thin": 2}, "only for a posterior"),
        ("effects", {"random_effects": False}, "only for a mixed model"),
        ("means", {"variables": {"zone": ["z"]}}, "zone has no level 'z'"),
        ("means", {"variables": {"age": ["old"]}}, "must be finite numbers"),
        ("means", {"variables": {"age": [1, np.nan]}}, "none missing"),
        ("means", {"variables": {"size": [1, 0]}}, "log.size. has no finite value"),
        ("means", {"variables": {"x": 99}}, "extrapolation"),
        ("means", {"variables": ["zone", "zone"]}, "more than once"),
        ("means", {"variables": dict.fromkeys(["age", "size"], range(1, 3000))}, "the limit is"),
    ],
)
def test_bad_arguments(fit, method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(fit, f"marginal_{method}")(**arguments)


def test_a_term_that_reads_other_rows_cannot_be_moved():
    fit = fit_of("binary ~ x + I(size.rank())")
    with pytest.raises(ValueError, match="depends on other rows"):
        fit.marginal_effects()
    assert np.isfinite(fit.marginal_effects(variables="x")).all(axis=None)
