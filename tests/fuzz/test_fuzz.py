"""No Python input crashes the interpreter.

Each example mutates one or two arguments of a valid call, and a worker process makes it. For a
longer search, set GPUSTAT_FUZZ_EFFORT to a multiple of the usual number of examples, and
GPUSTAT_FUZZ_SEED to another seed. GPUSTAT_FUZZ_DEVICE names a device other than the CPU.
"""

import os
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import gpustat as gs
from tests.fuzz import core_calls, mutations, public_calls, worker
from tests.fuzz.calls import fresh_copy, walk_arguments
from tests.support.common import IS_QUICK, environment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the worker's limits are Linux's")

EFFORT = float(os.environ.get("GPUSTAT_FUZZ_EFFORT", 0.5 if IS_QUICK else 1))
SEED = int(os.environ.get("GPUSTAT_FUZZ_SEED", "0"))
CHOICES = range(mutations.CHOICES)
ENTRY_POINTS = [*core_calls.entry_points(), *public_calls.entry_points(), *public_calls.PICKLES]
ALWAYS_REFUSES = {"Array.__delitem__": "ValueError", "gpustat.GLMM.fit_path": "ValueError"}
ALWAYS_REFUSES |= {f"gpustat.{name}.anova": "ValueError" for name in ("Posterior", "GLMMPosterior")}


class Worker:
    def __init__(self, folder):
        self.folder, self.log, self.process = folder, folder / "log", None

    def start(self):
        # The package may be a copy with sanitizers.
        path = [Path(gs.__file__).resolve().parent.parent, Path(__file__).parents[2]]
        asan = f"{os.environ.get('ASAN_OPTIONS', '')}:max_allocation_size_mb=256"
        variables = environment(
            PYTHONPATH=os.pathsep.join(map(str, path)),
            ASAN_OPTIONS=asan,
            GPUSTAT_DEVICE=os.environ.get("GPUSTAT_FUZZ_DEVICE", "cpu"),
            GPUSTAT_TEST_MEMORY=worker.MAX_BYTES // 4,
            GPUSTAT_NUM_THREADS=2,
            OPENBLAS_NUM_THREADS=1,
        )
        with self.log.open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            command = [sys.executable, "-m", "tests.fuzz.worker"]
            self.process = subprocess.Popen(
                command, env=variables, cwd=self.folder, text=True, **pipes
            )
        loaded = self.process.stdout.readline().strip()
        assert loaded == str(Path(gs._core.__file__).resolve()), self.log.read_text()

    def attempt(self, *request):
        try:
            if not self.process:
                self.start()
            print(ascii(request), file=self.process.stdin, flush=True)
            outcome = self.process.stdout.readline().strip()
        except BaseException:  # a time limit, after which the replies would be out of step
            self.stop()
            raise
        if not outcome:
            status = self.stop()
            pytest.fail(f"the worker ended with status {status}:\n{self.log.read_text()[-8000:]}")
        return outcome

    def stop(self):
        process, self.process = self.process, None
        if process:
            with process:
                process.kill()
            return process.returncode
        return None


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    process = Worker(tmp_path_factory.mktemp("fuzz"))
    yield process
    process.stop()


@pytest.fixture(scope="module")
def valid_calls():
    with gs.use_device("cpu"):
        return worker.valid_calls()


def test_no_entry_point_is_left_out(valid_calls):
    assert sorted(valid_calls) == sorted(ENTRY_POINTS)
    kinds = {"make_glm", "add", "Array.__radd__", "Array.shape", "Sampler.run", "gpustat.GLM.fit"}
    assert kinds < set(ENTRY_POINTS)


@st.composite
def attempts(draw, options):
    """Draw a variant, and changes to it. Most keep the type, and so get furthest into the code."""
    variant = draw(st.integers(0, len(options) - 1))
    changes = []
    for _ in range(draw(st.integers(1, 2))):
        path, suited = draw(st.sampled_from(options[variant]))
        names = suited if draw(st.integers(0, 2)) < 2 else list(mutations.ANY_TYPE)
        choice = draw(st.sampled_from(CHOICES))
        changes.append((path, draw(st.sampled_from(names)), choice))
    return variant, changes


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_hostile_arguments_end_in_a_result_or_an_exception(valid_calls, runner, name):
    for variant in range(len(valid_calls[name])):
        assert runner.attempt(name, variant, []).startswith(ALWAYS_REFUSES.get(name, "returned"))
    options = [
        [(path, mutations.suited_to(part)) for path, part in walk_arguments(valid.arguments)]
        for valid in valid_calls[name]
    ]
    if not all(options):
        return  # it takes no arguments

    @seed(SEED << 32 | zlib.crc32(name.encode()))
    @settings(max_examples=round(EFFORT * (4 + min(2 * sum(map(len, options)), 400))))
    @given(attempts(options))
    def survives(attempt):
        assert runner.attempt(name, *attempt) in ("returned", "refused", "interrupted")

    survives()


def test_every_mutation_can_be_made(valid_calls):
    """The worker skips a mutation that raises, so a broken one would go unnoticed."""
    samples = {}
    for name in ("make_glm", "join_glm", "gpustat.concatenate", "gpustat.GLM.fit", "scan"):
        for _, part in walk_arguments(valid_calls[name][0].arguments):
            samples |= dict.fromkeys(mutations.suited_to(part), part)
    for name in mutations.MUTATIONS:
        value = 1 if name in mutations.ANY_TYPE else samples[name]
        with gs.use_device("cpu"):
            applied = [
                worker.mutate(fresh_copy({0: value}), (0,), name, choice) for choice in CHOICES
            ]
        assert sum(applied) >= len(applied) / 2, name
