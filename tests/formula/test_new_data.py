"""New rows are read with the training types, and with what each term learnt."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.glm import policies


@pytest.fixture
def data():
    table = policies()
    hours = pd.to_timedelta(np.arange(len(table)) * 7, "h")
    start = pd.Timestamp("2024-03-01", tz="Europe/Berlin")
    return table.assign(time=(start + hours).as_unit("ns"), wait=hours.as_unit("ns"))


def fit_to(data, right):
    return gs.GLM.from_formula(f"claims ~ {right}", data, "poisson").fit()


def winsorized(values):
    return values.clip(*values.quantile([0.01, 0.99]))


def lumped(labels):
    return labels.where(labels.map(labels.value_counts()) > labels.value_counts().min(), "other")


def by_household(values, households):
    return values.groupby(households).transform("sum")


def imputed(values):
    return values.fillna(values.mean())


@pytest.mark.parametrize(
    "term",
    [
        "I(age / age.max())",
        "I(age - np.mean(age))",
        "I((age - age.mean())**2 - ((age - age.mean())**2).mean())",
        "I(age / len(age))",
        "I(age / max(age))",
        "np.clip(age, *np.percentile(age, [5, 95]))",
        "I(zone == zone.mode()[0])",
        "I((time - time.min()).dt.days)",
        "I(center(age) * center(age) + scale(center(years)))",
        "bs(age, knots=age.quantile([0.3, 0.6]))",
        "pd.cut(age, np.quantile(age, [0, 0.5, 1]), include_lowest=True)",
    ],
)
def test_a_summary_of_the_table_is_kept(data, term, tmp_path):
    fit = fit_to(data, term)
    fit.save(tmp_path / "fit")
    for rows in [5], [9, 2, 2], data.age.argsort()[:20]:
        for result in fit, gs.load(tmp_path / "fit", trust=True):
            assert_allclose(result.predict(data.iloc[rows]), fit.fittedvalues.iloc[rows], 1e-11)


@pytest.mark.parametrize(
    "term",
    [
        "age.rank()",
        "pd.qcut(age, 3)",
        "pd.cut(age, 3)",
        "lag(age, 400).fillna(age.cumsum())",
        "age.groupby(zone).transform('mean')",
        "pd.factorize(zone)[0]",
        "zone.astype('category').cat.codes",
        "np.arange(len(age))",
        "winsorized(years)",
        "lumped(agent)",
        "imputed(holed)",
        "by_household(years, household)",
    ],
)
def test_a_term_that_reads_other_rows_fits_and_is_named_by_predict(data, term, tmp_path):
    data["household"] = np.where(np.arange(len(data)) == 201, 77, np.arange(len(data)))
    data["holed"] = data.age.mask(np.arange(len(data)) == 123)
    fit = fit_to(data, f"{{{term}}}")
    assert_allclose(fit.predict(), fit.fittedvalues)
    fit.save(tmp_path / "fit")
    for result in fit, gs.load(tmp_path / "fit"):
        with pytest.raises(ValueError, match=f"{re.escape(term)}.*depends on other rows"):
            result.predict(data[:5])


TIMES = {
    "seconds": lambda time: time.dt.as_unit("s"),
    "another zone": lambda time: time.dt.tz_convert("UTC"),
    "local times": lambda time: time.dt.tz_localize(None),
    "objects": lambda time: time.astype(object),
    "arrow": lambda time: time.convert_dtypes(dtype_backend="pyarrow"),
}


@pytest.mark.parametrize("form", TIMES)
def test_new_times_take_the_training_unit_and_zone(data, form, tmp_path):
    fit = fit_to(data, "I(time.astype('int64')) + I(time.dt.hour) + I(wait.astype('int64')**2)")
    fit.save(tmp_path / "fit")
    new = data[:9].assign(time=TIMES[form](data.time[:9]), wait=data.wait[:9].dt.as_unit("ms"))
    for result in fit, gs.load(tmp_path / "fit", trust=True):
        assert_allclose(result.predict(new), fit.fittedvalues[:9], 1e-9)


def test_a_zone_is_refused_where_training_had_none(data):
    fit = fit_to(data.assign(time=data.time.dt.tz_localize(None)), "I(time.dt.hour)")
    with pytest.raises(TypeError, match="no time zone in the column 'time'"):
        fit.predict(data)


def test_new_doubles_are_compared_as_the_training_singles_were(data):
    data["dose"] = np.resize([0.1, 0.2, 0.3], len(data))
    fit = fit_to(data.astype({"dose": "float32"}), "I(dose > 0.1) + I(dose == 0.3)")
    assert_allclose(fit.predict(data), fit.fittedvalues)


def test_a_declared_level_is_known_though_no_row_has_it(data, tmp_path):
    formula = "claims ~ C(zone, levels=['north', 'west', 'south', 'east'])"
    gs.GLM.from_formula(formula, data).fit(penalty=0.1).save(tmp_path / "fit")
    fit = gs.load(tmp_path / "fit")
    assert_allclose(*fit.predict({"zone": ["west", "north"]}))
    with pytest.raises(ValueError, match="unknown level 'centre'"):
        fit.predict({"zone": ["centre"]})
