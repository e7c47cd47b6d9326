"""Driving the core's rejection sampler."""

import math
from typing import TYPE_CHECKING

import numpy as np

from gpustat import _progress
from gpustat._car.posterior import CARPosterior

if TYPE_CHECKING:
    from gpustat._car.model import CAR

_MOST_BATCH = 16384


def sample(model: "CAR", draws: int, seed: int, progress: bool) -> CARPosterior:
    """Try candidates in their order until enough are accepted, and then summarise the field."""
    core, batches, tried, accepted = model._core, [], 0, 0
    most = min(core.facts()["batch"], _MOST_BATCH)
    with _progress.bar(draws, model.device.spec, progress) as bar:
        bar.set_postfix_str("bounding")
        envelope = model._envelope
        bar.set_postfix_str("", refresh=False)
        while accepted < draws:
            count = min(most, math.ceil((draws - accepted + 8) * (tried + 1) / (accepted + 1)))
            found, tables = core.try_candidates(envelope, seed, tried, count)
            found = min(found, draws - accepted)
            batches.append([table[:found] for table in tables])
            tried, accepted = tried + count, accepted + found
            bar.update(found)
        log_tau, kept, numbers = map(np.concatenate, zip(*batches, strict=True))
        given = log_tau, kept, seed
        return CARPosterior(
            model,
            log_tau=log_tau,
            kept=kept,
            seed=seed,
            acceptance=draws / (int(numbers[-1]) + 1),
            coef=core.coefficients(given),
            phi=core.summarise(given, False),
            is_level=core.facts()["is_level"],
        )
