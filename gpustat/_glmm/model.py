"""`GLMM`: a generalised linear mixed model."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable
from typing import NoReturn

from numpy.typing import DTypeLike

from gpustat._base.warnings import warn
from gpustat._core import Device
from gpustat._glm import autodiff, precision, runs, storage, used_columns
from gpustat._glm.data import collect_row_arguments
from gpustat._glm.family import Family
from gpustat._glm.priors import PriorArgument
from gpustat._glm.r_families import find_family
from gpustat._glm.types import RowValues, TableLike
from gpustat._glmm import estimation, plan, prior_draws, sampling
from gpustat._glmm.conditional import ConditionalLogLikelihood
from gpustat._glmm.fit import GLMMFit
from gpustat._glmm.marginal import coded_columns
from gpustat._glmm.posterior import GLMMPosterior, warn_if_unreliable
from gpustat._glmm.structured.spline import Spline
from gpustat._glmm.training import Training
from gpustat._input import arguments, frames


def _find_family(name: str, link: str | None, power: float | None) -> Family:
    """Find a family that has a likelihood and one linear predictor."""
    is_text = isinstance(name, str)
    if is_text and (name in Family.names_with("is_quasi") or name.lower().startswith("quasi")):
        raise ValueError(
            f"the {name} family has only a quasi-likelihood, and a mixed model needs a likelihood "
            "to integrate over its random effects. Use family='gamma' for positive amounts, "
            "'negative_binomial' for overdispersed counts, or a term (1 | row) with a level for "
            "each row for overdispersed counts or proportions"
        )
    family = find_family(name, link, power)
    if family.has_class_predictors:
        raise ValueError(
            f"the {family.name} family has a linear predictor for each class, and a mixed model "
            "has only one. Use family='ordinal' if the classes are ordered, or else fit a binomial "
            "model of each class against a reference class"
        )
    return family


def _warn_if_not_double(dtype: DTypeLike | None) -> None:
    if (name := precision.name(precision.read(dtype))) != "double":
        warn(
            f"a mixed model is always stored and fitted in double precision, so it does not use "
            f"the {name} precision that dtype asks for",
            UserWarning,
        )


class GLMM:
    """A generalised linear mixed model: a GLM with normal random effects for groups of rows.

    Making the model reads the table and copies the data to a device. `fit` then estimates the
    coefficients, the variances of the random effects, and the effects themselves. `sample` draws
    them from their posterior.

    Parameters
    ----------
    formula : str
        A formula as for `GLM.from_formula`, with at least one bar term or structured term.

        The bar terms are lme4's. ``(1 | g)`` gives each level of g its own intercept.
        ``(1 + x | g)`` adds a slope that is correlated with it, and ``(1 + x || g)`` one that is
        not. After the bar, ``a:b`` means the pairs of levels that occur, and ``a/b`` means the two
        factors ``a`` and ``a:b``. A grouping factor's values are levels, even if they are numbers.

        ``bym2(area, graph)``, ``icar(area, graph)`` and ``leroux(area, graph)`` give each area an
        effect that is like its neighbours'. `graph` is a variable of yours, which holds anything
        that `gpustat.car.graph` takes or gives, and the column `area` has its ids. ``rw1(t)``,
        ``rw2(t)`` and ``ar1(t)`` are series over numbers, dates, periods or ordered categories.
        ``s(x, k=10)`` is a penalised cubic spline with k knots.
    data : DataFrame or dict
        A pandas or Polars frame, or a dict of columns.
    family : str, default "gaussian"
        The distribution of the outcome, given the random effects: ``"gaussian"``, ``"binomial"``
        or ``"bernoulli"``, ``"poisson"``, ``"negative_binomial"``, ``"gamma"`` or ``"ordinal"``.
    link : str, optional
        The link function, as for `GLM`.
    offset, exposure, trials, weights, freq_weights : array_like or str, optional
        As for `GLM`, or the name of a column of `data`. A row that is repeated by its frequency
        weight stays in the same levels.
    power : float, optional
        As for `GLM`. None of the families of a mixed model takes one.
    classes : sequence, optional
        The values of an ordinal outcome in order, or a binomial's ``[failure, success]``.
    missing : {"raise", "drop"}, default "raise"
        What to do with a row that lacks any value that the model reads, such as its level.
        ``"drop"`` leaves it out, with a warning.
    dtype : {"double", "single", "half"} or dtype, optional
        A mixed model is always in double precision. Asking for less gives a warning.
    device : str or Device, optional
        Where the data goes, as for `GLM`. If that device lacks float64, the CPU is used.
    memory_limit : float, optional
        As for `GLM`. It does not limit `fit` or `sample`, which copy the rows on the device.

    Attributes
    ----------
    formula, family, link, classes, dtype
        The arguments, with their defaults filled in.
    names : list of str
        The names of the coefficients, and then of any ``sigma``, ``shape`` or cutpoints.
    nobs : int
        The number of rows that were kept.
    level_counts : dict
        For each grouping factor, the number of levels that have a row of positive weight. For a
        structured term, the number of the graph's areas, or of the series' times.

    Examples
    --------
    >>> data = pd.DataFrame({
    ...     "score": [12, 14, 17, 20, 21, 25, 8, 11, 12, 15, 18, 19],
    ...     "week": [0, 1, 2] * 4,
    ...     "pupil": np.repeat(["Ann", "Ben", "Cy", "Di"], 3),
    ... })
    >>> model = gs.GLMM("score ~ week + (1 | pupil)", data)
    >>> model.level_counts
    {'pupil': 4}
    >>> model.fit().params.round(2).to_dict()
    {'Intercept': 13.75, 'week': 2.25}
    """

    __module__ = "gpustat"

    def __init__(
        self,
        formula: str,
        data: TableLike,
        family: str = "gaussian",
        *,
        link: str | None = None,
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        trials: RowValues | None = None,
        weights: RowValues | None = None,
        freq_weights: RowValues | None = None,
        power: float | None = None,
        classes: Iterable[Hashable] | None = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> None:
        model_family, columns = _find_family(family, link, power), frames.columns(data, "data")
        row_arguments = collect_row_arguments(offset, exposure, trials, weights, freq_weights)
        index, scope = frames.row_index(data, *columns.values()), arguments.callers_scope()
        limit = storage.read_memory_limit(memory_limit)
        _warn_if_not_double(dtype)
        parsed = plan.parse(formula, columns, scope, model_family, row_arguments, missing, index)
        training = Training.__new__(Training)
        with parsed.naming_missing_values(columns, index, row_arguments):
            model_data, predictor = parsed.read(columns, index, row_arguments, classes)
            assert isinstance(model_data, plan.MixedData)
            kept = used_columns.with_copies(columns, coded_columns(predictor, model_data.groups))
            training._set_up(model_data, predictor, kept, None, device, limit)
        training.formula, training._used_columns = formula, parsed.used_columns
        training.groups, training.group_rows = model_data.groups, model_data.group_rows
        self._training, self.formula, self.dtype = training, formula, training.dtype
        self.family, self.link, self.classes = training.family, training.link, training.classes
        self.names, self.nobs = list(training.names), training.nobs
        groups = (group for group in training.groups if not isinstance(group, Spline))
        self.level_counts = {group.name: len(group.levels) for group in groups}

    @property
    def device(self) -> Device:
        """The device that holds the data."""
        return self._training.device

    def fit(
        self,
        *,
        reml: bool | None = None,
        quadrature_points: int = 1,
        tol: float = 1e-6,
        max_iter: int = 200,
        progress: bool = True,
    ) -> GLMMFit:
        """Maximise the likelihood, with the random effects integrated out.

        The integral is exact for a linear model, which is the Gaussian family with the identity
        link. For any other it is Laplace's approximation, or adaptive quadrature.

        Parameters
        ----------
        reml : bool, optional
            Whether to maximise the restricted likelihood, whose variances allow for the estimated
            coefficients. It is for a linear model only, and is the default there. Pass False to
            compare the likelihoods of models that have different fixed effects.
        quadrature_points : int, default 1
            The number of points of adaptive Gauss-Hermite quadrature, which is lme4's ``nAGQ``, up
            to 100. One point is Laplace's approximation. More need a model with a single bar term
            of one column, such as ``(1 | g)``.
        tol : float, default 1e-6
            Stop when the next step is shorter than this many standard errors.
        max_iter : int, default 200
            Stop after this many steps, with a `ConvergenceWarning`.
        progress : bool, default True
            Whether to show a progress bar, which appears only if the fit takes over two seconds.

        Returns
        -------
        GLMMFit
            The estimates, with their standard errors, tests and predictions.

        Warns
        -----
        ConvergenceWarning
            If the fit did not converge, or Laplace's approximation breaks down. A variance of 0 or
            a correlation of 1 or -1 is an answer, which sets `GLMMFit.is_singular` and gives no
            warning.
        SeparationWarning
            If some coefficients have no finite estimate.
        DataWarning
            If a column is aliased, or the data do not determine some term's covariance.

        Examples
        --------
        >>> data = pd.DataFrame({
        ...     "sick": [1, 2, 9, 12, 3, 5, 0, 1, 6, 10],
        ...     "animals": 20,
        ...     "winter": [0, 1] * 5,
        ...     "herd": np.repeat([101, 102, 103, 104, 105], 2),
        ... })
        >>> model = gs.GLMM("sick ~ winter + (1 | herd)", data, "binomial", trials="animals")
        >>> fit = model.fit(quadrature_points=15)
        >>> fit.params.round(1).to_dict()
        {'Intercept': -1.9, 'winter': 0.7}
        """
        options = estimation.Options.read(self._training, reml, quadrature_points, tol, max_iter)
        return estimation.fit(self._training, options, arguments.flag(progress, "progress"))

    def fit_path(self, **options: object) -> NoReturn:
        """Raise ValueError, as a mixed model takes no penalty. See `GLM.fit_path`.

        Parameters
        ----------
        **options
            They are not used.

        Returns
        -------
        NoReturn
            It always raises.

        Examples
        --------
        >>> data = pd.DataFrame({"firm": list("aabbcc"), "y": [1, 2, 4, 6, 9, 8]})
        >>> gs.GLMM("y ~ (1 | firm)", data).fit_path()  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        ValueError: a mixed model takes no penalty, so it has no fit_path...
        """
        raise ValueError(
            "a mixed model takes no penalty, so it has no fit_path. Use GLM.fit_path with the "
            "grouping factors among the terms, or shrink the coefficients with a prior in sample"
        )

    def to_jax(self) -> ConditionalLogLikelihood:
        """Make the log-likelihood, given the group effects, a function of JAX's arrays.

        Your own model supplies the effects and their prior. The function holds a second copy of X
        on the device, and is otherwise like that of `GLM.to_jax`.

        Returns
        -------
        callable
            ``f(params, random_effects, offset=None)``. `params` is in the order of `names`.
            `random_effects` is a dict with a matrix for each group, whose rows are ``f.levels[g]``
            and whose columns are ``f.columns[g]``. A group of one column may have a vector.
            A map or a series has one column. A smooth has one row, with the coefficients of its
            basis, whose prior is independent normal. The linear part of ``s`` and ``rw2`` is in
            `params`, so leave it out of their effects.

        Examples
        --------
        >>> data = pd.DataFrame({"count": [2, 3, 6, 7], "site": ["a", "a", "b", "b"]})
        >>> f = gs.GLMM("count ~ (1 | site)", data, "poisson").to_jax()
        >>> round(float(f([1.4], {"site": [-0.5, 0.5]})), 2)
        -6.68
        """
        return ConditionalLogLikelihood(self._training, autodiff.in_jax)

    def to_pytensor(self) -> ConditionalLogLikelihood:
        """Make the log-likelihood, given the group effects, a function of PyTensor's variables.

        See `GLM.to_pytensor` for PyMC's settings on a GPU.

        Returns
        -------
        callable
            ``f(params, random_effects, offset=None)``, as for `to_jax`.

        Examples
        --------
        >>> data = pd.DataFrame({"count": [2, 3, 6, 7], "site": ["a", "a", "b", "b"]})
        >>> f = gs.GLMM("count ~ (1 | site)", data, "poisson").to_pytensor()
        >>> round(float(f([1.4], {"site": [-0.5, 0.5]}).eval(mode="FAST_COMPILE")), 2)
        -6.68
        """
        return ConditionalLogLikelihood(self._training, autodiff.in_pytensor)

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
        effect_memory: float | None = None,
    ) -> GLMMPosterior:
        """Draw the coefficients, the variance components and the effects from their posterior.

        The sampler is exact, and chooses its own parametrisation for each level. It needs no
        fit, and works where the fit is singular or separated.

        Parameters
        ----------
        draws, tune, chains, seed, target_accept, progress, checkpoint
            As for `GLM.sample`.
        prior : Prior or dict, optional
            As for `GLM.sample`. A dict's keys may also be the names of variance components, such as
            ``"sd(Intercept|g)"`` or ``"share(area)"``, a bar term or a structured term, or
            ``"sd"``, ``"cor"``, ``"share"`` and ``"rho"`` for all the others. The defaults are
            scaled to the data, and shown in the summary. A structured term's shrink it towards no
            effect.
        effect_memory : float, optional
            The bytes of host memory for the draws of the group effects, which are thinned to fit.
            The default is 128 MiB. The effects' means and standard deviations use every draw.

        Returns
        -------
        GLMMPosterior
            The draws, with their diagnostics and predictions.

        Warns
        -----
        ConvergenceWarning
            As for `GLM.sample`, and also if some group effect has mixed poorly.
        DataWarning
            If a group has a level for each row, and ``sigma`` or a gamma's ``shape`` has no prior
            of yours.

        Examples
        --------
        >>> data = pd.DataFrame({
        ...     "sick": [1, 2, 9, 12, 3, 5, 0, 1, 6, 10],
        ...     "animals": 20,
        ...     "winter": [0, 1] * 5,
        ...     "herd": np.repeat([101, 102, 103, 104, 105], 2),
        ... })
        >>> model = gs.GLMM("sick ~ winter + (1 | herd)", data, "binomial", trials="animals")
        >>> posterior = model.sample(seed=1, progress=False)
        >>> posterior.names
        ['Intercept', 'winter', 'sd(Intercept|herd)']
        >>> round(float(posterior.draws[..., 1].mean()), 1)
        0.7
        """
        settings = runs.Settings.read(chains, tune, draws, target_accept)
        shows_progress = arguments.flag(progress, "progress")
        posterior = sampling.sample(
            self._training, prior, settings, seed, shows_progress, checkpoint, effect_memory
        )
        warn_if_unreliable(posterior)
        return posterior

    def sample_prior(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        prior: PriorArgument = None,
        seed: int | None = None,
        effect_memory: float | None = None,
    ) -> GLMMPosterior:
        """Make independent draws of the parameters and effects from the prior that `sample` uses.

        Parameters
        ----------
        draws, chains, prior, seed, effect_memory
            As for `sample`. The prior must be proper. The chains only give the result the shape of
            a posterior's.

        Returns
        -------
        GLMMPosterior
            The draws. Its ``predict(which="response")`` gives the prior predictive distribution.

        Examples
        --------
        >>> data = pd.DataFrame({"sick": [1, 2, 9, 12, 3, 5], "herd": [1, 1, 2, 2, 3, 3]})
        >>> model = gs.GLMM("sick ~ 1 + (1 | herd)", data, "poisson")
        >>> drawn = model.sample_prior(prior={"sd": gs.priors.Exponential(2)}, seed=1)
        >>> round(float(drawn.draws[..., 1].mean()), 1)
        0.5
        >>> drawn.random_effect_draws("herd").shape
        (4, 1000, 3, 1)
        """
        return prior_draws.sample(self._training, prior, chains, draws, seed, effect_memory)

    def __repr__(self) -> str:
        levels = "".join(f"{count} levels of {name}, " for name, count in self.level_counts.items())
        return (
            f"<GLMM {self._training._predictor.family} {self.formula!r}: {self.nobs} rows, "
            f"{levels}on {self._training._device_spec}>"
        )
