"""Recognising the frames and series of other libraries, through narwhals.

Nothing here imports pandas, Polars or Dask: an object can belong only to a library that the user
has already imported. narwhals itself is imported at the first object that is not one of Python's,
NumPy's or gpustat's own, so a fit of a plain matrix never waits for that import.
"""

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypeGuard

import numpy as np

from gpustat._core import Array

if TYPE_CHECKING:
    import narwhals as nw

Library = Literal["pandas", "polars", "dask_dataframe", "xarray"]

_PYTHON_TYPES = {type(None), bool, int, float, str, list, tuple, range, dict}
_ARRAY_TYPES = (np.ndarray, np.generic, np.dtype, Array)


def _is_plain(obj: object) -> bool:
    return type(obj) in _PYTHON_TYPES or isinstance(obj, _ARRAY_TYPES)


def _imported_module(library: Library) -> ModuleType | None:
    if library == "xarray":  # which narwhals does not cover
        return sys.modules.get(library)
    import narwhals as nw

    module: ModuleType | None = getattr(nw.dependencies, f"get_{library}")()
    return module


def is_instance(obj: object, library: Library, *type_names: str) -> bool:
    """Say whether `obj` has one of the named types of a library, such as pandas' ``Timestamp``."""
    if _is_plain(obj):
        return False
    module = _imported_module(library)
    # A type may be absent, if another thread is halfway through importing the module.
    return module is not None and isinstance(
        obj, tuple(getattr(module, name, ()) for name in type_names)
    )


def pandas_na() -> object:
    """Give pandas' ``NA``, or None if pandas has not been imported."""
    return getattr(_imported_module("pandas"), "NA", None)


def is_frame(obj: object) -> bool:
    """Say whether `obj` is a data frame whose columns are read by name: pandas' or Polars'."""
    return is_instance(obj, "pandas", "DataFrame") or is_instance(obj, "polars", "DataFrame")


def is_series(obj: object) -> bool:
    """Say whether `obj` is one column of a data frame, from Dask or any library of narwhals'."""
    if _is_plain(obj):
        return False
    import narwhals as nw

    return nw.dependencies.is_into_series(obj) or is_instance(obj, "dask_dataframe", "Series")


def polars_column(obj: object) -> "nw.Series[Any] | None":
    """Wrap a Polars series for narwhals, or give None for anything else."""
    if not is_instance(obj, "polars", "Series"):
        return None
    import narwhals as nw

    native: Any = obj
    column: nw.Series[Any] = nw.from_native(native, series_only=True)
    return column


def is_arrow_dictionary(dtype: object) -> TypeGuard[Any]:
    """Say whether a pandas dtype is Arrow's counterpart of a categorical."""
    return hasattr(getattr(dtype, "pyarrow_dtype", None), "index_type")


def is_categorical(obj: object) -> bool:
    """Say whether a column or an array has a categorical type."""
    dtype = getattr(obj, "dtype", None)
    if _is_plain(dtype):
        return False
    import narwhals as nw

    if (column := polars_column(obj)) is not None:
        dtype = column.dtype
    return isinstance(dtype, nw.Categorical | nw.Enum) or is_instance(
        dtype, "pandas", "CategoricalDtype"
    )
