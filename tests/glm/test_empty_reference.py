"""Intervals and tests for the other levels, when a factor's reference level has no events."""

import numpy as np
import pandas as pd
import pytest

import gpustat as gs

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.SeparationWarning")


def claims():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: rng.integers(0, 99, 2000) for name in ("agent", "week")})
    data = data.assign(zone=rng.integers(0, 6, 2000), x=rng.normal(size=2000))
    return data.assign(y=rng.poisson(2, 2000) * (data.zone > 1))


@pytest.mark.parametrize(("dtype", "tolerance"), [("double", 1e-7), ("single", 1e-4)])
@pytest.mark.parametrize("formula", ["y ~ C(zone) + x", "y ~ C(zone) * x"])
@pytest.mark.parametrize("groups", [None, "agent", ["agent", "week"]])
def test_robust_errors_are_those_without_the_empty_levels(groups, formula, dtype, tolerance):
    data = claims()
    fit, expected = (
        gs.GLM.from_formula(formula, rows, "poisson", dtype=dtype, device="cpu").fit(
            cov_type="cluster" if groups else "HC0", groups=groups
        )
        for rows in (data, data[data.zone > 1])
    )
    new, contrast = {"zone": [3, 5], "x": [0.0, 1.0]}, "C(zone)[T.3] = C(zone)[T.4]"
    intervals = [each.predict(new, interval=True) for each in (fit, expected)]
    np.testing.assert_allclose(*intervals, rtol=tolerance)
    statistics = [each.wald_test(contrast).statistic for each in (fit, expected)]
    np.testing.assert_allclose(*statistics, rtol=10 * tolerance)
    assert fit.predict({"zone": [0], "x": [1]}, which="linear", interval=True).upper[0] > 1e6


@pytest.mark.parametrize("weight", [1, 10**8])
def test_a_term_is_tested_by_the_levels_that_have_events(weight):
    data = claims().assign(w=lambda rows: np.where(rows.zone > 1, weight, 1))
    test, expected = (
        gs.GLM.from_formula("y ~ C(zone) + x", rows, "poisson", freq_weights="w", device="cpu")
        .fit()
        .wald_test("C(zone)")
        for rows in (data, data[data.zone > 1])
    )
    assert test.df == 5
    assert test.statistic == pytest.approx(expected.statistic, rel=1e-6)
