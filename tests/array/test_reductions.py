"""Reductions and scans, against NumPy in extended precision."""

import json
import math
import warnings

import numpy as np
import pytest
import scipy.special
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import gpustat as gs
from tests.support.arrays import (
    FLOATS,
    SHARES_LOOPS,
    STORED,
    assert_near,
    assert_same,
    ordinary_values,
    twins,
)

# Huge elements are left out: whether a sum of them overflows depends on its order.
EDGES = [0.0, -0.0, 1, np.inf, -np.inf, np.nan]
ROUNDED = ["sum", "prod", "mean", "var", "std"]
EXTREMES = ["min", "max", "argmin", "argmax"]
REDUCTIONS = [*ROUNDED, *EXTREMES, *(f"nan{name}" for name in ROUNDED + EXTREMES)]
REDUCTIONS += ["any", "all", "count_nonzero", "logsumexp"]
SCANS = {
    "cumsum": np.add,
    "cumprod": np.multiply,
    "cummax": np.maximum,
    "cummin": np.minimum,
    "logcumsumexp": np.logaddexp,
    "nancumsum": np.add,
    "nancumprod": np.multiply,
}


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        yield


def views(device, dtype):
    return twins(device, dtype, edges=EDGES if dtype in FLOATS else None)


def total_epsilon(device):
    """The epsilon of the accumulator's type: float64, or a pair of float32."""
    return 2.0**-52 if device.has_float64 else 2.0**-44


def finite_abs(x):
    return np.abs(np.nan_to_num(x.astype(np.longdouble), nan=0, posinf=0, neginf=0))


def log_sum(x, axis, keepdims):
    total = np.sum(x, axis, keepdims=keepdims)
    if x.size == 0:
        return np.log(total)
    # SciPy gives an array of no axes one axis, which NumPy's reductions do not.
    return np.reshape(scipy.special.logsumexp(x, axis, keepdims=keepdims), np.shape(total))


def check_reduction(name, a, x, axis=None, keepdims=False):
    function, base_name = getattr(gs, name), name.removeprefix("nan")
    numpy_function = log_sum if name == "logsumexp" else getattr(np, name)
    try:
        expected = np.asarray(
            numpy_function(x, axis=axis, keepdims=keepdims)
            if name != "logsumexp"
            else np.mean(x, axis, keepdims=keepdims)
        )
    except ValueError:
        with pytest.raises(ValueError, match=r"at least one element|all NaN"):
            function(a, axis, keepdims)
        return
    actual = function(a, axis, keepdims)
    assert actual.device is a.device
    if name in ("nanargmin", "nanargmax") and x.dtype.kind == "f":
        # NumPy replaces NaN by an infinity, and may then return the index of a NaN.
        extreme = getattr(np, name.replace("arg", ""))(x, axis, keepdims=True)
        expected = np.argmax(x == extreme, axis, keepdims=keepdims)
    if expected.dtype.kind != "f" or base_name in EXTREMES:
        assert_same(actual, expected, signs=False)
        return
    wide = x.astype(np.longdouble)
    exact = np.asarray(numpy_function(wide, axis=axis, keepdims=keepdims))
    count, total_eps = x.size / max(exact.size, 1), total_epsilon(a.device)
    working_eps = np.finfo(np.promote_types(expected.dtype, "f4")).eps
    # Each step rounds once in the accumulator's type. Only sums and means can suffer cancellation.
    ulps, slack = 2 + count * total_eps / np.finfo(expected.dtype).eps, 0
    if base_name in ("sum", "mean"):
        magnitudes = getattr(np, base_name)(finite_abs(x), axis, keepdims=keepdims)
        ulps, slack = (
            2,
            np.nan_to_num(magnitudes) * (count * total_eps if x.dtype != "f8" else 2.0**-60),
        )
    elif base_name in ("var", "std") and x.dtype.kind == "i":
        exact = np.asarray(
            numpy_function(x.astype("f8").astype(np.longdouble), axis=axis, keepdims=keepdims)
        )
    elif name == "logsumexp":
        slack = 8 * working_eps + count * total_eps
    assert_near(actual, exact, expected.dtype, ulps + 2 * (base_name in ("var", "std")), slack)


