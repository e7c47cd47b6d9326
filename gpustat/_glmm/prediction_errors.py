"""The variance of a mixed fit's linear predictors, from its coefficients and its group effects.

A prediction's error has two independent parts. The *outer* part is all that varies with the
intercept, the dense columns, the small factors, any cutpoints and the variances. It is a short
vector for each row. The *inner* part is the remaining error of the group effects and of the large
factors' coefficients. Those make up a sparse system with a border, whose selected inverse gives
its variance.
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

if TYPE_CHECKING:
    from gpustat._core import MixedEstimate, SparseSystem

# The system is factored again for each batch of rows, so batches are large.
_MAX_BATCH_ENTRIES = 1 << 24


def _effect_entries(effects: Sequence[RowEffects], order: int) -> sparse.csr_array:
    """Give the rows' entries among the system's `order` effects."""
    values, indices = [], []
    for part in effects:
        size, is_fitted = len(part.rows.columns), part.is_fitted[:, None]
        first = part.estimate["first_effect"] + size * (part.rows.codes[:, None] * is_fitted)
        values.append(np.where(is_fitted, part.loaded_columns(), 0.0))
        indices.append(first + np.arange(size, dtype=np.int32))
    count, width = (entries := np.hstack(values)).shape
    starts = width * np.arange(count + 1, dtype=np.int32)
    return sparse.csr_array((entries.ravel(), np.hstack(indices).ravel(), starts), (count, order))


def _border_entries(x: arrays.Table, columns: IntArray) -> sparse.csr_array:
    """Give some columns of X, which belong to its terms."""
    matrix = sparse.hstack([term.matrix() for term in x.terms], "csr")
    held = np.concatenate([term.columns for term in x.terms])
    place = {column: k for k, column in enumerate(held.tolist())}
    return matrix[:, [place[column] for column in columns.tolist()]]


def _inverse_forms(
    system: SparseSystem, border_covariance: FloatArray, rows: sparse.csr_array, device_spec: str
) -> FloatArray:
    rows.data[~np.isfinite(rows.data)] = 0  # such a row's prediction is NaN anyway
    rows.eliminate_zeros()
    device = selection.device_or_cpu(device_spec)
    matrix = rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data
    return np.maximum(_core.inverse_forms(device, system, border_covariance, *matrix), 0)


def conditional_variances(
    estimate: MixedEstimate, effects: Sequence[RowEffects], device_spec: str
) -> FloatArray:
    """Give the variance of each row's sum of effects, if all the parameters are known."""
    system = estimate["system"]
    rows, known = _effect_entries(effects, system["order"]), np.zeros((system["border"],) * 2)
    return _inverse_forms(system, known, rows, device_spec)


def _border_covariance(estimate: MixedEstimate) -> FloatArray:
    params = estimate["border_params"]
    root = arrays.contiguous(estimate["root"][params, : len(params)])
    return _core.covariance(root) if params.size else root


def effect_variances(
    estimate: MixedEstimate,
    effects: Sequence[RowEffects],
    position: int | None,
    column: FloatArray | None,
) -> FloatArray:
    """Give the variance of the inner part of each row's effects, plus a coefficient times `column`.

    `position` is the coefficient's among the parameters.
    """
    system = estimate["system"]
    rows = _effect_entries(effects, system["order"])
    if column is not None and (is_own := estimate["border_params"] == position).any():
        own = sparse.csr_array(column[:, None]) @ sparse.csr_array(1.0 * is_own[None])
        rows = sparse.hstack([rows, own], "csr")
    return inner_variances(estimate, rows)


def inner_variances(estimate: MixedEstimate, rows: sparse.csr_array) -> FloatArray:
    """Give the variance of the inner part of some combinations of the effects and the border."""
    return _inverse_forms(estimate["system"], _border_covariance(estimate), rows, "cpu")


def _inner_variances(
    fit: FittedMixedModel, data: PredictionData, effects: Sequence[RowEffects]
) -> FloatArray:
    """Give the variance of every row's inner part."""
    system, params = fit.estimate["system"], fit.estimate["border_params"]
    covariance = _border_covariance(fit.estimate)
    count, width = data.rows.count, sum(len(part.rows.columns) for part in effects)
    if params.size:
        width += data.copied_width + len(data.read_x(0, 1).terms)
    step, variances = max(_MAX_BATCH_ENTRIES // width, 1), np.empty(count)
    for start in range(0, count, step):
        batch = slice(start, min(start + step, count))
        rows = _effect_entries([part.take(batch) for part in effects], system["order"])
        if params.size:
            x = data.read_x(batch.start, batch.stop)
            border = _border_entries(x, params - fit.predictor.intercept)
            rows = sparse.hstack([rows, border], "csr")
        variances[batch] = _inverse_forms(system, covariance, rows, data.device_spec)
    return variances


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
        self._fixed, self._inner = None, _inner_variances(fit, data, self._effects)
        outer_root = root[:, fit.estimate["system"]["border"] :]
        coefficients = fit.predictor.coefficients(outer_root.T)[..., 0]
        slots = [row_effects.by_slot(part.estimate["effect_root"]) for part in self._effects]
        self._outer = np.vstack([products.by_slot(data.read_x(0, 1), coefficients), *slots])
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
