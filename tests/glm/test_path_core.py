"""The core's penalty path: each kernel's folds, the working set, and problems that are hard."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import gpustat as gs
from gpustat import _core
from gpustat._glm import storage
from tests.support.glm import ALL_ROW_DATA, KINDS, simulate

FOLDS = 3


def follow(core, penalties=12, folds=0, **changes):
    options = {"min_ratio": 1e-2, "l1_ratio": 1.0, "standardize": False, "penalty_weights": None}
    path = _core.fit_path(
        core, penalties, folds=folds, tol=1e-7, max_iter=1000, **options | changes
    )
    assert path["is_converged"].all()
    return path


def fold_numbers(model):
    return np.random.default_rng(1).permutation(model.nobs) % FOLDS


def cross_validate(model, **options):
    return follow(_core.with_folds(model._core, fold_numbers(model), FOLDS), folds=FOLDS, **options)


def assert_same_path(path, expected, tolerance=1e-6):
    for name in ("penalties", "params", "deviance", "held_out_deviance", "fold_weights"):
        assert_allclose(path[name], expected[name], rtol=tolerance, atol=tolerance, err_msg=name)


def assert_optimal(model, path, l1_ratio=1.0, weights=1.0, tolerance=1e-7):
    """Check the optimality conditions of a model with an intercept and no auxiliary parameter."""
    weights = np.r_[0, np.broadcast_to(weights, len(model.names) - 1)]
    gradients = model.value_and_grad(path["params"])[1] / model.nobs
    for penalty, b, gradient in zip(path["penalties"], path["params"], gradients, strict=True):
        pull, l1 = gradient - penalty * (1 - l1_ratio) * weights * b, penalty * l1_ratio * weights
        assert np.where(b == 0, np.abs(pull) - l1, np.abs(pull - l1 * np.sign(b))).max() < tolerance


@pytest.mark.parametrize("kind", KINDS)
def test_a_fold_is_the_model_without_its_rows(kind):
    problem = simulate(kind, rows=400, columns=5, row_data=ALL_ROW_DATA)
    model, options = problem.model(), {"l1_ratio": 0.6, "standardize": True}
    path = cross_validate(model, **options)
    penalty = path["penalties"][7]
    expected = model.fit(penalty=penalty, **options)
    count = len(expected.params)
    assert_allclose(path["params"][7, :count], expected.params, atol=1e-7)
    assert_allclose(path["deviance"][7], expected.deviance, rtol=1e-7)
    if problem.family == "negative_binomial":  # its folds take the shape from all the rows
        assert_allclose(path["params"][7, -1], expected.shape, rtol=1e-6)
        return
    counts, is_held_out = problem.row_data["freq_weights"], fold_numbers(model) == 1
    trained = problem.model(freq_weights=counts * ~is_held_out).fit(penalty=penalty, **options)
    squares = problem.model()._core.rows("deviance", trained._result.params, None) ** 2
    assert_allclose(path["held_out_deviance"][1, 7], (counts * squares)[is_held_out].sum(), 1e-6)


@pytest.mark.parametrize(
    ("kind", "columns", "classes"),
    [
        ("poisson-log", 5, 0),
        ("binomial-logit", 60, 0),
        ("multinomial-logit", 40, 4),
        pytest.param("ordinal-logit", 5, 4, marks=pytest.mark.thorough),
        pytest.param("multinomial-logit", 3, 3, marks=pytest.mark.thorough),
        pytest.param("multinomial-logit", 12, 11, marks=pytest.mark.thorough),
        pytest.param("gaussian-identity", 1500, 0, marks=pytest.mark.thorough),
        pytest.param("gaussian-identity", 4200, 0, marks=pytest.mark.thorough),
    ],
)
def test_each_kernel_leaves_out_the_same_rows(opencl_device, kind, columns, classes):
    problem = simulate(kind, 203, columns, ("offset", "freq_weights"), classes)
    options = {"penalties": 4, "min_ratio": 0.3}
    path = cross_validate(problem.model(opencl_device, dtype="double"), **options)
    assert_same_path(path, cross_validate(problem.model(), **options))


@pytest.mark.filterwarnings("ignore::gpustat.StreamingWarning")
def test_chunks_and_streaming_change_nothing(device, monkeypatch, tmp_path):
    problem = simulate("poisson-log", 1501, 5, ("offset", "freq_weights"))
    expected = cross_validate(problem.model())
    monkeypatch.setattr(storage, "_chunk_bytes", 8000)
    np.save(tmp_path / "x.npy", problem.X)
    limit = device.memory_stats()["in_use"] + 40_000
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    streaming = problem.model(device, X=X, memory_limit=limit)
    assert streaming.is_streaming
    for model in (problem.model(device), streaming):
        assert_same_path(cross_validate(model), expected)


def correlated(rng, rows, columns):
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return X, X[:, :10] @ rng.normal(0, 0.5, 10)


@pytest.mark.parametrize("kind", ["gaussian-identity", "multinomial-logit", "ordinal-logit"])
def test_shards_form_the_same_working_set(kind):
    problem = simulate(kind, 60, 600, ("weights",), classes=3)
    problem.X[:30] = 5 + 4 * problem.X[:30]  # so that the shards' scalings differ
    whole, folds, selected = problem.model(), np.arange(60) % FOLDS, []
    spec = storage.model_spec(whole._predictor.family, False, whole._predictor.intercept, "float64")
    shards = []
    for rows in (slice(30), slice(30, None)):
        weights = problem.row_data["weights"][rows]
        core = problem.model(X=problem.X[rows], y=problem.y[rows], weights=weights)._core
        shards.append(_core.with_folds(core, folds[rows], FOLDS))

    def send(message, size):
        selected.append(message[7])
        return [shard.answer(message) for shard in shards]

    joined = _core.join_glm(tuple(shard.shard_summary() for shard in shards), 600, spec, send)
    expected = follow(_core.with_folds(whole._core, folds, FOLDS), folds=FOLDS, min_ratio=0.1)
    assert_same_path(follow(joined, folds=FOLDS, min_ratio=0.1), expected, 1e-5)
    assert 0 < max(selected) < 600


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_more_columns_than_rows(form, l1_ratio):
    rng = np.random.default_rng(0)
    X, eta = correlated(rng, 80, 1200)
    model = gs.GLM(form(X), rng.random(80) < special.expit(eta), "binomial", device="cpu")
    path = follow(model._core, 30, l1_ratio=l1_ratio)
    assert_optimal(model, path, l1_ratio)
    assert (np.count_nonzero(path["params"][0]) == 1) == (l1_ratio > 0)


@pytest.mark.thorough
@pytest.mark.parametrize("dtype", ["double", "half"])
def test_a_device_selects_the_same_working_set(opencl_device, dtype):
    problem = simulate("gaussian-identity", 60, 600)
    path = follow(problem.model(opencl_device, dtype=dtype)._core)
    expected = follow(problem.model()._core)
    assert_allclose(path["params"], expected["params"], atol=1e-6 if dtype == "double" else 1e-3)
    assert path["passes"] < 20 * 12


def test_a_column_that_the_strong_rule_missed_still_enters():
    """The last column is all but orthogonal to y until the first is fitted."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2000))
    y = X[:, 0] + 0.01 * rng.normal(size=300)
    X[:, -1] *= 3
    X[:, 0] += X[:, -1]
    X[:, -1] -= y * (y @ X[:, -1]) / (y @ y)
    model = gs.GLM(X, y, device="cpu")
    path = follow(model._core, 8, min_ratio=1e-3)
    assert path["params"][-1, -2] < -0.9
    expected = model.fit(penalty=path["penalties"][-1], l1_ratio=1).params
    assert_allclose(path["params"][-1, :-1], expected, atol=1e-7)


