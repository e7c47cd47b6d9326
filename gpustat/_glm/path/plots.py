"""Drawing a path: the coefficients and the held-out deviance, against the penalty."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpustat._glm.path.estimates import PathEstimates, Scores
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import FloatArray, IntArray
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_LINES = 500
_COLOURS = [f"C{k}" for k in range(10) if k != 7]  # the eighth is grey, like the other terms
_OTHER_COLOUR = "0.75"
_COUNT_TICKS = 8
_FAR_LEVEL = 5.0  # on a log or logit scale, a level this far out is as good as separated


def _level_columns(predictor: Predictor) -> set[str]:
    """Name the columns of the terms that are made of factors alone, and so have no units."""
    if not (design := predictor.design):
        return set()
    from gpustat._formula import syntax

    return {
        column
        for term in design.terms
        if all(design.variables[f].levels is not None for f in syntax.factors_in([term]))
        for column in design.groups.get(syntax.term_name(term), ())
    }


def _cut_off_separated(axes: Axes, predictor: Predictor, slopes: FloatArray) -> None:
    """Let the levels that run far beyond all other coefficients go off the axis."""
    if not predictor.family.mean_flattens:
        return
    levels, sizes = _level_columns(predictor), np.abs(slopes).max(axis=1)
    is_level = np.array([column in levels for column in predictor.columns])
    reach = sizes[~is_level[:, None] | (sizes < _FAR_LEVEL)].max(initial=0)
    if not reach or not (is_far := sizes > max(3 * reach, _FAR_LEVEL)).any():
        return
    others = slopes.transpose(0, 2, 1)[~is_far]
    axes.set_ylim(min(others.min(), 0) - 0.25 * reach, max(others.max(), 0) + 0.25 * reach)
    axes.set_ylabel(f"{axes.get_ylabel()}\nLevels that run off the axis: {is_far.sum():,}")


def _draw_coefficients(
    axes: Axes, predictor: Predictor, penalties: FloatArray, slopes: FloatArray
) -> None:
    """Draw the coefficients that leave 0 first. The first of their terms get colours and names."""
    count = slopes.shape[2]
    lines = slopes.transpose(0, 2, 1).reshape(-1, len(penalties))
    sizes = np.abs(lines).max(axis=1)
    order = np.lexsort((-sizes, (lines != 0).argmax(axis=1)))
    shown = order[sizes[order] > 0][:_MAX_LINES]
    terms = predictor.terms_by_column()
    by_term: dict[str, list[int]] = {}
    for line in shown:
        column = predictor.columns[line // count]
        by_term.setdefault(terms.get(column, column), []).append(line)

    handles, marker = {}, "o" if len(penalties) == 1 else None
    for rank, (term, members) in enumerate(by_term.items()):
        is_named = rank < len(_COLOURS)
        handles[term if is_named else None] = axes.plot(
            penalties,
            lines[members].T,
            color=_COLOURS[rank] if is_named else _OTHER_COLOUR,
            linewidth=1.3 if is_named and len(members) <= 10 else 0.5,
            marker=marker,
            zorder=2 + is_named / len(members),
        )[0]
    if handles:
        labels = ["other terms" if t is None else figures.escaped_label(t, 30) for t in handles]
        axes.legend(
            handles.values(), labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
    axes.axhline(0, color="black", linewidth=0.6)
    is_cut = np.count_nonzero(sizes) > _MAX_LINES
    axes.set_ylabel(f"Coefficient (the first {_MAX_LINES} to leave 0)" if is_cut else "Coefficient")


def _draw_counts(axes: Axes, penalties: FloatArray, nonzero: IntArray) -> None:
    targets = np.linspace(np.log(penalties[0]), np.log(penalties[-1]), _COUNT_TICKS)
    rows = np.unique(np.abs(np.log(penalties) - targets[:, None]).argmin(axis=1))
    top = axes.secondary_xaxis("top")
    top.set_xticks(penalties[rows], [f"{count:,}" for count in nonzero[rows]])
    top.minorticks_off()
    top.set_xlabel("Columns with a non-zero coefficient")


def _draw_scores(axes: Axes, estimates: PathEstimates, scores: Scores) -> None:
    """Draw the held-out deviance. Penalties that overfit wildly go off the top."""
    penalties, means = estimates.penalties, np.where(np.isfinite(scores.mean), scores.mean, np.nan)
    axes.plot(penalties, means, marker=".", markersize=4)
    band = means - scores.se, means + scores.se
    axes.fill_between(penalties, *band, alpha=0.25, linewidth=0, label="1 standard error")
    axes.set_ylabel("Held-out mean deviance")
    if not (choices := estimates.choices):
        return
    for row, label, style in zip(choices, ("best", "within 1 se"), ("--", ":"), strict=True):
        for panel in axes.figure.axes:
            line = panel.axvline(penalties[row], color="black", linestyle=style, linewidth=1)
        line.set_label(label)
    least, start = band[0][choices[0]], np.nanmax(band[1][: choices[0] + 1])
    if np.nanmax(band[1]) > (top := start + 2 * (start - least)) > least:
        axes.set_ylim(least - 0.05 * (top - least), top)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw(
    predictor: Predictor, estimates: PathEstimates, slopes: FloatArray, nonzero: IntArray
) -> Figure:
    """Draw a path. `slopes` has the shape (columns, penalties, linear predictors)."""
    has_folds = estimates.scores is not None
    figure = figures.new(8.5, 4 + 3 * has_folds)
    panels = figure.subplots(1 + has_folds, sharex=True, squeeze=False)[:, 0]
    panels[0].set_xscale("log")
    _draw_coefficients(panels[0], predictor, estimates.penalties, slopes)
    _cut_off_separated(panels[0], predictor, slopes)
    _draw_counts(panels[0], estimates.penalties, nonzero)
    if estimates.scores:
        _draw_scores(panels[1], estimates, estimates.scores)
    panels[-1].set_xlabel("Penalty")
    return figure
