"""A path agrees with `fit` at each penalty, and its scores with refitting each fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpustat as gs
from tests.support import rating
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, policies, simulate
from tests.support.path import assert_equal_paths

GRID = {"penalties": 4, "min_ratio": 0.03}
OPTIONS = {"l1_ratio": 0.7, "standardize": True, "penalty_weights": [0.5, 0, 2]}
FOLDS = np.arange(300) % 3


def held_out_deviance(problem, params, is_held_out):
    """Twice the rows' log-likelihood in the saturated model, less that at `params`, at scale 1."""
    row_data = problem.row_data | {"freq_weights": problem.row_data["freq_weights"] * is_held_out}
    model = problem.model(**row_data)
    params = np.r_[params, [1.0] * (len(model.names) - len(params))]
    return np.sum(row_data["freq_weights"] * model._core.rows("deviance", params, None) ** 2)


@pytest.mark.parametrize("kind", KINDS)
def test_each_penalty_and_each_fold_is_an_ordinary_fit(kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    model, row_data = problem.model(), problem.row_data
    path = model.fit_path(folds=FOLDS, **GRID, **OPTIONS)
    weights = row_data["weights"] * row_data["freq_weights"] * row_data.get("trials", 1)
    for row, penalty in enumerate(path.penalties):
        fit = model.fit(penalty=penalty, **OPTIONS)
        assert_allclose(path.params[row], fit.params, atol=1e-6)
        assert_allclose(path.deviance[row], fit.deviance, rtol=1e-6)
        if path.shape is not None:
            assert_allclose(path.shape[row], fit.shape, rtol=1e-5)
        for fold in range(3):
            training = problem.model(freq_weights=row_data["freq_weights"] * (fold != FOLDS))
            if path.shape is None:
                params = training.fit(penalty=penalty, **OPTIONS).params
            else:  # fitted at this penalty's shape, and scored at the first one's
                known = fit._options.penalty_arguments | {"known_aux": fit.shape}
                params = np.r_[training._core.fit(1e-8, 100, **known)["params"][:-1], path.shape[0]]
            expected = held_out_deviance(problem, params, fold == FOLDS)
            actual = path.fold_deviance[row, fold] * weights[fold == FOLDS].sum()
            assert_allclose(actual, expected, rtol=1e-6)
    expected = model.fit(penalty=path.best_penalty, **OPTIONS)
    for name in ("all_params", "llf", "aic", "null_deviance"):
        assert_allclose(getattr(path.best, name), getattr(expected, name), rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_the_grid_starts_where_the_first_coefficient_leaves_zero(kind):
    model = simulate(kind, row_data=ALL_ROW_DATA).model()
    path = model.fit_path(penalties=3)
    assert_allclose(path.penalties / path.penalties[0], [1, 1e-2, 1e-4])
    assert path.nonzero[[0, -1]].tolist() == [0, 3]
    assert model.fit_path(penalties=[0.999 * path.penalties[0]]).nonzero.tolist() == [1]


def test_the_grid_is_shorter_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    path = gs.GLM(rng.normal(size=(20, 50)), rng.normal(size=20), device="cpu").fit_path()
    assert_allclose(path.penalties[-1] / path.penalties[0], 1e-2)
    assert (path.params.shape, path.nonzero.max() < 20) == ((100, 51), True)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("double", 1e-6), ("single", 1e-3), ("half", 1e-3)]
)
@pytest.mark.parametrize(
    "kind",
    [
        k if k == "poisson-log" else pytest.param(k, marks=pytest.mark.thorough)
        for k in DEFAULT_KINDS
    ],
)
def test_every_device_and_precision_gives_the_same_path(device, kind, dtype, tolerance):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    path, expected = (
        model.fit_path(folds=FOLDS, **GRID, **OPTIONS)
        for model in (problem.model(device, dtype=dtype), problem.model())
    )
    assert_equal_paths(path, expected, tolerance)


@pytest.mark.no_float64
def test_the_default_precision_finishes_the_best_fit_in_double(device):
    problem = simulate("poisson-log", row_data=ALL_ROW_DATA)
    path = problem.model(device).fit_path(folds=FOLDS, **GRID)
    assert_equal_paths(path, problem.model().fit_path(folds=FOLDS, **GRID), 1e-3)
    expected = problem.model().fit(penalty=path.best_penalty, l1_ratio=1)
    assert_allclose(path.best.params, expected.params, atol=1e-8)


