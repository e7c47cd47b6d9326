"""Mixed models of R's data sets, and NumPyro's long runs of them.

`python -m tests.support.mixed_numpyro` writes tests/glmm/numpyro.json. The models here are written
from the tables alone, without gpustat's formulas or likelihoods.
"""

import itertools
import json
from typing import NamedTuple

import numpy as np

from benchmarks import moments
from tests.support import mixed_fits
from tests.support.common import ROOT
from tests.support.mixed_posteriors import PROBABILITIES

RESULTS = ROOT / "tests/glmm/numpyro.json"
LKJ_ETA = 2
SHOWN_LEVELS = 2  # of each group, whose effects are compared


class Case(NamedTuple):
    table: object  # a function that makes it
    family: str
    slopes: list
    groups: dict  # the slopes of each, which are correlated with its intercept
    coef_scale: float  # of a normal prior
    sd_scale: float  # of a half-normal prior, which any sigma also has

    @property
    def formula(self):
        bars = [f"({' + '.join(['1', *slopes])} | {name})" for name, slopes in self.groups.items()]
        return "y ~ " + " + ".join([*self.slopes, *bars])


def _sleep():
    return mixed_fits.table("sleepstudy").rename(columns={"Reaction": "y"})


def _aggression():
    """The first 40 people's answers to 24 questions."""
    data = mixed_fits.table("VerbAgg").query("id <= 40")
    flags = {"y": data.r2 == "Y", "own": data.situ == "self", "do": data["mode"] == "do"}
    return data.assign(**{name: values.astype(float) for name, values in flags.items()})


CASES = {
    "correlated slopes": Case(_sleep, "gaussian", ["Days"], {"Subject": ["Days"]}, 300, 50),
    "crossed logistic": Case(
        _aggression, "binomial", ["Anger", "own"], {"id": [], "item": []}, 2.5, 2
    ),
    "crossed, with three correlated columns": Case(
        _aggression, "binomial", ["own", "do"], {"id": ["own", "do"], "item": []}, 2.5, 2
    ),
}


def effect_name(group, level, column):
    return f"{group}[{level}, {column}]"


def _model(case, data):
    import numpyro
    from numpyro import distributions as dist

    columns = ["Intercept", *case.slopes]
    coefs = numpyro.sample("_coefs", dist.Normal(0, case.coef_scale).expand([len(columns)]))
    reported, eta = dict(zip(columns, coefs, strict=True)), data[columns].to_numpy(float) @ coefs
    for group, slopes in case.groups.items():
        columns, size = ["Intercept", *slopes], 1 + len(slopes)
        levels, codes = np.unique(data[group], return_inverse=True)
        sds = numpyro.sample(f"_sds {group}", dist.HalfNormal(case.sd_scale).expand([size]))
        root = (
            numpyro.sample(f"_root {group}", dist.LKJCholesky(size, LKJ_ETA))
            if slopes
            else np.eye(1)
        )
        white = numpyro.sample(f"_white {group}", dist.Normal().expand([len(levels), size]))
        effects = white @ root.T * sds
        eta += (effects[codes] * data[columns].to_numpy(float)).sum(axis=1)
        for j, name in enumerate(columns):
            reported[f"sd({name}|{group})"] = sds[j]
            reported |= {
                effect_name(group, levels[i], name): effects[i, j] for i in range(SHOWN_LEVELS)
            }
        for i, j in itertools.combinations(range(size), 2):
            reported[f"cor({columns[i]},{columns[j]}|{group})"] = root[i] @ root[j]
    if case.family == "gaussian":
        outcome = dist.Normal(eta, numpyro.sample("sigma", dist.HalfNormal(case.sd_scale)))
    else:
        outcome = dist.Bernoulli(logits=eta)
    numpyro.sample("_y", outcome, obs=data.y.to_numpy())
    for name, value in reported.items():
        numpyro.deterministic(name, value)


def _summarise(draws):
    """Give the quantiles, and the errors of their probabilities, and the mean with its error."""
    quantiles = np.quantile(draws, PROBABILITIES)
    _, errors = moments.mean((draws[..., None] < quantiles).astype(float))
    numbers = {"quantiles": quantiles, "errors": errors, "mean": moments.mean(draws)}
    return {key: [float(f"{x:.5g}") for x in values] for key, values in numbers.items()}


def _run(case):
    import jax
    from numpyro.infer import MCMC, NUTS

    data = case.table().assign(Intercept=1.0)
    kernel = NUTS(lambda: _model(case, data), target_accept_prob=0.98, dense_mass=[("_coefs",)])
    options = {"num_chains": 4, "chain_method": "sequential", "progress_bar": False}
    mcmc = MCMC(kernel, num_warmup=1000, num_samples=10_000, **options)
    mcmc.run(jax.random.key(0))
    assert not mcmc.get_extra_fields()["diverging"].any()
    samples = mcmc.get_samples(group_by_chain=True)
    return {name: _summarise(np.asarray(x)) for name, x in samples.items() if name[0] != "_"}


def main():
    import numpyro

    numpyro.enable_x64()
    parts = []
    for name, case in CASES.items():
        lines = [f"    {json.dumps(key)}: {json.dumps(row)}" for key, row in _run(case).items()]
        parts.append(f"  {json.dumps(name)}: {{\n" + ",\n".join(lines) + "\n  }")
    RESULTS.write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
