"""Making Matplotlib figures and labels, for all the package's plots."""

from functools import partial
from typing import TYPE_CHECKING

from gpustat._base import extras

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _close_when_shown(figure: "Figure", **_: object) -> None:
    """Close a figure as a notebook displays it, or the end of the cell would display it again."""
    extras.import_optional("matplotlib.pyplot", "plot").close(figure)


def new(width: float, height: float) -> "Figure":
    """Start a figure that pyplot knows of, so that a notebook or ``show`` displays it."""
    pyplot = extras.import_optional("matplotlib.pyplot", "plot")
    figure: Figure = pyplot.figure(figsize=(width, height), layout="constrained")
    if "inline" in pyplot.get_backend():
        vars(figure)["_repr_mimebundle_"] = partial(_close_when_shown, figure)
    return figure


def escaped_label(name: object, max_length: int = 40) -> str:
    """Give a user's name as a label that Matplotlib will not take for mathematics."""
    text = " ".join(str(name).split())
    if len(text) > max_length:
        text = f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"
    return text.replace("$", r"\$")
