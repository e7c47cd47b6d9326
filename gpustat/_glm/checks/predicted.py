"""Outcomes paired with their linear predictors, from one parameter vector or from many draws."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import storage
from gpustat._glm.checks.new_rows import NewRows
from gpustat._glm.data import ROW_ARGUMENTS, Data, without_columns
from gpustat._glm.estimation import with_valid_aux
from gpustat._glm.family import Family
from gpustat._glm.result import LocalTrainingData
from gpustat._glm.rows import NoRowsError, Rows, rows_with_nan
from gpustat._glm.types import FloatArray, IntArray

_TINY = 1e-300


class Prediction(NamedTuple):
    """What one parameter vector says of some rows."""

    eta: FloatArray  # of shape (rows, linear predictors), with the offset and any effects
    params: FloatArray  # only the auxiliary parameters at its end are read


class Totals(NamedTuple):
    """The figures of ``evaluate``, which add up over rows."""

    nobs: float
    deviance: float
    llf: float


def _select(predictions: Iterable[Prediction], at: IntArray | None) -> Iterator[Prediction]:
    return (each if at is None else each._replace(eta=each.eta[at]) for each in predictions)


@dataclass(frozen=True)
class Predicted:
    """The rows that count, with their predictions. Those can be gone through only once."""

    data: Data  # it has no X
    predictions: Iterator[Prediction]
    # Gives the offsets of the formula and of offset=, if there are any, without any effects.
    read_offset: Callable[[], NDArray[Any] | None]

    @classmethod
    def of_training(
        cls, family: Family, model: LocalTrainingData, predictions: Iterable[Prediction]
    ) -> Self:
        """Take a model's rows of positive weight. Raises NoRowsError if a shard has none."""
        has_weight, rows = model._rows_with_weight(), model._rows
        if not has_weight.any():
            raise NoRowsError("every row has a weight of 0")
        at = None if has_weight.all() else np.flatnonzero(has_weight)
        row_data = {
            name: values if at is None else values.reshape(rows.count, -1)[at].ravel()
            for name in ("y", *ROW_ARGUMENTS)
            if (values := model._core.row_data(name)) is not None
        }
        offset = row_data.pop("offset", None)
        rows = rows if at is None else replace(rows, kept=rows.positions[at])
        data = Data(family, without_columns(rows.count), row_data, rows)
        return cls(data, _select(predictions, at), lambda: offset)

    @classmethod
    def of_new(
        cls,
        new: NewRows,
        predictions: Iterator[Prediction],
        read_offset: Callable[[], NDArray[Any] | None],
    ) -> Self:
        """Take the new rows that count, but for any whose prediction is NaN."""
        first = next(predictions)
        rows = _with_predictions(new.rows, first.eta)

        def offset() -> NDArray[Any] | None:
            values = read_offset()
            return None if values is None else values[rows.positions]

        selected = _select(itertools.chain([first], predictions), rows.kept)
        return cls(new.outcomes(rows), selected, offset)

    def row_values(self, name: str) -> FloatArray:
        """Give y, the trials, the exposure or one of the weights. The default is 1."""
        values = np.asarray(self.data.row_data.get(name, 1.0), np.float64)
        return np.broadcast_to(values, self.data.rows.count)

    def make_core(self) -> _core.GLMCore:
        """Pack a model with no columns, whose offset is then the whole linear predictor.

        Packing checks y, the weights and the trials.
        """
        row_data = {name: v for name, v in self.data.row_data.items() if name != "exposure"}
        data = replace(self.data, row_data=row_data)
        return storage.make_core(data, False, "f8", _core.cpu_device(), None, is_shard=True)

    def totals(self) -> Totals:
        """Score the rows.

        With several draws, each observation's likelihood is averaged over them, and the deviance
        is at the averages of the linear predictors and of the auxiliary parameters.
        """
        family, core = self.data.family, self.make_core()
        frequencies = self.row_values("freq_weights")
        count, eta_sum, aux_sum, log_sum = 0, np.zeros(1), np.zeros(1), np.array(-np.inf)
        for eta, params in self.predictions:
            aux = family.aux_of(params)
            count, eta_sum, aux_sum = count + 1, eta_sum + eta, aux_sum + aux
            terms = core.rows("likelihood", with_valid_aux(family, aux), eta.ravel()) / frequencies
            log_sum = np.logaddexp(log_sum, terms) if count > 1 else terms
        if (is_impossible := log_sum == -np.inf).any():
            text = (
                f"row {quote(self.data.rows.positions[is_impossible].tolist())} has a predicted "
                f"mean that the {family.name} family, or its outcome, rules out; so llf is -inf"
            )
            warn(text, DataWarning)
        mean_aux = aux_sum / count
        valid_aux = with_valid_aux(family, mean_aux)
        residuals = core.rows("deviance", valid_aux, (eta_sum / count).ravel())
        llf = float((frequencies * (log_sum - math.log(count))).sum())
        return Totals(
            core.facts()["observations"],
            float((frequencies * residuals**2).sum()),
            llf if np.array_equal(valid_aux, mean_aux) else math.nan,  # an exact fit has no density
        )

    def averages(self) -> tuple[FloatArray, Prediction]:
        """Average over any draws the rows' means or classes' probabilities, and the predictions."""
        count, sums = 0, [np.zeros(1)] * 3
        for eta, params in self.predictions:
            means = self.data.family.means(eta[None], params[None])[0]
            count, sums = count + 1, list(map(np.add, sums, (means, eta, params)))
        return sums[0] / count, Prediction(sums[1] / count, sums[2] / count)

    def variances(self, at: Prediction) -> FloatArray:
        """Give each y's variance at a dispersion of 1, or 0 if its mean is impossible.

        It is the square of the error of any outcome but the mean, over its Pearson residual.
        """
        family, trials = self.data.family, self.row_values("trials")
        means = family.means(at.eta[None], at.params[None])[0]
        others = np.where(means > _TINY, np.minimum(means, family.mean_bounds[1]) / 2, 1) * trials
        changed = {"y": others} | ({"trials": trials.copy()} if family.takes_trials else {})
        data = replace(self.data, row_data=self.data.row_data | changed)
        aux = with_valid_aux(family, family.aux_of(at.params))
        residuals = replace(self, data=data).make_core().rows("pearson", aux, at.eta.ravel())
        with np.errstate(all="ignore"):
            variances = ((others - means * trials) / residuals) ** 2
        return np.where(np.isfinite(variances), variances, 0.0)


def _with_predictions(rows: Rows, eta: FloatArray) -> Rows:
    """Leave out the rows whose linear predictor is NaN, with a warning."""
    is_nan = rows_with_nan(eta)[rows.positions]
    if not is_nan.any():
        return rows
    text = (
        f"left out {is_nan.sum()} of {rows.count} rows, whose levels the model has no prediction "
        f"for: row {quote(rows.positions[is_nan].tolist())}"
    )
    warn(text, DataWarning)
    if is_nan.all():
        raise NoRowsError("no row of new has a prediction")
    return replace(rows, kept=rows.positions[~is_nan])
