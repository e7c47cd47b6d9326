"""The user's variables: which have levels and which have slopes, and their values in the rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._formula import kinds
from gpustat._formula.contrasts import Contrasts, reference_level
from gpustat._formula.syntax import Factor, is_offset
from gpustat._formula.variable import Variable
from gpustat._glm.marginal.source import Source
from gpustat._glm.types import Index
from gpustat._input import codes, frames
from gpustat._input.codes import Encoding

_BOOLEANS = (False, True)
_MAX_OWN_VALUES = 10  # a number with more distinct values gets an even grid
_STORED_DIGITS = {8: 13, 4: 6, 2: 3}  # that a column keeps in X, by the bytes of its type
_GROUPING = (
    "{0!r} chooses each row's group effect, so it is not set or moved. Pass by={0!r} for averages "
    "within its levels, or make it an ordinary factor of the formula instead"
)


@dataclass(frozen=True)
class Target:
    """A variable: a column of the table or of X, or else the formula's `factor`."""

    name: str
    levels: Sequence[Any] | None = None  # None for a number
    reference: int = 0
    position: int | None = None  # among the columns of X, if it enters as that column alone
    factor: Factor | None = None
    is_boolean: bool = False
    has_slope: bool = True  # false for a date, or for a number that enters only through steps

    @property
    def effect_names(self) -> list[str]:
        """Names its slope, or each level's difference from the reference."""
        if self.levels is None or self.is_boolean:
            return [self.name]
        return [f"{self.name}[T.{v}]" for k, v in enumerate(self.levels) if k != self.reference]


def _readers(source: Source) -> dict[str, dict[Factor, Variable]]:
    """Give the formula's variables that read each column. An offset alone makes no variable."""
    readers: dict[str, dict[Factor, Variable]] = {}
    for design in source.designs:
        for factor, variable in design.variables.items():
            if not is_offset((factor,)) and factor not in source.held_factors:
                for name in variable.columns:
                    readers.setdefault(name, {})[factor] = variable
    return readers


def _from_x(source: Source, name: str) -> pd.Series[Any]:
    """Read back a column that enters the model only as a plain main effect."""
    design = source.predictor.design
    variable = next(iter(_readers(source)[name].values())) if design else None
    text = variable.text if variable else name
    if variable and (levels := variable.levels) is not None:
        contrasts, numbers = Contrasts(None, levels, text), dict[str, int]()
        for is_reduced in (False, True):
            numbers |= {c: k for k, c in enumerate(contrasts.names(is_reduced), is_reduced)}
        row_codes = np.nan_to_num(source.combine_columns(numbers), nan=-1).round().astype(np.int64)
        labels = pd.Index(levels, tupleize_cols=False)
        return pd.Series(pd.Categorical.from_codes(row_codes, labels))
    values = source.combine_columns({text: 1.0})
    kind = variable.kinds[name].name if variable and variable.kinds else None
    values = np.where(np.isfinite(values), values, 0)
    if kind == "boolean" or name in source.predictor.boolean_columns:
        return pd.Series(values > 0.5)
    if kind != "number" and (values == values.round()).all() and np.abs(values).max() < 2**53:
        return pd.Series(values.astype(np.int64))
    if source.options.new is None and (spread := np.ptp(values)):
        digits = _STORED_DIGITS[source.model.dtype.itemsize]
        values = values.round(digits - int(np.floor(np.log10(spread))))
    return pd.Series(values)


def _model_columns(source: Source) -> Iterable[str]:
    return _readers(source) if source.predictor.design else source.predictor.columns


def is_known(source: Source, column: object) -> bool:
    """Say whether `column` names a variable whose values the model keeps."""
    return isinstance(column, str) and column in _model_columns(source)


def read_column(source: Source, name: str) -> pd.Series[Any]:
    """Give a variable's value in each row."""
    if name in source.coded_columns:
        return source.read_frame([name])[name]
    if name not in source.columns:
        source.columns[name] = _from_x(source, name)
    return source.columns[name]


