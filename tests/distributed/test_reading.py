"""Refits on Dask workers give the tests and intervals that they do in one process."""

import pickle

import pytest
from pandas.testing import assert_frame_equal

import gpustat as gs
from tests.support.distributed import client, to_dask_frame
from tests.support.reading import ABSENCES, quiet_fit, quiet_glm, table

__all__ = ["client"]
pytestmark = pytest.mark.usefixtures("client")


def test_a_distributed_fit_is_read_as_a_local_one():
    data = table("MASS::quine").assign(Days=lambda d: d.Days * (d.Age != "F0"))
    expected = quiet_glm(ABSENCES, data, "negative_binomial")
    frame = to_dask_frame(data, (60, 0, 86))
    with gs.distributed.GLM.from_formula(ABSENCES, frame, "negative_binomial") as model:
        fit = quiet_fit(model)
        for read in [
            lambda result: result.anova(),
            lambda result: result.conf_int(method="profile", names=["Eth", "Sex"]),
            lambda result: result.contrast("Eth[T.N] - Sex[T.M]", exponentiate=True),
        ]:
            assert_frame_equal(read(fit), read(expected), check_frame_type=False)
        with pytest.raises(ValueError, match="needs the training rows"):
            pickle.loads(pickle.dumps(fit)).anova()
