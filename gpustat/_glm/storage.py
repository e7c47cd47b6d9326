"""Putting a model's data on a device, and saying so when it has to stream."""

import mmap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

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

# A row costs the CPU about as much as this many more columns would.
_ROW_COST = 16

# Below this many rows times columns for each CPU thread, a GPU would save a whole sampling run less
# than loading its driver costs. Threads past the sixteenth add little.
_MIN_GPU_WORK = 150_000
_USEFUL_THREADS = 16

_PICKLE_COPIES = 4  # of X, that the memory must have room for

_block_bytes = 0  # tests set this, to cut small data into blocks


def is_worth_a_gpu(table: arrays.Table) -> bool:
    """Say whether a table is large enough to gain from one."""
    threads = min(_core.cpu_device().compute_units, _USEFUL_THREADS)
    return table.rows * (len(table.names) + _ROW_COST) >= _MIN_GPU_WORK * threads


def read_limit(value: Any) -> int | None:
    """Check the `memory_limit` argument."""
    if value is None:
        return None
    if (limit := arguments.number(value, "memory_limit")) < 0:
        raise ValueError(f"memory_limit must be a number of bytes, 0 or more, not {value}")
    return min(int(limit), 2**62)


def _memmap(column: NDArray[Any]) -> Any:
    """Give the memmap that a column is a view of, or None."""
    owner: Any = column
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, np.memmap) and isinstance(owner.base, mmap.mmap) else None


def files(table: arrays.Table) -> list[Any]:
    """List the memmaps that hold X, if they hold all of it."""
    if isinstance(table.data, Array):
        return []
    found = {id(own): own for own in map(_memmap, table.data)}  # columns may share one
    return [] if any(own is None for own in found.values()) else list(found.values())


def check_files(mapped: Iterable[Any]) -> None:
    """Refuse a file that has been cut short, as reading past its end would kill the process."""
    for own in mapped:
        if own.base.size() < own.offset + own.nbytes:
            raise ValueError(
                f"the model streams X from {own.filename}, which has become shorter since; make "
                "the model again"
            )


def check_pickle(rows: int, columns: int) -> None:
    """Refuse to bring more numbers into memory for a pickle than it has room for."""
    if (size := 8 * rows * columns) > _core.cpu_device().memory / _PICKLE_COPIES:
        raise MemoryError(
            f"a pickle holds all the model's rows, and their {size / 1e9:.3g} GB are too many "
            "for the memory; a result's save() writes it without them"
        )


def _origin(table: arrays.Table) -> int:
    if not (modes := {own.mode for own in files(table)}):
        return _core.IN_MEMORY
    return _core.IN_PRIVATE_FILE if "c" in modes else _core.IN_SHARED_FILE


def kind(
    family: Family, has_trials: bool, intercept: bool, dtype: DTypeLike
) -> tuple[int, int, float, bool, DTypeLike]:
    """Describe a model as the core takes it."""
    return family.number(has_trials), len(family.classes), family.power or 0.0, intercept, dtype


def make_core(
    data: Data,
    intercept: bool,
    dtype: DTypeLike,
    device: Device,
    limit: int | None,
    is_part: bool,
    scales_by_all_rows: bool = False,
) -> "GLMCore":
    """Pack the data. A part of a larger model may have no row that counts."""
    table = data.table
    core = _core.make_glm(
        (table.data, table.rows, table.names, table.picks),
        data.sides,
        None if data.rows.kept is None else arrays.packed(data.rows.kept),
        kind(data.family, data.sides.get("trials") is not None, intercept, dtype),
        device,
        (_origin(table), -1 if limit is None else limit, _block_bytes),
        is_part,
        scales_by_all_rows,
    )
    facts = core.facts()
    if facts["streamed_rows"]:
        size = table.rows * len(table.names) * np.dtype(dtype).itemsize
        within = "" if limit is None else " within memory_limit"
        source = "its file, which must not change" if facts["streams_from_file"] else "host memory"
        text = (
            f"X takes {size / 1e9:.3g} GB, and {device} has no room for it{within}, so the model "
            f"is streaming: each pass loads {facts['streamed_rows']} of its {table.rows} rows from "
            f"{source}. That is slower, and gives the same results"
        )
        warn(text, StreamingWarning)
    return core
