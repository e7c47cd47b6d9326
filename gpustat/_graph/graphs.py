"""Making a symmetric graph of whatever users pass."""

import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn
from gpustat._graph import matrices
from gpustat._graph.neighbours import Neighbours, counted, plain
from gpustat._graph.placeholders import sift
from gpustat._graph.reading import read_file
from gpustat._input import arguments, arrays, limits

if TYPE_CHECKING:
    import pandas as pd

# Loose enough for weights that were computed in float32, or saved with six digits.
_ROUNDING = 1e-5


def _from_links(ids: Iterable[Any], links: Iterable[tuple[Any, Any, Any]]) -> Neighbours:
    """Make a graph of (source, target, weight). A link's target need not be among the ids."""
    from scipy import sparse

    place = {label: at for at, label in enumerate(ids)}
    weights: dict[tuple[int, int], float] = {}
    for source, target, weight in links:
        if not isinstance(weight, numbers.Real | np.bool_):
            raise TypeError(
                f"weights must be numbers, but the link from {plain(source)!r} to "
                f"{plain(target)!r} has {weight!r}"
            )
        weights[place[source], place.setdefault(target, len(place))] = float(weight)
        limits.check_axis(len(place), is_least=True)
    rows, columns = np.array(list(weights), np.intp).reshape(-1, 2).T
    matrix = sparse.coo_array((list(weights.values()), (rows, columns)), shape=(len(place),) * 2)
    return Neighbours(matrix, place)