@pytest.mark.mark_cases("as_gpu", name=["nanstd"], dtype=["float32"])
@pytest.mark.mark_cases("no_float64", dtype=["float16", "float32"])
@pytest.mark.mark_cases("narrow_simd", name=["sum", "nansum", "logsumexp"], dtype=["float16"])
@pytest.mark.mark_cases("no_asan", dtype=SHARES_LOOPS)
@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize("name", REDUCTIONS)
def test_every_reduction_matches_numpy(device, name, dtype):
    @settings(max_examples=20)
    @given(st.data())
    def check(data):
        x = data.draw(views(device, dtype))
        axis = None
        if x.host.ndim and data.draw(st.integers(0, 3)):
            axes = st.integers(-x.host.ndim, x.host.ndim - 1)
            several = st.lists(axes, unique_by=lambda entry: entry % x.host.ndim).map(tuple)
            axis = data.draw(axes if "arg" in name else axes | several)
        check_reduction(name, x.array, x.host, axis, data.draw(st.booleans()))

    check()


def reference_scan(name, x, axis, reverse, exclusive):
    """Compute the scan with NumPy, in the type of x."""
    ufunc = SCANS[name]
    x = np.moveaxis(x.ravel() if axis is None else x, axis or 0, 0)
    x = np.where(np.isnan(x), ufunc.identity, x) if name.startswith("nan") else x
    result = ufunc.accumulate(x[::-1] if reverse else x, 0, x.dtype)
    if exclusive:
        ends = (-np.inf, np.inf)
        if x.dtype.kind != "f":
            ends = (
                (False, True) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            )
        first = ends[name == "cummin"] if ufunc.identity is None else ufunc.identity
        result = np.concatenate([np.full_like(result[:1], first), result[:-1]])
    return np.moveaxis(result[::-1] if reverse else result, 0, axis or 0)


def check_scan(name, a, x, axis=None, reverse=False, exclusive=False):
    actual = getattr(gs, name)(a, axis, reverse=reverse, exclusive=exclusive)
    assert actual.device is a.device
    options = axis, reverse, exclusive
    if name in ("cummax", "cummin"):
        assert_same(actual, reference_scan(name, x, *options), signs=False)
        return
    if x.dtype.kind != "f" and name != "logcumsumexp":
        assert_same(actual, reference_scan(name, x.astype("i8"), *options))
        return
    dtype = x.dtype if x.dtype.kind == "f" else np.dtype("f8")
    exact = reference_scan(name, x.astype(np.longdouble), *options)
    # A step rounds once in the total's type, and such errors add up as a random walk.
    drift = 4 * math.sqrt(x.size if axis is None else x.shape[axis]) * total_epsilon(a.device)
    if name == "logcumsumexp":
        assert_near(
            actual, exact, dtype, 2, 8 * np.finfo(np.promote_types(dtype, "f4")).eps + drift
        )
        return
    magnitudes = (
        reference_scan(name, finite_abs(x), *options) if "sum" in name else finite_abs(exact)
    )
    assert_near(actual, exact, dtype, 1, drift * magnitudes)
    zeros = (exact == 0) & (magnitudes == 0)
    assert_same(np.signbit(actual.numpy())[zeros], np.signbit(exact)[zeros])


@pytest.mark.mark_cases("no_float64", dtype=["float16", "float32"])
@pytest.mark.mark_cases(
    "narrow_simd", name=["cumsum", "nancumsum", "logcumsumexp"], dtype=["float16"]
)
@pytest.mark.mark_cases("no_asan", dtype=SHARES_LOOPS)
@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize("name", SCANS)
def test_every_scan_matches_numpy(device, name, dtype):
    @settings(max_examples=25)
    @given(st.data(), st.booleans(), st.booleans())
    def check(data, reverse, exclusive):
        x = data.draw(views(device, dtype))
        axis = data.draw(st.sampled_from([None, *range(-x.host.ndim, x.host.ndim)]))
        check_scan(name, x.array, x.host, axis, reverse, exclusive)

    check()


