"""What `GLMFit` and `GLMMFit` share: the coefficients with their errors, and the residuals."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._glm import anova, fit_summary, hypotheses, profile, ratios, row_results
from gpustat._glm.checks.results import FitChecks
from gpustat._glm.contrasts import of_fit as contrast_of_fit
from gpustat._glm.fit_result import FitResult, as_count
from gpustat._glm.fitted import FittedModel
from gpustat._glm.hypotheses import HypothesisTest, LeadingRows
from gpustat._glm.marginal.methods import FitMarginals
from gpustat._glm.refits import Refitter
from gpustat._glm.restrictions import Contrasts
from gpustat._glm.types import FloatArray, Matrix, RowResult, Vector
from gpustat._input import arguments, arrays

if TYPE_CHECKING:
    import pandas as pd


class BaseFit(FitChecks, FitMarginals):
    """The base of `GLMFit` and `GLMMFit`, whose docstrings describe the attributes."""

    _public_name: str
    _result: FitResult

    @property
    @abstractmethod
    def _fitted(self) -> FittedModel:
        """The fit without its training rows."""

    @property
    @abstractmethod
    def _test_df(self) -> float | FloatArray:
        """The degrees of freedom of the t tests, for all of `params` or for each."""

    @abstractmethod
    def _row_result(self, name: str, attribute: str) -> RowResult:
        """Label ``row_results.compute(name)``. `attribute` names the property, for messages."""

    @abstractmethod
    def _leading_rows(self, max_count: int) -> LeadingRows | None:
        """Return the first training rows, or None if the fit no longer has them."""

    @abstractmethod
    def _refitter(self, purpose: str) -> Refitter:
        """Prepare to fit the training rows again. `purpose` is for messages."""

    @property
    @abstractmethod
    def pearson_chi2(self) -> float:
        """The sum of the squares of `resid_pearson`, each multiplied by its frequency weight."""

    @abstractmethod
    def lr_test(self, other: BaseFit) -> HypothesisTest:
        """Compare this fit with a nested one, by the likelihood ratio."""

    def _set_attributes(self, fitted: FittedModel) -> None:
        result, is_aliased = fitted.result, fitted.result.is_aliased
        params = np.where(is_aliased, np.nan, result.params)
        errors = np.where(result.lacks_standard_error, np.nan, result.standard_errors)
        self.params = self._label_vector(params, fitted.param_names)
        self.bse = self._label_vector(errors, fitted.param_names)
        self.all_params = self._label_vector(params, self.names)
        self.llf, self.scale = result.llf, result.scale
        self.shape = fitted.shape
        self.shape_se = None if self.shape is None else result.shape_se
        self.nobs, self.df_resid = as_count(result.nobs), result.df_resid
        self.cov_type, self.use_t = fitted.options.cov_type, fitted.use_t
        self.converged, self.iterations = result.converged, result.iterations

    def _label_vector(self, values: FloatArray, names: list[str]) -> Vector:
        """Copy the first ``len(names)`` values, labelled by `names` if X had column names."""
        values = values[: len(names)].copy()
        if not self._predictor.is_named:
            return values
        import pandas as pd

        return pd.Series(values, names)

    def _label_matrix(
        self, values: FloatArray, rows: list[str], columns: list[str] | list[int]
    ) -> Matrix:
        """Label a matrix, if X had column names."""
        if not self._predictor.is_named:
            return values
        import pandas as pd

        return pd.DataFrame(values, rows, columns, copy=False)

    @property
    def tvalues(self) -> Vector:
        """The Wald statistics: each estimate divided by its standard error."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.bse

    @property
    def pvalues(self) -> Vector:
        """The two-sided p-value of the hypothesis that a coefficient is 0, for each of `params`."""
        values = self._fitted.two_sided_pvalues(np.asarray(self.tvalues), self._test_df)
        return self._label_vector(values, self._fitted.param_names)

    def conf_int(
        self, level: float = 0.95, *, method: str = "wald", names: str | Iterable[str] | None = None
    ) -> Matrix:
        """Compute confidence intervals for `params`.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level. Note that statsmodels takes ``alpha = 1 - level`` instead.
        method : {"wald", "profile"}, default "wald"
            A Wald interval is the estimate plus or minus some standard errors. A profile interval,
            as from R's ``confint``, has the values that a likelihood-ratio test would not reject.
            It is more accurate with few events, and is one-sided if the estimate is infinite. It
            needs the training rows, and a fit with no robust errors and no `penalty`.
        names : str or list of str, optional
            The parameters or terms to give intervals for. The default is all of `params`.

        Returns
        -------
        DataFrame or ndarray
            A row for each parameter, with the lower bound in column 0 and the upper in column 1.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
        >>> fit.conf_int(0.9).round(2)
                      0     1
        Intercept  0.06  1.34
        dose       0.29  0.62
        >>> fit.conf_int(0.9, method="profile", names="Intercept").round(2)
                      0    1
        Intercept  0.02  1.3
        """
        fitted = self._fitted
        indices = fitted.parameters.choose(names)
        is_profile = arguments.choice(method, "method", ("wald", "profile")) == "profile"
        if is_profile and profile.differs_from_wald(fitted):
            bounds = profile.intervals(self._refitter("a profile interval"), indices, level)
        else:
            half_width = fitted.critical_value(level, self._test_df) * self.bse
            bounds = np.column_stack([self.params - half_width, self.params + half_width])[indices]
        rows = fitted.param_names
        return self._label_matrix(bounds, [rows[j] for j in indices], [0, 1])

    def anova(self, test: str | None = None) -> pd.DataFrame:
        """Test each term, as the type II tests of R's ``car::Anova`` do.

        A term is tested in the presence of all the others, except any that contain it. So ``a`` is
        tested without ``a:b``. The results depend on neither the terms' order nor their coding.
        Without a formula, each column of X is a term. A fit with a `penalty` cannot be tested.

        Parameters
        ----------
        test : {"LR", "F", "Wald"}, optional
            ``"LR"`` is the likelihood-ratio chi-square, which refits the training rows without each
            term. ``"F"`` refers the same fall in deviance to an estimated dispersion. ``"Wald"``
            uses the fit's covariance, as `wald_test` does. The default is ``"Wald"`` for robust
            errors and for mixed models, and otherwise ``"F"`` if `use_t` is true, or else ``"LR"``.

        Returns
        -------
        DataFrame
            A row for each term, with the columns ``statistic``, ``df``, ``pvalue``, and for F tests
            ``df_denom``. A term that the others explain entirely has a ``df`` of 0, and no test.

        Examples
        --------
        >>> data = pd.DataFrame({"zone": list("aabbcc"), "new": [0, 1] * 3})
        >>> data["count"] = [2, 3, 6, 7, 9, 18]
        >>> gs.GLM.from_formula("count ~ zone * new", data, "poisson").fit().anova().round(3)
                  statistic  df  pvalue
        zone         17.034   2   0.000
        new           2.716   1   0.099
        zone:new      0.620   2   0.733
        """
        purpose = "anova, unless test='Wald' and no column is aliased,"
        refitter = partial(self._refitter, purpose)
        return anova.tabulate(self._fitted, test, refitter, lambda: self.pearson_chi2)

    def contrast(
        self, contrasts: Contrasts, *, level: float = 0.95, exponentiate: bool = False
    ) -> pd.DataFrame:
        """Estimate linear combinations of `params`, each with its own interval and test.

        The errors come from the fit's covariance, and the tests use t or z as `pvalues` do. No
        allowance is made for multiple comparisons. `wald_test` tests the combinations jointly.

        Parameters
        ----------
        contrasts : str, list, dict, array_like or tuple
            One of these:

            - A linear expression in the names of `params`, such as ``"a - 2 * b"``, or several
              with commas between them. An equation, such as ``"a - b = 1"``, is tested against
              its constant. The name of a term stands for each of its coefficients.
            - A dict of weights by name, such as ``{"a": 1, "b": -2}``.
            - A list of such texts and dicts, or a dict of them whose keys label the rows.
            - A matrix with a column for each of `params`, or a DataFrame with a column for some.
              In a pair ``(R, q)``, q has the values to test against.
        level : float, default 0.95
            The confidence level.
        exponentiate : bool, default False
            Give ratios, as `summary` does. The p-values do not change.

        Returns
        -------
        DataFrame
            A row for each combination, with the columns ``estimate``, ``se``, ``lower``, ``upper``
            and ``pvalue``. If aliased columns leave a combination undetermined, its row is NaN,
            with a `DataWarning`.

        Examples
        --------
        >>> data = pd.DataFrame({"zone": list("aabbcc"), "count": [2, 3, 6, 7, 9, 8]})
        >>> fit = gs.GLM.from_formula("count ~ zone", data, "poisson").fit()
        >>> fit.contrast({"c / b": "zone[T.c] - zone[T.b]"}, exponentiate=True).round(2)
               estimate    se  lower  upper  pvalue
        c / b      1.31  0.48   0.64   2.69    0.47
        """
        return contrast_of_fit(self._fitted, contrasts, level, exponentiate)

    def wald_test(self, hypothesis: Contrasts) -> HypothesisTest:
        """Test linear restrictions on `params` jointly, using the fit's covariance.

        A fit with a `penalty` cannot be tested.

        Parameters
        ----------
        hypothesis : str, list, dict, array_like or tuple
            One of these, or any other form that `contrast` takes:

            - The name of a parameter, a column or a formula's term, such as ``"C(zone)"``. The
              hypothesis is that all its coefficients are 0.
            - Linear equations, such as ``"age = 0, dose = 2 * weight"``.
            - A list of such names and equations.
            - A matrix R with a column for each of `params`, for ``R @ params = 0``. Or a pair
              ``(R, q)``, for ``R @ params = q``.

        Returns
        -------
        HypothesisTest
            An F test if `use_t` is true, and otherwise a chi-square test. A linear mixed model has
            Satterthwaite's degrees of freedom in the denominator, as from lmerTest's ``contest``.

        Examples
        --------
        >>> data = pd.DataFrame({"zone": list("aabbcc"), "count": [2, 3, 6, 7, 9, 8]})
        >>> fit = gs.GLM.from_formula("count ~ zone", data, "poisson").fit()
        >>> test = fit.wald_test("zone")
        >>> round(test.statistic, 2), test.df, round(test.pvalue, 3)
        (5.79, 2, 0.055)
        """
        return hypotheses.wald_test(self._fitted, hypothesis)

    def cov_params(self) -> Matrix:
        """Compute the covariance matrix of `params`, of the kind that `cov_type` names.

        Returns
        -------
        DataFrame or ndarray
            A symmetric matrix. Its row and column are NaN for a parameter whose `bse` is NaN.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
        >>> fit.cov_params().round(3)
                   Intercept   dose
        Intercept      0.151 -0.036
        dose          -0.036  0.010
        """
        names, lacks_error = self._fitted.param_names, self._result.lacks_standard_error
        if not self._result.cov_root.size:  # a large lasso: this is a view of one number
            return self._label_matrix(np.broadcast_to(np.nan, (len(names),) * 2), names, names)
        root = self._result.cov_root
        if len(root) != root.shape[1]:  # the core takes a square
            root = np.pad(root, [(0, max(root.shape) - length) for length in root.shape])
        matrix = _core.covariance(arrays.contiguous(root))[: len(lacks_error), : len(lacks_error)]
        matrix[lacks_error] = matrix[:, lacks_error] = np.nan
        return self._label_matrix(matrix[: len(names), : len(names)], names, names)

    @property
    def df_model(self) -> float:
        """The model's degrees of freedom: how many more coefficients it has than the null model."""
        family, result = self._predictor.family, self._result
        return as_count(result.edf - (family.cuts or result.has_intercept * family.predictors))

    @property
    def aic(self) -> float:
        """Akaike's information criterion. It counts any estimated dispersion or shape."""
        return 2 * self._fitted.parameter_count - 2 * self.llf

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, which counts the same parameters as `aic`."""
        return math.log(self._result.nobs) * self._fitted.parameter_count - 2 * self.llf

    @cached_property
    def null_deviance(self) -> float:
        """Deviance with no columns of X, but with any intercept, cutpoints, offset and weights."""
        return self._require_model("null_deviance")._null_deviance(self._result)

    def _check_numeric_y(self, name: str, attribute: str) -> None:
        if name in row_results.NEED_NUMERIC_Y and self._predictor.family.has_classes:
            raise ValueError(f"the {self.family} family has no {attribute}, as y is not a number")

    @property
    def fittedvalues(self) -> RowResult:
        """Each row's fitted mean.

        For the binomial family it is the probability of a success. A multinomial or ordinal model
        gives a column of probabilities for each class.
        """
        return self._row_result("mean", "fittedvalues")

    @property
    def resid_deviance(self) -> RowResult:
        """The deviance residuals: the signed square root of each row's term of the deviance.

        Those of a multinomial or ordinal model have no sign.
        """
        return self._row_result("deviance", "resid_deviance")

    @property
    def resid_pearson(self) -> RowResult:
        """The Pearson residuals: y minus its mean, over its standard deviation at dispersion 1."""
        return self._row_result("pearson", "resid_pearson")

    @property
    def resid_response(self) -> RowResult:
        """The response residuals: y, or the proportion of successes, minus its fitted mean."""
        return self._row_result("response", "resid_response")

    @property
    def resid_working(self) -> RowResult:
        """The working residuals: the response residuals times the derivative of the link."""
        return self._row_result("working", "resid_working")

    @property
    def leverage(self) -> RowResult:
        """Each row's leverage: the diagonal of the weighted hat matrix."""
        return self._row_result("leverage", "leverage")

    @property
    def cooks_distance(self) -> RowResult:
        """Cook's distance, which measures how far the estimates would move without each row."""
        leverage: Any = self.leverage
        residuals: Any = self.resid_pearson
        with np.errstate(divide="ignore", invalid="ignore"):
            distance: RowResult = (
                (residuals / (1 - leverage)) ** 2 * leverage / (self.scale * self._result.edf)
            )
        return distance

    @staticmethod
    def _check_is_fit(other: object) -> BaseFit:
        if not isinstance(other, BaseFit):
            raise TypeError(f"other must be the result of a fit, not {type(other).__name__}")
        return other

    def _coefficient_table(
        self, level: float, exponentiate: bool
    ) -> tuple[pd.DataFrame, list[str]]:
        """Make the summary's table of the estimates, and any notes on how to read it."""
        import pandas as pd

        predictor, letter = self._predictor, "t" if self.use_t else "z"
        lower, upper = np.asarray(self.conf_int(level)).T
        values = {"estimate": np.asarray(self.params), "se": np.asarray(self.bse)}
        values |= {"lower": lower, "upper": upper}
        if ratio_name := ratios.read(exponentiate, predictor.family, predictor.outcome):
            values = ratios.exponentiated(values)
        columns = {
            ratio_name or "coef": values["estimate"],
            "std err": values["se"],
            letter: self.tvalues,
            f"P>|{letter}|": self.pvalues,
            **dict(
                zip(fit_summary.bound_names(level), (values["lower"], values["upper"]), strict=True)
            ),
        }
        notes = [ratios.fit_note(predictor.family, predictor.intercept)] if ratio_name else []
        return pd.DataFrame(columns, index=self._fitted.param_names), notes

    def _size_text(self) -> str:
        return f"{len(self.names)} parameters"

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return (
            f"<{self._public_name} of {self._size_text()} to {self.nobs} rows: {state}, "
            f"llf {self.llf:.6g}, on {self._device_spec}>"
        )
