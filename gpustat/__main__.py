"""``python -m gpustat``: list the devices, test each, and say how to fix any fault."""

import argparse
import signal
import sys
import textwrap

import numpy as np

import gpustat as gs
from gpustat import _core
from gpustat._base import installation
from gpustat._device import selection
from gpustat._device.advice import (
    about_device_variable,
    about_drivers,
    about_excluded,
    about_failure,
    about_faulty_clblast,
    about_float64,
    about_missing_clblast,
)
from gpustat._device.machine import examine

# The largest error allowed in the gradient, per row, for each precision of X.
_TOLERANCES = {"double": 1e-12, "single": 1e-5, "half": 2e-3}
_PRODUCT_KERNELS = {
    "thin": "gpustat's kernel for thin products",
    "tiled": "gpustat's portable kernel",
    "tensor": "gpustat's kernel for tensor cores",
    "clblast": "CLBlast",
}


def _self_test(device: gs.Device, precision: str) -> None:
    """Check a transfer and a logistic regression's gradient against NumPy."""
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


def _report_products(device: gs.Device, precisions: list[str]) -> list[str]:
    """Print which kernel multiplies large matrices and which multiplies vectors. Return advice."""
    if device.spec == "cpu":
        print("  products: SciPy's BLAS")
        return []
    faults = ""
    for precision in precisions:
        kernel, fault = _core.product_kernel(device, precision, 4096, 4096, 4096)
        print(f"  large products in {precision} precision: {_PRODUCT_KERNELS[kernel]}")
        if fault:
            print(f"    {fault}")
        faults += fault
    kernel, _ = _core.product_kernel(device, "single", 4096, 4096, 1)
    print(f"  matrix times vector: {_PRODUCT_KERNELS[kernel]}")
    has_clblast, description = _core.clblast()
    print(f"  CLBlast {description}" if has_clblast else f"  no CLBlast: {description}")
    return [about_faulty_clblast()] if "CLBlast" in faults else []


def _report(device: gs.Device) -> tuple[bool, list[str]]:
    """Print a device's details and test it. Return whether it passed, and any advice."""
    units = "threads" if device.spec == "cpu" else "compute units"
    print(f"\n{device}")
    print(f"  {device.driver}; {device.compute_units} {units}; {device.memory / 2**30:.1f} GiB")
    if device.kind != "gpu" and device.spec != "cpu":
        print("  used only when named")
    advice = [] if device.has_float64 else [about_float64(device)]
    precisions = [name for name in _TOLERANCES if device.has_float64 or name != "double"]
    try:
        for precision in precisions:
            stage = f"in {precision} precision"
            _self_test(device, precision)
        print(f"  self-test passed: {', '.join(precisions)}")
        stage = "in its products"
        return True, advice + _report_products(device, precisions)
    except (gs.DeviceError, MemoryError) as error:
        print(f"  self-test FAILED {stage}: {error}")
        return False, [about_failure(device)]


def _about_machine() -> list[str]:
    machine, (devices, has_loader) = examine(), _core.opencl_devices()
    advice = about_drivers(machine, devices, has_loader)
    advice += [about_excluded(device, cause) for device, cause in selection.excluded_devices()]
    if gs.devices()[0].kind == "gpu":
        has_clblast, reason = _core.clblast()
        advice += [] if has_clblast else [about_missing_clblast(machine, reason, has_loader)]
    return advice


def _check_device_variable() -> tuple[bool, list[str]]:
    """Return whether GPUSTAT_DEVICE is unset or usable, and an explanation if it is set."""
    try:
        chosen = selection.requested_device(None)
    except gs.DeviceError:
        return False, [about_device_variable(None)]
    return True, [about_device_variable(chosen)] if chosen else []


def _wrapped(paragraph: str) -> str:
    """Wrap the prose to 80 columns, and leave each command on one line for copying."""
    wrapper = textwrap.TextWrapper(80, break_long_words=False, break_on_hyphens=False)
    lines = paragraph.splitlines()
    return "\n".join(line if line.startswith(" ") else wrapper.fill(line) for line in lines)


def _main() -> int:
    argparse.ArgumentParser(prog="python -m gpustat", description=__doc__).parse_args()
    try:
        devices = gs.devices()
    except (ValueError, gs.DeviceError, MemoryError) as error:  # as for a bad environment variable
        print(error, file=sys.stderr)
        return 1
    print(f"gpustat {gs.__version__}. Devices, best first:")
    reports = [_report(device) for device in devices] + [_check_device_variable()]
    advice = [paragraph for _, paragraphs in reports for paragraph in paragraphs]
    for paragraph in dict.fromkeys([*advice, *_about_machine(), *installation.monitor_advice()]):
        print(f"\n{_wrapped(paragraph)}")
    return 0 if all(passed for passed, _ in reports) else 1


if __name__ == "__main__":
    if hasattr(signal, "SIGPIPE"):  # stop quietly if the pipe closes, as with `| head`
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(_main())
