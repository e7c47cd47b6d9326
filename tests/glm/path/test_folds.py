"""How rows are assigned to folds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

import gpustat as gs
from gpustat._input import limits
from tests.support.glm import policies, simulate
from tests.support.path import assert_equal_paths


def path_of(data, family="poisson", formula="claims ~ age + zone", model=None, **options):
    glm = gs.GLM.from_formula(formula, data, family, device="cpu", **model or {})
    return glm.fit_path(penalties=[0.1, 0.01], **options)


def test_a_seed_repeats_the_folds_and_the_bits():
    first = path_of(policies(), folds=5)
    again, other = (path_of(policies(), folds=5, seed=seed) for seed in (first.seed, 1))
    assert_array_equal(again.fold_deviance, first.fold_deviance)
    assert again.folds.equals(first.folds)
    assert not other.folds.equals(first.folds)
    assert first.folds.index.equals(policies().index)
    given = path_of(policies(), folds=first.folds)
    assert_array_equal(given.fold_deviance, first.fold_deviance)
    assert given.seed is None


@pytest.mark.parametrize(
    ("outcome", "family"),
    [("claims > 6", "binomial"), ("claims * (claims > 6)", "poisson"), ("band", "ordinal")],
)
def test_random_folds_share_out_the_rows_and_each_outcome(outcome, family):
    data = policies().eval(f"y = {outcome}")
    folds = path_of(data, family, "y ~ age", folds=7, seed=2).folds
    counts = pd.crosstab(folds, data.y > 0 if family == "poisson" else data.y)
    assert len(counts) == 7
    assert np.ptp(counts.to_numpy(), axis=0).max() == np.ptp(counts.sum(axis=1)) == 1


@pytest.mark.parametrize(
    "options", [{"folds": 4}, {"folds": 4, "groups": "agent"}, {"folds": "band"}]
)
def test_a_row_of_zero_weight_or_with_a_missing_value_is_as_if_left_out(options):
    data = policies()
    is_kept = (np.arange(len(data)) % 9 > 0) & (data.agent != "c")
    expected = path_of(data[is_kept], seed=3, **options)
    unlabelled = data.assign(band=data.band.where(is_kept), kept=is_kept.astype(float))
    weighted = path_of(unlabelled, model={"weights": "kept"}, seed=3, **options)
    with pytest.warns(gs.DataWarning, match="dropped"):
        dropped = path_of(
            unlabelled.assign(age=data.age.where(is_kept)),
            model={"missing": "drop"},
            seed=3,
            **options,
        )
    for path in (weighted, dropped):
        assert_equal_paths(path, expected)
    assert dropped.folds.equals(expected.folds)
    assert (weighted.folds[~is_kept] == -1).all()


def test_labels_of_any_type_give_the_same_folds():
    data = policies()
    expected, band = path_of(data, folds="band"), data.band
    for labels in (
        band.map({1: "a", 2: "b", 3: "c"}),
        list(10.5 * band),
        pd.Categorical(band, [0, 1, 2, 3]),
        pl.Series(band.astype(str).tolist()),
        pd.to_datetime(band, unit="D"),
    ):
        assert_array_equal(path_of(data, folds=labels).fold_deviance, expected.fold_deviance)
    assert_array_equal(expected.folds, band - 1)


def test_each_row_may_be_its_own_fold():
    problem = simulate("gaussian-identity", rows=40)
    path = problem.model().fit_path(penalties=[1e-12], l1_ratio=0, folds=40)
    fit = problem.model().fit()
    press = np.mean((fit.resid_response / (1 - fit.leverage)) ** 2)
    np.testing.assert_allclose(path.cv_deviance, press, rtol=1e-6)


@pytest.mark.parametrize("groups", ["agent", "agent:zone"])
def test_a_group_stays_in_one_fold(groups):
    data = policies()
    paths = [path_of(data, folds=4, groups=groups, seed=seed) for seed in (1, 2)]
    by_group = data.assign(fold=paths[0].folds).groupby(groups.split(":")).fold
    assert (by_group.nunique() == 1).all()
    assert by_group.first().value_counts().tolist() == [by_group.ngroups // 4] * 4
    assert not paths[0].folds.equals(paths[1].folds)


def test_the_groups_that_have_a_rare_outcome_go_to_different_folds():
    data = policies()
    data["y"] = ~(data.agent.isin(["a", "b", "c"]) & data.urban)
    for seed in range(5):
        folds = path_of(data, "binomial", "y ~ age", folds=3, groups="agent", seed=seed).folds
        assert folds[~data.y].nunique() == 3


@pytest.mark.parametrize(
    ("outcome", "family", "message"),
    [
        ("claims * (zone == 'east')", "poisson", "every y above 0 is in the fold 'east'"),
        ("urban & (zone == 'north')", "binomial", "every success is in the fold 'north'"),
        ("urban | (zone != 'north')", "binomial", "every failure is in the fold 'north'"),
        ("band * (zone == 'south')", "multinomial", "the class 1 is in the fold 'south'"),
    ],
)
def test_an_outcome_that_lies_in_one_fold_is_refused(outcome, family, message):
    with pytest.raises(ValueError, match=f"{message}.*spread those rows out"):
        path_of(policies().eval(f"y = {outcome}"), family, "y ~ age", folds="zone")


def test_a_class_of_one_row_is_refused():
    data = policies()
    data.loc[data.index[0], "band"] = 4
    with pytest.raises(ValueError, match=r"class 4 is in the fold \d.*Merge rare classes"):
        path_of(data, "ordinal", "band ~ age", folds=3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"folds": 1}, ValueError, "folds must be from 2 to 1000"),
        ({"folds": 5.0}, TypeError, "folds must be an integer"),
        ({"folds": True}, TypeError, "folds must be an integer"),
        ({"folds": 401}, ValueError, "needs as many rows with a weight, but there are 400"),
        ({"folds": KFold()}, TypeError, "not a KFold"),
        ({"folds": np.ones(400)}, ValueError, "different labels, but it has 1"),
        ({"folds": [0, 1]}, ValueError, "folds has 2 rows, but X has 400"),
        ({"folds": [0, None] * 200}, ValueError, "folds has a missing value in row 1"),
        ({"folds": pd.Series([0, 1] * 200)}, ValueError, "folds.*index"),
        ({"folds": "fold"}, ValueError, "no column 'fold'"),
        ({"folds": 4, "groups": "zone"}, ValueError, "needs as many groups, but there are 3"),
        ({"groups": "zone"}, ValueError, "pass a number as folds"),
        ({"folds": "band", "groups": "zone"}, ValueError, "pass a number as folds"),
        ({"folds": 3, "seed": -1}, ValueError, "seed must be"),
    ],
)
def test_bad_folds_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        path_of(policies(), **options)


def test_too_many_labels_suggest_groups():
    with pytest.raises(ValueError, match="pass it as groups"):
        path_of(policies(1001), folds=range(1001))


def test_folds_whose_searches_fill_the_memory_are_refused(monkeypatch):
    model = gs.GLM.from_formula("claims ~ agent", policies(), "poisson", device="cpu")
    monkeypatch.setattr(limits, "fits_in_memory", lambda size: size < 1e6)
    with pytest.raises(MemoryError, match="use fewer folds"):
        model.fit_path(folds=200)
    with pytest.raises(MemoryError, match="use fewer penalties"):
        model.fit_path(folds=2, penalties=10_000)


def test_the_splits_of_scikit_learn_are_refused_with_advice():
    model = gs.GLM.from_formula("claims ~ agent", policies(), "poisson", device="cpu")
    with pytest.raises(TypeError, match="the number of the split"):
        model.fit_path(folds=KFold().split(policies()))
