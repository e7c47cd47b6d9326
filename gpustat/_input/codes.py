"""Coding a column of labels as integers, with no Python object for each row.

A categorical's codes are taken as they are. Integers are coded by the core, and anything else by
pandas, which leaves an Arrow column to Arrow.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpustat import _core
from gpustat._input import libraries

if TYPE_CHECKING:
    import pandas as pd

Codes: TypeAlias = NDArray[np.signedinteger[Any]]

MISSING = -1

_LIKELY_ROWS_PER_LABEL = 256  # in most columns, so many rows show that every label is used
_MAX_SPAN = 2**31 - 1
_MAX_SPAN_PER_ROW = 2  # for ids that are further apart, a hash table is faster than a plain one


def code_dtype(count: int) -> np.dtype[Any]:
    """Give the narrowest signed type that holds the numbers up to `count`."""
    return np.min_scalar_type(-max(count, 1) - 1)


def recode(codes: Codes, new_codes: Sequence[int] | Codes, dtype: DTypeLike) -> Codes:
    """Give ``new_codes[codes]``, in which a missing code stays missing."""
    table = np.empty(len(new_codes) + 1, dtype)
    table[0], table[1:] = MISSING, new_codes
    return _core.recode_ids(codes, MISSING, table)


class Encoding(NamedTuple):
    """A column as its distinct labels, and each row's position among them or MISSING."""

    codes: Codes
    labels: pd.Index[Any]

    def has_missing(self) -> bool:
        """Say whether some row has no label."""
        return bool(self.codes.min(initial=0) < 0)

    def is_used(self) -> NDArray[np.bool_]:
        """Mark the labels that some row has."""
        span = len(self.labels) + 1
        first_rows = self.codes[: _LIKELY_ROWS_PER_LABEL * span]
        is_short = 4 * len(first_rows) < len(self.codes)
        if is_short and (is_used := _core.mark_ids(first_rows, MISSING, span)[1:]).all():
            return is_used
        return _core.mark_ids(self.codes, MISSING, span)[1:]

    def without_unused(self) -> Encoding:
        """Leave out the labels that no row has. If there are none, the codes are not copied."""
        if (is_used := self.is_used()).all():
            return self
        codes = recode(self.codes, np.cumsum(is_used) - 1, code_dtype(len(is_used)))
        return Encoding(codes, self.labels[is_used])

    def in_order(self, dtype: DTypeLike) -> Encoding:
        """Sort the labels if they can be compared, and give the codes that type."""
        order = np.arange(len(self.labels))
        if not self.labels.is_monotonic_increasing:
            with suppress(TypeError):
                order = self.labels.argsort()
        elif self.codes.dtype == dtype:
            return self
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return Encoding(recode(self.codes, ranks, dtype), self.labels[order])


def encode_integers(values: NDArray[Any]) -> Encoding:
    """Code an array of integers. Signed ones that are 0, 1, 2, ... are their own codes."""
    import pandas as pd

    if values.dtype == np.uint64 and values.max(initial=0) < 2**63:
        values = values.view(np.int64)
    if len(values) and np.can_cast(values.dtype, np.int64):
        least, greatest = _core.id_range(values)
        if (span := greatest - least + 1) <= min(_MAX_SPAN_PER_ROW * len(values), _MAX_SPAN):
            offsets = np.flatnonzero(_core.mark_ids(values, least, span))
            labels = pd.Index(offsets + least)
            if not least and len(offsets) == span and values.dtype.kind == "i":
                return Encoding(
                    np.require(values, values.dtype.newbyteorder("="), ["C", "A"]), labels
                )
            table = np.empty(span, code_dtype(len(offsets)))
            table[offsets] = np.arange(len(offsets))
            return Encoding(_core.recode_ids(values, least, table), labels)
        if least > np.iinfo(np.int64).min:
            codes, distinct = _core.hash_ids(values)
            return Encoding(codes, pd.Index(distinct))
    codes, distinct = pd.factorize(values)
    return Encoding(codes, pd.Index(distinct))


def encode(column: pd.Series[Any]) -> Encoding:
    """Code a column. Every label is used, and only a categorical's are in a meaningful order."""
    import pandas as pd

    if isinstance(values := column.array, pd.Categorical):
        return Encoding(np.ascontiguousarray(values.codes), values.categories).without_unused()
    if column.dtype.kind in "iu" and (isinstance(column.dtype, np.dtype) or not column.hasnans):
        return encode_integers(column.to_numpy())
    codes, distinct = column.factorize()
    labels: Any = distinct
    if not libraries.is_arrow_dictionary(dtype := labels.dtype):
        return Encoding(codes, labels)
    labels = labels.astype(pd.ArrowDtype(dtype.pyarrow_dtype.value_type))
    return Encoding(codes, labels).without_unused()
