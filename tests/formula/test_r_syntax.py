"""R's functions predict, save and distribute like any term. test_terms.py compares them with R."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from tests.support.common import ROOT
from tests.support.distributed import client, to_dask_frame  # noqa: F401
from tests.support.formulas import model_matrix

pytestmark = pytest.mark.filterwarnings("ignore:dropped")

TABLE = json.loads((ROOT / "tests" / "r" / "model_matrix.json").read_text())["table"]
RIDGE = {"penalty": 1e-3, "standardize": True}
RIGHT_SIDES = [
    "factor(band) + relevel(factor(g, c('c', 'b', 'a')), ref='b') + ordered(before)",
    "ns(x, df=3) + ns(holed, knots=c(2, 4), Boundary.knots=c(1, 5)):h",
    "pmin(x, 4) + pmax(z, holed, na.rm=TRUE) + as.numeric(holed > 2)",
    "ifelse(is.na(holed), mean(holed), holed) + is.na(holed) + I((x - median(x)) / sd(x))",
    "ifelse(x > 6, NA, ifelse(p, 'even', 'odd')) + ifelse(z > 0.9, NA, z) + sin(pi * x)",
    "ifelse(holed > 2, g, 'other')",
    "ifelse(~p | (holed > 2), yes=z, no=NA) + pmax(holed > 3, z, na.rm=TRUE)",
    "cut(x, c(-Inf, quantile(x, c(0.3, 0.6)), Inf)) + I(g == 'a)')",
    "cut(x, quantile(x, c(0, 0.5, 1)), include.lowest=TRUE) + cut(holed, c(1, 3, Inf))",
]


@pytest.fixture
def table():
    return pd.DataFrame(TABLE, index=np.arange(18) * 7 % 18)


@pytest.mark.parametrize("right", RIGHT_SIDES)
def test_training_rows_give_their_fitted_values_without_trust(table, right, tmp_path):
    fit = gs.GLM.from_formula(f"y ~ {right}", table, missing="drop").fit(**RIDGE)
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    labels = fit.fittedvalues.index
    for rows in [*([label] for label in labels), labels[::-2]]:
        assert_allclose(loaded.predict(table.loc[rows]), fit.fittedvalues[rows], 1e-9)
    assert_allclose(fit.predict(table.loc[labels].convert_dtypes()), fit.fittedvalues, 1e-9)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("right", RIGHT_SIDES)
def test_partitions_change_nothing(table, right):
    table = table.sort_values("x")
    expected = gs.GLM.from_formula(f"y ~ {right}", table, missing="drop").fit(**RIDGE)
    frame = to_dask_frame(table, (1, 0, 7, 10))
    with gs.distributed.GLM.from_formula(f"y ~ {right}", frame, missing="drop") as model:
        fit = model.fit(**RIDGE)
    assert fit.names == expected.names
    assert_allclose(fit.params, expected.params, 1e-7, 1e-9)


def test_columns_keep_the_users_spelling(table):
    formula = "y ~ as.factor(h) + ns(x, df = 2) + cut(big, c(0, 1e6, Inf), right = FALSE)"
    assert list(model_matrix(formula, table).X)[1:] == [
        "as.factor(h)[T.v]",
        "ns(x, df=2)[1]",
        "ns(x, df=2)[2]",
        "cut(big, c(0, 1000000.0, Inf), right=FALSE)[T.[1e+06,Inf)]",
    ]


def test_a_natural_spline_is_linear_beyond_the_training_rows(table):
    fit = gs.GLM.from_formula("y ~ ns(x, df=4)", table).fit()
    for steps in (table.x.min() - np.arange(4), table.x.max() + np.arange(4)):
        assert_allclose(np.diff(fit.predict({"x": steps}), 2), 0, atol=1e-10)


def test_cut_compares_a_float32_in_its_own_type(table):
    table["dose"] = np.resize(np.float32([0.1, 0.2]), 18)
    X = model_matrix("y ~ cut(dose, c(0, 0.1, 1))", table).X
    assert_array_equal(X.iloc[:, 1], np.resize([0, 1], 18))


def test_pmax_skips_a_missing_boolean(table):
    X = model_matrix("y ~ pmax(holed > 3, z, na.rm=TRUE)", table).X
    assert_array_equal(
        X.iloc[:, 1], np.where(table.holed.isna(), table.z, np.maximum(table.holed > 3, table.z))
    )


def test_a_known_operand_decides_a_logical_operator(table):
    formula = "y ~ as.numeric((holed > 2) | (x > -1)) + as.numeric((holed > 2) & ~(x > -1))"
    assert table.holed.isna().any()
    assert_array_equal(model_matrix(formula, table).X.iloc[:, 1:], [[1, 0]] * len(table))


def test_a_level_of_cut_can_be_named(table):
    X = model_matrix("y ~ relevel(cut(x, c(-Inf, 3, Inf)), '(3,Inf]')", table).X
    assert_array_equal(X.iloc[:, 1], table.x <= 3)


def test_quantiles_may_stand_for_numbers_within_c(table):
    low, middle, high = map(float, np.quantile(table.x, [0, 0.5, 1]))
    for written, expected in [
        (
            "bs(x, df=4, Boundary.knots=c(quantile(x, 0), quantile(x, 1)))",
            f"bs(x, df=4, Boundary.knots=c({low}, {high}))",
        ),
        (
            "cut(x, c(-Inf, 1 + quantile(x, c(0, 0.5)), Inf))",
            f"cut(x, c(-Inf, {1 + low}, {1 + middle}, Inf))",
        ),
    ]:
        assert_array_equal(*(model_matrix(f"y ~ {term}", table).X for term in (written, expected)))


def test_a_factor_may_be_the_outcome(table):
    model = gs.GLM.from_formula("factor(band) ~ x", table, "multinomial")
    assert model.classes == [1, 2, 3, 4]


def test_the_users_own_names_come_first(table):
    def last_column(formula, data=table, **scope):
        return model_matrix(formula, data, **scope).X.iloc[:, -1]

    for name in "factor", "ns", "pmin", "cut", "c", "interaction", "s", "sin", "pi":
        assert_array_equal(last_column(f"y ~ {name}(x, 2)", **{name: np.power}), table.x**2)
    for name in "factor", "cut", "TRUE", "pi", "T", "NA":
        assert_array_equal(last_column(f"y ~ I({name})", table.assign(**{name: table.z})), table.z)
        assert_array_equal(last_column(f"y ~ I(x * {name})", **{name: 3}), 3 * table.x)
    assert_array_equal(last_column("y ~ ifelse(p, NA, 0)", NA=2), 2 * table.p)
    assert_array_equal(last_column("y ~ I([c(v) for c, v in [(abs, v) for v in z]])"), abs(table.z))
    # A value that cannot be called does not hide R's function.
    assert_array_equal(last_column("y ~ pmin(x, pmin)", pmin=4), np.minimum(table.x, 4))
    with pytest.raises(ValueError, match="needs the standard C"):
        last_column("y ~ factor(band)", C=np.sqrt)
    with pytest.raises(ValueError, match="needs the standard np"):
        last_column("y ~ pmin(x, 4)", table.assign(np=1))


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ interaction(g, h)", "write a * b"),
        ("y ~ s(x)", "ns(x, df=4)"),
        ("y ~ as.integer(x)", "trunc(x)"),
        ("y ~ I(g %in% c('a', 'b'))", "np.isin"),
        ("y ~ I(band %% 2)", "%% is written %"),
        ("y ~ I(band %/% 2)", "is written //"),
        ("y ~ I(!p)", "is written x == 0"),
        ("y ~ ifelse(~band, x, 0)", "write (b != 0)"),
        ("y ~ ifelse(~band > 1, x, 0)", "write (b != 0)"),
        ("y ~ ifelse(band & p, 1, 0)", "write (b != 0)"),
        ("y ~ pmin(x, quantile(x, c(0.25, 0.75))[1])", "R counts an index from 1"),
        ("y ~ pmin(x, c(2, 5)[1])", "R counts an index from 1"),
        ("y ~ I(p && q)", "are written & and |"),
        ("y ~ log(data$x)", "is written x"),
        ("y ~ ifelse(band > 1 & p, 1, 0)", "in brackets"),
        ("y ~ ifelse(factor(g) == 'a', 1, 0)", "must be a whole term"),
        ("y ~ as.numeric(factor(g))", "must be a whole term"),
        ("y ~ ifelse(p, 'none', holed)", "must be text or NA"),
        ("y ~ ifelse(g, 1, 0)", "needs booleans or numbers"),
        ("y ~ as.numeric(g)", "needs booleans or numbers"),
        ("y ~ as.numeric(level)", "needs booleans or numbers"),
        ("y ~ relevel(factor(band), ref=2)", "Treatment(level)"),
        ("y ~ relevel(ordered(g), 'b')", "contrasts once"),
        ("y ~ factor(h, labels=c('no', 'yes'))", "rename the values"),
        ("y ~ factor(h, c('u', 'v'), c('no', 'yes'))", "rename the values"),
        ("y ~ mean(x, 0.1)", "mean() takes x, na.rm"),
        ("y ~ cut(x, 3)", "list the breaks"),
        ("y ~ cut(x, c(0, 3, 3, 9))", "must be distinct"),
        ("y ~ cut(x, c(0, 3, 9), labels=FALSE)", "each of the 2 intervals"),
        ("y ~ ns(x, knots=c(3, 99))", "strictly between"),
        ("y ~ ns(pmax(x, 5), df=3)", "smaller df"),
        ("y ~ log(cut)", "no column 'cut'"),
        ("y ~ log(T)", "no column 'T'"),
        ("y ~ pi", "no column 'pi'"),
        ("y ~ I(x == NA)", "no column 'NA'"),
        ("relevel(factor(h), 'v') ~ x", "classes=[...]"),
        ("factor(h, levels=c('v', 'u')) ~ x", "classes=[...]"),
    ],
)
def test_what_cannot_have_rs_meaning_is_refused_with_advice(table, formula, advice):
    with pytest.raises(ValueError, match=re.escape(advice)):
        gs.GLM.from_formula(formula, table.assign(level=table.band.astype("category")))
