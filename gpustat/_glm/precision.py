"""The `dtype` argument of a model, and the warning that its precision is too low."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core

# float64, with metadata that marks it as the default. A device without float64 refuses an explicit
# dtype="double", but runs the default in single precision. The mark is on the dtype so that it
# reaches Dask's workers too.
_DEFAULT = np.dtype(np.float64, metadata={"is_default": True})

_NAME_BY_ITEMSIZE = {2: "half", 4: "single", 8: "double"}

# Limits on the core's bound for the error from rounding, in standard errors.
MAX_DEFAULT_ROUNDING = 0.01  # above this, sampling with the default dtype moves to double
_MAX_SILENT_ROUNDING = 0.1  # above this, the user is warned


def read(dtype: DTypeLike | None) -> np.dtype[Any]:
    """Check the `dtype` argument. Reading the result again returns it unchanged."""
    return _DEFAULT if dtype is None or is_default(dtype) else _core.storable_dtype(dtype)


def is_default(dtype: object) -> bool:
    """Return whether a dtype from `read` means that the user chose none."""
    return isinstance(dtype, np.dtype) and dtype.metadata == _DEFAULT.metadata


def name(dtype: np.dtype[Any]) -> str:
    """Return "half", "single" or "double"."""
    return _NAME_BY_ITEMSIZE[dtype.itemsize]


def rounding_warning(dtype: np.dtype[Any], rounding: float, subject: str) -> str | None:
    """Return the text of a warning if `rounding` matters. `subject` is "fit" or "posterior"."""
    if not rounding > _MAX_SILENT_ROUNDING:
        return None
    return (
        f"{name(dtype)} precision cannot resolve this {subject}: rounding may move the estimates "
        f"by about {float(f'{rounding:.1g}'):g} standard errors, as it can with huge counts or "
        "weights, little noise in y, or nearly collinear columns. Use dtype='double', or leave "
        "dtype out"
    )
