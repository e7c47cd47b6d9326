"""Pickles of format 1 open a formula by calling `_restore` in this module."""

from gpustat._formula.version1 import from_pickle as _restore

__all__ = ["_restore"]
