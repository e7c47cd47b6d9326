"""`Posterior`: the draws of a GLM's parameters, with their diagnostics and predictions."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpustat._base.names import quote
from gpustat._base.warnings import ConvergenceWarning, warn
from gpustat._glm.base_posterior import BasePosterior, RowRequest
from gpustat._glm.draw_predictions import DrawPredictions
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import RowValues, TableLike
from gpustat._input import arguments

# The thresholds of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
MAX_R_HAT = 1.01
MIN_ESS = 400

_BOUNDARY_ADVICE = (
    ". With this link, a path also diverges where some row's mean becomes impossible; if most do, "
    "the posterior lies against that boundary, and the family's default link will suit better"
)


class Posterior(BasePosterior):
    """Draws from the posterior distribution of a GLM's parameters.

    `GLM.sample` makes these. So does `GLM.sample_prior`, whose draws have no `stats`.

    Attributes
    ----------
    draws : ndarray
        The draws after the warm-up, of shape (chains, draws, parameters). They are in the units of
        your data, and in the order of `names`.
    names : list of str
        Those of the model, and then any scales of a horseshoe prior.
    family, link, classes
        As in the model.
    stats : dict of ndarray
        The sampler's statistics, each of shape (chains, draws), under ArviZ's names: ``diverging``,
        ``energy``, ``lp``, ``acceptance_rate``, ``step_size``, ``tree_depth`` and ``n_steps``.
    seed : int
        The seed that repeats this run on the same device.

    Examples
    --------
    >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
    >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
    >>> posterior = model.sample(seed=1, progress=False)
    >>> slope = posterior.draws[..., posterior.names.index("dose")]
    >>> round(float((slope > 0).mean()), 2)
    1.0
    """

    __module__ = "gpustat"

    _kind = "glm_posterior"
    _public_name = "Posterior"

    def predict(
        self,
        new: ArrayLike | TableLike | None = None,
        *,
        which: str = "mean",
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        trials: RowValues | None = None,
        weights: RowValues | None = None,
        seed: int | None = None,
        new_levels: str = "raise",
        thin: int = 1,
    ) -> NDArray[Any]:
        """Predict from every draw, for new rows or for the training rows.

        Parameters
        ----------
        new : DataFrame, dict or array_like, optional
            A table, whose columns are matched by name, or a matrix with the columns of X. The
            default is the training rows.
        which : {"mean", "linear", "response"}, default "mean"
            What to predict: the mean, the linear predictor, or a simulated outcome. The outcomes
            are draws from the posterior predictive distribution.
        offset, exposure : array_like or str, optional
            As in `GLMFit.predict`.
        trials : array_like or str, optional
            The numbers of trials of simulated binomial outcomes, in the forms that `offset` takes.
        weights : array_like or str, optional
            The variance weights of simulated Gaussian or gamma outcomes, in the same forms.
        seed : int, optional
            For ``which="response"``. The same seed gives the same outcomes.
        new_levels : {"raise", "reference", "nan"}, default "raise"
            As in `GLMFit.predict`. With ``"nan"``, simulated counts are floats.
        thin : int, default 1
            Predict from only ``draws[:, ::thin]``, for a smaller result.

        Returns
        -------
        ndarray
            Of shape (chains, draws, rows). The means of a multinomial or ordinal model add a last
            axis for the classes. A multinomial's linear predictors add one for the classes after
            the first.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> posterior = model.sample(seed=1, progress=False)
        >>> counts = posterior.predict({"dose": [0, 2]}, which="response", seed=2)
        >>> counts.shape
        (4, 1000, 2)
        >>> counts.mean(axis=(0, 1)).round().tolist()
        [2.0, 5.0]
        """
        if seed is not None and which != "response":
            raise ValueError("seed is used only with which='response'")
        arguments.choice(new_levels, "new_levels", ("raise", "reference", "nan"))
        thin, seed = self._read_thin(thin), arguments.seed(seed)
        passed = {"offset": offset, "exposure": exposure, "trials": trials, "weights": weights}
        data = self._read_prediction_rows(new, which, new_levels, **passed)
        return self._predict(data, which, thin, seed, new_levels == "nan")

    def _linear_draws(
        self, new: object, new_levels: str = "raise", thin: int = 1, **passed: object
    ) -> DrawPredictions:
        arguments.choice(new_levels, "new_levels", ("raise", "reference", "nan"))
        if others := passed.keys() - {"offset", "exposure"}:
            raise TypeError(f"{quote(sorted(others))} is only for a mixed model's posterior")
        data = self._read_prediction_rows(new, "linear", new_levels, **passed)
        return self._predictions(data, self._read_thin(thin), None)

    def to_arviz(
        self,
        log_likelihood: bool = False,
        *,
        posterior_predictive: bool = False,
        thin: int = 1,
        seed: int | None = None,
    ) -> Any:
        """Convert the draws and the sampler's `stats` for ArviZ.

        Parameters
        ----------
        log_likelihood : bool, default False
            Also include y, and each row's log-likelihood at each draw, which ``arviz.loo`` needs.
            The log-likelihoods are held in memory, as an array of shape (chains, draws, rows).
        posterior_predictive : bool, default False
            Also include y, and an outcome for each row simulated from each draw, which ArviZ's
            predictive checks need. They take as much memory again. Classes are given as their
            positions in `classes`.
        thin : int, default 1
            Convert only ``draws[:, ::thin]``, in every group.
        seed : int, optional
            The same seed gives the same simulated outcomes.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            Whichever the installed ArviZ uses. Its group ``posterior`` has a variable for each
            parameter. The coordinate ``row`` has the positions in your data of the rows that were
            used, which leaves out those with a weight of 0.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> converted = model.sample(seed=1, progress=False).to_arviz(log_likelihood=True)
        >>> converted.posterior["dose"].shape, converted.log_likelihood["y"].shape
        ((4, 1000), (4, 1000, 6))
        """
        thin = self._read_thin(thin)
        return self._to_arviz(RowRequest.read(log_likelihood, posterior_predictive, thin, seed))

    @classmethod
    def _from_content(cls, content: dict[str, Any], predictor: Predictor, device_spec: str) -> Self:
        return cls(predictor, device_spec, **content)


def warn_if_unreliable(posterior: BasePosterior) -> None:
    """Give a ConvergenceWarning for each diagnostic that the draws fail."""
    names, diagnostics = np.array(posterior.names, dtype=object), posterior._diagnostics
    if divergences := int(posterior.stats["diverging"].sum()):
        text = (
            f"{divergences} of {posterior.stats['diverging'].size} transitions diverged, which may "
            "bias the draws; raise target_accept, or use tighter priors"
        )
        advice = _BOUNDARY_ADVICE if posterior._predictor.family.restricts_eta else ""
        warn(text + advice, ConvergenceWarning)
    if (has_high_r_hat := diagnostics["r_hat"] > MAX_R_HAT).any():
        text = (
            f"R-hat is above {MAX_R_HAT} for {quote(names[has_high_r_hat])} (as high as "
            f"{np.nanmax(diagnostics['r_hat']):.3f}), so the chains disagree; raise tune and draws"
        )
        warn(text, ConvergenceWarning)
    ess = np.nan_to_num(np.minimum(diagnostics["ess_bulk"], diagnostics["ess_tail"]))
    if (has_low_ess := ess < MIN_ESS).any():
        text = (
            f"the effective sample size (ESS) is below {MIN_ESS} for "
            f"{quote(names[has_low_ess])} (as low as {ess.min():.0f}); raise draws"
        )
        warn(text, ConvergenceWarning)
