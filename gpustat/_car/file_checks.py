"""Checking a CAR posterior's file before anything is made from it.

Every size that the file claims must be within the limits, and be that of an array which it holds.
So a file can ask for no more work than an honest one of its size.
"""

import math
from typing import Any

import numpy as np

from gpustat import _core
from gpustat._input import limits

_SHORTEST = {"rw1": 1, "rw2": 3, "graph": 2, "matrix": 1}


def _require(is_sound: object, what: str) -> None:
    if not is_sound:
        raise ValueError(f"{what} does not fit the rest of the model")


def _array(value: Any, what: str, shape: tuple[int | None, ...], dtype: str = "f8") -> Any:
    """Check an array's type and its lengths, of which None allows any."""
    _require(isinstance(value, np.ndarray) and value.dtype == dtype, what)
    _require(value.ndim == len(shape), what)
    _require(all(n in (None, own) for n, own in zip(shape, value.shape, strict=True)), what)
    return value


def _labels(value: Any, what: str, count: int) -> None:
    _require(isinstance(value, list) and len(value) == count, what)
    hash(tuple(value))  # fails on arrays, one of which could stand for every label


def _factor(factor: dict[str, Any]) -> int:
    """Give its length."""
    kind, length = factor["kind"], factor["length"]
    _require(type(length) is int and length >= _SHORTEST[kind], "a structure's length")
    limits.check_axis(length, "a structure's length")
    _require(0 <= factor["rounding"] < 1, "a matrix's rounding")
    if factor["ids"] is not None:
        _labels(factor["ids"], "the list of ids", length)
    entries, ends = factor["entries"], factor["ends"]
    if kind == "graph":
        _array(entries, "the list of weights", (None,))
        _require((np.isfinite(entries) & (entries > 0)).all(), "a weight")
        _array(ends, "the list of links", (len(entries), 2), "i4")
        _require(((ends >= 0) & (ends < length)).all(), "a link")
    elif kind == "matrix":
        _require(np.isfinite(_array(entries, "Q", (length, length))).all() and ends is None, "Q")
    else:
        _require(entries is None and ends is None, "a walk")
    return int(length)


def _layout(layout: dict[str, Any], lengths: list[list[int]]) -> None:
    """Check the layout, given the lengths of each structure."""
    apart, together = [n for own in lengths for n in own], list(map(math.prod, lengths))
    shape, labels, order = layout["shape"], layout["labels"], layout.get("order", ())
    _require(isinstance(shape, tuple) and 1 <= len(shape) <= len(apart), "y's shape")
    _require(all(type(n) is int and n > 0 for n in shape), "y's shape")
    _require(math.prod(shape) == math.prod(apart), "y's shape")
    axes = apart if len(labels) == len(apart) else together
    _require(isinstance(labels, list) and len(labels) == len(axes), "the list of labels")
    _labels(layout["titles"], "the list of the axes' names", len(axes))
    for own, length in zip(labels, axes, strict=True):
        if own is not None or layout["form"] != "array":
            _labels(own, "the list of labels", length)
    shapes = {"array": shape, "series": (math.prod(apart),), "frame": tuple(axes)}
    _require(shape == shapes[layout["form"]], "y's shape")
    _require(len(order) in (0, len(shape)), "the order of the rows")
    for own, length in zip(order, shape, strict=False):
        if own is not None:
            places = np.sort(_array(own, "the order of the rows", (length,), "i8"))
            _require(np.array_equal(places, np.arange(length)), "the order of the rows")


def _model(model: dict[str, Any]) -> tuple[int, int]:
    """Give the number of precisions, and the most columns that can be fitted beside the field."""
    structures, names = model["structures"], model["x_names"]
    _require(1 <= len(structures) <= _core.CAR_MAX_RATIOS, "the number of structures")
    for each in structures:
        _require(len(each["factors"]) in (1, 2), "a structure")
        _require(
            isinstance(each["is_leroux"], bool) and isinstance(each["text"], str), "a structure"
        )
    ratios = sum(1 + each["is_leroux"] for each in structures)
    _require(ratios <= _core.CAR_MAX_RATIOS, "the number of precisions")
    lengths = [list(map(_factor, each["factors"])) for each in structures]
    cells = math.prod(map(math.prod, lengths))
    limits.check_cells(cells)
    limits.check_gaps(gaps := int(np.isnan(_array(model["y"], "y", (cells,))).sum()))
    limits.check_columns(len(names), _core.CAR_MAX_COLUMNS)
    _labels(names, "the list of X's names", _array(model["x"], "X", (cells, None)).shape[1])
    _require(all(isinstance(t, str) for t in (*names, model["y_name"], model["device"])), "a name")
    _layout(model["layout"], lengths)
    _array(model["prior"], "the prior", (2, 1 + ratios))
    return 1 + ratios, gaps + 1 + len(names)


def _result(result: dict[str, Any], precisions: int, cells: int, columns: int) -> int:
    """Check what every file holds, and give the number of draws."""
    draws = len(_array(result["log_tau"], "the table of precisions", (None, precisions)))
    _require(draws and np.isfinite(result["log_tau"]).all(), "the table of precisions")
    _array(result["coef"], "the table of coefficients", (draws, columns))
    _array(result["phi"], "the field", (2, cells))
    _require(type(result["seed"]) is int and 0 <= result["seed"] < 2**64, "the seed")
    _require(0 < result["acceptance"] <= 1, "the acceptance")
    return draws


def check_with_data(model: dict[str, Any], result: dict[str, Any]) -> None:
    """Refuse a file that holds its model, unless its parts fit each other and the limits."""
    precisions, max_kept = _model(model)
    cells, columns = model["x"].shape
    draws = _result(result, precisions, cells, columns)
    kept = _array(result["kept"], "the table of coefficients", (draws, None))
    _require(kept.shape[1] <= max_kept, "the table of coefficients")
    _array(result["is_level"], "the list of free columns", (columns,), "?")


def check_without_data(outline: dict[str, Any], result: dict[str, Any]) -> None:
    """Refuse a file that holds only an outline, unless its parts fit each other."""
    layout, names, rho = outline["layout"], outline["names"], outline["rho"]
    precisions = _array(outline["prior"], "the prior", (2, None)).shape[1]
    _require(2 <= precisions <= 1 + _core.CAR_MAX_RATIOS, "the number of precisions")
    _require(rho is None or (type(rho) is int and 0 < rho < precisions - 1), "the place of rho")
    columns = _array(result["coef"], "the table of coefficients", (None, None)).shape[1]
    _labels(names, "the list of names", precisions + columns + (rho is not None))
    texts = *names, outline["structures"], outline["device"]
    _require(all(isinstance(each, str) for each in texts), "a name")
    lengths = layout["shape"] if layout["form"] == "array" else list(map(len, layout["labels"]))
    _require(len(lengths) <= 2 * _core.CAR_MAX_RATIOS, "y's shape")
    _require(all(type(length) is int for length in lengths), "y's shape")
    _layout(layout, [[length] for length in lengths])
    _result(result, precisions, cells := math.prod(lengths), columns)
    _array(result["fitted"], "the table of fitted values", (2, cells))
