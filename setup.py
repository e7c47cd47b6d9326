"""Builds the extension. Everything else about the package is in pyproject.toml."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent))
from tools import sources

# Python's own flags ask for debug information, which slows the build of the SIMD loops.
DEBUG_FLAGS = [] if "-g" in os.environ.get("CFLAGS", "") else ["-g0"]


class BuildCore(build_ext):
    """Compiles each unit with its own flags, which Extension alone cannot express."""

    def build_extension(self, ext: Extension) -> None:
        """Compile in parallel, then let setuptools link."""

        def compile_unit(unit: sources.Unit) -> str:
            [built] = self.compiler.compile(
                [unit.source],
                output_dir=str(Path(self.build_temp, unit.variant)),
                include_dirs=[numpy.get_include()],
                extra_postargs=[*sources.FLAGS, *unit.flags, *DEBUG_FLAGS],
            )
            return str(built)

        kernels = sources.embed_kernels(Path(self.build_temp))
        with ThreadPoolExecutor() as pool:
            units = [*sources.core_units(), *sources.binding_units(), kernels]
            ext.extra_objects = list(pool.map(compile_unit, units))
        self.force = True
        super().build_extension(ext)


setup(
    ext_modules=[
        Extension(
            "gpustat._core",
            sources=[],
            libraries=["m", "dl"] if sys.platform == "linux" else [],
            extra_link_args=["-pthread"],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
