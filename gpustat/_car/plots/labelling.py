"""The axes of a field: their labels, and the slices to show."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpustat._input import arguments, arrays
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axis import Axis as Ruler

_KINDS = {"rows": "Row", "columns": "Column", "areas": "Area"}
_USUAL_SLICES = 5
_MAX_SLICES = 12


@dataclass(frozen=True)
class Axis:
    """One dimension of a field.

    Attributes
    ----------
    kind : {"line", "rows", "columns", "areas"}
        A random walk, the two axes of a grid in that order, or a graph or other matrix.
    labels : sequence, optional
        Area ids, or a pandas index such as dates. Positions stand in for None.
    is_shuffled : bool
        Whether the user has had the areas in another order, so that a position is ambiguous.
    """

    kind: Literal["line", "rows", "columns", "areas"]
    labels: Sequence[Any] | None = None
    is_shuffled: bool = False


def index(axis: Axis, size: int) -> Any:
    """Give the axis's labels, or failing those its positions, as a pandas index."""
    import pandas as pd

    if axis.labels is None:
        return pd.RangeIndex(size)
    labels: Any = pd.Index(axis.labels, name=getattr(axis.labels, "name", None))
    return pd.to_datetime(labels) if labels.inferred_type == "date" else labels


def title(axis: Axis, otherwise: str, *, by_kind: bool = True) -> str:
    """Give what the axis is called: its labels' name, or else its kind's, or `otherwise`."""
    if (name := getattr(axis.labels, "name", None)) is not None:
        return figures.literal(name)
    return _KINDS.get(axis.kind, otherwise) if by_kind else otherwise


def text(labels: Any, at: int) -> str:
    """Give one label as it should be printed."""
    label = labels[at]
    if arrays.is_pandas(labels, "DatetimeIndex"):
        label = label.date() if labels.is_normalized else label.tz_localize(None)
    elif isinstance(label, tuple):
        label = ", ".join(map(str, label))
    elif isinstance(label, float | np.floating):
        label = f"{label:.10g}"
    return figures.literal(label, 22)


def mark(ruler: "Ruler", labels: Any, most: int) -> None:
    """Put at most `most` of the labels along an axis that is drawn by position."""
    from matplotlib.ticker import MaxNLocator

    size = len(labels)
    places: Iterable[int] = range(size)
    if size > most:
        locator = MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        places = [int(at) for at in locator.tick_values(0, size) if 0 <= at < size]
    texts = [text(labels, at) for at in places]
    ruler.set_ticks(list(places), texts)
    if ruler is ruler.axes.xaxis and max(map(len, texts)) > (4 if len(texts) <= 15 else 2):
        ruler.set_tick_params(labelrotation=90)


def _position(time: Any, labels: Any) -> int:
    import pandas as pd

    size = len(labels)
    if isinstance(time, bool | np.bool_ | list | np.ndarray):
        raise TypeError(f"times must hold positions or labels, not {time!r}")
    # Beside labels such as years both are safe, as none of them could be taken for a position.
    if isinstance(time, numbers.Integral) and (
        arrays.counts_rows(labels) or not labels.isin(range(-size, size)).any()
    ):
        if -size <= int(time) < size:
            return int(time) % size
        if time not in labels:
            raise ValueError(f"times has {time}, but positions run from {-size} to {size - 1}")
    try:
        key = pd.Timestamp(time) if hasattr(time, "toordinal") else time
        found = np.arange(size)[labels.get_loc(key)].ravel()
    except (KeyError, TypeError, ValueError, pd.errors.InvalidIndexError):
        found = np.arange(0)
    if len(found) != 1:
        raise ValueError(
            f"times has {time!r}, which matches {len(found) or 'none'} of the labels, "
            f"{text(labels, 0)} to {text(labels, -1)}; pass one label"
        )
    return int(found[0])


def slices(times: Any, labels: Sequence[Any]) -> list[tuple[int, ...]]:
    """Give each slice's position on the axes that have `labels`, of which time is the first."""
    middles = tuple(len(other) // 2 for other in labels[1:])
    if times is None:
        size = len(labels[0])
        # One more than usual is better than leaving out a single time.
        count = size if size <= _USUAL_SLICES + 1 else _USUAL_SLICES
        return [(round(at), *middles) for at in np.linspace(0, size - 1, count)]
    times = arguments.scalar(times)
    times = list(times) if isinstance(times, Iterable) and not isinstance(times, str) else [times]
    if not 1 <= len(times) <= _MAX_SLICES:
        raise ValueError(f"times must pick from 1 to {_MAX_SLICES} slices, not {len(times)}")
    chosen = []
    for time in times:
        if not (middles and isinstance(time, tuple)):
            chosen.append((_position(time, labels[0]), *middles))
        elif len(time) == len(labels):
            chosen.append(tuple(map(_position, time, labels)))
        else:
            raise ValueError(f"times has {time!r}, but {len(labels)} axes are not on the map")
    return chosen
