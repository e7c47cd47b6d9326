"""Telling an edge list's title lines and header from its links."""

import re
from collections import Counter
from itertools import chain

from gpustat._graph.links import LineError, excerpt, integer_digits, is_number
from gpustat._graph.placeholders import may_be_missing
from gpustat._graph.records import Row

SOURCE_WORDS = {"from", "source", "src", "focal", "origin", "orig"}
TARGET_WORDS = {"to", "target", "dst", "dest", "destination", "neighbour", "neighbor", "nbr", "nb"}
WEIGHT_WORDS = {"weight", "weights", "w", "wt", "wts", "wgt", "wij"}
_AREA_WORDS = {"id", "area", "region", "county", "district", "zone", "node", "name", "code", "fips"}
_HEADING_WORDS = SOURCE_WORDS | TARGET_WORDS | _AREA_WORDS
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
MAX_TITLE_ROWS = 10


def words_in(name: str) -> set[str]:
    """Return the words in a column's name, such as ``src_FIPS`` or ``fromId``."""
    return {word.lower() for word in _WORD.findall(name)}


def _is_heading(cell: str) -> bool:
    words = words_in(_stem(cell))
    return bool(words) and words <= _HEADING_WORDS


def _is_text(cell: str) -> bool:
    """Say whether a cell is a word, rather than a number or a code such as 2A."""
    return bool(cell) and not cell[0].isdigit() and not is_number(cell)


def _stem(cell: str) -> str:
    """Return a name without the number or letter that ends it, as in ``id2`` or ``Area B``."""
    return re.sub(r"[ _][A-Za-z]$", "", cell.rstrip("0123456789"))


class _Table:
    """The rows of an edge list, with tests that use the whole table to classify its first rows."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = [cells for _, cells in rows]
        self.uses = Counter(chain.from_iterable(dict.fromkeys(self.rows)))

    def recurs(self, cell: str) -> bool:
        """Say whether a cell's text occurs more than once. Ids do, and headings do not."""
        return bool(cell) and self.uses[cell] > 1

    def is_numbered(self, start: int) -> bool:
        """Say whether the rows from `start` on link numbered areas."""
        rest = self.rows[start:]
        others = (
            cell
            for cells in rest
            for column, cell in enumerate(cells[:2])
            if not cell.isdigit() and not (column and may_be_missing(cell))
        )
        return bool(rest) and not any(map(_is_text, others))

    def is_two_way(self, start: int) -> bool:
        """Say whether each link from `start` on is listed in both directions."""
        pairs = {cells[:2] for cells in self.rows[start:]}
        return bool(pairs) and all(pair[::-1] in pairs for pair in pairs)

    def is_link(self, row_number: int) -> bool:
        """Say whether a row is certainly data."""
        cells = self.rows[row_number][:2]
        return all(integer_digits(cell) for cell in cells if cell) or any(map(self.recurs, cells))

    def is_header(self, row_number: int) -> bool:
        """Say whether a row certainly names the columns."""
        cells, rest = self.rows[row_number], self.rows[row_number + 1 :]
        names = [cell for cell in cells if cell]
        if len(names) < 2 or any(map(is_number, names)):
            return False
        if any(
            words_in(a) & SOURCE_WORDS and words_in(b) & TARGET_WORDS
            for a in names[:9]
            for b in names[:9]
        ):
            return sum(map(self.recurs, names)) < 2
        if any(map(self.recurs, names)):
            return False
        has_numbers_below = rest and len(rest[-1]) >= len(cells) > 2 and is_number(rest[-1][-1])
        if has_numbers_below and not may_be_missing(cells[-1]):
            return True
        if all(map(_is_text, names)) and self.is_numbered(row_number + 1):
            return True
        return any(map(_is_heading, names)) and not self.resembles_ids(row_number)

    def resembles_ids(self, row_number: int) -> bool:
        """Say whether a row's cells differ from other ids only in their endings."""
        stems = set(map(_stem, self.uses.keys() - set(self.rows[row_number])))
        return all(_stem(cell) in stems for cell in self.rows[row_number][:2])

    def is_overlong(self, row_number: int) -> bool:
        """Say whether a row has more cells than any below it."""
        below = max(map(len, self.rows[row_number + 1 :]), default=None)
        return below is not None and len(self.rows[row_number]) > below

    def is_title(self, row_number: int) -> bool:
        """Say whether a row is a line of prose above the table."""
        cells = self.rows[row_number]
        if row_number + 1 == len(self.rows) or self.is_link(row_number):
            return False
        is_sentence = " " in cells[0] and self.is_numbered(row_number + 1)
        return is_sentence or len(cells) == 1 or self.is_overlong(row_number)

    def guess_header(self, row_number: int) -> bool | None:
        """Guess whether this row, the first after any titles, is a header. None means unsure."""
        cells = self.rows[row_number]
        if not cells[0]:
            return True
        if cells == tuple(map(str, range(len(cells)))) and row_number + 1 < len(self.rows):
            # pandas numbers the columns of a frame that has no names.
            used = {cell for row in self.rows[row_number + 1 :] for cell in row[:2]}
            if "0" not in used and self.is_two_way(row_number + 1):
                return True
            if not used & {"0", "1", "2", "3"}:
                return None
        if self.is_numbered(row_number + 1) and any(map(_is_text, cells[:2])):
            return None
        if self.is_link(row_number) or self.resembles_ids(row_number) or any(map(is_number, cells)):
            return False
        if len(cells) < 2 or not cells[1]:
            return None
        return True if self.is_two_way(row_number + 1) and _is_text(cells[0]) else None


def split_header(rows: list[Row], header: bool | None) -> tuple[Row | None, list[Row]]:
    """Return the row that names the columns, if there is one, and the rows of data."""
    table = _Table(rows)
    if header is not False:
        header_row = None
        for row_number in range(min(len(rows), MAX_TITLE_ROWS)):
            if table.is_header(row_number):
                header_row = row_number
            elif table.is_link(row_number):
                break
        # A title that was split at its spaces can look like a header, but is wider than the table.
        if header_row is not None and not table.is_overlong(header_row):
            return rows[header_row], rows[header_row + 1 :]
    row_number = 0
    while row_number < MAX_TITLE_ROWS and table.is_title(row_number):
        row_number += 1
    is_header = table.guess_header(row_number) if header is None else header
    if is_header is None:
        line, cells = rows[row_number]
        raise LineError(
            line,
            f"cannot tell whether {excerpt(', '.join(cells))} is a heading or data; pass "
            "header=True or header=False",
        )
    return (rows[row_number], rows[row_number + 1 :]) if is_header else (None, rows[row_number:])
