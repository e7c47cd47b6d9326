"""The likelihood and its derivatives, against NumPy, mpmath and the reference cases."""

from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest

import gpustat as gs
from tests.support.common import (
    PRECISIONS,
    information,
    logistic_data,
    row_scores,
    row_values,
    with_ones,
)

# Either side of a tile's rows, and of each width at which a kernel or a block size changes.
SHAPES = [(1, 1), (31, 0), (33, 3), (2500, 31), (64, 32), (700, 48), (300, 49), (97, 129)]
SHAPES += [(70, 87), (70, 88)]
WIDE_SHAPES = [(70, 300), (45, 600), (40, 1025), (67, 2049)]


def compute_epsilon(precision):
    return np.finfo("f8" if precision == "double" else "f4").eps


def exactly_stored(rows, columns):
    """Off-centre multiples of 1/16, which even half holds without rounding once centred."""
    X, y = logistic_data(rows, columns)
    return np.round(16 * X) / 16 + np.arange(columns) % 5, y


def check_passes(
    device, precision, rows, columns, intercept=True, counts=(1, 3, 9), with_hessian=True
):
    X, y = exactly_stored(rows, columns)
    rng = np.random.default_rng(1)
    offset = rng.normal(size=rows)
    model = gs.GLM(
        X, y, "binomial", intercept=intercept, offset=offset, dtype=precision, device=device
    )
    design = with_ones(X) if intercept else X
    batch = rng.normal(size=(max(counts), design.shape[1])) / (columns + 1)
    eta = batch @ design.T + offset
    # A row's terms move by at most eta's error, a few roundings of the sizes summed into it. A
    # total adds one such error a row, times an entry of X for each order of derivative.
    row_error = 8 * compute_epsilon(precision) * (1 + np.abs(batch) @ np.abs(design.T) + 4).max()
    entry = np.abs(design).max(initial=1)

    for count in counts:
        values, gradients = model.value_and_grad(batch[:count])
        expected = row_values(eta, y).sum(axis=1)[:count]
        np.testing.assert_allclose(values, expected, rtol=0, atol=rows * row_error)
        expected = row_scores(eta, y)[:count] @ design
        np.testing.assert_allclose(gradients, expected, rtol=0, atol=rows * row_error * entry)
    np.testing.assert_allclose(
        model.row_score(batch[0]), row_scores(eta[0], y), rtol=0, atol=row_error
    )
    if not with_hessian:
        return
    hessian = model.hessian(batch[0])
    np.testing.assert_array_equal(hessian, hessian.T)
    np.testing.assert_allclose(
        hessian, -information(design, eta[0]), rtol=0, atol=rows * row_error * entry**2
    )


@pytest.mark.narrow_simd
@pytest.mark.mark_cases("no_float64", precision=["single"], columns=[49, 2049])
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("rows", "columns"), SHAPES + WIDE_SHAPES)
def test_passes_match_numpy(device, precision, rows, columns):
    check_passes(device, precision, rows, columns)


@pytest.mark.parametrize(("precision", "columns"), [("double", 4865), ("half", 6145)])
def test_the_widest_kernels(device, precision, columns):
    """At these widths a batch reads X twice, and one vector takes its shortest steps."""
    check_passes(device, precision, 37, columns, counts=(1, 3), with_hessian=False)


@pytest.mark.parametrize(("rows", "columns"), [(31, 0), (33, 3), (300, 49)])
def test_without_an_intercept(device, rows, columns):
    check_passes(device, "double", rows, columns, intercept=False)


@pytest.mark.parametrize("columns", [3, 49])
def test_batches_of_every_size(device, columns):
    check_passes(device, "double", 333, columns, counts=(0, 1, 2, 4, 5, 7, 8, 32, 33, 70))


@pytest.mark.no_asan
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("rows", "columns"), [(900_001, 3), (50_001, 49)])
def test_many_rows(device, precision, rows, columns):
    check_passes(device, precision, rows, columns, counts=(1, 4))


