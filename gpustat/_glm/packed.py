"""What fitting and sampling need of a model, whether its rows are local or on Dask workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.predictor import Predictor

if TYPE_CHECKING:
    from gpustat._core import GLMCore


@dataclass(frozen=True)
class PackedModel:
    """A model's packed rows, with the facts needed to name and check its results."""

    predictor: Predictor
    core: GLMCore
    # With the default dtype on a device without float64, `core` is in double precision on the host,
    # and this is a copy in single precision on the device. Otherwise this is None.
    single_core: GLMCore | None
    dtype: np.dtype[Any]  # of X in `core`
    has_default_dtype: bool  # the user did not choose a dtype
    device_spec: str
    nobs: int
    fractional_row: str | None  # names the first row whose count is not a whole number

    # Only checkpoints need these two, and each reads all the rows.
    fingerprint: Callable[[], Fingerprint]
    repack_as_version_1: Callable[[np.dtype[Any]], tuple[GLMCore, Fingerprint]]
