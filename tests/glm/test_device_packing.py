"""Models of an Array, which is packed on its device, against the same models of host arrays."""

import gc

import numpy as np
import pytest

import gpustat as gs
from gpustat._glm import storage
from tests.support.common import PRECISIONS

ROWS = 1003


def columns(count, dtype):
    """Columns of very different centres and scales, with a dummy and a constant among them."""
    rng = np.random.default_rng(count)
    X = rng.normal(size=(ROWS, count)) * 30 + 200 * (np.arange(count) % 3)
    X[:, 1::7], X[:, 2:3] = X[:, 1::7] > 200, 5
    if np.dtype(dtype).itemsize == 8:
        X[:, 0] += 1.7e12  # a timestamp
    return (X > 200 if dtype == "bool" else X).astype(dtype)


def assert_same_packing(core, expected):
    np.testing.assert_array_equal(core.columns(0, ROWS), expected.columns(0, ROWS))
    np.testing.assert_array_equal(core.standardization(), expected.standardization())
    # The summary has each column's moments, and those of its rounding errors.
    np.testing.assert_allclose(core.shard_summary(), expected.shard_summary(), 1e-9, 1e-12)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("count", "dtype"),
    [(1, "f8"), (37, "f8"), (5, "f4"), (3, "f2"), (4, "i8"), (9, "i4"), (2, "bool")],
)
def test_the_same_values_are_stored(opencl_device, count, dtype, precision):
    X, y = columns(count, dtype), np.arange(ROWS) % 5
    array = gs.asarray(np.vstack([X[:3], X]), device=opencl_device)[3:]
    for device in (opencl_device, "cpu"):
        expected = gs.GLM(X, y, dtype=precision, device=device)._core
        assert_same_packing(gs.GLM(array, y, dtype=precision, device=device)._core, expected)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_rows_of_zero_weight_may_hold_anything(opencl_device, precision):
    X, y, weights = columns(4, "f4"), np.arange(ROWS) % 5, np.ones(ROWS)
    X[[0, 31, 500, 1002], [0, 1, 3, 3]] = np.nan, np.inf, 1e30, 7
    X[700, 3] = 1e9  # an outlier that the first guess of the scale misses
    weights[[0, 31, 500, 640, 1002]] = 0
    model, expected = (
        gs.GLM(source, y, weights=weights, dtype=precision, device="cpu")
        for source in (gs.asarray(X, device=opencl_device), X)
    )
    assert_same_packing(model._core, expected._core)


def test_the_first_invalid_value_is_named(opencl_device):
    X = columns(40, "f4")
    X[900, 1], X[77, 35], X[77, 38] = np.nan, -np.inf, np.nan
    with pytest.raises(ValueError, match=r"X has -inf in row 77, column 35 \('x36'\)"):
        gs.GLM(gs.asarray(X, device=opencl_device), np.ones(ROWS))


def test_streaming_changes_no_moment(opencl_device, monkeypatch):
    monkeypatch.setattr(storage, "_chunk_bytes", 8000)
    array, y = gs.asarray(columns(6, "f4"), device=opencl_device), np.arange(ROWS) % 5
    resident = gs.GLM(array, y, dtype="single")
    gc.collect()
    limit = opencl_device.memory_stats()["in_use"] + 20_000
    with pytest.warns(gs.StreamingWarning):
        streaming = gs.GLM(array, y, dtype="single", memory_limit=limit)
    assert_same_packing(streaming._core, resident._core)
    assert streaming._core.shard_summary().tobytes() == resident._core.shard_summary().tobytes()
