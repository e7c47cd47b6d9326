"""A table of effects or means to compute: its cases, its groups, and how they make its rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gpustat._base.names import free_name, quote, repeated
from gpustat._glm.family import Family
from gpustat._glm.marginal import targets
from gpustat._glm.marginal.jobs import Job, LinearSlopes, Question, Setting, Slope
from gpustat._glm.marginal.source import Source
from gpustat._glm.marginal.sums import Groups
from gpustat._glm.marginal.targets import Catalogue, Target
from gpustat._glm.types import BoolArray, FloatArray, Index
from gpustat._input import arguments, codes, frames

_MAX_TABLE_ROWS = 1 << 22


def _check_size(count: int) -> None:
    if count > _MAX_TABLE_ROWS:
        raise ValueError(
            f"the table would have {count:,} rows or more, and the limit is {_MAX_TABLE_ROWS:,}; "
            "ask for fewer variables, values or groups"
        )


def _row_groups(source: Source) -> tuple[NDArray[Any], pd.DataFrame]:
    """Give the combinations of `by` that occur, and each counted row's position among them."""
    columns, rows = {name: targets.read_by(source, name) for name in source.options.by}, source.rows
    numbers: Any = 0
    for name, column in columns.items():
        if (encoding := codes.encode(column)).has_missing():
            row = rows.data.rows.positions[rows.counted][encoding.codes.argmin()]
            raise ValueError(
                f"by has a missing value in row {row}, column {name!r}; give such rows a label of "
                "their own with fillna, and pass that column as by"
            )
        numbers, found = codes.encode_integers(
            numbers * np.int64(len(encoding.labels)) + encoding.codes
        )
    examples = np.empty(len(found), np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, pd.DataFrame({name: c.iloc[examples].array for name, c in columns.items()})


def _combinations(source: Source) -> pd.DataFrame:
    return _row_groups(source)[1]


def _as_index(frame: pd.DataFrame) -> pd.MultiIndex:
    columns = (pd.Index(column.array, tupleize_cols=False) for _, column in frame.items())
    plain = [
        c.categories.take(c.codes) if isinstance(c, pd.CategoricalIndex) else c for c in columns
    ]
    return pd.MultiIndex.from_arrays(plain, names=list(frame))


def _find_groups(source: Source) -> pd.MultiIndex | None:
    """Give the groups of all the partitions: sorted, or in the order of their categories."""
    if not source.options.by:
        return None
    joined = pd.concat(source.over_rows(_combinations)).drop_duplicates()
    with suppress(TypeError):  # labels of mixed types have no order
        joined = joined.sort_values(list(source.options.by))
    return _as_index(joined)


def _read_values(target: Target, values: Any) -> Index:
    values = values if np.ndim(values) or isinstance(values, range) else [arguments.scalar(values)]
    index: Index = pd.Index(
        frames.series(values, f"the values of {target.name}"), tupleize_cols=False
    )
    if not len(index) or index.hasnans or index.has_duplicates:
        raise ValueError(f"{target.name} needs one or more values, none missing or repeated")
    if target.levels is not None:
        levels = set(target.levels)
        if unknown := [value for value in index.tolist() if value not in levels]:
            known = quote(target.levels, 20)
            raise ValueError(f"{target.name} has no level {quote(unknown)}; it has {known}")
    elif target.has_slope and (index.dtype.kind not in "fiub" or np.isinf(index).any()):
        raise ValueError(f"the values of {target.name} must be finite numbers, not {values!r}")
    return index


@dataclass(frozen=True)
class Request:
    """The table has a row for each of `labels`, group and class, in that order."""

    questions: list[Question]
    contrasts: sparse.csr_array  # by label, and by case of all the questions
    labels: pd.MultiIndex | None  # None for the means of the rows as they are
    groups: pd.MultiIndex | None
    owners: Sequence[Target] = ()  # the variable of each label, if the table is of effects

    @property
    def are_means(self) -> bool:
        """Whether the table is of means, and not of effects."""
        return not self.owners

    @classmethod
    def of_effects(cls, source: Source, variables: str | Iterable[str] | None) -> Self:
        """Ask for each variable's slope, or for its levels' differences from the reference."""
        chosen = Catalogue(source).for_effects(variables)
        linear = [t.position for t in chosen if t.levels is None and t.position is not None]
        questions: list[Question] = [LinearSlopes(linear)] * bool(linear)
        places, count = iter(range(len(linear))), len(linear)
        plus: list[int] = []
        minus: list[tuple[int, int]] = []
        for target in chosen:
            if target.levels is not None:
                others = [count + k for k in range(len(target.levels)) if k != target.reference]
                minus += [(len(plus) + k, count + target.reference) for k in range(len(others))]
                plus, count = plus + others, count + len(target.levels)
                levels = pd.Series(pd.Index(list(target.levels), tupleize_cols=False))
                questions.append(Setting([target], pd.DataFrame({target.name: levels})))
            elif target.position is None:
                plus, count = [*plus, count], count + 1
                questions.append(Slope(target))
            else:
                plus.append(next(places))
        if not plus:
            raise ValueError("there is no variable to find the effect of")
        entries = np.array([*enumerate(plus), *minus]).T
        signs = np.repeat([1.0, -1.0], [len(plus), len(minus)])
        contrasts = sparse.csr_array((signs, tuple(entries)), (len(plus), count))
        names = [name for target in chosen for name in target.effect_names]
        owners = [target for target in chosen for _ in target.effect_names]
        labels = pd.MultiIndex.from_arrays([names], names=["variable"])
        return cls(questions, contrasts, labels, _find_groups(source), owners)

    @classmethod
    def of_means(cls, source: Source, chosen: Sequence[tuple[Target, Any]], points: int) -> Self:
        """Ask for each combination of the variables' values. None gives `default_values`."""
        values = [
            _read_values(t, targets.default_values(source, t, points) if given is None else given)
            for t, given in chosen
        ]
        _check_size(count := math.prod(map(len, values)))
        names = [target.name for target, _ in chosen]
        labels = pd.MultiIndex.from_product(values, names=names) if values else None
        cases = pd.DataFrame(index=range(1)) if labels is None else labels.to_frame(index=False)
        setting = Setting([target for target, _ in chosen], cases)
        contrasts = sparse.eye_array(count, format="csr")
        return cls([setting], contrasts, labels, _find_groups(source))

    def of_each_case(self) -> Self:
        """Ask for the cases themselves, as means, in place of their combinations."""
        contrasts = sparse.eye_array(self.contrasts.shape[1], format="csr")
        return replace(self, contrasts=contrasts, labels=None, owners=())

    def jobs(self, source: Source) -> Iterator[Job]:
        """Yield the jobs of all the questions."""
        return (job for question in self.questions for job in question.jobs(source))

    def number_groups(self, source: Source) -> Groups:
        """Give each row of one partition its position in `groups`."""
        if self.groups is None:
            return Groups()
        numbers, combinations = _row_groups(source)
        row_codes = np.zeros(source.rows.count, np.int32)
        row_codes[source.rows.counted] = self.groups.get_indexer(_as_index(combinations))[numbers]
        return Groups(row_codes, len(self.groups))

    @staticmethod
    def totals(source: Source, groups: Groups) -> FloatArray:
        """Give each group's sum of weights in one partition."""
        weights = source.rows.weights
        if groups.codes is None:
            return np.array([source.rows.count if weights is None else weights.sum()], np.float64)
        return np.bincount(groups.codes, weights, groups.count).astype(np.float64)

    def combination(self, family: Family, totals: Any) -> tuple[sparse.csr_array, FloatArray]:
        """Give the matrix and the constants that make the table's rows from the core's sums."""
        count = len(family.classes) if family.has_classes else 1
        classes, constants = np.eye(count), np.zeros(count)
        if family.cuts:  # the sums are of the probabilities of being above each cutpoint
            classes, constants[0] = np.diff(np.eye(count), axis=1), self.are_means
        within = sparse.kron(sparse.diags_array(1 / totals), sparse.csr_array(classes), "csr")
        matrix = sparse.kron(self.contrasts, within, "csr")
        return matrix, np.tile(constants, matrix.shape[0] // count)

    def for_rows(self, marks: BoolArray, row_count: int) -> BoolArray:
        """Mark the table's rows that have a marked case."""
        return np.repeat(abs(self.contrasts) @ marks > 0, row_count // self.contrasts.shape[0])

    def row_names(self, row_count: int) -> NDArray[Any]:
        """Name the table's rows for messages, without their groups and classes."""
        labels = [("all rows",)] if self.labels is None else self.labels.tolist()
        names = np.array([", ".join(map(str, label)) for label in labels], object)
        return np.repeat(names, row_count // len(names))

    def index(self, family: Family) -> Index:
        """Label the table's rows."""
        parts = [part for part in (self.labels, self.groups) if part is not None]
        if family.has_classes:
            classes = pd.Index(family.classes, tupleize_cols=False)
            parts.append(pd.MultiIndex.from_arrays([classes], names=["class"]))
        if not parts:
            return pd.Index(["mean"])
        _check_size(math.prod(map(len, parts)))
        places = np.indices([len(part) for part in parts]).reshape(len(parts), -1)
        columns, names = [], list[str]()
        for part, place in zip(parts, places, strict=True):
            for k, name in enumerate(part.names):
                columns.append(part.get_level_values(k).take(place))
                names.append(free_name(str(name), names))
        index = pd.MultiIndex.from_arrays(columns, names=names)
        return index if len(names) > 1 else index.get_level_values(0)

    def tabulate(self, source: Source) -> pd.DataFrame:
        """Compute the table."""
        index = self.index(source.family)
        table = pd.DataFrame(source.summarise(self), index)
        return table[["estimate", "se", "lower", "upper"]] if self.are_means else table


def read_variables(source: Source, variables: Any) -> list[tuple[Target, Any]]:
    """Read `marginal_means`' variables, each with its values or None."""
    if not isinstance(variables, Mapping):
        is_list = isinstance(variables, Iterable) and not isinstance(variables, str)
        names = list(variables) if is_list else [] if variables is None else [variables]
        pairs = [(name, None) for name in names]
    else:
        pairs = list(variables.items())
    catalogue = Catalogue(source)
    chosen = [(catalogue.find(name), values) for name, values in pairs]
    if twice := repeated(target.name for target, _ in chosen):
        raise ValueError(f"variables has {quote(twice)} more than once")
    return chosen
