"""Results for each draw and each row, computed a few draws at a time so that temporaries are small.

A result has a first axis of draws, one chain after another, and then an axis of rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gpustat._base.warnings import warn
from gpustat._glm import outcomes
from gpustat._glm.family import Family
from gpustat._glm.predictor import PredictionData, Predictor
from gpustat._glm.types import FloatArray, IntArray

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_MAX_TEMPORARY_ELEMENTS = 1 << 21  # unless one draw is larger
_MAX_HELD_PREDICTORS = 1 << 24  # by `each_draw`, which reads X again for each such batch


class GroupEffects(Protocol):
    """The part of some rows' linear predictors that comes from the random effects of each draw."""

    width: int  # about how many numbers `totals` allocates for each draw
    has_drawn_levels: bool  # whether some levels are new, and their effects drawn

    def totals(self, draws: slice) -> FloatArray:
        """Give each row's sum of effects, for a range of the draws."""


def by_draws(
    count: int,
    width: int,
    compute: Callable[[slice], NDArray[Any]],
    spare: FloatArray | None = None,
) -> NDArray[Any]:
    """Stack what `compute` gives for ranges of `count` draws. It allocates `width` numbers a draw.

    If the results fit in `spare`, they overwrite it. `compute` may then read only its own range.
    """
    step, results = max(_MAX_TEMPORARY_ELEMENTS // max(width, 1), 1), None
    for start in range(0, count, step):
        values = compute(some := slice(start, min(start + step, count)))
        if results is None:
            shape, is_number = (count, *values.shape[1:]), values.dtype in (np.float64, np.int64)
            if spare is not None and spare.shape == shape and is_number:
                results = spare.view(values.dtype)
            else:
                results = np.empty(shape, values.dtype)
        results[some] = values
    assert results is not None  # there is always a draw
    return results


def numbers_per_row(family: Family, which: str) -> int:
    """Count the numbers that a prediction holds at once, for one draw and one row."""
    if which == "linear" or not family.has_classes:
        return family.predictors
    return family.predictors + (len(family.classes) if which == "mean" else 1)


@dataclass(frozen=True)
class DrawPredictions:
    """Predicts for some rows, from each row of `params` and the `effects` of the same draw."""

    predictor: Predictor
    data: PredictionData
    params: FloatArray
    effects: GroupEffects | None = None
    # Whether a few draws are expected to be extreme, as a prior's or a new level's are. A mean that
    # is too large to simulate from is then capped, and is otherwise an error.
    has_long_tails: bool = False

    def _from_eta(self, finish: Callable[[FloatArray, FloatArray], NDArray[Any]]) -> NDArray[Any]:
        """Apply ``finish(eta, params)``, where eta has a last axis of linear predictors."""
        family, effects, rows = self.predictor.family, self.effects, self.data.rows.count
        fixed = self.predictor.predict(self.data, self.params, "linear")

        def compute(some: slice) -> NDArray[Any]:
            eta = fixed[some]
            if effects:
                eta += effects.totals(some)
            return finish(eta.reshape(len(eta), rows, family.predictors), self.params[some])

        width = max(rows * len(family.classes), rows, effects.width if effects else 0)
        return by_draws(len(self.params), width, compute, fixed)

    def predict(self, which: str) -> FloatArray:
        """Give the linear predictors or the means."""
        if not self.effects:
            return self.predictor.predict(self.data, self.params, which)
        return self._from_eta(lambda eta, params: self.predictor.from_eta(eta, params, which))

    def each_draw(self) -> Iterator[tuple[FloatArray, FloatArray]]:
        """Yield each draw's linear predictors, of shape (rows, predictors), and its parameters."""
        shape, effects = (self.data.rows.count, self.predictor.family.predictors), self.effects
        step = max(
            _MAX_HELD_PREDICTORS // max(shape[0] * shape[1], effects.width if effects else 1), 1
        )
        for start in range(0, len(self.params), step):
            params = self.params[start : start + step]
            eta = self.predictor.predict(self.data, params, "linear")
            if effects:
                eta += effects.totals(slice(start, start + len(params)))
            yield from zip(eta.reshape(len(params), *shape), params, strict=True)

    def simulate(
        self, seed: int, allows_nan: bool = False, rows: slice | IntArray = slice(None)
    ) -> NDArray[Any]:
        """Draw an outcome for each of the `rows`. With `allows_nan`, a NaN mean gives NaN."""
        family, rng = self.predictor.family, np.random.default_rng(seed)
        draw = outcomes.simulate_or_nan if allows_nan else outcomes.simulate
        row_data = {name: values[rows] for name, values in self.data.row_data.items()}
        cause = outcomes.LARGE_EFFECT if self.effects else outcomes.FAR_ROW
        cause, capped = outcomes.WIDE_PRIOR if self.has_long_tails else cause, []

        def finish(eta: FloatArray, params: FloatArray) -> NDArray[Any]:
            means = family.means(eta[:, rows], params)
            if self.has_long_tails and family.mean_bounds == (0, np.inf):
                capped.append(np.count_nonzero(means > outcomes.MAX_POSITIVE_MEAN))
                means = np.minimum(means, outcomes.MAX_POSITIVE_MEAN)
            return draw(family, means, params, row_data, rng, cause)

        values = self._from_eta(finish)
        if any(capped):
            text = (
                f"{sum(capped):,} of {values.size:,} simulated outcomes had a mean above "
                f"{outcomes.MAX_POSITIVE_MEAN:g}, and were drawn with that mean instead; {cause}, "
                "so compare quantiles and not averages, or use tighter priors"
            )
            warn(text, RuntimeWarning)
        return values

    def with_numbered_classes(self) -> Self:
        """Make `simulate` give the classes' positions, and not their labels."""
        family = self.predictor.family
        family = replace(family, classes=tuple(range(len(family.classes))))
        return replace(self, predictor=replace(self.predictor, family=family))

    def log_likelihoods(self, core: GLMCore, rows: slice | IntArray) -> FloatArray:
        """Give the log-likelihoods of some `rows`, if the data are the training rows in `core`."""
        effects, offset = self.effects, self.data.row_data.get("offset", 0.0)

        def compute(some: slice) -> FloatArray:
            if not effects:
                return core.rows("likelihood", self.params[some], None)[:, rows]
            pairs = zip(self.params[some], effects.totals(some) + offset, strict=True)
            return np.stack([core.rows("likelihood", *pair)[rows] for pair in pairs])

        width = max(self.data.rows.count, effects.width if effects else 0)
        return by_draws(len(self.params), width, compute)
