"""Bringing users' data to a device."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpustat import _core
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._input import arrays

# DLPack's name for the host's own memory.
HOST = (1, 0)


def _element_type(dtype: DTypeLike | None, data: Iterable[Any]) -> np.dtype[Any]:
    """Give the type that was asked for, else the narrowest that holds every value of the data."""
    if dtype is not None:
        return _core.storable_dtype(dtype)
    common = np.result_type(*{each.dtype for each in data})
    if common.kind not in "iu":
        return _core.storable_dtype(common)
    return np.dtype(np.int32 if np.can_cast(common, np.int32) else np.int64)


def _check_fit(values: NDArray[Any], wanted: np.dtype[Any], name: str) -> None:
    """Refuse missing values, and values out of range, for an integer or boolean type."""
    if not values.size or wanted.kind == "f":
        return
    extremes = arrays.extremes(values)
    if np.isnan(extremes[0]):
        raise ValueError(
            f"{name} has missing values, which {wanted} cannot hold; use a floating type"
        )
    for value in extremes if wanted.kind == "i" else ():
        if not np.iinfo(wanted).min <= value <= np.iinfo(wanted).max:
            raise ValueError(f"{name} holds {value}, too large for {wanted}; pass dtype='double'")


def _fitted(values: NDArray[Any], given: object, wanted: np.dtype[Any], name: str) -> NDArray[Any]:
    """Check what was read from `given`. A NumPy array converts as its astype would."""
    # The core has no unsigned 64-bit arithmetic.
    is_unsigned_long = values.dtype.kind == "u" and values.itemsize == 8 and wanted.kind != "f"
    if values is not given or is_unsigned_long:
        _check_fit(values, wanted, name)
    return values.astype(wanted) if is_unsigned_long else values


class _OnHost:
    """Asks a DLPack producer for host memory, which NumPy 2.0 does not do by itself."""

    def __init__(self, producer: Any) -> None:
        self.producer = producer

    def __dlpack__(self, **options: Any) -> Any:
        if self.producer.__dlpack_device__()[0] != HOST[0]:
            options["dl_device"] = HOST
        return self.producer.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return HOST


def _read(obj: Any, name: str) -> NDArray[Any]:
    """Go through DLPack where NumPy has no other way, or the data is on another library's GPU."""
    if hasattr(obj, "__dlpack_device__") and (
        not hasattr(obj, "__array__")
        or (hasattr(obj, "device") and obj.__dlpack_device__()[0] != HOST[0])
    ):
        obj = np.from_dlpack(_OnHost(obj))
    return arrays.real_numbers(obj, name)


def _lists_arrays(obj: object) -> bool:
    """Say whether a list holds an Array at any depth, which NumPy would download."""
    if not isinstance(obj, list | tuple):
        return False
    kinds = set(map(type, obj))
    return Array in kinds or (not kinds.isdisjoint((list, tuple)) and any(map(_lists_arrays, obj)))


def read_operand(
    obj: object, dtype: np.dtype[Any] | None = None, name: str = "an operand"
) -> Array | NDArray[Any]:
    """Give an Array where there is one, else a NumPy array. Host data must fit `dtype`."""
    if isinstance(obj, Array):
        return obj
    if _lists_arrays(obj):
        return asarray(obj)
    values = _read(obj, name)
    return values if dtype is None else _fitted(values, obj, dtype, name)


def is_operand(obj: object) -> bool:
    """Say whether an operator should read `obj`, or leave it to its own reflected method."""
    if getattr(obj, "__array_ufunc__", True) is None:
        return False
    return isinstance(obj, numbers.Number | list | tuple | range) or hasattr(obj, "__array__")


def gather(
    items: Iterable[object], dtype: DTypeLike | None, device: str | Device | None = None
) -> tuple[list[Any], np.dtype[Any], Device]:
    """Read several operands, and settle the type and the device of what is made from them."""
    read = [read_operand(item) for item in items]
    if not read:
        raise ValueError("at least one array is needed")
    wanted = _element_type(dtype, read)
    return read, wanted, selection.place(device or _core.common_device(*read), wanted)


