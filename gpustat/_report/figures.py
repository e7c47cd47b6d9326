"""What the package's plots share."""

from functools import partial
from typing import TYPE_CHECKING, Any

from gpustat._base import extras

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _release(figure: "Figure", **_: Any) -> None:
    """Take a figure from pyplot as a notebook shows it, or the cell's end would show it again."""
    extras.need("matplotlib.pyplot", "plot").close(figure)


def new(width: float, height: float) -> "Figure":
    """Start a figure that pyplot knows of, so that a notebook or ``show`` displays it."""
    pyplot = extras.need("matplotlib.pyplot", "plot")
    figure: Figure = pyplot.figure(figsize=(width, height), layout="constrained")
    if "inline" in pyplot.get_backend():
        vars(figure)["_repr_mimebundle_"] = partial(_release, figure)
    return figure


def literal(name: Any, most: int = 40) -> str:
    """Give a user's name as a label that Matplotlib will not take for mathematics."""
    text = " ".join(str(name).split())
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")
