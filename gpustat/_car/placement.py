"""Choosing the device of a CAR model, which needs float64."""

import numpy as np

from gpustat import _core
from gpustat._base.warnings import warn
from gpustat._car.data import Data
from gpustat._core import Array, Device, DeviceError
from gpustat._device import selection

# About what the CPU does while a GPU starts and builds its programs.
_MIN_TERMS = 2e9
_MIN_AREAS = 1500

# Roughly how many points the sampler evaluates, by the number of the structures' precisions.
_POINTS = {1: 5e3, 2: 1e4, 3: 1e5}


def _is_worth_a_gpu(data: Data) -> bool:
    if any(each.entries is not None and each.length >= _MIN_AREAS for each in data.factors):
        return True
    columns = data.x.shape[1] + np.isnan(data.y).sum()
    points = _POINTS[sum(each._precisions for each in data.structures)]
    return bool(points * len(data.y) * (1 + 4 * (columns > 0) + columns**2 / 20) >= _MIN_TERMS)


def choose(spec: str | Device | None, y: object, data: Data) -> Device:
    """Go by the argument, then by y's own device, then by the default, then by the model's size."""
    if spec is None and isinstance(y, Array):
        place = y.device
    elif (named := selection.named(spec)) is not None:
        if not named.has_float64:
            raise DeviceError(f"{named} has no float64, which a CAR model needs; use device='cpu'")
        return named
    elif not _is_worth_a_gpu(data) or _core.is_opencl_barred():
        return _core.cpu_device()
    else:
        gpus = [each for each in selection.devices() if each.kind == "gpu"]
        place = next((each for each in gpus if each.has_float64), selection.devices()[0])
    if place.has_float64:
        return place
    warn(f"{place} has no float64, which a CAR model needs, so it runs on the CPU", UserWarning)
    return _core.cpu_device()
