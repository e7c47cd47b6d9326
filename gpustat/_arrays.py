"""Making arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpustat import _core, _devices, _inputs
from gpustat._core import Array, Device


def _holding(dtype: np.dtype[Any]) -> DTypeLike:
    """Give the narrowest element type that holds every value of a NumPy type."""
    if dtype.kind not in "iu":
        return dtype
    return np.int32 if np.can_cast(dtype, np.int32) else np.int64


def _check_fit(values: NDArray[Any], wanted: np.dtype[Any]) -> None:
    """Refuse missing values, and values out of range, for an integer or boolean type."""
    if not values.size:
        return
    extremes = values.min().item(), values.max().item()
    if np.isnan(extremes[0]):
        raise ValueError(f"obj has missing values, which {wanted} cannot hold; use a floating type")
    for value in extremes if wanted.kind == "i" else ():
        if not np.iinfo(wanted).min <= value <= np.iinfo(wanted).max:
            raise ValueError(f"obj holds {value}, too large for {wanted}; pass dtype='double'")


def asarray(
    obj: object, dtype: DTypeLike | None = None, *, device: str | Device | None = None
) -> Array:
    """Copy data to a device.

    Parameters
    ----------
    obj
        Anything that NumPy reads as real numbers, in any layout. An Array is returned as it is if
        it already has the type and the device.
    dtype
        float16, float32, float64, int32, int64 or bool, or ``"half"``, ``"single"`` or
        ``"double"``. By default the data's own, with other integers widened to one of these.
    device
        By default an Array's own, else the chosen device, else the best that has the type.
    """
    if isinstance(obj, Array):
        target = obj.device if device is None else _devices.device(device)
        wanted = obj.dtype if dtype is None else _core.storable_dtype(dtype)
        if wanted == obj.dtype:
            return obj.to_device(target)
        # Convert on the side that is sure to have both types.
        if wanted == np.float64:
            return obj.to_device(target).astype(wanted)
        return obj.astype(wanted).to_device(target)

    values = _inputs.real_numbers(obj, "obj")
    wanted = _core.storable_dtype(_holding(values.dtype) if dtype is None else dtype)
    # A NumPy array converts as its astype would. The core has no unsigned 64-bit arithmetic.
    is_unsigned_long = values.dtype.kind == "u" and values.itemsize == 8
    if wanted.kind != "f" and (values is not obj or is_unsigned_long):
        _check_fit(values, wanted)
        values = values.astype(wanted) if is_unsigned_long else values
    return _core.array_from_numpy(values, wanted, _devices.place(device, wanted))
