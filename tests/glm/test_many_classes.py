"""The information and the sandwich of multinomial models with many classes."""

import numpy as np
import pytest
from scipy import sparse

import gpustat as gs
from tests.support.common import rerun_marked, with_ones
from tests.support.glm import ALL_ROW_DATA, simulate


def information(problem):
    p = problem.means(problem.params)[:, 1:]
    weights = problem.row_data["weights"] * problem.row_data["freq_weights"]
    by_row = weights[:, None, None] * (
        p[:, :, None] * np.eye(p.shape[1]) - p[:, :, None] * p[:, None]
    )
    x = with_ones(problem.X)
    matrix = np.einsum("nab,ni,nj->aibj", by_row, x, x, optimize=True)
    return matrix.reshape(len(problem.params), -1)


def assert_information(problem, model, tolerance=1e-12):
    expected = information(problem)
    found = -model.hessian(problem.params)
    np.testing.assert_allclose(found, expected, 0, tolerance * expected.max())
    np.testing.assert_array_equal(found, found.T)


@pytest.mark.as_gpu
@pytest.mark.parametrize(("classes", "columns"), [(20, 0), (20, 15)])
def test_all_the_pairs_together(device, classes, columns):
    problem = simulate("multinomial-logit", 3001, columns, ALL_ROW_DATA, classes)
    dtype, tolerance = ("double", 1e-12) if device.has_float64 else ("single", 1e-5)
    assert_information(problem, problem.model(device, dtype=dtype), tolerance)


@pytest.mark.long
def test_a_gpu_takes_the_rows_in_pieces(opencl_device):
    variables = {"GPUSTAT_TEST_AS_GPU": 1, "GPUSTAT_TEST_MEMORY": 200 << 20}
    rerun_marked("as_gpu", opencl_device._address, "glm/test_many_classes.py", **variables)


@pytest.mark.parametrize(("classes", "columns"), [(2, 3), (7, 50), (61, 47)])
def test_other_shapes(classes, columns):
    problem = simulate("multinomial-logit", 100, columns, ALL_ROW_DATA, classes)
    assert_information(problem, problem.model())


@pytest.mark.parametrize("columns", [12, 60])
def test_sparse_columns(columns):
    problem = simulate("multinomial-logit", 500, columns, ALL_ROW_DATA, 8)
    problem.X[:, 1:] *= np.random.default_rng(0).random((500, columns - 1)) < 0.04
    assert_information(problem, problem.model(X=sparse.csr_array(problem.X)))


def test_a_probability_near_1_keeps_its_digits():
    model = gs.GLM(np.empty((8, 0)), np.arange(8), "multinomial", device="cpu")
    hessian = model.hessian(np.r_[60.0, np.zeros(6)])
    assert -hessian[0, 0] == pytest.approx(8 * 7 * np.exp(-60), rel=1e-12, abs=0)


def test_the_sandwich():
    problem = simulate("multinomial-logit", 2000, 2, ALL_ROW_DATA, 9)
    fit = problem.model().fit(cov_type="HC0")
    problem.params = fit.params
    residuals = (problem.y[:, None] == np.arange(9)) - problem.means(fit.params)
    factors = problem.row_data["weights"] * np.sqrt(problem.row_data["freq_weights"])
    scores = np.einsum("n,na,ni->nai", factors, residuals[:, 1:], with_ones(problem.X))
    root = scores.reshape(2000, -1) @ np.linalg.inv(information(problem))
    np.testing.assert_allclose(fit.cov_params(), root.T @ root, 0, 1e-9)
