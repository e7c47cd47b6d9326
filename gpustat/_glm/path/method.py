"""The method `fit_path`, which local and distributed models inherit."""

from __future__ import annotations

import numbers
from contextlib import nullcontext
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from gpustat._glm import estimation
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.outcome_source import SHARES
from gpustat._glm.packed import PackedModel
from gpustat._glm.path import estimates
from gpustat._glm.path.estimates import Search
from gpustat._glm.path.folds import check_outcomes, read_folds
from gpustat._glm.path.parts import Parts
from gpustat._glm.path.rare_levels import keep_needed_rows
from gpustat._glm.path.result import GLMPath, Refittable
from gpustat._glm.penalty_weights import PenaltyWeights, read_penalty_weights
from gpustat._glm.types import FloatArray, RowValues
from gpustat._input import arguments, arrays, limits

MAX_PENALTIES = 10_000
_SEARCH_BYTES = 800.0  # about what the core keeps for a parameter, in the search of each fold


class _Model(Refittable, Protocol):
    """What `fit_path` asks of its model. See `Model` for the meanings."""

    def _packed(self) -> PackedModel: ...

    def _parts(self, argument: str, values: object) -> Parts: ...

    def _refuse_absorbed(self, method: str) -> None: ...


def _read_penalties(penalties: object) -> int | FloatArray:
    if isinstance(penalties := arguments.scalar(penalties), numbers.Integral):
        return arguments.whole_number(penalties, "penalties", 1, MAX_PENALTIES)
    if penalties is None or isinstance(penalties, numbers.Number | str):
        raise TypeError(
            f"penalties must be a count, or a list of values such as [0.1, 0.01], not {penalties!r}"
        )
    values = np.asarray(arrays.real_numbers(penalties, "penalties"), np.float64)
    if values.ndim != 1 or not 1 <= len(values) <= MAX_PENALTIES:
        raise ValueError(
            f"penalties must list from 1 to {MAX_PENALTIES} values, but its shape is {values.shape}"
        )
    if (is_invalid := ~(np.isfinite(values) & (values > 0))).any():
        raise ValueError(
            f"penalties must be finite and above 0, but one is {values[is_invalid][0]}"
            + "; for no penalty, use fit()" * bool(values[is_invalid][0] == 0)
        )
    return np.unique(values)[::-1].copy()


def _read_search(
    model: PackedModel, penalties: object, min_ratio: object, tol: object, max_iter: object
) -> Search:
    grid = _read_penalties(penalties)
    if min_ratio is None:
        is_wide = model.core.facts()["observations"] < len(model.predictor.columns)
        min_ratio = 1e-2 if is_wide else 1e-4
    elif not isinstance(grid, int):
        raise ValueError("min_ratio ends the grid for a count of penalties, but these are values")
    return Search(
        grid,
        arguments.number(min_ratio, "min_ratio", above=0, below=1),
        arguments.number(tol, "tol", above=0),
        arguments.whole_number(max_iter, "max_iter", 1),
    )


def _check_memory(size: int, search: Search, fold_count: int) -> None:
    """Refuse a path of `size` parameters whose estimates and searches would fill the memory."""
    count = search.penalties if isinstance(search.penalties, int) else len(search.penalties)
    results, searches = 16.0 * count * size, _SEARCH_BYTES * (1 + fold_count) * size
    limits.check_memory(
        results + searches,
        f"a path of {size} parameters, with {count} penalties and {fold_count} folds,",
        f"use fewer {'folds' if fold_count and searches > results else 'penalties'}",
    )


def _check_model(model: PackedModel) -> None:
    """Refuse a model that has nothing to penalise, or whose intercept has no finite estimate."""
    predictor, facts = model.predictor, model.core.facts()
    family = predictor.family
    if not predictor.columns:
        raise ValueError("fit_path needs columns to penalise, but X has none")
    estimation.require_every_class(model)
    if not predictor.intercept or family.has_squared_error:
        return
    if family.has_classes and facts["empty_class"] >= 0:
        raise ValueError(
            f"no row is in the class {family.classes[facts['empty_class']]!r}, so its intercept "
            "has no finite estimate; leave it out of classes= or of y's categories"
        )
    if not family.has_classes and facts["mean_y"] in family.mean_bounds:
        outcome = "a success" if facts["mean_y"] else "0"
        raise ValueError(f"every y is {outcome}, so the intercept has no finite estimate")


