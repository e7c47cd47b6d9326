"""What a user should know of the data of a CAR model."""

from typing import TYPE_CHECKING

import numpy as np

from gpustat import _inputs
from gpustat._car.data import Data
from gpustat._car.neighbours import counted
from gpustat._warnings import DataWarning, warn

if TYPE_CHECKING:
    from gpustat._core import CARFacts

_MOST_NAMED = 50


def warn_about(data: Data, facts: "CARFacts") -> None:
    """Warn of islands, of ids that may not match, of cells left free and of aliased columns."""
    has_one_level = any(each._is_leroux for each in data.structures)
    for factor in data.factors:
        if islands := factor.islands:
            effect = (
                "is drawn to the overall level" if has_one_level else "has a free level of its own"
            )
            warn(
                f"the graph has {counted(len(islands), 'island')}, with no neighbours: "
                f"{_inputs.quote(islands, _MOST_NAMED)}. Each {effect}, and is not smoothed over "
                "space",
                DataWarning,
            )
        if factor.is_reordered and data.layout.form == "array":
            warn(
                "y has no labels, so it is taken in the order of the graph's ids, which is sorted "
                "and not that of the file; to join it by id, pass a pandas y that they index",
                DataWarning,
            )
    if unknown := data.name_cells(np.flatnonzero(facts["is_unknown"])):
        warn(
            f"no data bear on the level of {counted(len(unknown), 'cell')}, as in a component with "
            f"no data, so the field there is NaN: {_inputs.quote(unknown, _MOST_NAMED)}",
            DataWarning,
        )
    if aliased := [data.x_names[at] for at in np.flatnonzero(facts["is_aliased"])]:
        warn(
            f"the earlier columns of X already explain {_inputs.quote(aliased)} wherever y has a "
            "value; such aliased columns get NaN for their coefficients",
            DataWarning,
        )
