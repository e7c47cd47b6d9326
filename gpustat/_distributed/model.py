"""A generalised linear model over Dask workers."""

import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._base.extras import need
from gpustat._core import Device
from gpustat._device import selection
from gpustat._distributed import (
    cluster,
    copies,
    learning,
    partitions,
    pickles,
    results,
    row_arguments,
    row_results,
    worker_warnings,
)
from gpustat._distributed.groups import Groups
from gpustat._distributed.partitions import Layout
from gpustat._distributed.readers import FormulaRecipe, MatrixRecipe, Recipe
from gpustat._distributed.shard import Shard
from gpustat._distributed.shards import Shards
from gpustat._glm import classes as _classes
from gpustat._glm import data as _data
from gpustat._glm import estimation, fingerprint, precision, storage, tables, used_columns
from gpustat._glm.base import Model
from gpustat._glm.estimation import Findings, Options
from gpustat._glm.family import Family
from gpustat._glm.fit import GLMFit
from gpustat._glm.predictor import Predictor
from gpustat._input import arguments, arrays, frames

if TYPE_CHECKING:
    from gpustat._core import GLMCore


def _shared_options(
    dtype: DTypeLike | None, device: str | Device | None, memory_limit: Any, classes: Any
) -> dict[str, Any]:
    """Check what both kinds of recipe take. Only a worker can tell if it has the device."""
    if not isinstance(device, str | Device | None):
        raise TypeError(f"device must be a string such as 'gpu' or a Device, not {device!r}")
    return {
        "dtype": precision.read(dtype),
        "device": device.spec if isinstance(device, Device) else device,
        "memory_limit": storage.read_limit(memory_limit),
        "classes": None if classes is None else _classes.given(classes),
    }


def _require_collection(obj: Any, name: str, wanted: str, is_suitable: bool) -> None:
    need("distributed", "dask")
    if not (partitions.is_collection(obj) and is_suitable):
        raise TypeError(
            f"{name} must be a Dask {wanted}, not a {type(obj).__name__}; gpustat.GLM takes data "
            "that one machine holds"
        )


def _narrowed(data: Any, wanted: Collection[str], given: dict[str, Any]) -> Any:
    """Select row_results. Beside other collections, the result must share the frame's tasks."""
    table = data[[name for name in data.columns if str(name) in wanted]]
    return table if any(map(partitions.is_collection, given.values())) else table.simplify()


def _predictor_of(shard: Shard) -> Predictor:
    return shard.rows._predictor


def _device_of(shard: Shard) -> str:
    return str(shard.rows.device)


def _null_sketch(intercept: bool, shard: Shard) -> NDArray[np.float64]:
    return shard.null_core(intercept).sketch()


def _totals(params: NDArray[Any], shard: Shard, given: dict[str, Any]) -> Any:
    return shard.rows._totals(params, given["offset"])


def _by_row(result: str, params: NDArray[Any], shard: Shard, given: dict[str, Any]) -> Any:
    return shard.rows._by_row(result, params, given["offset"])


def _observed(params: NDArray[Any], shard: Shard, start: int) -> Any:
    pointwise, y, positions = shard.rows._observed(params)
    return pointwise, y, positions + start


def _fingerprint(pick: copies.Pick | None, shard: Shard, first: int) -> fingerprint.Fingerprint:
    return shard.rows._fingerprint(first, pick(shard) if pick else None)


