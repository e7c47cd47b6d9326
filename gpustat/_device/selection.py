"""Listing the devices, and choosing the one that work runs on."""

from __future__ import annotations

import ctypes
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

import numpy as np

from gpustat import _core
from gpustat._base.warnings import warn
from gpustat._core import Device, DeviceError
from gpustat._device import advice

DeviceLike: TypeAlias = str | Device

_Restored = TypeVar("_Restored")

# An OpenCL loader opens these libraries only when it is first asked for its platforms. So if one is
# already loaded, gpustat or another library has started OpenCL.
_DRIVER_LIBRARIES = (
    *("libnvidia-opencl.so.1", "libamdocl64.so", "libigdrcl.so", "libintelocl.so"),
    *("libpocl.so.2", "libRusticlOpenCL.so.1", "libMesaOpenCL.so.1"),
)
_FAULTY_POCL = re.compile(r"Portable Computing Language [5-7]\.")

_process_default: Device | None = None
_context_default: ContextVar[Device | None] = ContextVar("gpustat_device", default=None)


def _why_excluded(candidate: Device) -> str:
    """Return the reason that a device cannot be used, or "" if it can."""
    # PoCL is judged by its version, because its faults are too scattered for a self-test to find.
    if candidate.kind == "cpu" and _FAULTY_POCL.match(candidate.driver):
        return "PoCL 5 to 7 compile some kernels wrongly for a CPU"
    return candidate._unusable_reason


def excluded_devices() -> list[tuple[Device, str]]:
    """List the OpenCL devices that cannot run the kernels correctly, each with the reason."""
    opencl_devices, _ = _core.opencl_devices()
    return [
        (candidate, cause) for candidate in opencl_devices if (cause := _why_excluded(candidate))
    ]


def devices() -> list[Device]:
    """List the usable devices, best first.

    Returns
    -------
    list of Device
        The GPUs, then the native CPU, then any other OpenCL devices. The native CPU is always
        present. ``python -m gpustat`` explains why a GPU is missing.

    Examples
    --------
    >>> "cpu" in [device.spec for device in gs.devices()]
    True
    """
    usable = [candidate for candidate in _core.opencl_devices()[0] if not _why_excluded(candidate)]
    gpus = [candidate for candidate in usable if candidate.kind == "gpu"]
    # The core lists the GPUs first.
    return [*gpus, _core.cpu_device(), *usable[len(gpus) :]]


def _matching(text: str, available: list[Device]) -> list[Device]:
    if re.fullmatch(r"gpu(:.*)?|opencl:.*", text):
        spec = "gpu:0" if text == "gpu" else text
        return [
            candidate for candidate in available if spec in (candidate.spec, candidate._address)
        ]
    return [candidate for candidate in available if text and text in candidate.name.lower()]


def device(spec: DeviceLike) -> Device:
    """Look up a device by its name.

    Parameters
    ----------
    spec : str or Device
        ``"cpu"``, ``"gpu"``, ``"gpu:1"``, ``"opencl:PLATFORM:DEVICE"``, or part of a device's name
        in upper or lower case. If several devices match, the first in `devices` is taken. A Device
        is returned unchanged.

    Returns
    -------
    Device
        The device.

    Raises
    ------
    DeviceError
        If there is no such device. The message lists the available ones, or says why this one
        cannot be used.

    Examples
    --------
    >>> cpu = gs.device("cpu")
    >>> cpu.spec, cpu.has_float64
    ('cpu', True)
    """
    if isinstance(spec, Device):
        return spec
    if not isinstance(spec, str):
        raise TypeError(f"device must be a string such as 'gpu' or a Device, not {spec!r}")
    text = spec.strip().lower()
    if text == "cpu":
        return _core.cpu_device()
    available = devices()
    if matches := _matching(text, available):
        return matches[0]
    for candidate, cause in excluded_devices():
        if _matching(text, [candidate]) or (
            candidate.kind == "gpu" and re.fullmatch(r"gpu(:\d+)?", text)
        ):
            raise DeviceError(f"{spec!r} cannot be used: {advice.about_excluded(candidate, cause)}")
    raise DeviceError(
        f"there is no device {spec!r}; this machine has {', '.join(map(str, available))}. "
        "`python -m gpustat` explains how to enable a missing GPU"
    )


