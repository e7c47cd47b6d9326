"""A term means what it says: against R, formulaic's coding, and the transforms' definitions."""

import datetime
import hashlib
import itertools
import json
import re

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from tests.support.common import ROOT
from tests.support.formulas import model_matrix

FROM_R = json.loads((ROOT / "tests" / "r" / "model_matrix.json").read_text())


@pytest.fixture
def table():
    """The table of the R script, with row labels that are shuffled."""
    return pd.DataFrame(FROM_R["table"], index=np.arange(18) * 7 % 18)


@pytest.mark.parametrize("case", FROM_R["cases"], ids=lambda case: case["formula"])
def test_a_formula_gives_rs_model_matrix(table, case):
    actual = model_matrix(case["formula"], table)
    assert actual.rows == case["rows"]
    assert_allclose(actual.y, case["y"], 1e-10)
    assert_allclose(actual.offset, case["offset"], 1e-10)
    assert_allclose(actual.X.T, case["columns"], 1e-10, 1e-12)


@pytest.mark.parametrize("intercept", ["1", "0"])
def test_every_pair_of_terms_is_coded_as_formulaic_codes_it(table, intercept):
    terms = ["g", "x", "g:h", "h:x", "C(band, Sum):g", "g:h:x", "bs(z, df=3):h"]
    for pair in itertools.permutations(terms, 2):
        right = " + ".join([intercept, *pair])
        actual, expected = (
            model_matrix(f"y ~ {right}", table).X,
            formulaic.model_matrix(right, table),
        )
        assert list(actual) == list(expected), right
        assert_allclose(actual, expected, atol=1e-14, err_msg=right)


def test_the_transforms_that_r_lacks(table):
    x, buckets = table.x, [int(hashlib.md5(g.encode()).hexdigest(), 16) % 5 for g in table.g]
    assert_allclose(
        model_matrix("y ~ standardize(x)", table).X.iloc[:, 1], (x - x.mean()) / x.std(ddof=0)
    )
    assert_array_equal(model_matrix("y ~ hashed(g, 5) - 1", table).X, np.eye(5)[buckets])
    assert_array_equal(model_matrix("y ~ lag(x, -2) - 1", table).X.iloc[:, 0], x.iloc[2:])
    centred = model_matrix("y ~ cr(x, df=4, constraints='center') - 1", table).X
    assert_allclose(centred.mean(), np.zeros(4), atol=1e-14)


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int32", "uint64", "Int8", "UInt16", "int16[pyarrow]", object]
)
def test_integers_never_overflow(table, dtype):
    table = table.assign(a=np.arange(110, 128), b=np.arange(18)[::-1] * 7)
    terms = [
        *("a + b", "b - a", "a * b", "-a", "a**30", "a**-2", "2**a", "a << 60", "np.square(a)"),
        *("np.subtract(b, a)", "a.sub(b).abs()", "cube(a * 10**5)", "np.cumprod(a)", "exp(a)"),
    ]
    scope = {"np": np, "cube": lambda values: values * values * values, "exp": np.exp}
    floats = dict(table[["a", "b"]].astype(float))
    for term in terms:
        expected = eval(term.replace("<< 60", "* 2.0**60"), scope | floats)
        actual = model_matrix(f"y ~ I({term}) - 1", table.astype({"a": dtype, "b": dtype}), **scope)
        assert_allclose(actual.X.iloc[:, 0], expected, 1e-13, err_msg=term)


