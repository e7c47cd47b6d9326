"""Finding the combinations of X's columns that have no score in any cluster, whatever y is.

Such a combination, cut down to the rows of any one cluster, is again a combination of the columns.
robust.py says what follows for the standard errors. Both methods here work with the core's
standardised columns, of which the first is the constant.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from gpustat._glm.packed import Draw, PackedModel
from gpustat._glm.types import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from gpustat._core import GLMCore

# Clusters as the core takes them: each row's cluster number, or for a distributed model a function
# that sums the scores by cluster (see _distributed/groups.py). None makes each row a cluster.
Clusters: TypeAlias = IntArray | Callable[[FloatArray, int], Iterable[FloatArray]] | None

# QR, which no collinearity can spoil, serves up to this many rows times squared columns.
_MAX_QR_WORK = 1e8


class NullSpace(NamedTuple):
    """Coefficients on the user's scale, with a row for each column that takes part."""

    basis: FloatArray  # X @ basis has orthonormal columns
    fractions: FloatArray  # of each coefficient's model-based error that lies in the null space


def _describe(to_user: FloatArray, basis: FloatArray) -> NullSpace:
    """Describe a null space. X @ `to_user` must be orthonormal, and span all the columns."""
    units = np.abs(to_user).max(axis=1, keepdims=True)  # so that no square overflows
    lengths = [np.linalg.norm(matrix / units, axis=1) for matrix in (basis, to_user)]
    return NullSpace(basis, lengths[0] / lengths[1])


def _regress_noise(
    core: GLMCore, basis: FloatArray, clusters: Clusters, tolerance: float
) -> FloatArray:
    """Regress random noise on X, and find the combinations of `basis` with no score in any cluster.

    X @ `basis` must be orthonormal. With few clusters, the scores from one draw of noise cannot
    span every direction. So draws are repeated until one removes nothing more from the null space.
    """
    null = np.eye(basis.shape[1])
    for seed in itertools.count(1):
        beta = np.zeros(len(basis))
        for _ in range(2):  # least squares, with one step of iterative refinement
            beta += basis @ (
                basis.T @ core.probe(seed, beta, wants_r_factor=False, groups=None)[: len(basis)]
            )
        scores = (
            core.probe(seed, beta, wants_r_factor=True, groups=clusters)[:, : len(basis)]
            @ basis
            @ null
        )
        _, singular_values, directions = np.linalg.svd(scores, full_matrices=False)
        null = null @ directions[singular_values < tolerance].T
        if null.shape[1] in (0, len(singular_values)):
            break
    return null


def _by_qr(model: PackedModel, is_kept: BoolArray, clusters: Clusters) -> NullSpace:
    core, scaling = model.core, model.core.standardization()
    # This matrix maps the coefficients of a constant and the user's columns to standardised ones.
    to_standardized = np.diag(np.r_[1.0, scaling[2::2]])
    to_standardized[0, 1:] = scaling[1::2]
    span, to_span = np.linalg.qr(to_standardized[:, is_kept])
    # With a seed of 0, the probe returns the triangular factor of the QR factorisation of X.
    gram_root = core.probe(0, np.zeros(len(span)), wants_r_factor=True, groups=None)
    whitening = np.linalg.inv(np.linalg.qr(gram_root @ span, mode="r"))
    tolerance = 1e-6 if model.dtype == np.float64 else 1e-3
    null = _regress_noise(core, span @ whitening, clusters, tolerance)
    to_user = np.linalg.solve(to_span, whitening)
    return _describe(to_user, to_user @ null)


