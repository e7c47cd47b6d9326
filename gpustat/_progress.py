"""The samplers' progress bar."""

import importlib
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def bar(total: int, spec: str, shown: bool) -> Any:
    """Start a bar that counts draws."""
    # On another thread, where Ctrl-C cannot leave a package half imported and later calls broken.
    with warnings.catch_warnings(), ThreadPoolExecutor(1) as importer:
        warnings.filterwarnings("ignore", "IProgress not found")  # that notebook gets a text bar
        tqdm = importer.submit(importlib.import_module, "tqdm.auto").result().tqdm

    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(
        total=total,
        desc=f"Sampling on {spec}",
        unit=" draws",
        mininterval=0.1 if is_watched else 30,  # a log file needs few lines
        maxinterval=30,
        miniters=0,
        disable=not shown or sys.stderr is None,
    )
