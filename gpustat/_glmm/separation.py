"""Reaching the limit of a mixed model whose fixed effects separate the outcomes.

Random effects are finite, so the mixed likelihood rises for ever in the same directions as the
plain one. At the plain fit's estimates, the separated rows have outcomes that are certain. The
unbounded directions are those that move no other row. So the parameters that are aliased in the
other rows are held far out, and the rest stay free and take their limiting values.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpustat import _core
from gpustat._glm import storage
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.model import GLM
from gpustat._glm.rows import Rows
from gpustat._glm.types import BoolArray, FloatArray, IntArray
from gpustat._input import arrays
from gpustat._input.terms import FactorTerm

if TYPE_CHECKING:
    from gpustat._core import Estimate, MixedEstimate

_CERTAIN = 1e-8  # a mean is at its bound if it is this near, in units of the mean of y
# The plain fit stops where the separated rows are certain. They must stay so with random effects,
# so the held parameters go this many times as far again.
_EXTRA_DEPTH = 3.0
_MAX_LOSS = 1e-6  # of log-likelihood, in going that much deeper
# An unbounded direction multiplies the error of each parameter that it moves by more than this.
_MIN_GROWTH = 100.0


class _Margins(NamedTuple):
    """The linear functions of the parameters that the likelihood still depends on.

    A row has one: its linear predictor. An ordinal row has that less each cutpoint of its class.
    """

    rows: IntArray
    cuts: IntArray | None


def _uncertain_margins(model: GLM, params: FloatArray) -> _Margins:
    family, is_active = model._predictor.family, model._rows_with_weight()
    eta = model._core.rows("predictors", params, None)
    means = family.means(eta.reshape(1, -1, 1), params[None])[0]
    if not family.has_cutpoints:
        unit = 1.0 if family.takes_trials else abs(model._core.facts()["mean_y"]) or 1.0
        is_uncertain = np.minimum(means, family.mean_bounds[1] - means) > _CERTAIN * unit
        return _Margins(np.flatnonzero(is_active & is_uncertain), None)
    y, cuts = np.asarray(model._core.row_data("y"))[:, None], np.arange(family.cuts)
    below = means.cumsum(axis=1)[:, :-1]
    is_uncertain = (np.minimum(below, 1 - below) > _CERTAIN) & ((y == cuts) | (y == cuts + 1))
    return _Margins(*np.nonzero(is_uncertain & is_active[:, None]))


def _with_cutpoint_columns(x: arrays.Table, cuts: IntArray, count: int) -> arrays.Table:
    """Put a column for each cutpoint in front, so that a coefficient is aliased before it is."""
    each = np.arange(count + 1, dtype=np.int64)
    dummies = FactorTerm(each[:-1], count, cuts, None, each, each[:-1], np.full(count, -1.0))
    terms = [replace(term, columns=term.columns + count) for term in x.terms]
    dense = tuple(x.dense_part().T)  # the core cannot pick a row twice
    names = ("cutpoint",) * count + x.names
    return replace(x, data=dense, picks=None, names=names, terms=(dummies, *terms))


def _null_part(model: GLM, params: FloatArray) -> tuple[BoolArray, FloatArray]:
    """Mark the parameters to hold, and give the part of `params` that moves only certain rows."""
    predictor, margins = model._predictor, _uncertain_margins(model, params)
    family, count = predictor.family, len(predictor.coef_names)
    positions = np.r_[count : count + family.cuts, :count]  # of the margins' columns
    is_held, part = np.zeros(len(params), bool), np.zeros(len(params))
    is_held[positions], part[positions] = True, params[positions]
    if not margins.rows.size:
        return is_held, part
    x = model._unpacked_data().table.take(margins.rows)
    y = predictor.x_beta(params[None])(x).ravel()
    if margins.cuts is not None:
        x, y = (
            _with_cutpoint_columns(x, margins.cuts, family.cuts),
            y - params[count + margins.cuts],
        )
    data = Data(Family("gaussian", "identity"), x, {"y": y}, Rows(x.rows))
    core = storage.make_core(data, predictor.intercept, "f8", _core.cpu_device(), None, False)
    least_squares = core.fit(1e-8, 10)
    is_held[positions] = least_squares["coef_status"][:-1] == _core.COEF_ALIASED
    part[positions] -= least_squares["params"][:-1]
    return is_held, part


def limit(model: GLM, params: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Give a start near the limit, and the parameters to hold. `params` is the plain fit's."""
    is_held, part = _null_part(model, params)
    deeper = params + _EXTRA_DEPTH * part
    before, after = model._core.value_and_grad(np.stack([params, deeper]), None)[0]
    return deeper if after >= before - _MAX_LOSS else params, is_held


def add_errors(estimate: MixedEstimate, plain: Estimate, is_held: BoolArray) -> list[int]:
    """Append a column to an estimate's roots for each unbounded direction, and list them.

    The columns are the part of the plain fit's root that the held parameters explain.
    """
    root, held = estimate["root"], is_held & (plain["coef_status"] != _core.COEF_ALIASED)
    columns = plain["root"] @ np.linalg.qr(plain["root"][held].T)[0]
    errors = np.linalg.norm(root, axis=1)
    columns[np.abs(columns).max(axis=1, initial=0) < _MIN_GROWTH * errors] = 0
    estimate["root"] = np.hstack([root, columns])
    for group in estimate["groups"]:
        group["effect_root"] = np.pad(group["effect_root"], [(0, 0), (0, 0), (0, held.sum())])
    return list(range(root.shape[1], estimate["root"].shape[1]))
