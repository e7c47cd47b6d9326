"""A cluster of real worker processes, and data in awkward partitions."""

import time
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pytest

import gpustat as gs
from tests.support.glm import POWER

CHUNKS = (0, 250, 1, 0, 33, 316)


@pytest.fixture(scope="module")
def client():
    with (
        gs.distributed.local_cluster(["cpu", "cpu"]) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


def to_dask_array(values, chunks=CHUNKS):
    return da.from_array(values, (chunks, *values.shape[1:]))


def to_dask_frame(frame, chunks=CHUNKS):
    ends = pairwise(np.cumsum([0, *chunks]))
    with dask.config.set({"dataframe.convert-string": False}):
        parts = [dask.delayed(frame.iloc[a:b], traverse=False) for a, b in ends]
        return dd.from_delayed(parts, frame.iloc[:0])


def sorted_by_y(problem):
    """Most partitions then lack some classes, and differ in all their sums."""
    order = np.argsort(problem.y, kind="stable")
    problem.X, problem.y = problem.X[order], problem.y[order]
    problem.row_data = {name: values[order] for name, values in problem.row_data.items()}
    return problem


def distributed_model(problem, **options):
    row_data = {name: to_dask_array(values) for name, values in problem.row_data.items()}
    options |= {"link": problem.link, "power": POWER if problem.family == "tweedie" else None}
    return gs.distributed.GLM(
        to_dask_array(problem.X), to_dask_array(problem.y), problem.family, **row_data, **options
    )


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)
