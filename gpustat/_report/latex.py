"""Rendering a table of results as LaTeX, in which every cell is text and no package is needed."""

import re
from collections.abc import Container, Iterable

from gpustat._report.rendering import Cells, printable

_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        # The default font has other signs in the places of these.
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        # These are common in the names of bands, and no text font has them.
        "≤": r"\ensuremath{\leq}",
        "≥": r"\ensuremath{\geq}",
        "≠": r"\ensuremath{\neq}",
        "\N{MINUS SIGN}": r"\ensuremath{-}",
    }
)
# Pairs that TeX would join into a dash or a quotation mark.
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=,)(?=,)")


def escape(text: str) -> str:
    """Give the source that typesets a text as it is. Other letters than ASCII's are not changed."""
    return _LIGATURE.sub("{}", printable(text).translate(_ESCAPES))


def _row(texts: Iterable[str]) -> str:
    source = " & ".join(map(escape, texts))
    # The line break or the rule before this row would take these for its own options.
    return "{}" * source.lstrip().startswith(("[", "*")) + source + r" \\"


def tabular(cells: Cells, columns: str, ruled: Container[int], booktabs: bool) -> str:
    """Make a table, with a rule at each end, and above the rows whose positions are in `ruled`.

    `columns` has a letter for each column's alignment.
    """
    top, middle, bottom = ("toprule", "midrule", "bottomrule") if booktabs else ("hline",) * 3
    lines = [rf"\begin{{tabular}}{{{columns}}}", f"\\{top}"]
    for position, row in enumerate(cells):
        lines += [f"\\{middle}"] * (position in ruled) + [_row(row)]
    return "\n".join([*lines, f"\\{bottom}", r"\end{tabular}"])


def stack(blocks: Iterable[str], notes: Iterable[str]) -> str:
    """Put pieces of source below each other, and then the notes in small type."""
    pieces = [rf"\noindent {block}" for block in blocks]
    if paragraphs := "".join(f"\\noindent {escape(note)}\\par\n" for note in notes):
        pieces.append(f"{{\\footnotesize\\raggedright\n{paragraphs}}}")
    return "\n\\par\\medskip\n".join(pieces) + "\n"
