"""Rendering a table of results as text or as HTML. `latex` has the third form.

`format_cells` turns a frame into rows of strings, which `text_lines` or `html_table` lays out.
"""

import html
import math
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Cells = Sequence[Sequence[str]]  # the header comes first, and each row starts with its label

_COLUMN_FORMATS = {
    "z": ".2f",
    "t": ".2f",
    "df": ".1f",
    "deviance": ".7g",
    "r_hat": ".3f",
    "ess_bulk": ".0f",
    "ess_tail": ".0f",
}

# A notebook reads $x$, \(x\), \[x\] and \begin{x} as mathematics, unless a tag breaks them up.
_MATH_DELIMITER = re.compile(r"\$|\\(?=[()[\]]|begin|(eq)?ref)")


def printable(text: str) -> str:
    """Escape control characters, so that a user's name cannot break a line or a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_pvalue(value: float) -> str:
    """Write a p-value with three decimals, or with two digits if it is smaller than that."""
    return "<1e-300" if value < 1e-300 else f"{value:.2g}" if value < 0.001 else f"{value:.3f}"


def _format_cell(value: object, column: str) -> str:
    """Write a float to the digits that matter in its column, and anything else in full."""
    if not isinstance(value, float | np.floating):
        return printable(str(value))
    value = float(value)
    if math.isnan(value):
        return "NaN"
    if column.startswith("P>"):
        return format_pvalue(value)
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


def text_width(text: str) -> int:
    """Count the columns that a terminal gives a text: two for a wide letter, none for an accent."""
    if text.isascii():
        return len(text)
    letters = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in letters)


def text_lines(cells: Cells) -> list[str]:
    """Align the cells, with the row labels to the left and the other columns to the right."""
    widths = [max(map(text_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - text_width(text)) for text, width in zip(row, widths, strict=True)]
        values = (gap + text for gap, text in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *values]).rstrip())
    return lines


def html_element(tag: str, text: str, align: str = "right") -> str:
    """Wrap text in a tag. Neither a browser nor a notebook will read the text as markup."""
    style = f"text-align: {align}"
    if tag == "td":
        style += "; white-space: nowrap"  # or a browser may break 1e-10 at its minus sign
    escaped = _MATH_DELIMITER.sub(r"<span>\g<0></span>", html.escape(printable(text)))
    return f'<{tag} style="{style}">{escaped}</{tag}>\n'


def html_rows(rows: Iterable[str], ruled: Container[int] = ()) -> str:
    """Make a table from the HTML of each row's cells. `ruled` is as in `html_table`."""
    rule = ' style="border-top: 1px solid"'
    body = "".join(f"<tr{rule * (k in ruled)}>{row}</tr>" for k, row in enumerate(rows))
    style = ' style="border-collapse: collapse" cellpadding="6"' if ruled else ""
    return f"<table{style}>{body}</table>"


def html_table(cells: Cells, align: str = "right", ruled: Container[int] = ()) -> str:
    """Make a table in which the header and the row labels are headings.

    The rows whose positions in `cells` are in `ruled` have a line above them.
    """
    header, *body = cells
    rows = ["".join(html_element("th", text, align) for text in header)]
    for label, *texts in body:
        values = "".join(html_element("td", text, align) for text in texts)
        rows.append(html_element("th", label, "left") + values)
    return html_rows(rows, ruled)
