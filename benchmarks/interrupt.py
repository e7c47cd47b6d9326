"""How long Ctrl-C takes to stop the sampler."""

import signal
import threading
import time

import gpustat as gs
from benchmarks import measure, problem

# The delays fall in the search for the mode, in the warm-up and among the draws.
DELAYS = [0.02, 0.13, 0.47, 1.09, 2.31]


def _wait_after_signal(model: gs.GLM, delay: float) -> float:
    timer = threading.Timer(delay, signal.raise_signal, [signal.SIGINT])
    due = time.perf_counter() + delay
    try:
        timer.start()
        model.sample(60_000, progress=False)
    except KeyboardInterrupt:
        return time.perf_counter() - due
    raise SystemExit("the sampler finished before it could be interrupted")


def run(device: gs.Device) -> None:
    """Interrupt a narrow model and a wide one, whose kernels are already built."""
    print(f"the longest of {len(DELAYS)} waits from SIGINT to KeyboardInterrupt, in sample")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for rows, columns in [(problem.ROWS, problem.COLUMNS), (20_000, 2000)]:
        model = gs.GLM(*problem.make_data(rows, columns), "binomial", device=device)
        params = problem.true_params(columns)
        model.hessian(params)
        for batch in (params, [params] * problem.CHAINS):
            model.value_and_grad(batch)
        longest = max(_wait_after_signal(model, delay) for delay in DELAYS)
        measure.row(f"{rows:,} x {columns:,}", measure.duration(longest))
