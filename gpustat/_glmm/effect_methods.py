"""The methods with which a mixed posterior reports its group effects."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gpustat._base.caching import cached_property
from gpustat._glm.base_posterior import BasePosterior
from gpustat._glm.types import FloatArray
from gpustat._glmm import effect_draws, plots
from gpustat._glmm.effect_diagnostics import Limits
from gpustat._glmm.effect_draws import EffectDraws
from gpustat._glmm.effect_maps import EffectMaps, Mapped
from gpustat._glmm.effect_reports import Report
from gpustat._glmm.groups import Group
from gpustat._glmm.structured.base import Structured
from gpustat._input import arguments
from gpustat._report.draw_plots import Footer

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class EffectMethods(BasePosterior, EffectMaps):
    """The part of `GLMMPosterior` that tabulates and draws the group effects."""

    _groups: tuple[Group, ...]
    _effects: tuple[EffectDraws, ...]  # of each group, all with the same thinning

    @property
    def thin(self) -> int:
        """The thinning of the group effects: those of ``draws[:, ::thin]`` were kept.

        It is 1 unless all their draws would have taken more than ``effect_memory``.
        """
        return self._effects[0].thin

    def _pairs(self) -> list[tuple[Group, EffectDraws]]:
        return list(zip(self._groups, self._effects, strict=True))

    def _reports(self) -> list[Report]:
        reports = []
        for group, effects in self._pairs():
            trend = group.trend if isinstance(group, Structured) else None
            slopes = None if trend is None else self.draws[..., self.names.index(trend)]
            reports.append(Report(group, effects, self.draws.shape[1], slopes))
        return reports

    def _find(self, group: str) -> Report:
        by_name = {report.group.name: report for report in self._reports()}
        return by_name[arguments.choice(group, "group", list(by_name))]

    @cached_property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For each group, the posterior means of its effects, in a frame of levels by columns.

        They are over all the draws, whatever `thin` is. A group such as ``a:b`` joins the labels of
        its levels with a colon. A structured term's key is its first argument, and its first column
        is its whole effect, as in `GLMMFit.random_effects`.
        """
        return {each.group.name: each.frame(each.mean()) for each in self._reports()}

    @cached_property
    def random_effects_sd(self) -> dict[str, pd.DataFrame]:
        """The posterior standard deviations of the effects, in the layout of `random_effects`.

        They include the uncertainty of the coefficients and the variances. They are over all the
        draws, except that those of ``rw2``, ``s`` and a ``bym2``'s independent part are over the
        kept ones.
        """
        return {each.group.name: each.frame(each.sd()) for each in self._reports()}

    def random_effect_draws(self, group: str) -> FloatArray:
        """Give the draws that were kept of one group's effects.

        Parameters
        ----------
        group : str
            A key of `random_effects`.

        Returns
        -------
        ndarray
            A read-only array of shape (chains, kept draws, levels, columns). Its draws are those of
            ``draws[:, ::thin]``. Its levels and columns are those of `random_effects`.

        Examples
        --------
        >>> data = pd.DataFrame({"plot": list("aaabbbcccddd")})
        >>> data["y"] = [1, 2, 2, 4, 6, 5, 7, 8, 9, 3, 5, 4]
        >>> posterior = gs.GLMM("y ~ 1 + (1 | plot)", data).sample(seed=1, progress=False)
        >>> effects = posterior.random_effect_draws("plot")
        >>> effects.shape, posterior.thin
        ((4, 1000, 4, 1), 1)
        >>> bool((effects[..., 2, 0] > effects[..., 0, 0]).mean() > 0.9)
        True
        """
        view = self._find(group).draws().view()
        view.flags.writeable = False
        return view

    def exceedance(self, group: str, value: float = 1.0) -> pd.Series[float]:
        """Give each level's probability that the exponential of its effect is above a value.

        Under a log link that is the chance that an area's relative risk passes `value`, once the
        other terms are allowed for. Under the logit link it concerns an odds ratio.

        If `thin` is 1, it is the share of the draws that pass. Otherwise the mean and sd of all the
        draws locate each effect's distribution, and the kept draws give its shape. That halves the
        error of counting 500 kept draws.

        Parameters
        ----------
        group : str
            A key of `random_effects`. The effect is the first column of that frame.
        value : float, default 1.0
            The positive threshold. To ask whether the effect itself is above c, pass ``exp(c)``.

        Returns
        -------
        Series
            The probabilities, by id. Its ``attrs`` count the ``draws`` and the ``kept_draws``.

        Warns
        -----
        ConvergenceWarning
            If thinning left fewer than 200 draws.

        Examples
        --------
        >>> data = pd.DataFrame({"area": range(6), "cases": [2, 4, 9, 11, 24, 30], "expected": 12})
        >>> graph = np.eye(6, k=1) + np.eye(6, k=-1)
        >>> model = gs.GLMM("cases ~ bym2(area, graph)", data, "poisson", exposure="expected")
        >>> chances = model.sample(seed=1, progress=False).exceedance("area", 1.0)
        >>> chances.index[chances > 0.95].tolist()
        [4, 5]
        """
        return self._find(group).exceedance(value)

    def _limits(self) -> Limits:
        return Limits.of(len(self.draws), effect_draws.count(self._groups))

    def random_effect_summary(self, group: str) -> pd.DataFrame:
        """Tabulate the moments, quantiles and convergence diagnostics of one group's effects.

        The quantiles come from the kept draws, and are NaN if thinning left fewer than 200. The
        other columns cover all the draws. ``r_hat`` is the classical one of split chains, and
        ``ess`` is that of the mean, from 8 batches in each chain. Both are noisy, so among many
        effects a few look poor by chance. The column ``unreliable`` allows for that, and marks the
        effects that `GLMM.sample` warns of. A structured term's ``sd`` is as in
        `random_effects_sd`.

        Parameters
        ----------
        group : str
            A key of `random_effects`.

        Returns
        -------
        DataFrame
            A row for each level and each column of `random_effects`, under an index of both.

        Examples
        --------
        >>> data = pd.DataFrame({"plot": list("aaabbbcccddd")})
        >>> data["y"] = [1, 2, 2, 4, 6, 5, 7, 8, 9, 3, 5, 4]
        >>> posterior = gs.GLMM("y ~ 1 + (1 | plot)", data).sample(seed=1, progress=False)
        >>> table = posterior.random_effect_summary("plot")
        >>> list(table.columns)
        ['mean', 'sd', '2.5%', '50%', '97.5%', 'mcse_mean', 'ess', 'r_hat', 'unreliable']
        >>> table.index[0]
        ('a', 'Intercept')
        """
        return self._find(group).summary(self._limits())

    def plot_random_effects(self, groups: str | Iterable[str] | None = None) -> Figure:
        """Draw a caterpillar plot for each column of `random_effects`, up to 12 of them.

        The levels are sorted by their means, and each has the 95% interval of its kept draws. If
        thinning left fewer than 200 draws, the intervals are 1.96 times `random_effects_sd`. Beyond
        300 levels, a plot shows evenly spaced ranks and both ends. The terms ``s``, ``rw1``,
        ``rw2`` and ``ar1`` are drawn as curves, in such a band.

        Parameters
        ----------
        groups : str or list of str, optional
            The groups to draw. The default is all of them.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.

        Examples
        --------
        >>> data = pd.DataFrame({"plot": list("aaabbbcccddd")})
        >>> data["y"] = [1, 2, 2, 4, 6, 5, 7, 8, 9, 3, 5, 4]
        >>> posterior = gs.GLMM("y ~ 1 + (1 | plot)", data).sample(seed=1, progress=False)
        >>> posterior.plot_random_effects().axes[0].get_title()
        'Intercept | plot'
        """
        reports, effects = self._reports(), []
        for k in plots.choose_groups(self._groups, groups):
            effects += reports[k].caterpillars()
        return plots.draw_effects(effects, self._predictor.family)

    def _plot_footer(self) -> Footer | None:
        terms = [each for each in self._reports() if isinstance(each.group, Structured)]
        return plots.footer([effects for term in terms for effects in term.caterpillars()])

    def _mapped(self, group: str) -> Mapped:
        report = self._find(group)
        means, sds = report.frame(report.mean()), report.frame(report.sd())
        return Mapped(report.group, self._predictor.family, means, sds)
