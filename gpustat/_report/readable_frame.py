"""The DataFrame that a posterior's ``summary`` returns."""

import pandas as pd

from gpustat._report import rendering


class ReadableFrame(pd.DataFrame):
    """A DataFrame that shows all its columns, and rounds each value for display only.

    pandas gives a whole column one format, which cannot suit parameters of different scales.
    Any frame that is derived from this one, or unpickled, is a plain DataFrame.
    """

    def _cells_and_footer(self) -> tuple[rendering.Cells, str]:
        """Format the rows. Beyond pandas' ``display.max_rows``, the middle ones are left out."""
        max_rows = pd.get_option("display.max_rows")
        if not max_rows or len(self) <= max_rows:
            return rendering.format_cells(self), ""
        half = max(max_rows // 2, 1)
        head = rendering.format_cells(self.head(half))
        tail = rendering.format_cells(self.tail(half))[1:]
        footer = f"[{len(self)} rows x {len(self.columns)} columns]"
        return [*head, ["..."] * len(head[0]), *tail], footer

    def __repr__(self) -> str:
        cells, footer = self._cells_and_footer()
        return "\n".join(rendering.text_lines(cells) + (["", footer] if footer else []))

    def _repr_html_(self) -> str:
        cells, footer = self._cells_and_footer()
        note = rendering.html_element("p", footer, "left") if footer else ""
        return f"<div>{rendering.html_table(cells)}{note}</div>"

    def __reduce__(self) -> tuple[type[pd.DataFrame], tuple[pd.DataFrame]]:
        return pd.DataFrame, (pd.DataFrame(self),)
