"""Speaks when uninstalling PyPI's ``gpustat`` has deleted this package's ``__init__.py``.

A wheel also has this file as ``gpustat.py``, beside the package. Python passes it over for as long
as the package is whole, and otherwise prefers it to a folder with no ``__init__.py``.
"""

import runpy
from pathlib import Path

if Path(__file__).stem == "gpustat":
    _installation = runpy.run_path(str(Path(__file__).with_suffix("") / "_installation.py"))
    _installation["stop"](_installation["removed"]())
