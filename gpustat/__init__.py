"""Statistical models on any GPU, or on a bare CPU.

Importing this package loads no driver: that happens when a device is first needed.
"""

from gpustat import priors
from gpustat._arrays import asarray
from gpustat._core import Array, Device, DeviceError
from gpustat._devices import device, devices, set_device, use_device
from gpustat._fit import GLMFit
from gpustat._glm import GLM
from gpustat._posterior import Posterior
from gpustat._warnings import ConvergenceWarning, DataWarning, SeparationWarning

__version__ = "0.1.0"

__all__ = [
    "GLM",
    "Array",
    "ConvergenceWarning",
    "DataWarning",
    "Device",
    "DeviceError",
    "GLMFit",
    "Posterior",
    "SeparationWarning",
    "asarray",
    "device",
    "devices",
    "priors",
    "set_device",
    "use_device",
]
