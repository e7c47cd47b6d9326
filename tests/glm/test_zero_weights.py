"""A row of weight 0 counts for nothing, whatever it holds."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, fit_options, simulate

HAS_ZERO_WEIGHT = np.arange(300) % 7 == 3
GROUPS = np.where(HAS_ZERO_WEIGHT, np.nan, np.arange(300) % 20)


def with_bad_rows(kind, weight, value, device="cpu"):
    """Give a model with that value all over its rows of weight 0, and the one without them."""
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    arrays = {"X": problem.X, "y": problem.y, **problem.row_data}
    clean = problem.model(**{name: values[~HAS_ZERO_WEIGHT] for name, values in arrays.items()})
    arrays = {name: values.astype(float) for name, values in arrays.items()}
    for name, values in arrays.items():
        values[HAS_ZERO_WEIGHT] = 0 if name == weight else value
    return problem.model(device, **arrays), clean


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("weight", "value"), [("weights", np.nan), ("freq_weights", -np.inf)])
def test_the_fit_is_that_of_the_other_rows(kind, weight, value):
    model, clean = with_bad_rows(kind, weight, value)
    both = [{}, *fit_options(model, GROUPS)], [{}, *fit_options(clean, GROUPS[~HAS_ZERO_WEIGHT])]
    for options, clean_options in zip(*both, strict=True):
        fit, expected = model.fit(**options), clean.fit(**clean_options)
        for name in ("params", "bse", "pvalues", "llf", "null_deviance", "scale", "df_resid"):
            assert_allclose(getattr(fit, name), getattr(expected, name), 1e-6, 1e-9, err_msg=name)
    assert_allclose(model._core.default_priors(), clean._core.default_priors())


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_such_rows_have_no_score_residual_or_leverage(device, kind):
    model, clean = with_bad_rows(kind, "weights", np.nan, device)
    fit, expected = pickle.loads(pickle.dumps(model.fit())), clean.fit()
    for name in ["resid_deviance", *["resid_pearson", "leverage"] * (not model.classes)]:
        assert not getattr(fit, name)[HAS_ZERO_WEIGHT].any()
        assert_allclose(getattr(fit, name)[~HAS_ZERO_WEIGHT], getattr(expected, name), 1e-6, 1e-7)
    assert not model.row_score(fit.all_params)[HAS_ZERO_WEIGHT].any()
    assert np.isnan([fit.fittedvalues[HAS_ZERO_WEIGHT], fit.predict()[HAS_ZERO_WEIGHT]]).all()


def test_a_row_with_only_a_bad_outcome_is_still_predicted():
    data = {"x": [0, 0, 1, 1, 1], "cost": [0, 100, np.nan, 400, 100], "claims": [0, 2, 0, 1, 2]}
    fit = gs.GLM.from_formula("cost ~ x", data, "gamma", weights="claims").fit()
    assert_allclose(fit.predict(), [100, 100, 200, 200, 200])
    assert fit.nobs == 3


def test_a_formula_keeps_such_rows():
    data = {"x": [1, 2, 3, 5, 4, np.nan, 0, 2], "zone": [*"ababaaa", None], "y": range(8)}
    fit = gs.GLM.from_formula("y ~ x + zone", data, weights=[1, 1, 1, 1, 1, 0, 0, 0]).fit()
    assert fit.predict().isna().tolist() == [False] * 5 + [True, False, True]


def test_a_level_that_only_such_rows_have_is_no_level():
    data = {"zone": [*"??ababa"], "y": [0, 0, 1, 5, 2, 7, 3]}
    fit = gs.GLM.from_formula("y ~ zone", data, weights=[0, 0, 1, 1, 1, 1, 1]).fit()
    assert_allclose(fit.params, [2, 4])
    assert fit.predict().isna().tolist() == [True] * 2 + [False] * 5


def test_the_least_weight_is_checked():
    with pytest.raises(ValueError, match="row 1 is 0"):
        gs.GLM(np.empty((3, 0)), [0, 0, 1], "gamma", weights=[0, 1e-300, 1])
