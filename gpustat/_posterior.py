"""Posterior draws and their diagnostics."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core, _inputs
from gpustat._core import Device
from gpustat._warnings import ConvergenceWarning

if TYPE_CHECKING:
    import pandas as pd

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
_MOST_R_HAT = 1.01
_LEAST_ESS = 400

_STAT_TYPES = {"diverging": np.bool_, "n_steps": np.int64, "tree_depth": np.int64}


class Posterior:
    """Draws from a posterior, from ``GLM.sample``.

    Attributes
    ----------
    draws : ndarray
        Of shape (chains, draws, parameters), on the natural scale, without the warm-up.
    names : list of str
        The parameters' names.
    stats : dict of ndarray
        For each draw, under ArviZ's names: ``diverging``, ``energy``, ``lp``, ``acceptance_rate``,
        ``step_size``, ``tree_depth`` and ``n_steps``.
    seed : int
        The seed that repeats this run on the same device.
    device : Device
        Where the sampler ran.
    """

    def __init__(
        self,
        draws: NDArray[np.float64],
        stats: dict[str, NDArray[np.float64]],
        names: Sequence[str],
        priors: Sequence[str],
        seed: int,
        device: Device,
    ) -> None:
        self.draws = draws
        self.stats: dict[str, NDArray[Any]] = {
            name: values.astype(_STAT_TYPES.get(name, np.float64)) for name, values in stats.items()
        }
        self.names = list(names)
        self.seed = seed
        self.device = device
        self._priors = list(priors)
        self._diagnostics = _core.diagnose(draws)

    def summary(self) -> "pd.DataFrame":
        """Tabulate each parameter: moments, quantiles, diagnostics and prior.

        R-hat and the effective sample sizes are the rank-normalised ones that ArviZ gives.
        """
        import pandas as pd

        found = dict(self._diagnostics)
        flat = self.draws.reshape(-1, len(self.names))
        low, median, high = np.quantile(flat, [0.025, 0.5, 0.975], axis=0)
        columns = {
            "mean": flat.mean(axis=0),
            "sd": found.pop("sd"),
            "2.5%": low,
            "50%": median,
            "97.5%": high,
            **found,
            "prior": self._priors,
        }
        return pd.DataFrame(columns, index=self.names)

    def __repr__(self) -> str:
        chains, draws, size = self.draws.shape
        return (
            f"<Posterior of {size} parameters: {chains} chains of {draws} draws, "
            f"on {self.device.spec}>"
        )


def _problems(posterior: Posterior) -> list[str]:
    problems = []
    if divergent := int(posterior.stats["diverging"].sum()):
        problems.append(
            f"{divergent} of {posterior.stats['diverging'].size} transitions diverged, which may "
            "bias the draws; raise target_accept, or use tighter priors"
        )
    names, found = np.array(posterior.names, dtype=object), posterior._diagnostics
    if (unmixed := found["r_hat"] > _MOST_R_HAT).any():
        problems.append(
            f"R-hat is above {_MOST_R_HAT} for {_inputs.quote(names[unmixed])} (as high as "
            f"{np.nanmax(found['r_hat']):.3f}), so the chains disagree; raise tune and draws"
        )
    ess = np.nan_to_num(np.minimum(found["ess_bulk"], found["ess_tail"]))
    if (scarce := ess < _LEAST_ESS).any():
        problems.append(
            f"the effective sample size (ESS) is below {_LEAST_ESS} for "
            f"{_inputs.quote(names[scarce])} (as low as {ess.min():.0f}); raise draws"
        )
    return problems


def warn_about(posterior: Posterior) -> None:
    """Warn the caller of ``GLM.sample`` of each reason to distrust the draws."""
    for problem in _problems(posterior):
        warnings.warn(problem, ConvergenceWarning, stacklevel=3)
