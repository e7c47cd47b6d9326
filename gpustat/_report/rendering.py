"""Rendering a table of results as text or as HTML. Every summary is shown through this module.

`format_cells` turns a frame into rows of strings, which `text_lines` or `html_table` lays out.
"""

import html
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Cells = Sequence[Sequence[str]]  # the header comes first, and each row starts with its label

_COLUMN_FORMATS = {
    "z": ".2f",
    "t": ".2f",
    "df": ".1f",
    "r_hat": ".3f",
    "ess_bulk": ".0f",
    "ess_tail": ".0f",
}


def printable(text: str) -> str:
    """Escape control characters, so that a user's name cannot break a line or a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _format_cell(value: object, column: str) -> str:
    """Write a float to the digits that matter in its column, and anything else in full."""
    if not isinstance(value, float | np.floating):
        return printable(str(value))
    value = float(value)
    if math.isnan(value):
        return "NaN"
    if column.startswith("P>"):  # a p-value
        return "<1e-300" if value < 1e-300 else f"{value:.2g}" if value < 0.001 else f"{value:.3f}"
    general = ".2g" if column == "mcse_mean" else ".5g"
    return format(value, _COLUMN_FORMATS.get(column, general) if abs(value) < 1e6 else general)


def format_cells(frame: "pd.DataFrame") -> list[list[str]]:
    """Write a frame's header, row labels and values as strings."""
    columns = [printable(str(column)) for column in frame.columns]
    rows = zip(frame.index, frame.to_numpy(object), strict=True)
    return [
        ["", *columns],
        *([printable(str(label)), *map(_format_cell, row, columns)] for label, row in rows),
    ]


def text_lines(cells: Cells) -> list[str]:
    """Align the cells, with the row labels to the left and the other columns to the right."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in cells
    ]


def html_element(tag: str, text: str, align: str = "right") -> str:
    """Wrap text in a tag. Neither a browser nor a notebook will read the text as markup."""
    style = f"text-align: {align}"
    if tag == "td":
        style += "; white-space: nowrap"  # or a browser may break 1e-10 at its minus sign
    # A notebook takes the text between two dollar signs for mathematics, unless each is in a tag.
    escaped = html.escape(text).replace("$", "<span>$</span>")
    return f'<{tag} style="{style}">{escaped}</{tag}>\n'


def html_rows(rows: Iterable[str]) -> str:
    """Make a table from the HTML of each row's cells."""
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def html_table(cells: Cells) -> str:
    """Make a table in which the header and the row labels are headings."""
    header, *body = cells
    rows = ["".join(html_element("th", text) for text in header)]
    for label, *texts in body:
        values = "".join(html_element("td", text) for text in texts)
        rows.append(html_element("th", label, "left") + values)
    return html_rows(rows)