def test_factors_and_sparse_columns_are_their_dummies(device):
    data, formula = rating.table(), "y ~ a + C(zone) + C(car) * b"
    options = {"penalties": 5, "min_ratio": 0.003, "l1_ratio": 0.9, "folds": 3, "seed": 1}
    expected = rating.dense_model(formula, data).fit_path(**options)
    X = sparse.csr_array(rating.dummies(formula, data))
    for model in (
        gs.GLM.from_formula(formula, data, "poisson", device=device),
        gs.GLM(X, data.y, "poisson", device=device),
    ):
        assert_equal_paths(
            model.fit_path(**options), expected, 1e-6 if device.has_float64 else 1e-3
        )
    assert expected.nonzero[-1] > 100


@pytest.mark.parametrize("standardize", [False, True])
def test_a_level_that_a_folds_training_rows_lack_is_predicted_as_the_reference(standardize):
    data = policies()
    data["fold"] = np.arange(len(data)) % 2
    data.loc[data.index[[0, 2]], ["agent", "claims"]] = ["rare", 9]
    options = {"penalties": [0.01], "standardize": standardize}
    path = gs.GLM.from_formula("claims ~ agent", data).fit_path(folds="fold", **options)
    fit = gs.GLM.from_formula("claims ~ agent", data[data.fold == 1]).fit_path(**options)
    held_out = data[data.fold == 0]
    errors = held_out.claims - fit.fit_at(0.01).predict(held_out, new_levels="reference")
    assert_allclose(path.fold_deviance[0, 0], np.mean(errors**2), rtol=1e-6)


def test_shares_have_a_path_whose_fits_estimate_their_scale():
    model = gs.GLM.from_formula("I(years / 4) ~ age + zone", policies(), "binomial")
    path = model.fit_path(l1_ratio=0, folds=3, seed=0, **GRID)
    expected = model.fit(penalty=path.best_penalty, scale="pearson")
    assert_allclose(path.best.bse, expected.bse, rtol=1e-6)


def test_penalties_may_come_in_any_order_and_form():
    model = simulate("poisson-log").model()
    expected = model.fit_path(penalties=np.array([0.5, 0.25, 0.125]))
    for penalties in ([0.125, 0.5, 0.25, 0.5], pd.Series([0.25, 0.125, 0.5], dtype="float32")):
        assert_array_equal(model.fit_path(penalties=penalties).params, expected.params)
    assert model.fit_path(penalties=np.int32(1)).nonzero.tolist() == [0]


def test_a_model_without_an_intercept_penalises_every_column():
    model = simulate("binomial-logit").model(intercept=False)
    path = model.fit_path(**GRID)
    assert not path.params[0].any()
    expected = model.fit(penalty=path.penalties[-1], l1_ratio=1).params
    assert_allclose(path.params[-1], expected, atol=1e-6)


def test_penalties_that_do_not_converge_are_reported():
    with pytest.warns(gs.ConvergenceWarning, match="did not converge at 2 of the 2 penalties"):
        path = simulate("poisson-log").model().fit_path(penalties=[0.1, 0.001], max_iter=1)
    assert path.is_converged.tolist() == [False, False]
    assert "did not converge" in path.summary().as_text()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"penalties": 0}, ValueError, "penalties must be from 1 to 10000"),
        ({"penalties": True}, TypeError, "penalties must be an integer"),
        ({"penalties": 0.1}, TypeError, "a count, or a list of values"),
        ({"penalties": []}, ValueError, "from 1 to 10000 values"),
        ({"penalties": [1, 0]}, ValueError, r"for no penalty, use fit\(\)"),
        ({"penalties": [1, np.nan]}, ValueError, "finite and above 0, but one is nan"),
        ({"penalties": [1], "min_ratio": 0.1}, ValueError, "these are values"),
        ({"min_ratio": 1}, ValueError, "min_ratio must be"),
        ({"l1_ratio": 1.5}, ValueError, "l1_ratio must be from 0 to 1"),
        ({"standardize": "yes"}, TypeError, "standardize must be True or False"),
        ({"tol": 0}, ValueError, "tol must be"),
        ({"max_iter": 0}, ValueError, "max_iter must be"),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        simulate("poisson-log").model().fit_path(**options)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("claims ~ 1", "poisson", "X has none"),
        ("claims ~ age | zone", "poisson", "fit_path is not available with absorbed effects"),
        ("I(0 * claims) ~ age", "poisson", "every y is 0"),
        ("I(1 + 0 * claims) ~ age", "binomial", "every y is a success"),
    ],
)
def test_a_model_that_has_no_path_is_refused(formula, family, message):
    with pytest.raises(ValueError, match=message):
        gs.GLM.from_formula(formula, policies(), family).fit_path()


def test_a_mixed_model_has_no_path():
    with pytest.raises(ValueError, match="takes no penalty"):
        gs.GLMM("claims ~ age + (1 | agent)", policies()).fit_path(folds=5)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_a_class_without_rows_is_refused(family):
    with pytest.raises(ValueError, match="no row is in the class 4"):
        simulate(f"{family}-logit").model(classes=range(5)).fit_path()
