"""The partitions of a Dask array or frame, and splitting other row data to match them."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._base.names import quote
from gpustat._distributed.types import Client, DaskCollection, Delayed
from gpustat._input import arrays, libraries, sparse

if TYPE_CHECKING:
    import pandas as pd

_MAX_HASHED_ROWS = 1024
_ERRORS_TO_LABEL = (ValueError, TypeError, MemoryError)


def is_collection(obj: object) -> bool:
    """Return whether an object is a Dask array, frame or series."""
    return hasattr(obj, "__dask_graph__") and hasattr(obj, "to_delayed") and hasattr(obj, "ndim")


def is_frame(collection: object) -> bool:
    """Return whether a Dask collection is a frame or a series, and not an array."""
    return libraries.is_instance(collection, "dask_dataframe", "DataFrame", "Series", "Index")


def as_node(obj: object) -> Delayed:
    """Wrap an object as one node of a graph, so that Dask does not look inside it."""
    import dask

    return dask.delayed(obj, traverse=False)


def compute(client: Client, *values: object) -> tuple[Any, ...]:
    """Compute delayed values on `client`, or by Dask's default scheduler if `client` is closed."""
    import dask

    return tuple(dask.compute(*values, scheduler=client if client.status == "running" else None))


def order_hash(frame: pd.DataFrame) -> int:
    """Hash evenly spaced rows, to tell whether a frame's rows come in the same order next time."""
    import pandas as pd

    subsample = frame.iloc[:: len(frame) // _MAX_HASHED_ROWS + 1]
    return zlib.crc32(pd.util.hash_pandas_object(subsample, index=False).to_numpy().tobytes())


@dataclass(frozen=True)
class OrderedValues:
    """Row arguments for one partition, with the `order_hash` of the frame that they came from."""

    values: dict[str, object]
    order_hash: int


def without_rows(collection: DaskCollection, name: str) -> Any:
    """Return an empty array or pandas object with a collection's columns and types."""
    if is_frame(collection):
        return collection._meta
    if any(map(math.isnan, collection.shape[1:])):
        raise ValueError(f"{name} has an unknown number of columns; call its compute_chunk_sizes()")
    if sparse.is_sparse(collection._meta):
        from scipy.sparse import csr_array

        return csr_array((0, math.prod(collection.shape[1:])), dtype=collection.dtype)
    return np.empty((0, *collection.shape[1:]), collection.dtype)


@contextmanager
def labelling_errors(number: int) -> Iterator[None]:
    """Add the partition's number to the message of an error in its data."""
    try:
        yield
    except _ERRORS_TO_LABEL as error:
        error_type = next(cls for cls in _ERRORS_TO_LABEL if isinstance(error, cls))
        raise error_type(f"in partition {number}: {error}") from error


def _row_count(partition: Any) -> int:
    return int(partition.shape[0])


def _known_lengths(collection: DaskCollection) -> tuple[int, ...] | None:
    if is_frame(collection) or any(map(math.isnan, collection.chunks[0])):
        return None
    return tuple(collection.chunks[0])


def _delayed_partitions(collection: DaskCollection, name: str) -> list[Delayed]:
    """List the partitions, unoptimised, so that collections from one source share its tasks.

    A source whose rows come in no fixed order, such as a merge, then runs once for them all.
    """
    if is_frame(collection):
        return list(collection.to_delayed(optimize_graph=False))
    if collection.ndim not in (1, 2):
        raise ValueError(
            f"{name} must have one or two dimensions, but its shape is {collection.shape}"
        )
    if collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({1: -1})
    return list(collection.to_delayed(optimize_graph=False).ravel())


class Layout:
    """The partitions of X or of a table, with their lengths and divisions where those are known.

    The divisions are Dask's: the index labels at the boundaries between a frame's partitions.
    """

    def __init__(self, collection: DaskCollection, name: str, client: Client) -> None:
        self.partitions = _delayed_partitions(collection, name)
        self.name, self._client = name, client
        self.lengths = _known_lengths(collection)
        self.is_frame = is_frame(collection)
        has_divisions = (
            self.is_frame
            and collection.known_divisions
            and collection.npartitions == len(self.partitions)
        )
        self.divisions = collection.divisions if has_divisions else None

    def starts(self) -> list[int]:
        """Return the position of each partition's first row, followed by the number of all rows."""
        import dask

        if self.lengths is None:
            self.lengths = compute(self._client, *map(dask.delayed(_row_count), self.partitions))
        return list(accumulate(self.lengths, initial=0))

    def _split(self, value: Any, name: str) -> Sequence[object]:
        """Split a row argument by partition. One number, or a column's name, is repeated."""
        if is_collection(value) and value.ndim > 0:
            return self._split_collection(value, name)
        if hasattr(value, "__dask_graph__"):  # a lazy scalar
            (value,) = compute(self._client, value)
        if np.ndim(value) == 0:
            return [value] * len(self.partitions)
        starts = self.starts()
        if len(value) != starts[-1]:
            raise ValueError(f"{name} has {len(value)} rows, but {self.name} has {starts[-1]}")
        rows = value.iloc if arrays.is_pandas(value, "Series", "DataFrame") else value
        return [as_node(rows[start:stop]) for start, stop in pairwise(starts)]

    def _split_collection(self, collection: DaskCollection, name: str) -> Sequence[Delayed]:
        lengths = _known_lengths(collection)
        if lengths is not None and sum(lengths) == self.starts()[-1] and lengths != self.lengths:
            collection = collection.rechunk({0: self.lengths})
        pieces = _delayed_partitions(collection, name)
        if len(pieces) == len(self.partitions):
            return pieces
        if lengths is not None:
            raise ValueError(
                f"{name} has {sum(lengths)} rows, but {self.name} has {self.starts()[-1]}"
            )
        raise ValueError(
            f"{name} has {len(pieces)} partitions, but {self.name} has {len(self.partitions)}; "
            f"take both from one frame, and persist that frame if any, or pass {name} as a Dask "
            "array whose chunks have known sizes"
        )

    def split(self, row_arguments: Mapping[str, object]) -> list[dict[str, object]]:
        """Return, for each partition, a dict of its rows of each argument."""
        split = {name: self._split(value, name) for name, value in row_arguments.items()}
        return [
            {name: pieces[k] for name, pieces in split.items()} for k in range(len(self.partitions))
        ]

    def map(
        self, function: Callable[..., object], result: object, row_arguments: Mapping[str, object]
    ) -> list[Delayed]:
        """Delay ``function(number, result, its row arguments, partition)`` for each partition."""
        call, node = as_node(function), as_node(result)
        pieces = zip(self.split(row_arguments), self.partitions, strict=True)
        return [call(number, node, *piece) for number, piece in enumerate(pieces)]


def concatenate(pieces: Sequence[Any], keeps_labels: bool = False) -> Any:
    """Concatenate pandas objects as Dask does, which takes the union of their categories.

    Pieces that are None or empty are skipped.
    """
    from dask.dataframe.dispatch import concat

    if not (pieces := [piece for piece in pieces if piece is not None and len(piece)]):
        raise ValueError("the data has no rows that are complete")

    try:
        return concat(list(pieces), uniform=True, ignore_index=not keeps_labels)
    except TypeError as error:
        frames = [piece.to_frame("y") if piece.ndim == 1 else piece for piece in pieces]
        names = [name for name in frames[0] if len({frame[name].dtype for frame in frames}) > 1]
        raise TypeError(
            "the partitions disagree on the type or the ordered categories of "
            f"{quote(names)} ({error}); give them all one with astype"
        ) from error
