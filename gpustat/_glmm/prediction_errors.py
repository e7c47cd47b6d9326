"""The variance of a mixed fit's linear predictors, from its coefficients and its group effects.

A prediction's error has two independent parts. The *outer* part is all that varies with the
intercept, the dense columns' coefficients, any cutpoints and the variances. It is a short vector
for each row. The *inner* part is the remaining error of the group effects and of the factors'
coefficients. Those make up a sparse system with a border, whose selected inverse gives its
variance.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from gpustat import _core
from gpustat._device import selection
from gpustat._glm import products
from gpustat._glm.prediction_errors import Covariance, choose_covariance
from gpustat._glm.predictor import PredictionData
from gpustat._glm.types import FloatArray, IntArray
from gpustat._glmm import row_effects
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.row_effects import RowEffects
from gpustat._input import arrays
from gpustat._linalg import ordering

if TYPE_CHECKING:
    from gpustat._core import MixedGroupEstimate, SparseSystem

# The system is factored again for each batch of rows, so batches are large.
_MAX_BATCH_ENTRIES = 1 << 24


def _split_border(system: SparseSystem, kept: IntArray) -> tuple[SparseSystem, sparse.csr_array]:
    """Give the system with only the `kept` columns of its border, and all of B."""
    order, rows, columns = system["order"], system["rows"], system["columns"]
    is_border, border = rows >= order, system["border"]
    places = columns[is_border], rows[is_border] - order
    matrix = sparse.csr_array((system["values"][is_border], places), (order, border))
    numbers = np.r_[np.arange(order), np.full(border, -1)]
    numbers[order + kept] = order + np.arange(len(kept))
    is_kept, result = (rows := numbers[rows]) >= 0, system.copy()
    result["border"], result["rows"] = len(kept), rows[is_kept].astype(np.uint32)
    result["columns"], result["values"] = columns[is_kept], system["values"][is_kept]
    return result, matrix


class _Parts:
    """Splits a fit's errors into their inner and outer parts.

    All that varies with the intercept and the dense columns moves from the border to the outer
    part. A row then has few entries in the system, and no digits are lost to a column far from 0.
    """

    def __init__(self, fit: FittedMixedModel, root: FloatArray, data: PredictionData) -> None:
        self._data, self._device = data, selection.device_or_cpu(data.device_spec)
        params, x = fit.estimate["border_params"], data.read_x(0, 1)
        columns, size = params - fit.predictor.intercept, len(params)  # the intercept's is -1
        is_dense = np.isin(columns, [-1, *x.dense_positions])
        self._columns, inner = columns[~is_dense], root[params[~is_dense], :size]
        self._system, border = _split_border(fit.estimate["system"], np.flatnonzero(~is_dense))
        basis = np.linalg.qr(root[params[is_dense], :size].T).Q
        inner = inner - inner @ basis @ basis.T
        self._covariance = inner @ inner.T
        moved = root[:, :size] @ basis
        self.outer_root = np.hstack([moved, root[:, size:]])
        self._moves = -border @ moved[params]  # of the standard normal variables behind the effects
        if self._moves.size:
            self._moves = _core.sparse_solve(
                self._device, self._system, arrays.contiguous(self._moves), ordering.minimum_degree
            )

    def effect_root(self, estimate: MixedGroupEstimate) -> FloatArray:
        """Give how a group's effects move with the columns of `outer_root`."""
        (levels, width), first = estimate["effects"].shape, estimate["first_effect"]
        moves = self._moves[first : first + levels * width]
        moved = estimate["loading"] @ moves.reshape(levels, width, moves.shape[1])
        return np.concatenate([moved, estimate["effect_root"]], axis=2)

    def _border_entries(self, x: arrays.Table) -> sparse.csr_array:
        matrix = sparse.hstack([term.matrix() for term in x.terms], "csr")
        place = np.zeros(len(x.names), np.intp)
        place[np.concatenate([term.columns for term in x.terms])] = np.arange(matrix.shape[1])
        return matrix[:, place[self._columns]]

    def _entries(self, batch: slice, effects: Sequence[RowEffects]) -> sparse.csr_array:
        """Give some rows' entries in the system. One that is not finite counts as 0."""
        values, indices = [], []
        for part in (whole.take(batch) for whole in effects):
            size, is_fitted = len(part.rows.columns), part.is_fitted[:, None]
            first = part.estimate["first_effect"] + size * (part.rows.codes[:, None] * is_fitted)
            values.append(np.where(is_fitted, part.loaded_columns(), 0.0))
            indices.append(first + np.arange(size, dtype=np.int32))
        count, width = (entries := np.hstack(values)).shape
        starts = width * np.arange(count + 1, dtype=np.int32)
        shape = count, self._system["order"]
        rows = sparse.csr_array((entries.ravel(), np.hstack(indices).ravel(), starts), shape)
        if self._columns.size:
            x = self._data.read_x(batch.start, batch.stop)
            rows = sparse.hstack([rows, self._border_entries(x)], "csr")
        rows.data[~np.isfinite(rows.data)] = 0
        rows.eliminate_zeros()
        return rows

    def inner_variances(self, effects: Sequence[RowEffects]) -> FloatArray:
        """Give the variance of every row's inner part."""
        count, width = self._data.rows.count, sum(len(part.rows.columns) for part in effects)
        if self._columns.size:
            sample = self._data.read_x(0, min(count, 256))
            width += self._data.copied_width + round(products.term_entries_per_row(sample))
        step, variances = max(_MAX_BATCH_ENTRIES // width, 1), np.empty(count)
        for start in range(0, count, step):
            batch = slice(start, min(start + step, count))
            rows = self._entries(batch, effects)
            matrix = rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data
            variances[batch] = _core.inverse_forms(
                self._device, self._system, self._covariance, *matrix, ordering.minimum_degree
            )
        return np.maximum(variances, 0)


def fixed_covariance(fit: FittedMixedModel, root: FloatArray, data: PredictionData) -> Covariance:
    """Give the covariance of the fixed part alone, from a root of the parameters' covariance."""
    roots = np.moveaxis(fit.predictor.coefficients(root.T), 2, 0)
    return choose_covariance(roots, root[len(root) - fit.family.cuts :], data)


class Errors:
    """The errors of the fitted linear predictors of `data`, with the fitted `effects` in them.

    `root` is that of the parameters' covariance. A row whose level is new has no error from that
    group here, as it has no fitted effect.
    """

    def __init__(
        self,
        fit: FittedMixedModel,
        root: FloatArray,
        data: PredictionData,
        effects: Sequence[RowEffects],
    ) -> None:
        self._effects = [part for part in effects if part.is_fitted.any()]
        if not self._effects:
            self._fixed: Covariance | None = fixed_covariance(fit, root, data)
            self.cut_root = self._fixed.cut_root
            return
        parts = _Parts(fit, root, data)
        self._fixed, self._inner = None, parts.inner_variances(self._effects)
        coefficients = fit.predictor.coefficients(parts.outer_root.T)[..., 0]
        slots = [row_effects.by_slot(parts.effect_root(part.estimate)) for part in self._effects]
        self._outer = np.vstack([products.by_slot(data.read_x(0, 1), coefficients), *slots])
        self.cut_root = np.pad(parts.outer_root[len(root) - fit.family.cuts :], [(0, 0), (0, 1)])

    def width(self, wants_root: bool) -> int:
        """Return about how many temporaries `eta_root`, or else `variances`, has for each row."""
        if self._fixed:
            return self._fixed.width(wants_root)
        return self.cut_root.shape[1] if wants_root else len(self._effects)

    def _multiply(self, chunk: slice, x: arrays.Table, wants_squares: bool) -> FloatArray:
        if not self._outer.size:
            return np.zeros((int(wants_squares), x.rows))
        terms = tuple(term for part in self._effects for term in part.take(chunk).terms())
        return products.multiply(x, self._outer, wants_squares=wants_squares, more_terms=terms)

    def variances(self, chunk: slice, x: arrays.Table) -> FloatArray:
        """Return the variances in a chunk of the rows, whose X is `x`."""
        if self._fixed:
            return np.square(self._fixed.errors(x)[:, 0])
        return np.asarray(self._inner[chunk] + self._multiply(chunk, x, True)[0])

    def eta_root(self, chunk: slice, x: arrays.Table) -> FloatArray:
        """Return each row's root, of shape (vectors, rows, 1). `cut_root` goes with it."""
        if self._fixed:
            return self._fixed.eta_root(x)
        return np.vstack([self._multiply(chunk, x, False), np.sqrt(self._inner[chunk])])[..., None]
