"""What the posteriors of a GLM and of a mixed model share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote
from gpustat._glm import draw_predictions, ratios
from gpustat._glm.checks.results import PosteriorChecks
from gpustat._glm.contrasts import draw_table
from gpustat._glm.contrasts import of_draws as contrast_of_draws
from gpustat._glm.draw_predictions import DrawPredictions, GroupEffects
from gpustat._glm.marginal.methods import DrawMarginals
from gpustat._glm.predictor import PredictionData, Predictor
from gpustat._glm.restrictions import Contrasts, Parameters
from gpustat._glm.result import TrainingData
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arguments, limits
from gpustat._report import draw_plots, draw_tables, inference_data, shortening

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MAX_PLOTTED = 24

_STAT_DTYPES = {"diverging": np.bool_, "n_steps": np.int64, "tree_depth": np.int64}


class RowRequest(NamedTuple):
    """The checked arguments of ``to_arviz`` that concern the training rows."""

    log_likelihood: bool
    predictive: bool
    thin: int
    seed: int

    @classmethod
    def read(cls, log_likelihood: bool, predictive: bool, thin: int, seed: int | None) -> Self:
        """Check the flags and the seed."""
        predictive = arguments.flag(predictive, "posterior_predictive")
        if seed is not None and not predictive:
            raise ValueError("seed is used only with posterior_predictive=True")
        log_likelihood = arguments.flag(log_likelihood, "log_likelihood")
        return cls(log_likelihood, predictive, thin, arguments.seed(seed))


class Variable(NamedTuple):
    """A further variable for ArviZ. `dims` names and labels its axes after the chains and draws."""

    name: str
    values: FloatArray
    dims: dict[str, NDArray[Any]]


class BasePosterior(PosteriorChecks, DrawMarginals):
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

    @property
    def _is_prior(self) -> bool:
        """Whether the draws are independent ones from the prior, which no sampler made."""
        return not self.stats

    def _draws_of(self, names: Sequence[str], thin: int = 1) -> FloatArray:
        """Give some parameters of draws 0, thin, 2 thin and so on, one chain after another."""
        positions = {name: position for position, name in enumerate(self.names)}
        draws = self.draws[:, ::thin].take([positions[name] for name in names], axis=2)
        return draws.reshape(draws.shape[0] * draws.shape[1], len(names))

    @property
    def _parameters(self) -> Parameters:
        return Parameters(self._predictor, self.names, np.zeros(len(self.names), bool))

    @property
    def _is_coefficient(self) -> BoolArray:
        """Which parameters are on the link's scale: the coefficients and any cutpoints."""
        return np.arange(len(self.names)) < len(self._predictor.link_scale_names)

    def summary(self, *, exponentiate: bool = False) -> pd.DataFrame:
        """Tabulate each parameter's moments, quantiles, convergence diagnostics and prior.

        R-hat and the effective sample sizes are the rank-normalised ones that ArviZ computes.

        Parameters
        ----------
        exponentiate : bool, default False
            Summarise exp(draws) for the coefficients and cutpoints, which gives odds ratios or rate
            ratios, as in `GLMFit.summary`. Other parameters, such as a shape or the variance
            components, stay as they are. So do R-hat, the sample sizes and the priors.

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
        draws, diagnostics, note = self.draws, self._diagnostics, ""
        if name := ratios.read(exponentiate, self._predictor.family, self._predictor.outcome):
            draws, diagnostics = ratios.exponentiate_draws(draws, diagnostics, self._is_coefficient)
            note = (
                f"The coefficients are shown as {name}s, but their priors are for the logarithms."
            )
            if others := self.names[np.count_nonzero(self._is_coefficient) :]:
                note += f" Not exponentiated: {quote(others)}."
        terms = self._predictor.terms_by_name()
        return draw_tables.summarise(draws, self.names, diagnostics, self._priors, terms, note)

    def contrast(
        self, contrasts: Contrasts, *, level: float = 0.95, exponentiate: bool = False
    ) -> pd.DataFrame:
        """Summarise the posterior of linear combinations of the parameters.

        Parameters
        ----------
        contrasts : str, list, dict, array_like or tuple
            As in `GLMFit.contrast`, but of any of `names`. A matrix has a column for each.
        level : float, default 0.95
            The probability of each interval, whose two tails are equal.
        exponentiate : bool, default False
            Exponentiate each draw of the combination first, which gives a ratio.

        Returns
        -------
        DataFrame
            A row for each combination. ``estimate`` and ``se`` are the posterior mean and standard
            deviation, and ``lower`` and ``upper`` are quantiles. ``pvalue`` is twice the share of
            the draws on the less likely side of 0, or of an equation's constant.

        Examples
        --------
        >>> data = pd.DataFrame({"zone": list("aabbcc"), "count": [2, 3, 6, 7, 9, 8]})
        >>> model = gs.GLM.from_formula("count ~ zone", data, "poisson")
        >>> table = model.sample(seed=1, progress=False).contrast("zone[T.c] - zone[T.b]")
        >>> table[["estimate", "se"]].round(1).to_numpy().tolist()
        [[0.3, 0.4]]
        """
        draws = self.draws.reshape(-1, len(self.names))
        return contrast_of_draws(
            self._parameters, draws, self._is_coefficient, contrasts, level, exponentiate
        )

    def conf_int(
        self,
        level: float = 0.95,
        *,
        method: str = "quantile",
        names: str | Iterable[str] | None = None,
    ) -> pd.DataFrame:
        """Compute credible intervals, whose two tails have equal probability.

        Parameters
        ----------
        level : float, default 0.95
            The probability of each interval.
        method : {"quantile"}, default "quantile"
            The draws already have the likelihood's shape, so a fit's methods raise ValueError.
        names : str or list of str, optional
            The parameters or terms to give intervals for. The default is all of them.

        Returns
        -------
        DataFrame
            A row for each parameter, with the lower bound in column 0 and the upper in column 1.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> model = gs.GLM.from_formula("count ~ dose", data, "poisson")
        >>> model.sample(seed=1, progress=False).conf_int(0.9, names="dose").round(1)
                0    1
        dose  0.3  0.6
        """
        import pandas as pd

        if method in ("wald", "profile"):
            raise ValueError(
                f"method={method!r} is for the result of fit(). A posterior's intervals are the "
                "quantiles of its draws, so leave method out"
            )
        arguments.choice(method, "method", ["quantile"])
        chosen = [self.names[j] for j in self._parameters.choose(names)]
        table = draw_table(self._draws_of(chosen), level)
        return pd.DataFrame({0: table["lower"], 1: table["upper"]}, chosen)

    def anova(self, test: str | None = None) -> NoReturn:
        """Raise ValueError, as a posterior has no tests of terms. See `GLMFit.anova`.

        Parameters
        ----------
        test : str, optional
            It is not used.

        Examples
        --------
        >>> posterior = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson").sample(seed=1, progress=False)
        >>> try:
        ...     posterior.anova()
        ... except ValueError as error:
        ...     print(str(error).partition(";")[0])
        a posterior has no tests of terms
        """
        raise ValueError(
            "a posterior has no tests of terms; use contrast for a term's coefficients, compare "
            "models with to_arviz(log_likelihood=True) and arviz.compare, or use fit().anova()"
        )

    def plot(self, names: str | Sequence[str] | None = None) -> Figure:
        """Draw the chains' traces and the posterior intervals of some parameters.

        Parameters
        ----------
        names : str or list of str, optional
            The parameters to draw. The default is the first 24, with only a few of a long term.
            A mixed model's include its variance components, or the first 8 of them. By default
            the effects of any structured terms are also drawn, as by ``plot_random_effects``.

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
        footer = self._plot_footer() if names is None else None
        figure = draw_plots.plot_draws(draws, chosen, diverging, footer)
        if names is None and len(chosen) < len(self.names):
            which = "The first " if chosen == self.names[: len(chosen)] else ""
            figure.suptitle(f"{which}{len(chosen)} of {len(self.names)} parameters")
        return figure

    def _plot_footer(self) -> draw_plots.Footer | None:
        return None

    def _names_to_plot(self) -> list[str]:
        if len(self.names) <= _MAX_PLOTTED:
            return self.names
        lines = shortening.shorten_terms(self.names, self._predictor.terms_by_name())
        return [self.names[line] for line in lines if isinstance(line, int)][:_MAX_PLOTTED]

    # Results for each draw and row.

    def _read_thin(self, thin: int) -> int:
        return min(arguments.whole_number(thin, "thin", 1), self.draws.shape[1])

    def _read_prediction_rows(
        self, new: object, which: str, new_levels: str, **row_arguments: object
    ) -> PredictionData:
        """Check `predict`'s argument `which`, and read the rows that it needs."""
        needed = ["offset", "exposure"]
        if arguments.choice(which, "which", ("mean", "linear", "response")) == "response":
            needed.append("weights" if self._predictor.family.has_dispersion else "trials")
        elif row_arguments.get("trials") is not None:
            raise ValueError("trials are used only with which='response'")
        return self._prediction_data(new, needed, new_levels, **row_arguments)

    def _check_memory(self, rows: int, numbers: int, thin: int, subject: str, remedy: str) -> None:
        """Refuse a result of so many `numbers` for each row and draw, if it cannot be held."""
        count = self.draws[:, ::thin, 0].size
        subject = f"{subject} of {count:,} draws for {rows:,} rows"
        remedy = f"pass {'a larger ' * (thin > 1)}thin= to use fewer draws{remedy}"
        limits.check_memory(8.0 * count * rows * numbers, subject, remedy)

    def _by_chain(self, values: NDArray[Any]) -> NDArray[Any]:
        chains = len(self.draws)
        return values.reshape(chains, len(values) // chains, *values.shape[1:])

    def _predictions(
        self, data: PredictionData, thin: int, effects: GroupEffects | None
    ) -> DrawPredictions:
        params = self._draws_of(self._predictor.names, thin)
        has_long_tails = self._is_prior or bool(effects and effects.has_drawn_levels)
        return DrawPredictions(self._predictor, data, params, effects, has_long_tails)

    def _predict(
        self,
        data: PredictionData,
        which: str,
        thin: int,
        seed: int,
        allows_nan: bool,
        effects: GroupEffects | None = None,
    ) -> NDArray[Any]:
        """Do the work of `predict`, whose arguments have been checked."""
        numbers = draw_predictions.numbers_per_row(self._predictor.family, which)
        remedy = ", or predict for fewer rows at a time"
        self._check_memory(data.rows.count, numbers, thin, "the predictions", remedy)
        predictions = self._predictions(data, thin, effects)
        if which == "response":
            return self._by_chain(predictions.simulate(seed, allows_nan))
        return self._by_chain(predictions.predict(which))

    def _training_effects(self, thin: int) -> GroupEffects | None:
        """Give the random effects of the training rows, if the model has any."""
        return None

    def _observations(self, request: RowRequest) -> dict[str, NDArray[Any]]:
        """Compute ArviZ's arrays for the rows of positive weight, which are on their last axes."""
        model, family = self._require_local_model("to_arviz"), self._predictor.family
        is_active = model._rows_with_weight()
        rows = slice(None) if is_active.all() else np.flatnonzero(is_active)
        y = np.asarray(model._core.row_data("y"))[rows]
        values: dict[str, NDArray[Any]] = {"positions": model._rows.positions[rows]}
        # ArviZ chooses between a histogram and a density by the type.
        is_discrete = not family.has_dispersion and (y == np.rint(y)).all()
        values["observed"] = y.astype(np.int64) if is_discrete else y
        data, effects = self._prediction_data(None, ()), self._training_effects(request.thin)
        predictions = self._predictions(data, request.thin, effects).with_numbered_classes()
        if request.predictive:
            values["predictive"] = predictions.simulate(request.seed, rows=rows)
        if request.log_likelihood:
            values["log_likelihood"] = predictions.log_likelihoods(model._core, rows)
        return values

    def _to_arviz(self, request: RowRequest, variables: Sequence[Variable] = ()) -> Any:
        """Do the work of `to_arviz`. The `variables` are already thinned."""
        thin, kind = request.thin, "prior" if self._is_prior else "posterior"
        export = inference_data.Export(self.draws, self.names, thin, kind)
        for name, values in self.stats.items():
            export.add("sample_stats", name, values[:, ::thin])
        if request.log_likelihood or request.predictive:
            purpose = "log_likelihood" if request.log_likelihood else "posterior_predictive"
            rows = self._require_model(f"{purpose}=True").nobs
            numbers = draw_predictions.numbers_per_row(self._predictor.family, "response")
            numbers = numbers * request.predictive + request.log_likelihood
            self._check_memory(rows, numbers, thin, "ArviZ's arrays", "")
            arrays, outcome = self._observations(request), export.reserve("y")
            dims = [export.add_dim("row", arrays["positions"])]
            export.add("observed_data", outcome, arrays["observed"], dims)
            for group, key in (("log_likelihood",) * 2, (f"{kind}_predictive", "predictive")):
                if key in arrays:
                    export.add(group, outcome, self._by_chain(arrays[key]), dims)
        for name, values, labels in variables:
            dims = [export.add_dim(*dim) for dim in labels.items()]
            export.add(kind, export.reserve(name), values, dims)
        return export.convert()

    def _content(self) -> dict[str, Any]:
        content = {"draws": self.draws, "stats": self.stats, "priors": self._priors}
        return content | {"seed": self.seed, "names": self.names}

    def _size_text(self) -> str:
        chains, draws, size = self.draws.shape
        return (
            f"{size} parameters: {chains} chains of {draws} draws"
            + " from the prior" * self._is_prior
        )

    def __repr__(self) -> str:
        return f"<{self._public_name} of {self._size_text()}, on {self._device_spec}>"
