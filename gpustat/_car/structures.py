"""The structures that act along the axes of a CAR model's data."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._graph import graphs, matrices
from gpustat._graph.neighbours import Neighbours, counted
from gpustat._input import arguments, arrays, limits

_CORE_KINDS = {
    "rw1": _core.CAR_RW1,
    "rw2": _core.CAR_RW2,
    "graph": _core.CAR_GRAPH,
    "matrix": _core.CAR_MATRIX,
}


@dataclass(frozen=True, eq=False)
class Factor:
    """A matrix that acts along one axis. Saved files hold these fields by name."""

    kind: str  # a key of _CORE_KINDS
    length: int
    role: Literal["line", "rows", "columns", "areas"]
    entries: NDArray[np.float64] | None = None  # a matrix's, or the weights of a graph's links
    ends: NDArray[np.int32] | None = None  # of each link
    rounding: float = 0.0
    ids: list[Any] | None = None
    is_reordered: bool = False  # the ids are not in the order that their source suggests

    def encode(self, ratio: int) -> tuple[int, int, int, Any, Any, float]:
        """Give the core's form."""
        return _CORE_KINDS[self.kind], self.length, ratio, self.entries, self.ends, self.rounding

    def names(self, positions: Any) -> list[Any]:
        """Give the ids at these positions, or failing those the positions."""
        return [int(at) if self.ids is None else self.ids[at] for at in positions]

    @property
    def islands(self) -> list[Any]:
        """The areas of a graph that have no link."""
        if self.ends is None:
            return []
        return self.names(np.setdiff1d(np.arange(self.length), self.ends))


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """A penalty on the roughness of a field. The functions of ``gpustat.car`` make one."""

    __module__ = "gpustat.car"

    _factors: tuple[Factor, ...]
    _text: str
    _is_leroux: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of the axis that it acts along, or of both for a grid."""
        return tuple(factor.length for factor in self._factors)

    @property
    def _precisions(self) -> int:
        return 1 + self._is_leroux

    def __repr__(self) -> str:
        return self._text


def _length(value: object, name: str, least: int) -> int:
    length = arguments.whole_number(value, name, least, 2**63)
    limits.check_axis(length, name)
    return length


def rw1(n: int) -> Structure:
    """Make a first-order random walk of `n` steps, which penalises differences of neighbours."""
    return Structure((Factor("rw1", _length(n, "n", 2), "line"),), f"rw1({n})")


def rw2(n: int) -> Structure:
    """Make a second-order random walk of `n` steps, which leaves a straight line unpenalised."""
    return Structure((Factor("rw2", _length(n, "n", 3), "line"),), f"rw2({n})")


def grid(rows: int, cols: int) -> Structure:
    """Make a lattice in which each cell has four neighbours, with one precision for both axes.

    For a precision along each axis, use ``[rw1(rows), rw1(cols)]``.
    """
    down = Factor("rw1", _length(rows, "rows", 1), "rows")
    across = Factor("rw1", _length(cols, "cols", 1), "columns")
    if down.length * across.length < 2:
        raise ValueError("a grid needs at least two cells")
    return Structure((down, across), f"grid({rows}, {cols})")


def _of_neighbours(neighbours: Neighbours) -> Factor:
    links = neighbours.matrix.tocoo()
    once = links.row < links.col
    if not once.any():
        raise ValueError("the graph has no links, so there is nothing to smooth over")
    return Factor(
        "graph",
        _length(len(neighbours), "the number of areas", 2),
        "areas",
        links.data[once],
        np.column_stack([links.row[once], links.col[once]]).astype(np.int32),
        ids=list(neighbours.ids) if neighbours._is_labelled else None,
        is_reordered=neighbours._is_reordered,
    )


def graph(W: Any, *, symmetrize: bool = False) -> Structure:
    """Make an intrinsic CAR on areas, which penalises the difference across each link.

    Each connected component has a free level of its own.

    Parameters
    ----------
    W
        What `read_neighbours` gives, or a path for it; a dense or sparse matrix of weights, which
        may be a frame or a DataArray; a libpysal or NetworkX graph; or a dict of neighbours.
    symmetrize
        Make one-way links two-way, and give a pair of unequal weights their mean. Otherwise both
        are refused.
    """
    factor = _of_neighbours(graphs.as_neighbours(W, symmetrize))
    return Structure((factor,), f"graph({counted(factor.length, 'area')})")


def matrix(Q: Any) -> Structure:
    """Make a structure of any symmetric positive semi-definite matrix, dense or sparse.

    The field is flat along the eigenvectors whose eigenvalues are 0 to within rounding. The index
    of a DataFrame gives ids, as a graph has.
    """
    for side in arrays.leading_lengths(Q):  # before a sparse one is made dense
        _length(side, "a side of Q", 0)
    entries, rounding, ids = matrices.read(Q)
    if matrices.is_laplacian(entries, rounding):
        factor = _of_neighbours(Neighbours(np.maximum(-entries, 0), ids))
    else:
        matrices.check_definite(entries, rounding)
        factor = Factor("matrix", len(entries), "areas", entries, rounding=rounding, ids=ids)
    return Structure((factor,), f"matrix({factor.length:,} by {factor.length:,})")


def leroux(structure: Structure) -> Structure:
    """Mix a structure with independent effects: the precision is ``tau_1 Q + tau_2 I``.

    That is two precisions, and ``rho = tau_1 / (tau_1 + tau_2)``. The field then has one free level
    over all the cells, and no other.
    """
    if not isinstance(structure, Structure):
        raise TypeError(
            f"leroux takes a structure, such as gs.car.graph(W), not {type(structure).__name__}"
        )
    if structure._is_leroux:
        raise ValueError(f"{structure} already has independent effects")
    return replace(structure, _text=f"leroux({structure})", _is_leroux=True)


def read(structures: object) -> tuple[Structure, ...]:
    """Check a model's structures, which may be one or a list."""
    listed = tuple(structures) if isinstance(structures, list | tuple) else (structures,)
    for each in listed:
        if not isinstance(each, Structure):
            raise TypeError(
                "structures must come from gs.car's grid, rw1, rw2, graph, matrix or leroux, but "
                f"one is of type {type(each).__name__}; for neighbours, pass gs.car.graph(W)"
            )
    if not listed:
        raise ValueError("structures is empty")
    if (count := sum(each._precisions for each in listed)) > _core.CAR_MAX_RATIOS:
        raise ValueError(
            f"the structures {', '.join(map(str, listed))} have {count} precisions, and the limit "
            f"is {_core.CAR_MAX_RATIOS} besides the noise's, where leroux counts as two and a "
            "grid as one"
        )
    limits.check_cells(math.prod(length for each in listed for length in each.shape))
    return listed
