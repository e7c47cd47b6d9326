"""Simulating a mixed fit's outcomes, with new group effects or with the fitted ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import outcomes, splitmix
from gpustat._glm.predictor import PredictionData
from gpustat._glm.types import FloatArray, Index
from gpustat._glmm import row_effects
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.row_effects import RowEffects
from gpustat._input.codes import encode_integers

_MAX_TEMPORARY_ELEMENTS = 1 << 21  # unless one draw is larger
_IMPOSSIBLE_MEAN = "this link allows that for a large group effect, or far outside the data"

_Keys = NDArray[np.uint64]


def _hash_texts(texts: Sequence[str]) -> _Keys:
    import pandas as pd

    return np.asarray(pd.util.hash_array(np.array(texts, object), categorize=False))


def _hash_labels(labels: Index) -> _Keys:
    """Give each label a key that depends on its value alone, and not on the column's type."""

    def text(part: object) -> str:
        return str(int(part) if isinstance(part, float) and part.is_integer() else part)

    keys = np.zeros(len(labels), np.uint64)
    for k in range(labels.nlevels):
        parts = labels.get_level_values(k).tolist()
        keys = splitmix.output(keys) ^ _hash_texts([text(part) for part in parts])
    return keys


class _GroupDraws:
    """Draws one group's effects for the levels that some rows have.

    Each level has its own stream of random numbers, which depends only on the seed, the group and
    the level. So a level gets the same effects whichever rows are simulated with it, in any order.
    A row with no level counts as a level of its own.
    """

    def __init__(self, effects: RowEffects, keeps_fitted: bool, seed: int) -> None:
        rows = effects.rows
        first_missing = rows.level_count + len(rows.new_levels)
        codes = np.where(rows.is_missing, first_missing + np.arange(len(rows.codes)), rows.codes)
        slots, labels = encode_integers(codes)
        self._codes = codes = labels.to_numpy(np.int64)  # of the slots
        self.terms = [(len(codes), None, slots, column) for column in rows.columns]
        keys, is_new = (
            codes.astype(np.uint64),
            (codes >= rows.level_count) & (codes < first_missing),
        )
        keys[is_new] = _hash_labels(rows.new_levels[codes[is_new] - rows.level_count])
        stream = splitmix.output(np.array([seed], np.uint64)) ^ _hash_texts([effects.group.name])
        self._is_drawn = codes >= rows.level_count * keeps_fitted
        self._states = splitmix.output(stream + np.uint64(splitmix.INCREMENT) * keys)[
            self._is_drawn
        ]
        self._root, self._fitted = effects.population_root(), effects.estimate["effects"]

    def slots(self, draws: range) -> FloatArray:
        """Give the effects, with a row for each slot of `terms` and a column for each draw."""
        from scipy import special

        width, is_drawn = len(self._root), self._is_drawn
        counters = np.arange(draws.start * width, draws.stop * width, dtype=np.uint64)
        counters = counters.reshape(len(draws), width).T[:, None]
        bits = splitmix.output(self._states[:, None] + np.uint64(splitmix.INCREMENT) * counters)
        normals = special.ndtri(((bits >> np.uint64(12)) + 0.5) / 2**52)
        effects = np.empty((width, len(is_drawn), len(draws)))
        effects[:, is_drawn] = np.einsum("cv,vld->cld", self._root, normals)
        effects[:, ~is_drawn] = self._fitted[self._codes[~is_drawn]].T[..., None]
        return effects.reshape(-1, len(draws))


def simulate(
    fit: FittedMixedModel,
    data: PredictionData,
    effects: Sequence[RowEffects],
    keeps_fitted: Sequence[bool],
    draws: int,
    seed: int,
    allows_nan: bool,
) -> NDArray[Any]:
    """Draw outcomes, of shape (draws, rows). `effects` and `keeps_fitted` cover every group."""
    family, params, count = fit.family, fit.result.params[None], data.rows.count
    groups = [_GroupDraws(*pair, seed) for pair in zip(effects, keeps_fitted, strict=True)]
    terms = [term for group in groups for term in group.terms]
    fixed = fit.predictor.predict(data, params, "linear")
    draw = outcomes.simulate_or_nan if allows_nan else outcomes.simulate
    rng, results = np.random.default_rng(seed), None
    size = max(count * max(len(family.classes), 1), sum(term[0] for term in terms), 1)
    step = max(_MAX_TEMPORARY_ELEMENTS // size, 1)
    for start in range(0, draws, step):
        some = range(start, min(start + step, draws))
        eta = fixed + row_effects.multiply(terms, [group.slots(some) for group in groups], count)
        repeated = np.broadcast_to(params, (len(some), params.size))
        means = family.means(eta[..., None], repeated)
        values = draw(family, means, repeated, data.row_data, rng, _IMPOSSIBLE_MEAN)
        if results is None:
            results = np.empty((draws, count), values.dtype)
        results[some.start : some.stop] = values
    assert results is not None  # there is always a draw
    return results
