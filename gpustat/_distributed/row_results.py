"""Making a Dask collection of what each partition gives for its rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout
from gpustat._input import arrays


def _without_rows(values: Any, axis: int) -> Any:
    if arrays.is_pandas(values, "Series", "DataFrame"):
        return values.iloc[:0].copy()
    return np.take(values, np.arange(0), axis)


def _moved_on(values: Any, start: int) -> Any:
    """Turn labels that count a partition's rows into ones that count all."""
    return values.set_axis(values.index + start)


def collect(
    client: Any,
    layout: Layout,
    pieces: Mapping[int, Any],
    lengths: Sequence[int] | None,
    axis: int,
    name: str,
) -> Any:
    """Join delayed pieces, which are NumPy arrays with rows along `axis`, or pandas objects.

    A partition with no piece stays, as an empty one, so that the result lines up with the data. One
    piece is computed now, for its type, which also brings out any mistake in the arguments.
    """
    from dask import delayed

    (empty,) = partitions.compute(client, delayed(_without_rows)(next(iter(pieces.values())), axis))
    filler = partitions.whole(empty)
    parts = [
        pieces[k] if k in pieces else delayed(_without_rows)(filler, axis)
        for k in range(len(layout.parts))
    ]
    if not isinstance(empty, np.ndarray):
        import dask.dataframe as dd

        if not layout.is_frame:
            parts = [delayed(_moved_on)(*own) for own in zip(parts, layout.starts(), strict=False)]
        joined = dd.from_delayed(parts, empty, layout.divisions, verify_meta=False)
        return joined.rename(name) if empty.ndim == 1 else joined  # Dask cannot shuffle it nameless

    import dask.array as da

    sizes = [math.nan] * len(parts) if lengths is None else lengths
    shapes = [(*empty.shape[:axis], size, *empty.shape[axis + 1 :]) for size in sizes]
    chunks = [
        da.from_delayed(part, shape, meta=empty) for part, shape in zip(parts, shapes, strict=True)
    ]
    joined = da.concatenate(chunks, axis)
    return joined if lengths is None else joined.rechunk({axis: tuple(lengths)})
