"""The package's warning classes."""

import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any, cast

Note = tuple[str, type[Warning]]
_collector: ContextVar[list[Note] | None] = ContextVar("gpustat_warnings", default=None)


class ConvergenceWarning(UserWarning):
    """A fit did not converge, or a sampler's draws should not be trusted as they are."""


class SeparationWarning(ConvergenceWarning):
    """Some columns predict the outcome perfectly, so their estimates are infinite."""


class DataWarning(UserWarning):
    """Part of the data could not be used, such as an aliased column."""


class StreamingWarning(UserWarning):
    """A model's data does not fit its device, so each pass over it is slower."""


@contextmanager
def collected() -> Iterator[list[Note]]:
    """Hold back this thread's warnings, for a caller that has to pass them on."""
    notes: list[Note] = []
    token = _collector.set(notes)
    try:
        yield notes
    finally:
        _collector.reset(token)


class _Pattern(threading.local):
    """A filter's pattern that each thread has its own of. It matches nothing at first."""

    match = re.compile("(?!)").match


@contextmanager
def ignored(pattern: str) -> Iterator[None]:
    """Ignore this thread's warnings that start so.

    ``warnings.catch_warnings`` would act on every thread, and undo their changes when it ends.
    """
    own: Any = _Pattern()
    own.match = re.compile(pattern).match
    entry = "ignore", own, Warning, None, 0
    filters = cast(list[Any], warnings.filters)
    filters.insert(0, entry)
    try:
        yield
    finally:
        del own.match
        for each in (filters, cast(list[Any], warnings.filters)):  # which may be a copy by now
            with suppress(ValueError):
                each.remove(entry)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first caller that is outside the package."""
    if (notes := _collector.get()) is not None:
        notes.append((message, category))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "gpustat",
        "functools",
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
