"""Telling an edge list's titles and header from its links, and what its columns hold."""

import re
from collections import Counter
from itertools import chain

from gpustat._graph.links import LineError, is_number, shown, whole
from gpustat._graph.placeholders import may_be_missing
from gpustat._graph.records import Row

SOURCE = {"from", "source", "src", "focal", "origin", "orig"}
TARGET = {"to", "target", "dst", "dest", "destination", "neighbour", "neighbor", "nbr", "nb"}
WEIGHT = {"weight", "weights", "w", "wt", "wts", "wgt", "wij"}
_AREA = {"id", "area", "region", "county", "district", "zone", "node", "name", "code", "fips"}
_HEADINGS = SOURCE | TARGET | _AREA
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
MAX_TITLES = 10


def words(name: str) -> set[str]:
    """Give the words in a column's name, such as ``src_FIPS`` or ``fromId``."""
    return {word.lower() for word in _WORD.findall(name)}


def _is_heading(cell: str) -> bool:
    own = words(_stem(cell))
    return bool(own) and own <= _HEADINGS


def _is_text(cell: str) -> bool:
    """Say whether a cell could not be among numbered ids, as a code such as 2A could."""
    return bool(cell) and not cell[0].isdigit() and not is_number(cell)


def _stem(cell: str) -> str:
    """Give a name without the number or letter that ends it, as in ``id2`` or ``Area B``."""
    return re.sub(r"[ _][A-Za-z]$", "", cell.rstrip("0123456789"))


class _Evidence:
    """What the whole table says about its first rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = [cells for _, cells in rows]
        self.uses = Counter(chain.from_iterable(dict.fromkeys(self.rows)))

    def recurs(self, cell: str) -> bool:
        """Say whether a cell's text is found in another row, as a heading's is not."""
        return bool(cell) and self.uses[cell] > 1

    def is_numbered(self, start: int) -> bool:
        """Say whether the rows from `start` on link numbered areas."""
        rest = self.rows[start:]
        others = (
            cell
            for cells in rest
            for at, cell in enumerate(cells[:2])
            if not cell.isdigit() and not (at and may_be_missing(cell))
        )
        return bool(rest) and not any(map(_is_text, others))

    def is_two_way(self, start: int) -> bool:
        """Say whether each link from `start` on is listed in both directions."""
        pairs = {cells[:2] for cells in self.rows[start:]}
        return bool(pairs) and all(pair[::-1] in pairs for pair in pairs)

    def is_link(self, at: int) -> bool:
        """Say whether a row is surely data."""
        cells = self.rows[at][:2]
        return all(whole(cell) for cell in cells if cell) or any(map(self.recurs, cells))

    def is_header(self, at: int) -> bool:
        """Say whether a row surely names the columns."""
        cells, rest = self.rows[at], self.rows[at + 1 :]
        names = [cell for cell in cells if cell]
        if len(names) < 2 or any(map(is_number, names)):
            return False
        if any(words(a) & SOURCE and words(b) & TARGET for a in names[:9] for b in names[:9]):
            return sum(map(self.recurs, names)) < 2
        if any(map(self.recurs, names)):
            return False
        heads_numbers = rest and len(rest[-1]) >= len(cells) > 2 and is_number(rest[-1][-1])
        if heads_numbers and not may_be_missing(cells[-1]):
            return True
        if all(map(_is_text, names)) and self.is_numbered(at + 1):
            return True
        return any(map(_is_heading, names)) and not self.resembles_ids(at)

    def resembles_ids(self, at: int) -> bool:
        """Say whether a row's cells differ from other ids only in their endings."""
        stems = set(map(_stem, self.uses.keys() - set(self.rows[at])))
        return all(_stem(cell) in stems for cell in self.rows[at][:2])

    def is_overlong(self, at: int) -> bool:
        """Say whether a row has more cells than any below it."""
        below = max(map(len, self.rows[at + 1 :]), default=None)
        return below is not None and len(self.rows[at]) > below

    def is_title(self, at: int) -> bool:
        """Say whether a row is a line of prose above the table."""
        cells = self.rows[at]
        if at + 1 == len(self.rows) or self.is_link(at):
            return False
        is_sentence = " " in cells[0] and self.is_numbered(at + 1)
        return is_sentence or len(cells) == 1 or self.is_overlong(at)

    def is_doubtful_header(self, at: int) -> bool | None:
        """Judge a first row that is not plainly a header. None is no verdict."""
        cells = self.rows[at]
        if not cells[0]:
            return True
        if cells == tuple(map(str, range(len(cells)))) and at + 1 < len(self.rows):
            # pandas numbers the columns of a frame that has no names.
            used = {cell for row in self.rows[at + 1 :] for cell in row[:2]}
            if "0" not in used and self.is_two_way(at + 1):
                return True
            if not used & {"0", "1", "2", "3"}:
                return None
        if self.is_numbered(at + 1) and any(map(_is_text, cells[:2])):
            return None
        if self.is_link(at) or self.resembles_ids(at) or any(map(is_number, cells)):
            return False
        if len(cells) < 2 or not cells[1]:
            return None
        return True if self.is_two_way(at + 1) and _is_text(cells[0]) else None


def split_header(rows: list[Row], header: bool | None) -> tuple[Row | None, list[Row]]:
    """Give the row that names the columns, if there is one, and the rows of data."""
    evidence = _Evidence(rows)
    if header is not False:
        found = None
        for at in range(min(len(rows), MAX_TITLES)):
            if evidence.is_header(at):
                found = at
            elif evidence.is_link(at):
                break
        # A title that is cut at its spaces can pass for a header, but is wider than the table.
        if found is not None and not evidence.is_overlong(found):
            return rows[found], rows[found + 1 :]
    at = 0
    while at < MAX_TITLES and evidence.is_title(at):
        at += 1
    verdict = evidence.is_doubtful_header(at) if header is None else header
    if verdict is None:
        line, cells = rows[at]
        raise LineError(
            line,
            f"cannot tell whether {shown(', '.join(cells))} is a heading or data; pass header=True "
            "or header=False",
        )
    return (rows[at], rows[at + 1 :]) if verdict else (None, rows[at:])
