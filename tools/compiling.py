"""Compiles the C core and its tests without setuptools, for the checks in this folder."""

import functools
import hashlib
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy

from tools import sources
from tools.sources import Unit

BUILD = Path("build/checks")
CC = os.environ.get("CC", "cc")
FLAGS = [
    *sources.FLAGS,
    *("-Wall", "-Wextra", "-Werror", "-Wshadow", "-Wvla"),
    *("-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include()),
]
CHECKED_SETS = 2  # the baseline and AVX2: AVX-512 compiles the same lines as AVX2
TESTS = [Unit(source) for source in sources.files("tests/c/main.c", "tests/c/test_*.c")]


def run(command: Sequence[str], **variables: str) -> None:
    """Run a command with extra environment variables, and end the check if it fails."""
    process = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    print(process.stdout, end="", flush=True)
    if process.returncode:
        raise SystemExit(f"{process.stderr}failed: {' '.join(command[:8])} ...")


def run_all(commands: Iterable[Sequence[str]]) -> None:
    """Run commands, one on each processor. If some fail, end the check after all have run."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [pool.submit(run, command) for command in commands]
    if errors := [str(error) for future in runs if (error := future.exception())]:
        raise SystemExit("\n".join(errors))


def asan_runtime() -> str:
    """Return the libraries that Python must preload to import a sanitized extension.

    ASan must find the C++ runtime when it starts, or it aborts once a library throws an exception.
    """
    asan = subprocess.check_output([CC, "-print-file-name=libasan.so"], text=True).strip()
    return f"{asan} libstdc++.so.6"


@functools.cache
def _fingerprint() -> str:
    """Hash everything that an object file may depend on, apart from the compiler's command."""
    paths = sources.files("csrc/**/*.*", "kernels/**/*.*", "tests/c/*.*", "tools/sources.py")
    digest = hashlib.sha256(b"".join((sources.ROOT / path).read_bytes() for path in paths))
    return f"{digest.hexdigest()} {sys.version} {numpy.__version__}"


@dataclass(frozen=True)
class Build:
    """A compiler and its flags. Each build has its own folder under BUILD."""

    name: str
    flags: Sequence[str] = ()
    compiler: str = CC
    libraries: Sequence[str] = ("-pthread", "-lm", "-ldl")

    def compile(self, units: Sequence[Unit]) -> list[str]:
        """Compile the units that are out of date, and return every unit's object file."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(self._compile_unit, units))

    def _compile_unit(self, unit: Unit) -> str:
        path = BUILD / self.name / unit.variant / f"{unit.source}.o"
        flags = [*FLAGS, *unit.flags, *self.flags]
        command = [self.compiler, "-c", unit.source, "-o", str(path), *flags]
        stamp, recipe = path.with_suffix(".recipe"), f"{_fingerprint()} {command}"
        if not (path.exists() and stamp.exists() and stamp.read_text() == recipe):
            path.parent.mkdir(parents=True, exist_ok=True)
            stamp.unlink(missing_ok=True)
            run(command)
            stamp.write_text(recipe)
        return str(path)

    def compile_core(self, units: Sequence[Unit]) -> list[str]:
        """Compile units of the core, and the file that embeds the kernels' source."""
        return self.compile([*units, sources.embed_kernels(BUILD / self.name)])

    def link(self, target: str, objects: Sequence[str], *flags: str) -> str:
        """Link a program, or a library with ``-shared``, and return its path."""
        path = str(BUILD / self.name / target)
        run([self.compiler, "-o", path, *self.flags, *flags, *objects, *self.libraries])
        return path

    def link_tests(self, core: Sequence[str], target: str = "core_tests") -> str:
        """Link the program that runs the C tests, and return its path."""
        return self.link(target, [*core, *self.compile(TESTS)])


def main(*checks: Callable[[], None]) -> None:
    """Run the checks that the command line names, or all of them if it names none."""
    by_name = {check.__name__: check for check in checks}
    os.chdir(sources.ROOT)
    for name in sys.argv[1:] or by_name:
        if name not in by_name:
            raise SystemExit(f"there is no check {name!r}; choose from {', '.join(by_name)}")
        by_name[name]()
        print(f"{name}: clean", file=sys.stderr)
