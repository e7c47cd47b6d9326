"""The diagnostics of group effects, on AR(1) chains whose effective sample size is known."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import gpustat as gs
from gpustat._glm.posterior import MIN_ESS
from gpustat._glmm.effect_diagnostics import Diagnostics, Limits
from gpustat._glmm.effect_draws import BATCHES, EffectDraws
from gpustat._glmm.posterior import warn_if_unreliable
from tests.support.mixed_draws import from_draws, reduce_draws

CHAINS, DRAWS = 4, 200


def ar1(rng, levels, ess, draws=DRAWS):
    """Draw stationary chains of variance 1, of shape (chains, draws, levels, 1)."""
    rho = (CHAINS * draws - ess) / (CHAINS * draws + ess)
    noise = rng.standard_normal((CHAINS, draws, levels, 1))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise, axis=1)


def many_effects(rng, levels, ess, draws=DRAWS):
    """Reduce such chains a few levels at a time, as all their draws would be large."""
    parts = [reduce_draws(ar1(rng, 500, ess, draws), draws) for _ in range(levels // 500)]
    fields = ("mean", "squares", "batch_sums", "kept")
    return EffectDraws(*(np.concatenate([vars(p)[f] for p in parts], -2) for f in fields), draws)


def messages(effects):
    """Give the warnings of a posterior with these effects, whose parameters have mixed well."""
    levels, draws = effects.mean.shape[1], effects.thin
    data = {"y": np.arange(levels) % 3, "g": np.arange(levels) + 100}
    model = gs.GLMM("y ~ 1 + (1 | g)", data, "poisson", device="cpu")
    values = np.random.default_rng(0).uniform(size=(CHAINS, draws, 2))
    posterior = from_draws(model, values, [])
    posterior._effects = (effects,)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_if_unreliable(posterior)
    assert all(each.category is gs.ConvergenceWarning for each in caught)
    is_marked = posterior.random_effect_summary("g").unreliable
    return [str(each.message) for each in caught], [
        level for level, _ in is_marked.index[is_marked]
    ]


@pytest.fixture(scope="module")
def well_mixed():
    return many_effects(np.random.default_rng(0), 100_000, 1.25 * MIN_ESS)


def with_effect(effects, chains):
    """Replace the effect of the level 107."""
    one, fields = reduce_draws(chains, effects.thin), {}
    for name in ("mean", "squares", "batch_sums"):
        fields[name] = getattr(effects, name).copy()
        fields[name][..., 7:8, :] = getattr(one, name)
    return replace(effects, **fields)


@pytest.mark.parametrize("draws", [3, 8, 21])
def test_each_draw_is_in_the_batch_that_the_sampler_puts_it_in(draws):
    sums = reduce_draws(np.eye(draws)[None, :, :, None], 1).batch_sums[0, ..., 0]
    assert (sums == np.eye(BATCHES)[np.arange(draws) * BATCHES // draws].T).all()


def test_r_hat_is_that_of_arviz():
    chains = 1e6 + ar1(np.random.default_rng(1), 20, 30)
    expected = array_stats.rhat(chains, chain_axis=0, draw_axis=1, method="split")
    assert_allclose(Diagnostics.of(reduce_draws(chains, 5), DRAWS).r_hat, expected, 1e-8)


@pytest.mark.parametrize("ess", [1000, 4000])
def test_the_ess_is_near_the_true_one(ess):
    effects = many_effects(np.random.default_rng(2), 1000, ess, 1001)
    # Each reciprocal has a relative sd of sqrt(2 / 31). Batches of 125 draws bias it by under 2%.
    assert_allclose(
        np.mean(ess / Diagnostics.of(effects, 1001).ess), 1, 0.02 + 3 * 0.26 / 1000**0.5
    )


def test_many_well_mixed_effects_give_no_warning(well_mixed):
    diagnostics = Diagnostics.of(well_mixed, DRAWS)
    assert (diagnostics.r_hat > 1.01).sum() > 1000
    assert (diagnostics.ess < MIN_ESS).sum() > 1000
    assert messages(well_mixed) == ([], [])


@pytest.mark.parametrize("count", [5, 100])
def test_false_alarms_are_rare_even_at_the_threshold(count):
    effects = many_effects(np.random.default_rng(3), 10_000, MIN_ESS)
    fails = Diagnostics.of(effects, DRAWS).fails(Limits.of(CHAINS, count)).reshape(-1, count)
    assert fails.any(axis=1).mean() < 0.01 + 3 * np.sqrt(0.01 / len(fails))


def test_one_slow_effect_among_many_is_named(well_mixed):
    texts, marked = messages(with_effect(well_mixed, ar1(np.random.default_rng(4), 1, 30)))
    assert marked == [107]
    assert "effective sample size" in texts[-1]
    assert "for 1 of 100,000 group effects ('Intercept|g[107]')" in texts[-1]


@pytest.mark.parametrize(("scale", "shift", "message"), [(0, 0, "hardly moved"), (1, 2, "R-hat")])
def test_one_bad_chain_of_one_effect_is_found(well_mixed, scale, shift, message):
    chains = ar1(np.random.default_rng(5), 1, 800)
    chains[2] = scale * chains[2] + shift
    texts, marked = messages(with_effect(well_mixed, chains))
    assert (marked, message in texts[0]) == ([107], True)


def test_a_warning_names_only_the_worst_effects():
    chains = ar1(np.random.default_rng(6), 50, 800)
    chains[0] += np.arange(50)[:, None]
    texts, _ = messages(reduce_draws(chains, DRAWS))
    assert all(text.count("Intercept|g[") == 3 and "49 of 50" in text for text in texts)
    assert len(texts) == 2


def test_heavy_tails_are_not_taken_for_poor_mixing():
    rng = np.random.default_rng(7)
    chains = rng.standard_t(2, (CHAINS, 1000, 1000, 1))
    assert messages(reduce_draws(chains, 1000)) == ([], [])


def test_a_run_too_short_to_judge_has_no_diagnostics():
    diagnostics = Diagnostics.of(reduce_draws(np.ones((1, 1, 2, 1)), 1), 1)
    assert np.isnan([diagnostics.r_hat, diagnostics.ess]).all()
