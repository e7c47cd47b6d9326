"""A fit's averages with their gradients, and their errors by the delta method."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import estimability, robust
from gpustat._glm.contrasts import with_tests
from gpustat._glm.fitted import FittedModel
from gpustat._glm.marginal import bounds, sums
from gpustat._glm.marginal.jobs import Job
from gpustat._glm.marginal.options import Options
from gpustat._glm.marginal.requests import Request
from gpustat._glm.marginal.source import Source
from gpustat._glm.marginal.sums import Sums
from gpustat._glm.result import Result
from gpustat._glm.types import BoolArray, FloatArray

_MAX_LOADINGS = 1 << 22  # the most that are held at once
_ROUNDING = 1e-8  # of a gradient, relative to the terms that it sums; derivatives are differences


@dataclass(frozen=True)
class Gradients:
    """The gradients of some estimates by theta: ``weights @ shared + own``.

    Thousands of estimates may have only a few `shared` vectors. `own` is the part that comes
    through the variables' own columns, and is sparse.
    """

    weights: sparse.csr_array
    shared: FloatArray
    own: sparse.csr_array

    def __add__(self, other: Self) -> Self:
        """Add the gradients of the same sums over other rows."""
        return replace(self, shared=self.shared + other.shared, own=self.own + other.own)

    def __abs__(self) -> Self:
        """Bound the magnitudes that each entry was summed from."""
        return type(self)(abs(self.weights), np.abs(self.shared), abs(self.own))

    def combined(self, matrix: Any) -> Self:
        """Give the gradients of `matrix` times the estimates."""
        return replace(self, weights=matrix @ self.weights, own=matrix @ self.own)

    def times(self, matrix: FloatArray) -> FloatArray:
        """Multiply by a matrix that has a row for each of theta's leading entries."""
        entries = slice(len(matrix))
        shared = self.weights @ (self.shared[:, entries] @ matrix)
        return np.asarray(shared + self.own[:, entries] @ matrix)

    def loadings(self, root: FloatArray) -> Iterator[FloatArray]:
        """Yield ``times(root)`` in runs of rows."""
        shared, own = self.shared[:, : len(root)] @ root, self.own[:, : len(root)]
        step = max(_MAX_LOADINGS // max(root.shape[1], 1), 1)
        for start in range(0, own.shape[0], step):
            yield self.weights[start : start + step] @ shared + own[start : start + step] @ root


def _gradients(job: Job, found: Sums, size: int) -> Gradients:
    """Give the gradients of a job's sums, by case, group and mean."""
    nodes, groups, means, _, predictors = found.by_b.shape
    weights: Any = sparse.eye_array(nodes) if found.weights is None else found.weights[..., 0]
    by_b = found.by_b.reshape(nodes, groups * means, -1, predictors)
    if found.weights is not None and job.is_slope:  # it is the same in every direction
        by_b = np.broadcast_to(by_b[:1], (job.count, *by_b.shape[1:]))
    elif found.weights is not None:
        by_b = np.tensordot(found.weights[..., 0], by_b, 1)
    slots, cases, columns, values = job.entries.where(job.entries.columns < size)
    rows = cases[:, None, None] * (groups * means) + np.arange(groups * means)[:, None]
    products = values[:, None, None] * by_b[cases, :, slots]
    places: Any = np.broadcast_arrays(rows, columns[:, None, None] + np.arange(predictors))
    shape = job.count * groups * means, size
    own = sparse.csr_array((products.ravel(), tuple(each.ravel() for each in places)), shape)
    weights = sparse.kron(sparse.csr_array(weights), sparse.eye_array(groups * means), "csr")
    return Gradients(weights, found.by_theta.reshape(-1, size), own)


@dataclass(frozen=True)
class _Answer:
    """One partition's sums, by case, group and mean."""

    totals: FloatArray  # of each group's weights
    values: FloatArray
    gradients: Gradients
    has_aliased: BoolArray  # whether a case's variables have a column that is aliased
    is_slope: BoolArray  # for each case

    def __add__(self, other: Self) -> Self:
        totals, values = self.totals + other.totals, self.values + other.values
        return replace(
            self, totals=totals, values=values, gradients=self.gradients + other.gradients
        )

    def combined(self, matrix: sparse.csr_array) -> tuple[Gradients, Gradients]:
        """Give the gradients of `matrix` times the sums, and the sizes of what each entry adds."""
        return self.gradients.combined(matrix), abs(self.gradients).combined(abs(matrix))


def _answer(request: Request, source: Any) -> _Answer:
    groups, theta, size = request.number_groups(source), source.estimates(), source.gradient_size
    is_aliased = source.arranged(1.0 * source.fit.result.is_aliased[None])[:, 0] > 0
    values, parts, has_aliased, is_slope = [], [], [], []
    for batch in sums.batches(request.jobs(source), source.rows.count):
        for job, found in zip(batch, sums.run(source, batch, theta, groups, True), strict=True):
            values.append(found.at_cases()[:, 0])
            parts.append(_gradients(job, found, size))
            marks = np.zeros(job.count, bool)
            if job.is_slope:
                marks[job.entries.cases[np.isin(job.entries.columns, is_aliased.nonzero())]] = True
            else:
                marks[:] = np.isin(job.columns, is_aliased.nonzero()).any()
            has_aliased.append(marks)
            is_slope.append(np.full(job.count, job.is_slope))
    gradients = Gradients(
        sparse.block_diag([part.weights for part in parts], "csr"),
        np.vstack([part.shared for part in parts]),
        sparse.vstack([part.own for part in parts], "csr"),
    )
    totals = request.totals(source, groups)
    marked = map(np.concatenate, (has_aliased, is_slope))
    return _Answer(totals, np.concatenate(values), gradients, *marked)


def row_norms(loadings: FloatArray) -> FloatArray:
    """Give the length of each row, without overflow."""
    return np.asarray(np.hypot.reduce(loadings, axis=1, initial=0))


class FitSource(Source):
    """A fit, whose averages get errors from its covariance."""

    def __init__(self, result: Result, options: Options, fit: FittedModel) -> None:
        super().__init__(result, options)
        options.refuse("thin", "a posterior")
        self.fit = fit

    def estimates(self) -> FloatArray:
        """Give theta at the estimates, as a column."""
        return self.theta(self.fit.result.params[None])

    def errors(self, gradients: Gradients, root: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Give the standard errors and their degrees of freedom. `root` is by theta."""
        errors, df = [], []
        for loadings in gradients.loadings(root):
            errors.append(row_norms(loadings))
            df.append(np.full(len(loadings), self.fit.t_df(loadings), np.float64))
        return np.concatenate(errors), np.concatenate(df)

    def unbounded_columns(self) -> list[int]:
        """List the columns of the covariance's root that `errors` is not to be given."""
        return self.fit.result.unbounded_columns or []

    def null_vectors(self) -> FloatArray:
        """Give directions of theta in which the training rows' linear predictors do not move."""
        null, columns = self.fit.result.null_vector, self.fit.result.null_columns
        if columns is not None:
            null = estimability.without_noise(null, [0, *columns])
        return np.asarray(np.kron(null[:, None], np.eye(self.family.predictors)))

    def _is_inestimable(self, gradients: Gradients, sizes: Gradients) -> BoolArray:
        """Mark the estimates that depend on which of some collinear columns was left out."""
        null = self.null_vectors()
        if not null.any():
            return np.zeros(gradients.own.shape[0], bool)
        # A row's prediction is estimable if its product with the null vector is between -1 and 1.
        tolerances = _ROUNDING * np.abs(null) + np.eye(*null.shape)
        return np.asarray((np.abs(gradients.times(null)) > sizes.times(tolerances)).any(axis=1))

    def _lacks_error(self, gradients: Gradients, sizes: Gradients, are_means: bool) -> BoolArray:
        """Mark the estimates that have much of their error in the sandwich's null space."""
        if (basis := self.fit.result.null_space) is None:
            return np.zeros(gradients.own.shape[0], bool)
        null = self.arranged(basis.T)
        if not are_means:  # as a coefficient does, an effect answers only for its own columns
            products, magnitudes = gradients.own[:, : len(null)], sizes.own[:, : len(null)]
            return robust.involves_null_space((products @ null).T, (magnitudes @ abs(null)).T)
        # The share of the rows whose predictions the null space moves.
        shares = np.abs(gradients.times(null / np.abs(null).max(axis=0).clip(1e-300))).sum(axis=1)
        whole = sizes.times(np.ones((self.family.predictors, 1)))[:, 0]
        return np.asarray(shares > robust.MIN_NULL_FRACTION * whole)

    def _errors(self, gradients: Gradients, sizes: Gradients) -> tuple[FloatArray, Any]:
        result = self.fit.result
        if self.fit.options.l1_ratio:
            return np.full(gradients.own.shape[0], np.nan), result.test_df
        root, unbounded = self.arranged(result.cov_root.T), self.unbounded_columns()
        # The huge variance of a level with no events cancels in other levels' estimates.
        huge, root[:, unbounded] = root[:, unbounded], 0
        products, magnitudes = gradients.times(huge), sizes.times(np.abs(huge))
        errors, df = self.errors(gradients, root)
        is_real = np.abs(products) > _ROUNDING * magnitudes
        return np.hypot(errors, row_norms(np.where(is_real, products, 0))), df

    def _is_separated(self, request: Request, answer: _Answer) -> BoolArray:
        """Mark the estimates that rest on a mean which separation presses against a bound."""
        cases = request.of_each_case()
        matrix, constants = cases.combination(self.family, answer.totals)
        errors = self._errors(*answer.combined(matrix))[0]
        is_slope = cases.for_rows(answer.is_slope, len(errors))
        values = matrix @ answer.values.ravel() + constants * ~is_slope
        marks = bounds.is_separated(self.fit, values, errors, is_slope)
        return np.ravel(abs(request.contrasts) @ marks.reshape(len(answer.values), -1)) > 0

    def _warn_of_aliasing(self, names: NDArray[Any], is_void: BoolArray, others: BoolArray) -> None:
        aliased = quote(np.array(self.predictor.names, object)[self.fit.result.is_aliased])
        smaller = "include its effect, as the data cannot tell the two apart"
        for marks, outcome in ((is_void, "are NaN"), (others, smaller)):
            if marks.any():
                subject = quote(dict.fromkeys(names[marks]))
                text = f"the estimates for {subject} depend on the aliased {aliased}, and {outcome}"
                warn(text, DataWarning)

    def summarise(self, request: Request) -> dict[str, FloatArray]:
        """Give the estimates, with their errors, intervals and p-values."""
        answer = reduce(operator.add, self.over_rows(partial(_answer, request)))
        matrix, constants = request.combination(self.family, answer.totals)
        estimates = constants + matrix @ answer.values.ravel()
        gradients, sizes = answer.combined(matrix)
        errors, df = self._errors(gradients, sizes)
        names = request.row_names(len(errors))

        is_inestimable = self._is_inestimable(gradients, sizes)
        is_void = is_inestimable & request.for_rows(answer.has_aliased, len(errors))
        self._warn_of_aliasing(names, is_void, is_inestimable & ~is_void)
        lacks_error = self._lacks_error(gradients, sizes, request.are_means) & ~is_void
        if lacks_error.any():
            subject = quote(dict.fromkeys(names[lacks_error]))
            warn(robust.explain_nan(subject, bool(self.fit.result.cluster_count)), DataWarning)
        if not self.fit.result.converged:
            errors[self._is_separated(request, answer) & ~np.isnan(errors)] = np.inf
        estimates[is_void], errors[is_void | lacks_error] = np.nan, np.nan

        columns = with_tests(self.fit, estimates, errors, df, self.options.level)
        if request.are_means:
            half_widths = self.fit.critical_value(self.options.level, df) * errors
            columns["lower"], columns["upper"] = bounds.interval(
                self.family, estimates, half_widths
            )
        return columns
