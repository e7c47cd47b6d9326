"""A worker's side of a distributed model: one partition, packed on that worker's device."""

import gc
import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names, warnings
from gpustat._device import selection
from gpustat._distributed import partitions
from gpustat._distributed.readers import Recipe
from gpustat._glm.data import weightless
from gpustat._glm.model import GLM
from gpustat._glm.rows import NoRowsError
from gpustat._input import arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore


@dataclass(frozen=True)
class Report:
    """What the client needs to know of a partition. One with no rows has `given` and `notes`."""

    given: int  # rows, before any were dropped
    notes: list[warnings.Note]
    kept: int = 0
    sketch: Any = None  # the core's summary of the rows, from which the whole model is joined
    mark: tuple[float, ...] = ()  # sums that show whether it is the same when it is packed again
    spec: str = ""
    is_streaming: bool = False
    fraction_row: str | None = None
    has_trials: bool = False
    classes_seen: tuple[int, ...] = ()


class Shard:
    """An ordinary model of one partition's rows, or None if it has none."""

    model: GLM | None = None

    def __init__(self, number: int, recipe: Recipe, table: Any, given: dict[str, Any]) -> None:
        self.number, self._device = number, recipe.device
        self._null_cores: dict[bool, GLMCore] = {}
        self.numbered: dict[str, tuple[NDArray[Any], ...]] = {}  # the clusters of a running fit
        self._order = partitions.order_of(table) if hasattr(table, "iloc") else None
        with partitions.named(number), warnings.collected() as notes:
            try:
                data, predictor = recipe.read(table, given)
            except NoRowsError as error:
                notes += [(str(error), warnings.DataWarning)] * (len(table) > 0)
                self.report = Report(len(table), notes)
                return
            model = GLM.__new__(GLM)
            model._is_part = True
            model._set_up(data, predictor, {}, recipe.dtype, recipe.device, recipe.memory_limit)
        facts, seen = model._core.facts(), []
        if data.family.has_classes:
            y = data.sides["y"][~weightless(data.sides, data.rows.count)]
            seen = np.flatnonzero(np.bincount(y.astype(np.intp))).tolist()
        self.model = model
        self.report = Report(
            given=len(table),
            notes=notes,
            kept=model.nobs,
            sketch=model._core.sketch(),
            mark=(model.nobs, facts["observations"], facts["mean_y"], facts["extent"]),
            spec=model.device.spec,
            is_streaming=model.is_streaming,
            fraction_row=model._fraction_row(),
            has_trials="trials" in data.sides,
            classes_seen=tuple(seen),
        )
        # What the host holds. Dask spills by this, so a GPU's share must not count.
        is_on_host = (
            model.device.kind == "cpu" or model.is_streaming or model._single_core is not None
        )
        row_bytes = (
            8 * len(data.sides) + is_on_host * len(predictor.columns) * recipe.dtype.itemsize
        )
        self._host_bytes = model.nobs * row_bytes

    def check(self, mark: Sequence[float]) -> None:
        """Refuse to stand in for a lost shard that had other rows."""
        own = self.report.mark
        if len(own) != len(mark) or not all(
            math.isclose(a, b, rel_tol=1e-7) for a, b in zip(own, mark, strict=True)
        ):
            raise ValueError(
                "its worker was lost, and reading it again gave other data. The source has "
                "changed, or is random with no seed; make the model again"
            )

    def aligned(self, given: Any) -> Any:
        """Refuse values that were computed from the frame's rows in another order."""
        if not isinstance(given, partitions.Ordered):
            return given
        if given.order != self._order:
            raise ValueError(
                f"computing {names.quote(given.values)} gave the frame's rows in another order "
                "than the model has, as a shuffle may; persist() the frame before making the model"
            )
        return given.values

    @property
    def rows(self) -> GLM:
        """The model, of a shard that is known to have one."""
        assert self.model is not None
        return self.model

    def null_core(self, intercept: bool) -> "GLMCore":
        """Give the model without its columns, and keep it until `forget_null`."""
        if (core := self._null_cores.get(intercept)) is None:
            core = self._null_cores[intercept] = self.rows._null_core(intercept)
        return core

    def forget_null(self) -> None:
        """Free the models that `null_core` has kept."""
        self._null_cores.clear()

    def __sizeof__(self) -> int:
        return self._host_bytes if self.model else 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_null_cores": {}, "numbered": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take the new worker's device, as when Dask retires the old one."""
        vars(self).update(state)
        if self.model is not None:
            device = selection.named(self._device) or selection.or_cpu(self.report.spec)
            self.model._pickled = device.spec, self.model._pickled[1]

    def __del__(self) -> None:
        """Give the memory back to the system, and not just to the device's pool."""
        if placed := vars(self.model).get("_placed") if self.model else None:
            device = placed[0]
            del placed, self.model
            self._null_cores.clear()
            device.trim()


# The traceback of a failed task holds its shard, in a cycle that only the collector frees.
_in_tracebacks = weakref.WeakSet[Shard]()


def holds_any(keys: Sequence[Any], dask_worker: Any) -> bool:
    """Say whether Dask still keeps one of some shards on this worker. If not, see them freed."""
    if any(key in dask_worker.data for key in keys):
        return True
    if _in_tracebacks:
        gc.collect()
    return False


def report(shard: Shard) -> Report:
    """Give a shard's report."""
    return shard.report


def apply(work: Callable[..., Any], shard: Shard, mark: Sequence[float] | None, *own: Any) -> Any:
    """Call `work` with a shard and any arguments of its own."""
    try:
        with partitions.named(shard.number):
            if mark is not None:
                shard.check(mark)
            return work(shard, *map(shard.aligned, own))
    except Exception:
        _in_tracebacks.add(shard)
        raise


def apply_to_each(work: Callable[..., Any], marks: Sequence[Any], *given: Any) -> list[Any]:
    """Call `apply` for several shards. `given` is the shards, and then any argument of each."""
    count = len(marks)
    return [apply(work, given[i], mark, *given[count + i :: count]) for i, mark in enumerate(marks)]


def answer(question: NDArray[np.float64], null_intercept: bool | None, shard: Shard) -> Any:
    """Answer a question of the core's: for the model, or for the one without its columns."""
    core = shard.rows._core if null_intercept is None else shard.null_core(null_intercept)
    return core.answer(arrays.packed(question))
