"""The advice that ``python -m gpustat`` gives when a GPU is missing, faulty or slow.

Each function returns text for the user. Its indented lines are commands to copy. The names of Linux
packages are in the manual, on the page "Installing".
"""

import os
from collections.abc import Sequence

from gpustat._core import Device
from gpustat._device.machine import Machine

_LINUX_DRIVERS = {
    "NVIDIA": "NVIDIA's driver with libnvidia-opencl.so.1",
    "AMD": "ROCm's OpenCL runtime",
    "Intel": "Intel's compute runtime",
}
_WINDOWS_DRIVERS = {
    "NVIDIA": "https://www.nvidia.com/drivers",
    "AMD": "https://www.amd.com/support",
    "Intel": "https://www.intel.com/support/detect",
}
# How to start each kind of container with each vendor's GPU.
_CONTAINER_COMMANDS = {
    "docker": {
        "NVIDIA": "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility ...",
        "AMD": "docker run --device /dev/kfd --device /dev/dri ...",
        "Intel": "docker run --device /dev/dri ...",
    },
    "apptainer": {
        "NVIDIA": "apptainer run --nv ...",
        "AMD": "apptainer run --rocm ...",
        "Intel": "apptainer run --bind /dev/dri ...",
    },
    "kubernetes": {
        "NVIDIA": "resources: {limits: {nvidia.com/gpu: 1}}",
        "AMD": "resources: {limits: {amd.com/gpu: 1}}",
        "Intel": "resources: {limits: {gpu.intel.com/i915: 1}}",
    },
}


def _install(software: str) -> str:
    return (
        f"Install {software} with this system's package manager. The manual's page "
        '"Installing" names the package for each Linux distribution.'
    )


def _install_driver(vendor: str) -> str:
    restart = " Then restart the machine." if vendor == "NVIDIA" else ""
    return _install(_LINUX_DRIVERS[vendor]) + restart


def _permission_step(machine: Machine) -> str:
    file = machine.forbidden_files[0]
    step = (
        f"Start the container in its group:\n    docker run --group-add $(stat -c %g {file}) ..."
        if machine.container == "docker"
        else f"Join its group, and log in again:\n    sudo usermod -aG $(stat -c %G {file}) $USER"
    )
    return f"You may not open {file}. {step}"


def _driver_step(vendor: str, machine: Machine) -> str:
    if machine.system == "windows":
        return (
            f"Install {vendor}'s graphics driver, which includes OpenCL, from "
            f"{_WINDOWS_DRIVERS[vendor]}"
        )
    if vendor == "NVIDIA" and machine.is_wsl:
        return "NVIDIA's driver has no OpenCL under WSL. Run gpustat in Windows's own Python."
    if vendor != "NVIDIA" and machine.forbidden_files:
        return f"{_permission_step(machine)}\nThe driver is needed too. {_install_driver(vendor)}"
    if vendor == "NVIDIA" and machine.has_nvidia_library:
        return (
            "Its OpenCL library is installed. So either the kernel module is not loaded or has "
            "another version, or CUDA_VISIBLE_DEVICES hides the GPU. Unset that, restart the "
            f"{'container' if machine.container else 'machine'}, and check with:\n"
            "    nvidia-smi"
        )
    if not machine.container:
        return _install_driver(vendor)
    start = (
        f"Start the container with the GPU:\n    {_CONTAINER_COMMANDS[machine.container][vendor]}\n"
    )
    if vendor == "NVIDIA":
        toolkit = "" if machine.container == "apptainer" else " and Container Toolkit"
        return f"{start}The host needs NVIDIA's driver{toolkit}. The image needs no driver."
    return f"{start}The image needs the driver. {_install_driver(vendor)}"


def _no_gpu(machine: Machine) -> str:
    if machine.system == "macos":
        return (
            "macOS's OpenCL lists no GPU, as happens in a virtual machine. There is no driver to "
            "install: run gpustat on the Mac itself. Work runs on the CPU meanwhile."
        )
    text = "No GPU was found, so work runs on the CPU, which needs no driver."
    if machine.is_wsl:
        return (
            f"{text} WSL hides which GPU Windows has. For NVIDIA's or AMD's, run gpustat in "
            f"Windows's own Python. Intel's works here. {_install_driver('Intel')}"
        )
    if machine.container:
        commands = _CONTAINER_COMMANDS[machine.container]
        lines = [f"    {command}  # {vendor}" for vendor, command in commands.items()]
        return "\n".join([f"{text} If the host has one, start the container with it:", *lines])
    return f"{text} If there is a GPU, install its vendor's OpenCL driver."


