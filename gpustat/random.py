"""Random arrays, made on the device by the counter-based generator Philox.

An element depends only on the seed and on its place in C order. So a seed gives the same numbers on
every device and in every precision, to within rounding, and a longer array starts with a shorter
one. Normal and uniform arrays share their bits: give each array its own seed.
"""

import numpy as _np
from numpy.typing import DTypeLike as _DTypeLike

from gpustat import _core
from gpustat._array import axes as _axes
from gpustat._array import creation as _creation
from gpustat._input import arguments as _arguments

__all__ = ["normal", "uniform"]


def _number(value: object, name: str) -> float:
    """Check a finite number, which may be a 0-d array such as a mean."""
    return _arguments.number(_arguments.scalar(value), name)


def _draw(
    kind: int,
    shape: _axes.Shape,
    seed: int | None,
    dtype: _DTypeLike | None,
    device: _creation.Where,
    shift_and_scale: tuple[float, float],
) -> _core.Array:
    key = _arguments.seed(seed)
    if dtype is not None and _core.storable_dtype(dtype).kind != "f":
        raise TypeError(f"dtype must be 'half', 'single' or 'double' here, not {_np.dtype(dtype)}")
    result = _creation.empty(shape, dtype, device=device)
    _core.sequence(result, kind, key, _np.array(shift_and_scale))
    return result


def normal(
    shape: _axes.Shape = (),
    *,
    seed: int | None = None,
    dtype: _DTypeLike | None = None,
    device: _creation.Where = None,
    loc: float = 0.0,
    scale: float = 1.0,
) -> _core.Array:
    """Draw normal numbers with mean `loc` and standard deviation `scale`.

    `seed` is from 0 to 2**64 - 1, and by default a fresh one. The default type is float64.
    """
    mean, sd = _number(loc, "loc"), _number(scale, "scale")
    if sd < 0:
        raise ValueError(f"scale must not be negative, but is {sd}")
    return _draw(_core.NORMAL, shape, seed, dtype, device, (mean, sd))


def uniform(
    shape: _axes.Shape = (),
    *,
    seed: int | None = None,
    dtype: _DTypeLike | None = None,
    device: _creation.Where = None,
    low: float = 0.0,
    high: float = 1.0,
) -> _core.Array:
    """Draw uniform numbers between `low` and `high`. With the default ends, none is 0 or 1.

    `seed` is from 0 to 2**64 - 1, and by default a fresh one. The default type is float64.
    """
    start, end = _number(low, "low"), _number(high, "high")
    if end < start:
        raise ValueError(f"high must not be below low, but they are {end} and {start}")
    width = _arguments.number(end - start, "high - low")
    return _draw(_core.UNIFORM, shape, seed, dtype, device, (start, width))
