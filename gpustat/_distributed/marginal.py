"""Marginal effects and means over the partitions of a Dask collection. Their sums add."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from gpustat._distributed import partitions
from gpustat._distributed.partitions import Layout
from gpustat._glm.marginal import targets
from gpustat._glm.marginal.methods import Marginals
from gpustat._glm.marginal.options import Options
from gpustat._glm.marginal.source import Source

Task = Callable[[Source], Any]

_BY = "by "  # starts the key of a column of `by`, among the row arguments


class _Result(Protocol):
    """What this module asks of a distributed result."""

    def _marginal_source(self, options: Options) -> Source: ...
    def _require_distributed_model(self, purpose: str) -> Any: ...
    def _for_shards(self, function: Callable[..., Any], purpose: str) -> Callable[..., Any]: ...
    def _detached(self) -> Any: ...


def _on_partition(
    task: Task,
    options: Options,
    number: int,
    result: Marginals,
    given: dict[str, Any],
    new: Any = None,
) -> Any:
    by = {name: given.get(_BY + name, column) for name, column in options.by.items()}
    others = {name: value for name, value in given.items() if not name.startswith(_BY)}
    with partitions.labelling_errors(number):
        return task(result._marginal_source(replace(options, by=by, new=new, **others)))


def _run(result: _Result, options: Options, task: Task) -> list[Any]:
    model, source = (
        result._require_distributed_model(options.method),
        result._marginal_source(options),
    )
    given = {name: getattr(options, name) for name in ("weights", "offset", "exposure")}
    given = {name: value for name, value in given.items() if value is not None}
    given |= {_BY + n: c for n, c in options.by.items() if not targets.is_known(source, c)}
    by = {name: name for name in options.by}
    sent = replace(options, by=by, new=None, weights=None, offset=None, exposure=None)
    if options.new is None:
        on_shard = result._for_shards(partial(_on_partition, task, sent), options.method)
        return list(model._shards.each(on_shard, model._split_row_arguments(given)))
    layout = Layout(options.new, "new", model.client)
    calls = layout.map(partial(_on_partition, task, sent), result._detached(), given)
    return list(partitions.compute(model.client, *calls))


def over_partitions(result: Any, options: Options) -> Callable[[Task], list[Any]] | None:
    """Give `Source.over_partitions`, or None if `new` is in this process's memory."""
    is_local = options.new is not None and not partitions.is_collection(options.new)
    return None if is_local else partial(_run, result, options)
