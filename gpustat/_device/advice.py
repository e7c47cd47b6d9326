"""The next step for whatever keeps a GPU from being used, or from its full speed.

Each piece of advice is a paragraph, whose indented lines are commands.
"""

import os
from collections.abc import Sequence

from gpustat._core import Device
from gpustat._device.machine import Machine

_INSTALLERS = {
    "debian": "apt install",
    "ubuntu": "apt install",
    "fedora": "dnf install",
    "arch": "pacman -S",
}

# What it is, and then its package in each of those distributions.
_PACKAGES = {
    "loader": ("ocl-icd", "ocl-icd-libopencl1", "ocl-icd-libopencl1", "ocl-icd", "ocl-icd"),
    "CLBlast": ("CLBlast", "libclblast1", "libclblast1", "clblast", "clblast"),
    "NVIDIA": (
        "NVIDIA's driver with libnvidia-opencl.so.1",
        "nvidia-driver nvidia-opencl-icd",
        "ubuntu-drivers-common && sudo ubuntu-drivers install",
        "akmod-nvidia xorg-x11-drv-nvidia-cuda",
        "nvidia-open opencl-nvidia",
    ),
    "AMD": (
        "ROCm's OpenCL runtime",
        "rocm-opencl-icd",
        "rocm-opencl-icd",
        "rocm-opencl",
        "rocm-opencl-runtime",
    ),
    "Intel": (
        "Intel's compute runtime",
        "intel-opencl-icd",
        "intel-opencl-icd",
        "intel-compute-runtime",
        "intel-compute-runtime",
    ),
}

