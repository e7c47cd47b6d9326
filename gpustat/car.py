"""The structures of a ``gpustat.CAR`` model, and the reading of neighbour files."""

from gpustat._base.publishing import publish as _publish
from gpustat._car.structures import Structure, graph, grid, leroux, matrix, rw1, rw2
from gpustat._graph.neighbours import Neighbours
from gpustat._graph.reading import read_neighbours

__all__ = [
    "Neighbours",
    "Structure",
    "graph",
    "grid",
    "leroux",
    "matrix",
    "read_neighbours",
    "rw1",
    "rw2",
]

_publish(globals())
