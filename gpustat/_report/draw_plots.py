"""Traces and intervals of posterior draws."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CHAINS = 8
_MAX_POINTS = 2000  # of one chain's trace


def draw(draws: NDArray[np.float64], names: Sequence[str], diverging: NDArray[Any]) -> "Figure":
    """Give each parameter a row: its chains, then its histogram over its intervals."""
    figure = figures.new(10, 0.8 + 1.25 * len(names))
    grid = figure.subplots(len(names), 2, squeeze=False, width_ratios=[3, 2])
    steps = np.arange(0, draws.shape[1], -(-draws.shape[1] // _MAX_POINTS))
    for (trace, spread), name, values in zip(grid, names, np.moveaxis(draws, 2, 0), strict=True):
        trace.plot(steps, values[:_MAX_CHAINS, steps].T, linewidth=0.4, alpha=0.7)
        trace.plot(np.nonzero(diverging)[1], values[diverging], "kx", markersize=4)
        trace.set_title(figures.literal(name, 60), loc="left", size=10)
        trace.margins(x=0)

        ends = np.quantile(values, [0.001, 0.025, 0.25, 0.5, 0.75, 0.975, 0.999])
        edges = np.unique(np.linspace(ends[0], ends[-1], 41))
        top = np.max(spread.hist(values.ravel(), edges if len(edges) > 1 else 1, color="0.8")[0])
        spread.hlines([-0.12 * top] * 2, ends[[1, 2]], ends[[5, 4]], "C0", linewidths=[1.5, 4.5])
        spread.plot(ends[3], -0.12 * top, "o", color="white", markeredgecolor="C0", markersize=5)
        spread.set(yticks=[], ylim=(-0.27 * top, None))
        spread.set_title(f"{ends[3]:.4g}  [{ends[1]:.4g}, {ends[5]:.4g}]", size=10)
    grid[-1, 0].set_xlabel("Draw" + " (x marks a divergence)" * bool(diverging.any()))
    grid[-1, 1].set_xlabel("Median, with 50% and 95% intervals")
    return figure
