"""Observed against predicted outcomes, in the order of the predictions: bins, Gini and AUC."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from gpustat import _core
from gpustat._glm import storage
from gpustat._glm.checks import quantiles
from gpustat._glm.checks.predicted import Predicted
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.rows import Rows
from gpustat._glm.types import FloatArray, IntArray
from gpustat._input import arrays

if TYPE_CHECKING:
    import pandas as pd

_TIE = 1e-11  # predictions this close, relatively, differ only by rounding
_Z = 1.959963984540054  # of a 95% interval
_MIN_PROBABILITY = 1e-15  # keeps a logit finite
_POOLED_ROWS = 30  # a bin of this many rows takes half of its variance from the other bins


class Cells(NamedTuple):
    """Sums over sets of rows. A row's exposure is its size times both its weights."""

    exposure: FloatArray
    observed: FloatArray
    predicted: FloatArray
    squared_errors: FloatArray  # of observed minus predicted, over independent observations
    variances: FloatArray  # what the family expects of `squared_errors`, at a dispersion of 1
    squared_variances: FloatArray
    squared_weights: FloatArray  # over single trials
    fractions: FloatArray  # the number of rows whose outcome is not a whole count

    @classmethod
    def of_rows(
        cls,
        rows: Predicted,
        y: FloatArray,
        means: FloatArray,
        variances: FloatArray,
        sizes: FloatArray,
    ) -> Self:
        """Make a cell for each distinct predicted rate, which is a mean over its size."""
        weights, frequencies = rows.row_values("weights"), rows.row_values("freq_weights")
        both = weights * frequencies
        squares = both * weights
        counts = y if rows.data.family.mean_bounds[1] == 1 else y * weights
        sums = [both * values for values in (sizes, y, means)]
        sums += [squares * (y - means) ** 2, squares * variances]
        sums += [squares * (weights * variances) ** 2, squares * sizes]
        sums += [np.where(quantiles.is_whole(counts), 0.0, 1.0)]
        return cls.merged([cls(*(values[sizes > 0] for values in sums))])

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Sort the cells of some parts by their predicted rates, and join those that tie."""
        cells = cls(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(rates := cells.predicted_rates, kind="stable")
        rates = rates[order]
        is_first = np.diff(rates, prepend=-np.inf) > _TIE * np.abs(rates)
        return cls(*(values[order] for values in cells))._summed(np.flatnonzero(is_first))

    def _summed(self, starts: IntArray) -> Self:
        return type(self)(*(np.add.reduceat(values, starts) for values in self))

    def binned(self, count: int) -> Self:
        """Join sorted cells into at most `count` of about equal exposure. No cell is split."""
        if len(self.exposure) <= count:
            return self
        ends = np.cumsum(self.exposure)
        bins = np.minimum((ends - self.exposure / 2) / ends[-1] * count, count - 1).astype(np.int64)
        return self._summed(np.flatnonzero(np.diff(bins, prepend=-1)))

    @property
    def predicted_rates(self) -> FloatArray:
        """Each cell's prediction for a unit of exposure."""
        return self.predicted / self.exposure

    @property
    def observed_rates(self) -> FloatArray:
        """Each cell's outcome for a unit of exposure."""
        return self.observed / self.exposure

    def _standard_errors(self, family: Family) -> FloatArray:
        """Give the observed rates' errors, from a blend of two estimates of their variances.

        A cell's own squared errors need no model, but say little if it has few rows. The other
        estimate is the family's variance, at the dispersion of all the cells.
        """
        variances = self.variances
        with np.errstate(divide="ignore", invalid="ignore"):
            pooled = variances * (self.squared_errors.sum() / variances.sum())
            count = variances**2 / self.squared_variances  # the effective number of rows
            blend = (count * self.squared_errors + _POOLED_ROWS * pooled) / (count + _POOLED_ROWS)
        blend = np.where(np.isfinite(blend), blend, self.squared_errors)
        is_count = not (family.has_dispersion or self.fractions.any())
        return np.asarray(np.sqrt(np.maximum(blend, variances * is_count)) / self.exposure)

    def intervals(self, family: Family) -> tuple[FloatArray, FloatArray]:
        """Give 95% intervals of the observed rates.

        Those of successes are Wilson's, with Kish's effective number of trials. The others are on
        the logit scale for shares, and on the log scale for any other positive mean.
        """
        rates, (lowest, highest) = self.observed_rates, family.mean_bounds
        if highest == 1 and not self.fractions.any():
            added = _Z**2 * self.squared_weights / self.exposure**2
            half = np.sqrt(added * np.maximum(rates * (1 - rates), 0) + added**2 / 4)
            lower, upper = ((rates + added / 2 + sign * half) / (1 + added) for sign in (-1, 1))
            return np.clip(lower, 0, rates), np.clip(upper, rates, 1)
        half = _Z * self._standard_errors(family)
        if lowest < 0:
            return rates - half, rates + half
        rest = 1 - rates / highest
        with np.errstate(over="ignore", divide="ignore"):
            factors = np.exp(half / np.where(rates * rest > 0, rates * rest, np.nan))
            return rates / (1 - rest + rest * factors), rates / (1 - rest + rest / factors)

    def lorenz_curve(self) -> tuple[FloatArray, FloatArray] | None:
        """Give the cumulative shares of exposure and of outcomes, unless they have no meaning."""
        if self.observed.min() < 0 or not self.observed.sum() > 0:
            return None
        exposure, observed = (np.append(0, np.cumsum(v)) for v in (self.exposure, self.observed))
        return exposure / exposure[-1], observed / observed[-1]

    def gini(self) -> float:
        """Give twice the area between the Lorenz curve and the diagonal."""
        if (curve := self.lorenz_curve()) is None:
            return math.nan
        return float(1 - (np.diff(curve[0]) * (curve[1][1:] + curve[1][:-1])).sum())

    def auc(self) -> float:
        """Give the probability that a success has a higher prediction than a failure does."""
        failures = 1 - self.observed.sum() / self.exposure.sum()
        return 0.5 + self.gini() / float(2 * failures) if failures > 0 else math.nan

    def observed_to_expected(self) -> float:
        """Give the ratio of the observed total to the predicted one."""
        total = self.predicted.sum()
        return float(self.observed.sum() / total) if total else math.nan

    def calibration_slope(self) -> float:
        """Give the slope of a logistic regression of the outcomes on the predictions' logits."""
        from scipy import special

        rates = self.predicted_rates
        if len(rates) < 2 or rates[0] < 0 or rates[-1] > 1 + _TIE:
            return math.nan
        x = arrays.table(special.logit(np.clip(rates, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)))
        row_data = {"y": np.minimum(self.observed, self.exposure), "trials": self.exposure}
        data = Data(Family("binomial", "logit"), x, row_data, Rows(len(rates)))
        core = storage.make_core(data, True, "f8", _core.cpu_device(), None, False)
        estimate = core.fit(tol=1e-8, max_iter=100)
        is_estimated = estimate["outcome"] == _core.CONVERGED and estimate["edf"] == 2
        return float(estimate["params"][1]) if is_estimated else math.nan


