"""Arrays among NumPy, pandas, Polars and pickles."""

import copy
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import gpustat as gs
from tests.support.arrays import STORED, assert_same, numbers, twins
from tests.support.common import logistic_data


def test_snapshots_do_not_follow_writes(device):
    a, _ = numbers(device)
    view, expected = a[1:], a.numpy()
    writes = [
        lambda x: x.__iadd__(1),
        lambda x: x.T.__setitem__(0, 7),
        lambda x: x.__setitem__([2], -1),
        lambda x: x.__setitem__(x > 3, 0),
        lambda x: x.__setitem__(..., np.ones((3, 4))),
        lambda x: np.negative(x, out=x),
    ]
    for write in writes:
        before, snapshots = expected.copy(), [np.asarray(a), memoryview(view)]
        write(a), write(expected)
        assert_same(snapshots[0], before)
        assert_same(snapshots[1], before[1:])
        assert_same(a, expected)
        assert_same(view, expected[1:])


def test_host_view(device):
    a, x = numbers(device)
    row, snapshot = a[0], np.asarray(a)
    with a[::-1, 1::2].host_view() as host:
        host[0] = x[-1, 1::2] = -1
        uses = [np.asarray, memoryview, gs.exp, gs.sum, gs.cumsum, pickle.dumps, np.from_dlpack]
        uses += [lambda b: b[0], lambda b: b.fill(0), lambda b: b.host_view().__enter__()]
        for use in [
            *uses,
            gs.Array.copy,
            gs.Array.numpy,
            lambda b: gs.ones(4, "f4", device=device) + b,
        ]:
            for view_of_a in (a, row):
                with pytest.raises(BufferError, match="host_view"):
                    use(view_of_a)
        assert (a.shape, "host_view" in repr(a)) == ((3, 4), True)
    assert_same(a, x)
    assert snapshot.min() == 0
    with pytest.raises(ValueError, match="read-only"):
        host[0] = 5
    with pytest.raises(ZeroDivisionError), a.host_view() as host:  # noqa: PT012
        host[0, 0] = 9
        raise ZeroDivisionError
    assert a[0, 0].item() == 9
    with pytest.raises(ValueError, match="read-only"), gs.broadcast_to(a, (2, 3, 4)).host_view():
        pass
    assert a.max().item() == 9


CALLS = [
    "np.cumsum(a)", "np.cumsum(a, 1, np.float32)", "np.sum(a, 0, None, None, True)",
    "np.mean(a, axis=(0, 1))", "np.amax(a, 1)", "np.nanmin(a)", "np.var(a, 1, ddof=0)",
    "np.argmax(a, keepdims=True)", "np.count_nonzero(a, axis=0)", "np.add.reduce(a)",
    "np.maximum.accumulate(a, 1)", "np.logical_or.reduce(a, None)", "np.multiply.outer(a, x[0])",
    "np.sqrt(a)", "np.abs(-a)", "np.fabs(-a)", "np.divmod(a, 2)[1]", "np.add(x, a, dtype='f4')",
    "x * a", "np.float32(2) - a", "x < a", "np.clip(a, 1, 3)", "np.clip(a, a_min=None, a_max=2)",
    "np.clip(x, a.T.T, 3)", "np.round(a / 4, 1)", "np.where(a > 1, a, 0)", "np.where(a)[1]",
    "np.nan_to_num(a, nan=1)", "np.reshape(a, (2, -1), order='C')", "np.transpose(a)",
    "np.concatenate([a, x], axis=1)", "np.stack((a, a), -1)", "np.take(a, [0, 2], axis=1)",
    "np.diff(a, 2, 0)", "np.zeros_like(a, 'i4')", "np.empty_like(a)[:0]", "np.cumprod(a, axis=-1)",
    "np.sum(a, 0, out=a[0].copy())", "np.copyto(a, x[0]) or a", "np.flatnonzero(a)",
    "np.zeros(3, 'f4', like=a)", "np.arange(3, like=a)", "np.array([1], like=a)",
    "np.copyto(a, 1.5) or a",
    "np.cumsum((a * 9000).astype('f2'), out=np.zeros_like(a, shape=12))", "np.sum(a.max(), axis=0)",
    "np.isclose(a, 2, atol=x[0])",
]  # fmt: skip


@pytest.mark.parametrize("call", CALLS)
def test_numpys_functions_stay_on_the_device(device, call):
    a, x = numbers(device)
    actual = eval(call, {"np": np, "a": a, "x": x})
    assert actual.device is device
    assert_same(actual, eval(call, {"np": np, "a": x.copy(), "x": x}))


