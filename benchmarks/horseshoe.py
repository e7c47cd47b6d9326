"""The horseshoe at default settings, beside NumPyro's usual non-centred form of the same prior."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import gpustat as gs
from benchmarks import measure, moments
from benchmarks.problem import Floats

CHAINS, DRAWS = 4, 1000
EXPECTED_NONZERO = 3


class Problem(NamedTuple):
    """A regression whose columns have units from 0.001 to 1,000, and means far from 0."""

    family: str
    rows: int
    columns: int
    effects: tuple[float, ...]  # of one standard deviation of a column; the others are 0
    correlation: float = 0.0  # of each pair of columns

    def data(self) -> tuple[Floats, Floats]:
        """Simulate X and y."""
        rng = np.random.default_rng(1)
        own, shared = rng.normal(size=(self.rows, self.columns)), rng.normal(size=(self.rows, 1))
        z = np.sqrt(1 - self.correlation) * own + np.sqrt(self.correlation) * shared
        eta = z[:, : len(self.effects)] @ np.array(self.effects)
        is_linear = self.family == "gaussian"
        y = rng.normal(eta) if is_linear else rng.binomial(1, special.expit(eta)).astype(float)
        origins, exponents = rng.normal(0, 3, self.columns), rng.uniform(-3, 3, self.columns)
        return (z + origins) * 10**exponents, y

    def sample(self, device: gs.Device | str) -> gs.Posterior:
        """Sample with gpustat."""
        model = gs.GLM(*self.data(), self.family, device=device)
        prior = gs.priors.Horseshoe(expected_nonzero=EXPECTED_NONZERO)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gs.ConvergenceWarning)  # the caller reads the numbers
            return model.sample(DRAWS, chains=CHAINS, prior=prior, seed=1, progress=False)


PROBLEMS = {
    "linear, 1,000 by 30": Problem("gaussian", 1000, 30, (2, -1, 0.5, 0.1, 0.08), 0.36),
    "logistic, 1,000 by 40": Problem("binomial", 1000, 40, (1.5, -1, 0.3, 0.2), 0.36),
    "linear, 80 by 160": Problem("gaussian", 80, 160, (2, -2, 1, 1, 0.5)),
    "logistic, 60 by 120": Problem("binomial", 60, 120, (3, -2, 2)),
}


def sample_numpyro(problem: Problem, target_accept: float) -> tuple[Floats, dict[str, Any]]:
    """Return NumPyro's draws in gpustat's order, and its statistics."""
    import jax
    import numpyro
    from numpyro import distributions as dist
    from numpyro.infer import MCMC, NUTS

    X, y = problem.data()
    z, is_linear = (X - X.mean(axis=0)) / X.std(axis=0), problem.family == "gaussian"
    centre, unit = (y.mean(), y.std()) if is_linear else (0.0, 1.0)
    ratio = EXPECTED_NONZERO / (problem.columns - EXPECTED_NONZERO)

    def model() -> None:
        noise = (y.mean() * (1 - y.mean())) ** -0.5 if not is_linear else None
        noise = noise or numpyro.sample("sigma", dist.Exponential(1 / unit))
        tau = numpyro.sample("tau", dist.HalfCauchy(1)) * ratio * noise / np.sqrt(len(y))
        slab = numpyro.sample("slab", dist.InverseGamma(2, 2)) ** 0.5 * 2 * unit
        local = numpyro.sample("local", dist.HalfCauchy(np.ones(problem.columns)))
        beta = numpyro.sample("z", dist.Normal(np.zeros(problem.columns)))
        beta = beta * ((tau * local) ** -2 + slab**-2) ** -0.5
        intercept = numpyro.sample("intercept", dist.Normal(centre, 2.5 * unit))
        eta, slopes = intercept + z @ beta, beta / X.std(axis=0)
        numpyro.sample(
            "y", dist.Normal(eta, noise) if is_linear else dist.BernoulliLogits(eta), obs=y
        )
        parts = [intercept - slopes @ X.mean(axis=0), slopes, *[noise] * is_linear, tau, slab]
        numpyro.deterministic("draw", jax.numpy.hstack(parts))

    numpyro.enable_x64()
    kernel = NUTS(model, target_accept_prob=target_accept)
    counts = {"num_warmup": DRAWS, "num_samples": DRAWS, "num_chains": CHAINS}
    mcmc = MCMC(kernel, **counts, chain_method="sequential", progress_bar=False)
    mcmc.run(jax.random.key(1), extra_fields=("num_steps",))
    fields = mcmc.get_extra_fields()
    stats = {"diverging": fields["diverging"], "n_steps": fields["num_steps"]}
    return np.asarray(mcmc.get_samples(group_by_chain=True)["draw"]), stats


def _report(label: str, draws: Floats, stats: dict[str, Any]) -> None:
    diagnostics = gs._core.diagnose(draws)
    ess = min(diagnostics["ess_bulk"].min(), diagnostics["ess_tail"].min())
    divergences, steps = int(stats["diverging"].sum()), float(stats["n_steps"].mean())
    measure.row(
        label, f"{divergences} divergent, least ESS {ess:.0f}, {steps:.0f} gradients a draw"
    )


def _lighten(draws: Floats, problem: Problem) -> Floats:
    """Take the logs of the scales, whose own variances may not exist."""
    first = 1 + problem.columns
    return np.concatenate([draws[..., :first], np.log(draws[..., first:])], axis=2)


def run(device: gs.Device) -> None:
    """Count the divergences and effective draws, and check that the posterior means agree."""
    for name, problem in PROBLEMS.items():
        print(f"horseshoe: {name}")
        posterior = problem.sample(device)
        _report("gpustat", posterior.draws, posterior.stats)
        if not measure.is_installed("numpyro"):
            continue
        for target_accept in (0.8, 0.99):
            draws, stats = sample_numpyro(problem, target_accept)
            _report(f"NumPyro, target {target_accept}", draws, stats)
        estimates = (moments.mean(_lighten(each, problem)) for each in (posterior.draws, draws))
        means, errors = zip(*estimates, strict=True)
        measure.check_agreement("NumPyro", *means, 4.5 * np.hypot(*errors))
