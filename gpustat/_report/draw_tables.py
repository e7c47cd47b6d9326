"""The table that summarises posterior draws."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd


def summarise(
    draws: NDArray[np.float64],
    names: Sequence[str],
    measures: Mapping[str, NDArray[np.float64]],
    priors: Sequence[str],
) -> "pd.DataFrame":
    """Give a row for each parameter. `measures` has the ``sd``, and any further columns."""
    from gpustat._report.readable_frame import ReadableFrame

    others = dict(measures)
    flat = draws.reshape(-1, len(names))
    low, median, high = np.quantile(flat, [0.025, 0.5, 0.975], axis=0)
    columns = {
        "mean": flat.mean(axis=0),
        "sd": others.pop("sd"),
        "2.5%": low,
        "50%": median,
        "97.5%": high,
        **others,
        "prior": list(priors),
    }
    return ReadableFrame(columns, index=list(names))