def test_other_answers_through_numpy(device):
    a, x = numbers(device)
    assert_same(np.exp(a), gs.exp(a))
    for name in ("expit", "gammaln", "erf"):
        assert getattr(scipy.special, name)(a).device is device
    assert (np.shape(a), np.ndim(a), np.size(a, 1)) == ((3, 4), 2, 4)
    assert np.result_type(a, 1.0, "f2") == np.float32
    assert np.allclose(a, x + 1e-9)
    assert np.array_equal(a / 0, a / 0, equal_nan=True)
    assert not np.array_equal(a, x.T)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("np.median(a)", "np.median"),
        ("np.fft.fft(a)", "np.fft.fft"),
        ("np.nextafter(a, 1)", "np.nextafter"),
        ("np.subtract.reduce(a)", "np.subtract.reduce"),
        ("np.add.at(a, [0], 1)", "np.add.at"),
        ("np.sum(a, initial=1)", "np.sum with initial="),
        ("np.exp(a, where=x > 0)", "np.exp with where="),
        ("np.reshape(a, -1, order='F')", "order="),
        ("np.ravel(a, 'K')", "order="),
        ("x.__iadd__(a)", "to a NumPy array"),
        ("np.sum(a, 0, out=x[0])", "to a NumPy array"),
    ],
)
def test_an_unsupported_call_says_so(call, message):
    a, x = numbers("cpu")
    with pytest.raises(TypeError, match=f"does not support .*{message}.* np.asarray"):
        eval(call, {"np": np, "a": a, "x": x})


def test_python_protocols(device):
    a, x = numbers(device)
    assert [row.tolist() for row in reversed(a)] == x[::-1].tolist()
    assert [float(row) for row in a[0]] == x[0].tolist()
    assert (4 in a, 5 in a, "4" in a) == (True, False, False)
    assert (a.item(6), a.item(1, 3), a.item((2, 0)), a.T.item(-2)) == (1, 2, 3, 2)
    assert (f"{a.sum():.2f}", f"{a.max()}", round(a.sum() / 2), int(a[0, 3])) == (
        "21.00",
        "4.0",
        10,
        3,
    )
    assert "abcde"[a.argmax()] == "e"
    assert (a.strides, a.T.strides, a.itemsize) == (x.strides, x.T.strides, 4)
    for operation, error in [
        (bool, ValueError),
        (float, TypeError),
        (hash, TypeError),
        (gs.Array.item, ValueError),
    ]:
        with pytest.raises(error):
            operation(a)
    with pytest.raises(TypeError, match="0-d"):
        iter(a.sum())


def test_dlpack_both_ways(device):
    for dtype in STORED[:2] + STORED[3:]:
        x = np.arange(6).reshape(2, 3).astype(dtype)
        a = gs.from_dlpack(x.T, device=device)
        assert_same(np.from_dlpack(a[::-1]), x.T[::-1])
    np.from_dlpack(a)[:] = False
    assert a.any()
    with pytest.raises(BufferError, match="copy"):
        a.__dlpack__(copy=False)
    with pytest.raises(BufferError, match="host only"):
        a.__dlpack__(dl_device=(2, 0))

    class OnAnotherGpu:
        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, *, dl_device=None, **options):
            assert dl_device == (1, 0)
            return x.__dlpack__()

    assert_same(gs.from_dlpack(OnAnotherGpu(), device=device), x)
    assert_same(gs.asarray(OnAnotherGpu(), device=device), x)


def test_dlpack_with_pytorch(device):
    torch = pytest.importorskip("torch")
    a, x = numbers(device)
    tensor = torch.from_dlpack(a).to("cuda" if torch.cuda.is_available() else "cpu")
    assert_same(gs.from_dlpack(tensor.T, device=device), x.T)
    assert_same(a + tensor, 2 * x)


def test_pickle_and_copy(device):
    @given(st.data(), st.sampled_from(STORED[:2] + STORED[3:]), st.integers(2, 5))
    def check(data, dtype, protocol):
        x = data.draw(twins(device, dtype))
        for clone in (copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a, protocol))):
            twin = clone(x.array)
            assert twin.device is device
            assert_same(twin, x.host)
            twin[...] = 1
            assert_same(x.array, x.host)

    check()
    assert pickle.loads(pickle.dumps((device, gs.exp))) == (device, gs.exp)


