"""Exporting posterior draws to ArviZ."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import extras
from gpustat._base.names import free_name


def variables(draws: NDArray[np.float64], names: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    """Give each parameter's draws a name that xarray and netCDF accept."""
    by_name: dict[str, NDArray[np.float64]] = {}
    for position, name in enumerate(names):
        key = free_name(name.replace("/", "÷"), ("chain", "draw"), by_name)
        by_name[key] = draws[..., position]
    return by_name


def convert(groups: Mapping[str, Mapping[str, object]], **options: object) -> Any:
    """Make ArviZ's container: an InferenceData before ArviZ 1, and a DataTree since."""
    arviz = extras.import_optional("arviz", "arviz")
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, **options)
    return arviz.from_dict(groups, **options)
