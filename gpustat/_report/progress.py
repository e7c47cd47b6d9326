"""The progress bar of a sampler or a long fit."""

import functools
import importlib
import os
import sys
import threading
from typing import Any

from gpustat._base.warnings import ignored


@functools.cache
def _bar_type() -> Any:
    """Subclass the tqdm bar that suits a notebook or a terminal, without its monitor thread."""
    # A notebook without widgets gets a text bar.
    with ignored("IProgress not found|Using `tqdm.autonotebook"):
        tqdm = importlib.import_module("tqdm.autonotebook").tqdm

    # Use a thread lock in place of tqdm's multiprocessing lock. A forked child could be killed
    # while it holds that lock, and creating it would stop the user from choosing a start method.
    bar_type: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar_type.set_lock(importlib.import_module("tqdm.std").TqdmDefaultWriteLock.th_lock)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: bar_type.set_lock(threading.RLock()))
    return bar_type


def bar(
    total: int | None, device_spec: str, is_shown: bool, verb: str = "Sampling", unit: str = "draws"
) -> Any:
    """Start a tqdm bar that counts up to `total`, or has no end if that is None."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    is_interactive = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    return _bar_type()(
        total=total,
        desc=f"{verb} on {device_spec}",
        file=sys.stdout if in_notebook else None,  # a notebook shows stderr as an error
        unit=f" {unit}",
        mininterval=0.1 if is_interactive else 30,  # a log file needs few lines
        maxinterval=30,
        miniters=0,
        disable=not is_shown or sys.stderr is None,
    )