class GLM(Model):
    """A generalised linear model whose rows stay on Dask workers.

    Each worker packs its partitions once, onto its own device. The optimiser and the sampler run
    here, and only sums over the rows travel. Results are those of ``gpustat.GLM``, but whatever
    has a value for each row is a Dask collection. Use it in a ``with`` block, or call `close`.

    Parameters
    ----------
    X
        A Dask array or frame.
    y, offset, exposure, trials, weights, freq_weights
        Dask series with X's partitions, or arrays with its rows. One number serves for all rows.
    client
        A ``distributed.Client``. By default Dask's current one, and if there is none, that of a
        `local_cluster`, which stops when the last model on it is closed.
    device
        A spec that each worker looks up for itself. By default a worker chooses as ``gpustat.GLM``
        does, so its ``GPUSTAT_DEVICE`` counts.
    family, link, intercept, power, classes, missing, dtype, memory_limit
        As for ``gpustat.GLM``.

    Attributes
    ----------
    names, family, link, power, classes, dtype, nobs
        As for ``gpustat.GLM``.
    client : distributed.Client
        The one in use.
    """

    _posterior_type = results.Posterior

    def __init__(
        self,
        X: Any,
        y: Any,
        family: str = "gaussian",
        *,
        client: Any = None,
        link: str | None = None,
        intercept: bool = True,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        power: float | None = None,
        classes: Any = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> None:
        _require_collection(X, "X", "array or frame", True)
        found = Family.find(family, link, power)
        sides = _data.given_sides(offset, exposure, trials, weights, freq_weights)
        _data.refuse_names(sides)
        _data.check_sides(found, sides)
        _data.drops_missing(missing)
        table = arrays.table(partitions.without_rows(X, "X"))
        recipe = MatrixRecipe(
            family=found,
            intercept=arguments.flag(intercept, "intercept") and found.name != "ordinal",
            missing=missing,
            names=table.names,
            **_shared_options(dtype, device, memory_limit, classes),
        )
        self._start(client, recipe, X, {"y": y, **sides}, None)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        family: str = "gaussian",
        *,
        client: Any = None,
        link: str | None = None,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        power: float | None = None,
        classes: Any = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> Self:
        """Make a model from a formula and a Dask frame, such as one from ``read_parquet``.

        Levels, and what transforms such as ``scale`` and ``bs`` learn, are settled over all the
        partitions. Side arrays may be names of row_results. The other arguments are the class's.
        """
        _require_collection(data, "data", "frame", hasattr(data, "row_results"))
        found = Family.find(family, link, power)
        sides = _data.given_sides(offset, exposure, trials, weights, freq_weights)
        _data.check_sides(found, sides)
        _data.drops_missing(missing)
        known = frames.columns(partitions.without_rows(data, "data"), "data")
        plan = tables.Plan.of(
            formula, dict(known), arguments.callers_scope(), found, sides, missing
        )
        context = plan.outcome.context | plan.design.context
        outside = [name for name in plan.used if name not in known]
        if outside := outside + [
            name for name, own in context.items() if partitions.is_collection(own)
        ]:
            raise ValueError(f"the formula reads {outside[0]!r}, which must be a column of data")
        options = _shared_options(dtype, device, memory_limit, classes)
        given = {side: obj for side, obj in sides.items() if side not in plan.named}
        table = data
        if not any(map(partitions.is_collection, given.values())):
            table = _narrowed(data, {*plan.used, *plan.named.values()}, given)
        model = cls.__new__(cls)
        model._start(client, FormulaRecipe(plan=plan, **options), table, given, data)
        return model

    def _start(
        self, client: Any, recipe: Recipe, table: Any, given: dict[str, Any], data: Any
    ) -> None:
        self._source = recipe, table, given, data
        if isinstance(recipe, FormulaRecipe):
            self._used |= {*recipe.plan.used, *recipe.plan.named.values()}
        self._fits: weakref.WeakSet[GLMFit] = weakref.WeakSet()
        self._null_deviances: dict[float, float] = {}
        try:
            self.client = cluster.client_for(self, client)
            self._layout = Layout(table, "X" if data is None else "data", self.client)
            self._shards = self._pack(recipe, self._layout.split_all(given))
            self._join(recipe.dtype)
        except BaseException:
            self._free()
            raise

    def _pack(self, recipe: Recipe, given: Sequence[dict[str, Any]]) -> Shards:
        """Settle what the partitions must agree on, and pack them."""
        parts = self._layout.parts
        recipe, shown = learning.settle(self.client, recipe, parts, given)
        shards = Shards(self.client, recipe, parts, given)
        if (revised := learning.revised(recipe, shown, shards.reports)) is None:
            return shards
        shards.close()
        return Shards(self.client, revised, parts, given)

    def _join(self, dtype: np.dtype[Any]) -> None:
        shards, reports = self._shards, self._shards.reports
        if not shards.live:
            raise ValueError("the data has no rows that are complete")
        self._layout.lengths = tuple(report.given for report in reports)
        predictor = shards.each(_predictor_of, None, shards.live[:1])[0]
        self._has_trials = reports[shards.live[0]].has_trials
        self._describe(predictor, sum(report.kept for report in reports), dtype)
        sketches = [reports[k].sketch for k in shards.live]
        self._whole = self._joined(sketches, dtype, partial(shards.ask, None))
        worker_warnings.give(reports)

    def _joined(self, sketches: Sequence[Any], dtype: DTypeLike, ask: Any) -> "GLMCore":
        predictor = self._predictor
        kind = storage.kind(predictor.family, self._has_trials, predictor.intercept, dtype)
        return _core.join_glm(
            tuple(map(arrays.packed, sketches)), len(predictor.columns), kind, ask
        )

    def _joined_copies(self, pick: copies.Pick, dtype: DTypeLike) -> "GLMCore":
        sketches = self._shards.each(partial(copies.sketch, pick))
        return self._joined(sketches, dtype, partial(copies.ask, self._shards, pick))

    @cached_property
    def _single_core(self) -> "GLMCore | None":
        is_on_cpu = all(self._shards.reports[k].spec == "cpu" for k in self._shards.live)
        if (
            is_on_cpu
            or not self._has_default_dtype
            or not any(self._shards.each(copies.has_single))
        ):
            return None
        return self._joined_copies(copies.single, "f4")

    def _as_version_1(self, dtype: np.dtype[Any]) -> tuple["GLMCore", fingerprint.Fingerprint]:
        pick = partial(copies.version_1, dtype)
        return self._joined_copies(pick, dtype), self._fingerprint(pick)

    @property
    def _core(self) -> "GLMCore":
        return self._whole

    @property
    def _spec(self) -> str:
        shards = self._shards
        return Counter(shards.reports[k].spec for k in shards.live).most_common(1)[0][0]

    @property
    def device(self) -> Device:
        """The local device with the spec that most partitions are on, or else the local CPU."""
        return selection.or_cpu(self._spec)

    @property
    def is_streaming(self) -> bool:
        """Whether some partition does not fit its device, and is loaded again in each pass."""
        return any(report.is_streaming for report in self._shards.reports)

    def placement(self) -> Any:
        """Tabulate each partition that has rows: how many, on which worker and on which device."""
        import pandas as pd

        shards = self._shards
        devices, homes = shards.each(_device_of), shards.homes()
        rows = [
            (shards.reports[k].kept, homes[k], own)
            for k, own in zip(shards.live, devices, strict=True)
        ]
        return pd.DataFrame(
            rows, pd.Index(shards.live, name="partition"), ["rows", "worker", "device"]
        )

    def _beside(self, given: dict[str, Any]) -> list[Any]:
        """Give each partition its share of some side arrays or row_results' names."""
        _, table, _, data = self._source
        if data is not None:
            names = [obj for obj in given.values() if isinstance(obj, str)]
            used_columns.require(names, list(map(str, data.columns)), self._is_pruned)
            self._used |= set(names)
        return row_arguments.split(self.client, self._layout, table, data, given)

    def _collect(
        self, work: Callable[..., Any], extras: Sequence[Any] | None, axis: int, name: str
    ) -> Any:
        lengths = [report.kept for report in self._shards.reports]
        return row_results.collect(
            self.client, self._layout, self._shards.later(work, extras), lengths, axis, name
        )

    def _totals(self, params: NDArray[Any], offset: Any) -> tuple[Any, NDArray[np.float64]]:
        if offset is None:
            return self._core.value_and_grad(params, None)
        found = self._shards.each(partial(_totals, params), self._beside({"offset": offset}))
        value, gradient = (sum(own[1:], own[0]) for own in zip(*found, strict=True))
        return value, gradient

    def _by_row(self, result: str, params: NDArray[Any], offset: Any) -> Any:
        return self._collect(
            partial(_by_row, result, params),
            self._beside({"offset": offset}),
            params.ndim - 1,
            result,
        )

    def _observed(self, params: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        found = self._shards.each(partial(_observed, params), self._layout.starts()[:-1])
        return tuple(np.concatenate(own, axis=-1) for own in zip(*found, strict=True))

    def _fingerprint(self, pick: copies.Pick | None = None) -> fingerprint.Fingerprint:
        firsts = list(accumulate((report.kept for report in self._shards.reports), initial=0))
        return fingerprint.joined(self._shards.each(partial(_fingerprint, pick), firsts[:-1]))

    def _clusters(self, groups: Any) -> tuple[Any, int]:
        found = Groups(
            self._shards,
            self._beside({"groups": groups}),
            len(self.names),
        )
        return found, found.count

    def _fraction_row(self) -> str | None:
        reports = enumerate(self._shards.reports)
        return next(
            (f"{own.fraction_row} of partition {k}" for k, own in reports if own.fraction_row), None
        )

    @contextmanager
    def _without_columns(self, intercept: bool) -> Iterator["GLMCore"]:
        sketches = self._shards.each(partial(_null_sketch, intercept))
        kind = storage.kind(self._predictor.family, self._has_trials, intercept, "f8")
        yield _core.join_glm(
            tuple(map(arrays.packed, sketches)), 0, kind, partial(self._shards.ask, intercept)
        )
        self._shards.each(Shard.forget_null)

    def _null_deviance(self, found: Findings) -> float:
        shape = estimation.null_shape(self, found)
        if shape not in self._null_deviances:
            self._null_deviances[shape] = estimation.null_deviance(self, found)
        return self._null_deviances[shape]

    def _fit_of(self, options: Options, found: Findings, hat: Any) -> GLMFit:
        fit = results.GLMFit(self._predictor, self._spec, options, found, self, hat)
        self._fits.add(fit)
        return fit

    def _free(self) -> None:
        if shards := getattr(self, "_shards", None):
            shards.close()
        cluster.release(self)

    def close(self) -> None:
        """Free the model's memory on the workers, and stop its cluster if it started one.

        Its results stay usable, but for what they give for each of its rows. So that their
        summaries are whole, it first finds the null deviance of any fit that lacks it.
        """
        try:
            for fit in list(self._fits) if self._shards.is_whole else ():
                fit.null_deviance = fit.null_deviance  # reading it computes and keeps it
        finally:
            self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        else:
            self._free()

    def __getstate__(self) -> dict[str, Any]:
        """Keep the row_results used, as Dask collections from which the copy packs its own shards."""
        recipe, table, given, data = self._source
        table = table if data is None else _narrowed(data, self._used, given)
        kept = pickles.pruned(self.client, {"table": table, **given}, self.nobs)
        return {"recipe": recipe, "table": kept.pop("table"), "given": kept, "used": self._used}

    def __setstate__(self, state: dict[str, Any] | tuple[Any, ...]) -> None:
        if isinstance(state, tuple):  # version 1
            self._start(None, *state)
            return
        self._used, self._is_pruned = state["used"], True
        recipe, table = state["recipe"], state["table"]
        data = table if isinstance(recipe, FormulaRecipe) else None
        self._start(None, recipe, table, state["given"], data)

    def __repr__(self) -> str:
        place = f"on {self._spec}" if self._shards.is_open else "closed"
        return (
            f"<distributed GLM {self._predictor.family}: {self.nobs} rows in "
            f"{len(self._shards.reports)} partitions, {len(self.names)} parameters, "
            f"{self.dtype}, {place}>"
        )
