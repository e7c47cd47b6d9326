"""Setting up and driving the core's sampler."""

import importlib
import sys
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from gpustat import _core, _fit, _inputs
from gpustat._core import Device
from gpustat._posterior import Posterior
from gpustat.priors import Normal, Prior

PriorChoice = Prior | Mapping[str, Prior] | None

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


def _given_priors(prior: PriorChoice, names: Sequence[str], intercept: bool) -> list[Prior | None]:
    if prior is None or isinstance(prior, Prior):
        return [prior] * len(names)
    if not isinstance(prior, Mapping):
        raise TypeError(
            f"prior must be a distribution such as gpustat.priors.Normal(0, 1), or a dict of "
            f"them, not {prior!r}"
        )
    if unknown := sorted(set(prior) - {*names, "coef"}, key=str):
        raise ValueError(
            f"prior names {_inputs.quote(unknown)}, but its keys must be 'coef' or parameters: "
            f"{_inputs.quote(names)}"
        )
    if "coef" in prior and "coef" in names:
        raise ValueError("the prior key 'coef' means all other columns; rename the column 'coef'")
    for key, value in prior.items():
        if not isinstance(value, Prior):
            raise TypeError(f"prior[{key!r}] must come from gpustat.priors, not {value!r}")
    others = [None] * intercept + [prior.get("coef")] * (len(names) - intercept)
    return [prior.get(name, other) for name, other in zip(names, others, strict=True)]


def _improper(standing: Any, names: Sequence[str]) -> ValueError:
    if aliased := _fit.having(standing, _core.ALIASED, names):
        cause = f"the other columns of X already explain {_inputs.quote(aliased)}"
    else:
        runaways = _fit.having(standing, _core.RUNAWAY, names)
        cause = f"the outcomes are separated by {_inputs.quote(runaways)}"
    return ValueError(
        f"the posterior is improper, or too flat to sample: {cause}, and the prior does not make "
        "up for it. Drop those columns, or use priors nearer to the default"
    )


def _progress_bar(total: int, device: Device, shown: bool) -> Any:
    # On another thread, where Ctrl-C cannot leave a package half imported and later calls broken.
    with warnings.catch_warnings(), ThreadPoolExecutor(1) as importer:
        warnings.filterwarnings("ignore", "IProgress not found")  # that notebook gets a text bar
        tqdm = importer.submit(importlib.import_module, "tqdm.auto").result().tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        desc=f"Sampling on {device.spec}",
        unit=" draws",
        mininterval=0.1 if is_watched else 30,  # a log file needs few lines
        maxinterval=30,
        miniters=0,
        disable=not shown or sys.stderr is None,
    )


def _run(sampler: _core.Sampler, settings: Settings, bar: Any) -> None:
    done = 0
    while done < settings.chains * (settings.tune + settings.draws):
        before, (done, divergences) = done, sampler.run(_SLICE_SECONDS)
        is_warming = done < settings.chains * settings.tune
        bar.set_postfix_str("warm-up" if is_warming else f"{divergences} divergent", refresh=False)
        bar.update(done - before)


def sample(
    core: _core.GLMCore,
    names: Sequence[str],
    intercept: bool,
    device: Device,
    prior: PriorChoice,
    settings: Settings,
    progress: bool,
) -> Posterior:
    """Run NUTS on a model."""
    if not names:
        raise ValueError("the model has no parameters to sample: no columns, and no intercept")
    given = _given_priors(prior, names, intercept)
    defaults, level = core.default_priors()
    priors = [own or Normal(*default) for own, default in zip(given, defaults, strict=True)]
    descriptions = [str(each) for each in priors]
    level_at_means = level < len(names) and given[level] is None
    if level_at_means and len(names) > 1:
        descriptions[level] += " at mean X"

    total = settings.chains * (settings.tune + settings.draws)
    with _progress_bar(total, device, progress) as bar:
        sampler, standing = core.start_sampler(
            tuple(each._encode() for each in priors),
            level_at_means,
            settings.chains,
            settings.tune,
            settings.draws,
            settings.target_accept,
            settings.seed,
        )
        if sampler is None:
            raise _improper(standing, names)
        _run(sampler, settings, bar)
    return Posterior(*sampler.results(), names, descriptions, settings.seed, device)
