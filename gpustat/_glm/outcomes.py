"""Simulating outcomes, for posterior predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._glm.family import Family


def simulate(
    family: Family,
    means: NDArray[np.float64],
    params: NDArray[np.float64],
    sides: Mapping[str, NDArray[Any]],
    rng: np.random.Generator,
) -> NDArray[Any]:
    """Draw an outcome for each vector of `params` and each row, from their `means`."""
    if (is_undefined := np.isnan(means)).any():
        raise ValueError(
            f"row {np.argwhere(is_undefined)[0][1]} has no mean to draw an outcome from, as it has "
            "a weight of 0 and a missing or impossible value; pass the other rows as new"
        )
    if family.has_classes:
        passed = means.cumsum(axis=-1)[..., :-1] <= rng.random((*means.shape[:-1], 1))
        labels: NDArray[Any] = family.labels()[passed.sum(axis=-1)]
        return labels
    shape, weights = params[:, -1:], sides.get("weights", np.ones(1))
    if family.name == "gaussian":
        with np.errstate(divide="ignore"):
            return np.asarray(rng.normal(means, shape / np.sqrt(weights)))
    if (impossible := (means < 0) | (means > (1 if family.name == "binomial" else 1e18))).any():
        place = tuple(np.argwhere(impossible)[0])
        raise ValueError(
            f"a draw gives row {place[1]} the mean {means[place]:g}, from which no {family.name} "
            "outcome can be drawn; that row lies far outside the training data"
        )
    if family.name == "gamma":
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(rng.gamma(shape * weights, means / (shape * weights)))
    if family.name == "binomial":
        trials = sides.get("trials", np.ones(1))
        if (np.abs(trials - np.rint(trials)) > 1e-7).any():
            raise ValueError("trials must be whole numbers to draw outcomes")
        return np.asarray(rng.binomial(np.rint(trials).astype(np.int64), means))
    if family.name == "negative_binomial":
        means = np.asarray(rng.gamma(shape, means / shape))
    return np.asarray(rng.poisson(means))
