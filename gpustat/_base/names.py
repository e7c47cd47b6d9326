"""Lists of names: quoting them, and keeping them apart."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any


def quote(names: Iterable[object], most: int = 10) -> str:
    """List names for a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def repeated(names: Iterable[Any]) -> list[Any]:
    """Give the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def free_name(name: str, *taken: Collection[str]) -> str:
    """Add underscores to a name until it is in none of the collections."""
    while any(name in names for names in taken):
        name += "_"
    return name
