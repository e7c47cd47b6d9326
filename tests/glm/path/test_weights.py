"""``penalty_weights``, in `fit` and `fit_path`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from tests.support.glm import policies, simulate

# The columns are age, two of zone, two of C(band), log(years), and two of age:zone.
FORMULA = "claims ~ age + zone + C(band) + log(years) + age:zone"


def fit_with(weights):
    model = gs.GLM.from_formula(FORMULA, policies(), "poisson", device="cpu")
    return model.fit(penalty=0.05, l1_ratio=0.5, penalty_weights=weights)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({}, [1, 1, 1, 1, 1, 1, 1, 1]),
        ({"zone": 0, "age": 2}, [2, 0, 0, 1, 1, 1, 1, 1]),
        ({"band": 0, "years": 3}, [1, 1, 1, 0, 0, 3, 1, 1]),
        ({"C( band )": 2, "C(band)[T.3]": 0, "band": 9}, [1, 1, 1, 2, 0, 1, 1, 1]),
        ({"coef": 0, "age:zone": np.float32(2)}, [0, 0, 0, 0, 0, 0, 2, 2]),
        (pd.Series({"zone[T.south]": 4, "age": 0}), [0, 1, 4, 1, 1, 1, 1, 1]),
    ],
)
def test_the_most_specific_key_wins(weights, expected):
    assert_array_equal(fit_with(weights).params, fit_with(expected).params)


@pytest.mark.parametrize("kind", ["poisson-log", "multinomial-logit"])
@pytest.mark.parametrize(("l1_ratio", "power"), [(1, 1), (0, 2)])
def test_a_weight_acts_as_a_change_of_the_columns_unit(kind, l1_ratio, power):
    problem, units = simulate(kind), np.array([0.5, 1, 4])
    options = {"penalty": 0.01, "l1_ratio": l1_ratio}
    fit = problem.model().fit(penalty_weights=units**power, **options)
    expected = problem.model(X=problem.X / units).fit(**options)
    assert_allclose(fit.fittedvalues, expected.fittedvalues, rtol=1e-7)
    assert_allclose(fit.df_model, expected.df_model, rtol=1e-7)


def test_a_path_starts_from_the_fit_of_the_unpenalised_terms():
    data = policies()
    path = gs.GLM.from_formula(FORMULA, data, "poisson").fit_path(
        penalties=2, penalty_weights={"zone": 0}
    )
    expected = gs.GLM.from_formula("claims ~ zone", data, "poisson").fit().params
    assert_allclose(path.params.iloc[0], expected.reindex(path.names, fill_value=0), atol=1e-6)


def test_a_path_warns_of_an_unpenalised_column_that_separates_the_outcomes():
    model = gs.GLM.from_formula("I(age > 50) ~ age + zone", policies(), "binomial")
    with pytest.warns(gs.ConvergenceWarning) as caught:
        model.fit_path(penalties=[0.1], penalty_weights={"age": 0})
    assert "separated by 'age'" in str(caught.pop(gs.SeparationWarning).message)


def test_a_fit_keeps_its_own_weights_and_saves_them(tmp_path):
    weights = np.arange(8.0)
    fit = fit_with(weights)
    weights[:] = 0
    fit.save(tmp_path / "fit")
    loaded = gs.load(tmp_path / "fit")
    assert_array_equal(loaded._options.penalty_weights, np.arange(8))
    assert loaded.summary().as_text() == fit.summary().as_text()


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ({"zones": 1}, ValueError, r"names 'zones', but.*the terms 'age', 'zone', 'C\(band\)'"),
        ({"Intercept": 1}, ValueError, "never penalised"),
        ({"C(band)": 1, "C( band)": 2}, ValueError, "more than one key"),
        (pd.Series([1, 2], ["age", "age"]), ValueError, "more than one entry for 'age'"),
        ({"age": "1"}, TypeError, r"penalty_weights\['age'\] must be a number"),
        ({"age": np.inf}, ValueError, "must be a finite number"),
        ({"zone": -1}, ValueError, r"that of 'zone\[T.north\]' is -1"),
        ({"coef": 0}, ValueError, "all 0"),
        ([1] * 9, ValueError, "each of the 8 columns of X without the intercept"),
        ([np.nan] * 8, ValueError, "that of 'age' is nan"),
        (2, ValueError, "must be a dict"),
    ],
)
def test_bad_weights_are_refused(weights, error, message):
    with pytest.raises(error, match=message):
        fit_with(weights)


def test_weights_need_a_penalty():
    with pytest.raises(ValueError, match="penalty_weights needs a penalty above 0"):
        simulate("poisson-log").model().fit(penalty_weights={"x1": 2})
