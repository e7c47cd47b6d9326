"""Simulation-based calibration of GLMM.sample (Talts and others, 2018).

Parameters come from the prior and data from the model, with NumPy and SciPy alone. The rank of each
true value among its posterior draws is then uniform. So is that of the log-likelihood, which
catches a sampler that ignores the data or gets the dependence wrong (Modrák and others, 2023).
"""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import gpustat as gs
from benchmarks.problem import MEANS
from gpustat.priors import LKJ, Gamma, HalfNormal, Horseshoe, Normal

SIZES = [1, 2, 4, 8, 12, 21]
CLASSES, TRIALS = 4, 6
COEF_SCALE, SD_SCALE, LKJ_ETA, AUX_SHAPE, AUX_RATE = 0.5, 0.5, 2, 6, 3
GLOBAL_SCALE, SLAB_SCALE, SLAB_DF = 0.2, 0.5, 8
DRAWS, THIN = 252, 4
FALSE_ALARM = 1e-3  # the chance that a case fails for a correct sampler

# Under the other links, some effects give impossible means, so that no data can be simulated.
KINDS = [
    "gaussian-identity",
    "bernoulli-logit",
    "poisson-log",
    "negative_binomial-log",
    "gamma-log",
    "ordinal-logit",
    "horseshoe-logit",
]
OTHER_KINDS = [
    "gaussian-log",
    "binomial-logit",
    "binomial-probit",
    "bernoulli-cloglog",
    "ordinal-probit",
    "horseshoe-identity",
]


def design():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(len(SIZES)), SIZES)
    columns = {name: rng.normal(0.5, 1, len(g)) for name in ("x", "u", "v")}
    return pd.DataFrame({"g": g, "h": np.arange(len(g)) % 3, **columns})


class Simulation:
    """y ~ x + (1 + x | g) + (1 | h). With the horseshoe there are two more columns."""

    def __init__(self, kind):
        family, self.link = kind.split("-")
        self.has_horseshoe, self.data = family == "horseshoe", design()
        by_link = "gaussian" if self.link == "identity" else "binomial"
        self.family = by_link if self.has_horseshoe else family
        self.slopes = ["x", "u", "v"] if self.has_horseshoe else ["x"]
        aux_names = {"gaussian": "sigma", "gamma": "shape", "negative_binomial": "shape"}
        self.aux = aux_names.get(self.family)
        self.divergent = []  # the share of each run's transitions

    def prior(self):
        coef = Normal(0, COEF_SCALE)
        prior = {"coef": coef, "sd": HalfNormal(SD_SCALE), "cor": LKJ(LKJ_ETA)}
        prior |= {"cutpoints": Normal(0, 1.5)} if self.family == "ordinal" else {"Intercept": coef}
        if self.has_horseshoe:
            prior["coef"] = Horseshoe(
                scale_global=GLOBAL_SCALE, scale_slab=SLAB_SCALE, df_slab=SLAB_DF, autoscale=False
            )
        return prior | ({self.aux: Gamma(AUX_SHAPE, AUX_RATE)} if self.aux else {})

    def draw_parameters(self, rng):
        """Give the values by name. The cutpoints, and each group's effects, are arrays."""
        values, scales = {}, COEF_SCALE
        if self.has_horseshoe:
            tau = values["hs_global"] = GLOBAL_SCALE * abs(rng.standard_cauchy())
            slab = values["hs_slab"] = SLAB_SCALE * np.sqrt(SLAB_DF / rng.chisquare(SLAB_DF))
            scales = ((tau * rng.standard_cauchy(len(self.slopes))) ** -2 + slab**-2) ** -0.5
        values |= zip(self.slopes, rng.normal(0, scales, len(self.slopes)), strict=True)
        if self.family == "ordinal":
            values["cutpoints"] = np.sort(rng.normal(0, 1.5, CLASSES - 1))
        else:
            values["Intercept"] = rng.normal(0, COEF_SCALE)
        if self.aux:
            values[self.aux] = rng.gamma(AUX_SHAPE, 1 / AUX_RATE)
        sds, cor = np.abs(rng.normal(0, SD_SCALE, 3)), 2 * rng.beta(LKJ_ETA, LKJ_ETA) - 1
        values |= zip(["sd(Intercept|g)", "sd(x|g)", "sd(Intercept|h)"], sds, strict=True)
        root = sds[:2, None] * np.linalg.cholesky([[1, cor], [cor, 1]])
        effects = {
            "g": rng.normal(size=(len(SIZES), 2)) @ root.T,
            "h": rng.normal(0, sds[2], (3, 1)),
        }
        return values | effects | {"cor(Intercept,x|g)": cor}

    def eta(self, values):
        """Give the linear predictors. Each value may have a leading axis of draws."""
        g, h, x = (self.data[name].to_numpy() for name in "ghx")
        eta = values["g"][..., g, 0] + values["g"][..., g, 1] * x + values["h"][..., h, 0]
        eta += sum(
            np.multiply.outer(values[name], self.data[name].to_numpy()) for name in self.slopes
        )
        return eta + np.expand_dims(values.get("Intercept", 0), -1)

    def distribution(self, values):
        """Give a SciPy distribution of the rows, and its arguments."""
        mean = MEANS[self.link](self.eta(values))
        aux = np.expand_dims(values.get(self.aux, 1), -1)
        return {
            "gaussian": (stats.norm, mean, aux),
            "bernoulli": (stats.binom, 1, mean),
            "binomial": (stats.binom, TRIALS, mean),
            "poisson": (stats.poisson, mean),
            "negative_binomial": (stats.nbinom, aux, aux / (aux + mean)),
            "gamma": (stats.gamma, aux, 0, mean / aux),
        }[self.family]

    def below_cutpoints(self, values):
        return MEANS[self.link](values["cutpoints"][..., None, :] - self.eta(values)[..., None])

    def draw_outcomes(self, values, rng):
        if self.family == "ordinal":
            return (self.below_cutpoints(values) < rng.random((len(self.data), 1))).sum(axis=1)
        distribution, *arguments = self.distribution(values)
        return distribution.rvs(*arguments, random_state=rng)

    def log_likelihood(self, values, y):
        if self.family == "ordinal":
            probabilities = np.diff(self.below_cutpoints(values), prepend=0, append=1)
            return np.log(probabilities[..., np.arange(len(y)), y]).sum(axis=-1)
        distribution, *arguments = self.distribution(values)
        is_discrete = isinstance(distribution, stats.rv_discrete)
        return (distribution.logpmf if is_discrete else distribution.logpdf)(y, *arguments).sum(-1)

    def sample(self, y, seed):
        """Give thinned draws in the form of `draw_parameters`."""
        options = {"binomial": {"trials": TRIALS}, "ordinal": {"classes": range(CLASSES)}}
        formula = f"y ~ {' + '.join(self.slopes)} + (1 + x | g) + (1 | h)"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gs.ConvergenceWarning)  # such as that the draws are few
            warnings.simplefilter("ignore", gs.DataWarning)
            model = gs.GLMM(
                formula,
                self.data.assign(y=y),
                self.family,
                link=self.link,
                device="cpu",
                **options.get(self.family, {}),
            )
            posterior = model.sample(DRAWS, chains=1, prior=self.prior(), seed=seed, progress=False)
        self.divergent.append(posterior.stats["diverging"].mean())
        draws = posterior.draws[0, ::THIN]
        values = dict(zip(posterior.names, draws.T, strict=True))
        if self.family == "ordinal":
            values["cutpoints"] = draws[:, len(self.slopes) :][:, : CLASSES - 1]
        effects = {name: posterior.random_effect_draws(name)[0, ::THIN] for name in "gh"}
        return values | effects


