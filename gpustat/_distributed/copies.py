"""Reaching the extra copies that a shard may keep of its rows.

One copy is in single precision, for a device without float64. Another is packed as format version 1
did, to finish an old checkpoint. Each kind of copy gets its own joined core on the client.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._distributed.shard import Shard
from gpustat._distributed.shards import Shards
from gpustat._glm.types import FloatArray
from gpustat._input import arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore

SelectCore = Callable[[Shard], "GLMCore"]  # returns one of a shard's copies

_version_1_cores = weakref.WeakKeyDictionary[Shard, dict[np.dtype[Any], "GLMCore"]]()


def has_single_core(shard: Shard) -> bool:
    """Return whether a shard keeps a copy in single precision."""
    return shard.model._single_core is not None


def single_core(shard: Shard) -> GLMCore:
    """Return the copy in single precision, or else the shard's only core."""
    return shard.model._single_core or shard.model._core


def version_1_core(dtype: np.dtype[Any], shard: Shard) -> GLMCore:
    """Return the copy for a checkpoint of version 1. It is kept for as long as the shard is."""
    cores = _version_1_cores.setdefault(shard, {})
    if dtype not in cores:
        cores[dtype] = shard.model._version_1_core(dtype)
    return cores[dtype]


def summarise(select: SelectCore, shard: Shard) -> FloatArray:
    """Return the summary of one shard's copy."""
    return select(shard).shard_summary()


def _answer(select: SelectCore, message: FloatArray, shard: Shard) -> FloatArray:
    return select(shard).answer(arrays.contiguous(message))


def send(
    shards: Shards, select: SelectCore, message: FloatArray, answer_size: int
) -> list[FloatArray]:
    """Send the joined core's message to each shard's copy, and return the answers in order."""
    return shards.each(partial(_answer, select, message))
