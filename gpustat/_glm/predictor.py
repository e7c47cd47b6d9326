"""What a result needs to predict: all that a model is, without its rows."""

from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.caching import cached_property
from gpustat._glm import data
from gpustat._glm.family import Family
from gpustat._glm.rows import Rows
from gpustat._input import arguments, arrays, frames

if TYPE_CHECKING:
    from gpustat._core import GLMCore
    from gpustat._formula.design import Design

_BLOCK_ELEMENTS = 1 << 21  # of any temporary array


@dataclass(frozen=True)
class Cases:
    """Rows to predict for."""

    rows: Rows
    read: Callable[[int, int], NDArray[np.float64]]  # X, from one row up to another
    sides: dict[str, NDArray[Any]]
    is_table: bool | None = None  # whether new rows came as a table


def _is_column(value: Any) -> bool:
    is_sized = isinstance(value, Sized) and not isinstance(value, str)
    return is_sized and getattr(value, "ndim", 1) > 0


def _refuse_bad(values: NDArray[Any], name: str, rows: Any, columns: Any = None) -> None:
    is_good = np.isfinite(values)
    if name in ("exposure", "trials", "weights"):
        is_good &= values > 0 if name == "exposure" else values >= 0
    if not is_good.all():
        place = tuple(np.argwhere(~is_good)[0])
        column = f", column {columns[place[1]]!r}" if columns else ""
        value = "NaN" if np.isnan(values[place]) else f"{values[place]:g}"
        raise ValueError(f"{name} has {value} in row {rows[place[0]]}{column}")


