"""The elementwise functions and operators, against NumPy and SciPy."""

import itertools
import operator
import re

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpustat as gs
from tests.support.arrays import (
    FLOATS,
    SHARES_LOOPS,
    STORED,
    assert_near,
    assert_same,
    edge_values,
    shapes,
    twins,
)
from tests.support.common import ROOT

TABLE = (ROOT / "kernels/math/operations.h").read_text()
OPERATIONS = re.findall(r"^    ENTRY\(([a-z]\w*),", TABLE, re.MULTILINE)

# OpenCL 1.2's error bounds in ulp, which libm meets too. Other functions must match NumPy exactly.
ULPS = {
    **dict.fromkeys(["cbrt", "log1p"], 2),
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10"], 3),
    **dict.fromkeys(["sin", "cos", "arcsin", "arccos", "sinh", "cosh", "hypot"], 4),
    **dict.fromkeys(["arcsinh", "arccosh"], 4),
    **dict.fromkeys(["tan", "tanh", "arctan", "arctanh", "expit", "logit", "logaddexp"], 5),
    "arctan2": 6,
    **dict.fromkeys(["power", "erf", "erfc", "gamma", "gammaln"], 16),
}
# Which of 0 and -0 is the larger differs between NumPy's own loops.
ANY_ZERO = {"maximum", "minimum", "fmax", "fmin"}
EXPONENTIALS = ["exp", "exp2", "expm1", "expit", "logaddexp"]


def reference_function(name):
    return getattr(np, name, None) or getattr(scipy.special, name)


def in_mpmath(name, x):
    """Evaluate with mpmath, since the errors of SciPy's special functions exceed the bounds."""
    import mpmath

    exact = {"gammaln": lambda v: mpmath.loggamma(v).real}.get(name) or getattr(mpmath, name)
    values = np.asarray(reference_function(name)(x.astype("f8")), np.longdouble)
    with mpmath.workdps(30):
        for index, v in np.ndenumerate(x):
            if 0 < abs(v) < 200 and (name.startswith("erf") or v > 0 or v != int(v)):
                values[index] = np.longdouble(mpmath.nstr(exact(mpmath.mpf(float(v))), 25))
    if name == "gammaln":  # follow C, which gives inf where SciPy gives -inf
        values[np.isneginf(x)] = np.inf
    return values


def exact_value(name, inputs):
    wide = [x.astype(np.longdouble) for x in inputs]
    if name in ("erf", "erfc", "gamma", "gammaln"):
        distinct, inverse = np.unique(inputs[0].view(f"i{inputs[0].itemsize}"), return_inverse=True)
        return in_mpmath(name, distinct.view(inputs[0].dtype))[inverse].reshape(inputs[0].shape)
    return reference_function(name)(*wide)


def result_type(name, inputs):
    """NumPy's result type, widened to a supported one. SciPy's functions follow np.exp here."""
    ufunc = getattr(np, name, np.exp)
    dtype = ufunc.resolve_dtypes((*(x.dtype for x in inputs), None))[-1]
    return np.dtype("int32") if dtype == np.int8 else dtype


def check(name, arrays, inputs):
    function = getattr(gs, name)
    try:
        dtype = result_type(name, inputs)
        with np.errstate(all="ignore"):
            is_rounded = name in ULPS and dtype.kind == "f"
            if is_rounded:
                expected = exact_value(name, [x.astype(dtype) for x in inputs])
            elif name == "reciprocal" and dtype.kind == "i":  # NumPy's 1 / 0 is undefined
                expected = np.where(np.abs(inputs[0]) == 1, inputs[0], 0).astype(dtype)
            else:
                expected = np.asarray(reference_function(name)(*inputs)).astype(dtype)
    except (TypeError, ValueError) as error:
        with pytest.raises(TypeError if isinstance(error, TypeError) else ValueError):
            function(*arrays)
        return
    actual = function(*arrays)
    assert actual.device is arrays[0].device
    if not is_rounded:
        assert_same(actual, expected, signs=name not in ANY_ZERO)
        return
    # Where a result is a difference, its error is that of its terms, which are near 1.
    slack = ULPS[name] * np.finfo(dtype).eps * (name in ("logaddexp", "gammaln"))
    assert_near(actual, expected, dtype, 1 if dtype == np.float16 else ULPS[name], slack)
    if name not in ("logit", "gammaln", "logaddexp"):
        zeros = expected == 0
        assert_same(np.signbit(actual.numpy())[zeros], np.signbit(expected)[zeros])