def _no_loader(machine: Machine) -> str:
    if machine.system == "windows":
        return "There is no OpenCL loader, OpenCL.dll. Every GPU's graphics driver installs it."
    if machine.system == "macos":
        return "There is no OpenCL loader: this macOS lacks OpenCL.framework. Use the CPU."
    return (
        f"There is no OpenCL loader, which every driver but NVIDIA's needs. {_install('ocl-icd')}"
    )


def _no_platform(machine: Machine) -> str:
    text = "The OpenCL loader is installed, but it finds no platform with a device."
    if os.environ.get("OCL_ICD_VENDORS"):
        return f"{text} It looks only where OCL_ICD_VENDORS says:\n    unset OCL_ICD_VENDORS"
    if machine.system in ("windows", "macos"):
        return text
    return f"{text} A GPU's driver adds one, with a file in /etc/OpenCL/vendors."


def about_drivers(machine: Machine, devices: Sequence[Device], has_loader: bool) -> list[str]:
    """Advise on each GPU in the machine that no OpenCL driver lists, or on the lack of any GPU."""
    gpus = [device for device in devices if device.kind == "gpu"]
    listed = " ".join(f"{gpu.name} {gpu.driver}" for gpu in gpus).lower()
    missing_gpus = [
        f"This machine has an {vendor} GPU, but no OpenCL driver lists it. "
        f"{_driver_step(vendor, machine)}"
        for vendor in machine.vendors
        if vendor.lower() not in listed
    ]
    if listed and not missing_gpus:
        return []
    causes = [
        f"{file} names a driver that does not load ({error}). Reinstall that driver, or delete "
        "the file if it is left over."
        for file, error in machine.broken_drivers
    ]
    if not has_loader:
        causes.insert(0, _no_loader(machine))
    elif not devices:
        causes.insert(0, _no_platform(machine))
    return [*(missing_gpus or [_no_gpu(machine)]), *causes]


def about_float64(device: Device) -> str:
    """Advise on a device that has no float64."""
    return (
        f"{device.spec} has no float64. Work in double precision runs on another device, or raises "
        "DeviceError if you name this one. A GLM with no dtype can start its fit here, and the CPU "
        "then finishes it in double precision. To use only this device, ask for single precision:\n"
        f'    gs.GLM(X, y, dtype="single", device="{device.spec}")\n'
        f'    gs.asarray(x, "single", device="{device.spec}")'
    )


def about_device_variable(chosen: Device | None) -> str:
    """Explain the effect of GPUSTAT_DEVICE. `chosen` is the device that it names, if any."""
    text = f"GPUSTAT_DEVICE is {os.environ['GPUSTAT_DEVICE']!r}"
    if chosen:
        return f"{text}, so work runs on {chosen} by default. Unset it to use the best device."
    return f"{text}, which is none of these devices, so work will raise DeviceError. Unset it."


def about_failure(device: Device) -> str:
    """Advise on a device that failed its self-test."""
    if device.spec == "cpu":
        return (
            "The CPU failed its self-test. Reinstall gpustat-cl, and report it if that fails too."
        )
    return (
        f"{device.spec} failed its self-test. Close other programs that use it, and update its "
        "driver. Until it passes, set GPUSTAT_DEVICE=cpu in the environment."
    )


def about_excluded(device: Device, cause: str) -> str:
    """Advise on a device that is excluded because it cannot run the kernels correctly."""
    step = (
        'Use device="cpu", which is faster.'
        if device.kind == "cpu"
        else 'A newer driver may fix that. Until then, use another device, such as device="cpu".'
    )
    return f"{device.spec} ({device.name}) is left out, because {cause}. {step}"


def about_missing_clblast(machine: Machine, reason: str, has_loader: bool) -> str:
    """Advise on getting CLBlast, which is not in use for the given `reason`."""
    text = f"Large products use gpustat's own kernels, and may be faster with CLBlast: {reason}."
    if os.environ.get("GPUSTAT_CLBLAST"):
        return f"{text} Unset GPUSTAT_CLBLAST, or set it to the full path of CLBlast's library."
    if machine.system == "windows":
        return (
            f"{text} Get clblast.dll from https://github.com/CNugteren/CLBlast/releases and set "
            "GPUSTAT_CLBLAST to its full path."
        )
    if machine.system == "macos":
        return f"{text} Install it:\n    brew install clblast"
    if not has_loader:
        return f"{text} It needs an OpenCL loader. {_install('ocl-icd')}"
    return f"{text} {_install('CLBlast')}"


def about_faulty_clblast() -> str:
    """Advise on a CLBlast that failed its check."""
    return (
        "CLBlast failed its check. Results are still right, since gpustat's own kernel takes over. "
        "Install CLBlast 1.6.3 or later and set GPUSTAT_CLBLAST to the full path of its library, "
        "or set GPUSTAT_CLBLAST=off to skip the check and its warning."
    )