def has_exposure(family: Family) -> bool:
    """Say whether the mean is proportional to the exposure, and to the exponential of an offset."""
    return family.link == "log" and family.mean_bounds[1] == math.inf


def find_cells(rows: Predicted, classes: Sequence[int]) -> list[Cells]:
    """Give the cells of the outcome, or else those of being in each of some `classes`."""
    rows.make_core()
    family, y, (means, average) = rows.data.family, rows.row_values("y"), rows.averages()
    if not (is_finite := np.isfinite(means).reshape(len(y), -1).all(axis=1)).all():
        row = rows.data.rows.positions[is_finite.argmin()]
        raise ValueError(f"the prediction for row {row} is infinite, so it cannot be averaged")
    sizes = rows.row_values("trials")
    if family.has_classes:
        chances = {c: means[:, c] for c in classes}
        return [
            Cells.of_rows(rows, (y == c) * 1.0, p, p * (1 - p), sizes) for c, p in chances.items()
        ]
    means = means * sizes
    if has_exposure(family):
        offset = None if "exposure" in rows.data.row_data else rows.read_offset()
        sizes = rows.row_values("exposure") if offset is None else np.exp(offset, dtype=np.float64)
    return [Cells.of_rows(rows, y, means, rows.variances(average), sizes)]


def tabulate(cells: Cells, family: Family, bins: int) -> pd.DataFrame:
    """Make the result of ``lift_table``."""
    import pandas as pd

    binned = cells.binned(bins)
    lower, upper = binned.intervals(family)
    columns = {
        "exposure": binned.exposure,
        "predicted": binned.predicted_rates,
        "observed": binned.observed_rates,
        "lower": lower,
        "upper": upper,
    }
    table = pd.DataFrame(columns, pd.RangeIndex(1, len(lower) + 1, name="bin"))
    table.attrs = {"gini": cells.gini(), "observed_to_expected": cells.observed_to_expected()}
    if family.mean_bounds[1] == 1:
        table.attrs |= {"auc": cells.auc(), "calibration_slope": cells.calibration_slope()}
    return table
