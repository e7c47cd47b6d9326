"""The client's half of a distributed model: it creates the shards, and runs functions on them.

A shard is the result of a Dask task, so Dask keeps it, and recomputes it if its worker is lost.

A round sends each worker a task that is pinned to that worker. Otherwise Dask would move shards to
idle workers, as it cannot see what moving one off a GPU costs. If a shard moves during a round, the
whole round is sent again, so that no partition is left out or counted twice.
"""

import asyncio
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import TypeVar

from gpustat._distributed import partitions, shard
from gpustat._distributed.readers import Reader
from gpustat._distributed.shard import Report, Shard
from gpustat._distributed.types import Client, Delayed, Future
from gpustat._glm.types import FloatArray

_POLL_SECONDS = 0.25  # how often a waiting round checks where the shards are
_WAVE_BYTES = 64 << 20  # the most bytes of answers that the client holds at once
_CLOSE_SECONDS = 3  # how long `close` waits for the workers to free the shards

_Result = TypeVar("_Result")


class Shards:
    """The shards of one model, numbered as its partitions are.

    Attributes
    ----------
    reports : list of Report
        One for each partition.
    nonempty : list of int
        The numbers of the shards that have rows.
    """

    def __init__(
        self,
        client: Client,
        reader: Reader,
        tables: Sequence[Delayed],
        row_arguments: Sequence[dict[str, object]],
    ) -> None:
        from dask import delayed

        self.client, self._is_closed = client, False
        reader_node, inputs = partitions.as_node(reader), zip(tables, row_arguments, strict=True)
        self._futures = client.compute(
            [delayed(Shard)(k, reader_node, *pair) for k, pair in enumerate(inputs)]
        )
        self._workers: dict[int, str] = {}  # the address of each shard's worker
        self._thread_counts: dict[str, int] = {}  # by the worker's address
        self._last_tasks: dict[Future, list[int]] = {}  # with the shards that each task covered
        self.nonempty, self.reports = list(range(len(self._futures))), list[Report]()
        try:
            self._await_packing()
            self.locate()
            self.reports = self.each(shard.get_report)
        except BaseException:
            self.close()
            raise
        self.nonempty = [k for k, report in enumerate(self.reports) if report.kept_rows]

    def _await_packing(self) -> None:
        """Wait for all the shards, or for the first error."""
        import distributed

        for future in distributed.as_completed(self._futures, loop=self.client.loop):
            if future.status != "finished":
                self._raise_if_failed()

    @property
    def is_open(self) -> bool:
        """Whether neither the model nor its client has been closed."""
        return not self._is_closed and self.client.status == "running"

    @property
    def is_intact(self) -> bool:
        """Whether the shards are open, and none of them is lost for good."""
        return self.is_open and all(
            future.status not in ("cancelled", "error") for future in self._futures
        )

    def _raise_if_failed(self) -> None:
        if not self.is_open:
            raise ValueError(f"the {'model' if self._is_closed else 'Dask client'} has been closed")
        for number, future in enumerate(self._futures):
            if future.status == "error":
                future.result()  # which raises
            if future.cancelled():
                raise RuntimeError(
                    f"partition {number} is gone from the workers, and Dask cannot make it again, "
                    "as after a restart or with data that was scattered; make the model again"
                )

    def locate(self) -> dict[int, str]:
        """Find the worker of each shard that has rows, waiting while Dask recomputes lost ones."""
        while True:
            self._raise_if_failed()
            with suppress(CancelledError):
                who_has, threads = self.client.who_has(self._futures), self.client.nthreads()
                holders = {
                    k: set(who_has[self._futures[k].key]) & set(threads) for k in self.nonempty
                }
                if all(holders.values()):
                    break
            time.sleep(_POLL_SECONDS / 5)
        self._thread_counts = threads
        # If several workers hold a shard, keep to the one that was in use.
        self._workers = {
            k: self._workers[k] if self._workers.get(k) in workers else min(workers)
            for k, workers in holders.items()
        }
        return self._workers

    def _assign_tasks(self, numbers: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
        """Yield each task's worker and shards: one task for each GPU, or for each CPU thread."""
        by_worker = defaultdict(list)
        for k in numbers:
            by_worker[self._workers[k]].append(k)
        for worker, held in by_worker.items():
            is_cpu = bool(self.reports) and self.reports[held[0]].device_spec == "cpu"
            task_count = min(self._thread_counts[worker] if is_cpu else 1, len(held))
            yield from ((worker, held[task::task_count]) for task in range(task_count))

    def _submit(
        self,
        function: Callable[..., object],
        numbers: Sequence[int],
        arguments: Sequence[Future] | None,
    ) -> dict[Future, list[int]]:
        """Send a round as one graph, which costs the scheduler less than a graph for each task."""
        from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
        from dask.task_spec import Task, TaskRef

        name, tasks, workers = f"round-{uuid.uuid4().hex}", {}, {}
        assignments = list(self._assign_tasks(numbers))
        for i, (worker, covered) in enumerate(assignments):
            checksums = [self.reports[k].checksums if self.reports else None for k in covered]
            inputs = [self._futures[k] for k in covered]
            inputs += [arguments[k] for k in covered] if arguments else []
            call = partial(shard.apply_to_each, function, checksums)
            tasks[name, i] = Task((name, i), call, *(TaskRef(future.key) for future in inputs))
            workers[name, i] = [worker]
        layer = MaterializedLayer(tasks, annotations={"workers": workers.get})
        futures = self.client.get(
            HighLevelGraph({name: layer}, {name: set()}), list(tasks), sync=False
        )
        return {future: covered for future, (_, covered) in zip(futures, assignments, strict=True)}

    async def _have_moved(self, workers: dict[Future, str]) -> bool:
        try:
            who_has = await self.client.who_has(list(workers))
        except CancelledError:
            return True
        return any(worker not in who_has[future.key] for future, worker in workers.items())

    async def _round(
        self,
        function: Callable[..., _Result],
        numbers: Sequence[int],
        arguments: Sequence[Future] | None,
    ) -> dict[int, _Result] | None:
        """Return the results by shard, or None if a shard is no longer where it was.

        This runs on the client's event loop, where the client's methods are coroutines. Dask delays
        sending to the scheduler if it has sent anything in the last 10 ms. So the new tasks go
        in one batch, and the previous round's tasks are released only after that.
        """
        workers = {self._futures[k]: self._workers[k] for k in numbers}
        self._last_tasks = tasks = self._submit(function, numbers, arguments)
        gathering = asyncio.ensure_future(self.client.gather(list(tasks)))
        while not (await asyncio.wait([gathering], timeout=_POLL_SECONDS))[0]:
            if await self._have_moved(workers):
                await self.client.cancel(list(tasks))
        try:
            by_task = zip(tasks.values(), gathering.result(), strict=True)
        except (CancelledError, asyncio.CancelledError):
            return None
        except Exception:
            for future in tasks:  # else the traceback would keep these tasks on the workers
                future.release()
            raise
        return {
            k: result
            for covered, results in by_task
            for k, result in zip(covered, results, strict=True)
        }

    def each(
        self,
        function: Callable[..., _Result],
        arguments: Sequence[object] | None = None,
        numbers: Sequence[int] | None = None,
    ) -> list[_Result]:
        """Call `function` on each shard that has rows, and return the results in order.

        With `arguments`, which has an item for every partition, the call for shard k is
        ``function(shard, arguments[k])``. `numbers` restricts the round to some of the shards.
        """
        from dask import delayed

        self._raise_if_failed()
        numbers = self.nonempty if numbers is None else numbers
        futures = None
        if arguments is not None:
            futures = self.client.compute([delayed(argument) for argument in arguments])
        while (results := self.client.sync(self._round, function, numbers, futures)) is None:
            self.locate()
            for future in futures or ():
                if future.cancelled():
                    future.result()  # which raises
        return [results[k] for k in numbers]

    def each_delayed(
        self, function: Callable[..., object], arguments: Sequence[object] | None = None
    ) -> dict[int, Delayed]:
        """Return the results of `each` by shard, as delayed values that stay on the workers."""
        from dask import delayed

        self._raise_if_failed()
        node, apply = partitions.as_node(function), delayed(shard.apply)
        results = {}
        for k in self.nonempty:
            extra = [arguments[k]] if arguments else []
            results[k] = apply(node, self._futures[k], self.reports[k].checksums, *extra)
        return results

    def send(
        self, null_intercept: bool | None, message: FloatArray, answer_size: int
    ) -> Iterator[FloatArray]:
        """Send the joined core's message to the shards, and yield their answers in order.

        `null_intercept` is None for a message to the model itself. Otherwise the message is for the
        null model, and `null_intercept` says whether that model has an intercept.
        """
        return self.in_waves(partial(shard.answer, message, null_intercept), answer_size)

    def in_waves(self, answer: Callable[[Shard], _Result], answer_size: int) -> Iterator[_Result]:
        """Do as `each`, but fetch large answers in waves, to bound the client's memory."""
        wave = max(_WAVE_BYTES // (8 * answer_size + 1), sum(self._thread_counts.values()), 1)
        for start in range(0, len(self.nonempty), wave):
            yield from self.each(answer, None, self.nonempty[start : start + wave])

    def close(self) -> None:
        """Free the shards, and wait briefly until the workers have done so."""
        was_open, self._is_closed = self.is_open, True
        if not was_open:
            return
        keys, deadline = [future.key for future in self._futures], time.monotonic() + _CLOSE_SECONDS
        for future in [*self._last_tasks, *self._futures]:
            future.release()  # cancel() would also cancel the user's collections that need it
        self._futures, self._last_tasks = [], {}
        while time.monotonic() < deadline:
            if not any(self.client.run(shard.holds_any, keys, on_error="ignore").values()):
                return
            time.sleep(0.01)
