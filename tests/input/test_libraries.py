"""Frames and series are told apart, and converted, whichever library they come from."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_series_equal

import gpustat as gs
from gpustat._input import frames
from tests.support.common import run_python

DAY = datetime.date(2024, 3, 31)
TIME = pd.Timestamp("2024-03-31 12:00", tz="Europe/Berlin").as_unit("us")
Y = np.array([1.0, 3, 4, 8])


def test_a_matrix_fit_does_not_import_narwhals():
    script = """
        import sys
        X = np.arange(4.0)[:, None]
        gs.GLM(X, [1, 3, 4, 8], weights=gs.ones(4, device="cpu"), device="cpu").fit().predict(X)
        print("narwhals" in sys.modules)
    """
    assert run_python(script) == "False"


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.Series([2**60 + 1, None]), pd.Series([2**60 + 1, None], dtype="Int64")),
        (pl.Series([True, None]), pd.Series([True, None], dtype="boolean")),
        (pl.Series([0.5, None], dtype=pl.Float32), pd.Series([0.5, None], dtype="float32")),
        (pl.Series(["b", "a"], dtype=pl.Categorical), pd.Series(["b", "a"], dtype="category")),
        (
            pl.Series(["a", None], dtype=pl.Enum(["b", "a"])),
            pd.Series(pd.Categorical(["a", None], ["b", "a"], ordered=True)),
        ),
        (pl.Series([DAY]), pd.Series([DAY])),
        (pl.Series([TIME.to_pydatetime()]), pd.Series([TIME])),
    ],
)
def test_a_polars_column_keeps_its_type_and_its_nulls(column, expected):
    assert_series_equal(frames.series(column, "x"), expected)


def test_a_named_series_names_its_coefficient():
    class Subclass(pd.Series):
        pass

    values = [0, 1, 2, 3]
    for column in pd.Series(values, name="x"), Subclass(values, name="x"), pl.Series("x", values):
        assert gs.GLM(column, Y, device="cpu").names[1] == "x"
    assert gs.GLM(pl.Series(values), Y, device="cpu").names[1] == "x1"


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([1, 2, 1, 2]),
        pd.Series([1, 2, 1, 2], dtype="category"),
        pl.Series(list("1212"), dtype=pl.Categorical),
        pl.Series(list("1212"), dtype=pl.Enum(["1", "2"])),
    ],
)
def test_categories_are_not_read_as_quantities(column):
    with pytest.raises(TypeError, match="is categorical"):
        gs.GLM(column, Y, device="cpu")
