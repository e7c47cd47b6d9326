"""The values of a variable that is just a column, read with no copy and no evaluator."""

from typing import Any

import numpy as np
import pandas as pd

from gpustat._formula import kinds
from gpustat._formula.kinds import Column, Kind
from gpustat._formula.values import Values
from gpustat._input import arrays, codes, sparse

_KIND_OF_NUMBERS = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}


def kind_of(column: Column) -> Kind | None:
    """Give the kind, less any categories, of a column that needs no conversion. Else give None."""
    dtype: Any = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in _KIND_OF_NUMBERS:
        if not dtype.isnative or dtype.itemsize > 8:
            return None
    elif sparse.is_sparse_column(column):
        dtype = dtype.subtype
    else:
        name = kinds.kind_name(column)
        is_coded = isinstance(dtype, pd.CategoricalDtype) and name in ("integer", "boolean")
        return Kind(name) if name == "text" or is_coded else None
    is_narrow = dtype.kind == "f" and dtype.itemsize < 8
    return Kind(_KIND_OF_NUMBERS[dtype.kind], dtype.name if is_narrow else None)


def holds_numbers(column: Column) -> bool:
    """Say whether a column that `kind_of` accepts holds quantities, and not labels."""
    return column.dtype.kind in _KIND_OF_NUMBERS


def has_nan(column: Column) -> bool:
    """Say whether a column for which `holds_numbers` is true has a NaN."""
    stored: Any = column.array
    return arrays.has_nan(stored.sp_values if sparse.is_sparse_column(column) else column.values)


def numbers(column: Column, finds_missing: bool) -> Values:
    """Give a numeric variable's values. Without `finds_missing`, no row is marked as missing."""
    if finds_missing and has_nan(column):
        return Values([column], column.isna().to_numpy(bool))
    return Values([column], arrays.no_rows(len(column)))


def labels(column: Column) -> Values:
    """Give a categorical variable's values."""
    encoding = codes.encode(column)
    is_missing = encoding.codes < 0 if encoding.has_missing() else arrays.no_rows(len(column))
    return Values([column], is_missing, None, True, True, encoding=encoding)
