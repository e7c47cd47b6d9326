"""Factors become terms, which equal the dummies that formulaic builds, for any form of a table."""

import pickle
import tracemalloc
from contextlib import suppress

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat._glm.family import Family
from gpustat._glm.tables import Plan
from gpustat._input import frames
from tests.support.common import examples
from tests.support.formulas import model_matrix

pl, pa = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("ignore:dropped")

ROWS = 120
RIDGE = {"penalty": 1e-2}  # an interaction has empty cells
CONTRASTS = ["Sum", "Helmert", "Poly", "Diff", "contr.SAS", "contr.helmert(reverse=False)"]
CODINGS = {
    "g": ["g", "C(g, Treatment('c'))", *(f"C(g, {name})" for name in CONTRASTS)],
    "k": ["C(k)", "C(k, Sum)", "C(k, Treatment(30))"],
    "two": ["two", "C(two, Sum)"],
    "x": ["x", "poly(x, 2)", "bs(x, df=4)"],
    "n": ["n"],
}
FORMS = {
    "text": lambda table: table,
    "objects": lambda table: table.astype({"g": object, "two": object}),
    "nullable": lambda table: table.convert_dtypes(),
    "arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "dictionary": lambda table: pa.table(table.astype({"g": "category"})).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "unused": lambda table: table.astype(
        {"g": pd.CategoricalDtype(["_", *"abcde", "z"]), "k": pd.CategoricalDtype(range(99))}
    ),
    "narrow": lambda table: table.astype({"k": "uint8", "n": "int8"}),
    "polars": pl.from_pandas,
    "polars coded": lambda table: pl.from_pandas(table).cast(
        {"g": pl.Enum(["_", *"abcde", "z"]), "two": pl.Categorical}
    ),
}


def make_table(seed=0, rows=ROWS):
    rng = np.random.default_rng(seed)
    columns = {
        "y": rng.normal(size=rows),
        "x": rng.uniform(1, 5, rows),
        "n": rng.integers(-100, 100, rows),
        "g": rng.choice(list("abcde"), rows, p=[0.1, 0.15, 0.5, 0.15, 0.1]),
        "k": rng.choice([3, 30, 31, 70], rows),
        "two": rng.choice(["no", "yes"], rows),
    }
    table = pd.DataFrame(columns)
    table.loc[table.g == "b", "k"] = 30
    return table


@st.composite
def formulas(draw):
    coding = {name: draw(st.sampled_from(choices)) for name, choices in CODINGS.items()}
    term = st.lists(st.sampled_from(list(coding.values())), min_size=1, max_size=4, unique=True)
    terms = draw(st.lists(term, min_size=1, max_size=3, unique_by=frozenset))
    return " + ".join([draw(st.sampled_from("01")), *map(":".join, terms)])


tables, forms = st.integers(0, 20).map(make_table), st.sampled_from(list(FORMS))


def read_table(formula, data):
    columns = frames.columns(data, "data")
    plan = Plan.parse(formula, columns, {}, Family.find("gaussian", None, None), {}, "raise")
    return plan.read(columns, None, {}, None)[0].table


@given(tables, formulas(), forms)
def test_terms_equal_formulaics_dummies(table, terms, form):
    expected = formulaic.model_matrix(terms, table)
    actual = model_matrix(f"y ~ {terms}", FORMS[form](table)).X
    assert list(actual.columns) == list(expected.columns)
    assert_allclose(actual, expected, 1e-12, 1e-12)


@pytest.mark.parametrize(
    "terms",
    [
        "2:g + 3:two",
        "C(g, [[1, 0], [0, 0], [2, 5], [-1, 0], [0, 0]]) * two",
        "C(g, {'u': [1, 0, 0, 0, 0]}):x",
    ],
)
def test_scales_and_custom_contrasts(terms):
    table = make_table()
    expected = formulaic.model_matrix(terms, table)
    assert_allclose(model_matrix(f"y ~ {terms}", table).X, expected, 1e-14)


