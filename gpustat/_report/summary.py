"""The summary of a fit: a title, some statistics, a table of coefficients and notes."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

from gpustat._input import arguments
from gpustat._report import latex, rendering, shortening
from gpustat._report.rendering import html_element

if TYPE_CHECKING:
    import pandas as pd

_MAX_ROWS = 120


def format_number(value: float, digits: int = 6) -> str:
    """Format a statistic: whole or large values with commas, others to `digits` digits."""
    if math.isfinite(value) and value == round(value) and abs(value) < 1e15:
        return f"{value:,.0f}"
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return "NaN" if math.isnan(value) else f"{value:.{digits}g}"


class Summary:
    """The summary of a fit, as `GLMFit.summary` returns it. Print it, or let a notebook show it.

    Beyond 120 parameters, it shows only the first and last rows of each long term.

    Parameters
    ----------
    title : str
        The first line.
    facts : mapping of str to str
        The statistics of the whole fit, such as its deviance, already formatted.
    table : pandas.DataFrame
        A row for each parameter.
    notes : sequence of str
        The lines below the table.
    terms : mapping of str to str, optional
        The term to which each of the table's row labels belongs.
    other_tables : mapping of str to pandas.DataFrame, optional
        Tables to show below the first, by their headings.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each parameter. No row is left out, and the values are not rounded.
    other_tables : dict of str to pandas.DataFrame
        For a mixed model, ``"Variance components"`` and ``"Groups"``. Otherwise it is empty.

    Examples
    --------
    >>> data = {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}
    >>> summary = gs.GLM.from_formula("y ~ x", data).fit().summary()
    >>> summary.table["coef"].round(2).to_dict()
    {'Intercept': 0.7, 'x': 2.2}
    """

    _terms: Mapping[str, str] = MappingProxyType({})  # pickles of format version 1 have none
    other_tables: Mapping[str, "pd.DataFrame"] = MappingProxyType({})

    def __init__(
        self,
        title: str,
        facts: Mapping[str, str],
        table: "pd.DataFrame",
        notes: Sequence[str],
        terms: Mapping[str, str] | None = None,
        other_tables: Mapping[str, "pd.DataFrame"] | None = None,
    ) -> None:
        self._title, self._facts, self._notes = title, dict(facts), list(notes)
        self.table, self._terms = table, dict(terms or {})
        self.other_tables = dict(other_tables or {})

    def _cells_and_notes(self, full: bool, method: str) -> tuple[list[rendering.Cells], list[str]]:
        max_rows = None if arguments.flag(full, "full") else _MAX_ROWS
        cells, left_out = shortening.format_cells(self.table, self._terms, max_rows)
        note = (
            f"{left_out:,} of the {len(self.table):,} rows are not shown. The summary's table has "
            f"them all, and so does its {method}(full=True)."
        )
        tables = [cells]
        for heading, frame in self.other_tables.items():
            header, *body = shortening.format_cells(frame, {}, max_rows)[0]
            tables.append([[rendering.printable(heading), *header[1:]], *body])
        return tables, [note] * bool(left_out) + self._notes

    def _fact_rows(self) -> list[list[tuple[str, str]]]:
        """Arrange the facts in two columns, filling the left one first."""
        facts = list(self._facts.items())
        row_count = (len(facts) + 1) // 2
        return [facts[row::row_count] for row in range(row_count)]

    def as_text(self, *, full: bool = False) -> str:
        """Give the summary as plain text, as ``print`` shows it.

        Parameters
        ----------
        full : bool, default False
            Show every row, however long the table is.

        Returns
        -------
        str
            Lines with aligned columns.

        Examples
        --------
        >>> table = pd.DataFrame({"coef": [0.123456789]}, index=["age"])
        >>> print(gs.Summary("A fit", {"Rows": "40"}, table, ["A note."]).as_text())
        A fit
        ------------
        Rows  40
        ------------
                coef
        age  0.12346
        ------------
        A note.
        """
        cells, notes = self._cells_and_notes(full, "as_text")
        tables = list(map(rendering.text_lines, cells))
        name_width, value_width = max(map(len, self._facts)), max(map(len, self._facts.values()))
        facts = [
            "    ".join(f"{name:<{name_width}}  {value:>{value_width}}" for name, value in row)
            for row in self._fact_rows()
        ]
        rule = "-" * max(len(line) for lines in (facts, *tables) for line in lines)
        body = [line for lines in (facts, *tables) for line in (*lines, rule)]
        title, *notes = map(rendering.printable, [self._title, *notes])
        return "\n".join([title, rule, *body, *notes])

    def as_html(self, *, full: bool = False) -> str:
        """Give the summary as HTML, as a notebook shows it.

        Parameters
        ----------
        full : bool, default False
            Show every row, however long the table is.

        Returns
        -------
        str
            One ``div`` element. The names of columns and levels are escaped.

        Examples
        --------
        >>> fit = gs.GLM.from_formula("y ~ I(x < 2)", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}).fit()
        >>> "I(x &lt; 2)" in fit.summary().as_html()
        True
        """
        title = html_element("h4", self._title, "left")
        facts = rendering.html_rows(
            "".join(
                html_element("th", name, "left") + html_element("td", value) for name, value in row
            )
            for row in self._fact_rows()
        )
        cells, notes = self._cells_and_notes(full, "as_html")
        paragraphs = "".join(html_element("p", note, "left") for note in notes)
        tables = "".join(map(rendering.html_table, cells))
        return f"<div>{title}{facts}{tables}{paragraphs}</div>"

    def as_latex(self, *, full: bool = False, booktabs: bool = False) -> str:
        r"""Give the summary as LaTeX, to put in a document's ``table`` environment.

        Parameters
        ----------
        full : bool, default False
            Show every row, however long the table is.
        booktabs : bool, default False
            Draw the rules with the package booktabs. Otherwise no package is needed.

        Returns
        -------
        str
            The title, a ``tabular`` for each table, and the notes. Names are escaped.

        Examples
        --------
        >>> fit = gs.GLM.from_formula("y ~ x_1", {"x_1": [0, 1, 2, 3], "y": [1, 3, 4, 8]}).fit()
        >>> r"x\_1 & 2.2 &" in fit.summary().as_latex()
        True
        """
        booktabs = arguments.flag(booktabs, "booktabs")
        facts = [[text for fact in row for text in fact] for row in self._fact_rows()]
        facts = [row + [""] * (4 - len(row)) for row in facts]
        cells, notes = self._cells_and_notes(full, "as_latex")
        tables = [latex.tabular(facts, "lrlr", (), booktabs)]
        for table in cells:
            tables.append(latex.tabular(table, "l" + "r" * (len(table[0]) - 1), (1,), booktabs))
        return latex.stack([rf"\textbf{{{latex.escape(self._title)}}}", *tables], notes)

    __str__ = __repr__ = as_text
    _repr_html_ = as_html
    _repr_latex_ = as_latex
