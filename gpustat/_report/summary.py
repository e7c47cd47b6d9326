"""The summary of a fit: a title, some statistics, a table of coefficients and notes."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gpustat._report import rendering
from gpustat._report.rendering import html_element

if TYPE_CHECKING:
    import pandas as pd


def format_number(value: float, digits: int = 6) -> str:
    """Format a statistic: whole or large values with commas, others to `digits` digits."""
    if math.isfinite(value) and value == round(value) and abs(value) < 1e15:
        return f"{value:,.0f}"
    if 10**digits <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return "NaN" if math.isnan(value) else f"{value:.{digits}g}"


class Summary:
    """The summary of a fit, as `GLMFit.summary` returns it. Print it, or let a notebook show it.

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

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each parameter. The values are not rounded.

    Examples
    --------
    >>> data = {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}
    >>> summary = gs.GLM.from_formula("y ~ x", data).fit().summary()
    >>> summary.table["coef"].round(2).to_dict()
    {'Intercept': 0.7, 'x': 2.2}
    """

    def __init__(
        self, title: str, facts: Mapping[str, str], table: "pd.DataFrame", notes: Sequence[str]
    ) -> None:
        self._title, self._facts, self._notes = title, dict(facts), list(notes)
        self.table = table

    def _fact_rows(self) -> list[list[tuple[str, str]]]:
        """Arrange the facts in two columns, filling the left one first."""
        facts = list(self._facts.items())
        row_count = (len(facts) + 1) // 2
        return [facts[row::row_count] for row in range(row_count)]

    def as_text(self) -> str:
        """Give the summary as plain text, as ``print`` shows it.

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
        table = rendering.text_lines(rendering.format_cells(self.table))
        name_width, value_width = max(map(len, self._facts)), max(map(len, self._facts.values()))
        facts = [
            "    ".join(f"{name:<{name_width}}  {value:>{value_width}}" for name, value in row)
            for row in self._fact_rows()
        ]
        rule = "-" * max(map(len, [*facts, *table]))
        title, *notes = map(rendering.printable, [self._title, *self._notes])
        return "\n".join([title, rule, *facts, rule, *table, rule, *notes])

    def as_html(self) -> str:
        """Give the summary as HTML, as a notebook shows it.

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
        table = rendering.html_table(rendering.format_cells(self.table))
        notes = "".join(html_element("p", note, "left") for note in self._notes)
        return f"<div>{title}{facts}{table}{notes}</div>"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html
