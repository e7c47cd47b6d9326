"""Pickling Dask collections without the rest of the data that they were selected from.

A graph that starts from data in memory holds all of that data, whichever columns it then selects. A
graph that reads CSV files holds their first rows. Such a collection is computed, and pickled as its
values alone.
"""

import io
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout
from gpustat._distributed.types import Client, DaskCollection
from gpustat._glm import storage
from gpustat._input import arrays, sparse

_DATA_LIBRARIES = ("numpy", "pandas", "pyarrow", "polars")


def _has_unused_categories(frame: Any, used_columns: Collection[Hashable]) -> bool:
    """Return whether a pandas frame lists the categories of a column that is not used."""
    from dask.dataframe.utils import has_known_categories

    return any(
        name not in used_columns and column.dtype == "category" and has_known_categories(column)
        for name, column in frame.items()
    )


def _graphs_hold_data(collections: Sequence[DaskCollection]) -> bool:
    """Return whether the graphs hold an array or table with rows, or unused columns' categories."""
    import cloudpickle

    used_columns = {
        name
        for collection in collections
        for name in getattr(collection, "columns", [getattr(collection, "name", "")])
    }
    holds_data = False

    def inspect(obj: object) -> int | None:
        """Return None to have the pickler look inside the object, or 0 to have it skip it."""
        nonlocal holds_data
        module, shape = type(obj).__module__, None
        if module.partition(".")[0] in _DATA_LIBRARIES:
            shape = getattr(obj, "shape", None)
        if not (isinstance(shape, tuple) and shape):
            return 0 if module.startswith("numpy.random") else None
        is_frame = arrays.is_pandas(obj, "DataFrame")
        holds_data |= shape[0] > 0 or (is_frame and _has_unused_categories(obj, used_columns))
        return 0

    class Inspector(cloudpickle.Pickler):  # type: ignore[misc]
        persistent_id = staticmethod(inspect)

    Inspector(io.BytesIO()).dump(collections)
    return holds_data


def _rebuilt(pieces: Sequence[Any], empty: Any, divisions: object) -> DaskCollection:
    """Make a collection from its computed partitions. Pickles call this function by name."""
    if not arrays.is_pandas(empty, "Series", "DataFrame"):
        import dask.array as da

        chunks = tuple(piece.shape[0] for piece in pieces), *empty.shape[1:]
        if not sparse.is_sparse(empty):
            return da.from_array(np.concatenate(pieces), chunks)
        from scipy.sparse import vstack

        return da.from_array(vstack(pieces, "csr"), chunks, asarray=False)
    import dask
    import dask.dataframe as dd

    with dask.config.set({"dataframe.convert-string": False}):
        nodes = [partitions.as_node(piece) for piece in pieces]
        return dd.from_delayed(nodes, empty, divisions, verify_meta=False)


@dataclass(frozen=True)
class _ComputedCollection:
    """A collection's computed partitions, which unpickle as a collection again."""

    pieces: Sequence[object]
    empty: object
    divisions: object

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuilt, (self.pieces, self.empty, self.divisions)


def without_source_data(
    client: Client, values: Mapping[str, Any], row_count: int
) -> dict[str, object]:
    """Return `values` in a form whose pickle holds no other data. Only lazy values change."""
    lazy = {name: value for name, value in values.items() if hasattr(value, "__dask_graph__")}
    if not _graphs_hold_data(list(lazy.values())):
        return dict(values)
    layouts = {
        name: Layout(value, name, client)
        for name, value in lazy.items()
        if partitions.is_collection(value) and value.ndim
    }
    empties = {name: partitions.without_rows(lazy[name], name) for name in layouts}
    dense = [empty for empty in empties.values() if not sparse.is_sparse(empty)]
    column_count = sum(int(np.prod(empty.shape[1:])) for empty in dense)
    storage.check_pickle_size(row_count, column_count)
    # One call, so that a source whose rows come in no fixed order runs once for them all.
    pending = lazy | {name: layout.partitions for name, layout in layouts.items()}
    (computed,) = partitions.compute(client, pending)
    for name, layout in layouts.items():
        computed[name] = _ComputedCollection(computed[name], empties[name], layout.divisions)
    return dict(values) | dict(computed)
