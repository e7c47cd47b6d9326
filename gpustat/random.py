"""Random arrays, generated on the device by the counter-based generator Philox.

An element depends only on the seed and on its position in C order. So a seed gives the same numbers
on every device and in every precision, to within rounding. A longer array starts with the elements
of a shorter one. Normal and uniform arrays with the same seed are made from the same random bits,
and are not independent: give each array its own seed.
"""

from gpustat._array.random import normal, uniform
from gpustat._base.publishing import publish as _publish

__all__ = ["normal", "uniform"]

_publish(globals())
