"""Times gpustat beside its peers. Run ``python -m benchmarks --help``."""
