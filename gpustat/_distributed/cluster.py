"""A cluster on this machine, and the choice of a model's client."""

import threading
import weakref
from collections.abc import Sequence
from typing import Any

from gpustat import _core
from gpustat._base import extras
from gpustat._core import Device
from gpustat._device import selection

_MAX_CPU_WORKERS = 4  # more would only add messages: each has gpustat's own threads
_MAX_GPU_THREADS = 4  # that read partitions for one GPU

# Dask's profiler serves only the dashboard, and wakes a hundred times a second.
_SETTINGS = {"distributed.worker.profile.enabled": False}

_lock = threading.Lock()
_own: Any = None  # the client that was started for want of any
_users: "weakref.WeakSet[Any]" = weakref.WeakSet()


def _default_devices() -> list[Device]:
    gpus, cpu = [each for each in selection.devices() if each.kind == "gpu"], _core.cpu_device()
    chosen = selection.named(None)
    if chosen is not None and chosen != cpu:
        return [chosen]
    return gpus if gpus and chosen is None else [cpu] * min(cpu.compute_units, _MAX_CPU_WORKERS)


def local_cluster(devices: Sequence[str | Device] | None = None) -> Any:
    """Start a Dask cluster on this machine, with one worker process for each device.

    It listens on loopback alone, and serves no HTTP, so it has no dashboard. Every connection needs
    its temporary TLS credentials, which are the cluster's attribute `security`.

    The workers share the CPU's threads evenly. They have no limit on memory, since spilling a
    partition would take it off its device. A worker that dies is replaced by one with the same
    device.

    Parameters
    ----------
    devices
        Such as ``["gpu:0", "gpu:1"]`` or ``["cpu", "cpu"]``. By default the device that you have
        chosen, else every GPU, else up to four workers on the CPU.

    Returns
    -------
    distributed.SpecCluster
        Pass it to ``distributed.Client``, and close both when you are done.
    """
    distributed = extras.need("distributed", "dask")
    extras.need("cryptography", "dask")
    import dask

    from gpustat._distributed.cluster_nodes import Cluster, Nanny, Scheduler, Worker

    if isinstance(devices, str | Device):
        raise TypeError(f"devices must be a list, such as [{devices!r}]")
    chosen = _default_devices() if devices is None else [selection.device(each) for each in devices]
    if not chosen:
        raise ValueError("devices must name at least one device")
    share = max(_core.cpu_device().compute_units // len(chosen), 1)
    security = distributed.Security.temporary()
    private = {"host": "127.0.0.1", "protocol": "tls", "security": security, "dashboard": False}
    workers = {
        f"{number}-{device.spec}": {
            "cls": Nanny,
            "options": {
                "env": {"GPUSTAT_DEVICE": device.spec, "GPUSTAT_NUM_THREADS": str(share)},
                "nthreads": min(share, _MAX_GPU_THREADS) if device.kind == "gpu" else 1,
                "memory_limit": 0,
                "config": _SETTINGS,
                "silence_logs": "CRITICAL",  # a task's error reaches the caller
                "worker_class": Worker,
                **private,
            },
        }
        for number, device in enumerate(chosen)
    }
    scheduler = {"cls": Scheduler, "options": {"port": 0, **private}}
    with dask.config.set(_SETTINGS):
        return Cluster(workers, scheduler, security=security, silence_logs="WARNING")


def client_for(user: object, client: Any) -> Any:
    """Give the client that was asked for, else Dask's current one, else that of a new cluster."""
    global _own
    distributed = extras.need("distributed", "dask")
    if client is not None and not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    with _lock:
        if client is None:
            try:
                client = distributed.get_client()
            except ValueError:
                client = _own = distributed.Client(local_cluster())
        if client is _own:
            _users.add(user)
    if client.status != "running":
        raise ValueError("the client is closed, or is an asynchronous one that has not started")
    return client


def release(user: object) -> None:
    """Stop the cluster that `client_for` started, if this was the last to use it."""
    global _own
    with _lock:
        was_using = user in _users
        _users.discard(user)
        if was_using and not _users and _own is not None:
            cluster = _own.cluster
            _own.close()
            cluster.close()
            _own = None
