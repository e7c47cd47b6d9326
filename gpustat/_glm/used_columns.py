"""The columns of a formula's table that a model has used. Its pickle holds no others."""

import copy
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from gpustat._base.names import quote
from gpustat._input import arrays, frames, libraries


def require(names: Iterable[str], available: Collection[str], is_pruned: bool) -> None:
    """Refuse names that are not `available`. `is_pruned` means that a pickle dropped columns."""
    if not is_pruned:
        frames.require_columns(names, dict.fromkeys(available), "data")
    elif absent := [name for name in names if name not in available]:
        raise ValueError(
            f"the model has no column {quote(absent)}: it was pickled or copied, which "
            f"keeps only the columns that it had used ({quote(available, 20) or 'none'}). "
            "Pass the column's values in place of its name"
        )


def with_copies(columns: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Give a table in which the named columns are safe from the user's later changes."""
    named = ((name, columns[name]) for name in names)
    return {**columns, **{n: c.copy() if hasattr(c, "copy") else copy.copy(c) for n, c in named}}


def strip_metadata(column: Any) -> object:
    """Remove what a pandas column reveals of its table: `attrs`, and unused categories."""
    if not arrays.is_pandas(column, "Series"):
        return column
    is_categorical = libraries.is_categorical(column)
    column = column.cat.remove_unused_categories() if is_categorical else column.copy(deep=False)
    column.attrs = {}
    return column
