"""Assembling the partitions' results for each row into one Dask array, series or frame."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout
from gpustat._distributed.types import Client, DaskCollection, Delayed
from gpustat._input import arrays


def _without_rows(values: Any, axis: int) -> object:
    if arrays.is_pandas(values, "Series", "DataFrame"):
        return values.iloc[:0].copy()
    return np.take(values, np.arange(0), axis)


def _shift_index(values: Any, start: int) -> object:
    """Turn labels that are positions within a partition into positions among all the rows."""
    return values.set_axis(values.index + start)


def to_collection(
    client: Client,
    layout: Layout,
    results: Mapping[int, Delayed],
    lengths: Sequence[int] | None,
    axis: int,
    name: str,
) -> DaskCollection:
    """Join delayed `results`, keyed by partition: pandas objects, or arrays with rows on `axis`.

    A partition that has no result becomes an empty one, so that the collection lines up with the
    data. One result is computed now to find its type, which also raises any error in the arguments.
    """
    from dask import delayed

    first = next(iter(results.values()))
    (empty,) = partitions.compute(client, delayed(_without_rows)(first, axis))
    empty_node = partitions.as_node(empty)
    pieces = [
        results[k] if k in results else delayed(_without_rows)(empty_node, axis)
        for k in range(len(layout.partitions))
    ]
    if not isinstance(empty, np.ndarray):
        import dask.dataframe as dd

        if not layout.is_frame:
            pairs = zip(pieces, layout.starts(), strict=False)
            pieces = [delayed(_shift_index)(piece, start) for piece, start in pairs]
        joined = dd.from_delayed(pieces, empty, layout.divisions, verify_meta=False)
        # Dask cannot shuffle a series that has no name.
        return joined.rename(name) if empty.ndim == 1 else joined

    import dask.array as da

    sizes = [math.nan] * len(pieces) if lengths is None else lengths
    shapes = [(*empty.shape[:axis], size, *empty.shape[axis + 1 :]) for size in sizes]
    chunks = [
        da.from_delayed(piece, shape, meta=empty)
        for piece, shape in zip(pieces, shapes, strict=True)
    ]
    joined = da.concatenate(chunks, axis)
    return joined if lengths is None else joined.rechunk({axis: tuple(lengths)})
