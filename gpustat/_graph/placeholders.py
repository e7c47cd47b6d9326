"""Telling areas' ids from the words that tables hold in place of one."""

import re
from collections.abc import Collection

from gpustat._graph.links import LineError, Links, is_number, shown, whole

# What spreadsheets, databases and people write for no value. No place is called so.
_BLANK = re.compile(r"[\W_]*|#?n/a|n\.a\.?|<na>|\\N|\(?(?:null|blank)\)?", re.I)
# The same, but NA is also Namibia, Nan a province and None a town.
_NOTHING = re.compile(r"na|nan|none|nil|missing|empty|no[ _]neighbou?rs?", re.I)
_ERROR = re.compile(r"#[A-Z_/0]+[!?]|Err:[0-9]+")  # of a spreadsheet's formula
_CODE = re.compile(r"(?:[A-Za-z]{1,3}[-_.]?)?[0-9][\w.,+-]*")  # such as 2A or E06000001


def may_be_missing(text: str) -> bool:
    """Say whether text is a usual way to write that there is no value."""
    return bool(_BLANK.fullmatch(text) or _NOTHING.fullmatch(text))


def sift(names: Collection[str]) -> tuple[set[str], set[str]]:
    """Give the distinct names that stand for no area, and the others that cannot be areas."""
    words = {name for name in names if not (_CODE.fullmatch(name) or is_number(name))}
    errors = set(filter(_ERROR.fullmatch, words))
    unknown = {word for word in words if not may_be_missing(word)} - errors
    if len(names) - len(words) < max(len(unknown), 1):  # the areas have names
        return set(filter(_BLANK.fullmatch, words)), errors
    is_numbered = sum(whole(name) is not None for name in names) >= len(unknown)
    return words - unknown - errors, errors | unknown if is_numbered else errors


def refuse_words(links: Links, words: Collection[str]) -> None:
    """Refuse the first link that names one of these."""
    rows = zip(links.lines, links.sources, links.targets, strict=True) if words else ()
    for line, *ends in rows:
        if found := [name for name in ends if name in words]:
            raise LineError(
                line,
                f"{shown(found[0])} is not like the other ids, so it is taken for no area; put "
                "an id like theirs in its place, which for an island is the area's own",
            )
