"""``python -m gpustat``: list the devices, test each, and explain any GPU that is missing."""

import argparse
import sys

import numpy as np

import gpustat as gs
from gpustat import _advice, _core

# Of the mean gradient over rows, by how X is stored.
_TOLERANCES = {"double": 1e-12, "single": 1e-5, "half": 2e-3}
_PATHS = {
    "thin": "gpustat's kernel for thin products",
    "tiled": "gpustat's portable kernel",
    "tensor": "gpustat's kernel for tensor cores",
    "clblast": "CLBlast",
}


def _self_test(device: gs.Device, precision: str) -> None:
    """Hold a transfer and a logistic gradient against NumPy."""
    rng = np.random.default_rng(0)
    X, y, params = rng.normal(size=(1000, 3)), rng.random(1000) < 0.5, np.array([0.5, 1, -1, 2])
    if not np.array_equal(gs.asarray(X, precision, device=device).numpy(), X.astype(precision)):
        raise gs.DeviceError("an array came back changed")
    model = gs.GLM(X, y, "binomial", dtype=precision, device=device)
    design = np.column_stack([np.ones(len(X)), X])
    expected = (y - 1 / (1 + np.exp(-design @ params))) @ design
    error = np.abs(model.value_and_grad(params)[1] - expected).max() / len(X)
    if not error <= _TOLERANCES[precision]:
        raise gs.DeviceError(f"a gradient was off by {error:.2g}")


def _report_products(device: gs.Device, precisions: list[str]) -> None:
    """Show the path of a large product in each precision, and of a tall, thin one."""
    if device.spec == "cpu":
        print("  products: SciPy's BLAS")
        return
    for precision in precisions:
        path, fault = _core.product_path(device, precision, 4096, 4096, 4096)
        print(f"  large products in {precision} precision: {_PATHS[path]}")
        if fault:
            print(f"    {fault}")
    path, _ = _core.product_path(device, "single", 4096, 4096, 1)
    print(f"  matrix times vector: {_PATHS[path]}")
    found, description = _core.clblast()
    print(f"  CLBlast {description}" if found else f"  no CLBlast: {description}")


def _report(device: gs.Device) -> bool:
    units = "threads" if device.spec == "cpu" else "compute units"
    print(f"\n{device}")
    print(f"  {device.driver}; {device.compute_units} {units}; {device.memory / 2**30:.1f} GiB")
    if device.kind != "gpu" and device.spec != "cpu":
        print("  used only when named")
    if not device.has_float64:
        print("  no float64: pass dtype='single' to use it, or float64 work goes to the CPU")
    precisions = [each for each in _TOLERANCES if device.has_float64 or each != "double"]
    for precision in precisions:
        try:
            _self_test(device, precision)
        except (gs.DeviceError, MemoryError) as error:
            print(f"  self-test FAILED in {precision} precision: {error}")
            return False
    print(f"  self-test passed: {', '.join(precisions)}")
    _report_products(device, precisions)
    return True


def _main() -> int:
    argparse.ArgumentParser(prog="python -m gpustat", description=__doc__).parse_args()
    try:
        devices = gs.devices()
    except ValueError as error:  # a bad environment variable
        print(error, file=sys.stderr)
        return 1
    print(f"gpustat {gs.__version__}. Devices, best first:")
    passed = [_report(device) for device in devices]
    for paragraph in _advice.about(*_core.opencl_devices()):
        print(f"\n{paragraph}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(_main())
