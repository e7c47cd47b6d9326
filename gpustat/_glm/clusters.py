"""Clustering in several ways at once, such as by firm and by year.

The covariance adds up one-way sandwiches by inclusion and exclusion. For two ways, it is
V(firm) + V(year) - V(firm:year). That difference need not be positive semi-definite.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gpustat import _core
from gpustat._glm.types import BoolArray, FloatArray, IntArray
from gpustat._input import arrays, libraries

MAX_WAYS = 8  # k ways need 2^k - 1 sandwiches
_ROUNDING = 1e-10  # a negative eigenvalue of the correlations may be this large by rounding alone
# A negative variance may come out of the repair as next to 0, which would make any estimate
# significant. It is NaN if less than this fraction of its size is left.
_MIN_REPAIRED = 0.01

INDEFINITE_WARNING = (
    "the covariance from clusters in several ways was not positive semi-definite, so its negative "
    "eigenvalues were set to 0, as fixest does, and an error is NaN if that left next to nothing "
    "of it. That is a sign that one way has too few clusters for this many estimates"
)


def _is_column(value: object) -> bool:
    if isinstance(value, list | tuple | range):
        return len(value) > 1
    return libraries.is_series(value) or bool(getattr(value, "ndim", 0))


def _columns(groups: Any, row_count: int) -> list[object]:
    if isinstance(groups, Mapping):
        return list(groups.values())
    if libraries.is_frame(groups) or libraries.is_instance(groups, "dask_dataframe", "DataFrame"):
        return [groups[name] for name in groups.columns]
    if getattr(groups, "ndim", None) == 2 and 1 < groups.shape[1] <= MAX_WAYS:
        return [groups[:, way] for way in range(groups.shape[1])]
    if not isinstance(groups, list | tuple) or len(groups) >= row_count:
        return [groups]
    are_names = all(isinstance(way, str) for way in groups) and len(set(groups)) == len(groups)
    return list(groups) if are_names or any(map(_is_column, groups)) else [groups]


def split_ways(groups: object, row_count: int) -> list[object]:
    """Split `fit`'s groups into a name or a column of labels for each way.

    A list with an entry for each of the model's rows is one column of labels.
    """
    ways = _columns(groups, row_count)
    if not 1 <= len(ways) <= MAX_WAYS:
        raise ValueError(
            f"groups must have a label for each of the {row_count} rows, or from 1 to {MAX_WAYS} "
            f"columns of labels or their names, but it has {len(ways)}"
        )
    return ways


def crossed_names(way: object, columns: Container[str] = ()) -> list[str]:
    """Split a name such as ``"state:year"`` or ``"state^year"``, unless one of `columns` has it.

    The list is empty for anything else.
    """
    if not isinstance(way, str) or way in columns:
        return []
    names = [name.strip() for name in way.replace("^", ":").split(":")]
    return names if len(names) > 1 else []


def fewest_clusters(counts: Iterable[int]) -> int:
    """Return the G of the corrections and the tests: the least of the ways' numbers of clusters."""
    if (count := min(counts)) < 2:
        raise ValueError("cluster errors need at least 2 groups, but there is only one")
    return count


def intersections(ways: Sequence[IntArray]) -> Iterator[tuple[int, IntArray]]:
    """Yield the sign and the cluster numbers of each term of the covariance.

    Each of `ways` numbers the rows' clusters from 0, and is yielded itself as one of the terms.
    """
    for position, way in enumerate(ways):
        yield 1, way
        for sign, earlier in intersections(ways[:position]):
            yield -sign, _core.number_pairs(earlier, way)


def _root(covariance: FloatArray) -> tuple[FloatArray, bool]:
    """Return a square root of a matrix, and whether that is positive semi-definite.

    The work is on the correlations, so that the variances may differ greatly in size.
    """
    errors = np.sqrt(np.abs(np.diag(covariance)))
    units = np.where(errors > 0, errors, 1.0)
    correlations = covariance / units / units[:, None]
    with suppress(np.linalg.LinAlgError):
        return errors[:, None] * np.linalg.cholesky(correlations), True
    values, vectors = np.linalg.eigh(correlations)
    is_semidefinite = values.min(initial=0) >= -_ROUNDING * values.max(initial=0)
    return errors[:, None] * vectors * np.sqrt(np.maximum(values, 0)), bool(is_semidefinite)


def add_up(terms: Iterable[tuple[int, FloatArray]]) -> FloatArray:
    """Add up the covariances ``sign * root @ root.T`` of pairs of a sign and a square root."""
    return np.asarray(sum(sign * _core.covariance(arrays.contiguous(root)) for sign, root in terms))


def semidefinite_root(
    covariance: FloatArray, lacks_error: BoolArray | bool = False
) -> tuple[FloatArray, bool]:
    """Return a square root of a covariance, and whether negative eigenvalues had to be set to 0.

    The parameters that `lacks_error` marks take no part, and get rows of zeros. So the dummies of a
    factor that is also one of the ways do not change the errors of the slopes.
    """
    if not np.isfinite(covariance).all():
        return np.full_like(covariance, np.nan), False
    kept = np.flatnonzero(covariance.any(axis=1) & np.logical_not(lacks_error))
    block = covariance[np.ix_(kept, kept)]
    block_root, is_semidefinite = _root(block)
    if not is_semidefinite:
        values, vectors = np.linalg.eigh(block)
        block_root = _root(block - vectors * np.minimum(values, 0) @ vectors.T)[0]
    root = np.zeros_like(covariance)
    root[kept, : len(kept)] = block_root
    root[kept[np.square(block_root).sum(axis=1) < -_MIN_REPAIRED * np.diag(block)]] = np.nan
    return root, not is_semidefinite
