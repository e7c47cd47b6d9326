"""The variance of a mixed fit's linear predictors, from its coefficients and its group effects.

A prediction's error has two independent parts. The *inner* part is that of the group effects and of
the coefficients in the border of their sparse system, and the selected inverse gives its variance.
The *outer* part comes from the other parameters, and is a short vector for each row.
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
from gpustat._glm.types import FloatArray
from gpustat._glmm import row_effects
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.row_effects import RowEffects
from gpustat._input import arrays
from gpustat._linalg import ordering

if TYPE_CHECKING:
    from gpustat._core import SparseSystem

# The system is factored again for each batch of rows, so batches are large.
_MAX_BATCH_ENTRIES = 1 << 24


def _with_border(system: SparseSystem, change: sparse.csr_array) -> SparseSystem:
    """Replace a system's B' by ``change @ B'``."""
    order, rows, columns = system["order"], system["rows"], system["columns"]
    is_border = rows >= order
    places = rows[is_border] - order, columns[is_border]
    border = sparse.csr_array((system["values"][is_border], places), (system["border"], order))
    changed, result = (change @ border).tocoo(), system.copy()
    result["rows"] = np.r_[rows[~is_border], order + changed.row].astype(np.uint32)
    result["columns"] = np.r_[columns[~is_border], changed.col].astype(np.uint32)
    result["values"] = np.r_[system["values"][~is_border], changed.data]
    return result


class _InnerPart:
    """Computes the inner variances.

    A quadratic form loses twice the digits by which a column's centre exceeds its spread, as a
    timestamp's does. So the border's intercept and dense columns are replaced by combinations with
    uncorrelated coefficients, which come first. The columns of factors follow, and stay sparse.
    """

    def __init__(self, fit: FittedMixedModel, x: arrays.Table) -> None:
        params = fit.estimate["border_params"]
        columns = params - fit.predictor.intercept  # of X, where the intercept is -1
        is_dense = np.isin(columns, [-1, *x.dense_positions])
        order = np.argsort(~is_dense, kind="stable")
        self._dense_count = count = int(is_dense.sum())
        root = fit.estimate["root"][params[order], : len(params)]
        orthogonal, upper = np.linalg.qr(root[:count].T)
        root[:count] = orthogonal.T
        self._covariance = _core.covariance(arrays.contiguous(root)) if root.size else root
        vectors = np.zeros((1 + len(x.names), count))
        vectors[1 + columns[is_dense]] = upper.T
        self._combinations, self._sparse_columns = products.Products(vectors), columns[~is_dense]
        self._system = fit.estimate["system"]
        if count:
            change = sparse.block_diag([upper, sparse.eye_array(len(params) - count)], "csc")
            self._system = _with_border(
                self._system, sparse.csr_array(change[:, np.argsort(order)])
            )

    def _sparse_block(self, x: arrays.Table) -> sparse.csr_array:
        matrix = sparse.hstack([term.matrix() for term in x.terms], "csr")
        place = np.zeros(len(x.names), np.intp)
        place[np.concatenate([term.columns for term in x.terms])] = np.arange(matrix.shape[1])
        return matrix[:, place[self._sparse_columns]].sorted_indices()

    def _rows(self, x: arrays.Table, effects: Sequence[RowEffects]) -> sparse.csr_array:
        """Give each row's entries in the system. One that is not finite counts as 0."""
        order, count = self._system["order"], self._dense_count
        width = count + sum(len(part.rows.columns) for part in effects)
        values, indices = np.empty((x.rows, width)), np.empty((x.rows, width), np.int32)
        start = 0
        for part in sorted(effects, key=lambda part: part.estimate["first_effect"]):
            size, is_fitted = len(part.rows.columns), part.is_fitted[:, None]
            first = part.estimate["first_effect"] + size * (part.rows.codes[:, None] * is_fitted)
            values[:, start : start + size] = part.loaded_columns() * is_fitted
            indices[:, start : start + size] = first + np.arange(size)
            start += size
        if count:
            values[:, start:] = self._combinations.of(x).T
            indices[:, start:] = order + np.arange(count)
        starts = width * np.arange(x.rows + 1, dtype=np.int32)
        rows = sparse.csr_array((values.ravel(), indices.ravel(), starts), (x.rows, order + count))
        if self._sparse_columns.size:
            rows = sparse.hstack([rows, self._sparse_block(x)], "csr")
        rows.data[~np.isfinite(rows.data)] = 0
        rows.eliminate_zeros()
        return rows

    def variances(self, data: PredictionData, effects: Sequence[RowEffects]) -> FloatArray:
        """Give every row's inner variance."""
        device = selection.device_or_cpu(data.device_spec)
        device = device if device.has_float64 else _core.cpu_device()
        count, sample = data.rows.count, data.read_x(0, min(data.rows.count, 256))
        width = 1 + len(sample.dense_positions) + products.term_entries_per_row(sample)
        width += sum(len(part.rows.columns) for part in effects)
        step, variances = max(int(_MAX_BATCH_ENTRIES // width), 1), np.empty(count)
        for start in range(0, count, step):
            batch = slice(start, min(start + step, count))
            x = data.read_x(batch.start, batch.stop)
            rows = self._rows(x, [part.take(batch) for part in effects])
            matrix = rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data
            variances[batch] = _core.inverse_forms(
                device, self._system, self._covariance, *matrix, ordering.minimum_degree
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
        x, outer_root = data.read_x(0, 1), root[:, fit.estimate["system"]["border"] :]
        self._fixed, self._inner = None, _InnerPart(fit, x).variances(data, self._effects)
        self._outer = np.vstack(
            [
                products.by_slot(x, fit.predictor.coefficients(outer_root.T)[..., 0]),
                *(row_effects.by_slot(part.estimate["effect_root"]) for part in self._effects),
            ]
        )
        self.cut_root = np.pad(outer_root[len(root) - fit.family.cuts :], [(0, 0), (0, 1)])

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
