"""The estimated effects of the absorbed factors: looking them up for new rows, and saving them."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpustat._base.warnings import DataWarning, warn
from gpustat._glm.absorbed import levels
from gpustat._glm.absorbed.groups import Groups, number_terms, quote_levels
from gpustat._glm.types import BoolArray, FloatArray, Index, IntArray
from gpustat._input import frames

if TYPE_CHECKING:
    import pandas as pd

    from gpustat._core import AbsorbedEstimate
    from gpustat._formula.design import Design

_REMEDY = "pass new_levels='reference' or new_levels='nan' to predict for the other rows"
_MODULUS = 2**31 - 1  # of the core's signatures


@dataclass(frozen=True)
class FactorEffects:
    """What a fit knows of each level of one absorbed factor."""

    labels: Index
    values: FloatArray  # NaN for a level with no row that was fitted
    # The data determine a sum of effects, one from each factor, if their signatures add up to a
    # multiple of _MODULUS. With two factors, that means that the levels are in one component.
    signatures: IntArray
    null_values: FloatArray | None  # the levels' part of FitResult.null_vector, if that is not 0

    def estimated(self) -> Self:
        """Leave out the levels that have no effect."""
        kept = np.flatnonzero(np.isfinite(self.values))
        null_values = None if self.null_values is None else self.null_values[kept]
        return type(self)(self.labels[kept], self.values[kept], self.signatures[kept], null_values)

    def find(self, labels: Index) -> NDArray[np.intp]:
        """Give the position of each of `labels`, or -1 if it has no effect."""
        positions = self.labels.get_indexer(labels)
        return np.where(np.isfinite(self.values[positions]), positions, -1)

    def first_with(self, signatures: IntArray) -> NDArray[np.intp]:
        """Give the first level with an effect and each of `signatures`, or -1 if there is none."""
        estimated = np.flatnonzero(np.isfinite(self.values))
        distinct, first = np.unique(self.signatures[estimated] % _MODULUS, return_index=True)
        found = np.minimum(np.searchsorted(distinct, signatures), len(distinct) - 1)
        return np.where(distinct[found] == signatures, estimated[first[found]], -1)


class NewEffects(NamedTuple):
    """The absorbed part of some new rows' linear predictors."""

    totals: FloatArray
    null_totals: FloatArray | None  # the same sums, of FactorEffects.null_values


def _first_estimated(values: FloatArray) -> int:
    return int(np.isfinite(values).argmax())


def _refuse_new_levels(name: str, labels: Index, first_row: int, remedy: str) -> None:
    raise ValueError(
        f"{name} has the unknown level {quote_levels(labels)} (first in row {first_row}), which "
        f"was not in the data or was set aside, and so has no effect; {remedy}"
    )


