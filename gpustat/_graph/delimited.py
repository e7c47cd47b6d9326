"""Splitting the lines of an edge list into cells, at a separator that is found from the text."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from gpustat._graph.links import LineError
from gpustat._graph.records import Row
from gpustat._graph.text import Text

# Excel's way to declare the separator, in the first line.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_SPACED_NUMBERS = re.compile(r"[0-9.]+\s+[0-9.]+(?:\s+[0-9.,]+)?")
_QUOTED = re.compile(r'"[^"]*"')


def _detect_separator(content: Text) -> str:
    # Look at the end of the file, which has no titles.
    sample = [_QUOTED.sub("x", line.strip()) for line in content.last_lines(50)]
    spaced = [line for line in sample if _SPACED_NUMBERS.fullmatch(line)]
    if 2 * len(spaced) > len(sample):
        is_tabbed = all(line.split("\t") == line.split() for line in spaced)
        return "\t" if is_tabbed else " "
    # A comma comes last, as it may be a decimal mark or part of a name.
    for candidate in "\t;|,":
        if 2 * sum(candidate in line for line in sample) >= len(sample):
            return candidate
    return next((candidate for candidate in "\t;|," if candidate in sample[-1]), " ")


def _split_line(line: int, text: str, separator: str) -> tuple[str, ...]:
    if '"' not in text:
        cells = text.split(None if separator == " " else separator)
    elif text.count('"') % 2:
        raise LineError(line, "a quotation mark is never closed")
    else:
        text = " ".join(text.split()) if separator == " " else text
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        except (csv.Error, ValueError) as error:
            raise LineError(line, str(error)) from None
    stripped = tuple(map(str.strip, cells))
    if "'" in text:
        return tuple(cell[1:-1] if cell[:1] == cell[-1:] == "'" else cell for cell in stripped)
    return stripped


def split_cells(content: Text) -> Iterator[Row]:
    """Yield the number and the cells of each line that has any."""
    declared = _SEPARATOR_LINE.fullmatch(next(iter(content))[1])
    separator = declared[1] if declared else _detect_separator(content)
    for line, text in islice(content, bool(declared), None):
        if any(cells := _split_line(line, text, separator)):
            yield line, cells
