"""The public methods for marginal effects and means, which every fit and posterior has."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import ArrayLike

from gpustat._glm.marginal.options import Options, read_by
from gpustat._glm.result import Result
from gpustat._glm.types import FloatArray, RowValues, TableLike

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from gpustat._glm.fitted import FittedModel
    from gpustat._glm.marginal.source import Source

By: TypeAlias = str | Sequence[str] | ArrayLike | TableLike | None
RandomEffects: TypeAlias = bool | str | Sequence[str] | None

_TABLE_POINTS = 5  # the values of a number that a table has by default


class Marginals(Result):
    """The part of a result that averages its predictions and their slopes."""

    @abstractmethod
    def _marginal_source(self, options: Options) -> Source:
        """Describe this result, with its rows in this process."""

    def _partitions(self, options: Options) -> Callable[..., list[Any]] | None:
        """Give `Source.over_partitions`."""
        return None

    def _source(self, method: str, by: By, *others: Any) -> Source:
        """Read the arguments. The `others` are in the order of `Options`."""
        source = self._marginal_source(options := Options(method, read_by(by), *others))
        source.over_partitions = self._partitions(options)
        return source

    def marginal_effects(
        self,
        by: By = None,
        *,
        variables: str | Iterable[str] | None = None,
        new: ArrayLike | TableLike | None = None,
        weights: RowValues | None = None,
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        level: float = 0.95,
        random_effects: RandomEffects = None,
        thin: int | None = None,
    ) -> pd.DataFrame:
        """Average each variable's effect on the mean over the rows.

        A number's effect is the derivative of the mean by it, through every term that reads it. A
        factor's or a boolean's is the change in the mean when all rows move from the reference
        level to another. A fit's errors come from its own covariance, by the delta method. A
        posterior computes the averages for each draw, and summarises those.

        Parameters
        ----------
        by : str, list of str, array_like or DataFrame, optional
            Average within each group of rows. Give the names of columns, or a label for each row.
        variables : str or list of str, optional
            The variables, by their columns' names. The default is all of them. Without a formula
            they are the columns of X.
        new : DataFrame, dict or array_like, optional
            The rows to average over, as in ``predict``. The default is the training rows, which a
            result from `gpustat.load` does not have.
        weights : array_like or str, optional
            Each row's weight in the average: an array, a column's name, or 1 to count the rows
            equally. The default is the product of the model's weights, frequency weights and
            trials.
        offset, exposure : array_like or str, optional
            As in ``predict``. Each row keeps its own by default. ``exposure=1`` gives rates.
        level : float, default 0.95
            The level of the intervals.
        random_effects : bool or list of str, optional
            For a mixed model, the groups whose effects the rows keep, as in ``predict``. The
            default is all of them. A fit's errors take those effects as known, except a smooth's
            and those of a grouping factor that is in `by`.
        thin : int, optional
            For a posterior, use only ``draws[:, ::thin]``.

        Returns
        -------
        DataFrame
            The columns ``estimate``, ``se``, ``lower``, ``upper`` and ``pvalue``. A row is named
            after a variable, or after a level's difference from the reference, as ``zone[T.b]``.
            The index has further levels for `by` and for the outcome's classes. A posterior gives
            its mean, its sd, a central interval, and twice the probability of the rarer sign.

        Warns
        -----
        DataWarning
            If an estimate depends on an aliased coefficient, or has no standard error.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3] * 2, "sex": list("ffffmmmm")})
        >>> data["count"] = [2, 3, 6, 7, 3, 7, 9, 16]
        >>> fit = gs.GLM.from_formula("count ~ np.log1p(dose) + sex", data, "poisson").fit()
        >>> fit.marginal_effects()["estimate"].round(2).to_dict()
        {'dose': 2.88, 'sex[T.m]': 4.25}
        """
        from gpustat._glm.marginal.requests import Request

        others = new, weights, offset, exposure, level, random_effects, thin
        source = self._source("marginal_effects", by, *others)
        return Request.of_effects(source, variables).tabulate(source)

    def marginal_means(
        self,
        variables: str | Iterable[str] | Mapping[str, ArrayLike | None] | None = None,
        by: By = None,
        *,
        new: ArrayLike | TableLike | None = None,
        weights: RowValues | None = None,
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        level: float = 0.95,
        random_effects: RandomEffects = None,
        thin: int | None = None,
    ) -> pd.DataFrame:
        """Average the predictions, with every row set to each value of some variables.

        The other variables keep each row's own values. These averages are also called predictive
        margins, or standardised means.

        Parameters
        ----------
        variables : str, list of str or dict, optional
            The variables to set, in all combinations. A dict gives each its values, or None for the
            default. That is a factor's levels. For a number it is the distinct values if there are
            at most 10, and otherwise 5 that span its range evenly. With no variables, the rows stay
            as they are.
        by, new, weights, offset, exposure, level, random_effects, thin
            As in `marginal_effects`.

        Returns
        -------
        DataFrame
            The columns ``estimate``, ``se``, ``lower`` and ``upper``. The index has the variables'
            values, then `by`, then the outcome's classes. A fit's interval stays within the
            bounds of the mean. A separated level's error is infinite.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3] * 2, "sex": list("ffffmmmm")})
        >>> data["count"] = [2, 3, 6, 7, 3, 7, 9, 16]
        >>> fit = gs.GLM.from_formula("count ~ dose + sex", data, "poisson").fit()
        >>> fit.marginal_means("sex").loc["m"].round(2).to_dict()
        {'estimate': 8.75, 'se': 1.48, 'lower': 5.85, 'upper': 11.65}
        >>> fit.marginal_means({"dose": [0, 2]})["estimate"].round(1).to_dict()
        {0: 2.8, 2: 7.3}
        """
        from gpustat._glm.marginal.requests import Request, read_variables

        others = new, weights, offset, exposure, level, random_effects, thin
        source = self._source("marginal_means", by, *others)
        chosen = read_variables(source, variables)
        return Request.of_means(source, chosen, _TABLE_POINTS).tabulate(source)

    def plot_effect(
        self,
        variables: str | Iterable[str] | Mapping[str, ArrayLike | None],
        by: By = None,
        *,
        new: ArrayLike | TableLike | None = None,
        weights: RowValues | None = None,
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        level: float = 0.95,
        random_effects: RandomEffects = None,
        thin: int | None = None,
    ) -> Figure:
        """Draw `marginal_means` along a variable, with their intervals.

        A number gets a curve in a band, and a factor gets points with bars. Beyond 30 levels, they
        are sorted by their means, and only the ends are named. An interval that is far wider than
        the rest runs off the axis.

        Parameters
        ----------
        variables : str, list of str or dict
            As in `marginal_means`. The first goes along the axis, and a number's default is 50
            values. Each value of any others gets a colour.
        by : str, list of str, array_like or DataFrame, optional
            As in `marginal_effects`. Each group gets a colour, up to 12 in all.
        new, weights, offset, exposure, level, random_effects, thin
            As in `marginal_effects`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. Each class of a multinomial or ordinal outcome has a panel.

        Examples
        --------
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3] * 2, "sex": list("ffffmmmm")})
        >>> data["count"] = [2, 3, 6, 7, 3, 7, 9, 16]
        >>> fit = gs.GLM.from_formula("count ~ dose + sex", data, "poisson").fit()
        >>> fit.plot_effect("dose", by="sex").axes[0].get_xlabel()
        'dose'
        """
        from gpustat._glm.marginal import plots

        others = new, weights, offset, exposure, level, random_effects, thin
        return plots.plot(self._source("plot_effect", by, *others), variables)


class FitMarginals(Marginals):
    """`Marginals` for a fit."""

    @property
    @abstractmethod
    def _fitted(self) -> FittedModel: ...

    def _marginal_source(self, options: Options) -> Source:
        from gpustat._glm.marginal.estimates import FitSource

        return FitSource(self, options, self._fitted)


class DrawMarginals(Marginals):
    """`Marginals` for a posterior."""

    @abstractmethod
    def _read_thin(self, thin: int) -> int: ...

    @abstractmethod
    def _draws_of(self, names: Sequence[str], thin: int = 1) -> FloatArray: ...

    def _marginal_source(self, options: Options) -> Source:
        from gpustat._glm.marginal.draws import DrawSource

        thin = 1 if options.thin is None else self._read_thin(options.thin)
        return DrawSource(self, options, self._draws_of(self._predictor.names, thin))
