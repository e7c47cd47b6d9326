"""Handing draws to ArviZ, whose container changed at its version 1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import extras
from gpustat._base.names import free_name


def variables(draws: NDArray[np.float64], names: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    """Give each parameter's draws a name that xarray and netCDF accept."""
    found: dict[str, NDArray[np.float64]] = {}
    for at, name in enumerate(names):
        key = free_name(name.replace("/", "÷"), ("chain", "draw"), found)
        found[key] = draws[..., at]
    return found


def convert(groups: Mapping[str, Mapping[str, Any]], **options: Any) -> Any:
    """Make an InferenceData, or from ArviZ 1 on, a DataTree."""
    arviz = extras.need("arviz", "arviz")
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, **options)
    return arviz.from_dict(groups, **options)
