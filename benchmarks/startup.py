"""The costs of a new process: the time from import to draws, and the peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import gpustat as gs
from benchmarks import car_problem, measure, problem

# The clock starts before NumPy is imported.
COLD = f"""
import sys, time
start = time.perf_counter()
import gpustat as gs, numpy as np
model = gs.GLM(np.load(sys.argv[2]), np.load(sys.argv[3]), "binomial", device=sys.argv[1])
model.sample({problem.DRAWS}, chains={problem.CHAINS}, prior=gs.priors.Normal(0, 1), seed=1)
print(time.perf_counter() - start)
"""

# getrusage would not do: its peak is inherited from the parent.
RESIDENT = """
import re, sys
import gpustat as gs, numpy as np
def resident(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
"""

# A small model goes first, so that the driver's fixed costs are not counted.
MEMORY = f"""{RESIDENT}
rng = np.random.default_rng(0)
X, y = rng.standard_normal((1_000_000, 100)), rng.random(1_000_000) < 0.5
gs.GLM(X[:1000], y[:1000], "binomial", device=sys.argv[1]).fit()
before = resident("VmRSS")
model = gs.GLM(X, y, "binomial", device=sys.argv[1])
model.fit()
print((resident("VmHWM") - before) / X.nbytes, model.device.memory_stats()["peak"] / X.nbytes)
"""

CAR_MEMORY = f"""{RESIDENT}
def sample(y, draws):
    walks = [gs.car.rw1(n) for n in y.shape]
    gs.CAR(y, walks, prior=gs.priors.Gamma(0.1, 0.1), device=sys.argv[1]).sample(draws, seed=1)
y = np.load(sys.argv[2])
sample(y[:20, :20], 100)
before = resident("VmRSS")
sample(y, int(sys.argv[3]))
print(resident("VmHWM") - before, gs.device(sys.argv[1]).memory_stats()["peak"])
"""


def _run(script: str, *arguments: object, **variables: str) -> list[float]:
    process = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    if process.returncode:
        raise SystemExit(process.stderr)
    return [float(word) for word in process.stdout.split()]


def run_cold(device: gs.Device) -> None:
    """Time three new processes, with the drivers' caches of built kernels turned off."""
    print("a new process with no driver cache, from import to draws")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "X.npy"), Path(folder, "y.npy")]
        for path, values in zip(paths, problem.make_data(), strict=True):
            np.save(path, values)
        uncached = {"CUDA_CACHE_DISABLE": "1", "POCL_KERNEL_CACHE": "0"}
        times = [_run(COLD, device.spec, *paths, **uncached)[0] for _ in range(3)]
    listing = ", ".join(map(measure.duration, times))
    measure.row("gpustat", measure.duration(statistics.median(times)), f"the median of {listing}")


def run_memory(device: gs.Device) -> None:
    """Measure the peak memory of making and fitting a model, beyond the caller's own X."""
    print("peak memory of GLM and fit, 1,000,000 x 100, as a multiple of X")
    if sys.platform != "linux":
        measure.row("gpustat", "needs Linux")
        return
    host, on_device = _run(MEMORY, device.spec)
    measure.row("growth of the process's resident memory", f"{host:.3f}")
    measure.row("buffers on the device", f"{on_device:.3f}")


def run_car_memory(device: gs.Device) -> None:
    """Measure the peak memory of a CAR model and its draws, as either grows."""
    print("peak memory of CAR and sample: buffers on the device, and growth of the process")
    if sys.platform != "linux":
        measure.row("gpustat", "needs Linux")
        return
    side = 1024 if device.kind == "gpu" else 128
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "y.npy")
        for n, draws in [(side, 4000), (side, 400_000), (2 * side, 4000), (4 * side, 4000)]:
            np.save(path, car_problem.lattice((n, n))[0])
            host, on_device = (size / 2**20 for size in _run(CAR_MEMORY, device.spec, path, draws))
            measure.row(f"{n} x {n}, {draws:,} draws", f"{on_device:,.0f} MiB", f"{host:,.0f} MiB")
