"""Importing the packages that only some features need."""

import importlib
from typing import Any


def import_optional(module: str, extra: str) -> Any:
    """Import an optional module. If that fails, name the pip `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}: pip install 'gpustat-cl[{extra}]' ({error})"
        ) from error
