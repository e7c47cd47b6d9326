"""`GLMMPosterior`: the draws of a mixed model's parameters and group effects."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from gpustat._glm import posterior as glm_posterior
from gpustat._glm.base_posterior import RowRequest
from gpustat._glm.draw_predictions import DrawPredictions
from gpustat._glm.marginal.options import Options
from gpustat._glm.predictor import PredictionData, Predictor
from gpustat._glm.types import FloatArray, RowValues, TableLike
from gpustat._glmm import (
    effect_diagnostics,
    parameters,
    row_effects,
    storage,
)
from gpustat._glmm.effect_diagnostics import Diagnostics
from gpustat._glmm.effect_draws import EffectDraws
from gpustat._glmm.effect_methods import EffectMethods
from gpustat._glmm.marginal import MixedDrawSource
from gpustat._glmm.posterior_effects import GroupPart, PosteriorEffects
from gpustat._glmm.rows import effect_columns
from gpustat._glmm.structured.series import Series
from gpustat._glmm.training import Training
from gpustat._input import arguments

# What each rule takes as the effect of a level that the model lacks. None draws it.
_NEW_EFFECTS = {"raise": np.nan, "population": 0.0, "draw": None, "reference": 0.0, "nan": np.nan}

_MIN_PLOTTED_COMPONENTS = 8

_REMEDY = (
    "pass new_levels='draw' to draw an effect for such rows or new_levels='population' to give "
    "them an effect of 0, or leave the group out of random_effects"
)


class GLMMPosterior(EffectMethods):
    """Draws from the posterior distribution of a mixed model's parameters and group effects.

    `GLMM.sample` makes these. Whatever they share with `Posterior` or `GLMMFit` has the same name
    and meaning. The parameters have all their draws. The group effects have the means and standard
    deviations of all their draws, but only as many of the draws themselves as fit in
    ``effect_memory``.

    Attributes
    ----------
    draws : ndarray
        The parameters' draws after the warm-up, of shape (chains, draws, parameters). They are in
        the units of your data, and in the order of `names`.
    names : list of str
        The coefficients, any cutpoints, any scales of a horseshoe prior, and then the variance
        components, which are named as in `GLMMFit.variance_components`. Those include the sd of
        each structured term, and any share or rho.
    family, link, classes
        As in the model.
    stats : dict of ndarray
        The sampler's statistics, as in `Posterior`. Draws from `GLMM.sample_prior` have none.
    seed : int
        The seed that repeats this run on the same device.

    Examples
    --------
    >>> data = pd.DataFrame({"plot": list("aaabbbcccddd")})
    >>> data["y"] = [1, 2, 2, 4, 6, 5, 7, 8, 9, 3, 5, 4]
    >>> posterior = gs.GLMM("y ~ 1 + (1 | plot)", data).sample(seed=1, progress=False)
    >>> posterior.names
    ['Intercept', 'sd(Intercept|plot)', 'sigma']
    >>> posterior.random_effects["plot"]["Intercept"].idxmax()
    'c'
    """

    __module__ = "gpustat"

    _kind = "glmm_posterior"
    _public_name = "GLMMPosterior"

    @classmethod
    def _of(
        cls,
        training: Training,
        draws: FloatArray,
        stats: dict[str, FloatArray],
        effects: Sequence[EffectDraws],
        prior_descriptions: Sequence[str],
        seed: int,
        scale_names: Sequence[str] = (),
    ) -> Self:
        """Present a run. The draws and the descriptions are in the order of `parameters.names`."""
        run = draws, stats, prior_descriptions, seed
        names = parameters.names(training, scale_names)
        posterior = cls(training._predictor, training._device_spec, *run, training, names)
        posterior._groups, posterior._effects = training.groups, tuple(effects)
        return posterior

    def _names_to_plot(self) -> list[str]:
        """Keep room for the variance components, which come last."""
        first = self.names.index(parameters.component_names(self._groups)[0])
        components = self.names[first:][:_MIN_PLOTTED_COMPONENTS]
        names = super()._names_to_plot()
        missing = [name for name in components if name not in names]
        others = [name for name in names if name not in components]
        return others[: len(names) - len(components)] + components if missing else names

    # Predictions.

    def _read_effect_thin(self, thin: int | None, needs_effects: bool) -> int:
        if thin is None:
            return self.thin
        thin = self._read_thin(thin)
        if needs_effects and thin % self.thin and thin < self.draws.shape[1]:
            raise ValueError(
                f"thin must be a multiple of {self.thin}, as the group effects were kept for only "
                f"one draw in {self.thin}, not {thin}; to keep more, sample with a larger "
                "effect_memory"
            )
        return thin

    def _marginal_source(self, options: Options) -> MixedDrawSource:
        return MixedDrawSource(self, options, self._pairs(), self._read_effect_thin, self._draws_of)

    def _row_effects(
        self, parts: Sequence[GroupPart], thin: int, new_levels: str
    ) -> PosteriorEffects:
        return PosteriorEffects(parts, self.draws, self.names, thin, _NEW_EFFECTS[new_levels])

    def _training_effects(self, thin: int) -> PosteriorEffects:
        all_rows = cast(Training, self._model).group_rows
        pairs = zip(self._pairs(), all_rows, strict=True)
        parts = [GroupPart.of(*pair, rows, self.seed) for pair, rows in pairs]
        return self._row_effects(parts, thin, "population")

    def predict(
        self,
        new: TableLike | None = None,
        *,
        random_effects: bool | str | Sequence[str] = True,
        new_levels: str = "raise",
        which: str = "mean",
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        trials: RowValues | None = None,
        weights: RowValues | None = None,
        seed: int | None = None,
        thin: int | None = None,
    ) -> NDArray[Any]:
        """Predict from each of ``draws[:, ::thin]``, with the group effects of that same draw.

        Parameters
        ----------
        new : DataFrame or dict, optional
            A table, whose columns are matched by name. The default is the training rows.
        random_effects : bool or list of str, default True
            The groups whose effects to include: all, none, or those named. The others' effects are
            0, and `new` need not have their columns. Unless the link is the identity, the mean at
            an effect of 0 is that of a typical level, and not the average over levels. A smooth's
            curve always stays, and so does the straight line of ``rw2``.
        new_levels : {"raise", "draw", "population", "reference", "nan"}, default "raise"
            What to do with a level that the model does not have, or with a missing id. ``"draw"``
            draws its effects with each draw's own covariance. Rows that share a new level share
            those effects, and a row with no id gets its own. ``"population"`` gives it effects of
            0. With both, a new level of a fixed factor is still an error. ``"reference"`` and
            ``"nan"`` are as in `GLMMFit.predict`. With ``"nan"``, simulated counts are floats. An
            id that a term's graph lacks is a new level, which is drawn as an island. A series' new
            times are always drawn from its process, jointly, given each draw's effects.
        which : {"mean", "linear", "response"}, default "mean"
            What to predict: the mean, the linear predictor, or a simulated outcome. The outcomes
            are draws from the posterior predictive distribution.
        offset, exposure, trials, weights : array_like or str, optional
            As in `Posterior.predict`.
        seed : int, optional
            For ``which="response"``, ``new_levels="draw"`` and new times. The same seed gives the
            same result. It also gives a new level the same effects, whichever other rows are
            predicted with it, and the same set of new times the same path.
        thin : int, optional
            The default is the attribute `thin`, so that all predictions have the same draws. Any
            multiple of it gives a smaller result. With ``random_effects=False`` and no smooth, it
            may be any number, and 1 uses every draw.

        Returns
        -------
        ndarray
            Of shape (chains, thinned draws, rows). The means of an ordinal model add a last axis
            for the classes.

        Examples
        --------
        >>> data = pd.DataFrame({"plot": list("aaabbbcccddd")})
        >>> data["y"] = [1, 2, 2, 4, 6, 5, 7, 8, 9, 3, 5, 4]
        >>> posterior = gs.GLMM("y ~ 1 + (1 | plot)", data).sample(seed=1, progress=False)
        >>> means = posterior.predict({"plot": ["a", "z", "z"]}, new_levels="draw", seed=2)
        >>> means.shape
        (4, 1000, 3)
        >>> bool(means[..., 1].std() > means[..., 0].std())
        True
        >>> np.array_equal(means[..., 1], means[..., 2])
        True
        """
        passed = {"offset": offset, "exposure": exposure, "trials": trials, "weights": weights}
        data, thin, seed, effects = self._read_draws(
            new, which, random_effects, new_levels, seed, thin, **passed
        )
        return self._predict(data, which, thin, seed, new_levels == "nan", effects)

    def _linear_draws(self, new: object, **options: Any) -> DrawPredictions:
        data, thin, _, effects = self._read_draws(new, "linear", **options)
        return self._predictions(data, thin, effects)

    def _effect_columns(self, options: Mapping[str, Any]) -> Sequence[str]:
        return effect_columns(self._groups, options)

    def _read_draws(
        self,
        new: object,
        which: str,
        random_effects: object = True,
        new_levels: str = "raise",
        seed: int | None = None,
        thin: int | None = None,
        **passed: object,
    ) -> tuple[PredictionData, int, int, PosteriorEffects | None]:
        """Check `predict`'s arguments. Gives the rows, the thinning, the seed and the effects."""
        is_included = row_effects.choose_predictors(self._groups, random_effects)
        arguments.choice(new_levels, "new_levels", list(_NEW_EFFECTS))
        has_series = any(
            isinstance(g, Series) for g in itertools.compress(self._groups, is_included)
        )
        if seed is not None and which != "response" and new_levels != "draw" and not has_series:
            raise ValueError(
                "seed is used only with which='response' or new_levels='draw', or for a series' "
                "new times"
            )
        thin, seed = self._read_effect_thin(thin, any(is_included)), arguments.seed(seed)
        data = self._read_prediction_rows(new, which, row_effects.fixed_rule(new_levels), **passed)
        parts, training = [], cast("Training | None", self._model)
        for group, draws in itertools.compress(self._pairs(), is_included):
            rows = row_effects.read_rows(group, data, training, new_levels)
            # A training row of zero weight may have no level. Its mean is then NaN.
            if new_levels == "raise" and (new is not None or which == "response"):
                row_effects.refuse_new_levels(group.name, rows, _REMEDY, isinstance(group, Series))
            parts.append(GroupPart.of(group, draws, rows, seed))
        return data, thin, seed, self._row_effects(parts, thin, new_levels) if parts else None

    def to_arviz(
        self,
        log_likelihood: bool = False,
        *,
        posterior_predictive: bool = False,
        random_effects: bool | str | Sequence[str] = True,
        thin: int | None = None,
        seed: int | None = None,
    ) -> Any:
        """Convert ``draws[:, ::thin]`` for ArviZ, with their group effects and their `stats`.

        Parameters
        ----------
        log_likelihood, posterior_predictive : bool, default False
            As in `Posterior.to_arviz`. Both are conditional on the effects of all the groups, so
            ``arviz.loo`` rates the prediction of a new row in a known level.
        random_effects : bool or list of str, default True
            The groups whose effects become variables: all, none, or those named.
        thin : int, optional
            The default is the attribute `thin`. Any multiple of it gives a smaller result. If
            nothing that depends on the effects is included, it may be any number, and 1 converts
            every draw.
        seed : int, optional
            The same seed gives the same simulated outcomes.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            As from `Posterior.to_arviz`. The effects of a group g are the variable ``r_g``, with
            the dimensions ``g`` and ``g_term``. A name that is already in use gains an underscore.
            A structured term's coordinates are the rows and columns of its `random_effects`.

        Examples
        --------
        >>> data = pd.DataFrame({"plot": list("aaabbbcccddd")})
        >>> data["y"] = [1, 2, 2, 4, 6, 5, 7, 8, 9, 3, 5, 4]
        >>> posterior = gs.GLMM("y ~ 1 + (1 | plot)", data).sample(seed=1, progress=False)
        >>> converted = posterior.to_arviz(posterior_predictive=True, thin=10)
        >>> dict(converted.posterior["r_plot"].sizes)
        {'chain': 4, 'draw': 100, 'plot': 4, 'plot_term': 1}
        >>> converted.posterior_predictive["y"].shape
        (4, 100, 12)
        """
        is_included = row_effects.choose_groups(self._groups, random_effects)
        request = RowRequest.read(log_likelihood, posterior_predictive, self.thin, seed)
        needs_effects = any(is_included) or request.log_likelihood or request.predictive
        thin = self._read_effect_thin(thin, needs_effects)
        variables = [
            each.variable(thin) for each in itertools.compress(self._reports(), is_included)
        ]
        return self._to_arviz(request._replace(thin=thin), variables)

    # Saving.

    def _content(self) -> dict[str, Any]:
        groups = [group.flatten() for group in self._groups]
        return super()._content() | {"groups": groups, "effects": list(map(vars, self._effects))}

    @classmethod
    def _restore(
        cls, content: dict[str, Any], predictor: Predictor, trust: bool, scope: Mapping[str, Any]
    ) -> Self:
        """Make a posterior, with no model, from all of a saved file's content."""
        flat = content["result"]
        run = {key: flat[key] for key in ("draws", "stats", "priors", "seed", "names")}
        posterior = cls(predictor, content["device"], **run)
        posterior._groups = groups = storage.restore_groups(flat, predictor, trust, scope)
        posterior._effects = effects = tuple(
            storage.restore_effects(each, group, *posterior.draws.shape[:2])
            for each, group in zip(flat["effects"], groups, strict=True)
        )
        has_components = set(parameters.component_names(groups)) <= set(posterior.names)
        if not has_components or len({each.thin for each in effects}) > 1:
            raise ValueError("the draws are not of these groups")
        return posterior

    def _size_text(self) -> str:
        count = sum(group.effect_count for group in self._groups)
        thinning = f" kept from 1 draw in {self.thin}" * (self.thin > 1)
        return f"{super()._size_text()}, with {count} random effects{thinning}"


def warn_if_unreliable(posterior: GLMMPosterior) -> None:
    """Give a ConvergenceWarning for each diagnostic that the parameters or the effects fail."""
    glm_posterior.warn_if_unreliable(posterior)
    diagnostics = [Diagnostics.of(each, posterior.draws.shape[1]) for each in posterior._effects]
    effect_diagnostics.warn_if_unreliable(posterior._groups, diagnostics, posterior._limits())
