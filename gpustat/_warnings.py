"""The package's warning classes."""

import sys
import warnings
from types import FrameType


class ConvergenceWarning(UserWarning):
    """A fit did not converge, or a sampler's draws should not be trusted as they are."""


class SeparationWarning(ConvergenceWarning):
    """Some columns predict the outcome perfectly, so their estimates are infinite."""


class DataWarning(UserWarning):
    """Part of the data could not be used, such as an aliased column."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first caller that is outside the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "gpustat",
        "functools",
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
