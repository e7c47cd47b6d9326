"""Distributed models as workers die, retire and start."""

import gc
import os
import signal
import sys
import threading

import dask
import dask.array as da
import distributed
import numpy as np
import pytest

import gpustat as gs
from gpustat._distributed import groups, shards
from tests.support.common import logistic_data, run
from tests.support.distributed import client, eventually, to_dask_array
from tests.support.glm import assert_equal_fits

__all__ = ["client"]


@pytest.fixture
def two_workers(client, monkeypatch):
    monkeypatch.setattr(shards, "_CLOSE_SECONDS", 60)  # a busy machine may need longer
    client.wait_for_workers(2, timeout=120)
    return client


def logged(X, log, chunks=8):
    """X as a Dask array that notes each reading of a partition."""

    def read(part, block_id):
        with log.open("a") as file:
            file.write(f"{block_id[0]}\n")
        return part

    return da.from_array(X, (len(X) // chunks, -1)).map_blocks(read, meta=X[:0])


def readings(log):
    return np.bincount(np.loadtxt(log, int, ndmin=1))


def held(client):
    return sum(client.run(lambda: gs.device("cpu").memory_stats()["in_use"]).values())


@pytest.mark.mark_cases("thorough", moment=["before the round", "in the clusters"])
@pytest.mark.parametrize("moment", ["before the round", "in the round", "in the clusters"])
def test_a_killed_worker_changes_nothing(moment, two_workers, tmp_path, monkeypatch):
    X, y = logistic_data(4000, 3)
    options = {"cov_type": "cluster", "groups": np.arange(4000) % 50}
    with gs.distributed.GLM(logged(X, tmp_path / "log"), y, "binomial") as model:
        expected, placement = model.fit(**options), model.placement()
        assert list(readings(tmp_path / "log")) == [1] * 8
        victim = placement.worker.iloc[0]
        process, rounds = two_workers.run(os.getpid)[victim], iter(range(1000))
        hooked = "_submit"
        if moment == "in the clusters":
            hooked = "each_delayed"
            monkeypatch.setattr(groups, "_BUCKET_NUMBERS", 400)
            expected = model.fit(**options)
        original = getattr(shards.Shards, hooked)

        def killing(*arguments):
            if next(rounds) == (1 if hooked == "each_delayed" else 4):
                if moment == "in the round":  # it takes the task, and never answers
                    os.kill(process, signal.SIGSTOP)
                    threading.Timer(0.5, os.kill, (process, signal.SIGKILL)).start()
                else:
                    os.kill(process, signal.SIGKILL)
            return original(*arguments)

        monkeypatch.setattr(shards.Shards, hooked, killing)
        fit = model.fit(**options)
        np.testing.assert_array_equal(fit.params, expected.params)
        np.testing.assert_array_equal(fit.bse, expected.bse)
        assert (fit.llf, fit.nobs) == (expected.llf, 4000)
        assert victim not in set(model.placement().worker)
        again, was_lost = readings(tmp_path / "log") - 1, (placement.worker == victim).to_numpy()
        # Dask may copy a shard for one of the clusters' tasks, and then need not read it again.
        assert (again <= was_lost).all() if hooked == "each_delayed" else (again == was_lost).all()
    assert_equal_fits(fit, gs.GLM(X, y, "binomial").fit(**options))


def kill_holder(client, model):
    os.kill(client.run(os.getpid)[model.placement().worker.iloc[0]], signal.SIGKILL)


def test_a_worker_is_replaced_however_long_that_takes(two_workers):
    before = two_workers.run(os.getpid)
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "0s"}):
        os.kill(min(before.values()), signal.SIGKILL)
        eventually(lambda: set(two_workers.nthreads()) - set(before))
    assert len(two_workers.cluster.workers) == 2


def test_a_source_that_has_changed_is_refused(two_workers):
    part = dask.delayed(lambda: np.random.default_rng().random((100, 2)))()
    model = gs.distributed.GLM(da.from_delayed(part, (100, 2), float), np.arange(100))
    kill_holder(two_workers, model)
    with pytest.raises(ValueError, match=r"in partition 0: .* reading it again gave other data"):
        model.fit()
    model.close()


def test_scattered_data_that_is_lost_is_named(two_workers):
    X, y = logistic_data(100, 2)
    model = gs.distributed.GLM(da.from_delayed(two_workers.scatter(X), X.shape, float), y)
    kill_holder(two_workers, model)
    with pytest.raises(RuntimeError, match="partition 0 is gone from the workers"):
        model.fit()
    model.close()