def test_a_saved_pickle_opens_without_its_device():
    """The text is what version 0.1.0 writes, but with a shorter way to spell the ndarray."""
    saved = b"cgpustat._export\nrestore_array\n(cnumpy\narray\n((F1.5\nF-2\nltRVgpu:99\ntR."
    with pytest.warns(UserWarning, match="saved on gpu:99 was loaded on the CPU"):
        a = pickle.loads(saved)
    assert (a.tolist(), a.device.spec) == ([1.5, -2], "cpu")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_tables(device, library):
    module = pytest.importorskip(library)
    frame = module.DataFrame({"a": [1, None, 3], "b": [True, False, None], "c": [0.5] * 3})
    frame = frame.convert_dtypes() if library == "pandas" else frame
    expected = np.array([[1, 1, 0.5], [np.nan, 0, 0.5], [3, np.nan, 0.5]], "f4")
    a = gs.asarray(frame, "single", device=device)
    assert_same(a, expected)
    assert_same(gs.asarray(frame["a"], "single", device=device), expected[:, 0])
    assert gs.asarray(
        module.DataFrame({"a": [2**62 + 1], "b": [True]}), device=device
    ).tolist() == [[2**62 + 1, 1]]
    assert_same(a[:, 2] + module.Series(np.ones(3, "f4")), expected[:, 2] + 1)
    with pytest.raises(TypeError, match="column 'name'"):
        gs.asarray(module.DataFrame({"a": [1], "name": ["x"]}))
    with pytest.raises(ValueError, match="column 'a' has missing values"):
        gs.asarray(frame, "int64")


def test_pandas_on_the_left_keeps_its_labels(device):
    frame = pd.DataFrame({"x": [1, 2], "y": [3, 5]}, index=[7, 8], dtype="f4")
    means = gs.asarray(frame, device=device).mean(0)
    assert (means + frame.x).device is device
    assert frame[frame.x > means[0]].index.tolist() == [8]
    frame -= means
    frame["x"] *= means[1]
    assert frame.to_dict() == {"x": {7: -2, 8: 2}, "y": {7: -1, 8: 1}}


def test_lists_that_hold_arrays_stay_on_the_device(device):
    a, x = numbers(device)
    for nest in (
        lambda b: [[b[0], b[1]]] * 2,
        lambda b: [np.float32(1), b[0, 1]],
        lambda b: (x[0], b[1]),
    ):
        assert gs.asarray(nest(a)).device is device
        assert_same(gs.asarray(nest(a)), np.asarray(nest(x)))
    with pytest.raises(ValueError, match="missing values"):
        gs.asarray([a[0], pd.Series([1, np.nan, 3, 4])], "int32")


def test_scalars_are_not_changed_in_place(device):
    a, x = numbers(device)
    for first in (a[0, 1], a.min() + 1, (a == 1).sum() // 3, a[0][gs.asarray(1)].copy()):
        value = first
        value *= 2
        value *= a[0].astype(value.dtype)
        assert (first.item(), value.shape) == (1, (4,))
    cell = a[0, 1, ...]
    cell += 1
    x -= a.max()
    assert (a[0, 1].item(), x.max(), weakref.ref(a)() is a) == (2, 0, True)


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2000,), (40, 50), (300, 2, 7)], ids=str)
@pytest.mark.parametrize("edgeitems", [3, 1, 0])
def test_printing_is_numpys(device, shape, edgeitems):
    x = np.random.default_rng(0).normal(size=shape[::-1]).astype("f4").T
    a = gs.asarray(x.T, device=device).T
    with np.printoptions(edgeitems=edgeitems, suppress=True):
        if edgeitems:
            assert str(a) == str(x)
            assert np.array2string(x, separator=", ", prefix="Array(", suffix=",") in repr(a)
        assert repr(a).endswith(f"dtype=float32, precision='single', device='{device.spec}')")


def test_printing_fetches_only_what_it_prints(device):
    huge = gs.broadcast_to(gs.arange(10, dtype="int32", device=device), (2**20, 2**20, 10))
    assert "[[[0, 1, 2, ..., 7, 8, 9]," in repr(huge)
    assert "shape=(1048576, 1048576, 10)" in repr(huge)


def test_a_model_takes_any_view(device):
    X, y = logistic_data(300, 6)
    a, params = gs.asarray(X, "single", device=device), np.full(4, 0.1)
    for view in (lambda x: x[:, ::2], lambda x: x.reshape(-1, 3)[300:], lambda x: x.T[:3].T):
        from_array = gs.GLM(view(a), y, "binomial").log_likelihood(params)
        assert from_array == gs.GLM(view(a.numpy()), y, "binomial", device=device).log_likelihood(
            params
        )
