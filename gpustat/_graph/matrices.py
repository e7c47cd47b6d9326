"""Reading and checking the matrix Q of ``gpustat.car.matrix``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._graph.labels import Index, Label
from gpustat._graph.matching import key, match
from gpustat._graph.neighbours import checked_ids
from gpustat._input import arrays

_EPSILON = float(np.finfo(np.float64).eps)

# A larger matrix is checked by the model, when it finds the eigenvalues on the device.
_MAX_CHECKED_SIZE = 2000


def _rounding(entries: NDArray[Any]) -> float:
    """Bound the relative error of entries that have less than double precision.

    If every entry fits in 8 significant bits, as 1 and 0.25 do, they are taken as exact.
    """
    if entries.dtype.kind != "f" or entries.itemsize == 8:
        return 0.0
    digits = np.frexp(entries.astype(np.float64))[0] * 256
    return 0.0 if (digits == np.rint(digits)).all() else float(np.finfo(entries.dtype).eps)


def from_xarray(matrix: Any) -> Any:
    """Convert a two-dimensional DataArray to a DataFrame. Return anything else unchanged."""
    if not arrays.is_xarray(matrix, "DataArray") or matrix.ndim != 2:
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix.to_numpy(), *(matrix.indexes.get(dim) for dim in matrix.dims))


def labelled(frame: Any, name: str) -> tuple[NDArray[Any], "Index | None"]:
    """Return a square frame's entries, with the columns in the order of the rows, and any ids."""
    rows, columns, values = frame.index, frame.columns, arrays.real_numbers(frame, name)
    # An axis that only counts from 0 has no labels, unless the other holds the same numbers.
    differ = set(map(key, rows)) != set(map(key, columns))
    if differ and (arrays.is_default_index(rows) or arrays.is_default_index(columns)):
        return values, columns if arrays.is_default_index(rows) else rows
    order = match(checked_ids(rows, len(rows)), columns, f"{name}'s header")
    return values[:, order], None if arrays.is_default_index(rows) else rows


def read(q: Any) -> tuple[NDArray[np.float64], float, list[Label] | None]:
    """Return a symmetric copy of Q, a bound on its entries' relative error, and any ids."""
    q = from_xarray(q)
    index = arrays.pandas_index(q)
    if arrays.is_pandas(q, "DataFrame") and set(map(key, index)) == set(map(key, q.columns)):
        q = labelled(q, "Q")[0]
    values = arrays.real_numbers(q.toarray() if hasattr(q, "toarray") else q, "Q")
    if values.ndim != 2 or values.shape[0] != values.shape[1] or not values.size:
        raise ValueError(f"Q must be a square matrix, but its shape is {values.shape}")
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(f"Q has {values[row, column]} in row {row}, column {column}")
    entries, rounding = values.astype(np.float64, order="C"), _rounding(values)
    if not (largest := np.abs(entries).max()):
        raise ValueError("Q is all zeros, so there is nothing to smooth over")
    asymmetry = np.abs(entries - entries.T)
    if asymmetry.max() > max(4 * rounding, 1e-10) * largest:
        row, column = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise ValueError(
            f"Q is not symmetric: it has {entries[row, column]:g} in row {row}, column {column}, "
            f"and {entries[column, row]:g} across the diagonal"
        )
    is_labelled = index is not None and not arrays.is_default_index(index)
    ids = checked_ids(index, len(entries)) if is_labelled else None
    return np.ascontiguousarray(entries / 2 + entries.T / 2), rounding, ids


def is_laplacian(entries: NDArray[np.float64], rounding: float) -> bool:
    """Say whether Q is the Laplacian of a graph, whose null space is known exactly."""
    diagonal = entries.diagonal()
    is_balanced = np.abs(entries.sum(axis=1)) <= 4 * max(rounding, 4 * _EPSILON) * diagonal
    return bool(is_balanced.all() and (entries > 0).sum() == (diagonal > 0).sum())


def check_definite(entries: NDArray[np.float64], rounding: float) -> None:
    """Refuse a small matrix that is clearly not positive semi-definite."""
    if len(entries) > _MAX_CHECKED_SIZE:
        return
    scaled = entries / np.abs(entries).max()
    tolerance = max(4 * rounding, 1e-10) * np.abs(scaled).sum(axis=1).max()
    try:
        np.linalg.cholesky(scaled + tolerance * np.eye(len(scaled)))
    except np.linalg.LinAlgError:
        values = np.linalg.eigvalsh(entries)
        advice = "; for a matrix of neighbours, use gs.car.graph" * (not entries.diagonal().any())
        raise ValueError(
            f"Q is not positive semi-definite: its eigenvalues run from {values[0]:.3g} to "
            f"{values[-1]:.3g}{advice}"
        ) from None