@settings(max_examples=examples(30))
@given(tables, formulas(), forms, st.sampled_from(["dropped", "weightless"]))
def test_order_and_rows_that_do_not_count_change_nothing(table, terms, form, fate):
    terms = terms.replace("poly(x, 2)", "poly(x, 2, raw=True)").replace("bs(x, df=4)", "log(x)")
    formula, rng = f"y ~ {terms}", np.random.default_rng(0)
    expected = gs.GLM.from_formula(formula, table, device="cpu").fit(**RIDGE)
    extra = table[:4].assign(
        g=["z", None, "_", "a"], k=[98, 0, 3, 3], x=[1, 2, np.nan, 3], y=np.nan
    )
    order = rng.permutation(ROWS + len(extra))
    untidy = FORMS[form](pd.concat([table, extra]).iloc[order].reset_index(drop=True))
    options = {"missing": "drop"} if fate == "dropped" else {"weights": order < ROWS}
    model = gs.GLM.from_formula(formula, untidy, device="cpu", **options)
    for fit in (model.fit(**RIDGE), pickle.loads(pickle.dumps(model)).fit(**RIDGE)):
        pd.testing.assert_series_equal(fit.params, expected.params, rtol=1e-6, atol=1e-8)
        assert_allclose(fit.predict(FORMS[form](table[:7])), expected.fittedvalues[:7], 1e-6, 1e-8)


def test_only_a_single_column_of_factors_is_dense():
    table = read_table("y ~ x + two + g + two:x + g:poly(x, 2) + g:C(k)", data := make_table())
    assert [table.names[j] for j in table.dense_positions] == ["x", "two[T.yes]", "two[T.yes]:x"]
    assert np.shares_memory(table.data[0], data.x.to_numpy())
    assert [len(term.columns) for term in table.terms] == [4, 5, 5, 15]
    assert table.terms[1].codes is table.terms[2].codes
    assert table.terms[3].level_count == len(data[["g", "k"]].drop_duplicates()) < 20


@pytest.mark.parametrize("term", ["g", "C(g, Sum)", "g:x", "C(a):C(b)"])
def test_memory_grows_with_the_rows_plus_the_levels(term):
    ids = np.arange(80_000) % 40_000
    data = {
        "y": np.sin(ids),
        "x": np.cos(ids),
        "g": pd.Categorical(ids),
        "a": ids % 200,
        "b": ids // 200,
    }
    tracemalloc.start()
    try:
        model = gs.GLM.from_formula(f"y ~ {term}", data, device="cpu")
        size, peak = len(pickle.dumps(model)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(model.names) >= 40_000
    assert size < 8e6
    assert peak < 40e6


@pytest.mark.parametrize("form", ["text", "polars"])
@pytest.mark.parametrize("terms", ["x + n + g", "n + g:x", "x + g * two"])
def test_the_first_missing_value_is_named_whoever_finds_it(form, terms):
    table = make_table()
    table.loc[9, "x"], table.loc[9, "g"] = np.nan, "a"  # the base level, which has no column
    for _ in range(2):
        with pytest.raises(ValueError, match=r"^data has a missing .* row 9, column 'x'; missing="):
            gs.GLM.from_formula(f"y ~ {terms}", FORMS[form](table), device="cpu")
        table.loc[20, "g"] = None


def test_polars_text_that_holds_numbers_is_reported():
    table = pl.from_pandas(make_table()).cast({"n": pl.String})
    with pytest.warns(gs.DataWarning, match="'n' holds numbers as text"):
        gs.GLM.from_formula("y ~ n", table, device="cpu")


def test_a_function_cannot_change_the_users_array():
    def cap(values):
        values[values > 2] = 2
        return values

    x = np.arange(5.0)
    with suppress(ValueError):  # that the array is read-only, unless pandas copies it
        gs.GLM.from_formula("y ~ cap(x)", {"y": np.sin(x), "x": x}, device="cpu")
    assert x.tolist() == [0, 1, 2, 3, 4]
