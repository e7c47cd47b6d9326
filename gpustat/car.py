"""The structures of a ``gpustat.CAR`` model, and the reading of neighbour files."""

from gpustat._car.neighbour_files import read_neighbours
from gpustat._car.neighbours import Neighbours
from gpustat._car.structures import Structure, graph, grid, leroux, matrix, rw1, rw2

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
