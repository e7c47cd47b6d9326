"""Views, indexing, assignment, joining and new arrays."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpustat as gs
from tests.support.arrays import FLOATS, STORED, assert_near, assert_same, ordinary_values, twins
from tests.support.common import examples

any_dtype = st.sampled_from(STORED)


def stored_on(device):
    return any_dtype.filter(lambda dtype: device.has_float64 or dtype != "float64")


@st.composite
def advanced_keys(draw, shape):
    """Draw a key that mixes masks and integer arrays with basic items."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, items, axis = draw(st.integers(0, 4)), [], 0
    kinds = ["slice", "integer", "array", "array", "column", "mask", "new", "flag", "ellipsis"]
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4)):
        if kind == "ellipsis" and not any(item is ... for item in items):
            items.append(...)
            axis += draw(st.integers(0, max(len(shape) - axis, 0)))
        elif kind in ("new", "flag"):
            items.append(None if kind == "new" else bool(rng.integers(4)))
        elif axis < len(shape) and kind == "mask":
            mask = np.zeros(shape[axis : axis + draw(st.integers(1, 2))], bool)
            mask.flat[rng.permutation(mask.size)[:count]] = True
            items.append(mask)
            axis += mask.ndim
        elif axis < len(shape) and (kind == "slice" or not shape[axis]):
            items.append(draw(st.slices(shape[axis])))
            axis += 1
        elif axis < len(shape):
            size = {"array": count, "column": (2, 1)}.get(kind)
            items.append(rng.integers(-shape[axis], shape[axis], size))
            axis += 1
    return tuple(items)


def keys(shape):
    return hnp.basic_indices(shape, allow_newaxis=True) | advanced_keys(shape)


def convert_key(key, form_name, device):
    if not isinstance(key, tuple):
        return key
    forms = {"host": np.asarray, "device": lambda x: gs.asarray(x, device=device)}
    forms["list"] = lambda x: x.tolist() if x.size else x
    return tuple(forms[form_name](x) if isinstance(x, np.ndarray) else x for x in key)


how_sent = st.sampled_from(["host", "device", "list"])


def test_indexing_matches_numpy(device):
    @settings(max_examples=examples(400))
    @given(st.data(), stored_on(device), how_sent)
    def check(data, dtype, form_name):
        x = data.draw(twins(device, dtype))
        key = data.draw(keys(x.host.shape))
        try:
            expected = x.host[key]
        except IndexError:
            with pytest.raises(IndexError):
                x.array[convert_key(key, form_name, device)]
            return
        if np.size(expected) or not isinstance(key, tuple) or all(item is not ... for item in key):
            assert_same(x.array[convert_key(key, form_name, device)], expected)

    check()


def test_assignment_matches_numpy(device):
    @settings(max_examples=examples(400))
    @given(st.data(), stored_on(device), stored_on(device), how_sent)
    def check(data, dtype, value_dtype, form_name):
        x = data.draw(twins(device, dtype, repeats=False))
        key = data.draw(keys(x.host.shape))
        try:
            shape = np.shape(x.host[key])
        except IndexError:
            return
        if 0 in shape and isinstance(key, tuple) and any(item is ... for item in key):
            return  # NumPy does not check the bounds of an index that picks nothing
        value = data.draw(twins(device, value_dtype, shape[data.draw(st.integers(0, 2)) :], [0]))
        form = data.draw(st.integers(0, 2))
        x.array[convert_key(key, form_name, device)] = [value.array, value.host, 1][form]
        x.host[key] = [value.host, value.host, 1][form]
        assert_same(x.array, x.host)

    check()


def test_long_masks_and_index_arrays(device):
    rng = np.random.default_rng(0)
    x = ordinary_values(rng, "f4", (40_003, 3))
    a, rows = gs.asarray(x, device=device), rng.integers(-50, 50, 70_000)
    assert_same(a[a > 1], x[x > 1])
    assert_same(a[1:][a[1:, 0] < 0], x[1:][x[1:, 0] < 0])
    assert_same(gs.stack(gs.where(a.T > 1)), np.stack(np.where(x.T > 1)))
    assert_same(a.take(rows, 0), x[rows])
    assert_same(gs.take(a, rows), x.take(rows))
    # Each row is named about 700 times, and the last value wins.
    values = ordinary_values(rng, "f4", (len(rows), 3))
    a[gs.asarray(rows, device=device)] = values
    x[rows] = values
    for array in (a, x):
        array[array < -2] = 0.5
        array[array > 2] *= -1
    assert_same(a, x)


