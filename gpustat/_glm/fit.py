"""The result of a maximum-likelihood fit."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._base.warnings import warn
from gpustat._glm import estimation, fit_plots, fit_summary, hypotheses, intervals
from gpustat._glm.estimation import Findings, Options
from gpustat._glm.hypotheses import HypothesisTest
from gpustat._glm.predictor import Predictor
from gpustat._glm.result import Result
from gpustat._input import arguments, arrays
from gpustat._report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gpustat._glm.base import Model


def _count(value: float) -> Any:
    return int(value) if value.is_integer() else value


class GLMFit(Result):
    """Maximum-likelihood estimates, from ``GLM.fit``.

    Results for parameters are pandas objects if X had column names, and else NumPy arrays. Results
    for rows are computed when they are asked for.

    Attributes
    ----------
    params, bse
        The coefficients and any cutpoints, and their standard errors. Both are NaN for an aliased
        column. So is a robust error that the residuals cannot estimate.
    all_params, names
        The whole parameter vector, with the maximum-likelihood sigma or shape, and its names.
    family, link, classes
        The model's.
    llf : float
        The log-likelihood at the estimates. It is NaN for Tweedie and quasi fits, which have none.
    deviance : float
        Twice the log-likelihood's distance from the saturated model's, at a dispersion of 1.
    scale : float
        The dispersion, which is a variance.
    shape, shape_se : float or None
        A negative binomial's or a gamma's shape, and its standard error.
    nobs, df_resid
        The observations, with frequencies counted and rows of no weight left out, and what the
        coefficients and cutpoints leave of them.
    cov_type : str
        The kind of standard errors.
    use_t : bool
        Whether tests use Student's t and not the normal, as they do when `scale` was estimated.
        It has `df_resid` degrees of freedom, or with cluster errors one less than the clusters.
    converged : bool
        Whether a finite maximum was reached, clear of any boundary.
    iterations : int
        The steps that it took.
    """

    __module__ = "gpustat"

    _kind = "glm_fit"

    def __init__(
        self,
        predictor: Predictor,
        spec: str,
        options: Options,
        found: Findings,
        model: "Model | None" = None,
        hat: Any = None,
    ) -> None:
        super().__init__(predictor, spec, model)
        family = predictor.family
        self._options, self._found, self._hat = options, found, hat
        self._coefficient_names = self.names[: len(self.names) - family.has_shape]
        self._parameter_count = found.freedom + (
            family.has_shape
            and (family.name == "negative_binomial" or options.estimates_scale(family))
        )
        self.params, self.bse = (
            self._by_coefficient(found.params),
            self._by_coefficient(np.where(found.has_no_error, np.nan, found.errors)),
        )
        self.all_params = self._labelled(
            np.where(found.is_aliased, np.nan, found.params), self.names
        )
        self.llf, self.deviance, self.scale = found.llf, found.deviance, found.scale
        has_shape = family.has_shape and family.name != "gaussian"
        self.shape = float(found.params[-1]) if has_shape else None
        self.shape_se = found.shape_error if has_shape else None
        self.nobs, self.df_resid = _count(found.nobs), _count(found.nobs - found.freedom)
        self.cov_type, self.use_t = options.cov_type, options.estimates_scale(family)
        self.converged, self.iterations = found.converged, found.iterations

    def _labelled(self, values: NDArray[Any], names: list[str], columns: Any = None) -> Any:
        if not self._predictor.is_named:
            return values
        import pandas as pd

        return pd.Series(values, names) if columns is None else pd.DataFrame(values, names, columns)

    def _by_coefficient(self, values: NDArray[np.float64]) -> Any:
        names = self._coefficient_names
        return self._labelled(np.where(self._found.is_aliased, np.nan, values)[: len(names)], names)

    @property
    def _test_df(self) -> Any:
        """The degrees of freedom of t, and the second ones of a Wald test's F."""
        return self._found.cluster_df or self.df_resid

    @property
    def tvalues(self) -> Any:
        """The estimates over their standard errors."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.bse

    @property
    def pvalues(self) -> Any:
        """Two-sided p-values for the hypotheses that each coefficient is 0."""
        from scipy import special

        below = -np.abs(self.tvalues)
        return 2 * (special.stdtr(self._test_df, below) if self.use_t else special.ndtr(below))

    def _quantile(self, level: float) -> float:
        from scipy import special

        tail = (1 - arguments.number(level, "level", above=0, below=1)) / 2
        if level <= 0.1:  # as statsmodels' alpha would be
            warn(f"level={level} asks for a {level:.0%} interval; the usual is 0.95", UserWarning)
        return -float(special.stdtrit(self._test_df, tail) if self.use_t else special.ndtri(tail))

    def conf_int(self, level: float = 0.95) -> Any:
        """Give Wald intervals: a row for each of `params`, with its lower and upper end."""
        reach = self._quantile(level) * self.bse
        ends = np.column_stack([self.params - reach, self.params + reach])
        return self._labelled(ends, self._coefficient_names, [0, 1])

    def cov_params(self) -> Any:
        """Give the covariance of `params`."""
        names, has_no_error = self._coefficient_names, self._found.has_no_error
        matrix = _core.covariance(arrays.packed(self._found.root))
        matrix[has_no_error] = matrix[:, has_no_error] = np.nan
        return self._labelled(matrix[: len(names), : len(names)], names, names)

    @property
    def df_model(self) -> Any:
        """The parameters that the null model lacks."""
        family = self._predictor.family
        return _count(
            self._found.freedom - (family.cuts or self._found.has_level * family.predictors)
        )

    @property
    def aic(self) -> float:
        """Akaike's criterion, which counts an estimated dispersion or shape."""
        return 2 * self._parameter_count - 2 * self.llf

    @property
    def bic(self) -> float:
        """Schwarz's criterion, from `llf`, which counts an estimated dispersion or shape."""
        return math.log(self._found.nobs) * self._parameter_count - 2 * self.llf

    @cached_property
    def null_deviance(self) -> float:
        """Deviance with the intercept or cutpoints alone, and the same offset and weights."""
        return estimation.null_deviance(self._model("null_deviance"), self._found)

    def _refuse_classes(self, result: str, purpose: str) -> None:
        needs_numbers = result in ("pearson", "working", "response", "leverage")
        if needs_numbers and self._predictor.family.has_classes:
            raise ValueError(f"the {self.family} family has no {purpose}, as y is not a number")

    def _rows(self, result: str, purpose: str) -> NDArray[np.float64]:
        family = self._predictor.family
        self._refuse_classes(result, purpose)
        core, params = self._model(purpose)._core, estimation.usable(family, self._found.params)
        if result == "leverage":
            return core.leverage(params, arrays.packed(self._hat))
        if result == "response":
            y, trials = core.side("y"), core.side("trials")
            assert y is not None
            with np.errstate(divide="ignore", invalid="ignore"):
                return y / (1 if trials is None else trials) - self._rows("mean", purpose)
        if result != "mean":
            return core.rows(result, params, None)
        eta = core.rows("predictors", params, None).reshape(1, -1, family.predictors)
        means: NDArray[np.float64] = family.means(eta, params[None])[0]
        return means

    def _by_row(self, result: str, purpose: str) -> Any:
        values = self._rows(result, purpose)
        return self._predictor.labelled(self._local(purpose)._rows, values, "mean")

    @property
    def fittedvalues(self) -> Any:
        """Each row's mean: for the binomial a probability, and for classes one each."""
        return self._by_row("mean", "fittedvalues")

    @property
    def resid_deviance(self) -> Any:
        """The root of each row's part of the deviance, signed unless the family has classes."""
        return self._by_row("deviance", "resid_deviance")

    @property
    def resid_pearson(self) -> Any:
        """Each row's y less its mean, over its standard deviation at a dispersion of 1."""
        return self._by_row("pearson", "resid_pearson")

    @property
    def resid_response(self) -> Any:
        """Each row's y, or share of successes, less its mean."""
        return self._by_row("response", "resid_response")

    @property
    def resid_working(self) -> Any:
        """Each row's y less its mean, on the scale of the linear predictor."""
        return self._by_row("working", "resid_working")

    @property
    def leverage(self) -> Any:
        """The diagonal of the weighted hat matrix."""
        return self._by_row("leverage", "leverage")

    @property
    def cooks_distance(self) -> Any:
        """Cook's measure of how far the estimates would move without each row."""
        leverage, residuals = self.leverage, self.resid_pearson
        with np.errstate(divide="ignore", invalid="ignore"):
            return (residuals / (1 - leverage)) ** 2 * leverage / (self.scale * self._found.freedom)

    @property
    def pearson_chi2(self) -> float:
        """The sum of the squares of `resid_pearson`, with frequencies counted."""
        self._refuse_classes("pearson", "pearson_chi2")
        params = estimation.usable(self._predictor.family, self._found.params)
        return self._model("pearson_chi2")._core.pearson(params)

    def _first_rows(self, count: int) -> tuple[NDArray[np.float64], ...] | None:
        """Give y, the linear predictors and X for those of that many rows that count, if any."""
        if self._own_model is None:
            return None
        core, count = self._own_model._core, min(count, self._own_model.nobs)
        y, eta = np.asarray(core.side("y")), self._rows("predictors", "lr_test")
        counts = self._local("lr_test")._rows_that_count()[:count]
        return y[:count][counts], eta[:count][counts], core.columns(0, count)[counts]

    def _plotted(self) -> dict[str, NDArray[Any]]:
        return fit_plots.points(self)

    def predict(
        self,
        new: Any = None,
        *,
        which: str = "mean",
        offset: Any = None,
        exposure: Any = None,
        weights: Any = None,
        interval: bool | str | float | None = None,
        level: float | None = None,
    ) -> Any:
        """Predict for new rows, or for the model's own.

        Parameters
        ----------
        new
            A table, whose columns are matched by name, or a matrix with the columns of X.
        which
            ``"mean"``, as in `fittedvalues`; ``"linear"``, for the linear predictor with the offset
            and the exposure's log; or ``"class"``, for the likeliest class.
        offset, exposure
            Values, one number for all rows, or a column's name. If the model had one by a column's
            name, it is found in `new`. If it had one as an array, new rows need it here.
            `offset` takes the place of a formula's, unless the model had both.
        weights
            For ``interval="prediction"``, in the same way.
        interval
            ``"confidence"`` or True; a level, such as 0.9; or for a Gaussian model,
            ``"prediction"``, which covers a new outcome.
        level
            The interval's level, 0.95 by default.

        Returns
        -------
        Series, DataFrame or ndarray
            pandas for a table and NumPy for a matrix, with a column for each class if there are
            those. With an interval, a DataFrame of the prediction, ``lower`` and ``upper``.
        """
        predictor, family = self._predictor, self._predictor.family
        arguments.choice(which, "which", ("mean", "linear", *["class"] * family.has_classes))
        kind, level = intervals.read(interval, level)
        needs = ("offset", "exposure", *["weights"] * (kind == "prediction"))
        cases = self._cases(new, needs, offset=offset, exposure=exposure, weights=weights)
        if new is not None and self._found.witness.any():
            estimation.warn_if_inestimable(predictor, cases, self._found)
        if kind:
            return intervals.predict(self, cases, which, kind, level)
        values = predictor.predict(cases, self._found.params[None], which)[0]
        if which == "class":
            values = family.labels()[values.argmax(axis=1)]
        return predictor.labelled(cases.rows, values, which, cases.is_table)

    def wald_test(self, hypothesis: Any) -> HypothesisTest:
        """Test linear restrictions together, by the fit's covariance: an F test if `use_t`.

        Parameters
        ----------
        hypothesis
            A parameter, column or formula term whose coefficients are all 0, such as
            ``"C(zone)"``; equations, such as ``"age = 0, dose = 2 * weight"``; a list of those; or
            a matrix R with a column for each of `params`, alone or as ``(R, values)``.
        """
        return hypotheses.wald(self, hypothesis)

    def lr_test(self, other: "GLMFit") -> HypothesisTest:
        """Compare this with a smaller or larger model of the same rows, by the likelihood ratio.

        Fits with no likelihood are compared by their deviances, with an F test.
        """
        if not isinstance(other, GLMFit):
            raise TypeError(f"other must be the result of a fit, not {type(other).__name__}")
        return hypotheses.likelihood_ratio(self, other)

    def summary(self, level: float = 0.95) -> Summary:
        """Tabulate the estimates with their errors, tests and intervals, and the fit's figures."""
        return fit_summary.summarise(self, level)

    def plot(self) -> "Figure":
        """Draw residual diagnostics, or for classes, how well their chances are calibrated."""
        return fit_plots.draw(self, self._plotted())

    def _content(self) -> dict[str, Any]:
        options, found = vars(self._options), vars(self._found)
        return {"options": options, "found": found, "null_deviance": self.null_deviance}

    @classmethod
    def _from_content(cls, content: dict[str, Any], predictor: Predictor, spec: str) -> Self:
        fit = cls(predictor, spec, Options(**content["options"]), Findings(**content["found"]))
        fit.null_deviance = content["null_deviance"]
        return fit

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return (
            f"<GLMFit of {len(self.names)} parameters to {self.nobs} rows: {state}, "
            f"llf {self.llf:.6g}, on {self._spec}>"
        )
