"""A distributed model's log-likelihood in JAX."""

import jax
import numpy as np
import pytest

from tests.support.distributed import CHUNKS, client, distributed_model
from tests.support.glm import ALL_ROW_DATA, simulate

__all__ = ["client"]


@pytest.mark.thorough
def test_it_takes_parameters_but_no_offset(client):
    problem = simulate("gamma-log", sum(CHUNKS), row_data=ALL_ROW_DATA)
    with distributed_model(problem) as model, jax.enable_x64(True):
        f = model.to_jax()
        batch = np.array([problem.params, -problem.params])
        values, gradients = jax.jit(jax.vmap(jax.value_and_grad(f)))(batch)
        value, gradient = problem.model().value_and_grad(problem.params)
        np.testing.assert_allclose(values, [value, -np.inf], rtol=1e-11)
        np.testing.assert_allclose(gradients, [gradient, 0 * gradient], rtol=1e-9)
        with pytest.raises(ValueError, match="takes no offset"):
            f(problem.params, 0.0)
