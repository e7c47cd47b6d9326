"""The parts of a local cluster: they serve no HTTP, and replace the workers that die."""

import sys
from importlib.machinery import ModuleSpec
from typing import Any, ClassVar

import distributed


class _WithoutHTTP:
    """Dask opens an HTTP port even with no dashboard, and asks no credentials there."""

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        """Leave the port closed."""


class Scheduler(_WithoutHTTP, distributed.Scheduler):  # type: ignore[misc]
    """One that listens only for its workers and clients."""


class Worker(_WithoutHTTP, distributed.Worker):  # type: ignore[misc]
    """One that listens only for the rest of its cluster."""


class Nanny(distributed.Nanny):  # type: ignore[misc]
    """One whose worker does not import the caller's script, which so needs no ``__main__`` guard.

    multiprocessing would run the script again in each worker, which would then start a cluster of
    its own. It does not if the script's spec is called ``__main__``. Workers have no need of the
    script, as Dask sends its functions by value.
    """

    _starting: ClassVar[int] = 0  # nannies start side by side, on one event loop
    _main_spec: ClassVar[ModuleSpec | None] = None

    async def instantiate(self) -> Any:
        """Start the worker's process."""
        main = sys.modules["__main__"]
        if Nanny._starting == 0:
            Nanny._main_spec = getattr(main, "__spec__", None)
            main.__spec__ = ModuleSpec("__main__", None)
        Nanny._starting += 1
        try:
            return await super().instantiate()
        finally:
            Nanny._starting -= 1
            if Nanny._starting == 0:
                main.__spec__ = Nanny._main_spec


class Cluster(distributed.SpecCluster):  # type: ignore[misc]
    """One that keeps a nanny, however long its worker takes to start again.

    SpecCluster closes the nanny for good if the worker is away 15 seconds after it died, as it may
    be on a busy machine or after a second death.
    """

    def _update_worker_status(self, op: str, msg: Any) -> None:
        super(distributed.SpecCluster, self)._update_worker_status(op, msg)