def test_a_mask_over_many_scattered_axes(device):
    x = np.arange(2**9, dtype="i4").reshape((2,) * 9)
    a, mask = gs.asarray(x, device=device), x[0] % 3 == 0
    assert_same(a.T[mask], x.T[mask])
    a.T[mask] = x.T[mask] = [-1, -2]
    assert_same(a, x)


@pytest.mark.parametrize(
    ("target", "source"),
    [
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[:], np.s_[::-1]),
        (np.s_[:], np.s_[5]),
        (np.arange(300)[::-1], np.s_[:]),
    ],
)
def test_overlapping_assignment(device, target, source):
    x = np.arange(300 * 300, dtype="i4").reshape(300, 300)
    a = gs.asarray(x, device=device)
    a[target], x[target] = a[source], x[source].copy()
    assert_same(a, x)


def test_views_share_memory_and_elements_do_not(device):
    a = gs.arange(6, dtype="int32", device=device).reshape(2, 3)
    views = [a.T, a[::-1], a.reshape(-1), a.diagonal(), a.ravel(), a[None].squeeze(), a[0, 0, ...]]
    copies = [a.copy(), a.flatten(), a.T.reshape(-1), a[[0, 1]], a[0, 0], gs.tile(a, 1), +a]
    a += 10
    assert [array.min().item() for array in views + copies] == [10] * 7 + [0] * 7
    a[0, 0], a[1, 2] = a[1, 2], a[0, 0]
    del a
    assert views[2].tolist() == [15, 11, 12, 13, 14, 10]


