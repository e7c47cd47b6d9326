"""Statistical models on any GPU, or on a bare CPU.

Importing this package loads no driver: that happens when a device is first needed. The models
are imported at their first use.
"""

# `import x as x` marks a name as public for type checkers. `__all__` is computed from these names.
import importlib as _importlib
import typing as _typing

from gpustat import linalg as linalg
from gpustat import priors as priors
from gpustat import random as random
from gpustat._array.conversion import asarray as asarray
from gpustat._array.conversion import from_dlpack as from_dlpack
from gpustat._array.creation import arange as arange
from gpustat._array.creation import empty as empty
from gpustat._array.creation import empty_like as empty_like
from gpustat._array.creation import eye as eye
from gpustat._array.creation import full as full
from gpustat._array.creation import full_like as full_like
from gpustat._array.creation import linspace as linspace
from gpustat._array.creation import ones as ones
from gpustat._array.creation import ones_like as ones_like
from gpustat._array.creation import zeros as zeros
from gpustat._array.creation import zeros_like as zeros_like
from gpustat._array.elementwise import allclose as allclose
from gpustat._array.elementwise import array_equal as array_equal
from gpustat._array.elementwise import clip as clip
from gpustat._array.elementwise import diff as diff
from gpustat._array.elementwise import isclose as isclose
from gpustat._array.elementwise import nan_to_num as nan_to_num
from gpustat._array.elementwise import round as round
from gpustat._array.elementwise import where as where
from gpustat._array.extremes import argmax as argmax
from gpustat._array.extremes import argmin as argmin
from gpustat._array.extremes import max as max
from gpustat._array.extremes import min as min
from gpustat._array.extremes import nanargmax as nanargmax
from gpustat._array.extremes import nanargmin as nanargmin
from gpustat._array.extremes import nanmax as nanmax
from gpustat._array.extremes import nanmin as nanmin
from gpustat._array.indexing import flatnonzero as flatnonzero
from gpustat._array.indexing import nonzero as nonzero
from gpustat._array.indexing import take as take
from gpustat._array.joining import column_stack as column_stack
from gpustat._array.joining import concatenate as concatenate
from gpustat._array.joining import diag as diag
from gpustat._array.joining import hstack as hstack
from gpustat._array.joining import stack as stack
from gpustat._array.joining import tile as tile
from gpustat._array.joining import vstack as vstack
from gpustat._array.moments import mean as mean
from gpustat._array.moments import nanmean as nanmean
from gpustat._array.moments import nanstd as nanstd
from gpustat._array.moments import nanvar as nanvar
from gpustat._array.moments import standardize as standardize
from gpustat._array.moments import std as std
from gpustat._array.moments import var as var
from gpustat._array.reductions import all as all
from gpustat._array.reductions import any as any
from gpustat._array.reductions import count_nonzero as count_nonzero
from gpustat._array.reductions import logsumexp as logsumexp
from gpustat._array.reductions import nanprod as nanprod
from gpustat._array.reductions import nansum as nansum
from gpustat._array.reductions import prod as prod
from gpustat._array.reductions import sum as sum
from gpustat._array.reductions import trace as trace
from gpustat._array.scans import cummax as cummax
from gpustat._array.scans import cummin as cummin
from gpustat._array.scans import cumprod as cumprod
from gpustat._array.scans import cumsum as cumsum
from gpustat._array.scans import logcumsumexp as logcumsumexp
from gpustat._array.scans import nancumprod as nancumprod
from gpustat._array.scans import nancumsum as nancumsum
from gpustat._array.views import broadcast_to as broadcast_to
from gpustat._array.views import diagonal as diagonal
from gpustat._array.views import expand_dims as expand_dims
from gpustat._array.views import flip as flip
from gpustat._array.views import moveaxis as moveaxis
from gpustat._array.views import ravel as ravel
from gpustat._array.views import reshape as reshape
from gpustat._array.views import sliding_window_view as sliding_window_view
from gpustat._array.views import squeeze as squeeze
from gpustat._array.views import swapaxes as swapaxes
from gpustat._array.views import transpose as transpose
from gpustat._base.publishing import publish as _publish
from gpustat._base.warnings import ConvergenceWarning as ConvergenceWarning
from gpustat._base.warnings import DataWarning as DataWarning
from gpustat._base.warnings import SeparationWarning as SeparationWarning
from gpustat._base.warnings import StreamingWarning as StreamingWarning
from gpustat._base.warnings import StructureWarning as StructureWarning
from gpustat._core import Array as Array
from gpustat._core import Device as Device
from gpustat._core import DeviceError as DeviceError
from gpustat._core import absolute as absolute
from gpustat._core import add as add
from gpustat._core import arccos as arccos
from gpustat._core import arccosh as arccosh
from gpustat._core import arcsin as arcsin
from gpustat._core import arcsinh as arcsinh
from gpustat._core import arctan as arctan
from gpustat._core import arctan2 as arctan2
from gpustat._core import arctanh as arctanh
from gpustat._core import bitwise_and as bitwise_and
from gpustat._core import bitwise_or as bitwise_or
from gpustat._core import bitwise_xor as bitwise_xor
from gpustat._core import cbrt as cbrt
from gpustat._core import ceil as ceil
from gpustat._core import copysign as copysign
from gpustat._core import cos as cos
from gpustat._core import cosh as cosh
from gpustat._core import divide as divide
from gpustat._core import equal as equal
from gpustat._core import erf as erf
from gpustat._core import erfc as erfc
from gpustat._core import exp as exp
from gpustat._core import exp2 as exp2
from gpustat._core import expit as expit
from gpustat._core import expm1 as expm1
from gpustat._core import floor as floor
from gpustat._core import floor_divide as floor_divide
from gpustat._core import fmax as fmax
from gpustat._core import fmin as fmin
from gpustat._core import fmod as fmod
from gpustat._core import gamma as gamma
from gpustat._core import gammaln as gammaln
from gpustat._core import greater as greater
from gpustat._core import greater_equal as greater_equal
from gpustat._core import hypot as hypot
from gpustat._core import invert as invert
from gpustat._core import isfinite as isfinite
from gpustat._core import isinf as isinf
from gpustat._core import isnan as isnan
from gpustat._core import left_shift as left_shift
from gpustat._core import less as less
from gpustat._core import less_equal as less_equal
from gpustat._core import log as log
from gpustat._core import log1p as log1p
from gpustat._core import log2 as log2
from gpustat._core import log10 as log10
from gpustat._core import logaddexp as logaddexp
from gpustat._core import logical_and as logical_and
from gpustat._core import logical_not as logical_not
from gpustat._core import logical_or as logical_or
from gpustat._core import logical_xor as logical_xor
from gpustat._core import logit as logit
from gpustat._core import maximum as maximum
from gpustat._core import minimum as minimum
from gpustat._core import multiply as multiply
from gpustat._core import negative as negative
from gpustat._core import not_equal as not_equal
from gpustat._core import positive as positive
from gpustat._core import power as power
from gpustat._core import reciprocal as reciprocal
from gpustat._core import remainder as remainder
from gpustat._core import right_shift as right_shift
from gpustat._core import rint as rint
from gpustat._core import sign as sign
from gpustat._core import signbit as signbit
from gpustat._core import sin as sin
from gpustat._core import sinh as sinh
from gpustat._core import sqrt as sqrt
from gpustat._core import square as square
from gpustat._core import subtract as subtract
from gpustat._core import tan as tan
from gpustat._core import tanh as tanh
from gpustat._core import trunc as trunc
from gpustat._device.selection import device as device
from gpustat._device.selection import devices as devices
from gpustat._device.selection import set_device as set_device
from gpustat._device.selection import use_device as use_device
from gpustat._io import migrations as _migrations
from gpustat._linalg.products import dot as dot
from gpustat._linalg.products import matmul as matmul
from gpustat._linalg.products import outer as outer
from gpustat._report.summary import Summary as Summary

