"""Pickles name public things by their public modules, and the private names of 0.1 still open."""

import json
import pickle

import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat._io import migrations
from tests.support.common import run_python
from tests.support.names_saved import FOLDER, X, Y, public_callables, small_objects


def opened(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def test_each_public_name_has_a_public_module():
    for path, value in public_callables().items():
        owner = path.rpartition(".")[0]
        if owner in ("gpustat", *(f"gpustat.{name}" for name in gs.__all__ if name.islower())):
            assert "._" not in value.__module__, path
            assert pickle.loads(pickle.dumps(value)) is value


def test_a_result_has_its_public_module_however_it_was_first_imported():
    script = """
        fit = gs.asarray([[1.0], [2], [4]], device="cpu").glm([1, 3, 4]).fit()
        for each in (fit, fit.model, fit.summary(), fit.wald_test("x1 = 0")):
            print(type(each).__module__)
    """
    assert run_python(script).split() == ["gpustat"] * 4


def test_old_pickles_of_functions_classes_and_methods_give_todays():
    current, old = public_callables(), json.loads((FOLDER / "names.json").read_text())
    assert len(old) > 250
    for path, text in old.items():
        assert pickle.loads(text.encode()) is current[path], path


def test_an_old_pickle_opens_before_gpustat_is_imported():
    script = f"""
        import subprocess, sys
        code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['summary'])"
        subprocess.run([sys.executable, "-c", code, {str(FOLDER / "objects.pickle")!r}], check=True)
    """
    assert run_python(script) == (FOLDER / "summary.txt").read_text().strip()


def test_old_pickles_of_small_objects_open_whole():
    old, new = opened("objects"), small_objects()
    assert type(old["summary"]) is gs.Summary
    assert_allclose(old["summary"].table, new["summary"].table, 1e-9)
    assert "<table" in old["summary"].as_html()
    assert type(old["test"]) is gs.HypothesisTest
    assert repr(old["test"]) == repr(new["test"])
    assert list(map(repr, old["errors"])) == list(map(repr, new["errors"]))
    assert old["priors"] == new["priors"]
    assert old["device"] == new["device"]
    assert_allclose(old["bound"](X[:3]), new["bound"](X[:3]), 1e-9)
    for before, now in zip(old["factors"], new["factors"], strict=True):
        assert type(before) is type(now)
        for left, right in zip(before, now, strict=True):
            assert_allclose(left, right, 1e-12)


def test_old_pickles_of_distributed_models_open():
    expected = gs.GLM(X, Y, "poisson", device="cpu").fit()
    fit = opened("distributed-fit")
    assert_allclose(fit.params, expected.params, 1e-9)
    assert_allclose(fit.predict({"x": X[:3, 0], "z": X[:3, 1]}), expected.predict(X[:3]), 1e-9)
    with (
        gs.distributed.local_cluster(["cpu"]) as cluster,
        Client(cluster),
        opened("distributed-model") as model,
    ):
        assert_allclose(model.fit().params, np.asarray(expected.params), 1e-9)


def test_a_name_that_never_moved_is_not_found():
    with pytest.raises(AttributeError, match="has no attribute 'other'"):
        migrations.moved_from("gpustat._export")("other")
    with pytest.raises(ModuleNotFoundError):
        pickle.loads(b"cgpustat._never\nname\n.")
