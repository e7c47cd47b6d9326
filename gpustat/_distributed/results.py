"""The fit and the posterior of a distributed model.

They extend the ordinary results. A result for each row is a Dask collection: each of its partitions
is what the ordinary result computes on that shard.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpustat._base import warnings
from gpustat._base.caching import cached_property
from gpustat._distributed import marginal, partitions, row_results
from gpustat._distributed.checks import DistributedChecks
from gpustat._distributed.partitions import Layout
from gpustat._distributed.shard import Shard
from gpustat._distributed.shards import Shards
from gpustat._distributed.types import Client, DaskArray, DaskCollection
from gpustat._glm import fit, posterior
from gpustat._glm.base_posterior import RowRequest
from gpustat._glm.data import ROW_ARGUMENTS
from gpustat._glm.fit_plots import PlotData
from gpustat._glm.hypotheses import LeadingRows
from gpustat._glm.marginal.options import Options
from gpustat._glm.result import Result, TrainingData
from gpustat._glm.row_results import complete_hat, plotted_results
from gpustat._glm.types import FloatArray, RowResult, TableLike
from gpustat._input import arrays
from gpustat._input.arguments import seed
from gpustat._io import migrations

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PLOTTED = 100_000

_Value = TypeVar("_Value")


class _DistributedTrainingData(TrainingData, Protocol):
    """What a result may also ask of a distributed model. See `GLM` in model.py."""

    client: Client
    _shards: Shards
    _layout: Layout

    def _split_row_arguments(self, arguments: Mapping[str, object]) -> Sequence[object]: ...

    def _map_to_collection(
        self,
        function: Callable[..., object],
        arguments: Sequence[object] | None,
        axis: int,
        name: str,
    ) -> DaskCollection: ...


# The functions from here to `_subsample_plot_data` run on the workers. `number` is the partition's.


def _forward_warnings(function: Callable[..., _Value], number: int, *arguments: object) -> _Value:
    """Call ``function(number, *arguments)``, and send its warnings to the clients."""
    import distributed

    with warnings.collected() as notes:
        value = function(number, *arguments)
    for message, category in notes:
        distributed.warn(f"in partition {number}: {message}", category)
    return value


def _call_on_shard(
    function: Callable[..., _Value],
    detached: Result,
    scaling: FloatArray,
    shard: Shard,
    *arguments: object,
) -> _Value:
    """Attach a copy of a result to the shard's model, and call `function` with that.

    `scaling` has the centres and scales of the whole model's columns. A fit's factor of the hat
    matrix is converted from that scaling to the shard's own.
    """
    result = copy.copy(detached)
    result._model = shard.model
    if isinstance(result, fit.GLMFit) and result._hat.size:
        result._hat = shard.model._core.shard_hat(
            arrays.contiguous(scaling), arrays.contiguous(result._hat)
        )
    return _forward_warnings(function, shard.number, result, *arguments)


def _partition_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1, np.uint64)[0])


def _predict(
    options: dict[str, Any],
    number: int,
    result: fit.GLMFit | posterior.Posterior,
    row_arguments: dict[str, Any],
    new: ArrayLike | TableLike | None = None,
) -> RowResult:
    if options.get("seed") is not None and options.get("which") == "response":
        options = options | {"seed": _partition_seed(options["seed"], number)}
    return result.predict(new, **options | row_arguments)


def _predict_new(predict: Callable[..., RowResult], number: int, *arguments: object) -> RowResult:
    with partitions.labelling_errors(number):
        return _forward_warnings(predict, number, *arguments)


def _observations(
    request: RowRequest, number: int, result: posterior.Posterior, start: int
) -> dict[str, NDArray[Any]]:
    values = result._observations(request._replace(seed=_partition_seed(request.seed, number)))
    return values | {"positions": values["positions"] + start}


def _get_attribute(name: str, number: int, result: fit.GLMFit) -> object:
    return getattr(result, name)


def _leading_rows(max_count: int, number: int, result: fit.GLMFit) -> LeadingRows | None:
    return result._leading_rows(max_count)


def _subsample_plot_data(fraction: float, number: int, result: fit.GLMFit, start: int) -> PlotData:
    data = result._plot_data()
    data["positions"] = data["positions"] + start
    is_shown = np.random.default_rng(number).random(len(data["y"])) < fraction
    return {name: values[is_shown] for name, values in data.items()}


def _restore(cls: type[Result], state: dict[str, Any]) -> Result:
    """Make an ordinary result from its attributes. Old pickles call this function by name."""
    result = object.__new__(cls)
    migrations.set_state(result, state)
    return result


class _DistributedResult(DistributedChecks):
    """A result of a distributed model. It pickles as a local model's result, with no model."""

    _ordinary_type: ClassVar[type[Result]]  # the class of a local model's result

    def _require_distributed_model(self, purpose: str) -> _DistributedTrainingData:
        return cast(_DistributedTrainingData, self._require_model(purpose))

    def _pickled_state(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    def __reduce__(self) -> tuple[object, ...]:
        return object.__new__, (self._ordinary_type,), self._pickled_state()

    def _detached(self) -> Result:
        """Return an ordinary copy without a model, which can be sent to the workers."""
        return _restore(self._ordinary_type, vars(self) | {"_model": None})

    def _for_shards(self, function: Callable[..., _Value], purpose: str) -> Callable[..., _Value]:
        """Turn ``function(number, result, ...)`` into a function of a shard."""
        scaling = self._require_model(purpose)._core.standardization()
        return partial(_call_on_shard, function, self._detached(), scaling)

    def _partitions(self, options: Options) -> Callable[..., list[Any]] | None:
        return marginal.over_partitions(self, options)

    def _predict_lazily(
        self, new: DaskCollection | None, options: dict[str, Any], row_axis: int
    ) -> DaskCollection:
        """Predict for the training rows, or for a Dask collection of new rows."""
        model = self._require_distributed_model("predict")
        row_arguments = {
            name: options.pop(name) for name in ROW_ARGUMENTS if options.get(name) is not None
        }
        predict, name = partial(_predict, options), str(options.get("which", "mean"))
        if new is None:
            on_shard = self._for_shards(predict, "predict")
            split = model._split_row_arguments(row_arguments)
            return model._map_to_collection(on_shard, split, row_axis, name)
        layout = Layout(new, "new", model.client)
        calls = layout.map(partial(_predict_new, predict), self._detached(), row_arguments)
        predictions = dict(enumerate(calls))
        return row_results.to_collection(
            model.client, layout, predictions, layout.lengths, row_axis, name
        )


class GLMFit(_DistributedResult, fit.GLMFit):
    """A `gpustat.GLMFit` whose results for each row are Dask collections."""

    _ordinary_type = fit.GLMFit

    @cached_property
    def null_deviance(self) -> float:
        """As in `gpustat.GLMFit`, but NaN if the workers were gone before it was computed."""
        model = self._require_distributed_model("null_deviance")
        if model._shards.is_intact:
            return model._null_deviance(self._result)
        warnings.warn("null_deviance is NaN, as the model's workers are gone", UserWarning)
        return math.nan

    def _pickled_state(self) -> dict[str, Any]:
        return super()._pickled_state() | {"null_deviance": self.null_deviance}

    def _complete_hat(self, purpose: str) -> None:
        """Make sure that the workers get a factor of the hat matrix. It needs all the rows."""
        self._hat = complete_hat(self._fitted, self._require_model(purpose)._core, self._hat)

    def _row_result(self, name: str, attribute: str) -> DaskCollection:
        self._check_numeric_y(name, attribute)
        if name == "leverage":
            self._complete_hat(attribute)
        on_shard = self._for_shards(partial(_get_attribute, attribute), attribute)
        model = self._require_distributed_model(attribute)
        return model._map_to_collection(on_shard, None, 0, attribute)

    @property
    def cooks_distance(self) -> DaskCollection:
        """Cook's distance, which measures how far the estimates would move without each row."""
        return self._row_result("leverage", "cooks_distance")

    def predict(
        self, new: DaskCollection | ArrayLike | TableLike | None = None, **options: Any
    ) -> DaskCollection | RowResult:
        """Predict for new rows, or for the training rows.

        Parameters
        ----------
        new : Dask collection, DataFrame, dict or array_like, optional
            The rows to predict for. The default is the training rows.
        **options
            The other arguments of `gpustat.GLMFit.predict`.

        Returns
        -------
        Dask collection, Series, DataFrame or ndarray
            A lazy Dask collection, unless `new` is in this process's memory.
        """
        if new is not None and not partitions.is_collection(new):
            return super().predict(new, **options)
        return self._predict_lazily(new, options, 0)

    def _leading_rows(self, max_count: int) -> LeadingRows | None:
        shards = self._require_distributed_model("lr_test")._shards
        if not shards.is_intact:
            return None
        on_shard = self._for_shards(partial(_leading_rows, max_count), "lr_test")
        return shards.each(on_shard, None, shards.nonempty[:1])[0]

    def _plot_data(self) -> PlotData:
        model = self._require_distributed_model("plot")
        if "leverage" in plotted_results(self._fitted):
            self._complete_hat("plot")
        on_shard = self._for_shards(
            partial(_subsample_plot_data, _MAX_PLOTTED / model.nobs), "plot"
        )
        by_shard = model._shards.each(on_shard, model._layout.starts()[:-1])
        return {name: np.concatenate([data[name] for data in by_shard]) for name in by_shard[0]}

    def plot(self) -> Figure:
        """Draw the plots of `gpustat.GLMFit.plot`, from a subsample of about 100,000 rows at most.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        figure = super().plot()
        if (fraction := _MAX_PLOTTED / self._require_model("plot").nobs) < 1:
            figure.suptitle(f"{figure.get_suptitle()}, a random {100 * fraction:.2g}% of the rows")
        return figure


class Posterior(_DistributedResult, posterior.Posterior):
    """A `gpustat.Posterior` whose predictions for Dask collections are Dask arrays."""

    _ordinary_type = posterior.Posterior

    def predict(
        self, new: DaskCollection | ArrayLike | TableLike | None = None, **options: Any
    ) -> DaskArray | NDArray[Any]:
        """Predict from every draw, for new rows or for the training rows.

        Parameters
        ----------
        new : Dask collection, DataFrame, dict or array_like, optional
            The rows to predict for. The default is the training rows.
        **options
            The other arguments of `gpustat.Posterior.predict`.

        Returns
        -------
        dask.array.Array or ndarray
            Shaped as for `gpustat.Posterior.predict`. It is a lazy Dask array, unless `new` is in
            this process's memory.
        """
        if new is not None and not partitions.is_collection(new):
            return super().predict(new, **options)
        if options.get("which") == "response":
            # The seed is fixed now, so that a recomputed partition has the same outcomes.
            options["seed"] = seed(options.get("seed"))
        return self._predict_lazily(new, options, 2)

    def _observations(self, request: RowRequest) -> dict[str, NDArray[Any]]:
        model = self._require_distributed_model("to_arviz")
        on_shard = self._for_shards(partial(_observations, request), "to_arviz")
        by_shard = model._shards.each(on_shard, model._layout.starts()[:-1])
        return {name: np.concatenate([each[name] for each in by_shard], -1) for name in by_shard[0]}
