"""Marginal effects and means of a fit with absorbed effects.

An average depends on the effects, so their errors count. Write Z for their dummies, W for the rows'
information and s for their scores. If the average has the gradients g by the coefficients and h by
the effects, let a solve Z'WZ a = h. The average's error is then

    (g - X'WZa)' (the coefficients' error) + (Za)' s.

The two terms are independent under the model. A sandwich gives them a covariance.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol, cast

import numpy as np
from scipy import sparse

from gpustat import _core
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import clusters
from gpustat._glm.absorbed.effects import Effects
from gpustat._glm.absorbed.groups import Groups
from gpustat._glm.absorbed.sandwich import Recipe, Way
from gpustat._glm.estimation import with_valid_aux
from gpustat._glm.fitted import FittedModel
from gpustat._glm.marginal.bounds import MAX_LINK_ERROR
from gpustat._glm.marginal.estimates import FitSource, Gradients
from gpustat._glm.marginal.options import Options
from gpustat._glm.marginal.source import AveragedRows, Part, PartRows
from gpustat._glm.result import LocalTrainingData, Result
from gpustat._glm.types import FloatArray
from gpustat._input.codes import Encoding

_SHIFT = 1e-7  # of the linear predictors, relative to the largest, so that no residual is 0
_STEP = 1e-5  # of a central difference on the scale of an ordinal model's link


class _AbsorbingModel(Protocol):
    _absorbed: Groups


class _Training:
    """The training rows at the estimates, with a dispersion of 1."""

    def __init__(
        self, fit: FittedModel, model: LocalTrainingData, groups: Groups, effects: FloatArray
    ) -> None:
        family, self._core, self.groups = fit.family, model._core, groups
        self._is_active, offset = model._rows_with_weight(), model._core.row_data("offset")
        self._offset = np.nan_to_num(effects) + (0 if offset is None else offset)
        self._params = with_valid_aux(family, fit.result.params).copy()
        if family.has_scalar_aux and family.has_dispersion:
            self._params[-1] = 1
        self._cut_steps = _STEP * np.eye(len(self._params))[len(self._params) - family.cuts :]
        self.scores = self._rows("scores")
        self.weights = self._observed_weights() if family.cuts else self._expected_weights()
        frequencies = self._core.row_data("freq_weights")
        # A row that stands for f rows has the sum of their scores.
        self.own_scores = self.scores / np.where(
            self._is_active, 1 if frequencies is None else frequencies, 1
        )
        self._cut_weights, self._cut_scores = -self._by_cuts("scores"), self._by_cuts("likelihood")
        self.terms = tuple(
            (n, None, c, None) for n, c in zip(groups.code_counts, groups.codes, strict=True)
        )

    def _rows(self, name: str, shift: float = 0, step: FloatArray | float = 0) -> FloatArray:
        values = self._core.rows(name, self._params + step, self._offset + shift)
        return np.where(self._is_active, values, 0)

    def _by_cuts(self, name: str) -> FloatArray:
        steps = [self._rows(name, 0, step) - self._rows(name, 0, -step) for step in self._cut_steps]
        return np.reshape(steps, (len(steps), len(self._offset))) / (2 * _STEP)

    def _observed_weights(self) -> FloatArray:
        return np.maximum(self._rows("scores", -_STEP) - self._rows("scores", _STEP), 0) / (
            2 * _STEP
        )

    def _expected_weights(self) -> FloatArray:
        """Use that a score is the row's weight times its working residual."""
        shift = _SHIFT * (np.abs(self._rows("predictors")).max() or 1.0)
        scores, residuals = (
            np.stack([self._rows(name, -shift), self._rows(name, shift)])
            for name in ("scores", "working")
        )
        squares = np.square(residuals).sum(axis=0)
        return np.asarray((scores * residuals).sum(axis=0) / np.where(squares > 0, squares, 1))

    def solve(self, vectors: FloatArray) -> FloatArray:
        """Solve with Z'WZ, for each row of `vectors`."""
        return _core.solve_levels(self.terms, self.weights, np.ascontiguousarray(vectors))

    def expand(self, effects: FloatArray) -> FloatArray:
        """Multiply by Z."""
        parts = np.split(effects, np.cumsum(self.groups.code_counts)[:-1])
        return np.asarray(sum(part[c] for part, c in zip(parts, self.groups.codes, strict=True)))

    def collect(self, values: FloatArray) -> FloatArray:
        """Multiply by Z'."""
        return np.concatenate([np.bincount(codes, values, n) for n, _, codes, _ in self.terms])

    def _by_params(self, values: FloatArray, of_x: FloatArray, of_cuts: FloatArray) -> FloatArray:
        sums = _core.stored_column_sums(self._core, (of_x * values)[None])
        return np.concatenate([sums[0], of_cuts @ values])

    def information_times(self, effects: FloatArray) -> FloatArray:
        """Multiply by the information between theta's leading entries and the effects."""
        return self._by_params(self.expand(effects), self.weights, self._cut_weights)

    def scores_times(self, values: FloatArray) -> FloatArray:
        """Sum the rows' scores for theta's leading entries, each times its value."""
        return self._by_params(values, self.scores, self._cut_scores)


