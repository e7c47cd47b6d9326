"""A mixed posterior's tables, plots, files and predictions, from draws that the test knows."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import gpustat as gs
from gpustat._glm import draw_predictions
from gpustat._glmm import parameters
from gpustat._glmm.effect_draws import choose_thin
from gpustat._io import files
from tests.support.mixed_draws import from_draws, made_up, reduce_draws, uneven_table

DATA = uneven_table()
TERMS = "x + (1 + x | g) + (1 | h)"


def model(family="poisson", terms=TERMS, data=DATA, **options):
    return gs.GLMM(f"{family} ~ {terms}", data, family, **{"device": "cpu"} | options)


@pytest.fixture(scope="module")
def thinned():
    return made_up(model(exposure="t"), draws=31, thin=3)


def test_divergences_against_a_links_boundary_name_it():
    data = pd.DataFrame({"poisson": [0, 0, 0, 5, 7, 6, 12, 9, 14], "g": np.repeat([1, 2, 3], 3)})
    with pytest.warns(gs.ConvergenceWarning) as caught:
        model("poisson", "(1 | g)", data, link="identity").sample(100, seed=1)
    assert any("lies against that boundary" in str(each.message) for each in caught)


def linear_predictors(posterior, effects, data, groups="gh"):
    """Compute them for every draw, without an offset."""
    by_name = dict(zip(posterior.names, np.moveaxis(posterior.draws, 2, 0)[..., None], strict=True))
    x = data.x.to_numpy()
    eta = by_name.get("Intercept", 0) + by_name["x"] * x
    for name in groups:
        own = effects[name][:, :, np.searchsorted(np.unique(DATA[name]), data[name])]
        eta = eta + own[..., 0] + (own[..., 1] * x if name == "g" else 0)
    return eta


@pytest.mark.parametrize(
    ("chains", "draws", "effects", "budget", "thin"),
    [
        (4, 1000, 4194, None, 1),
        (4, 1000, 4195, None, 2),
        (4, 1000, 55_000, None, 14),
        (2, 10, 5, 8 * 2 * 5 * 3, 4),
        (2, 10, 5, 0, 10),
    ],
)
def test_the_least_thinning_that_fits_is_chosen(chains, draws, effects, budget, thin):
    assert choose_thin(chains, draws, effects, budget) == thin


@pytest.mark.parametrize("budget", [-1, np.nan, "1 GB", True])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises((TypeError, ValueError), match="effect_memory must be"):
        choose_thin(4, 10, 5, budget)


@pytest.mark.parametrize("family", ["gaussian", "ordinal"])
def test_the_variance_components_come_last_as_a_fit_names_them(family):
    mixed = model(family, "x + (1 + x + t | g) + (x || h)")
    training, fit = mixed._training, mixed.fit(progress=False)
    names = parameters.names(training, ["scale"])
    assert names == [*fit.params.index, "scale", *fit.variance_components.index]
    blocks = [
        [np.array(part, object) for part in parameters.block_names(group, block)]
        for group in training.groups
        for block in group.block_slices
    ]
    fixed = np.array([*mixed.names, "scale"], object)
    assert parameters.arrange(training, fixed, blocks).tolist() == names


def test_moments_cover_all_draws_and_thinning_shows(thinned):
    posterior, effects = thinned
    means, sds = posterior.random_effects["g"], posterior.random_effects_sd["g"]
    assert (list(means.index), list(means.columns)) == (list("abmqz"), ["Intercept", "x"])
    assert_allclose(means, effects["g"].mean(axis=(0, 1)))
    assert_allclose(sds, effects["g"].std(axis=(0, 1), ddof=1))
    kept = posterior.random_effect_draws("h")
    assert_array_equal(kept, effects["h"][:, :: posterior.thin])
    assert not kept.flags.writeable
    assert repr(posterior) == (
        "<GLMMPosterior of 6 parameters: 2 chains of 31 draws, with 13 random effects kept from 1 "
        "draw in 3, on cpu>"
    )
    assert list(posterior.summary().index) == posterior.names
    with pytest.raises(ValueError, match=r"group must be .*'g'.*'h'"):
        posterior.random_effect_draws("x")


@pytest.mark.parametrize(("draws", "has_quantiles"), [(200, True), (198, False)])
def test_intervals_come_from_the_kept_draws_if_there_are_enough(draws, has_quantiles):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    posterior, effects = made_up(model(), draws, thin=2)
    slopes = effects["g"][..., 1]
    table = posterior.random_effect_summary("g").xs("x", level="term")
    upper = np.quantile(slopes[:, ::2], 0.975, axis=(0, 1))
    assert_allclose(table["97.5%"], upper if has_quantiles else np.nan)
    assert_allclose(table["mean"], slopes.mean(axis=(0, 1)))
    figure = posterior.plot_random_effects("g")
    axes = figure.axes[1]
    drawn = np.array(axes.collections[0].get_segments())[:, 1, 0]
    expected = upper if has_quantiles else (table["mean"] + 1.96 * table["sd"]).to_numpy()
    assert_allclose(drawn, expected[np.argsort(table["mean"].to_numpy())], 0, 1e-4)
    assert (axes.get_title(), "95%" in axes.get_xlabel()) == ("x | g", has_quantiles)
    pyplot.close(figure)


def test_a_plot_of_many_coefficients_keeps_the_variance_components():
    data = DATA.assign(**{f"z{k}": np.sin(k * DATA.x) for k in range(1, 26)})
    posterior, _ = made_up(model("gaussian", " + ".join([*data.columns[-25:], TERMS]), data))
    assert posterior._names_to_plot() == posterior.names[:19] + posterior.names[-5:]


def test_each_draw_is_predicted_with_its_own_effects(device):
    posterior, effects = made_up(model(exposure="t", device=device), draws=31, thin=3)
    means = np.exp(linear_predictors(posterior, effects, DATA)) * DATA.t.to_numpy()
    assert_allclose(posterior.predict(), means[:, ::3], 1e-12)
    assert_allclose(posterior.predict(DATA.iloc[::-7], thin=6), means[:, ::6, ::-7], 1e-12)
    assert_allclose(posterior.predict(thin=1000), means[:, :1], 1e-12)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
@pytest.mark.parametrize("draws", [5, 43])
def test_a_thinned_run_is_the_whole_run_reduced(draws):
    options = {"tune": 30, "chains": 3, "seed": 1, "progress": False}
    whole, thinned = (model().sample(draws, effect_memory=m, **options) for m in (None, 1000))
    assert (whole.thin, thinned.thin) == (1, -(-draws // 3))
    assert_array_equal(thinned.predict(), whole.predict(thin=thinned.thin))
    for name, effects in zip("gh", thinned._effects, strict=True):
        expected = reduce_draws(whole.random_effect_draws(name), thinned.thin)
        for field, values in vars(expected).items():
            assert_allclose(getattr(effects, field), values, 1e-10, 1e-12)


def test_groups_can_be_left_out(thinned):
    posterior, effects = thinned
    new = pl.DataFrame({"x": DATA.x.to_numpy(), "g": DATA.g.tolist()})
    options = {"which": "linear", "exposure": 1, "offset": 2}
    expected = 2 + linear_predictors(posterior, effects, DATA, "g")[:, ::3]
    assert_allclose(posterior.predict(new, random_effects=["g"], **options), expected)
    fixed = 2 + linear_predictors(posterior, effects, DATA, "")
    assert_allclose(posterior.predict(new[["x"]], random_effects=False, **options), fixed[:, ::3])
    assert_allclose(posterior.predict(new, random_effects=False, thin=1, **options), fixed)
    assert posterior.predict(DATA.iloc[:0], which="response").shape == (2, 11, 0)


def test_an_ordinal_model_predicts_probabilities_and_labels():
    posterior, effects = made_up(model("ordinal"), draws=400)
    cuts = posterior.draws[:, :, None, 1:3]
    below = special.expit(cuts - linear_predictors(posterior, effects, DATA)[..., None])
    probabilities = np.diff(below, prepend=0, append=1)
    assert_allclose(posterior.predict(), probabilities)
    is_mid = posterior.predict(which="response", seed=1) == "mid"
    assert abs(is_mid.mean() - probabilities[..., 1].mean()) < 4 * 0.5 / np.sqrt(is_mid.size)


def test_outcomes_use_the_sigma_of_their_draw_and_the_weights():
    posterior, _ = made_up(model("gaussian", weights="t"), draws=200, thin=2)
    posterior.draws[..., -1] = np.geomspace(0.01, 100, 200)
    errors = posterior.predict(which="response", seed=1) - posterior.predict()
    scaled = errors * np.sqrt(DATA.t.to_numpy()) / posterior.draws[:, ::2, -1:]
    assert stats.kstest(scaled.ravel(), "norm").pvalue > 1e-3


def test_new_levels_follow_their_rule(thinned):
    posterior, effects = thinned
    new = DATA.iloc[:3].assign(g=["a", "new", None], t=1.0)
    with pytest.raises(ValueError, match=r"unknown level 'new'.*new_levels='draw'"):
        posterior.predict(new)
    known = np.exp(linear_predictors(posterior, effects, new.assign(g="a")))[:, ::3]
    typical = np.exp(linear_predictors(posterior, effects, new, "h"))[:, ::3]
    for rule, others in [("population", typical), ("reference", typical), ("nan", np.nan)]:
        expected = np.where([True, False, False], known, others)
        assert_allclose(posterior.predict(new, new_levels=rule), expected)
    counts = posterior.predict(new, new_levels="nan", which="response")
    assert (np.isnan(counts) == [False, True, True]).all()
    assert_allclose(posterior.predict(new, new_levels="draw")[..., 0], known[..., 0])


def test_a_new_level_is_drawn_with_the_covariance_of_each_draw():
    posterior, _ = made_up(model(terms="0 + t + (1 + x + t | g) + (0 + n | g)"), 4000, thin=2)
    rng, draws = np.random.default_rng(2), posterior.draws
    factors = rng.normal(size=(2, 4000, 3, 4)) * rng.lognormal(0, 1, (2, 4000, 3, 1))
    covariances = np.zeros((2, 4000, 4, 4))
    covariances[..., :3, :3], covariances[..., 3, 3] = factors @ factors.mT, draws[..., 7] ** 2
    draws[..., 0], draws[..., 1:4] = 0, np.linalg.norm(factors, axis=-1)
    for k, (i, j) in enumerate([(0, 1), (0, 2), (1, 2)]):
        draws[..., 4 + k] = covariances[..., i, j] / draws[..., 1 + i] / draws[..., 1 + j]
    new = pd.DataFrame(np.eye(4)[:, 1:], columns=["x", "t", "n"]).assign(g="new")
    eta = posterior.predict(new, new_levels="draw", which="linear", seed=1)
    effects = eta - eta[..., :1] * [0, 1, 1, 1]
    normals = np.linalg.solve(np.linalg.cholesky(covariances[:, ::2]), effects[..., None])
    assert stats.kstest(normals.ravel(), "norm").pvalue > 1e-3
    assert_allclose(np.cov(normals.reshape(-1, 4).T), np.eye(4), 0, 4 * np.sqrt(2 / 4000))


def test_a_correlation_of_one_can_be_drawn_from():
    posterior, _ = made_up(model(terms="0 + t + (1 + x | g)"))
    posterior.draws[:] = [0, 2, 1, -1]
    new = {"x": [0, 2], "t": 0, "g": "new"}
    eta = posterior.predict(new, new_levels="draw", which="linear")
    assert eta[..., 0].all()
    assert_allclose(eta[..., 1], 0, 0, 1e-6)


def test_a_drawn_effect_depends_only_on_the_seed_the_level_and_the_draw(thinned, monkeypatch):
    new = pd.DataFrame({"x": 0.5, "t": 1, "g": ["u", "v", "u", None, None], "h": -7})

    def predict(rows=new, seed=1, **options):
        return thinned[0].predict(rows, new_levels="draw", seed=seed, **options)

    means, counts = predict(), predict(which="response")
    assert_array_equal(means[..., 0], means[..., 2])
    assert len(np.unique(means)) == means.size * 4 // 5
    assert_array_equal(predict(new.iloc[[1, 0]], thin=6), means[:, ::2, [1, 0]])
    assert (predict(seed=2) != means).all()
    monkeypatch.setattr(draw_predictions, "_MAX_TEMPORARY_ELEMENTS", 40)
    assert_array_equal(predict(), means)
    assert_array_equal(predict(which="response"), counts)
    assert counts.dtype == np.int64


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_a_few_huge_means_of_a_prior_or_a_new_level_are_capped_with_a_warning(family):
    mixed = model(family, "x + (1 | g)")
    prior = mixed.sample_prior(100, prior={"sd": gs.priors.HalfNormal(20)}, seed=1)
    count = (prior.predict() > 1e18).sum()
    with pytest.warns(RuntimeWarning, match=f"{count:,} of 24,000 .* mean above 1e\\+18"):
        outcomes = prior.predict(which="response", seed=1)
    assert (outcomes >= 0).all()
    posterior, _ = made_up(mixed)
    posterior.draws[..., 2] = 100
    with pytest.warns(RuntimeWarning, match="drawn with that mean instead"):
        posterior.predict({"x": 0, "g": "new"}, which="response", new_levels="draw", seed=1)
    with pytest.raises(ValueError, match="far outside the data"):
        posterior.predict({"x": 1000, "g": "a"}, which="response")


def test_a_row_of_no_weight_and_no_level_has_no_mean():
    data = DATA.assign(w=np.arange(60) > 0, g=[None, *DATA.g[1:]])
    posterior, _ = made_up(model(data=data, freq_weights="w"))
    assert (np.isnan(posterior.predict()) == ~data.w.to_numpy()).all()
    with pytest.raises(ValueError, match=r"missing value \(NaN\) in row 0; pass new_levels="):
        posterior.predict(which="response")
    assert posterior.predict(which="response", new_levels="draw").shape == (2, 30, 60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thin": 1}, "thin must be a multiple of 3.*effect_memory"),
        ({"thin": 0}, "thin must be"),
        ({"seed": 1}, "seed is used only"),
        ({"trials": 3}, "trials are used only"),
        ({"which": "class"}, "which must be"),
        ({"new_levels": "sample"}, "new_levels must be"),
        ({"random_effects": ["x"]}, "the model's groups are 'g', 'h'"),
        ({"new": DATA[["x", "g", "h"]]}, "give new a column 't'"),
        ({"new": DATA[["x", "t", "h"]]}, "'g'"),
    ],
)
def test_bad_arguments_of_predict_are_explained(thinned, options, message):
    with pytest.raises(ValueError, match=message):
        thinned[0].predict(**options)


def test_predictions_too_large_for_memory_are_refused():
    mixed = model(terms="x + (1 | h)")
    draws = np.random.default_rng(0).uniform(size=(1, 200_000, 3))
    posterior = from_draws(mixed, draws, [draws[..., None]])
    new = {"x": np.zeros(2_000_000), "h": np.full(2_000_000, -7)}
    with pytest.raises(MemoryError, match=r"200,000 draws for 2,000,000 rows.*pass thin="):
        posterior.predict(new)
    assert posterior.predict(new, thin=200_000).shape == (1, 1, 2_000_000)


@pytest.mark.no_asan
def test_predictions_take_little_more_memory_than_their_result(monkeypatch):
    monkeypatch.setattr(draw_predictions, "_MAX_TEMPORARY_ELEMENTS", 1 << 14)
    posterior, _ = made_up(model("negative_binomial"), draws=500)
    new = pd.concat([DATA.assign(g=DATA.g + str(k)) for k in range(30)])
    posterior.predict(new[:1], which="response", new_levels="draw")
    tracemalloc.start()
    try:
        counts = posterior.predict(new, which="response", new_levels="draw")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.3 * counts.nbytes


def test_saving_and_pickling_change_nothing(tmp_path):
    posterior, _ = made_up(model("gamma", "x + (1 + x | g) + (1 | g:h)", link="log"), 31, thin=3)
    posterior.save(tmp_path / "posterior")
    loaded, unpickled = gs.load(tmp_path / "posterior"), pickle.loads(pickle.dumps(posterior))
    new, options = DATA.assign(h=DATA.h.clip(0)), {"new_levels": "draw", "which": "response"}
    for copy in (loaded, unpickled):
        assert (type(copy), repr(copy)) == (gs.GLMMPosterior, repr(posterior))
        pd.testing.assert_frame_equal(copy.summary(), posterior.summary())
        tables = (each.random_effect_summary("g:h") for each in (copy, posterior))
        pd.testing.assert_frame_equal(*tables)
        assert_array_equal(*(each.predict(new, seed=1, **options) for each in (copy, posterior)))
    assert_array_equal(unpickled.predict(), posterior.predict())
    with pytest.raises(ValueError, match="needs the training rows"):
        loaded.predict()


@pytest.mark.parametrize(
    "damage",
    [
        lambda flat: flat["effects"][0].update(thin=2),
        lambda flat: flat["effects"][0].update(thin=31, kept=flat["effects"][0]["kept"][:, :1]),
        lambda flat: flat["effects"][1].update(squares=-flat["effects"][1]["squares"]),
        lambda flat: flat["effects"].reverse(),
        lambda flat: flat["groups"].pop(),
        lambda flat: flat["names"].__setitem__(-1, "sd"),
        lambda flat: flat["names"].__setitem__(0, "constant"),
    ],
)
def test_a_file_whose_parts_disagree_is_refused(thinned, tmp_path, damage):
    thinned[0].save(path := tmp_path / "posterior")
    kind, content = files.read(path)
    damage(content["result"])
    files.write(path, kind, content)
    with pytest.raises(ValueError, match="damaged"):
        gs.load(path)
