"""Marginal effects and means of a mixed model.

Each row keeps the effects of its levels, and a variable moves the random slopes and the smooths
that read it. A fit's errors are those of the coefficients and of the smooths. The other effects
count as known, so that the errors are for the population of groups, as the coefficients' are. The
exception is an average within one level, which has that level's errors as a prediction does.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._formula.changes import Entries
from gpustat._formula.design import Design
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm.marginal.draws import DrawSource
from gpustat._glm.marginal.estimates import FitSource, Gradients, row_norms
from gpustat._glm.marginal.options import Options
from gpustat._glm.marginal.requests import Request
from gpustat._glm.marginal.source import AveragedRows, Part, PartDesign, PartRows, Source
from gpustat._glm.predictor import Predictor
from gpustat._glm.result import Result
from gpustat._glm.types import FloatArray
from gpustat._glmm import prediction_df, prediction_errors, row_effects
from gpustat._glmm.effect_draws import EffectDraws
from gpustat._glmm.fitted import FittedMixedModel
from gpustat._glmm.groups import Group
from gpustat._glmm.structured.base import Structured
from gpustat._glmm.structured.spline import Spline
from gpustat._glmm.training import Training
from gpustat._input.codes import Encoding

_REMEDY = "leave the group out of random_effects"
_NEGLIGIBLE = 1e-8  # the effects' share of a standard error


@dataclass(frozen=True, kw_only=True)
class _Basis(Variable):
    """A smooth's variable, whose values are the smooth's columns."""

    smooth: Spline

    @property
    def is_plain(self) -> bool:
        return False

    def evaluate(self, frame: pd.DataFrame, finds_missing: bool = True) -> Values:
        values = Variable(**{f.name: getattr(self, f.name) for f in fields(Variable)}).evaluate(
            frame
        )
        columns = [pd.Series(column) for column in self.smooth.rows_of(values.encoded()).columns]
        return Values(columns, values.is_missing, list(range(len(columns))))


def _part(group: Group) -> Part:
    width, designs, first = len(group.column_names), [], 0
    if isinstance(group, Spline):
        ((_, variable),) = group.design.variables.items()
        own: dict[str, Any] = {f.name: getattr(variable, f.name) for f in fields(Variable)} | {
            "levels": None
        }
        factor, names = (variable.text, "basis"), (f"{variable.text}[{k}]" for k in range(width))
        design = Design(((factor,),), {factor: _Basis(**own, smooth=group)})
        return Part(1, width, (PartDesign(design, tuple(names), 0),))
    for term in group.terms:
        designs.append(PartDesign(term.design, term.columns, first + term.design.has_intercept))
        first += len(term.column_names)
    return Part(len(group.levels), width, tuple(designs))


def _has_errors(group: Group, by: Sequence[str]) -> bool:
    """Say whether a group is a smooth, or each average is within one of its levels."""
    return isinstance(group, Spline) or set(group.design.columns) <= set(by)


def coded_columns(predictor: Predictor, groups: Iterable[Group]) -> set[str]:
    """Name the table's columns that marginal effects may evaluate again."""
    assert predictor.design is not None
    designs = (each.design for group in groups for each in _part(group).designs)
    return {*predictor.design.coded_columns, *(name for d in designs for name in d.columns)}


class _MixedSource(Source):
    """What a mixed fit and a mixed posterior share."""

    is_mixed = True

    def _choose(self, groups: Sequence[Group]) -> None:
        """Set the parts. `_numbers` has their positions among the groups."""
        wanted = True if self.options.random_effects is None else self.options.random_effects
        marks = row_effects.choose_predictors(groups, wanted)
        by = [column for column in self.options.by.values() if isinstance(column, str)]
        parts = {
            k: replace(_part(group), has_errors=_has_errors(group, by))
            for k, group in itertools.compress(enumerate(groups), marks)
        }
        self._groups, self._numbers = groups, sorted(parts, key=lambda k: not parts[k].has_errors)
        self.parts = [parts[k] for k in self._numbers]
        others = [group for group in groups if not isinstance(group, Spline)]
        self.grouping_columns = frozenset(name for group in others for name in group.design.columns)
        trends = {group.trend for group in others if isinstance(group, Structured)}
        assert self.predictor.design is not None
        variables = self.predictor.design.variables
        self.held_factors = frozenset(factor for factor in variables if factor[0] in trends)

    def _read_rows(self) -> AveragedRows:
        rows, is_new, parts = super()._read_rows(), self.options.new is not None, []
        training = None if is_new else self.model
        assert training is None or isinstance(training, Training)
        for group in (self._groups[k] for k in self._numbers):
            own = row_effects.read_rows(group, rows.data, training, "raise")
            if is_new:
                row_effects.refuse_new_levels(group.name, own, _REMEDY)
            parts.append(PartRows(own.codes, own.columns))
        encodings = {
            group.factor: Encoding(own.codes, group.levels)
            for group, own in zip(
                self._groups, training.group_rows if training else (), strict=False
            )
            if group.levels.nlevels == 1 and not isinstance(group, Spline)
        }
        return replace(rows, parts=parts, encodings=encodings)


