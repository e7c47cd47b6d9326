"""Cutting what goes with each row into the partitions of a Dask array or frame."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from gpustat._base.names import quote
from gpustat._input import arrays

_HASHED_ROWS = 1024
_NAMED_ERRORS = (ValueError, TypeError, MemoryError)


def is_collection(obj: object) -> bool:
    """Say whether something is a Dask array, frame or series."""
    return hasattr(obj, "__dask_graph__") and hasattr(obj, "to_delayed") and hasattr(obj, "ndim")


def is_frame(obj: object) -> bool:
    """Say whether a collection is a frame or a series."""
    return hasattr(obj, "divisions")


def whole(obj: Any) -> Any:
    """Put something in a graph as one node, which Dask does not look into."""
    import dask

    return dask.delayed(obj, traverse=False)


def compute(client: Any, *values: Any) -> tuple[Any, ...]:
    """Compute delayed values on a client, or once that is closed, as Dask does by default."""
    import dask

    return tuple(dask.compute(*values, scheduler=client if client.status == "running" else None))


def order_of(table: Any) -> int:
    """Hash evenly spaced rows of a frame, which shows whether they come in the same order again."""
    import pandas as pd

    few = table.iloc[:: len(table) // _HASHED_ROWS + 1]
    return zlib.crc32(pd.util.hash_pandas_object(few, index=False).to_numpy().tobytes())


@dataclass(frozen=True)
class Ordered:
    """Values for a partition's rows, with the order that the frame had when they were computed."""

    values: Any
    order: int


def without_rows(obj: Any, name: str) -> Any:
    """Give a NumPy array or pandas object with a collection's columns and types."""
    if is_frame(obj):
        return obj._meta
    if any(map(math.isnan, obj.shape[1:])):
        raise ValueError(f"{name} has an unknown number of columns; call its compute_chunk_sizes()")
    return np.empty((0, *obj.shape[1:]), obj.dtype)


@contextmanager
def named(number: int) -> Iterator[None]:
    """Say which partition an error is about."""
    try:
        yield
    except _NAMED_ERRORS as error:
        kind = next(each for each in _NAMED_ERRORS if isinstance(error, each))
        raise kind(f"in partition {number}: {error}") from error


def _lengths(obj: Any) -> tuple[int, ...] | None:
    if is_frame(obj) or any(map(math.isnan, obj.chunks[0])):
        return None
    return tuple(obj.chunks[0])


def _parts(obj: Any, name: str) -> list[Any]:
    """Give the partitions unoptimised, so that collections of one source share its tasks.

    A source whose rows come in no fixed order, such as a merge, then runs once for them all.
    """
    if is_frame(obj):
        return list(obj.to_delayed(optimize_graph=False))
    if obj.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions, but its shape is {obj.shape}")
    if obj.ndim == 2 and obj.numblocks[1] > 1:
        obj = obj.rechunk({1: -1})
    return list(obj.to_delayed(optimize_graph=False).ravel())


class Layout:
    """The partitions of X, or of a table."""

    def __init__(self, obj: Any, name: str, client: Any) -> None:
        self.parts, self.name, self._client = _parts(obj, name), name, client
        self.lengths = _lengths(obj)
        self.is_frame = is_frame(obj)
        is_divided = self.is_frame and obj.known_divisions and obj.npartitions == len(self.parts)
        self.divisions = obj.divisions if is_divided else None

    def starts(self) -> list[int]:
        """Give each partition's first row among all, and then their number."""
        import dask

        if self.lengths is None:
            self.lengths = compute(self._client, *map(dask.delayed(len), self.parts))
        return list(accumulate(self.lengths, initial=0))

    def split(self, obj: Any, name: str) -> Sequence[Any]:
        """Give a value for each partition. One number, or a column's name, serves them all."""
        if is_collection(obj) and obj.ndim > 0:
            return self._split_collection(obj, name)
        if hasattr(obj, "__dask_graph__"):
            (obj,) = compute(self._client, obj)
        if np.ndim(obj) == 0:
            return [obj] * len(self.parts)
        starts = self.starts()
        if len(obj) != starts[-1]:
            raise ValueError(f"{name} has {len(obj)} rows, but {self.name} has {starts[-1]}")
        rows = obj.iloc if arrays.is_pandas(obj, "Series", "DataFrame") else obj
        return [whole(rows[first:end]) for first, end in pairwise(starts)]

    def _split_collection(self, obj: Any, name: str) -> Sequence[Any]:
        own = _lengths(obj)
        if own is not None and sum(own) == self.starts()[-1] and own != self.lengths:
            obj = obj.rechunk({0: self.lengths})
        parts = _parts(obj, name)
        if len(parts) == len(self.parts):
            return parts
        if own is not None:
            raise ValueError(f"{name} has {sum(own)} rows, but {self.name} has {self.starts()[-1]}")
        raise ValueError(
            f"{name} has {len(parts)} partitions, but {self.name} has {len(self.parts)}; take both "
            f"from one frame, and persist that frame if any, or pass {name} as a Dask array whose "
            "chunks have known sizes"
        )

    def split_all(self, given: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Give each partition its share of several things."""
        split = {name: self.split(obj, name) for name, obj in given.items()}
        return [{name: own[k] for name, own in split.items()} for k in range(len(self.parts))]


def concatenate(pieces: Sequence[Any], keeps_labels: bool = False) -> Any:
    """Join pandas objects as computing a Dask frame does, which unites their categories."""
    from dask.dataframe.dispatch import concat

    if not (pieces := [piece for piece in pieces if piece is not None and len(piece)]):
        raise ValueError("the data has no rows that are complete")

    try:
        return concat(list(pieces), uniform=True, ignore_index=not keeps_labels)
    except TypeError as error:
        frames = [piece.to_frame("y") if piece.ndim == 1 else piece for piece in pieces]
        names = [name for name in frames[0] if len({own[name].dtype for own in frames}) > 1]
        raise TypeError(
            "the partitions disagree on the type or the ordered categories of "
            f"{quote(names)} ({error}); give them all one with astype"
        ) from error
