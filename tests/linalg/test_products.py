"""Products: each path on its own, and NumPy's rules for shapes and types."""

import itertools
import math
import subprocess

import numpy as np
import pytest

import gpustat as gs
from gpustat import _core
from tests.support.common import PRECISIONS, run_python
from tests.support.linalg import as_float64, normal, upload

# (rows, inner length, columns): near the edge of every tile size, and long enough to be split.
SHAPES = [
    (1, 1, 1),
    (5, 3, 2),
    (63, 17, 65),
    (64, 64, 64),
    (129, 33, 127),
    (128, 96, 256),
    (257, 8, 1),
    (1, 300, 130),
    (9, 5001, 7),
    (66, 1030, 40),
]
# These fill a GPU with its large tiles.
LARGE_SHAPES = [(3072, 264, 3328), (3201, 131, 3075), (64, 200_001, 64), (3, 300_000, 50)]


def whole_numbers(*shape, seed=0):
    """Draw small integers. Their products are exact, so any wrong term shows."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(np.float64)


def stored(values, precision, device, transposed):
    if transposed:
        return gs.asarray(values.swapaxes(-1, -2).copy(), precision, device=device).swapaxes(-1, -2)
    return gs.asarray(values, precision, device=device)


def forced(path, a, b, dtype=None, **more):
    return _core.product(a, b, dtype=dtype, kernel=path, **more)[0].numpy()


@pytest.fixture(params=["thin", "tiled", "tensor", "clblast"])
def path(request, opencl_device, precision):
    if request.param == "clblast" and (precision == "half" or not _core.clblast()[0]):
        pytest.skip("CLBlast does not take this")
    if request.param == "tensor":
        if opencl_device.kind != "gpu" or precision == "single":
            pytest.skip("no tensor cores for this")
        if _core.product_kernel(opencl_device, precision, 512, 512, 512) == ("tiled", ""):
            pytest.skip("no tensor cores for this")
    return request.param


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
def test_each_path_is_exact(opencl_device, path, precision, transposed):
    large = LARGE_SHAPES if opencl_device.kind == "gpu" else []
    for rows, depth, columns in SHAPES + large:
        a, b = whole_numbers(rows, depth), whole_numbers(depth, columns, seed=1)
        x = stored(a, precision, opencl_device, "a" in transposed)
        y = stored(b, precision, opencl_device, "b" in transposed)
        np.testing.assert_array_equal(forced(path, x, y), (a @ b).astype(precision))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_path_takes_views_stacks_and_addends(opencl_device, path, precision):
    a, b = whole_numbers(3, 150, 90), whole_numbers(3, 90, 150, seed=1)
    x, y = (gs.asarray(values, precision, device=opencl_device) for values in (a, b))
    every = slice(None)
    for left, right in [
        (every, every),
        (0, every),
        (np.s_[:, 1:70, 3:], np.s_[:, 3:, 5:77]),
        (np.s_[1, ::2, ::3], np.s_[2, ::3, ::2]),
        (np.s_[::-1, ::-1], np.s_[:, ::-1, ::-1]),
    ]:
        np.testing.assert_array_equal(forced(path, x[left], y[right]), a[left] @ b[right])
    repeated = gs.broadcast_to(x[0, 0], (70, 90))
    np.testing.assert_array_equal(forced(path, repeated, y[0]), as_float64(repeated) @ b[0])
    c, addend = upload(whole_numbers(3, 150, 150), precision, opencl_device)
    np.testing.assert_array_equal(
        forced(path, x, y, alpha=0.5, beta=-2.0, c=c), a @ b / 2 - 2 * addend
    )
    np.testing.assert_array_equal(forced(path, x, x.swapaxes(1, 2)), a @ a.swapaxes(1, 2))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_path_rounds_as_a_dot_product_may(opencl_device, path, precision):
    x, a = upload(normal(70, 700), precision, opencl_device)
    y, b = upload(normal(700, 90), precision, opencl_device)
    summed = "single" if precision == "half" else precision
    error = np.abs(forced(path, x, y, dtype=summed) - a.astype(np.longdouble) @ b)
    assert np.all(error <= np.sqrt(700) * np.finfo(summed).eps * (np.abs(a) @ np.abs(b)))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_shapes_follow_numpy(device, precision):
    shapes = [(4,), (4, 4), (1, 4, 4), (3, 4, 4), (2, 1, 4, 4), (0, 1, 4, 4)]
    pairs = [*itertools.product(shapes[:5], repeat=2), (shapes[5], shapes[3])]
    pairs += [
        ((0, 3), (3, 2)),
        ((2, 0), (0, 3)),
        ((0,), (0,)),
        ((30, 0), (0, 30)),
        ((2, 3), (3, 0)),
    ]
    pairs += [((1, 5), (5, 7)), ((7, 1), (1, 5)), ((1,), (1, 3)), ((6, 5), (5,)), ((5,), (5, 6))]
    for left, right in pairs:
        x, a = upload(whole_numbers(*left), precision, device)
        y, b = upload(whole_numbers(*right, seed=1), precision, device)
        np.testing.assert_array_equal((x @ y).numpy(), (a @ b).astype(precision), strict=True)


def test_views_of_any_strides(device):
    x, a = upload(whole_numbers(40, 60), "double", device)
    y, b = upload(whole_numbers(60, 50), "double", device)
    for left, right in [
        (np.s_[::2, ::3], np.s_[::3, ::2]),
        (np.s_[::-1], np.s_[::-1, 7]),
        (np.s_[3, ::2], np.s_[::2, 5]),
        (np.s_[:, 4], np.s_[:40, 3:9]),
        (np.s_[5:6, 10:], np.s_[10:, ::-1]),
    ]:
        np.testing.assert_array_equal((x[left] @ y[right]).numpy(), a[left] @ b[right])


def test_types_promote_as_in_numpy(device):
    types = ["float16", "float32", "float64", "int32", "int64", "bool"]
    for left, right in [*zip(types, types, strict=True), *itertools.combinations(types, 2)]:
        for rows in (3, 40):
            a = whole_numbers(rows, 9).astype(left)
            b = whole_numbers(9, 21, seed=1).astype(right)
            actual = gs.asarray(a, device=device) @ gs.asarray(b, device=device)
            np.testing.assert_array_equal(actual.numpy(), a @ b, strict=True)


def test_half_is_summed_in_single(device):
    ones = gs.ones((40, 70_000), "half", device=device)
    assert ones.tcrossprod(dtype="single").numpy().tolist() == [[70_000] * 40] * 40
    assert ones[0, :5000] @ ones[1, :5000] == 5000
    assert np.isinf(ones.tcrossprod().numpy()).all()


def test_a_wider_result_is_computed_wider(device):
    x, a = upload(normal(30, 500), "single", device)
    np.testing.assert_allclose(x.matmul(x.T, dtype="double").numpy(), a @ a.T, atol=1e-11)
    with pytest.raises(TypeError, match="float32 cannot be given as int32"):
        x.matmul(x.T, dtype="int32")


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("shape", [(3000, 5), (700, 70), (40, 200)])
def test_cross_products_are_exactly_symmetric(device, precision, shape):
    x, a = upload(normal(*shape), precision, device)
    bound = (
        30 * np.finfo(precision).eps * np.abs(a.T @ a).max() / (30 if precision == "half" else 1)
    )
    for actual in (x.crossprod(), x.T.tcrossprod(), x.T @ x, gs.linalg.syrk(x, trans=True)):
        assert actual.issymmetric()
        np.testing.assert_allclose(as_float64(actual), a.T @ a, rtol=0, atol=bound)


def test_cross_products_take_vectors_as_columns(device):
    x, a = upload(whole_numbers(9, 4), "double", device)
    v = a[:, 0].copy()
    np.testing.assert_array_equal(x.crossprod(v).numpy(), a.T @ v, strict=True)
    assert x[:, 0].crossprod().shape == ()
    np.testing.assert_array_equal(x[:, 0].tcrossprod().numpy(), np.outer(v, v), strict=True)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_inner_products_of_views(device, precision):
    x, a = upload(whole_numbers(40, 40), precision, device)
    for pick in (np.s_[3], np.s_[:, 5], np.s_[::-1, 2], np.s_[7, ::-1]):
        for other in (np.s_[1], np.s_[:, 9]):
            assert x[pick] @ x[other] == a[pick] @ a[other]
    np.testing.assert_array_equal(as_float64(x[:, None] @ x.T[..., None]).ravel(), (a * a.T).sum(1))


def test_gemm_and_syrk_scale_and_add(device):
    x, a = upload(whole_numbers(30, 40), "single", device)
    y, b = upload(whole_numbers(50, 30), "single", device)
    z, c = upload(whole_numbers(40, 50), "single", device)
    actual = gs.linalg.gemm(x, y, z, alpha=2, beta=-1, trans_a=True, trans_b=True)
    np.testing.assert_array_equal(actual.numpy(), 2 * a.T @ b.T - c)
    np.testing.assert_array_equal(z.numpy(), c)
    np.testing.assert_array_equal(gs.linalg.gemm(x.T, y.T, z[0]).numpy(), a.T @ b.T + c[0])
    np.testing.assert_array_equal(gs.linalg.gemm(x.T, y.T, z * np.nan, beta=0).numpy(), a.T @ b.T)
    actual = gs.linalg.syrk(x, z[:30, :30], alpha=0.5)
    np.testing.assert_array_equal(actual.numpy(), a @ a.T / 2 + c[:30, :30])
    with pytest.raises(ValueError, match=r"c has shape \(40, 50\).*\(30, 30\)"):
        gs.linalg.syrk(x, z)
    with pytest.raises(ValueError, match="no c"):
        gs.linalg.syrk(x, beta=1)


def test_gemm_reads_a_number_weakly_and_no_operand_for_an_alpha_of_0(device):
    x = gs.full((30, 30), np.nan, "single", device=device)
    actual = gs.linalg.gemm(x, x, 3.0, alpha=0)
    assert actual.dtype == np.float32
    np.testing.assert_array_equal(actual.numpy(), np.full((30, 30), 3))
    np.testing.assert_array_equal(gs.linalg.syrk(x, alpha=0).numpy(), np.zeros((30, 30)))


def test_nan_and_infinity_reach_only_their_own_entries(device):
    a = whole_numbers(70, 70) + 4
    a[69, 69], a[3, 0] = np.nan, np.inf
    x = gs.asarray(a, device=device)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal((x @ x[:, 1:]).numpy(), a @ a[:, 1:])
    np.testing.assert_array_equal((x[4:69, :69] @ x[:69, 1:]).numpy(), a[4:69, :69] @ a[:69, 1:])


def test_operators_and_numpy_functions(device):
    x, a = upload(whole_numbers(5, 5), "double", device)
    for actual in (a @ x, x @ a, x @ a.tolist(), np.matmul(x, x), np.dot(x, a), x.dot(x)):
        assert actual.device == device
        np.testing.assert_array_equal(actual.numpy(), a @ a)
    np.testing.assert_array_equal(np.outer(x[0], x[1]).numpy(), np.outer(a[0], a[1]))
    view = x[:2]
    view @= a
    np.testing.assert_array_equal(x.numpy(), np.vstack([a[:2] @ a, a[2:]]))
    with pytest.raises(TypeError):
        x @ "text"


def test_a_missing_clblast_is_replaced_and_reported(opencl_device):
    script = f"""
        from gpustat import _core
        print(_core.product_kernel(gs.device("{opencl_device.spec}"), "single", 4096, 4096, 4096))
        print(_core.clblast())
    """
    printed = run_python(script, GPUSTAT_CLBLAST="/nowhere/libclblast.so").splitlines()
    assert printed == ["('tiled', '')", "(False, '/nowhere/libclblast.so could not be loaded')"]


def test_a_wrong_clblast_fails_its_check_with_one_warning(opencl_device, tmp_path):
    names = ["SgemmWithTempBuffer", "DgemmWithTempBuffer", "OverrideParameters"]
    names += ["SGemmTempBufferSize", "DGemmTempBufferSize"]
    source, library = tmp_path / "idle.c", tmp_path / "libidle.so"
    source.write_text("".join(f"int CLBlast{name}() {{ return 0; }}\n" for name in names))
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    rows = max(1024, 256 * math.isqrt(opencl_device.compute_units))  # enough to fill the device
    script = f"""
        import warnings
        a = gs.ones(({rows}, 1024), "single", device="{opencl_device.spec}")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert (a @ a.copy().T == 1024).all() and (a @ a.copy().T == 1024).all()
        print(*(w.message for w in caught), sep="\\n")
    """
    [warning] = run_python(script, GPUSTAT_CLBLAST=library).splitlines()
    assert "CLBlast failed the check of a float32 product" in warning


def test_the_tensor_kernel_for_capability_8(opencl_device):
    if (
        opencl_device.kind != "gpu"
        or _core.product_kernel(opencl_device, "double", 99, 99, 99)[0] != "tensor"
    ):
        pytest.skip("no tensor cores for float64")
    script = f"""
        from gpustat import _core
        a = np.random.default_rng(0).integers(-3, 4, (3000, 3000)).astype(float)
        x = gs.asarray(a, device="{opencl_device.spec}")
        print(np.array_equal(_core.product(x, x, kernel="tensor")[0].numpy(), a @ a))
    """
    assert run_python(script, GPUSTAT_TEST_CAPABILITY=80) == "True"
