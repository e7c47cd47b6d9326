"""Statistical models on any GPU, or on a bare CPU.

Importing this package loads no driver: that happens when a device is first needed.
"""

from gpustat import priors, random
from gpustat._creation import arange, empty, empty_like, eye, full, full_like, linspace, ones, ones_like, zeros, zeros_like
from gpustat._views import broadcast_to, diagonal, expand_dims, flip, moveaxis, ravel, reshape, sliding_window_view, squeeze, swapaxes, transpose
from gpustat._joining import column_stack, concatenate, diag, hstack, stack, tile, vstack
from gpustat._elementwise import allclose, array_equal, clip, diff, isclose, nan_to_num, round, where
from gpustat._reductions import all, any, argmax, argmin, count_nonzero, logsumexp, max, mean, min, nanargmax, nanargmin, nanmax, nanmean, nanmin, nanprod, nanstd, nansum, nanvar, prod, standardize, std, sum, trace, var
from gpustat._scans import cummax, cummin, cumprod, cumsum, logcumsumexp, nancumprod, nancumsum
from gpustat._indexing import flatnonzero, nonzero, take
from gpustat._arrays import asarray, from_dlpack
from gpustat._core import Array, Device, DeviceError, absolute, add, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, bitwise_and, bitwise_or, bitwise_xor, cbrt, ceil, copysign, cos, cosh, divide, equal, erf, erfc, exp, exp2, expit, expm1, floor, floor_divide, fmax, fmin, fmod, gamma, gammaln, greater, greater_equal, hypot, invert, isfinite, isinf, isnan, left_shift, less, less_equal, log, log10, log1p, log2, logaddexp, logical_and, logical_not, logical_or, logical_xor, logit, maximum, minimum, multiply, negative, not_equal, positive, power, reciprocal, remainder, right_shift, rint, sign, signbit, sin, sinh, sqrt, square, subtract, tan, tanh, trunc
from gpustat._core import absolute as abs
from gpustat._devices import device, devices, set_device, use_device
from gpustat._fit import GLMFit
from gpustat._glm import GLM
from gpustat._posterior import Posterior
from gpustat._warnings import ConvergenceWarning, DataWarning, SeparationWarning

__version__ = "0.1.0"

__all__ = ['Array', 'ConvergenceWarning', 'DataWarning', 'Device', 'DeviceError', 'GLM', 'GLMFit', 'Posterior', 'SeparationWarning', 'abs', 'absolute', 'add', 'all', 'allclose', 'any', 'arange', 'arccos', 'arccosh', 'arcsin', 'arcsinh', 'arctan', 'arctan2', 'arctanh', 'argmax', 'argmin', 'array_equal', 'asarray', 'bitwise_and', 'bitwise_or', 'bitwise_xor', 'broadcast_to', 'cbrt', 'ceil', 'clip', 'column_stack', 'concatenate', 'copysign', 'cos', 'cosh', 'count_nonzero', 'cummax', 'cummin', 'cumprod', 'cumsum', 'device', 'devices', 'diag', 'diagonal', 'diff', 'divide', 'empty', 'empty_like', 'equal', 'erf', 'erfc', 'exp', 'exp2', 'expand_dims', 'expit', 'expm1', 'eye', 'flatnonzero', 'flip', 'floor', 'floor_divide', 'fmax', 'fmin', 'fmod', 'from_dlpack', 'full', 'full_like', 'gamma', 'gammaln', 'greater', 'greater_equal', 'hstack', 'hypot', 'invert', 'isclose', 'isfinite', 'isinf', 'isnan', 'left_shift', 'less', 'less_equal', 'linspace', 'log', 'log10', 'log1p', 'log2', 'logaddexp', 'logcumsumexp', 'logical_and', 'logical_not', 'logical_or', 'logical_xor', 'logit', 'logsumexp', 'max', 'maximum', 'mean', 'min', 'minimum', 'moveaxis', 'multiply', 'nan_to_num', 'nanargmax', 'nanargmin', 'nancumprod', 'nancumsum', 'nanmax', 'nanmean', 'nanmin', 'nanprod', 'nanstd', 'nansum', 'nanvar', 'negative', 'nonzero', 'not_equal', 'ones', 'ones_like', 'positive', 'power', 'priors', 'prod', 'random', 'ravel', 'reciprocal', 'remainder', 'reshape', 'right_shift', 'rint', 'round', 'set_device', 'sign', 'signbit', 'sin', 'sinh', 'sliding_window_view', 'sqrt', 'square', 'squeeze', 'stack', 'standardize', 'std', 'subtract', 'sum', 'swapaxes', 'take', 'tan', 'tanh', 'tile', 'trace', 'transpose', 'trunc', 'use_device', 'var', 'vstack', 'where', 'zeros', 'zeros_like']