@pytest.fixture(scope="module")
def nested():
    """Districts within regions. Many districts are rare, and have no claim."""
    rng = np.random.default_rng(0)
    district = rng.integers(0, 400, 6000) * rng.integers(0, 100, 6000) // 100
    data = pd.DataFrame({"district": district, "region": district // 20})
    data["x"] = rng.normal(size=6000)
    data["y"] = rng.poisson(np.exp(-1.5 + 0.3 * data.x + rng.normal(0, 0.5, 400)[district]))
    return gs.GLM.from_formula("y ~ C(district) + C(region) + x", data, "poisson", device="cpu")


def test_nested_factors(nested):
    assert_optimal(nested, follow(nested._core, 30, min_ratio=1e-4))


def test_unpenalised_levels_without_events(nested):
    weights = np.array([float("district" not in name) for name in nested.names[1:]])
    path = follow(nested._core, penalty_weights=weights)
    assert_optimal(nested, path, weights=weights)
    assert 0 < np.exp(path["params"].min()) < 1e-9
    assert path["passes"] < 400


def test_unpenalised_levels_that_lack_a_class():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 200, 3000) * rng.integers(0, 100, 3000) // 100
    data = pd.DataFrame({"level": level, "x": rng.normal(size=3000)})
    data["y"] = np.minimum(rng.poisson(np.exp(-1 + 0.3 * data.x)), 2)
    model = gs.GLM.from_formula("y ~ x + C(level)", data, "multinomial", device="cpu")
    weights = np.eye(len(model.names) // 2 - 1)[0]
    path = follow(model._core, 5, penalty_weights=weights)
    with pytest.warns(gs.SeparationWarning, match="separated by '"):
        fit = model.fit(penalty=path["penalties"][3], l1_ratio=1, penalty_weights=weights)
    assert_allclose(path["deviance"][3], fit.deviance, rtol=1e-9)


def test_there_is_no_path_after_a_perfect_fit():
    X = np.random.default_rng(0).normal(size=(100, 3))
    for model in (gs.GLM(X, X[:, 0] > 0, "binomial"), gs.GLM(X, 3 * X[:, 0])):
        with pytest.raises(ValueError, match="no penalty changes this fit"):
            follow(model._core, penalty_weights=np.array([0.0, 1, 1]))


def test_one_small_penalty_needs_no_grid(nested):
    assert_optimal(nested, follow(nested._core, np.array([1e-6])))


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_maximum_on_the_boundary(link):
    rng = np.random.default_rng(0)
    X, eta = correlated(rng, 300, 10)
    model = gs.GLM(X, rng.random(300) < special.expit(eta), "binomial", link=link, device="cpu")
    path = cross_validate(model)
    with pytest.warns(gs.ConvergenceWarning, match="boundary"):
        expected = model.fit(penalty=path["penalties"][-1], l1_ratio=1)
    assert_allclose(path["params"][-1], expected.params, atol=1e-6)
    assert_allclose(path["deviance"][-1], expected.deviance, rtol=1e-7)


def test_a_search_that_runs_out_of_passes_says_so(nested):
    options = {"min_ratio": 1e-3, "l1_ratio": 1.0, "standardize": False, "penalty_weights": None}
    path = _core.fit_path(nested._core, 5, folds=0, tol=1e-7, max_iter=2, **options)
    assert not path["is_converged"][0, -1]
    assert path["passes"] <= 6 * 2


def test_a_copy_with_folds_outlives_its_model_and_leaves_it_alone(device):
    problem = simulate("poisson-log", 203, 5, ("offset", "freq_weights"))
    model = problem.model(device)
    before = model.value_and_grad(problem.params)[1]
    expected = cross_validate(model)
    assert_array_equal(model.value_and_grad(problem.params)[1], before)
    copy = _core.with_folds(model._core, fold_numbers(model), FOLDS)
    del model
    assert_array_equal(
        follow(copy, folds=FOLDS)["held_out_deviance"], expected["held_out_deviance"]
    )


def test_the_most_folds_leave_room_for_rows_that_are_never_held_out():
    model = simulate("gaussian-identity", 1001).model()
    path = follow(_core.with_folds(model._core, np.arange(1001), 1001), 2, folds=1000)
    assert_array_equal(path["fold_weights"], np.ones(1000))


def test_folds_are_checked(nested):
    with pytest.raises(ValueError, match="out of range"):
        _core.with_folds(nested._core, np.full(nested.nobs, FOLDS), FOLDS)
    with pytest.raises(ValueError, match="have no folds"):
        follow(nested._core, folds=FOLDS)
    with pytest.raises(ValueError, match="in the same fold"):
        follow(_core.with_folds(nested._core, np.zeros(nested.nobs, int), 2), folds=2)
