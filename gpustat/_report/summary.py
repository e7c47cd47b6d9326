"""A titled table that reads well as text and in a notebook."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

UNBROKEN = "white-space: nowrap"  # or a browser splits 1e-10 at its minus


def number(value: float, digits: int = 6) -> str:
    """Write a figure for a reader."""
    if math.isfinite(value) and value == round(value) and abs(value) < 1e15:
        return f"{value:,.0f}"
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return "NaN" if math.isnan(value) else f"{value:.{digits}g}"


def cell(value: float, column: str) -> str:
    """Write a figure to the digits that matter in its column."""
    if math.isnan(value):
        return "NaN"
    if column.startswith("P>"):
        return "<1e-300" if value < 1e-300 else f"{value:.2g}" if value < 0.001 else f"{value:.3f}"
    formats = {"z": ".2f", "t": ".2f", "r_hat": ".3f", "ess_bulk": ".0f", "ess_tail": ".0f"}
    usual = ".2g" if column == "mcse_mean" else ".5g"
    return format(value, formats.get(column, usual) if abs(value) < 1e6 else usual)


def without_mathematics(markup: str) -> str:
    """Keep a notebook from taking what lies between dollar signs for mathematics."""
    return markup.replace("$", "<span>$</span>")


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


class Summary:
    """What ``GLMFit.summary`` gives. Print it, or let a notebook show it.

    Attributes
    ----------
    table : DataFrame
        A row for each parameter, with the figures unrounded.
    """

    def __init__(
        self, title: str, facts: Mapping[str, str], table: "pd.DataFrame", notes: Sequence[str]
    ) -> None:
        self._title, self._facts, self._notes = title, dict(facts), list(notes)
        self.table = table

    def _cells(self) -> list[list[str]]:
        columns = list(self.table.columns)
        body = zip(self.table.index, self.table.to_numpy(), strict=True)
        return [
            ["", *columns],
            *([_printable(str(n)), *map(cell, row, columns)] for n, row in body),
        ]

    def _fact_rows(self) -> list[list[tuple[str, str]]]:
        facts = list(self._facts.items())
        half = (len(facts) + 1) // 2
        return [facts[at::half] for at in range(half)]

    def as_text(self) -> str:
        """Give the summary as aligned lines."""
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in cells
        ]
        label, value = (max(map(len, part)) for part in (self._facts, self._facts.values()))
        facts = [
            "    ".join(f"{name:<{label}}  {text:>{value}}" for name, text in row)
            for row in self._fact_rows()
        ]
        rule = "-" * max(map(len, [*facts, *lines]))
        return "\n".join(
            [
                _printable(self._title),
                rule,
                *facts,
                rule,
                *lines,
                rule,
                *map(_printable, self._notes),
            ]
        )

    def as_html(self) -> str:
        """Give the summary as HTML, in which every name is escaped."""

        def tag(name: str, text: str, align: str = "right") -> str:
            style = f"text-align: {align}" + f"; {UNBROKEN}" * (name == "td")
            return f'<{name} style="{style}">{without_mathematics(html.escape(text))}</{name}>'

        def table(rows: list[str]) -> str:
            return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

        facts = [
            "".join(tag("th", name, "left") + tag("td", text) for name, text in row)
            for row in self._fact_rows()
        ]
        head, *body = self._cells()
        rows = ["".join(tag("th", text) for text in head)]
        rows += [
            tag("th", row[0], "left") + "".join(tag("td", text) for text in row[1:]) for row in body
        ]
        notes = "".join(tag("p", note, "left") for note in self._notes)
        return f"<div>{tag('h4', self._title, 'left')}{table(facts)}{table(rows)}{notes}</div>"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html
