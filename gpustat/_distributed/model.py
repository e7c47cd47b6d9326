"""`gpustat.distributed.GLM`: a generalised linear model whose rows stay on Dask workers."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._core import Device
from gpustat._device import selection
from gpustat._distributed import (
    cluster,
    copies,
    inputs,
    learning,
    partitions,
    pickles,
    results,
    row_arguments,
    row_results,
    shard_tasks,
    worker_warnings,
)
from gpustat._distributed.folds import ShardParts
from gpustat._distributed.groups import Groups, random_gram
from gpustat._distributed.partitions import Layout
from gpustat._distributed.readers import FormulaReader, Reader, reader_of_x
from gpustat._distributed.shard import Shard
from gpustat._distributed.shards import Shards
from gpustat._distributed.types import Client, DaskArray, DaskCollection, DaskFrame
from gpustat._glm import estimation, fingerprint, storage, tables, used_columns
from gpustat._glm.base import Model
from gpustat._glm.data import (
    check_row_arguments,
    collect_row_arguments,
    drops_missing,
    refuse_column_names,
)
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.fit import GLMFit
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import FitResult
from gpustat._glm.packed import Draw
from gpustat._glm.r_families import find_family
from gpustat._glm.robust import Clusters
from gpustat._glm.types import FloatArray, RowValues
from gpustat._input import arguments, arrays, frames, libraries
from gpustat._io import migrations

if TYPE_CHECKING:
    import pandas as pd

    from gpustat._core import GLMCore

# Takes the joined core's message and the size of one answer, and returns the shards' answers.
_Send = Callable[[FloatArray, int], Iterable[FloatArray]]


class GLM(Model[DaskArray]):
    """A generalised linear model whose rows stay on Dask workers.

    Each worker copies its partitions once to its own device. The optimiser and the sampler run
    in your process, and only sums over the rows travel. The methods and results are those of
    `gpustat.GLM`, except that a result with a value for each row is a Dask collection.

    Use the model in a ``with`` block, or call `close`, to free the workers' memory.

    Parameters
    ----------
    X : dask.array.Array or dask.dataframe.DataFrame
        The predictors, without a column for the intercept. A frame's categorical and text columns
        are factors. An array's chunks may be SciPy's sparse matrices.
    y : Dask collection or array_like
        The outcomes: a Dask series partitioned as X is, or a Dask or NumPy array with a value for
        each row of X.
    family : str, default "gaussian"
        The distribution of y, as for `gpustat.GLM`.
    client : distributed.Client, optional
        The default is Dask's current client. If there is none, a `local_cluster` is started, and
        it stops when the last model on it is closed.
    offset, exposure, trials, weights, freq_weights : Dask collection or array_like, optional
        As for `gpustat.GLM`, in the forms that y takes. One number serves for all rows.
    device : str, optional
        A device's spec, such as ``"gpu"``, which each worker looks up for itself. By default each
        worker chooses as `gpustat.GLM` does, so its own ``GPUSTAT_DEVICE`` applies.
    link, intercept, power, classes, missing, dtype, memory_limit
        As for `gpustat.GLM`.

    Attributes
    ----------
    names, family, link, power, classes, dtype, nobs
        As for `gpustat.GLM`.
    client : distributed.Client
        The client in use.

    Examples
    --------
    >>> import dask.array as da
    >>> from distributed import Client
    >>> X = da.from_array(np.arange(6.0), chunks=3)
    >>> y = da.from_array(np.array([2, 3, 6, 7, 12, 20]), chunks=3)
    >>> with gs.distributed.local_cluster(["cpu"]) as cluster, Client(cluster):
    ...     with gs.distributed.GLM(X, y, "poisson") as model:
    ...         fit = model.fit()
    ...         fitted = fit.fittedvalues.compute()
    >>> fit.params.round(2).tolist(), fitted.round(1).tolist()
    ([0.7, 0.45], [2.0, 3.2, 5.0, 7.9, 12.4, 19.5])
    """

    __module__ = "gpustat.distributed"

    _posterior_type = results.Posterior

    def __init__(
        self,
        X: DaskArray | DaskFrame,
        y: DaskCollection | ArrayLike,
        family: str = "gaussian",
        *,
        client: Client | None = None,
        link: str | None = None,
        intercept: bool = True,
        offset: DaskCollection | ArrayLike | None = None,
        exposure: DaskCollection | ArrayLike | None = None,
        trials: DaskCollection | ArrayLike | None = None,
        weights: DaskCollection | ArrayLike | None = None,
        freq_weights: DaskCollection | ArrayLike | None = None,
        power: float | None = None,
        classes: Iterable[Hashable] | None = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> None:
        inputs.require_collection(X, "X", "array or frame")
        model_family = find_family(family, link, power)
        row_values = collect_row_arguments(offset, exposure, trials, weights, freq_weights)
        refuse_column_names(row_values)
        check_row_arguments(model_family, row_values)
        drops_missing(missing)  # to check the argument before any work is sent
        reader = reader_of_x(
            partitions.without_rows(X, "X"),
            model_family,
            arguments.flag(intercept, "intercept") and not model_family.has_cutpoints,
            missing,
            inputs.reader_options(dtype, device, memory_limit, classes),
        )
        self._set_up(client, reader, X, {"y": y, **row_values}, None)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: DaskFrame,
        family: str = "gaussian",
        *,
        client: Client | None = None,
        link: str | None = None,
        offset: DaskCollection | RowValues | None = None,
        exposure: DaskCollection | RowValues | None = None,
        trials: DaskCollection | RowValues | None = None,
        weights: DaskCollection | RowValues | None = None,
        freq_weights: DaskCollection | RowValues | None = None,
        power: float | None = None,
        classes: Iterable[Hashable] | None = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> Self:
        """Make a model from a formula and a Dask frame, such as one from ``read_parquet``.

        The levels of factors, and the state of transforms such as ``scale`` and ``bs``, are learnt
        from all the partitions.

        Parameters
        ----------
        formula : str
            As for `gpustat.GLM.from_formula`.
        data : dask.dataframe.DataFrame
            The table. Every variable that has a value for each row must be one of its columns.
        offset, exposure, trials, weights, freq_weights : Dask collection, array_like or str
            As for `gpustat.distributed.GLM`, or the name of a column of `data`.
        family, client, link, power, classes, missing, dtype, device, memory_limit
            As for `gpustat.distributed.GLM`.

        Returns
        -------
        GLM
            The distributed model.

        Examples
        --------
        >>> import dask.dataframe as dd
        >>> from distributed import Client
        >>> table = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> data = dd.from_pandas(table, npartitions=2)
        >>> with gs.distributed.local_cluster(["cpu"]) as cluster, Client(cluster):
        ...     with gs.distributed.GLM.from_formula("count ~ dose", data, "poisson") as model:
        ...         fit = model.fit()
        >>> fit.params.round(2).to_dict()
        {'Intercept': 0.7, 'dose': 0.45}
        """
        is_frame = libraries.is_instance(data, "dask_dataframe", "DataFrame")
        inputs.require_collection(data, "data", "frame", is_frame)
        model_family = find_family(family, link, power)
        row_values = collect_row_arguments(offset, exposure, trials, weights, freq_weights)
        check_row_arguments(model_family, row_values)
        drops_missing(missing)  # to check the argument before any work is sent
        columns = frames.columns(partitions.without_rows(data, "data"), "data")
        scope = arguments.callers_scope()
        plan = tables.Plan.parse(formula, dict(columns), scope, model_family, row_values, missing)
        inputs.refuse_outside_rows(plan, columns)
        reader = FormulaReader(
            plan=plan, **inputs.reader_options(dtype, device, memory_limit, classes)
        )
        for name in plan.row_columns:  # the workers find these in the table
            del row_values[name]
        table = data
        if not any(map(partitions.is_collection, row_values.values())):
            table = inputs.select_columns(data, plan.used_columns, row_values)
        model = cls.__new__(cls)
        model._set_up(client, reader, table, row_values, data)
        return model

    def _set_up(
        self,
        client: Client | None,
        reader: Reader,
        table: DaskCollection,
        row_values: dict[str, object],
        full_frame: DaskFrame | None,
    ) -> None:
        """Pack `table` on the workers. `full_frame` is a formula's data with all its columns."""
        self._reader, self._table, self._row_values = reader, table, row_values
        self._full_frame = full_frame
        if isinstance(reader, FormulaReader):
            self._used_columns |= reader.plan.used_columns
        self._fits: weakref.WeakSet[GLMFit] = weakref.WeakSet()
        self._null_deviances: dict[float, float] = {}  # keyed by the null model's shape
        try:
            self.client = cluster.client_for(self, client)
            self._layout = Layout(table, "X" if full_frame is None else "data", self.client)
            self._shards = self._pack_shards(reader, self._layout.split(row_values))
            self._join_shards(reader.dtype)
        except BaseException:
            self._free()
            raise

    def _pack_shards(self, reader: Reader, row_values: Sequence[dict[str, object]]) -> Shards:
        """Learn what the partitions must agree on, and pack them."""
        pieces = self._layout.partitions
        reader, classes = learning.learn(self.client, reader, pieces, row_values)
        shards = Shards(self.client, reader, pieces, row_values)
        if (revised := learning.revise(reader, classes, shards.reports)) is None:
            return shards
        shards.close()
        return Shards(self.client, revised, pieces, row_values)

    def _join_shards(self, dtype: np.dtype[Any]) -> None:
        shards, reports = self._shards, self._shards.reports
        if not shards.nonempty:
            raise ValueError("the data has no rows that are complete")
        self._layout.lengths = tuple(report.original_rows for report in reports)
        predictor = shards.each(shard_tasks.predictor, None, shards.nonempty[:1])[0]
        self._has_trials = reports[shards.nonempty[0]].has_trials
        self._set_attributes(predictor, sum(report.kept_rows for report in reports), dtype)
        summaries = [reports[k].summary for k in shards.nonempty]
        self._joined_core = self._join(summaries, dtype, partial(shards.send, None))
        worker_warnings.reissue(reports)

    def _join(self, summaries: Sequence[FloatArray], dtype: DTypeLike, send: _Send) -> GLMCore:
        """Make a core that has no rows, and calls `send` for each pass."""
        predictor = self._predictor
        spec = storage.model_spec(predictor.family, self._has_trials, predictor.intercept, dtype)
        packed = tuple(map(arrays.contiguous, summaries))
        return _core.join_glm(packed, columns=len(predictor.columns), spec=spec, ask=send)

    def _join_copies(self, select: copies.SelectCore, dtype: DTypeLike) -> GLMCore:
        summaries = self._shards.each(partial(copies.summarise, select))
        return self._join(summaries, dtype, partial(copies.send, self._shards, select))

    def _join_path_copies(self, summaries: Sequence[FloatArray], send: _Send) -> GLMCore:
        return self._join(summaries, "f4" if self._single_core else self.dtype, send)

    def _parts(self, argument: str, values: object) -> ShardParts:
        return ShardParts(self, argument, values)

    @property
    def _core(self) -> GLMCore:
        return self._joined_core

    @cached_property
    def _single_core(self) -> GLMCore | None:
        shards = self._shards
        is_on_cpu = all(shards.reports[k].device_spec == "cpu" for k in shards.nonempty)
        if is_on_cpu or not self._has_default_dtype or not any(shards.each(copies.has_single_core)):
            return None
        return self._join_copies(copies.single_core, "f4")

    def _repack_as_version_1(self, dtype: np.dtype[Any]) -> tuple[GLMCore, Fingerprint]:
        select = partial(copies.version_1_core, dtype)
        return self._join_copies(select, dtype), self._fingerprint(select)

    @property
    def _device_spec(self) -> str:
        shards = self._shards
        return Counter(shards.reports[k].device_spec for k in shards.nonempty).most_common(1)[0][0]

    @property
    def device(self) -> Device:
        """The device that most partitions use, looked up in this process, or else the CPU."""
        return selection.device_or_cpu(self._device_spec)

    @property
    def is_streaming(self) -> bool:
        """Whether some partition does not fit on its device, and is loaded again in each pass."""
        return any(report.is_streaming for report in self._shards.reports)

    def placement(self) -> pd.DataFrame:
        """Show where the partitions are.

        Returns
        -------
        DataFrame
            A row for each partition that is not empty, with the columns ``rows``, ``worker`` and
            ``device``.

        Examples
        --------
        >>> import dask.array as da
        >>> from distributed import Client
        >>> X = da.from_array(np.arange(6.0), chunks=4)
        >>> with gs.distributed.local_cluster(["cpu"]) as cluster, Client(cluster):
        ...     with gs.distributed.GLM(X, [2, 3, 6, 7, 12, 20], "poisson") as model:
        ...         print(model.placement()["rows"].to_dict())
        {0: 4, 1: 2}
        """
        import pandas as pd

        shards = self._shards
        devices, workers = shards.each(shard_tasks.device_name), shards.locate()
        rows = [
            (shards.reports[k].kept_rows, workers[k], device)
            for k, device in zip(shards.nonempty, devices, strict=True)
        ]
        index = pd.Index(shards.nonempty, name="partition")
        return pd.DataFrame(rows, index, ["rows", "worker", "device"])

    def _split_row_arguments(self, arguments: Mapping[str, object]) -> Sequence[object]:
        """Split the row arguments of one call by partition. They may be columns' names."""
        if (frame := self._full_frame) is not None:
            names = [value for value in arguments.values() if isinstance(value, str)]
            used_columns.require(names, list(map(str, frame.columns)), self._is_pruned)
            self._used_columns |= set(names)
        return row_arguments.split(self.client, self._layout, self._table, frame, arguments)

    def _map_to_collection(
        self,
        function: Callable[..., object],
        arguments: Sequence[object] | None,
        axis: int,
        name: str,
    ) -> DaskCollection:
        """Call `function` lazily on each shard, and join the results, whose rows are on `axis`."""
        lengths = [report.kept_rows for report in self._shards.reports]
        by_shard = self._shards.each_delayed(function, arguments)
        return row_results.to_collection(self.client, self._layout, by_shard, lengths, axis, name)

    def _value_and_grad(
        self, params: NDArray[Any], offset: RowValues | None
    ) -> tuple[float | FloatArray, FloatArray]:
        if offset is None:
            return self._core.value_and_grad(params, None)
        offsets = self._split_row_arguments({"offset": offset})
        by_shard = self._shards.each(partial(shard_tasks.value_and_grad, params), offsets)
        value, gradient = (sum(terms[1:], terms[0]) for terms in zip(*by_shard, strict=True))
        return value, gradient

    def _row_result(self, name: str, params: NDArray[Any], offset: RowValues | None) -> DaskArray:
        offsets = self._split_row_arguments({"offset": offset})
        on_shard = partial(shard_tasks.row_result, name, params)
        return self._map_to_collection(on_shard, offsets, params.ndim - 1, name)

    def _fingerprint(self, select: copies.SelectCore | None = None) -> Fingerprint:
        starts = list(accumulate((report.kept_rows for report in self._shards.reports), initial=0))
        on_shard = partial(shard_tasks.fingerprint, select)
        return fingerprint.combine(self._shards.each(on_shard, starts[:-1]))

    def _read_clusters(self, groups: object) -> tuple[Clusters, int]:
        split = self._split_row_arguments({"groups": groups})
        clusters = Groups(self._shards, split, len(self.names))
        return clusters, clusters.count

    def _random_gram(self, numbers: Groups | None, draw: Draw) -> FloatArray:
        return random_gram(self._shards, self._core.standardization(), numbers, draw)

    def _cluster_meat(self, numbers: Groups, params: FloatArray) -> FloatArray | None:
        if not _core.has_sparse_scores(self._core):
            return None
        return numbers.meat(params, self._core.standardization(), self._predictor.family.predictors)

    def _fractional_row(self) -> str | None:
        for k, report in enumerate(self._shards.reports):
            if report.fractional_row:
                return f"{report.fractional_row} of partition {k}"
        return None

    @contextmanager
    def _null_model(self, intercept: bool) -> Iterator[GLMCore]:
        summaries = self._shards.each(partial(shard_tasks.null_summary, intercept))
        spec = storage.model_spec(self._predictor.family, self._has_trials, intercept, "f8")
        send = partial(self._shards.send, intercept)
        yield _core.join_glm(
            tuple(map(arrays.contiguous, summaries)), columns=0, spec=spec, ask=send
        )
        self._shards.each(Shard.free_null_cores)

    def _null_deviance(self, result: FitResult) -> float:
        shape = estimation.null_model_shape(self._predictor.family, result)
        if shape not in self._null_deviances:
            self._null_deviances[shape] = super()._null_deviance(result)
        return self._null_deviances[shape]

    def _make_fit(self, options: FitOptions, result: FitResult, hat: FloatArray) -> GLMFit:
        fit = results.GLMFit(self._predictor, self._device_spec, options, result, self, hat)
        self._fits.add(fit)
        return fit

    def _free(self) -> None:
        if shards := getattr(self, "_shards", None):
            shards.close()
        cluster.release(self)

    def close(self) -> None:
        """Free the model's memory on the workers.

        A cluster that was started for want of a client stops when its last model is closed.

        The model's fits and posteriors stay usable, except for their results for the training rows.
        Each fit's null deviance is computed before closing, so that its summary stays complete.

        Examples
        --------
        >>> import dask.array as da
        >>> from distributed import Client
        >>> X = da.from_array(np.arange(6.0), chunks=3)
        >>> with gs.distributed.local_cluster(["cpu"]) as cluster, Client(cluster):
        ...     model = gs.distributed.GLM(X, [2, 3, 6, 7, 12, 20], "poisson")
        ...     fit = model.fit()
        ...     model.close()
        >>> fit.predict([6.0]).round(1).tolist()
        [30.7]
        """
        try:
            for fit in list(self._fits) if self._shards.is_intact else ():
                _ = fit.null_deviance  # reading it computes and caches it
        finally:
            self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is None:
            self.close()
        else:
            self._free()

    def __getstate__(self) -> dict[str, Any]:
        """Keep the used columns as Dask collections, which the unpickled model packs afresh."""
        table = self._table
        if self._full_frame is not None:
            table = inputs.select_columns(self._full_frame, self._used_columns, self._row_values)
        values = {"table": table, **self._row_values}
        values = pickles.without_source_data(self.client, values, self.nobs)
        return {
            "reader": self._reader,
            "table": values.pop("table"),
            "row_arguments": values,
            "used_columns": self._used_columns,
        }

    def __setstate__(self, state: dict[str, Any] | tuple[Any, ...]) -> None:
        if isinstance(state, tuple):  # format version 1
            self._set_up(None, *state)
            return
        state = migrations.with_current_names(type(self), state)
        self._used_columns, self._is_pruned = state["used_columns"], True
        reader, table = state["reader"], state["table"]
        full_frame = table if type(reader) is FormulaReader else None
        self._set_up(None, reader, table, state["row_arguments"], full_frame)

    def __repr__(self) -> str:
        where = f"on {self._device_spec}" if self._shards.is_open else "closed"
        return (
            f"<distributed GLM {self._predictor.family}: {self.nobs} rows in "
            f"{len(self._shards.reports)} partitions, {len(self.names)} parameters, "
            f"{self.dtype}, {where}>"
        )