# Sizes near the boundaries of subgroups, tiles, chunks and CPU tasks, from many short rows to few
# long ones.
LARGE = [(1_100_003,), (3, 70_001), (20_011, 3), (2100, 32), (300, 513), (5, 4096), (9, 2049)]
LARGE += [(17, 8193), (700, 15), (6, 1500, 7), (2, 5000, 8), (9000, 2), (4000, 11)]
# Half needs fewer cases: the work is divided as for float32, and only loads and stores differ.
LARGE_CASES = [(dtype, shape) for dtype in ("float32", "float64", "int32") for shape in LARGE]
LARGE_CASES += [("float16", shape) for shape in LARGE[1:5]]
LONG_ROWS = [(1_100_003,), (3, 70_001), (5, 4096)]


def large_values(name, dtype, shape):
    rng = np.random.default_rng(len(name))
    if "prod" not in name:
        return ordinary_values(rng, dtype, shape)
    steps = np.exp(rng.normal(size=shape) / 1000) if dtype in FLOATS else rng.choice([1, 3], shape)
    return (steps * rng.choice([-1, 1], shape)).astype(dtype)


@pytest.mark.mark_cases("thorough", dtype=["float64"])
@pytest.mark.no_asan
@pytest.mark.mark_cases("portable_kernels", shape=[(1_100_003,), (2100, 32), (17, 8193)])
@pytest.mark.mark_cases("one_pass_scan", dtype=["float32", "int32"], shape=LONG_ROWS)
@pytest.mark.mark_cases("no_float64", dtype=["float16", "float32"], shape=[(3, 70_001)])
@pytest.mark.parametrize(("dtype", "shape"), LARGE_CASES, ids=str)
def test_long_and_many_scans(device, dtype, shape):
    for i, name in enumerate(list(SCANS)[: 5 if dtype in FLOATS else 4]):
        x = large_values(name, dtype, shape)
        a = gs.asarray(x, device=device)
        for axis in range(len(shape)):
            check_scan(name, a, x, axis, reverse=(i + axis) % 2, exclusive=i in (1, 2, 4))
    for view in (lambda x: x[..., 1:], lambda x: x[::-2].T):
        check_scan("cummax", view(a), view(x), -1, reverse=True)


@pytest.mark.mark_cases("thorough", dtype=["float64"])
@pytest.mark.no_asan
@pytest.mark.mark_cases("no_float64", dtype=["float16", "float32"], shape=[(3, 70_001)])
@pytest.mark.parametrize(("dtype", "shape"), LARGE_CASES, ids=str)
def test_long_and_many_reductions(device, dtype, shape):
    for name in ["sum", "prod", "nanmean", "std", "max", "argmin", "count_nonzero", "logsumexp"]:
        if name in ("nanmean", "std", "logsumexp") and dtype == "int32":
            continue
        x = large_values(name, dtype, shape)
        if name == "nanmean":
            x[x > 3] = np.nan
        a = gs.asarray(x, device=device)
        for axis in [None, *range(len(shape))]:
            check_reduction(name, a, x, axis)
        check_reduction(name, a[..., 1:], x[..., 1:], -1)


@pytest.mark.as_gpu
@pytest.mark.no_float64
@pytest.mark.one_pass_scan
def test_a_float32_sum_of_two_million_tenths(device):
    a = gs.full(2_000_000, 0.1, "single", device=device)
    exact = np.arange(1, a.size + 1) * float(np.float32(0.1))
    assert_near(a.cumsum(), exact, "f4", 1)
    assert abs(a.cumsum()[-1].item() - 200000.00298023224) <= 4 * 2.0**-6
    assert_near(a.cumsum(reverse=True), exact[::-1], "f4", 1)
    assert_near(a.sum(), exact[-1], "f4", 1)
    assert_near(a.reshape(-1, 2).cumsum(0)[-1], exact[[999_999] * 2], "f4", 1)


