"""Checking a distributed result. Each partition is checked by the ordinary result, on a worker."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gpustat._base import warnings
from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout
from gpustat._distributed.types import DaskCollection
from gpustat._glm.checks.methods import Checks, Request, Value
from gpustat._glm.checks.predicted import Predicted
from gpustat._glm.result import Result
from gpustat._glm.rows import NoRowsError
from gpustat._glm.types import RowResult

_Notes = list[tuple[str, type[Warning]]]


def _check(
    compute: Callable[[Predicted], Value], request: Request, number: int, result: Checks
) -> tuple[Value | None, _Notes]:
    """Return a partition's result, or None if no row counts, and its warnings."""
    with warnings.collected() as notes, partitions.labelling_errors(number):
        try:
            value = compute(result._predicted(request, "checking"))
        except NoRowsError:
            value = None
    return value, [(f"in partition {number}: {text}", category) for text, category in notes]


def _check_new(
    check: Callable[..., object],
    request: Request,
    number: int,
    result: Checks,
    passed: Any,
    new: Any,
) -> object:
    return check(request._replace(new=new, passed=passed), number, result)


def _residuals(
    seed: int,
    has_fractions: bool,
    options: Mapping[str, Any],
    number: int,
    result: Checks,
    start: int,
) -> RowResult:
    return result._quantile_residuals(seed, has_fractions, options, start)


class DistributedChecks(Checks):
    """The part of a distributed result that spreads the checks over partitions."""

    @abstractmethod
    def _require_distributed_model(self, purpose: str) -> Any: ...

    @abstractmethod
    def _detached(self) -> Result: ...

    @abstractmethod
    def _for_shards(self, function: Callable[..., Value], purpose: str) -> Callable[..., Value]: ...

    def _is_partitioned(self, new: object) -> bool:
        return new is None or partitions.is_collection(new)

    def _over_partitions(
        self, compute: Callable[[Predicted], Value], request: Request, purpose: str
    ) -> list[Value]:
        if not self._is_partitioned(request.new):
            return super()._over_partitions(compute, request, purpose)
        model, check = self._require_distributed_model(purpose), partial(_check, compute)
        if request.new is None:
            answers = model._shards.each(self._for_shards(partial(check, request), purpose))
        else:
            layout = Layout(request.new, "new", model.client)
            task = partial(_check_new, check, request._replace(new=None, passed={}))
            tasks = layout.map(task, self._detached(), request.passed)
            answers = partitions.compute(model.client, *tasks)
        for _, notes in answers:
            for note in notes:
                warnings.warn(*note)
        if not (values := [value for value, _ in answers if value is not None]):
            raise NoRowsError("new has no complete row with a weight and a prediction")
        return values

    def _all_quantile_residuals(self, seed: int, options: Mapping[str, Any]) -> DaskCollection:
        model = self._require_distributed_model("resid_quantile")
        arguments = seed, model._fractional_row() is not None, options
        on_shard = self._for_shards(partial(_residuals, *arguments), "resid_quantile")
        return model._map_to_collection(on_shard, model._layout.starts()[:-1], 0, "resid_quantile")
