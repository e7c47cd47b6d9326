"""`fit_path` on Dask workers gives what it does in one process."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from gpustat._distributed import folds as shard_folds
from tests.support.distributed import (
    client,
    distributed_model,
    sorted_by_y,
    to_dask_array,
    to_dask_frame,
)
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, policies, simulate
from tests.support.path import assert_equal_paths, with_rare_level

__all__ = ["client"]
pytestmark = pytest.mark.usefixtures("client")

GRID = {"penalties": 2, "min_ratio": 0.3}
FORMULA = "claims ~ age + zone"


@pytest.mark.parametrize(
    "kind",
    [
        kind if kind == "multinomial-logit" else pytest.param(kind, marks=pytest.mark.thorough)
        for kind in DEFAULT_KINDS
    ],
)
def test_every_family_has_the_local_path(kind):
    problem, folds = sorted_by_y(simulate(kind, 600, row_data=ALL_ROW_DATA)), np.arange(600) % 3
    options = GRID | {"l1_ratio": 0.5, "standardize": True, "penalty_weights": [1, 0, 2]}
    with distributed_model(problem) as model:
        path = model.fit_path(folds=to_dask_array(folds), **options)
    expected = problem.model().fit_path(folds=folds, **options)
    assert_equal_paths(path, expected)
    assert_allclose(path.best.params, expected.best.params, atol=1e-6)


def test_random_folds_are_balanced_over_all_the_partitions(tmp_path):
    data = policies(600).sort_index()
    with gs.distributed.GLM.from_formula(FORMULA, to_dask_frame(data), "poisson") as model:
        path = model.fit_path(folds=7, seed=1, **GRID)
        folds, fitted = path.folds.compute(), path.best.fittedvalues.compute()
        assert model._shards.each(lambda shard: shard.folded_cores) == [{}] * 4
    assert np.ptp(pd.crosstab(folds, data.claims > 0).to_numpy(), axis=0).max() == 1
    expected = gs.GLM.from_formula(FORMULA, data, "poisson").fit_path(folds=folds, **GRID)
    assert_allclose(fitted, expected.best.fittedvalues, rtol=1e-6)
    path.save(tmp_path / "path")
    for copy in (path, pickle.loads(pickle.dumps(path)), gs.load(tmp_path / "path")):
        assert_equal_paths(copy, expected)
        assert_allclose(copy.best.null_deviance, expected.best.null_deviance)


def test_groups_that_span_partitions_stay_whole(monkeypatch):
    data = policies(600).sort_index()
    options = {"folds": 3, "groups": "agent", "seed": 1, "penalties": 1}
    with gs.distributed.GLM.from_formula(FORMULA, to_dask_frame(data), "poisson") as model:
        folds = model.fit_path(**options).folds.compute()
        monkeypatch.setattr(shard_folds, "_MAX_LABELS", 10)  # the client then asks for hashes
        hashed = model.fit_path(**options).folds.compute()
    assert_array_equal(
        folds, gs.GLM.from_formula(FORMULA, data, "poisson").fit_path(**options).folds
    )
    assert (hashed.groupby(data.agent).nunique().max(), hashed.nunique()) == (1, 3)
    assert not hashed.equals(folds)


def test_a_column_of_text_labels_the_folds():
    """One partition has only one of the labels, and another has no complete row."""
    data = policies(600).sort_index()
    data["age"] = data.age.mask(data.index.isin(data.index[251:284]))
    options = GRID | {"folds": "zone", "penalty_weights": {"age": 0}}
    with pytest.warns(gs.DataWarning):
        local = gs.GLM.from_formula("claims ~ age + agent", data, "poisson", missing="drop")
    with pytest.warns(gs.DataWarning):
        model = gs.distributed.GLM.from_formula(
            "claims ~ age + agent", to_dask_frame(data), "poisson", missing="drop"
        )
    with model:
        path, expected = model.fit_path(**options), local.fit_path(**options)
        assert_array_equal(path.folds.compute(), expected.folds)
    assert_allclose(path.fold_deviance, expected.fold_deviance, rtol=1e-6)


def test_a_shard_that_loses_its_folds_gets_them_again(monkeypatch):
    """Dask gives a shard no folded core when it moves it, or computes it again."""
    problem, folds = simulate("poisson-log", 600), np.arange(600) // 300
    with distributed_model(problem) as model:
        shards, in_waves, rounds = model._shards, model._shards.in_waves, []

        def losing_a_core(*arguments):
            if len(rounds) == 2:
                shards.each(lambda shard: shard.folded_cores.clear(), None, shards.nonempty[:1])
            rounds.append(arguments)
            return in_waves(*arguments)

        monkeypatch.setattr(shards, "in_waves", losing_a_core)
        path = model.fit_path(folds=folds, **GRID)
    assert_equal_paths(path, problem.model().fit_path(folds=folds, **GRID))


@pytest.mark.filterwarnings("ignore:the unpenalised 'kind:gpustat.DataWarning")
def test_the_rows_that_an_unpenalised_level_needs_are_never_held_out():
    data, formula = with_rare_level(), "claims ~ age + kind"
    options = GRID | {"folds": "fold", "penalty_weights": {"kind": 0}}
    expected = gs.GLM.from_formula(formula, data, "poisson").fit_path(**options)
    with gs.distributed.GLM.from_formula(formula, to_dask_frame(data), "poisson") as model:
        path = model.fit_path(**options)
        assert_array_equal(path.folds.compute(), expected.folds)
    assert_equal_paths(path, expected)
