"""What to do about a GPU that is in the machine but not among the devices."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpustat._core import Device

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_DISPLAY_CLASS = "0x03"


class _Vendor(NamedTuple):
    name: str
    remedy: str


_VENDORS = {
    "0x10de": _Vendor(
        "NVIDIA",
        "Install NVIDIA's driver with its OpenCL library, libnvidia-opencl.so.1 (on Debian, "
        "nvidia-opencl-icd). Start a container with --gpus all and "
        "NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
    ),
    "0x1002": _Vendor(
        "AMD",
        "Install ROCm's OpenCL runtime (rocm-opencl-runtime), and join the render group.",
    ),
    "0x8086": _Vendor(
        "Intel", "Install Intel's compute runtime (intel-opencl-icd), and join the render group."
    ),
}

_LOADER = (
    "There is no OpenCL loader, which every driver but NVIDIA's needs. Install ocl-icd-libopencl1 "
    "(Debian, Ubuntu) or ocl-icd (Fedora, Arch)."
)


def _installed_vendors() -> list[_Vendor]:
    """Name the makers of the graphics cards on the PCI bus. Only Linux says."""
    found = set()
    for card in _PCI_DEVICES.glob("*"):
        try:
            if (card / "class").read_text().startswith(_DISPLAY_CLASS):
                found.add((card / "vendor").read_text().strip())
        except OSError:
            continue
    return [vendor for code, vendor in _VENDORS.items() if code in found]


def about(opencl_devices: Sequence[Device], has_loader: bool) -> list[str]:
    """Give paragraphs of advice: none if every GPU is usable."""
    usable = " ".join(f"{d.name} {d.driver}" for d in opencl_devices if d.kind == "gpu").lower()
    advice = [
        f"This machine has an {vendor.name} GPU, but no OpenCL driver lists it. {vendor.remedy}"
        for vendor in _installed_vendors()
        if vendor.name.lower() not in usable
    ]
    if not usable and not advice:
        advice.append(
            "No GPU was found, so work runs on the CPU, which needs no driver. If there is a GPU, "
            "install its maker's OpenCL driver."
        )
    if advice and not has_loader:
        advice.append(_LOADER)
    return [textwrap.fill(paragraph, 80, break_on_hyphens=False) for paragraph in advice]
