"""What the operating system tells of itself, its graphics cards and their drivers."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_VENDORS = {"10de": "NVIDIA", "1002": "AMD", "8086": "Intel"}
_DISPLAY_CLASS = "03"
_DISTRIBUTIONS = ("ubuntu", "debian", "fedora", "arch")


class Machine(NamedTuple):
    """The facts that decide what a user should do next."""

    system: str  # "windows", "macos", one of the distributions, or "linux" for any other
    vendors: tuple[str, ...] = ()  # of the graphics cards
    container: str = ""  # "docker" (or Podman), "apptainer" or "kubernetes"
    is_wsl: bool = False
    has_nvidia_library: bool = False
    closed_files: tuple[str, ...] = ()  # AMD's and Intel's device files that this user cannot open
    broken_drivers: tuple[tuple[str, str], ...] = ()  # a vendor file, and why its library fails


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _load_error(library: str) -> str:
    try:
        ctypes.CDLL(library)
    except (OSError, ValueError) as error:
        return str(error)
    return ""


def _named(codes: set[str]) -> tuple[str, ...]:
    return tuple(name for code, name in _VENDORS.items() if code in codes)


def _distribution(root: Path) -> str:
    lines = re.findall(r"^ID(?:_LIKE)?=(.*)", _read(root / "etc/os-release"), re.MULTILINE)
    names = re.findall(r"\w+", " ".join(lines))
    return next((name for name in _DISTRIBUTIONS if name in names), "linux")


def _container(root: Path) -> str:
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return "kubernetes"
    marks = {".singularity.d": "apptainer", ".dockerenv": "docker", "run/.containerenv": "docker"}
    return next((kind for mark, kind in marks.items() if os.path.exists(root / mark)), "")


def _linux(root: Path) -> Machine:
    codes = {
        _read(card / "vendor").removeprefix("0x")
        for card in root.glob("sys/bus/pci/devices/*")
        if _read(card / "class").startswith(f"0x{_DISPLAY_CLASS}")
    }
    if os.path.exists(root / "usr/lib/wsl/lib/libcuda.so.1"):  # WSL hides the real bus
        codes.add("10de")
    files = sorted([*root.glob("dev/kfd"), *root.glob("dev/dri/renderD*")])
    # A driver that the loader was told to pass over may clash with one that it has loaded.
    drivers = [] if os.environ.get("OCL_ICD_VENDORS") else root.glob("etc/OpenCL/vendors/*.icd")
    errors = [(str(file), _load_error(_read(file))) for file in sorted(drivers)]
    return Machine(
        _distribution(root),
        _named(codes),
        container=_container(root),
        is_wsl="microsoft" in _read(root / "proc/sys/kernel/osrelease").lower(),
        has_nvidia_library=not _load_error("libnvidia-opencl.so.1"),
        closed_files=tuple(str(file) for file in files if not os.access(file, os.R_OK | os.W_OK)),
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
        codes = re.findall(rf"ven_(\w+)&cc_{_DISPLAY_CLASS}", " ".join(ids).lower())
        return Machine("windows", _named(set(codes)))


def examine() -> Machine:
    """Look at this machine. Whatever cannot be read counts as absent."""
    if sys.platform == "win32":
        return _windows()
    return Machine("macos") if sys.platform == "darwin" else _linux(Path("/"))