def regrouped(draw, shape):
    lengths = draw(
        st.permutations([p for n in shape for p in ([2, n // 2] if n in (4, 6) else [n])])
    )
    while len(lengths) > 1 and draw(st.booleans()):
        lengths = [lengths[0] * lengths[1], *lengths[2:]]
    return [*lengths, -1] if 0 not in shape and draw(st.booleans()) else lengths


def test_shape_functions_match_numpy(device):
    @settings(max_examples=examples(100))
    @given(st.data(), stored_on(device))
    def check(data, dtype):
        x, draw = data.draw(twins(device, dtype)), data.draw
        ndim, shape = x.host.ndim, x.host.shape
        calls = [
            (np.reshape, regrouped(draw, shape)),
            (np.transpose, draw(st.permutations(range(ndim)))),
            (np.tile, draw(st.lists(st.integers(0, 2), max_size=3))),
            (np.expand_dims, draw(st.integers(-ndim - 1, ndim))),
            (np.broadcast_to, (2, *shape)),
            (np.ravel,),
            (np.squeeze,),
            (np.flip,),
            (np.copy,),
        ]
        if ndim >= 2:
            first, second = draw(st.permutations(range(ndim)))[:2]
            calls += [
                (np.diagonal, draw(st.integers(-7, 7)), first, second - ndim),
                (np.swapaxes, first, second),
                (np.moveaxis, first, second),
                (np.lib.stride_tricks.sliding_window_view, min(2, shape[first]), first),
                (np.flip, first),
            ]
        for function, *arguments in calls:
            actual = function(x.array, *arguments)
            assert actual.device is device
            assert_same(actual, function(x.host, *arguments))

    check()


def test_reshape_is_a_view_whenever_numpys_is(device):
    @settings(max_examples=examples(200))
    @given(st.data())
    def check(data):
        x = data.draw(twins(device, "int32", edges=[], repeats=False))
        shape = regrouped(data.draw, x.host.shape)
        x.array.reshape(shape)[...] = x.host.reshape(shape)[...] = 777
        assert_same(x.array, x.host)

    check()


def test_joining_matches_numpy(device):
    @given(st.data())
    def check(data):
        shape = data.draw(hnp.array_shapes(min_dims=1, max_dims=3, min_side=0))
        dtypes = st.sampled_from(STORED if device.has_float64 else ["float16", "float32", "bool"])
        parts = [data.draw(twins(device, data.draw(dtypes), shape)) for _ in range(3)]
        operands, host_operands = (
            [parts[0].host, parts[1].array, parts[2].array],
            [x.host for x in parts],
        )
        axis = data.draw(st.integers(-len(shape), len(shape) - 1))
        for function in (np.vstack, np.hstack, np.column_stack, np.concatenate):
            assert_same(function(operands), function(host_operands))
        assert_same(gs.stack(operands, axis), np.stack(host_operands, axis))
        assert_same(gs.concatenate(operands, None), np.concatenate(host_operands, None))
        cut = (*[slice(None)] * (axis % len(shape)), slice(1, None))
        operands[1], host_operands[1] = operands[1][cut], host_operands[1][cut]
        assert_same(gs.concatenate(operands, axis), np.concatenate(host_operands, axis))

    check()


def test_overlapping_views_compute(device):
    x = np.arange(500, dtype="i4") % 17
    windows = gs.sliding_window_view(gs.asarray(x, device=device), 40)
    expected = np.lib.stride_tricks.sliding_window_view(x, 40)
    for operation in (
        np.sum,
        lambda w: w.max(1),
        lambda w: w.cumsum(0),
        lambda w: w * w[::-1],
        np.diff,
    ):
        assert_same(operation(windows), operation(expected))
    assert_same(gs.trace(windows, 2), np.trace(expected, 2))
    assert_same(gs.diag(windows[3], -1), np.diag(expected[3], -1))


@pytest.mark.parametrize("dtype", STORED)
def test_new_arrays(device, dtype):
    on = {"dtype": dtype, "device": device}
    assert_same(gs.zeros((2, 0, 3), **on), np.zeros((2, 0, 3), dtype))
    assert_same(gs.zeros((), **on), np.zeros((), dtype))
    assert_same(gs.ones(1031, **on), np.ones(1031, dtype))
    assert_same(gs.full((2, 3), [0, 1, 2.5], **on), np.full((2, 3), [0, 1, 2.5], dtype))
    assert_same(gs.eye(3, 5, -1, **on), np.eye(3, 5, -1, dtype))
    model = gs.empty((4, 2), **on)
    assert_same(gs.ones_like(model), np.ones((4, 2), dtype))
    assert_same(np.full_like(model, 2, shape=3), np.full(3, 2, dtype))
    assert gs.empty_like(model).device is np.zeros_like(model).device is device


@pytest.mark.parametrize(
    "ends",
    [(7,), (0,), (3, -40_000, -3), (5, 2), (2**62, 2**62 + 9, 2), (0.3, 99, 0.1), (1, 0, -0.3)],
)
def test_arange_and_linspace(device, ends):
    assert_same(gs.arange(*ends, device=device), np.arange(*ends))
    assert_near(gs.arange(*ends, dtype="single", device=device), np.arange(*ends), "f4", 1, 1e-7)
    for options in [{}, {"endpoint": False}, {"num": 1}, {"dtype": "int64"}]:
        expected = np.linspace(0.5, ends[0], **options)
        assert_same(gs.linspace(0.5, ends[0], **options, device=device), expected)


@pytest.mark.mark_cases("no_float64", dtype=["float16", "float32"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_random_arrays(device, dtype):
    on, count = {"dtype": dtype, "device": device}, 200_001
    uniform, normal = gs.random.uniform(count, seed=1, **on), gs.random.normal(count, seed=2, **on)
    assert (uniform.dtype, normal.device) == (dtype, device)
    assert 0 < uniform.min().item() < uniform.max().item() < 1
    for draws, law in [(uniform, "uniform"), (normal, "norm")]:
        values = draws.numpy().astype("f8")
        assert scipy.stats.kstest(values, law).pvalue > 0.001
        for power, lag in [(1, 1), (2, 1), (1, 2)]:
            pairs = values[lag:] ** power, values[:-lag] ** power
            assert abs(np.corrcoef(*pairs)[0, 1]) < 4 / np.sqrt(count)
    assert normal.max().item() > 4
    assert_same(gs.random.normal((3, 7), seed=2, **on), normal[:21].reshape(3, 7))
    for other in (gs.random.normal(9, seed=3, **on), gs.random.normal(9, **on)):
        assert not gs.array_equal(other, normal[:9])

    # Every device gives the same numbers. The worst case for Box-Muller is a uniform near 1,
    # whose rounding changes a small radius the most.
    eps, on_cpu = np.finfo(dtype).eps, {"device": "cpu"}
    assert_near(uniform, gs.random.uniform(count, seed=1, **on_cpu).numpy(), dtype, 0, eps / 2)
    exact = gs.random.normal(count, seed=2, **on_cpu).numpy()
    radius = np.hypot(exact[:-1:2], exact[1::2]).repeat(2)
    slack = 8 * np.finfo(np.promote_types(dtype, "f4")).eps * (radius + 1 / radius)
    assert_near(normal[:-1], exact[:-1], dtype, 1, slack)
    assert_near(gs.random.normal(9, seed=2, loc=5, scale=2, **on), 5 + 2 * exact[:9], dtype, 8)
    shifted = gs.random.uniform(9, seed=1, low=2, high=6, **on)
    assert_near(shifted, 2 + 4 * uniform[:9].numpy().astype("f8"), dtype, 1)


@pytest.mark.parametrize(
    ("operation", "error", "message"),
    [
        (lambda a: a[2], IndexError, "index 2 is out of bounds for axis 0 with size 2"),
        (lambda a: a[0, -(10**30)], IndexError, "out of bounds for axis 1"),
        (lambda a: a[:, gs.asarray([0, -4])], IndexError, "index -4 is out of bounds for axis 1"),
        (lambda a: a[np.array([2**63], "u8")], IndexError, "out of bounds"),
        (lambda a: a[0, 0, 0], IndexError, "too many indices"),
        (lambda a: a[[0], 0, 0], IndexError, "too many indices"),
        (lambda a: a[..., ...], IndexError, "one ellipsis"),
        (lambda a: a[1.0], IndexError, "not float64"),
        (lambda a: a["x"], IndexError, "not str"),
        (lambda a: a[[True]], IndexError, r"mask of shape \(1,\) does not match"),
        (lambda a: a[[0, 1], [0, 1, 2]], IndexError, "cannot be broadcast"),
        (lambda a: a[::0], ValueError, "step"),
        (lambda a: a.__setitem__(0, [1, 2]), ValueError, r"\(2,\) cannot be broadcast to .*\(3,\)"),
        (lambda a: a.__setitem__([0, 5], 9), IndexError, "index 5"),
        (lambda a: a.__setitem__(a > 0, [1, 2]), ValueError, "cannot be broadcast"),
        (lambda a: a.__setitem__(0, np.nan), ValueError, "int32 cannot hold nan"),
        (lambda a: a.__setitem__(0, [1, 2, 2**40]), ValueError, "too large for int32"),
        (lambda a: a.__setitem__(0, np.float32("nan")), ValueError, "int32 cannot hold nan"),
        (lambda a: a.__setitem__([0], np.int64(2**40)), OverflowError, "int32 cannot hold"),
        (lambda a: gs.zeros(2**64), MemoryError, str(2**64)),
        (lambda a: a.__delitem__(0), ValueError, "cannot be deleted"),
        (lambda a: gs.sliding_window_view(a, 2, 1).fill(0), ValueError, "read-only"),
        (lambda a: a.reshape(4, -1), ValueError, r"\(2, 3\) cannot take the shape \(4, -1\)"),
        (lambda a: a.reshape(5), ValueError, r"cannot take the shape \(5,\)"),
        (lambda a: a.transpose(0), ValueError, "all 2 axes"),
        (lambda a: a.squeeze(0), ValueError, "not 1"),
        (lambda a: gs.broadcast_to(a, (3, 3)), ValueError, "cannot be broadcast"),
        (lambda a: gs.broadcast_to(a, (2**40, 2**40, 2, 3)), ValueError, "too many elements"),
        (lambda a: gs.concatenate([a, a.T]), ValueError, r"array 1 has shape \(3, 2\)"),
        (lambda a: gs.stack([a, a.T]), ValueError, "one shape"),
        (lambda a: gs.concatenate([]), ValueError, "at least one"),
        (lambda a: gs.zeros((2, -1)), ValueError, "negative"),
        (lambda a: gs.zeros(2.5), TypeError, "shape must be an integer"),
        (lambda a: gs.zeros((1,) * 65), ValueError, "at most 64 axes"),
        (lambda a: gs.arange(0, 1, 0), ValueError, "step"),
        (lambda a: gs.arange(np.inf), ValueError, "finite"),
        (lambda a: gs.arange(2**31 - 1, 2**31 + 1, dtype="int32"), ValueError, "too large"),
        (lambda a: gs.random.normal(3, seed=-1), ValueError, "seed"),
        (lambda a: gs.random.normal(3, scale=-1), ValueError, "scale"),
        (lambda a: gs.random.uniform(3, dtype="int32"), TypeError, "not int32"),
    ],
)
def test_bad_input(operation, error, message):
    a = gs.ones((2, 3), "int32", device="cpu")
    with pytest.raises(error, match=message):
        operation(a)
    assert a.tolist() == [[1] * 3] * 2
