"""Dask's cluster classes, adapted for `local_cluster` to serve no HTTP and survive restarts."""

import sys
from importlib.machinery import ModuleSpec
from typing import Any, ClassVar

import distributed


class _WithoutHTTP:
    """Keeps closed the unauthenticated HTTP port that Dask opens even with no dashboard."""

    def start_http_server(self, *arguments: object, **options: object) -> None:
        """Leave the port closed."""


class Scheduler(_WithoutHTTP, distributed.Scheduler):  # type: ignore[misc]
    """A scheduler that listens only for its workers and clients."""


class Worker(_WithoutHTTP, distributed.Worker):  # type: ignore[misc]
    """A worker that listens only for the rest of its cluster."""


class Nanny(distributed.Nanny):  # type: ignore[misc]
    """Starts a worker that does not import the user's script, so no ``__main__`` guard is needed.

    multiprocessing normally runs the script again in each worker, and each would then start a
    cluster of its own. It skips that if the script's spec is named ``__main__``. Workers do not
    need the script, because Dask sends its functions by value.
    """

    _starting: ClassVar[int] = 0  # how many nannies are starting, side by side on one event loop
    _main_spec: ClassVar[ModuleSpec | None] = None  # the real spec, to be put back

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
    """A cluster that keeps a worker's supervisor (its nanny) however long a restart takes.

    SpecCluster closes the nanny for good if a dead worker is not back within 15 seconds. That can
    happen on a busy machine, or if the worker dies again.
    """

    def _update_worker_status(self, op: str, msg: object) -> None:
        super(distributed.SpecCluster, self)._update_worker_status(op, msg)
