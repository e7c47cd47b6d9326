"""The laws of formulas, on generated tables: in memory, on Dask, and after saving."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.common import examples
from tests.support.distributed import client, to_dask_frame  # noqa: F401
from tests.support.formula_strategies import (  # noqa: F401
    START,
    expressions,
    formulas,
    share_of_total,
    soften,
    subsets,
    tables,
    types,
)
from tests.support.formulas import model_matrix

pytestmark = pytest.mark.filterwarnings("ignore:dropped")

RIDGE = {"penalty": 1e-3, "standardize": True}  # generated columns may be nearly collinear


def assert_close(actual, expected):
    assert_allclose(actual, expected, 1e-7, 1e-7 * max(np.abs(expected).max(), 1))


def assert_predicts(fit, new, expected, may_refuse):
    try:
        predicted = fit.predict(new)
    except ValueError as error:
        if not (may_refuse and "for new rows: its value in a row depends" in str(error)):
            raise
    else:
        assert predicted.index.equals(new.index)
        assert_close(predicted, expected)


@pytest.mark.long
@settings(max_examples=examples(200))
@given(tables(), types, expressions, expressions)
def test_a_term_has_its_value_on_the_whole_table(table, dtypes, left, right):
    design = model_matrix(f"y + {left} ~ I({right}) - 1", table.astype(dtypes), **globals())
    plain = table.reset_index(drop=True)
    expected = pd.DataFrame(
        {"y": plain.y + left.meaning(plain), "x": right.meaning(plain)}
    ).dropna()
    assert design.rows == list(expected.index)
    assert_close(design.y, expected.y)
    assert_close(design.X.iloc[:, 0], expected.x)


@pytest.mark.long
@settings(max_examples=examples(100))
@given(tables(), types, types, formulas(), subsets)
def test_training_rows_in_any_types_give_their_fitted_values(
    tmp_path_factory, table, dtypes, new_dtypes, formula, subset
):
    (text, may_refuse), path = formula, tmp_path_factory.getbasetemp() / "law.gpustat"
    fit = gs.GLM.from_formula(text, table.astype(dtypes), missing="drop").fit(**RIDGE)
    new = table.iloc[model_matrix(text, table, **globals()).rows].iloc[subset].astype(new_dtypes)
    new["time"] = new.time.dt.tz_convert("Asia/Tokyo")
    fit.save(path)
    for result in fit, gs.load(path, trust=True), pickle.loads(pickle.dumps(fit)):
        assert_predicts(result, new, fit.fittedvalues.iloc[subset], may_refuse)


@pytest.mark.long
@pytest.mark.usefixtures("client")
@settings(max_examples=examples(15))
@given(tables(), types, formulas(), subsets)
def test_partitions_change_nothing(table, dtypes, formula, subset):
    (text, may_refuse), table = formula, table.sort_values("g").astype(dtypes)
    expected = gs.GLM.from_formula(text, table, missing="drop").fit(**RIDGE)
    frame = to_dask_frame(table, (1, 0, 19, 40))
    with gs.distributed.GLM.from_formula(text, frame, missing="drop") as model:
        fit = model.fit(**RIDGE)
        assert fit.names == expected.names
        assert_close(np.asarray(fit.fittedvalues), expected.fittedvalues)
    new = table.iloc[model_matrix(text, table, **globals()).rows].iloc[subset]
    assert_predicts(fit, new, expected.fittedvalues.iloc[subset], may_refuse)
