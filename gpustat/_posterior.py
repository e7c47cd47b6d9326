"""Posterior draws and their diagnostics."""

import contextlib
import importlib
import threading
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _inputs
from gpustat._core import Device
from gpustat._warnings import ConvergenceWarning

if TYPE_CHECKING:
    import pandas as pd

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
_MOST_R_HAT = 1.01
_LEAST_ESS = 400

_LEAST_DRAWS = 4  # for any diagnostic
_STAT_TYPES = {"diverging": np.bool_, "n_steps": np.int64, "tree_depth": np.int64}


@contextlib.contextmanager
def loading_diagnostics() -> Iterator[None]:
    """Import arviz-stats during the block, since that can take longer than sampling does."""

    def load() -> None:
        with contextlib.suppress(ImportError):  # raised again where the module is used
            importlib.import_module("arviz_stats.base")

    loader = threading.Thread(target=load, name="gpustat-import")
    loader.start()
    yield
    loader.join()  # not after an exception: Ctrl-C should not wait for it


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

    def _standardised(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Give each parameter's draws with a range of 1, and that range.

        arviz-stats takes a range under 1e-15 for a constant, and squares may overflow.
        """
        extent = np.ptp(self.draws, axis=(0, 1))
        extent[extent == 0] = 1
        return np.moveaxis((self.draws - self.draws[0, 0]) / extent, -1, 0), extent

    def _diagnose(self, function: str, values: NDArray[np.float64], **options: Any) -> Any:
        from arviz_stats.base import array_stats

        if self.draws.shape[1] < _LEAST_DRAWS:
            return np.full(len(self.names), np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):  # a stuck chain gives NaN
            return getattr(array_stats, function)(values, **options)

    @cached_property
    def _diagnostics(self) -> dict[str, NDArray[np.float64]]:
        values, _ = self._standardised()
        chains, draws, size = self.draws.shape
        # R-hat needs two chains: the halves of a lone one stand in.
        halves = values if chains > 1 else values[..., : draws // 2 * 2].reshape(size, 2, -1)
        return {
            "ess_bulk": self._diagnose("ess", values, method="bulk"),
            "ess_tail": self._diagnose("ess", values, method="tail", prob=(0.05, 0.95)),
            "r_hat": self._diagnose("rhat", halves),
        }

    def summary(self) -> "pd.DataFrame":
        """Tabulate each parameter: moments, quantiles, diagnostics and prior.

        R-hat and the effective sample sizes are the rank-normalised ones of ArviZ.
        """
        import pandas as pd

        values, extent = self._standardised()
        flat = self.draws.reshape(-1, len(self.names))
        low, median, high = np.quantile(flat, [0.025, 0.5, 0.975], axis=0)
        columns = {
            "mean": flat.mean(axis=0),
            "sd": extent * values.std(axis=(1, 2), ddof=1) if len(flat) > 1 else np.nan,
            "2.5%": low,
            "50%": median,
            "97.5%": high,
            "mcse_mean": extent * self._diagnose("mcse", values, method="mean"),
            **self._diagnostics,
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
