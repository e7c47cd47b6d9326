"""Cutting the lines of an edge list into cells."""

import csv
import re

from gpustat._car.neighbour_links import LineError
from gpustat._car.neighbour_records import Row

_DECLARED = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_SPACED_NUMBERS = re.compile(r"[0-9.]+\s+[0-9.]+(?:\s+[0-9.,]+)?")
_QUOTED = re.compile(r'"[^"]*"')


def _separator(lines: list[str]) -> str:
    # The end of the file is clear of titles.
    sample = [_QUOTED.sub("x", line.strip()) for line in lines[-50:]]
    spaced = [line for line in sample if _SPACED_NUMBERS.fullmatch(line)]
    if 2 * len(spaced) > len(sample):
        is_tabbed = all(line.split("\t") == line.split() for line in spaced)
        return "\t" if is_tabbed else " "
    # A comma comes last, as it may be a decimal mark or part of a name.
    for mark in "\t;|,":
        if 2 * sum(mark in line for line in sample) >= len(sample):
            return mark
    return next((mark for mark in "\t;|," if mark in sample[-1]), " ")


def _cells(line: int, text: str, separator: str) -> tuple[str, ...]:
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
    bare = tuple(map(str.strip, cells))
    if "'" in text:
        return tuple(cell[1:-1] if cell[:1] == cell[-1:] == "'" else cell for cell in bare)
    return bare


def split_cells(lines: list[tuple[int, str]]) -> list[Row]:
    """Give the cells of each line that has any."""
    if declared := _DECLARED.fullmatch(lines[0][1]):
        separator, lines = declared[1], lines[1:]
    else:
        separator = _separator([text for _, text in lines])
    rows = [(line, _cells(line, text, separator)) for line, text in lines]
    return [row for row in rows if any(row[1])]
