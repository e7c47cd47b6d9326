"""What a user should know of the data of a CAR model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn
from gpustat._car import label_order
from gpustat._car.data import Data
from gpustat._car.structures import Factor
from gpustat._graph.neighbours import counted

if TYPE_CHECKING:
    from gpustat._core import CARFacts

_MAX_NAMED = 50


def _warn_of_axis(factor: Factor, index: Any, has_one_level: bool) -> None:
    if islands := factor.islands:
        effect = "is drawn to the overall level" if has_one_level else "has a free level of its own"
        warn(
            f"the graph has {counted(len(islands), 'island')}, with no neighbours: "
            f"{names.quote(islands, _MAX_NAMED)}. Each {effect}, and is not smoothed over space",
            DataWarning,
        )
    if factor.role == "line" and index is not None and (doubt := label_order.doubt(index)):
        warn(
            f"y's labels along {factor.kind}({factor.length}) {doubt}. The walk takes them as even "
            "steps, in the order given; sort them, and give a step that has no data NaN",
            DataWarning,
        )


def _cut_off(data: Data, axis: int) -> list[Any]:
    """Name the areas of a graph's components that have no data."""
    from scipy import sparse

    factor = data.factors[axis]
    is_gap = np.isnan(data.y).reshape([each.length for each in data.factors])
    has_data = ~np.moveaxis(is_gap, axis, 0).reshape(factor.length, -1).all(axis=1)
    if factor.ends is None or has_data.all():
        return []
    links = sparse.coo_array((np.ones(len(factor.ends)), factor.ends.T), (factor.length,) * 2)
    components = sparse.csgraph.connected_components(links, directed=False)[1]
    return factor.names(np.flatnonzero(~np.isin(components, components[has_data])))


def warn_about(data: Data, facts: "CARFacts") -> None:
    """Warn of islands, of labels that may not match, of cells left free and of aliased columns."""
    has_one_level = any(each._is_leroux for each in data.structures)
    for axis, (factor, index) in enumerate(zip(data.factors, data.indices, strict=True)):
        _warn_of_axis(factor, index, has_one_level)
        if has_one_level and (areas := _cut_off(data, axis)):
            warn(
                f"no path leads to any data from {counted(len(areas), 'area')}: "
                f"{names.quote(areas, _MAX_NAMED)}. The field there takes the overall level, "
                "and its sd rests on the prior, under which it may be infinite",
                DataWarning,
            )
    if unknown := data.name_cells(np.flatnonzero(facts["is_unknown"])):
        warn(
            f"no data bear on the level of {counted(len(unknown), 'cell')}, as in a component with "
            f"no data, so the field there is NaN: {names.quote(unknown, _MAX_NAMED)}",
            DataWarning,
        )
    if aliased := [data.x_names[at] for at in np.flatnonzero(facts["is_aliased"])]:
        warn(
            f"the earlier columns of X already explain {names.quote(aliased)} wherever y has a "
            "value; such aliased columns get NaN for their coefficients",
            DataWarning,
        )
