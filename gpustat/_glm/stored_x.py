"""Reading a model's X back from its core, with no dummies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gpustat._input import arrays, codes
from gpustat._input.terms import FactorTerm, SparseTerm, Term

if TYPE_CHECKING:
    from gpustat._core import GLMCore


class StoredX:
    """Reads rows of a model's X back from its core."""

    def __init__(self, core: GLMCore, names: tuple[str, ...]) -> None:
        self._core, self.names = core, names
        self.terms = [
            (FactorTerm if "codes" in fields else SparseTerm)(**fields) for fields in core.terms()
        ]

    @property
    def dense_count(self) -> int:
        """The number of dense columns, which `read` copies."""
        return len(self.names) - sum(len(term.columns) for term in self.terms)

    def read(self, start: int, stop: int) -> arrays.Table:
        """Return X[start:stop], with its values rounded as they are stored."""
        dense = self._core.columns(start, stop, True)
        terms = tuple(term.take(slice(start, stop)) for term in self.terms)
        return arrays.Table(tuple(dense.T), len(dense), self.names, False, dense.dtype, None, terms)


def with_small_codes(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Give each factor the narrowest codes. Neighbours with equal codes share one array."""
    shrunk: list[Term] = []
    for term in terms:
        if isinstance(term, FactorTerm):
            narrow = term.codes.astype(codes.code_dtype(term.level_count))
            previous = getattr(shrunk[-1], "codes", narrow) if shrunk else narrow
            term = replace(term, codes=previous if np.array_equal(previous, narrow) else narrow)
        shrunk.append(term)
    return tuple(shrunk)
