"""Reading a CAR model's y and X into the order of its cells."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._car import covariates, layout, xarray_covariates, xarrays
from gpustat._car.layout import Layout
from gpustat._car.structures import Factor, Structure
from gpustat._input import arrays, limits

# A value of X at a gap that is this many times the others would round them away.
_MAX_OUTSIZED = 1e8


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

    @property
    def given_axes(self) -> list[int | None]:
        """The layout's axis for each factor, or None within a grid that y had as one axis."""
        if len(self.layout.labels) == len(self.factors):
            return list(range(len(self.factors)))
        return [
            at if len(each.shape) == 1 else None
            for at, each in enumerate(self.structures)
            for _ in each.shape
        ]

    @property
    def indices(self) -> list[Any]:
        """The labels that y had along each factor, as a pandas index, or None."""
        return [None if at is None else self.layout.index(at) for at in self.given_axes]

    def name_cells(self, cells: NDArray[np.intp]) -> list[Any]:
        """Name cells by their labels, ids or positions, in tuples if there are several axes."""
        places = np.unravel_index(cells, [factor.length for factor in self.factors])
        names = [
            factor.names(along) if index is None else index[along].tolist()
            for factor, index, along in zip(self.factors, self.indices, places, strict=True)
        ]
        return names[0] if len(names) == 1 else list(zip(*names, strict=True))


def _taken(values: NDArray[Any], rows: NDArray[np.intp] | None) -> NDArray[np.float64]:
    if rows is None:
        return np.array(values, np.float64, order="C")
    taken = np.full((len(rows), *values.shape[1:]), np.nan)
    taken[rows >= 0] = values[rows[rows >= 0]]
    return taken


def _count_missing(values: NDArray[Any]) -> int:
    """Count in pieces, so as to copy nothing large."""
    pieces: Any = np.nditer(
        values, ["external_loop", "buffered", "zerosize_ok"], buffersize=1 << 16
    )
    return sum(int(np.count_nonzero(np.isnan(piece))) for piece in pieces)


def _refuse_x(data: Data, is_bad: NDArray[np.bool_], why: str) -> None:
    if is_bad.any():
        cell, column = np.argwhere(is_bad)[0]
        raise ValueError(
            f"column {data.x_names[column]!r} of X has {data.x[cell, column]} at "
            f"{data.name_cells(np.array([cell]))[0]!r}; {why}"
        )


def check_values(data: Data) -> None:
    """Refuse infinities, and values of X that are missing or wild where they matter."""
    if (bad := np.flatnonzero(np.isinf(data.y))).size:
        raise ValueError(
            f"y has {data.y[bad[0]]} at {data.name_cells(bad[:1])[0]!r}; mark a gap by NaN"
        )
    is_gap = np.isnan(data.y)[:, None]
    _refuse_x(
        data, np.isinf(data.x) | (np.isnan(data.x) & ~is_gap), "X may be missing only where y is"
    )
    if is_gap.any():
        sizes = np.abs(data.x)
        largest = sizes.max(axis=0, initial=0, where=~is_gap)
        is_wild = (sizes / _MAX_OUTSIZED > largest) & (largest > 0)
        _refuse_x(data, is_wild, "that dwarfs its other values, so if it marks a gap, use NaN")


def read(y: Any, structures: tuple[Structure, ...], x: Any) -> Data:
    """Check y and X, and copy them into the order of the cells."""
    y, x = xarrays.with_dimensions(y), xarrays.with_dimensions(x)
    y = layout.index_by_ids(xarrays.only_variable(y, "y"), structures)
    given, y = y, layout.from_xarray(y, structures)
    named, lengths = arrays.named_columns(y), [n for each in structures for n in each.shape]
    if named is not None and len(named) == 1 and lengths[1:] != [1]:
        y = named[0][1]
    name = getattr(y, "name", None) if type(y).__name__ == "Series" else None
    values = arrays.real_numbers(y, "y")
    covariates.check_count(x, values.shape)
    rows, arranged = layout.arrange(y, values.shape, structures)
    limits.check_gaps(_count_missing(values) + math.prod(lengths) - values.size)
    cells = _taken(values.ravel(), rows)
    columns, names = np.empty((len(cells), 0)), list[str]()
    if x is not None:
        reader = xarray_covariates if arrays.is_xarray(x) else covariates
        columns, rows, names = reader.read(
            x, covariates.Outcome(given, y, values.shape, rows, arranged, structures)
        )
        columns = _taken(columns, rows)
    data = Data(
        structures, arranged, cells, columns, "y" if name in (None, "") else str(name), names
    )
    check_values(data)
    return data
