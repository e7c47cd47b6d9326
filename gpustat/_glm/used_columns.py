"""Which columns of a formula's table a model has used, and so which its pickle holds."""

from collections.abc import Collection, Iterable
from typing import Any

from gpustat._base.names import quote
from gpustat._input import arrays, frames


def require(names: Iterable[str], present: Collection[str], is_pruned: bool) -> None:
    """Refuse names that the table lacks. It `is_pruned` if the model came from a pickle."""
    if not is_pruned:
        frames.require(names, dict.fromkeys(present), "data")
    elif absent := [name for name in names if name not in present]:
        raise ValueError(
            f"the model has no column {quote(absent)}: it was pickled or copied, which "
            f"keeps only the columns that it had used ({quote(present, 20) or 'none'}). "
            "Pass the column's values in place of its name"
        )


def bare(column: Any) -> Any:
    """Give a column without what it carries of its table: notes, and other rows' categories."""
    if not arrays.is_pandas(column, "Series"):
        return column
    is_categorical = hasattr(column, "cat")
    column = column.cat.remove_unused_categories() if is_categorical else column.copy(deep=False)
    column.attrs = {}
    return column