def uniform_ranks(kind, count):
    """Give a row of ranks for each simulation, spread evenly over (0, 1)."""
    simulation, rng, rows = Simulation(kind), np.random.default_rng(list(kind.encode())), []
    for seed in rng.integers(2**32, size=count).tolist():
        truth = simulation.draw_parameters(rng)
        y = simulation.draw_outcomes(truth, rng)
        draws = simulation.sample(y, seed)
        for values in (truth, draws):
            values["log-likelihood"] = simulation.log_likelihood(values, y)
        ranks = {
            f"{name}{list(index) or ''}": rank
            for name, value in truth.items()
            for index, rank in np.ndenumerate((draws[name] < value).sum(axis=0))
        }
        rows.append(ranks)
    print(f"{kind}: {np.mean(simulation.divergent):.3%} of transitions diverged")
    table = pd.DataFrame(rows)
    return (table + rng.random(table.shape)) / (DRAWS // THIN + 1)


def p_values(ranks):
    """Test each column for a shift, for a wrong spread, and for any other departure."""
    z, count = special.ndtri(ranks), len(ranks)
    spread = stats.chi2.cdf((z**2).sum(), count)
    tests = {
        "shift": 2 * special.ndtr(-np.abs(z.sum()) / np.sqrt(count)),
        "spread": 2 * np.minimum(spread, 1 - spread),
        "shape": stats.kstest(ranks.to_numpy(), "uniform").pvalue,
    }
    return pd.DataFrame(tests, ranks.columns).stack()


def assert_uniform(name, ranks):
    tests = p_values(ranks)
    print(f"{name}: the least of {len(tests)} p-values is {tests.min():.2g}")
    assert tests.min() > FALSE_ALARM / len(tests), f"{name}: {tests.nsmallest(5)}"


@pytest.mark.long
def test_ranks_are_uniform():
    """So few simulations find only a gross fault in one family, so the families are also pooled."""
    tables = {kind: uniform_ranks(kind, 30) for kind in KINDS}
    for kind, ranks in tables.items():
        assert_uniform(kind, ranks)
    assert_uniform("pooled", pd.concat(tables.values(), join="inner", ignore_index=True))


@pytest.mark.long
@pytest.mark.thorough
@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_many_ranks_are_uniform(kind):
    assert_uniform(kind, uniform_ranks(kind, 1000 if kind in KINDS else 400))
