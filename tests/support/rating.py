"""A table with a factor of many levels, small enough to check against its dense dummies.

It is large enough that a model with terms eliminates the factor first, and avoids the QR of its
rows. The same columns as a dense matrix still get that QR.
"""

import functools
import warnings

import formulaic
import numpy as np
import pandas as pd

import gpustat as gs

ROWS, ZONES = 4000, 260


@functools.cache
def _table():
    rng = np.random.default_rng(3)
    zone = rng.permutation(np.arange(ROWS) % ZONES)
    table = pd.DataFrame({name: np.round(16 * rng.normal(size=ROWS)) / 16 for name in "ab"})
    table["zone"] = zone
    table["region"] = zone % 9
    table["car"] = rng.integers(0, 6, ROWS)
    table["use"] = rng.integers(0, 4, ROWS)
    table["year"] = rng.integers(2005, 2025, ROWS).astype(float)
    table["density"] = rng.integers(1, 50, ZONES)[zone] / 8
    eta = 0.3 * table.a + rng.normal(0, 0.2, ZONES)[zone] + 0.1 * table.car
    table["y"] = rng.poisson(rng.gamma(4, 0.25, ROWS) * np.exp(eta))
    table["won"] = rng.binomial(6, 1 / (1 + np.exp(-eta)))
    table["grade"] = rng.integers(0, 3, ROWS)
    return table


def table():
    return _table().copy()


def with_rare_reference(data):
    """Leave only two rows in the first zone."""
    rows = np.flatnonzero(data.zone == 0)[2:]
    data.loc[rows, ["zone", "region"]] = 1
    data.loc[data.zone == 0, "y"] = [1, 2]
    return data


def dummies(formula, data):
    """The columns of a formula's right-hand side, without the intercept."""
    columns = formulaic.model_matrix(formula.partition("~")[2], data)
    return pd.DataFrame(columns).drop(columns="Intercept", errors="ignore").astype(float)


def dense_model(formula, data, family="poisson", **options):
    response, _, terms = (part.strip() for part in formula.partition("~"))
    intercept = not terms.startswith("0")
    X = dummies(formula, data)
    return gs.GLM(X, data[response], family, intercept=intercept, device="cpu", **options)


def quiet_fit(model, **options):
    """Fit, and leave the warnings to be read from the result."""
    with warnings.catch_warnings():
        for category in (gs.DataWarning, gs.SeparationWarning, gs.ConvergenceWarning):
            warnings.simplefilter("ignore", category)
        return model.fit(**options)
