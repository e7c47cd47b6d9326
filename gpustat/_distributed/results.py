"""The results of a distributed model.

They are the ordinary ones, but whatever they give for each row is a Dask collection, of what the
ordinary result gives on each partition.
"""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from gpustat._base import warnings
from gpustat._base.caching import cached_property
from gpustat._distributed import partitions, row_results
from gpustat._distributed.partitions import Layout
from gpustat._distributed.shard import Shard
from gpustat._glm import fit, fit_plots, posterior
from gpustat._glm.data import SIDES
from gpustat._glm.result import Result
from gpustat._input import arrays
from gpustat._input.arguments import seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gpustat._distributed.model import GLM

_MAX_PLOTTED = 100_000


def _forwarding(work: Callable[..., Any], number: int, *arguments: Any) -> Any:
    """Call `work` with a partition's number, and pass its warnings on to the clients."""
    import distributed

    with warnings.collected() as notes:
        result = work(number, *arguments)
    for message, category in notes:
        distributed.warn(f"in partition {number}: {message}", category)
    return result


def _on_shard(
    work: Callable[..., Any], plain: Any, frame: NDArray[np.float64], shard: Shard, *own: Any
) -> Any:
    """Call `work` with the partition's number, and a copy of `plain` whose model is the shard's.

    `frame` has the whole model's centres and scales, from which a fit's hat matrix is mapped.
    """
    result = copy.copy(plain)
    result._own_model = shard.rows
    if isinstance(result, fit.GLMFit) and result._hat.size:
        result._hat = shard.rows._core.own_hat(arrays.packed(frame), arrays.packed(result._hat))
    return _forwarding(work, shard.number, result, *own)


def _predict(
    options: dict[str, Any], number: int, result: Any, own: dict[str, Any], new: Any = None
) -> Any:
    if options.get("seed") is not None and options.get("which") == "response":
        seeds = np.random.SeedSequence([options["seed"], number])  # outcomes of its own
        own = own | {"seed": int(seeds.generate_state(1, np.uint64)[0])}
    return result.predict(new, **options | own)


def _predict_new(number: int, work: Any, plain: Any, own: dict[str, Any], new: Any) -> Any:
    with partitions.named(number):
        return _forwarding(work, number, plain, own, new)


def _restore(kind: type[Result], state: dict[str, Any]) -> Result:
    """Make an ordinary result. Saved pickles call this by name, so it must stay here."""
    result = object.__new__(kind)
    vars(result).update(state)
    return result


class _Spread(Result):
    """A result of a distributed model. It pickles, and goes to workers, as an `_ordinary` one."""

    _ordinary: ClassVar[type[Result]]

    def _spread(self, purpose: str) -> "GLM":
        return cast("GLM", self._model(purpose))

    def _state(self) -> dict[str, Any]:
        return vars(self) | {"_own_model": None}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._ordinary, self._state())

    def _plain(self) -> Result:
        return _restore(self._ordinary, _Spread._state(self))

    def _for_shards(self, work: Callable[..., Any], purpose: str) -> Callable[..., Any]:
        return partial(_on_shard, work, self._plain(), self._spread(purpose)._core.frame())

    def _predict_lazily(self, new: Any, options: dict[str, Any], axis: int) -> Any:
        """Predict for the model's own rows, or for a Dask collection."""
        from dask import delayed

        model = self._spread("predict")
        sides = {name: options.pop(name) for name in SIDES if options.get(name) is not None}
        work, name = partial(_predict, options), str(options.get("which", "mean"))
        if new is None:
            return model._collect(
                self._for_shards(work, "predict"), model._beside(sides), axis, name
            )
        layout, shared = Layout(new, "new", model.client), partitions.whole(work)
        plain, given = partitions.whole(self._plain()), layout.split_all(sides)
        pieces = {
            k: delayed(_predict_new)(k, shared, plain, given[k], part)
            for k, part in enumerate(layout.parts)
        }
        return row_results.collect(model.client, layout, pieces, layout.lengths, axis, name)


def _attribute(name: str, number: int, result: fit.GLMFit) -> Any:
    return getattr(result, name)


def _first_rows(count: int, number: int, result: fit.GLMFit) -> Any:
    return result._first_rows(count)


def _sample_points(share: float, number: int, result: fit.GLMFit, start: int) -> fit_plots.Points:
    rows = fit_plots.points(result)
    rows["positions"] = rows["positions"] + start
    is_shown = np.random.default_rng(number).random(len(rows["y"])) < share
    return {name: values[is_shown] for name, values in rows.items()}


class GLMFit(_Spread, fit.GLMFit):
    """A ``gpustat.GLMFit`` whose results for each row are Dask collections."""

    _ordinary = fit.GLMFit

    @cached_property
    def null_deviance(self) -> float:
        """Deviance with the intercept or cutpoints alone, and the same offset and weights."""
        model = self._spread("null_deviance")
        if model._shards.is_whole:
            return model._null_deviance(self._found)
        warnings.warn("null_deviance is NaN, as the model's workers are gone", UserWarning)
        return math.nan

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"null_deviance": self.null_deviance}

    def _by_row(self, result: str, purpose: str) -> Any:
        self._refuse_classes(result, purpose)
        return self._spread(purpose)._collect(
            self._for_shards(partial(_attribute, purpose), purpose), None, 0, purpose
        )

    @property
    def cooks_distance(self) -> Any:
        """Cook's measure of how far the estimates would move without each row."""
        return self._by_row("leverage", "cooks_distance")

    def predict(self, new: Any = None, **options: Any) -> Any:
        """Predict as ``gpustat.GLMFit.predict`` does: lazily, for a Dask collection or no `new`."""
        if new is not None and not partitions.is_collection(new):
            return super().predict(new, **options)
        return self._predict_lazily(new, options, 0)

    def _first_rows(self, count: int) -> tuple[NDArray[np.float64], ...] | None:
        shards = self._spread("lr_test")._shards
        if not shards.is_whole:
            return None
        work = self._for_shards(partial(_first_rows, count), "lr_test")
        return tuple(shards.each(work, None, shards.live[:1])[0])

    def _plotted(self) -> fit_plots.Points:
        model = self._spread("plot")
        work = self._for_shards(partial(_sample_points, _MAX_PLOTTED / model.nobs), "plot")
        found = model._shards.each(work, model._layout.starts()[:-1])
        return {name: np.concatenate([own[name] for own in found]) for name in found[0]}

    def plot(self) -> "Figure":
        """Draw diagnostics as ``gpustat.GLMFit.plot`` does, of about 100,000 rows at most."""
        figure = super().plot()
        if (share := _MAX_PLOTTED / self._spread("plot").nobs) < 1:
            figure.suptitle(f"{figure.get_suptitle()}, a random {100 * share:.2g}% of the rows")
        return figure


class Posterior(_Spread, posterior.Posterior):
    """A ``gpustat.Posterior`` whose predictions for Dask collections are Dask arrays."""

    _ordinary = posterior.Posterior

    def predict(self, new: Any = None, **options: Any) -> Any:
        """Predict as ``gpustat.Posterior.predict`` does: lazily, for a collection or no `new`."""
        if new is not None and not partitions.is_collection(new):
            return super().predict(new, **options)
        if options.get("which") == "response":
            # Fixed now, so that a partition that is computed again has the same outcomes.
            options["seed"] = seed(options.get("seed"))
        return self._predict_lazily(new, options, 2)
