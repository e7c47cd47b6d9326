"""The square matrices that the robust errors of a wide distributed model need.

Each shard centres and scales its columns in its own way, which its core's `standardization` gives.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpustat import _core
from gpustat._distributed.shard import Shard
from gpustat._glm.types import FloatArray, IntArray
from gpustat._input import arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def conversion(source: FloatArray, target: FloatArray, size: int, blocks: int = 1) -> csr_array:
    """Return the matrix that takes sums over rows from one standardization to another.

    It multiplies from the right. Of its `size` rows, the first `blocks` blocks are for a constant
    and the columns of X, and the rest stay as they are.
    """
    from scipy import sparse

    scales, dim = target[2::2], len(target) // 2 + 1
    block = sparse.lil_array(sparse.diags_array(np.r_[1.0, source[2::2] / scales]))
    block[0, 1:] = source[1::2] / scales - target[1::2] / scales
    others = [sparse.eye_array(size - blocks * dim)] * (size > blocks * dim)
    return sparse.csr_array(sparse.block_diag([block] * blocks + others))


def convert(matrix: FloatArray, by: csr_array) -> FloatArray:
    """Convert both axes of a symmetric matrix of sums with a `conversion`."""
    return np.ascontiguousarray(by.T @ (by.T @ matrix).T)


def gram(shard: Shard, target: FloatArray, weights: FloatArray) -> FloatArray:
    """Return a shard's X'WX in the `target` standardization."""
    core = shard.model._core
    matrix = _core.weighted_gram(core, weights)
    return convert(matrix, conversion(core.standardization(), target, len(matrix)))


def cluster_scores(
    params: FloatArray, target: FloatArray, shard: Shard, codes: IntArray
) -> csr_array:
    """Return the scores of a shard's clusters, as the rows of a sparse matrix."""
    from scipy import sparse

    core, predictor = shard.model._core, shard.model._predictor
    source, blocks = core.standardization(), predictor.family.predictors
    size = len(params) + blocks * (not predictor.intercept)
    entries = _core.cluster_entries(core, arrays.contiguous(params), codes)
    scores = sparse.csr_array(entries, (len(entries[2]) - 1, size))
    converted: csr_array = scores @ (
        conversion(source, target, size, blocks) * (source[0] / target[0])
    )
    return converted