class _Columns:
    """The columns that take part: centred if the constant is among them, and scaled."""

    def __init__(self, model: PackedModel, is_kept: BoolArray) -> None:
        scaling = model.core.standardization()
        self._model, self._kept, self._has_constant = model, np.flatnonzero(is_kept), is_kept[0]
        self._scales = np.r_[1.0, scaling[2::2]][is_kept]
        self._centres = np.r_[0.0, scaling[1::2]][is_kept] / self._scales

    def gram(self, clusters: Clusters, draw: Draw) -> FloatArray:
        """Return X'WX, in Fortran's order."""
        whole = self._model.random_gram(clusters, draw)
        is_whole = len(self._kept) == len(whole)
        gram = whole if is_whole else whole[np.ix_(self._kept, self._kept)]
        if not self._has_constant and self._centres.any():
            shifts = np.outer(self._centres, whole[0, self._kept] + whole[0, 0] * self._centres / 2)
            gram += shifts + shifts.T
        return gram.T

    def to_user(self, coefficients: FloatArray) -> FloatArray:
        """Convert each column of a matrix of coefficients to the user's scale."""
        converted: FloatArray = coefficients / self._scales[:, None]
        if self._has_constant:
            converted[0] -= self._centres @ coefficients
        return converted


def _null_vectors(matrix: FloatArray, lengths: FloatArray, tolerance: float) -> FloatArray:
    """Return a basis of a semi-definite matrix's null space. Only its lower triangle is read.

    Each row and column is divided by its entry of `lengths` before the pivots are judged.
    """
    from scipy import linalg

    scaled = matrix / lengths
    scaled /= lengths[:, None]
    if scaled.diagonal().max() <= tolerance:
        return np.eye(len(matrix))
    root, order, rank, _ = linalg.lapack.dpstrf(scaled, tolerance, lower=True, overwrite_a=True)
    basis = np.zeros((len(matrix), len(matrix) - rank))
    basis[order[rank:] - 1, np.arange(len(matrix) - rank)] = 1
    basis[order[:rank] - 1] = -linalg.solve_triangular(
        root[:rank, :rank], root[rank:, :rank].T, trans="T", lower=True, check_finite=False
    )
    return basis / lengths[:, None]


def _by_gram(model: PackedModel, is_kept: BoolArray, clusters: Clusters) -> NullSpace | None:
    """Multiply each cluster's rows by a random number, and regress the new columns on X.

    The null space is what leaves no residual. One draw may leave too little by chance, so draws are
    added until one removes nothing more. Returns None if X is too collinear to work with X'X.
    """
    from scipy import linalg

    columns, is_double = _Columns(model, is_kept), model.dtype == np.float64
    tolerance, bits = (1e-11, 26) if is_double else (1e-6, 12)
    gram = columns.gram(None, Draw(0, 0, bits))
    lengths = np.sqrt(gram.diagonal())
    root, failed = linalg.lapack.dpotrf(gram, lower=True, overwrite_a=True)
    whitening = linalg.lapack.dtrtri(root, lower=True)[0].T
    if failed or not (np.linalg.norm(whitening, axis=1) * lengths).max() ** 2 * tolerance < 1e-2:
        return None

    residuals, null = np.zeros_like(root), np.eye(len(root), 0)
    for seed in itertools.count(1):
        weighted = columns.gram(clusters, Draw(seed, 1, bits))
        explained = linalg.blas.dtrsm(1.0, root, weighted, lower=1, overwrite_b=1)
        residuals += columns.gram(clusters, Draw(seed, 2, bits))
        residuals = linalg.blas.dsyrk(-1.0, explained, 1.0, residuals, 1, 1, overwrite_c=1)
        previous, null = null, _null_vectors(residuals, lengths, tolerance)
        if not null.size or null.shape == previous.shape:
            break
    if null.size:
        fitted = linalg.blas.dtrmm(1.0, root, null, lower=1, trans_a=1)
        products = linalg.blas.dsyrk(1.0, fitted, trans=1)
        null = linalg.blas.dtrsm(1.0, linalg.cholesky(products), null, side=1)
    return _describe(columns.to_user(whitening), columns.to_user(null))


def find(model: PackedModel, is_kept: BoolArray, clusters: Clusters) -> NullSpace:
    """Find the null space. `is_kept` marks those of the constant and X's columns that take part."""
    is_large = model.nobs * len(is_kept) ** 2 > _MAX_QR_WORK
    found = _by_gram(model, is_kept, clusters) if is_large else None
    return found or _by_qr(model, is_kept, clusters)
