"""Running the core's path, and the numbers that it produces, without labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpustat import _core
from gpustat._base.warnings import ConvergenceWarning, warn
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.types import BoolArray, FloatArray

if TYPE_CHECKING:
    from gpustat._core import GLMCore, PenaltyPath

_EMPTY_FOLD = 1e-13  # a fold's weight is a difference of totals, so this share of them is rounding


@dataclass(frozen=True)
class Search:
    """The penalties to fit, and how closely."""

    penalties: int | FloatArray  # the size of the grid, or decreasing values
    min_ratio: float
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Scores:
    """The held-out deviance at each penalty, for a unit of weight. The fields are keys in files."""

    mean: FloatArray
    se: FloatArray  # from the spread between the folds
    is_converged: BoolArray  # without each of the folds
    fold_count: int
    seed: int | None  # of random folds
    # Penalties by folds. A small fold's would reveal its rows, so a file does not hold them.
    by_fold: FloatArray | None = None

    @classmethod
    def of(cls, found: PenaltyPath, seed: int | None) -> Self:
        """Average the folds' deviances, as cv.glmnet does."""
        is_scored = found["fold_weights"] > _EMPTY_FOLD * found["fold_weights"].sum()
        if is_scored.sum() < 2:
            raise ValueError(
                "fewer than 2 folds have rows to score; give rare levels a penalty weight above 0"
            )
        by_fold = found["held_out_deviance"].T / np.where(is_scored, found["fold_weights"], np.nan)
        scored, weights = by_fold[:, is_scored], found["fold_weights"][is_scored]
        mean = np.average(scored, axis=1, weights=weights)
        with np.errstate(invalid="ignore", over="ignore"):  # a deviance may be infinite
            variance = np.average((scored - mean[:, None]) ** 2, axis=1, weights=weights)
        se, is_converged = np.sqrt(variance / (len(weights) - 1)), found["is_converged"][1:]
        return cls(mean, se, np.all(is_converged, axis=0), len(is_scored), seed, by_fold)


@dataclass(frozen=True)
class PathEstimates:
    """The results for each penalty. The fields are keys in saved files."""

    penalties: FloatArray
    params: FloatArray  # penalties by parameters; a sigma or a gamma's shape is not estimated
    deviance: FloatArray
    is_converged: BoolArray
    nobs: float
    scores: Scores | None

    def to_saved(self) -> dict[str, Any]:
        """Return the values that a saved file holds."""
        return vars(self) | {"scores": self.scores and vars(self.scores) | {"by_fold": None}}

    @classmethod
    def from_saved(cls, content: dict[str, Any], parameter_count: int) -> Self:
        """Undo `to_saved`, and refuse arrays that do not belong together."""
        scores = Scores(**content["scores"]) if content["scores"] else None
        path = replace(cls(**content), scores=scores)
        vectors = [path.penalties, path.deviance, path.is_converged]
        vectors += [scores.mean, scores.se, scores.is_converged] if scores else []
        count = max(len(path.penalties), 1)
        if path.params.shape != (count, parameter_count) or {v.shape for v in vectors} != {
            (count,)
        }:
            raise ValueError("the path's arrays differ in size")
        return path

    @property
    def all_converged(self) -> BoolArray:
        """Mark the penalties whose fits converged, with all the rows and without each fold."""
        return self.is_converged & (self.scores.is_converged if self.scores else True)

    @property
    def choices(self) -> tuple[int, int] | None:
        """The positions of the best penalty, and of the largest within a standard error of it.

        None if no penalty has a finite held-out deviance.
        """
        if not (scores := self.scores) or not np.isfinite(scores.mean).any():
            return None
        best = int(np.nanargmin(scores.mean))
        return best, int(np.argmax(scores.mean <= scores.mean[best] + scores.se[best]))

    def problems(self) -> list[str]:
        """Write the warnings."""
        texts, count = [], len(self.penalties)
        if (failed := np.flatnonzero(~self.all_converged)).size:
            where = " in some folds" * bool(self.is_converged.all())
            texts.append(
                f"the fit did not converge{where} at {len(failed)} of the {count} penalties, of "
                f"which the largest is {self.penalties[failed[0]]:.3g}; see is_converged. Raise "
                "max_iter or min_ratio, and penalise any columns that separate the outcomes"
            )
        if self.scores and (unscored := np.count_nonzero(~np.isfinite(self.scores.mean))):
            texts.append(
                f"at {unscored} of the {count} penalties, some held-out row has an impossible mean "
                "and so an infinite deviance, and they cannot be chosen. Look for rows far outside "
                "the others, or use the family's default link"
            )
        return texts


def estimate(
    core: GLMCore, options: FitOptions, search: Search, fold_count: int, seed: int | None
) -> PathEstimates:
    """Fit the path of all the rows and of each fold's training rows, and warn of any problems."""
    found = _core.fit_path(
        core,
        search.penalties,
        min_ratio=search.min_ratio,
        l1_ratio=options.l1_ratio,
        standardize=options.standardize,
        penalty_weights=options.penalty_weights,
        folds=fold_count,
        tol=search.tol,
        max_iter=search.max_iter,
    )
    estimates = PathEstimates(
        found["penalties"],
        found["params"],
        found["deviance"],
        found["is_converged"][0],
        core.facts()["observations"],
        Scores.of(found, seed) if fold_count else None,
    )
    for text in estimates.problems():
        warn(text, ConvergenceWarning)
    return estimates
