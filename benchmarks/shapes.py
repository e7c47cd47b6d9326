"""The speed of a gradient by width and precision, as a fraction of the memory's bandwidth."""

import numpy as np

import gpustat as gs
from benchmarks import arrays, measure, problem

WIDTHS = [20, 100, 1000, 4000]


def _time_model(
    X: problem.Floats, y: problem.Floats, dtype: str, device: gs.Device, copy_rate: float
) -> None:
    construction, model = measure.timed(
        lambda: gs.GLM(X, y, "binomial", dtype=dtype, device=device)
    )
    params = problem.true_params(X.shape[1])
    batch = np.tile(params, (problem.CHAINS, 1))
    seconds_one = measure.median_seconds(lambda: model.value_and_grad(params), 0.2)
    seconds_batch = measure.median_seconds(lambda: model.value_and_grad(batch), 0.2)
    measure.row(
        f"{X.shape[0]:,} x {X.shape[1]:,}, {dtype}",
        measure.duration(seconds_one),
        f"X at {X.size * model.dtype.itemsize / seconds_one / copy_rate:.0%} of the copy's rate; "
        f"{problem.CHAINS} vectors {measure.duration(seconds_batch)}; making the model "
        f"{measure.duration(construction)}",
    )
    if X.shape[1] <= 100:
        seconds = measure.median_seconds(lambda: model.hessian(params), 0.2)
        measure.row("  its Hessian", measure.duration(seconds))


def run(device: gs.Device) -> None:
    """Time value_and_grad on a hundred million elements of X."""
    print("value_and_grad by shape and precision")
    copy_rate = arrays.copy_rate(device)
    for columns in WIDTHS:
        X, y = problem.make_data(100_000_000 // columns, columns)
        for dtype in ["double", "single", "half"]:
            _time_model(X, y, dtype, device, copy_rate)
