"""Trying an expression on some of its rows, to find what it depends on."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula.values import Values
from gpustat._input import arrays

_SPACED_ROWS = 8
_MAX_COLUMNS = 4  # of a basis, whose extremes are tried


def telling_rows(frame: "pd.DataFrame", values: Values) -> NDArray[np.intp]:
    """Choose the rows on which a function of other rows is most likely to show itself.

    Clipping shows only at the extremes, imputing only in the gaps, pooling of rare labels only at
    a rare one, and grouping only at a value that is repeated.
    """
    present = np.flatnonzero(~values.gaps)
    if not present.size:
        return present
    places = np.linspace(0, present.size - 1, _SPACED_ROWS).astype(np.intp).tolist()
    for whole in [*(column for _, column in frame.items()), *values.columns[:_MAX_COLUMNS]]:
        column = whole if present.size == len(whole) else whole.take(present)
        places.append(column.isna().to_numpy().argmax())
        codes = column.factorize(use_na_sentinel=False)[0]
        counts = np.bincount(codes)[codes]
        places += [counts.argmin(), len(counts) - 1 - counts[::-1].argmax()]
        if column.dtype.kind in "biufmM" and column.notna().any():
            places += [column.argmin(), column.argmax()]
    return present.take(np.unique(places))


def subsets(frame: "pd.DataFrame", *sets: NDArray[np.intp]) -> Iterator["pd.DataFrame"]:
    """Give sets of rows as a user would pass them: with their labels, unless those only count."""
    is_counted = arrays.counts_rows(frame.index)
    for few in map(frame.take, sets):
        yield few.reset_index(drop=True) if is_counted else few


def tolerance(frame: "pd.DataFrame") -> float:
    """Give the share of its size by which rounding may move a value computed from some columns."""
    is_narrow = any(dtype.kind == "f" and dtype != np.float64 for dtype in frame.dtypes)
    return 1e-5 if is_narrow else 1e-10


def gives(
    evaluate: Callable[["pd.DataFrame"], Values], frame: "pd.DataFrame", expected: Values
) -> bool:
    """Say whether an expression works on some rows, and has the expected values there."""
    try:
        return expected.agrees_with(evaluate(frame), tolerance(frame))
    except (ValueError, TypeError):
        return False


def is_rowwise(
    evaluate: Callable[["pd.DataFrame"], Values], frame: "pd.DataFrame", values: Values
) -> bool:
    """Say whether rows keep their values in another order, alone, and in half of the table."""
    rows = telling_rows(frame, values)
    if not rows.size:
        return True
    halves = [np.arange(first, len(frame), 2) for first in range(min(len(frame), 2))]
    sets = [own for own in [rows[::-1], *rows[:, None], *halves] if not values.gaps[own].all()]
    tried = zip(subsets(frame, *sets), sets, strict=True)
    return all(gives(evaluate, subset, values.take(own)) for subset, own in tried)