@pytest.mark.mark_cases("as_gpu", name=["expit"], dtype=["float16"])
@pytest.mark.mark_cases("as_gpu", name=["floor_divide"], dtype=["int32"])
@pytest.mark.mark_cases(
    "no_float64", name=["divide", "floor_divide", *EXPONENTIALS], dtype=["float16", "float32"]
)
@pytest.mark.mark_cases("narrow_simd", name=["add", *EXPONENTIALS], dtype=["float16"])
@pytest.mark.mark_cases("narrow_simd", name=["rint"], dtype=["float64"])
@pytest.mark.mark_cases("no_asan", dtype=SHARES_LOOPS)
@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize("name", OPERATIONS)
def test_every_operation_matches_numpy(device, name, dtype):
    count = reference_function(name).nin
    grid = list(np.meshgrid(*[edge_values(dtype)] * count))
    if name == "power" and dtype.startswith("int"):
        grid[1] = np.maximum(grid[1], 0)
    check(name, [gs.asarray(x, device=device) for x in grid], grid)

    @settings(max_examples=6)
    @given(st.data())
    def on_views(data):
        shape = data.draw(shapes)
        partners = hnp.broadcastable_shapes(shape, max_dims=3, min_side=int(0 not in shape))
        others = [data.draw(partners) for _ in range(count - 1)]
        operands = [
            data.draw(twins(device, dtype, operand_shape)) for operand_shape in (shape, *others)
        ]
        # NumPy special-cases a constant exponent. test_common_powers_are_exact covers that.
        if name != "power" or any(operands[1].host.strides):
            check(name, [x.array for x in operands], [x.host for x in operands])

    on_views()


def test_cube_roots_hold_their_bound_throughout(device):
    x = np.random.default_rng(0).uniform(1, 8, 100_000)
    check("cbrt", [gs.asarray(x, device=device)], [x])


def test_every_operation_is_public():
    assert len(OPERATIONS) > 60
    assert set(OPERATIONS) <= set(gs.__all__)
    assert all(getattr(gs, name).__doc__ for name in gs.__all__)


def test_no_imported_helper_becomes_public():
    """gpustat.__all__ is computed from the names that the package imports."""
    for name in gs.__all__:
        value = getattr(gs, name)
        assert getattr(value, "__module__", value.__name__).startswith("gpustat"), name


@pytest.mark.parametrize("name", ["add", "divide", "less", "arctan2"])
def test_mixed_types_promote_as_in_numpy(device, name):
    for first, second in itertools.product(STORED, repeat=2):
        inputs = [np.array([1, 0, 3, 2049]).astype(first), np.array([[2], [1]]).astype(second)]
        check(name, [gs.asarray(x, device=device) for x in inputs], inputs)


HOST_OPERANDS = [
    True,
    3,
    0.1,
    np.float16(0.1),
    np.float32(0.1),
    np.float64(0.1),
    np.int8(3),
    np.int64(3),
]
HOST_OPERANDS += [np.array([1, 2, 3], code) for code in ("u1", ">i2", "u4", "u8", ">f4")]
HOST_OPERANDS += [np.array(0.5), [1, 2, 3], (0.5, 1, 2), range(1, 4)]


@pytest.mark.parametrize("dtype", STORED)
def test_host_operands_and_scalars_come_to_the_array(device, dtype):
    x = np.array([0.1, 1, 7]).astype(dtype)
    a = gs.asarray(x, device=device)
    for other, operation in itertools.product(HOST_OPERANDS, [operator.mul, operator.eq]):
        expected = operation(x, other)
        if expected.dtype == np.uint64:
            expected = expected.astype("f8")
        elif expected.dtype.name not in STORED:
            expected = expected.astype(np.promote_types(expected.dtype, "i4"))
        for actual in (operation(a, other), operation(other, a)):
            assert actual.device is device
            assert_same(actual, expected)


BINARY = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]


@pytest.mark.parametrize("name", [*BINARY, "lt", "le", "gt", "ge", "eq", "ne"])
def test_operators(device, name):
    x, y = np.array([5, 0, 12], "i4"), np.array([2, 3, 1], "i4")
    if name == "truediv":
        x, y = x.astype("f4"), y.astype("f4")
    a, b = gs.asarray(x, device=device), gs.asarray(y, device=device)
    operation = getattr(operator, f"__{name}__")
    for actual, expected in [
        (operation(a, b), operation(x, y)),
        (operation(7, b), operation(7, y)),
    ]:
        assert_same(actual, expected)
    if name in BINARY:
        in_place = getattr(operator, f"__i{name}__")
        assert in_place(a, b) is a
        assert_same(a, in_place(x, y))
        assert_same(b, y)


