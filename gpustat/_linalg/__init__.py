"""Linear algebra: the thin layer between gpustat.linalg and the core."""
