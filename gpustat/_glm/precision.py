"""A model's precision, and what is said when it is too low."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core

# Double, with a mark that nobody asked for it. A device without float64 then takes a copy in
# single, where it would otherwise refuse. The mark travels to Dask's workers with the type.
_DEFAULT = np.dtype(np.float64, metadata={"is_default": True})

_NAMES = {2: "half", 4: "single", 8: "double"}

# The core's bounds on the error from rounding, in standard errors: the most that a default model
# may have, and the most that passes without a warning where single or half was asked for.
MAX_DEFAULT_ROUNDING = 0.01
_MAX_SILENT_ROUNDING = 0.1


def read(dtype: DTypeLike | None) -> np.dtype[Any]:
    """Check the `dtype` argument, or pass on what this has already given."""
    return _DEFAULT if dtype is None or is_default(dtype) else _core.storable_dtype(dtype)


def is_default(dtype: object) -> bool:
    """Say whether a type from `read` stands for no argument."""
    return isinstance(dtype, np.dtype) and dtype.metadata == _DEFAULT.metadata


def name(dtype: np.dtype[Any]) -> str:
    """Give the word for a floating type."""
    return _NAMES[dtype.itemsize]


def complaint(dtype: np.dtype[Any], rounding: float, what: str) -> str | None:
    """Give the text of a warning, if rounding matters to a fit or a posterior."""
    if not rounding > _MAX_SILENT_ROUNDING:
        return None
    return (
        f"{name(dtype)} precision cannot resolve this {what}: rounding may move the estimates by "
        f"about {float(f'{rounding:.1g}'):g} standard errors, as it can with huge counts or "
        "weights, little noise in y, or nearly collinear columns. Use dtype='double', or leave "
        "dtype out"
    )
