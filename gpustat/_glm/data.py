"""A model's rows: X, y and the side arrays, read and kept in step."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._core import Array
from gpustat._glm import classes as _classes
from gpustat._glm.family import Family
from gpustat._glm.rows import Rows, gaps_in
from gpustat._input import arguments, arrays

SIDES = ("offset", "exposure", "trials", "weights", "freq_weights")
WEIGHTS = ("weights", "freq_weights")


def check_sides(family: Family, sides: Mapping[str, Any]) -> None:
    """Refuse side arrays that mean nothing for the family."""
    if "trials" in sides and family.name != "binomial":
        raise ValueError(f"trials is for the binomial family, not for the {family.name} family")
    if "exposure" in sides and family.link not in ("log", "cloglog"):
        raise ValueError(
            f"exposure multiplies a rate, so it needs a log or cloglog link, not {family.link}; "
            "offset= adds to any linear predictor"
        )


def drops_missing(missing: str) -> bool:
    """Check the `missing` argument."""
    return arguments.choice(missing, "missing", ("raise", "drop")) == "drop"


def given_sides(*sides: Any) -> dict[str, Any]:
    """Name those of the side arrays that are there. They come in the order of SIDES."""
    return {name: side for name, side in zip(SIDES, sides, strict=True) if side is not None}


def refuse_names(sides: Mapping[str, Any]) -> None:
    """Refuse a side array that is given as a column's name, where there is no table."""
    for name, side in sides.items():
        if isinstance(side, str):
            raise TypeError(f"{name} can be a column's name only in GLM.from_formula")


def weightless(sides: Mapping[str, NDArray[Any]], count: int) -> NDArray[np.bool_]:
    """Mark the rows of weight 0, which count for nothing and so are not checked."""
    marks = np.zeros(count, bool)
    for name in sides.keys() & WEIGHTS:
        marks |= sides[name] == 0
    return marks


def _gaps_in_table(table: arrays.Table) -> NDArray[np.bool_]:
    if isinstance(table.data, Array):
        return _core.isnan(table.data).reshape(table.rows, len(table.names)).any(axis=1).numpy()
    gaps = np.zeros(table.rows, bool)
    step = 1 << 12  # so that the columns of a matrix in C order are read from the cache
    for start in range(0, table.rows, step):
        for column in table.data:
            gaps[start : start + step] |= np.isnan(column[start : start + step])
    return gaps


def _take(table: arrays.Table, kept: NDArray[np.int64]) -> arrays.Table:
    if isinstance(table.data, Array):
        matrix = table.data.reshape(table.rows, len(table.names))
        return replace(table, data=matrix[kept].ravel(), rows=len(kept))
    return replace(table, picks=kept, rows=len(kept))


def read_side(rows: Rows, family: Family, name: str, obj: Any) -> NDArray[Any]:
    """Read a side array. A multinomial's offset may have any width until the classes are known."""
    if name == "offset" and family.name == "multinomial":
        shape = np.shape(obj)
        own_width = shape[-1] if len(shape) > 1 else 1
        return rows.read(obj, name, family.predictors if family.classes else own_width)
    return rows.read(obj, name)


def _read_outcome(rows: Rows, family: Family, y: Any) -> NDArray[Any]:
    try:
        return rows.read(y, "y")
    except TypeError as error:
        if family.name != "binomial":
            raise
        raise TypeError(f"{error}; or name its two values, as classes=[failure, success]") from None


def _count_successes(sides: dict[str, NDArray[Any]]) -> None:
    """Turn R's shares with weights into counts with trials."""
    y = sides["y"]
    if not sides.keys() & {"trials", "weights"} or y.dtype.kind != "f":
        return
    y = y[~weightless(sides, len(y))]
    if not len(y) or not 0 <= y.min() <= y.max() <= 1 or not (y * (1 - y)).any():
        return
    if "trials" in sides and sides["trials"].max() > 1:
        raise ValueError(
            "y holds shares, but with trials= it must count successes; multiply it by the trials, "
            "or pass those as weights="
        )
    weights = sides.get("weights")
    if "trials" in sides or weights is None or not 0 <= weights.min() <= weights.max() < np.inf:
        return  # the core names what is wrong
    weights_to_trials(sides)


def weights_to_trials(sides: dict[str, NDArray[Any]]) -> None:
    """Take y for shares of successes, and the weights for their trials."""
    sides["trials"] = sides.pop("weights").astype(np.float64)
    counts = np.where(sides["trials"] == 0, 0, sides["y"]) * sides["trials"]
    is_whole = np.isclose(counts, np.rint(counts), rtol=1e-6, atol=0)
    sides["y"] = np.minimum(np.where(is_whole, np.rint(counts), counts), sides["trials"])


@dataclass(frozen=True)
class Data:
    """What the core makes a model from."""

    family: Family
    table: arrays.Table
    sides: dict[str, NDArray[Any]]  # with y
    rows: Rows

    @classmethod
    def read(
        cls,
        family: Family,
        table: arrays.Table,
        y: Any,
        given: Mapping[str, Any],
        rows: Rows,
        classes: Any,
        missing: str,
    ) -> "Data":
        """Read y and the side arrays, and drop incomplete rows if that is wanted."""
        check_sides(family, given)
        if classes is not None and not family.has_classes and family.name != "binomial":
            raise ValueError(f"classes is not for the {family.name} family")
        classes = None if classes is None else _classes.given(classes)
        labels = _classes.Labels.read(y) if family.has_classes or classes is not None else None
        sides = {
            "y": rows.aligned(labels.codes, y, "y") if labels else _read_outcome(rows, family, y)
        }
        sides |= {name: read_side(rows, family, name, obj) for name, obj in given.items()}

        is_weightless, gaps = weightless(sides, rows.count), {}
        if drops_missing(missing):
            gaps = {"X": _gaps_in_table(table)} | {k: gaps_in(own) for k, own in sides.items()}
        rows, kept = rows.without(gaps)
        if kept is not None:
            table, is_weightless = _take(table, kept), is_weightless[kept]
            sides = {name: side[kept] for name, side in sides.items()}
        if labels:
            found = (
                labels.classes(sides["y"][~is_weightless], family) if classes is None else classes
            )
            if family.name == "binomial" and (len(found) != 2 or "trials" in sides):
                raise ValueError(
                    "a binomial's classes are [failure, success], and it then has no trials"
                )
            family = replace(family, classes=found)
            sides["y"] = labels.numbered(sides["y"], found, rows, is_weightless)
            if "offset" in sides and len(found) > 1:
                sides["offset"] = read_side(rows, family, "offset", sides["offset"]).reshape(-1)
        elif family.name == "binomial":
            _count_successes(sides)
        return cls(family, table, sides, rows)
