"""Checks on the C code and the kernels: ``python -m tools.check_c lint|sanitize|kernels``."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tools import sources
from tools.compiling import BUILD, CC, FLAGS, Build, main, run, run_all
from tools.sources import Unit

SANITIZED = Build(
    "sanitized",
    [
        *("-O1", "-g1", "-fPIC", "-fno-omit-frame-pointer", "-fno-sanitize-recover=all"),
        "-fsanitize=address,undefined,float-cast-overflow",
    ],
)
CHECKED_SETS = 2  # AVX-512 compiles the same lines as AVX2


def lint() -> None:
    """Run clang-format, the compiler's warnings, the check of the OpenCL table, and clang-tidy."""
    patterns = ["csrc/**/*.[ch]", "kernels/**/*.h", "kernels/**/*.cl", "tests/c/*.[ch]"]
    run(["clang-format", "--dry-run", "--Werror", *sources.files(*patterns)])
    tests = map(Unit, sources.files("tests/c/*.c"))
    units = [*sources.core_units(CHECKED_SETS), *sources.binding_units(), *tests]
    # The warnings that need the optimiser stop the other two checks' builds.
    run_all([CC, "-fsyntax-only", unit.source, *FLAGS, *unit.flags] for unit in units)
    tidied = {(unit.source, unit.variant.rpartition("_")[2]): unit for unit in units}  # widest set
    run_all(
        ["clang-tidy", "--quiet", unit.source, "--", *FLAGS, *unit.flags]
        for unit in tidied.values()
    )


def _sanitize_from_python(core: Sequence[str]) -> None:
    """Run the CPU's Python tests on a copy of the package that has a sanitized extension."""
    site = (BUILD / "sanitized/site").resolve()
    shutil.copytree("gpustat", site / "gpustat", dirs_exist_ok=True)
    binding = SANITIZED.compile(sources.binding_units())
    SANITIZED.link("site/gpustat/_core.abi3.so", [*core, *binding], "-shared")
    runtime = subprocess.check_output([CC, "-print-file-name=libasan.so"], text=True).strip()
    arrays = [f"array_{name}" for name in ("elementwise", "folds", "interop", "shapes")]
    models = ["failures", "families", "fit", "inference", "inputs", "passes", "predictions"]
    names = [
        "arrays",
        "binding",
        *arrays,
        *(f"car_{name}" for name in ("density", "inputs", "sampling")),
        "checkpoints",
        "diagnostics",
        *(f"glm_{name}" for name in models),
        "glm_blocks",
        "glm_reference",
        *(f"linalg_{name}" for name in ("factors", "inputs", "products")),
        "sampling",
    ]
    tests = sources.files(*(f"tests/test_{name}.py" for name in names))
    # Half reaches the loops of float32, and int32 those of the other integers.
    left_out = "many or thousand or ctrl_c or (every_ and (float32 or int64 or bool))"
    left_out += " or no_alarm or wherever or from_afar or any_size or confidence or posteriors_m"
    left_out += " or simulation_based or 500_gaps or with_the_draws or thread_count or memmap"
    left_out += " or killed or diagonal_metric or large_model or keeps_its_skew"
    pytest = [sys.executable, "-P", "-m", "pytest", "-o", f"pythonpath={site} ."]
    for chosen in (["-k", f"not ({left_out})", *tests], ["tests/fuzz/test_fuzz.py"]):
        run(
            [*pytest, "-q", "-s", "--device=cpu", *chosen],
            LD_PRELOAD=runtime,
            ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",  # Python leaks at exit
            PYTHONMALLOC="malloc",
        )


def sanitize() -> None:
    """Run the C tests, then the Python ones, under AddressSanitizer and UBSan."""
    core = SANITIZED.core(sources.core_units(CHECKED_SETS))
    program = SANITIZED.tests(core)
    run([program], GPUSTAT_NUM_THREADS="3")
    run([program], GPUSTAT_NUM_THREADS="1", GPUSTAT_SIMD="baseline")
    # The host side of the OpenCL back end. Drivers never free their own state.
    run(
        [program, "--opencl", "arrays", "linalg", "families", "blocks", "car"],
        ASAN_OPTIONS="detect_leaks=0:use_sigaltstack=0",
    )
    _sanitize_from_python(core)


def kernels() -> None:
    """Run every portable kernel in oclgrind, which finds races and overruns."""
    plain = Build("plain", ["-O1"])
    program = plain.tests(plain.core(sources.core_units(1)))
    # Inlining leaves hints about aliasing in some kernels, which oclgrind cannot run.
    uninlined = {"OCLGRIND_BUILD_OPTIONS": "-fno-inline -Dalways_inline="}
    runs = {
        "arrays": uninlined,
        "linalg": uninlined,
        "car": uninlined,
        "logistic-families": {},
        "logistic": {"GPUSTAT_TEST_NO_FLOAT64": "1"},
    }

    def simulate(name: str, switches: dict[str, str]) -> None:
        log = BUILD / f"oclgrind-{name}.log"
        log.unlink(missing_ok=True)
        vendors = os.environ.get("OCLGRIND_ICD", "/usr/lib/oclgrind/liboclgrind-rt-icd.so")
        variables = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_CHECK_API": "1", **switches}
        command = [program, "--opencl", *name.split("-")]
        run(command, OCL_ICD_VENDORS=vendors, OCLGRIND_LOG=str(log), **variables)
        # oclgrind exits with 0 whatever it finds. Having no log would mean that it never ran.
        if findings := log.read_text():
            raise SystemExit(findings[:4000])

    with ThreadPoolExecutor() as pool:
        list(pool.map(simulate, runs, runs.values()))


if __name__ == "__main__":
    main(lint, sanitize, kernels)