def _listed_links(lists: Mapping[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    for area, listed in lists.items():
        if isinstance(listed, str | bytes) or not isinstance(listed, Iterable):
            raise TypeError(f"the neighbours of {plain(area)!r} must be a list, not {listed!r}")
        weighted = listed.items() if isinstance(listed, Mapping) else ((each, 1) for each in listed)
        for target, value in weighted:
            yield area, target, value.get("weight", 1) if isinstance(value, Mapping) else value


def _from_mapping(lists: Mapping[Any, Any]) -> Neighbours:
    return _from_links(lists, _listed_links(lists))


def _from_networkx(graph: Any) -> Neighbours:
    if not graph.is_multigraph():
        return _from_mapping(graph.adj)

    def total(parallel: Mapping[Any, Any]) -> Any:
        given = [edge["weight"] for edge in parallel.values() if "weight" in edge]
        return sum(edge.get("weight", 1) for edge in parallel.values()) if given else 1

    links = ((a, b, total(edges)) for a in graph for b, edges in graph.adj[a].items())
    return _from_links(graph, links)


def _from_libpysal(W: Any) -> Neighbours:
    if hasattr(W, "unique_ids"):
        graph = _from_links(W.unique_ids, ((*pair, value) for pair, value in W.adjacency.items()))
    else:
        lists = {a: dict(zip(W.neighbors[a], W.weights[a], strict=True)) for a in W.id_order}
        graph = _from_mapping(lists)
    # libpysal's reader of GWT files leaves this mark. So do its subclasses, such as Queen.
    if type(W).__name__ == "W" and hasattr(W, "_shpName") and (graph.matrix.data != 1).any():
        raise ValueError(
            "W was read from a GWT file, whose values are often distances and not weights; set "
            "W.transform = 'b' to count each link as 1, or pass "
            "gs.car.read_neighbours(path, weights=True) to use the values"
        )
    return graph


def _from_frame(frame: "pd.DataFrame") -> Neighbours:
    if len(frame.index) != len(frame.columns):
        raise ValueError(
            f"W must have a row and a column for each area, but its shape is {frame.shape}; ids "
            "belong in its index, and a list of links is read by gs.car.read_neighbours"
        )
    return Neighbours(*matrices.labelled(frame, "W"))


def _is_libpysal(W: Any) -> bool:
    return hasattr(W, "neighbors") and (hasattr(W, "id_order") or hasattr(W, "unique_ids"))


def _stated_areas(W: Any) -> int:
    """Give the areas that `W` shows without being read. Its links may name more."""
    if _is_libpysal(W):
        return int(W.n)
    if isinstance(W, Neighbours | Mapping) or hasattr(W, "is_multigraph"):
        return len(W)
    return min(arrays.leading_lengths(W), default=0)


def _as_given(W: Any) -> Neighbours:
    """Give a graph that shares nothing with the caller's object."""
    if isinstance(W, str | os.PathLike):
        return read_file(W, is_for_model=True)
    limits.check_axis(_stated_areas(W))
    if isinstance(W, Neighbours):
        graph = Neighbours(W.matrix, W.ids)
        graph._is_labelled, graph._is_reordered = W._is_labelled, W._is_reordered
        graph._has_unused_values = W._has_unused_values
        return graph
    if arrays.is_pandas(frame := matrices.from_xarray(W), "DataFrame"):
        return _from_frame(frame)
    if _is_libpysal(W):
        return _from_libpysal(W)
    if hasattr(W, "is_multigraph"):
        graph = _from_networkx(W)
        # NetworkX keeps nodes in the order in which the edges first named them.
        is_numbered = all(isinstance(node, int) for node in graph.ids)
        graph._is_reordered = is_numbered and graph.ids != sorted(graph.ids)
        return graph
    if hasattr(W, "shape") or isinstance(W, list | tuple):
        return Neighbours(W)
    if isinstance(W, Mapping):
        return _from_mapping(W)
    raise TypeError(
        "W must be Neighbours, a matrix, a libpysal or NetworkX graph, a dict of neighbours or the "
        f"name of a file, not {type(W).__name__}"
    )


def _refuse_placeholders(W: Any, graph: Neighbours) -> None:
    """Refuse an area that is only a word which a table of links had in place of an id."""
    if isinstance(W, Neighbours | str | os.PathLike) or str not in set(map(type, graph.ids)):
        return
    missing, stray = sift(set(map(str, graph.ids)))
    # A key or a row of its own shows that an unusual name is meant.
    meant = W if isinstance(W, Mapping) else graph.ids if hasattr(W, "shape") else ()
    stray -= {word for word in map(str, meant) if word[:1].isalpha()}
    if words := sorted(missing | stray):
        raise ValueError(
            f"W has {names.quote(words)} among its ids, which looks like no area; remove it and "
            "its links, or if it is one, pass gs.car.Neighbours(matrix, ids)"
        )


def _make_symmetric(graph: Neighbours, symmetrize: bool) -> None:
    from scipy import sparse

    links = graph.matrix.tocoo()
    if not links.nnz:
        return
    forth, back = links.data, graph.matrix[links.col, links.row]
    one_way = np.flatnonzero(back == 0)
    unequal = np.flatnonzero(np.abs(forth - back) > _ROUNDING * np.maximum(forth, back))
    if unequal.size and not symmetrize:
        at = (one_way if one_way.size else unequal)[0]
        a, b = graph.ids[links.row[at]], graph.ids[links.col[at]]
        if one_way.size:
            raise ValueError(
                f"the graph has {counted(one_way.size, 'one-way link')}: {a!r} lists {b!r}, but "
                f"{b!r} does not list {a!r}; pass symmetrize=True to make every link two-way"
            )
        raise ValueError(
            f"the graph has {counted(unequal.size // 2, 'link')} whose weight depends on the "
            f"direction, as after standardising rows: from {a!r} to {b!r} it is {forth[at]:g}, and "
            f"back it is {back[at]:g}; use the original weights, or pass symmetrize=True to take "
            "the mean of each pair"
        )
    low, high = np.minimum(forth, back), np.maximum(forth, back)
    weights = np.where(low == 0, high, low + (high - low) / 2)
    matrix = sparse.csr_array((weights, (links.row, links.col)), shape=links.shape)
    graph.matrix = sparse.csr_array(matrix.maximum(matrix.T))


def as_neighbours(W: Any, symmetrize: bool) -> Neighbours:
    """Give `W` as a new graph whose matrix is exactly symmetric.

    With `symmetrize`, a one-way link becomes two-way at its full weight, and a pair of unequal
    weights takes their mean. Without it, both are refused.
    """
    symmetrize = arguments.flag(symmetrize, "symmetrize")
    graph = _as_given(W)
    limits.check_axis(len(graph))
    _refuse_placeholders(W, graph)
    _make_symmetric(graph, symmetrize)
    if _is_libpysal(W) and np.unique(graph.matrix.data).size > 1:
        warn(
            "W's values are used as weights, so a larger one ties two areas more closely. If they "
            "are distances, as in many GWT files, apply libpysal's transform 'b'; if they are "
            "weights, pass gs.car.Neighbours(W.sparse, ids) to avoid this warning",
            DataWarning,
        )
    return graph
