"""Changes to a table or a formula that must not change a mixed fit."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gpustat as gs

ROWS = 360
TERMS = "x + f + (x | g) + (1 | h)"
OUTCOMES = {"gaussian": "y", "poisson": "n"}

pytestmark = pytest.mark.parametrize("family", OUTCOMES)


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    g, h, x = rng.integers(0, 15, ROWS), rng.integers(0, 8, ROWS), rng.normal(size=ROWS)
    effects = rng.normal(size=(3, 15))
    eta = 1 + 0.3 * x + 0.6 * effects[0, g] + 0.4 * effects[1, g] * x + 0.5 * effects[2, h]
    columns = {"y": eta + 0.5 * rng.normal(size=ROWS), "n": rng.poisson(np.exp(eta))}
    return pd.DataFrame(columns | {"x": x, "g": g, "h": h, "f": rng.choice(list("abc"), ROWS)})


def fit_of(data, family, terms=TERMS, device="cpu", reml=None, **options):
    model = gs.GLMM(f"{OUTCOMES[family]} ~ {terms}", data, family, device=device, **options)
    fit = model.fit(reml=reml)
    assert fit.converged
    return fit


def assert_same(fit, expected):
    assert_allclose(fit.llf, expected.llf, rtol=0, atol=1e-7)
    assert_allclose(fit.params, expected.params, rtol=0, atol=1e-5 * expected.bse.min())
    assert_allclose(fit.bse, expected.bse, rtol=1e-4)
    assert_allclose(fit.variance_components, expected.variance_components, rtol=1e-4, atol=1e-5)


def test_shuffling_the_rows(data, family, device):
    fit = fit_of(data.sample(frac=1, random_state=0), family, device=device)
    assert_same(fit, expected := fit_of(data, family))
    assert_allclose(fit.fittedvalues.sort_index(), expected.fittedvalues, rtol=1e-5, atol=1e-6)


def test_renaming_columns_and_reordering_terms(data, family):
    renamed = data.rename(columns={"x": "dose (mg)", "g": "class"})
    fit = fit_of(renamed, family, "(1 | h) + `dose (mg)` + (1 + `dose (mg)` | `class`) + f")
    expected = fit_of(data, family)
    assert_allclose(fit.llf, expected.llf, rtol=0, atol=1e-7)
    assert_allclose(fit.random_effects["class"], expected.random_effects["g"], atol=1e-5)


def test_the_type_of_the_ids(data, family):
    expected, g = fit_of(data, family), data.g
    for ids in (
        g.astype(np.int8),
        g.astype("Int64") - 7,
        g * 2**58 + 1,
        g.astype(np.uint64) + np.uint64(2**63),
        g / 10,
        g.map("id{:02}".format),
        g.map("id{:02}".format).astype(object),
        pd.to_datetime(g, unit="D"),
        pd.Series(pd.Categorical(g, range(20, -1, -1))),
    ):
        fit = fit_of(data.assign(g=ids), family)
        assert_same(fit, expected)
        effects = fit.random_effects["g"].loc[ids.tolist()]
        assert_allclose(effects, expected.random_effects["g"].loc[g], atol=1e-5)
        assert_allclose(fit.predict(data.assign(g=ids)[:9]), fit.fittedvalues[:9], rtol=1e-10)


def test_the_frame_library(data, family):
    expected, columns = fit_of(data, family), data.astype({"g": str}).to_dict("list")
    polars = pl.DataFrame(columns)
    for table in (columns, polars, polars.cast({"g": pl.Categorical}), data.to_records()):
        assert_same(fit_of(table, family), expected)


def test_frequency_weights_repeat_rows(data, family):
    times = np.arange(ROWS) % 3 * (data.g != 4)
    fit = fit_of(data, family, freq_weights=times)
    expected = fit_of(data.loc[data.index.repeat(times)], family)
    assert_same(fit, expected)
    assert fit.nobs == expected.nobs
    assert_allclose(fit.df, expected.df, rtol=1e-3)


def test_dropped_and_weightless_rows_are_absent(data, family):
    data.index = [f"r{ROWS - row}" for row in range(ROWS)]
    is_lost = (data.g == 4) | (np.arange(ROWS) % 9 == 0)
    expected = fit_of(data[~is_lost], family)
    with pytest.warns(gs.DataWarning, match="dropped"):
        dropped = fit_of(data.assign(h=data.h.mask(is_lost)), family, missing="drop")
    weightless = fit_of(data.assign(x=data.x.mask(is_lost)), family, weights=1.0 - is_lost)
    for fit in (dropped, weightless):
        assert_same(fit, expected)
        assert fit.random_effects["g"].index.equals(expected.random_effects["g"].index)
    pd.testing.assert_series_equal(dropped.fittedvalues, expected.fittedvalues, atol=1e-5)


def test_the_ways_to_give_an_offset(data, family):
    data["t"] = 1 + data.h % 3
    expected = fit_of(data, family, offset=np.log(data.t))
    assert_same(fit_of(data, family, f"offset(log(t)) + {TERMS}"), expected)
    if family == "poisson":
        assert_same(fit_of(data, family, exposure="t"), expected)


def test_shorthand(data, family):
    assert_same(fit_of(data, family, "(x || g)"), fit_of(data, family, "(1|g) + (0 + x|g)"))
    nested = fit_of(data.assign(cell=100 * data.h + data.g), family, "(1|h) + (1|cell)")
    assert_same(fit_of(data, family, "(1 | h/g)"), nested)


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e8), (0, 1e-8), (1e6, 1), (1.7e9, 86400)])
def test_the_origin_and_the_unit_of_a_column(data, family, origin, unit):
    """ML, as the restricted likelihood depends on the unit. A warning would be an error."""
    fit = fit_of(data.assign(x=origin + unit * data.x), family, reml=False)
    expected = fit_of(data, family, reml=False)
    assert not fit.is_singular
    assert_allclose(fit.llf, expected.llf, rtol=0, atol=1e-6)
    assert_allclose(fit.params["x"] * unit, expected.params["x"], rtol=1e-5)
    assert_allclose(fit.bse["x"] * unit, expected.bse["x"], rtol=1e-4)
    assert_allclose(fit.fittedvalues, expected.fittedvalues, rtol=1e-5, atol=1e-5)