def test_unary_operators_and_divmod(device):
    x = np.array([-7, 0, 9], "i4")
    a = gs.asarray(x, device=device)
    for operation in (operator.neg, operator.pos, operator.invert, abs):
        assert_same(operation(a), operation(x))
    assert_same(~(a > 0), ~(x > 0))
    assert_same(gs.stack(divmod(a, 4)), np.stack(divmod(x, 4)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_common_powers_are_exact(device, dtype):
    x = edge_values(dtype)
    a = gs.asarray(x, device=device)
    with np.errstate(all="ignore"):
        for exponent, expected in [(2, x * x), (0.5, np.sqrt(x)), (-1, 1 / x)]:
            assert_same(a**exponent, expected)


def test_in_place_on_any_view(device):
    @given(st.data())
    def check_one(data):
        target = data.draw(twins(device, "float32", repeats=False, edges=[]))
        dtype = data.draw(st.sampled_from(["float16", "float32", "bool"]))
        other = data.draw(twins(device, dtype, target.host.shape[data.draw(st.integers(0, 2)) :]))
        target.array += other.array
        with np.errstate(all="ignore"):
            target.host += other.host
        assert_same(target.array, target.host)

    check_one()


@pytest.mark.parametrize(
    "operation",
    [
        lambda a: np.add(a[1:], a[:-1], out=a[1:]),
        lambda a: np.subtract(a, a.T, out=a),
        lambda a: np.multiply(a, a[3], out=a),
        lambda a: np.add(a, a[::-1, ::-1], out=a),
        lambda a: np.add(a, a, out=a),
        lambda a: np.negative(a[0], out=a),
    ],
)
def test_overlapping_operands_are_read_first(device, operation):
    x = np.arange(200 * 200, dtype="i4").reshape(200, 200)
    a = gs.asarray(x, device=device)
    operation(a)
    operation(x)
    assert_same(a, x)


@pytest.mark.no_float64
def test_dtype_chooses_the_precision_of_the_result(device):
    half, single = (
        gs.asarray([12, 0.1], precision, device=device) for precision in ("half", "single")
    )
    assert_near(gs.exp(half, dtype="single"), np.exp(half.numpy().astype("f8")), "f4", 3)
    assert_same(gs.multiply(half, 0.1, dtype="single"), half.numpy().astype("f4") * 0.1)
    # The operands are not rounded first, where they would overflow.
    assert_same(gs.log(single * 1e6, dtype="half"), np.log([12e6, 1e5]).astype("f2"))
    integers = gs.asarray([100_000, 2**31 - 1], "int32", device=device)
    assert_same(gs.divide(integers, 1e5, dtype="half"), np.array([1, 21474.83647], "f2"))
    assert_same(gs.add(integers, integers, dtype="int64"), np.array([200_000, 2**32 - 2]))
    assert_same(gs.less(single, 1, dtype="single"), np.array([0, 1], "f4"))
    assert_same(gs.multiply(single, np.array([0.5, 0]), dtype="single"), np.array([6, 0], "f4"))
    assert gs.nan_to_num(single * 1e6, dtype="half").tolist() == [65504, 65504]
    assert gs.logical_and(half, 1e-20).all()
    with gs.use_device(device):
        assert_same(gs.cumsum(np.ones(2), dtype="single"), np.array([1, 2], "f4"))
    assert gs.sqrt(single, dtype="double").precision == "double"


def test_a_wider_target_gets_the_rounded_result(device):
    x, y = np.array([2048], "f2"), np.array([2**31 - 1], "i4")
    for values, wider in [(x, "f4"), (y, "i8")]:
        out = gs.empty(1, wider, device=device)
        gs.add(gs.asarray(values, device=device), 1, out=out)
        assert_same(out, np.add(values, 1, out=np.empty(1, wider)))


def test_python_integers_of_any_size(device):
    a = gs.asarray([-(2**31), 2**31 - 1], "int32", device=device)
    assert (a < 2**31).tolist() == (a > -(2**200)).tolist() == (a != 10**400).tolist() == [True] * 2
    extremes = gs.asarray([-(2**63), 2**63 - 1], device=device)
    assert (extremes < 2**63).tolist() == (extremes > -(2**63) - 1).tolist() == [True] * 2
    for operation in (lambda: a + 2**31, lambda: extremes * 2**63, lambda: a.fill(2**40)):
        with pytest.raises(OverflowError, match="cannot hold"):
            operation()
    assert (gs.ones(1, "single", device=device) * 2**70).item() == 2.0**70


@pytest.mark.parametrize("dtype", STORED)
def test_clip_where_round_and_nan_to_num(device, dtype):
    @settings(max_examples=15)
    @given(st.data())
    def check_one(data):
        shape = data.draw(shapes)
        x, y, z = (data.draw(twins(device, dtype, shape[drop:])) for drop in (0, 1, 0))
        assert_same(gs.clip(x.array, y.array, z.array), np.clip(x.host, y.host, z.host), False)
        assert_same(x.array.clip(min=y.array), np.maximum(x.host, y.host), False)
        assert_same(x.array.clip(max=z.host), np.minimum(x.host, z.host), False)
        assert_same(gs.where(x.array, y.array, z.array), np.where(x.host, y.host, z.host))
        assert_same(gs.where(x.host != 0, y.array, True), np.where(x.host, y.host, True))
        assert_same(gs.nan_to_num(x.array), np.nan_to_num(x.host))
        fills = {"nan": 1.5, "posinf": 2, "neginf": -0.0}
        assert_same(gs.nan_to_num(x.array, **fills), np.nan_to_num(x.host, **fills))
        assert_same(gs.round(x.array), np.round(x.host).astype(dtype))
        with np.errstate(all="ignore"):
            for options in [{}, {"rtol": 0.5, "atol": 1, "equal_nan": True}]:
                if dtype in FLOATS[1:]:
                    assert_same(
                        np.isclose(x.array, y.array, **options),
                        np.isclose(x.host, y.host, **options),
                    )

    check_one()


@pytest.mark.parametrize("decimals", [-30, -2, -1, 1, 3])
def test_rounding_to_decimals(device, decimals):
    integers = np.array([5, 15, 25, -25, -149, 150, 250, 2**62 + 1])
    expected = [round(int(value), decimals) for value in integers]
    assert gs.round(gs.asarray(integers, device=device), decimals).tolist() == expected
    for dtype in FLOATS:
        x = np.array([0.125, -0.04, 2.675, 150, 250, 1234.5678, np.inf, np.nan], dtype)
        expected = np.round(x.astype(np.promote_types(dtype, "f4")), decimals).astype(dtype)
        assert_same(gs.asarray(x, device=device).round(decimals), expected)
    assert gs.round(gs.asarray(3e38, "single", device=device), 400).item() == np.float32(3e38)


@pytest.mark.parametrize("shape", [(100_003,), (517, 259), (2,) * 9, (40_000, 3), (3, 7, 1100)])
def test_large_and_many_sided_arrays(device, shape):
    x = np.random.default_rng(0).normal(size=shape).astype("f4")
    a = gs.asarray(x, device=device)
    transposed = gs.asarray(x.T, device=device).T
    assert_same(a * transposed - a[..., :1], x * x - x[..., :1])
    assert_same(transposed[::-1].copy(), x[::-1])
    assert_same((transposed > 0) & (a[0] < 1), (x > 0) & (x[0] < 1))


@pytest.mark.parametrize(
    ("operation", "error", "message"),
    [
        (lambda a: a + a[:2], ValueError, r"\(3,\) and \(2,\) cannot be broadcast"),
        (lambda a: a.__iadd__(0.5), TypeError, "float64 cannot be stored in an Array of int32"),
        (lambda a: a.__iadd__(a[:, None]), ValueError, r"\(3, 3\) cannot be stored .* \(3,\)"),
        (lambda a: gs.broadcast_to(a, (2, 3)).__iadd__(1), ValueError, "read-only"),
        (lambda a: a**-1, ValueError, "negative integer power"),
        (lambda a: a ** (a - 5), ValueError, "such as -4"),
        (lambda a: -(a > 0), TypeError, "negative does not take bool"),
        (lambda a: a.astype("half") & 1, TypeError, "integers or bool, not float16"),
        (lambda a: gs.exp(a, dtype="int64"), TypeError, "dtype cannot be int64"),
        (lambda a: gs.exp(a, dtype="quad"), TypeError, "dtype must be"),
        (lambda a: gs.exp(a, out=np.empty(3)), TypeError, "out must be an Array"),
        (lambda a: gs.exp(a, where=True), TypeError, "keyword argument 'where'"),
        (lambda a: gs.add(a), TypeError, "takes 2 operands, not 1"),
        (lambda a: a + "1", TypeError, "unsupported operand"),
        (lambda a: a * 1j, TypeError, "real numbers"),
        (lambda a: gs.where(a, 1), TypeError, "both x and y"),
    ],
)
def test_bad_input(device, operation, error, message):
    a = gs.asarray([1, 2, 3], "int32", device=device)
    with pytest.raises(error, match=message):
        operation(a)
    assert a.tolist() == [1, 2, 3]
