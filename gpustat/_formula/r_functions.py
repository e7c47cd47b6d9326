"""R's functions that have no equivalent in NumPy. `r_syntax` writes the calls to them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpustat._formula import arithmetic
from gpustat._formula.transform_arguments import floats
from gpustat._input import arguments


def as_numeric(x: Any) -> NDArray[np.float64]:
    """Convert booleans or numbers to float64. R would give a factor's codes, which is refused."""
    dtype = x.dtype if hasattr(x, "dtype") else np.asarray(x).dtype
    if dtype.kind not in "biuf":
        raise TypeError(
            "it needs booleans or numbers; convert text or categories in the table, and times as "
            "in (day - start).dt.days"
        )
    is_series = isinstance(x, pd.Series)  # which may be nullable
    return np.asarray(x.to_numpy(np.float64, na_value=np.nan) if is_series else x, np.float64)


def require_labels(x: object) -> object:
    """Refuse numbers in one branch of ``ifelse``, when the other is text."""
    if arithmetic.dtype_kind(x) not in "OU":
        raise TypeError("one branch of ifelse is text, so the other must be text or NA")
    return x


def require_booleans(x: object) -> object:
    """Refuse numbers beside ``~``, ``&`` or ``|``. R reads them as truths, and Python as bits."""
    if arithmetic.dtype_kind(x) != "b":
        raise TypeError("~, & and | need booleans here; for a column b of numbers, write (b != 0)")
    return x


def is_na(x: Any) -> object:
    """Mark the missing values."""
    return pd.isna(x)


def _interval_labels(breaks: NDArray[np.float64], right: bool, include_lowest: bool) -> list[str]:
    """Name intervals as R does, with the fewest digits from 3 up that tell the breaks apart."""
    for digits in range(3, 18):
        ends = [f"{value:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(ends)]
    if include_lowest:
        outer = 0 if right else -1
        labels[outer] = f"[{labels[outer][1:-1]}]"
    return labels


def cut(
    x: Any,
    breaks: ArrayLike,
    labels: Sequence[Any] | None = None,
    include_lowest: bool = False,
    right: bool = True,
) -> "pd.Categorical[Any]":
    """Give each value the interval between breaks that holds it, or a missing value if none does.

    Intervals are closed on the right, or else on the left. `include_lowest` closes the outer end
    of the first interval as well, or if they are closed on the left, of the last.
    """
    right = arguments.flag(right, "right")
    include_lowest = arguments.flag(include_lowest, "include.lowest")
    if np.size(breaks) < 2:
        raise ValueError("list the breaks, as in cut(x, c(0, 10, 20)), in place of their number")
    edges, values = np.sort(floats(breaks, "breaks")), as_numeric(x)
    if not (edges[1:] > edges[:-1]).all():
        raise ValueError("the breaks must be distinct numbers")
    if labels is None:
        labels = _interval_labels(edges, right, include_lowest)
    elif np.ndim(labels) != 1 or len(labels) != len(edges) - 1:
        raise ValueError(f"labels must list a name for each of the {len(edges) - 1} intervals")
    if isinstance(x.dtype, np.dtype) and x.dtype.kind == "f":
        edges = edges.astype(x.dtype)  # so that a float32 0.1 lies on the break 0.1
    codes = np.searchsorted(edges, values, "left" if right else "right") - 1
    if include_lowest:
        codes[values == edges[0 if right else -1]] = 0 if right else len(labels) - 1
    codes[codes == len(labels)] = -1  # above the last break, or NaN
    return pd.Categorical.from_codes(codes, pd.Index(labels))
