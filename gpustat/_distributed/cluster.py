"""Starting a Dask cluster on this machine, and choosing the client that a model uses."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpustat import _core
from gpustat._base import extras
from gpustat._core import Device
from gpustat._device import selection

if TYPE_CHECKING:
    from distributed import Client, SpecCluster

_MAX_CPU_WORKERS = 4  # more would only add messages, as each worker runs gpustat's own threads
_MAX_GPU_THREADS = 4  # the Dask threads that read partitions for one GPU

# Dask's profiler serves only the dashboard, and wakes a hundred times a second.
_SETTINGS = {"distributed.worker.profile.enabled": False}

_lock = threading.Lock()
_implicit_client: Client | None = None  # started because a model was made when there was no client
_implicit_users: weakref.WeakSet[object] = weakref.WeakSet()  # the models that use it


def _default_devices() -> list[Device]:
    gpus = [device for device in selection.devices() if device.kind == "gpu"]
    cpu, chosen = _core.cpu_device(), selection.requested_device(None)
    if chosen is not None and chosen != cpu:
        return [chosen]
    return gpus if gpus and chosen is None else [cpu] * min(cpu.compute_units, _MAX_CPU_WORKERS)


def local_cluster(devices: Sequence[str | Device] | None = None) -> SpecCluster:
    """Start a Dask cluster on this machine, with one worker process for each device.

    The cluster listens only on the loopback interface. It serves no HTTP, so it has no dashboard.
    Every connection needs its temporary TLS credentials, which are in its attribute ``security``.

    The workers share the CPU's threads evenly. Dask's memory limit is turned off, because spilling
    a partition to disk would take it off its device. A worker that dies is replaced by one with the
    same device.

    Parameters
    ----------
    devices : list of str or Device, optional
        A device for each worker, such as ``["gpu:0", "gpu:1"]`` or ``["cpu", "cpu"]``. By default,
        a device chosen by `use_device`, `set_device` or ``GPUSTAT_DEVICE`` gets one worker, and if
        none was chosen, every GPU does. If the CPU was chosen, or there is no GPU, the default is
        up to four CPU workers.

    Returns
    -------
    distributed.SpecCluster
        Pass it to ``distributed.Client``, and close both when you are done.

    Examples
    --------
    >>> from distributed import Client
    >>> with gs.distributed.local_cluster(["cpu"]) as cluster, Client(cluster) as client:
    ...     print(len(client.nthreads()))
    1
    """
    distributed = extras.import_optional("distributed", "dask")
    extras.import_optional("cryptography", "dask")
    import dask

    from gpustat._distributed.cluster_nodes import Cluster, Nanny, Scheduler, Worker

    if isinstance(devices, str | Device):
        raise TypeError(f"devices must be a list, such as [{devices!r}]")
    chosen = _default_devices() if devices is None else [selection.device(spec) for spec in devices]
    if not chosen:
        raise ValueError("devices must name at least one device")
    threads = max(_core.cpu_device().compute_units // len(chosen), 1)
    security = distributed.Security.temporary()
    secure = {"host": "127.0.0.1", "protocol": "tls", "security": security, "dashboard": False}
    workers = {
        f"{number}-{device.spec}": {
            "cls": Nanny,
            "options": {
                "env": {"GPUSTAT_DEVICE": device.spec, "GPUSTAT_NUM_THREADS": str(threads)},
                "nthreads": min(threads, _MAX_GPU_THREADS) if device.kind == "gpu" else 1,
                "memory_limit": 0,
                "config": _SETTINGS,
                "silence_logs": "CRITICAL",  # a task's error reaches the caller
                "worker_class": Worker,
                **secure,
            },
        }
        for number, device in enumerate(chosen)
    }
    scheduler = {"cls": Scheduler, "options": {"port": 0, **secure}}
    with dask.config.set(_SETTINGS):
        return Cluster(workers, scheduler, security=security, silence_logs="WARNING")


def client_for(model: object, client: Client | None) -> Client:
    """Return `client`, or else Dask's current client, or else that of a new local cluster."""
    global _implicit_client
    distributed = extras.import_optional("distributed", "dask")
    if client is not None and not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    with _lock:
        if client is None:
            try:
                client = distributed.get_client()
            except ValueError:
                client = _implicit_client = distributed.Client(local_cluster())
        if client is _implicit_client:
            _implicit_users.add(model)
    assert client is not None
    if client.status != "running":
        raise ValueError("the client is closed, or is an asynchronous one that has not started")
    return client


def release(model: object) -> None:
    """Stop the cluster that `client_for` started, if `model` was the last to use it."""
    global _implicit_client
    with _lock:
        was_user = model in _implicit_users
        _implicit_users.discard(model)
        if was_user and not _implicit_users and _implicit_client is not None:
            cluster = _implicit_client.cluster
            _implicit_client.close()
            cluster.close()
            _implicit_client = None