@pytest.mark.thorough
@pytest.mark.no_asan
def test_many_wide_rows(device):
    check_passes(device, "double", 20_001, 1025, counts=(1, 4))


def test_shapes_and_types_of_results(device):
    model = gs.GLM(*logistic_data(40, 3), "binomial", dtype="single", device=device)
    params = [0.1, 0.2, 0.3, 0]
    value, gradient = model.value_and_grad(params)
    assert (type(value), gradient.shape, gradient.dtype) == (np.float64, (4,), np.float64)
    assert model.log_likelihood(params) == value
    assert model.log_likelihood([params] * 2).shape == (2,)
    np.testing.assert_array_equal(model.row_score([params] * 2), [model.row_score(params)] * 2)
    np.testing.assert_array_equal(model.hessian([params] * 2), [model.hessian(params)] * 2)
    assert model.names == ["Intercept", "x1", "x2", "x3"]
    assert model.device is device


def test_an_offset_argument_replaces_the_models_for_one_call(device):
    X, y = logistic_data(50, 3)
    first, second = X[:, 0] ** 2, np.sin(X[:, 1])
    model, other = (gs.GLM(X, y, "binomial", offset=o, device=device) for o in (first, second))
    params = np.ones(4)
    before = model.log_likelihood(params)
    assert model.log_likelihood(params, offset=second) == other.log_likelihood(params)
    np.testing.assert_array_equal(model.row_score(params, offset=second), other.row_score(params))
    assert model.log_likelihood(params) == before


@pytest.mark.narrow_simd
@pytest.mark.parametrize("precision", ["double", "single"])
def test_both_tails_keep_their_relative_accuracy(device, precision):
    eta = np.array([0, 1e-9, 0.5, 5, 20, 37, 80, *([700] if precision == "double" else [])])
    eta = np.r_[eta, -eta].astype(precision).astype(float)
    tolerance = 8 * compute_epsilon(precision)
    for z in eta:
        model = gs.GLM(np.empty((1, 0)), [1], "binomial", dtype=precision, device=device)
        with mpmath.workdps(400):
            miss = 1 / (1 + mpmath.exp(z))
            exact = [mpmath.log(1 - miss), miss, -miss * (1 - miss)]
        actual = [model.log_likelihood([z]), model.row_score([z])[0], model.hessian([z])[0, 0]]
        np.testing.assert_allclose(actual, [float(v) for v in exact], rtol=tolerance)


@pytest.mark.no_float64
def test_totals_are_wider_than_float32(device):
    """Equal rows make rounding errors add up: a float32 total would be off by a hundredth."""
    rows = 2_000_000
    model = gs.GLM(np.empty((rows, 0)), np.ones(rows), "binomial", dtype="single", device=device)
    value, gradient = model.value_and_grad([0.25])
    np.testing.assert_allclose(value, rows * row_values(0.25, 1), rtol=4 * np.finfo("f4").eps)
    # A gradient is summed in float32 for at most 256 rows.
    np.testing.assert_allclose(gradient, rows * row_scores(0.25, 1), rtol=128 * np.finfo("f4").eps)


@pytest.mark.parametrize("columns", [3, 49])
def test_threads_sharing_a_model_get_the_same_bits(device, columns):
    model = gs.GLM(*logistic_data(20_000, columns), "binomial", device=device)
    points = np.random.default_rng(2).normal(size=(24, columns + 1)) / 4

    def answer(params):
        return np.hstack([*model.value_and_grad(params), model.hessian(params).ravel()])

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(answer, points)), [answer(p) for p in points])


def test_a_model_holds_one_packed_copy_and_frees_it(device):
    X, y = logistic_data(6400, 48)
    before = device.memory_stats()["in_use"]
    model = gs.GLM(X, y, "binomial", dtype="half", device=device)
    model.fit()
    model.row_score(np.zeros(49), offset=y)
    assert device.memory_stats()["in_use"] - before == 2 * X.size + 4 * len(y)
    del model
    assert device.memory_stats()["in_use"] == before