def read_by(source: Source, name: str) -> pd.Series[Any]:
    """Give one column of `by`, in the rows of positive weight."""
    rows, column = source.rows, source.options.by[name]
    if isinstance(column, str) and is_known(source, column):
        series = read_column(source, column)
    elif isinstance(column, str) and column in rows.encodings:
        row_codes, labels = rows.encodings[column]
        row_codes = np.where(row_codes < len(labels), row_codes, codes.MISSING)
        series = pd.Series(pd.Categorical.from_codes(row_codes, labels))
    else:
        column = source.look_up(column, "by", rows.data)
        series = frames.series(column, "by", is_labels=True)
        if rows.data.rows.check_match(len(series), column, "by"):
            series = series.take(rows.data.rows.positions)
    return series.iloc[rows.counted]


def _in_order(parts: Sequence[Index], order: Sequence[Any] | None = None) -> Index:
    """Join some partitions' distinct values. Sort them, unless `order` has them all."""
    labels = parts[0].append(list(parts[1:])).unique()
    if order is not None and labels.isin(order).all():
        known = pd.Index(order, tupleize_cols=False)
        used: Index = known[known.isin(labels)]
        return used
    return Encoding(np.empty(0, np.int64), labels).in_order(np.int64).labels


def _distinct(name: str, source: Source) -> Index:
    encoding = codes.encode(read_column(source, name).iloc[source.rows.counted])
    return encoding.labels


def _few_values(name: str, source: Source) -> Index:
    """Give a column's distinct values, or if they are many, its extremes and some others."""
    column = read_column(source, name).iloc[source.rows.counted]
    column = column.astype(column.cat.categories.dtype) if hasattr(column, "cat") else column
    if len(distinct := pd.Index(column.iloc[:1000].unique())) <= _MAX_OWN_VALUES:
        distinct = pd.Index(column.unique())
    values: Index = distinct[: _MAX_OWN_VALUES + 1].union(pd.Index([column.min(), column.max()]))
    return values


def default_values(source: Source, target: Target, count: int) -> Sequence[Any]:
    """Give the levels, a number's few values, or `count` even steps over its range."""
    if target.levels is not None:
        return target.levels
    if target.factor:
        raise ValueError(f"{target.name} needs values to be set to, as in {{name: [1, 2]}}")
    values = _in_order(source.over_rows(partial(_few_values, target.name)))
    if len(values) <= _MAX_OWN_VALUES:
        return values.tolist()
    low, high = values[0], values[-1]
    if values.dtype.kind in "iu" and high - low < count:
        return list(range(low, high + 1))
    return [*(low + (high - low) * (k / (count - 1)) for k in range(count - 1)), high]


class _Type(NamedTuple):
    """What the values of one of the formula's variables are like."""

    levels: Sequence[Any] | None
    reference: int
    width: int


def _types(factors: Sequence[Factor], source: Source) -> dict[Factor, _Type]:
    types = {}
    for rows in source.design_rows:
        for factor in rows.design.variables.keys() & factors:
            values = rows.first_values(factor)
            levels = values.declared_levels or rows.design.variables[factor].levels
            reference = levels.index(reference_level(levels, values.contrasts)) if levels else 0
            if levels is None and [column.dtype.kind for column in values.columns] == ["b"]:
                types[factor] = _Type(_BOOLEANS, 0, 1)
            else:
                types[factor] = _Type(levels, reference, len(values.columns))
    return types


