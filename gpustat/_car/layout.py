"""Which of the user's values belongs to which cell of a CAR model."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpustat import _inputs
from gpustat._car import joins
from gpustat._car.joins import Rows
from gpustat._car.structures import Structure


@dataclass(frozen=True)
class Layout:
    """How a result for each cell is given back. Saved files hold these fields by name."""

    shape: tuple[int, ...]
    labels: list[list[Any] | None]  # where y had them, along each axis; a grid may be one
    titles: list[Any]  # of those axes
    form: Literal["array", "series", "frame"] = "array"  # pandas if y was joined by its labels
    shuffled: tuple[int, ...] = ()  # the axes along which y did not have the graph's order

    def index(self, axis: int) -> Any:
        """Give an axis's labels as a pandas index, or None."""
        if (labels := self.labels[axis]) is None:
            return None
        from gpustat._late import pd

        return pd.Index(labels, name=self.titles[axis], tupleize_cols=False)

    def present(self, values: NDArray[np.float64], name: str) -> Any:
        """Give a value for each cell in y's shape, as a copy."""
        values = values.copy()
        if self.form == "array":
            return values.reshape(self.shape)
        from gpustat._late import pd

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


def _join(y: Any, structures: Sequence[Structure]) -> tuple[Rows, Layout] | None:
    """Join a pandas y by its labels, unless they leave it to be taken by position."""
    is_series = _inputs.is_pandas(y, "Series")
    is_one_axis = sum(len(each.shape) for each in structures) == 1
    count = 2 if not is_series else 1 if is_one_axis else y.index.nlevels
    along = joins.axes(count, structures)
    if along is None and is_series and count > 1:
        raise ValueError(
            f"y's index has {count} levels, which does not suit {', '.join(map(str, structures))}; "
            "give it a level for each axis, or pass its to_numpy() to match rows by position"
        )
    if along is None or not ((is_series and count > 1) or any(a.ids is not None for a in along)):
        return None
    if is_series:
        rows, joined = joins.long(y.index, along, "y")
        shape, titles = rows.shape, list(y.index.names) if count > 1 else [y.index.name]
    else:
        rows, joined = joins.wide(y, along, "y")
        shape, titles = tuple(axis.length for axis in along), [index.name for index in y.axes]
    shuffled = tuple(at for at, each in enumerate(joined) if each.is_shuffled)
    form: Literal["series", "frame"] = "series" if is_series else "frame"
    return rows, Layout(shape, [each.labels for each in joined], titles, form, shuffled)


def arrange(
    y: Any, shape: tuple[int, ...], structures: Sequence[Structure]
) -> tuple[Rows | None, Layout]:
    """Give each cell's place among y's values, or None if they are in order, and the layout."""
    index = _inputs.labels(y)
    if index is not None and (joined := _join(y, structures)):
        return joined
    check_shape(shape, structures)
    if index is not None and len(shape) == 1:
        joins.check_position(index, structures, "y", "give the index a level for each axis")
    if index is not None and joins.axes(len(shape), structures):
        return None, Layout(shape, [i.tolist() for i in y.axes], [i.name for i in y.axes])
    count = sum(len(each.shape) for each in structures)
    return None, Layout(shape, [None] * count, [None] * count)