def _signed_ways(ways: Iterable[Way]) -> Iterator[tuple[int, Way]]:
    for sign, numbers in clusters.intersections([way.codes.astype(np.int64) for way in ways]):
        yield sign, Way(numbers.astype(np.int32), int(numbers.max()) + 1)


class _Sandwich:
    """The parts of a sandwich that involve the effects."""

    def __init__(self, training: _Training, recipe: Recipe) -> None:
        self._training, self._ways = training, list(_signed_ways(recipe.ways))

    def _cluster_totals(self, shifts: FloatArray) -> FloatArray:
        """Give each row its cluster's sum of `shifts` times the scores."""
        if not self._ways:
            return shifts * self._training.own_scores
        terms = shifts * self._training.scores
        return np.asarray(sum(s * np.bincount(w.codes, terms)[w.codes] for s, w in self._ways))

    def meat(self, solutions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give the covariance of each (Za)'s with the others, and with the profiled scores."""
        training, by_level, by_param = self._training, [], []
        for solution in solutions:
            totals = self._cluster_totals(training.expand(solution))
            by_level.append(training.collect(totals * training.scores))
            by_param.append(training.scores_times(totals))
        explained = map(training.information_times, training.solve(np.array(by_level)))
        return solutions @ np.transpose(by_level), np.subtract(by_param, list(explained))

    def nested_meat(self, gradients: FloatArray) -> FloatArray:
        """Give the covariance that the clusters cannot show, from the rows' own scores.

        The scores of a level add up to 0. So a level that lies within one cluster would seem to
        have an effect with no error.
        """
        training, groups = self._training, self._training.groups
        information = training.collect(training.weights)
        squares = training.collect(training.scores * training.own_scores)
        variances = squares / np.square(np.where(information > 0, information, np.inf))
        starts, signs = np.cumsum([0, *groups.code_counts]), np.zeros(len(variances))
        for sign, way in self._ways:
            if nested := [k for k in range(len(groups.codes)) if way.nests(groups, k)]:
                finest = max(nested, key=groups.code_counts.__getitem__)
                signs[starts[finest] : starts[finest + 1]] += sign
        return np.asarray(gradients * (signs * variances) @ gradients.T)


def _quadratic_forms(weights: sparse.csr_array, matrix: FloatArray) -> FloatArray:
    return np.asarray(weights.multiply(weights @ matrix).sum(axis=1))


class AbsorbedSource(FitSource):
    """Each row keeps its levels' effects. A fit from a saved file has no `recipe`."""

    def __init__(
        self,
        result: Result,
        options: Options,
        fit: FittedModel,
        effects: Effects,
        recipe: Recipe | None,
    ) -> None:
        super().__init__(result, options, fit)
        self._effects, self._recipe = effects, recipe
        # As in `Groups`, a last code is for a missing value.
        counts = (len(factor.values) + 1 for factor in effects.factors.values())
        # A linear model's slopes and differences do not depend on the effects.
        self._cancel = self.family.link == "identity" and options.method == "marginal_effects"
        self.parts = [Part(count, has_errors=not self._cancel) for count in counts]
        self.grouping_columns = self.absorbed_columns = frozenset(effects.design.columns)

    def estimates(self) -> FloatArray:
        """As in `FitSource`."""
        effects = [
            np.append(f.values, np.nan)[:, None, None] for f in self._effects.factors.values()
        ]
        return self.theta(self.fit.result.params[None], effects)

    def unbounded_columns(self) -> list[int]:
        """List none, as the effects may run off too, and only `errors` allows for them."""
        return []

    def null_vectors(self) -> FloatArray:
        """As in `FitSource`."""
        null = [f.null_values for f in self._effects.factors.values() if f.null_values is not None]
        padded = (np.append(np.nan_to_num(values), 0) for values in null)
        whole = np.concatenate([super().null_vectors()[:, 0], np.zeros(self.family.cuts), *padded])
        return whole[: self.gradient_size, None]

    def _read_rows(self) -> AveragedRows:
        rows, effects = super()._read_rows(), self._effects
        if self.options.new is None:
            groups = cast(_AbsorbingModel, self.model)._absorbed
            row_codes = groups.codes
        else:
            arguments = rows.table, rows.data.rows.index
            found = effects.read_levels(*arguments, "leave those rows out of new")
            row_codes = tuple(codes.astype(np.int32) for codes in found)
            if np.isnan(totals := effects.of_new(*arguments, "raise").totals).any():
                rows.data = rows.data.plus_offset(0 * totals)
        pairs = zip(effects.factors.items(), row_codes, strict=True)
        encodings = {name: Encoding(c, f.labels) for (name, f), c in pairs if f.labels.nlevels == 1}
        return replace(rows, parts=list(map(PartRows, row_codes)), encodings=encodings)

    def _hidden_variances(
        self, gradients: Gradients, of_effects: FloatArray, solutions: FloatArray
    ) -> FloatArray:
        """Give the model-based variances from effects that ran off, which a sandwich misses."""
        dispersion = self.fit.result.deviance / self.fit.result.nobs
        variances = dispersion * _quadratic_forms(gradients.weights, solutions @ of_effects.T)
        by_link = abs(gradients.weights) @ np.abs(of_effects).sum(axis=1) / len(self.parts)
        return np.where(variances > np.square(MAX_LINK_ERROR * by_link), variances, 0)

    def errors(self, gradients: Gradients, root: FloatArray) -> tuple[FloatArray, FloatArray]:
        """As in `FitSource`, with the errors of the effects."""
        if self._cancel:
            return super().errors(gradients, root)
        count, recipe, result = gradients.own.shape[0], self._recipe, self.fit.result
        if self.result._model is None or recipe is None:
            warn(
                "the standard errors are NaN, as these averages depend on the absorbed effects, "
                "whose errors need the training rows. A result from gpustat.load has none",
                DataWarning,
            )
            return np.full(count, np.nan), np.full(count, result.test_df)
        if count <= len(gradients.shared):  # each shared vector takes a solve
            shared = gradients.weights @ gradients.shared
            gradients = Gradients(sparse.eye_array(count, format="csr"), shared, gradients.own)
        groups = cast(_AbsorbingModel, self.model)._absorbed
        training = _Training(self.fit, self.model, groups, self._effects.of_training(groups))
        of_params, of_effects = np.split(np.nan_to_num(gradients.shared), [len(root)], axis=1)
        solutions = training.solve(of_effects)
        explained = [training.information_times(solution) for solution in solutions]
        profiled = replace(gradients, shared=of_params - explained)
        errors, df = super().errors(profiled, root)
        if self.fit.options.is_robust:
            sandwich, bread = _Sandwich(training, recipe), self.arranged(recipe.bread_root.T)
            meat, cross = sandwich.meat(solutions)
            crossed = gradients.weights.multiply(profiled.times(bread @ (bread.T @ cross.T)))
            covariance = recipe.factor * meat
            covariance += sandwich.nested_meat(of_effects) * result.nobs / max(result.df_resid, 1)
            variances = errors**2 + 2 * recipe.factor * crossed.sum(axis=1)
            if not result.converged:
                variances += self._hidden_variances(gradients, of_effects, solutions)
        else:
            covariance, variances = recipe.factor * solutions @ of_effects.T, errors**2
        with np.errstate(invalid="ignore"):  # clusters in several ways may give less than 0
            return np.sqrt(variances + _quadratic_forms(gradients.weights, covariance)), df