class Catalogue:
    """Finds a model's variables by name."""

    def __init__(self, source: Source) -> None:
        self._source, self._readers = source, _readers(source)
        self._positions = {name: k for k, name in enumerate(source.predictor.columns)}
        self._variables = {f: v for each in self._readers.values() for f, v in each.items()}

    def _types(self, variables: Mapping[Factor, Variable]) -> dict[Factor, _Type]:
        """Only a variable that is more than a plain column has to be evaluated."""
        types = {factor: _Type(variable.levels, 0, 1) for factor, variable in variables.items()}
        if others := [factor for factor, variable in variables.items() if not variable.is_plain]:
            types |= self._source.over_rows(partial(_types, others))[0]
        return types

    def _of_column(self, name: str) -> Target:
        if not self._source.predictor.design:
            is_boolean = name in self._source.predictor.boolean_columns
            levels = _BOOLEANS if is_boolean else None
            return Target(name, levels, position=self._positions[name], is_boolean=is_boolean)
        variables = self._readers[name]
        types, first = self._types(variables), next(iter(variables.values()))
        assert first.kinds is not None
        kind, is_linear = first.kinds[name], name not in self._source.coded_columns
        is_linear &= len(variables) == 1 and first.levels is None
        position = self._positions[first.text] if is_linear else None
        for factor, variable in variables.items():
            if variable.is_bare and variable.levels is not None:
                return Target(name, types[factor].levels, types[factor].reference)
        if kind.name == "boolean":
            return Target(name, _BOOLEANS, position=position, is_boolean=True)
        if kind.name in (*kinds.NUMERIC, "date", "duration"):
            is_smooth = any(each.levels is None for each in types.values())
            return Target(
                name, position=position, has_slope=is_smooth and kind.name in kinds.NUMERIC
            )
        distinct = self._source.over_rows(partial(_distinct, name))
        return Target(name, _in_order(distinct, kind.categories).tolist())

    def _of_factor(self, factor: Factor) -> Target:
        levels, reference, width = self._types({factor: self._variables[factor]})[factor]
        target = Target(factor[0], levels, reference, factor=factor, has_slope=width == 1)
        return replace(target, is_boolean=levels == _BOOLEANS)

    def _movable(self, column: str) -> Target:
        if column in self._source.absorbed_columns:
            raise ValueError(_GROUPING.format(column))
        return self._of_column(column)

    def find(self, name: object) -> Target:
        """Find a column, or one of the formula's variables by its text, such as ``cut(x, 3)``."""
        source = self._source
        if isinstance(name, str):
            if name in (self._readers if source.predictor.design else self._positions):
                return self._movable(name)
            for factor, variable in self._variables.items():
                if factor[0] == name and variable.is_bare:
                    return self._movable(variable.columns[0])
                if factor[0] == name and not self._is_tied(factor):
                    return self._of_factor(factor)
            if name in source.grouping_columns:
                raise ValueError(_GROUPING.format(name))
        known = quote(list(_model_columns(source)), 20) or "none"
        raise ValueError(f"the model has no variable {name!r}; its variables are {known}")

    def _is_tied(self, factor: Factor) -> bool:
        """Say whether a variable is a smooth function of a column that has a slope of its own."""
        columns = map(self._of_column, self._variables[factor].columns)
        return self._of_factor(factor).levels is None and any(c.has_slope for c in columns)

    def for_effects(self, names: str | Iterable[str] | None) -> list[Target]:
        """Give the named variables, or all. One with no slope stands for the terms that read it."""
        if isinstance(names, str) or not isinstance(names, Iterable | None):
            names = [names]
        held = self._source.absorbed_columns | self._source.constant_columns
        chosen = (
            [c for c in _model_columns(self._source) if c not in held] if names is None else names
        )
        targets, skipped = dict[str, Target](), list[str]()
        for target in map(self.find, chosen):
            is_split = not (target.has_slope or target.factor)
            split = list(map(self._of_factor, self._readers[target.name])) if is_split else [target]
            without_slope = {each.name for each in split if not each.has_slope}
            targets |= {each.name: each for each in split if each.name not in without_slope}
            skipped += without_slope  # the trend of a smooth has the name of its basis
        if skipped:
            text = f"{quote(skipped)} has no slope, as it reads no number; use marginal_means"
            if names is not None:
                raise ValueError(text)
            warn(text, DataWarning)
        return list(targets.values())