def test_closing_or_dropping_a_model_frees_the_workers(two_workers):
    X = da.random.default_rng(0).random((400_000, 4), chunks=(200_000, 4))
    gc.collect()
    eventually(lambda: held(two_workers) == 0)
    model = gs.distributed.GLM(X, X[:, 0] ** 2)
    fit = model.fit()
    fitted = fit.fittedvalues
    assert held(two_workers) >= X.nbytes
    model.close()
    assert held(two_workers) == 0
    assert not any(two_workers.run(lambda: gs.device("cpu").memory_stats()["cached"]).values())
    for call in (model.fit, lambda: fit.leverage):
        with pytest.raises(ValueError, match="the model has been closed"):
            call()
    with pytest.raises(Exception, match=r"(?i)cancel"):
        fitted.compute()
    model.close()
    assert fit.predict(np.ones(4)).shape == (1,)
    assert gs.distributed.GLM(X, X[:, 0] ** 2).nobs == len(X)
    gc.collect()
    eventually(lambda: held(two_workers) == 0)


def test_closing_frees_the_workers_after_an_error(two_workers):
    X, y = logistic_data(100, 2)
    eventually(lambda: held(two_workers) == 0)
    with gs.distributed.GLM(to_dask_array(X, (50, 50)), y) as model:
        with pytest.raises(ValueError, match="in partition 1") as caught:
            model.fit(cov_type="cluster", groups=np.r_[np.arange(99), np.nan])
        model.fit()
        assert held(two_workers) > 0
    assert held(two_workers) == 0
    assert caught.tb  # a notebook keeps the last traceback too


def test_a_retiring_worker_hands_its_partitions_on(two_workers, tmp_path):
    X, y = logistic_data(4000, 3)
    with gs.distributed.GLM(logged(X, tmp_path / "log"), y, "binomial") as model:
        expected, leaver = model.fit(), model.placement().worker.iloc[0]
        two_workers.retire_workers([leaver], close_workers=False)
        assert_equal_fits(model.fit(), expected)
        assert leaver not in set(model.placement().worker)
        assert list(readings(tmp_path / "log")) == [1] * 8


def test_an_ordinary_cluster_of_threaded_workers():
    X, y = logistic_data(4000, 3)
    options = {
        "processes": False,
        "n_workers": 1,
        "threads_per_worker": 3,
        "dashboard_address": None,
    }
    with distributed.Client(
        protocol="tcp", host="127.0.0.1", set_as_default=False, **options
    ) as other_client:
        model = gs.distributed.GLM(da.from_array(X, (900, 3)), y, "binomial", client=other_client)
        fit = model.fit()
        assert_equal_fits(fit, gs.GLM(X, y, "binomial").fit())
    with pytest.raises(ValueError, match="the Dask client has been closed"):
        model.fit()
    with pytest.warns(UserWarning, match="null_deviance is NaN"):
        assert "Intercept" in str(fit.summary())


SCRIPT = """
import sys
import gpustat as gs
print("dask" in sys.modules)
import dask.array as da, psutil
X = da.random.default_rng(0).random((1000, 2), chunks=300)
with gs.distributed.GLM(X, X[:, 0] > X[:, 1] ** 3 + 0.1 * (X[:, 0] * 1e3 % 4), "binomial") as model:
    fit = model.fit()
    print(fit.converged, fit.fittedvalues.size)
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    print({c.laddr.ip for p in ours for c in p.net_connections() if c.status == "LISTEN"})
    workers = model.client.run(lambda: __import__("os").getpid()).values()
print(any(map(psutil.pid_exists, workers)), fit.predict(X).compute().size)
left_open = gs.distributed.GLM(X, X[:, 0] ** 2)
print(left_open.fit().fittedvalues.compute().shape)
"""


def test_a_plain_script_gets_a_quiet_cluster_on_loopback(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = run([sys.executable, str(tmp_path / "script.py")])
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "False",
        "True 1000",
        "{'127.0.0.1'}",
        "False 1000",
        "(1000,)",
    ]


def test_the_helper_gives_each_device_a_worker(opencl_device):
    def chosen():
        return gs.asarray([1], "single").device.spec

    with (
        gs.distributed.local_cluster(["cpu", opencl_device]) as cluster,
        distributed.Client(cluster, set_as_default=False) as other_client,
    ):
        assert sorted(other_client.run(chosen).values()) == ["cpu", opencl_device.spec]
    with pytest.raises(gs.DeviceError, match="no device 'gpu:99'"):
        gs.distributed.local_cluster(["gpu:99"])