def test_the_reference_layouts(device, reference):
    cases = json.loads((reference / "awkward-inputs.json").read_text())
    cases = cases["cases"] if isinstance(cases, dict) else cases
    [case] = [entry for entry in cases if entry["id"] == "memory_layout"]
    x, expected = np.array(case["input"]["a"]), case["expected"]
    for layout in (np.asfortranarray(x), x.astype(">f8"), np.broadcast_to(x, x.shape)):
        a = gs.asarray(layout, device=device)
        assert a.cumsum(1).tolist() == expected["cumsum_axis1"]
        assert a[::-1, ::2].cumsum(1).tolist() == expected["cumsum_axis1_of_strided"]


@pytest.mark.no_float64
def test_totals_are_wider_than_the_elements(device):
    ones = gs.ones(70_000, "half", device=device)
    assert (ones.mean().item(), ones.sum(dtype="single").item()) == (1, 70_000)
    assert ones.cumsum(dtype="single")[-1].item() == 70_000
    assert gs.asarray([60_000, -60_000] * 9, "half", device=device).std().item() == 60_000
    assert gs.full(9, 2**31 - 1, "int32", device=device).sum().item() == 9 * (2**31 - 1)
    assert gs.asarray([1e8, 1, -1e8], "single", device=device).sum().item() == 1
    if device.has_float64:
        assert gs.asarray([1e17, 1, -1e17] * 999, device=device).sum().item() == 999
        assert gs.asarray([2**24 + 1, 2**24 + 3], device=device).var(dtype="single").item() == 1
        huge = np.array([3e38, -3e38, -3e38], "f4")
        assert_near(gs.asarray(huge, device=device).std(), huge.astype("f8").std(), "f4", 2)


@pytest.mark.mark_cases("no_float64", dtype=["float32"])
@pytest.mark.parametrize(("dtype", "mean"), [("float32", 1e6), ("float64", 1e14)])
def test_a_large_mean_costs_the_variance_nothing(device, dtype, mean):
    x = (mean + np.random.default_rng(0).normal(size=(5000, 3))).astype(dtype)
    a, exact = gs.asarray(x, device=device), x.astype(np.longdouble) - mean
    assert_near(a.var(0, ddof=1), exact.var(0, ddof=1), dtype, 4)
    assert gs.full(1001, 0.1, dtype, device=device).var().item() == 0
    assert np.isnan(a[:1].std(0, ddof=1).numpy()).all()


@pytest.mark.one_pass_scan
@pytest.mark.mark_cases("no_float64", dtype=["float32"])
@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_products_do_not_overflow_on_the_way(device, dtype):
    x = np.full(100_000, 2, dtype)
    x[0] = 0
    a = gs.asarray(x, device=device)
    assert (a.prod().item(), a.cumprod().max().item()) == (0, 0)
    a[:50_000] = 0.5
    assert (a.prod().item(), a.cumprod()[-1].item(), a.cumprod(reverse=True)[1].item()) == (1, 1, 2)


@pytest.mark.mark_cases("no_float64", dtype=["float32"])
@pytest.mark.parametrize("dtype", FLOATS[1:])
def test_log_sums_keep_their_range_and_their_digits(device, dtype):
    for x in ([-1e30, -1e30, 5000, 4999], [0, -50], [-50, 0], np.linspace(-1, 1, 300_000)):
        x = np.asarray(x, dtype)
        a = gs.asarray(x, device=device)
        check_scan("logcumsumexp", a, x)
        assert_near(a.logsumexp(), np.logaddexp.reduce(x.astype(np.longdouble)), dtype, 4)


def test_dtype_chooses_the_result(device):
    x = np.array([0.75, 1.5, -2.25], "f4")
    a = gs.asarray(x, device=device)
    for dtype in STORED:
        assert_same(a.cumsum(dtype=dtype), x.cumsum(dtype=dtype))
        assert_same(a.prod(dtype=dtype), x.prod(dtype=dtype))
    assert_same((a > 0).mean(dtype="single"), np.float32(2 / 3))
    assert_same((a > 0).cummax(exclusive=True), np.array([False, True, True]))


