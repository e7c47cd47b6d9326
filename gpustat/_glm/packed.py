"""What fitting and sampling need of a model, whether its rows are local or on Dask workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import splitmix
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import FloatArray

if TYPE_CHECKING:
    from gpustat._core import GLMCore


class Draw(NamedTuple):
    """Random numbers from 0 to 1, raised to a power. Each depends only on its key and the seed."""

    seed: int
    power: int
    bits: int  # before the power, so that a square can be exact

    def weights(self, keys: NDArray[np.uint64]) -> FloatArray:
        """Hash the keys with SplitMix64."""
        mixed = splitmix.mix(keys + np.uint64(self.seed * splitmix.INCREMENT % 2**64))
        return ((mixed >> np.uint64(64 - self.bits)) / 2.0**self.bits) ** self.power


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
    # X'WX of the core's standardised columns, with a random weight for each of the clusters that
    # `_read_clusters` gave, or with None for each row.
    random_gram: Callable[[Any, Draw], FloatArray]
    # The meat of those clusters' sandwich at a parameter vector, or None if the core is to find it.
    cluster_meat: Callable[[Any, FloatArray], FloatArray | None]

    # Only checkpoints need these two, and each reads all the rows.
    fingerprint: Callable[[], Fingerprint]
    repack_as_version_1: Callable[[np.dtype[Any]], tuple[GLMCore, Fingerprint]]
