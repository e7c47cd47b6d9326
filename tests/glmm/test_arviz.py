"""The export of GLM and mixed posteriors, read by ArviZ 0.x or 1.x, whichever is installed."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpustat as gs
from tests.support.mixed_draws import FAMILIES, from_draws, made_up, uneven_table

DATA = uneven_table()
BOTH = {"log_likelihood": True, "posterior_predictive": True, "seed": 1}

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:arviz")


@pytest.fixture(scope="module")
def az():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # ArviZ 0.x announces its successor
        import arviz
    return arviz


def mixed_model(family, data=DATA, device="cpu", **options):
    formula = f"{family} ~ x + (1 + x | g) + (1 | h)"
    return gs.GLMM(formula, data, family, device=device, **FAMILIES[family] | options)


def log_densities(family, means, aux):
    y, weights = DATA[family], DATA.t.to_numpy()
    if family in ("ordinal", "multinomial"):
        return np.log(means[..., np.arange(len(y)), y.cat.codes])
    y = y.to_numpy(float)
    return {
        "gaussian": lambda: stats.norm.logpdf(y, means, aux / np.sqrt(weights)),
        "gamma": lambda: stats.gamma.logpdf(y, aux * weights, scale=means / (aux * weights)),
        "poisson": lambda: stats.poisson.logpmf(y, means),
        "negative_binomial": lambda: stats.nbinom.logpmf(y, aux, aux / (aux + means)),
        "binomial": lambda: stats.binom.logpmf(y, DATA.n.to_numpy(), means),
        "bernoulli": lambda: stats.bernoulli.logpmf(y, means),
    }[family]()


def check_rows(family, posterior, converted, thin):
    aux, means = posterior.draws[:, ::thin, -1:], posterior.predict(thin=thin)
    assert_allclose(converted.log_likelihood["y"], log_densities(family, means, aux), 1e-9)
    outcomes, y = converted.posterior_predictive["y"].values, converted.observed_data["y"].values
    assert outcomes.dtype == y.dtype == (float if family in ("gaussian", "gamma") else np.int64)
    labels = np.array(posterior.classes) if family in ("ordinal", "multinomial") else None
    expected = posterior.predict(which="response", seed=1, thin=thin)
    assert_array_equal(outcomes if labels is None else labels[outcomes], expected)
    assert_array_equal(y if labels is None else labels[y], DATA[family])


def plot_check(az, converted, family):
    """Draw a posterior predictive check. ArviZ 1 has a function for each kind of outcome."""
    import matplotlib.pyplot as plt

    if az.__version__.startswith("0."):
        az.plot_ppc(converted, num_pp_samples=5, mean=False)
    elif family in ("gaussian", "gamma"):
        az.plot_ppc_dist(converted, num_samples=5)
    elif family == "bernoulli":
        az.plot_ppc_pava(converted)
    elif family in ("ordinal", "multinomial"):
        az.plot_ppc_pava(converted, data_type=family.replace("multinomial", "categorical"))
    else:
        az.plot_ppc_rootogram(converted)
    assert any(axes.lines or axes.collections for axes in plt.gcf().axes)
    plt.close("all")


def analyse(az, family, larger, smaller):
    """Use the conversions of two models as a user would."""
    assert np.isfinite(az.summary(larger, round_to=8)["r_hat"]).all()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")  # single rows weigh much
        loo, table = az.loo(larger), az.compare({"larger": larger, "smaller": smaller})
        is_old = az.__version__.startswith("0.")
        pit = az.loo_pit(larger, y="y") if is_old else az.loo_pit(larger)["y"]
    assert 0 < (loo.p_loo if is_old else loo.p) < len(DATA) / 2
    assert set(table.index) == {"larger", "smaller"}
    assert pit.shape == (len(DATA),)
    assert 0.2 < pit.mean() < 0.9
    plot_check(az, larger, family)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_mixed_models_rows_use_the_effects_of_their_draw(az, family, device):
    posterior, _ = made_up(mixed_model(family, device=device), draws=13, thin=2)
    check_rows(family, posterior, posterior.to_arviz(thin=4, **BOTH), 4)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
@pytest.mark.parametrize("family", [*FAMILIES, "multinomial"])
def test_arviz_analyses_a_glm(az, family):
    options = FAMILIES.get(family, {}) | {"device": "cpu", "dtype": "double"}
    larger, smaller = (
        gs.GLM.from_formula(f"{family} ~ {terms}", DATA, family, **options).sample(
            200, chains=2, seed=0, progress=False
        )
        for terms in ("x + n", "x")
    )
    check_rows(family, larger, converted := larger.to_arviz(thin=2, **BOTH), 2)
    analyse(az, family, converted, smaller.to_arviz(True, thin=2))


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.mark_cases("thorough", family=["gamma", "poisson", "binomial", "bernoulli"])
def test_arviz_analyses_a_mixed_model(az, family):
    options = {"chains": 2, "seed": 0, "progress": False}
    larger = mixed_model(family).sample(200, effect_memory=8 * 13 * 200, **options)
    simpler = gs.GLMM(f"{family} ~ (1 | h)", DATA, family, device="cpu", **FAMILIES[family])
    check_rows(family, larger, converted := larger.to_arviz(**BOTH), 2)
    analyse(az, family, converted, simpler.sample(100, **options).to_arviz(True))


def test_every_group_has_the_same_draws(az):
    posterior, effects = made_up(mixed_model("poisson"), draws=31, thin=3)
    for thin in (None, 6):
        converted, kept = posterior.to_arviz(thin=thin, **BOTH), np.arange(0, 31, thin or 3)
        for name in ("posterior", "sample_stats", "log_likelihood", "posterior_predictive"):
            assert_array_equal(converted[name]["draw"], kept)
        assert_array_equal(converted.posterior["x"], posterior.draws[:, kept, 1])
        assert_array_equal(converted.sample_stats["energy"], posterior.stats["energy"][:, kept])
        slopes = converted.posterior["r_g"].sel(g="m", g_term="x")
        assert_array_equal(slopes, effects["g"][:, kept, 2, 1])
    assert "r_g[m, x]" in az.summary(converted, kind="stats").index
    assert "r_g" not in posterior.to_arviz(random_effects="h").posterior
    whole = posterior.to_arviz(random_effects=False, thin=1).posterior
    assert (list(whole.data_vars), whole["x"].shape) == (posterior.names, (2, 31))
    with pytest.raises(ValueError, match="thin must be a multiple of 3"):
        posterior.to_arviz(True, random_effects=False, thin=1)
    with pytest.raises(ValueError, match="seed is used only with posterior_predictive"):
        posterior.to_arviz(seed=1)


def test_draws_from_the_prior_go_to_the_groups_for_a_prior(az):
    prior = mixed_model("binomial").sample_prior(20, seed=1)
    converted = prior.to_arviz(posterior_predictive=True, seed=1)
    assert not hasattr(converted, "posterior")
    assert_array_equal(converted.prior["r_g"], prior.random_effect_draws("g"))
    assert_array_equal(converted.prior_predictive["y"], prior.predict(which="response", seed=1))


def test_rows_that_were_dropped_or_have_no_weight_are_left_out(az):
    data = DATA.reset_index(drop=True)
    data.loc[3, "x"] = np.nan
    data.loc[[5, 8], ["t", "gamma", "g"]] = [0, -1, "unused"]
    with pytest.warns(gs.DataWarning, match="dropped 1"):
        posterior, _ = made_up(mixed_model("gamma", data, missing="drop"))
    converted, used = posterior.to_arviz(**BOTH), data.drop([3, 5, 8])
    expected = made_up(mixed_model("gamma", used))[0].to_arviz(**BOTH)
    for name in ("observed_data", "log_likelihood", "posterior_predictive"):
        assert_array_equal(converted[name]["row"], used.index)
        assert_allclose(converted[name]["y"], expected[name]["y"], 1e-9)


def test_odd_names_and_levels_survive_netcdf(az, tmp_path):
    k = np.arange(len(DATA))
    days = pd.to_datetime("2020-01-01") + pd.to_timedelta(k % 3, "D")
    ids = {
        "row": k % 4,
        "chain": np.array(["é/1", "$b$", ""])[k % 3],
        "sample": k % 2 == 0,
        "x": DATA.x.round().to_numpy(),
        "a/b": pd.Categorical(k % 3, [2, 1, 0, 9]),
        "day": days,
        "zoned": days.tz_localize("Europe/Oslo"),
        "date": [datetime.date(2020, 1, 1 + i % 2) for i in k],
        "band": pd.cut(k, 3),
        "price": [decimal.Decimal(int(i % 2)) for i in k],
        "huge": np.uint64(2**63) + (k % 2).astype(np.uint64),
    }
    data = pd.DataFrame(ids | {"y": DATA.poisson.to_numpy(), "r_row": DATA.t.to_numpy()})
    for seed, name in enumerate(list(ids)[2:]):  # no two groups may divide the rows alike
        data[name] = data[name].sample(frac=1, random_state=seed).array
    bars = " + ".join(f"(1 | `{name}`)" for name in ids)
    model = gs.GLMM(f"y ~ x + r_row + {bars} + (1 | row:chain)", data, "poisson", device="cpu")
    posterior, effects = made_up(model)
    posterior.to_arviz(**BOTH).to_netcdf(tmp_path / "draws.nc")
    read = az.from_netcdf(tmp_path / "draws.nc")
    draws = read.posterior
    assert read.log_likelihood["y"].dims == ("chain", "draw", "row")
    assert draws["r_row_"].dims == ("chain", "draw", "row_", "row_term")
    assert_array_equal(
        draws["r_row:chain"].sel({"row:chain": "0:é/1"}), effects["row:chain"][:, :, 2]
    )
    assert_array_equal(draws["day"], days[:3])
    assert draws["huge"].values.tolist() == [2**63, 2**63 + 1]
    assert draws["sample_"].values.tolist() == ["False", "True"]
    count = len(posterior.names) + sum(model.level_counts.values())
    assert len(az.summary(read, kind="stats")) == count
    assert az.extract(read).sizes["sample"] == 60


def test_arrays_too_large_for_memory_are_refused():
    data = {"y": np.arange(1_000_000) % 2, "g": np.arange(1_000_000) % 3}
    draws = np.random.default_rng(0).uniform(size=(1, 300_000, 3))
    model = gs.GLMM("y ~ 1 + (1 | g)", data, device="cpu")
    with pytest.raises(MemoryError, match=r"300,000 draws for 1,000,000 rows.*pass thin="):
        from_draws(model, draws, [draws[..., None]]).to_arviz(True)
