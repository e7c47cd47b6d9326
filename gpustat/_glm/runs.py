"""Running one of the core's NUTS samplers to its end, with checkpoints and a progress bar."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from gpustat import _core
from gpustat._glm.types import FloatArray
from gpustat._input.arguments import number, whole_number
from gpustat._io import checkpoints
from gpustat._io.checkpoint_file import Table
from gpustat._report import progress

_DEFAULT_TUNE = 300
_MAX_CHAINS = 4096
_SLICE_SECONDS = 0.1  # the core returns this often, for the progress bar and the checkpoint


@dataclass(frozen=True)
class Settings:
    """The checked arguments of ``sample``. The fields are keys in checkpoints."""

    chains: int
    tune: int | None
    draws: int
    target_accept: float

    @classmethod
    def read(cls, chains: int, tune: int | None, draws: int, target_accept: float) -> Self:
        """Check the arguments."""
        return cls(
            whole_number(chains, "chains", 1, _MAX_CHAINS),
            None if tune is None else whole_number(tune, "tune", 0),
            whole_number(draws, "draws", 1),
            number(target_accept, "target_accept", above=0, below=1),
        )

    @property
    def max_tune(self) -> int:
        """The planned length of the warm-up. It may end sooner only if `tune` is None."""
        return _DEFAULT_TUNE if self.tune is None else self.tune

    @property
    def transitions(self) -> int:
        """The number of transitions in all the chains together, with the warm-up."""
        return self.chains * (self.max_tune + self.draws)

    def core_arguments(self, seed: int) -> dict[str, Any]:
        """Give the keywords with which the core starts a sampler."""
        return {
            "chains": self.chains,
            "tune": self.max_tune,
            "draws": self.draws,
            "target_accept": self.target_accept,
            "seed": seed,
            "may_end_warmup_early": self.tune is None,
        }


class Thinned(NamedTuple):
    """An array in which a sampler records draws 0, `thin`, 2 `thin` and so on of each chain."""

    values: FloatArray  # (chains, ceil(draws / thin), ...)
    thin: int


def open_checkpoint(
    path: str | os.PathLike[str] | None,
    kind: str,
    identity: Callable[[], Mapping[str, Any]],
    settings: Settings,
    seed: int | None,
    migrate: checkpoints.Migration | None = None,
) -> checkpoints.Checkpoint:
    """Open a run's checkpoint. The arguments are as for `checkpoints.Checkpoint`."""
    return checkpoints.Checkpoint(path, kind, identity, asdict(settings), seed, migrate)


def _tables(sampler: _core.Sampler, thinned: Mapping[str, Thinned]) -> dict[str, Table]:
    (draws, stats), recorded = sampler.results(), sampler.recorded()
    return {
        **{name: Table(values, recorded) for name, values in {"draws": draws, **stats}.items()},
        **{name: Table(values, -(-recorded // thin)) for name, (values, thin) in thinned.items()},
    }


def _resume(
    sampler: _core.Sampler, thinned: Mapping[str, Thinned], saved: checkpoints.Progress
) -> None:
    if not sampler.restore(saved.state):
        raise checkpoints.another_model("how its columns are centred and scaled")
    for name, (values, counts) in _tables(sampler, thinned).items():
        filled = [chain[:count] for chain, count in zip(values, counts, strict=True)]
        if [rows.shape for rows in saved.rows[name]] != [rows.shape for rows in filled]:
            raise ValueError(f"its table of {name} does not fit its state")
        for rows in reversed(filled):  # each saved chain is freed once it is copied
            np.copyto(rows, saved.rows[name].pop(), "equiv")


def run(
    sampler: _core.Sampler,
    settings: Settings,
    checkpoint: checkpoints.Checkpoint,
    device_spec: str,
    shows_progress: bool,
    thinned: Mapping[str, Thinned],
) -> None:
    """Put a new sampler in any state that the checkpoint holds, and run it to its end.

    `thinned` names the arrays that the sampler fills besides its draws and their statistics.
    """
    with progress.bar(settings.transitions, device_spec, shows_progress) as bar:
        if checkpoint.progress is not None:
            with checkpoint.reading():
                _resume(sampler, thinned, checkpoint.progress)
            checkpoint.progress = None  # frees the saved state
        done = 0
        while done < settings.transitions:
            done_before = done
            done, divergences = sampler.run(_SLICE_SECONDS)
            is_last = done == settings.transitions
            checkpoint.keep(sampler.snapshot, lambda: _tables(sampler, thinned), is_last)
            is_warming = done < settings.chains * settings.max_tune
            postfix = "warm-up" if is_warming else f"{divergences} divergent"
            bar.set_postfix_str(postfix, refresh=False)
            bar.update(done - done_before)
