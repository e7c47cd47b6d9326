"""The package's warning classes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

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
