"""What a generalised linear model does, wherever its rows are."""

import os
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpustat._base import names
from gpustat._glm import estimation, posterior, precision, priors, sampling
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.fit import GLMFit
from gpustat._glm.posterior import Posterior
from gpustat._glm.predictor import Predictor
from gpustat._input import arguments, arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore


class Model(ABC):
    """The base of ``gpustat.GLM`` and ``gpustat.distributed.GLM``."""

    _posterior_type: type[Posterior] = Posterior
    _has_default_dtype = False
    _used: frozenset[str] = frozenset()  # the columns of a formula's table that a pickle holds
    _is_pruned = False  # it came from such a pickle

    def _describe(self, predictor: Predictor, rows: int, dtype: np.dtype[Any]) -> None:
        if twice := names.repeated(predictor.block) or names.repeated(predictor.names):
            raise ValueError(
                f"more than one parameter is named {names.quote(twice)}; rename the columns of "
                "X, or pass intercept=False if it has its own intercept"
            )
        family = predictor.family
        self._predictor, self.names, self.nobs = predictor, list(predictor.names), rows
        self.family, self.link, self.power = family.name, family.link, family.power
        self.classes, self.dtype = list(family.classes), np.dtype(dtype.name)
        self._has_default_dtype = precision.is_default(dtype)

    @property
    @abstractmethod
    def _core(self) -> "GLMCore": ...

    @property
    @abstractmethod
    def _single_core(self) -> "GLMCore | None":
        """A copy in single on a device without float64, if `_core` is in double on the host."""

    @abstractmethod
    def _as_version_1(self, dtype: np.dtype[Any]) -> tuple["GLMCore", Fingerprint]:
        """Pack the rows again, in that type and scaled as they were for version 1's checkpoints."""

    @property
    @abstractmethod
    def _spec(self) -> str:
        """The device's."""

    @abstractmethod
    def _totals(self, params: NDArray[Any], offset: Any) -> tuple[Any, NDArray[np.float64]]:
        """Give the value and the gradient."""

    @abstractmethod
    def _by_row(self, result: str, params: NDArray[Any], offset: Any) -> Any:
        """Give one of the core's results for each row."""

    @abstractmethod
    def _observed(self, params: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """Give, in memory, the rows' log-likelihoods at each vector, y, and the rows' positions."""

    @abstractmethod
    def _fingerprint(self) -> Fingerprint:
        """Sum up all the rows."""

    @abstractmethod
    def _clusters(self, groups: Any) -> tuple[Any, int]:
        """Give the groups as the core's fit takes them, and how many hold a row that counts."""

    @abstractmethod
    def _fraction_row(self) -> str | None:
        """Name the first row whose count is not whole."""

    @abstractmethod
    def _without_columns(self, intercept: bool) -> AbstractContextManager["GLMCore"]:
        """Lend a model of the same outcomes and sides alone, in double."""

    def _fit_of(self, options: estimation.Options, found: estimation.Findings, hat: Any) -> GLMFit:
        return GLMFit(self._predictor, self._spec, options, found, self, hat)

    def _need_likelihood(self, purpose: str) -> None:
        if self.family == "tweedie":
            raise ValueError(
                f"the tweedie family has only a quasi-likelihood, so it has no {purpose}"
            )

    def value_and_grad(
        self, params: ArrayLike, *, offset: Any = None
    ) -> tuple[Any, NDArray[np.float64]]:
        """Compute the log-likelihood and its gradient in one pass over X.

        For the Tweedie family it is the quasi-likelihood: minus half the deviance.

        Parameters
        ----------
        params
            One vector, or a matrix of them that share the pass. Results then gain a first axis.
        offset
            Used in place of the model's offset, for this call. The exposure stays.
        """
        return self._totals(arrays.parameters(params, self.names), offset)

    def log_likelihood(self, params: ArrayLike, *, offset: Any = None) -> Any:
        """Compute the log-likelihood, with all constants. Arguments are as in `value_and_grad`."""
        self._need_likelihood("log_likelihood")
        return self.value_and_grad(params, offset=offset)[0]

    def pointwise(self, params: ArrayLike, *, offset: Any = None) -> Any:
        """Compute each row's term of the log-likelihood. Arguments are as in `value_and_grad`."""
        self._need_likelihood("pointwise log-likelihood")
        return self._by_row("likelihood", arrays.parameters(params, self.names), offset)

    def row_score(self, params: ArrayLike, *, offset: Any = None) -> Any:
        """Compute the log-likelihood's derivative by each row's linear predictor.

        That is the gradient for per-row intercepts. A multinomial's has a column for each class
        after the first. Arguments are as in `value_and_grad`.
        """
        return self._by_row("scores", arrays.parameters(params, self.names), offset)

    def hessian(self, params: ArrayLike) -> NDArray[np.float64]:
        """Compute the log-likelihood's second derivatives, by all the parameters."""
        return self._core.hessian(arrays.parameters(params, self.names))

    def fit(
        self,
        *,
        cov_type: str = "nonrobust",
        groups: Any = None,
        scale: str | float | None = None,
        penalty: float = 0.0,
        l1_ratio: float = 0.0,
        standardize: bool = False,
        firth: bool = False,
        tol: float = 1e-8,
        max_iter: int = 100,
    ) -> GLMFit:
        """Maximise the likelihood by Newton's method.

        Parameters
        ----------
        cov_type
            ``"nonrobust"``; ``"HC0"`` to ``"HC3"``, for errors that do not rely on the family's
            variance; or ``"cluster"``, for those that also allow dependence within `groups`.
        groups
            Each row's cluster, or a column's name if the model is from a formula.
        scale
            The dispersion: ``"pearson"`` or ``"deviance"`` to estimate it, as in a quasi-Poisson
            fit, or a known number. By default Pearson's if the family has one, and else 1.
        penalty, l1_ratio
            glmnet's lambda and alpha: ridge at an `l1_ratio` of 0, and lasso at 1. Intercepts and
            cutpoints are free.
        standardize
            Penalise each coefficient per standard deviation of its column, not per unit.
        firth
            Use Firth's penalty, which removes the leading bias and stays finite under separation.
            For the binomial family with the logit link, and the Poisson with the log.
        tol
            Stop when the next step is shorter than this many standard errors, or than the model's
            precision can resolve.
        max_iter
            Stop after this many steps, with a ConvergenceWarning.
        """
        options = estimation.Options.read(cov_type, scale, penalty, l1_ratio, standardize, firth)
        tol, max_iter = (
            arguments.number(tol, "tol", above=0),
            arguments.whole_number(max_iter, "max_iter", 1),
        )
        found, hat = estimation.run(self, options, groups, tol, max_iter)
        return self._fit_of(options, found, hat)

    def sample(
        self,
        draws: int = 1000,
        *,
        tune: int | None = None,
        chains: int = 4,
        prior: priors.Choice = None,
        seed: int | None = None,
        target_accept: float = 0.8,
        progress: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Posterior:
        """Draw from the posterior with NUTS. The chains share each pass over X.

        Gives a ConvergenceWarning for divergences, an R-hat above 1.01 or an ESS below 400.

        Parameters
        ----------
        draws
            The number kept from each chain.
        tune
            Warm-up transitions before them. By default 300, or fewer if the posterior proves to be
            nearly normal.
        chains
            The number of chains.
        prior
            One of ``gpustat.priors`` for the intercept and all coefficients, or a dict of them
            keyed by a parameter's name, ``"coef"`` (the other columns) or ``"cutpoints"``. Whatever
            is left gets the default: weakly informative, scaled to the data, and shown in the
            summary.
        seed
            The same seed gives the same draws on the same device.
        target_accept
            The acceptance rate to tune for. Higher means smaller steps and fewer divergences.
        progress
            Whether to show a progress bar.
        checkpoint
            A file that keeps the run as it goes. If the run is stopped or killed, the same call
            goes on from there, and gives the draws of an unbroken run.
        """
        self._need_likelihood("posterior to sample")
        settings = sampling.Settings.read(chains, tune, draws, target_accept)
        found = sampling.sample(
            self, prior, settings, seed, arguments.flag(progress, "progress"), checkpoint
        )
        posterior.warn_about(found)
        return found
