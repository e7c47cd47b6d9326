"""The methods that a GLM has whether its rows are in this process or on Dask workers."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from gpustat import _core
from gpustat._base import names
from gpustat._glm import (
    clusters,
    estimation,
    precision,
    prior_draws,
    runs,
    sampling,
)
from gpustat._glm.base_likelihood import LikelihoodMethods
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.fit import GLMFit
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import FitResult
from gpustat._glm.packed import Draw, PackedModel
from gpustat._glm.path.method import FitsPaths
from gpustat._glm.path.parts import LocalModel, LocalParts, Parts
from gpustat._glm.penalty_weights import PenaltyWeights, read_penalty_weights
from gpustat._glm.posterior import Posterior, warn_if_unreliable
from gpustat._glm.predictor import Predictor
from gpustat._glm.priors import PriorArgument
from gpustat._glm.robust import Clusters
from gpustat._glm.types import FloatArray, RowValues, TableLike
from gpustat._input import arguments

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_RowArray = TypeVar("_RowArray")  # holds a result for each row: a NumPy array or a Dask array


class Model(FitsPaths, LikelihoodMethods[_RowArray]):
    """The base of ``gpustat.GLM`` and ``gpustat.distributed.GLM``."""

    _posterior_type: type[Posterior] = Posterior
    _has_default_dtype = False
    # The columns of a formula's table that the model has read. A pickle holds only these.
    _used_columns: frozenset[str] = frozenset()
    _is_pruned = False  # the model came from a pickle, so the table's other columns are gone

    def _set_attributes(self, predictor: Predictor, row_count: int, dtype: np.dtype[Any]) -> None:
        if duplicates := names.repeated(predictor.coef_names) or names.repeated(predictor.names):
            raise ValueError(
                f"more than one parameter is named {names.quote(duplicates)}; rename the columns "
                "of X, or pass intercept=False if it has its own intercept"
            )
        family = predictor.family
        self._predictor, self.names, self.nobs = predictor, list(predictor.names), row_count
        self.family, self.link, self.power = family.name, family.link, family.power
        self.classes, self.dtype = list(family.classes), np.dtype(dtype.name)
        self._has_default_dtype = precision.is_default(dtype)

    @property
    @abstractmethod
    def _single_core(self) -> GLMCore | None:
        """The copy in single precision that `PackedModel` describes, if there is one."""

    @property
    @abstractmethod
    def _device_spec(self) -> str:
        """The spec of the model's device."""

    @abstractmethod
    def _repack_as_version_1(self, dtype: np.dtype[Any]) -> tuple[GLMCore, Fingerprint]:
        """Pack the rows again in `dtype`, standardised as a checkpoint of version 1 expects."""

    @abstractmethod
    def _fingerprint(self) -> Fingerprint:
        """Compute the fingerprint of all the rows."""

    @abstractmethod
    def _read_clusters(self, groups: object) -> tuple[Clusters, int]:
        """Read `fit`'s groups. Also returns how many clusters have a row of positive weight."""

    @abstractmethod
    def _fractional_row(self) -> str | None:
        """Name the first row whose count is not a whole number, if there is one."""

    @abstractmethod
    def _null_model(self, intercept: bool) -> AbstractContextManager[GLMCore]:
        """Pack, in double precision, a temporary model with the same row data and no columns."""

    def _random_gram(self, numbers: Any, draw: Draw) -> FloatArray:
        """Compute `PackedModel.random_gram`."""
        count = self.nobs if numbers is None else numbers.max() + 1
        weights = draw.weights(np.arange(count, dtype=np.uint64))
        return _core.weighted_gram(self._core, weights if numbers is None else weights[numbers])

    def _cluster_meat(self, numbers: Any, params: FloatArray) -> FloatArray | None:
        """Compute `PackedModel.cluster_meat`."""
        return None

    def _parts(self, argument: str, values: object) -> Parts:
        """Pair the rows with the labels that `fit_path` was given as `argument`."""
        return LocalParts(cast(LocalModel, self), argument, values)

    def _packed(self) -> PackedModel:
        return PackedModel(
            predictor=self._predictor,
            core=self._core,
            single_core=self._single_core,
            dtype=self.dtype,
            has_default_dtype=self._has_default_dtype,
            device_spec=self._device_spec,
            nobs=self.nobs,
            fractional_row=self._fractional_row(),
            random_gram=self._random_gram,
            cluster_meat=self._cluster_meat,
            fingerprint=self._fingerprint,
            repack_as_version_1=self._repack_as_version_1,
        )

    def _make_fit(self, options: FitOptions, result: FitResult, hat: FloatArray) -> GLMFit:
        return GLMFit(self._predictor, self._device_spec, options, result, self, hat)

    def _null_deviance(self, result: FitResult) -> float:
        """Fit the intercept or the cutpoints alone, and return the deviance."""
        family = self._predictor.family
        with self._null_model(result.has_intercept and not family.has_cutpoints) as core:
            return estimation.null_deviance(core, estimation.null_model_shape(family, result))

    def fit(
        self,
        *,
        cov_type: str = "nonrobust",
        groups: RowValues | Sequence[RowValues] | TableLike | None = None,
        scale: str | float | None = None,
        penalty: float = 0.0,
        l1_ratio: float = 0.0,
        penalty_weights: PenaltyWeights = None,
        standardize: bool = False,
        firth: bool = False,
        tol: float = 1e-8,
        max_iter: int = 100,
    ) -> GLMFit:
        """Find the maximum-likelihood estimates, by Newton's method.

        Parameters
        ----------
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "CRV1"}, default "nonrobust"
            The kind of standard errors. ``"HC0"`` to ``"HC3"`` are sandwich estimators, which do
            not rely on the family's variance. ``"cluster"`` also allows the rows within each of
            the `groups` to be dependent. ``"CRV1"`` is that with fixest's small-sample correction.
            A binomial y of shares needs one of these, or a `scale`.
        groups : array_like, str, list or DataFrame, optional
            Each row's cluster, for ``"cluster"`` and ``"CRV1"``. For a model from a formula, it
            may be the name of a column, or ``"state:year"`` for the pairs of two columns' values.
            To cluster in several ways, pass a list of names or of arrays, or a frame with a column
            for each way.
        scale : {"pearson", "deviance"} or float, optional
            The dispersion: a way to estimate it, or its known value. ``"pearson"`` turns a Poisson
            or binomial fit into R's ``quasipoisson`` or ``quasibinomial``. The default is
            Pearson's estimate for the Gaussian, gamma and Tweedie families, and otherwise 1.
            Multinomial and ordinal models take no `scale`.
        penalty : float, default 0
            The strength of an elastic-net penalty, which is glmnet's lambda. Intercepts and
            cutpoints are not penalised. `fit_path` chooses it by cross-validation.
        l1_ratio : float, default 0
            The lasso's share of the penalty, which is glmnet's alpha: 0 is ridge and 1 is lasso.
            Above 0, the standard errors are NaN.
        penalty_weights : dict or array_like, optional
            What multiplies the penalty of each column of X. 0 leaves a column unpenalised. The keys
            of a dict are columns, a formula's terms, or ``"coef"`` for all the others, whose weight
            is otherwise 1. A variable such as ``"zone"`` stands for its term ``C(zone)``. An array
            has a number for each column, without the intercept.
        standardize : bool, default False
            Penalise each coefficient as if its column had a standard deviation of 1.
        firth : bool, default False
            Use Firth's penalty, which removes the leading term of the bias and gives finite
            estimates under separation. It is for the binomial family with the logit link, and the
            Poisson family with the log link.
        tol : float, default 1e-8
            Stop when the next step is shorter than this many standard errors, or too short for the
            model's precision to resolve.
        max_iter : int, default 100
            Stop after this many steps, with a `ConvergenceWarning`.

        Returns
        -------
        GLMFit
            The estimates, with their standard errors, tests and predictions.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 9, 3, 7, 22, 15]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> fit = model.fit()
        >>> fit.params.round(2).tolist(), fit.bse.round(2).tolist()
        ([1.25, 0.34], [0.32, 0.09])

        A quasi-Poisson fit has the same estimates, and errors that allow for overdispersion.

        >>> model.fit(scale="pearson").bse.round(2).tolist()
        [0.58, 0.15]
        """
        weights = read_penalty_weights(self._predictor, penalty_weights)
        options = FitOptions.read(cov_type, scale, penalty, l1_ratio, standardize, firth, weights)
        tol = arguments.number(tol, "tol", above=0)
        max_iter = arguments.whole_number(max_iter, "max_iter", 1)
        options.check(self._predictor.family, groups is not None)
        self._predictor.outcome.check_errors(options)
        return self._fit(options, groups, tol, max_iter)

    def _read_ways(self, groups: object) -> list[tuple[Clusters, int]]:
        """Read each way of `fit`'s groups, as `_read_clusters` does."""
        ways = [] if groups is None else clusters.split_ways(groups, self.nobs)
        numbered = []
        for way in ways:
            numbered.append(self._read_clusters(way))
            if len(ways) > 1 and callable(numbered[0][0]):
                raise ValueError(
                    "a distributed model cannot cluster in several ways; pass one column as "
                    "groups, or use gpustat.GLM, which streams rows that do not fit on the device"
                )
        return numbered

    def _fit(self, options: FitOptions, groups: object, tol: float, max_iter: int) -> GLMFit:
        """Do the work of `fit`, whose other arguments have been checked."""
        result, hat = estimation.fit(
            self._packed(), options, self._read_ways(groups), tol, max_iter
        )
        return self._make_fit(options, result, hat)

    def _fit_from(
        self, start: FloatArray, options: FitOptions, tol: float, max_iter: int
    ) -> GLMFit:
        """Make a penalised fit, from a parameter vector that is near its estimates."""
        result, hat = estimation.fit(self._packed(), options, [], tol, max_iter, start)
        return self._make_fit(options, result, hat)

    def sample(
        self,
        draws: int = 1000,
        *,
        tune: int | None = None,
        chains: int = 4,
        prior: PriorArgument = None,
        seed: int | None = None,
        target_accept: float = 0.8,
        progress: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Posterior:
        """Draw from the posterior with the No-U-Turn Sampler. The chains share each pass over X.

        Parameters
        ----------
        draws : int, default 1000
            The number of draws to keep from each chain.
        tune : int, optional
            The number of warm-up transitions of each chain, which are discarded. The default is
            300, or fewer if the posterior proves to be nearly normal.
        chains : int, default 4
            The number of chains.
        prior : Prior or dict, optional
            A distribution from `gpustat.priors`, for the intercept and all the coefficients. Or a
            dict of distributions, keyed by a parameter's name, by a formula's term, by ``"coef"``
            (every column, but not the intercept) or by ``"cutpoints"``. The most specific key wins.
            A parameter that is given no prior gets a weakly informative default, which is scaled to
            the data and shown in the summary.
        seed : int, optional
            The same seed gives the same draws on the same device.
        target_accept : float, default 0.8
            The acceptance rate to tune for. A higher one gives smaller steps and fewer divergences.
        progress : bool, default True
            Whether to show a progress bar.
        checkpoint : str or path-like, optional
            A file in which to save the run as it goes. If the run is stopped or killed, the same
            call resumes it, and gives the same draws as an unbroken run.

        Returns
        -------
        Posterior
            The draws, with their diagnostics and predictions.

        Warns
        -----
        ConvergenceWarning
            If a transition diverged, an R-hat is above 1.01, or an effective sample size is below
            400.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> prior = {"dose": gs.priors.Normal(0, 0.25)}
        >>> posterior = model.sample(prior=prior, seed=1, progress=False)
        >>> posterior.draws.shape
        (4, 1000, 2)
        >>> round(float(posterior.draws[..., 1].mean()), 1)
        0.4
        """
        self._refuse_absorbed("sample")
        self._require_likelihood("posterior to sample")
        settings = runs.Settings.read(chains, tune, draws, target_accept)
        progress = arguments.flag(progress, "progress")
        run = sampling.sample(self._packed(), prior, settings, seed, progress, checkpoint)
        posterior = self._posterior_of(run)
        warn_if_unreliable(posterior)
        return posterior

    def sample_prior(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        prior: PriorArgument = None,
        seed: int | None = None,
    ) -> Posterior:
        """Make independent draws from the prior that `sample` would use. It must be proper.

        Parameters
        ----------
        draws, chains, prior, seed
            As for `sample`. The chains only give the result the shape of a posterior's.

        Returns
        -------
        Posterior
            The draws. Its ``predict(which="response")`` gives the prior predictive distribution.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> drawn = model.sample_prior(prior={"dose": gs.priors.Normal(0, 0.3)}, seed=1)
        >>> round(float(drawn.draws[..., 1].std()), 1)
        0.3
        """
        self._refuse_absorbed("sample_prior")
        self._require_likelihood("prior to sample")
        return self._posterior_of(prior_draws.sample(self._packed(), prior, chains, draws, seed))

    def _posterior_of(self, run: sampling.Run) -> Posterior:
        spec, draws, stats, resolved, seed = run
        return self._posterior_type(
            self._predictor, spec, draws, stats, resolved.descriptions, seed, self, resolved.names
        )
