"""A large fixed factor's errors, which need no gradient for each of its columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat import _core

ZONES = 60


def make_table(rows_per_user, zone_follows_item):
    rng = np.random.default_rng(0)
    rows = 3000
    user, item = rng.integers(rows // rows_per_user, size=rows), rng.integers(120, size=rows)
    zone = item % ZONES if zone_follows_item else rng.integers(ZONES, size=rows)
    table = pd.DataFrame({"x": rng.normal(size=rows), "user": user, "item": item})
    eta = 0.3 * table.x + rng.normal(0, 1.3, rows)[user] + rng.normal(0, 0.5, 120)[item]
    dummies = pd.get_dummies(zone, prefix="d", drop_first=True, dtype=float)
    return table.assign(zone=pd.Categorical(zone), y=rng.poisson(np.exp(eta))).join(dummies)


@pytest.fixture
def factorisations(monkeypatch):
    counts, fit_mixed = [], _core.fit_mixed

    def counted(*arguments, **keywords):
        estimate = fit_mixed(*arguments, **keywords)
        counts.append(estimate["factorisations"])
        return estimate

    monkeypatch.setattr(_core, "fit_mixed", counted)
    return counts


# With one intercept the shortcut is exact, and the dummies' differences limit the agreement. In the
# last case it is refused.
@pytest.mark.parametrize(
    ("terms", "rows_per_user", "zone_follows_item", "is_shortcut", "tolerance"),
    [
        ("(1 | user)", 3, False, True, 1e-4),
        ("(1 | user) + (1 | item)", 30, False, True, 2e-3),
        ("(x | user)", 30, False, True, 2e-3),
        ("(1 | user) + (1 | item)", 2, True, False, 1e-4),
    ],
)
def test_errors_match_those_of_dummies(
    device, factorisations, terms, rows_per_user, zone_follows_item, is_shortcut, tolerance
):
    table = make_table(rows_per_user, zone_follows_item)
    dummies = " + ".join(f"d_{zone}" for zone in range(1, ZONES))
    fit = gs.GLMM(f"y ~ x + zone + {terms}", table, "poisson", device=device).fit()
    expected = gs.GLMM(f"y ~ x + {dummies} + {terms}", table, "poisson", device="cpu").fit()
    assert fit.converged
    assert (factorisations[0] < factorisations[1] - ZONES) == is_shortcut
    assert_allclose((fit.params.to_numpy() - expected.params) / expected.bse, 0, atol=1e-5)
    assert_allclose(fit.bse, expected.bse, rtol=tolerance)
    assert_allclose(
        fit.predict(table[:50], interval=True),
        expected.predict(table[:50], interval=True),
        rtol=2 * tolerance,
    )
