"""The progress bar of a mixed fit."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gpustat._report import progress

_SILENT_SECONDS = 2.0


@contextmanager
def steps(device_spec: str, is_shown: bool) -> Iterator[Callable[[int, float], None] | None]:
    """Give the core's `progress` argument. Its bar appears only once the fit has proved slow."""
    start = time.monotonic()
    bar: Any = None

    def report(step_count: int, log_likelihood: float) -> None:
        nonlocal bar
        if bar is None:
            if time.monotonic() - start < _SILENT_SECONDS:
                return
            bar = stack.enter_context(progress.bar(None, device_spec, True, "Fitting", "steps"))
        bar.set_postfix_str(f"log-likelihood {log_likelihood:.4f}", refresh=False)
        bar.update(step_count - bar.n)

    with ExitStack() as stack:
        yield report if is_shown else None
