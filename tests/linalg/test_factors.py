"""Residuals and orthogonality of each factorisation, at every block edge and on hard matrices."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import gpustat as gs
from tests.support.common import PRECISIONS
from tests.support.linalg import (
    KINDS,
    as_float64,
    assert_orthonormal,
    assert_product,
    assert_small,
    assert_solves,
    awkward,
    frobenius_norm,
    nonsingular,
    normal,
    orthonormal,
    positive_definite,
    sizes,
    tolerance,
    upload,
)

pytestmark = pytest.mark.parametrize("precision", PRECISIONS)

RECTANGLES = [(1, 5), (5, 1), (33, 31), (31, 33), (70, 33), (33, 100), (130, 65), (600, 40)]


def shapes(device):
    tall = [(5000, 300), (300, 700), (70_000, 33)] if device.kind == "gpu" else []
    return [(n, n) for n in sizes(device)] + RECTANGLES + tall


def check_cholesky(x, a, precision):
    factor = x.cholesky()
    L = as_float64(factor)
    assert factor.dtype == x.dtype
    np.testing.assert_array_equal(L, np.tril(L))
    assert_product(a, L, L.swapaxes(-1, -2), precision)
    return factor


def check_lu(x, a, precision):
    P, L, U = map(as_float64, x.lu())
    np.testing.assert_array_equal(
        P @ P.swapaxes(-1, -2), np.broadcast_to(np.eye(P.shape[-1]), P.shape)
    )
    np.testing.assert_array_equal(L, np.tril(L, -1) + np.eye(*L.shape[-2:]))
    np.testing.assert_array_equal(U, np.triu(U))
    assert np.abs(L).max() <= 1
    assert_product(a, P @ L, U, precision)


def check_qr(x, a, precision, mode="reduced", pivoting=False):
    result = x.qr(mode, pivoting=pivoting)
    Q, R = map(as_float64, result[:2])
    assert (Q.shape, R.shape) == tuple(factor.shape for factor in np.linalg.qr(a, mode))
    np.testing.assert_array_equal(R, np.triu(R))
    assert_orthonormal(Q, precision)
    if pivoting:
        order = result.P.numpy()
        assert np.all(np.sort(order) == np.arange(a.shape[-1]))
        a = np.take_along_axis(a, order[..., None, :], -1)
        pivots = np.abs(R.diagonal(0, -2, -1))
        assert np.all(np.diff(pivots) <= tolerance(len(a), precision) * pivots[..., :1])
    assert_small(a - Q @ R, frobenius_norm(a), max(a.shape), precision)
    return result


def check_eigh(x, a, precision):
    values, vectors = map(as_float64, x.eigh())
    assert np.all(np.diff(values) >= 0)
    assert_orthonormal(vectors, precision)
    assert_small(
        a @ vectors - vectors * values[..., None, :], frobenius_norm(a), a.shape[-1], precision
    )
    assert_small(
        as_float64(x.eigvalsh()) - np.linalg.eigvalsh(a), frobenius_norm(a), a.shape[-1], precision
    )


def check_svd(x, a, precision, full=False):
    U, S, Vh = map(as_float64, x.svd(full))
    m, n, k = *a.shape[-2:], min(a.shape[-2:])
    assert (U.shape[-2:], Vh.shape[-2:]) == (((m, m), (n, n)) if full else ((m, k), (k, n)))
    assert np.all(np.diff(S) <= 0)
    assert np.all(S >= 0)
    assert_orthonormal(U, precision)
    assert_orthonormal(Vh.swapaxes(-1, -2), precision)
    assert_small(
        a - U[..., :k] * S[..., None, :] @ Vh[..., :k, :], frobenius_norm(a), max(m, n), precision
    )
    assert_small(
        as_float64(x.svdvals()) - np.linalg.svdvals(a), frobenius_norm(a), max(m, n), precision
    )


def test_cholesky_and_its_solves(device, precision):
    for n in sizes(device):
        x, a = upload(positive_definite(n), precision, device)
        factor = check_cholesky(x, a, precision)
        L, (y, b) = as_float64(factor), upload(normal(n, 17), precision, device)
        assert_solves(L @ L.T, as_float64(factor.cho_solve(y)), b, precision)
        inverse = factor.cho_inverse()
        assert inverse.issymmetric()
        assert_solves(L @ L.T, as_float64(inverse), np.eye(n), precision)


def test_a_cholesky_inverse_by_panels(opencl_device, precision):
    x, _ = upload(np.linalg.cholesky(positive_definite(1031)), precision, opencl_device)
    L = as_float64(x)
    assert_solves(L @ L.T, as_float64(x.cho_inverse()), np.eye(1031), precision)


def test_cholesky_reads_one_triangle(device, precision):
    x, a = upload(positive_definite(70), precision, device)
    lower = gs.asarray(np.where(np.tri(70) > 0, a, np.nan), precision, device=device)
    L = x.cholesky()
    np.testing.assert_array_equal(lower.cholesky().numpy(), L.numpy())
    np.testing.assert_array_equal(lower.T.cholesky(upper=True).numpy(), L.numpy().T)
    np.testing.assert_array_equal(L.T.cho_solve(x, upper=True).numpy(), L.cho_solve(x).numpy())
    np.testing.assert_array_equal(L.T.cho_inverse(upper=True).numpy(), L.cho_inverse().numpy())
    np.testing.assert_array_equal(lower.eigvalsh().numpy(), x.eigvalsh().numpy())
    np.testing.assert_array_equal(lower.T.eigvalsh("U").numpy(), x.eigvalsh().numpy())


@pytest.mark.parametrize("lower", [True, False])
def test_triangular_solves_and_products(device, precision, lower):
    cases = itertools.product([1, 64, 65, 150], [False, True], ["left", "right"], [False, True])
    for n, trans, side, unit in cases:
        inside = np.tri(n) > 0 if lower else np.tri(n).T > 0
        x, a = upload(np.where(inside, normal(n, n) / n + 2 * np.eye(n), np.nan), precision, device)
        a = np.where(inside, a, 0)
        if unit:
            np.fill_diagonal(a, 1)
        a = a.T if trans != (side == "right") else a
        options = {"lower": lower, "trans": trans, "side": side, "unit_diagonal": unit}
        for shape in [(n,), (n, 18) if side == "left" else (18, n)]:
            y, b = upload(normal(*shape), precision, device)
            solution, product = x.solve_triangular(y, **options), gs.linalg.trmm(x, y, **options)
            assert solution.shape == product.shape == shape
            orient = np.transpose if side == "right" else np.asarray
            assert_solves(a, orient(as_float64(solution)), orient(b), precision)
            assert_product(orient(as_float64(product)), a, orient(b), precision)


def test_lu(device, precision):
    for shape in [*shapes(device)[: None if device.kind != "gpu" else -1], (600, 600)]:
        check_lu(*upload(normal(*shape), precision, device), precision)


def test_solve_inverse_and_determinant(device, precision):
    for n in sizes(device):
        x, a = upload(nonsingular(n), precision, device)
        for shape in [(n,), (n, 19)]:
            y, b = upload(normal(*shape), precision, device)
            assert_solves(a, as_float64(x.solve(y)), b, precision)
        assert_solves(a, as_float64(x.inv()), np.eye(n), precision)
        (sign, log), expected = x.slogdet(), np.linalg.slogdet(a)
        assert sign == expected.sign
        assert abs(float(log) - expected.logabsdet) <= tolerance(n, precision) * n
        if n < 4:
            assert float(x.det()) == pytest.approx(np.linalg.det(a), rel=tolerance(n, precision))


@pytest.mark.parametrize("pivoting", [False, True])
def test_qr(device, precision, pivoting):
    for shape in shapes(device):
        x, a = upload(normal(*shape), precision, device)
        reduced = check_qr(x, a, precision, "reduced", pivoting)
        if shape in RECTANGLES:
            check_qr(x, a, precision, "complete", pivoting)
            alone = x.qr("r", pivoting=pivoting)
            np.testing.assert_array_equal(
                as_float64(alone.R if pivoting else alone), as_float64(reduced.R)
            )
        assert not pivoting or reduced.rank == min(shape)


def test_eigh(device, precision):
    for n in sizes(device):
        check_eigh(*upload(normal(n, n) + normal(n, n).T, precision, device), precision)


def test_svd(device, precision):
    for shape in shapes(device):
        x, a = upload(normal(*shape), precision, device)
        check_svd(x, a, precision)
        if shape in RECTANGLES:
            check_svd(x, a, precision, full=True)


def test_least_squares(device, precision):
    for rows, columns in [*RECTANGLES, (65, 65), (300, 270)]:
        x, a = upload(awkward("plain", rows, columns, precision), precision, device)
        for sides in [(rows,), (rows, 5)]:
            y, b = upload(normal(*sides), precision, device)
            for actual, expected in zip(x.lstsq(y), np.linalg.lstsq(a, b), strict=True):
                assert actual.shape == np.shape(expected)
                # The solution's error grows with the condition number, which is 10.
                assert_small(
                    as_float64(actual) - expected,
                    frobenius_norm(expected),
                    10 * max(a.shape),
                    precision,
                )


@pytest.mark.parametrize("shape", [(90, 40), (40, 40), (40, 90)])
def test_rank_and_the_shortest_solution(device, precision, shape):
    """Whole numbers keep the rank exact in every precision."""
    exact = np.round(normal(shape[0], 12)) @ np.round(normal(12, shape[1]))
    x, a = upload(exact, precision, device)
    y, b = upload(normal(shape[0], 3), precision, device)
    solution, residuals, rank, _ = x.lstsq(y)
    assert rank == x.qr(pivoting=True).rank == gs.linalg.matrix_rank(x) == 12
    assert residuals.shape == (0,)
    inverse = np.linalg.pinv(a, 1e-10)
    assert_small(
        as_float64(solution) - inverse @ b,
        frobenius_norm(inverse) * frobenius_norm(b),
        90,
        precision,
    )
    assert_small(as_float64(gs.linalg.pinv(x)) - inverse, frobenius_norm(inverse), 90, precision)
    assert x.lstsq(y, rcond=0.99)[2] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_matrices(device, precision, kind):
    for shape in [(70, 70), (150, 40)]:
        x, a = upload(awkward(kind, *shape, precision), precision, device)
        check_lu(x, a, precision)
        check_qr(x, a, precision)
        check_qr(x, a, precision, pivoting=True)
        check_svd(x, a, precision)
    x, a = upload(awkward(kind, 70, 70, precision, symmetric=True), precision, device)
    check_eigh(x, a, precision)
    if kind == "deficient":
        return
    check_cholesky(x, a, precision)
    x, a = upload(awkward(kind, 70, 70, precision), precision, device)
    y, b = upload(a @ normal(70, 3), precision, device)
    assert_solves(a, as_float64(x.solve(y)), b, precision)
    if kind in ("huge", "tiny", "clustered"):
        assert_solves(a, as_float64(x.lstsq(y)[0]), b, precision)


def check_spectra(values, precision, device):
    check_eigh(*upload((values + values.T) / 2, precision, device), precision)
    check_svd(*upload(values, precision, device), precision)


@pytest.mark.mark_cases("thorough", kind=["graded", "huge", "columns"])
@pytest.mark.parametrize("kind", ["graded", "clustered", "deficient", "huge", "columns"])
def test_awkward_spectra_that_are_merged(device, precision, kind):
    """Past 256 rows, a device solves the band by divide and conquer."""
    for n in [259, 1100] if device.kind == "gpu" else [259]:
        check_spectra(awkward(kind, n, n, precision, symmetric=True), precision, device)


@pytest.mark.mark_cases("thorough", kind=["zeros", "identity", "differences"])
@pytest.mark.parametrize("kind", ["zeros", "identity", "shift", "differences", "glued"])
def test_bands_whose_merges_deflate(device, precision, kind):
    n = 1030 if device.kind == "gpu" else 260
    superdiagonal, positions = np.eye(n, k=1), np.arange(n) % 21
    values = {
        "zeros": 0 * superdiagonal,
        "identity": np.eye(n),
        "shift": superdiagonal,
        "differences": np.eye(n) - superdiagonal,
        "glued": np.diag(np.abs(positions - 10.0)) + superdiagonal * np.where(positions, 1, 1e-4),
    }
    check_spectra(values[kind], precision, device)


def test_eigenvalues_that_a_gpu_merges(device, precision):
    if device.kind != "gpu":
        pytest.skip("only a GPU finds the values alone by merging")
    x, a = upload(positive_definite(2050), precision, device)
    assert_small(
        as_float64(x.eigvalsh()) - np.linalg.eigvalsh(a), frobenius_norm(a), len(a), precision
    )


def test_matrices_with_exact_structure(device, precision):
    wilkinson = np.diag(np.abs(np.arange(-33.0, 34))) + np.eye(67, k=1) + np.eye(67, k=-1)
    blocks = scipy.linalg.block_diag(np.ones((30, 30)), np.zeros((7, 7)), 2 * np.eye(30))
    for values in [
        np.zeros((67, 67)),
        np.eye(67),
        np.eye(67)[::-1],
        np.ones((67, 67)),
        wilkinson,
        blocks,
    ]:
        x, a = upload(values, precision, device)
        check_lu(x, a, precision)
        check_qr(x, a, precision)
        check_qr(x, a, precision, pivoting=True)
        check_eigh(x, a, precision)
        check_svd(x, a, precision)


def test_condition_estimates(device, precision):
    for kind, n in [
        ("plain", 1),
        ("plain", 2),
        ("plain", 70),
        ("graded", 130),
        ("huge", 40),
        ("tiny", 40),
    ]:
        x, a = upload(awkward(kind, n, n, precision), precision, device)
        exact = 1 / np.linalg.cond(a / frobenius_norm(a), 1)
        assert 0.9 * exact <= float(x.rcond()) <= 3 * exact
    assert gs.ones((40, 40), precision, device=device).rcond() == 0


@pytest.mark.parametrize("n", [3, 40, 70])
def test_stacks(device, precision, n):
    x, a = upload(nonsingular(n, 2, 3), precision, device)
    check_lu(x, a, precision)
    check_qr(x, a, precision)
    check_qr(x[..., :-1], a[..., :-1], precision, "complete", pivoting=True)
    check_svd(x, a, precision)
    check_svd(x[..., : n // 3], a[..., : n // 3], precision, full=True)
    assert_solves(a, as_float64(x.inv()), np.eye(n), precision)
    np.testing.assert_array_equal(x.slogdet().sign.numpy(), np.linalg.slogdet(a).sign)
    np.testing.assert_allclose(as_float64(x.rcond())[1, 2], float(x[1, 2].rcond()), rtol=0.01)
    y, b = upload(normal(3, n, 2), precision, device)
    assert_solves(a, as_float64(x.solve(y)), b, precision)
    assert_solves(a[0, 0], as_float64(x[0, 0].solve(y)), b, precision)
    assert_solves(a, as_float64(x.solve(y[0, :, 0]))[..., None], b[0, :, :1], precision)
    x, a = upload(positive_definite(n, 2, 3), precision, device)
    check_eigh(x, a, precision)
    L = as_float64(factor := check_cholesky(x, a, precision))
    assert_solves(L @ L.swapaxes(-1, -2), as_float64(factor.cho_solve(y)), b, precision)
    assert_solves(L[0, 0], as_float64(factor[0, 0].solve_triangular(y, lower=True)), b, precision)


def test_norms(device, precision):
    x, a = upload(normal(3, 40, 50), precision, device)
    close = {"rtol": tolerance(50, precision), "strict": True}
    for order in [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]:
        np.testing.assert_allclose(
            as_float64(x[0].norm(order)), np.linalg.norm(a[0], order), **close
        )
        actual = x.norm(order, (2, 0), keepdims=True)
        np.testing.assert_allclose(
            as_float64(actual), np.linalg.norm(a, order, (2, 0), True), **close
        )
    for order in [None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf]:
        assert x.norm(order, 1).dtype == x.dtype
        np.testing.assert_allclose(
            as_float64(x.norm(order, 1)), np.linalg.norm(a, order, 1), **close
        )
    for kind in ("plain", "huge", "tiny"):
        x, a = upload(awkward(kind, 3000, 30, precision), precision, device)
        assert float(x.norm()) / frobenius_norm(a) == pytest.approx(1, rel=close["rtol"])


def test_a_tall_matrix_keeps_its_small_singular_values(device, precision):
    """The normal equations would lose them."""
    values = np.geomspace(1, np.finfo(precision).eps ** 0.7, 20)
    x, a = upload(orthonormal(3000, 20) * values @ orthonormal(20, 20), precision, device)
    np.testing.assert_allclose(as_float64(x.svdvals()), np.linalg.svdvals(a), rtol=0.02)
