"""The folds of a distributed model. Each shard is one of the `Parts` of `fit_path`."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpustat._base.caching import cached_property
from gpustat._distributed.groups import check_one_type, comparable_labels, hash_labels
from gpustat._distributed.shard import Shard
from gpustat._distributed.shards import Shards
from gpustat._distributed.types import DaskCollection
from gpustat._glm.path.parts import Part, Rule
from gpustat._glm.types import FloatArray, Index, IntArray, RowResult
from gpustat._input import arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore

_MAX_LABELS = 1 << 20  # that the client gathers

_Value = TypeVar("_Value")


class _Model(Protocol):
    """What the parts ask of a distributed model. See `GLM` in model.py."""

    _shards: Shards

    def _split_row_arguments(self, arguments: dict[str, object]) -> Sequence[object]: ...

    def _join_path_copies(
        self, summaries: Sequence[FloatArray], send: Callable[..., Iterator[FloatArray]]
    ) -> GLMCore: ...

    def _map_to_collection(
        self,
        function: Callable[..., object],
        arguments: Sequence[object] | None,
        axis: int,
        name: str,
    ) -> DaskCollection: ...


class _ShardPart(Part):
    """A shard's rows, with labels that compare alike whatever their dtype in each partition."""

    def _converted(self, labels: NDArray[Any]) -> NDArray[Any]:
        return labels

    @cached_property
    def labelled(self) -> tuple[IntArray, Index]:
        """See `Part`."""
        import pandas as pd

        codes, labels = Part.labelled.func(self)
        recoded, distinct = pd.factorize(self._converted(comparable_labels(labels)), sort=True)
        return recoded[codes], pd.Index(distinct)


class _HashedPart(_ShardPart):
    """A shard's rows, whose labels are merged by a hash. Each group stays whole."""

    def _converted(self, labels: NDArray[Any]) -> NDArray[Any]:
        return hash_labels(labels) % np.uint64(_MAX_LABELS)


# The functions from here to `_answer` run on the workers.


def _on_part(
    function: Callable[[Part], _Value],
    kind: type[Part],
    nonempty: Sequence[int],
    shard: Shard,
    arguments: dict[str, object],
) -> _Value:
    ((argument, values),) = arguments.items()
    return function(kind(shard.model, nonempty.index(shard.number), argument, values))


def _describe_labels(part: Part) -> tuple[int, bool]:
    """Return how many labels a part has, and whether they are numbers."""
    labels = part.labelled[1]
    return len(labels), labels.dtype.kind in "fiub"


def _row_folds(rule: Rule, part: Part) -> RowResult:
    return part.row_folds(rule)()


def _install(
    key: str, make: Callable[..., GLMCore], shard: Shard, arguments: dict[str, object]
) -> FloatArray:
    core = shard.folded_cores[key] = make(shard, arguments)
    return core.shard_summary()


def _uninstall(key: str, shard: Shard) -> None:
    shard.folded_cores.pop(key, None)


def _answer(key: str, message: FloatArray, shard: Shard) -> FloatArray | None:
    """Answer a message. A shard that was moved or recomputed has lost its folds, and gives None."""
    core = shard.folded_cores.get(key)
    return core.answer(arrays.contiguous(message)) if core else None


class ShardParts:
    """The parts of a distributed model. See `Parts` for the methods."""

    _kind: type[Part] = _ShardPart

    def __init__(self, model: _Model, argument: str, values: object) -> None:
        from dask import delayed

        self._model, self._shards, self._label_count = model, model._shards, 0
        self._split = model._split_row_arguments({argument: values})
        # As futures, so that the labels are read only once.
        self._arguments = self._shards.client.compute([delayed(each) for each in self._split])
        if values is not None:
            counts, is_numeric = zip(*self.each(_describe_labels), strict=True)
            check_one_type(self._shards, is_numeric, argument)
            self._label_count = sum(counts)

    def _for_shards(self, function: Callable[[Part], _Value]) -> Callable[..., _Value]:
        return partial(_on_part, function, self._kind, self._shards.nonempty)

    def each(self, function: Callable[[Part], _Value]) -> list[_Value]:
        """See `Parts`."""
        return self._shards.each(self._for_shards(function), self._arguments)

    def coarsened(self) -> ShardParts:
        """See `Parts`."""
        parts = copy.copy(self)
        parts._kind = _HashedPart if self._label_count > _MAX_LABELS else self._kind
        return parts

    def row_folds(self, rule: Rule) -> Callable[[], RowResult]:
        """See `Parts`."""
        on_shard = self._for_shards(partial(_row_folds, rule))
        return partial(self._model._map_to_collection, on_shard, self._split, 0, "fold")

    @contextmanager
    def folded_core(self, rule: Rule, count: int) -> Iterator[GLMCore]:
        """See `Parts`."""
        shards, key = self._shards, uuid.uuid4().hex
        make = self._for_shards(partial(Part.folded_core, rule=rule, count=count))
        install = partial(shards.each, partial(_install, key, make), self._arguments)

        def send(message: FloatArray, answer_size: int) -> Iterator[FloatArray]:
            ask = partial(_answer, key, message)
            for number, answer in zip(
                shards.nonempty, shards.in_waves(ask, answer_size), strict=True
            ):
                while answer is None:
                    install([number])
                    (answer,) = shards.each(ask, None, [number])
                yield answer

        try:
            yield self._model._join_path_copies(install(), send)
        finally:
            if shards.is_intact:
                shards.each(partial(_uninstall, key))