class MixedFitSource(_MixedSource, FitSource):
    """A mixed fit, with its effects at their conditional modes."""

    fit: FittedMixedModel

    def __init__(self, result: Result, options: Options, fit: FittedMixedModel) -> None:
        super().__init__(result, options, fit)
        self._choose(fit.random)

    def estimates(self) -> FloatArray:
        """As in `FitSource`."""
        effects = [
            np.sum([e["effects"] for e in self.fit.estimates(k)], axis=0) for k in self._numbers
        ]
        return self.theta(self.fit.result.params[None], [each[..., None] for each in effects])

    def _joint_errors(self, gradients: Gradients, root: FloatArray) -> FloatArray:
        """Give the errors with those of some effects, in the two parts of prediction_errors.py."""
        estimate, system = self.fit.estimate, self.fit.estimate["system"]
        border, order, size = system["border"], system["order"], self.gradient_size
        # The columns of `inner` are the system's effects, and then its border.
        places = 1 - self.predictor.intercept + estimate["border_params"]
        inner = Entries.of(0, places, order + np.arange(border), 1.0)
        outer = [root[:, border:]]
        for k, part, start in zip(self._numbers, self.parts, self.part_starts, strict=False):
            for each in self.fit.estimates(k) if part.has_errors else ():
                levels, columns = np.arange(part.level_count)[:, None, None], np.arange(part.width)
                slots = start + columns[:, None] * part.level_count + levels
                effects = each["first_effect"] + levels * part.width + columns
                inner = Entries.joined([inner, Entries.of(0, slots, effects, each["loading"])])
            if part.has_errors:
                roots = np.sum([each["effect_root"] for each in self.fit.estimates(k)], axis=0)
                outer.append(roots.swapaxes(0, 1).reshape(part.size, -1))
        matrix = sparse.csr_array((inner.values, inner[1:3]), (size, order + border))
        rows = (gradients.weights @ sparse.csr_array(gradients.shared) + gradients.own) @ matrix
        variances = prediction_errors.inner_variances(estimate, rows)
        return np.hypot(row_norms(gradients.times(np.vstack(outer))), np.sqrt(variances))

    def errors(self, gradients: Gradients, root: FloatArray) -> tuple[FloatArray, FloatArray]:
        """As in `FitSource`. An error that some effects add to has the df of sigma."""
        errors, df = super().errors(gradients, root)
        if not any(part.has_errors for part in self.parts):
            return errors, df
        joint = self._joint_errors(gradients, root)
        if self.fit.use_t:
            df[np.abs(joint - errors) > _NEGLIGIBLE * errors] = prediction_df.residual_df(self.fit)
        return joint, df

    def summarise(self, request: Request) -> dict[str, FloatArray]:
        """As in `FitSource`. A variable whose slopes are all taken as known has no error."""
        columns, (fixed, *_) = super().summarise(request), self.designs
        known = (d.design for part in self.parts if not part.has_errors for d in part.designs)
        only_random = {name for design in known for name in design.columns} - set(fixed.columns)
        marks = np.repeat(
            [t.name in only_random for t in request.owners],
            len(columns["se"]) // max(len(request.owners), 1),
        )
        if marks.any():
            names = quote(dict.fromkeys(t.name for t in request.owners if t.name in only_random))
            warn(
                f"the errors of the effects of {names} are NaN, as the model gives it only random "
                "slopes, whose mean is 0 by assumption; put it among the fixed terms too",
                DataWarning,
            )
            for name in columns.keys() - {"estimate"}:
                columns[name][marks] = np.nan
        return columns


class MixedDrawSource(_MixedSource, DrawSource):
    """A mixed posterior, in which each draw has its own effects.

    `read_thin` and `draws_of` are the posterior's methods.
    """

    def __init__(
        self,
        result: Result,
        options: Options,
        pairs: Sequence[tuple[Group, EffectDraws]],
        read_thin: Callable[[int | None, bool], int],
        draws_of: Callable[[Sequence[str], int], FloatArray],
    ) -> None:
        super().__init__(result, options, np.empty(0))
        self._choose([group for group, _ in pairs])
        thin = read_thin(options.thin, bool(self.parts))
        self.params = draws_of(self.predictor.names, thin)
        self._kept = [pairs[k][1].kept[:, :: -(-thin // pairs[k][1].thin)] for k in self._numbers]

    def draws(self, some: slice) -> FloatArray:
        """As in `DrawSource`."""
        effects = []
        for kept, part in zip(self._kept, self.parts, strict=True):
            chains, draws = np.divmod(np.arange(len(self.params))[some], kept.shape[1])
            effects.append(np.moveaxis(kept[chains, draws, :, : part.width], 0, 2))
        return self.theta(self.params[some], effects)
