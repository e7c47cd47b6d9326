"""Multiplying rows of X by vectors, on the user's scale and in double precision.

The core reads the rows where they are, and sees a factor as one nonzero in each row. A vector then
needs an entry for each slot: the constant, each dense column, and each term's levels or columns.
See csrc/models/glm/predict/products.h.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._glm.types import FloatArray
from gpustat._input import arrays
from gpustat._input.terms import FactorTerm, Term

# Fewer multiplications than this do not repay the launches and transfers of a device.
_MIN_DEVICE_PRODUCTS = 1 << 20
# Rows on the host go to a device only if it does this many multiplications for each number that is
# transferred. With fewer, the CPU finishes them in the time that it would take to send them.
_MIN_DEVICE_INTENSITY = 16

# A matrix product does about this many multiplications in the time that one from a term takes.
_MATRIX_SPEEDUP = 16
_MAX_SLOTS_PER_VECTOR = 4  # keeps the slots' covariance within a few times the size of its root
# A quadratic form is computed again from the root if it cancels to this fraction of its terms.
_MAX_CANCELLATION = 1e-5

_CoreTerm = tuple[int, NDArray[np.int64] | None, NDArray[Any], FloatArray | None]


def _as_core_term(term: Term) -> _CoreTerm:
    values = None if term.values is None else np.require(term.values, np.float64, ["C", "A"])
    if isinstance(term, FactorTerm):
        return term.level_count, None, arrays.contiguous(term.codes), values
    return len(term.columns), term.row_starts, term.indices, values


def _core_terms(x: arrays.Table) -> tuple[_CoreTerm, ...]:
    return tuple(map(_as_core_term, x.terms))


def _core_dense(x: arrays.Table) -> Array | tuple[NDArray[Any], ...]:
    if isinstance(x.data, Array):
        return (
            x.data.reshape(x.rows, len(x.names)) if x.data.size else ((np.empty(0),) * len(x.names))
        )
    return x.data if x.picks is None else tuple(column[x.picks] for column in x.data)


def _by_slot(x: arrays.Table, vectors: FloatArray, is_absolute: bool = False) -> FloatArray:
    """Turn a row for the constant and for each column of X into a row for each slot."""
    vectors = np.abs(vectors) if is_absolute else vectors
    if not x.terms:
        return np.ascontiguousarray(vectors)
    parts = [vectors[:1], vectors[1 + x.dense_positions]]
    for term in x.terms:
        parts.append(vectors[1 + term.columns])
        if isinstance(term, FactorTerm):
            from scipy.sparse import csc_array

            weights = np.abs(term.weights) if is_absolute else term.weights
            shape = term.level_count, len(term.columns)
            contrasts: Any = csc_array((weights, term.levels, term.starts), shape)
            parts[-1] = contrasts @ parts[-1]
    return np.ascontiguousarray(np.vstack(parts))


def _choose_device(x: arrays.Table, count: int, width: int, device_spec: str) -> Device:
    """Choose where to multiply `x` by `count` vectors, for `width` results in each row."""
    cpu, columns = _core.cpu_device(), len(x.names)
    if x.terms or x.rows * columns * count < _MIN_DEVICE_PRODUCTS:
        return cpu
    if isinstance(x.data, Array):
        device = x.data.device
    elif columns * count >= _MIN_DEVICE_INTENSITY * (columns + width):
        device = selection.device_or_cpu(device_spec)
    else:
        return cpu
    return device if device.has_float64 else cpu


def _multiply(
    x: arrays.Table,
    by_slot: FloatArray,
    device_spec: str = "cpu",
    *,
    is_absolute: bool = False,
    wants_squares: bool = False,
) -> FloatArray:
    cpu, count = _core.cpu_device(), by_slot.shape[1]
    width = 1 if wants_squares else count
    device = cpu if is_absolute else _choose_device(x, count, width, device_spec)
    job = _core_dense(x), x.rows, _core_terms(x), by_slot, count
    if device != cpu:
        try:
            return _core.row_products(*job, device, is_absolute, wants_squares)
        except ValueError:
            pass  # A device refuses a value that is not finite. The CPU shows which rows have one.
    return _core.row_products(*job, cpu, is_absolute, wants_squares)


class Products:
    """Multiplies chunks of one table by the columns of `vectors`.

    `vectors` has a row for the constant, and then one for each column of X. With `is_absolute`,
    both factors are replaced by their absolute values. `device_spec` is the device for large work.
    """

    def __init__(
        self, vectors: FloatArray, device_spec: str = "cpu", *, is_absolute: bool = False
    ) -> None:
        self._vectors, self._device_spec, self._is_absolute = vectors, device_spec, is_absolute
        self._by_slot: FloatArray | None = None

    def of(self, x: arrays.Table, *, wants_squares: bool = False) -> FloatArray:
        """Return a row for each vector, or with `wants_squares` one row, their sum of squares.

        If a row of X has a value that is not finite, none of its products is finite.
        """
        if self._by_slot is None:
            self._by_slot = _by_slot(x, self._vectors, self._is_absolute)
        return _multiply(
            x,
            self._by_slot,
            self._device_spec,
            is_absolute=self._is_absolute,
            wants_squares=wants_squares,
        )


class _SplitCovariance:
    """A covariance in two parts, so that a row's variance takes work only for its nonzeros.

    The first part is all that varies with the dense slots. It keeps the form of a root, which loses
    no digits if a column is far from 0, and has only as many columns as there are dense slots. The
    second is the covariance of the terms' slots, given the dense ones.
    """

    def __init__(self, root: FloatArray, dense_slots: int) -> None:
        basis = np.linalg.qr(root[:dense_slots].T)[0]
        self._root, self._dense_root = root, root @ basis
        remainder = root[dense_slots:] - self._dense_root[dense_slots:] @ basis.T
        self._covariance = remainder @ remainder.T
        self._errors = np.r_[np.zeros(dense_slots), np.sqrt(self._covariance.diagonal())][:, None]

    def variances(self, x: arrays.Table) -> FloatArray:
        """Return each row's variance."""
        variances: FloatArray = _multiply(x, self._dense_root, wants_squares=True)[0]
        variances += _core.quadratic_forms(x.rows, _core_terms(x), self._covariance)
        bounds = _multiply(x, self._errors, is_absolute=True)[0]
        if (cancelled := np.flatnonzero(variances < _MAX_CANCELLATION * bounds**2)).size:
            variances[cancelled] = _multiply(x.take(cancelled), self._root, wants_squares=True)[0]
        return variances


