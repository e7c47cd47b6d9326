"""The parts of gpustat.distributed. None imports Dask before it is needed."""
