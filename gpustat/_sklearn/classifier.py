"""`GLMClassifier`: a GLM of classes, as an estimator of scikit-learn's."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from gpustat._base import warnings
from gpustat._base.names import quote
from gpustat._core import Device
from gpustat._glm.classes import LabelledOutcome, read_classes
from gpustat._glm.family import Family
from gpustat._glm.model import GLM
from gpustat._glm.r_families import find_family
from gpustat._glm.types import FloatArray, IntArray, TableLike
from gpustat._input import libraries
from gpustat._sklearn.base import REQUESTS, BaseGLM, Penalty
from gpustat._sklearn.inputs import Inputs

_WEAK_PRIOR_SD = 10.0

# The linear predictor at which a success has probability 1/2, for the links where it is not 0.
_EVEN_ODDS = {"cloglog": math.log(math.log(2)), "log": -math.log(2), "identity": 0.5}


def _least_penalised_shift(slopes: FloatArray, l1_ratio: float) -> FloatArray:
    """Give the number to add to each column of the classes' slopes, to minimise their penalty.

    No such shift changes a probability. The penalty's derivative is 0 either at a kink, where some
    slope is 0, or at the root of one of its linear pieces. The median of all those is the minimum.
    """
    count = len(slopes)
    signs = np.linspace(-1, 1, count + 1)[:, None] * l1_ratio  # the lasso's mean derivative
    steps = signs / (1 - l1_ratio) if l1_ratio < 1 else np.sign(signs) * np.finfo(float).max / 2
    return -np.median(np.vstack([slopes, slopes.mean(axis=0) + steps]), axis=0)


class GLMClassifier(ClassifierMixin, BaseGLM):  # type: ignore[misc]
    """A binomial, multinomial or ordinal model, for scikit-learn's pipelines and searches.

    It takes the same X as `GLMRegressor`, and has the same penalty. That of ``LogisticRegression``
    is the same if ``C`` is 1 / (`alpha` * the sum of the rows' weights).

    Parameters
    ----------
    family : {"binomial", "multinomial", "ordinal"}, optional
        The default is binomial for two classes, and multinomial for more.
    link : str, optional
        The link function, as for `gpustat.GLM`. The default is the logit.
    classes : sequence, optional
        All the values that y may take. One that no training row has gets a probability of 0. For
        the ordinal family they give the order, which may also come from an ordered categorical y.
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies those of its rows. ``"balanced"`` gives each class
        the same total weight.
    alpha : float or "auto", default "auto"
        The strength of the penalty, as for `GLMRegressor`. ``"auto"`` is 0, unless the classes are
        separated, so that some estimates would be infinite. It is then a ridge penalty that amounts
        to a normal prior with a standard deviation of 10 on each standardised coefficient.
    formula, l1_ratio, standardize, fit_intercept, drop_first
        As for `GLMRegressor`. An ordinal model always has cutpoints in place of an intercept.
    offset, exposure, weights, new_levels, context, tol, max_iter, dtype, device
        As for `GLMRegressor`.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted. They label the columns of `predict_proba`.
    coef_ : ndarray
        A column for each of `feature_names_`. A multinomial model of three classes or more has a
        row for each of `classes_`, as ``LogisticRegression`` does. Any other model has one row.
    intercept_ : ndarray
        An entry for each row of `coef_`. That of an ordinal model is 0, and its cutpoints are in
        ``fit_.params``.
    alpha_ : float
        The strength of the penalty that was used.
    feature_names_, n_features_in_, feature_names_in_, n_iter_, fit_
        As for `GLMRegressor`. A multinomial `fit_` has each class's difference from the first.

    Examples
    --------
    >>> from gpustat.sklearn import GLMClassifier
    >>> hours = [[1], [2], [3], [4], [5], [6], [7], [8]]
    >>> result = ["fail", "fail", "pass", "fail", "pass", "fail", "pass", "pass"]
    >>> model = GLMClassifier().fit(hours, result)
    >>> model.classes_.tolist(), model.coef_.round(2).tolist()
    (['fail', 'pass'], [[0.59]])
    """

    __metadata_request__decision_function: ClassVar = REQUESTS
    __metadata_request__predict_log_proba: ClassVar = REQUESTS
    __metadata_request__predict_proba: ClassVar = REQUESTS

    def __init__(
        self,
        family: str | None = None,
        *,
        link: str | None = None,
        classes: Sequence[Hashable] | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        formula: str | None = None,
        alpha: float | str = "auto",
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
        self.family, self.link, self.classes, self.class_weight = (
            family,
            link,
            classes,
            class_weight,
        )
        self.formula, self.context, self.new_levels = formula, context, new_levels
        self.alpha, self.l1_ratio, self.standardize = alpha, l1_ratio, standardize
        self.fit_intercept, self.drop_first = fit_intercept, drop_first
        self.offset, self.exposure, self.weights = offset, exposure, weights
        self.tol, self.max_iter, self.dtype, self.device = tol, max_iter, dtype, device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.family not in ("binomial", "bernoulli")
        return tags

    def _read_y(self, inputs: Inputs, y: Any) -> Any:
        """Give y as the user typed it: the argument, or the formula's left side."""
        first, *others = self._outcome_columns(inputs, y)
        if others:
            raise ValueError("the outcome must be one column of classes; GLMRegressor takes cbind")
        return first

    def _number_classes(self, y: NDArray[Any]) -> IntArray:
        """Set `classes_`, and give each row's position in it."""
        assert_all_finite(y, input_name="y")
        codes, labels = pd.factorize(y)
        if codes.min(initial=0) < 0:
            raise ValueError(f"y has a missing value in row {codes.argmin()}")
        labels = labels.astype(y.dtype)
        # Checking every row would sort them all. Labels that never repeat would get a warning.
        check_classification_targets(labels.repeat(3))
        listed = read_classes(self.classes)
        if listed is not None and (others := [x for x in labels.tolist() if x not in listed]):
            raise ValueError(f"y has {quote(others)}, which is not among classes: {quote(listed)}")
        self.classes_ = np.unique(labels if listed is None else np.array(listed))
        return np.searchsorted(self.classes_, labels)[codes]

    def _family(self) -> Family:
        count = len(self.classes_)
        default = "multinomial" if count > 2 else "binomial"
        family = find_family(default if self.family is None else self.family, self.link, None)
        if not (family.has_classes or family.takes_trials):
            raise ValueError(f"the {family.name} family has no classes, so it needs GLMRegressor")
        if family.takes_trials and count > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {count} classes, so use "
                f"family='multinomial' or 'ordinal' in place of {family.name!r}"
            )
        return family

    def _class_order(self, family: Family, y: Any) -> list[int]:
        """Give the positions in `classes_` in the order that the model needs."""
        labels = self.classes_.tolist()
        order = read_classes(self.classes) if family.has_cutpoints else labels
        if order is None:
            outcome = LabelledOutcome.read(y if libraries.is_categorical(y) else self.classes_)
            order = outcome.find_classes(outcome.codes, family)
        return [labels.index(label) for label in order if label in labels]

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
        X, y, sample_weight, offset, exposure
            As for `GLMRegressor.fit`. y holds labels. A multinomial model's offset has a column for
            each class after the first.

        Returns
        -------
        GLMClassifier
            This estimator.

        Examples
        --------
        >>> from gpustat.sklearn import GLMClassifier
        >>> model = GLMClassifier(alpha=0.1).fit([[0], [1], [2], [3], [4], [5]], list("aabbcc"))
        >>> model.coef_.shape, model.predict([[2.5]]).tolist()
        ((3, 1), ['b'])
        """
        is_automatic = isinstance(self.alpha, str) and self.alpha == "auto"
        penalty = self._read_penalty(0 if is_automatic else self.alpha)
        inputs = self._training_inputs(X, sample_weight, offset, exposure)
        outcome = self._read_y(inputs, y)
        codes = self._number_classes(self._as_vector(inputs, outcome))
        family, weights = self._family(), inputs.row_data.get("weights")
        totals: NDArray[Any] = np.bincount(codes, weights, len(self.classes_))
        if self.class_weight is not None:
            class_weights = self._class_weights(totals)
            inputs = inputs.with_argument("weights", class_weights[codes], "class_weight")
            totals = totals * class_weights
        self._positions = [k for k in self._class_order(family, outcome) if totals[k] != 0]
        if len(self._positions) < 2:
            found = quote(self.classes_[self._positions].tolist())
            raise ValueError(f"y needs more than one class, but its rows have {found or 'none'}")
        family = replace(family, classes=tuple(self.classes_[self._positions].tolist()))
        labelled = pd.Categorical.from_codes(codes, pd.Index(self.classes_.tolist()))
        model = self._make_model(family, inputs, labelled, getattr(y, "name", None), penalty)
        if is_automatic and not model._absorbed:
            self._fit_finite(model, max(totals.sum(), model._core.facts()["active_rows"]))
        else:
            self._fit_model(model, penalty)
        self.alpha_ = self.fit_._options.penalty
        self._set_coefficients()
        return self

    def _fit_finite(self, model: GLM, total_weight: float) -> None:
        """Fit by maximum likelihood if that has a finite maximum, and else with a weak prior."""
        with warnings.collected() as notes:
            self._fit_model(model, self._read_penalty(0))
        if any(category is warnings.SeparationWarning for _, category in notes):
            self._fit_model(model, Penalty(_WEAK_PRIOR_SD**-2 / total_weight, 0.0, True))
            text = (
                "the classes are separated, so some estimates would be infinite; alpha='auto' has "
                f"fitted a weak ridge penalty of {self.fit_._options.penalty:.3g} instead"
            )
            notes = [(text, warnings.SeparationWarning)]
        for note in notes:
            warnings.warn(*note)

    def _class_weights(self, totals: NDArray[Any]) -> FloatArray:
        """Give the weight of each of `classes_`, whose rows have these total weights."""
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            mean_total = totals.sum() / np.count_nonzero(totals)
            return np.asarray(mean_total / np.where(totals == 0, np.inf, totals))
        labels = self.classes_
        return np.asarray(compute_class_weight(self.class_weight, classes=labels, y=labels))

    @property
    def _has_class_scores(self) -> bool:
        return self.fit_._predictor.family.has_class_predictors and len(self.classes_) > 2

    def _by_class(self, values: FloatArray, absent: float) -> FloatArray:
        """Arrange columns for the model's classes as `classes_` is, and fill in the others."""
        arranged = np.full((len(values), len(self.classes_)), absent)
        arranged[:, self._positions] = values
        return arranged

    def _set_coefficients(self) -> None:
        rows = self._coefficients()
        if not self._has_class_scores:
            self.intercept_, self.coef_ = rows[:, 0], rows[:, 1:]
            return
        rows = np.vstack([np.zeros(rows.shape[1]), rows])
        intercepts, slopes = rows[:, 0] - rows[:, 0].mean(), rows[:, 1:]
        slopes = slopes + _least_penalised_shift(slopes, self.fit_._options.l1_ratio)
        self.intercept_ = self._by_class(intercepts[None], -np.inf)[0]
        self.coef_ = self._by_class(slopes.T, 0.0).T

    def _probabilities(self, inputs: Inputs) -> FloatArray:
        means = self._predict(self._prediction_data(inputs), "mean")
        if means.ndim == 1:
            means = means.clip(0, 1)  # the log and identity links can pass those bounds in new rows
            means = np.column_stack([1 - means, means])
        return self._by_class(means, 0.0)

    def _most_probable(self, inputs: Inputs) -> NDArray[Any]:
        probabilities = self._probabilities(inputs)
        if (is_nan := np.isnan(probabilities).any(axis=1)).any():
            raise ValueError(f"row {is_nan.argmax()} has no probabilities, and so no class")
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])

    def predict_proba(
        self,
        X: ArrayLike | TableLike,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> FloatArray:
        """Predict the probability of each class.

        Parameters
        ----------
        X, offset, exposure
            As for `GLMRegressor.predict`.

        Returns
        -------
        ndarray
            A column for each of `classes_`.

        Examples
        --------
        >>> from gpustat.sklearn import GLMClassifier
        >>> model = GLMClassifier().fit([[0], [1], [2], [3]], list("abab"))
        >>> model.predict_proba([[3]]).round(2).tolist()
        [[0.2, 0.8]]
        """
        return self._probabilities(self._new_inputs(X, offset, exposure))

    def predict_log_proba(
        self,
        X: ArrayLike | TableLike,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> FloatArray:
        """Give the logarithm of `predict_proba`.

        Parameters
        ----------
        X, offset, exposure
            As for `GLMRegressor.predict`.

        Returns
        -------
        ndarray
            A column for each of `classes_`.

        Examples
        --------
        >>> from gpustat.sklearn import GLMClassifier
        >>> model = GLMClassifier().fit([[0], [1], [2], [3]], list("abab"))
        >>> model.predict_log_proba([[1.5]]).round(2).tolist()
        [[-0.69, -0.69]]
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset, exposure))

    def predict(
        self,
        X: ArrayLike | TableLike,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """Predict the most probable class.

        Parameters
        ----------
        X, offset, exposure
            As for `GLMRegressor.predict`.

        Returns
        -------
        ndarray
            One of `classes_` for each row.

        Examples
        --------
        >>> from gpustat.sklearn import GLMClassifier
        >>> model = GLMClassifier().fit([[0], [1], [2], [3]], list("abab"))
        >>> model.predict([[0], [3]]).tolist()
        ['a', 'b']
        """
        return self._most_probable(self._new_inputs(X, offset, exposure))

    def decision_function(
        self,
        X: ArrayLike | TableLike,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> FloatArray:
        """Compute scores that rank the classes as their probabilities do.

        Parameters
        ----------
        X, offset, exposure
            As for `GLMRegressor.predict`.

        Returns
        -------
        ndarray
            With two classes, each row's linear predictor, less its value at even odds. It is
            positive where the second class is the more probable. With more, a column for each
            class: its linear predictor, or for an ordinal model its log probability.

        Examples
        --------
        >>> from gpustat.sklearn import GLMClassifier
        >>> model = GLMClassifier().fit([[0], [1], [2], [3]], list("abab"))
        >>> model.decision_function([[0], [3]]).round(2).tolist()
        [-1.36, 1.36]
        """
        check_is_fitted(self)
        predictor, params = self.fit_._predictor, self.fit_._result.params
        if predictor.family.has_cutpoints and len(self.classes_) > 2:
            return self.predict_log_proba(X, offset, exposure)
        data = self._prediction_data(self._new_inputs(X, offset, exposure))
        eta = self._predict(data, "linear")
        if predictor.family.has_cutpoints:
            return np.asarray((eta - params[-1]) * (1 if self._positions == [0, 1] else -1))
        if not self._has_class_scores:
            return eta.reshape(-1) - _EVEN_ODDS.get(predictor.family.link, 0.0)
        first = self._positions[0]
        reference = np.append([self.intercept_[first]] * predictor.intercept, self.coef_[first])
        repeated = np.tile(reference, (1, predictor.family.predictors))
        shift = predictor.predict(replace(data, row_data={}), repeated, "linear")[0, :, :1]
        return self._by_class(np.hstack([shift, eta + shift]), -np.inf)

    def score(
        self,
        X: ArrayLike | TableLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> float:
        """Compute the accuracy, as scikit-learn's classifiers do.

        Parameters
        ----------
        X, y, sample_weight, offset, exposure
            As for `GLMRegressor.score`.

        Returns
        -------
        float
            The weighted share of the rows whose class is the one that `predict` gives.

        Examples
        --------
        >>> from gpustat.sklearn import GLMClassifier
        >>> X, y = [[0], [1], [2], [3]], list("abab")
        >>> GLMClassifier().fit(X, y).score(X, y)
        0.5
        """
        inputs = self._new_inputs(X, offset, exposure, is_scored=True)
        labels = self._as_vector(inputs, self._read_y(inputs, y))
        weights = inputs.with_argument("weights", sample_weight, "sample_weight").row_data
        predicted = self._most_probable(inputs)
        return float(accuracy_score(labels, predicted, sample_weight=weights.get("weights")))
