"""Draws formulas as inline SVG images, so that the site needs no script from the network.

Matplotlib's mathtext does the typesetting. It handles one-line formulas, but no LaTeX environments.
"""

import base64
import html
import io
import re

import matplotlib
from docutils import nodes
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

FONT = FontProperties(size=14, math_fontfamily="stix")


def image_tag(latex: str) -> str:
    """Return an ``img`` element that shows a formula on the baseline of the text."""
    # mathtext leaves out the thin space that LaTeX puts between a symbol and an operator.
    spaced = re.sub(r"(?<=[\w)}]) (?=\\(log|min))|(?<=\\sum_\w) ", r"\\, ", " ".join(latex.split()))
    svg = io.BytesIO()
    with matplotlib.rc_context({"savefig.transparent": True}):
        depth = math_to_image(f"${spaced}$", svg, FONT, format="svg")
    return (
        f'<img class="formula" alt="{html.escape(latex.strip())}"'
        f' style="vertical-align: {-depth:.1f}pt"'
        f' src="data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}">'
    )


def visit_inline(translator: HTML5Translator, node: nodes.math) -> None:
    """Write a formula within a sentence."""
    translator.body.append(image_tag(node.astext()))
    raise nodes.SkipNode


def visit_block(translator: HTML5Translator, node: nodes.math_block) -> None:
    """Write a formula on its own line, with full-size fractions."""
    latex = node.astext().replace(r"\frac", r"\dfrac")
    translator.body.append(f'<p class="displayed-formula">{image_tag(latex)}</p>')
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the renderer, which Sphinx then prefers to MathJax."""
    app.add_html_math_renderer("mathtext", (visit_inline, None), (visit_block, None))
    return {"parallel_read_safe": True}
