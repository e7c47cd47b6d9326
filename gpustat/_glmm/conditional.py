"""A mixed model's log-likelihood given its group effects, for other libraries' samplers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._base.caching import cached_property
from gpustat._base.names import quote
from gpustat._glm import storage
from gpustat._glm.autodiff.likelihood import Differentiable, Input, Likelihood
from gpustat._glmm.training import Training
from gpustat._input import arrays
from gpustat._input.terms import FactorTerm

if TYPE_CHECKING:
    from gpustat._core import GLMCore


class _ConditionalModel:
    """The GLM that has a column for each group effect, so that one pass gives every gradient."""

    def __init__(self, training: Training) -> None:
        self._training, self._predictor = training, training._predictor

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._training,)

    @cached_property
    def _core(self) -> GLMCore:
        """The packed rows. A group's effects are in the order of its levels, then its columns."""
        training = self._training
        data = training._unpacked_data()
        names, terms = list(data.table.names), list(data.table.terms)
        for group, rows in zip(training.groups, training.group_rows, strict=True):
            count, width = len(group.levels), len(rows.columns)
            codes, levels = np.where(rows.is_new, np.int32(-1), rows.codes), np.arange(count)
            identity = np.arange(count + 1), levels, np.ones(count)
            terms += [
                FactorTerm(len(names) + width * levels + k, count, codes, column, *identity)
                for k, column in enumerate(rows.columns)
            ]
            names += group.column_names * count
        data = replace(data, table=replace(data.table, names=tuple(names), terms=tuple(terms)))
        intercept, limit = self._predictor.intercept, training._memory_limit
        return storage.make_core(data, intercept, training.dtype, training.device, limit, False)


class ConditionalLogLikelihood:
    """The function that `to_jax` and `to_pytensor` return for a mixed model.

    Attributes
    ----------
    names : list of str
        The names of the entries of `params`.
    levels, columns : dict
        For each group, the labels of the rows and of the columns of its effects.
    """

    def __init__(self, training: Training, form: Callable[[Likelihood], Differentiable]) -> None:
        self.names = list(training.names)
        self.levels = {group.name: group.levels for group in training.groups}
        self.columns = {group.name: list(group.column_names) for group in training.groups}
        effects = [
            Input(f"random_effects[{name!r}]", ((len(levels), len(self.columns[name])),))
            for name, levels in self.levels.items()
        ]
        model = _ConditionalModel(training)
        self._likelihood = Likelihood(model, training._rows, effects)
        self._form = form(self._likelihood)
        _ = model._core  # packed now, so that any error or warning comes before a sampler starts

    def __call__(self, params: Any, random_effects: Mapping[str, Any], offset: Any = None) -> Any:
        """Return the log-likelihood at `params` and the effects, without the effects' prior."""
        if not isinstance(random_effects, Mapping):
            raise TypeError(
                f"random_effects must be a dict with the effects of each of {quote(self.levels)}, "
                f"not {type(random_effects).__name__}"
            )
        if random_effects.keys() != self.levels.keys():
            raise ValueError(
                f"random_effects has {quote(random_effects) or 'no keys'}, but the model's groups "
                f"are {quote(self.levels, 20)}"
            )
        effects = [self._read_effects(name, random_effects[name]) for name in self.levels]
        return self._likelihood.call(self._form, params, effects, offset)

    def _read_effects(self, name: str, effects: Any) -> Any:
        columns, argument = self.columns[name], f"random_effects[{name!r}]"
        if (labels := arrays.row_labels(effects)) is not None:
            if not labels.equals(self.levels[name]):
                raise ValueError(
                    f"the index of {argument} is not the model's levels, in the order of "
                    f"levels[{name!r}]; reindex it, or pass its to_numpy() to match by position"
                )
            if effects.ndim == 2:
                effects = arrays.parameters(effects, columns, argument)
        effects = self._form.convert(effects)
        return effects[:, None] if effects.ndim == 1 and len(columns) == 1 else effects
