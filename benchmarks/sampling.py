"""NUTS on the standard problem, as effective draws a second: the smaller of bulk and tail ESS."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

import gpustat as gs
from benchmarks import measure, moments, problem
from benchmarks.problem import Floats

RUNS = 3  # a tail ESS moves by a tenth or more with the seed


def sample(X: Floats, y: Floats, device: gs.Device, seed: int) -> Floats:
    """Do the whole job from host arrays: the upload, the warm-up, the draws and their checks."""
    model = gs.GLM(X, y, "binomial", device=device)
    prior = gs.priors.Normal(0, 1)
    return model.sample(
        problem.DRAWS, chains=problem.CHAINS, prior=prior, seed=seed, progress=False
    ).draws


def _numpyro(jax: ModuleType, X: Floats, y: Floats) -> Callable[[int], Floats]:
    import numpyro
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS

    def model(X: Any, y: Any) -> None:
        params = numpyro.sample("params", distributions.Normal(0, 1).expand([X.shape[1] + 1]))
        numpyro.sample("y", distributions.Bernoulli(logits=params[0] + X @ params[1:]), obs=y)

    mcmc = MCMC(
        NUTS(model),
        num_warmup=1000,
        num_samples=problem.DRAWS,
        num_chains=problem.CHAINS,
        chain_method="vectorized",
        progress_bar=False,
    )
    data = jax.device_put((X, y))

    def draw(seed: int) -> Floats:
        mcmc.run(jax.random.key(seed), *data)
        return np.asarray(mcmc.get_samples(group_by_chain=True)["params"])

    return draw


def _report(name: str, draw: Callable[[int], Floats]) -> tuple[Floats, float]:
    """Time the calls after the first. Return the last draws, and the median ESS a second."""
    first, _ = measure.timed(partial(draw, 0))
    runs = []
    for seed in range(1, RUNS + 1):
        seconds, draws = measure.timed(partial(draw, seed))
        bulk = array_stats.ess(draws, 0, 1, method="bulk").min()
        tail = array_stats.ess(draws, 0, 1, method="tail", prob=(0.05, 0.95)).min()
        runs.append((seconds, bulk, tail, min(bulk, tail) / seconds))
    seconds, bulk, tail, rate = np.median(runs, axis=0)
    rates = [run[-1] for run in runs]
    measure.row(
        name,
        measure.duration(seconds),
        f"ESS {bulk:,.0f} bulk, {tail:,.0f} tail; the smaller, {rate:,.0f} a second "
        f"({min(rates):,.0f} to {max(rates):,.0f}); first call {measure.duration(first)}",
    )
    return draws, rate


def _check_agreement(ours: Floats, theirs: Floats) -> None:
    for estimate in (moments.mean, moments.variance):
        values, errors = zip(estimate(ours), estimate(theirs), strict=True)
        measure.check_agreement("NumPyro", *values, 4.5 * np.hypot(*errors))


def run(device: gs.Device) -> None:
    """Time both samplers, and compare their posteriors."""
    print(f"sample, {problem.CHAINS} chains of {problem.DRAWS:,} draws, warm-up included, float64")
    X, y = problem.make_data()
    ours, our_rate = _report("gpustat", lambda seed: sample(X, y, device, seed))
    if measure.is_installed("numpyro") and (jax := measure.jax_on(device)):
        theirs, their_rate = _report("NumPyro, vectorised chains", _numpyro(jax, X, y))
        _check_agreement(ours, theirs)
        measure.row("gpustat's ESS a second over NumPyro's", f"{our_rate / their_rate:.1f}x")
