"""`GLMFit`: the result of a maximum-likelihood fit, as the user sees it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpustat._glm import fit_plots, fit_summary, hypotheses, intervals, row_results
from gpustat._glm.base_fit import BaseFit
from gpustat._glm.estimation import with_valid_aux
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import FitResult
from gpustat._glm.fitted import FittedModel
from gpustat._glm.hypotheses import HypothesisTest, LeadingRows
from gpustat._glm.predictor import PredictionData, Predictor
from gpustat._glm.refits import Refitter
from gpustat._glm.result import TrainingData
from gpustat._glm.types import FloatArray, RowResult, RowValues, TableLike
from gpustat._input import arguments
from gpustat._report.summary import Summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_NO_HAT = np.empty(0)


class GLMFit(BaseFit):
    """Maximum-likelihood estimates, with their standard errors, tests and predictions.

    `GLM.fit` makes these. Results for the parameters are pandas objects if X had column names, and
    otherwise NumPy arrays. Results for the rows, such as residuals, are computed on demand.
    Multinomial and ordinal fits have only two of those: `fittedvalues` and `resid_deviance`.

    Attributes
    ----------
    params : Series or ndarray
        The estimated coefficients and any cutpoints. The coefficient of an aliased column (a
        linear combination of earlier columns) is NaN.
    bse : Series or ndarray
        The standard errors of `params`. One is NaN if its column is aliased, or if it is a robust
        error that the residuals cannot estimate. All are NaN if `l1_ratio` was above 0.
    all_params : Series or ndarray
        The whole parameter vector: `params`, then any maximum-likelihood sigma or shape.
    names : list of str
        The names of `all_params`.
    family, link, classes
        As in the model.
    llf : float
        The log-likelihood at the estimates. It is NaN for a quasi-likelihood fit: a Tweedie model,
        or a model that was given a `scale` although its family has no dispersion.
    deviance : float
        Twice the amount by which the saturated model's log-likelihood exceeds this one's, at a
        dispersion of 1.
    scale : float
        The dispersion. For the Gaussian family it is the residual variance.
    shape, shape_se : float or None
        The shape of a negative binomial or gamma model, and its standard error. Otherwise None.
    nobs : int or float
        The number of observations: the sum of the frequency weights, or else the number of rows.
        Rows with zero weight or zero trials are left out.
    df_resid : int or float
        `nobs` minus the number of estimated coefficients, cutpoints and absorbed effects. A ridge
        penalty makes that an effective number, which need not be whole.
    cov_type : str
        The kind of standard errors.
    use_t : bool
        Whether tests use Student's t instead of the normal distribution. They do if `scale` was
        estimated. The degrees of freedom are `df_resid`, or with cluster errors the number of
        clusters minus 1, in the way that has fewest.
    converged : bool
        Whether the fit reached a finite maximum that is not on a boundary.
    iterations : int
        The number of Newton steps.

    Examples
    --------
    >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
    >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
    >>> fit.params.round(2).to_dict()
    {'Intercept': 0.7, 'dose': 0.45}
    >>> fit.converged, fit.df_resid, round(fit.aic, 1)
    (True, 4, 26.6)
    """

    __module__ = "gpustat"

    _kind = "glm_fit"
    _public_name = "GLMFit"

    def __init__(
        self,
        predictor: Predictor,
        device_spec: str,
        options: FitOptions,
        result: FitResult,
        model: TrainingData | None = None,
        hat: FloatArray = _NO_HAT,
    ) -> None:
        super().__init__(predictor, device_spec, model)
        self._options, self._result = options, result
        self._hat = hat  # the factor of the hat matrix from which the core computes leverages
        self._set_attributes(self._fitted)
        self.deviance = result.deviance

    @property
    def _fitted(self) -> FittedModel:
        return FittedModel(self._predictor, self._options, self._result)

    @property
    def absorbed(self) -> dict[str, pd.Series[float]]:
        """The effects of each factor after the formula's ``|``, by level. Otherwise it is empty.

        The first factor's effects hold the intercept, and each other factor's first level is 0.
        A level that was set aside has no entry.

        Examples
        --------
        >>> data = pd.DataFrame({"firm": list("aabb"), "x": [0, 1, 0, 1], "y": [1, 3, 5, 8]})
        >>> fit = gs.GLM.from_formula("y ~ x | firm", data).fit()
        >>> fit.absorbed["firm"].round(2).to_dict()
        {'a': 0.75, 'b': 5.25}
        """
        return {}

    @property
    def rsquared_within(self) -> float:
        """The share of y's variation about the absorbed effects that X explains.

        It is NaN unless the model is linear and has absorbed effects.
        """
        return math.nan

    @property
    def _test_df(self) -> float:
        return self._result.test_df

    def _refitter(self, purpose: str) -> Refitter:
        return Refitter.of_plain(self._fitted, self._require_model(purpose)._core)

    def _row_result(self, name: str, attribute: str) -> RowResult:
        self._check_numeric_y(name, attribute)
        model = self._require_local_model(attribute)
        values = row_results.compute(self._fitted, model._core, self._hat, name)
        return self._predictor.label_rows(model._rows, values, "mean")

    @property
    def pearson_chi2(self) -> float:
        """The sum of the squares of `resid_pearson`, each multiplied by its frequency weight."""
        self._check_numeric_y("pearson", "pearson_chi2")
        params = with_valid_aux(self._predictor.family, self._result.params)
        return self._require_model("pearson_chi2")._core.pearson(params)

    def predict(
        self,
        new: ArrayLike | TableLike | None = None,
        *,
        which: str = "mean",
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        weights: RowValues | None = None,
        interval: bool | str | float | None = None,
        level: float | None = None,
        new_levels: str = "raise",
    ) -> RowResult:
        """Predict for new rows, or for the training rows.

        Parameters
        ----------
        new : DataFrame, dict or array_like, optional
            A table, whose columns are matched by name, or a matrix with the columns of X. The
            default is the training rows.
        which : {"mean", "linear", "class"}, default "mean"
            What to predict: the mean, as in `fittedvalues`; the linear predictor, including the
            offset and the log of the exposure; or, for a multinomial or ordinal model, the most
            probable class.
        offset, exposure : array_like or str, optional
            A value for each row, one number for all rows, or the name of a column of `new`. If the
            model was given the argument as a column's name, the default is that column of `new`. If
            it was given as values, you must pass it for new rows. `offset` replaces a formula's
            ``offset(...)`` terms, unless the model was also given `offset`, in which case they add.
        weights : array_like or str, optional
            The variance weights for ``interval="prediction"``, given in the same way.
        interval : {"confidence", "prediction"}, bool or float, optional
            ``"confidence"`` or True adds a confidence interval, and a number such as 0.9 adds one
            at that level. ``"prediction"`` adds an interval that covers a new outcome, for a
            Gaussian model with the identity link.
        level : float, default 0.95
            The interval's level.
        new_levels : {"raise", "reference", "nan"}, default "raise"
            What to do with a level of a factor, absorbed or not, that the fit has no estimate for.
            ``"reference"`` predicts as for the factor's reference level: the base of its treatment
            contrasts, or else its first level. ``"nan"`` makes that row's prediction NaN.

        Returns
        -------
        Series, DataFrame or ndarray
            A pandas object for a table, and a NumPy array for a matrix. Probabilities of classes
            have a column for each class. With an interval, the result is a DataFrame with the
            prediction, ``lower`` and ``upper``.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
        >>> fit.predict({"dose": [2.5, 6]}, interval="confidence").round(1)
           mean  lower  upper
        0   6.3    4.4    9.0
        1  30.7   18.1   52.0
        """
        predictor, family = self._predictor, self._predictor.family
        arguments.choice(which, "which", ("mean", "linear", *["class"] * family.has_classes))
        interval_kind, level = intervals.read_arguments(interval, level)
        needed = ("offset", "exposure", *["weights"] * (interval_kind == "prediction"))
        arguments.choice(new_levels, "new_levels", ("raise", "reference", "nan"))
        passed = {"offset": offset, "exposure": exposure, "weights": weights}
        data = self._rows_to_predict(new, needed, passed, new_levels, interval_kind)
        if interval_kind:
            return intervals.predict(self._fitted, data, which, interval_kind, level)
        return predictor.predict_labelled(data, self._result.params, which)

    def _rows_to_predict(
        self,
        new: object,
        needed: Sequence[str],
        row_arguments: Mapping[str, object],
        new_levels: str,
        interval_kind: str | None,
    ) -> PredictionData:
        data = self._prediction_data(new, needed, new_levels, **row_arguments)
        if new is not None:
            intervals.warn_if_inestimable(self._fitted, data)
        return data

    def _leading_rows(self, max_count: int) -> LeadingRows | None:
        if self._model is None:
            return None
        model = self._require_local_model("lr_test")
        return row_results.leading_rows(self._fitted, model, self._hat, max_count)

    def lr_test(self, other: BaseFit) -> HypothesisTest:
        """Compare this fit with a nested one, by the likelihood ratio.

        Parameters
        ----------
        other : GLMFit or GLMMFit
            A smaller or a larger model, fitted to the same rows. Neither fit may have a
            `penalty`, use `firth`, or have robust errors. A Poisson fit counts as nested in a
            negative binomial one. For a mixed model, see `GLMMFit.lr_test`.

        Returns
        -------
        HypothesisTest
            A chi-square test. Quasi-likelihood fits are compared by their deviances instead, with
            an F test if the larger fit's `scale` was estimated.

        Examples
        --------
        >>> data = pd.DataFrame({"zone": list("aabbcc"), "count": [2, 3, 6, 7, 9, 8]})
        >>> small = gs.GLM.from_formula("count ~ 1", data, "poisson").fit()
        >>> large = gs.GLM.from_formula("count ~ zone", data, "poisson").fit()
        >>> test = large.lr_test(small)
        >>> round(test.statistic, 2), test.df, round(test.pvalue, 3)
        (7.14, 2, 0.028)
        """
        if not isinstance(self._check_is_fit(other), GLMFit):
            return other.lr_test(self)
        return hypotheses.likelihood_ratio_test(
            (self._fitted, self._leading_rows), (other._fitted, other._leading_rows)
        )

    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> Summary:
        """Tabulate the estimates with their errors, tests and intervals, and the fit's statistics.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.
        exponentiate : bool, default False
            Show exp(coefficient) and its bounds, headed ``odds ratio``, ``rate ratio``,
            ``risk ratio``, ``mean ratio`` or ``hazard ratio`` to suit the family and the link. The
            errors are by the delta method, and the tests do not change. A link other than the log,
            logit or cloglog raises ValueError, unless the model is linear and its formula has the
            form ``np.log(y) ~ ...``.

        Returns
        -------
        Summary
            Print it, or show it in a notebook. Its attribute `table` is a DataFrame.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
        >>> fit.summary().table.round(2)
                   coef  std err     z  P>|z|  2.5%  97.5%
        Intercept  0.70     0.39  1.81   0.07 -0.06   1.47
        dose       0.45     0.10  4.61   0.00  0.26   0.65
        """
        criteria = {"AIC": self.aic, "BIC": self.bic}
        table, notes = self._coefficient_table(level, exponentiate)
        return fit_summary.summarise(
            self._fitted,
            table,
            self._device_spec,
            self.null_deviance,
            criteria,
            facts=self._summary_facts(),
            notes=notes + self._summary_notes(),
        )

    def _summary_facts(self) -> dict[str, str]:
        return {}

    def _summary_notes(self) -> list[str]:
        return []

    def _plot_data(self) -> fit_plots.PlotData:
        return row_results.plot_data(self._fitted, self._require_local_model("plot"), self._hat)

    def plot(self) -> Figure:
        """Draw diagnostic plots.

        They are the residuals against the linear predictor, a normal quantile plot, the residuals'
        spread against the linear predictor, and the residuals against the leverage. Unless the
        outcome is Gaussian or has no distribution function, the second and third show
        ``resid_quantile(seed=0)``. A multinomial or ordinal model instead gets a calibration plot
        and its deviance residuals, and an ordinal one also the quantile plot. With many rows, a
        scatter plot shows a random 4000 and the most extreme ones. Separated rows are left out.
        With absorbed effects, their histogram replaces the plot of the leverage.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> figure = gs.GLM.from_formula("count ~ dose", data, "poisson").fit().plot()
        >>> figure.axes[0].get_title()
        'Residuals against fit'
        """
        return fit_plots.draw(self._predictor.family, self._plot_data(), self.scale)

    def _content(self) -> dict[str, Any]:
        return {
            "options": vars(self._options),
            "found": self._result.to_saved(),
            "null_deviance": self.null_deviance,
        }

    @classmethod
    def _from_content(cls, content: dict[str, Any], predictor: Predictor, device_spec: str) -> Self:
        options, result = FitOptions(**content["options"]), FitResult.from_saved(content["found"])
        fit = cls(predictor, device_spec, options, result)
        fit.null_deviance = content["null_deviance"]
        return fit
