"""The names of models, terms and levels stay text, in every form of every table."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import gpustat as gs
from gpustat._report.rendering import text_width
from tests.support.common import run

# Each name, with the LaTeX that typesets it.
NAMES = {
    "<script>x</script>": r"\textless{}script\textgreater{}x\textless{}/script\textgreater{}",
    "R&D 5% #1 a_b": r"R\&D 5\% \#1 a\_b",
    "$1 to $2": r"\$1 to \$2",
    r"\input{x}": r"\textbackslash{}input\{x\}",
    r"\(x\)": r"\textbackslash{}(x\textbackslash{})",
    "~^|": r"\textasciitilde{}\textasciicircum{}\textbar{}",
    "[1pt]": "[1pt]",
    "*star": "*star",
    "two\nlines": r"two\textbackslash{}nlines",
    "a--b": "a-{}-b",
    "âge ≥ 65": r"âge \ensuremath{\geq} 65",
}
TAGS = {"div", "h4", "p", "span", "table", "td", "th", "tr"}


@pytest.fixture(scope="module")
def fit():
    """A fit in which each name is a column, and a level of a factor."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.normal(size=120) for name in NAMES})
    X["g"] = np.resize(["", *NAMES], 120)
    return gs.GLM(X, rng.normal(size=120), device="cpu").fit()


@pytest.fixture(params=["comparison", "summary"])
def table(request, fit):
    return gs.compare(dict.fromkeys(NAMES, fit)) if request.param == "comparison" else fit.summary()


def test_text(table):
    labels = [re.split(r"\s{2,}", line)[0] for line in table.as_text().splitlines()]
    for name in NAMES:
        shown = name.replace("\n", r"\n")
        assert {shown, f"g[T.{shown}]"} <= set(labels)


def test_wide_letters_line_up(fit):
    lines = gs.compare({"東京": fit}, labels={"Intercept": "切片"}, statistic=None).as_text()
    header, _, first, second = lines.splitlines()[:4]
    assert text_width(header) == text_width(first) == len(second) == len(first) + 2


def test_html(table):
    page = BeautifulSoup(table.as_html(), "html.parser")
    assert {tag.name for tag in page.find_all()} <= TAGS
    headings = {cell.get_text() for cell in page.find_all("th")}
    for name in NAMES:
        shown = name.replace("\n", r"\n")
        assert {shown, f"g[T.{shown}]"} <= headings
    # A notebook looks for mathematics within each piece of text.
    assert not [text for text in page.strings if re.search(r"\$.*\$|\\\(", text)]


def test_latex(table):
    lines = table.as_latex().splitlines()
    labels = {line.split(" & ")[0].removeprefix("{}") for line in lines}
    for source in NAMES.values():
        assert {source, f"g[T.{source}]"} <= labels
    assert not [line for line in lines if line.startswith(("[", "*"))]
    assert r"\toprule" in table.as_latex(booktabs=True)


def test_the_models_names_head_the_columns(fit):
    comparison = gs.compare(dict.fromkeys(NAMES, fit))
    assert " & ".join(["", *NAMES.values()]) + r" \\" in comparison.as_latex().splitlines()
    header = BeautifulSoup(comparison.as_html(), "html.parser").tr.find_all("th")[1:]
    assert [cell.get_text() for cell in header] == [name.replace("\n", r"\n") for name in NAMES]


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_with_no_package(table, tmp_path):
    source = rf"\documentclass{{article}}\begin{{document}}{table.as_latex()}\end{{document}}"
    (tmp_path / "table.tex").write_text(source, "utf-8")
    options = ["-halt-on-error", "-interaction=nonstopmode", f"-output-directory={tmp_path}"]
    done = run(["pdflatex", *options, tmp_path / "table.tex"], max_print_line=10**4)
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in (tmp_path / "table.log").read_text("latin-1")
