"""pandas, for functions to import when they run: ``from gpustat._late import pd``."""

from typing import TYPE_CHECKING, Any

from gpustat import _lazy

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["pd"]


def __getattr__(name: str) -> Any:
    if name != "pd":
        raise AttributeError(name)
    return _lazy.imported("pandas")
