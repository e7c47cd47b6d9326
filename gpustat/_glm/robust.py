"""Finding the estimates that have no robust standard error.

A fit leaves no residual along a combination of the coefficients that one row or cluster determines
alone, as it does a dummy for itself. A sandwich then gives that combination a variance of 0, and
too little to every estimate that involves it. Such combinations are the sandwich's null space.
"""

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core

if TYPE_CHECKING:
    from gpustat._glm.base import Model

# An estimate keeps its error if the null space holds less than this share of that error's length.
_MIN_SHARE = 0.01

# Relative to the sizes of its terms, a combination's part in the null space below this is rounding.
_CANCELLATION = 1e-4

_ZERO_ERROR = 1e-9  # likewise, a standard error below this

_EXACT_FIT = 8 * float(np.finfo(np.float64).eps)


def _probed_null_space(
    core: "_core.GLMCore", basis: NDArray[np.float64], groups: Any, tolerance: float
) -> NDArray[np.float64]:
    """Find the combinations of `basis` along which least squares on noise leaves no scores.

    X times `basis` is orthonormal. With few clusters, one draw of noise cannot reach every
    direction, so they go on until one reaches no more.
    """
    null = np.eye(basis.shape[1])
    for seed in itertools.count(1):
        block = np.zeros(len(basis))
        for _ in range(2):  # the second step mends the first's rounding
            block += basis @ (basis.T @ core.probe(seed, block, False, None)[: len(basis)])
        scores = core.probe(seed, block, True, groups)[:, : len(basis)] @ basis @ null
        _, sizes, directions = np.linalg.svd(scores, full_matrices=False)
        null = null @ directions[sizes < tolerance].T
        if null.shape[1] in (0, len(sizes)):
            break
    return null


def _by_design(model: "Model", is_aliased: NDArray[np.bool_], groups: Any) -> NDArray[np.float64]:
    """Give the null space that X and the clusters make, with a row for each parameter."""
    core, predictor = model._core, model._predictor
    family, frame = predictor.family, core.frame()
    # From a constant and the columns to a stored block. Cutpoints stand for a constant.
    to_stored = np.diag(np.r_[1.0, frame[2::2]])
    to_stored[0, 1:] = frame[1::2]
    is_kept = ~is_aliased[: len(predictor.block)]
    is_kept = is_kept if predictor.intercept else np.r_[bool(family.cuts), is_kept]
    span, to_span = np.linalg.qr(to_stored[:, is_kept])
    geometry = core.probe(0, np.zeros(len(span)), True, None)
    whitening = np.linalg.inv(np.linalg.qr(geometry @ span, mode="r"))
    tolerance = 1e-6 if model.dtype == np.float64 else 1e-3
    null = _probed_null_space(core, span @ whitening, groups, tolerance)

    root = np.linalg.solve(to_span, whitening)
    loadings = root / np.abs(root).max(axis=1, keepdims=True)  # so that no square overflows
    shares = np.linalg.norm(loadings @ null, axis=1) / np.linalg.norm(loadings, axis=1)
    block = np.zeros((len(is_kept), null.shape[1]))
    block[is_kept] = np.where(shares[:, None] < _MIN_SHARE, 0, root @ null)
    coefficients = np.kron(np.eye(family.predictors), block[int(not predictor.intercept) :])
    extras = np.zeros((len(is_aliased) - len(coefficients), coefficients.shape[1]))
    return np.vstack([coefficients, extras - block[0] if family.cuts else extras])


def _is_exact(found: "_core.Estimate") -> bool:
    """Say whether the residuals are no more than the rounding of the linear predictors."""
    is_fitted = found["plain_errors"] > 0
    size = math.hypot(*found["params"][is_fitted] / found["plain_errors"][is_fitted])
    return math.sqrt(max(found["deviance"], 0)) <= _EXACT_FIT * size


def is_ordinary(found: "_core.Estimate", nobs: float) -> bool:
    """Say whether a sandwich is of the size of the plain covariance, and so has no null space."""
    size = len(found["params"])
    return found["min_ratio"] * (1e3 + 10 * size) > found["deviance"] / nobs and nobs > size


def null_space(
    model: "Model", found: "_core.Estimate", groups: Any, is_maximum: bool
) -> NDArray[np.float64]:
    """Give the null space of a fit's sandwich, with a row for each parameter.

    Unless the fit is the likelihood's maximum, its own scores say nothing of that.
    """
    size, nobs = len(found["params"]), model._core.facts()["observations"]
    if not found["freedom"]:
        return np.empty((size, 0))
    if is_maximum and _is_exact(found):
        return np.eye(size)[:, found["plain_errors"] > 0]
    dispersion = found["deviance"] / nobs
    null = (
        np.empty((size, 0))
        if is_ordinary(found, nobs) and is_maximum
        else _by_design(model, found["standing"] == _core.COEF_ALIASED, groups)
    )
    # Equal outcomes in all the rows that determine an estimate leave it no residual either.
    noise = 1e-7 if model.dtype == np.float64 else 1e-5
    is_zero = found["errors"] < noise * math.sqrt(dispersion) * found["plain_errors"]
    is_zero &= ~null.any(axis=1) & is_maximum
    return np.hstack([null, np.eye(size)[:, is_zero]])


def is_undefined(parts: NDArray[np.float64], sizes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Say which combinations of the parameters have no standard error.

    `parts` has, along its first axis, their products with the columns of the null space. `sizes`
    has the same of the absolute values.
    """
    rounding = _CANCELLATION * sizes.max(axis=0, initial=0)
    return np.asarray(np.abs(parts).max(axis=0, initial=0) > rounding)


def is_zero(parts: NDArray[np.float64], sizes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Say which combinations of the parameters have an error that cancels to 0.

    The mean of a level whose outcomes are all equal does. The arguments are as for `is_undefined`,
    but of the covariance's root.
    """
    return np.asarray(np.linalg.norm(parts, axis=0) < _ZERO_ERROR * np.linalg.norm(sizes, axis=0))


def cause(names: str, is_clustered: bool) -> str:
    """Say why some estimates have no standard error."""
    unit = "cluster" if is_clustered else "row"
    example = "a cluster, or for a level within one" if is_clustered else "a single row"
    return (
        f"the robust standard errors of {names} are NaN. Those estimates depend on one {unit} "
        f"alone, as with a dummy for {example}, or on rows that are all fitted exactly, so the "
        "residuals cannot show how much they vary. Any other errors hold. For these, merge rare "
        "levels, or use another cov_type"
    )
