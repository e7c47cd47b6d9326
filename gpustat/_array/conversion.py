"""Converting the user's data to arrays, and copying it to a device."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array.types import ArrayLike, DType, HostArray, Operand, SupportsDLPack
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._device.selection import DeviceLike
from gpustat._input import arrays, libraries

# DLPack's (device type, index) for host memory.
DLPACK_HOST = (1, 0)


def _element_type(dtype: DTypeLike | None, operands: Iterable[Operand]) -> DType:
    """Return the requested type, or else the narrowest supported type that holds every operand."""
    if dtype is not None:
        return _core.storable_dtype(dtype)
    common = np.result_type(*{operand.dtype for operand in operands})
    if common.kind not in "iu":
        return _core.storable_dtype(common)
    return np.dtype(np.int32 if np.can_cast(common, np.int32) else np.int64)


def _check_representable(values: HostArray, dtype: DType, name: str) -> None:
    """Refuse missing values, and values out of range, for an integer or boolean type."""
    if not values.size or dtype.kind == "f":
        return
    extremes = arrays.min_and_max(values)
    if np.isnan(extremes[0]):
        raise ValueError(
            f"{name} has missing values, which {dtype} cannot hold; use a floating type"
        )
    for value in extremes if dtype.kind == "i" else ():
        if not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
            raise ValueError(f"{name} holds {value}, too large for {dtype}; pass dtype='double'")


def _checked_for(values: HostArray, original: object, dtype: DType, name: str) -> HostArray:
    """Check that `values`, which were read from `original`, can be stored as `dtype`.

    Return the values for the core. A NumPy array that the user passed is not checked unless it is
    uint64, and converts as its ``astype`` would.
    """
    # The core has no unsigned 64-bit arithmetic, so those values are converted here.
    is_uint64 = values.dtype.kind == "u" and values.itemsize == 8 and dtype.kind != "f"
    if values is not original or is_uint64:
        _check_representable(values, dtype, name)
    return values.astype(dtype) if is_uint64 else values


class _HostExporter:
    """Wraps another library's array so that its DLPack export is in host memory.

    NumPy 2.0 does not ask for host memory by itself.
    """

    def __init__(self, producer: Any) -> None:
        self.producer = producer

    def __dlpack__(self, **options: Any) -> Any:
        if self.producer.__dlpack_device__()[0] != DLPACK_HOST[0]:
            options["dl_device"] = DLPACK_HOST
        return self.producer.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_HOST


def _to_numpy(obj: Any, name: str) -> HostArray:
    """Read `obj` into NumPy, through DLPack if it has no ``__array__`` or is not in host memory."""
    if hasattr(obj, "__dlpack_device__") and (
        not hasattr(obj, "__array__")
        or (hasattr(obj, "device") and obj.__dlpack_device__()[0] != DLPACK_HOST[0])
    ):
        obj = np.from_dlpack(_HostExporter(obj))
    return arrays.real_numbers(obj, name)


def _contains_array(obj: object) -> TypeGuard[Sequence[object]]:
    """Test whether a nested list holds an Array, which NumPy would copy to the host."""
    if not isinstance(obj, list | tuple):
        return False
    types = set(map(type, obj))
    return Array in types or (
        not types.isdisjoint((list, tuple)) and any(map(_contains_array, obj))
    )


def read_operand(obj: object, dtype: DType | None = None, name: str = "an operand") -> Operand:
    """Return an Array if `obj` is or contains one, else a NumPy array checked against `dtype`."""
    if isinstance(obj, Array):
        return obj
    if _contains_array(obj):
        return asarray(obj)
    values = _to_numpy(obj, name)
    return values if dtype is None else _checked_for(values, obj, dtype, name)


def is_operand(obj: object) -> bool:
    """Test whether an Array's operator should handle `obj`. If not, `obj`'s own method is tried."""
    if getattr(obj, "__array_ufunc__", True) is None:
        return False
    return isinstance(obj, numbers.Number | list | tuple | range) or hasattr(obj, "__array__")


def read_operands(
    items: Iterable[object], dtype: DTypeLike | None, device: DeviceLike | None = None
) -> tuple[list[Operand], DType, Device]:
    """Read several operands. Return them, with the type and the device for their result."""
    operands = [read_operand(item) for item in items]
    if not operands:
        raise ValueError("at least one array is needed")
    element_type = _element_type(dtype, operands)
    target = selection.choose_device(device or _core.common_device(*operands), element_type)
    return operands, element_type, target


def _from_rows(rows: Sequence[object], dtype: DTypeLike | None, device: DeviceLike | None) -> Array:
    """Stack a list of rows, some of which are Arrays, on the device."""
    requested = None if dtype is None else _core.storable_dtype(dtype)
    checked = [read_operand(row, requested, "obj") for row in rows]
    operands, element_type, target = read_operands(checked, dtype, device)
    if len(shapes := {row.shape for row in operands}) > 1:
        raise ValueError(f"obj is not a rectangular array: its rows have shapes {sorted(shapes)}")
    result = _core.empty((len(operands), *operands[0].shape), element_type, target)
    for i, row in enumerate(operands):
        result[i] = row.to_device(target) if isinstance(row, Array) and device else row
    return result


def _read_columns(frame: Any, dtype: DTypeLike | None) -> HostArray:
    """Read a data frame by columns, so that none loses precision and errors can name one."""
    columns = [(f"column {name!r}", column) for name, column in arrays.named_columns(frame) or []]
    converted = [(name, arrays.real_numbers(column, name)) for name, column in columns]
    element_type = _element_type(dtype, [values for _, values in converted])
    table = np.empty((len(frame), len(converted)), element_type, order="F")
    with np.errstate(over="ignore"):
        for j, (name, values) in enumerate(converted):
            table[:, j] = _checked_for(values, None, element_type, name)
    return table


def _is_mixed_frame(obj: Any, dtype: DTypeLike | None) -> bool:
    """Test whether `obj` is a data frame that cannot be read as a single block of numbers."""
    if not libraries.is_frame(obj):
        return False
    types = {t if isinstance(t, np.dtype) else np.dtype(object) for t in obj.dtypes}
    allowed_kinds = "fiub" if dtype is None or _core.storable_dtype(dtype).kind == "f" else "b"
    return len(types) > 1 or any(t.kind not in allowed_kinds for t in types)


def asarray(
    obj: ArrayLike, dtype: DTypeLike | None = None, *, device: DeviceLike | None = None
) -> Array:
    """Copy data to a device.

    Unlike ``numpy.asarray``, it never shares memory with a NumPy array.

    Parameters
    ----------
    obj : array_like
        Anything that NumPy reads as real numbers, in any layout; a pandas or Polars object, whose
        labels are dropped; or another library's array that supports DLPack. Missing values become
        NaN.
    dtype : dtype or str, optional
        float16, float32, float64, int32, int64 or bool. The floating types may also be written
        ``"half"``, ``"single"`` and ``"double"``. The default is the data's type, with other
        integer types widened to int32 or int64.
    device : str or Device, optional
        The device for the result. By default an Array stays on its device. Other data goes to the
        device chosen by `use_device`, `set_device` or ``GPUSTAT_DEVICE``, or else to the best
        device that supports the type.

    Returns
    -------
    Array
        The data on the device. This is `obj` itself if it is an Array with that type and device.

    Raises
    ------
    ValueError
        If a list or a data frame has values that an integer or boolean `dtype` cannot hold.
    DeviceError
        If the device does not exist, or lacks float64 and the type is float64.

    Examples
    --------
    >>> a = gs.asarray([[1, 2], [3, 4]], "single")
    >>> a.shape, a.precision
    ((2, 2), 'single')
    >>> a.numpy()
    array([[1., 2.],
           [3., 4.]], dtype=float32)
    """
    if isinstance(obj, Array):
        target = obj.device if device is None else selection.device(device)
        element_type = obj.dtype if dtype is None else _core.storable_dtype(dtype)
        is_unchanged = target is obj.device and element_type == obj.dtype
        return obj if is_unchanged else _core.copy(obj, element_type, target)
    if _contains_array(obj):
        return _from_rows(obj, dtype, device)
    if _is_mixed_frame(obj, dtype):
        obj = _read_columns(obj, dtype)
    values = _to_numpy(obj, "obj")
    element_type = _element_type(dtype, [values])
    values = _checked_for(values, obj, element_type, "obj")
    return _core.array_from_numpy(
        values, element_type, selection.choose_device(device, element_type)
    )


def as_operand(obj: ArrayLike, result_dtype: DTypeLike | None = None) -> Array:
    """Return an Array unchanged. Copy anything else to a device that supports `result_dtype`."""
    if isinstance(obj, Array):
        return obj
    if result_dtype is None or _contains_array(obj):
        return asarray(obj)
    element_type, values = _core.storable_dtype(result_dtype), read_operand(obj)
    target = selection.choose_device(
        None, np.dtype(np.float64) if element_type == np.float64 else values.dtype
    )
    needs_float32 = values.dtype == np.float64 and not target.has_float64
    return asarray(values, np.float32 if needs_float32 else None, device=target)


def from_dlpack(x: SupportsDLPack, /, *, device: DeviceLike | None = None) -> Array:
    """Copy an array from another library, such as PyTorch, JAX or CuPy.

    Unlike ``numpy.from_dlpack``, it always copies. The data passes through host memory, even if
    both arrays are on the same GPU.

    Parameters
    ----------
    x : object
        An array with a ``__dlpack__`` method, on any device.
    device : str or Device, optional
        The device for the result, with the same default as in `asarray`.

    Returns
    -------
    Array
        A copy of `x`.

    Examples
    --------
    >>> gs.from_dlpack(np.arange(3.0)).numpy()
    array([0., 1., 2.])
    """
    if not hasattr(x, "__dlpack__"):
        raise TypeError(f"{type(x).__name__} does not support DLPack; use asarray")
    if isinstance(x, Array):
        return _core.copy(x, x.dtype, x.device if device is None else selection.device(device))
    return asarray(
        x if isinstance(x, np.ndarray) else np.from_dlpack(_HostExporter(x)), device=device
    )
