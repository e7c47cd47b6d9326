"""What a CAR posterior needs of its model to show its results. None of it is training data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpustat._car.layout import Layout
from gpustat.priors import Gamma


@dataclass(frozen=True)
class Outline:
    """Saved files hold these fields by name."""

    structures: str  # as they are printed
    names: list[str]  # of the parameters
    rho: int | None  # the place of the first of Leroux's precisions
    prior: NDArray[np.float64]  # a row of shapes and a row of rates
    layout: Layout
    device: str


def gammas(prior: NDArray[np.float64]) -> list[Gamma]:
    """Give the prior of each precision."""
    return [Gamma(shape, rate) for shape, rate in prior.T.tolist()]
