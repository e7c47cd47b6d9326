"""Finding the combinations of the columns that vary within one cluster alone.

An example is the treatment in a study with one treated firm. As robust.py explains, its robust
error is far too small. That error is not 0 if there are effects of years too, since those spread
the column over the other firms. So the sandwich does not show the problem, and X must.
"""

from __future__ import annotations

import numpy as np

from gpustat._glm import null_space
from gpustat._glm.absorbed.groups import SET_ASIDE, Groups
from gpustat._glm.absorbed.levels import Codes
from gpustat._glm.packed import PackedModel
from gpustat._glm.robust import MIN_NULL_FRACTION
from gpustat._glm.types import BoolArray, FloatArray

_SAMPLE_BLOCKS = 8
_MIN_BLOCK_ROWS = 64
_MIN_VARIANCE = 1e-6  # of a combination of standardised columns that surely varies


def _has_full_rank(x: FloatArray) -> bool:
    """Say whether every combination of some standardised columns varies."""
    if len(x) <= x.shape[1]:
        return False
    centred = x - x.mean(axis=0)
    return bool(np.linalg.eigvalsh(centred.T @ centred)[0] > _MIN_VARIANCE * len(x))


def _is_ruled_out(
    model: PackedModel, groups: Groups, is_kept: BoolArray, codes: Codes | None
) -> bool:
    """Say whether a sample of rows shows that there is no such combination, which saves passes.

    It would be constant in the even clusters, or else in the odd ones.
    """
    length = min(_MIN_BLOCK_ROWS + len(is_kept) // 2, model.nobs)
    starts = np.linspace(0, model.nobs - length, _SAMPLE_BLOCKS).astype(np.int64).tolist()
    rows = np.add.outer(starts, np.arange(length)).ravel()
    x = np.vstack([model.core.columns(start, start + length) for start in starts])
    x = x[:, is_kept] / model.core.standardization()[2::2][is_kept]
    parities, is_active = (
        (rows if codes is None else codes[rows]) % 2,
        groups.roles[rows] < SET_ASIDE,
    )
    return all(_has_full_rank(x[is_active & (parities == parity)]) for parity in (0, 1))


def find(
    model: PackedModel, groups: Groups, is_aliased: BoolArray, codes: Codes | None
) -> FloatArray:
    """Give columns that span those combinations, with a row for each parameter.

    `codes` numbers the clusters. If it is None, each row is one.
    """
    is_kept = ~is_aliased[: len(model.predictor.columns)]
    if not is_kept.any() or _is_ruled_out(model, groups, is_kept, codes):
        return np.empty((len(is_aliased), 0))
    numbers = None if codes is None else codes.astype(np.int64)
    basis, fractions = null_space.find(model, np.r_[True, is_kept], numbers)
    null = np.zeros((len(is_aliased), basis.shape[1]))
    null[np.flatnonzero(is_kept)] = np.where(fractions[:, None] < MIN_NULL_FRACTION, 0, basis)[1:]
    return null
