"""Which columns of a formula's table a model has used, and so which its pickle holds."""

from collections.abc import Collection, Iterable

from gpustat import _frames, _names


def require(names: Iterable[str], present: Collection[str], is_pruned: bool) -> None:
    """Refuse names that the table lacks. It `is_pruned` if the model came from a pickle."""
    if not is_pruned:
        _frames.require(names, dict.fromkeys(present), "data")
    elif absent := [name for name in names if name not in present]:
        raise ValueError(
            f"the model has no column {_names.quote(absent)}: it was pickled or copied, which "
            f"keeps only the columns that it had used ({_names.quote(present, 20) or 'none'}). "
            "Pass the column's values in place of its name"
        )
