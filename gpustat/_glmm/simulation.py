"""Drawing the effects of levels, and simulating a mixed fit's outcomes with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import draw_predictions, outcomes, splitmix
from gpustat._glm.predictor import PredictionData
from gpustat._glm.types import FloatArray, Index, IntArray
from gpustat._glmm import row_effects
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.groups import GroupRows
from gpustat._glmm.row_effects import RowEffects
from gpustat._input.codes import encode_integers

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


class LevelSlots:
    """The levels of one group that some rows have, each with a slot in `terms`.

    With `keeps_known`, the model's own levels take effects from the caller. The *others* are drawn.

    Each level has its own stream of random numbers, which depends only on the seed, the group and
    the level. So a level gets the same effects whichever rows are simulated with it, in any order.
    A row with no level counts as a level of its own.
    """

    def __init__(self, name: str, rows: GroupRows, keeps_known: bool, seed: int) -> None:
        first_missing = rows.level_count + len(rows.new_levels)
        codes = np.where(rows.is_missing, first_missing + np.arange(len(rows.codes)), rows.codes)
        slots, labels = encode_integers(codes)
        codes = labels.to_numpy(np.int64)  # of the slots
        self.terms = [(len(codes), None, slots, column) for column in rows.columns]
        keys, is_new = (
            codes.astype(np.uint64),
            (codes >= rows.level_count) & (codes < first_missing),
        )
        keys[is_new] = _hash_labels(rows.new_levels[codes[is_new] - rows.level_count])
        stream = splitmix.output(np.array([seed], np.uint64)) ^ _hash_texts([name])
        self._is_other = is_other = codes >= rows.level_count * keeps_known
        self._states = splitmix.output(stream + np.uint64(splitmix.INCREMENT) * keys[is_other])
        self.known, self.has_others = codes[~is_other], bool(is_other.any())

    def draw_others(self, numbers: IntArray, roots: FloatArray) -> FloatArray:
        """Draw effects of shape (columns, other levels, draws), for the draws with these `numbers`.

        `roots` has a square root of the covariance for each draw.
        """
        from scipy import special

        width = len(self.terms)
        counters = (numbers * width + np.arange(width)[:, None, None]).astype(np.uint64)
        bits = splitmix.output(self._states[:, None] + np.uint64(splitmix.INCREMENT) * counters)
        normals = special.ndtri(((bits >> np.uint64(12)) + 0.5) / 2**52)
        return np.asarray(np.einsum("dcv,vld->cld", roots, normals))

    def fill(self, known: FloatArray, others: FloatArray | float) -> FloatArray:
        """Give the effects, with a row for each slot of `terms` and a column for each draw.

        `known` has the shape (draws, known levels, columns).
        """
        effects = np.empty((len(self.terms), len(self._is_other), len(known)))
        effects[:, self._is_other], effects[:, ~self._is_other] = others, known.T
        return effects.reshape(-1, len(known))


def _slots(
    effects: RowEffects, levels: LevelSlots, root: FloatArray, draws: IntArray
) -> FloatArray:
    fitted = effects.estimate["effects"][levels.known]
    others = levels.draw_others(draws, np.broadcast_to(root, (len(draws), *root.shape)))
    return levels.fill(np.broadcast_to(fitted, (len(draws), *fitted.shape)), others)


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
    groups = [
        (part, LevelSlots(part.group.name, part.rows, keeps, seed), part.population_root())
        for part, keeps in zip(effects, keeps_fitted, strict=True)
    ]
    terms = [term for _, levels, _ in groups for term in levels.terms]
    fixed, rng = fit.predictor.predict(data, params, "linear"), np.random.default_rng(seed)
    draw = outcomes.simulate_or_nan if allows_nan else outcomes.simulate

    def compute(some: slice) -> NDArray[Any]:
        numbers = np.arange(some.start, some.stop)
        slots = [_slots(*group, numbers) for group in groups]
        eta = fixed + row_effects.multiply(terms, slots, count)
        repeated = np.broadcast_to(params, (len(numbers), params.size))
        means = family.means(eta[..., None], repeated)
        return draw(family, means, repeated, data.row_data, rng, outcomes.LARGE_EFFECT)

    width = max(count * max(len(family.classes), 1), sum(term[0] for term in terms))
    return draw_predictions.by_draws(draws, width, compute)
