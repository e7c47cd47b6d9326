"""Setting the ``__module__`` of public functions and classes to the module that users import.

Pickles, tracebacks and ``help`` then show a name that never changes. If instances of a class can
exist before its public module is imported, the class sets ``__module__`` in its own body.
"""

from collections.abc import Mapping
from typing import Any


def publish(namespace: Mapping[str, Any]) -> None:
    """Set the ``__module__`` of each name in a public module's ``__all__``, given its globals."""
    for name in namespace["__all__"]:
        value = namespace.get(name)
        if getattr(value, "__module__", "").startswith("gpustat._"):
            value.__module__ = namespace["__name__"]
