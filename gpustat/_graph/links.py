"""What every neighbour file comes to: links between ids that are still text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from gpustat._graph.neighbours import Neighbours

# R writes 100000 as 1e+05, and numpy.savetxt writes every number so.
_WHOLE = re.compile(r"(-?[0-9]{1,30})(?:[.,]0+)?|[0-9](?:\.[0-9]{1,30})?e\+[01][0-9]")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")


class LineError(Exception):
    """A fault in a file, for a caller that knows the file's name to report."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass
class Links:
    """The content of a file. The first four lists have an item for each link."""

    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    values: list[str] | None = None
    areas: list[str] = field(default_factory=list)  # named in their own right, so islands too
    are_weights: bool = False  # the file itself calls its values weights
    may_be_undirected: bool = False
    has_order: bool = True  # if not, ids that count from 0 or 1 are the numbers of the data's rows
    doubt: str = ""


def shown(text: str) -> str:
    """Quote a piece of a file, briefly."""
    return repr(text if len(text) <= 50 else text[:47] + "...")


def whole(text: str) -> str | None:
    """Give the digits of a whole number however it was saved, or None for other text."""
    if len(text) <= 30 and text.isascii() and text.isdigit():
        return text
    if not (found := _WHOLE.fullmatch(text)):
        return None
    if found[1]:
        return found[1]
    value = Decimal(text)
    return str(int(value)) if value == int(value) else None


def count_of(text: str, line: int, what: str) -> int:
    """Read a count."""
    digits = whole(text)
    if digits is None or digits.startswith("-"):
        raise LineError(line, f"expected {what}, but found {shown(text)}")
    return int(digits)


def number(text: str) -> float:
    """Read a number with a decimal point or comma. Other text gives NaN."""
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan


def is_number(text: str) -> bool:
    """Say whether text is a number."""
    return _NUMBER.fullmatch(text) is not None


def labels_of(names: Iterable[str]) -> dict[str, int] | dict[str, str]:
    """Give the id that each name stands for, in sorted order."""
    unique = dict.fromkeys(names)  # a file's own order is often sorted already
    digits = {name: text for name in unique if (text := whole(name))}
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
    """Give the ids that may be one area's, spelt in several ways."""
    groups: dict[str, list[str]] = {}
    for label in ids:
        if isinstance(label, str):
            form = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
            groups.setdefault(form.lstrip("0").rstrip("."), []).append(label)
    return [label for group in groups.values() if len(group) > 1 for label in group]


def _check_weights(links: Links, values: NDArray[np.float64], keys: NDArray[np.int64]) -> None:
    """Refuse a weight that cannot be one, and a link with two. A key below 0 is a self-link."""
    assert links.values is not None
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    for is_bad, fault in [
        (~np.isfinite(values) | (values < 0), "which is not a finite number of 0 or more"),
        (values != values[first][group], "but was listed earlier with another"),
    ]:
        if (bad := np.flatnonzero(is_bad & (keys >= 0))).size:
            at = bad[0]
            raise LineError(
                links.lines[at],
                f"the link from {shown(links.sources[at])} to {shown(links.targets[at])} has the "
                f"weight {shown(links.values[at])}, {fault}",
            )


def assemble(links: Links, use_values: bool) -> Neighbours:
    """Make the graph, with its areas in the order of their ids."""
    from scipy import sparse

    labels = labels_of([*links.areas, *links.sources, *links.targets])
    ids: list[int | str] = list(dict.fromkeys(labels.values()))
    count = len(ids)
    places = {label: at for at, label in enumerate(ids)}
    place = {name: places[label] for name, label in labels.items()}.__getitem__
    rows = np.fromiter(map(place, links.sources), np.int64)
    columns = np.fromiter(map(place, links.targets), np.int64)
    keys = np.where(rows == columns, -1, rows * count + columns)

    values = np.ones(len(keys))
    if links.values is not None:
        parsed = {text: number(text) for text in set(links.values)}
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
    records = list(dict.fromkeys(map(place, links.areas or links.sources)))
    graph._is_reordered = records != sorted(records) and (links.has_order or not are_positions(ids))
    return graph