_ROCM = "If apt has no such package, add AMD's ROCm repository and install rocm-opencl-runtime."
_AFTERWARDS = {
    ("NVIDIA", "debian"): "These are in Debian's non-free section. Then restart the machine.",
    ("NVIDIA", "ubuntu"): "Then restart the machine.",
    ("NVIDIA", "fedora"): "These are in RPM Fusion's nonfree section. Then restart the machine.",
    ("NVIDIA", "arch"): "Then restart the machine.",
    ("AMD", "debian"): _ROCM,
    ("AMD", "ubuntu"): _ROCM,
}
_WINDOWS_DRIVERS = {
    "NVIDIA": "https://www.nvidia.com/drivers",
    "AMD": "https://www.amd.com/support",
    "Intel": "https://www.intel.com/support/detect",
}
# How each kind of container is given each maker's GPU.
_CONTAINER_STARTS = {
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


def _install(what: str, machine: Machine) -> str:
    description, *packages = _PACKAGES[what]
    if machine.system not in _INSTALLERS:
        return f"Install {description} with this system's package manager."
    package = dict(zip(_INSTALLERS, packages, strict=True))[machine.system]
    installer = _INSTALLERS[machine.system]
    # Images come without apt's lists of packages.
    before = "apt update && " * installer.startswith("apt") if machine.container else "sudo "
    text = f"Install {description}:\n    {before}{installer} {package}"
    return f"{text}\n{_AFTERWARDS.get((what, machine.system), '')}".rstrip()


def _access(machine: Machine) -> str:
    file = machine.closed_files[0]
    step = (
        f"Start the container in its group:\n    docker run --group-add $(stat -c %g {file}) ..."
        if machine.container == "docker"
        else f"Join its group, and log in again:\n    sudo usermod -aG $(stat -c %G {file}) $USER"
    )
    return f"You may not open {file}. {step}"


def _driver(vendor: str, machine: Machine) -> str:
    if machine.system == "windows":
        return (
            f"Install {vendor}'s graphics driver, which includes OpenCL, from "
            f"{_WINDOWS_DRIVERS[vendor]}"
        )
    if vendor == "NVIDIA" and machine.is_wsl:
        return "NVIDIA's driver has no OpenCL under WSL. Run gpustat in Windows's own Python."
    if vendor != "NVIDIA" and machine.closed_files:
        return f"{_access(machine)}\nThe driver is needed too. {_install(vendor, machine)}"
    if vendor == "NVIDIA" and machine.has_nvidia_library:
        return (
            "Its OpenCL library is there, so the kernel module is not loaded or is of another "
            "version, or CUDA_VISIBLE_DEVICES hides the GPU. Unset that, restart the "
            f"{'container' if machine.container else 'machine'}, and see that this lists it:\n"
            "    nvidia-smi"
        )
    if not machine.container:
        return _install(vendor, machine)
    start = (
        f"Start the container with the GPU:\n    {_CONTAINER_STARTS[machine.container][vendor]}\n"
    )
    if vendor == "NVIDIA":
        toolkit = "" if machine.container == "apptainer" else " and Container Toolkit"
        return f"{start}The host needs NVIDIA's driver{toolkit}, and the image nothing."
    return f"{start}The image needs the driver. {_install(vendor, machine)}"


def _no_card(machine: Machine) -> str:
    if machine.system == "macos":
        return (
            "macOS's OpenCL lists no GPU, as happens in a virtual machine. There is no driver to "
            "install: run gpustat on the Mac itself. Work runs on the CPU meanwhile."
        )
    text = "No GPU was found, so work runs on the CPU, which needs no driver."
    if machine.is_wsl:
        return (
            f"{text} WSL hides which GPU Windows has. For NVIDIA's or AMD's, run gpustat in "
            f"Windows's own Python. Intel's works here. {_install('Intel', machine)}"
        )
    if machine.container:
        lines = [f"    {how}  # {v}" for v, how in _CONTAINER_STARTS[machine.container].items()]
        return "\n".join([f"{text} If the host has one, start the container with it:", *lines])
    return f"{text} If there is a GPU, install its maker's OpenCL driver."


def _no_loader(machine: Machine) -> str:
    if machine.system == "windows":
        return "There is no OpenCL loader, OpenCL.dll. Any GPU maker's graphics driver installs it."
    if machine.system == "macos":
        return "There is no OpenCL loader: this macOS lacks OpenCL.framework. Use the CPU."
    return (
        "There is no OpenCL loader, which every driver but NVIDIA's needs. "
        f"{_install('loader', machine)}"
    )


def _no_platform(machine: Machine) -> str:
    text = "The OpenCL loader is installed, but it finds no platform with a device."
    if os.environ.get("OCL_ICD_VENDORS"):
        return f"{text} It looks only where OCL_ICD_VENDORS says:\n    unset OCL_ICD_VENDORS"
    if machine.system in ("windows", "macos"):
        return text
    return f"{text} A GPU's driver adds one, with a file in /etc/OpenCL/vendors."


def about_drivers(machine: Machine, devices: Sequence[Device], has_loader: bool) -> list[str]:
    """Advise on the GPUs that are not among the OpenCL devices: not at all if each is."""
    usable = " ".join(f"{d.name} {d.driver}" for d in devices if d.kind == "gpu").lower()
    cards = [
        f"This machine has an {vendor} GPU, but no OpenCL driver lists it. "
        f"{_driver(vendor, machine)}"
        for vendor in machine.vendors
        if vendor.lower() not in usable
    ]
    if usable and not cards:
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
    return [*(cards or [_no_card(machine)]), *causes]


def about_float64(device: Device) -> str:
    """Advise on a device that has no float64."""
    return (
        f"{device.spec} has no float64, so work in double precision goes elsewhere, or raises if "
        "you name this device. A GLM with no dtype can start on it, and the host then finishes the "
        "fit in double. To use it alone, ask for single:\n"
        f'    gs.GLM(X, y, dtype="single", device="{device.spec}")\n'
        f'    gs.asarray(x, "single", device="{device.spec}")'
    )


def about_choice(chosen: Device | None) -> str:
    """Explain GPUSTAT_DEVICE, which gives this device, or none."""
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


def about_left_out(device: Device, cause: str) -> str:
    """Advise on a device that cannot run the kernels rightly."""
    step = (
        'Use device="cpu", which is faster.'
        if device.kind == "cpu"
        else 'A newer driver may mend that. Until then, use another device, such as device="cpu".'
    )
    return f"{device.spec} ({device.name}) is left out, because {cause}. {step}"


def about_missing_clblast(machine: Machine, reason: str, has_loader: bool) -> str:
    """Advise on a CLBlast that is not in use."""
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
        return f"{text} It needs an OpenCL loader. {_install('loader', machine)}"
    return f"{text} {_install('CLBlast', machine)}"


def about_wrong_clblast() -> str:
    """Advise on a CLBlast that failed its check."""
    return (
        "CLBlast failed its check. Results are still right, since gpustat's own kernel takes over. "
        "Install CLBlast 1.6.3 or later and set GPUSTAT_CLBLAST to the full path of its library, "
        "or set GPUSTAT_CLBLAST=off to skip the check and its warning."
    )
