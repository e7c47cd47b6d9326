"""Pickling Dask collections without the rest of the data that they were cut from.

A graph that starts from data in memory holds all of it, whichever columns it then selects, and one
that reads CSV files holds their first rows. Such collections are pickled as their own values.
"""

import io
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout
from gpustat._glm import storage
from gpustat._input import arrays

_DATA_LIBRARIES = ("numpy", "pandas", "pyarrow", "polars")


def _has_other_categories(frame: Any, used: Collection[Any]) -> bool:
    from dask.dataframe.utils import has_known_categories as is_known

    return any(
        name not in used and column.dtype == "category" and is_known(column)
        for name, column in frame.items()
    )


def _holds_data(collections: Sequence[Any]) -> bool:
    """Say whether some graphs have an array or table with rows, or other columns' categories."""
    used = {
        name for own in collections for name in getattr(own, "columns", [getattr(own, "name", "")])
    }
    found = []

    def inspect(obj: Any) -> int | None:
        """Give None to have the pickler look inside the object."""
        module, shape = type(obj).__module__, None
        if module.partition(".")[0] in _DATA_LIBRARIES:
            shape = getattr(obj, "shape", None)
        if not (isinstance(shape, tuple) and shape):
            return 0 if module.startswith("numpy.random") else None
        is_frame = arrays.is_pandas(obj, "DataFrame")
        found.append(shape[0] > 0 or (is_frame and _has_other_categories(obj, used)))
        return 0

    import cloudpickle

    class Inspector(cloudpickle.Pickler):  # type: ignore[misc]
        persistent_id = staticmethod(inspect)

    Inspector(io.BytesIO()).dump(collections)
    return any(found)


def _rebuilt(pieces: Sequence[Any], empty: Any, divisions: Any) -> Any:
    """Make a collection of its partitions. Saved pickles call this by name, so it must stay."""
    if not arrays.is_pandas(empty, "Series", "DataFrame"):
        import dask.array as da

        return da.from_array(np.concatenate(pieces), (tuple(map(len, pieces)), *empty.shape[1:]))
    import dask
    import dask.dataframe as dd

    with dask.config.set({"dataframe.convert-string": False}):
        parts = [partitions.whole(piece) for piece in pieces]
        return dd.from_delayed(parts, empty, divisions, verify_meta=False)


@dataclass(frozen=True)
class _Computed:
    """A collection's partitions, which unpickle as a collection."""

    pieces: Sequence[Any]
    empty: Any
    divisions: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.pieces, self.empty, self.divisions)


def pruned(client: Any, objects: Mapping[str, Any], rows: int) -> dict[str, Any]:
    """Give what a pickle may hold for each of some collections of that many rows, or values."""
    lazy = {name: obj for name, obj in objects.items() if hasattr(obj, "__dask_graph__")}
    if not _holds_data(list(lazy.values())):
        return dict(objects)
    layouts = {
        name: Layout(obj, name, client)
        for name, obj in lazy.items()
        if partitions.is_collection(obj) and obj.ndim
    }
    empties = {name: partitions.without_rows(lazy[name], name) for name in layouts}
    storage.check_pickle(rows, sum(int(np.prod(own.shape[1:])) for own in empties.values()))
    # In one call, so that a source whose rows come in no fixed order runs once for them all.
    (found,) = partitions.compute(client, lazy | {name: own.parts for name, own in layouts.items()})
    for name, layout in layouts.items():
        found[name] = _Computed(found[name], empties[name], layout.divisions)
    return dict(objects) | dict(found)
