"""The levels of an absorbed term or a grouping factor: numbering, finding and saving them.

The levels are a pandas Index in their natural order, or a MultiIndex for a term such as
``firm:year``. So there is no Python object for each level.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpustat._glm.types import Index
from gpustat._input import frames, libraries
from gpustat._input import labels as label_checks
from gpustat._input.codes import encode_integers

if TYPE_CHECKING:
    from gpustat._formula.design import Design
    from gpustat._formula.syntax import Factor
    from gpustat._formula.values import Values

Codes: TypeAlias = NDArray[np.int32]  # each row's position among the levels

# Among more levels than this, ids that differ only in case are likely to be distinct.
MAX_COMPARED = 10_000


def _encoded(name: str, values: Values, role: str) -> tuple[NDArray[Any], Index]:
    if len(values.columns) != 1:
        raise ValueError(f"{role} must be one column, but {name} gives {len(values.columns)}")
    encoding = values.encoded()
    if not libraries.is_categorical(column := values.columns[0]):
        ordered = encoding.in_order(np.int32)
        if ordered is not encoding or not np.may_share_memory(ordered.codes, column.to_numpy()):
            return ordered.codes, ordered.labels.rename(name)
    # The codes may be the user's own array, which could change after the model is made.
    return encoding.codes.astype(np.int32), encoding.labels.rename(name)


def _crossed(parts: Sequence[tuple[NDArray[Any], Index]]) -> tuple[NDArray[Any], Index]:
    """Code the combinations of several variables' levels that occur, in sorted order."""
    codes, labels = parts[0]
    if not all(len(part_labels) for _, part_labels in parts):  # then every row is missing
        nothing = _combinations([part[1] for part in parts], [[]] * len(parts))
        return np.full(len(codes), -1, np.int32), nothing
    positions = [np.arange(len(labels))]  # of each combination's levels, by variable
    for part_codes, part_labels in parts[1:]:
        count = len(part_labels)
        keys = np.maximum(codes, 0, dtype=np.int64) * count + np.maximum(part_codes, 0)
        is_missing = (codes < 0) | (part_codes < 0)
        codes, distinct = encode_integers(keys).in_order(np.int32)
        codes = np.where(is_missing, -1, codes) if is_missing.any() else codes
        earlier, last = np.divmod(distinct.to_numpy(np.int64), count)
        positions = [*(column[earlier] for column in positions), last]
    return codes, _combinations([labels for _, labels in parts], positions)


def _combinations(levels: Sequence[Any], positions: Sequence[Any]) -> Index:
    import pandas as pd

    return pd.MultiIndex(levels, positions, names=[level.name for level in levels])


def encode(variables: Mapping[str, Values], role: str) -> tuple[Codes, Index]:
    """Code a term as `number` does, but with -1 for a missing value. `role` is for messages."""
    parts = [_encoded(name, values, role) for name, values in variables.items()]
    return parts[0] if len(parts) == 1 else _crossed(parts)


def number(variables: Mapping[str, Values]) -> tuple[Codes, Index]:
    """Code the levels of a term, given its variables' values by name.

    A row with a missing value gets the number that follows the last level's.
    """
    codes, labels = encode(variables, "an absorbed factor")
    if any(values.has_missing for values in variables.values()):
        codes = np.where(codes < 0, np.int32(len(labels)), codes)
    return codes, labels


def warn_if_suspicious(labels: Index, factor: str) -> None:
    """Warn of a level that may be typed in two ways, or be two ids. `factor` is for messages."""
    parts: Sequence[Index] = getattr(labels, "levels", [labels])
    for part in parts:
        subject = f"{part.name!r} in {factor}" if len(parts) > 1 else factor
        label_checks.warn_if_rounded(part, subject)
        if len(part) <= MAX_COMPARED:
            label_checks.warn_if_near_equal(part, f"{subject} has the levels")


def evaluate_new(
    design: Design, table: Mapping[str, Any], index: Index | None
) -> dict[Factor, Values]:
    """Give the values of some factors' variables on new rows, or nothing if there are no rows."""
    from gpustat._formula.design import label_columns

    frame = frames.frame_of(design.columns, table, "new", index, label_columns(design.variables))
    values = {}
    for factor, variable in design.variables.items() if len(frame) else ():
        variable.refuse_new_rows()
        values[factor] = variable.evaluate_new(frame, table)
    return values


def flatten(labels: Any) -> dict[str, Any]:
    """Give the values that a saved file holds."""
    if labels.nlevels > 1:
        labels = labels.remove_unused_levels()
        return {"levels": list(map(flatten, labels.levels)), "positions": list(labels.codes)}
    is_numeric = isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "fiub"
    return {"name": labels.name, "labels": labels.to_numpy() if is_numeric else labels.tolist()}


def restore(flat: Mapping[str, Any]) -> Index:
    """Undo `flatten`."""
    import pandas as pd

    labels: Index = (
        _combinations(list(map(restore, flat["levels"])), flat["positions"])
        if "levels" in flat
        else pd.Index(flat["labels"], name=flat["name"], tupleize_cols=False)
    )
    if not labels.is_unique:
        raise ValueError("a factor has a level more than once")
    return labels
