"""Likelihood-ratio tests of mixed fits: their statistics, their mixtures and their refusals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpustat as gs
from gpustat._glmm import hypotheses
from tests.support.mixed_fits import HERDS, INTERCEPTS, SLOPES, fit, shared_fit, table

INDEPENDENT = "Reaction ~ Days + (Days || Subject)"
PLAIN = "Reaction ~ Days"


def any_fit(formula, reml=None):
    if "|" in formula:
        return shared_fit(formula, reml=reml)
    return gs.GLM.from_formula(formula, table("sleepstudy"), device="cpu").fit()


@pytest.mark.parametrize(
    ("small", "large", "reml", "statistic", "weights"),
    [
        # lmerTest::ranova(large), or anova(small, large, refit = !reml)
        (INTERCEPTS, SLOPES, True, 42.83681, {1: 0.5, 2: 0.5}),
        (INDEPENDENT, SLOPES, True, 0.04102, {1: 1}),
        (PLAIN, INTERCEPTS, True, 107.1986, {0: 0.5, 1: 0.5}),
        (PLAIN, INTERCEPTS, False, 106.2144, {0: 0.5, 1: 0.5}),
        (PLAIN, INDEPENDENT, True, 149.9944, {0: 0.25, 1: 0.5, 2: 0.25}),
        (PLAIN, SLOPES, True, 150.0354, {0: 0.14645, 1: 0.35355, 2: 0.35355, 3: 0.14645}),
        ("Reaction ~ 1 + (Days | Subject)", SLOPES, False, 23.53654, {1: 1}),
    ],
)
def test_statistics_are_rs_and_allow_for_the_boundary(small, large, reml, statistic, weights):
    small, large = any_fit(small, reml), any_fit(large, reml)
    test = large.lr_test(small)
    assert test == small.lr_test(large)
    assert_allclose(test.statistic, statistic, 0, 1e-4)
    assert test.df == max(weights)
    assert (test.mixture or {test.df: 1}) == pytest.approx(weights, abs=1e-5)
    pvalue = sum(w * stats.chi2.sf(test.statistic, df) for df, w in weights.items() if df)
    assert_allclose(test.pvalue, pvalue, 1e-4)
    assert ("from the mixture" in str(test)) == (len(weights) > 1)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_weights_are_those_of_projecting_onto_the_cone(size):
    noise = np.random.default_rng(size).normal(size=(20_000, size, size))
    eigenvalues = np.linalg.eigvalsh(noise + noise.transpose(0, 2, 1)) / 2
    statistics = (np.maximum(eigenvalues, 0) ** 2).sum(axis=1)
    weights = hypotheses._CONE_WEIGHTS[size]
    assert_allclose(sum(weights), 1)
    for cut in (0, 1, 3, 6):
        expected = stats.chi2.sf(cut, np.arange(1, len(weights))) @ weights[1:]
        assert_allclose(np.mean(statistics > cut), expected, 0, 0.012)


def test_a_variance_of_0_has_a_pvalue_of_1():
    plain = gs.GLM.from_formula("Yield ~ 1", table("Dyestuff2"), device="cpu").fit()
    for reml in (True, False):
        mixed = shared_fit("Yield ~ (1 | Batch)", "Dyestuff2", reml=reml)
        assert tuple(mixed.lr_test(plain)) == (0, 1, 1)


def test_other_families():
    # 2 * (logLik(glmmTMB(...)) - logLik(glm(...)))
    herds, data = shared_fit(HERDS, "cbpp", "binomial"), table("cbpp")
    plain = gs.GLM.from_formula(HERDS.rpartition("+")[0], data, "binomial", device="cpu")
    assert_allclose(herds.lr_test(plain.fit()).statistic, 14.0058352, 1e-5)
    with pytest.raises(ValueError, match="quasi fit"):
        herds.lr_test(plain.fit(scale="pearson"))
    with pytest.raises(ValueError, match="robust"):
        plain.fit(cov_type="HC1").lr_test(herds)
    with pytest.raises(ValueError, match="quadrature_points=9 and 1"):
        herds.lr_test(fit(HERDS.replace("C(period)", "1"), data, "binomial", points=9))
    families = ("poisson", "negative_binomial")
    counts = [shared_fit("y ~ trt + (1 | subject)", "epil", each, reml=False) for each in families]
    test = counts[0].lr_test(counts[1])
    assert_allclose(test.statistic, 88.0303752, 1e-5)
    assert test.mixture == {0: 0.5, 1: 0.5}


@pytest.mark.parametrize("fixed", ["I(Days - 100)", "I(-Days)", "0 + Days + I(Days * 0 + 1)"])
def test_reml_fits_may_write_their_fixed_effects_differently(fixed):
    small = fit(f"Reaction ~ {fixed} + (1 | Subject)", table("sleepstudy"))
    assert_allclose(shared_fit(SLOPES).lr_test(small).statistic, 42.83681, 1e-5)


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("Reaction ~ (1 | Subject)", {}, {}, "different fixed effects.*reml=False"),
        (INTERCEPTS, {"Days": lambda d: d.Days**2}, {}, "different fixed effects"),
        (INTERCEPTS, {"Days": lambda d: d.Days * 24}, {}, "scale or code"),
        (INTERCEPTS, {}, {"offset": np.arange(180) % 2}, "offsets"),
        (INTERCEPTS, {}, {"reml": False}, "only one of the fits is by REML"),
        (INTERCEPTS, {}, {"weights": 2.0}, "weights"),
        (INTERCEPTS, {}, {"family": "gamma"}, "one is gamma"),
        (INTERCEPTS, {"Reaction": lambda d: d.Reaction + d.Days - 4.5}, {}, "outcomes differ"),
        (INTERCEPTS, {}, {"freq_weights": np.arange(180) > 0}, "179 and 180 rows"),
        (SLOPES, {}, {}, "as many parameters"),
    ],
)
def test_likelihoods_that_cannot_be_compared_are_refused(formula, change, options, message):
    other = fit(formula, table("sleepstudy").assign(**change), **options)
    with pytest.raises(ValueError, match=message):
        shared_fit(SLOPES).lr_test(other)


def test_rows_may_be_shuffled_but_not_exchanged():
    data = table("sleepstudy")
    shuffled = fit(INTERCEPTS, data.sample(frac=1, random_state=0, ignore_index=True))
    assert_allclose(shared_fit(SLOPES).lr_test(shuffled).statistic, 42.83681, 1e-5)
    # The two fits lose neighbouring rows with the same outcome.
    data = data.assign(slow=data.Reaction > 300, a=data.Days.mask(data.index == 0))
    data["b"] = data.Days.mask(data.index == 1)
    with pytest.warns(gs.DataWarning, match="dropped 1"):
        small, large = (
            fit(f"slow ~ {fixed} + (1 | Subject)", data, "binomial", missing="drop")
            for fixed in ("a", "b + I(b**2)")
        )
    with pytest.raises(ValueError, match="different rows"):
        small.lr_test(large)


def test_fits_that_are_not_nested():
    intercepts = shared_fit(INTERCEPTS, reml=False)
    with pytest.raises(ValueError, match="the other more random terms"):
        intercepts.lr_test(any_fit("Reaction ~ C(Days)"))
    with pytest.warns(gs.DataWarning, match="not nested"):
        intercepts.lr_test(any_fit("Reaction ~ I(Days**2)"))
    with pytest.warns(gs.DataWarning, match="random terms that the larger one lacks"):
        test = intercepts.lr_test(any_fit("Reaction ~ Days + (0 + C(Days > 4) | Subject)", False))
    assert test.mixture is None
    with pytest.raises(TypeError, match="not GLMM"):
        intercepts.lr_test(gs.GLMM(INTERCEPTS, table("sleepstudy"), device="cpu"))
