"""`GLMMFit`: the result of fitting a mixed model, as the user sees it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from gpustat._base.caching import cached_property
from gpustat._glm import fit_plots, row_results
from gpustat._glm.base_fit import BaseFit
from gpustat._glm.fit_result import FitResult
from gpustat._glm.hypotheses import HypothesisTest, LeadingRows
from gpustat._glm.model import GLM
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import FloatArray, RowResult, Vector
from gpustat._glmm import components, hypotheses, plots, rows, storage, summary, whole_effects
from gpustat._glmm.effect_maps import EffectMaps, Mapped
from gpustat._glmm.fitted import FittedMixedModel, LeastSquares, Method, fixed_result
from gpustat._glmm.prediction import MixedPredictions
from gpustat._glmm.refits import MixedRefitter
from gpustat._glmm.structured.base import Structured
from gpustat._glmm.training import Training
from gpustat._input import arguments
from gpustat._report.summary import Summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from gpustat._core import MixedEstimate

_NO_HAT = np.empty(0)


class GLMMFit(MixedPredictions, EffectMaps):
    """The estimates of a mixed model, with their standard errors, tests and predictions.

    `GLMM.fit` makes these. Whatever they share with `GLMFit` has the same name and meaning. Results
    for the rows, such as `fittedvalues` and residuals, include the random effects at their
    conditional modes, and are computed on demand.

    Attributes
    ----------
    params : Series
        The estimated coefficients and any cutpoints. The coefficient of an aliased column is NaN.
    bse : Series
        The standard errors of `params`. A linear model's take the variances as known, and `df`
        allows for estimating them. Any other model's allow for that themselves.
    all_params : Series
        `params`, then any sigma or shape.
    names : list of str
        The names of `all_params`.
    family, link, classes
        As in the model.
    llf : float
        The log-likelihood, with the random effects integrated out. With `reml`, it is the
        restricted one. `aic` and `bic` use it, and count the variances and correlations too.
    scale : float
        The dispersion: the square of a Gaussian model's sigma, the reciprocal of a gamma model's
        shape, and otherwise 1.
    shape, shape_se : float or None
        The shape of a negative binomial or gamma model, and its standard error. Otherwise None.
    nobs : int or float
        The number of observations: the sum of the frequency weights, or else the number of rows.
        Rows with zero weight or zero trials are left out.
    df_resid : int or float
        `nobs` minus the number of estimated coefficients and cutpoints. Neither this nor `df_model`
        counts random effects or variances, and tests use `df` instead.
    cov_type : str
        Always ``"nonrobust"``.
    use_t : bool
        Whether tests use Student's t instead of the normal distribution, as a linear model's do.
    reml : bool
        Whether the restricted likelihood was maximised.
    quadrature_points : int
        The number of points of the adaptive quadrature. The Laplace approximation has 1.
    converged : bool
        Whether the fit reached a finite maximum. A singular fit can have converged.
    iterations : int
        The number of steps of the search for the maximum.

    Examples
    --------
    >>> data = pd.DataFrame({"g": list("aaabbbcccddd"), "x": [0, 1, 2] * 4})
    >>> data["y"] = [1, 3, 4, 4, 5, 8, 0, 2, 2, 6, 6, 9]
    >>> fit = gs.GLMM("y ~ x + (1 | g)", data).fit()
    >>> fit.params.round(2).to_dict()
    {'Intercept': 2.67, 'x': 1.5}
    >>> fit.variance_components.round(2)
                     estimate  lower  upper
    sd(Intercept|g)      2.58   1.35   7.95
    sigma                0.76   0.48   1.42
    """

    __module__ = "gpustat"

    _kind = "glmm_fit"
    _public_name = "GLMMFit"

    def __init__(self, fitted: FittedMixedModel, device_spec: str, model: Training | None) -> None:
        super().__init__(fitted.predictor, device_spec, model)
        self._state, self._result = fitted, fitted.result
        self._set_attributes(fitted)
        self.reml, self.quadrature_points = fitted.method.reml, fitted.method.quadrature_points

    @classmethod
    def _of(
        cls,
        model: Training,
        plain: FitResult,
        estimate: MixedEstimate,
        *,
        reml: bool,
        quadrature_points: int,
        warnings: Sequence[str],
        is_unbounded: bool,
    ) -> Self:
        """Present the core's estimate. `plain` is the default fit of the fixed part alone."""
        predictor = model._predictor
        result = fixed_result(predictor.family, plain, estimate, warnings, is_unbounded)
        method = Method(reml, quadrature_points)
        least_squares = LeastSquares.of(plain) if reml else None
        fitted = FittedMixedModel.of(
            predictor, result, model.groups, estimate, method, least_squares
        )
        return cls(fitted, model._device_spec, model)

    @property
    def _fitted(self) -> FittedMixedModel:
        return self._state

    def _training(self, purpose: str) -> Training:
        return cast(Training, self._require_model(purpose))

    def _refitter(self, purpose: str) -> MixedRefitter:
        return MixedRefitter(self._fitted, self._training(purpose))

    # The coefficients.

    @cached_property
    def _test_df(self) -> FloatArray:
        count = len(self.params)
        df = self._fitted.satterthwaite_df(self._result.cov_root[:count])
        return np.where(self._result.is_aliased[:count] & self.use_t, np.nan, df)

    @property
    def df(self) -> Vector:
        """The degrees of freedom of each t test and interval of `params`.

        They are Satterthwaite's for a linear model, where an aliased column has NaN. Otherwise they
        are infinite.
        """
        return self._label_vector(self._test_df, self._fitted.param_names)

    # The random effects.

    @property
    def variance_components(self) -> pd.DataFrame:
        """The standard deviations and correlations of the random effects, with 95% intervals.

        The columns are ``estimate``, ``lower`` and ``upper``. The rows have names such as
        ``sd(Intercept|g)`` and ``cor(Intercept,x|g)``, and any ``sigma`` or ``shape`` comes last.
        A structured term has ``sd(area)``, and may have ``share(area)`` or ``rho(area)``. A
        correlation, a share or a rho of an effect whose variance is 0 has no value, and is NaN.
        """
        return self.variance_intervals()

    def variance_intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Give `variance_components` with intervals at any level.

        The intervals approximate those of the profile likelihood. They are not symmetric, and an
        estimate on its boundary has one too.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        DataFrame
            The columns ``estimate``, ``lower`` and ``upper``.

        Examples
        --------
        >>> data = {"g": list("aaabbbcccddd"), "y": [1, 3, 4, 4, 5, 8, 0, 2, 2, 6, 6, 9]}
        >>> gs.GLMM("y ~ 1 + (1 | g)", data).fit().variance_intervals(0.8).round(1)
                         estimate  lower  upper
        sd(Intercept|g)       2.4    1.4    4.9
        sigma                 1.7    1.2    2.4
        """
        return components.tabulate(self._fitted, level)

    @property
    def is_singular(self) -> bool:
        """Whether some combination of a level's effects has a variance of 0.

        A standard deviation of 0 and a correlation of 1 or -1 are the usual cases. `summary` names
        the term.
        """
        return any(term.is_singular for term in self._fitted.terms())

    def _frames(self, compute: whole_effects.Compute) -> dict[str, pd.DataFrame]:
        fit = self._fitted
        return {g.name: whole_effects.frame(fit, k, compute) for k, g in enumerate(fit.random)}

    @cached_property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For each group, the conditional modes of its effects, in a frame of levels by columns.

        A group such as ``a:b`` joins the labels of its levels with a colon. A structured term's key
        is its first argument, and its first column, ``effect``, is the whole effect. Its rows are
        all the graph's areas, the series' times, or up to 1,000 of the values of a smooth's
        variable. A ``bym2`` also has its ``spatial`` and ``independent`` parts.
        """
        return self._frames(whole_effects.means)

    @cached_property
    def random_effects_sd(self) -> dict[str, pd.DataFrame]:
        """The conditional standard deviations of `random_effects`, in the same layout.

        As in lme4, those of a bar term take the coefficients and the variances as known. Those of a
        structured term also carry the uncertainty of the coefficients, as in mgcv and INLA.
        """
        return self._frames(whole_effects.sds)

    def exceedance(self, group: str, value: float = 1.0) -> pd.Series:
        """Give each level's probability that exp(effect) is greater than a value.

        With a log link, exp(effect) is the relative risk. The effect is the first column of
        `random_effects`, and is taken to be normal with the sd in `random_effects_sd`.
        `GLMMPosterior.exceedance` needs no such approximation.

        Parameters
        ----------
        group : str
            A key of `random_effects`.
        value : float, default 1.0
            The threshold, which must be positive.

        Returns
        -------
        Series
            The probabilities, with the index of `random_effects`.

        Examples
        --------
        >>> roads = {"a": ["b"], "b": ["a", "c"], "c": ["b", "d"], "d": ["c"]}
        >>> data = {"town": list("abcd"), "cases": [4, 9, 20, 31], "expected": [15, 16, 16, 17]}
        >>> model = gs.GLMM("cases ~ icar(town, roads)", data, "poisson", exposure="expected")
        >>> (model.fit().exceedance("town", 1.0) > 0.9).to_dict()
        {'a': False, 'b': False, 'c': True, 'd': True}
        """
        _, _, effects, errors = self._mapped(group)
        return whole_effects.normal_exceedance(effects, errors, value)

    @property
    def group_covariances(self) -> dict[str, pd.DataFrame]:
        """For each group of bar terms, the estimated covariance matrix of one level's effects."""
        import pandas as pd

        frames = {}
        for k, group in enumerate(self._fitted.random):
            columns, covariance = (
                list(group.column_names),
                self._fitted.estimates(k)[0]["covariance"],
            )
            if not isinstance(group, Structured):
                frames[group.name] = pd.DataFrame(covariance, columns, columns, copy=True)
        return frames

    def _effect_columns(self, options: Mapping[str, Any]) -> Sequence[str]:
        return rows.effect_columns(self._fitted.random, options)

    # The training rows.

    def _row_values(self, name: str, attribute: str) -> FloatArray:
        """Compute ``row_results.compute(name)`` at the modes. `attribute` is for messages."""
        self._check_numeric_y(name, attribute)
        fitted, model = self._fitted, self._training(attribute)
        if name == "leverage":
            return rows.leverage(fitted, model)
        offset = rows.training_offset(fitted, model)
        return row_results.compute(fitted, model._core, _NO_HAT, name, offset)

    def _row_result(self, name: str, attribute: str) -> RowResult:
        values = self._row_values(name, attribute)
        return self._predictor.label_rows(self._training(attribute)._rows, values, "mean")

    def _sum_of_squares(self, name: str, attribute: str) -> float:
        squares, model = self._row_values(name, attribute) ** 2, self._training(attribute)
        frequencies = model._core.row_data("freq_weights")
        terms = squares if frequencies is None else squares * frequencies
        return float(terms[model._rows_with_weight()].sum())

    @cached_property
    def deviance(self) -> float:
        """The sum of the squares of `resid_deviance`, each multiplied by its frequency weight.

        It is conditional on the random effects, so compare fits by `llf` instead.
        """
        return self._sum_of_squares("deviance", "deviance")

    @property
    def pearson_chi2(self) -> float:
        """The sum of the squares of `resid_pearson`, each multiplied by its frequency weight."""
        return self._sum_of_squares("pearson", "pearson_chi2")

    # Tests.

    def _leading_rows(self, max_count: int) -> LeadingRows | None:
        if self._model is None:
            return None
        return row_results.leading_rows(self._fitted, self._training("lr_test"), _NO_HAT, max_count)

    def lr_test(self, other: BaseFit) -> HypothesisTest:
        """Compare this fit with a nested one, by the likelihood ratio.

        Parameters
        ----------
        other : GLMMFit or GLMFit
            A smaller or a larger model, fitted to the same rows with the same `reml` and
            `quadrature_points`. REML fits must have the same fixed effects, on the same scale. A
            `GLMFit` serves to test all the random effects at once, and against a REML fit its own
            restricted likelihood is used.

        Returns
        -------
        HypothesisTest
            A chi-square test. If the smaller model sets variances to 0, which is their boundary,
            the p-value comes from the mixture of chi-squares that the test's `mixture` gives.

        Examples
        --------
        >>> data = {"g": list("aaabbbcccddd"), "y": [1, 3, 4, 4, 5, 8, 0, 2, 2, 6, 6, 9]}
        >>> plain = gs.GLM.from_formula("y ~ 1", data).fit()
        >>> test = gs.GLMM("y ~ 1 + (1 | g)", data).fit().lr_test(plain)
        >>> round(test.statistic, 2), round(test.pvalue, 3), test.mixture
        (5.16, 0.012, {0: 0.5, 1: 0.5})
        """
        first, second = (
            hypotheses.Candidate(
                fit._fitted, fit._model if isinstance(fit._model, GLM) else None, fit._leading_rows
            )
            for fit in (self, self._check_is_fit(other))
        )
        return hypotheses.likelihood_ratio_test(first, second)

    # Reports.

    @cached_property
    def _row_counts(self) -> summary.RowCounts:
        return summary.RowCounts.of(self._training("summary"))

    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> Summary:
        """Tabulate the coefficients, the variance components and the groups.

        The notes name any singular or unidentified term, and repeat the fit's warnings.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.
        exponentiate : bool, default False
            Show exp(coefficient) and its bounds, headed ``odds ratio``, ``rate ratio``,
            ``risk ratio``, ``mean ratio`` or ``hazard ratio`` to suit the family and the link. The
            errors are by the delta method, and the tests do not change. Nor do the variance
            components. A link other than the log, logit or cloglog raises ValueError, unless the
            model is linear and its formula has the form ``np.log(y) ~ ...``.

        Returns
        -------
        Summary
            Print it, or show it in a notebook. Its attribute `table` is a DataFrame of the
            coefficients, and `other_tables` has the rest.

        Examples
        --------
        >>> data = pd.DataFrame({"g": list("aaabbbcccddd"), "x": [0, 1, 2] * 4})
        >>> data["y"] = [1, 3, 4, 4, 5, 8, 0, 2, 2, 6, 6, 9]
        >>> gs.GLMM("y ~ x + (1 | g)", data).fit().summary().table.round(2)
                   coef  std err    df     t  P>|t|  2.5%  97.5%
        Intercept  2.67     1.34  3.25  2.00   0.13 -1.40   6.74
        x          1.50     0.27  7.00  5.61   0.00  0.87   2.13
        """
        table, notes = self._coefficient_table(level, exponentiate)
        notes += ["the variance components are on the scale of the link"] * bool(notes)
        criteria = {"AIC": self.aic, "BIC": self.bic}
        if self.use_t:
            table.insert(2, "df", self._test_df)
        return summary.summarise(
            self._fitted, table, level, self._device_spec, criteria, self._row_counts, notes
        )

    def _plot_data(self) -> fit_plots.PlotData:
        fitted, model = self._fitted, self._training("plot")
        names = [name for name in fit_plots.needed_results(fitted.family) if name != "leverage"]
        offset = rows.training_offset(fitted, model)
        data = row_results.plot_data(fitted, model, _NO_HAT, offset, names)
        if fitted.family.is_least_squares:  # the effects absorb much of a small level's residuals
            data["leverage"] = rows.leverage(fitted, model)[model._rows_with_weight()]
        return data

    def plot(self) -> Figure:
        """Draw the residual plots of `GLMFit.plot`, and below them those of `plot_random_effects`.

        A fit from `gpustat.load` has no residuals, so it draws only the random effects.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = {"g": list("aaabbbcccddd"), "y": [1, 3, 4, 4, 5, 8, 0, 2, 2, 6, 6, 9]}
        >>> figure = gs.GLMM("y ~ 1 + (1 | g)", data).fit().plot()
        >>> figure.axes[0].get_title(), figure.axes[-1].get_title()
        ('Residuals against fit', 'Intercept | g')
        """
        data = None if self._model is None else self._plot_data()
        return plots.draw_fit(self._fitted, None, data)

    def plot_random_effects(self, groups: str | Iterable[str] | None = None) -> Figure:
        """Draw a caterpillar plot for each column of `random_effects`, up to 12 of them.

        The levels are sorted by their modes, and each has an interval of 1.96 times
        `random_effects_sd`. Beyond 300 levels, a plot shows evenly spaced ranks and both ends.
        The terms ``s``, ``rw1``, ``rw2`` and ``ar1`` are drawn as curves, in such a band.

        Parameters
        ----------
        groups : str or list of str, optional
            The groups to draw. The default is all of them.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = {"g": list("aaabbbcccddd"), "y": [1, 3, 4, 4, 5, 8, 0, 2, 2, 6, 6, 9]}
        >>> figure = gs.GLMM("y ~ 1 + (1 | g)", data).fit().plot_random_effects("g")
        >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
        ['c', 'a', 'b', 'd']
        """
        return plots.draw_fit(self._fitted, groups, None)

    def _mapped(self, group: str) -> Mapped:
        """Make the frames again, as the user may have changed those of `random_effects`."""
        fit, names = self._fitted, [each.name for each in self._fitted.random]
        k = names.index(arguments.choice(group, "group", names))
        frames = (whole_effects.frame(fit, k, f) for f in (whole_effects.means, whole_effects.sds))
        return Mapped(fit.random[k], fit.family, *frames)

    # Saving.

    def _content(self) -> dict[str, Any]:
        return storage.flatten(self._fitted) | {
            "rows": vars(self._row_counts),
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
        }

    @classmethod
    def _restore(
        cls, content: dict[str, Any], predictor: Predictor, trust: bool, scope: Mapping[str, Any]
    ) -> Self:
        """Make a fit, with no model, from all of a saved file's content."""
        flat = content["result"]
        fit = cls(storage.restore(flat, predictor, trust, scope), content["device"], None)
        fit._row_counts = storage.restore_counts(flat["rows"], len(fit._fitted.random))
        fit.deviance, fit.null_deviance = float(flat["deviance"]), float(flat["null_deviance"])
        return fit

    def _size_text(self) -> str:
        count = sum(group["effects"].size for group in self._fitted.estimate["groups"])
        return f"{self._fitted.parameter_count:.0f} parameters and {count} random effects"
