"""The standard logistic problem."""

import numpy as np
from numpy.typing import NDArray

ROWS, COLUMNS = 250_000, 20
CHAINS, DRAWS = 4, 1000

Floats = NDArray[np.float64]


def true_params(columns: int = COLUMNS) -> Floats:
    """Give the intercept and coefficients of logit p = 1 + 3 x1 - 2 x2."""
    return np.r_[1.0, 3.0, -2.0, np.zeros(columns - 2)]


def make_data(rows: int = ROWS, columns: int = COLUMNS) -> tuple[Floats, Floats]:
    """Give a standard normal X, and outcomes drawn from the model."""
    rng = np.random.default_rng(0)
    X, params = rng.standard_normal((rows, columns)), true_params(columns)
    return X, (rng.logistic(size=rows) < params[0] + X @ params[1:]).astype(np.float64)
