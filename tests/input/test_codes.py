"""Coding a column of labels as integers."""

import numpy as np
import pandas as pd
import pytest

from gpustat import _core
from gpustat._input import codes, frames

pl = pytest.importorskip("polars")

ROWS = 300_001  # several tasks of the core, and a last block that is not full


def decoded(encoding):
    return np.where(encoding.codes < 0, None, np.array(encoding.labels, object)[encoding.codes])


@pytest.mark.parametrize(
    ("dtype", "least", "greatest"),
    [
        ("i1", -128, 127),
        ("u1", 0, 255),
        ("i2", 0, 127),
        ("i2", 0, 128),
        (">i4", 0, 40_000),
        ("u4", 2**32 - 70_000, 2**32 - 1),
        ("i8", -(2**63), -(2**63) + 9),
        ("i8", 2**63 - 10, 2**63 - 1),
        ("i8", -(2**63), 2**63 - 1),
        ("i8", -(10**15), 10**15),
        ("i4", 10**9, 10**9 + 3 * ROWS),
        ("u8", 0, 2**63 - 1),
        ("u8", 2**64 - 10, 2**64 - 1),
    ],
)
def test_integers_are_coded_as_numpy_codes_them(dtype, least, greatest):
    native = np.dtype(dtype).newbyteorder("=")
    ids = np.random.default_rng(0).integers(least, greatest, 2 * ROWS, native, True).astype(dtype)
    encoding = codes.encode_integers(ids[::-2]).in_order(np.int64)
    labels, numbers = np.unique(ids[::-2], return_inverse=True)
    assert np.array_equal(encoding.labels, labels)
    assert np.array_equal(encoding.codes, numbers)


@pytest.mark.parametrize(
    "ids", [[-(2**63), 5, 2**63 - 1, 5], np.arange(2049) << 40, [0, 2**40] * 9]
)
def test_ids_that_are_far_apart(ids):
    encoding = codes.encode_integers(np.array(ids))
    assert np.array_equal(encoding.labels[encoding.codes], ids)
    assert len(encoding.labels) == len(set(ids))


def test_codes_that_need_no_change_are_not_copied():
    numbers = np.arange(ROWS) % 7
    categorical = pd.Series(pd.Categorical.from_codes(numbers, list("gfedcba")))
    assert np.shares_memory(codes.encode(categorical).codes, categorical.array.codes)
    assert np.shares_memory(codes.encode(frames.series(numbers, "ids")).codes, numbers)


def test_a_label_is_found_in_the_last_row_alone():
    numbers = np.append(np.arange(ROWS) % 2, 3)
    encoding = codes.encode(pd.Series(pd.Categorical.from_codes(numbers, list("dcba"))))
    assert list(encoding.labels) == list("dca")
    assert np.array_equal(encoding.codes, np.minimum(numbers, 2))


TEXT, NUMBERS = ["b", None, "é", "a", "b"], [7, None, -1, 2**60 + 1, 7]


def arrow_dictionary(values):
    pa = pytest.importorskip("pyarrow")
    return pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(["unused", *values]).dictionary_encode())
    )[1:]


@pytest.mark.parametrize(
    ("values", "make"),
    [
        *((TEXT, lambda v, t=t: pd.Series(v, dtype=t)) for t in (object, "string", "category")),
        *((TEXT, lambda v, t=t: pl.Series(v, dtype=t)) for t in (pl.String, pl.Categorical)),
        (TEXT, lambda v: pl.Series(v, dtype=pl.Enum(["é", "unused", "b", "a"]))),
        (TEXT, arrow_dictionary),
        *((NUMBERS, lambda v, t=t: pd.Series(v, dtype=t)) for t in ("Int64", "int64[pyarrow]")),
        (NUMBERS, pl.Series),
        ([None, None], lambda v: pl.Series(v, dtype=pl.String)),
        ([True, None, False], pl.Series),
        (["a", 1, None, 2.5], list),
    ],
)
def test_each_library_gives_the_labels_that_are_used(values, make):
    encoding = codes.encode(frames.series(make(values), "labels", is_labels=True))
    assert set(encoding.labels) == set(values) - {None}
    if len(encoding.labels):
        assert decoded(encoding).tolist() == decoded(encoding.in_order(np.int64)).tolist() == values
    assert encoding.has_missing()


@pytest.mark.parametrize("stray", [-1, 3, -(2**63), 2**63 - 1])
def test_the_core_refuses_an_id_outside_its_table(stray):
    ids = np.append(np.arange(5000) % 3, stray)
    with pytest.raises(ValueError, match="not in the table"):
        _core.mark_ids(ids, 0, 3)
    with pytest.raises(ValueError, match="not in the table"):
        _core.recode_ids(ids, 0, np.arange(3))
