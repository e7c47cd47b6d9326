"""Builds the extension. Everything else about the package is in pyproject.toml."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import PlatformError

sys.path.insert(0, str(Path(__file__).parent))
from tools import sources

WINDOWS = sys.platform == "win32"

# Python's own flags ask for debug information, which slows the build of the SIMD loops.
DEBUG_FLAGS = [] if "-g" in os.environ.get("CFLAGS", "") else ["-g0"]


class BuildCore(build_ext):
    """Compiles each unit with its own flags, which Extension alone cannot express."""

    def finalize_options(self) -> None:
        """Choose MinGW on Windows, since MSVC has no GNU vector types."""
        super().finalize_options()
        if WINDOWS:
            self.compiler = "mingw32"
            self._require(os.environ.get("CC", "gcc").split()[0])

    def _require(self, compiler: str) -> None:
        if not shutil.which(compiler):
            raise PlatformError(
                f"building gpustat takes gcc or clang (on Windows, MinGW-w64's), and {compiler} "
                "was not found. Put one on PATH, or name it in CC."
            )

    def get_libraries(self, ext: Extension) -> list[str]:
        """Name the stable ABI's DLL on Windows, where setuptools would name one version's."""
        return ["python3"] if WINDOWS else ["m", "dl"] if sys.platform == "linux" else []

    def _bundle_clblast(self, package: Path) -> list[str]:
        """Copy CLBlast into the package, if asked to, and return the flags that give its path."""
        if not (library := os.environ.get("GPUSTAT_BUNDLE_CLBLAST")):
            return []
        licences = os.environ["GPUSTAT_BUNDLE_LICENCES"].split(os.pathsep)
        target = Path("_clblast", Path(library).resolve(strict=True).name)  # with its version
        (package / target.parent).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(library, package / target)
        text = b"\n".join(Path(licence).read_bytes() for licence in licences)
        (package / target.parent / "LICENSE").write_bytes(text)
        return [f'-DGS_BUNDLED_CLBLAST="{target.as_posix()}"']

    def build_extension(self, ext: Extension) -> None:
        """Compile in parallel, then let setuptools link."""
        self._require(self.compiler.compiler_so[0])
        clblast_defines = self._bundle_clblast(Path(self.get_ext_fullpath(ext.name)).parent)
        # These folders differ from build to build. Only the binding is given them, so that ccache
        # recognises the commands that compile the core.
        headers = [*self.compiler.include_dirs, numpy.get_include()]
        if not any(Path(folder, "Python.h").exists() for folder in headers):
            raise PlatformError(
                "building gpustat takes Python's headers, and Python.h was not found. Install "
                "python3-dev (Debian, Ubuntu) or python3-devel (Fedora)."
            )
        self.compiler.set_include_dirs([])

        def compile_unit(unit: sources.Unit) -> str:
            defines = clblast_defines if unit.source.endswith("/clblast.c") else []
            [object_file] = self.compiler.compile(
                [unit.source],
                output_dir=str(Path(self.build_temp, unit.variant)),
                include_dirs=headers if sources.LIMITED_API in unit.flags else [],
                extra_postargs=[*sources.FLAGS, *unit.flags, *defines, *DEBUG_FLAGS],
            )
            return str(object_file)

        core = sources.core_units(compiler=self.compiler.compiler_so)
        kernels = sources.embed_kernels(Path(self.build_temp))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            units = [*core, *sources.binding_units(), kernels]
            ext.extra_objects = list(pool.map(compile_unit, units))
        # Only the system's libraries are linked, so a wheel needs no run-time search path.
        linker = self.compiler.linker_so
        self.compiler.linker_so = [word for word in linker if not word.startswith("-Wl,-rpath,")]
        self.force = True
        super().build_extension(ext)


setup(
    ext_modules=[
        Extension(
            "gpustat._core",
            sources=[],
            # A user's Windows does not have MinGW's run-time DLLs.
            extra_link_args=["-static" if WINDOWS else "-pthread"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
