"""Speaks when PyPI's ``gpustat`` has replaced this package's ``__init__.py`` with its own.

That file first imports its ``_version.py``, and Python prefers a package of the same name. This one
warns, and then stands in for it, so the monitor still works. Nothing else imports it.
"""

import runpy
import sys
import warnings
from pathlib import Path
from typing import NoReturn

from gpustat._base import installation

_theirs = Path(__file__).parent.with_suffix(".py")
_package = vars(sys.modules["gpustat"])


def _explain(name: str) -> NoReturn:
    raise AttributeError(f"module 'gpustat' has no attribute {name!r}. {_advice}")


if _theirs.exists() and "_core" not in _package:
    _advice = installation.overwritten()
    if installation.is_command():
        installation.stop(_advice)
    warnings.warn(_advice, stacklevel=2)
    _package["__getattr__"] = _explain
    globals().update({k: v for k, v in runpy.run_path(str(_theirs)).items() if "version" in k})
