"""The methods that check a fit or a posterior against outcomes."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpustat._base.names import quote
from gpustat._glm import outcome_source
from gpustat._glm.checks import lift, lift_plots, quantiles
from gpustat._glm.checks.lift import Cells
from gpustat._glm.checks.new_rows import NewRows
from gpustat._glm.checks.predicted import Predicted, Prediction, Totals
from gpustat._glm.data import ROW_ARGUMENTS, collect_row_arguments
from gpustat._glm.result import Result
from gpustat._glm.rows import NoRowsError
from gpustat._glm.types import RowResult, RowValues, TableLike
from gpustat._input import arguments
from gpustat._report import figures

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Value = TypeVar("Value")

_MAX_CURVES = 10
_MAX_BINS = 10_000
_MAX_PARTITION_CELLS = 1 << 15  # a partition with more distinct predictions sends bins of them
_PREDICT_OPTIONS = ("new_levels", "random_effects", "thin", "seed")


class Request(NamedTuple):
    """Which rows to check, and how to predict for them."""

    new: Any
    passed: dict[str, object]  # y and the row arguments
    missing: str | None
    options: dict[str, Any]  # of `predict`

    @classmethod
    def read(cls, new: object, y: object, options: Mapping[str, Any]) -> Request:
        """Sort the arguments of ``evaluate``."""
        known = (*ROW_ARGUMENTS, "missing", *_PREDICT_OPTIONS)
        if unknown := [name for name in options if name not in known]:
            raise TypeError(f"there is no argument {quote(unknown)}; there are {quote(known, 20)}")
        passed = {name: options[name] for name in ROW_ARGUMENTS if options.get(name) is not None}
        passed |= {} if y is None else {"y": y}
        if new is None and passed:
            raise ValueError(f"{quote(passed)} can be given only with new")
        chosen = {name: options[name] for name in _PREDICT_OPTIONS if name in options}
        return cls(new, passed, options.get("missing"), chosen)


def _cells(classes: Sequence[int], max_count: int | None, rows: Predicted) -> list[Cells]:
    found = lift.find_cells(rows, classes)
    return [cells.binned(max_count) for cells in found] if max_count else found


class Checks(Result):
    """The part of the fits and the posteriors that compares them with outcomes."""

    @abstractmethod
    def _linear_predictors(self, new: Any, **options: Any) -> Iterator[Prediction]:
        """Predict from the estimates, or from each draw. The `options` are those of `predict`."""

    def _dispersion(self) -> float | None:
        """Give the dispersion of the fitted distribution, or None if each draw has its own."""
        return None

    def _is_quasi(self) -> bool:
        return False

    def _effect_columns(self, options: Mapping[str, Any]) -> Sequence[str]:
        """Name the columns that predictions with these options read for their effects."""
        return ()

    def _predicted(self, request: Request, purpose: str) -> Predicted:
        """Pair the outcomes with their predictions. Raises NoRowsError if no row counts."""
        predictor, options = self._predictor, request.options
        if request.new is None:
            model = self._require_local_model(f"{purpose} without new")
            return Predicted.of_training(
                predictor.family, model, self._linear_predictors(None, **options)
            )
        missing = predictor.outcome.missing if request.missing is None else request.missing
        columns = self._effect_columns(options)
        new = NewRows.read(predictor, request.new, request.passed, missing, columns)

        def read_offset() -> NDArray[Any] | None:
            if not (predictor.design and predictor.design.has_offset):
                return new.offsets.get("offset")
            return self._prediction_data(new.x, (), "reference", **new.offsets).row_data["offset"]

        predictions = self._linear_predictors(new.x, **new.offsets, **options)
        return Predicted.of_new(new, predictions, read_offset)

    def _is_partitioned(self, new: object) -> bool:
        """Say whether `_over_partitions` may give several results."""
        return False

    def _over_partitions(
        self, compute: Callable[[Predicted], Value], request: Request, purpose: str
    ) -> list[Value]:
        """Give a result for each partition that has rows. Rows in this process are one."""
        return [compute(self._predicted(request, purpose))]

    def evaluate(
        self,
        new: ArrayLike | TableLike | None = None,
        y: RowValues | None = None,
        *,
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        trials: RowValues | None = None,
        weights: RowValues | None = None,
        freq_weights: RowValues | None = None,
        missing: str | None = None,
        new_levels: str = "raise",
        **options: Any,
    ) -> pd.Series[float]:
        """Score the model on new rows, with the knots, levels and dispersion of its training.

        Parameters
        ----------
        new : DataFrame, dict or array_like, optional
            A table with the formula's columns, its outcome among them, or a matrix with the columns
            of X. A distributed result also takes a Dask collection. The default is the training
            rows.
        y : array_like or str, optional
            The outcomes, or the name of their column. It is needed if the model had no formula.
        offset, exposure, trials, weights, freq_weights : array_like or str, optional
            A value for each row, one number for all rows, or the name of a column of `new`. If the
            model was given one as a column's name, the default is that column of `new`. If it was
            given values, you must pass it.
        missing : {"raise", "drop"}, optional
            What to do with a row that has a missing value. The default is what the model did. A row
            of zero weight is always ignored.
        new_levels : str, default "raise"
            As in `predict`. With ``"nan"``, a row with an unknown level is left out, with a
            warning, and `nobs` does not count it. A mixed model takes ``"population"``, which
            gives a new group an effect of 0.
        **options
            As in `predict`: `random_effects` for a mixed model, `thin` for a posterior, and `seed`
            for a mixed model's posterior.

        Returns
        -------
        Series
            ``nobs``, ``deviance`` and ``llf``, which are totals over the rows. ``llf`` is NaN for a
            quasi-likelihood. A mixed fit's is conditional on its fitted effects, unlike its
            attribute `llf`. A posterior's is the log pointwise predictive density, and its
            ``deviance`` is at the posterior mean of the parameters.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
        >>> fit.evaluate({"dose": [1, 4], "count": [5, 10]}).round(2).to_dict()
        {'nobs': 2.0, 'deviance': 1.38, 'llf': -4.51}
        """
        import pandas as pd

        options |= collect_row_arguments(offset, exposure, trials, weights, freq_weights)
        request = Request.read(new, y, options | {"missing": missing, "new_levels": new_levels})
        parts = self._over_partitions(Predicted.totals, request, "evaluate")
        totals = Totals(*(sum(values) for values in zip(*parts, strict=True)))
        totals = totals._replace(llf=math.nan) if self._is_quasi() else totals
        return pd.Series(totals._asdict(), dtype=np.float64)

    def _has_fractions(self) -> bool:
        """Say whether some count of the training rows is not whole."""
        return self._require_local_model("resid_quantile")._core.facts()["fraction_row"] >= 0

    def _quantile_residuals(
        self, seed: int, has_fractions: bool, options: Mapping[str, Any], first_row: int = 0
    ) -> RowResult:
        """Compute `resid_quantile` for rows in this process, which start at `first_row`."""
        model, family = self._require_local_model("resid_quantile"), self._predictor.family
        values, has_weight = np.full(model.nobs, np.nan), model._rows_with_weight()
        if has_weight.any():
            rows = Predicted.of_training(family, model, self._linear_predictors(None, **options))
            row_data, positions = rows.data.row_data, rows.data.rows.positions + first_row
            dispersion = self._dispersion()
            tails = quantiles.find_tails(
                family, row_data, rows.predictions, dispersion, has_fractions
            )
            if has_fractions:
                quantiles.require_counts(family, tails, positions)
            values[has_weight] = quantiles.residuals(tails, quantiles.uniforms(seed, positions))
        return self._predictor.label_rows(model._rows, values, "mean")

    def _all_quantile_residuals(self, seed: int, options: Mapping[str, Any]) -> RowResult:
        return self._quantile_residuals(seed, self._has_fractions(), options)

    def resid_quantile(self, seed: int | None = None, *, thin: int | None = None) -> RowResult:
        """Compute randomised quantile residuals, which are standard normal if the model is right.

        A residual is the normal quantile of the fitted probability of an outcome below y, plus a
        uniformly random share of the probability of y itself. A fit uses its `scale` or `shape`,
        and any fitted effects. A posterior uses its predictive distribution. Multinomial and
        quasi-likelihood fits have no distribution function, and raise ValueError. A Tweedie fit has
        one for a power above 1 and up to 2, or of 3.

        Parameters
        ----------
        seed : int, optional
            The same seed gives the same residuals. Those of a continuous family are not random.
        thin : int, optional
            For a posterior, use only ``draws[:, ::thin]``, which is quicker.

        Returns
        -------
        Series or ndarray
            A residual for each training row. It is NaN in a row of zero weight. A distributed
            result gives a Dask collection.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
        >>> bool(fit.resid_quantile(seed=1).abs().max() < 1)
        True
        """
        quantiles.require_distribution(self._predictor.family, self._is_quasi())
        if (dispersion := self._dispersion()) is not None:
            if thin is not None:
                raise ValueError("thin is only for a posterior")
            if not dispersion > 0:
                raise ValueError(f"resid_quantile needs a scale above 0, but it is {dispersion}")
        return self._all_quantile_residuals(
            arguments.seed(seed), {} if thin is None else {"thin": thin}
        )

    # Lift and calibration.

    def _choose_classes(self, event: Hashable | None, max_count: int) -> list[int]:
        """Give the positions of the classes to draw. There are none if y is a number."""
        family = self._predictor.family
        if not family.has_classes:
            if event is not None:
                raise ValueError(
                    "event chooses a class of a multinomial or ordinal model, so leave it out for "
                    f"the {family.name} family"
                )
            return []
        if event is None and len(family.classes) <= max_count:
            return list(range(len(family.classes)))
        if event not in family.classes:
            raise ValueError(
                f"event must name the class whose probability to check, one of "
                f"{quote(family.classes)}, not {event!r}"
            )
        return [family.classes.index(event)]

    def _cells(self, request: Request, classes: Sequence[int], purpose: str) -> list[Cells]:
        max_count = _MAX_PARTITION_CELLS if self._is_partitioned(request.new) else None
        parts = self._over_partitions(partial(_cells, classes, max_count), request, purpose)
        cells = parts[0] if len(parts) == 1 else list(map(Cells.merged, zip(*parts, strict=True)))
        if not len(cells[0].exposure):
            raise NoRowsError("no row has any trials")
        return cells

    def _labels(self, request: Request, event: Hashable | None) -> lift_plots.Labels:
        predictor, family = self._predictor, self._predictor.family
        given, outcome = {*predictor.row_sources, *request.passed}, predictor.outcome
        name = figures.escaped_label(outcome.variable.text if outcome.variable else "y")
        has_offset = "offset" in given or bool(predictor.design and predictor.design.has_offset)
        exposure = "weight" if "weights" in given else "rows"
        if event is not None:
            rate = f"share of {figures.escaped_label(event)}"
        elif family.mean_bounds[1] == 1 and outcome.form != outcome_source.SHARES:
            rate, exposure = "proportion", "trials" if "trials" in given else exposure
        elif lift.has_exposure(family) and (has_offset or "exposure" in given):
            rate, exposure = f"{name} per unit of exposure", "exposure"
        else:
            rate = f"mean of {name}"
        rows = "training rows" if request.new is None else "new rows"
        return lift_plots.Labels(f"{name}: {family}, on the {rows}", rate, exposure)

    def lift_table(
        self,
        new: ArrayLike | TableLike | None = None,
        y: RowValues | None = None,
        *,
        bins: int = 10,
        event: Hashable | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Tabulate observed and predicted rates, in bins of equal exposure by the predicted rate.

        Under a log link, a row's exposure is the model's `exposure`, or else the exponential of its
        offset. A binomial row's is its trials, and any other's is 1. Both kinds of weight multiply
        it. A posterior predicts by its mean.

        Parameters
        ----------
        new, y
            As in `evaluate`. The default is the training rows.
        bins : int, default 10
            The number of bins. Rows with equal predictions stay together, so there may be fewer.
        event : label, optional
            For a multinomial or ordinal model, the class whose probability to check.
        **options
            The other arguments of `evaluate`.

        Returns
        -------
        DataFrame
            A row for each bin, with ``exposure``, the ``predicted`` and ``observed`` rates, and the
            ``lower`` and ``upper`` ends of the observed rate's 95% interval. Its ``attrs`` has
            ``gini`` and ``observed_to_expected``, and for a probability also ``auc`` and
            ``calibration_slope``.

        Examples
        --------
        >>> data = {"age": [20, 30, 40, 50], "claims": [9, 8, 2, 1], "years": [30, 40, 40, 30]}
        >>> fit = gs.GLM.from_formula("claims ~ age", data, "poisson", exposure="years").fit()
        >>> table = fit.lift_table(bins=2)
        >>> table["observed"].round(3).tolist(), round(table.attrs["gini"], 2)
        ([0.043, 0.243], 0.4)
        """
        bins = arguments.whole_number(bins, "bins", 1, _MAX_BINS)
        request, classes = Request.read(new, y, options), self._choose_classes(event, 0)
        (cells,) = self._cells(request, classes, "lift_table")
        return lift.tabulate(cells, self._predictor.family, bins)

    def plot_lift(
        self,
        new: ArrayLike | TableLike | None = None,
        y: RowValues | None = None,
        *,
        bins: int = 10,
        event: Hashable | None = None,
        **options: Any,
    ) -> Figure:
        """Draw the rates of `lift_table` by bin, and the Lorenz curve with its Gini index.

        An outcome that can be negative has no Lorenz curve.

        Parameters
        ----------
        new, y, bins, event, **options
            As in `lift_table`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = {"age": [20, 30, 40, 50], "claims": [9, 8, 2, 1], "years": [30, 40, 40, 30]}
        >>> fit = gs.GLM.from_formula("claims ~ age", data, "poisson", exposure="years").fit()
        >>> fit.plot_lift().axes[1].get_title()
        'Lorenz curve: Gini 0.400'
        """
        bins = arguments.whole_number(bins, "bins", 1, _MAX_BINS)
        request, classes = Request.read(new, y, options), self._choose_classes(event, 0)
        (cells,) = self._cells(request, classes, "plot_lift")
        return lift_plots.draw_lift(
            cells, self._predictor.family, bins, self._labels(request, event)
        )

    def plot_calibration(
        self,
        new: ArrayLike | TableLike | None = None,
        y: RowValues | None = None,
        *,
        bins: int = 10,
        event: Hashable | None = None,
        **options: Any,
    ) -> Figure:
        """Draw the observed rates of `lift_table` against the predicted, and their histogram.

        A probability's plot also gives the ratio of observed to expected events, the calibration
        slope and the AUC. Without `event`, a model of up to 10 classes has a curve for each.

        Parameters
        ----------
        new, y, bins, event, **options
            As in `lift_table`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = {"hours": [1, 2, 3, 4, 5, 6, 7, 8], "passed": [0, 0, 1, 0, 1, 0, 1, 1]}
        >>> fit = gs.GLM.from_formula("passed ~ hours", data, "binomial").fit()
        >>> fit.plot_calibration(bins=2).axes[0].get_ylabel()
        'Observed proportion'
        """
        bins, family = arguments.whole_number(bins, "bins", 1, _MAX_BINS), self._predictor.family
        request, classes = Request.read(new, y, options), self._choose_classes(event, _MAX_CURVES)
        names = [figures.escaped_label(family.classes[c]) for c in classes] or [""]
        curves = list(zip(names, self._cells(request, classes, "plot_calibration"), strict=True))
        return lift_plots.draw_calibration(curves, family, bins, self._labels(request, event))
