"""A fit's summary and a posterior's are shown by the same renderer."""

import numpy as np
import pandas as pd

import gpustat as gs
from gpustat._report.readable_frame import ReadableFrame


def test_both_summaries_show_a_table_alike():
    table = pd.DataFrame({"mean": [1e-10, 12345.678], "r_hat": [1.0, np.nan]}, ["a\nb", "<$x$>"])
    frame, summary = ReadableFrame(table), gs.Summary("Title", {"Rows": "2"}, table, [])
    assert str(frame).splitlines() == [
        "        mean  r_hat",
        r"a\nb   1e-10  1.000",
        "<$x$>  12346    NaN",
    ]
    assert str(frame) in summary.as_text()
    assert frame._repr_html_().removeprefix("<div>") in summary.as_html()
    assert "&lt;<span>$</span>x<span>$</span>&gt;" in frame._repr_html_()


def test_a_long_frame_is_cut_at_pandas_limit():
    frame = ReadableFrame({"mean": np.arange(100.0)}, [f"x{row}" for row in range(100)])
    with pd.option_context("display.max_rows", 4):
        labels = [line.split()[0] for line in str(frame).splitlines()[1:-2]]
        assert labels == ["x0", "x1", "...", "x98", "x99"]
        assert "[100 rows x 1 columns]" in str(frame)
        assert "[100 rows x 1 columns]" in frame._repr_html_()
    with pd.option_context("display.max_rows", None):
        assert len(str(frame).splitlines()) == 101
