"""Opening saved results."""

import os
from typing import Any

from gpustat._car.posterior import CARPosterior
from gpustat._glm import stored
from gpustat._glm.fit import GLMFit
from gpustat._glm.posterior import Posterior
from gpustat._input import arguments
from gpustat._io import checkpoints, files

_KINDS: dict[str, type[GLMFit | Posterior]] = {GLMFit._kind: GLMFit, Posterior._kind: Posterior}


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Any:
    """Open what a result's ``save`` wrote. This runs no code from the file, and needs no GPU.

    Parameters
    ----------
    path
        The file.
    trust
        Accept a formula that calls more than the standard transforms, which ``predict`` will then
        run. Functions and tables of your own that it names must be defined where you call this.

    Returns
    -------
    GLMFit, Posterior or CARPosterior
        A GLM's result has all but what needs the training rows, such as residuals.

    Raises
    ------
    ValueError
        If the file is foreign, damaged, from a newer gpustat, or in need of `trust`.
    """
    trust, name = arguments.flag(trust, "trust"), os.fspath(path)
    scope = arguments.callers_scope()
    with files.explained(f"cannot load {name!r}"):
        kind, content = files.read(path)
        if kind == CARPosterior._kind:
            return CARPosterior._from_content(content)
        if kind in checkpoints.SAMPLERS:
            raise files.RefusedError(
                f"it is a checkpoint; pass it as checkpoint= to {checkpoints.SAMPLERS[kind]}, "
                "which finishes the run and gives the posterior"
            )
        if kind not in _KINDS:
            raise files.RefusedError(f"it holds a {kind!r}; upgrade gpustat")
        predictor = stored.restore(content["predictor"], trust, scope)
        return _KINDS[kind]._from_content(content["result"], predictor, content["device"])
