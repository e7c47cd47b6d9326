"""Posteriors of mixed models whose draws are made up, so that a test knows all of them."""

import numpy as np

from gpustat._glmm import parameters
from gpustat._glmm.effect_draws import EffectDraws, batch_edges
from gpustat._glmm.posterior import GLMMPosterior


def reduce_draws(all_draws, thin):
    """Give what a run keeps of an array of shape (chains, draws, levels, columns)."""
    mean = all_draws.mean(axis=1)
    batches = np.split(all_draws, batch_edges(all_draws.shape[1])[1:-1], axis=1)
    squares = sum(np.square(batch - mean[:, None]).sum(axis=1) for batch in batches)
    batch_sums = np.stack([batch.sum(axis=1) for batch in batches], axis=1)
    return EffectDraws(mean, squares, batch_sums, np.ascontiguousarray(all_draws[:, ::thin]), thin)


def from_draws(model, draws, effects, thin=1):
    """Make a posterior. `effects` has all the draws of each group, in order."""
    stats = {"diverging": np.zeros(draws.shape[:2]), "energy": draws[..., 0]}
    reduced = [reduce_draws(values, thin) for values in effects]
    return GLMMPosterior._of(model._training, draws, stats, reduced, ["Flat"] * draws.shape[2], 0)


def made_up(model, draws=30, thin=1, chains=2):
    """Return a posterior with independent draws, and all the draws of each group's effects."""
    rng, training = np.random.default_rng(0), model._training
    names, family = parameters.names(training), training._predictor.family
    values = rng.uniform(-0.3, 0.3, (chains, draws, len(names)))
    values[..., [name.startswith("sd(") for name in names]] += 0.5
    values[..., -1] += 2 * family.has_scalar_aux
    first_cut = len(training._predictor.coef_names)
    values[..., first_cut : first_cut + family.cuts] += np.arange(family.cuts) - 1
    effects = {
        group.name: rng.normal(0, 0.3, (chains, draws, len(group.levels), len(group.column_names)))
        for group in training.groups
    }
    return from_draws(model, values, effects.values(), thin), effects


def uneven_table(rows=60):
    """Return crossed groups in no order, under an odd index, with an outcome for each family."""
    import pandas as pd

    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=rows), "t": rng.uniform(0.5, 2, rows)})
    data["g"] = rng.permutation(np.array(list("qqqbbzma"))[np.arange(rows) % 8])
    data["h"] = rng.permutation(np.arange(rows) % 3) * 10**15 - 7
    eta = 0.4 * data.x + 0.5 * (data.g == "b")
    data["n"] = rng.integers(1, 9, rows)
    data["gaussian"] = rng.normal(eta)
    data["gamma"] = rng.gamma(3, np.exp(eta) / 3)
    data["poisson"] = rng.poisson(np.exp(eta) * data.t)
    data["negative_binomial"] = rng.negative_binomial(2, 2 / (2 + np.exp(eta) * data.t))
    data["binomial"] = rng.binomial(data.n, 1 / (1 + np.exp(-eta)))
    data["bernoulli"] = rng.logistic(eta) > 0
    grades = pd.cut(rng.logistic(eta), [-np.inf, -1, 1, np.inf], labels=["low", "mid", "high"])
    data["ordinal"] = data["multinomial"] = grades
    return data.set_axis(rng.permutation(rows) * 2)


# Each family of a mixed model, with the row data that it takes from `uneven_table`.
FAMILIES = {
    "gaussian": {"weights": "t", "offset": "t"},
    "gamma": {"link": "log", "weights": "t"},
    "poisson": {"exposure": "t"},
    "negative_binomial": {"exposure": "t", "offset": "x"},
    "binomial": {"trials": "n"},
    "bernoulli": {},
    "ordinal": {},
}
