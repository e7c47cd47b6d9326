"""Linear algebra on bad, empty, host and shared input, and iterative refinement."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.linalg

import gpustat as gs
from gpustat.linalg import LinAlgError
from tests.support.common import PRECISIONS, run_python
from tests.support.linalg import (
    as_float64,
    awkward,
    nonsingular,
    normal,
    orthonormal,
    positive_definite,
    upload,
)

UNARY_ROUTINES = ["cholesky", "cho_inverse", "lu", "inv", "det", "slogdet", "rcond", "qr", "eigh"]
UNARY_ROUTINES += ["eigvalsh", "svd", "svdvals"]
SOLVERS = {"solve": {}, "cho_solve": {}, "solve_triangular": {"lower": True}, "lstsq": {}}


def arrays_in(result):
    return list(result) if isinstance(result, tuple) else [result]


def every_result(a, b):
    results = [getattr(a, name)() for name in [*UNARY_ROUTINES, "norm", "crossprod"]]
    results += [getattr(a, name)(b, **options) for name, options in SOLVERS.items()]
    return [array.numpy() for result in results for array in arrays_in(result)]


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "an infinity")])
def test_entries_that_are_not_finite_are_named(device, precision, value, word):
    good = gs.asarray(positive_definite(70), precision, device=device)
    for row, column in [(66, 2), (5, 5)]:
        bad = good.copy()
        bad[row, column] = value
        where = f"holds {word} at row {row}, column {column}"
        for name in UNARY_ROUTINES:
            with pytest.raises(LinAlgError, match=f"^a {where}$"):
                getattr(bad, name)()
        for name, options in SOLVERS.items():
            with pytest.raises(LinAlgError, match=f"^a {where}$"):
                getattr(bad, name)(good, **options)
            with pytest.raises(LinAlgError, match=f"^b {where}$"):
                getattr(good, name)(bad, **options)
    with pytest.raises(LinAlgError, match=f"^matrix 1 of a {where}$"):
        gs.stack([good, bad]).inv()


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("pivot", [0, 31, 64, 99])
def test_the_failing_pivot_is_named(device, precision, pivot):
    a = positive_definite(100)
    a[pivot, pivot] = -a[pivot, pivot]
    with pytest.raises(LinAlgError, match=f"not positive definite.* pivot {pivot},"):
        gs.asarray(a, precision, device=device).cholesky()

    a = np.round(4 * normal(100, 100))
    a[:, pivot] = a[:, :pivot][:, -2:].sum(1)
    x = gs.asarray(a, precision, device=device)
    for call in (x.inv, lambda: x.solve(x[0]), lambda: x.solve(x[0], factor_dtype="single")):
        with pytest.raises(LinAlgError, match=f"singular.* pivot {pivot} "):
            call()

    x = gs.eye(100, dtype=precision, device=device)
    x[pivot, pivot] = 0
    with pytest.raises(LinAlgError, match=f"singular: pivot {pivot},"):
        x.solve_triangular(x, lower=False)
    assert x.det() == 0
    assert x.rcond() == 0
    assert tuple(map(float, x.slogdet())) == (0, -np.inf)


def test_singular_matrices_whose_pivots_are_only_rounding_error(device):
    for a in (np.arange(1.0, 10).reshape(3, 3), np.arange(1, 10).reshape(3, 3) / 10):
        with pytest.raises(LinAlgError, match=r"singular.* pivot 2 "):
            gs.asarray(a, device=device).inv()
    scales = np.geomspace(1e-150, 1e150, 9)
    np.testing.assert_allclose(
        as_float64(gs.asarray(np.diag(scales), device=device).inv()), np.diag(1 / scales)
    )
    hilbert = scipy.linalg.hilbert(9)
    actual = gs.asarray(hilbert, device=device).inv()
    np.testing.assert_allclose(actual.numpy(), scipy.linalg.invhilbert(9), rtol=1e-3)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_the_singular_matrices_of_statistics(device, precision):
    rng = np.random.default_rng(0)
    for p in (21, 30, 120):
        dummies = np.c_[np.ones(10 * p), np.eye(p - 1)[rng.permutation(10 * p) % (p - 1)]]
        thin, repeated = rng.integers(-5, 6, (p - 1, p)), normal(p, p)
        repeated[p // 2] = repeated[3]
        for a in (dummies.T @ dummies, p * np.eye(p) - 1, thin.T @ thin, repeated):
            x = gs.asarray(a, precision, device=device)
            with pytest.raises(LinAlgError, match="singular"):
                x.inv()
            with pytest.raises(LinAlgError, match="singular"):
                x.solve(x[:, 0], factor_dtype="single")
    with pytest.raises(LinAlgError, match=r"not positive definite.* pivot 1,"):
        gs.full((2, 2), 2, precision, device=device).cholesky()


def test_scaling_does_not_make_a_hard_matrix_singular(device):
    scales = 2.0 ** np.arange(-250, 250, 50)
    actual = gs.asarray(scipy.linalg.hilbert(10) * scales, device=device).inv().numpy()
    np.testing.assert_allclose(actual * scales[:, None], scipy.linalg.invhilbert(10), rtol=1e-2)


@pytest.mark.parametrize(("precision", "unit"), [("double", 2.0**-1030), ("single", 2.0**-132)])
def test_subnormal_pivots(device, precision, unit):
    a = gs.asarray(np.array([[4, 2], [2, 5]]) * unit, precision, device=device)
    _, L, U = a.lu()
    np.testing.assert_array_equal(L.numpy(), [[1, 0], [0.5, 1]])
    np.testing.assert_array_equal(as_float64(U) / unit, [[4, 2], [0, 4]])
    np.testing.assert_array_equal(a.solve(a.sum(1)).numpy(), [1, 1])
    np.testing.assert_array_equal(as_float64(a.cholesky()) / unit**0.5, [[2, 0], [1, 2]])
    assert float(a.slogdet().logabsdet) == pytest.approx(2 * np.log(4 * unit), rel=1e-6)


@pytest.mark.parametrize(("precision", "large"), [("double", 1e200), ("single", 1e25)])
def test_small_columns_survive_beside_huge_ones(device, precision, large):
    x, a = upload([[large, 1 / large], [large, -1 / large]], precision, device)
    for scale in (1, large**0.4):
        actual = (gs.eye(2, dtype=precision, device=device) * scale).lstsq(x)[0]
        np.testing.assert_allclose(as_float64(actual), a / scale, rtol=1e-6)
    np.testing.assert_allclose(np.abs(as_float64(x.qr("r")).diagonal()), 2**0.5 * a[0], rtol=1e-6)
    assert float(x[0].norm(-2)) == pytest.approx(1 / large, rel=1e-6, abs=0)


def test_pivoted_qr_in_single_keeps_the_columns_of_a_long_regression(device):
    x = gs.asarray(np.c_[np.ones(100_000), 50 + 10 * normal(100_000)], "single", device=device)
    assert x.qr("r", pivoting=True).rank == 2


def test_ranks_and_pseudo_inverses_at_the_ends_of_half(device):
    assert gs.linalg.matrix_rank(gs.full((70, 70), 2000, "half", device=device)) == 1
    x = gs.asarray(np.diag([1e-5, 1e-6]), "half", device=device)
    assert np.linalg.matrix_rank(x, 5e-6) == 1
    with pytest.raises(LinAlgError, match="overflows float16"):
        np.linalg.pinv(x, rtol=0.5)


def test_a_result_that_overflows_is_refused(device):
    for precision, small in [("half", 1e-5), ("single", 1e-30), ("double", 1e-200)]:
        a = gs.eye(2, dtype=precision, device=device) * small
        with pytest.raises(LinAlgError, match=f"overflows {a.dtype}"):
            a.solve(
                gs.full(2, min(1 / small, float(np.finfo(precision).max)), precision, device=device)
            )
    large = gs.eye(400, device=device) * 10
    assert large.det() == np.inf
    assert float(large.slogdet().logabsdet) == pytest.approx(400 * np.log(10), rel=1e-14)


def test_shape_errors_name_the_shapes(device):
    a, b = gs.ones((3, 3), device=device), gs.ones((4, 2), device=device)
    for name, options in {**SOLVERS, "matmul": {}, "crossprod": {}, "tcrossprod": {}}.items():
        with pytest.raises(ValueError, match=r"\(3, 3\) and \(4, 2\)"):
            getattr(a, name)(b, **options)
        with pytest.raises(ValueError, match=r"\(3, 3\) and \(\)"):
            getattr(a, name)(2.0, **options)
    with pytest.raises(ValueError, match=r"\(2, 3, 3\) and \(4, 3, 3\).*broadcast"):
        gs.stack([a] * 2) @ gs.stack([a] * 4)
    with pytest.raises(LinAlgError, match=r"square.*\(4, 2\).*\(3, 3\)"):
        b.solve(a)
    for name in UNARY_ROUTINES:
        with pytest.raises(LinAlgError, match=r"shape is \(3,\)"):
            getattr(a[0], name)()


def test_bad_options_are_named(device):
    a = gs.eye(2, device=device)
    for call, error, words in [
        (lambda: a.solve_triangular(a), TypeError, "lower"),
        (lambda: a.solve_triangular(a, lower="U"), TypeError, "lower must be True or False"),
        (lambda: a.solve_triangular(a, lower=True, side="L"), ValueError, "side must be one of"),
        (lambda: a.qr("raw"), ValueError, "mode must be one of"),
        (lambda: a.norm("max"), ValueError, "ord must be"),
        (lambda: a[None].norm(1), ValueError, "pass axis"),
        (lambda: a.solve(a, factor_dtype="int32"), TypeError, "factor_dtype must be"),
        (lambda: a[None].lstsq(a), LinAlgError, "no stacks"),
        (lambda: a.lstsq(a, rcond=1), ValueError, "rcond must be"),
    ]:
        with pytest.raises(error, match=words):
            call()


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_matrices_follow_numpy(device, shape):
    a = np.zeros(shape)
    x = gs.asarray(a, device=device)
    calls = [("svd", ()), ("svd", (False,)), ("svdvals", ()), ("qr", ()), ("qr", ("complete",))]
    calls += [("norm", ()), ("pinv", ())]
    if shape[-1] == shape[-2]:
        calls += [(name, ()) for name in ("cholesky", "inv", "det", "slogdet", "eigh", "eigvalsh")]
        calls += [("solve", (a,))]
        assert x.cho_inverse().shape == x.solve_triangular(x, lower=True).shape == shape
        assert x.solve(x, factor_dtype="single").shape == shape
        assert np.all(x.rcond().numpy() == 1)
    if len(shape) == 2:
        calls += [("lstsq", (np.ones(shape[0]),))]
    for name, extra_args in calls:
        actual, expected = (
            getattr(gs.linalg, name)(x, *extra_args),
            getattr(np.linalg, name)(a, *extra_args),
        )
        for actual_part, expected_part in zip(arrays_in(actual), arrays_in(expected), strict=True):
            assert actual_part.shape == np.shape(expected_part), name
            np.testing.assert_allclose(actual_part.numpy(), expected_part)
    P, L, U = x.lu()
    assert (P @ L @ U).shape == shape
    assert np.all(x.qr(pivoting=True).rank.numpy() == 0)


def test_no_right_hand_sides(device):
    a, b = gs.eye(3, device=device), gs.zeros((3, 0), device=device)
    for name, options in SOLVERS.items():
        assert arrays_in(getattr(a, name)(b, **options))[0].shape == (3, 0)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_layout_changes_nothing_and_operands_stay(device, precision):
    values = positive_definite(70)
    x, a = upload(values, precision, device)
    expected = every_result(x, x[:, :3])
    padded = gs.full((140, 210), np.nan, precision, device=device)
    padded[::-2, ::3] = x
    for view in (x.T.copy().T, padded[::-2, ::3]):
        for actual, expected_part in zip(every_result(view, view[:, :3]), expected, strict=True):
            bound = (1 if precision == "half" else 300) * np.finfo(precision).eps
            np.testing.assert_allclose(
                actual,
                expected_part,
                rtol=0,
                atol=bound * max(1, np.abs(expected_part).max(initial=0)),
            )
        np.testing.assert_array_equal(as_float64(view), a)
    np.testing.assert_array_equal(as_float64(x), a)


def test_results_share_no_memory_and_none_is_lost(device):
    x = gs.asarray(positive_definite(40), device=device)
    before, original = device.memory_stats()["in_use"], x.numpy()
    for name in UNARY_ROUTINES:
        results = arrays_in(getattr(x, name)())
        for number, array in enumerate(results):
            array[...] = number
        assert all((array == number).all() for number, array in enumerate(results))
    with pytest.raises(LinAlgError):
        (-x).cholesky()
    del results, array
    assert device.memory_stats()["in_use"] == before
    np.testing.assert_array_equal(x.numpy(), original)


def test_host_data_and_integers(device):
    a = [[4, 1], [1, 3]]
    with gs.use_device(device):
        for source in (a, np.array(a, np.int32), pd.DataFrame(a), gs.asarray(a)):
            actual = gs.linalg.solve(source, [1, 2])
            assert (actual.device, actual.dtype) == (device, np.float64)
            np.testing.assert_allclose(actual.numpy(), [1 / 11, 7 / 11])
    single = gs.asarray(a, "single", device=device)
    assert single.solve(single.astype("half")).dtype == np.float32
    assert single.solve(np.ones(2)).dtype == np.float64


def test_numpys_functions_run_on_the_device(device):
    x, a = upload(positive_definite(5), "double", device)
    for name, extra_args, options in [
        ("solve", (a,), {}),
        ("cholesky", (), {"upper": True}),
        ("norm", (1,), {"axis": 0}),
        ("qr", ("r",), {}),
        ("svd", (), {"compute_uv": False}),
        ("eigvalsh", ("U",), {}),
        ("lstsq", (a[0],), {"rcond": None}),
        ("slogdet", (), {}),
        ("matmul", (a,), {}),
        ("matrix_rank", (), {}),
    ]:
        actual, expected = (
            getattr(np.linalg, name)(array, *extra_args, **options) for array in (x, a)
        )
        for actual_part, expected_part in zip(arrays_in(actual), arrays_in(expected), strict=True):
            assert actual_part.device == device
            np.testing.assert_allclose(actual_part.numpy(), expected_part, atol=1e-13)
    with pytest.raises(TypeError, match=r"does not support np\.linalg\.eig "):
        np.linalg.eig(x)


def test_pivots_are_scipys(device):
    x, a = upload(normal(80, 50), "double", device)
    for options in ({}, {"p_indices": True}, {"permute_l": True}):
        for actual_part, expected_part in zip(
            x.lu(**options), scipy.linalg.lu(a, **options), strict=True
        ):
            np.testing.assert_allclose(actual_part.numpy(), expected_part, atol=1e-11, strict=True)
    actual = pickle.loads(pickle.dumps(x.qr(pivoting=True)))
    for actual_part, expected_part in zip(
        actual, scipy.linalg.qr(a, mode="economic", pivoting=True), strict=True
    ):
        np.testing.assert_allclose(actual_part.numpy(), expected_part, atol=1e-11, strict=True)
    assert actual.rank == 50


def test_issymmetric(device):
    x = gs.asarray(positive_definite(150), device=device)
    y = x.copy()
    y[140, 3] += 1e-9
    assert x.issymmetric() is True
    assert y.issymmetric() is False
    assert y.issymmetric(atol=1e-8)
    assert y.issymmetric(rtol=1e-3)
    assert not y.issymmetric(atol=1e-10)
    assert gs.stack([x, y, x * np.nan]).issymmetric().tolist() == [True, False, False]
    assert not x[:, :-1].issymmetric()
    assert x.astype("int32").issymmetric()
    assert x[:0, :0].issymmetric()


@pytest.mark.parametrize("kind", ["plain", "huge", "tiny", "moderate", "scaled"])
def test_refinement_reaches_double_precision(device, kind):
    a = awkward(kind, 130, 130, "double")
    if kind == "moderate":
        a = orthonormal(130, 130) * np.geomspace(1, 1e-5, 130) @ orthonormal(130, 130, seed=1)
    if kind == "scaled":
        a *= np.geomspace(1e-12, 1e12, 130)[:, None]
    truth = normal(130, 3) * [1, 1e-8, 0]
    x = gs.asarray(a, device=device)
    actual = x.solve(a @ truth, factor_dtype="single").numpy()
    bound = 1e-10 if kind == "moderate" else 1e-13
    assert np.all(np.abs(actual - truth) <= bound * np.abs(truth).max(0))


def test_refinement_takes_stacks(device):
    x, a = upload(nonsingular(20, 3), "double", device)
    for left, b in [(x, normal(20, 2)), (x[0], normal(4, 20, 2))]:
        actual = left.solve(b, factor_dtype="single").numpy()
        np.testing.assert_allclose(actual, np.linalg.solve(as_float64(left), b), atol=1e-14)
    np.testing.assert_array_equal(as_float64(x), a)


def test_stalled_refinement_warns_and_falls_back(device):
    x, a = upload(awkward("graded", 90, 90, "double"), "double", device)
    with pytest.warns(gs.ConvergenceWarning, match="refinement stalled") as caught:
        actual = x.solve(a[:, 0], factor_dtype="single")
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(actual.numpy(), x.solve(a[:, 0]).numpy())


def test_threads_give_the_serial_answers(device):
    x = gs.asarray(positive_definite(70), device=device)
    expected = every_result(x, x)
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(every_result, [x] * 4, [x] * 4):
            for actual, expected_part in zip(results, expected, strict=True):
                np.testing.assert_allclose(actual, expected_part, rtol=0, atol=1e-12)


def test_a_device_without_float64(opencl_device):
    script = f"""
        a = gs.asarray([[4, 1], [1, 3]], "single", device="{opencl_device.spec}")
        print(a.inv().dtype, round(float(a.det()), 3), round(float(a.norm()) ** 2, 3))
        try:
            a.astype("int32").inv()
        except gs.DeviceError as error:
            print("has no float64" in str(error))
    """
    assert run_python(script, GPUSTAT_TEST_NO_FLOAT64=1).split() == [
        "float32",
        "11.0",
        "27.0",
        "True",
    ]
