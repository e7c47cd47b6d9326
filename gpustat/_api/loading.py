"""Opening saved results."""

import os
from typing import Any

from gpustat._car.model import CAR
from gpustat._car.posterior import CARPosterior
from gpustat._glm import stored
from gpustat._glm.absorbed.fit import AbsorbedFit
from gpustat._glm.fit import GLMFit
from gpustat._glm.path.result import GLMPath
from gpustat._glm.posterior import Posterior
from gpustat._glmm.fit import GLMMFit
from gpustat._glmm.posterior import GLMMPosterior
from gpustat._input import arguments
from gpustat._io import checkpoints, files

_KINDS: dict[str, type[GLMFit | GLMPath | Posterior]] = {
    GLMFit._kind: GLMFit,
    GLMPath._kind: GLMPath,
    Posterior._kind: Posterior,
}
# These hold more of a formula than the predictor does, so restoring them needs `trust` too.
_KINDS_WITH_GROUPS: dict[str, type[AbsorbedFit | GLMMFit | GLMMPosterior]] = {
    AbsorbedFit._kind: AbsorbedFit,
    GLMMFit._kind: GLMMFit,
    GLMMPosterior._kind: GLMMPosterior,
}


# The result is Any because the file decides its class: a union would make every caller narrow it.
def load(path: str | os.PathLike[str], *, trust: bool = False) -> Any:
    """Open a fit, a path or a posterior that was written by its ``save`` method.

    Loading runs no code from the file, and needs no GPU.

    Parameters
    ----------
    path : str or os.PathLike
        The file.
    trust : bool, default False
        Whether to accept a formula that calls more than the standard transforms. ``predict`` will
        run those calls, so trust only a file whose source you know. Any functions and tables of
        your own that the formula names must be defined where you call `load`.

    Returns
    -------
    GLMFit, GLMPath, GLMMFit, Posterior, GLMMPosterior or CARPosterior
        The result that was saved. A GLM's file holds no training rows, so a loaded result can
        predict for new rows, but has no residuals or fitted values.

    Raises
    ------
    ValueError
        If gpustat did not write the file, or it is damaged, comes from a newer gpustat, or needs
        `trust`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> fit = gs.GLM.from_formula("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}).fit()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(pathlib.Path(folder, "fit.gpustat"))
    ...     loaded = gs.load(pathlib.Path(folder, "fit.gpustat"))
    >>> loaded.predict({"x": [4]}).round(2).tolist()
    [9.5]
    """
    trust, name = arguments.flag(trust, "trust"), os.fspath(path)
    scope = arguments.callers_scope()
    with files.explaining_errors(f"cannot load {name!r}"):
        kind, content = checkpoints.read_result(path)
        if kind == CARPosterior._kind:
            return CARPosterior._from_content(content, CAR._from_data)
        if kind not in (*_KINDS, *_KINDS_WITH_GROUPS):
            raise files.RefusedError(f"it holds a {kind!r}; upgrade gpustat")
        predictor = stored.restore(content["predictor"], trust, scope)
        if kind in _KINDS_WITH_GROUPS:
            return _KINDS_WITH_GROUPS[kind]._restore(content, predictor, trust, scope)
        return _KINDS[kind]._from_content(content["result"], predictor, content["device"])
