"""`GLMRegressor`: a GLM of a numeric outcome, as an estimator of scikit-learn's."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from gpustat._core import Device
from gpustat._glm import estimation
from gpustat._glm.family import Family
from gpustat._glm.model import GLM
from gpustat._glm.r_families import find_family
from gpustat._glm.types import FloatArray, TableLike
from gpustat._input import arrays
from gpustat._sklearn.base import BaseGLM
from gpustat._sklearn.inputs import Inputs


class GLMRegressor(RegressorMixin, BaseGLM):  # type: ignore[misc]
    """A generalised linear model of a numeric outcome, for scikit-learn's pipelines and searches.

    X may be a dense or sparse matrix, or a pandas or Polars frame, whose text and categorical
    columns are factors. With the rows' weights scaled to sum to 1, the fit minimises half the
    deviance plus ``alpha * (l1_ratio * sum(abs(coef_)) + (1 - l1_ratio) / 2 * sum(coef_**2))``.
    So do glum and scikit-learn's ``PoissonRegressor``.

    Parameters
    ----------
    family : str, default "gaussian"
        ``"gaussian"``, ``"poisson"``, ``"negative_binomial"``, ``"gamma"``, ``"tweedie"``, or
        ``"binomial"`` for proportions.
    link : str, optional
        The link function, as for `gpustat.GLM`.
    power : float, optional
        The power of the Tweedie family's variance function.
    formula : str, optional
        The terms, such as ``"bs(age, df=4) + zone"``, for an X that is a frame. The default is
        every column. A left side may read the outcome from X, and y may then be None. Factors after
        a bar are absorbed. Unless it is given `extrapolation`, ``bs`` is constant beyond the range
        of the training rows.
    alpha : float, default 0
        The strength of the penalty, which is `penalty` in `gpustat.GLM.fit`. The intercept is not
        penalised.
    l1_ratio : float, default 0
        The lasso's share of the penalty: 0 is ridge and 1 is lasso.
    standardize : bool, default False
        Penalise each coefficient as if its column had a standard deviation of 1.
    fit_intercept : bool, default True
        Whether the model has an intercept. A formula's ``- 1`` removes it too.
    drop_first : bool, default True
        Whether a factor's first level is its reference. If not, and `alpha` is above 0, every level
        has a coefficient, as in glum. The reference is then a level that no row has.
    offset, exposure, weights : str or int, optional
        The name or the position of a column of X that holds that value for each row. The column is
        not a predictor. It goes wherever X does, so searches and scorers need no metadata routing.
    new_levels : {"reference", "raise"}, default "reference"
        Whether a level that no training row had is predicted as the reference level, or refused.
    context : dict, optional
        Your own functions and values that the formula uses, by name.
    tol, max_iter
        As for `gpustat.GLM.fit`.
    dtype, device
        As for `gpustat.GLM`.

    Attributes
    ----------
    coef_ : ndarray
        A coefficient for each of `feature_names_`. That of an aliased column is 0.
    intercept_ : float
        The intercept, or 0 if the model has none.
    feature_names_ : ndarray of str
        The names of the design matrix's columns, such as ``zone[T.urban]``.
    n_features_in_, feature_names_in_
        The number of X's columns, and their names if those are strings.
    n_iter_ : int
        The number of Newton steps.
    fit_ : GLMFit
        The underlying fit, with its errors, tests and summary. A pickle of the estimator holds no
        training rows, so an unpickled `fit_` is like one from `gpustat.load`.

    Examples
    --------
    >>> from gpustat.sklearn import GLMRegressor
    >>> X = pd.DataFrame({"zone": ["rural", "rural", "urban", "urban"], "years": [10, 30, 30, 20]})
    >>> model = GLMRegressor("poisson", exposure="years").fit(X, [3, 5, 12, 8])
    >>> model.feature_names_.tolist(), np.exp(model.coef_).round(2).tolist()
    (['zone[T.urban]'], [2.0])
    """

    def __init__(
        self,
        family: str = "gaussian",
        *,
        link: str | None = None,
        power: float | None = None,
        formula: str | None = None,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        standardize: bool = False,
        fit_intercept: bool = True,
        drop_first: bool = True,
        offset: str | int | None = None,
        exposure: str | int | None = None,
        weights: str | int | None = None,
        new_levels: str = "reference",
        context: Mapping[str, Any] | None = None,
        tol: float = 1e-8,
        max_iter: int = 100,
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
    ) -> None:
        self.family, self.link, self.power = family, link, power
        self.formula, self.context, self.new_levels = formula, context, new_levels
        self.alpha, self.l1_ratio, self.standardize = alpha, l1_ratio, standardize
        self.fit_intercept, self.drop_first = fit_intercept, drop_first
        self.offset, self.exposure, self.weights = offset, exposure, weights
        self.tol, self.max_iter, self.dtype, self.device = tol, max_iter, dtype, device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        real_valued = Family.names_with("has_squared_error")
        tags.target_tags.positive_only = self.family not in real_valued
        return tags

    def _read_y(self, family: Family, inputs: Inputs, y: Any) -> tuple[Any, Any]:
        """Give y as numbers. For ``cbind``, give proportions, and also their trials."""
        first, *others = self._outcome_columns(inputs, y)
        values = arrays.real_numbers(self._as_vector(inputs, first), "y")
        if len(others) != 1 or not family.takes_trials:
            return values, None
        trials = values + arrays.real_numbers(others[0], "the outcome")
        return values / np.where(trials == 0, 1, trials), trials

    def fit(
        self,
        X: ArrayLike | TableLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array_like, scipy.sparse array or DataFrame
            The predictors, and any columns that the estimator's parameters name.
        y : array_like, optional
            The outcome. It may be left out if the formula's left side reads it from X.
        sample_weight : array_like, optional
            Variance weights, which are `weights` in `gpustat.GLM`. They multiply those of a column.
        offset, exposure : array_like, optional
            As for `gpustat.GLM`. `predict` and `score` then need them too.

        Returns
        -------
        GLMRegressor
            This estimator.

        Examples
        --------
        >>> from gpustat.sklearn import GLMRegressor
        >>> model = GLMRegressor("poisson").fit([[0], [1]], [4, 6], exposure=[2, 1])
        >>> np.exp(model.coef_).round(2).tolist()
        [3.0]
        """
        family = find_family(self.family, self.link, self.power)
        if family.has_classes:
            raise ValueError(f"the {family.name} family has classes, so it needs GLMClassifier")
        penalty = self._read_penalty(self.alpha)
        inputs = self._training_inputs(X, sample_weight, offset, exposure)
        values, y_name = self._read_y(family, inputs, y)[0], getattr(y, "name", None)
        self._fit_model(self._make_model(family, inputs, values, y_name, penalty), penalty)
        (coefficients,) = self._coefficients()
        self.intercept_, self.coef_ = float(coefficients[0]), coefficients[1:]
        return self

    def predict(
        self,
        X: ArrayLike | TableLike,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> FloatArray:
        """Predict each row's mean, including its offset and exposure.

        Parameters
        ----------
        X : array_like, scipy.sparse array or DataFrame
            The columns that `fit` had. With a formula, only those that the terms read are needed.
        offset, exposure : array_like or float, optional
            They replace any column of X with that role. ``exposure=1`` gives rates.

        Returns
        -------
        ndarray
            A mean for each row.

        Examples
        --------
        >>> from gpustat.sklearn import GLMRegressor
        >>> model = GLMRegressor("poisson").fit([[0], [1]], [4, 6], exposure=[2, 1])
        >>> model.predict([[0], [2]], exposure=1).round(2).tolist()
        [2.0, 18.0]
        """
        return self._predict(self._prediction_data(self._new_inputs(X, offset, exposure)), "mean")

    def _least_deviance(self, y: FloatArray, intercept: bool, row_data: dict[str, Any]) -> float:
        """Give the deviance of an offset, alone or with the best intercept, at the fit's shape."""
        family = self.fit_._predictor.family
        model = GLM(
            np.empty((len(y), 0)),
            y,
            family.name,
            link=family.link,
            power=family.power,
            device="cpu",
            **row_data,
        )
        shape = estimation.null_model_shape(family, self.fit_._result)
        return estimation.null_deviance(model._null_core(intercept), shape)

    def _known_terms(self, inputs: Inputs) -> dict[str, Any]:
        """Give the rows' offset, with any from the formula, and their exposure."""
        known, design = inputs.known_terms, self.fit_._predictor.design
        if design and design.has_offset:
            return dict(self.fit_._prediction_data(inputs.x, (), "reference", **known).row_data)
        return known

    def score(
        self,
        X: ArrayLike | TableLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> float:
        """Compute D², the share of these rows' deviance that the model explains.

        It is 1 minus the ratio of the deviance to that of an intercept which is fitted to these
        rows, with their offset and exposure. For the Gaussian family it is R². If the intercept
        alone fits exactly, D² has no value, and the score is 0, as from ``r2_score``.

        Parameters
        ----------
        X, offset, exposure
            As for `predict`.
        y, sample_weight
            As for `fit`.

        Returns
        -------
        float
            At most 1. It is negative if the model predicts worse than the intercept.

        Examples
        --------
        >>> from gpustat.sklearn import GLMRegressor
        >>> X, y = [[0], [1], [2], [3]], [2, 3, 6, 7]
        >>> round(GLMRegressor("poisson").fit(X, y).score(X, y), 2)
        0.93
        """
        inputs = self._new_inputs(X, offset, exposure, is_scored=True)
        family = self.fit_._predictor.family
        values, trials = self._read_y(family, inputs, y)
        inputs = inputs.with_argument("weights", sample_weight, "sample_weight")
        inputs = inputs.with_argument("weights", trials, "the outcome")
        weights = inputs.row_data.get("weights", np.ones(inputs.count))
        eta = self._predict(self._prediction_data(inputs), "linear")
        if np.isnan(eta).any():  # absorbed levels that are not connected, which gave a warning
            return math.nan
        deviance = self._least_deviance(values, False, {"offset": eta, "weights": weights})
        known = self._known_terms(inputs)
        counted = values[weights > 0]
        if counted.min() == counted.max() and (not known or counted[0] in family.mean_bounds):
            return float(deviance == 0)
        null_deviance = self._least_deviance(values, True, known | {"weights": weights})
        return 1 - deviance / null_deviance if null_deviance else float(deviance == 0)
