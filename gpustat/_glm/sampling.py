"""Setting up and driving the core's sampler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gpustat import _core, _inputs, _progress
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
    tune: int
    draws: int
    target_accept: float
    seed: int

    @classmethod
    def read(
        cls, chains: int, tune: int | None, draws: int, target_accept: float, seed: int | None
    ) -> "Settings":
        """Check the arguments, and fill in the defaults."""
        return cls(
            _inputs.whole_number(chains, "chains", 1, _MOST_CHAINS),
            _DEFAULT_TUNE if tune is None else _inputs.whole_number(tune, "tune", 0),
            _inputs.whole_number(draws, "draws", 1),
            _inputs.number(target_accept, "target_accept", above=0, below=1),
            _inputs.seed(seed),
        )


def _improper(standing: Any, names: Sequence[str]) -> ValueError:
    if aliased := fitting.having(standing, _core.ALIASED, names):
        cause = f"the other columns of X already explain {_inputs.quote(aliased)}"
    else:
        runaways = fitting.having(standing, _core.RUNAWAY, names)
        cause = f"the outcomes are separated by {_inputs.quote(runaways)}"
    return ValueError(
        f"the posterior is improper, or too flat to sample: {cause}, and the prior does not make "
        "up for it. Drop those columns, or use priors nearer to the default"
    )


def _run(sampler: _core.Sampler, settings: Settings, bar: Any) -> None:
    done = 0
    while done < settings.chains * (settings.tune + settings.draws):
        before, (done, divergences) = done, sampler.run(_SLICE_SECONDS)
        is_warming = done < settings.chains * settings.tune
        bar.set_postfix_str("warm-up" if is_warming else f"{divergences} divergent", refresh=False)
        bar.update(done - before)


def sample(model: "Model", prior: beliefs.Choice, settings: Settings, progress: bool) -> Posterior:
    """Run NUTS on a model."""
    if not model.names:
        raise ValueError("the model has no parameters to sample: no columns, and no intercept")
    if row := model._fraction_row():
        raise ValueError(f"the count in row {row} is not whole, so it has no {model.family} chance")
    encoded, descriptions = beliefs.settle(model, prior)
    total = settings.chains * (settings.tune + settings.draws)
    with _progress.bar(total, model._spec, progress) as bar:
        sampler, standing = model._core.start_sampler(
            encoded,
            settings.chains,
            settings.tune,
            settings.draws,
            settings.target_accept,
            settings.seed,
        )
        if sampler is None:
            raise _improper(standing, model.names)
        _run(sampler, settings, bar)
    draws, stats = sampler.results()
    return model._posterior_type(
        model._predictor, model._spec, draws, stats, descriptions, settings.seed, model
    )
