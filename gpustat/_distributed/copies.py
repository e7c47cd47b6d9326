"""Asking the shards' other copies of their rows, which a model joins as it does their own."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._distributed.shard import Shard
from gpustat._distributed.shards import Shards
from gpustat._input import arrays

Pick = Callable[[Shard], "_core.GLMCore"]

_version_1_cores = weakref.WeakKeyDictionary[Shard, dict[np.dtype[Any], "_core.GLMCore"]]()


def has_single(shard: Shard) -> bool:
    """Say whether a shard keeps a copy in single on a device without float64."""
    return shard.rows._single_core is not None


def single(shard: Shard) -> "_core.GLMCore":
    """Pick that copy, or the shard's only one."""
    return shard.rows._single_core or shard.rows._core


def version_1(dtype: np.dtype[Any], shard: Shard) -> "_core.GLMCore":
    """Pick the rows as a checkpoint of format version 1 needs them. They last as the shard does."""
    cores = _version_1_cores.setdefault(shard, {})
    if dtype not in cores:
        cores[dtype] = shard.rows._version_1_core(dtype)
    return cores[dtype]


def sketch(pick: Pick, shard: Shard) -> NDArray[np.float64]:
    """Give a copy's summary, from which the whole is joined."""
    return pick(shard).sketch()


def _answer(pick: Pick, question: NDArray[np.float64], shard: Shard) -> NDArray[np.float64]:
    return pick(shard).answer(arrays.packed(question))


def ask(shards: Shards, pick: Pick, question: NDArray[np.float64], size: int) -> list[Any]:
    """Put a question of the core's to each shard's copy."""
    return shards.each(partial(_answer, pick, question))
