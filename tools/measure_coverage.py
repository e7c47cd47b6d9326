"""Measure which lines the tests run: ``python -m tools.measure_coverage [PYTEST ARGUMENTS]``.

The reports are build/coverage/c/index.html and build/coverage/python/index.html. The C report
counts the C tests, the Python tests and their subprocesses. The Python report counts only pytest's
own processes, and so misses code that runs only in a subprocess or on a Dask worker. Kernels that
run on an OpenCL device are not measured.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools import sources
from tools.compiling import BUILD, CHECKED_SETS, Build, run

# With -pthread, gcc would make the counters atomic, which slows the inner loops many times over.
INSTRUMENTED = Build("coverage", ["-O1", "-fPIC", "--coverage", "-fprofile-update=single"])
REPORTS = sources.ROOT / "build/coverage"


def _instrumented_checkout(core: Sequence[str]) -> Path:
    """Copy the checkout, and give the copy an extension that counts the lines that it runs.

    The tests' subprocesses import the package that lies beside the tests, so both are copied.
    """
    checkout = (BUILD / INSTRUMENTED.name / "checkout").resolve()
    shutil.rmtree(checkout, ignore_errors=True)
    generated = shutil.ignore_patterns(
        *(".git", ".venv", ".hypothesis", ".*_cache", "__pycache__"),
        *("build", "dist", "*.so", "*.egg-info"),
    )
    shutil.copytree(sources.ROOT, checkout, ignore=generated)
    binding = INSTRUMENTED.compile(sources.binding_units())
    INSTRUMENTED.link("checkout/gpustat/_core.abi3.so", [*core, *binding], "-shared")
    return checkout


def _report_c() -> None:
    (REPORTS / "c").mkdir(parents=True)
    options = [
        *("--filter=csrc/", "--filter=kernels/", f"-j{os.cpu_count()}"),
        # Each *_simd.c is compiled several times, and macros define functions on several lines.
        "--merge-mode-functions=merge-use-line-min",
        # Inner loops run billions of times, and threads update the counters without a lock.
        "--gcov-suspicious-hits-threshold=0",
        "--gcov-ignore-parse-errors=negative_hits.warn_once_per_file",
        *("--print-summary", f"--html-details={REPORTS / 'c/index.html'}"),
    ]
    print("Coverage of the C code:")
    run([sys.executable, "-m", "gcovr", *options, str(BUILD / INSTRUMENTED.name)])


def main(pytest_arguments: Sequence[str]) -> int:
    """Run the tests, write both reports, and return pytest's exit status."""
    os.chdir(sources.ROOT)
    shutil.rmtree(REPORTS, ignore_errors=True)
    for old_counts in (BUILD / INSTRUMENTED.name).rglob("*.gcda"):
        old_counts.unlink()
    core = INSTRUMENTED.compile_core(sources.core_units(CHECKED_SETS))
    run([INSTRUMENTED.link_tests(core)])
    reports = ["--cov", "--cov-report=term:skip-covered", f"--cov-report=html:{REPORTS / 'python'}"]
    status = subprocess.call(
        [sys.executable, "-m", "pytest", *reports, *pytest_arguments],
        cwd=_instrumented_checkout(core),
        # Threads that share a counter are far slower. Tests of threads set their own number.
        env=os.environ | {"GPUSTAT_NUM_THREADS": "1"},
    )
    _report_c()
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
