"""Large fits, which start from a subsample of their rows."""

from functools import partial

import numpy as np
import pytest

import gpustat as gs
from tests.support.common import logistic_data
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, assert_equal_fits, simulate

ROWS, COLUMNS = 620_000, 12


def without_subsample(make_model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUSTAT_TEST_NO_SUBSAMPLE", "1")
        return make_model()


def both(X, y, family="binomial", **options):
    make_model = partial(gs.GLM, X, y, family, device="cpu", **options)
    return make_model(), without_subsample(make_model)


@pytest.mark.mark_cases(
    "thorough",
    kind=["gaussian-log", "gamma-inverse", "tweedie-log", "binomial-logit", "poisson-log"],
)
@pytest.mark.parametrize("kind", [*DEFAULT_KINDS, "gaussian-log", "gamma-inverse"])
def test_the_fit_is_the_same(kind):
    problem = simulate(kind, ROWS, COLUMNS, ALL_ROW_DATA, classes=3)
    fit, plain = problem.model().fit(), without_subsample(problem.model).fit()
    assert_equal_fits(fit, plain)


def test_it_takes_fewer_steps(device):
    X, y = logistic_data(ROWS, COLUMNS)
    y = np.where(np.abs(X[:, 0]) > 0.3, X[:, 0] > 0, y)
    plain = both(X, y)[1]
    for options in ({}, {"penalty": 1e-4}):
        fit, expected = gs.GLM(X, y, "binomial", device=device).fit(**options), plain.fit(**options)
        assert_equal_fits(fit, expected)
        assert fit.iterations < expected.iterations


def test_an_array_has_the_same_subsample(device):
    X, y = logistic_data(ROWS, COLUMNS)
    X, y = X.astype("f4"), np.where(np.abs(X[:, 0]) > 0.3, X[:, 0] > 0, y)
    fit = gs.GLM(gs.asarray(X, device=device), y, "binomial").fit()
    expected = gs.GLM(X, y, "binomial", device=device).fit()
    assert_equal_fits(fit, expected)
    assert fit.iterations == expected.iterations


def test_a_subsample_that_misleads_is_passed_over():
    X, y = logistic_data(ROWS, COLUMNS)
    rare = X.copy()
    rare[:, 0] = np.arange(ROWS) % 20_000 == 0
    few = np.zeros(ROWS)
    few[::30_000] = 1
    for case in [(rare, y), (X, few), (X[np.argsort(y)], np.sort(y))]:
        assert_equal_fits(*(model.fit() for model in both(*case)))


def test_separation_and_aliases_are_still_found():
    X, y = logistic_data(ROWS, COLUMNS)
    X[:, 2] = X[:, 2] > 1
    with pytest.warns(gs.SeparationWarning, match="by 'x3',"):
        both(X, np.maximum(y, X[:, 2]))[0].fit()
    X[:, 5] = X[:, 0] - X[:, 1]
    with pytest.warns(gs.DataWarning, match="explain 'x6'"):
        both(X, y)[0].fit()
    X[1000:1020, 5] += 1  # in rows that the subsample may lack
    assert np.isfinite(both(X, y)[0].fit().params).all()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_separation_by_a_rare_reference_level_is_found(family):
    X, y = logistic_data(ROWS, COLUMNS)
    levels = np.arange(ROWS) % 3 + 1
    levels[1000:1008] = y[1000:1008] = 0
    X[:, :3] = levels[:, None] == [1, 2, 3]
    with pytest.warns(gs.SeparationWarning, match="by 'x1', 'x2', 'x3',"):
        assert not both(X, y, family)[0].fit().converged
