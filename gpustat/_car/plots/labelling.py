"""The labels of a field's axes in a plot, and the choice of time slices."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpustat._graph.labels import Index, Label
from gpustat._input import arguments, arrays
from gpustat._report import figures

if TYPE_CHECKING:
    from matplotlib.axis import Axis as MatplotlibAxis

_KINDS = {"rows": "Row", "columns": "Column", "areas": "Area"}
_DEFAULT_SLICES = 5
_MAX_SLICES = 12


@dataclass(frozen=True)
class Axis:
    """One dimension of a field.

    Attributes
    ----------
    kind : {"line", "rows", "columns", "areas"}
        A random walk, the two axes of a grid in that order, or a graph or other matrix.
    labels : sequence, optional
        Area ids, or a pandas index such as dates. If None, positions are shown.
    is_shuffled : bool
        Whether y had the areas in another order than the graph, so that positions are ambiguous.
    """

    kind: Literal["line", "rows", "columns", "areas"]
    labels: "Sequence[Label] | Index | None" = None
    is_shuffled: bool = False


def index(axis: Axis, size: int) -> Index:
    """Return the axis's labels as a pandas index, or its positions if it has none."""
    import pandas as pd

    if axis.labels is None:
        return pd.RangeIndex(size)
    labels: Index = pd.Index(axis.labels, name=getattr(axis.labels, "name", None))
    return pd.to_datetime(labels) if labels.inferred_type == "date" else labels


def title(axis: Axis, default: str, *, by_kind: bool = True) -> str:
    """Return the axis's title: the name of its labels, or else of its kind, or else `default`."""
    if (name := getattr(axis.labels, "name", None)) is not None:
        return figures.escaped_label(name)
    return _KINDS.get(axis.kind, default) if by_kind else default


def text(labels: Any, position: int) -> str:
    """Format one label for display."""
    label = labels[position]
    if arrays.is_pandas(labels, "DatetimeIndex"):
        label = label.date() if labels.is_normalized else label.tz_localize(None)
    elif isinstance(label, tuple):
        label = ", ".join(map(str, label))
    elif isinstance(label, float | np.floating):
        label = f"{label:.10g}"
    return figures.escaped_label(label, 22)


def set_ticks(plot_axis: "MatplotlibAxis", labels: Index, max_ticks: int) -> None:
    """Label at most `max_ticks` ticks along an axis that is drawn by position."""
    from matplotlib.ticker import MaxNLocator

    size = len(labels)
    ticks: Iterable[int] = range(size)
    if size > max_ticks:
        locator = MaxNLocator(max_ticks, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        ticks = [int(tick) for tick in locator.tick_values(0, size) if 0 <= tick < size]
    texts = [text(labels, tick) for tick in ticks]
    plot_axis.set_ticks(list(ticks), texts)
    if plot_axis is plot_axis.axes.xaxis and max(map(len, texts)) > (4 if len(texts) <= 15 else 2):
        plot_axis.set_tick_params(labelrotation=90)


def _position(time: Any, labels: Index) -> int:
    import pandas as pd

    size = len(labels)
    if isinstance(time, bool | np.bool_ | list | np.ndarray):
        raise TypeError(f"times must hold positions or labels, not {time!r}")
    # An integer may be read as a position if the labels are 0, 1, 2 and so on, or if no label is
    # in the range of the positions, as with years.
    if isinstance(time, numbers.Integral) and (
        arrays.is_default_index(labels) or not labels.isin(range(-size, size)).any()
    ):
        if -size <= int(time) < size:
            return int(time) % size
        if time not in labels:
            raise ValueError(f"times has {time}, but positions run from {-size} to {size - 1}")
    try:
        key = pd.Timestamp(time) if hasattr(time, "toordinal") else time
        matches = np.arange(size)[labels.get_loc(key)].ravel()
    except (KeyError, TypeError, ValueError, pd.errors.InvalidIndexError):
        matches = np.arange(0)
    if len(matches) != 1:
        raise ValueError(
            f"times has {time!r}, which matches {len(matches) or 'none'} of the labels, "
            f"{text(labels, 0)} to {text(labels, -1)}; pass one label"
        )
    return int(matches[0])


def slices(times: Any, labels: Sequence[Index]) -> list[tuple[int, ...]]:
    """Return each slice's position on every sliced axis. `labels` has those axes, time first."""
    middles = tuple(len(other) // 2 for other in labels[1:])
    if times is None:
        size = len(labels[0])
        # Show one extra slice rather than leave out a single time.
        count = size if size <= _DEFAULT_SLICES + 1 else _DEFAULT_SLICES
        return [(round(position), *middles) for position in np.linspace(0, size - 1, count)]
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
