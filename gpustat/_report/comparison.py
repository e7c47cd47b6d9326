"""`Comparison`: several models side by side, and its layout as text, HTML and LaTeX."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpustat._input import arguments
from gpustat._report import latex, rendering, shortening
from gpustat._report.summary import format_number

_MAX_PARAMETERS = 60
_SUFFIX = re.compile(r"[*)\]]*$")  # what follows a number's last digit
_DECIMALS = {"Log-likelihood": 1, "REML log-likelihood": 1, "AIC": 1, "BIC": 1, "Deviance": 1}

# The values of `compare`'s argument `statistic`, each with the column that it needs.
STATISTIC_COLUMNS = {"se": "se", "ci": "lower", "t": "statistic", "p": "pvalue"}


@dataclass(frozen=True)
class Style:
    """How the numbers are written."""

    statistic: str | None  # what goes below each estimate
    digits: int
    stars: Sequence[float]  # a star for each of these that a p-value is below
    labels: Mapping[str, str]  # replacements for the rows' names
    terms: Mapping[str, str]  # the term of each parameter

    def number(self, value: float) -> str:
        """Write `digits` decimals, or two significant digits of a number that is small or huge."""
        if not math.isfinite(value):
            return format_number(value)
        if 0 < abs(value) < min(10.0 ** (1 - self.digits), 0.1) or abs(value) >= 1e9:
            return f"{value:#.2g}"
        return f"{value + 0.0:.{self.digits}f}"

    def estimate(self, row: Mapping[Any, float]) -> str:
        """Write an estimate with its stars."""
        return self.number(row["estimate"]) + "*" * sum(row["pvalue"] < p for p in self.stars)

    def uncertainty(self, row: Mapping[Any, float]) -> str:
        """Write the `statistic` of an estimate, or nothing if it has none."""
        if not self.statistic or math.isnan(value := row[STATISTIC_COLUMNS[self.statistic]]):
            return ""
        if self.statistic == "ci":
            return f"[{self.number(value)}, {self.number(row['upper'])}]"
        if self.statistic == "p":
            return f"({rendering.format_pvalue(value)})"
        return f"({value:.2f})" if self.statistic == "t" else f"({self.number(value)})"

    def fact(self, name: str, value: object) -> str:
        """Write an entry of `Comparison.statistics`."""
        if not isinstance(value, int | float):
            return str(value)
        if math.isnan(value):
            return ""
        if name in _DECIMALS and abs(value) >= 10:
            return f"{value:,.{_DECIMALS[name]}f}"
        is_count = isinstance(value, int) or name == "Observations"
        return format_number(value) if is_count else self.number(value)

    def label(self, name: str) -> str:
        """Give the label of a row."""
        return self.labels.get(name, name)


class Comparison:
    """Models side by side, as `compare` returns them. Print it, or let a notebook show it.

    Beyond 60 parameters, it shows only the first and last rows of each long term. The attributes
    leave no such row out, and their values are not rounded.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each coefficient or cutpoint. The columns have two levels: the model, and then
        ``estimate``, ``se``, ``lower``, ``upper``, ``statistic`` and ``pvalue``. A value that a
        model lacks is NaN.
    variance_components : pandas.DataFrame
        The same for the other parameters, such as ``sd(Intercept|g)``, ``sigma`` and ``shape``.
    statistics : pandas.DataFrame
        A column for each model, with the rows below the parameters: its groups, its method and the
        statistics of its fit.

    Examples
    --------
    >>> data = {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}
    >>> fits = {formula: gs.GLM.from_formula(formula, data).fit() for formula in ("y ~ 1", "y ~ x")}
    >>> gs.compare(fits).table.xs("estimate", axis=1, level=1).round(1)
               y ~ 1  y ~ x
    Intercept    4.0    0.7
    x            NaN    2.2
    """

    __module__ = "gpustat"

    def __init__(
        self,
        table: pd.DataFrame,
        variance_components: pd.DataFrame,
        statistics: pd.DataFrame,
        aliased: Mapping[str, frozenset[str]],
        notes: Sequence[str],
        style: Style,
    ) -> None:
        self.table, self.variance_components = table, variance_components
        self.statistics = statistics
        self._aliased, self._notes, self._style = dict(aliased), list(notes), style

    def _parameter_rows(self, frame: pd.DataFrame, full: bool) -> tuple[list[list[str]], int]:
        """Write one or two rows for each parameter shown, and count those that are left out."""
        style, names = self._style, frame.index.tolist()
        lines = shortening.shorten(names, style.terms, len(names) if full else _MAX_PARAMETERS)
        shown = frame.iloc[[line for line in lines if isinstance(line, int)]]
        by_model = {model: pd.DataFrame(shown[model]).to_dict("index") for model in self._aliased}
        rows = []
        for line in lines:
            if not isinstance(line, int):
                rows.append([str(line), *[""] * len(by_model)])
                continue
            name = names[line]
            upper, lower = [style.label(name)], [""]
            for model, values in by_model.items():
                is_absent = math.isnan(values[name]["estimate"])
                absent = "aliased" if name in self._aliased[model] else ""
                upper.append(absent if is_absent else style.estimate(values[name]))
                lower.append(style.uncertainty(values[name]))
            rows += [upper, *[lower] * any(lower)]
        return rows, len(names) - len(shown)

    def _layout(self, full: bool, method: str) -> tuple[rendering.Cells, list[int], list[str]]:
        """Give the cells, the positions of the rows that start a section, and the notes."""
        full, style = arguments.flag(full, "full"), self._style
        parts = [self._parameter_rows(f, full) for f in (self.table, self.variance_components)]
        facts = [
            [style.label(name), *(style.fact(name, value) for value in values)]
            for name, *values in self.statistics.itertuples()
        ]
        sections = [[["", *self._aliased]], *(rows for rows, _ in parts), facts]
        starts = list(itertools.accumulate(len(rows) for rows in sections if rows))[:-1]
        cells = [list(map(rendering.printable, row)) for rows in sections for row in rows]
        notes = list(map(rendering.printable, self._notes))
        if left_out := sum(count for _, count in parts):
            notes.append(f"{left_out:,} parameters are not shown. {method}(full=True) shows them.")
        return cells, starts, notes

    def as_text(self, *, full: bool = False) -> str:
        """Give the comparison as plain text, as ``print`` shows it.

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
        >>> fit = gs.GLM.from_formula("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}).fit()
        >>> print(gs.compare([fit], keep="x", drop="sigma", statistics=[]).as_text())
               (1)
        ----------
        x   2.200
           (0.424)
        ----------
        Standard errors are in parentheses.
        """
        cells, starts, notes = self._layout(full, "as_text")
        labels, *columns = zip(*cells, strict=True)
        lines = rendering.text_lines(list(zip(labels, *map(_with_even_ends, columns), strict=True)))
        rule = "-" * max(map(rendering.text_width, lines))
        for start in reversed(starts):
            lines.insert(start, rule)
        return "\n".join([*lines, rule, *notes])

    def as_html(self, *, full: bool = False) -> str:
        """Give the comparison as HTML, as a notebook shows it.

        Parameters
        ----------
        full : bool, default False
            Show every row, however long the table is.

        Returns
        -------
        str
            One ``div`` element. The names of models, columns and levels are escaped.

        Examples
        --------
        >>> fit = gs.GLM.from_formula("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}).fit()
        >>> "&lt;new&gt;" in gs.compare({"<new>": fit}).as_html()
        True
        """
        cells, starts, notes = self._layout(full, "as_html")
        paragraphs = "".join(rendering.html_element("p", note, "left") for note in notes)
        return f"<div>{rendering.html_table(cells, 'center', starts)}{paragraphs}</div>"

    def as_latex(self, *, full: bool = False, booktabs: bool = False) -> str:
        r"""Give the comparison as LaTeX, to put in a document's ``table`` environment.

        Parameters
        ----------
        full : bool, default False
            Show every row, however long the table is.
        booktabs : bool, default False
            Draw the rules with the package booktabs. Otherwise no package is needed.

        Returns
        -------
        str
            A ``tabular``, and then the notes. The names of models, columns and levels are escaped.

        Examples
        --------
        >>> fit = gs.GLM.from_formula("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]}).fit()
        >>> r"R\&D" in gs.compare({"R&D": fit}).as_latex()
        True
        """
        cells, starts, notes = self._layout(full, "as_latex")
        columns, booktabs = "l" + "c" * len(self._aliased), arguments.flag(booktabs, "booktabs")
        return latex.stack([latex.tabular(cells, columns, starts, booktabs)], notes)

    __str__ = __repr__ = as_text
    _repr_html_ = as_html
    _repr_latex_ = as_latex


def _with_even_ends(column: Sequence[str]) -> list[str]:
    """Pad the cells after any stars or bracket, so that their last digits line up."""
    lengths = [len(match[0]) if (match := _SUFFIX.search(text)) else 0 for text in column]
    longest = max(lengths)
    return [text + " " * (longest - length) for text, length in zip(column, lengths, strict=True)]