class FitsPaths:
    """Gives a model the method `fit_path`."""

    def fit_path(
        self: _Model,
        *,
        l1_ratio: float = 1.0,
        penalties: int | ArrayLike = 100,
        penalty_weights: PenaltyWeights = None,
        standardize: bool = False,
        folds: int | RowValues | None = None,
        seed: int | None = None,
        groups: RowValues | None = None,
        min_ratio: float | None = None,
        tol: float = 1e-6,
        max_iter: int = 1000,
    ) -> GLMPath:
        """Fit an elastic net at each of many penalties, and choose one by cross-validation.

        Each penalty starts from the estimates of the one before, and the folds share each pass
        over X. A model with absorbed effects takes no penalty, so it raises ValueError.

        Parameters
        ----------
        l1_ratio : float, default 1
            The lasso's share of the penalty, which is glmnet's alpha: 1 is lasso and 0 is ridge.
        penalties : int or array_like, default 100
            How many penalties to fit, or their values in any order. A count gives glmnet's grid.
            That falls in equal ratios from the least penalty that sets every penalised coefficient
            to 0.
        penalty_weights : dict or array_like, optional
            What multiplies the penalty of each column, as for `fit`. 0 leaves a term unpenalised.
        standardize : bool, default False
            Penalise each coefficient as if its column had a standard deviation of 1. That is
            glmnet's default. Each fold uses the standard deviations of its own training rows.
        folds : int, array_like or str, optional
            The number of random folds, or a label for each row's fold. For a model from a formula,
            it may be the name of a column of labels. Random folds have equal sizes, and equal
            shares of each class or of the rows with events. The default is not to cross-validate.
        seed : int, optional
            The same seed gives the same random folds.
        groups : array_like or str, optional
            Each row's group, such as its patient, or the name of a column. All the rows of a group
            then go to the same random fold.
        min_ratio : float, optional
            The grid's last penalty over its first. The default is 1e-4, or 1e-2 if X has more
            columns than rows.
        tol : float, default 1e-6
            Fit each penalty to about this many standard errors.
        max_iter : int, default 1000
            Give up on a penalty after this many passes over X, with a `ConvergenceWarning`.

        Returns
        -------
        GLMPath
            The estimates at each penalty. With `folds`, it also has their held-out deviances, and
            the fit at the best penalty.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> data = pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "c"])
        >>> data["count"] = rng.poisson(np.exp(0.5 * data["a"]))
        >>> model = gs.GLM.from_formula("count ~ a + b + c", data, "poisson")
        >>> path = model.fit_path(folds=5, seed=1)
        >>> path.params.shape
        (100, 4)
        >>> round(float(path.best.params["a"]), 1)
        0.4
        """
        self._refuse_absorbed("fit_path")
        model = self._packed()
        predictor = model.predictor
        _check_model(model)
        weights = read_penalty_weights(predictor, penalty_weights)
        scale = "pearson" if predictor.outcome.form == SHARES else None  # for a ridge's errors
        options = FitOptions.read("nonrobust", scale, 0.0, l1_ratio, standardize, False, weights)
        search = _read_search(model, penalties, min_ratio, tol, max_iter)
        split = read_folds(self._parts, folds, groups, seed)
        if split and (predictor.intercept or predictor.family.has_cutpoints):
            check_outcomes(predictor.family, split)
        count, seed = (split.count, split.seed) if split else (0, None)
        _check_memory(len(predictor.names), search, count)
        split = split and keep_needed_rows(predictor, weights, split)
        plain = nullcontext(model.single_core or model.core)
        with split.parts.folded_core(split.rule, count) if split else plain as core:
            found = estimates.estimate(core, options, search, count, seed)
        row_folds = split.parts.row_folds(split.rule) if split else None
        return GLMPath(predictor, model.device_spec, options, found, self, row_folds)._finished()
