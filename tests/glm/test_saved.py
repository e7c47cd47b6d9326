"""What release 0.1.0 stored gives its old answers, though the defaults have changed."""

import pickle
import pkgutil
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat._io import files, migrations
from tests.support.glm_saved import FOLDER, RUN, answers, dummy, narrow, weightless

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")

with np.load(FOLDER / "expected.npz") as archive:
    EXPECTED = dict(archive)


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["clustered", "ridge", "alone", "weightless", "narrow"])
def test_a_fit_gives_its_old_answers(name, tmp_path):
    loaded, old = gs.load(FOLDER / f"{name}.gpustat"), unpickled(name)
    loaded.save(tmp_path / "again")
    tolerance = 1e-5 if name == "narrow" else 1e-9  # float32, on another processor
    for fit, has_rows in [
        (loaded, False),
        (gs.load(tmp_path / "again"), False),
        (old, True),
        (pickle.loads(pickle.dumps(old)), True),
    ]:
        for i, answer in enumerate(answers(fit, has_rows)):
            assert_allclose(answer, EXPECTED[f"{name}:{i}"], tolerance, tolerance)
        assert "Precision" not in str(fit.summary())


def test_a_file_is_still_written_with_its_old_keys(tmp_path):
    weightless().fit().save(tmp_path / "new")
    old, new = (files.read(path)[1] for path in (FOLDER / "weightless.gpustat", tmp_path / "new"))
    assert old["predictor"].keys() <= new["predictor"].keys()
    for part in ("options", "found"):
        assert old["result"][part].keys() <= new["result"][part].keys()


@pytest.mark.parametrize("path", migrations.RENAMED)
def test_each_class_with_renamed_attributes_exists_and_restores_them(path):
    cls = pkgutil.resolve_name(path)
    assert f"{cls.__module__}:{cls.__qualname__}" == path
    assert hasattr(cls, "__setstate__")


def test_an_old_pickle_keeps_its_table_until_it_is_pickled_again():
    fit = unpickled("clustered")
    again = pickle.dumps(fit)
    assert b"PRIVATE" not in again
    assert_allclose(fit.model.fit(cov_type="cluster", groups="name").bse, fit.bse)
    model = pickle.loads(again).model
    assert model.fit(cov_type="cluster", groups="years").converged
    with pytest.raises(ValueError, match="no column 'name': it was pickled"):
        model.fit(cov_type="cluster", groups="name")


# Another processor's rounding grows along a chain, but stays far below a posterior's spread.
@pytest.mark.parametrize(("make", "tolerance"), [(dummy, 1e-6), (weightless, 1e-6), (narrow, 1e-3)])
def test_a_checkpoint_finishes_under_its_old_defaults(make, tolerance, tmp_path):
    name = f"{make.__name__}.checkpoint"
    path = shutil.copy(FOLDER / name, tmp_path)
    for _ in range(2):  # the second reads what the first wrote
        draws = make().sample(**RUN, checkpoint=path).draws
        assert_allclose(draws, EXPECTED[name], tolerance, tolerance)
    assert not np.allclose(make().sample(**RUN).draws, draws, atol=0.01)
