"""Work on broadcast and overlapping views, which can exceed memory and so runs in slices."""

import sys

import numpy as np
import pytest

import gpustat as gs
from gpustat import _core
from tests.support.common import run_python


def launch_reads(device):
    """The most elements that one kernel launch may read, as gs_cl_max_reads computes it."""
    return device.compute_units << (28 if device.kind == "gpu" else 23)


def windows(values, width, device):
    a = gs.asarray(values, device=device)
    return _core.view(a, (len(values) - width + 1, width), (a.itemsize,) * 2)


def window_sums(values, width):
    totals = np.cumsum(np.append(0, values), dtype=np.int64)
    return totals[width:] - totals[:-width]


@pytest.mark.parametrize("lines", [3, 100_000], ids=["many parts", "one part"])
def test_a_reduction_joins_its_slices(opencl_device, lines):
    length = min(5 * launch_reads(opencl_device) // 2 // lines + 7, 2**25)
    copies = -(-5 * launch_reads(opencl_device) // (2 * lines * length))
    values = np.random.default_rng(0).integers(-3, 4, length + lines * copies - 1).astype("f4")
    sums = windows(values, length, opencl_device).sum(axis=1)
    np.testing.assert_array_equal(sums.numpy(), window_sums(values, length))
    exact = values[:length].astype("f8")
    exact[[length // 2, -1]] = 9
    a = gs.broadcast_to(gs.asarray(exact, "single", device=opencl_device), (len(sums), length))
    np.testing.assert_array_equal(a.argmax(axis=1).numpy(), length // 2)
    # A result is rounded to float32 once, and each of its terms once or twice.
    np.testing.assert_allclose(a.var(axis=1).numpy(), exact.var(), rtol=2**-22)


def test_a_product_joins_its_slices(opencl_device):
    n = int(np.sqrt(2.5 * launch_reads(opencl_device))) | 1
    values = np.random.default_rng(0).integers(-3, 4, 2 * n - 1).astype("f4")
    a, sums = windows(values, n, opencl_device), window_sums(values, n)
    ones = gs.ones(n, "single", device=opencl_device)
    np.testing.assert_array_equal((a @ ones).numpy(), sums)
    np.testing.assert_array_equal((ones @ a).numpy(), sums)
    scales = np.arange(1, 4, dtype="f4")[:, None, None]
    stacked = a @ (ones[:, None] * gs.asarray(scales, device=opencl_device))
    np.testing.assert_array_equal(stacked.numpy(), scales * sums[:, None])


@pytest.mark.skipif(sys.platform == "win32", reason="there is no setitimer")
def test_ctrl_c_stops_the_work_and_frees_the_device(opencl_device):
    script = f"""
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        one = gs.ones((), "single", device="{opencl_device.spec}")
        vast = gs.broadcast_to(one, (2**18, {min(launch_reads(opencl_device), 2**30)}))
        for work in (gs.broadcast_to(one, 2**55).std, lambda: vast.sum(1), lambda: vast @ vast[0]):
            signal.setitimer(signal.ITIMER_REAL, 1)
            try:
                work().numpy()
            except KeyboardInterrupt:
                print(float(one + one))
    """
    assert run_python(script).split() == ["2.0"] * 3
