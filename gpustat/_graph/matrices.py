"""Reading and checking a structure matrix that the user gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._car import xarrays
from gpustat._graph.matching import key, match
from gpustat._graph.neighbours import checked_ids
from gpustat._input import arrays

_EPSILON = float(np.finfo(np.float64).eps)

# A larger matrix is left to the model, which finds its eigenvalues on the device.
_MAX_CHECKED = 2000


def _rounding(entries: NDArray[Any]) -> float:
    """Say how far the entries may be from the intended ones. Short fractions are taken as exact."""
    if entries.dtype.kind != "f" or entries.itemsize == 8:
        return 0.0
    digits = np.frexp(entries.astype(np.float64))[0] * 256
    return 0.0 if (digits == np.rint(digits)).all() else float(np.finfo(entries.dtype).eps)


def from_xarray(matrix: Any) -> Any:
    """Give a DataArray of two dimensions as a frame, and anything else as it is."""
    if not arrays.is_xarray(matrix, "DataArray") or matrix.ndim != 2:
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix.to_numpy(), *xarrays.indexes(matrix))


def labelled(frame: Any, name: str) -> tuple[NDArray[Any], Any]:
    """Give a square frame's entries, with the columns in the order of the rows, and any ids."""
    rows, columns, values = frame.index, frame.columns, arrays.real_numbers(frame, name)
    # An axis that only counts from 0 has no labels, unless the other holds the same numbers.
    differ = set(map(key, rows)) != set(map(key, columns))
    if differ and (arrays.counts_rows(rows) or arrays.counts_rows(columns)):
        return values, columns if arrays.counts_rows(rows) else rows
    order = match(checked_ids(rows, len(rows)), columns, f"{name}'s header")
    return values[:, order], None if arrays.counts_rows(rows) else rows


def read(q: Any) -> tuple[NDArray[np.float64], float, list[Any] | None]:
    """Give a symmetric copy of Q, its rounding, and any ids."""
    q = from_xarray(q)
    index = arrays.labels(q)
    if arrays.is_pandas(q, "DataFrame") and set(map(key, index)) == set(map(key, q.columns)):
        q = labelled(q, "Q")[0]
    given = arrays.real_numbers(q.toarray() if hasattr(q, "toarray") else q, "Q")
    if given.ndim != 2 or given.shape[0] != given.shape[1] or not given.size:
        raise ValueError(f"Q must be a square matrix, but its shape is {given.shape}")
    if not np.isfinite(given).all():
        row, column = np.argwhere(~np.isfinite(given))[0]
        raise ValueError(f"Q has {given[row, column]} in row {row}, column {column}")
    entries, rounding = given.astype(np.float64, order="C"), _rounding(given)
    if not (largest := np.abs(entries).max()):
        raise ValueError("Q is all zeros, so there is nothing to smooth over")
    gaps = np.abs(entries - entries.T)
    if gaps.max() > max(4 * rounding, 1e-10) * largest:
        row, column = np.unravel_index(gaps.argmax(), gaps.shape)
        raise ValueError(
            f"Q is not symmetric: it has {entries[row, column]:g} in row {row}, column {column}, "
            f"and {entries[column, row]:g} across the diagonal"
        )
    is_labelled = index is not None and not arrays.counts_rows(index)
    ids = checked_ids(index, len(entries)) if is_labelled else None
    return np.ascontiguousarray(entries / 2 + entries.T / 2), rounding, ids


def is_laplacian(entries: NDArray[np.float64], rounding: float) -> bool:
    """Say whether Q is a graph's, whose null space is known exactly."""
    diagonal = entries.diagonal()
    is_balanced = np.abs(entries.sum(axis=1)) <= 4 * max(rounding, 4 * _EPSILON) * diagonal
    return bool(is_balanced.all() and (entries > 0).sum() == (diagonal > 0).sum())


def check_definite(entries: NDArray[np.float64], rounding: float) -> None:
    """Refuse at once a matrix that is plainly not positive semi-definite."""
    if len(entries) > _MAX_CHECKED:
        return
    scaled = entries / np.abs(entries).max()
    slack = max(4 * rounding, 1e-10) * np.abs(scaled).sum(axis=1).max()
    try:
        np.linalg.cholesky(scaled + slack * np.eye(len(scaled)))
    except np.linalg.LinAlgError:
        values = np.linalg.eigvalsh(entries)
        advice = "; for a matrix of neighbours, use gs.car.graph" * (not entries.diagonal().any())
        raise ValueError(
            f"Q is not positive semi-definite: its eigenvalues run from {values[0]:.3g} to "
            f"{values[-1]:.3g}{advice}"
        ) from None
