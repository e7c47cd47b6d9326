"""The common form of every neighbour file: links between ids that are still text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from gpustat._graph.neighbours import Neighbours

# An integer may have an exponent: R writes 100000 as 1e+05, and numpy.savetxt always uses one.
_INTEGER = re.compile(r"(-?[0-9]{1,30})(?:[.,]0+)?|[0-9](?:\.[0-9]{1,30})?e\+[01][0-9]")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")


class LineError(Exception):
    """An error at one line of a file. The caller adds the file's name."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass
class Links:
    """The content of a file. The first four lists have an item for each link."""

    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    values: list[str] | None = None
    # The areas that the file lists separately from its links, so islands are included.
    areas: list[str] = field(default_factory=list)
    are_weights: bool = False  # the file itself calls its values weights
    may_be_undirected: bool = False  # the format allows each link to be listed only once
    # Whether the file implies an order of the areas. If not, ids that count from 0 or 1 are taken
    # as the row numbers of the data.
    has_order: bool = True
    warning: str = ""  # for the user, if something had to be assumed


def excerpt(text: str) -> str:
    """Quote a piece of a file, cut to 50 characters."""
    return repr(text if len(text) <= 50 else text[:47] + "...")


def integer_digits(text: str) -> str | None:
    """Return the digits of an integer written as 7, 7.0 or 7e+00, or None for other text."""
    if len(text) <= 30 and text.isascii() and text.isdigit():
        return text
    if not (match := _INTEGER.fullmatch(text)):
        return None
    if match[1]:
        return match[1]
    value = Decimal(text)
    return str(int(value)) if value == int(value) else None


def parse_count(text: str, line: int, what: str) -> int:
    """Read a count. `what` describes it in the error message."""
    digits = integer_digits(text)
    if digits is None or digits.startswith("-"):
        raise LineError(line, f"expected {what}, but found {excerpt(text)}")
    return int(digits)


def parse_number(text: str) -> float:
    """Read a number with a decimal point or comma. Return NaN for other text."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan


def is_number(text: str) -> bool:
    """Say whether text is a number."""
    return _NUMBER.fullmatch(text) is not None


def ids_by_name(names: Iterable[str]) -> dict[str, int] | dict[str, str]:
    """Map each name in a file to its id, in the sorted order of the ids.

    The ids are integers if every name is an integer without leading zeros, and otherwise strings.
    """
    unique = dict.fromkeys(names)  # keeps the file's order, which is often sorted and so sorts fast
    digits = {name: text for name in unique if (text := integer_digits(name))}
    if len(digits) < len(unique):
        return {name: name for name in sorted(unique)}
    ordered = sorted((int(text), text, name) for name, text in digits.items())
    if all(str(value) == text for value, text, _ in ordered):
        return {name: value for value, _, name in ordered}
    return {name: text for _, text, name in ordered}


def are_positions(ids: Sequence[int | str]) -> bool:
    """Say whether ids count from 0 or from 1, in any order."""
    digits = {str(label).lstrip("0") or "0" for label in ids}
    return any(digits == set(map(str, range(first, first + len(ids)))) for first in (0, 1))


def lookalikes(ids: Iterable[int | str]) -> list[str]:
    """Return the ids that may be different spellings of the same area."""
    groups: dict[str, list[str]] = {}
    for label in ids:
        if isinstance(label, str):
            form = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
            groups.setdefault(form.lstrip("0").rstrip("."), []).append(label)
    return [label for group in groups.values() if len(group) > 1 for label in group]


def _check_weights(links: Links, values: NDArray[np.float64], keys: NDArray[np.int64]) -> None:
    """Refuse a bad weight, or a link with two. `keys` identifies links, with -1 for self-links."""
    assert links.values is not None
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    for is_bad, problem in [
        (~np.isfinite(values) | (values < 0), "which is not a finite number of 0 or more"),
        (values != values[first][group], "but was listed earlier with another"),
    ]:
        if (bad := np.flatnonzero(is_bad & (keys >= 0))).size:
            i = bad[0]
            raise LineError(
                links.lines[i],
                f"the link from {excerpt(links.sources[i])} to {excerpt(links.targets[i])} has the "
                f"weight {excerpt(links.values[i])}, {problem}",
            )


def assemble(links: Links, use_values: bool) -> Neighbours:
    """Build the graph, with its areas sorted by id."""
    from scipy import sparse

    ids_of_names = ids_by_name([*links.areas, *links.sources, *links.targets])
    ids: list[int | str] = list(dict.fromkeys(ids_of_names.values()))
    count = len(ids)
    position_of_id = {label: index for index, label in enumerate(ids)}
    position = {name: position_of_id[label] for name, label in ids_of_names.items()}.__getitem__
    rows = np.fromiter(map(position, links.sources), np.int64)
    columns = np.fromiter(map(position, links.targets), np.int64)
    keys = np.where(rows == columns, -1, rows * count + columns)

    values = np.ones(len(keys))
    if links.values is not None:
        parsed = {text: parse_number(text) for text in set(links.values)}
        values = np.fromiter(map(parsed.__getitem__, links.values), np.float64)
        if use_values:
            _check_weights(links, values, keys)

    keys, first = np.unique(keys, return_index=True)
    first = first[keys >= 0]
    i, j, values = rows[first], columns[first], values[first]
    if links.may_be_undirected and not np.isin(j * count + i, keys, assume_unique=True).any():
        i, j, values = np.append(i, j), np.append(j, i), np.tile(values, 2)
    # A distance of 0 is still a link, but a weight of 0 is not.
    is_link = (values != 0) | (not links.are_weights)
    matrix = sparse.coo_array((values if use_values else is_link, (i, j)), shape=(count, count))

    graph = Neighbours(matrix, ids)
    graph._has_unused_values = not use_values and bool((values[is_link] != 1).any())
    records = list(dict.fromkeys(map(position, links.areas or links.sources)))
    graph._is_reordered = records != sorted(records) and (links.has_order or not are_positions(ids))
    return graph
