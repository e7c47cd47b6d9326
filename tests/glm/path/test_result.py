"""What a `GLMPath` shows, saves and refuses."""

import pickle
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from tests.support.glm import has_secrets, people, policies, simulate
from tests.support.path import assert_equal_paths

OPTIONS = {"l1_ratio": 0.5, "standardize": True, "penalty_weights": {"zone": 0.5}}


@pytest.fixture(scope="module")
def model():
    formula = "claims ~ bs(age, df=4) + zone + agent"
    return gs.GLM.from_formula(formula, people(), "poisson", exposure="years", device="cpu")


@pytest.fixture(scope="module")
def path(model):
    return model.fit_path(penalties=20, folds=4, seed=1, **OPTIONS)


def test_the_estimates_are_labelled(model, path):
    assert path.params.columns.tolist() == model.names
    assert_array_equal(path.params.index, path.penalties)
    assert_array_equal(path.nonzero, (path.params.drop(columns="Intercept") != 0).sum(axis=1))
    assert path.fold_deviance.shape == (20, 4)
    assert type(path.best) is gs.GLMFit
    assert repr(path).startswith("<GLMPath of 22 parameters at 20 penalties: 4 folds, best penalty")


def test_a_fit_at_any_penalty_has_the_paths_options(model, path):
    fit, expected = path.fit_at(0.0123), model.fit(penalty=0.0123, **OPTIONS)
    assert_allclose(fit.params, expected.params, atol=1e-8)
    assert_allclose(fit.leverage, expected.leverage, atol=1e-8)
    assert path.best.iterations < expected.iterations
    with pytest.raises(ValueError, match="penalty must be a finite number above 0"):
        path.fit_at(0)


def test_a_path_without_folds_chooses_nothing(model, tmp_path):
    model.fit_path(penalties=3).save(tmp_path / "path")
    for path in (model.fit_path(penalties=3), gs.load(tmp_path / "path")):
        assert path.cv_deviance is path.cv_se is path.fold_deviance is path.seed is None
        assert path.summary().table.columns.tolist() == ["penalty", "nonzero", "deviance"]
        for name in ("best", "best_penalty", "penalty_1se", "folds"):
            with pytest.raises(ValueError, match=f"{name} comes from cross-validation"):
                getattr(path, name)


def test_a_held_out_row_with_an_impossible_mean_has_an_infinite_deviance():
    x, y = np.r_[np.tile([0, 1, 2], 20), 9], np.r_[np.tile([9, 6, 3], 20), 4]
    model, folds = gs.GLM(x, y, "poisson", link="identity"), np.arange(61) % 2
    with pytest.warns(gs.ConvergenceWarning, match="at 1 of the 2 penalties, some held-out row"):
        path = model.fit_path(penalties=[5, 0.01], folds=folds)
    assert (np.isinf(path.cv_deviance).tolist(), path.best_penalty) == ([False, True], 5)
    plt.close(path.plot())
    with pytest.warns(gs.ConvergenceWarning, match="at 1 of the 1 penalties, some held-out row"):
        path = model.fit_path(penalties=[0.01], folds=folds)
    with pytest.raises(ValueError, match="no held-out deviance is finite"):
        _ = path.best
    plt.close(path.plot())


def test_a_file_keeps_the_path_and_its_best_fit_but_no_rows(path, tmp_path):
    path.save(tmp_path / "path")
    content, loaded = (tmp_path / "path").read_bytes(), gs.load(tmp_path / "path")
    assert not has_secrets(content)
    assert path.fold_deviance[0, 0].tobytes() not in content
    assert_equal_paths(loaded, path, 0)
    assert (loaded.summary().as_text(), loaded.seed) == (path.summary().as_text(), 1)
    assert loaded.best.summary().as_text() == path.best.summary().as_text()
    assert_array_equal(loaded.best.predict(policies()), path.best.predict(policies()))
    for needs_rows in (lambda: loaded.fit_at(0.1), lambda: loaded.folds):
        with pytest.raises(ValueError, match="needs the training rows"):
            needs_rows()
    loaded._estimates = replace(loaded._estimates, deviance=path.deviance[1:])
    loaded.save(tmp_path / "path")
    with pytest.raises(ValueError, match="cannot load"):
        gs.load(tmp_path / "path")


def test_a_pickle_keeps_everything_but_the_unused_columns(path):
    content = pickle.dumps(path)
    copy = pickle.loads(content)
    assert not has_secrets(content)
    assert_equal_paths(copy, path, 0)
    assert copy.folds.equals(path.folds)
    assert copy.best.model is copy.model
    assert_allclose(copy.fit_at(0.01).params, path.fit_at(0.01).params, atol=1e-8)


def test_the_summary_names_the_chosen_penalties(model, path):
    summary, best = path.summary(), path.cv_deviance.argmin()
    assert_array_equal(summary.table.cv_se, path.cv_se)
    assert f"{path.best_penalty:.5g} (row {best})" in summary.as_text()
    assert "elastic net (0.5)" in summary.as_html()
    assert "smallest that was tried" not in summary.as_text()
    short = model.fit_path(penalties=path.penalties[:2], folds=4, seed=1, **OPTIONS)
    assert "smallest that was tried" in short.summary().as_text()


def test_the_plot_has_a_line_for_each_coefficient_and_the_scores(path):
    figure = path.plot()
    above, below = figure.axes
    drawn = {tuple(line.get_ydata()) for line in above.lines}
    assert {tuple(path.params[name]) for name in path.names[1:]} <= drawn
    assert {text.get_text() for text in above.get_legend().texts} == {
        "bs(age, df=4)",
        "zone",
        "agent",
    }
    assert_array_equal(below.lines[0].get_ydata(), path.cv_deviance)
    assert [line.get_xdata()[0] for line in below.lines[1:]] == [
        path.best_penalty,
        path.penalty_1se,
    ]
    plt.close(figure)


def test_the_plot_limits_its_lines_and_keeps_names_as_text():
    problem = simulate("multinomial-logit", columns=200)
    X = {f"_${j}\\bad$": column for j, column in enumerate(problem.X.T)}
    figure = problem.model(X=pd.DataFrame(X)).fit_path(penalties=[1, 0.5], l1_ratio=0).plot()
    figure.canvas.draw()
    (axes,) = figure.axes
    labels = [text.get_text() for text in axes.get_legend().texts]
    assert (len(axes.lines), len(labels), labels[-1]) == (501, 10, "other terms")
    plt.close(figure)


@pytest.mark.filterwarnings("ignore::gpustat.SeparationWarning")
@pytest.mark.parametrize("weight", [0, 1])
def test_a_separated_level_runs_off_the_plot_but_a_large_slope_does_not(weight):
    data = policies().assign(claims=lambda d: d.claims * (d.agent != "c"))
    for term, is_cut in [("age", True), ("I(age / 10000)", False)]:
        model = gs.GLM.from_formula(f"claims ~ {term} + agent", data, "poisson", device="cpu")
        path = model.fit_path(penalties=10, standardize=True, penalty_weights={"agent": weight})
        (axes,) = path.plot().axes
        slopes = path.params.drop(columns="Intercept")
        assert axes.get_ylabel().endswith("off the axis: 1") == is_cut
        assert (slopes.min() < axes.get_ylim()[0]).sum() == is_cut
        plt.close(axes.figure)