def set_device(spec: DeviceLike | None) -> None:
    """Set the default device for the whole process.

    The default applies to new arrays and models that are given no ``device``. It overrides the
    environment variable ``GPUSTAT_DEVICE``, and `use_device` overrides it.

    Parameters
    ----------
    spec : str, Device or None
        Anything that `device` accepts. None removes the setting.

    Examples
    --------
    >>> gs.set_device("cpu")
    >>> gs.set_device(None)  # choose automatically again
    """
    global _process_default
    _process_default = None if spec is None else device(spec)


@contextmanager
def use_device(spec: DeviceLike) -> Iterator[Device]:
    """Set the default device inside a ``with`` block.

    Only the current thread or asyncio task is affected. Existing arrays stay on their devices.

    Parameters
    ----------
    spec : str or Device
        Anything that `device` accepts.

    Returns
    -------
    context manager
        Entering it gives the Device.

    Examples
    --------
    >>> with gs.use_device("cpu"):
    ...     a = gs.zeros(3)
    >>> a.device.spec
    'cpu'
    """
    chosen = device(spec)
    token = _context_default.set(chosen)
    try:
        yield chosen
    finally:
        _context_default.reset(token)


def _from_environment() -> Device | None:
    spec = os.environ.get("GPUSTAT_DEVICE")
    try:
        return device(spec) if spec else None
    except DeviceError as error:
        raise DeviceError(f"GPUSTAT_DEVICE is set, but {error}") from None


def requested_device(spec: DeviceLike | None) -> Device | None:
    """Return the device that the user asked for, in `spec` or as a default, or else None."""
    if spec is not None:
        return device(spec)
    return _context_default.get() or _process_default or _from_environment()


def choose_device(
    spec: DeviceLike | None, dtype: np.dtype[np.generic], *, prefer_gpu: bool = True
) -> Device:
    """Choose the device for host data: the one the user asked for, else the best for its type."""
    if chosen := requested_device(spec):
        return chosen
    if not prefer_gpu or _core.is_opencl_barred():
        return _core.cpu_device()
    return next(
        candidate for candidate in devices() if candidate.has_float64 or dtype != np.float64
    )


def device_or_cpu(spec: str) -> Device:
    """Return the device that a result was computed on, or the CPU if this process lacks it."""
    try:
        return device(spec)
    except DeviceError:
        return _core.cpu_device()


def rebuild_on_device(
    spec: str, description: str, build_on: Callable[[Device], _Restored]
) -> _Restored:
    """Rebuild an unpickled object on its old device, or else on the CPU with a warning."""
    try:
        return build_on(device(spec))
    except (DeviceError, MemoryError) as error:
        if spec == "cpu":
            raise
        message = f"{description} that was saved on {spec} was loaded on the CPU, because {error}"
    try:
        warn(message, UserWarning)
    except UserWarning as warning:
        # The user has turned warnings into errors. In a worker process, print the warning and do
        # not raise: a pool would wait for ever for a task that its worker failed to unpickle.
        if (
            "multiprocessing" not in sys.modules
            or not sys.modules["multiprocessing"].parent_process()
        ):
            raise
        warnings.showwarning(warning, UserWarning, __file__, 0, line="")
    return build_on(_core.cpu_device())


def _bar_opencl_in_child() -> None:
    """Just before a fork, forbid OpenCL in the child if any library has started a driver."""
    for name in _DRIVER_LIBRARIES:
        with suppress(OSError):
            ctypes.CDLL(name, os.RTLD_NOLOAD)
            _core.bar_opencl_in_children()


if sys.platform == "linux":
    os.register_at_fork(before=_bar_opencl_in_child)
