"""Leaving rows out of a long table, so that a factor of many levels does not hide the rest."""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpustat._report import rendering

if TYPE_CHECKING:
    import pandas as pd

_MAX_TERM_ROWS = 20  # a longer term is shortened to its first and last rows
_FIRST_ROWS, _LAST_ROWS = 5, 2


class Gap(NamedTuple):
    """Consecutive rows that are left out."""

    size: int
    term: str | None = None  # the term that they all belong to, if there is one

    def __str__(self) -> str:
        return f"... {self.size:,} more" + (f" of {self.term}" if self.term else "")


def shorten_terms(labels: Sequence[Hashable], terms: Mapping[str, str]) -> list[int | Gap]:
    """List the rows' positions, with a gap in each long term. `terms` maps labels to terms."""
    lines: list[int | Gap] = []
    start = 0
    for term, run in itertools.groupby(terms.get(str(label)) for label in labels):
        rows = range(start, start := start + sum(1 for _ in run))
        if term is None or len(rows) <= _MAX_TERM_ROWS:
            lines += rows
        else:
            gap = Gap(len(rows) - _FIRST_ROWS - _LAST_ROWS, term)
            lines += [*rows[:_FIRST_ROWS], gap, *rows[-_LAST_ROWS:]]
    return lines


def _cut_middle(lines: list[int | Gap], max_lines: int) -> list[int | Gap]:
    if len(lines) <= max_lines:
        return lines
    half = max(max_lines // 2, 1)
    size = sum(line.size if isinstance(line, Gap) else 1 for line in lines[half:-half])
    return [*lines[:half], Gap(size), *lines[-half:]] if size else lines


def shorten(labels: Sequence[Hashable], terms: Mapping[str, str], max_rows: int) -> list[int | Gap]:
    """List the positions of the rows to show, with gaps for the others.

    Beyond `max_rows`, the long terms are shortened. If that is not enough, so is the whole table.
    """
    if len(labels) <= max_rows:
        return list(range(len(labels)))
    return _cut_middle(shorten_terms(labels, terms), max_rows)


def format_cells(
    frame: "pd.DataFrame", terms: Mapping[str, str], max_rows: int | None
) -> tuple[rendering.Cells, int]:
    """Format the rows of a frame that `shorten` picks, and count those that were left out."""
    lines = shorten(frame.index.tolist(), terms, max_rows or len(frame))
    shown = [line for line in lines if isinstance(line, int)]
    header, *body = rendering.format_cells(frame.iloc[shown])
    rows, blanks = iter(body), [""] * len(frame.columns)
    cells = [
        next(rows) if isinstance(line, int) else [rendering.printable(str(line)), *blanks]
        for line in lines
    ]
    return [header, *cells], len(frame) - len(shown)
