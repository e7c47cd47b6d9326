"""The thresholds below which a singular value, or a diagonal entry of QR's R, counts as 0."""

from __future__ import annotations

import math
import sys

import numpy as np

from gpustat import _core
from gpustat._core import Array
from gpustat._input import arguments
from gpustat._linalg.operands import (
    working_type,
)


def epsilon(a: Array) -> float:
    """Return the machine epsilon of the type in which `a` is factored."""
    return float(np.finfo(working_type(a)).eps)


def singular_value_cutoff(a: Array, requested: float | None, name: str) -> float:
    """Return the cutoff for singular values computed in float64, as a fraction of the largest."""
    if requested is None:
        return max(a.shape[-2:], default=0) * sys.float_info.epsilon
    fraction = arguments.number(requested, name, below=1)
    return sys.float_info.epsilon if fraction < 0 else fraction  # as in NumPy


def pivot_cutoff(a: Array) -> float:
    """Return the cutoff for the diagonal of a pivoted R, as a fraction of its first entry."""
    longer_side = max(a.shape[-2:])
    # In single precision, longer_side * epsilon would drop independent columns of a tall matrix.
    return (longer_side if working_type(a) == np.float64 else 4 + math.sqrt(longer_side)) * epsilon(
        a
    )


def are_above(magnitudes: Array, cutoff: float) -> Array:
    """Test which magnitudes exceed `cutoff` times the first. They decrease along the last axis.

    The threshold is computed in at least single precision, since it could underflow in half.
    """
    return magnitudes > _core.multiply(magnitudes[..., :1], cutoff, dtype=working_type(magnitudes))
