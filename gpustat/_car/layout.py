"""Which of the user's values belongs to which cell of a CAR model."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpustat import _inputs
from gpustat._car import graphs
from gpustat._car.structures import Factor, Structure


@dataclass(frozen=True)
class Layout:
    """How a result for each cell is given back. Saved files hold these fields by name."""

    shape: tuple[int, ...]
    labels: list[list[Any] | None]  # along each axis, where y had them
    titles: list[Any]  # of those axes
    form: Literal["array", "series", "frame"] = "array"  # pandas if y was joined by its labels

    def index(self, axis: int) -> Any:
        """Give an axis's labels as a pandas index, or None."""
        if (labels := self.labels[axis]) is None:
            return None
        import pandas as pd

        return pd.Index(labels, name=self.titles[axis], tupleize_cols=False)

    def present(self, values: NDArray[np.float64], name: str) -> Any:
        """Give a value for each cell in y's shape."""
        if self.form == "array":
            return values.reshape(self.shape)
        import pandas as pd

        indices = [self.index(axis) for axis in range(len(self.labels))]
        if self.form == "frame":
            return pd.DataFrame(values.reshape(self.shape), *indices)
        index = pd.MultiIndex.from_product(indices) if len(indices) > 1 else indices[0]
        return pd.Series(values, index, name=name)


def check_shape(shape: tuple[int, ...], structures: Sequence[Structure]) -> None:
    """Refuse a y that is neither flat nor of the structures' shape."""
    ways = [{each.shape, (math.prod(each.shape),)} for each in structures]
    allowed = {sum(parts, ()) for parts in itertools.product(*ways)}
    full = max(allowed, key=len)
    if shape in allowed or shape == (math.prod(full),):
        return
    is_turned = any(sorted(shape) == sorted(way) for way in allowed)
    raise ValueError(
        f"y has shape {shape}, but {', '.join(map(str, structures))} "
        f"{'needs' if len(structures) == 1 else 'need'} {full}"
        + (f", or {math.prod(full):,} values in C order" if len(full) > 1 else "")
        + ("; it may be transposed, since structure j acts along axis j" if is_turned else "")
    )


def _along(factor: Factor, index: Any, name: str) -> tuple[NDArray[np.intp], list[Any]]:
    """Give the position among distinct labels of each step of an axis, or -1, and its label."""
    given = index.tolist()
    if factor.ids is not None:
        places = graphs.match(factor.ids, index, name)
        return places, [
            own if at < 0 else given[at] for own, at in zip(factor.ids, places, strict=True)
        ]
    if len(given) != factor.length:
        raise ValueError(
            f"{name} has {len(given):,} distinct labels, for an axis of {factor.length:,}; "
            "check the order of the axes, and give every step a label, with NaN if it has no data"
        )
    return np.arange(factor.length), given


def _distinct(level: Any, name: str) -> Any:
    """Sort numbers, dates and categories. Text stays in the order in which it first appears."""
    if level.hasnans:
        raise ValueError(f"{name} has a missing label, at position {level.isna().argmax()}")
    distinct = level.unique()
    return (
        distinct
        if distinct.inferred_type in ("string", "mixed", "mixed-integer")
        else distinct.sort_values()
    )


def is_joined(index: Any, factors: Sequence[Factor]) -> bool:
    """Say whether an index names the cells, by ids or with a level for each axis."""
    if len(factors) == 1:
        return factors[0].ids is not None
    return bool(index.nlevels == len(factors))


def join_rows(
    index: Any, factors: Sequence[Factor], name: str
) -> tuple[NDArray[np.intp], list[list[Any] | None]]:
    """Give each cell's row, or -1, and the labels along each axis."""
    if len(factors) == 1:
        rows, own = _along(factors[0], index, name)
        return rows, [own]
    if index.has_duplicates:
        raise ValueError(f"{name} has repeated labels: {_inputs.quote(index[index.duplicated()])}")
    steps, labels = [], []
    for axis, factor in enumerate(factors):
        level, title = index.get_level_values(axis), f"level {axis} of {name}'s index"
        distinct = _distinct(level, title)
        places, own = _along(factor, distinct, title)
        step_of = np.empty(len(distinct), np.intp)
        step_of[places[places >= 0]] = np.flatnonzero(places >= 0)
        steps.append(step_of[distinct.get_indexer(level)])
        labels.append(own)
    rows = np.full([factor.length for factor in factors], -1, np.intp)
    rows[tuple(steps)] = np.arange(len(index))
    return rows.ravel(), list(labels)


def _join_frame(y: Any, factors: Sequence[Factor]) -> tuple[NDArray[np.intp], Layout]:
    (down, rows), (across, columns) = (
        _along(factor, index, name)
        for factor, index, name in zip(factors, y.axes, ("y's index", "y's columns"), strict=True)
    )
    places = np.where((down[:, None] < 0) | (across < 0), -1, down[:, None] * y.shape[1] + across)
    return places.ravel(), Layout(places.shape, [rows, columns], [i.name for i in y.axes], "frame")


def arrange(
    y: Any, shape: tuple[int, ...], structures: Sequence[Structure]
) -> tuple[NDArray[np.intp] | None, Layout]:
    """Give each cell's place among y's values, or None if they are in order, and the layout."""
    factors = [factor for each in structures for factor in each._factors]
    if _inputs.is_pandas(y, "Series") and is_joined(y.index, factors):
        rows, labels = join_rows(y.index, factors, "y")
        titles = list(y.index.names) if len(factors) > 1 else [y.index.name]
        return rows, Layout(rows.shape, labels, titles, "series")
    is_frame = _inputs.is_pandas(y, "DataFrame")
    if is_frame and len(factors) == 2 and any(factor.ids is not None for factor in factors):
        return _join_frame(y, factors)
    check_shape(shape, structures)
    if _inputs.labels(y) is not None and len(shape) == len(factors):
        return None, Layout(shape, [i.tolist() for i in y.axes], [i.name for i in y.axes])
    return None, Layout(shape, [None] * len(factors), [None] * len(factors))
