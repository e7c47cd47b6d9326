"""Models whose rows are spread over Dask workers. They need ``pip install 'gpustat-cl[dask]'``."""

from gpustat._base.publishing import publish as _publish
from gpustat._distributed.cluster import local_cluster
from gpustat._distributed.model import GLM

__all__ = ["GLM", "local_cluster"]

_publish(globals())
