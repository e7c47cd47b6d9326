"""Setting up and driving the core's sampler."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from gpustat import _arguments, _checkpoints, _core, _names, _progress
from gpustat._glm import beliefs, fitting
from gpustat._glm.posterior import Posterior

if TYPE_CHECKING:
    from gpustat._glm.base import Model

_DEFAULT_TUNE = 300
_MOST_CHAINS = 4096
_SLICE_SECONDS = 0.1


@dataclass(frozen=True)
class Settings:
    """Checked arguments of ``GLM.sample``."""

    chains: int
    tune: int | None
    draws: int
    target_accept: float

    @classmethod
    def read(cls, chains: int, tune: int | None, draws: int, target_accept: float) -> "Settings":
        """Check the arguments."""
        return cls(
            _arguments.whole_number(chains, "chains", 1, _MOST_CHAINS),
            None if tune is None else _arguments.whole_number(tune, "tune", 0),
            _arguments.whole_number(draws, "draws", 1),
            _arguments.number(target_accept, "target_accept", above=0, below=1),
        )

    @property
    def most_tune(self) -> int:
        """The warm-up's length, unless it is the default and ends early."""
        return _DEFAULT_TUNE if self.tune is None else self.tune

    @property
    def transitions(self) -> int:
        """Those of all the chains."""
        return self.chains * (self.most_tune + self.draws)


def _improper(standing: Any, names: Sequence[str]) -> ValueError:
    if aliased := fitting.having(standing, _core.ALIASED, names):
        cause = f"the other columns of X already explain {_names.quote(aliased)}"
    else:
        runaways = fitting.having(standing, _core.RUNAWAY, names)
        cause = f"the outcomes are separated by {_names.quote(runaways)}"
    return ValueError(
        f"the posterior is improper, or too flat to sample: {cause}, and the prior does not make "
        "up for it. Drop those columns, or use priors nearer to the default"
    )


def _identity(model: "Model", prior: beliefs.Choice) -> dict[str, Any]:
    """Give what a checkpoint must agree with."""
    return {
        "family": model.family,
        "link": model.link,
        "parameters": [str(name) for name in model.names],
        "number of rows": model.nobs,
        "dtype": model.dtype.name,
        **{name: sums.near(model.nobs) for name, sums in model._fingerprint().items()},
        "prior": [own and list(own._encode()) for own in beliefs.given(model._predictor, prior)],
    }


def _run(
    sampler: _core.Sampler, settings: Settings, checkpoint: _checkpoints.Checkpoint, bar: Any
) -> None:
    if checkpoint.state is not None:
        with checkpoint.reading():
            if not sampler.restore(checkpoint.state["snapshot"]):
                raise _checkpoints.another_model("how its columns are centred and scaled")
    done = 0
    while done < settings.transitions:
        before, (done, divergences) = done, sampler.run(_SLICE_SECONDS)
        checkpoint.keep(lambda: {"snapshot": sampler.snapshot()}, done == settings.transitions)
        is_warming = done < settings.chains * settings.most_tune
        bar.set_postfix_str("warm-up" if is_warming else f"{divergences} divergent", refresh=False)
        bar.update(done - before)


def sample(
    model: "Model",
    prior: beliefs.Choice,
    settings: Settings,
    seed: int | None,
    progress: bool,
    path: str | os.PathLike[str] | None,
) -> Posterior:
    """Run NUTS on a model."""
    if not model.names:
        raise ValueError("the model has no parameters to sample: no columns, and no intercept")
    if row := model._fraction_row():
        raise ValueError(f"the count in row {row} is not whole, so it has no {model.family} chance")
    encoded, descriptions = beliefs.settle(model, prior)
    checkpoint = _checkpoints.Checkpoint(
        path, "glm_checkpoint", lambda: _identity(model, prior), asdict(settings), seed
    )
    with _progress.bar(settings.transitions, model._spec, progress) as bar:
        sampler, standing = model._core.start_sampler(
            encoded,
            settings.chains,
            settings.most_tune,
            settings.draws,
            settings.target_accept,
            checkpoint.seed,
            settings.tune is None,
        )
        if sampler is None:
            raise _improper(standing, model.names)
        _run(sampler, settings, checkpoint, bar)
    draws, stats = sampler.results()
    return model._posterior_type(
        model._predictor, model._spec, draws, stats, descriptions, checkpoint.seed, model
    )
