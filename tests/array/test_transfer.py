"""Copying arrays to and from a device, converting their types, and the pool of buffers."""

import gc
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpustat as gs
from tests.support.arrays import STORED, assert_same
from tests.support.common import run_python

HOST_ONLY = {
    "int8": "int32",
    "int16": "int32",
    "uint8": "int32",
    "uint16": "int32",
    "uint32": "int64",
}


@st.composite
def layouts(draw):
    dtype = np.dtype(draw(st.sampled_from([*STORED, *HOST_ONLY])))
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=6))
    values = draw(hnp.arrays(dtype.newbyteorder(draw(st.sampled_from("<>"))), shape))
    values = values[(*(draw(st.slices(length)) for length in shape), ...)]
    values = values.transpose(draw(st.permutations(range(values.ndim))))
    return np.broadcast_to(values, (2, *values.shape)) if draw(st.booleans()) else values


def test_any_layout_round_trips(device):
    @given(layouts())
    def check(values):
        array = gs.asarray(values, device=device)
        expected = values.astype(HOST_ONLY.get(values.dtype.name, values.dtype.name))
        assert_same(array.numpy(), expected)
        assert (array.shape, array.ndim, array.size) == (values.shape, values.ndim, values.size)
        assert (array.dtype, array.nbytes) == (expected.dtype, expected.nbytes)
        assert array.device is device

    check()


def test_unaligned_fields(device):
    records = np.zeros(50, dtype=[("tag", "u1"), ("value", "f8")])
    records["value"] = np.arange(50) / 7
    assert_same(gs.asarray(records["value"], device=device).numpy(), np.arange(50) / 7)


def test_transfers_of_several_pieces(device):
    values = np.random.default_rng(0).normal(size=(3001, 3001)).astype("f4")
    array = gs.asarray(values.T[::-1], device=device)
    assert_same(array.numpy(), values.T[::-1])
    assert_same(array.copy().to_device("cpu").to_device(device).numpy(), values.T[::-1])


def awkward_values(dtype):
    if dtype == "bool":
        return np.array([True, False])
    if dtype.startswith("int"):
        limits = np.iinfo(dtype)
        return np.array([0, 1, -1, 2049, 65519, 65520, 2**24 + 1, limits.min, limits.max], dtype)
    # Just past a tie in half, which rounding through single would lose; ties; subnormals.
    values = [1 + 2.0**-11 + 2.0**-40, 2049, 2051, 65519.9, 65520, 2.0**-25, 3 * 2.0**-25, 6e-5]
    values += [0, 0.5, 2.5, 1e-42, 1e300, np.inf, np.nan, *np.logspace(-8, 9, 200)]
    with np.errstate(over="ignore"):
        return np.array([*values, *np.negative(values)]).astype(dtype)


@pytest.mark.mark_cases("narrow_simd", source=["float16"])
@pytest.mark.mark_cases("narrow_simd", target=["float16"])
@pytest.mark.parametrize("target", STORED)
@pytest.mark.parametrize("source", STORED)
def test_conversions_match_numpy(device, source, target):
    values = awkward_values(source)
    if values.dtype.kind == "f" and target.startswith("int"):
        values = values[np.abs(values.astype(float)) < 2**31]
    with np.errstate(over="ignore"):
        expected = values.astype(target)
    assert_same(gs.asarray(values, device=device).astype(target).numpy(), expected)
    assert_same(gs.asarray(values, target, device=device).numpy(), expected)


@pytest.mark.narrow_simd
def test_every_half_widens_exactly(device):
    halves = np.arange(2**16, dtype="u2").view("f2")
    assert_same(gs.asarray(halves, device=device).astype("single").numpy(), halves.astype("f4"))


@pytest.mark.parametrize("target", ["int32", "int64"])
def test_floats_out_of_range_saturate(device, target):
    limits = np.iinfo(target)
    array = gs.asarray([np.inf, -1e30, np.nan], "single", device=device)
    assert array.astype(target).numpy().tolist() == [limits.max, limits.min, 0]


@pytest.mark.parametrize(
    ("precision", "dtype"), [("half", "f2"), ("single", "f4"), ("double", "f8")]
)
def test_precisions_and_the_buffer_protocol(device, precision, dtype):
    array = gs.asarray([[1, 2, 3], [4, 5, 6]], precision, device=device)
    assert (array.precision, array.dtype, len(array)) == (precision, dtype, 2)
    view = memoryview(array)
    assert (view.readonly, view.shape, view.format) == (True, (2, 3), np.dtype(dtype).char)
    assert device.spec in repr(array)
    del array
    assert_same(np.asarray(view), np.arange(1, 7, dtype=dtype).reshape(2, 3))


