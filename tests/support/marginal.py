"""A table with every kind of variable, and marginal effects by their definitions."""

import copy
import dataclasses

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import expit


def make_table(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "age": rng.integers(20, 70, rows),
            "size": rng.lognormal(size=rows),
            "zone": rng.choice(list("abcd"), rows),
            "sex": rng.choice(list("fm"), rows),
            "flag": rng.random(rows) < 0.4,
            "code": rng.permutation(rows) % 40,
            "firm": rng.integers(0, 12, rows),
            "year": rng.integers(0, 6, rows),
            "cluster": rng.integers(0, 30, rows),
            "repeats": rng.integers(0, 3, rows),
            "years": rng.uniform(0.5, 2, rows),
        }
    )
    eta = 0.5 * table.x + 0.02 * (table.age - 45) + 0.4 * (table.zone == "b")
    eta += 0.1 * (table.firm - 6)
    return table.assign(
        normal=eta + rng.normal(size=rows),
        binary=1 * (rng.random(rows) < expit(eta)),
        count=rng.poisson(np.exp(eta + rng.normal(0, 0.5, rows))),
        amount=rng.gamma(3, np.exp(0.1 * eta)),
        grade=np.digitize(eta + rng.logistic(size=rows), [-0.5, 0.8]),
    )


def by_differences(fit, statistic):
    """Give a function of a fit, and its delta-method error by moving the coefficients."""
    result, step = fit._result, 1e-3

    def at(params):
        moved = copy.copy(fit)
        moved._result = dataclasses.replace(result, params=params)
        return np.ravel(statistic(moved))

    changes = [at(result.params + v) - at(result.params - v) for v in step * result.cov_root.T]
    return {"estimate": at(result.params), "se": np.linalg.norm(changes, axis=0) / (2 * step)}


def assert_same(table, expected, tolerance=1e-8, columns=("estimate", "se")):
    """Compare some columns, to a fraction of the expected standard errors."""
    units = np.asarray(expected["se"])
    for name in columns:
        actual, wanted = np.asarray(table[name]) / units, np.asarray(expected[name]) / units
        assert np.isfinite(wanted).all()
        assert_allclose(actual, wanted, 0, tolerance, err_msg=name)
