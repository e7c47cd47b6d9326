"""Imported only if there is no extension of this name, which Python would prefer."""

from gpustat import _installation

_installation.stop(_installation.unbuilt())