class StandardErrors:
    """Finds the standard error of x'b, for chunks of one table of `row_count` rows.

    The covariance of b is ``root @ root.T``. The rows of `root` are as in `Products`.
    """

    def __init__(self, root: FloatArray, row_count: int, device_spec: str) -> None:
        self._root, self._row_count, self._device_spec = root, row_count, device_spec
        self._method: FloatArray | _SplitCovariance | None = None

    def _choose_method(self, x: arrays.Table) -> FloatArray | _SplitCovariance:
        """Return the root by slot, or its split form if that saves more time than it takes."""
        root = _by_slot(x, self._root)
        dense_slots = 1 + len(x.dense_positions)
        term_slots = len(root) - dense_slots
        entries = sum(len(indices) for _, _, indices, _ in _core_terms(x)) / max(x.rows, 1)
        is_worthwhile = _MATRIX_SPEEDUP * self._row_count * (dense_slots + entries) > term_slots**2
        if is_worthwhile and dense_slots < term_slots <= _MAX_SLOTS_PER_VECTOR * root.shape[1]:
            return _SplitCovariance(root, dense_slots)
        return root

    def of(self, x: arrays.Table) -> FloatArray:
        """Return each row's standard error."""
        if self._method is None:
            self._method = self._choose_method(x)
        if isinstance(self._method, _SplitCovariance):
            variances = self._method.variances(x)
        else:
            variances = _multiply(x, self._method, self._device_spec, wants_squares=True)[0]
        return np.sqrt(variances)
