"""A distributed model has the priors of one in memory."""

import numpy as np
import pytest

import gpustat as gs
from tests.support.distributed import client, to_dask_array  # noqa: F401
from tests.support.glm import simulate

pytestmark = pytest.mark.usefixtures("client")


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_the_horseshoe_and_draws_from_the_prior():
    problem, prior = simulate("poisson-log", rows=600, columns=1), gs.priors.Horseshoe()
    local = gs.GLM(problem.X, problem.y, "poisson")
    settings = {"draws": 4, "tune": 0, "chains": 1, "prior": prior, "seed": 1, "progress": False}
    with gs.distributed.GLM(*map(to_dask_array, (problem.X, problem.y)), "poisson") as model:
        drawn, expected = (each.sample_prior(10, prior=prior, seed=1) for each in (model, local))
        np.testing.assert_allclose(drawn.draws, expected.draws, rtol=1e-9)
        np.testing.assert_allclose(drawn.predict().compute(), expected.predict(), rtol=1e-9)
        posterior, expected = (each.sample(**settings) for each in (model, local))
        np.testing.assert_allclose(posterior.draws, expected.draws, rtol=1e-6)
