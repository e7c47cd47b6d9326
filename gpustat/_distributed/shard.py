"""The worker's half of a distributed model: one partition, packed on that worker's device."""

from __future__ import annotations

import gc
import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._base.warnings import DataWarning, Note, collected
from gpustat._device import selection
from gpustat._distributed import partitions
from gpustat._distributed.readers import Reader
from gpustat._glm.data import Data, zero_weight_rows
from gpustat._glm.model import GLM
from gpustat._glm.rows import NoRowsError
from gpustat._glm.types import BoolArray, FloatArray, IntArray
from gpustat._input import arrays

if TYPE_CHECKING:
    from distributed import Worker

    from gpustat._core import GLMCore

# Each row's cluster number, the clusters' labels, and which clusters have a row of positive weight.
ClusterNumbers = tuple[IntArray, NDArray[Any], BoolArray]

# A few sums of a shard's data, which show whether it is the same when it is packed again.
Checksums = tuple[float, ...]

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Report:
    """What the client needs to know about a shard. An empty shard sets only two fields."""

    original_rows: int  # before any were dropped
    warnings: list[Note]
    kept_rows: int = 0
    summary: FloatArray = field(default_factory=lambda: np.empty(0))
    checksums: Checksums = ()
    device_spec: str = ""
    is_streaming: bool = False
    fractional_row: str | None = None
    has_trials: bool = False
    classes_seen: tuple[int, ...] = ()  # the numbers of the classes with a row of nonzero weight


def _make_report(model: GLM, data: Data, original_rows: int, warnings: list[Note]) -> Report:
    facts, classes_seen = model._core.facts(), []
    if data.family.has_classes:
        y = data.row_data["y"][~zero_weight_rows(data.row_data, data.rows.count)]
        classes_seen = np.flatnonzero(np.bincount(y.astype(np.intp))).tolist()
    return Report(
        original_rows=original_rows,
        warnings=warnings,
        kept_rows=model.nobs,
        summary=model._core.shard_summary(),
        checksums=(model.nobs, facts["observations"], facts["mean_y"], facts["extent"]),
        device_spec=model.device.spec,
        is_streaming=model.is_streaming,
        fractional_row=model._fractional_row(),
        has_trials="trials" in data.row_data,
        classes_seen=tuple(classes_seen),
    )


def _host_bytes(model: GLM, data: Data) -> int:
    """Estimate a model's host memory, by which Dask decides what to spill to disk."""
    is_x_on_host = model.device.kind == "cpu" or model.is_streaming or bool(model._single_core)
    x_bytes = is_x_on_host * data.table.stored_bytes(model.dtype.itemsize)
    return 8 * model.nobs * len(data.row_data) + x_bytes


