"""Setting up and driving the core's sampler."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat import _core
from gpustat._base.names import quote
from gpustat._base.warnings import ConvergenceWarning, warn
from gpustat._glm import estimation, precision, priors
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.posterior import Posterior
from gpustat._input.arguments import number, whole_number
from gpustat._io import checkpoints, flat_snapshot
from gpustat._report import progress as _progress

if TYPE_CHECKING:
    from gpustat._glm.base import Model

_DEFAULT_TUNE = 300
_MAX_CHAINS = 4096
_SLICE_SECONDS = 0.1

# A checkpoint has this entry unless its run began under format version 1.
_DEFAULTS = "default priors"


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
            whole_number(chains, "chains", 1, _MAX_CHAINS),
            None if tune is None else whole_number(tune, "tune", 0),
            whole_number(draws, "draws", 1),
            number(target_accept, "target_accept", above=0, below=1),
        )

    @property
    def max_tune(self) -> int:
        """The warm-up's length, unless it is the default and ends early."""
        return _DEFAULT_TUNE if self.tune is None else self.tune

    @property
    def transitions(self) -> int:
        """Those of all the chains."""
        return self.chains * (self.max_tune + self.draws)


def _improper(standing: Any, names: Sequence[str]) -> ValueError:
    if aliased := estimation.having(standing, _core.COEF_ALIASED, names):
        cause = f"the other columns of X already explain {quote(aliased)}"
    else:
        runaways = estimation.having(standing, _core.COEF_SEPARATED, names)
        cause = f"the outcomes are separated by {quote(runaways)}"
    return ValueError(
        f"the posterior is improper, or too flat to sample: {cause}, and the prior does not make "
        "up for it. Drop those columns, or use priors nearer to the default"
    )


@dataclass(frozen=True)
class _Target:
    """The packed rows that a run samples from."""

    core: "_core.GLMCore"
    dtype: np.dtype[Any]
    fingerprint: Callable[[], Fingerprint]
    is_version_1: bool = False


def _version_1_target(model: "Model", saved_dtype: str) -> _Target:
    """Give the rows as format version 1 packed them, to finish a run as it began.

    There the default dtype was X's own, rows of weight 0 counted in the columns' scaling, and the
    default prior scaled every column by its standard deviation.
    """
    dtype = _core.storable_dtype(saved_dtype) if model._has_default_dtype else model.dtype
    if dtype == model.dtype and model._core.facts()["counted_rows"] == model.nobs:
        return _Target(model._core, dtype, model._fingerprint, is_version_1=True)
    core, sums = model._as_version_1(dtype)
    return _Target(core, dtype, lambda: sums, is_version_1=True)


def _start(
    model: "Model", target: _Target, arguments: tuple[Any, ...]
) -> tuple[_core.Sampler, str]:
    """Give a sampler, and the spec of its device.

    A device without float64 gets the run only if single precision resolves the posterior.
    """
    spec = model._spec
    if target.dtype == np.float64 and (single := model._single_core):
        with suppress(ValueError):  # the host finds a start, or says why there is none
            sampler, _, rounding = single.start_sampler(*arguments)
            if sampler and rounding <= precision.MAX_DEFAULT_ROUNDING and not target.is_version_1:
                return sampler, spec
        spec = "cpu"
    sampler, standing, rounding = target.core.start_sampler(*arguments)
    if sampler is None:
        raise _improper(standing, model.names)
    if text := precision.complaint(target.dtype, rounding, "posterior"):
        warn(text, ConvergenceWarning)
    return sampler, spec


def _identity(model: "Model", prior: priors.Choice, target: _Target) -> dict[str, Any]:
    """Give what a checkpoint must agree with."""
    return {
        "family": model.family,
        "link": model.link,
        "parameters": [str(name) for name in model.names],
        "number of rows": model.nobs,
        "dtype": target.dtype.name,
        **{name: sums.near(model.nobs) for name, sums in target.fingerprint().items()},
        "prior": [own and list(own._encode()) for own in priors.given(model._predictor, prior)],
        **({} if target.is_version_1 else {_DEFAULTS: 2}),
    }


def _run(
    sampler: _core.Sampler, settings: Settings, checkpoint: checkpoints.Checkpoint, bar: Any
) -> None:
    if checkpoint.state is not None:
        with checkpoint.reading():
            sections = checkpoint.state
            if "snapshot" in sections:
                size = sampler.results()[0].shape[2]
                sections = flat_snapshot.split(
                    sections["snapshot"], size, settings.chains, settings.max_tune, settings.draws
                )
            if not sampler.restore(sections):
                raise checkpoints.another_model("how its columns are centred and scaled")
    done = 0
    while done < settings.transitions:
        before, (done, divergences) = done, sampler.run(_SLICE_SECONDS)
        checkpoint.keep(sampler.snapshot, done == settings.transitions)
        is_warming = done < settings.chains * settings.max_tune
        bar.set_postfix_str("warm-up" if is_warming else f"{divergences} divergent", refresh=False)
        bar.update(done - before)


def sample(
    model: "Model",
    prior: priors.Choice,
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
    target = _Target(model._core, model.dtype, model._fingerprint)

    def migrate(identity: Mapping[str, Any], saved: Mapping[str, Any]) -> Mapping[str, Any]:
        nonlocal target
        if _DEFAULTS in saved:
            return identity
        target = _version_1_target(model, saved["dtype"])
        return _identity(model, prior, target)

    checkpoint = checkpoints.Checkpoint(
        path,
        "glm_checkpoint",
        lambda: _identity(model, prior, target),
        asdict(settings),
        seed,
        migrate,
    )
    encoded, descriptions = priors.settle(
        model, prior, target.core.default_priors(target.is_version_1)
    )
    arguments = (
        encoded,
        settings.chains,
        settings.max_tune,
        settings.draws,
        settings.target_accept,
        checkpoint.seed,
        settings.tune is None,
    )
    sampler, spec = _start(model, target, arguments)
    with _progress.bar(settings.transitions, spec, progress) as bar:
        _run(sampler, settings, checkpoint, bar)
    draws, stats = sampler.results()
    return model._posterior_type(
        model._predictor, spec, draws, stats, descriptions, checkpoint.seed, model
    )
