"""Marginal effects and means of a mixed model.

Each row keeps the effects of its levels, and a variable moves the random slopes and the smooths
that read it. A fit's errors are those of the coefficients and of the smooths. The other effects
count as known, so that the errors are for the population of groups, as the coefficients' are.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from scipy import sparse

from gpustat._formula.design import Design
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm.marginal.draws import DrawSource
from gpustat._glm.marginal.estimates import FitSource, Gradients, row_norms
from gpustat._glm.marginal.options import Options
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
_NEGLIGIBLE = 1e-8  # a smooth's share of a standard error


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
        own = {f.name: getattr(variable, f.name) for f in fields(Variable)} | {"levels": None}
        factor, names = (variable.text, "basis"), (f"{variable.text}[{k}]" for k in range(width))
        design = Design(((factor,),), {factor: _Basis(**own, smooth=group)})
        return Part(1, width, (PartDesign(design, tuple(names), 0),), True)
    for term in group.terms:
        designs.append(PartDesign(term.design, term.columns, first + term.design.has_intercept))
        first += len(term.column_names)
    return Part(len(group.levels), width, tuple(designs))


def coded_columns(predictor: Predictor, groups: Iterable[Group]) -> set[str]:
    """Name the table's columns that marginal effects may evaluate again."""
    assert predictor.design is not None
    designs = (each.design for group in groups for each in _part(group).designs)
    return {*predictor.design.coded_columns, *(name for d in designs for name in d.columns)}


class _MixedSource(Source):
    """What a mixed fit and a mixed posterior share."""

    is_mixed = True

    def _choose(self, groups: Sequence[Group]) -> None:
        """Set the parts. `_numbers` has their positions among the groups, smooths first."""
        wanted = True if self.options.random_effects is None else self.options.random_effects
        chosen = itertools.compress(
            itertools.count(), row_effects.choose_predictors(groups, wanted)
        )
        self._groups = groups
        self._numbers = sorted(chosen, key=lambda k: not isinstance(groups[k], Spline))
        self.parts = [_part(groups[k]) for k in self._numbers]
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

    def _with_smooths(self, gradients: Gradients, root: FloatArray) -> FloatArray:
        """Give the errors with those of the smooths. See prediction_errors.py for the two parts."""
        estimate, count = self.fit.estimate, gradients.own.shape[0]
        smooths = [
            self.fit.estimates(k)[0]
            for k, p in zip(self._numbers, self.parts, strict=True)
            if p.has_errors
        ]
        border, order = estimate["system"]["border"], estimate["system"]["order"]
        outer = np.vstack([root[:, border:], *(each["effect_root"][0] for each in smooths)])
        # The columns of `inner` are the system's effects, and then its border.
        places = 1 - self.predictor.intercept + estimate["border_params"]
        inner = sparse.lil_array((self.gradient_size, order + border))
        inner[places, order + np.arange(border)] = 1
        for start, each in zip(self.part_starts, smooths, strict=False):
            first, size = each["first_effect"], len(each["loading"])
            inner[start : start + size, first : first + size] = each["loading"]
        rows = (
            gradients.weights @ sparse.csr_array(gradients.shared @ inner) + gradients.own @ inner
        )
        variances = (
            prediction_errors.inner_variances(estimate, sparse.csr_array(rows)) if count else 0
        )
        return np.asarray(np.hypot(row_norms(gradients.times(outer)), np.sqrt(variances)))

    def errors(
        self, gradients: Gradients, root: FloatArray, are_means: bool
    ) -> tuple[FloatArray, FloatArray]:
        """As in `FitSource`. An average that a smooth moves has the degrees of freedom of sigma."""
        pairs = [
            (row_norms(each), self.fit.satterthwaite_df(each)) for each in gradients.loadings(root)
        ]
        errors, df = map(np.concatenate, zip(*pairs, strict=True))
        if not any(part.has_errors for part in self.parts):
            return errors, df
        joint = self._with_smooths(gradients, root)
        if self.fit.use_t:
            df[np.abs(joint - errors) > _NEGLIGIBLE * errors] = prediction_df.residual_df(self.fit)
        return joint, df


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
