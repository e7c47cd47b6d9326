"""`GLMM.sample` keeps to its budget of memory, and stops at Ctrl-C."""

import gc
import signal
import sys

import numpy as np
import pytest

import gpustat as gs
from tests.support.checkpoints import contents
from tests.support.common import run_python

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")


@pytest.mark.no_asan
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_host_memory_is_independent_of_the_draws_past_the_budget(tmp_path):
    """The long run's effects would take 153 MiB. It also writes a checkpoint, and resumes it."""
    budget = 4 << 20
    script = f"""
        import pathlib, warnings
        warnings.simplefilter("ignore")
        rng, g = np.random.default_rng(0), np.arange(20_000) // 2
        data = {{"g": g, "y": rng.normal(size=10_000)[g] + rng.normal(size=20_000)}}
        model = gs.GLMM("y ~ (1 | g)", data, device="cpu")
        options = {{"tune": 20, "chains": 2, "seed": 1, "progress": False}}
        for draws in (50, 50, 1000, 1000):
            path = {str(tmp_path)!r} + f"/{{draws}}"
            posterior = model.sample(draws, effect_memory={budget}, checkpoint=path, **options)
            posterior.summary(), posterior.random_effects, posterior.random_effects_sd
            status = pathlib.Path("/proc/self/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) << 10
            print(peak, posterior.random_effect_draws("g").nbytes)
            del posterior
    """
    # With a fixed threshold, glibc returns each freed array to the system.
    output = run_python(script, MALLOC_MMAP_THRESHOLD_="65536", NUMPY_MADVISE_HUGEPAGE="0")
    peaks, kept = np.array(output.split(), int).reshape(4, 2).T
    assert ((budget / 2 < kept) & (kept <= budget)).all()
    assert peaks[3] - peaks[1] < 2 * budget
    assert (tmp_path / "1000").stat().st_size < 1.2 * (tmp_path / "50").stat().st_size


def interrupted(work, seconds):
    """Press Ctrl-C after so much of the process's time. Give the function that it ended."""
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        with pytest.raises(KeyboardInterrupt) as caught:
            work()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    return caught.traceback[-1].name


def slopes(device, rows):
    rng = np.random.default_rng(0)
    g, h, x, w = np.arange(rows) // 12, rng.integers(6, size=rows), *rng.normal(size=(2, rows))
    data = {"y": rng.normal(x + np.sin(g) + np.cos(g) * w + h), "x": x, "w": w, "g": g, "h": h}
    return gs.GLMM("y ~ x + (w | g) + (1 | h)", data, device=device)


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_ctrl_c_stops_a_run_and_frees_the_device(device):
    model, short = slopes(device, 120), {"draws": 5, "tune": 5, "seed": 1, "progress": False}
    before = contents(model.sample(**short))
    in_use = device.memory_stats()["in_use"]
    interrupted(lambda: model.sample(10**6, effect_memory=0, progress=False), 0.3)
    gc.collect()
    assert device.memory_stats()["in_use"] <= in_use
    np.testing.assert_equal(contents(model.sample(**short)), before)


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_ctrl_c_stops_the_search_for_a_start():
    model = slopes("cpu", 200_000)
    slopes("cpu", 120).sample(1, tune=0, progress=False)  # so that the time is not spent on imports
    assert interrupted(lambda: model.sample(10**4, progress=False), 0.1) == "start"
