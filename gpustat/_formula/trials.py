"""Trying an expression on a few of its rows, to find what it depends on."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gpustat import _inputs
from gpustat._formula.values import Values
from gpustat._late import pd

_SPACED_ROWS = 8
_MOST_COLUMNS = 4  # of a basis, whose extremes are tried


def telling_rows(frame: "pd.DataFrame", values: Values) -> NDArray[np.intp]:
    """Choose the rows on which a function of other rows is most likely to show itself.

    Clipping shows only at the extremes, imputing only in the gaps, and pooling of rare labels only
    at a rare one.
    """
    present = np.flatnonzero(~values.gaps)
    if not present.size:
        return present
    places = np.linspace(0, present.size - 1, _SPACED_ROWS).astype(np.intp).tolist()
    for whole in [*(column for _, column in frame.items()), *values.columns[:_MOST_COLUMNS]]:
        column = whole if present.size == len(whole) else whole.take(present)
        places.append(column.isna().to_numpy().argmax())
        if column.dtype.kind not in "biufmM":
            codes = column.factorize(use_na_sentinel=False)[0]
            column = pd.Series(np.bincount(codes)[codes])
        if column.notna().any():
            places += [column.argmin(), column.argmax()]
    return present.take(np.unique(places))


def some_rows(frame: "pd.DataFrame", rows: NDArray[np.intp]) -> "pd.DataFrame":
    """Give rows as a user would pass them: with their labels, unless those only count."""
    few = frame.take(rows)
    return few.reset_index(drop=True) if _inputs.counts_rows(frame.index) else few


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
    """Say whether rows have the same values in another order, and alone, as in the whole table."""
    rows = telling_rows(frame, values)
    few, is_counted = frame.take(rows), _inputs.counts_rows(frame.index)
    for places in [np.arange(rows.size)[::-1], *np.arange(rows.size)[:, None]] * bool(rows.size):
        subset = few.take(places)
        subset = subset.reset_index(drop=True) if is_counted else subset
        if not gives(evaluate, subset, values.take(rows[places])):
            return False
    return True
