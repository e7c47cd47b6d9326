"""What the package's plots share."""

from typing import TYPE_CHECKING, Any

from gpustat import _extras

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new(width: float, height: float) -> "Figure":
    """Start a figure that pyplot knows of, so that a notebook or ``show`` displays it."""
    pyplot = _extras.need("matplotlib.pyplot", "plot")
    figure: Figure = pyplot.figure(figsize=(width, height), layout="constrained")
    return figure


def literal(name: Any, most: int = 40) -> str:
    """Give a user's name as a label that Matplotlib will not take for mathematics."""
    text = " ".join(str(name).split())
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")
