"""The fill-reducing ordering that the sparse Cholesky factorisation asks for."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def minimum_degree(starts: NDArray[np.int64], neighbours: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Return a graph's vertices in the order in which multiple minimum degree eliminates them.

    Vertex j has the neighbours ``neighbours[starts[j]:starts[j + 1]]``. The graph has no loops, and
    has both directions of each edge.
    """
    # These are slow to import, and most models need no ordering.
    from scipy.sparse import csc_array, identity, tril
    from scipy.sparse.linalg import spilu

    # SciPy gives SuperLU's ordering only with a factorisation. An incomplete one is cheap if it
    # drops every entry off the diagonal, and cheaper still for one triangle.
    size = len(starts) - 1
    if len(neighbours) + size > np.iinfo(np.intc).max:
        raise MemoryError(f"SciPy cannot order a sparse matrix with {len(neighbours):,} entries")
    edges = (np.full(len(neighbours), 1e-9), neighbours.astype(np.intc), starts.astype(np.intc))
    lower = tril(csc_array(edges, shape=(size, size)), format="csc")
    factors = spilu(
        lower + identity(size, format="csc"),
        drop_tol=1e9,
        fill_factor=1,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options={"SymmetricMode": True},
    )
    return np.argsort(factors.perm_c)
