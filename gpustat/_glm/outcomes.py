"""Simulating outcomes, from posterior draws or from a mixed fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm.family import Family

MAX_POSITIVE_MEAN = 1e18  # a count drawn with a larger mean may overflow int64
_MAX_POISSON_MEAN = 9e18  # NumPy's limit
FAR_ROW = "that row lies far outside the training data"
LARGE_EFFECT = "this link allows that for a large group effect, or far outside the data"
WIDE_PRIOR = "this link allows that for a wide prior, or for a large group effect"


def simulate(
    family: Family,
    means: NDArray[np.float64],
    params: NDArray[np.float64],
    row_data: Mapping[str, NDArray[Any]],
    rng: np.random.Generator,
    cause: str = FAR_ROW,
) -> NDArray[Any]:
    """Draw an outcome for each parameter vector in `params` and each row, given their `means`.

    `cause` ends the message for an impossible mean.
    """
    _check_means(family, means, cause)
    if family.has_classes:
        is_above = means.cumsum(axis=-1)[..., :-1] <= rng.random((*means.shape[:-1], 1))
        labels: NDArray[Any] = family.labels()[is_above.sum(axis=-1)]
        return labels
    if not family.draw_steps:
        raise ValueError(f"outcomes cannot be drawn from the {family.name} family")
    trials, weights = (
        np.broadcast_to(row_data.get(name, 1.0), means.shape[1]) for name in ("trials", "weights")
    )
    if (np.abs(trials - np.rint(trials)) > 1e-7).any():
        raise ValueError("trials must be whole numbers to draw outcomes")
    aux = params[:, -1] if family.aux_name else np.ones(len(params))
    values: NDArray[Any] = means
    for step, (method, _) in enumerate(family.draw_steps):
        if step:  # the first step drew the mean of a count
            values = np.minimum(values, _MAX_POISSON_MEAN)
        values = getattr(rng, method)(*family.draw_arguments(step, values, aux, trials, weights))
    return values


def simulate_or_nan(
    family: Family,
    means: NDArray[np.float64],
    params: NDArray[np.float64],
    row_data: Mapping[str, NDArray[Any]],
    rng: np.random.Generator,
    cause: str = FAR_ROW,
) -> NDArray[Any]:
    """Draw as `simulate` does, but give NaN where a mean is NaN. Counts become floats."""
    is_nan = np.isnan(means)
    possible_means = np.where(is_nan, 0.5, means)
    values = simulate(family, possible_means, params, row_data, rng, cause)
    values = values.astype(np.float64 if values.dtype.kind in "iuf" else object)
    values[is_nan[..., 0] if family.has_classes else is_nan] = np.nan
    return values


def _check_means(family: Family, means: NDArray[np.float64], cause: str) -> None:
    """Raise ValueError for a mean from which no outcome can be drawn."""
    if (is_undefined := np.isnan(means)).any():
        raise ValueError(
            f"row {np.argwhere(is_undefined)[0][1]} has no mean to draw an outcome from, as it has "
            "a weight of 0 and a missing or impossible value; pass the other rows as new"
        )
    lower, upper = family.mean_bounds
    if family.has_classes or lower == -np.inf:
        return
    if (is_impossible := (means < lower) | (means > min(upper, MAX_POSITIVE_MEAN))).any():
        index = tuple(np.argwhere(is_impossible)[0])
        raise ValueError(
            f"a draw gives row {index[1]} the mean {means[index]:g}, from which no {family.name} "
            f"outcome can be drawn; {cause}"
        )
