"""A few sums that tell a model's data from other data, for checkpoints.

Each column is summed with four sets of weights that depend only on the row's number, and which are
part of the file format. A digest would be too strict: another machine may round a formula's
columns otherwise, and other partitions may centre them otherwise before they are stored.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gpustat._glm.data import SIDES
from gpustat._io.checkpoints import Near

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_CHUNK_NUMBERS = 1 << 22
_STORAGE_ERROR = 2e-7  # of an entry in single, as a share of its column's range
_SUMMING_ERROR = 1e-12  # as a share of the column's largest size


@dataclass(frozen=True)
class Sums:
    """Of some rows of a matrix, by column."""

    weighted: NDArray[np.float64]
    least: NDArray[np.float64]
    most: NDArray[np.float64]

    def near(self, rows: int) -> Near:
        """Give the sums, with how far rounding could move them."""
        size = np.maximum(np.abs(self.least), np.abs(self.most))
        error = _STORAGE_ERROR * self.most - _STORAGE_ERROR * self.least + _SUMMING_ERROR * size
        return Near(self.weighted, math.sqrt(rows) * error)


Fingerprint = dict[str, Sums]


def _weights(first: int, count: int) -> NDArray[np.float64]:
    """Give four rows in [-1, 1): the 16-bit parts of SplitMix64's outputs."""
    state = np.arange(first + 1, first + count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    weights: NDArray[np.float64] = state.astype("<u8").view("<i2").reshape(count, 4).T / 2.0**15
    return weights


def _add(one: Fingerprint, other: Fingerprint) -> Fingerprint:
    return {
        name: Sums(
            own.weighted + other[name].weighted,
            np.minimum(own.least, other[name].least),
            np.maximum(own.most, other[name].most),
        )
        for name, own in one.items()
    }


def joined(parts: Sequence[Fingerprint]) -> Fingerprint:
    """Give the fingerprint of all the parts' rows."""
    with np.errstate(all="ignore"):
        return reduce(_add, parts)


def of_rows(core: "GLMCore", rows: int, columns: int, first: int = 0) -> Fingerprint:
    """Read X, y and the sides of a model whose rows are numbered from `first`."""
    sides = {name: core.side(name) for name in ("y", *SIDES)}
    tables = {
        name: np.empty((rows, 0)) if own is None else own.reshape(rows, -1)
        for name, own in sides.items()
    }

    def of_chunk(start: int, count: int) -> Fingerprint:
        weights = _weights(first + start, count)
        chunks = {name: own[start : start + count] for name, own in tables.items()}
        chunks["X"] = core.columns(start, start + count)
        # A row that does not count may hold anything, and NaN would make every sum agree.
        chunks = {name: np.where(np.isfinite(own), own, 0) for name, own in chunks.items()}
        with np.errstate(all="ignore"):
            return {
                name: Sums(weights @ own, own.min(axis=0), own.max(axis=0))
                for name, own in chunks.items()
            }

    step = _CHUNK_NUMBERS // (columns + 4)
    return joined([of_chunk(start, min(step, rows - start)) for start in range(0, rows, step)])
