"""Checks for other platforms: ``python -m tools.check_platforms windows|aarch64|workflows``.

They run on x86-64 Linux. The C core is cross-compiled with its release flags and with warnings as
errors, and its tests run in an emulator.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile

from tools import sources
from tools.compiling import BUILD, Build, main, run

# Python's threads have as little as 1 MB of stack on Windows.
FRAME_LIMIT = "-Wframe-larger-than=131072"
WINDOWS = Build("windows", [FRAME_LIMIT], "x86_64-w64-mingw32-gcc", ["-static"])
AARCH64 = Build("aarch64", [FRAME_LIMIT], "aarch64-linux-gnu-gcc")
ALIGNED_WIDE_MOVE = re.compile(r"vmov(?:ap[sd]|dqa\d*) .*(?:%[yz]mm.*\(|\(.*%[yz]mm).*")
WHEELS = {
    "linux": ["cp311-manylinux_x86_64", "cp311-manylinux_aarch64"],
    "macos": ["cp311-macosx_x86_64", "cp311-macosx_arm64"],
    "windows": ["cp311-win_amd64"],
}


def _require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise SystemExit(f"{', '.join(missing)}: not found. .ci/run --full installs the packages.")


def _build_tests(build: Build, target: str) -> str:
    return build.link_tests(
        build.compile_core(sources.core_units(compiler=[build.compiler])), target
    )


def windows() -> None:
    """Build with MinGW-w64, and test under Wine with each instruction set that this host has."""
    _require(WINDOWS.compiler, "wine", "wineserver")
    program = _build_tests(WINDOWS, "core_tests.exe")
    # An aligned AVX move crashes only if the stack happens to be misaligned, so a passing run
    # proves little. Search the machine code instead.
    listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-d", program], text=True)
    if move := ALIGNED_WIDE_MOVE.search(listing):
        raise SystemExit(f"{program} has a move that needs an aligned stack: {move[0]}")
    with tempfile.TemporaryDirectory() as prefix:
        wine = {"WINEPREFIX": prefix, "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
        try:
            run(["wine", program], GPUSTAT_NUM_THREADS="3", **wine)
            run(["wine", program], GPUSTAT_SIMD="baseline", **wine)
        finally:
            run(["wineserver", "--wait"], **wine)


def aarch64() -> None:
    """Build for 64-bit Arm, and test under qemu."""
    _require(AARCH64.compiler, "qemu-aarch64")
    program = _build_tests(AARCH64, "core_tests")
    run(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program], GPUSTAT_NUM_THREADS="3")


def _actionlint() -> str:
    """Find actionlint, or have micromamba fetch it, since Debian has no package."""
    folder = (BUILD / "actionlint").resolve()
    path = os.pathsep.join([os.environ["PATH"], str(folder / "bin")])
    if not shutil.which("actionlint", path=path) and shutil.which("micromamba"):
        run(["micromamba", "create", "-qy", "-p", str(folder), "-c", "conda-forge", "actionlint"])
    if not (program := shutil.which("actionlint", path=path)):
        raise SystemExit("put actionlint on PATH, or micromamba, which can fetch it")
    return program


def workflows() -> None:
    """Lint the workflows, and check that cibuildwheel would build one wheel for each platform."""
    run([_actionlint(), *sources.files(".github/workflows/*.yml")])
    for platform, expected in WHEELS.items():
        archs = {"linux": "x86_64 aarch64", "macos": "x86_64 arm64", "windows": "AMD64"}[platform]
        options = ["--print-build-identifiers", "--platform", platform, "--archs", archs]
        identifiers = subprocess.check_output(
            [sys.executable, "-m", "cibuildwheel", *options], text=True
        )
        if identifiers.split() != expected:
            raise SystemExit(f"cibuildwheel would build {identifiers.split()}, not {expected}")


if __name__ == "__main__":
    main(windows, aarch64, workflows)
