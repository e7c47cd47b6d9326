"""Presenting the draws of one group's effects: as a table, for plots, and for ArviZ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gpustat._base.names import free_name
from gpustat._glm.base_posterior import Variable
from gpustat._glm.types import FloatArray
from gpustat._glmm import plots
from gpustat._glmm.effect_diagnostics import Diagnostics, Limits
from gpustat._glmm.effect_draws import EffectDraws
from gpustat._glmm.groups import Group, level_labels
from gpustat._report import inference_data

if TYPE_CHECKING:
    import pandas as pd

_MIN_QUANTILE_DRAWS = 200  # which leaves five beyond each end of a 95% interval
_MAX_TEMPORARY_ELEMENTS = 1 << 21


def _quantiles(effects: EffectDraws, probabilities: Sequence[float]) -> FloatArray | None:
    """Give an array of levels by columns for each probability, unless too few draws were kept."""
    chains, kept, levels, columns = effects.kept.shape
    if effects.thin > 1 and chains * kept < _MIN_QUANTILE_DRAWS:
        return None
    step = max(_MAX_TEMPORARY_ELEMENTS // (chains * kept * columns), 1)
    chunks = (effects.kept[:, :, start : start + step] for start in range(0, levels, step))
    return np.concatenate([np.quantile(chunk, probabilities, (0, 1)) for chunk in chunks], axis=1)


def summarise(group: Group, effects: EffectDraws, draws: int, limits: Limits) -> pd.DataFrame:
    """Give a row for each effect, from chains of so many `draws`."""
    import pandas as pd

    sd, diagnostics = effects.pooled_sd(draws), Diagnostics.of(effects, draws)
    quantiles = _quantiles(effects, [0.025, 0.5, 0.975])
    low, median, high = np.full((3, *sd.shape), np.nan) if quantiles is None else quantiles
    columns = {
        "mean": effects.pooled_mean(),
        "sd": sd,
        "2.5%": low,
        "50%": median,
        "97.5%": high,
        "mcse_mean": sd / np.sqrt(diagnostics.ess),
        "ess": diagnostics.ess,
        "r_hat": diagnostics.r_hat,
        "unreliable": diagnostics.fails(limits),
    }
    axes = [level_labels(group.levels, group.name), pd.Index(group.column_names)]
    index = pd.MultiIndex.from_product(axes, names=[group.name, free_name("term", [group.name])])
    return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index)


def caterpillars(group: Group, effects: EffectDraws, draws: int) -> list[plots.Effects]:
    """Give the means and the 95% intervals of each column."""
    mean = effects.pooled_mean()
    if (bounds := _quantiles(effects, [0.025, 0.975])) is not None:
        return plots.group_effects(group, mean, bounds)
    bounds = plots.normal_bounds(mean, effects.pooled_sd(draws))
    return plots.group_effects(group, mean, bounds, "1.96 sds on each side")


def variable(group: Group, effects: EffectDraws, thin: int) -> Variable:
    """Give ArviZ the kept draws among 0, thin, 2 thin and so on."""
    levels = inference_data.coordinate(level_labels(group.levels, group.name))
    dims = {group.name: levels, f"{group.name}_term": np.array(group.column_names, object)}
    return Variable(f"r_{group.name}", effects.kept[:, :: -(-thin // effects.thin)], dims)
