"""Type aliases for the arguments of the array functions."""

from collections.abc import Sequence
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from gpustat._core import Array


class SupportsDLPack(Protocol):
    """Another library's array that can be exchanged through DLPack, such as a PyTorch tensor."""

    def __dlpack_device__(self) -> object: ...


# Anything that `asarray` takes. npt.ArrayLike covers data frames, and Sequence covers lists that
# hold None.
ArrayLike: TypeAlias = Array | npt.ArrayLike | SupportsDLPack | Sequence[object]
# A Python or NumPy number, or a 0-d array such as the result of a reduction.
Scalar: TypeAlias = SupportsFloat
Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

# The element type of these is known only at run time.
DType: TypeAlias = np.dtype[Any]
HostArray: TypeAlias = npt.NDArray[Any]
# An input that has been read, but may still be on the host.
Operand: TypeAlias = Array | HostArray
