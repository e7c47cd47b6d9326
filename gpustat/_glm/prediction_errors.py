"""The covariance of each row's linear predictors, with one another and with any cutpoints."""

from __future__ import annotations

import itertools

import numpy as np

from gpustat._glm import products
from gpustat._glm.predictor import PredictionData
from gpustat._glm.types import FloatArray, IntArray
from gpustat._input import arrays

_SAMPLE_ROWS = 256  # enough to tell how many nonzeros a row has
_VECTORS_PER_SUM = 96  # the core keeps a partial sum of squares for each row and this many vectors
# A matrix product does about this many multiplications in the time that one from a term takes.
_MATRIX_SPEEDUP = 16
_MAX_SLOTS_PER_VECTOR = 4  # keeps the slots' covariance within a few times the size of its root
# A quadratic form is computed again from the root if it cancels to this fraction of its terms.
_MAX_CANCELLATION = 1e-5
_MAX_ROOT_ELEMENTS = 1 << 21  # of the temporary for such rows


class Covariance:
    """A covariance that is held as a root: it is the sum of the outer products of some vectors.

    `roots` has a matrix for each linear predictor, with a row for each slot (products.py) and a
    column for each vector. `cut_root` has a row for each cutpoint.
    """

    def __init__(self, roots: list[FloatArray], cut_root: FloatArray, device_spec: str) -> None:
        self._roots, self.cut_root, self._device_spec = roots, cut_root, device_spec

    def width(self, wants_root: bool) -> int:
        """Return how many temporaries `eta_root`, or else `errors`, has for each predictor."""
        return int(self.cut_root.shape[1] // (1 if wants_root else _VECTORS_PER_SUM))

    def _variances(self, x: arrays.Table, k: int) -> FloatArray:
        squares = products.multiply(x, self._roots[k], self._device_spec, wants_squares=True)
        return squares.ravel()

    def errors(self, x: arrays.Table) -> FloatArray:
        """Return the standard errors, with a column for each linear predictor."""
        return np.sqrt(np.column_stack([self._variances(x, k) for k in range(len(self._roots))]))

    def eta_root(self, x: arrays.Table) -> FloatArray:
        """Return each row's root, of shape (vectors, rows, predictors). `cut_root` goes with it."""
        return np.stack([products.multiply(x, root, self._device_spec) for root in self._roots], 2)


class _SplitCovariance(Covariance):
    """A covariance in two parts, so that a row takes work only for its nonzeros.

    The first part is all that varies with the dense slots and the cutpoints. It keeps the form of a
    root, which loses no digits if a column is far from 0, and it has few vectors. The remainder is
    the covariance of the terms' slots, given the others.
    """

    def __init__(self, roots: list[FloatArray], cut_root: FloatArray, dense_slots: int) -> None:
        basis = np.linalg.qr(np.vstack([*(root[:dense_slots] for root in roots), cut_root]).T)[0]
        padded = np.hstack([cut_root @ basis, np.zeros((len(cut_root), len(roots)))])
        super().__init__([root @ basis for root in roots], padded, "cpu")
        remainders = [root - part @ basis.T for root, part in zip(roots, self._roots, strict=True)]
        self._remainder = Covariance(remainders, cut_root, "cpu")
        self._norms = np.column_stack([np.linalg.norm(root, axis=1) for root in remainders])
        self._blocks = {}
        for a, b in itertools.combinations_with_replacement(range(len(roots)), 2):
            block = remainders[a][dense_slots:] @ remainders[b][dense_slots:].T
            self._blocks[a, b] = block if a == b else (block + block.T) / 2

    def _cancels(self, x: arrays.Table, variances: FloatArray, predictors: slice) -> IntArray:
        bounds = products.multiply(
            x, np.ascontiguousarray(self._norms[:, predictors]), is_absolute=True
        )
        return np.flatnonzero((variances < _MAX_CANCELLATION * bounds**2).any(axis=0))

    def _variances(self, x: arrays.Table, k: int) -> FloatArray:
        first, second = super()._variances(x, k), products.quadratic_forms(x, self._blocks[k, k])
        if (rows := self._cancels(x, first + second, slice(k, k + 1))).size:
            second[rows] = self._remainder._variances(x.take(rows), k)
        return first + second

    def eta_root(self, x: arrays.Table) -> FloatArray:
        """Return the first part's vectors, and then a root of each row's remainder."""
        first, count = super().eta_root(x), len(self._roots)
        second = np.empty((x.rows, count, count))
        for (a, b), block in self._blocks.items():
            second[:, a, b] = second[:, b, a] = products.quadratic_forms(x, block)
        # With cutpoints, only the distance from them matters, and its error may be far smaller.
        origin = self.cut_root[0, : len(first), None, None] if len(self.cut_root) else 0.0
        variances = np.square(first - origin).sum(axis=0) + second.diagonal(0, 1, 2)
        rows = self._cancels(x, variances.T, slice(None))
        step = max(_MAX_ROOT_ELEMENTS // (count * self._remainder.width(True)), 1)
        for some in (rows[start : start + step] for start in range(0, len(rows), step)):
            root = self._remainder.eta_root(x.take(some))
            second[some] = root.transpose(1, 2, 0) @ root.transpose(1, 0, 2)
        values, vectors = np.linalg.eigh(np.nan_to_num(second))  # `first` keeps any NaN
        root = vectors * np.sqrt(np.maximum(values, 0))[:, None]
        return np.concatenate([first, root.transpose(2, 0, 1)])


def choose_covariance(roots: FloatArray, cut_root: FloatArray, data: PredictionData) -> Covariance:
    """Split the covariance if that saves more time on `data` than it takes.

    `roots` has a matrix for each linear predictor, whose rows are as in `products.Products`.
    """
    row_count = data.rows.count
    x = data.read_x(max(row_count - _SAMPLE_ROWS, 0), row_count)
    by_slot = [products.by_slot(x, root) for root in roots]
    dense_slots = 1 + len(x.dense_positions)
    term_slots = len(by_slot[0]) - dense_slots
    work = row_count * (dense_slots + products.term_entries_per_row(x))
    is_worthwhile = _MATRIX_SPEEDUP * work > len(roots) * term_slots**2
    max_slots = _MAX_SLOTS_PER_VECTOR * roots.shape[2] / len(roots)
    if is_worthwhile and dense_slots < term_slots <= max_slots:
        return _SplitCovariance(by_slot, cut_root, dense_slots)
    return Covariance(by_slot, cut_root, data.device_spec)
