"""Data drawn from CAR models, with a noise precision of 1."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, linalg, spatial

import gpustat as gs
from benchmarks.problem import Floats

PRECISIONS = (0.5, 1.0, 0.25)
SHAPE = RATE = 0.1
PRIOR = gs.priors.Gamma(SHAPE, RATE)
DRAWS = 4000


def eigenvalues(shape: tuple[int, ...]) -> Floats:
    """Return the eigenvalues of a first-order random walk along each axis, one axis a row."""
    lines = [4 * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2 for n in shape]
    return np.stack(np.meshgrid(*lines, indexing="ij")).reshape(len(shape), -1)


def modes(y: Floats) -> Floats:
    """Return y in the basis of the walks' eigenvectors. The first eigenvector is constant."""
    return fft.dctn(y, norm="ortho").ravel()


def draw_lattice(
    shape: tuple[int, ...], precisions: Sequence[float], rng: np.random.Generator
) -> Floats:
    """Draw y for a first-order walk along each axis."""
    precision = precisions @ eigenvalues(shape)
    precision[0] = np.inf
    field = fft.idctn(rng.normal(size=shape) / np.sqrt(precision).reshape(shape), norm="ortho")
    return field + rng.normal(size=shape)


def lattice(shape: tuple[int, ...]) -> tuple[Floats, list[gs.car.Structure]]:
    """Return the benchmarks' y for a lattice of this shape, and a random walk for each axis."""
    y = draw_lattice(shape, PRECISIONS[: len(shape)], np.random.default_rng(0))
    return y, [gs.car.rw1(n) for n in shape]


def areas(count: int) -> tuple[Floats, Floats]:
    """Draw y on the triangulation of random points, and return it with the adjacency matrix."""
    rng = np.random.default_rng(0)
    corners = spatial.Delaunay(rng.random((count, 2))).simplices
    adjacency = np.zeros((count, count))
    adjacency[corners, np.roll(corners, 1, axis=1)] = 1
    adjacency = np.maximum(adjacency, adjacency.T)
    factor = linalg.cholesky(
        PRECISIONS[0] * (np.diag(adjacency.sum(axis=1)) - adjacency) + 1 / count
    )
    return linalg.solve_triangular(factor, rng.normal(size=count)) + rng.normal(
        size=count
    ), adjacency
