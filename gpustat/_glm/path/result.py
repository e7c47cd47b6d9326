"""`GLMPath`: the result of `fit_path`, as the user sees it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

import numpy as np

from gpustat._base.caching import cached_property
from gpustat._glm.estimation import with_valid_aux
from gpustat._glm.fit import GLMFit
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.path import plots, summaries
from gpustat._glm.path.estimates import PathEstimates
from gpustat._glm.predictor import Predictor
from gpustat._glm.result import Result, TrainingData
from gpustat._glm.rows import Rows
from gpustat._glm.types import FloatArray, IntArray, Matrix, RowResult
from gpustat._input import arguments
from gpustat._report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Refittable(TrainingData, Protocol):
    """What a path also asks of its model. See `Model` for the meanings."""

    def _local_rows(self) -> Rows | None: ...

    def _fit_from(
        self, start: FloatArray, options: FitOptions, tol: float, max_iter: int
    ) -> GLMFit: ...


class GLMPath(Result):
    """The estimates of an elastic net at each of many penalties, with their cross-validation.

    `GLM.fit_path` makes these. Each array has an entry for each of `penalties`. If the path has no
    folds, the attributes from `cv_deviance` to `fold_deviance` are None.

    Attributes
    ----------
    penalties : ndarray
        The penalties, from the largest to the smallest.
    params : DataFrame or ndarray
        A row for each penalty, and a column for each of a fit's `params`. It is a DataFrame,
        indexed by the penalties, if X had column names.
    nonzero : ndarray
        The number of columns of X whose coefficient is not 0. In a multinomial model, a column
        counts once if any class has such a coefficient.
    deviance : ndarray
        The deviance of the rows that were fitted.
    shape : ndarray or None
        The shape of a negative binomial model. Otherwise None.
    is_converged : ndarray
        Whether the fit converged, both for all the rows and without each fold.
    cv_deviance : ndarray or None
        The mean deviance of the held-out rows, for a unit of weight and a trial. It is glmnet's
        ``cvm``. For the Gaussian family, it is the mean squared error.
    cv_se : ndarray or None
        The standard error of `cv_deviance`, which is glmnet's ``cvsd``.
    fold_deviance : ndarray or None
        That mean for each fold, with a column for each. Given folds are in their labels' order.
        A saved file leaves it out, as it would describe the rows of a small fold.
    seed : int or None
        The seed of random folds. Pass it to `GLM.fit_path` to get the same folds again.
    l1_ratio : float
        The lasso's share of the penalty.
    names, family, link, classes
        As in the model.

    Examples
    --------
    >>> data = pd.DataFrame({"a": [0, 1, 2, 3, 4, 5], "b": [1, 0, 1, 0, 0, 1]})
    >>> data["count"] = [2, 3, 6, 7, 12, 20]
    >>> model = gs.GLM.from_formula("count ~ a + b", data, "poisson")
    >>> path = model.fit_path(penalties=[20, 1, 0.01])
    >>> path.nonzero.tolist()
    [0, 1, 2]
    >>> path.params["a"].round(1).to_dict()
    {20.0: 0.0, 1.0: 0.4, 0.01: 0.4}
    """

    __module__ = "gpustat"

    _kind = "glm_path"

    def __init__(
        self,
        predictor: Predictor,
        device_spec: str,
        options: FitOptions,
        estimates: PathEstimates,
        model: Refittable | None = None,
        row_folds: Callable[[], RowResult] | None = None,
    ) -> None:
        super().__init__(predictor, device_spec, model)
        self._options, self._estimates, self._row_folds = options, estimates, row_folds
        self.penalties, self.deviance = estimates.penalties.copy(), estimates.deviance.copy()
        self.params = self._labelled_params()
        self.nonzero: IntArray = np.count_nonzero(self._slopes().any(axis=2), axis=0)
        has_shape = predictor.family.has_aux_in_deviance
        self.shape = estimates.params[:, -1].copy() if has_shape else None
        self.is_converged = estimates.all_converged
        scores = estimates.scores
        self.cv_deviance = scores.mean.copy() if scores else None
        self.cv_se = scores.se.copy() if scores else None
        self.fold_deviance = scores.by_fold if scores else None
        self.seed, self.l1_ratio = scores.seed if scores else None, options.l1_ratio

    def _labelled_params(self) -> Matrix:
        names = self._predictor.link_scale_names
        values = self._estimates.params[:, : len(names)].copy()
        if not self._predictor.is_named:
            return values
        import pandas as pd

        index = pd.Index(self._estimates.penalties, name="penalty")
        return pd.DataFrame(values, index, names, copy=False)

    def _slopes(self) -> FloatArray:
        """Arrange the coefficients of X as columns by penalties by linear predictors."""
        return self._predictor.coefficients(self._estimates.params)[1:]

    def _finished(self) -> Self:
        """Make the best fit now, while a distributed model is open.

        Only a fit warns of unpenalised columns that separate the outcomes or are aliased, so a path
        that has such columns and no best fit makes another. A large ridge has no room for the
        matrices of a fit, which `best` says when it is read.
        """
        weights = self._options.penalty_weights
        with suppress(MemoryError):
            if self._estimates.choices:
                _ = self.best
            elif weights is not None and not weights.all():
                self.fit_at(self.penalties[0])
        return self

    def _require_folds(self, attribute: str) -> None:
        if not self._estimates.scores:
            raise ValueError(
                f"{attribute} comes from cross-validation, so pass fit_path a number of folds, as "
                "in folds=10; fit_at gives the fit at a penalty that you choose"
            )

    def _choices(self, attribute: str) -> FloatArray:
        self._require_folds(attribute)
        if (choices := self._estimates.choices) is None:
            raise ValueError(f"there is no {attribute}, as no held-out deviance is finite")
        return self._estimates.penalties[list(choices)]

    @property
    def best_penalty(self) -> float:
        """The penalty with the least `cv_deviance`, which is glmnet's ``lambda.min``."""
        return float(self._choices("best_penalty")[0])

    @property
    def penalty_1se(self) -> float:
        """The largest penalty within one standard error of the best: glmnet's ``lambda.1se``."""
        return float(self._choices("penalty_1se")[1])

    @cached_property
    def best(self) -> GLMFit:
        """The ordinary fit of all the rows at `best_penalty`. It needs folds."""
        return self.fit_at(float(self._choices("best")[0]))

    @property
    def folds(self) -> RowResult:
        """The number of each row's fold, from 0, or -1 for a row that is never held out."""
        self._require_folds("folds")
        self._require_model("folds")
        assert self._row_folds is not None
        return self._row_folds()

    def fit_at(self, penalty: float, *, tol: float = 1e-8, max_iter: int = 100) -> GLMFit:
        """Make the ordinary fit of all the rows at any penalty, starting from the path.

        It has the path's `l1_ratio`, `penalty_weights` and `standardize`. It needs the training
        rows, which a path from `gpustat.load` does not have.

        Parameters
        ----------
        penalty : float
            A penalty above 0. It need not be one of `penalties`.
        tol, max_iter
            As for `GLM.fit`.

        Returns
        -------
        GLMFit
            What `GLM.fit` gives for that penalty.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> path = gs.GLM.from_formula("count ~ dose", data, "poisson").fit_path()
        >>> path.fit_at(1.0).params.round(1).to_dict()
        {'Intercept': 0.9, 'dose': 0.4}
        """
        penalty = arguments.number(arguments.scalar(penalty), "penalty", above=0)
        tol = arguments.number(tol, "tol", above=0)
        max_iter = arguments.whole_number(max_iter, "max_iter", 1)
        model, estimates = cast(Refittable, self._require_model("fit_at")), self._estimates
        nearest = np.abs(np.log(estimates.penalties) - np.log(penalty)).argmin()
        start = with_valid_aux(self._predictor.family, estimates.params[nearest])
        return model._fit_from(start, replace(self._options, penalty=penalty), tol, max_iter)

    def summary(self) -> Summary:
        """Tabulate the penalties, with their counts of coefficients and their deviances.

        Returns
        -------
        Summary
            Print it, or show it in a notebook. Its attribute `table` is a DataFrame.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> path = gs.GLM.from_formula("count ~ dose", data, "poisson").fit_path(penalties=[20, 1])
        >>> path.summary().table.round(1)
           penalty  nonzero  deviance
        0     20.0        0      25.5
        1      1.0        1       0.7
        """
        return summaries.summarise(
            self._predictor.family, self._options, self._estimates, self.nonzero, self._device_spec
        )

    def plot(self) -> Figure:
        """Draw the coefficients against the penalty, and below them any cross-validated deviance.

        Each term of a formula has one colour. Only the first 500 coefficients to leave 0 are drawn.
        A separated level may run off the axis.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> path = gs.GLM.from_formula("count ~ dose", data, "poisson").fit_path(folds=3, seed=1)
        >>> [axes.get_ylabel() for axes in path.plot().axes]
        ['Coefficient', 'Held-out mean deviance']
        """
        return plots.draw(self._predictor, self._estimates, self._slopes(), self.nonzero)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out a distributed model, as its fits do."""
        if self._model is None or cast(Refittable, self._model)._local_rows() is not None:
            return vars(self)
        return vars(self) | {"_model": None, "_row_folds": None}

    def _content(self) -> dict[str, Any]:
        best = vars(self).get("best")
        return {
            "options": vars(self._options),
            "estimates": self._estimates.to_saved(),
            "best": best and best._content(),
        }

    @classmethod
    def _from_content(cls, content: dict[str, Any], predictor: Predictor, device_spec: str) -> Self:
        estimates = PathEstimates.from_saved(content["estimates"], len(predictor.names))
        path = cls(predictor, device_spec, FitOptions(**content["options"]), estimates)
        if content["best"] is not None:
            path.best = GLMFit._from_content(content["best"], predictor, device_spec)
        return path

    def __repr__(self) -> str:
        scores = self._estimates.scores
        choice = f", best penalty {self.best_penalty:.4g}" if self._estimates.choices else ""
        return (
            f"<GLMPath of {len(self.names)} parameters at {len(self.penalties)} penalties: "
            f"{scores.fold_count if scores else 'no'} folds{choice}, on {self._device_spec}>"
        )
