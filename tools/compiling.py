"""Building the C code and its tests without setuptools, for the checks."""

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
TESTS = [Unit(source) for source in sources.files("tests/c/main.c", "tests/c/test_*.c")]


def run(command: Sequence[str], **variables: str) -> None:
    """Run a command with more environment variables, and end the check if it fails."""
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    print(done.stdout, end="", flush=True)
    if done.returncode:
        raise SystemExit(f"{done.stderr}failed: {' '.join(command[:8])} ...")


def run_all(commands: Iterable[Sequence[str]]) -> None:
    """Run commands, one on each processor."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, commands))


@functools.cache
def _fingerprint() -> str:
    """Sum up all that an object file may depend on, but for its command."""
    paths = sources.files("csrc/**/*.*", "kernels/**/*.*", "tests/c/*.*", "tools/sources.py")
    digest = hashlib.sha256(b"".join((sources.ROOT / path).read_bytes() for path in paths))
    return f"{digest.hexdigest()} {sys.version} {numpy.__version__}"


@dataclass(frozen=True)
class Build:
    """One way to compile, with a folder of its own."""

    name: str
    flags: Sequence[str] = ()
    compiler: str = CC
    libraries: Sequence[str] = ("-pthread", "-lm", "-ldl")

    def compile(self, units: Sequence[Unit]) -> list[str]:
        """Give the units' object files, which another check may have made from the same code."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(self._compile_unit, units))

    def _compile_unit(self, unit: Unit) -> str:
        path = BUILD / self.name / unit.variant / f"{unit.source}.o"
        flags = [*FLAGS, *unit.flags, *self.flags]
        command = [self.compiler, "-c", unit.source, "-o", str(path), *flags]
        stamp, origin = path.with_suffix(".origin"), f"{_fingerprint()} {command}"
        if not (path.exists() and stamp.exists() and stamp.read_text() == origin):
            path.parent.mkdir(parents=True, exist_ok=True)
            stamp.unlink(missing_ok=True)
            run(command)
            stamp.write_text(origin)
        return str(path)

    def core(self, units: Sequence[Unit]) -> list[str]:
        """Compile units of the core, and the kernels' text."""
        return self.compile([*units, sources.embed_kernels(BUILD / self.name)])

    def link(self, target: str, objects: Sequence[str], *flags: str) -> str:
        """Give the path of a program, or with ``-shared`` of a library."""
        path = str(BUILD / self.name / target)
        run([self.compiler, "-o", path, *self.flags, *flags, *objects, *self.libraries])
        return path

    def tests(self, core: Sequence[str], target: str = "core_tests") -> str:
        """Give the path of the program that runs the C tests."""
        return self.link(target, [*core, *self.compile(TESTS)])


def main(*checks: Callable[[], None]) -> None:
    """Run the checks that the command line names, or all."""
    known = {check.__name__: check for check in checks}
    os.chdir(sources.ROOT)
    for name in sys.argv[1:] or known:
        if name not in known:
            raise SystemExit(f"there is no check {name!r}; choose from {', '.join(known)}")
        known[name]()
        print(f"{name}: clean", file=sys.stderr)