class Shard:
    """One partition, as an ordinary `GLM` on a worker. A partition with no rows has no model."""

    _model: GLM | None = None
    _host_bytes = 0

    def __init__(
        self, number: int, reader: Reader, table: Any, row_arguments: dict[str, object]
    ) -> None:
        self.number, self._requested_device = number, reader.device
        self._null_cores: dict[bool, GLMCore] = {}  # keyed by whether they have an intercept
        self.cluster_cache: dict[str, ClusterNumbers] = {}  # keyed by the id of the running fit
        self.folded_cores: dict[str, GLMCore] = {}  # keyed by the ids of the running paths
        row_count = table.shape[0]
        is_frame = arrays.is_pandas(table, "Series", "DataFrame")
        self._order_hash = partitions.order_hash(table) if is_frame else None
        with partitions.labelling_errors(number), collected() as warnings:
            try:
                data, predictor = reader.read(table, row_arguments)
            except NoRowsError as error:
                if row_count:  # every row was dropped
                    warnings.append((str(error), DataWarning))
                self.report = Report(row_count, warnings)
                return
            model = GLM.__new__(GLM)
            model._is_shard = True
            coded = predictor.design.coded_columns if predictor.design else ()  # for effects
            kept = {str(name): table[name] for name in table if str(name) in coded} if coded else {}
            model._set_up(data, predictor, kept, reader.dtype, reader.device, reader.memory_limit)
        self._model, self._host_bytes = model, _host_bytes(model, data)
        self.report = _make_report(model, data, row_count, warnings)

    def check_same_data(self, expected: Checksums) -> None:
        """Raise ValueError if this shard was recomputed from other data than the original had."""
        actual = self.report.checksums
        if len(actual) != len(expected) or not all(
            math.isclose(a, b, rel_tol=1e-7) for a, b in zip(actual, expected, strict=True)
        ):
            raise ValueError(
                "its worker was lost, and reading it again gave other data. The source has "
                "changed, or is random with no seed; make the model again"
            )

    def unwrap_ordered(self, argument: object) -> object:
        """Unwrap `OrderedValues`, after checking their rows' order. Return anything else as is."""
        if not isinstance(argument, partitions.OrderedValues):
            return argument
        if argument.order_hash != self._order_hash:
            raise ValueError(
                f"computing {names.quote(argument.values)} gave the frame's rows in another order "
                "than the model has, as a shuffle may; persist() the frame before making the model"
            )
        return argument.values

    @property
    def model(self) -> GLM:
        """The partition's model. The shard must not be empty."""
        assert self._model is not None
        return self._model

    def null_core(self, intercept: bool) -> GLMCore:
        """Return a core with the same row data and no X. It is cached until `free_null_cores`."""
        if (core := self._null_cores.get(intercept)) is None:
            core = self._null_cores[intercept] = self.model._null_core(intercept)
        return core

    def free_null_cores(self) -> None:
        """Free the models that `null_core` has cached."""
        self._null_cores.clear()

    def __sizeof__(self) -> int:
        return self._host_bytes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_null_cores": {}, "cluster_cache": {}, "folded_cores": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Switch to this worker's device. Dask moves a shard when it retires a worker."""
        vars(self).update(state)
        if self._model is not None:
            requested = selection.requested_device(self._requested_device)
            device = requested or selection.device_or_cpu(self.report.device_spec)
            self._model._pickled = device.spec, self._model._pickled[1]

    def __del__(self) -> None:
        """Return the memory to the system, and not just to the device's pool."""
        if placed := vars(self._model).get("_placed") if self._model else None:
            device = placed[0]
            del placed, self._model
            self._null_cores.clear()
            self.folded_cores.clear()
            device.trim()


# The traceback of a failed task holds its shard, in a cycle that only the garbage collector frees.
_in_tracebacks = weakref.WeakSet[Shard]()


def holds_any(keys: Sequence[Hashable], dask_worker: Worker) -> bool:
    """Return whether this worker still has any of these shards.

    If it has none, run the garbage collector to free any shard that a traceback still holds.
    """
    if any(key in dask_worker.data for key in keys):
        return True
    if _in_tracebacks:
        gc.collect()
    return False


def get_report(shard: Shard) -> Report:
    """Return a shard's report."""
    return shard.report


def apply(
    function: Callable[..., _Result], shard: Shard, checksums: Checksums | None, *arguments: object
) -> _Result:
    """Call ``function(shard, *arguments)``, after checking that the shard has the expected data."""
    try:
        with partitions.labelling_errors(shard.number):
            if checksums is not None:
                shard.check_same_data(checksums)
            return function(shard, *map(shard.unwrap_ordered, arguments))
    except Exception:
        _in_tracebacks.add(shard)
        raise


def apply_to_each(
    function: Callable[..., _Result], checksums: Sequence[Checksums | None], *inputs: Any
) -> list[_Result]:
    """Call `apply` for several shards. `inputs` has the shards, and then any argument for each."""
    count = len(checksums)
    return [
        apply(function, inputs[i], checksums[i], *inputs[count + i :: count]) for i in range(count)
    ]


def answer(message: FloatArray, null_intercept: bool | None, shard: Shard) -> FloatArray:
    """Answer the joined core's message. `null_intercept` is as in `Shards.send`."""
    core = shard.model._core if null_intercept is None else shard.null_core(null_intercept)
    return core.answer(arrays.contiguous(message))
