import itertools
import signal
import subprocess
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy.stats import gamma

import gpustat as gs
from gpustat.priors import Flat, Gamma, Normal, StudentT
from tests.support.common import environment, logistic_data, python_command, row_values, with_ones
from tests.support.glm import LIMIT, assert_moments

# Ten rows that one swap would separate.
SKEWED_X = np.array([-2.1, -1.6, -1.0, -0.6, -0.1, 0.1, 0.7, 1.1, 1.5, 2.2])
SKEWED_Y = np.array([0, 0, 0, 0, 1, 0, 1, 1, 1, 1])


def sample(X, y, device, *arguments, model=None, **options):
    glm = gs.GLM(X, y, "binomial", device=device, **(model or {}))
    return glm.sample(*arguments, **{"seed": 1, "progress": False, **options})


def quadrature(design, y, log_prior, first, second):
    """The points of a grid over two parameters, and their posterior masses."""
    points = np.stack(np.meshgrid(first, second, indexing="ij"), axis=-1)
    log_density = row_values(points @ design.T, y).sum(axis=-1) + log_prior(*points.T).T
    mass = np.exp(log_density - log_density.max())
    assert max(mass[[0, -1]].max(), mass[:, [0, -1]].max()) < 1e-8  # the grid holds it all
    return points, mass / mass.sum()


def moments(points, mass):
    mean = np.tensordot(mass, points, 2)
    return mean, np.sqrt(np.tensordot(mass, (points - mean) ** 2, 2))


@pytest.mark.parametrize("prior", [Flat(), Normal(0, 10)], ids=str)
def test_a_skewed_posterior_matches_quadrature(device, prior):
    def log_prior(a, b):
        return 0 * a if prior == Flat() else -(a**2 + b**2) / 200

    slopes = np.linspace(-10, 190, 2001)
    points, mass = quadrature(
        with_ones(SKEWED_X), SKEWED_Y, log_prior, np.linspace(-90, 90, 721), slopes
    )
    mean, sd = moments(points, mass)
    assert (mass * ((points[..., 1] - mean[1]) / sd[1]) ** 3).sum() > 0.8  # far from normal

    draws = sample(SKEWED_X, SKEWED_Y, device, 5000, prior=prior, target_accept=0.95).draws
    assert_moments(draws, mean, sd)
    cumulative = np.cumsum(mass.sum(axis=0)) - mass.sum(axis=0) / 2
    for share in (0.025, 0.5, 0.975):
        error = array_stats.mcse(draws[..., 1], method="quantile", prob=share)
        expected = np.interp(share, cumulative, slopes)
        assert abs(np.quantile(draws[..., 1], share) - expected) < LIMIT * error


@pytest.mark.parametrize("form", ["intercept", "own constant", "no constant"])
def test_priors_hold_on_the_natural_scale(device, form):
    x = SKEWED_X + 7
    design = np.c_[x**2 / 8, x] if form == "no constant" else with_ones(x)
    grid = np.linspace(-15, 15, 1201)
    points, mass = quadrature(
        design, SKEWED_Y, lambda a, b: -((a + 1) ** 2) / 8 - (b - 0.5) ** 2 / 2, grid, grid
    )
    has_intercept = form == "intercept"
    prior = {"Intercept" if has_intercept else "x1": Normal(-1, 2), "coef": Normal(0.5, 1)}
    X = x if has_intercept else design
    posterior = sample(X, SKEWED_Y, device, 2000, prior=prior, model={"intercept": has_intercept})
    assert_moments(posterior.draws, *moments(points, mass))


def test_the_default_prior_is_what_the_summary_says(device):
    x = 3 * SKEWED_X + 2
    scale = 2.5 / x.std()

    def log_prior(a, b):
        return -(((a + b * x.mean()) / 2.5) ** 2 + (b / scale) ** 2) / 2

    grids = np.linspace(-25, 25, 1001), np.linspace(-6, 6, 601)
    posterior = sample(x, SKEWED_Y, device, 2000)
    assert_moments(
        posterior.draws, *moments(*quadrature(with_ones(x), SKEWED_Y, log_prior, *grids))
    )
    assert list(posterior.summary()["prior"]) == [
        "Normal(0, 2.5) at mean X",
        f"Normal(0, {scale:.4g})",
    ]


@pytest.mark.parametrize("unit", [2.0**-600, 3600, 2.0**600])
def test_the_default_prior_ignores_units_and_origins(unit):
    hours = np.arange(10.0)
    plain, moved = (sample(x, SKEWED_Y, "cpu").summary() for x in (hours, (hours + 2**30) * unit))
    error = LIMIT * np.sqrt(2) * plain["mcse_mean"]["x1"]
    assert moved["mean"]["x1"] * unit == pytest.approx(plain["mean"]["x1"], abs=error)
    assert moved["sd"]["x1"] * unit == pytest.approx(plain["sd"]["x1"], rel=0.1)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_proper_prior_makes_up_for_an_aliased_column(device, precision):
    """The data say nothing of the twins' difference, so its posterior is its prior."""
    X, y = logistic_data(2000, 1)
    draws = sample(np.c_[X, X], y, device, prior=Normal(0, 30), model={"dtype": precision}).draws
    assert_moments(draws[..., 1:2] - draws[..., 2:], 0, 30 * np.sqrt(2))


