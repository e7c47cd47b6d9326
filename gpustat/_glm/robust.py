"""Finding the estimates that have no robust (sandwich) standard error.

One row or cluster may determine some combination of the coefficients alone, as when it has a dummy
variable to itself. The fit then leaves no residual along that combination. The sandwich estimator
gives the combination a variance of 0, and understates the variance of any estimate that involves
the combination. Such combinations form the sandwich's null space. An estimate that involves them
gets a standard error of NaN.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from gpustat import _core
from gpustat._glm import null_space
from gpustat._glm.fit_result import FitResult
from gpustat._glm.null_space import Clusters as Clusters
from gpustat._glm.packed import PackedModel
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import BoolArray, FloatArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from gpustat._core import Estimate

# An estimate keeps its standard error if less than this fraction of it lies in the null space.
MIN_NULL_FRACTION = 0.01

_MAX_QR_SIZE = 128  # as in csrc/models/glm/fit/cluster_sandwich.c

# Each quantity counts as 0 below this fraction of the magnitudes of the terms that were summed.
_CANCELLATION = 1e-4  # a combination's component in the null space
_ZERO_ERROR = 1e-9  # a standard error
EXACT_FIT = 8 * float(np.finfo(np.float64).eps)  # the residuals


def _structural_null_space(
    model: PackedModel, is_aliased: BoolArray, clusters: Clusters
) -> FloatArray:
    """Return the null space that X and the clusters cause, with a row for each parameter."""
    predictor, family = model.predictor, model.predictor.family
    # In an ordinal model, the cutpoints play the constant's part.
    is_kept = ~is_aliased[: len(predictor.coef_names)]
    is_kept = is_kept if predictor.intercept else np.r_[bool(family.cuts), is_kept]
    basis, fractions = null_space.find(model, is_kept, clusters)
    user_null = np.zeros((len(is_kept), basis.shape[1]))
    user_null[is_kept] = np.where(fractions[:, None] < MIN_NULL_FRACTION, 0, basis)
    return by_parameter(predictor, user_null)


def by_parameter(predictor: Predictor, vectors: FloatArray) -> FloatArray:
    """Turn coefficients of a constant and of X's columns into changes of the parameter vector.

    Each column of `vectors` gives a column of the result for each linear predictor.
    """
    family = predictor.family
    coef_rows = np.kron(np.eye(family.predictors), vectors[int(not predictor.intercept) :])
    other_rows = np.zeros((len(predictor.names) - len(coef_rows), coef_rows.shape[1]))
    # Raising the constant is the same as lowering every cutpoint.
    return np.vstack([coef_rows, other_rows - vectors[0] if family.cuts else other_rows])


def unit_columns(is_marked: BoolArray) -> FloatArray:
    """Return the marked columns of an identity matrix."""
    return np.equal.outer(np.arange(len(is_marked)), np.flatnonzero(is_marked)).astype(np.float64)


def _is_exact_fit(estimate: Estimate) -> bool:
    """Return whether the residuals are no larger than the rounding of the linear predictors."""
    is_fitted = estimate["plain_errors"] > 0
    signal = math.hypot(*estimate["params"][is_fitted] / estimate["plain_errors"][is_fitted])
    return math.sqrt(max(estimate["deviance"], 0)) <= EXACT_FIT * signal


def is_well_conditioned(estimate: Estimate, nobs: float) -> bool:
    """Return whether the sandwich is nowhere far smaller than the non-robust covariance.

    Such a sandwich has no null space.
    """
    size = len(estimate["params"])
    return estimate["min_ratio"] * (1e3 + 10 * size) > estimate["deviance"] / nobs and nobs > size


def find_null_space(
    model: PackedModel, estimate: Estimate, clusters: Clusters, is_maximum: bool
) -> FloatArray:
    """Return columns that span the sandwich's null space, with a row for each parameter.

    `is_maximum` says that the estimate maximises the likelihood. Only then can the fit's own
    sandwich be trusted to show whether there is a null space.
    """
    size, nobs = len(estimate["params"]), model.core.facts()["observations"]
    if not estimate["edf"]:
        return np.empty((size, 0))
    if is_maximum and _is_exact_fit(estimate):
        return unit_columns(estimate["plain_errors"] > 0)
    dispersion = estimate["deviance"] / nobs
    null = (
        np.empty((size, 0))
        if is_well_conditioned(estimate, nobs) and is_maximum
        else _structural_null_space(model, estimate["coef_status"] == _core.COEF_ALIASED, clusters)
    )
    # A robust error is also 0 if all the rows that determine the estimate have equal outcomes.
    # The sandwich of a large model comes from sums of squares, which keep half the digits.
    is_precise = model.dtype == np.float64 and (clusters is None or size < _MAX_QR_SIZE)
    noise = 1e-7 if is_precise else 1e-5
    is_zero = estimate["errors"] < noise * math.sqrt(dispersion) * estimate["plain_errors"]
    is_zero &= ~null.any(axis=1) & is_maximum
    return np.hstack([null, unit_columns(is_zero)])


def involves_null_space(products: FloatArray, magnitudes: FloatArray) -> BoolArray:
    """Mark the linear combinations of the parameters that have a component in the null space.

    `products` has, along its first axis, each combination's product with each column of the null
    space. `magnitudes` has the same products, computed from absolute values.
    """
    rounding = _CANCELLATION * magnitudes.max(axis=0, initial=0)
    return np.asarray(np.abs(products).max(axis=0, initial=0) > rounding)


def without_rounding(products: FloatArray, magnitudes: FloatArray) -> FloatArray:
    """Set to 0 each product that cancels. `magnitudes` are the products of absolute values."""
    return np.where(np.abs(products) > _CANCELLATION * magnitudes, products, 0)


def has_zero_error(products: FloatArray, magnitudes: FloatArray) -> BoolArray:
    """Mark the linear combinations of the parameters whose standard error cancels to 0.

    An example is the mean of a level whose outcomes are all equal. The arguments are as for
    `involves_null_space`, but the products are with the columns of the covariance's root.
    """
    error, bound = np.linalg.norm(products, axis=0), np.linalg.norm(magnitudes, axis=0)
    return np.asarray(error < _ZERO_ERROR * bound)


def lacks_error(result: FitResult, matrix: csr_array | FloatArray, root: FloatArray) -> BoolArray:
    """Mark the linear combinations of the first parameters that have no robust standard error.

    `matrix` has a row for each, and their covariance is ``root @ root.T``.
    """
    size, is_marked = matrix.shape[1], np.zeros(len(root), bool)
    if result.null_space is not None:
        null = result.null_space[:size]
        is_marked |= involves_null_space((matrix @ null).T, (abs(matrix) @ np.abs(null)).T)
    if result.may_be_singular:
        magnitudes = abs(matrix) @ np.abs(result.cov_root[:size])
        magnitudes[:, result.unbounded_columns or []] = 0
        is_marked |= has_zero_error(root.T, magnitudes.T)
    return is_marked


def explain_nan(subject: str, is_clustered: bool) -> str:
    """Return the text that explains why `subject` has no robust standard errors."""
    unit = "cluster" if is_clustered else "row"
    example = "a cluster, or for a level within one" if is_clustered else "a single row"
    return (
        f"the robust standard errors of {subject} are NaN. Those estimates depend on one {unit} "
        f"alone, as with a dummy for {example}, or on rows that are all fitted exactly, so the "
        "residuals cannot show how much they vary. Any other errors hold. For these, merge rare "
        "levels, or use another cov_type"
    )
