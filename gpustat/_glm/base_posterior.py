"""What the posteriors of a GLM and of a mixed model share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote
from gpustat._glm.predictor import Predictor
from gpustat._glm.result import Result, TrainingData
from gpustat._glm.types import FloatArray
from gpustat._report import draw_plots, draw_tables, shortening

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MAX_PLOTTED = 24

_STAT_DTYPES = {"diverging": np.bool_, "n_steps": np.int64, "tree_depth": np.int64}


class BasePosterior(Result):
    """The base of `Posterior` and `GLMMPosterior`."""

    _public_name: str

    def __init__(
        self,
        predictor: Predictor,
        device_spec: str,
        draws: FloatArray,
        stats: dict[str, FloatArray],
        priors: Sequence[str],
        seed: int,
        model: TrainingData | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        """Hold a run's output. `names` is for draws of more than the predictor's parameters."""
        super().__init__(predictor, device_spec, model)
        self.names = list(predictor.names if names is None else names)
        if draws.shape[2:] != (len(self.names),) or not set(predictor.names) <= set(self.names):
            raise ValueError("the draws are not of these parameters")
        self.draws = draws
        self.stats: dict[str, NDArray[Any]] = {
            name: values.astype(_STAT_DTYPES.get(name, np.float64))
            for name, values in stats.items()
        }
        self.seed = seed
        self._priors = list(priors)  # described in words
        self._diagnostics = _core.diagnose(draws)

    def _draws_of(self, names: Sequence[str], thin: int = 1) -> FloatArray:
        """Give some parameters of draws 0, thin, 2 thin and so on, one chain after another."""
        positions = {name: position for position, name in enumerate(self.names)}
        draws = self.draws[:, ::thin].take([positions[name] for name in names], axis=2)
        return draws.reshape(draws.shape[0] * draws.shape[1], len(names))

    def summary(self) -> pd.DataFrame:
        """Tabulate each parameter's moments, quantiles, convergence diagnostics and prior.

        R-hat and the effective sample sizes are the rank-normalised ones that ArviZ computes.

        Returns
        -------
        DataFrame
            A row for each parameter.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> table = model.sample(seed=1, progress=False).summary()
        >>> table.loc["dose", ["sd", "r_hat"]].astype(float).round(1).to_dict()
        {'sd': 0.1, 'r_hat': 1.0}
        """
        terms = self._predictor.terms_by_name()
        return draw_tables.summarise(self.draws, self.names, self._diagnostics, self._priors, terms)

    def plot(self, names: str | Sequence[str] | None = None) -> Figure:
        """Draw the chains' traces and the posterior intervals of some parameters.

        Parameters
        ----------
        names : str or list of str, optional
            The parameters to draw. The default is the first 24, with only a few of a long term.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> figure = model.sample(seed=1, progress=False).plot("dose")
        """
        chosen = [names] if isinstance(names, str) else names
        chosen = self._names_to_plot() if chosen is None else list(chosen)
        if not chosen or not set(chosen) <= set(self.names):
            raise ValueError(f"names must be among {quote(self.names, 20)}, not {names!r}")
        draws = self.draws[..., [self.names.index(name) for name in chosen]]
        diverging = self.stats.get("diverging", np.zeros(draws.shape[:2], bool))
        figure = draw_plots.plot_draws(draws, chosen, diverging)
        if names is None and len(chosen) < len(self.names):
            which = "The first " if chosen == self.names[: len(chosen)] else ""
            figure.suptitle(f"{which}{len(chosen)} of {len(self.names)} parameters")
        return figure

    def _names_to_plot(self) -> list[str]:
        if len(self.names) <= _MAX_PLOTTED:
            return self.names
        lines = shortening.shorten_terms(self.names, self._predictor.terms_by_name())
        return [self.names[line] for line in lines if isinstance(line, int)][:_MAX_PLOTTED]

    def _content(self) -> dict[str, Any]:
        content = {"draws": self.draws, "stats": self.stats, "priors": self._priors}
        return content | {"seed": self.seed, "names": self.names}

    def _size_text(self) -> str:
        chains, draws, size = self.draws.shape
        return f"{size} parameters: {chains} chains of {draws} draws"

    def __repr__(self) -> str:
        return f"<{self._public_name} of {self._size_text()}, on {self._device_spec}>"
