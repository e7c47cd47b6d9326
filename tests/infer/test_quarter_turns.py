"""A nearly normal posterior is drawn by quarter turns, which must be exact, cheap and safe."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import gpustat as gs
from gpustat._glm import sampling
from gpustat.priors import Gamma, Normal, StudentT
from tests.support.common import logistic_data
from tests.support.glm import LIMIT


def draw_prior(prior, columns, draws=1000, **options):
    """With columns of zeros, the posterior is the prior."""
    model = gs.GLM(np.zeros((4, columns)), [0, 1, 0, 1], "binomial", intercept=False, device="cpu")
    return model.sample(draws, prior=prior, **{"seed": 1, "progress": False, **options})


def takes_quarter_turns(posterior):
    whole = ~posterior.stats["diverging"]
    return np.allclose(
        (posterior.stats["step_size"] * posterior.stats["n_steps"])[whole], np.pi / 2
    )


def least_size(posterior):
    """The least ESS of the bulk, the tails and the variances."""
    draws, table = posterior.draws, posterior.summary()
    squares = (draws - draws.mean(axis=(0, 1))) ** 2
    variance_size = array_stats.ess(squares, 0, 1, method="mean").min()
    return min(table["ess_bulk"].min(), table["ess_tail"].min(), variance_size)


def longest_stay(posterior):
    has_moved = np.diff(posterior.draws[..., 0]).ravel() != 0
    return np.diff(np.flatnonzero(np.r_[True, has_moved, True])).max()


def test_a_normal_posterior_gets_an_independent_draw_from_each_gradient():
    posterior = draw_prior(Normal(3, 2), 10)
    assert takes_quarter_turns(posterior)
    assert (posterior.stats["n_steps"] == 1).all()
    assert (posterior.stats["tree_depth"] == 1).all()
    assert posterior.stats["acceptance_rate"].mean() > 0.99
    white = (posterior.draws - 3) / 2
    for series in (white, (white**2 - 1) / np.sqrt(2)):
        products = series[:, 1:] * series[:, :-1]
        assert abs(products.mean()) < LIMIT / np.sqrt(products.size)


@pytest.mark.no_asan
@pytest.mark.parametrize(
    ("prior", "law", "columns", "steps"),
    [
        (Gamma(400, 1), stats.gamma(400), 1, [1]),
        (Gamma(25, 1), stats.gamma(25), 1, [2]),
        (Gamma(25, 1), stats.gamma(25), 40, [3, 4]),
        (StudentT(25, 0, 1), stats.t(25), 2, [2]),
    ],
    ids=["slight skew", "skew", "many skews", "tails"],
)
def test_skew_and_tails_are_kept(prior, law, columns, steps):
    posterior = draw_prior(prior, columns, 40_000 // int(np.sqrt(columns)))
    assert takes_quarter_turns(posterior)
    assert np.isin(posterior.stats["n_steps"], steps).all()
    shares = law.cdf(posterior.draws)
    for level in (0.001, 0.05, 0.5, 0.95, 0.999):
        below = (shares < level).mean(axis=-1)
        assert abs(below.mean() - level) < LIMIT * array_stats.mcse(below, method="mean")


def test_the_statistics_keep_their_meaning():
    posterior = draw_prior(Gamma(25, 1), 40)
    found = posterior.stats
    assert len(np.unique(found["step_size"])) == 1
    assert (found["tree_depth"] == np.floor(np.log2(found["n_steps"] + 1))).all()
    assert not found["diverging"].any()
    kinetic = found["energy"] + found["lp"]  # half a chi-square
    assert abs(kinetic.mean() - 20) < LIMIT * array_stats.mcse(kinetic, method="mean")
    surprise = (np.diff(posterior.draws[..., 0]) != 0) - found["acceptance_rate"][:, 1:]
    assert abs(surprise.mean()) < LIMIT * stats.sem(surprise, axis=None)


def test_a_larger_target_gives_smaller_steps():
    sizes = []
    for target in (0.3, 0.8, 0.99, 0.999):
        posterior = draw_prior(Gamma(50, 1), 5, target_accept=target)
        assert takes_quarter_turns(posterior)
        # The warm-up estimates the rate of rejection to well within a half.
        assert 1 - posterior.stats["acceptance_rate"].mean() < 1.5 * (1 - target)
        sizes.append(posterior.stats["step_size"][0, 0])
    assert sizes[0] >= sizes[1] > sizes[2] > sizes[3]


@pytest.mark.parametrize("prior", [Gamma(50, 1), StudentT(20, 0, 1)], ids=str)
def test_chains_do_not_stick_in_a_tail(prior):
    """With a single step, a chain of either can stay put for 30 draws or more."""
    posteriors = [draw_prior(prior, 1, seed=seed) for seed in range(40)]
    assert all(map(takes_quarter_turns, posteriors))
    assert max(map(longest_stay, posteriors)) < 16


def small_model(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    eta = X @ [0.5, -0.3, 0.2]
    rows, y, family = {
        "counts": (40, rng.poisson(np.exp(1 + eta)), "poisson"),
        "sigma": (300, rng.normal(eta), "gaussian"),
        "shape": (300, rng.gamma(2, np.exp(eta)), "gamma"),
        "steep": (300, rng.logistic(size=300) < 4 * eta, "binomial"),
    }[name]
    return gs.GLM(X[:rows], y[:rows], family, device="cpu")


@pytest.mark.parametrize("name", ["counts", "sigma", "shape", "steep"])
def test_a_gradient_gives_more_than_in_a_tree(name, monkeypatch):
    turns = small_model(name).sample(seed=1, progress=False)
    start = sampling._start_sampler

    def start_with_trees(*arguments):
        return start(*arguments[:-1], arguments[-1] | {"needs_trees": True})

    monkeypatch.setattr(sampling, "_start_sampler", start_with_trees)
    trees = small_model(name).sample(seed=1, progress=False)
    assert takes_quarter_turns(turns)
    assert not takes_quarter_turns(trees)
    assert least_size(turns) > 1.5 * least_size(trees)
    assert turns.stats["n_steps"].mean() < 1.1 * trees.stats["n_steps"].mean()


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_boundary_keeps_the_trees():
    """The data say little but that the means are positive, so this is a normal cut in half."""
    model = gs.GLM(
        np.full((1, 1), 1e-6), [0], "poisson", link="identity", intercept=False, device="cpu"
    )
    posterior = model.sample(prior=Normal(0.5, 1), seed=1, progress=False)
    assert not takes_quarter_turns(posterior)
    assert posterior.draws.min() > 0


def test_a_large_model_on_each_device(device):
    model = gs.GLM(*logistic_data(5000, 3), "binomial", device=device, dtype="single")
    posterior = model.sample(seed=1, progress=False)
    assert takes_quarter_turns(posterior)
    assert posterior.stats["n_steps"].max() <= 2
    assert least_size(posterior) > 2500
