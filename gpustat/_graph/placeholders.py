"""Telling areas' ids from placeholders: the words that tables hold where there is no id."""

import re
from collections.abc import Collection

from gpustat._graph.links import LineError, Links, excerpt, integer_digits, is_number

# What spreadsheets, databases and people write for a missing value. No place has such a name.
_BLANK = re.compile(r"[\W_]*|#?n/a|n\.a\.?|<na>|\\N|\(?(?:null|blank)\)?", re.I)
# These also mean a missing value, but some are names too: NA is Namibia, Nan a province, and None a
# town.
_MISSING_WORD = re.compile(r"na|nan|none|nil|missing|empty|no[ _]neighbou?rs?", re.I)
_FORMULA_ERROR = re.compile(r"#[A-Z_/0]+[!?]|Err:[0-9]+")  # from a spreadsheet
_CODE = re.compile(r"(?:[A-Za-z]{1,3}[-_.]?)?[0-9][\w.,+-]*")  # such as 2A or E06000001


def may_be_missing(text: str) -> bool:
    """Say whether text is a usual way to write that there is no value."""
    return bool(_BLANK.fullmatch(text) or _MISSING_WORD.fullmatch(text))


def classify_placeholders(names: Collection[str]) -> tuple[set[str], set[str]]:
    """Pick out the names that are not ids.

    Return those that mean a missing value, and the stray ones, which are errors. A stray name is a
    spreadsheet's error code, or a word among ids that are mostly integers.
    """
    words = {name for name in names if not (_CODE.fullmatch(name) or is_number(name))}
    errors = set(filter(_FORMULA_ERROR.fullmatch, words))
    unknown = {word for word in words if not may_be_missing(word)} - errors
    if len(names) - len(words) < max(len(unknown), 1):  # the ids are words themselves
        return set(filter(_BLANK.fullmatch, words)), errors
    is_numbered = sum(integer_digits(name) is not None for name in names) >= len(unknown)
    return words - unknown - errors, errors | unknown if is_numbered else errors


def refuse_stray_words(links: Links, words: Collection[str]) -> None:
    """Refuse the first link that names one of these words."""
    rows = zip(links.lines, links.sources, links.targets, strict=True) if words else ()
    for line, *ends in rows:
        if stray := [name for name in ends if name in words]:
            raise LineError(
                line,
                f"{excerpt(stray[0])} is not like the other ids, so it is taken for no area; put "
                "an id like theirs in its place, which for an island is the area's own",
            )