def test_nothing_aliases_the_device(device):
    source = np.arange(4, dtype="f4")
    array = gs.asarray(source, device=device)
    source[:] = -1
    array.numpy()[:] = -2
    np.array(array)[:] = -3
    for snapshot in (np.asarray(array), array.__array__()):
        with pytest.raises(ValueError, match="WRITEABLE"):
            snapshot.flags.writeable = True
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(b"abcd").readinto(array)
    assert np.asarray(array).tolist() == [0, 1, 2, 3]


def test_live_exports_share_one_snapshot(device):
    array = gs.asarray(np.ones(9, "f4"), device=device)
    assert np.shares_memory(np.asarray(array), np.asarray(array))


def test_asarray_of_an_array(device):
    array = gs.asarray([1.5, 2.5], "single", device=device)
    assert gs.asarray(array) is array
    assert array.to_device(device.spec) is array
    moved = gs.asarray(array, "double", device="cpu")
    assert (moved.device.spec, moved.numpy().tolist()) == ("cpu", [1.5, 2.5])
    assert gs.asarray(moved, "half", device=device).precision == "half"


def test_other_sources():
    assert gs.asarray(pd.DataFrame({"a": [1.0], "b": [2]})).numpy().tolist() == [[1, 2]]
    assert gs.asarray(np.array([7], "u8")).numpy().tolist() == [7]
    assert gs.asarray(np.array([2**63], "u8"), "double").numpy().tolist() == [2.0**63]
    assert gs.asarray(np.longdouble(0.25)).numpy() == 0.25
    assert np.isnan(gs.asarray(np.ma.masked_equal([1, 2], 2)).numpy()).tolist() == [False, True]
    assert gs.asarray(np.array([2**62 + 1], object)).numpy().tolist() == [2**62 + 1]
    assert gs.asarray([1]).precision is None
    assert not gs.asarray([0.0])


@pytest.mark.parametrize(
    ("obj", "dtype", "error", "message"),
    [
        ([1j], None, TypeError, "complex128"),
        (["1"], None, TypeError, "real numbers"),
        ([[1], [1, 2]], None, ValueError, "rectangular"),
        (np.array([2**63], "u8"), None, ValueError, "too large for int64"),
        ([2**40], "int32", ValueError, "too large for int32"),
        ([False, None], "bool", ValueError, "missing values"),
        (pd.Series([1, None], dtype="Int64"), "int64", ValueError, "missing values"),
        ([1], "quad", TypeError, "dtype must be .* not 'quad'"),
        ([1], np.int8, TypeError, "dtype must be"),
    ],
)
def test_bad_input(obj, dtype, error, message):
    with pytest.raises(error, match=message):
        gs.asarray(obj, dtype)


def test_too_large_an_array_leaves_the_device_working(device):
    with pytest.raises(MemoryError, match=f"{4 * 2**42} bytes on {device.spec}"):
        gs.asarray(np.broadcast_to(np.float32(1), (2**42,)), device=device)
    assert gs.asarray([1], device=device).numpy().tolist() == [1]


def test_the_pool_reuses_and_trims(opencl_device):
    gc.collect()
    opencl_device.trim()
    before = opencl_device.memory_stats()["in_use"]
    for size in (100_000, 100_001, 99_999):
        array = gs.asarray(np.ones(size, "f4"), device=opencl_device)
        assert opencl_device.memory_stats()["in_use"] == before + 4 * size
        assert opencl_device.memory_stats()["cached"] == 0
        del array
    stats = opencl_device.memory_stats()
    assert stats["in_use"] == before
    assert 400_000 <= stats["cached"] <= 450_000
    assert stats["peak"] >= 400_004
    opencl_device.synchronize()
    opencl_device.trim()
    assert opencl_device.memory_stats()["cached"] == 0


def test_the_pool_keeps_a_bounded_number_of_buffers(opencl_device):
    def cached_after_listing(count):
        assert list(gs.arange(count, dtype="single", device=opencl_device))[-1] == count - 1
        return opencl_device.memory_stats()["cached"]

    gc.collect()
    opencl_device.trim()
    # An element takes a buffer of 256 bytes, and the array less than 8 bytes for each.
    assert 1000 * 256 <= cached_after_listing(5000) <= 1024 * 256 + 8 * 5000
    opencl_device.trim()
    assert 10 * 256 <= cached_after_listing(10) <= 20 * 256


def test_the_cpu_reuses_large_buffers_and_keeps_below_its_peak():
    script = """
        cpu, million = gs.device("cpu"), 2**20
        for size in (million, million - 9, 3 * million, million):
            a = gs.ones(size, device=cpu)
            stats = cpu.memory_stats()
            print(stats["cached"], a.sum().item() == size)
            del a
        print(cpu.memory_stats()["cached"] // million)
        cpu.trim()
        print(cpu.memory_stats()["cached"])
    """
    assert run_python(script).split() == ["0", "True"] * 4 + ["8", "0"]
