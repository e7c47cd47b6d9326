"""Lists of names: quoting them in messages, and finding or avoiding duplicates."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import TypeVar

_Name = TypeVar("_Name")


def quote(names: Iterable[object], max_shown: int = 10) -> str:
    """List names for a message, and count those beyond the first `max_shown`."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - max_shown} more" if len(quoted) > max_shown else ""
    return ", ".join(quoted[:max_shown]) + rest


def repeated(names: Iterable[_Name]) -> list[_Name]:
    """Give the names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def free_name(name: str, *taken: Collection[str]) -> str:
    """Add underscores to a name until it is in none of the collections."""
    while any(name in names for names in taken):
        name += "_"
    return name


def without_spaces(term: str) -> str:
    """Spell a formula's term so that its spaces and its kind of quotes do not matter."""
    return "".join(term.split()).replace('"', "'")
