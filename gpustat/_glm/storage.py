"""Packing a model's data onto a device, and warning when it does not fit and has to stream."""

from __future__ import annotations

import mmap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpustat import _core
from gpustat._base.warnings import StreamingWarning, warn
from gpustat._core import Array, Device
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._input import arguments, arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore

Memmap: TypeAlias = "np.memmap[Any, Any]"

# On the CPU, evaluating the family for a row costs about as much as this many columns of X.
_ROW_COST = 16

# A model stays on the CPU if rows * (columns + _ROW_COST), for each CPU thread, is less than this.
# Over a whole sampling run, a GPU would then save less time than its driver takes to load.
_MIN_GPU_WORK = 150_000
_USEFUL_THREADS = 16  # further threads add little speed

_PICKLE_COPIES = 4  # pickling needs memory for this many copies of X

_chunk_bytes = 0  # tests set this, to cut small data into several chunks of rows


def is_worth_a_gpu(table: arrays.Table) -> bool:
    """Return whether X is large enough to gain from a GPU."""
    threads = min(_core.cpu_device().compute_units, _USEFUL_THREADS)
    work = table.rows * (len(table.dense_positions) + _ROW_COST)
    # Each byte of a term's row, which is read at random, costs about as much as a dense column.
    work += sum(term.stored_bytes(8) for term in table.terms)
    return work >= _MIN_GPU_WORK * threads


def read_memory_limit(value: float | None) -> int | None:
    """Check the `memory_limit` argument."""
    if value is None:
        return None
    if (limit := arguments.number(value, "memory_limit")) < 0:
        raise ValueError(f"memory_limit must be a number of bytes, 0 or more, not {value}")
    return min(int(limit), 2**62)


def _backing_memmap(column: NDArray[Any]) -> Memmap | None:
    """Return the memmap that a column is a view of, if it is one."""
    owner: Any = column
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap) else None


def backing_memmaps(table: arrays.Table) -> list[Memmap]:
    """List the distinct memmaps that hold X. The list is empty unless they hold all of it."""
    if isinstance(table.data, Array):
        return []
    memmaps = {}
    for column in table.data:
        if (memmap := _backing_memmap(column)) is None:
            return []
        memmaps[id(memmap)] = memmap
    return list(memmaps.values())


def check_not_truncated(memmaps: Iterable[Memmap]) -> None:
    """Refuse a file that has been cut short, as reading past its end would kill the process."""
    for memmap in memmaps:
        assert isinstance(memmap.base, mmap.mmap)
        if memmap.base.size() < memmap.offset + memmap.nbytes:
            raise ValueError(
                f"the model streams X from {memmap.filename}, which has become shorter since; make "
                "the model again"
            )


def check_pickle_size(row_count: int, column_count: int) -> None:
    """Refuse to pickle an X that is too large to bring into memory."""
    if (size := 8 * row_count * column_count) > _core.cpu_device().memory / _PICKLE_COPIES:
        raise MemoryError(
            f"a pickle holds all the model's rows, and their {size / 1e9:.3g} GB are too many "
            "for the memory; a result's save() writes it without them"
        )


def _origin(table: arrays.Table) -> int:
    """Return the core's code for where X is held. A memmap of mode "c" is copy-on-write."""
    if not (modes := {memmap.mode for memmap in backing_memmaps(table)}):
        return _core.IN_MEMORY
    return _core.IN_PRIVATE_FILE if "c" in modes else _core.IN_SHARED_FILE


def model_spec(
    family: Family, has_trials: bool, intercept: bool, dtype: DTypeLike
) -> _core.ModelSpec:
    """Return the `spec` argument of the core's `make_glm` and `join_glm`."""
    return {
        "family": family.number(has_trials),
        "classes": len(family.classes),
        "power": family.power or 0.0,
        "intercept": intercept,
        "dtype": dtype,
    }


def make_core(
    data: Data,
    intercept: bool,
    dtype: DTypeLike,
    device: Device,
    memory_limit: int | None,
    is_shard: bool,
    scales_by_all_rows: bool = False,
) -> GLMCore:
    """Pack the data on a device.

    `is_shard` marks one partition of a distributed model, in which every row may have zero weight.
    With `scales_by_all_rows`, rows of zero weight take part in standardising the columns, as they
    did in format version 1.
    """
    table = data.table
    core = _core.make_glm(
        x=table.data,
        rows=table.rows,
        names=table.names,
        selected_rows=table.picks,
        terms=tuple(vars(term) for term in table.terms),
        row_data=data.row_data,
        row_numbers=None if data.rows.kept is None else arrays.contiguous(data.rows.kept),
        spec=model_spec(data.family, data.row_data.get("trials") is not None, intercept, dtype),
        device=device,
        origin=_origin(table),
        memory_limit=-1 if memory_limit is None else memory_limit,
        chunk_bytes=_chunk_bytes,
        is_shard=is_shard,
        scales_by_all_rows=scales_by_all_rows,
    )
    facts = core.facts()
    if facts["streamed_rows"]:
        size = table.stored_bytes(np.dtype(dtype).itemsize)
        within = "" if memory_limit is None else " within memory_limit"
        source = "its file, which must not change" if facts["streams_from_file"] else "host memory"
        text = (
            f"X takes {size / 1e9:.3g} GB, and {device} has no room for it{within}, so the model "
            f"is streaming: each pass loads {facts['streamed_rows']} of its {table.rows} rows from "
            f"{source}. That is slower, and gives the same results"
        )
        warn(text, StreamingWarning)
    return core
