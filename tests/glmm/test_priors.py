"""A mixed model's priors: their keys, their defaults, and draws from them."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpustat as gs
from gpustat._glmm import prior_draws
from gpustat.priors import (
    LKJ,
    Beta,
    Exponential,
    Flat,
    Gamma,
    HalfNormal,
    HalfStudentT,
    Horseshoe,
    Laplace,
    Normal,
)
from tests.support import checkpoints, mixed_fits
from tests.support.mixed_draws import reduce_draws
from tests.support.mixed_posteriors import column
from tests.support.priors import assert_distribution, assert_same_distributions


def table(rows=120):
    rng, k = np.random.default_rng(0), np.arange(rows)
    numbers = dict(zip(["y", "x", "z", "w"], rng.normal(size=(4, rows)), strict=True))
    labels = {"g": k % 5, "h": k % 4, "arm": np.array(list("abc"))[k % 3], "hit": k // 20 % 2}
    return pd.DataFrame(numbers | labels)


def shown(model, prior=None):
    return model.sample_prior(4, prior=prior).summary().prior


def test_the_most_specific_key_wins():
    model = gs.GLMM("y ~ x + (1 + x | g) + (0 + z | g) + (1 + x || h) + (1 | g:h)", table(400))
    keys = ["sd(x | g)", "(x | g)", "sd(g)", "(1 + x || h)", "h", "sd"]
    prior = {key: HalfNormal(k + 1) for k, key in enumerate(keys)}
    winners = {str(value): key for key, value in prior.items()}
    assert shown(model, prior).map(winners).dropna().to_dict() == {
        "sd(Intercept|g)": "(x | g)",
        "sd(x|g)": "sd(x | g)",
        "sd(z|g)": "sd(g)",
        "sd(Intercept|h)": "(1 + x || h)",
        "sd(x|h)": "(1 + x || h)",
        "sd(Intercept|g:h)": "sd",
    }


@pytest.mark.parametrize("key", ["(1 + arm | g)", "(arm|g)", "1 + arm | g", "g"])
def test_a_bar_term_or_a_factor_means_the_correlations_only_with_lkj(key):
    model = gs.GLMM("y ~ x + (arm | g) + (x | h)", table())
    default = shown(model)
    for prior, kind in [(LKJ(3), "cor"), (Exponential(2), "sd")]:
        changed = (texts := shown(model, {key: prior}))[texts != default]
        assert changed.tolist() == [str(prior)] * 3
        assert all(name.startswith(kind) and name.endswith("|g)") for name in changed.index)


def test_the_keys_of_correlations():
    model = gs.GLMM("y ~ x + (x + z | g) + (x | h) + (z | arm)", table())
    prior = {
        "cor": LKJ(2),
        "cor(g)": LKJ(3),
        "cor(z, x|g)": Normal(),
        "cor(Intercept,x|h)": Beta(1, 2),
    }
    assert shown(model, prior).filter(like="cor").tolist() == [
        *["LKJ(3)", "LKJ(3)", "Normal(0, 1) * LKJ(3)"],
        *["Beta(1, 2) on (-1, 1)", "LKJ(2)"],
    ]


def test_a_name_in_the_fixed_part_is_not_a_grouping_factor():
    model = gs.GLMM("y ~ g + (1 | g)", table())
    default, texts = shown(model), shown(model, {"g": Normal(0, 7)})
    assert texts[texts != default].index.tolist() == ["g"]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (
            {"sd(x|h)": HalfNormal()},
            r"names 'sd\(x\|h\)'.* such as '\(1 \+ x \+ z \| g\)', 'sd\(g\)'",
        ),
        ({"sd": LKJ(2)}, r"correlations .* not for 'sd\(Intercept\|g\)'"),
        ({"g": Horseshoe()}, r"coefficients of columns.* not for 'sd\(Intercept\|g\)'"),
        ({"cor": Gamma(2)}, "lies between -1 and 1"),
        ({"cor": Horseshoe()}, "lies between -1 and 1"),
        ({"cor(x,z|g)": LKJ(2)}, r"whole correlation matrix.* use the key 'cor\(g\)'"),
        (LKJ(2), "a key such as 'cor'"),
    ],
)
def test_priors_that_have_no_meaning_are_refused(prior, message):
    with pytest.raises(ValueError, match=message):
        gs.GLMM("y ~ x + (x + z | g)", table()).sample(prior=prior, progress=False)


@pytest.mark.parametrize("key", ["h", "(1 | h)", "(x || arm)", "(0 + z | g)"])
def test_lkj_is_refused_where_there_are_no_correlations(key):
    model = gs.GLMM("y ~ x + (x | g) + (0 + z | g) + (1 | h) + (x || arm)", table())
    assert shown(model, {"g": LKJ(2)})["cor(Intercept,x|g)"] == "LKJ(2)"
    with pytest.raises(ValueError, match=r"LKJ\(2\) is a prior for correlations, and .* has none"):
        shown(model, {key: LKJ(2)})


def test_a_meta_analysis_needs_a_prior_on_sigma():
    """The studies agree by chance, so only their standard errors give the scale."""
    model = gs.GLMM(
        "y ~ (1 | study)", {"y": [0.3, 0.31, 0.29], "study": list("abc")}, weights=[25] * 3
    )
    prior = {"Intercept": Normal(0, 10), "sd": HalfNormal(0.01)}
    with pytest.warns((gs.DataWarning, gs.ConvergenceWarning)) as caught:
        model.sample(20, prior=prior, seed=1)
    assert "study has a level for each row" in str(caught.pop(gs.DataWarning).message)
    posterior = model.sample(prior=prior | {"sigma": Normal(1, 0.001)}, seed=1)
    assert_allclose(posterior.summary().sd["Intercept"], 0.2 / np.sqrt(3), rtol=0.06)


def test_a_flat_sd_needs_enough_levels():
    data, flat = table(), {"sd": Flat()}

    def refusal(formula, prior, *family, **columns):
        with pytest.raises(ValueError, match=r"improper with a Flat prior on 'sd\(") as caught:
            gs.GLMM(formula, data.assign(**columns), *family).sample(prior=prior, progress=False)
        return str(caught.value)

    assert "needs 3 levels whose outcomes bound their effects, and there are 2" in refusal(
        "y ~ x + (1 | hit)", flat
    )
    assert "needs 5 levels" in refusal("y ~ x + z + (1 | h)", flat | {"coef": Flat()})
    assert "are 2" in refusal("y ~ 1 + (1 | g)", flat, "poisson", y=data.g < 2)
    assert "are 1" in refusal(
        "y ~ 1 + (1 | g)", flat, "binomial", y=(data.g < 2) | (data.index == 4)
    )
    assert "are 0" in refusal("y ~ 1 + (0 + x | g)", flat, "binomial", y=data.x > 0)
    assert "are 2" in refusal("y ~ 1 + (0 + x | g)", flat, x=data.x * (data.g > 2))
    with pytest.raises(ValueError, match=r"'sd\(Intercept\|g\)' is Flat, which is improper"):
        gs.GLMM("y ~ x + (1 | g)", data).sample_prior(prior=flat)


def test_the_defaults_on_a_real_table():
    data = mixed_fits.table("sleepstudy")
    unit, days = data.Reaction.std(ddof=0), data.Days.std(ddof=0)
    expected = [
        str(HalfStudentT(3, unit * np.hypot(1, data.Days.mean() / days))),
        str(HalfStudentT(3, unit / days)),
        "LKJ(1)",
    ]
    ignored = data.head(3).assign(Days=[np.nan, 1e9, 0], Subject=[308, 999, 308], weight=0.0)
    untidy = pd.concat([ignored, data.assign(weight=1.0)]).iloc[::-1]
    for rows, options in [
        (data, {}),
        (pl.DataFrame(untidy.to_dict("list")), {"weights": "weight"}),
    ]:
        model = gs.GLMM("Reaction ~ Days + (Days | Subject)", rows, **options)
        assert shown(model).tolist()[2:5] == expected


@pytest.mark.parametrize("values", [table().x * 1e200, table().x + 1e9, 7.0 * table().hit, -3.0])
def test_a_slope_s_default_has_the_unit_of_its_coefficient_s(values):
    model = gs.GLMM("hit ~ v + (0 + v | g)", table().assign(v=values), "binomial")
    _, coefficient, sd = (float(text.split(", ")[1].split(")")[0]) for text in shown(model))
    assert coefficient / sd == pytest.approx(2.5, rel=1e-3)


@pytest.mark.parametrize(("formula", "size"), [("x", 2), ("x + z + w", 4)])
@pytest.mark.parametrize("eta", [0.3, 2])
def test_lkj_s_marginals(formula, size, eta):
    drawn = gs.GLMM(f"y ~ 1 + ({formula} | g)", table()).sample_prior(
        prior={"cor": LKJ(eta)}, seed=1
    )
    shape = eta - 1 + size / 2
    for name in drawn.names[1 + size : -1]:
        assert_distribution(column(drawn, name).ravel(), stats.beta(shape, shape, -1, 2).cdf)


def test_the_effects_have_each_draw_s_covariance():
    model = gs.GLMM("y ~ 1 + (x | g) + (0 + z | g)", table())
    drawn = model.sample_prior(prior={"cor": Beta(5, 1)}, seed=1)
    r = column(drawn, "cor(Intercept,x|g)")[..., None]
    assert_distribution(r.ravel(), stats.beta(5, 1, -1, 2).cdf)
    sds = np.stack([column(drawn, f"sd({name}|g)") for name in ("Intercept", "x", "z")], axis=2)
    first, second, third = np.moveaxis(drawn.random_effect_draws("g") / sds[:, :, None], 3, 0)
    whitened = np.array([first, (second - r * first) / np.sqrt(1 - r**2), third])
    assert_distribution(np.square(whitened).sum(axis=0).ravel(), stats.chi2(3).cdf)


@pytest.mark.filterwarnings(r"ignore:\d+ of \d+ transitions diverged")
@pytest.mark.parametrize(
    "prior",
    [
        {
            "cor": LKJ(2),
            "cor(x,z|g)": Beta(5, 2),
            "sd": Beta(2, 3),
            "coef": Horseshoe(3, scale_global=1),
        },
        {"cor": Laplace(0.3, 0.4), "sd": Normal(1, 1), "sd(z|g)": Gamma(4, 2)},
    ],
)
def test_the_sampler_gives_the_same_draws_from_rows_with_almost_no_weight(prior):
    data = table(60).assign(weight=1e-9)
    model = gs.GLMM("hit ~ x + w + (x + z | g)", data, "binomial", freq_weights="weight")
    both = (
        model.sample(prior=prior, seed=1, progress=False),
        model.sample_prior(5000, prior=prior, seed=1),
    )
    assert_same_distributions(
        *(np.dstack([each.draws, each.random_effect_draws("g")[:, :, 0]]) for each in both)
    )


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"cor": Normal(-0.9, 0.01)}, "too rarely met by a valid correlation matrix"),
        ({"cor(x,z|g)": Beta(0.5, 2)}, "Beta prior with a shape below 1"),
    ],
)
def test_correlations_that_cannot_be_drawn(prior, message):
    with pytest.raises(ValueError, match=message):
        gs.GLMM("y ~ 1 + (x + z | g)", table()).sample_prior(prior=prior)


@pytest.mark.parametrize("draws", [1, 5, 103])
def test_thinning_keeps_the_moments_of_every_draw(draws, monkeypatch):
    monkeypatch.setattr(prior_draws, "_MAX_TEMPORARY_ELEMENTS", 40)
    model = gs.GLMM("y ~ 1 + (x | g)", table())
    whole = model.sample_prior(draws, chains=2, seed=1).random_effect_draws("g")
    thinned = model.sample_prior(draws, chains=2, seed=1, effect_memory=8 * 2 * 10 * 15)
    assert thinned.thin == -(-draws // 15)
    for name, expected in vars(reduce_draws(whole, thinned.thin)).items():
        assert_allclose(getattr(thinned._effects[0], name), expected, rtol=1e-12, atol=1e-12)


def test_the_effects_stay_within_their_memory():
    data = pd.DataFrame({"y": np.arange(10_000) % 3, "g": np.arange(10_000) // 2})
    model = gs.GLMM("y ~ 1 + (1 | g)", data, "poisson")
    model.sample_prior(4)  # imports take memory too
    tracemalloc.start()
    model.sample_prior(2000, chains=1, effect_memory=1 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 5000 / 2


def test_the_result_is_a_posterior(tmp_path):
    model = gs.GLMM("arm ~ x + z + (x | g)", table(), "ordinal", classes=list("abc"))
    drawn = model.sample_prior(20, prior=Horseshoe(), seed=1)
    drawn.save(tmp_path / "prior")
    loaded = gs.load(tmp_path / "prior")
    assert_array_equal(loaded.predict(table()), drawn.predict(table()))
    converted = drawn.to_arviz(posterior_predictive=True)
    assert converted.prior_predictive["y"].shape == (4, 20, 120)


def test_the_horseshoe_when_the_groups_dwarf_the_noise():
    """The plain model, from which the search starts, sees no effect of any column."""
    rng, data = np.random.default_rng(0), table(300).assign(g=np.arange(300) % 30)
    data["y"] += 2 * data.x + 100 * rng.normal(size=30)[data.g]
    model = gs.GLMM("y ~ x + z + w + (1 | g)", data)
    fit, posterior = model.fit(), model.sample(prior=Horseshoe(), seed=1, progress=False)
    assert abs(column(posterior, "x").mean() - fit.params["x"]) < 0.2 * fit.bse["x"]
    assert column(posterior, "w").std() < fit.bse["w"]


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_checkpoint_knows_its_priors(tmp_path):
    model, path = gs.GLMM("y ~ x + (x | g)", table()), tmp_path / "run"
    first = checkpoints.sample(model, path, prior={"sd": Beta(2, 3), "cor(g)": LKJ(2)})
    again = checkpoints.sample(
        model, path, prior={"cor( g )": LKJ(2.0), "sd": Beta(np.int64(2), 3)}
    )
    assert_array_equal(first.draws, again.draws)
    for prior in ({"sd": Beta(2, 4), "cor(g)": LKJ(2)}, {"sd": Beta(2, 3), "cor(g)": LKJ(3)}):
        assert "prior" in checkpoints.refusal(model, path, prior=prior)


def test_studies_that_agree_by_chance_keep_the_uncertainty_of_their_errors():
    studies = pd.DataFrame({"y": [0.30, 0.31, 0.32], "study": list("abc")})
    model = gs.GLMM("y ~ 1 + (1 | study)", studies, weights=np.full(3, 0.2**-2), device="cpu")
    table = model.sample(prior={"sigma": Normal(1, 0.001)}, seed=1, progress=False).summary()
    assert table.prior["Intercept"].startswith("Normal(0.31, 0.5)")
    assert table.prior["sd(Intercept|study)"] == "HalfStudentT(3, 0.2)"
    assert table.sd["Intercept"] > 0.2 / np.sqrt(3)