@dataclass(frozen=True)
class Predictor:
    """How rows become linear predictors."""

    family: Family
    intercept: bool
    columns: tuple[str, ...]
    is_named: bool
    sides: dict[str, str | None]  # those that the model was given, with their column's name if any
    design: "Design | None" = None

    @cached_property
    def block(self) -> list[str]:
        """Name one linear predictor's coefficients."""
        return ["Intercept"] * self.intercept + list(self.columns)

    @cached_property
    def names(self) -> list[str]:
        """Name the entries of a parameter vector."""
        return self.family.parameter_names(self.block)

    def _matrix(self, new: Any) -> NDArray[Any]:
        values = arrays.predictors(new, "new")
        count = len(self.columns)
        if values.ndim < 2 and (count == 1 or values.size == count):
            values = values.reshape(-1 if count else 1, count)
        if values.ndim != 2 or values.shape[1] != count:
            raise ValueError(
                f"new must have the model's {count} columns, without the intercept, but its shape "
                f"is {values.shape}"
            )
        return values

    def _read_x(self, new: Any) -> tuple[list[NDArray[Any]], Any, dict[str, Any] | None, Any]:
        """Give X in groups of columns, the formula's offset, the named columns, and the index."""
        new = frames.from_xarray(new)
        if arrays.is_data_array(new) and new.ndim == 1 and new.dims[0] in new.indexes:
            new = new.to_series()
        if arrays.is_pandas(new, "Series") and self.is_named and new.name not in self.columns:
            needed = self.design.columns if self.design else self.columns
            if new.name not in needed and set(needed) <= set(map(str, new.index)):
                new = {key: [value] for key, value in new.items()}  # one row of a frame
        is_table = isinstance(new, Mapping) or arrays.named_columns(new) is not None
        if not (self.design or (is_table and self.is_named)):
            return [self._matrix(new)], None, None, arrays.row_labels(new)
        named = frames.columns(new, "new")
        count = max((len(v) for v in named.values() if _is_column(v)), default=1)
        named = {k: v if _is_column(v) else [arguments.scalar(v)] * count for k, v in named.items()}
        index = frames.index(new, *named.values())
        if self.design:
            made, count = self.design.apply(named, index, self.columns)
            found, offset = [column for _, column in made.x], made.offset
        else:
            frame = frames.frame_of(self.columns, named, "new", index)
            frames.refuse_gaps(frame.isna(), "new")
            count, offset = len(frame), None
            found = [
                arrays.predictors(frame[name] if count else (), f"column {name!r} of new")
                for name in self.columns
            ]
        return [np.empty((count, 0)), *(c[:, None] for c in found)], offset, named, index

    def new_cases(self, new: Any, given: Mapping[str, Any], needs: tuple[str, ...]) -> Cases:
        """Read new rows. Each side in `needs` that the model had is given, or found by name."""
        groups, offset, named, index = self._read_x(new)
        rows = Rows(len(groups[0]), None, index)
        wanted = {side: self.sides[side] for side in needs if side in self.sides} | dict(given)
        sides = {}
        for side, obj in wanted.items():
            if obj is None or (isinstance(obj, str) and obj not in (named or {})):
                column = f"give new a column {obj!r}, or " if obj else ""
                raise ValueError(
                    f"the model has {side}, so predictions need it: {column}pass {side}= (one "
                    "number serves for all rows)"
                )
            obj = named[obj] if named and isinstance(obj, str) else obj
            sides[side] = data.read_side(rows, self.family, side, obj)
        if offset is not None and ("offset" in self.sides or "offset" not in given):
            sides["offset"] = sides.get("offset", 0) + offset

        def read(first: int, end: int) -> NDArray[np.float64]:
            x = np.concatenate([group[first:end] for group in groups], axis=1, dtype=np.float64)
            _refuse_bad(x, "new", range(first, end), self.columns)
            return x

        return self._cases(Cases(rows, read, sides, named is not None or index is not None), sides)

    def own_cases(self, core: "GLMCore", rows: Rows, given: Mapping[str, Any]) -> Cases:
        """Give a model's rows, with any of their sides replaced."""
        in_formula = self.design and self.design.has_offset
        if in_formula and "offset" in self.sides and "offset" in given:
            raise ValueError("the formula has an offset of its own, so offset= needs new=")
        sides = {}
        for side in ("offset", "exposure", "trials", "weights"):
            if side in given:
                sides[side] = data.read_side(rows, self.family, side, given[side])
            elif (own := core.side(side)) is not None:
                sides[side] = own
        # The model has checked its own, but for the rows of weight 0.
        return self._cases(Cases(rows, core.columns, sides), given)

    def _cases(self, cases: Cases, unchecked: Mapping[str, Any]) -> Cases:
        data.check_sides(self.family, cases.sides)
        for side in unchecked:
            _refuse_bad(cases.sides[side], side, cases.rows.positions)
        return cases

    def blocks(self, cases: Cases, sets: int) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Go through X, with the intercept's column, in pieces of bounded size."""
        width = len(self.block) + sets * max(len(self.family.classes), 1)
        step = max(_BLOCK_ELEMENTS // max(width, 1), 1)
        for first in range(0, max(cases.rows.count, 1), step):
            end = min(first + step, cases.rows.count)
            ones = np.ones((end - first, int(self.intercept)))
            yield slice(first, end), np.hstack([ones, cases.read(first, end)])

    def products(self, x: NDArray[np.float64], params: NDArray[np.float64]) -> NDArray[np.float64]:
        """Multiply a piece of X by each vector's coefficients: (vectors, rows, predictors)."""
        count, size = self.family.predictors, len(self.block)
        blocks = params[:, : count * size].reshape(len(params) * count, size)
        return (blocks @ x.T).reshape(len(params), count, len(x)).transpose(0, 2, 1)

    def shift(self, cases: Cases, piece: slice) -> Any:
        """Give what the offset and the exposure add to a piece's linear predictors."""
        shift: Any = 0.0
        if "offset" in cases.sides:
            shift = cases.sides["offset"].reshape(-1, self.family.predictors)[piece]
        if "exposure" in cases.sides:
            with np.errstate(divide="ignore", invalid="ignore"):  # in a row of weight 0
                shift = shift + np.log(cases.sides["exposure"][piece, None], dtype=np.float64)
        return shift

    def finish(self, eta: NDArray[np.float64], params: NDArray[np.float64], which: str) -> Any:
        """Turn (vectors, rows, predictors) into what was asked for."""
        if which != "linear":
            return self.family.means(eta, params)
        return eta if self.family.name == "multinomial" else eta[..., 0]

    def predict(self, cases: Cases, params: NDArray[np.float64], which: str) -> NDArray[np.float64]:
        """Give each vector's linear predictors or means."""
        result = None
        for piece, x in self.blocks(cases, len(params)):
            found = self.finish(self.products(x, params) + self.shift(cases, piece), params, which)
            if result is None:
                result = np.empty((len(params), cases.rows.count, *found.shape[2:]))
            result[:, piece] = found
        assert result is not None  # there is always a piece, though it may be empty
        return result

    def classes(self, which: str) -> tuple[Any, ...]:
        """Name the columns of a prediction that has several."""
        return self.family.classes[1:] if which == "linear" else self.family.classes

    def labelled(
        self, rows: Rows, values: NDArray[Any], which: str, is_table: bool | None = None
    ) -> Any:
        """Give a value for each row, or for each row and class, in the form the rows came in."""
        if not (self.is_named or rows.index is not None if is_table is None else is_table):
            return values
        import pandas as pd

        if values.ndim == 1:
            return pd.Series(values, index=rows.labels)
        return pd.DataFrame(values, index=rows.labels, columns=list(self.classes(which)))
