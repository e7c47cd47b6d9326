"""Multiplying rows of X by vectors, on the user's scale and in double precision.

The core reads the rows where they are, and sees a factor as one nonzero in each row. A vector then
needs an entry for each slot: the constant, each dense column, and each term's levels or columns.
See csrc/models/glm/predict/products.h.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._glm.types import FloatArray
from gpustat._input import arrays
from gpustat._input.terms import FactorTerm, Term

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Fewer multiplications than this do not repay the launches and transfers of a device.
_MIN_DEVICE_PRODUCTS = 1 << 20
# Rows on the host go to a device only if it does this many multiplications for each number that is
# transferred. With fewer, the CPU finishes them in the time that it would take to send them.
_MIN_DEVICE_INTENSITY = 16

# A term's number of slots, its row starts (None for one entry in each row), indices and values.
CoreTerm = tuple[int, NDArray[np.int64] | None, NDArray[Any], FloatArray | None]


def _as_core_term(term: Term) -> CoreTerm:
    values = None if term.values is None else np.require(term.values, np.float64, ["C", "A"])
    if isinstance(term, FactorTerm):
        return term.level_count, None, arrays.contiguous(term.codes), values
    return len(term.columns), term.row_starts, term.indices, values


def core_terms(x: arrays.Table) -> tuple[CoreTerm, ...]:
    """Give the terms as the core reads them."""
    return tuple(map(_as_core_term, x.terms))


def _core_dense(x: arrays.Table) -> Array | tuple[NDArray[Any], ...]:
    if isinstance(x.data, Array):
        return (
            x.data.reshape(x.rows, len(x.names)) if x.data.size else ((np.empty(0),) * len(x.names))
        )
    return x.data if x.picks is None else tuple(column[x.picks] for column in x.data)


def host_columns(x: arrays.Table) -> tuple[NDArray[Any], ...]:
    """Give the dense columns, on the host."""
    dense = _core_dense(x)
    return dense if isinstance(dense, tuple) else tuple(x.dense_part().T)


def _slot_parts(x: arrays.Table, vectors: Any, is_absolute: bool = False) -> list[Any]:
    """Give the blocks of `by_slot`'s rows. `vectors` may be sparse."""
    parts = [vectors[np.r_[0, 1 + x.dense_positions]]]
    for term in x.terms:
        parts.append(vectors[1 + term.columns])
        if isinstance(term, FactorTerm):
            parts[-1] = (abs(term.contrasts()) if is_absolute else term.contrasts()) @ parts[-1]
    return parts


def slot_matrix(x: arrays.Table) -> csr_array:
    """Give the sparse matrix that `by_slot` amounts to."""
    from scipy import sparse

    identity = sparse.eye_array(1 + len(x.names), format="csr")
    matrix: csr_array = sparse.vstack(_slot_parts(x, identity), "csr")
    return matrix


def by_slot(x: arrays.Table, vectors: FloatArray, is_absolute: bool = False) -> FloatArray:
    """Turn a row for the constant and for each column of X into a row for each slot."""
    vectors = np.abs(vectors) if is_absolute else vectors
    if not x.terms:
        return arrays.contiguous(vectors)
    return np.ascontiguousarray(np.vstack(_slot_parts(x, vectors, is_absolute)))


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


def multiply(
    x: arrays.Table,
    vectors: FloatArray,
    device_spec: str = "cpu",
    *,
    is_absolute: bool = False,
    wants_squares: bool = False,
    more_terms: tuple[CoreTerm, ...] = (),
) -> FloatArray:
    """Multiply `x` by the columns of `vectors`, which are from `by_slot`. See `Products`.

    The slots of `more_terms` follow those of `x`.
    """
    cpu, count = _core.cpu_device(), vectors.shape[1]
    width = 1 if wants_squares else count
    device = cpu if is_absolute or more_terms else _choose_device(x, count, width, device_spec)
    job = _core_dense(x), x.rows, core_terms(x) + more_terms, vectors, count
    if device != cpu:
        try:
            return _core.row_products(*job, device, is_absolute, wants_squares)
        except ValueError:
            pass  # A device refuses a value that is not finite. The CPU shows which rows have one.
    return _core.row_products(*job, cpu, is_absolute, wants_squares)


def quadratic_forms(x: arrays.Table, matrix: FloatArray) -> FloatArray:
    """Return t' `matrix` t for each row, where t has the row's entries in the terms' slots."""
    return _core.quadratic_forms(x.rows, core_terms(x), matrix)


def term_entries_per_row(x: arrays.Table) -> float:
    """Return the mean number of nonzeros that a row has in the terms' slots."""
    return sum(len(indices) for _, _, indices, _ in core_terms(x)) / max(x.rows, 1)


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
            self._by_slot = by_slot(x, self._vectors, self._is_absolute)
        return multiply(
            x,
            self._by_slot,
            self._device_spec,
            is_absolute=self._is_absolute,
            wants_squares=wants_squares,
        )
