"""Standing in for many cases by a few, when a case adds the same number b to every row.

The sums are then smooth functions of b, which are known everywhere from their values at a few
*nodes*. So the work for a factor does not grow with its number of levels.
"""

from typing import NamedTuple

import numpy as np

from gpustat._glm.family import Family
from gpustat._glm.types import FloatArray

# The inverse links of a probability are analytic and bounded within pi / 2 of the real line. So
# on an interval of length 1, each further Chebyshev node divides the error by at least 6.
_NODES = 16


class Nodes(NamedTuple):
    """The sum of case s in draw d is that of `weights[s, k, d]` times node k's, over k."""

    b: FloatArray  # by linear predictor, node and draw
    weights: FloatArray


def _lagrange(nodes: FloatArray, x: FloatArray) -> FloatArray:
    """Give the Lagrange polynomials at each x, along a new second axis."""
    others = [np.delete(nodes, k) for k in range(len(nodes))]
    values = [
        np.prod(x[..., None] - rest, axis=-1) / np.prod(node - rest)
        for node, rest in zip(nodes, others, strict=True)
    ]
    return np.stack(values, axis=1)


def _interpolate(centres: FloatArray, shifts: FloatArray) -> Nodes | None:
    cells = np.floor(shifts)
    starts = np.unique(cells)
    if _NODES * len(starts) >= len(shifts):
        return None
    nodes = (1 + np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)) / 2
    basis = _lagrange(nodes, shifts - cells)
    weights = np.concatenate([basis * (cells == start)[:, None] for start in starts], axis=1)
    return Nodes(centres + (starts[:, None] + nodes).reshape(1, -1, 1), weights)


def choose(family: Family, b: FloatArray, is_slope: bool) -> Nodes | None:
    """Choose nodes for `b`, by linear predictor, case and draw. Give None if none would help."""
    predictors, cases, draws = b.shape
    if is_slope:  # a slope is linear in b
        units = np.broadcast_to(np.eye(predictors)[..., None], (predictors, predictors, draws))
        return Nodes(units, b.transpose(1, 0, 2)) if cases > predictors else None
    if predictors > 1 or family.has_class_predictors or family.link == "inverse" or cases < 3:
        return None
    centres = np.median(b, axis=1, keepdims=True)
    shifts = (b - centres)[0]
    if family.link == "log":
        with np.errstate(over="ignore"):
            return Nodes(centres, np.exp(shifts)[:, None])
    if family.link == "identity":
        reach, ends = np.abs(shifts).max() or 1.0, np.array([-1.0, 1.0])
        return Nodes(centres + reach * ends[:, None], _lagrange(ends, shifts / reach))
    return _interpolate(centres, shifts)
