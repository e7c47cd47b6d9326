"""A DataFrame that shows all its columns, with figures that a reader can take in."""

from functools import partial
from typing import Any

import pandas as pd

from gpustat._report import summary


class ReadableFrame(pd.DataFrame):
    """A DataFrame that is rounded only where it is shown. What is made from it is a plain one.

    pandas gives a column one format, which suits no two parameters of different scales.
    """

    def _layout(self) -> dict[str, Any]:
        figures = self.select_dtypes(float)
        return {
            "formatters": {name: partial(summary.cell, column=str(name)) for name in figures},
            "max_rows": pd.get_option("display.max_rows"),
            "show_dimensions": "truncate",
        }

    def __repr__(self) -> str:
        return str(self.to_string(**self._layout()))

    def _repr_html_(self) -> str:
        table = summary.without_mathematics(self.to_html(border=0, **self._layout()))
        return table.replace("<td>", f'<td style="{summary.UNBROKEN}">')

    def __reduce__(self) -> tuple[Any, ...]:
        return pd.DataFrame, (pd.DataFrame(self),)
