"""An Array's elements on their way out: to NumPy, to other libraries, to pickles and to text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._array import conversion
from gpustat._core import Array, DeviceError
from gpustat._device import selection


@contextmanager
def host_view(a: Array) -> Iterator[NDArray[Any]]:
    """Lend the elements to NumPy. They are stored on exit, after an exception too."""
    values = a.numpy()
    lent = values.view()
    try:
        _core.lend(a, values)
        yield lent
    finally:
        # A later write would be lost without a word.
        lent.flags.writeable = values.flags.writeable = False
        _core.take_back(a, values)


def to_dlpack(
    a: Array,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Export a writable copy in host memory. No library takes OpenCL memory."""
    if copy is False:
        raise BufferError("an Array is exported as a copy in host memory, so copy cannot be False")
    if dl_device is not None and tuple(dl_device) != conversion.HOST:
        raise BufferError(
            f"an Array is exported to the host only, not to DLPack device {dl_device}"
        )
    values = a.numpy()
    if max_version is None or np.lib.NumpyVersion(np.__version__) < "2.1.0":
        return values.__dlpack__(stream=stream)
    return values.__dlpack__(stream=stream, max_version=max_version)


def dlpack_device(a: Array) -> tuple[int, int]:
    """Name the host, since that is where a consumer will find the export."""
    return conversion.HOST


def reduce_for_pickle(a: Array) -> tuple[Any, ...]:
    """Pickle the elements, and the name of the device."""
    return restore_array, (a.numpy(), a.device.spec)


def restore_array(values: NDArray[Any], spec: str) -> Array:
    """Open a pickled Array. Saved pickles call this by name, so it must stay as it is, and here."""
    return selection.restore(
        spec, "an Array", lambda found: conversion.asarray(values, device=found)
    )


def _printed(a: Array) -> tuple[NDArray[Any], dict[str, Any]]:
    """Fetch the elements that NumPy would print, and give the options that print them so."""
    options = np.get_printoptions()
    edge = options["edgeitems"]
    cut = [axis for axis, length in enumerate(a.shape) if length > 2 * edge]
    if a.size <= options["threshold"] or not cut:
        return a.numpy(), {}
    edge = max(edge, 1)  # NumPy prints the last element even so
    shape, strides = list(a.shape), list(a.strides)
    for axis in cut[::-1]:  # its two ends become an axis of their own
        strides[axis : axis + 1] = (shape[axis] - edge) * strides[axis], strides[axis]
        shape[axis : axis + 1] = 2, edge
    ends = _core.view(a, tuple(shape), tuple(strides)).numpy()
    ends = ends.reshape(
        [2 * edge if axis in cut else length for axis, length in enumerate(a.shape)]
    )
    for axis in cut:  # something for the dots to stand for
        ends = np.insert(ends, edge, 0, axis)
    return ends, {"threshold": 0}


def represent(a: Array) -> str:
    """Write the elements as NumPy does, with their type, precision and device."""
    try:
        values, options = _printed(a)
        text = np.array2string(values, separator=", ", prefix="Array(", suffix=",", **options)
        is_whole = not options and a.size > 0
    except (BufferError, DeviceError) as error:
        text = "<in host_view()>" if isinstance(error, BufferError) else "<unreadable>"
        is_whole = False
    details = [] if is_whole else [f"shape={a.shape}"]
    details += [f"dtype={a.dtype}", *([f"precision={a.precision!r}"] if a.precision else [])]
    tail = ", ".join([*details, f"device={a.device.spec!r})"])
    start = f"Array({text},"
    fits = len(start.rsplit("\n")[-1]) + len(tail) < np.get_printoptions()["linewidth"]
    return start + (" " if fits else "\n      ") + tail


def describe(a: Array) -> str:
    """Write the elements alone, as NumPy does."""
    values, options = _printed(a)
    return np.array2string(values, **options) if options else str(values)


def format_scalar(a: Array, spec: str) -> str:
    """Format a 0-d Array as its element."""
    if not spec:
        return describe(a)
    if a.ndim:
        raise TypeError(f"the format {spec!r} needs one number, but the shape is {a.shape}")
    return format(a.numpy()[()], spec)
