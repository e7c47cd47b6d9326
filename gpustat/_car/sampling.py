"""Driving the core's rejection sampler."""

import hashlib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.warnings import warn
from gpustat._car.posterior import CARPosterior
from gpustat._io import checkpoints, files
from gpustat._report import progress as _progress

if TYPE_CHECKING:
    from gpustat._car.model import CAR

_MAX_BATCH = 16384
_MAX_TRIES = 1000  # for each draw; a sound envelope takes about two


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

    def check_pace(self) -> None:
        """Refuse a checkpoint's run that would never end."""
        if not self.accepted <= self.tried <= _MAX_TRIES * (self.accepted + 100):
            raise files.RefusedError("it is damaged, since its envelope gives almost no draws")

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
        "prior": _near(model._prior),
        "order of results": "y's",
    }


def _near(prior: NDArray[np.float64]) -> checkpoints.Near:
    return checkpoints.Near(prior, 1e-9 * prior)


def _is_version_1(saved: Mapping[str, Any]) -> bool:
    return "order of results" not in saved


def _migrate(model: "CAR", own: Mapping[str, Any], saved: Mapping[str, Any]) -> Mapping[str, Any]:
    """Describe the model as the file's version would. Version 1 had another default prior."""
    if not _is_version_1(saved):
        return own
    old = {name: value for name, value in own.items() if name != "order of results"}
    if model._given_prior is None:
        scale = model._core.facts()["prior_scale"]
        old["prior"] = _near(np.array([np.full_like(scale, 0.5), 0.05 * scale]))
    return old


def _as_in_version_1(model: "CAR", prior: NDArray[np.float64]) -> "CAR":
    """Give the model with the run's own prior, and with its results in the order of the cells."""
    layout = model._data.layout
    if any(order is not None for order in layout.order):
        warn(
            "the checkpoint is from a release whose results followed the graph's order, and not "
            "y's rows, and so do this run's; phi_mean's labels give that order",
            UserWarning,
        )
    data = replace(model._data, layout=replace(layout, order=()))
    return model._restored(data, prior, model._spec)


def _resume(model: "CAR", state: dict[str, Any]) -> _Run:
    model, tables = model._with_spectra(state["spectra"]), state["tables"]
    return _Run(model, state["envelope"], state["tried"], len(tables[0]), [tables])


def sample(
    model: "CAR", draws: int, seed: int | None, progress: bool, path: str | os.PathLike[str] | None
) -> CARPosterior:
    """Try candidates until enough are accepted, and then summarise the field."""
    checkpoint = checkpoints.Checkpoint(
        path,
        "car_checkpoint",
        lambda: _identity(model),
        {"draws": draws},
        seed,
        partial(_migrate, model),
    )
    if (saved := checkpoint.saved_model) is not None and _is_version_1(saved):
        model = _as_in_version_1(model, saved["prior"])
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
            if checkpoint.state is not None:
                with checkpoint.reading():
                    run.check_pace()
            bar.update(run.advance(draws, checkpoint.seed, min(facts["batch"], _MAX_BATCH)))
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
