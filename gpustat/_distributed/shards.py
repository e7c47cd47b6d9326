"""The client's side of a distributed model's partitions.

A shard is the result of a Dask task, so Dask keeps it, and makes it again if its worker is lost. A
round of work is one task for each worker, pinned to it: Dask would otherwise move a shard to an
idle worker, since it cannot see what that costs on a GPU. If shards move while a round waits, the
whole round is sent again to where they now are, so no partition is left out or counted twice.
"""

import asyncio
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._distributed import partitions, shard
from gpustat._distributed.readers import Recipe
from gpustat._distributed.shard import Report, Shard

_WATCH_SECONDS = 0.25  # between looks at where the shards are
_WAVE_BYTES = 64 << 20  # of answers that the client holds at once
_CLOSE_SECONDS = 3


class Shards:
    """The packed partitions of one model."""

    def __init__(
        self, client: Any, recipe: Recipe, tables: Sequence[Any], given: Sequence[Any]
    ) -> None:
        from dask import delayed

        self.client, self._is_closed, node = client, False, partitions.whole(recipe)
        self._futures = client.compute(
            [delayed(Shard)(k, node, *own) for k, own in enumerate(zip(tables, given, strict=True))]
        )
        self._homes: dict[int, str] = {}
        self._threads: dict[str, int] = {}
        self._last_tasks: dict[Any, list[int]] = {}
        self.live, self.reports = list(range(len(self._futures))), list[Report]()
        try:
            self._await_packing()
            self.homes()
            self.reports = self.each(shard.report)
        except BaseException:
            self.close()
            raise
        self.live = [k for k, report in enumerate(self.reports) if report.kept]

    def _await_packing(self) -> None:
        """Wait for all the shards, or for the first error."""
        import distributed

        for future in distributed.as_completed(self._futures, loop=self.client.loop):
            if future.status != "finished":
                self._raise_if_failed()

    @property
    def is_open(self) -> bool:
        """Whether the shards can still be reached."""
        return not self._is_closed and self.client.status == "running"

    @property
    def is_whole(self) -> bool:
        """Whether the shards can be reached, and none is lost for good."""
        return self.is_open and all(
            own.status not in ("cancelled", "error") for own in self._futures
        )

    def _require_open(self) -> None:
        if not self.is_open:
            raise ValueError(f"the {'model' if self._is_closed else 'Dask client'} has been closed")

    def homes(self) -> dict[int, str]:
        """Find each shard's worker, waiting for Dask to remake any that was lost."""
        while True:
            self._raise_if_failed()
            with suppress(CancelledError):
                holders, threads = self.client.who_has(self._futures), self.client.nthreads()
                found = {k: set(holders[self._futures[k].key]) & set(threads) for k in self.live}
                if all(found.values()):
                    break
            time.sleep(_WATCH_SECONDS / 5)
        self._threads = threads
        self._homes = {
            k: self._homes[k] if self._homes.get(k) in own else min(own) for k, own in found.items()
        }
        return self._homes

    def _raise_if_failed(self) -> None:
        self._require_open()
        for number, future in enumerate(self._futures):
            if future.status == "error":
                future.result()
            if future.cancelled():
                raise RuntimeError(
                    f"partition {number} is gone from the workers, and Dask cannot make it again, "
                    "as after a restart or with data that was scattered; make the model again"
                )

    def _lanes(self, numbers: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
        """Give a worker one task, or on the CPU one for each of its threads."""
        by_worker = defaultdict(list)
        for k in numbers:
            by_worker[self._homes[k]].append(k)
        for worker, held in by_worker.items():
            is_cpu = bool(self.reports) and self.reports[held[0]].spec == "cpu"
            lanes = min(self._threads[worker] if is_cpu else 1, len(held))
            yield from ((worker, held[lane::lanes]) for lane in range(lanes))

    def _submit(self, work: Any, numbers: Sequence[int], extras: Any) -> dict[Any, list[int]]:
        """Send a round as one graph, which costs the scheduler less than a graph for each task."""
        from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
        from dask.task_spec import Task, TaskRef

        name, tasks, workers = f"round-{uuid.uuid4().hex}", {}, {}
        lanes = list(self._lanes(numbers))
        for place, (worker, own) in enumerate(lanes):
            marks = [self.reports[k].mark if self.reports else None for k in own]
            needed = [self._futures[k] for k in own] + [extras[k] for k in own if extras]
            call = partial(shard.apply_to_each, work, marks)
            tasks[name, place] = Task((name, place), call, *(TaskRef(each.key) for each in needed))
            workers[name, place] = [worker]
        layer = MaterializedLayer(tasks, annotations={"workers": workers.get})
        futures = self.client.get(
            HighLevelGraph({name: layer}, {name: set()}), list(tasks), sync=False
        )
        return {future: own for future, (_, own) in zip(futures, lanes, strict=True)}

    async def _have_moved(self, homes: dict[Any, str]) -> bool:
        try:
            holders = await self.client.who_has(list(homes))
        except CancelledError:
            return True
        return any(worker not in holders[future.key] for future, worker in homes.items())

    async def _round(self, work: Any, numbers: Sequence[int], extras: Any) -> dict[int, Any] | None:
        """Give the results by partition, or None once a shard is no longer where it was.

        This runs on the client's event loop, where its methods are coroutines. Dask sends a message
        at once only if it has sent none for 10 ms. So the tasks go in one, and those of the last
        round are released after them, not before.
        """
        homes = {self._futures[k]: self._homes[k] for k in numbers}
        self._last_tasks = tasks = self._submit(work, numbers, extras)
        gathering = asyncio.ensure_future(self.client.gather(list(tasks)))
        while not (await asyncio.wait([gathering], timeout=_WATCH_SECONDS))[0]:
            if await self._have_moved(homes):
                await self.client.cancel(list(tasks))
        try:
            results = zip(tasks.values(), gathering.result(), strict=True)
        except (CancelledError, asyncio.CancelledError):
            return None
        except Exception:
            for future in tasks:  # or the caller's traceback would keep the workers' alive
                future.release()
            raise
        return {k: one for own, some in results for k, one in zip(own, some, strict=True)}

    def each(
        self,
        work: Callable[..., Any],
        extras: Sequence[Any] | None = None,
        numbers: Sequence[int] | None = None,
    ) -> list[Any]:
        """Call `work` with each shard that has rows, and with its item of any `extras`.

        The results are in the order of the partitions.
        """
        from dask import delayed

        self._raise_if_failed()
        numbers = self.live if numbers is None else numbers
        if extras is not None:
            extras = self.client.compute([delayed(own) for own in extras])
        while (found := self.client.sync(self._round, work, numbers, extras)) is None:
            self.homes()
            for extra in extras or ():
                if extra.cancelled():
                    extra.result()  # which raises
        return [found[k] for k in numbers]

    def ask(
        self, null_intercept: bool | None, question: NDArray[np.float64], size: int
    ) -> Iterator[Any]:
        """Put a question of the core's to the shards, and give their answers in order.

        `null_intercept` is None for the model itself. Otherwise the question is for the model
        without its columns, and this says whether that has an intercept.
        """
        wave = max(_WAVE_BYTES // (8 * size + 1), sum(self._threads.values()), 1)
        for first in range(0, len(self.live), wave):
            yield from self.each(
                partial(shard.answer, question, null_intercept),
                None,
                self.live[first : first + wave],
            )

    def later(
        self, work: Callable[..., Any], extras: Sequence[Any] | None = None
    ) -> dict[int, Any]:
        """Give what `each` would, by partition, as delayed values that stay on the workers."""
        from dask import delayed

        self._raise_if_failed()
        node, apply = partitions.whole(work), delayed(shard.apply)
        return {
            k: apply(node, self._futures[k], self.reports[k].mark, *([extras[k]] if extras else []))
            for k in self.live
        }

    def close(self) -> None:
        """Free the shards, and wait a little for the workers to have done so."""
        was_open, self._is_closed = self.is_open, True
        if not was_open:
            return
        keys, deadline = [future.key for future in self._futures], time.monotonic() + _CLOSE_SECONDS
        for future in [*self._last_tasks, *self._futures]:
            future.release()  # cancelling would take with it whatever the user has made of them
        self._futures, self._last_tasks = [], {}
        while time.monotonic() < deadline:
            if not any(self.client.run(shard.holds_any, keys, on_error="ignore").values()):
                return
            time.sleep(0.01)