def test_the_default_prior_is_weak_when_dummies_stand_in_for_the_intercept():
    X, y = logistic_data(500, 1)
    design = np.c_[np.eye(3)[np.arange(500) % 3], 2010 + 5 * X]
    model = gs.GLM(design, y, "binomial", intercept=False)
    fit, table = model.fit(), model.sample(seed=1, progress=False).summary()
    np.testing.assert_array_less(np.abs(table["mean"] - fit.params), 0.3 * fit.bse)


def test_a_prior_that_pins_the_intercept():
    X, y = logistic_data(500, 2)
    X += [5, 100]
    pinned = sample(X, y, "cpu", prior={"Intercept": Normal(1, 1e-9), "coef": Normal(0, 10)})
    offset = {"intercept": False, "offset": np.ones(500)}
    free = sample(X, y, "cpu", 20_000, prior=Normal(0, 10), model=offset).draws
    assert_moments(pinned.draws[..., 1:], free.mean(axis=(0, 1)), free.std(axis=(0, 1)))


@pytest.mark.parametrize("columns", [60, 300])
def test_many_parameters(columns):
    """Columns of zeros leave the prior, which both forms of the metric must then reproduce."""
    scales = np.logspace(-3, 3, columns)
    prior = {f"x{j + 1}": Normal(1, scale) for j, scale in enumerate(scales)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "R-hat")  # among hundreds, one may pass 1.01 by chance
        posterior = sample(np.zeros((4, columns)), [0, 1, 0, 1], "cpu", prior=prior)
    squares = (((posterior.draws[..., 1:] - 1) / scales) ** 2).sum(axis=-1, keepdims=True)
    assert_moments(squares, columns, np.sqrt(2 * columns))
    assert posterior.stats["n_steps"].mean() < 32


def test_seeds(device):
    model = gs.GLM(*logistic_data(300, 3), "binomial", device=device)
    first = model.sample(seed=5, progress=False)
    np.testing.assert_array_equal(model.sample(seed=5).draws, first.draws)
    assert len(np.unique(first.draws[:, 0, 0])) == 4
    assert not np.isin(model.sample(seed=2**64 - 1, progress=False).draws, first.draws).any()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gs.ConvergenceWarning)
        unseeded, other = (model.sample(5, progress=False) for _ in range(2))
        again = model.sample(5, seed=unseeded.seed, progress=False)
    assert unseeded.seed != other.seed
    np.testing.assert_array_equal(again.draws, unseeded.draws)


@pytest.mark.parametrize("chains", [1, 3, 11])
def test_results(device, chains):
    X, y = logistic_data(300, 2)
    model = gs.GLM(pd.DataFrame(X, columns=["a", "<i>"]), y, "binomial", device=device)
    posterior = model.sample(1200, chains=chains, prior=Flat(), seed=3, progress=False)
    assert (posterior.draws.shape, posterior.device) == ((chains, 1200, 3), device)
    assert all(values.shape == (chains, 1200) for values in posterior.stats.values())
    stats = posterior.stats
    np.testing.assert_allclose(stats["lp"][-1], model.log_likelihood(posterior.draws[-1]), 1e-13)
    assert (stats["energy"] >= -stats["lp"]).all()
    assert (stats["n_steps"] >= 2 ** stats["tree_depth"] - 1).all()
    assert stats["diverging"].dtype == bool

    table = posterior.summary()
    assert list(table.index) == posterior.names == ["Intercept", "a", "<i>"]
    np.testing.assert_allclose(table["mean"], posterior.draws.mean(axis=(0, 1)))
    np.testing.assert_allclose(table["sd"], posterior.draws.std(axis=(0, 1), ddof=1))
    np.testing.assert_allclose(table["ess_bulk"], array_stats.ess(posterior.draws, 0, 1))
    assert table["r_hat"].between(0.99, 1.01).all()
    assert "<i>" not in table._repr_html_()


@pytest.mark.parametrize("chains", [1, 3, 11])
def test_the_step_size_is_tuned_to_the_target(device, chains):
    X, y = logistic_data(30, 10)
    stats = sample(X, y, device, 2000, chains=chains).stats
    assert 0.75 < stats["acceptance_rate"].mean() < 0.9


def takes_quarter_turns(posterior):
    return np.allclose(posterior.stats["step_size"] * posterior.stats["n_steps"], np.pi / 2)


@pytest.mark.no_asan
def test_a_nearly_normal_posterior_takes_quarter_turns_and_keeps_its_skew(device):
    """With no data the posterior is the prior, and each logarithm of a gamma is nearly normal."""
    shape, draws = 20, 25_000 if device.spec == "cpu" else 2500
    options = {"prior": Gamma(shape, 1), "model": {"intercept": False}}
    posterior = sample(np.zeros((4, 20)), [0, 1, 0, 1], device, draws, **options)
    assert takes_quarter_turns(posterior)
    assert posterior.stats["n_steps"].mean() <= 4
    shares = gamma(shape).cdf(posterior.draws)
    for level in (0.001, 0.05, 0.5, 0.95, 0.999):
        below = (shares < level).mean(axis=-1)
        assert abs(below.mean() - level) < LIMIT * array_stats.mcse(below, method="mean")


