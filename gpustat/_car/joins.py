"""Finding the row of a labelled table that belongs to each cell of a CAR model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._car import label_order, xarrays
from gpustat._car.structures import Factor, Structure
from gpustat._graph import matching
from gpustat._input import arrays, limits

PARTS = ("index", "columns")  # of a frame
Rows = NDArray[np.intp]  # for each cell, with -1 where it has none


@dataclass(frozen=True)
class Axis:
    """An axis as a table has it, with any labels that the table must match."""

    length: int
    of_areas: bool
    ids: list[Any] | None
    known: list[Any] | None = None  # y's labels, for X to match where there are no ids


@dataclass(frozen=True)
class Joined:
    """A table's place along one axis."""

    places: Rows  # for each step, among the table's distinct labels
    labels: list[Any]  # for each step, as the table spells it

    @property
    def is_shuffled(self) -> bool:
        """Whether the table's order, with what it lacks last, is not that of the steps."""
        return table_order(self.places) is not None


def table_order(places: Rows) -> Rows | None:
    """Give the cells in the order of their rows, then those with none. None is no change."""
    order = np.argsort(np.where(places < 0, len(places), places), kind="stable")
    return None if (np.diff(order) > 0).all() else order


def axes(count: int, structures: Sequence[Structure]) -> list[Axis] | None:
    """Give `count` axes, where each grid takes two or each takes one, or else None."""

    def of(factor: Factor) -> Axis:
        return Axis(factor.length, factor.role == "areas", factor.ids)

    if count == len(structures):
        return [
            of(each._factors[0])
            if len(each.shape) == 1
            else Axis(math.prod(each.shape), True, None)
            for each in structures
        ]
    found = [of(factor) for each in structures for factor in each._factors]
    return found if count == len(found) else None


def _along(axis: Axis, index: Any, name: str) -> Joined:
    given = index.tolist()
    if (wanted := axis.known if axis.ids is None else axis.ids) is not None:
        places = matching.match(wanted, index, name, "y" if axis.ids is None else "the graph")
        labels = [own if at < 0 else given[at] for own, at in zip(wanted, places, strict=True)]
        return Joined(places, labels)
    if len(given) != axis.length:
        raise ValueError(
            f"{name} has {len(given):,} distinct labels, for an axis of {axis.length:,}; "
            "check the order of the axes, and give every step a label, with NaN if it has no data"
        )
    return Joined(np.arange(axis.length), given)


def long(index: Any, along: Sequence[Axis], name: str) -> tuple[Rows, list[Joined]]:
    """Join a table whose index has a level for each axis."""
    if len(along) == 1:
        only = _along(along[0], index, name)
        return only.places, [only]
    if index.has_duplicates:
        raise ValueError(f"{name} has repeated labels: {names.quote(index[index.duplicated()])}")
    cells, joined = [], []
    for at, axis in enumerate(along):
        level, title = index.get_level_values(at), f"level {at} of {name}'s index"
        if level.hasnans:
            raise ValueError(f"{title} has a missing label, at position {level.isna().argmax()}")
        is_matched = axis.ids is not None or axis.known is not None
        distinct = (
            level.unique()
            if is_matched
            else label_order.in_order(index, at, title, of_areas=axis.of_areas)
        )
        joined.append(_along(axis, distinct, title))
        places, step_of = joined[-1].places, np.empty(len(distinct), np.intp)
        step_of[places[places >= 0]] = np.flatnonzero(places >= 0)
        cells.append(step_of[distinct.get_indexer(level)])
    limits.check_gaps(math.prod(axis.length for axis in along) - len(index), name)
    rows = np.full([axis.length for axis in along], -1, np.intp)
    rows[tuple(cells)] = np.arange(len(index))
    return rows.ravel(), joined


def wide(
    indexes: Sequence[Any], along: Sequence[Axis], name: str, parts: Sequence[str]
) -> tuple[Rows, list[Joined]]:
    """Join an array that has an index for each axis. Its values count in C order."""
    joined = [
        _along(axis, index, f"{name}'s {part}")
        for axis, index, part in zip(along, indexes, parts, strict=True)
    ]
    size = math.prod(map(len, indexes))
    limits.check_gaps(math.prod(axis.length for axis in along) - size, name)
    rows = np.zeros(1, np.intp)
    for index, each in zip(indexes, joined, strict=True):
        outer, inner = rows[:, None], each.places
        rows = np.where((outer < 0) | (inner < 0), -1, outer * len(index) + inner).ravel()
    return rows, joined


def _labels_of_values(obj: Any, shape: tuple[int, ...], ids: list[Any]) -> list[Any]:
    """Give the indexes that may hold the ids, each with a label for each of y's values."""
    if arrays.is_xarray(obj):
        return xarrays.ids_of_values(obj, shape, ids)
    if (index := arrays.labels(obj)) is None:
        return []
    if len(index) == math.prod(shape):
        levels = [index.get_level_values(at) for at in range(index.nlevels)]
        return [] if arrays.counts_rows(index) else levels
    if obj.shape != shape:
        return []
    places = np.indices(obj.shape).reshape(obj.ndim, -1)
    pairs = zip(obj.axes, places, strict=True)
    return [axis[at] for axis, at in pairs if not arrays.counts_rows(axis)]


def check_position(
    obj: Any, shape: tuple[int, ...], structures: Sequence[Structure], name: str, advice: str
) -> None:
    """Refuse to take values by position if their labels have a graph's ids in another order."""
    factors = [factor for each in structures for factor in each._factors]
    for at, factor in enumerate(factors):
        if factor.ids is None:
            continue
        wanted = list(map(matching.key, factor.ids))
        spelled = [list(map(matching.key, own)) for own in _labels_of_values(obj, shape, wanted)]
        if held := [keys for keys in spelled if set(keys) == set(wanted)]:
            along = np.indices([each.length for each in factors])[at].ravel()
            if [wanted[place] for place in along] not in held:
                raise ValueError(
                    f"{name}'s index has the graph's ids, but not in the order of the cells, and "
                    f"cannot be joined by them; {advice}"
                )
