"""Imported only if there is no extension of this name, which Python would prefer."""

from gpustat._base import installation

installation.stop(installation.missing_extension_advice())
