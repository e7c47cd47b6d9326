"""Checking the arguments that make a distributed model, and selecting the columns that it reads."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

from numpy.typing import DTypeLike

from gpustat._base.extras import import_optional
from gpustat._core import Device
from gpustat._distributed import partitions
from gpustat._distributed.types import DaskFrame
from gpustat._glm import precision, storage, tables
from gpustat._glm.classes import read_classes


def reader_options(
    dtype: DTypeLike | None,
    device: str | Device | None,
    memory_limit: float | None,
    classes: Iterable[Hashable] | None,
) -> dict[str, Any]:
    """Check the arguments that both kinds of reader take. Only a worker can look the device up."""
    if not isinstance(device, str | Device | None):
        raise TypeError(f"device must be a string such as 'gpu' or a Device, not {device!r}")
    return {
        "dtype": precision.read(dtype),
        "device": device.spec if isinstance(device, Device) else device,
        "memory_limit": storage.read_memory_limit(memory_limit),
        "classes": read_classes(classes),
    }


def require_collection(value: object, name: str, expected: str, is_suitable: bool = True) -> None:
    """Refuse a value that is not the `expected` kind of Dask collection."""
    import_optional("distributed", "dask")
    if not (partitions.is_collection(value) and is_suitable):
        raise TypeError(
            f"{name} must be a Dask {expected}, not a {type(value).__name__}; gpustat.GLM takes "
            "data that one machine holds"
        )


def refuse_outside_rows(plan: tables.Plan, columns: Collection[str]) -> None:
    """Refuse a formula that reads a value for each row from anywhere but the table's columns."""
    context = plan.outcome.context | plan.design.context
    outside = [name for name in plan.formula_columns if name not in columns]
    outside += [name for name, value in context.items() if partitions.is_collection(value)]
    if outside:
        raise ValueError(f"the formula reads {outside[0]!r}, which must be a column of data")


def select_columns(
    frame: DaskFrame, names: Collection[str], row_values: Mapping[str, object]
) -> DaskFrame:
    """Select the named columns of a frame.

    If any of `row_values` is a Dask collection, the graph is not simplified, so that it still
    shares its tasks with that collection.
    """
    table = frame[[label for label in frame.columns if str(label) in names]]
    return table if any(map(partitions.is_collection, row_values.values())) else table.simplify()
