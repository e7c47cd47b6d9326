"""Matching to a model's partitions the row arguments that are passed after it is made.

Those are the groups of a fit, and the offset, exposure, trials or weights of a single call.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout, OrderedValues
from gpustat._distributed.types import Client, DaskCollection, DaskFrame

if TYPE_CHECKING:
    import pandas as pd


def _with_order_hash(
    frame: pd.DataFrame,
    values: dict[str, object],
    hashed_columns: list[Hashable] | None,
    column_by_argument: Mapping[str, Hashable],
) -> OrderedValues:
    """Add the named columns of one partition to its `values`, and record its rows' order."""
    values = values | {argument: frame[name] for argument, name in column_by_argument.items()}
    hashed = frame if hashed_columns is None else frame[hashed_columns]
    return OrderedValues(values, partitions.order_hash(hashed))


def split(
    client: Client,
    layout: Layout,
    table: DaskCollection,
    full_frame: DaskFrame | None,
    row_arguments: Mapping[str, object],
) -> Sequence[object]:
    """Return, for each partition, a dict of its rows of each argument. The dicts may be delayed.

    `table` is the collection that the model packed. `full_frame` has all the columns of a
    formula's data, and is None for a model without a formula.

    An argument that comes from a Dask frame is computed afresh, and the frame's rows may then come
    in another order. So it is computed together with the model's columns, and the shard checks that
    those columns come in the order in which it packed them.
    """
    from dask import delayed

    names = {argument: value for argument, value in row_arguments.items() if isinstance(value, str)}
    if names and full_frame is None:
        raise TypeError(
            f"{next(iter(names))} can be a column's name only for a model from a formula"
        )
    values = {argument: value for argument, value in row_arguments.items() if argument not in names}
    split_values = layout.split(values)
    is_lazy = any(map(partitions.is_collection, values.values()))
    if not layout.is_frame or not (names or is_lazy):
        return split_values
    source = table if full_frame is None else full_frame
    hashed_columns = None if full_frame is None else list(table.columns)
    if names:  # the frame's own labels need not be strings
        label_by_name = {str(label): label for label in source.columns}
        names = {argument: label_by_name[name] for argument, name in names.items()}
    if not is_lazy:
        source = source[list(dict.fromkeys([*table.columns, *names.values()]))].simplify()
    frames = Layout(source, "data", client).partitions
    return [
        delayed(_with_order_hash)(frame, frame_values, hashed_columns, names)
        for frame, frame_values in zip(frames, split_values, strict=True)
    ]
