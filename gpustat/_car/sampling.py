"""Driving the core's rejection sampler."""

import hashlib
import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _checkpoints, _progress
from gpustat._car.posterior import CARPosterior

if TYPE_CHECKING:
    from gpustat._car.model import CAR

_MOST_BATCH = 16384


@dataclass
class _Run:
    """Candidates are tried in their order. A batch has the accepted ones' three tables."""

    model: "CAR"
    envelope: NDArray[np.float64]
    tried: int = 0
    accepted: int = 0
    batches: list[list[NDArray[Any]]] = field(default_factory=list)

    def advance(self, draws: int, seed: int, most: int) -> int:
        """Try another batch, and give the number of new draws."""
        wanted = draws - self.accepted
        count = min(most, math.ceil((wanted + 8) * (self.tried + 1) / (self.accepted + 1)))
        found, tables = self.model._core.try_candidates(self.envelope, seed, self.tried, count)
        found = min(found, wanted)
        self.batches.append([table[:found] for table in tables])
        self.tried, self.accepted = self.tried + count, self.accepted + found
        return found

    def tables(self) -> list[NDArray[Any]]:
        """Give the draws' log precisions, their coefficients, and their candidates' numbers."""
        return [np.concatenate(parts) for parts in zip(*self.batches, strict=True)]

    def state(self) -> dict[str, Any]:
        """Give what `_resume` takes."""
        return {
            "spectra": self.model._spectra(),
            "envelope": self.envelope,
            "tried": self.tried,
            "tables": self.tables(),
        }


def _digest(*arrays: NDArray[Any] | None) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(np.ascontiguousarray(array).reshape(-1).data)
    return digest.hexdigest()


def _identity(model: "CAR") -> dict[str, Any]:
    data = model._data
    return {
        "structures": [str(each) for each in data.structures],
        "links or matrices": [_digest(each.entries, each.ends) for each in data.factors],
        "y": _digest(np.isnan(data.y), np.nan_to_num(data.y)),
        "X": _digest(np.nan_to_num(data.x)),
        "prior": _checkpoints.Near(model._prior, 1e-9 * model._prior),
    }


def _resume(model: "CAR", state: dict[str, Any]) -> _Run:
    model, tables = model._with_spectra(state["spectra"]), state["tables"]
    return _Run(model, state["envelope"], state["tried"], len(tables[0]), [tables])


def sample(
    model: "CAR", draws: int, seed: int | None, progress: bool, path: str | os.PathLike[str] | None
) -> CARPosterior:
    """Try candidates until enough are accepted, and then summarise the field."""
    checkpoint = _checkpoints.Checkpoint(
        path, "car_checkpoint", lambda: _identity(model), {"draws": draws}, seed
    )
    with _progress.bar(draws, model.device.spec, progress) as bar:
        if checkpoint.state is None:
            bar.set_postfix_str("bounding")
            run = _Run(model, model._envelope)
            bar.set_postfix_str("", refresh=False)
        else:
            with checkpoint.reading():
                run = _resume(model, checkpoint.state)
            bar.update(run.accepted)
        core = run.model._core
        facts = core.facts()
        while run.accepted < draws:
            bar.update(run.advance(draws, checkpoint.seed, min(facts["batch"], _MOST_BATCH)))
            checkpoint.keep(run.state, run.accepted == draws)
        log_tau, kept, numbers = run.tables()
        given = log_tau, kept, checkpoint.seed
        return CARPosterior(
            run.model,
            log_tau=log_tau,
            kept=kept,
            seed=checkpoint.seed,
            acceptance=draws / (int(numbers[-1]) + 1),
            coef=core.coefficients(given),
            phi=core.summarise(given, False),
            is_level=facts["is_level"],
        )
