"""The accuracy of linear algebra in single precision, with NaN, and on limited devices."""

import itertools
import sys

import numpy as np
import pytest
import scipy.linalg

import gpustat as gs
from gpustat._linalg import placement
from tests.support.common import PRECISIONS, rerun_marked, run_python
from tests.support.linalg import as_float64, nonsingular, normal, positive_definite, upload

SINGLE = float(np.finfo(np.float32).eps)


def designs(rows=5000):
    """Regressors of full rank, whose small singular values single precision cannot find."""
    rng = np.random.default_rng(0)
    ones, z = np.ones(rows), rng.normal(size=rows)
    yield np.c_[ones, rng.integers(1990, 2000, rows), z]
    yield np.c_[ones, 5e4 + 1e4 * z, 1e-3 * rng.random(rows)]
    yield np.vander(rng.uniform(18, 90, rows), 5)
    yield np.c_[z, z + 1e-5 * rng.normal(size=rows)]


def assert_rounded(actual, expected, dtype, condition=1.0):
    """Allow one rounding to `dtype`, plus float64's error at this condition number."""
    assert (actual.dtype, actual.shape) == (dtype, np.shape(expected))
    slack = 64 * condition * sys.float_info.epsilon * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(as_float64(actual), expected, rtol=np.finfo(dtype).eps, atol=slack)


@pytest.mark.no_subnormals
def test_least_squares_in_single_keep_what_numpy_keeps(device):
    for X in designs():
        x, a = upload(X, "single", device)
        y, b = upload((a / a.std(0).clip(1e-3)).sum(1) + normal(len(a)), "single", device)
        (actual, residuals, rank, s), expected = x.lstsq(y), np.linalg.lstsq(a, b)
        assert rank == expected[2] == a.shape[1]
        assert actual.device is residuals.device is rank.device is s.device is device
        condition = np.linalg.cond(a / np.linalg.norm(a, axis=0))
        assert_rounded(actual, expected[0], np.float32, condition)
        assert_rounded(residuals, expected[1], np.float32, condition)
        assert_rounded(s, expected[3], np.float32)
        assert_rounded(gs.linalg.pinv(x), np.linalg.pinv(a), np.float32, np.linalg.cond(a))
        assert gs.linalg.matrix_rank(x, rtol=1e-12) == a.shape[1]
        assert gs.linalg.matrix_rank(x) == np.linalg.matrix_rank(x.numpy())


@pytest.mark.no_subnormals
def test_least_squares_in_half_and_in_mixed_types(device):
    x, a = upload(next(designs()), "half", device)
    y, b = upload(a @ [-500, 0.25, 1] + normal(len(a)), "half", device)
    expected, _, _, sizes = np.linalg.lstsq(a, b)
    actual, _, rank, s = x.lstsq(y)
    assert_rounded(actual, expected, np.float16)
    assert rank == 3
    assert sizes[0] > np.finfo(np.float16).max
    assert s[0] == np.inf
    assert_rounded(x.lstsq(y.astype("single"))[0], expected, np.float32)
    with pytest.raises(gs.linalg.LinAlgError, match="overflows float16"):
        (x[:, 2:] / 1000).lstsq(x[:, 2] * 1000)
    if device.has_float64:
        assert_rounded(x.lstsq(b)[0], expected, np.float64, np.linalg.cond(a))


@pytest.mark.no_subnormals
@pytest.mark.parametrize("precision", ["single", "half"])
def test_dependent_columns_beside_a_year_get_the_shortest_solution(device, precision):
    X = next(designs(600))
    x, a = upload(np.c_[X, np.eye(4)[np.arange(600) % 4], X[:, 1] - 1990], precision, device)
    y, b = upload(normal(600, 2), precision, device)
    (actual, residuals, rank, _), expected = x.lstsq(y), np.linalg.lstsq(a, b)
    assert rank == expected[2] == gs.linalg.matrix_rank(x, 1e-7) == 6
    assert residuals.shape == (0,)
    assert_rounded(actual, expected[0], x.dtype, expected[3][0] / expected[3][5] * 600)
    assert x.lstsq(y, rcond=1e-3)[2] == np.linalg.lstsq(a, b, 1e-3)[2] < 6


