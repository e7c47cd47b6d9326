"""Checks each way to install gpustat: ``python -m tools.check_install wheel|sdist|git``.

Each check has a new environment. `git` installs the last commit, and the others the working tree.
With ccache as the compiler, the core is compiled only once.
"""

import functools
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tools import sources
from tools.compiling import main
from tools.wheel import LOADER, build

SMOKE = sources.ROOT / "tools/smoke.py"
MONITOR = "gpustat==1.1.1"  # an unrelated GPU monitor with the same import name
CLBLAST_PRODUCT = """
import numpy as np, gpustat as gs
from gpustat import _core
device = gs.device("opencl:0:0")
a, b = np.random.default_rng(0).integers(-3, 4, (2, 1100, 1100)).astype("f4")
on_device = [gs.asarray(matrix, device=device) for matrix in (a, b)]
product = _core.product(*on_device, kernel="clblast")[0]
assert np.array_equal(product.numpy(), a @ b)
print(_core.clblast(), *{line.split()[-1] for line in open("/proc/self/maps") if "clblast" in line})
"""

build_once = functools.cache(build)


@dataclass(frozen=True)
class Environment:
    """A virtual environment that knows nothing of the checkout."""

    folder: Path

    def run(self, *command: str | Path, status: int = 0, **variables: str) -> str:
        """Return a command's output, and end the check unless it exits with `status`."""
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GPUSTAT_"))
        }
        process = subprocess.run(
            command,
            cwd=self.folder,
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if process.returncode != status:
            raise SystemExit(
                f"{process.stdout}{command} ended with {process.returncode}, not {status}"
            )
        return process.stdout

    def python(self, *arguments: str | Path, status: int = 0, **variables: str) -> str:
        """Run the environment's Python."""
        return self.run(self.folder / "bin/python", *arguments, status=status, **variables)

    def pip(self, *arguments: str | Path) -> None:
        """Run the environment's pip."""
        self.python("-m", "pip", *arguments)

    def report(self, status: int = 0, **variables: str) -> str:
        """Run ``python -m gpustat`` with the OpenCL drivers hidden."""
        printed = self.python("-m", "gpustat", status=status, **self.no_drivers(), **variables)
        if "Traceback" in printed or "opencl:" in printed or "gpu:" in printed:
            raise SystemExit(f"{printed}that has a traceback, or an OpenCL device")
        return printed

    def no_drivers(self) -> dict[str, str]:
        """Return the variables that hide every OpenCL driver."""
        (empty := self.folder / "no-vendors").mkdir(exist_ok=True)
        return {"OCL_ICD_VENDORS": str(empty), "OCL_ICD_FILENAMES": "", "CUDA_VISIBLE_DEVICES": ""}

    def no_loader(self) -> dict[str, str]:
        """Return the variable that hides the OpenCL loader behind empty files of its name."""
        (decoys := self.folder / "no-loader").mkdir(exist_ok=True)
        for name in (LOADER, "libOpenCL.so"):
            (decoys / name).touch()
        return {"LD_LIBRARY_PATH": str(decoys)}

    def smoke(self, **variables: str) -> None:
        """Run a GLM, a CAR model, a scan and a Cholesky with the drivers hidden."""
        printed = self.python(SMOKE, **self.no_drivers(), **variables)
        expect(printed, f"from {self.folder}")
        print(printed, end="", flush=True)

    def follow(self, advice: str) -> None:
        """Run the pip commands in the advice as printed, and check that they end the clash."""
        for line in advice.splitlines():
            if " -m pip " in line:
                self.run("sh", "-c", line)
        if "monitor" in (printed := self.report()):
            raise SystemExit(f"{printed}that is after following this:\n{advice}")


def expect(printed: str, *phrases: str) -> None:
    """End the check unless each phrase was printed, however its lines were broken."""
    for phrase in phrases:
        if phrase not in " ".join(printed.split()):
            raise SystemExit(f"{printed}that lacks {phrase!r}")


@contextmanager
def installed(requirement: str | Path) -> Iterator[Environment]:
    """Install into a new environment, check that the package works, and yield the environment."""
    with tempfile.TemporaryDirectory() as folder:
        venv = Environment(Path(folder).resolve())
        venv.run(sys.executable, "-m", "venv", folder)
        venv.pip("install", "--no-compile", requirement)
        venv.smoke()
        expect(venv.report(), "self-test passed", "finds no platform")
        yield venv


def _check_contents(path: Path) -> str:
    """Check the wheel's tag and libraries, and return the path of its CLBlast."""
    expect(path.name, "-cp311-abi3-manylinux_")
    with zipfile.ZipFile(path) as archive:
        libraries = sorted(name for name in archive.namelist() if ".so" in name)
        expect(archive.read("gpustat/_clblast/LICENSE").decode(), "Apache License", "Nugteren")
    if [name.partition(".so")[0] for name in libraries] != [
        "gpustat/_clblast/libclblast",
        "gpustat/_core.abi3",
    ]:
        raise SystemExit(f"the wheel must hold the extension and CLBlast alone, not {libraries}")
    return libraries[0]


def _check_clblast(venv: Environment, name: str) -> None:
    printed = venv.python("-c", CLBLAST_PRODUCT)
    [library] = venv.folder.glob(f"lib/*/site-packages/{name}")
    if printed.strip() != f"(True, '{name.partition('.so.')[2]}') {library}":
        raise SystemExit(f"{printed}that is not the wheel's CLBlast and its version")
    query = "from gpustat import _core; print(_core.clblast())"
    expect(venv.python("-c", query, GPUSTAT_CLBLAST="libm.so.6"), "libm.so.6 is not CLBlast")
    print(f"{name} multiplies")


def _check_monitor(venv: Environment, path: Path) -> None:
    """Install this package over PyPI's gpustat, and follow the advice that it then prints."""
    venv.pip("install", MONITOR)
    venv.pip("install", "--force-reinstall", "--no-deps", path)
    advice = venv.report()
    expect(advice, "self-test passed", "is installed here too")
    venv.follow(advice)
    print(f"the clash with {MONITOR} is explained, and the advice mends it")


def wheel() -> None:
    """Install the wheel. Check its CLBlast, a machine with no loader, and the clash of names."""
    _, path = build_once()
    clblast = _check_contents(path)
    with installed(path) as venv:
        venv.smoke(**venv.no_loader())
        expect(venv.report(**venv.no_loader()), "There is no OpenCL loader")
        _check_clblast(venv, clblast)
        _check_monitor(venv, path)


def sdist() -> None:
    """Install from the sdist."""
    with installed(build_once()[0]):
        pass


def git() -> None:
    """Install from the repository's git URL."""
    with installed(f"git+{sources.ROOT.as_uri()}"):
        pass


if __name__ == "__main__":
    main(wheel, sdist, git)