def test_one_heavy_tail_keeps_leapfrog():
    prior = {"coef": Normal(0, 1), "x1": StudentT(3, 0, 1)}
    posterior = sample(np.zeros((4, 20)), [0, 1, 0, 1], "cpu", prior=prior)
    assert not takes_quarter_turns(posterior)
    assert posterior.stats["n_steps"].mean() > 6


def test_only_the_default_warm_up_ends_early():
    def warm_up_passes(rows, may_end_early):
        model = gs.GLM(*logistic_data(rows, 3), "binomial", device="cpu")
        priors = gs._glm.priors.resolve(model._predictor, model._core, None).encoded
        sampler, *_ = model._core.start_sampler(priors, 1, 300, 1, 0.8, 1, may_end_early)
        return next(passes for passes in itertools.count() if sampler.run(0)[0] >= 300)

    assert warm_up_passes(20_000, True) < warm_up_passes(20_000, False) / 3
    assert warm_up_passes(20, True) == warm_up_passes(20, False)


def warnings_of(*arguments, **options):
    with pytest.warns(gs.ConvergenceWarning) as caught:
        sample(*arguments, **options)
    assert {warning.filename for warning in caught} <= {__file__}
    return " ".join(str(warning.message) for warning in caught)


def test_poor_runs_warn():
    X, y = logistic_data(100, 3)
    text = warnings_of(X, y, "cpu", 10)
    assert "R-hat is above 1.01" in text
    assert "(ESS) is below 400 for 'Intercept', 'x1'" in text
    assert "ESS" in warnings_of(X, y, "cpu", 1, tune=0, chains=1)
    separated = {"prior": Normal(0, 1000), "target_accept": 0.5}
    assert "transitions diverged" in warnings_of(SKEWED_X, SKEWED_X > 0, "cpu", **separated)


def test_improper_posteriors_are_refused(device):
    with pytest.raises(ValueError, match=r"improper.* separated by 'x1'"):
        sample(SKEWED_X, SKEWED_X > 0, device, prior=Flat())
    with pytest.raises(ValueError, match=r"improper.* explain 'x2'"):
        sample(np.c_[SKEWED_X, SKEWED_X], SKEWED_Y, device, prior=Flat())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"draws": 0}, ValueError, "draws must be from 1"),
        ({"draws": 1e3}, TypeError, "draws must be an integer"),
        ({"chains": 0}, ValueError, "chains must be from 1"),
        ({"tune": -1}, ValueError, "tune must be from 0"),
        ({"seed": -1}, ValueError, "seed must be from 0"),
        ({"target_accept": 1}, ValueError, "target_accept must be .* below 1"),
        ({"prior": "normal"}, TypeError, "prior must be a distribution"),
        ({"prior": Normal}, TypeError, "prior must be a distribution"),
        ({"prior": {"x9": Flat()}}, ValueError, "prior names 'x9'"),
        ({"prior": {"coef": (0, 1)}}, TypeError, r"prior\['coef'\] must come from"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        sample(SKEWED_X, SKEWED_Y, "cpu", **options)


@pytest.mark.parametrize(("loc", "scale"), [(0, 0), (0, -1), (0, np.inf), (np.nan, 1)])
def test_bad_priors(loc, scale):
    with pytest.raises(ValueError, match="must be a finite number"):
        Normal(loc, scale)


def test_the_progress_bar(capsys):
    sample(SKEWED_X, SKEWED_Y, "cpu", progress=False)
    assert capsys.readouterr() == ("", "")
    sample(SKEWED_X, SKEWED_Y, "cpu", tune=200, progress=True)
    printed = capsys.readouterr()
    assert "Sampling on cpu: 100%" in printed.err
    assert "4800/4800" in printed.err
    assert not printed.out


@pytest.mark.no_asan
@pytest.mark.parametrize(
    ("shape", "call"), [((20_000, 3), "sample(10**6, progress=False)"), ((6000, 1025), "fit()")]
)
def test_ctrl_c_stops_the_work_and_the_model_still_works(device, shape, call):
    script = f"""
        rng = np.random.default_rng(0)
        X, y = rng.normal(size={shape}), rng.random({shape[0]}) < 0.5
        model = gs.GLM(X, y, "binomial", dtype="single", device="{device.spec}")
        before = model.log_likelihood(np.zeros(len(model.names)))
        try:
            print("started", flush=True)
            while True:
                model.{call}
        except KeyboardInterrupt:
            print("interrupted", model.log_likelihood(np.zeros(len(model.names))) == before)
    """
    with subprocess.Popen(
        python_command(script),
        env=environment(),
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # shells may ignore it
    ) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "interrupted True\n"
        finally:
            child.kill()
