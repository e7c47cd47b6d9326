"""Exporting an Array's elements: to NumPy, to other libraries, to pickles and to text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpustat import _core
from gpustat._array import conversion
from gpustat._array.types import HostArray
from gpustat._core import Array, DeviceError
from gpustat._device import selection


@contextmanager
def host_view(a: Array) -> Iterator[HostArray]:
    """Implement ``Array.host_view``. The elements are stored on exit, even after an exception."""
    values = a.numpy()
    lent = values.view()
    try:
        _core.lend(a, values)
        yield lent
    finally:
        # A write after the block would be silently lost, so make it an error.
        lent.flags.writeable = values.flags.writeable = False
        _core.take_back(a, values)


def to_dlpack(
    a: Array,
    *,
    stream: None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Export a writable copy in host memory, since other libraries cannot read OpenCL memory."""
    if copy is False:
        raise BufferError("an Array is exported as a copy in host memory, so copy cannot be False")
    if dl_device is not None and tuple(dl_device) != conversion.DLPACK_HOST:
        raise BufferError(
            f"an Array is exported to the host only, not to DLPack device {dl_device}"
        )
    values = a.numpy()
    if max_version is None or np.lib.NumpyVersion(np.__version__) < "2.1.0":
        return values.__dlpack__(stream=stream)
    return values.__dlpack__(stream=stream, max_version=max_version)


def dlpack_device(a: Array) -> tuple[int, int]:
    """Report the host as the device, since that is where `to_dlpack` puts its copy."""
    return conversion.DLPACK_HOST


def reduce_for_pickle(a: Array) -> tuple[Callable[[HostArray, str], Array], tuple[HostArray, str]]:
    """Pickle the elements and the device's spec, such as "gpu:0"."""
    return restore_array, (a.numpy(), a.device.spec)


def restore_array(values: HostArray, spec: str) -> Array:
    """Unpickle an Array. Pickles refer to this function, so its name and module must not change."""
    return selection.rebuild_on_device(
        spec, "an Array", lambda device: conversion.asarray(values, device=device)
    )


def _elements_to_print(a: Array) -> tuple[HostArray, dict[str, Any]]:
    """Download only the elements that NumPy would print. Also return options for printing them."""
    options = np.get_printoptions()
    edge = options["edgeitems"]
    elided_axes = [axis for axis, length in enumerate(a.shape) if length > 2 * edge]
    if a.size <= options["threshold"] or not elided_axes:
        return a.numpy(), {}
    edge = max(edge, 1)  # NumPy prints the last element even if edgeitems is 0
    shape, strides = list(a.shape), list(a.strides)
    for axis in elided_axes[::-1]:  # split the axis in two: which end, and the position in that end
        strides[axis : axis + 1] = (shape[axis] - edge) * strides[axis], strides[axis]
        shape[axis : axis + 1] = 2, edge
    ends = _core.view(a, tuple(shape), tuple(strides)).numpy()
    ends = ends.reshape(
        [2 * edge if axis in elided_axes else length for axis, length in enumerate(a.shape)]
    )
    for axis in elided_axes:  # insert a dummy element for NumPy to replace by "..."
        ends = np.insert(ends, edge, 0, axis)
    return ends, {"threshold": 0}


def represent(a: Array) -> str:
    """Implement ``repr``: the elements in NumPy's format, with the type, precision and device."""
    try:
        values, options = _elements_to_print(a)
        text = np.array2string(values, separator=", ", prefix="Array(", suffix=",", **options)
        shows_shape = not options and a.size > 0
    except (BufferError, DeviceError) as error:
        text = "<in host_view()>" if isinstance(error, BufferError) else "<unreadable>"
        shows_shape = False
    details = [] if shows_shape else [f"shape={a.shape}"]
    details += [f"dtype={a.dtype}", *([f"precision={a.precision!r}"] if a.precision else [])]
    tail = ", ".join([*details, f"device={a.device.spec!r})"])
    start = f"Array({text},"
    fits = len(start.rsplit("\n")[-1]) + len(tail) < np.get_printoptions()["linewidth"]
    return start + (" " if fits else "\n      ") + tail


def describe(a: Array) -> str:
    """Implement ``str``: the elements alone, in NumPy's format."""
    values, options = _elements_to_print(a)
    return np.array2string(values, **options) if options else str(values)


def format_scalar(a: Array, spec: str) -> str:
    """Implement ``format``. A format such as ".2f" needs a 0-d Array."""
    if not spec:
        return describe(a)
    if a.ndim:
        raise TypeError(f"the format {spec!r} needs one number, but the shape is {a.shape}")
    return format(a.numpy()[()], spec)