@dataclass(frozen=True)
class Effects:
    """The absorbed part of a fit, without the training rows."""

    design: Design  # the formula's part after the bar
    factors: dict[str, FactorEffects]
    component_count: int
    singleton_count: int
    set_aside_count: int  # of rows
    within_deviance: float  # of least squares with the effects alone; NaN for other families
    pearson: float  # the fit's sum of squared Pearson residuals

    @classmethod
    def from_estimate(cls, groups: Groups, estimate: AbsorbedEstimate) -> Self:
        """Label the core's effects. The first level of each factor but the first gets 0."""
        values = [effects[:-1].copy() for effects in estimate["effects"]]
        for later in values[1:]:
            reference = later[_first_estimated(later)]
            later -= reference
            values[0] += reference
        signatures, null = estimate["signatures"], estimate["null_effects"]
        factors = {
            name: FactorEffects(
                groups.labels[k], values[k], signatures[k][:-1], null[k][:-1] if null else None
            )
            for k, name in enumerate(groups.names)
        }
        counts = estimate["components"], groups.singleton_count, groups.set_aside_count
        return cls(
            groups.design, factors, *counts, estimate["within_deviance"], estimate["pearson"]
        )

    def level_counts(self) -> dict[str, int]:
        """Count each factor's levels that have an effect."""
        return {name: int(np.isfinite(f.values).sum()) for name, f in self.factors.items()}

    def as_series(self) -> dict[str, pd.Series[float]]:
        """Give each factor's effects, labelled by level."""
        import pandas as pd

        estimated = {name: factor.estimated() for name, factor in self.factors.items()}
        return {name: pd.Series(f.values, f.labels, name=name) for name, f in estimated.items()}

    def of_training(self, groups: Groups) -> FloatArray:
        """Give each training row's sum of effects. It may be NaN in a row of zero weight."""
        total = np.zeros(len(groups.roles))
        for factor, codes in zip(self.factors.values(), groups.codes, strict=True):
            total += np.append(factor.values, np.nan)[codes]
        return total

    def read_levels(
        self, table: Mapping[str, Any], index: Index | None, remedy: str | None
    ) -> list[NDArray[np.intp]]:
        """Give each new row's level of each factor, or -1 if the level has no effect.

        With a `remedy`, such a level raises an error that suggests it.
        """
        import pandas as pd

        if not (values := levels.evaluate_new(self.design, table, index)):
            return [np.empty(0, np.intp) for _ in self.factors]
        for factor, variable in self.design.variables.items():
            if values[factor].has_missing:
                is_missing = {variable.text: values[factor].is_missing}
                frames.refuse_missing(pd.DataFrame(is_missing), "new")
        row_levels = []
        for name, (codes, labels) in number_terms(self.design, values).items():
            positions = self.factors[name].find(labels)
            row_levels.append(positions[codes])
            if remedy and (is_new := row_levels[-1] < 0).any():
                _refuse_new_levels(
                    name, labels[np.unique(codes[is_new])], int(is_new.argmax()), remedy
                )
        return row_levels

    def _signatures(self, row_levels: Sequence[NDArray[np.intp]]) -> IntArray:
        pairs = zip(self.factors.values(), row_levels, strict=True)
        return np.asarray(sum(factor.signatures[rows] for factor, rows in pairs) % _MODULUS)

    def _use_references(self, row_levels: Sequence[NDArray[np.intp]]) -> None:
        """Replace each -1 by the factor's first level that is connected to the row's others."""
        new_rows = [np.flatnonzero(rows < 0) for rows in row_levels]
        for factor, rows, new in zip(self.factors.values(), row_levels, new_rows, strict=True):
            rows[new] = _first_estimated(factor.values)
        for factor, rows, new in zip(self.factors.values(), row_levels, new_rows, strict=True):
            excess = self._signatures([other[new] for other in row_levels])
            connected = factor.first_with((factor.signatures[rows[new]] - excess) % _MODULUS)
            rows[new] = np.where(connected < 0, rows[new], connected)

    def of_new(self, table: Mapping[str, Any], index: Index | None, new_levels: str) -> NewEffects:
        """Look up new rows' effects. They are NaN where the data do not determine them."""
        row_levels = self.read_levels(table, index, _REMEDY if new_levels == "raise" else None)
        if new_levels == "reference":
            self._use_references(row_levels)
        is_new: BoolArray = np.any([rows < 0 for rows in row_levels], axis=0)
        is_apart = (self._signatures(row_levels) != 0) & ~is_new
        if is_apart.any():
            self._warn_of_unconnected(np.flatnonzero(is_apart))
        totals = np.where(is_new | is_apart, np.nan, 0.0)
        pairs = list(zip(self.factors.values(), row_levels, strict=True))
        null = [f.null_values[rows] for f, rows in pairs if f.null_values is not None]
        return NewEffects(
            sum((factor.values[rows] for factor, rows in pairs), totals),
            sum(null, totals) if null else None,
        )

    def _warn_of_unconnected(self, rows: NDArray[np.intp]) -> None:
        import pandas as pd

        text = (
            f"the data cannot support a prediction for row {quote_levels(pd.Index(rows))} of new, "
            f"whose levels of {' and '.join(self.factors)} are not connected through the training "
            "rows. Those predictions are NaN"
        )
        warn(text, DataWarning)

    def flatten(self) -> dict[str, Any]:
        """Give the values that a saved file holds. Levels with no effect are left out."""
        from gpustat._formula import stored

        estimated = {name: factor.estimated() for name, factor in self.factors.items()}
        factors = {
            name: vars(factor) | {"labels": levels.flatten(factor.labels)}
            for name, factor in estimated.items()
        }
        return vars(self) | {"design": stored.flatten(self.design), "factors": factors}

    @classmethod
    def restore(cls, flat: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> Self:
        """Undo `flatten`. A trusted formula finds the user's functions and variables in `scope`."""
        from gpustat._formula import stored, syntax

        design = stored.restore(flat["design"], trust, scope)
        factors = {name: _restore_factor(factor) for name, factor in flat["factors"].items()}
        widths = {name: factor.labels.nlevels for name, factor in factors.items()}
        if list(widths.items()) != [(syntax.term_name(term), len(term)) for term in design.terms]:
            raise ValueError("the absorbed factors are not those of the formula")
        counts = (flat[name] for name in ("component_count", "singleton_count", "set_aside_count"))
        sums = (flat[name] for name in ("within_deviance", "pearson"))
        return cls(design, factors, *map(operator.index, counts), *map(float, sums))


def _restore_factor(flat: Mapping[str, Any]) -> FactorEffects:
    labels, null = levels.restore(flat["labels"]), flat["null_values"]
    factor = FactorEffects(
        labels,
        np.asarray(flat["values"], np.float64),
        np.asarray(flat["signatures"], np.int64),
        None if null is None else np.asarray(null, np.float64),
    )
    arrays = (factor.values, factor.signatures, factor.null_values)
    shapes = {values.shape for values in arrays if values is not None}
    if shapes != {(len(labels),)} or not np.isfinite(factor.values).any():
        raise ValueError("an absorbed factor's effects do not match its levels")
    return factor
