"""Panels of firms and years, and the comparison of an absorbed fit with the fit on dummies."""

import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd

import gpustat as gs


@contextmanager
def quietly():
    """Ignore the warnings of groups set aside and of short panels."""
    with warnings.catch_warnings(action="ignore", category=gs.DataWarning):
        yield


def panel(rows=400, firms=20, seed=0):
    """An unbalanced panel, under an index that is not the positions."""
    rng = np.random.default_rng(seed)
    firm, year = rng.integers(0, firms, rows), rng.integers(0, 5, rows)
    effect = rng.normal(0, 0.4, firms)[firm] + 0.1 * year
    x = effect + rng.normal(size=rows)
    columns = {
        "firm": 100 + 3 * firm,
        "year": 2001 + year,
        "region": np.array(list("nesw"))[firm % 4],
        "kind": rng.choice(list("abc"), rows),
        "x": x,
        "z": rng.uniform(size=rows),
        "y": 0.5 * x + effect + rng.normal(size=rows),
        "count": rng.poisson(np.exp(0.3 * x + effect)),
    }
    return pd.DataFrame(columns, index=rng.permutation(rows) + 1000)


def assert_same_slopes(fit, dummies, rtol=1e-7):
    names = list(fit._predictor.columns)
    errors = dummies.bse[names].to_numpy()
    assert np.all(np.abs(fit.params[names] - dummies.params[names]) <= rtol * errors)
    np.testing.assert_allclose(fit.bse[names], errors, rtol=rtol)


def assert_equals_dummies(fit, dummies, rtol=1e-7):
    assert_same_slopes(fit, dummies, rtol)
    assert (fit.nobs, fit.df_resid, fit.df_model) == (
        dummies.nobs,
        dummies.df_resid,
        dummies.df_model,
    )
    for name in ("llf", "aic", "bic", "deviance", "null_deviance", "scale"):
        actual, expected = getattr(fit, name), getattr(dummies, name)
        np.testing.assert_allclose(actual, expected, rtol=rtol, err_msg=name)
    assert fit.converged
    assert fit.fittedvalues.index.equals(dummies.fittedvalues.index)
    np.testing.assert_allclose(fit.fittedvalues, dummies.fittedvalues, rtol=rtol, atol=rtol)
