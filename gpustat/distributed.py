"""Models whose rows are spread over Dask workers."""
