"""Libraries for functions to import when they run: ``from gpustat._base.late import pd``."""

from typing import TYPE_CHECKING, Any

from gpustat._base import lazy

if TYPE_CHECKING:
    import formulaic
    import pandas as pd
    from scipy import sparse, special

__all__ = ["formulaic", "pd", "sparse", "special"]

_MODULES = {
    "formulaic": "formulaic",
    "pd": "pandas",
    "sparse": "scipy.sparse",
    "special": "scipy.special",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return lazy.imported(_MODULES[name])
