"""Under separation in the fixed effects, the other estimates are those of the other rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs

ROWS = 480
FAMILIES = [
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("poisson", "log"),
    ("negative_binomial", "log"),
    ("ordinal", "logit"),
]


def table(family):
    rng, g = np.random.default_rng(2), np.arange(ROWS) % 16
    data = pd.DataFrame({"x": rng.normal(size=ROWS), "g": g, "f": rng.choice(list("abcd"), ROWS)})
    eta = 0.5 * data.x + 1.5 * rng.normal(size=16)[g]
    if family in ("binomial", "ordinal"):
        cutpoints = [0] if family == "binomial" else [-1, 1]
        return data.assign(y=np.digitize(eta + rng.logistic(size=ROWS), cutpoints))
    return data.assign(y=rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, ROWS)))


def fit_separated(formula, data, family, link, named):
    with pytest.warns(gs.SeparationWarning, match=f"separated by {named}") as caught:
        fit = gs.GLMM(formula, data, family, link=link, device="cpu").fit()
    assert len(caught) == 1
    assert not fit.converged
    return fit


def assert_is_limit(fit, formula, other_rows, family, link):
    limit = gs.GLMM(formula, other_rows, family, link=link, device="cpu").fit()
    assert_allclose(fit.llf, limit.llf, atol=1e-6)
    assert_allclose([fit.params["x"], fit.bse["x"]], [limit.params["x"], limit.bse["x"]], rtol=1e-4)
    components, expected = fit.variance_components, limit.variance_components
    assert_allclose(components.estimate, expected.estimate, rtol=1e-4)
    assert_allclose(components.iloc[0], expected.iloc[0], rtol=1e-4)
    assert_allclose(fit.fittedvalues.loc[other_rows.index], limit.fittedvalues, 1e-4, 1e-7)


@pytest.mark.parametrize(("family", "link"), FAMILIES)
@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_with_no_events(family, link, level):
    data = table(family)
    data.loc[data.f == level, "y"] = 0
    named = r"'f\[T.c\]'," if level == "c" else r"'f\[T.b\]', 'f\[T.c\]', 'f\[T.d\]'"
    fit = fit_separated("y ~ x + f + (1|g)", data, family, link, named)
    assert fit.bse["f[T.c]"] > 1e4
    assert_is_limit(fit, "y ~ x + f + (1|g)", data[data.f != level], family, link)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("origin", [0, 2020])
def test_separation_by_a_number(link, origin):
    data = table("binomial")
    data["z"] = origin + np.select([data.f == "a", data.f == "b"], [-1, 1]) * (1 + data.g % 3)
    data["y"] = np.select([data.z < origin, data.z > origin], [0, 1], data.y)
    fit = fit_separated("y ~ x + z + (1|g)", data, "binomial", link, "'z'")
    assert_is_limit(fit, "y ~ x + (1|g)", data[data.z == origin], "binomial", link)


@pytest.mark.parametrize("terms", ["f * x", "I(f == 'c') * x"])
def test_a_slope_within_a_level_with_no_events(terms):
    data = table("poisson")
    data.loc[data.f == "c", "y"] = 0
    fit = fit_separated(f"y ~ {terms} + (1|g)", data, "poisson", "log", "")
    remaining = "y ~ f * x + (1|g)" if terms == "f * x" else "y ~ x + (1|g)"
    assert_is_limit(fit, remaining, data[data.f != "c"], "poisson", "log")


def test_two_levels_at_opposite_limits():
    data = table("binomial")
    data["y"] = np.select([data.f == "b", data.f == "d"], [0, 1], data.y)
    fit = fit_separated("y ~ x + f + (1|g)", data, "binomial", "logit", r"'f\[T.b\]', 'f\[T.d\]'")
    assert_is_limit(fit, "y ~ x + f + (1|g)", data[data.f.isin(["a", "c"])], "binomial", "logit")


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_class_that_one_level_has_to_itself(link):
    """Its cutpoint has no finite estimate, and the other rows make a binary model."""
    data = table("binomial")
    data.loc[data.f == "c", "y"] = 2
    fit = fit_separated("y ~ x + f + (1|g)", data, "ordinal", link, r"'f\[T.c\]', '1\|2'")
    limit = gs.GLMM("y ~ x + f + (1|g)", data[data.y < 2], "binomial", link=link).fit()
    assert_allclose(fit.llf, limit.llf, atol=1e-6)
    assert_allclose(fit.params["0|1"], -limit.params["Intercept"], atol=1e-5)


@pytest.mark.parametrize(
    ("outcome", "family", "named"),
    [("x > 0", "binomial", "'x'"), ("0 * y", "negative_binomial", "'Intercept'")],
)
def test_complete_separation_leaves_nothing_to_estimate(outcome, family, named):
    model = gs.GLMM(f"{outcome} ~ x + (1|g)", table("binomial"), family, device="cpu")
    with (
        pytest.warns(gs.DataWarning, match=r"covariance of \(1 \| g\)"),
        pytest.warns(gs.SeparationWarning, match=f"separated by {named}"),
    ):
        fit = model.fit()
    assert_allclose(fit.llf, 0, atol=1e-6)


def test_a_group_with_no_events_is_not_separation():
    data = table("binomial")
    data.loc[data.g < 3, "y"] = 0
    assert gs.GLMM("y ~ x + (1|g)", data, "binomial", device="cpu").fit().converged
