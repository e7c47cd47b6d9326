"""Levels whose outcomes are all 0, or all successes, against the fit without their rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gpustat as gs
from gpustat._glm import storage
from tests.support import rating
from tests.support.rating import dummies, quiet_fit

CROSSED, NESTED = "C(zone) + C(car) * C(use)", "C(region) + C(zone)"
ZONES = [f"C(zone)[T.{zone}]" for zone in range(1, rating.ZONES)]


def without_events(where):
    data = rating.table()
    data.loc[data.eval(where), ["y", "won"]] = 0
    return data


def named(fit):
    """The start of the list of parameters in the warning of separation."""
    return fit._result.warnings[-1].removeprefix("the outcomes are separated by ").split(", so")[0]


def check(formula, data, where, family="poisson", *, tolerance=1e-8, extra_steps=3, **options):
    """The rest of the fit must be that of the other rows, in hardly more steps."""
    is_out = data.eval(where).to_numpy()
    options = {"device": "cpu", **options}
    fit = quiet_fit(gs.GLM.from_formula(formula, data, family, **options))
    rest = quiet_fit(gs.GLM.from_formula(formula, data[~is_out], family, **options))
    assert rest.converged
    assert not fit.converged
    assert fit.iterations <= rest.iterations + extra_steps
    assert_allclose(fit.params["a"], rest.params["a"], rtol=tolerance)
    assert_allclose(fit.deviance, rest.deviance, rtol=tolerance)
    assert_allclose(fit.fittedvalues[~is_out], rest.fittedvalues, rtol=10 * tolerance)
    assert_allclose(fit.resid_response[is_out], 0, atol=tolerance)
    # A dispersion is estimated with the degrees of freedom of all the rows.
    errors = [each.bse["a"] / np.sqrt(each.scale) for each in (fit, rest)]
    assert_allclose(*errors, rtol=tolerance)
    return fit


@pytest.mark.parametrize(
    ("terms", "where", "names"),
    [
        (CROSSED, "zone == 7 or zone == 9", ZONES[6:9:2]),
        (CROSSED, "zone < 2", ZONES[:10]),
        (CROSSED, "car == 2 and use == 1", ["C(car)[T.2]:C(use)[T.1]"]),
        (CROSSED, "car == 0 and use == 2", ["C(use)[T.2]", "C(car)[T.1]:C(use)[T.2]"]),
        (NESTED, "region == 2", ["C(region)[T.2]"]),
        (NESTED, "zone == 259", ["C(region)[T.7]", "C(zone)[T.7]"]),  # its dummy is aliased
        ("0 + C(zone)", "zone == 0", ["C(zone)[0]"]),
    ],
)
def test_levels_are_found_from_their_counts(terms, where, names):
    fit = check(f"y ~ a + b + {terms}", without_events(where), where)
    assert named(fit).startswith(", ".join(map(repr, names)))
    assert (fit.bse[names] > 1e6).all()
    assert fit.df_resid == rating.ROWS - fit.params.notna().sum()


def test_the_warning_and_the_predictions(device):
    data = without_events("zone == 7")
    model = gs.GLM.from_formula("y ~ a + b + C(zone)", data, "poisson", device=device)
    with pytest.warns(gs.SeparationWarning, match=r"separated by 'C\(zone\)\[T.7\]', so"):
        fit = model.fit()
    assert fit.iterations < 10
    assert_allclose(fit.predict(data), fit.fittedvalues, rtol=1e-12)
    rest = gs.GLM.from_formula("y ~ a + b + C(zone)", data[data.zone != 7], "poisson", device="cpu")
    for cov_type in ("HC0", "HC3"):
        expected = rest.fit(cov_type=cov_type).bse
        assert_allclose(quiet_fit(model, cov_type=cov_type).bse[expected.index], expected, 1e-8)
    assert model.fit(firth=True).converged
    assert model.fit(penalty=1e-3).converged


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_all_successes_and_all_failures(link):
    data = without_events("zone == 4")
    data.loc[data.zone.isin([0, 9]), "won"] = 6
    where = "zone == 0 or zone == 4 or zone == 9"
    check("won ~ a + C(zone) * b", data, where, "binomial", link=link, trials=6, extra_steps=8)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("negative_binomial", {"tolerance": 1e-7}),
        ("tweedie", {"power": 1.9}),
        ("poisson", {"dtype": "single", "tolerance": 1e-4, "extra_steps": 5}),
    ],
)
def test_other_families_and_precisions(family, options):
    check(f"y ~ a + b + {CROSSED}", without_events("zone < 3"), "zone < 3", family, **options)


@pytest.mark.parametrize("zone", [0, 9])
def test_a_slope_within_the_level_has_no_error(zone):
    where = f"zone == {zone}"
    fit = check("y ~ a + C(zone) * year", without_events(where), where, extra_steps=8)
    assert fit.bse["C(zone)[T.9]:year"] > 1e4
    assert (fit.bse["year"] > 1e4) == (zone == 0)


def test_a_level_moves_further_if_other_terms_raise_its_means():
    data = without_events("zone == 7")
    data["a"] += 150 * (data.zone == 7)
    check("y ~ a + b + C(zone)", data, "zone == 7", extra_steps=40)


def test_rows_of_no_weight_are_not_events():
    data = rating.table()
    data["w"] = 1.0 * ((data.zone != 7) | (data.y == 0))
    model = gs.GLM.from_formula("y ~ a + b + C(zone)", data, "poisson", weights="w", device="cpu")
    fit = quiet_fit(model)
    assert (named(fit), fit.iterations < 10) == ("'C(zone)[T.7]'", True)


@pytest.mark.parametrize("form", [sparse.csr_array, np.asarray])
def test_dummies_in_a_matrix_and_in_chunks(form, monkeypatch):
    monkeypatch.setattr(storage, "_chunk_bytes", 100_000)
    data, formula = without_events("zone == 0 or zone == 7"), "y ~ a + b + C(zone)"
    X = form(dummies(formula, data).to_numpy())
    model = gs.GLM(X, data.y.to_numpy(), "poisson", device="cpu")
    assert model._core.facts()["row_chunks"] > 1
    fit, expected = quiet_fit(model), check(formula, data, "zone == 0 or zone == 7")
    assert fit.iterations < 10
    assert_allclose(fit.fittedvalues, expected.fittedvalues, atol=1e-10)


@pytest.mark.parametrize(
    ("terms", "where"), [("C(zone, contr.sum)", "zone == 9"), (CROSSED, "car == 0 and use == 0")]
)
def test_separation_that_counts_do_not_show_takes_few_steps(terms, where):
    check(f"y ~ a + b + {terms}", without_events(where), where, extra_steps=20)
