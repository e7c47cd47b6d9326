"""Posterior draws and their diagnostics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import free_name, quote
from gpustat._base.warnings import ConvergenceWarning, warn
from gpustat._glm import outcomes
from gpustat._glm.predictor import Predictor
from gpustat._glm.result import Result
from gpustat._input import arguments
from gpustat._report import draw_plots, draw_tables, inference_data

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from gpustat._glm.base import Model

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
_MAX_R_HAT = 1.01
_MIN_ESS = 400

_MAX_PLOTTED = 24

_WALLED = (("binomial", "log"), ("poisson", "identity"), ("gamma", "inverse"))
_WALL_ADVICE = (
    ". With this link, a path also diverges where some row's mean becomes impossible; if most do, "
    "the posterior lies against that boundary, and the family's default link will suit better"
)

_STAT_TYPES = {"diverging": np.bool_, "n_steps": np.int64, "tree_depth": np.int64}


class Posterior(Result):
    """Draws from a posterior, from ``GLM.sample``.

    Attributes
    ----------
    draws : ndarray
        Of shape (chains, draws, parameters), on the natural scale, without the warm-up.
    names, family, link, classes
        The model's.
    stats : dict of ndarray
        For each draw, under ArviZ's names: ``diverging``, ``energy``, ``lp``, ``acceptance_rate``,
        ``step_size``, ``tree_depth`` and ``n_steps``.
    seed : int
        The seed that repeats this run on the same device.
    """

    __module__ = "gpustat"

    _kind = "glm_posterior"

    def __init__(
        self,
        predictor: Predictor,
        spec: str,
        draws: NDArray[np.float64],
        stats: dict[str, NDArray[np.float64]],
        priors: Sequence[str],
        seed: int,
        model: "Model | None" = None,
    ) -> None:
        super().__init__(predictor, spec, model)
        self.draws = draws
        self.stats: dict[str, NDArray[Any]] = {
            name: values.astype(_STAT_TYPES.get(name, np.float64)) for name, values in stats.items()
        }
        self.seed = seed
        self._priors = list(priors)
        self._diagnostics = _core.diagnose(draws)

    def summary(self) -> "pd.DataFrame":
        """Tabulate each parameter: moments, quantiles, diagnostics and prior.

        R-hat and the effective sample sizes are the rank-normalised ones that ArviZ gives.
        """
        return draw_tables.summarise(self.draws, self.names, self._diagnostics, self._priors)

    def predict(
        self,
        new: Any = None,
        *,
        which: str = "mean",
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        weights: Any = None,
        seed: int | None = None,
    ) -> NDArray[Any]:
        """Predict from every draw, for new rows or for the model's own.

        Parameters
        ----------
        new, offset, exposure
            As in ``GLMFit.predict``.
        which
            ``"mean"`` or ``"linear"``, as there, or ``"response"``, for simulated outcomes: draws
            from the posterior predictive distribution.
        trials, weights
            For a binomial's ``"response"``, and a Gaussian's or gamma's, as `offset` is given.
        seed
            For ``"response"``. The same seed gives the same outcomes.

        Returns
        -------
        ndarray
            Of shape (chains, draws, rows). Means have a last axis for any classes, and a
            multinomial's linear predictors one for the classes after the first.
        """
        is_response = arguments.choice(which, "which", ("mean", "linear", "response")) == "response"
        if not is_response and (trials is not None or seed is not None):
            raise ValueError("trials and seed are used only with which='response'")
        spread = "weights" if self._predictor.family.has_dispersion else "trials"
        needs = ("offset", "exposure", *[spread] * is_response)
        sides = {"offset": offset, "exposure": exposure, "trials": trials, "weights": weights}
        cases = self._cases(new, needs, **sides)
        params = self.draws.reshape(-1, len(self.names))
        values = self._predictor.predict(cases, params, which)
        if is_response:
            rng = np.random.default_rng(arguments.seed(seed))
            values = outcomes.simulate(self._predictor.family, values, params, cases.sides, rng)
        return values.reshape(*self.draws.shape[:2], *values.shape[1:])

    def plot(self, names: str | Sequence[str] | None = None) -> "Figure":
        """Draw traces and intervals: of these parameters, or else of the first 24."""
        chosen = [names] if isinstance(names, str) else names
        chosen = self.names[:_MAX_PLOTTED] if chosen is None else list(chosen)
        if not chosen or not set(chosen) <= set(self.names):
            raise ValueError(f"names must be among {quote(self.names, 20)}, not {names!r}")
        draws = self.draws[..., [self.names.index(name) for name in chosen]]
        figure = draw_plots.draw(draws, chosen, self.stats["diverging"])
        if names is None and len(chosen) < len(self.names):
            figure.suptitle(f"The first {len(chosen)} of {len(self.names)} parameters")
        return figure

    def to_arviz(self, log_likelihood: bool = False) -> Any:
        """Give the draws to ArviZ, with a variable for each parameter, and the sampler's `stats`.

        Parameters
        ----------
        log_likelihood
            Add y, and each row's log-likelihood at each draw, which ``arviz.loo`` needs. That is
            chains times draws times rows numbers.
        """
        groups: dict[str, Any] = {
            "posterior": inference_data.variables(self.draws, self.names),
            "sample_stats": self.stats,
        }
        if not arguments.flag(log_likelihood, "log_likelihood"):
            return inference_data.convert(groups)
        model = self._model("log_likelihood=True")
        outcome = free_name("y", groups["posterior"])
        pointwise, y, positions = model._observed(self.draws.reshape(-1, len(self.names)))
        groups["log_likelihood"] = {outcome: pointwise.reshape(*self.draws.shape[:2], -1)}
        groups["observed_data"] = {outcome: y}
        return inference_data.convert(groups, dims={outcome: ["row"]}, coords={"row": positions})

    def _content(self) -> dict[str, Any]:
        return {"draws": self.draws, "stats": self.stats, "priors": self._priors, "seed": self.seed}

    @classmethod
    def _from_content(cls, content: dict[str, Any], predictor: Predictor, spec: str) -> Self:
        if content["draws"].shape[2:] != (len(predictor.names),):
            raise ValueError("the draws are not of these parameters")
        return cls(predictor, spec, **content)

    def __repr__(self) -> str:
        chains, draws, size = self.draws.shape
        return (
            f"<Posterior of {size} parameters: {chains} chains of {draws} draws, on {self._spec}>"
        )


def _problems(posterior: Posterior) -> list[str]:
    problems = []
    if divergent := int(posterior.stats["diverging"].sum()):
        problems.append(
            f"{divergent} of {posterior.stats['diverging'].size} transitions diverged, which may "
            "bias the draws; raise target_accept, or use tighter priors"
            + (_WALL_ADVICE if (posterior.family, posterior.link) in _WALLED else "")
        )
    names, found = np.array(posterior.names, dtype=object), posterior._diagnostics
    if (unmixed := found["r_hat"] > _MAX_R_HAT).any():
        problems.append(
            f"R-hat is above {_MAX_R_HAT} for {quote(names[unmixed])} (as high as "
            f"{np.nanmax(found['r_hat']):.3f}), so the chains disagree; raise tune and draws"
        )
    ess = np.nan_to_num(np.minimum(found["ess_bulk"], found["ess_tail"]))
    if (scarce := ess < _MIN_ESS).any():
        problems.append(
            f"the effective sample size (ESS) is below {_MIN_ESS} for "
            f"{quote(names[scarce])} (as low as {ess.min():.0f}); raise draws"
        )
    return problems


def warn_about(posterior: Posterior) -> None:
    """Warn the caller of ``GLM.sample`` of each reason to distrust the draws."""
    for problem in _problems(posterior):
        warn(problem, ConvergenceWarning)
