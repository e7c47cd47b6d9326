"""The arguments that `marginal_effects`, `marginal_means` and `plot_effect` share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpustat._base.names import repeated
from gpustat._input import arrays

_MAX_BY_NAMES = 8  # a longer list of text has a label for each row


def read_by(by: Any) -> dict[str, object]:
    """Give each column of `by` under its name. A column is its name, or a label for each row."""
    if by is None or isinstance(by, Mapping):
        return {str(name): column for name, column in (by or {}).items()}
    names = [by] if isinstance(by, str) else by
    is_list = isinstance(names, list | tuple) and len(names) <= _MAX_BY_NAMES
    if is_list and all(isinstance(name, str) for name in names) and not repeated(names):
        return {name: name for name in names}
    if columns := arrays.named_columns(by):
        return {str(name): column for name, column in columns}
    name = getattr(by, "name", None)
    return {name if isinstance(name, str) and name else "group": by}


@dataclass(frozen=True)
class Options:
    """The user's arguments. `method` is for messages."""

    method: str
    by: Mapping[str, object]
    new: object
    weights: object
    offset: object
    exposure: object
    level: float
    random_effects: object
    thin: int | None

    @property
    def offsets(self) -> dict[str, Any]:
        """The offset and the exposure, if they were given."""
        given = {"offset": self.offset, "exposure": self.exposure}
        return {name: value for name, value in given.items() if value is not None}

    def refuse(self, name: str, subject: str) -> None:
        """Raise if the argument was given, as it is only for `subject`."""
        if getattr(self, name) is not None:
            raise ValueError(f"{name} is only for {subject}")
