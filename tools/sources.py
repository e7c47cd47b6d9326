"""The source files and compiler flags of the C build, for setup.py and the checks."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIMITED_API = "-DPy_LIMITED_API=0x030B0000"

# Neither floating-point flag changes a value: they let loops with conditionals vectorise.
FLAGS = [
    "-std=gnu11",
    "-O3",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fvisibility=hidden",
    "-pthread",
    "-I.",
    "-Icsrc",
]
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mprefer-vector-width=512"]
COMPUTE_TYPES = {"double": "-DGS_SINGLE=0", "single": "-DGS_SINGLE=1", "integer": "-DGS_INTEGER=1"}

INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """One run of the compiler. Paths are relative to the root, where builds run."""

    source: str
    variant: str = "plain"
    flags: tuple[str, ...] = ()


def files(*patterns: str) -> list[str]:
    """List the files that match any of the patterns, in a fixed order."""
    paths = {path for pattern in patterns for path in ROOT.glob(pattern)}
    return sorted(path.relative_to(ROOT).as_posix() for path in paths)


def binding_units() -> list[Unit]:
    """List the units of the Python binding."""
    return [Unit(source, flags=(LIMITED_API,)) for source in files("csrc/python/*.c")]


def target_satisfies(condition: str, compiler: Sequence[str]) -> bool:
    """Tell whether a preprocessor condition is true for every target of a compiler."""
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.c")
        probe.write_text(f"#if !({condition})\n#error\n#endif\nint probe;\n")
        process = subprocess.run(
            [*compiler, "-fsyntax-only", probe], capture_output=True, check=False
        )
    return process.returncode == 0


def instruction_sets(compiler: Sequence[str]) -> dict[str, list[str]]:
    """Return the flags of each instruction set of the compiler's target, narrowest first."""
    if not target_satisfies("defined __x86_64__", compiler):
        return {"baseline": []}
    # On Windows gcc spills wide registers with aligned moves, to a stack that it cannot align.
    misaligns = target_satisfies("defined _WIN32 && !defined __clang__", compiler)
    moves = ["-Wa,-muse-unaligned-vector-move"] if misaligns else []
    return {"baseline": [], "avx2": [*AVX2, *moves], "avx512": [*AVX512, *moves]}


def core_units(max_sets: int | None = None, compiler: Sequence[str] = ("cc",)) -> list[Unit]:
    """List the units of the core, with each *_simd.c once per instruction set and compute type."""
    sets = list(instruction_sets(compiler).items())[:max_sets]
    other_system = "_posix.c" if target_satisfies("defined _WIN32", compiler) else "_windows.c"
    count_flag = f"-DGS_SIMD_SET_COUNT={len(sets)}"
    units = []
    for source in files("csrc/**/*.c"):
        if source.endswith("_simd.c"):
            for name, flags in sets:
                for compute, define in COMPUTE_TYPES.items():
                    if compute == "integer" and not source.startswith("csrc/array/"):
                        continue
                    variant = f"{name}_{compute}"
                    defines = [f"-DGS_SIMD_VARIANT={variant}", define]
                    units.append(Unit(source, variant, (count_flag, *flags, *defines)))
        elif not source.startswith("csrc/python/") and not source.endswith(other_system):
            units.append(Unit(source, flags=(count_flag,)))
    return units


def _with_includes(path: str, seen: set[str]) -> str:
    if path in seen:
        return ""
    seen.add(path)
    text = (ROOT / path).read_text(encoding="utf-8")
    return INCLUDE.sub(lambda match: _with_includes(match[1], seen), text)


def embed_kernels(folder: Path) -> Unit:
    """Write a C file that holds each kernel's source, with its includes expanded."""
    arrays, entries = [], []
    for path in files("kernels/**/*.cl"):
        name = Path(path).stem
        text = _with_includes(path, set()).encode("ascii")
        arrays.append(f"static const char {name}_text[] = {{{','.join(map(str, text))},0}};")
        entries.append(f'{{"{name}", {name}_text}},')
    table = ["const gs_kernel_source gs_kernel_sources[] = {", *entries, "{0}};", ""]
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / "kernel_sources.c"
    target.write_text("\n".join(['#include "backend/opencl/kernel.h"', *arrays, *table]))
    return Unit(str(target))
