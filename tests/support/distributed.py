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
        distributed.Client(cluster) as own,
    ):
        yield own


def spread(values, chunks=CHUNKS):
    return da.from_array(values, (chunks, *values.shape[1:]))


def spread_frame(frame, chunks=CHUNKS):
    ends = pairwise(np.cumsum([0, *chunks]))
    with dask.config.set({"dataframe.convert-string": False}):
        parts = [dask.delayed(frame.iloc[a:b], traverse=False) for a, b in ends]
        return dd.from_delayed(parts, frame.iloc[:0])


def sorted_by_y(problem):
    """Most partitions then lack some classes, and differ in all their sums."""
    order = np.argsort(problem.y, kind="stable")
    problem.X, problem.y = problem.X[order], problem.y[order]
    problem.sides = {name: side[order] for name, side in problem.sides.items()}
    return problem


def spread_model(problem, **options):
    sides = {name: spread(side) for name, side in problem.sides.items()}
    options |= {"link": problem.link, "power": POWER if problem.family == "tweedie" else None}
    return gs.distributed.GLM(
        spread(problem.X), spread(problem.y), problem.family, **sides, **options
    )


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)
