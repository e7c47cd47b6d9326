"""Least squares on a few rows of X, by which a likelihood-ratio test checks that two fits nest."""

import numpy as np

from gpustat._glm.types import FloatArray
from gpustat._input import arrays

_MAX_DENSE_COLUMNS = 300  # with more, the terms of X stay sparse
_RCOND = 1e-14
# The normal equations may be singular. A ridge makes them regular, and each round of refinement
# removes more of its effect.
_RIDGE = 1e-13
_REFINEMENTS = 10


def _standardize(x: FloatArray) -> FloatArray:
    x = x - x.mean(axis=0)
    return np.asarray(x / np.maximum(np.abs(x).max(axis=0), np.finfo(float).tiny))


def _sparse_residuals(x: arrays.Table, values: FloatArray) -> FloatArray:
    from scipy import linalg, sparse
    from scipy.sparse.linalg import norm, splu

    dense = linalg.orth(np.column_stack([np.ones(x.rows), _standardize(x.dense_part())]), _RCOND)
    matrix = sparse.hstack([sparse.csr_array(dense), *(term.matrix() for term in x.terms)], "csc")
    lengths = norm(matrix, axis=0)
    matrix = matrix[:, lengths > 0] @ sparse.diags(1 / lengths[lengths > 0])
    gram = matrix.T @ matrix + _RIDGE * sparse.identity(matrix.shape[1])
    factor = splu(gram.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    for _ in range(_REFINEMENTS):
        values = values - matrix @ factor.solve(matrix.T @ values)
    return values


def residuals(x: arrays.Table, values: FloatArray) -> FloatArray:
    """Return what a constant and the columns of `x` leave unexplained of `values`."""
    values = values - values.mean(axis=0)
    if x.terms and len(x.names) > _MAX_DENSE_COLUMNS:
        return _sparse_residuals(x, values)
    matrix = _standardize(x.to_dense())
    return np.asarray(values - matrix @ np.linalg.lstsq(matrix, values, rcond=_RCOND)[0])
