"""The variance components and their intervals, against R's profile likelihoods."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat._glmm.components import variance_bounds
from tests.support.mixed_fits import HERDS, INTERCEPTS, SLOPES, fit, shared_fit, table

# confint(lmer(formula, data, REML = FALSE), "theta_"), or glmer's. For a model with a shape,
# exp(confint(glmmTMB(formula, data, family), method = "uniroot", full = TRUE)).
PROFILES = {
    (SLOPES, "sleepstudy", "gaussian"): {
        "sd(Intercept|Subject)": (14.3815, 37.7160),
        "sd(Days|Subject)": (3.8012, 8.7534),
        "cor(Intercept,Days|Subject)": (-0.4815, 0.6850),
        "sigma": (22.8983, 28.8580),
    },
    ("Yield ~ (1 | Batch)", "Dyestuff", "gaussian"): {
        "sd(Intercept|Batch)": (12.199, 84.063),
        "sigma": (38.230, 67.658),
    },
    ("Yield ~ (1 | Batch)", "Dyestuff2", "gaussian"): {
        "sd(Intercept|Batch)": (0, 2.0840),
        "sigma": (2.8928, 4.8158),
    },
    ("diameter ~ (1 | plate) + (1 | sample)", "Penicillin", "gaussian"): {
        "sd(Intercept|plate)": (0.63357, 1.18210),
        "sd(Intercept|sample)": (1.09579, 3.55629),
        "sigma": (0.48585, 0.62945),
    },
    ("strength ~ (1 | batch / cask)", "Pastes", "gaussian"): {
        "sd(Intercept|batch)": (0, 2.9466),
        "sd(Intercept|batch:cask)": (2.15793, 4.0536),
        "sigma": (0.65202, 1.0854),
    },
    ("weight ~ Time + (Time | Chick)", "ChickWeight", "gaussian"): {
        "sd(Intercept|Chick)": (8.8735, 15.3104),
        "sd(Time|Chick)": (3.0739, 4.6162),
        "cor(Intercept,Time|Chick)": (-1, -0.86293),
        "sigma": (12.0182, 13.6409),
    },
    (HERDS, "cbpp", "binomial"): {"sd(Intercept|herd)": (0.34607, 1.0999)},
    ("y ~ trt + (1 | subject)", "epil", "negative_binomial"): {
        "sd(Intercept|subject)": (0.75014, 1.13814),
        "shape": (4.66730, 11.63276),
    },
    (INTERCEPTS, "sleepstudy", "gamma"): {
        "sd(Intercept|Subject)": (0.090478, 0.182536),
        "shape": (85.4510, 132.0721),
    },
}


@pytest.mark.parametrize("case", PROFILES, ids=lambda case: f"{case[1]}-{case[2]}")
def test_intervals_are_close_to_the_profiles(device, case):
    components = shared_fit(*case, reml=False, device=device.spec).variance_components
    assert list(components.columns) == ["estimate", "lower", "upper"]
    assert list(components.index) == list(PROFILES[case])
    for name, (lower, upper) in PROFILES[case].items():
        # They are approximations. A correlation's is the roughest.
        tolerance = (0.12 if name.startswith("cor") else 0.05) * (upper - lower)
        assert_allclose(components.loc[name][1:], [lower, upper], 0, tolerance, err_msg=name)


@pytest.mark.parametrize("nu", [0.1, 1, 10, 1e4, 1e7])
@pytest.mark.parametrize("z", [0.01, 1.96, 5])
def test_the_bounds_are_where_the_deviance_reaches_its_limit(nu, z):
    for t in variance_bounds(3.0, 3.0, 3 * math.sqrt(2 / nu), 0.0, z):
        assert_allclose(nu * (3 / t - 1 - math.log(3 / t)), z**2, 1e-6)


def test_intervals_cover_the_truth_when_a_few_levels_have_most_rows():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(43), [100] * 3 + [1, 2] * 20)
    covered = []
    for _ in range(200):
        y = 0.3 * rng.normal(size=43)[g] + rng.normal(size=len(g))
        components = fit("y ~ (1 | g)", {"g": g, "y": y}).variance_components
        covered.append((components.lower < [0.3, 1]) & (components.upper > [0.3, 1]))
    assert_allclose(np.mean(covered, axis=0), 0.95, 0, 0.035)


def test_a_higher_level_gives_wider_intervals():
    slopes = shared_fit(SLOPES)
    narrow, usual = slopes.variance_intervals(0.5), slopes.variance_components
    columns = [usual.lower, narrow.lower, narrow.estimate, narrow.upper, usual.upper]
    assert (np.diff(columns, axis=0) > 0).all()
    assert not slopes.is_singular
    with pytest.raises(ValueError, match="level"):
        slopes.variance_intervals(95)


def test_a_perfect_correlation_is_exact_and_has_an_interval():
    # isSingular(lmer(yield ~ nitro + (nitro | Block), Oats)) is TRUE.
    oats = shared_fit("`yield` ~ nitro + (nitro | Block)", "Oats")
    components = oats.variance_components
    assert (oats.is_singular, oats.converged) == (True, True)
    assert components.loc["cor(Intercept,nitro|Block)"].tolist() == [1, -1, 1]
    assert components.upper["sd(nitro|Block)"] < 50
    assert "singular in (1 + nitro | Block): its effects are perfectly" in str(oats.summary())


def test_a_clear_variance_in_a_singular_term_is_bounded_away_from_0():
    formula = "y ~ lbase + period + (period | subject)"
    seizures = shared_fit(formula, "epil", "negative_binomial")
    assert seizures.is_singular
    assert 0.2 < seizures.variance_components.lower["sd(Intercept|subject)"] < 0.45


def test_only_the_correlation_of_effects_that_do_not_vary_is_nan():
    x, g = np.tile([-1.5, -0.5, 0.5, 1.5], 8), np.repeat(np.arange(8), 4)
    y = x + x**2 * (g - 3.5) - 1.25 * (g - 3.5)  # each level has the same line
    flat = fit("y ~ x + (x | g)", {"x": x, "g": g, "y": y})
    components = flat.variance_components
    assert components.isna().sum().tolist() == [1, 0, 0]
    assert (components.iloc[:2, :2] == 0).all(axis=None)
    assert (np.isfinite(components.upper) & (components.upper > 0)).all()
    assert not flat.random_effects_sd["g"].any(axis=None)
    assert "(1 + x | g): its variances are 0" in str(flat.summary())


def test_an_unidentified_term_has_no_bounds():
    data = table("sleepstudy").assign(odd=lambda d: d.Subject % 2)
    with pytest.warns(gs.DataWarning, match="odd"):
        flat = fit("Reaction ~ Days + (odd | Subject)", data)
    assert flat.variance_components.loc["sd(odd|Subject)"].tolist()[1:] == [0, np.inf]
    assert "(1 + odd | Subject)" in str(flat.summary())


def test_a_shape_at_its_limit_has_a_lower_bound():
    g = np.repeat(np.arange(8), 10)
    with pytest.warns(gs.ConvergenceWarning, match="no finite estimate"):
        even = fit("y ~ (1 | g)", {"g": g, "y": 3 + 2 * g + np.arange(80) % 2}, "negative_binomial")
    _, lower, upper = even.variance_components.loc["shape"]
    assert 1 < lower < 1e3
    assert upper == np.inf


@pytest.mark.parametrize("origin", [2010, 1e10])
def test_a_singular_slope_may_be_0_at_any_origin(origin):
    rng = np.random.default_rng(8)
    g, x = rng.integers(25, size=400), rng.normal(size=400)
    data = {"y": rng.normal(size=25)[g] + rng.normal(size=400), "x": x + origin, "g": g}
    result = gs.GLMM("y ~ x + (x | g)", data, device="cpu").fit()
    assert result.is_singular
    assert result.variance_components.lower["sd(x|g)"] == 0
