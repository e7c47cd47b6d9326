"""Giving separated estimates their all but infinite errors under a robust covariance.

Separated rows are fitted exactly, so their scores vanish faster than their information. A sandwich
then gives an estimate that has run off a small error. So the directions in which a search ran off
are taken out of the sandwich, and each gets a huge column of its own in the covariance's root.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from gpustat import _core
from gpustat._glm.family import Family
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.types import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from gpustat._core import Estimate, Facts

# An estimate has run off if its model-based error has grown this many times during the search.
_MIN_GROWTH = 1e4
_MIN_MARKED_GROWTH = 5.0  # the same, if the search marked it
_MIN_ERROR = 100.0  # of such an estimate, as a multiple of it
_MAX_TRACE = 0.1  # that a direction leaves in a bounded estimate, as a fraction of its error
# A deviance below this fraction of the rows' information is what the separated rows have left.
_VANISHED_DEVIANCE = 1e-7

EXACT_FIT_TEXT = (
    "every row is separated or fitted exactly, so no residual is left to show how much the "
    "estimates vary. The standard errors, p-values and intervals are NaN"
)


def lacks_residuals(family: Family, options: FitOptions, estimate: Estimate, facts: Facts) -> bool:
    """Say whether a separated fit's errors would come from residuals that all tend to 0."""
    if not (estimate["has_run_off"] or counted_columns(estimate)):
        return False
    if not (options.is_robust or options.estimates_scale(family)):
        return False
    information = facts["start_weight"] * facts["active_rows"]
    return estimate["deviance"] < _VANISHED_DEVIANCE * information


def counted_columns(estimate: Estimate) -> list[int]:
    """List the columns of the covariance's root that belong to levels with no events."""
    if estimate["outcome"] != _core.SEPARATED:
        return []
    end = round(estimate["edf"])
    return list(range(end - estimate["unbounded_count"], end))


def _choose_pivots(scaled: FloatArray, is_marked: BoolArray) -> tuple[IntArray, FloatArray]:
    """Choose the parameters that, once held, leave the others bounded. Also give their root's axes.

    `scaled` is the covariance's root, in units of the errors at the start. A search that stops
    early, as in single precision, leaves less growth. So whatever it marked must be explained too.
    """
    from scipy import linalg

    rows = np.flatnonzero(is_marked | (np.hypot.reduce(scaled, axis=1) > _MIN_GROWTH))
    if not rows.size:
        return rows, np.empty((scaled.shape[1], 0))
    axes, triangle, order = linalg.qr(scaled[rows].T, mode="economic", pivoting=True)
    rows = rows[order]
    # Row k has what is left of each error when the first k are held.
    left = np.hypot.accumulate(np.abs(triangle[::-1]))[::-1]
    is_open = (left > _MIN_GROWTH) | (
        is_marked[rows] & (left > np.maximum(left[0] / 2, _MIN_MARKED_GROWTH))
    )
    count = np.count_nonzero(is_open.any(axis=1))
    return rows[:count], np.asarray(axes[:, :count], np.float64)


class Directions(NamedTuple):
    """The directions in which Newton's method ran off. Each moves only its own of the `pivots`."""

    pivots: IntArray
    vectors: FloatArray  # a column for each direction, with 1 at its pivot
    errors: FloatArray  # of the pivots

    @classmethod
    def none(cls, size: int) -> Self:
        """Give those of a search that did not run off."""
        return cls(np.empty(0, np.int64), np.empty((size, 0)), np.empty(0))

    @classmethod
    def find(cls, plain: Estimate, start: Estimate, nobs: float) -> Self:
        """Compare the model-based covariances at the end of a search and at its start."""
        from scipy import linalg

        counted = counted_columns(plain)
        root = np.delete(plain["root"], counted, axis=1)
        units = np.linalg.norm(np.delete(start["root"], counted_columns(start), axis=1), axis=1)
        is_known = (units > 0) & np.isfinite(root).all(axis=1)
        scaled = np.where(is_known[:, None], root, 0) / np.where(is_known, units, 1)[:, None]
        is_marked = plain["coef_status"] == _core.COEF_SEPARATED
        is_marked &= ~plain["root"][:, counted].any(axis=1)
        pivots, axes = _choose_pivots(scaled, is_marked)
        if not pivots.size:
            return cls.none(len(root))
        columns = root @ axes
        vectors = linalg.solve_triangular(
            columns[pivots], columns.T, trans="T", lower=True, check_finite=False
        ).T
        errors = np.abs(columns[pivots].diagonal())
        # Until the limit is reached, a bounded estimate keeps a trace of each direction.
        bounded_errors = np.minimum(np.linalg.norm(root - columns @ axes.T, axis=1), units)
        vectors[np.abs(vectors) * errors < _MAX_TRACE * bounded_errors[:, None]] = 0
        vectors[pivots] = np.eye(len(pivots))
        errors *= math.sqrt(plain["deviance"] / nobs)
        return cls(pivots, vectors, np.fmax(errors, _MIN_ERROR * np.abs(plain["params"][pivots])))

    def remove_from(self, root: FloatArray) -> FloatArray:
        """Hold the pivots in a sandwich's root. No bounded combination's error changes."""
        return root - self.vectors @ root[self.pivots] if self.pivots.size else root

    def set_apart(self, root: FloatArray) -> tuple[FloatArray, list[int]]:
        """Give each direction a column of its own in a sandwich's root, and list those columns."""
        whole = np.hstack([self.remove_from(root), self.vectors * self.errors])
        return whole, list(range(root.shape[1], whole.shape[1]))
