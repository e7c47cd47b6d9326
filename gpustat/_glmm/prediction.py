"""The methods of `GLMMFit` that predict and simulate."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import intervals
from gpustat._glm.base_fit import BaseFit
from gpustat._glm.marginal.options import Options
from gpustat._glm.predictor import PredictionData
from gpustat._glm.types import RowResult, RowValues, TableLike
from gpustat._glmm import row_effects, simulation
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.groups import GroupRows
from gpustat._glmm.marginal import MixedFitSource
from gpustat._glmm.row_effects import NEW_LEVELS, RowEffects
from gpustat._glmm.structured.series import Series
from gpustat._glmm.training import Training
from gpustat._input import arguments

_PREDICT_REMEDY = (
    "pass new_levels='population' to predict with an effect of 0 for such rows, or leave the group "
    "out of random_effects"
)
_SIMULATE_REMEDY = "pass new_levels='population' to draw an effect for such rows"


class MixedPredictions(BaseFit):
    """The part of `GLMMFit` that predicts and simulates."""

    @property
    @abstractmethod
    def _fitted(self) -> FittedMixedModel:
        """The fit without its training rows."""

    def _marginal_source(self, options: Options) -> MixedFitSource:
        return MixedFitSource(self, options, self._fitted)

    def _read_rows(
        self, new: object, needed: Sequence[str], new_levels: str, **row_arguments: object
    ) -> PredictionData:
        """Read the fixed part."""
        rule = row_effects.fixed_rule(arguments.choice(new_levels, "new_levels", NEW_LEVELS))
        data = self._prediction_data(new, needed, rule, **row_arguments)
        if new is not None:
            intervals.warn_if_inestimable(self._fitted, data)
        return data

    def _read_group(
        self, number: int, data: PredictionData, new_levels: str, reads_levels: bool = True
    ) -> GroupRows:
        group, training = self._fitted.random[number], cast("Training | None", self._model)
        return row_effects.read_rows(group, data, training, new_levels, reads_levels)

    def _read_effects(
        self, groups: Iterable[bool], data: PredictionData, new_levels: str, reads_levels: bool
    ) -> list[RowEffects]:
        """Read the parts of the groups that are marked."""
        fit, effects = self._fitted, []
        for k in itertools.compress(itertools.count(), groups):
            rows = self._read_group(k, data, new_levels, reads_levels)
            effects += row_effects.parts(fit.random[k], fit.estimates(k), rows, fit.estimate)
        return effects

    def predict(
        self,
        new: TableLike | None = None,
        *,
        random_effects: bool | str | Sequence[str] = True,
        new_levels: str = "raise",
        which: str = "mean",
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        weights: RowValues | None = None,
        interval: bool | str | float | None = None,
        level: float | None = None,
    ) -> RowResult:
        """Predict for new rows, or for the training rows.

        Parameters
        ----------
        new : DataFrame or dict, optional
            A table, whose columns are matched by name. The default is the training rows.
        random_effects : bool or list of str, default True
            The groups whose fitted effects to include: all, none, or those named, as in
            `random_effects`. The others' effects are 0, and `new` need not have their columns.
            Unless the link is the identity, the mean at an effect of 0 is that of a typical level,
            and not the average over levels. A map or a series counts as a group. A smooth's curve
            always stays, and so does the straight line of ``rw2``.
        new_levels : {"raise", "population", "reference", "nan"}, default "raise"
            What to do with a level that the fit has no estimate for, or with a missing id.
            ``"population"`` gives it an effect of 0, and adds the group's variance to its interval.
            A new level of a fixed factor is still an error. ``"reference"`` does the same for
            groups, and takes a fixed factor's reference level, as in `GLMFit.predict`. ``"nan"``
            makes the row's prediction NaN. An area of the graph that had no rows is not new, and
            nor is any time of a series. An id that the graph lacks is new, and counts as an island.
        which : {"mean", "linear", "class"}, default "mean"
            What to predict: the mean, as in `fittedvalues`; the linear predictor, including the
            offset and the log of the exposure; or, for an ordinal model, the most probable class.
        offset, exposure, weights : array_like or str, optional
            As in `GLMFit.predict`.
        interval : {"confidence", "prediction"}, bool or float, optional
            ``"confidence"`` or True adds an interval for the prediction, and a number such as 0.9
            adds one at that level. It carries the joint uncertainty of the coefficients and of the
            effects that are included. ``"prediction"`` adds an interval that covers a new outcome,
            for a linear model. That also has the variance of the groups that are left out, so
            `new` needs the columns of their slopes.
        level : float, default 0.95
            The interval's level.

        Returns
        -------
        Series or DataFrame
            A row for each row of `new`, with its label. Probabilities of classes have a column for
            each class. With an interval, the columns are the prediction, ``lower`` and ``upper``.

        Examples
        --------
        >>> data = pd.DataFrame({"plot": list("aabbccdd"), "y": [1, 2, 4, 6, 7, 8, 3, 5]})
        >>> fit = gs.GLMM("y ~ 1 + (1 | plot)", data).fit(progress=False)
        >>> fit.predict({"plot": ["a", "c"]}).round(1).tolist()
        [1.8, 7.2]
        >>> fit.predict({"plot": ["a", "z"]}, new_levels="population", interval=0.9).round(1)
           mean  lower  upper
        0   1.8    0.2    3.4
        1   4.5   -1.8   10.8
        """
        fit, family = self._fitted, self._predictor.family
        arguments.choice(which, "which", ("mean", "linear", *["class"] * family.has_classes))
        is_included = row_effects.choose_predictors(fit.random, random_effects)
        kind, level = intervals.read_arguments(interval, level)
        if kind:
            intervals.check_has_interval(fit, which, kind, "simulate()")
        needed = ("offset", "exposure", *["weights"] * (kind == "prediction"))
        passed = {"offset": offset, "exposure": exposure, "weights": weights}
        data = self._read_rows(new, needed, new_levels, **passed)
        effects = self._read_effects(is_included, data, new_levels, True)
        for part in effects if new is not None and new_levels == "raise" else ():
            row_effects.refuse_new_levels(part.group.name, part.rows, _PREDICT_REMEDY)
        if effects:
            new_effect = np.nan if new_levels in ("raise", "nan") else 0.0
            data = data.plus_offset(row_effects.totals(effects, new_effect))
        if not kind:
            return fit.predictor.predict_labelled(data, fit.result.params, which)
        from gpustat._glmm import prediction_intervals

        if kind == "prediction":
            effects += self._read_effects(np.logical_not(is_included), data, new_levels, False)
        return prediction_intervals.predict(fit, data, effects, which, kind, level)

    def simulate(
        self,
        draws: int = 1,
        *,
        seed: int | None = None,
        new: TableLike | None = None,
        random_effects: bool | str | Sequence[str] = False,
        new_levels: str = "raise",
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        trials: RowValues | None = None,
        weights: RowValues | None = None,
    ) -> NDArray[Any]:
        """Simulate outcomes from the fitted model, for the training rows or for new rows.

        The coefficients and variance components stay at their estimates. By default each draw has
        new effects for every level, as in lme4's ``simulate``. Rows that share a level share its
        effects. These depend only on the seed and the level, and not on the other rows or their
        order. The effects of a map or a series are drawn from its fitted prior, over all its
        levels. A smooth always keeps its fitted curve.

        Parameters
        ----------
        draws : int, default 1
            The number of outcomes for each row.
        seed : int, optional
            The same seed gives the same outcomes.
        new : DataFrame or dict, optional
            A table, whose columns are matched by name. It needs the columns of every group. The
            default is the training rows.
        random_effects : bool or list of str, default False
            The groups that keep their fitted effects: all, none, or those named. The others'
            effects are drawn, whether or not the fit knows their levels.
        new_levels : {"raise", "population", "reference", "nan"}, default "raise"
            As in `predict`, for fixed factors and for the groups that keep their effects. Where
            `predict` takes an effect of 0, this draws one. With ``"nan"``, counts are floats. A
            missing id in a group whose effects are drawn needs ``"population"`` too, and its row
            then gets effects of its own.
        offset, exposure : array_like or str, optional
            As in `GLMFit.predict`.
        trials, weights : array_like or str, optional
            The numbers of trials of binomial outcomes, and the variance weights of Gaussian or
            gamma ones, in the forms that `offset` takes.

        Returns
        -------
        ndarray
            Of shape (draws, rows). It holds the successes of a binomial model, and the classes'
            labels of an ordinal one.

        Examples
        --------
        >>> data = pd.DataFrame({"plot": list("aabbccdd"), "y": [1, 2, 4, 6, 7, 8, 3, 5]})
        >>> fit = gs.GLMM("y ~ 1 + (1 | plot)", data).fit(progress=False)
        >>> y = fit.simulate(4000, seed=1)
        >>> y.shape, np.corrcoef(y[:, 0], y[:, 1])[0, 1].round(1).item()
        ((4000, 8), 0.8)
        >>> fit.simulate(4000, seed=1, random_effects=True)[:, 0].mean().round(1).item()
        1.8
        """
        fit, family = self._fitted, self._predictor.family
        draws, seed = arguments.whole_number(draws, "draws", 1), arguments.seed(seed)
        is_kept = row_effects.choose_predictors(fit.random, random_effects)
        needed = ("offset", "exposure", "weights" if family.has_dispersion else "trials")
        passed = {"offset": offset, "exposure": exposure, "trials": trials, "weights": weights}
        data = self._read_rows(new, needed, new_levels, **passed)
        all_rows = [self._read_group(k, data, new_levels) for k in range(len(is_kept))]
        for group, rows, keeps in zip(fit.random, all_rows, is_kept, strict=True):
            allows_new = not keeps or isinstance(group, Series)
            if new_levels == "raise" and (new is not None or keeps):
                row_effects.refuse_new_levels(group.name, rows, _SIMULATE_REMEDY, allows_new)
            elif new_levels == "nan":
                lacks_effect = rows.is_missing if allows_new else rows.is_missing | rows.is_new
                data = data.plus_offset(np.where(lacks_effect, np.nan, 0.0))
        return simulation.simulate(fit, data, all_rows, is_kept, draws, seed, new_levels == "nan")
