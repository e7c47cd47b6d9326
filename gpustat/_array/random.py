"""Random arrays. gpustat/random.py describes the generator."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from gpustat import _core
from gpustat._array import creation
from gpustat._array.types import Scalar, Shape
from gpustat._core import Array
from gpustat._device.selection import DeviceLike
from gpustat._input import arguments


def _number(value: object, name: str) -> float:
    """Check a finite number, which may be a 0-d array such as a mean."""
    return arguments.number(arguments.scalar(value), name)


def _draw(
    distribution: int,
    shape: Shape,
    seed: int | None,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    shift_and_scale: tuple[float, float],
) -> Array:
    key = arguments.seed(seed)
    if dtype is not None and _core.storable_dtype(dtype).kind != "f":
        raise TypeError(f"dtype must be 'half', 'single' or 'double' here, not {np.dtype(dtype)}")
    result = creation.empty(shape, dtype, device=device)
    _core.sequence(result, distribution, key, np.array(shift_and_scale))
    return result


def normal(
    shape: Shape = (),
    *,
    seed: int | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    loc: Scalar = 0.0,
    scale: Scalar = 1.0,
) -> Array:
    """Draw independent normal random numbers.

    Parameters
    ----------
    shape : int or sequence of int, default ()
        The length of each axis. Unlike in NumPy, it is the first argument.
    seed : int, optional
        A seed from 0 to ``2**64 - 1``. By default a fresh one is taken. There is no generator
        state, so give each array its own seed.
    dtype : dtype or str, default float64
        A floating type: ``"half"``, ``"single"`` or ``"double"``.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `gpustat.use_device`,
        `gpustat.set_device` or ``GPUSTAT_DEVICE``, or else the best device that supports the type.
    loc : float, default 0.0
        The mean.
    scale : float, default 1.0
        The standard deviation.

    Returns
    -------
    Array
        The draws. They differ from NumPy's draws for the same seed.

    Examples
    --------
    >>> x = gs.random.normal(10_000, seed=1, loc=5, scale=2)
    >>> round(float(x.mean()), 1), round(float(x.std()), 1)
    (5.0, 2.0)
    """
    mean, sd = _number(loc, "loc"), _number(scale, "scale")
    if sd < 0:
        raise ValueError(f"scale must not be negative, but is {sd}")
    return _draw(_core.NORMAL, shape, seed, dtype, device, (mean, sd))


def uniform(
    shape: Shape = (),
    *,
    seed: int | None = None,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    low: Scalar = 0.0,
    high: Scalar = 1.0,
) -> Array:
    """Draw independent uniform random numbers.

    Parameters
    ----------
    shape : int or sequence of int, default ()
        The length of each axis. Unlike in NumPy, it is the first argument.
    seed : int, optional
        A seed from 0 to ``2**64 - 1``. By default a fresh one is taken. There is no generator
        state, so give each array its own seed.
    dtype : dtype or str, default float64
        A floating type: ``"half"``, ``"single"`` or ``"double"``.
    device : str or Device, optional
        The device for the result. By default it is the one chosen by `gpustat.use_device`,
        `gpustat.set_device` or ``GPUSTAT_DEVICE``, or else the best device that supports the type.
    low, high : float, default 0.0 and 1.0
        The ends of the interval. With the defaults, no draw is exactly 0 or 1.

    Returns
    -------
    Array
        The draws. They differ from NumPy's draws for the same seed.

    Examples
    --------
    >>> gs.random.uniform(3, seed=1).numpy().round(2)
    array([0.2 , 0.06, 0.54])
    """
    start, end = _number(low, "low"), _number(high, "high")
    if end < start:
        raise ValueError(f"high must not be below low, but they are {end} and {start}")
    width = arguments.number(end - start, "high - low")
    return _draw(_core.UNIFORM, shape, seed, dtype, device, (start, width))
