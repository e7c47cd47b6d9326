"""Keeping arrays aligned in memory, as the core needs. Dask may send unaligned ones."""

from typing import Any

import numpy as np


def _aligned(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_aligned, value))
    return np.require(value, requirements="A") if isinstance(value, np.ndarray) else value


class Aligned:
    """A base for classes whose arrays, and tuples of arrays, are aligned on unpickling."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _aligned(value) for name, value in state.items()})