def test_a_users_function_gets_floats_only_where_integers_would_give_a_wrong_answer(table):
    count = table.p * 1 + table.q
    for term, function, expected in [
        ("f(p, q)", lambda p, q: p + q, count),
        ("f(p=p, q=q)", lambda p, q: p + q, count),
        ("I(big**4 if f else big)", True, table.big**4.0),
        ("I([each**4 for each in big])", None, table.big**4.0),
        ("np.log(big, dtype='float64')", None, np.log(table.big)),
        ("f([p, q])", lambda pair: pair[0] + pair[1], count),
        ("f(p, q)", lambda p, q: p & ~q, table.p > table.q),
        ("f(p)", lambda p: p.map({True: 3, False: 5}), 5 - 2 * table.p),
        ("f(big)", lambda big: np.log(big**4), 4 * np.log(table.big)),
        ("f(big)", lambda big: big.astype(str).str.len(), 6 + (table.big >= 10**6)),
        ("I([f(each) for each in big])", lambda big: big // 7, table.big // 7),
    ]:
        assert_allclose(
            model_matrix(f"y ~ {term}", table, f=function).X.iloc[:, 1], expected, 1e-14
        )


@pytest.mark.parametrize("library", ["pandas", "arrow", "polars"])
def test_dates_without_times(library):
    days = [datetime.date(2024, 1, day) for day in range(1, 11)]
    data = pd.DataFrame({"y": np.arange(10.0), "day": days})
    limit, last = days[8], days[9:]
    if library == "arrow":
        data = data.astype({"day": "date32[pyarrow]"})
    elif library == "polars":
        data = pytest.importorskip("polars").from_pandas(data)
    for term in ["day > limit", "day.isin(last)", "day == '2024-01-10'", "day.dt.day // 10"]:
        assert_array_equal(
            model_matrix(f"y ~ I({term})", data, limit=limit, last=last).X.iloc[:, 1], np.eye(10)[9]
        )
        fit = gs.GLM.from_formula(f"y ~ I({term})", data).fit()
        assert_allclose(fit.predict({"day": pd.to_datetime(days[8:])}), [4, 9])


def test_large_integers_stay_exact(table):
    table = table.assign(key=2**60 + np.arange(18))
    actual = model_matrix("y ~ I(key % 3) + I(key - 2**60) - 1", table).X
    assert_array_equal(actual.T, [table.key % 3, np.arange(18)])


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_a_narrow_float_is_compared_in_its_own_type(table, dtype):
    table = table.assign(dose=pd.array(np.resize([0.1, 0.2, 0.3], 18), dtype))
    assert_array_equal(
        model_matrix("y ~ I(dose > 0.1)", table).X.iloc[:, 1], np.resize([0, 1, 1], 18)
    )
    assert_array_equal(
        model_matrix("y ~ I(dose == 0.2)", table).X.iloc[:, 1], np.resize([0, 1, 0], 18)
    )


def test_a_users_function_may_fill_missing_values_but_not_hide_them(table):
    table["label"] = table.g.mask(table.holed.isna())
    for column, function, fills in [
        ("holed", lambda values: np.log1p(values.fillna(0)), True),
        ("holed", lambda values: values.isna(), True),
        ("label", lambda values: values.fillna("unknown").str.len(), True),
        ("holed", lambda values: np.where(values > 2, 1.0, 0.0), False),
        ("holed", lambda values: np.digitize(values, [2, 4]), False),
        ("label", lambda values: values != "a", False),
    ]:
        for term in f"f({column})", f"f(values={column})", f"{column}.pipe(f)":
            actual = model_matrix(f"y ~ {term}", table, f=function)
            assert len(actual.rows) == (18 if fills else 16)
            assert_array_equal(
                actual.X.iloc[:, 1], np.asarray(function(table[column]))[actual.rows]
            )


@pytest.mark.parametrize(
    ("term", "count"),
    [
        ("I(x / data.big + data['z'] + data.values[:, 0].astype(float))", 18),
        ("x.add(holed, fill_value=0)", 18),
        ("I(data.holed > 2)", 16),
        ("holed.between(2, 4)", 16),
        ("band.replace(1, np.nan)", 14),
        ("np.where(band == 1, float('nan'), x)", 14),
    ],
)
def test_only_missing_values_that_reach_a_term_drop_rows(table, term, count):
    assert len(model_matrix(f"y ~ {term}", table, data=table).rows) == count


@pytest.mark.parametrize("term", ["scale({})", "poly({}, 2)", "bs({}, df=4)", "cr({}, df=3)"])
def test_an_infinity_spoils_only_its_own_row(table, term):
    table.loc[table.index[5], "x"] = 0
    formula = f"y ~ {term.format('log(x)')} - 1"
    with pytest.raises(ValueError, match="-inf in row 5"):
        gs.GLM.from_formula(formula, table)
    others = table.x > 0
    assert_allclose(
        model_matrix(formula, table).X[others.to_numpy()], model_matrix(formula, table[others]).X
    )


def test_the_callers_series_is_matched_by_its_labels(table):
    other = table.assign(w=np.arange(18.0)).sort_index()
    actual = model_matrix("y ~ I(x * other.w) + I(other['w']) - 1", table, other=other)
    assert_array_equal(actual.X.T, [table.x * np.arange(18), np.arange(18)])
    cube = pytest.importorskip("xarray").Dataset(other)
    actual = model_matrix("y ~ I(x * cube.w) + I(cube.w) - 1", table, cube=cube)
    assert_array_equal(actual.X.T, [table.x * np.arange(18), np.arange(18)])
    shifted = other.set_axis(other.index + 1)
    for term in "I(shifted.w)", "scale(shifted.w)", "np.column_stack([other.w, x])":
        with pytest.raises(ValueError, match="index is not the data's"):
            model_matrix(f"y ~ {term}", table, other=other, shifted=shifted)


@pytest.mark.parametrize("library", ["pandas", "arrow", "polars"])
def test_times_are_read_in_their_own_zone(library):
    times = pd.date_range("2024-03-30 20:00", periods=30, freq="h", tz="Europe/Berlin")
    data = pd.DataFrame({"y": np.arange(30.0), "time": times})
    if library == "arrow":
        data = data.convert_dtypes(dtype_backend="pyarrow")
    elif library == "polars":
        data = pytest.importorskip("polars").from_pandas(data)
    assert_array_equal(model_matrix("y ~ I(time.dt.hour)", data).X.iloc[:, 1], times.hour)


def test_names_may_have_dots_and_differ_only_in_punctuation(table):
    table = table.assign(**{"Sepal.Length": table.x, "a b": table.x, "a-b": 9 * table.z + 4})
    actual = model_matrix("log(Sepal.Length) ~ scale(`a b`) + scale(`a-b`) + Sepal.Length", table)
    assert_allclose(actual.X, model_matrix("y ~ scale(x) + scale(z) + x", table).X)
    assert_allclose(actual.y, np.log(table.x))


@pytest.mark.parametrize("formula", ["y ~ . + offset(z)", "data.y - data['z'] ~ ."])
def test_a_dot_leaves_out_the_outcome_and_the_offset(table, formula):
    data = table[["y", "x", "z"]]
    assert list(model_matrix(formula, data, data=data).X) == ["Intercept", "x"]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("x + I(2 * offset(z))", "has no coefficient"),
        ("x - offset(z)", "has no coefficient"),
        ("x:offset(z)", "has no coefficient"),
        ("x + offset(g)", "one column of numbers"),
        ("bs(x, knots=[3, 99])", "knot 99 is outside"),
        ("cc(x, df=2)", "two inner knots"),
        ("poly(band, 4)", "more distinct values"),
        ("I(x - np.mean(holed.to_numpy()))", "is NaN"),
        ("C(g, levels=['a', 'b'])", "unknown level 'c'"),
        ("C(g, levels={'a', 'b', 'c'})", "in order"),
    ],
)
def test_a_term_with_no_right_value_is_refused(table, right, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gs.GLM.from_formula(f"y ~ {right}", table)


def test_one_package_uses_formulaic():
    uses = re.compile(r"import.*\bformulaic\b|from formulaic")
    paths = [path for path in (ROOT / "gpustat").rglob("*.py") if uses.search(path.read_text())]
    assert {path.parent.name for path in paths} == {"_formula"}
