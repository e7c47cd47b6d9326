"""Builds an sdist and, from it, a manylinux wheel in dist/: ``python -m tools.wheel``."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tools import sources
from tools.compiling import CC, run

DIST = sources.ROOT / "dist"
LOADER = "libOpenCL.so.1"  # never bundled, since only the system's loader knows the drivers

# The files that make up CLBlast's licence: Debian's, then Fedora's and Arch's.
LICENCES = [
    ["/usr/share/doc/libclblast1/copyright", "/usr/share/common-licenses/Apache-2.0"],
    ["/usr/share/licenses/clblast/LICENSE"],
]


def _clblast_variables() -> dict[str, str]:
    """Return the variables that tell setup.py which CLBlast to bundle."""
    library = os.environ.get("GPUSTAT_BUNDLE_CLBLAST")
    if not library:
        query = [*CC.split(), "-print-file-name=libclblast.so.1"]
        library = subprocess.check_output(query, text=True).strip()
    if not Path(library).is_file():
        raise SystemExit(
            f"{library} was not found. Install CLBlast (on Debian, libclblast1), or name its file "
            "in GPUSTAT_BUNDLE_CLBLAST."
        )
    if not re.search(r"\.so(\.\d+){3}$", Path(library).resolve().name):
        raise SystemExit(f"{library} must lead to a file whose name ends in its version, as .1.6.3")
    present = (os.pathsep.join(paths) for paths in LICENCES if all(map(os.path.exists, paths)))
    licences = os.environ.get("GPUSTAT_BUNDLE_LICENCES") or next(present, None)
    if not licences:
        raise SystemExit("CLBlast's licence was not found. Name it in GPUSTAT_BUNDLE_LICENCES.")
    return {
        "GPUSTAT_BUNDLE_CLBLAST": os.path.abspath(library),
        "GPUSTAT_BUNDLE_LICENCES": os.pathsep.join(
            map(os.path.abspath, licences.split(os.pathsep))
        ),
    }


def _run_tool(name: str, *arguments: str | Path, **variables: str) -> None:
    # auditwheel looks for patchelf on PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    run([sys.executable, "-m", name, *map(str, arguments)], PATH=path, **variables)


def build() -> tuple[Path, Path]:
    """Build the sdist and the wheel, check them, and return their paths."""
    if sys.platform != "linux":
        raise SystemExit("this builds Linux's wheel. Elsewhere, run cibuildwheel.")
    with tempfile.TemporaryDirectory() as folder:
        unrepaired, repaired = Path(folder, "plain"), Path(folder, "repaired")
        _run_tool("build", "--quiet", "--outdir", unrepaired, sources.ROOT, **_clblast_variables())
        _run_tool(
            "auditwheel", "repair", "--exclude", LOADER, "-w", repaired, *unrepaired.glob("*.whl")
        )
        [sdist], [wheel] = unrepaired.glob("*.tar.gz"), repaired.glob("*.whl")
        _run_tool("abi3audit", "--strict", wheel)
        _run_tool("twine", "--no-color", "check", "--strict", sdist, wheel)
        DIST.mkdir(exist_ok=True)
        return Path(shutil.copy(sdist, DIST)), Path(shutil.copy(wheel, DIST))


if __name__ == "__main__":
    print(*build(), sep="\n")