def test_least_squares_with_no_room_for_float64(opencl_device):
    script = f"""
        X = np.c_[np.ones(4000), 2000 + np.arange(4000) % 8].astype("f4")
        x = gs.asarray(X, device="{opencl_device.spec}")
        solution = x.lstsq(X[:, 1] / 4 - 500)[0]
        print(solution.device.spec, *solution.tolist())
    """
    printed = run_python(script, GPUSTAT_TEST_BUFFER=40_000).split()
    assert printed == [opencl_device.spec, "-500.0", "0.25"]


def triangular_product(a, b, inside):
    with np.errstate(invalid="ignore"):
        return np.where(inside[:, :, None], a[..., None] * b[..., None, :, :], 0).sum(-2)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("lower", [True, False])
def test_a_product_with_a_triangle_keeps_nan_to_its_own_sums(device, precision, lower):
    cases = itertools.product([1, 7, 70], [False, True], ["left", "right"], [False, True])
    for n, trans, side, unit in cases:
        # Small whole numbers, with zeros, keep every finite sum exact.
        a, b = np.round(normal(n, n)), np.round(normal(2, n, 6))
        b[0, n // 2, 0] = b[1, 0, 1] = b[1, -1, 2] = np.nan
        b[0, n // 3, 3], b[0, -1, 4], b[0, n // 2, 4] = np.inf, np.inf, -np.inf
        inside = np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T
        x = gs.asarray(np.where(inside, a, np.nan), precision, device=device)
        if unit:
            np.fill_diagonal(a, 1)
        is_transposed = trans != (side == "right")
        expected = triangular_product(
            a.T if is_transposed else a, b, inside.T if is_transposed else inside
        )
        options = {"lower": lower, "trans": trans, "side": side, "unit_diagonal": unit}
        orient = (lambda m: m.swapaxes(-1, -2)) if side == "right" else (lambda m: m)
        by_rows = gs.asarray(orient(b), precision, device=device)
        by_columns = by_rows.swapaxes(1, 2).copy().swapaxes(1, 2)
        for y in (by_rows, by_columns):
            np.testing.assert_array_equal(
                orient(as_float64(gs.linalg.trmm(x, y, **options))), expected
            )
        vector = gs.linalg.trmm(x, orient(by_rows)[0, :, 0], **options, alpha=-2)
        np.testing.assert_array_equal(as_float64(vector), -2 * expected[0, :, 0])


def test_nan_in_the_triangle_reaches_its_own_row(device):
    a = np.ones((300, 300), np.float32)
    a[200, 3], b = np.nan, np.ones((300, 400), np.float32)
    b[250] = np.inf  # enough entries for a CPU's driver to take them in several launches
    actual = gs.linalg.trmm(gs.asarray(a, device=device), b, lower=True).numpy()
    expected = np.r_[1:201, np.nan, 202:251, np.full(50, np.inf)]
    np.testing.assert_array_equal(actual, np.broadcast_to(expected[:, None], b.shape))


def assert_near(actual, expected, device):
    """The matrices' condition numbers are below 40."""
    assert (actual.dtype, actual.device) == (np.float32, device)
    np.testing.assert_allclose(
        as_float64(actual), expected, rtol=0, atol=200 * SINGLE * abs(expected).max()
    )


@pytest.mark.no_subnormals
@pytest.mark.parametrize("scale", [2.0**power for power in (-124, -112, -80, 0, 40, 126)])
def test_the_ends_of_the_range_of_single(device, scale):
    x, a = upload(nonsingular(9) / 2 * scale, "single", device)
    y, b = upload(a @ np.tanh(normal(9, 2)) / 4, "single", device)
    assert_near(x.solve(y), np.linalg.solve(a, b), device)
    assert_near(x.lstsq(y)[0], np.linalg.solve(a, b), device)
    assert_near(x.inv(), np.linalg.inv(a), device)
    assert_near(x.lu()[2], scipy.linalg.lu(a)[2], device)
    assert_near(x.slogdet().logabsdet, np.linalg.slogdet(a).logabsdet, device)
    assert_near(
        x.rcond(), as_float64(gs.asarray(a / scale, "single", device=device).rcond()), device
    )
    assert_near(x.qr("r"), np.linalg.qr(a, "r"), device)
    assert x.qr(pivoting=True).rank == 9
    assert_near(x.svdvals(), np.linalg.svdvals(a), device)
    x, a = upload(np.linspace(0.5, 1.5, 4) * scale, "single", device)
    assert_near(x.norm(), np.linalg.norm(a), device)

    x, a = upload(positive_definite(9) * scale, "single", device)
    assert_near(x.eigvalsh(), np.linalg.eigvalsh(a), device)
    assert_near(L := x.cholesky(), np.linalg.cholesky(a), device)
    assert_near(L.cho_solve(y), np.linalg.solve(a, b), device)
    assert_near(L.cho_inverse(), np.linalg.inv(a), device)
    expected = np.linalg.solve(np.tril(a), b)
    assert_near(x.solve_triangular(y, lower=True), expected, device)
    assert_near(x.solve_triangular(y.T, lower=False, side="right"), expected.T, device)


@pytest.mark.no_subnormals
def test_small_multipliers_and_small_right_hand_sides(device):
    x, a = upload(
        nonsingular(6) * 2.0 ** np.array([64, 64, 0, 0, -64, -64])[:, None], "single", device
    )
    y, b = upload(a @ normal(6), "single", device)
    assert_near(x.solve(y), np.linalg.solve(a, b), device)
    x, a = upload(nonsingular(6), "single", device)
    y, b = upload(normal(6, 2) * [1, 2.0**-124], "single", device)
    assert_near(x.solve(y)[:, 1], np.linalg.solve(a, b)[:, 1], device)


@pytest.mark.no_subnormals
def test_a_pivot_whose_reciprocal_is_subnormal(opencl_device):
    """Each step of elimination doubles the last column, so nothing in the entries gives warning."""
    a = np.eye(128) - np.tri(128, k=-1)
    a[:, -1] = 1
    x = gs.asarray(a, "single", device=opencl_device)
    assert x.lu()[2][-1, -1] == 2.0**127
    actual = x.solve(np.r_[np.zeros(127), 2.0**80].astype(np.float32))
    np.testing.assert_array_equal(as_float64(actual) * 2.0**47, np.r_[-(2.0 ** np.arange(127)), 1])


@pytest.mark.no_subnormals
def test_only_extreme_scales_leave_a_device_that_flushes(opencl_device, monkeypatch):
    visits, on_cpu = [], placement._on_cpu
    monkeypatch.setattr(placement, "_flushes_subnormals", lambda device: True)
    monkeypatch.setattr(placement, "_on_cpu", lambda *args: visits.append(1) or on_cpu(*args))
    points = np.arange(20.0)
    kernel = 1e6 * np.exp(-((points[:, None] - points) ** 2))  # it has entries of every size
    b = np.c_[normal(20), np.zeros(20)].astype(np.float32)
    for scale, expected in [(1, 0 if opencl_device.has_float64 else 1), (1e-40, 3)]:
        x, a = upload(kernel * scale, "single", opencl_device)
        visits.clear()
        for actual in (x.solve(b), x.solve_triangular(b, lower=True), x.lstsq(b)[0]):
            assert (actual.device, actual.shape) == (opencl_device, b.shape)
        assert len(visits) == expected
        assert_near(actual, np.linalg.solve(a, b), opencl_device)


@pytest.mark.long
def test_a_device_with_neither_subnormals_nor_float64(opencl_device):
    lesser = {"GPUSTAT_TEST_NO_SUBNORMALS": 1, "GPUSTAT_TEST_NO_FLOAT64": 1}
    half_of_least = f"""
        print(float(gs.asarray(2.0**-126, "single", device="{opencl_device.spec}") / 2))
    """
    if float(run_python(half_of_least, **lesser)) != 0:
        pytest.skip("this driver ignores -cl-denorms-are-zero")
    assert "skipped" not in rerun_marked("no_subnormals", opencl_device.spec, __file__, **lesser)
