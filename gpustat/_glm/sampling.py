"""Setting up the core's NUTS sampler for a GLM, and describing the model to a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote
from gpustat._base.warnings import ConvergenceWarning, warn
from gpustat._glm import precision, priors, runs, sizes
from gpustat._glm.estimation import names_where
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.packed import PackedModel
from gpustat._glm.priors import PriorArgument
from gpustat._glm.runs import Settings
from gpustat._glm.types import FloatArray
from gpustat._io import checkpoints, flat_snapshot

if TYPE_CHECKING:
    from gpustat._core import EncodedGLMPriors, GLMCore

# The key under which a checkpoint has the version of the default priors. A run that began under
# format version 1 lacks it.
_PRIORS_VERSION_KEY = "default priors"


class Run(NamedTuple):
    """The output of a finished run."""

    device_spec: str
    draws: FloatArray
    stats: dict[str, FloatArray]
    priors: priors.Resolved
    seed: int


@dataclass(frozen=True)
class _Target:
    """The packed rows that a run samples from: the model's, unless it resumes an old checkpoint."""

    core: GLMCore
    dtype: np.dtype[Any]
    fingerprint: Callable[[], Fingerprint]
    is_version_1: bool = False


def _version_1_target(model: PackedModel, saved_dtype: str) -> _Target:
    """Return the rows as format version 1 packed them, so that its run ends as it began.

    In that version the default dtype was that of X, factors were stored as dummies, rows of zero
    weight took part in standardising the columns, and a default prior was scaled to the standard
    deviation even of a binary column.
    """
    dtype = _core.storable_dtype(saved_dtype) if model.has_default_dtype else model.dtype
    facts = model.core.facts()
    if dtype == model.dtype and facts["active_rows"] == model.nobs and not facts["has_terms"]:
        return _Target(model.core, dtype, model.fingerprint, is_version_1=True)
    core, fingerprint = model.repack_as_version_1(dtype)
    return _Target(core, dtype, lambda: fingerprint, is_version_1=True)


def improper_error(status: NDArray[np.int32], names: Sequence[str]) -> ValueError:
    """Make the error for a sampler that the core would not start."""
    if aliased := names_where(status == _core.COEF_ALIASED, names):
        cause = f"the other columns of X already explain {quote(aliased)}"
    else:
        separated = names_where(status == _core.COEF_SEPARATED, names)
        cause = f"the outcomes are separated by {quote(separated)}"
    return ValueError(
        f"the posterior is improper, or too flat to sample: {cause}, and the prior does not make "
        "up for it. Drop those columns, or use priors nearer to the default"
    )


def _start_sampler(
    model: PackedModel, target: _Target, encoded: EncodedGLMPriors, arguments: Mapping[str, Any]
) -> tuple[_core.Sampler, str]:
    """Return a sampler, and the spec of the device that it runs on.

    A device without float64 gets the run only if single precision resolves the posterior.
    """
    device_spec = model.device_spec
    if target.dtype == np.float64 and model.single_core:
        with suppress(ValueError):  # the attempt in double, below, succeeds or reports why not
            sampler, _, rounding = model.single_core.start_sampler(encoded, **arguments)
            if sampler and rounding <= precision.MAX_DEFAULT_ROUNDING and not target.is_version_1:
                return sampler, device_spec
        device_spec = "cpu"
    sampler, status, rounding = target.core.start_sampler(encoded, **arguments)
    if sampler is None:
        raise improper_error(status, model.predictor.names)
    if text := precision.rounding_warning(target.dtype, rounding, "posterior"):
        warn(text, ConvergenceWarning)
    return sampler, device_spec


def _describe_rows(model: PackedModel, target: _Target) -> dict[str, Any]:
    predictor = model.predictor
    return {
        "family": predictor.family.name,
        "link": predictor.family.link,
        "parameters": [str(name) for name in predictor.names],
        "number of rows": model.nobs,
        "dtype": target.dtype.name,
        **{name: sums.with_tolerance(model.nobs) for name, sums in target.fingerprint().items()},
    }


def identity(model: PackedModel) -> dict[str, Any]:
    """Describe a model's family and rows. A checkpoint resumes only if its description agrees."""
    return _describe_rows(model, _Target(model.core, model.dtype, model.fingerprint))


def _identity(model: PackedModel, prior: PriorArgument, target: _Target) -> dict[str, Any]:
    """Add the prior to the description of the target's rows."""
    return {
        **_describe_rows(model, target),
        "prior": priors.identity(model.predictor, prior),
        **({} if target.is_version_1 else {_PRIORS_VERSION_KEY: 2}),
    }


def _split_flat_state(checkpoint: checkpoints.Checkpoint, settings: Settings, size: int) -> None:
    """Convert the state of a file that version 1 wrote, which is one flat array."""
    if checkpoint.progress is not None and "snapshot" in checkpoint.progress.state:
        numbers = checkpoint.progress.state["snapshot"]
        with checkpoint.reading():
            checkpoint.progress = flat_snapshot.split(
                numbers, size, settings.chains, settings.max_tune, settings.draws
            )


def require_whole_counts(model: PackedModel) -> None:
    """Refuse a model that has no likelihood, because some count is a fraction."""
    if model.fractional_row:
        raise ValueError(
            f"the count in row {model.fractional_row} is not whole, so it has no "
            f"{model.predictor.family.name} probability"
        )


def sample(
    model: PackedModel,
    prior: PriorArgument,
    settings: Settings,
    seed: int | None,
    shows_progress: bool,
    checkpoint_path: str | os.PathLike[str] | None,
) -> Run:
    """Run NUTS on a model, or finish the run in a checkpoint."""
    if not model.predictor.names:
        raise ValueError("the model has no parameters to sample: no columns, and no intercept")
    require_whole_counts(model)
    target = _Target(model.core, model.dtype, model.fingerprint)

    def migrate(current: Mapping[str, Any], saved: Mapping[str, Any]) -> Mapping[str, Any]:
        """Switch to version 1's target if the `saved` identity is of that version."""
        nonlocal target
        if _PRIORS_VERSION_KEY in saved:
            return current
        target = _version_1_target(model, saved["dtype"])
        return _identity(model, prior, target)

    checkpoint = runs.open_checkpoint(
        checkpoint_path,
        "glm_checkpoint",
        lambda: _identity(model, prior, target),
        settings,
        seed,
        migrate,
    )
    resolved = priors.resolve(model.predictor, target.core, prior, target.is_version_1)
    sizes.check_matrices(model.predictor, "sample", resolved.matrix_count)
    arguments = {
        **settings.core_arguments(checkpoint.seed),
        "needs_trees": target.is_version_1,
    }
    sampler, device_spec = _start_sampler(model, target, resolved.encoded, arguments)
    _split_flat_state(checkpoint, settings, len(model.predictor.names))
    runs.run(sampler, settings, checkpoint, device_spec, shows_progress, {})
    return Run(device_spec, *sampler.results(), resolved, checkpoint.seed)
