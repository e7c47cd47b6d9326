"""Listing and choosing devices."""

import ctypes
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from gpustat import _core
from gpustat._base.warnings import warn
from gpustat._core import Device, DeviceError
from gpustat._device import advice

_Made = TypeVar("_Made")

# A loader opens its drivers only when it is first asked for its platforms.
_DRIVERS = (
    *("libnvidia-opencl.so.1", "libamdocl64.so", "libigdrcl.so", "libintelocl.so"),
    *("libpocl.so.2", "libRusticlOpenCL.so.1", "libMesaOpenCL.so.1"),
)
_FAULTY_POCL = re.compile(r"Portable Computing Language [5-7]\.")

_process_choice: Device | None = None
_local_choice: ContextVar[Device | None] = ContextVar("gpustat_device", default=None)


def _why_unfit(each: Device) -> str:
    # Go by the driver's version, since its faults are too scattered for a self-test to find.
    if each.kind == "cpu" and _FAULTY_POCL.match(each.driver):
        return "PoCL 5 to 7 compile some kernels wrongly for a CPU"
    return each._shortfall


def left_out() -> list[tuple[Device, str]]:
    """List the OpenCL devices that cannot run the kernels rightly, each with the cause."""
    return [(each, cause) for each in _core.opencl_devices()[0] if (cause := _why_unfit(each))]


def devices() -> list[Device]:
    """List every usable device, best first: GPUs, the native CPU, then other OpenCL devices."""
    found = [each for each in _core.opencl_devices()[0] if not _why_unfit(each)]
    gpus = [each for each in found if each.kind == "gpu"]
    return [*gpus, _core.cpu_device(), *found[len(gpus) :]]


def _matching(text: str, known: list[Device]) -> list[Device]:
    if re.fullmatch(r"gpu(:.*)?|opencl:.*", text):
        spec = "gpu:0" if text == "gpu" else text
        return [each for each in known if spec in (each.spec, each._address)]
    return [each for each in known if text and text in each.name.lower()]


def device(spec: str | Device) -> Device:
    """Find a device.

    Parameters
    ----------
    spec
        ``"cpu"``, ``"gpu"``, ``"gpu:1"``, ``"opencl:PLATFORM:DEVICE"``, part of a device's name in
        any case (the best match wins), or a Device.

    Raises
    ------
    DeviceError
        If there is no such device. The message lists those there are, or says why this one is left
        out.
    """
    if isinstance(spec, Device):
        return spec
    if not isinstance(spec, str):
        raise TypeError(f"device must be a string such as 'gpu' or a Device, not {spec!r}")
    text = spec.strip().lower()
    if text == "cpu":
        return _core.cpu_device()
    known = devices()
    if matches := _matching(text, known):
        return matches[0]
    for each, cause in left_out():
        if _matching(text, [each]) or (each.kind == "gpu" and re.fullmatch(r"gpu(:\d+)?", text)):
            raise DeviceError(f"{spec!r} cannot be used: {advice.about_left_out(each, cause)}")
    raise DeviceError(
        f"there is no device {spec!r}; this machine has {', '.join(map(str, known))}. "
        "`python -m gpustat` explains how to enable a missing GPU"
    )


def set_device(spec: str | Device | None) -> None:
    """Set the whole process's default device. None undoes that."""
    global _process_choice
    _process_choice = None if spec is None else device(spec)


@contextmanager
def use_device(spec: str | Device) -> Iterator[Device]:
    """Set the default device inside a ``with`` block, for this thread or task only."""
    chosen = device(spec)
    token = _local_choice.set(chosen)
    try:
        yield chosen
    finally:
        _local_choice.reset(token)


def _from_environment() -> Device | None:
    spec = os.environ.get("GPUSTAT_DEVICE")
    try:
        return device(spec) if spec else None
    except DeviceError as error:
        raise DeviceError(f"GPUSTAT_DEVICE is set, but {error}") from None


def named(spec: str | Device | None) -> Device | None:
    """Give the device that the user has asked for, in an argument or as a default."""
    if spec is not None:
        return device(spec)
    return _local_choice.get() or _process_choice or _from_environment()


def place(spec: str | Device | None, dtype: np.dtype[Any], *, worth_a_gpu: bool = True) -> Device:
    """Decide where host data goes: where the user says, else the best device for its type."""
    if chosen := named(spec):
        return chosen
    if not worth_a_gpu or _core.is_opencl_barred():
        return _core.cpu_device()
    return next(each for each in devices() if each.has_float64 or dtype != np.float64)


def or_cpu(spec: str) -> Device:
    """Find the device that a result names, or give the CPU if this process has none such."""
    try:
        return device(spec)
    except DeviceError:
        return _core.cpu_device()


def restore(spec: str, what: str, make: Callable[[Device], _Made]) -> _Made:
    """Remake something on the device that it was pickled from, or with a warning on the CPU."""
    try:
        return make(device(spec))
    except (DeviceError, MemoryError) as error:
        if spec == "cpu":
            raise
        text = f"{what} that was saved on {spec} was loaded on the CPU, because {error}"
    try:
        warn(text, UserWarning)
    except UserWarning as raised:
        # A pool waits for ever for a task that its worker failed to unpickle.
        if (
            "multiprocessing" not in sys.modules
            or not sys.modules["multiprocessing"].parent_process()
        ):
            raise
        warnings.showwarning(raised, UserWarning, __file__, 0, line="")
    return make(_core.cpu_device())


def _note_drivers_of_others() -> None:
    """Bar OpenCL in a forked child if another library has started a driver."""
    for name in _DRIVERS:
        with suppress(OSError):
            ctypes.CDLL(name, os.RTLD_NOLOAD)
            _core.bar_opencl_in_children()


if sys.platform == "linux":
    os.register_at_fork(before=_note_drivers_of_others)
