"""Reading a CAR model's y and X into the order of its cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _inputs
from gpustat._car import layout
from gpustat._car.layout import Layout
from gpustat._car.structures import Factor, Structure
from gpustat._core import Array


@dataclass(frozen=True)
class Data:
    """A model's inputs, with a row for each cell and NaN where a value is missing."""

    structures: tuple[Structure, ...]
    layout: Layout
    y: NDArray[np.float64]
    x: NDArray[np.float64]
    y_name: str
    x_names: list[str]

    @property
    def factors(self) -> list[Factor]:
        """What acts along each axis."""
        return [factor for each in self.structures for factor in each._factors]

    def name_cells(self, cells: NDArray[np.intp]) -> list[Any]:
        """Name cells by their labels, ids or positions, in tuples if there are several axes."""
        places = np.unravel_index(cells, [factor.length for factor in self.factors])
        names = [
            factor.names(along) if labels is None else [labels[at] for at in along]
            for factor, labels, along in zip(self.factors, self.layout.labels, places, strict=True)
        ]
        return names[0] if len(names) == 1 else list(zip(*names, strict=True))


def _taken(values: NDArray[Any], rows: NDArray[np.intp] | None) -> NDArray[np.float64]:
    if rows is None:
        return np.array(values, np.float64, order="C")
    taken = np.full((len(rows), *values.shape[1:]), np.nan)
    taken[rows >= 0] = values[rows[rows >= 0]]
    return taken


def _columns(
    x: Any, shape: tuple[int, ...], full: tuple[int, ...]
) -> tuple[NDArray[Any], list[str]]:
    """Give X with a row for each of y's values. It may have y's shape, or that and an axis more."""
    if _inputs.named_columns(x) is None:
        x = _inputs.predictors(x.numpy() if isinstance(x, Array) else x, "X")
        size = int(np.prod(shape))
        for lead in (shape, full):
            if x.shape[: len(lead)] == lead and x.ndim <= len(lead) + 1 and np.prod(lead) == size:
                x = x.reshape(size, x.size // size)
                break
        if x.ndim not in (1, 2) or len(x) != size:
            raise ValueError(
                f"X has shape {x.shape}, but needs a row for each of y's {size:,} values, or y's "
                f"shape {shape} and then an axis for the columns"
            )
    table = _inputs.table(x)
    values = np.array(table.data, np.float64).reshape(len(table.names), table.rows).T
    if twice := _inputs.repeated(table.names):
        raise ValueError(f"X has more than one column named {_inputs.quote(twice)}")
    return values, list(table.names)


def _read_x(
    x: Any, y: Any, shape: tuple[int, ...], rows: NDArray[np.intp] | None, factors: Sequence[Factor]
) -> tuple[NDArray[np.float64], list[str]]:
    values, names = _columns(x, shape, tuple(factor.length for factor in factors))
    index = _inputs.labels(x)
    if rows is not None and index is not None and layout.is_joined(index, factors):
        return _taken(values, layout.join_rows(index, factors, "X")[0]), names
    if len(values) != np.prod(shape):
        raise ValueError(f"X has {len(values):,} rows, but y has {np.prod(shape):,} values")
    if _inputs.is_pandas(y, "Series"):
        _inputs.check_labels(x, "X", y.index)
    return _taken(values, rows), names


def _check_values(data: Data) -> None:
    if (bad := np.flatnonzero(np.isinf(data.y))).size:
        raise ValueError(
            f"y has {data.y[bad[0]]} at {data.name_cells(bad[:1])[0]!r}; mark a gap by NaN"
        )
    is_bad = np.isinf(data.x) | (np.isnan(data.x) & ~np.isnan(data.y)[:, None])
    if is_bad.any():
        cell, column = np.argwhere(is_bad)[0]
        raise ValueError(
            f"column {data.x_names[column]!r} of X has {data.x[cell, column]} at "
            f"{data.name_cells(np.array([cell]))[0]!r}; X may be missing only where y is"
        )


def read(y: Any, structures: tuple[Structure, ...], x: Any) -> Data:
    """Check y and X, and copy them into the order of the cells."""
    factors = [factor for each in structures for factor in each._factors]
    named = _inputs.named_columns(y)
    if named is not None and len(named) == 1 and [factor.length for factor in factors][1:] != [1]:
        y = named[0][1]
    name = getattr(y, "name", None) if type(y).__name__ == "Series" else None
    values = _inputs.real_numbers(y, "y")
    rows, arranged = layout.arrange(y, values.shape, structures)
    cells = _taken(values.ravel(), rows)
    columns, names = (
        (np.empty((len(cells), 0)), []) if x is None else _read_x(x, y, values.shape, rows, factors)
    )
    data = Data(
        structures, arranged, cells, columns, "y" if name in (None, "") else str(name), names
    )
    _check_values(data)
    return data
