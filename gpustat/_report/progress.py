"""The samplers' progress bar."""

import functools
import importlib
import os
import sys
import threading
from typing import Any

from gpustat._base.warnings import ignored


@functools.cache
def _bar_type() -> Any:
    # A notebook without widgets gets a text bar.
    with ignored("IProgress not found|Using `tqdm.autonotebook"):
        tqdm = importlib.import_module("tqdm.autonotebook").tqdm

    # tqdm's usual lock is shared with forked children, any of which may be killed while it holds
    # it, and making that lock fixes multiprocessing's start method.
    made: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    made.set_lock(importlib.import_module("tqdm.std").TqdmDefaultWriteLock.th_lock)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: made.set_lock(threading.RLock()))
    return made


def bar(total: int, spec: str, shown: bool) -> Any:
    """Start a bar that counts draws."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    is_watched = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    return _bar_type()(
        total=total,
        desc=f"Sampling on {spec}",
        file=sys.stdout if in_notebook else None,  # a notebook shows stderr as an error
        unit=" draws",
        mininterval=0.1 if is_watched else 30,  # a log file needs few lines
        maxinterval=30,
        miniters=0,
        disable=not shown or sys.stderr is None,
    )