# The names that are imported at first use. `_LAZY_MODULES` and `_LAZY_NAMES` must match this list.
if _typing.TYPE_CHECKING:
    from gpustat import car as car
    from gpustat import distributed as distributed
    from gpustat._api.comparing import compare as compare
    from gpustat._api.loading import load as load
    from gpustat._car.model import CAR as CAR
    from gpustat._car.posterior import CARPosterior as CARPosterior
    from gpustat._glm.fit import GLMFit as GLMFit
    from gpustat._glm.hypotheses import HypothesisTest as HypothesisTest
    from gpustat._glm.model import GLM as GLM
    from gpustat._glm.path.result import GLMPath as GLMPath
    from gpustat._glm.posterior import Posterior as Posterior
    from gpustat._glmm.fit import GLMMFit as GLMMFit
    from gpustat._glmm.model import GLMM as GLMM
    from gpustat._glmm.posterior import GLMMPosterior as GLMMPosterior
    from gpustat._report.comparison import Comparison as Comparison

__version__ = "0.2.0"

abs = absolute

_LAZY_MODULES = ("car", "distributed")
_LAZY_NAMES = {
    "CAR": "gpustat._car.model",
    "CARPosterior": "gpustat._car.posterior",
    "Comparison": "gpustat._report.comparison",
    "GLM": "gpustat._glm.model",
    "GLMFit": "gpustat._glm.fit",
    "GLMPath": "gpustat._glm.path.result",
    "GLMM": "gpustat._glmm.model",
    "GLMMFit": "gpustat._glmm.fit",
    "GLMMPosterior": "gpustat._glmm.posterior",
    "HypothesisTest": "gpustat._glm.hypotheses",
    "Posterior": "gpustat._glm.posterior",
    "compare": "gpustat._api.comparing",
    "load": "gpustat._api.loading",
}

# Hidden from type checkers. They cannot evaluate this `__all__`, and would accept any misspelt
# name if they saw `__getattr__`.
if not _typing.TYPE_CHECKING:
    __all__ = sorted(
        {*(name for name in globals() if name[0] != "_"), *_LAZY_MODULES, *_LAZY_NAMES}
    )

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return _importlib.import_module(f"gpustat.{name}")
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module 'gpustat' has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(_LAZY_NAMES[name]), name)
        _publish(globals())
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


_publish(globals())
_migrations.install()
