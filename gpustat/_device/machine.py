"""Finding out the operating system, the graphics cards and the state of their drivers."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

_VENDORS = {"10de": "NVIDIA", "1002": "AMD", "8086": "Intel"}  # by PCI vendor ID
_DISPLAY_CLASS = "03"  # the PCI class of graphics cards


class Machine(NamedTuple):
    """The facts about this machine that decide which advice the user gets."""

    system: Literal["linux", "macos", "windows"]
    vendors: tuple[str, ...] = ()  # of the graphics cards
    container: str = ""  # "docker" (or Podman), "apptainer" or "kubernetes"
    is_wsl: bool = False
    has_nvidia_library: bool = False
    # AMD's and Intel's device files that this user has no permission to open.
    forbidden_files: tuple[str, ...] = ()
    # Each .icd file whose library does not load, with the error.
    broken_drivers: tuple[tuple[str, str], ...] = ()


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _load_error(library: str) -> str:
    """Try to load a shared library. Return the error, or "" if it loads."""
    try:
        ctypes.CDLL(library)
    except (OSError, ValueError) as error:
        return str(error)
    return ""


def _vendor_names(vendor_ids: set[str]) -> tuple[str, ...]:
    return tuple(name for code, name in _VENDORS.items() if code in vendor_ids)


def _container(root: Path) -> str:
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return "kubernetes"
    marker_files = {
        ".singularity.d": "apptainer",
        ".dockerenv": "docker",
        "run/.containerenv": "docker",
    }
    return next(
        (kind for marker, kind in marker_files.items() if os.path.exists(root / marker)), ""
    )


def _linux(root: Path) -> Machine:
    vendor_ids = {
        _read(card / "vendor").removeprefix("0x")
        for card in root.glob("sys/bus/pci/devices/*")
        if _read(card / "class").startswith(f"0x{_DISPLAY_CLASS}")
    }
    if os.path.exists(root / "usr/lib/wsl/lib/libcuda.so.1"):  # WSL hides the real bus
        vendor_ids.add("10de")
    device_files = sorted([*root.glob("dev/kfd"), *root.glob("dev/dri/renderD*")])
    # OCL_ICD_VENDORS makes the loader skip these drivers. Loading one here could then clash with a
    # driver that is already loaded.
    icd_files = [] if os.environ.get("OCL_ICD_VENDORS") else root.glob("etc/OpenCL/vendors/*.icd")
    errors = [(str(file), _load_error(_read(file))) for file in sorted(icd_files)]
    return Machine(
        "linux",
        _vendor_names(vendor_ids),
        container=_container(root),
        is_wsl="microsoft" in _read(root / "proc/sys/kernel/osrelease").lower(),
        has_nvidia_library=not _load_error("libnvidia-opencl.so.1"),
        forbidden_files=tuple(
            str(file) for file in device_files if not os.access(file, os.R_OK | os.W_OK)
        ),
        broken_drivers=tuple((file, error) for file, error in errors if error),
    )


if sys.platform == "win32":
    import winreg

    def _subkeys(path: str) -> list[str]:
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
            return [rf"{path}\{winreg.EnumKey(key, i)}" for i in range(winreg.QueryInfoKey(key)[0])]
        return []

    def _windows() -> Machine:
        """Read the PCI bus from the registry, which lists a card even if it has no driver."""
        ids: list[str] = []
        for model in _subkeys(r"SYSTEM\CurrentControlSet\Enum\PCI"):
            for card in _subkeys(model):
                with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, card) as key:
                    ids += winreg.QueryValueEx(key, "CompatibleIDs")[0]
        vendor_ids = re.findall(rf"ven_(\w+)&cc_{_DISPLAY_CLASS}", " ".join(ids).lower())
        return Machine("windows", _vendor_names(set(vendor_ids)))


def examine() -> Machine:
    """Examine this machine. Anything that cannot be read counts as absent."""
    if sys.platform == "win32":
        return _windows()
    return Machine("macos") if sys.platform == "darwin" else _linux(Path("/"))