def test_the_bits_are_the_same_on_every_run(device):
    a = gs.random.normal(
        3_000_000, seed=1, dtype="double" if device.has_float64 else "single", device=device
    )
    wide = a.reshape(1000, -1)
    operations = [
        a.cumsum,
        a.logcumsumexp,
        a.sum,
        a.std,
        lambda: wide.cumsum(0),
        lambda: wide.sum(0),
    ]
    for operation in operations:
        first = operation()
        assert all(gs.array_equal(operation(), first) for _ in range(4))


@pytest.mark.mark_cases("no_float64", dtype=["float16", "float32"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_standardize(device, dtype):
    x = (np.random.default_rng(0).normal(size=(500, 4)) * [1, 3, 0.5, 9] + 100).astype(dtype)
    a, exact = gs.asarray(x, device=device), x.astype(np.longdouble)
    # The mean, 200 standard deviations from 0, is rounded in float64, or else subtracted twice.
    slack = 400 * np.finfo("f8").eps if device.has_float64 else np.finfo("f4").eps
    assert_near(gs.standardize(a), (exact - exact.mean(0)) / exact.std(0), dtype, 4, slack)
    assert_near(
        gs.standardize(a.T, 1, ddof=1).T,
        (exact - exact.mean(0)) / exact.std(0, ddof=1),
        dtype,
        4,
        slack,
    )
    constants = gs.random.normal((1, 300), seed=0, dtype=dtype, device=device)
    assert gs.isnan(gs.standardize(gs.tile(constants, (3, 1)))).all()
    a[0, 0] = exact[0, 0] = np.nan
    assert_near(
        gs.standardize(a, skip_nan=True),
        (exact - np.nanmean(exact, 0)) / np.nanstd(exact, 0),
        dtype,
        4,
        slack,
    )
    assert gs.isnan(gs.standardize(a)).all(0).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("operation", "error", "message"),
    [
        (lambda a: a.sum(2), np.exceptions.AxisError, "axis 2 is out of bounds"),
        (lambda a: a.cumsum(-3), np.exceptions.AxisError, "axis -3 is out of bounds"),
        (lambda a: a.sum((0, -2)), ValueError, "an axis twice"),
        (lambda a: a.sum(0.5), TypeError, "axis must be an integer"),
        (lambda a: a.sum(0, np.float64), TypeError, "pass dtype by name"),
        (lambda a: a.argmax((0, 1)), TypeError, "axis must be an integer"),
        (lambda a: a[:0].max(0), ValueError, r"axis 0 of shape \(0, 3\) is empty"),
        (lambda a: a.mean(dtype="int64"), TypeError, "not int64"),
        (lambda a: a.var(ddof="1"), TypeError, "ddof must be a number"),
    ],
)
def test_bad_input(operation, error, message):
    with pytest.raises(error, match=message):
        operation(gs.ones((2, 3), device="cpu"))


def test_more_than_two_billion_elements(device):
    count, period = 2**31 + 2**20 + 5, 2**20
    if device.kind != "gpu" or device.memory < 75e9:
        pytest.skip("needs a GPU with 80 GB")
    a = gs.ones(count, "half", device=device)
    a[count - 3] = 2
    assert (a.sum(dtype="double").item(), a.argmax().item()) == (count + 1, count - 3)
    assert (a == 2).nonzero()[0].tolist() == [count - 3]
    assert a[[count - 3, -1]].tolist() == [2, 1]
    assert (a + a).mean(dtype="double").item() == 2 * (count + 1) / count
    sums = a.cumsum(dtype="double")
    assert sums[-4:].tolist() == [count - 3, count - 1, count, count + 1]
    sums -= gs.arange(1, count + 1, device=device)
    assert (sums.min().item(), gs.count_nonzero(sums).item()) == (0, 3)
    del sums
    flags = a > 0
    assert flags.cumsum(reverse=True)[::period].tolist() == list(range(count, 0, -period))
    grid = flags[: count - 5].reshape(-1, period)
    for axis in (0, 1):
        assert gs.all(grid.sum(axis) == grid.shape[axis])
        assert grid.cumsum(axis)[-1, -1].item() == grid.shape[axis]
