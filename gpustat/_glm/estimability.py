"""Telling which combinations of the parameters the data determine, if some columns are aliased.

An aliased column is a combination of the others, so X has a *relation*: coefficients that give 0 in
every row. Adding a relation to the estimates changes no fitted value. A combination of the
parameters is estimable if no relation changes it either.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpustat._glm import robust
from gpustat._glm.fitted import FittedModel
from gpustat._glm.types import BoolArray, FloatArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A real entry of the null vector, times its column's scale, is typically above 30. See
# gs_null_vector_weight in csrc/models/glm/aliases.c.
_MIN_TERM = 1e-2


def null_columns(null_vector: FloatArray, standardization: FloatArray) -> list[int]:
    """List the entries of `FitResult.null_vector` that are more than rounding error."""
    centres, scales = standardization[1::2], standardization[2::2]
    is_real = np.abs(null_vector[1:] * scales) > _MIN_TERM
    constant = null_vector[0] + null_vector[1:][~is_real] @ centres[~is_real]
    return np.flatnonzero(np.r_[abs(constant) > 1, is_real]).tolist()


def without_noise(null_vector: FloatArray, columns: list[int]) -> FloatArray:
    """Keep only the entries that `null_columns` listed."""
    return np.where(np.isin(np.arange(len(null_vector)), columns), null_vector, 0)


def mixed_relation(fit: FittedModel) -> FloatArray:
    """Return an irregular sum of the relations, with a column for each linear predictor.

    A fit from a file of format 1 knows only which parameters are aliased.
    """
    result, size = fit.result, len(fit.param_names)
    if result.null_columns is None:
        return robust.unit_columns(result.is_aliased[:size])
    relation = without_noise(result.null_vector, result.null_columns)[:, None]
    return robust.by_parameter(fit.predictor, relation)[:size]


def is_estimable(fit: FittedModel, gradients: csr_array | FloatArray) -> BoolArray:
    """Mark the estimable rows of a matrix that has a column for each of the first parameters."""
    if not fit.result.is_aliased.any():
        return np.ones(gradients.shape[0], bool)
    relation = mixed_relation(fit)[: gradients.shape[1]]
    changes = robust.without_rounding(gradients @ relation, abs(gradients) @ np.abs(relation))
    return np.asarray(~changes.any(axis=1))
