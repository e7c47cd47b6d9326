"""Testing whether an expression is row-wise: whether each row's value depends on that row alone.

Only such an expression can be computed for new rows. The test evaluates it again on subsets of the
training rows, and compares the values.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._formula.values import Values
from gpustat._input import arrays

_SPACED_ROWS = 8
_MAX_COLUMNS = 4  # the most columns of a basis from which test rows are chosen


def probe_rows(frame: "pd.DataFrame", values: Values) -> NDArray[np.intp]:
    """Choose the rows that are most likely to reveal a dependence on other rows.

    Clipping changes only extreme values, imputation only missing ones, pooling only rare labels,
    and grouping only repeated values. So each column gives one row of each sort.
    """
    present = np.flatnonzero(~values.is_missing)
    if not present.size:
        return present
    positions = np.linspace(0, present.size - 1, _SPACED_ROWS).astype(np.intp).tolist()
    for full_column in [*(column for _, column in frame.items()), *values.columns[:_MAX_COLUMNS]]:
        column = full_column if present.size == len(full_column) else full_column.take(present)
        positions.append(column.isna().to_numpy().argmax())
        codes = column.factorize(use_na_sentinel=False)[0]
        counts = np.bincount(codes)[codes]
        positions += [counts.argmin(), len(counts) - 1 - counts[::-1].argmax()]
        if column.dtype.kind in "biufmM" and column.notna().any():
            positions += [column.argmin(), column.argmax()]
    return present.take(np.unique(positions))


def subsets(frame: "pd.DataFrame", *row_sets: NDArray[np.intp]) -> Iterator["pd.DataFrame"]:
    """Give subsets of rows as a user would pass them: a default index starts again from 0."""
    has_default_index = arrays.is_default_index(frame.index)
    for subset in map(frame.take, row_sets):
        yield subset.reset_index(drop=True) if has_default_index else subset


def tolerance(frame: "pd.DataFrame") -> float:
    """Give the relative error that rounding may cause in a value computed from these columns."""
    is_narrow = any(dtype.kind == "f" and dtype != np.float64 for dtype in frame.dtypes)
    return 1e-5 if is_narrow else 1e-10


def reproduces(
    evaluate: Callable[["pd.DataFrame"], Values], frame: "pd.DataFrame", expected: Values
) -> bool:
    """Say whether an expression can be evaluated on some rows, and gives the expected values."""
    try:
        return expected.agrees_with(evaluate(frame), tolerance(frame))
    except (ValueError, TypeError):
        return False


def is_rowwise(
    evaluate: Callable[["pd.DataFrame"], Values], frame: "pd.DataFrame", values: Values
) -> bool:
    """Say whether rows keep their values when reordered, taken alone, or in half of the table."""
    rows = probe_rows(frame, values)
    if not rows.size:
        return True
    halves = [np.arange(first, len(frame), 2) for first in range(min(len(frame), 2))]
    row_sets = [
        row_set
        for row_set in [rows[::-1], *rows[:, None], *halves]
        if not values.is_missing[row_set].all()
    ]
    pairs = zip(subsets(frame, *row_sets), row_sets, strict=True)
    return all(reproduces(evaluate, subset, values.take(row_set)) for subset, row_set in pairs)
