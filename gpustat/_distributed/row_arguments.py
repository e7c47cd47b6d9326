"""Lining up with a model's partitions the side arrays that come after it is made.

Those are a fit's groups, and the offset or exposure of one call.
"""

from typing import Any

from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout


def _ordered(table: Any, share: dict[str, Any], columns: Any, names: dict[str, Any]) -> Any:
    values = share | {side: table[name] for side, name in names.items()}
    return partitions.Ordered(
        values, partitions.order_of(table if columns is None else table[columns])
    )


def split(client: Any, layout: Layout, table: Any, data: Any, given: dict[str, Any]) -> list[Any]:
    """Give each partition a dict of its share of some side arrays or columns' names.

    `table` is the collection that the model packed. `data` is the whole frame of a model from a
    formula, and otherwise None.

    What comes from a frame is computed anew, and a frame's rows need not keep their order. So it is
    computed with the model's own columns, whose order the shard then checks.
    """
    from dask import delayed

    names = {side: obj for side, obj in given.items() if isinstance(obj, str)}
    if names and data is None:
        raise TypeError(
            f"{next(iter(names))} can be a column's name only for a model from a formula"
        )
    others = {side: obj for side, obj in given.items() if side not in names}
    shares = layout.split_all(others)
    is_lazy = any(map(partitions.is_collection, others.values()))
    if not layout.is_frame or not (names or is_lazy):
        return shares
    source, own = (table, None) if data is None else (data, list(table.columns))
    if names:
        known = {str(name): name for name in source.columns}
        names = {side: known[name] for side, name in names.items()}
    if not is_lazy:
        source = source[list(dict.fromkeys([*table.columns, *names.values()]))].simplify()
    parts = Layout(source, "data", client).parts
    return [delayed(_ordered)(*pair, own, names) for pair in zip(parts, shares, strict=True)]
