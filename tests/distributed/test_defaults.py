"""A distributed model has the precision, errors, priors and privacy of one in memory."""

import pickle
import shutil

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
import tests.support.glm_saved as saved
from tests.glm.test_precision import hard_problems, in_double
from tests.support.common import ROOT, run_python
from tests.support.distributed import client, to_dask_array, to_dask_frame  # noqa: F401
from tests.support.glm import assert_equal_fits, assert_same_fit, has_secrets, people

pytestmark = pytest.mark.usefixtures("client")


def test_the_default_is_as_good_as_double():
    problem = hard_problems(600)["huge counts"]
    lazy = problem | {"X": to_dask_array(problem["X"])}
    with gs.distributed.GLM(**lazy) as model:
        fit = model.fit()
    assert_same_fit(fit.params, fit.bse, in_double(problem).fit(), 1e-3)
    with (
        gs.distributed.GLM(**lazy, dtype="single") as model,
        pytest.warns(gs.ConvergenceWarning, match="single precision cannot resolve"),
    ):
        model.fit()


def test_workers_without_float64_finish_on_their_hosts(opencl_device):
    script = f"""
        import sys, dask.array as da, distributed
        sys.path.insert(0, {str(ROOT)!r})
        from tests.glm.test_precision import HARD, assert_same_fit, in_double
        problem = HARD["huge counts"]
        lazy = problem | {{"X": da.from_array(problem["X"], (700, 2))}}
        with gs.distributed.local_cluster(["{opencl_device.spec}"]) as cluster:
            with distributed.Client(cluster), gs.distributed.GLM(**lazy) as model:
                fit = model.fit()
        assert_same_fit(fit.params, fit.bse, in_double(problem).fit(), 1e-3)
        print(fit.summary())
    """
    assert "single, finished in double" in run_python(script, GPUSTAT_TEST_NO_FLOAT64=1)


def test_zero_weight_rows_dummies_and_missing_errors():
    rows = np.arange(600)
    X = np.c_[np.sin(rows), rows % 9 == 0, np.where(rows < 284, 1e9, rows > 590)]
    weights, groups = 1.0 * (rows >= 284), np.where(rows % 100, rows % 9, np.nan)
    weights[::100] = 0  # and whole partitions have none
    y, fits = np.where(weights, 1 + rows**2 % 11, np.nan), []
    in_memory = gs.GLM(X, y, "gamma", weights=weights)
    with gs.distributed.GLM(to_dask_array(X), y, "gamma", weights=weights) as model:
        for fitted in (model, in_memory):
            with pytest.warns(gs.DataWarning, match="errors of 'x2' are NaN"):
                fits.append(fitted.fit(cov_type="cluster", groups=groups))
        assert_allclose(model._core.default_priors(), in_memory._core.default_priors())
    assert_equal_fits(*fits)
    assert_allclose(fits[0].pvalues, fits[1].pvalues)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_checkpoint_of_version_1_finishes(tmp_path):
    path = shutil.copy(saved.FOLDER / "narrow.checkpoint", tmp_path)
    X = to_dask_array(saved.X.astype("f4"), (48,))
    with gs.distributed.GLM(X, saved.TABLE["claims"], "poisson") as model:
        draws = model.sample(**saved.RUN, checkpoint=path).draws
    with np.load(saved.FOLDER / "expected.npz") as expected:
        assert_allclose(draws, expected["narrow.checkpoint"], 1e-3, 1e-3)


def from_files(kind, data, folder):
    frame = dd.from_pandas(data.reset_index(drop=True), 2)
    if kind == "csv":
        return dd.read_csv(frame.to_csv(folder, index=False))
    frame.to_parquet(folder)
    return dd.read_parquet(folder)


SOURCES = {
    "pandas": lambda data, _: dd.from_pandas(data, 2),
    "delayed": lambda data, _: to_dask_frame(data, (150, 0, 250)),
    "persisted": lambda data, _: dd.from_pandas(data, 2).persist(),
    "csv": lambda *where: from_files("csv", *where),
    "parquet": lambda *where: from_files("parquet", *where),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_pickle_has_no_other_column(source, tmp_path):
    frame = SOURCES[source](people(), tmp_path)
    row_data = {"exposure": "years", "weights": frame.band}
    with gs.distributed.GLM.from_formula(
        "claims ~ age + zone", frame, "poisson", **row_data
    ) as model:
        fit = model.fit(cov_type="cluster", groups="agent")
        content = pickle.dumps(model)
    assert not has_secrets(content + pickle.dumps(fit))
    assert (people().years.array[0].tobytes() in content) == (source != "parquet")
    with pickle.loads(content) as copy:
        assert_equal_fits(copy.fit(cov_type="cluster", groups="agent"), fit)
        with pytest.raises(ValueError, match="no column 'name': it was pickled"):
            copy.fit(cov_type="cluster", groups="name")


@pytest.mark.parametrize("is_frame", [True, False])
def test_a_pickle_has_nothing_else_of_what_x_was_cut_from(is_frame, monkeypatch):
    data = people()[["age", "years", "claims", "salary"]]
    in_memory = dd.from_pandas(data, 2) if is_frame else to_dask_array(data.to_numpy(), (150, 250))
    X, y = (
        (in_memory[["age", "years"]], in_memory.claims)
        if is_frame
        else (in_memory[:, :2], in_memory[:, 2])
    )
    with gs.distributed.GLM(X, y, "poisson", weights=2) as model:
        content, fit = pickle.dumps(model), model.fit()
        monkeypatch.setattr("gpustat._glm.storage._PICKLE_COPIES", 1e12)
        with pytest.raises(MemoryError, match="too many for the memory"):
            pickle.dumps(model)
    assert not has_secrets(content)
    with pickle.loads(content) as copy:
        assert_equal_fits(copy.fit(), fit)
