"""Exporting posterior draws to ArviZ."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import extras
from gpustat._base.names import free_name

if TYPE_CHECKING:
    import pandas as pd

_DRAW_DIMS = ("chain", "draw")
_STACKED_DIMS = ("sample", "__sample__")  # ArviZ joins the chains and draws under these names


def _usable_name(name: str, *taken: Collection[str]) -> str:
    return free_name(name.replace("/", "÷"), _DRAW_DIMS, *taken)


def coordinate(labels: "pd.Index[Any]") -> NDArray[Any]:
    """Give distinct labels a type that netCDF can hold. Any but numbers and times become text."""
    plain = labels.astype(object).infer_objects()
    if isinstance(plain.dtype, np.dtype) and plain.dtype.kind in "iufmM":
        return plain.to_numpy()
    texts = list(map(str, plain))
    return np.array(texts if len(set(texts)) == len(texts) else list(map(repr, plain)), object)


def variables(draws: NDArray[np.float64], names: Sequence[str]) -> dict[str, NDArray[np.float64]]:
    """Give each parameter's draws a name that xarray and netCDF accept."""
    by_name: dict[str, NDArray[np.float64]] = {}
    for position, name in enumerate(names):
        by_name[_usable_name(name, by_name)] = draws[..., position]
    return by_name


def convert(groups: Mapping[str, Mapping[str, object]], **options: object) -> Any:
    """Make ArviZ's container: an InferenceData before ArviZ 1, and a DataTree since."""
    arviz = extras.import_optional("arviz", "arviz")
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, **options)
    return arviz.from_dict(groups, **options)


class Export:
    """Gathers ArviZ's groups, in which no variable and no dimension may share a name.

    It starts with the parameters of draws 0, thin, 2 thin and so on, in the group `kind`.
    """

    def __init__(
        self, draws: NDArray[np.float64], names: Sequence[str], thin: int, kind: str
    ) -> None:
        self._groups: dict[str, dict[str, NDArray[Any]]] = {
            kind: variables(draws[:, ::thin], names)
        }
        self._coords: dict[str, NDArray[Any]] = {"draw": np.arange(0, draws.shape[1], thin)}
        self._dims: dict[str, Sequence[str]] = {}
        self._taken = {*self._groups[kind], *_STACKED_DIMS}

    def reserve(self, name: str) -> str:
        """Take a name, with underscores after it if it is in use."""
        self._taken.add(name := _usable_name(name, self._taken))
        return name

    def add_dim(self, name: str, labels: NDArray[Any]) -> str:
        """Add a dimension, and give the name that it got."""
        self._coords[name := self.reserve(name)] = labels
        return name

    def add(self, group: str, name: str, values: NDArray[Any], dims: Sequence[str] = ()) -> None:
        """Add a variable. `dims` names its axes after any chains and draws."""
        self._groups.setdefault(group, {})[name] = values
        if dims:
            self._dims[name] = dims

    def convert(self) -> Any:
        """Make ArviZ's container."""
        return convert(self._groups, dims=self._dims, coords=self._coords)