def _from_rows(
    rows: Sequence[object], dtype: DTypeLike | None, device: str | Device | None
) -> Array:
    fit = None if dtype is None else _core.storable_dtype(dtype)
    rows = [read_operand(row, fit, "obj") for row in rows]
    read, wanted, target = gather(rows, dtype, device)
    if len(shapes := {row.shape for row in read}) > 1:
        raise ValueError(f"obj is not a rectangular array: its rows have shapes {sorted(shapes)}")
    result = _core.empty((len(read), *read[0].shape), wanted, target)
    for at, row in enumerate(read):
        result[at] = row.to_device(target) if isinstance(row, Array) and device else row
    return result


def _read_columns(frame: Any, dtype: DTypeLike | None) -> NDArray[Any]:
    """Read a table column by column, so that each keeps its digits and an error can name it."""
    columns = [(f"column {name!r}", column) for name, column in arrays.named_columns(frame) or []]
    read = [(name, arrays.real_numbers(column, name)) for name, column in columns]
    wanted = _element_type(dtype, [values for _, values in read])
    table = np.empty((len(frame), len(read)), wanted, order="F")
    with np.errstate(over="ignore"):
        for at, (name, values) in enumerate(read):
            table[:, at] = _fitted(values, None, wanted, name)
    return table


def _needs_columns(obj: Any, dtype: DTypeLike | None) -> bool:
    """Say whether `obj` is a table that is not simply one block of numbers."""
    if not (hasattr(obj, "get_columns") or arrays.is_pandas(obj, "DataFrame")):
        return False
    kinds = {each if isinstance(each, np.dtype) else np.dtype(object) for each in obj.dtypes}
    allowed = "fiub" if dtype is None or _core.storable_dtype(dtype).kind == "f" else "b"
    return len(kinds) > 1 or any(each.kind not in allowed for each in kinds)


def asarray(
    obj: object, dtype: DTypeLike | None = None, *, device: str | Device | None = None
) -> Array:
    """Copy data to a device.

    Parameters
    ----------
    obj
        Anything that NumPy reads as real numbers, in any layout; a pandas or Polars object; or
        another library's array, through DLPack. An Array is returned as it is if it already has
        the type and the device.
    dtype
        float16, float32, float64, int32, int64 or bool, or ``"half"``, ``"single"`` or
        ``"double"``. By default the data's own, with other integers widened to one of these.
    device
        By default an Array's own, else the chosen device, else the best that has the type.
    """
    if isinstance(obj, Array):
        target = obj.device if device is None else selection.device(device)
        wanted = obj.dtype if dtype is None else _core.storable_dtype(dtype)
        is_there = target is obj.device and wanted == obj.dtype
        return obj if is_there else _core.copy(obj, wanted, target)
    if isinstance(obj, list | tuple) and _lists_arrays(obj):
        return _from_rows(obj, dtype, device)
    if _needs_columns(obj, dtype):
        obj = _read_columns(obj, dtype)
    values = _read(obj, "obj")
    wanted = _element_type(dtype, [values])
    values = _fitted(values, obj, wanted, "obj")
    return _core.array_from_numpy(values, wanted, selection.place(device, wanted))


def as_operand(obj: object, result: DTypeLike | None = None) -> Array:
    """Give an Array as it is, and put anything else where work with this `result` type runs."""
    if isinstance(obj, Array):
        return obj
    if result is None or _lists_arrays(obj):
        return asarray(obj)
    wanted, values = _core.storable_dtype(result), read_operand(obj)
    target = selection.place(None, np.dtype(np.float64) if wanted == np.float64 else values.dtype)
    narrows = values.dtype == np.float64 and not target.has_float64
    return asarray(values, np.float32 if narrows else None, device=target)


def from_dlpack(x: Any, /, *, device: str | Device | None = None) -> Array:
    """Copy another library's array, wherever it lies, through host memory."""
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"{type(x).__name__} does not support DLPack; use asarray")
    if isinstance(x, Array):
        return _core.copy(x, x.dtype, x.device if device is None else selection.device(device))
    return asarray(x if isinstance(x, np.ndarray) else np.from_dlpack(_OnHost(x)), device=device)
