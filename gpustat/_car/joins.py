"""Finding the row of a labelled table that belongs to each cell of a CAR model.

A graph has "ids" for its areas, and a table has "labels". To join is to match labels to ids, or
X's labels to y's. The alternative is to match rows to cells by position.
"""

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
from gpustat._graph.labels import Index, Label
from gpustat._input import arrays, limits

FRAME_AXIS_NAMES = ("index", "columns")
Rows = NDArray[np.intp]  # a table's row for each cell, or -1 if it has none


@dataclass(frozen=True)
class Axis:
    """One axis of a table, with any labels that the table must match along it."""

    length: int
    of_areas: bool
    ids: list[Label] | None  # of the graph along this axis
    y_labels: list[Label] | None = None  # y's labels, which X must match if there are no ids


@dataclass(frozen=True)
class JoinedAxis:
    """How a table's labels match the positions along one axis."""

    label_numbers: Rows  # for each position, its index among the table's distinct labels, or -1
    labels: list[Label]  # for each position, as the table spells it

    @property
    def is_shuffled(self) -> bool:
        """Whether the table is out of the axis's order. Absent positions count as coming last."""
        return table_order(self.label_numbers) is not None


def table_order(rows: Rows) -> Rows | None:
    """Sort the cells by their rows, with the cells that have none last.

    Return None if the cells are already in that order.
    """
    order = np.argsort(np.where(rows < 0, len(rows), rows), kind="stable")
    return None if (np.diff(order) > 0).all() else order


def table_axes(count: int, structures: Sequence[Structure]) -> list[Axis] | None:
    """Describe the axes of a table that has `count` of them, or return None if it cannot fit.

    Either every grid has two axes, or every grid is flattened to one.
    """

    def axis_of(factor: Factor) -> Axis:
        return Axis(factor.length, factor.role == "areas", factor.ids)

    if count == len(structures):
        return [
            axis_of(structure._factors[0])
            if len(structure.shape) == 1
            else Axis(math.prod(structure.shape), True, None)
            for structure in structures
        ]
    axes = [axis_of(factor) for structure in structures for factor in structure._factors]
    return axes if count == len(axes) else None


def _join_axis(axis: Axis, index: Index, name: str) -> JoinedAxis:
    table_labels = index.tolist()
    if (required := axis.y_labels if axis.ids is None else axis.ids) is not None:
        owner = "y" if axis.ids is None else "the graph"
        label_numbers = matching.match(required, index, name, owner)
        labels = [
            label if number < 0 else table_labels[number]
            for label, number in zip(required, label_numbers, strict=True)
        ]
        return JoinedAxis(label_numbers, labels)
    if len(table_labels) != axis.length:
        raise ValueError(
            f"{name} has {len(table_labels):,} distinct labels, for an axis of {axis.length:,}; "
            "check the order of the axes, and give every step a label, with NaN if it has no data"
        )
    return JoinedAxis(np.arange(axis.length), table_labels)


def join_long(index: Index, axes: Sequence[Axis], name: str) -> tuple[Rows, list[JoinedAxis]]:
    """Join a table in long form, whose index has a level for each axis."""
    if len(axes) == 1:
        only = _join_axis(axes[0], index, name)
        return only.label_numbers, [only]
    if index.has_duplicates:
        raise ValueError(f"{name} has repeated labels: {names.quote(index[index.duplicated()])}")
    coordinates, joined = [], []
    for level_number, axis in enumerate(axes):
        level = index.get_level_values(level_number)
        description = f"level {level_number} of {name}'s index"
        if level.hasnans:
            raise ValueError(
                f"{description} has a missing label, at position {level.isna().argmax()}"
            )
        is_matched = axis.ids is not None or axis.y_labels is not None
        distinct = (
            level.unique()
            if is_matched
            else label_order.ordered_labels(
                index, level_number, description, of_areas=axis.of_areas
            )
        )
        joined.append(_join_axis(axis, distinct, description))
        label_numbers, position_of = joined[-1].label_numbers, np.empty(len(distinct), np.intp)
        position_of[label_numbers[label_numbers >= 0]] = np.flatnonzero(label_numbers >= 0)
        coordinates.append(position_of[distinct.get_indexer(level)])
    limits.check_missing(math.prod(axis.length for axis in axes) - len(index), name)
    rows = np.full([axis.length for axis in axes], -1, np.intp)
    rows[tuple(coordinates)] = np.arange(len(index))
    return rows.ravel(), joined


def join_wide(
    indexes: Sequence[Index], axes: Sequence[Axis], name: str, axis_names: Sequence[str]
) -> tuple[Rows, list[JoinedAxis]]:
    """Join an array that has an index for each axis. Its rows are its values, in C order."""
    joined = [
        _join_axis(axis, index, f"{name}'s {axis_name}")
        for axis, index, axis_name in zip(axes, indexes, axis_names, strict=True)
    ]
    size = math.prod(map(len, indexes))
    limits.check_missing(math.prod(axis.length for axis in axes) - size, name)
    rows = np.zeros(1, np.intp)
    for index, joined_axis in zip(indexes, joined, strict=True):
        outer, inner = rows[:, None], joined_axis.label_numbers
        rows = np.where((outer < 0) | (inner < 0), -1, outer * len(index) + inner).ravel()
    return rows, joined


def _labels_of_values(obj: Any, shape: tuple[int, ...], ids: list[Label]) -> list[Index]:
    """Return the indexes that may hold the ids, each expanded to one label for each value of y."""
    if arrays.is_xarray(obj):
        return xarrays.ids_of_values(obj, shape, ids)
    if (index := arrays.pandas_index(obj)) is None:
        return []
    if len(index) == math.prod(shape):
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        return [] if arrays.is_default_index(index) else levels
    if obj.shape != shape:
        return []
    coordinates = np.indices(obj.shape).reshape(obj.ndim, -1)
    pairs = zip(obj.axes, coordinates, strict=True)
    return [axis[positions] for axis, positions in pairs if not arrays.is_default_index(axis)]


def check_position(
    obj: Any, shape: tuple[int, ...], structures: Sequence[Structure], name: str, advice: str
) -> None:
    """Refuse to match values by position if their labels are a graph's ids in another order."""
    factors = [factor for structure in structures for factor in structure._factors]
    lengths = [factor.length for factor in factors]
    for axis, factor in enumerate(factors):
        if factor.ids is None:
            continue
        id_keys = list(map(matching.key, factor.ids))
        label_keys = [
            list(map(matching.key, labels)) for labels in _labels_of_values(obj, shape, id_keys)
        ]
        if with_all_ids := [keys for keys in label_keys if set(keys) == set(id_keys)]:
            positions = np.indices(lengths)[axis].ravel()
            if [id_keys[position] for position in positions] not in with_all_ids:
                raise ValueError(
                    f"{name}'s index has the graph's ids, but not in the order of the cells, and "
                    f"cannot be joined by them; {advice}"
                )
