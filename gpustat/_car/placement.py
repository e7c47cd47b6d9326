"""Choosing the device of a CAR model, which needs float64."""

import numpy as np

from gpustat import _core
from gpustat._base.warnings import warn
from gpustat._car.data import Data
from gpustat._core import Array, Device, DeviceError
from gpustat._device import selection

# A GPU is chosen if sampling sums at least this many terms, or if the eigensolver has at least this
# many areas. Either is about what the CPU does while a GPU starts and builds its programs.
_MIN_TERMS = 2e9
_MIN_AREAS = 1500

# Roughly how many times the sampler evaluates the density, by the number of the field's precisions.
_POINTS = {1: 5e3, 2: 1e4, 3: 1e5}


def _is_worth_a_gpu(data: Data) -> bool:
    if any(factor.entries is not None and factor.length >= _MIN_AREAS for factor in data.factors):
        return True
    columns = data.x.shape[1] + np.isnan(data.y).sum()
    points = _POINTS[sum(structure._precision_count for structure in data.structures)]
    return bool(points * len(data.y) * (1 + 4 * (columns > 0) + columns**2 / 20) >= _MIN_TERMS)


def choose(spec: str | Device | None, y: object, data: Data) -> Device:
    """Choose by `spec`, or else by y's device, the user's default, or the model's size."""
    if spec is None and isinstance(y, Array):
        device = y.device
    elif (named := selection.requested_device(spec)) is not None:
        if not named.has_float64:
            raise DeviceError(f"{named} has no float64, which a CAR model needs; use device='cpu'")
        return named
    elif not _is_worth_a_gpu(data) or _core.is_opencl_barred():
        return _core.cpu_device()
    else:
        gpus = [available for available in selection.devices() if available.kind == "gpu"]
        device = next((gpu for gpu in gpus if gpu.has_float64), selection.devices()[0])
    if device.has_float64:
        return device
    warn(f"{device} has no float64, which a CAR model needs, so it runs on the CPU", UserWarning)
    return _core.cpu_device()
