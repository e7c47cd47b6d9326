"""Errors that come from residuals, under separation that the counts of events do not show."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.reading import reloaded

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.SeparationWarning")

ERRORS = [
    {"cov_type": "HC0"},
    {"cov_type": "cluster", "groups": "agent"},
    {"cov_type": "cluster", "groups": ["agent", "week"]},
]


def claims(empty=2):
    """Every outcome is 0 in one zone, which is also the only one with a `dose`."""
    rng, rows = np.random.default_rng(0), 2000
    sizes = {"zone": 4, "firm": 8, "agent": 60, "week": 50, "grade": 3}
    data = pd.DataFrame({name: rng.integers(0, size, rows) for name, size in sizes.items()})
    is_live = data.zone != empty
    data = data.assign(x=rng.normal(size=rows), year=rng.integers(1990, 2020, rows))
    data["dose"], data["grade"] = rng.uniform(1, 2, rows) * ~is_live, data.grade * is_live
    data["y"] = rng.poisson(np.exp(0.3 * data.x)) * is_live
    return data.assign(trade=1e9 * data.y, sold=data.y > 0)


def fit_of(formula, data, family, errors, **options):
    return gs.GLM.from_formula(formula, data, family, **{"device": "cpu", **options}).fit(**errors)


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize(
    ("formula", "family", "empty"),
    [
        ("y ~ x + C(zone) | firm", "poisson", 2),
        ("trade ~ x + C(zone) | firm", "poisson", 0),
        ("grade ~ x + C(zone) | firm", "ordinal", 2),
        ("grade ~ x + C(zone)", "ordinal", 0),
        ("grade ~ x + C(zone)", "multinomial", 2),
        ("sold ~ x + C(zone, Sum)", "binomial", 2),
    ],
)
def test_a_separated_level_adds_nothing_to_any_test(formula, family, empty, errors):
    data = claims(empty)
    fit, expected = (
        fit_of(formula, rows, family, errors) for rows in (data, data[data.zone != empty])
    )
    assert fit.pvalues[fit.params.abs() > 3].min() > 0.99
    slopes = [name for name in fit.names if name.endswith("x")]
    assert_allclose(fit.bse[slopes], expected.bse[slopes], rtol=1e-5)
    assert_allclose(fit.anova().statistic, expected.anova().statistic, rtol=1e-4)
    found, others = (each.marginal_effects(variables="x", by="zone") for each in (fit, expected))
    assert_allclose(found.se[others.index], others.se, rtol=1e-3)
    assert (found.se.drop(others.index) == np.inf).all()


@pytest.mark.parametrize("dtype", ["double", "single"])
@pytest.mark.parametrize("absorbed", ["", "| firm"])
def test_a_separating_column_on_each_device(absorbed, dtype, device):
    data, errors = claims(), ERRORS[1]
    fit = fit_of(f"y ~ x + dose {absorbed}", data, "poisson", errors, device=device, dtype=dtype)
    expected = fit_of(f"y ~ x {absorbed}", data[data.dose == 0], "poisson", errors)
    assert_allclose(fit.bse["x"], expected.bse["x"], rtol=1e-3)
    assert fit.pvalues["dose"] > 0.99
    assert fit.wald_test("dose").pvalue > 0.99


def test_collinear_columns_and_counted_levels_keep_their_own_errors():
    data, formula = claims(), "y ~ x + year + I(year**2) + C(firm)"
    data["y"] *= data.firm != 3
    fit = fit_of(formula + " + dose", data, "poisson", ERRORS[0])
    expected = fit_of(formula, data[(data.dose == 0) & (data.firm != 3)], "poisson", ERRORS[0])
    assert_allclose(fit.bse[expected.names], expected.bse, rtol=1e-5)
    assert fit.pvalues.drop(expected.names).min() > 0.99


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_the_other_levels_keep_their_contrasts_and_intervals_in_a_saved_fit(family, tmp_path):
    data, new = claims(empty=0), {"zone": [1, 3], "x": [0.0, 1.0]}
    fit, expected = (
        fit_of("grade ~ x + C(zone)", rows, family, ERRORS[1])
        for rows in (data, data[data.zone > 0])
    )
    fit, prefix = reloaded(fit, tmp_path), "" if family == "ordinal" else "1:"
    difference = f"{prefix}C(zone)[T.2] - {prefix}C(zone)[T.3]"
    assert_allclose(fit.contrast(difference), expected.contrast(difference), rtol=1e-5)
    assert fit.contrast(f"{prefix}C(zone)[T.2]").pvalue.item() > 0.99
    assert_allclose(*(each.predict(new, interval=True) for each in (fit, expected)), rtol=1e-4)


@pytest.mark.parametrize("errors", ERRORS[:2])
def test_averages_over_rows_that_only_the_effects_separate(errors):
    """Firms 0 to 3 trade in zones 0 and 1, and the others have only zeros there."""
    data = claims(empty=None)
    data = data[(data.firm > 3) | (data.zone < 2)]
    data = data.assign(is_cut=(data.firm > 3) & (data.zone < 2))
    data["y"] *= ~data.is_cut
    fit, expected = (
        fit_of("y ~ x | firm + zone", rows, "poisson", errors)
        for rows in (data, data[~data.is_cut])
    )
    slopes = fit.marginal_effects(by="is_cut")
    assert slopes.pvalue.iloc[1] > 0.9
    assert_allclose(slopes.se.iloc[0], expected.marginal_effects().se.item(), rtol=1e-2)
    assert fit.marginal_means(by="is_cut").se.iloc[1] == np.inf


@pytest.mark.parametrize("errors", [{}, {"cov_type": "HC0"}])
@pytest.mark.parametrize("formula", ["y ~ g + x", "y ~ C(g, Sum) + x"])
def test_a_separated_fit_with_no_residuals_has_no_errors(formula, errors):
    data = {"g": list("aabbbccc"), "x": [1, 2, 1, 2, 3, 1, 2, 4], "y": [1.5, 4, 0, 0, 0, 0, 0, 0]}
    with pytest.warns(gs.DataWarning) as caught:
        fit = fit_of(formula, pd.DataFrame(data), "tweedie", errors, power=1.5)
    assert any("no residual is left" in str(each.message) for each in caught)
    assert np.isnan(fit.scale)
    assert fit.bse.isna().all()
    if not errors:
        with pytest.warns(gs.DataWarning, match="no residual is left"):
            assert fit.conf_int(method="profile").isna().all(axis=None)
        assert fit.anova().pvalue.isna().all()
        with pytest.raises(ValueError, match="no standard errors"):
            fit.wald_test("x")
