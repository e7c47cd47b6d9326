"""Keeping rows out of the folds if an unpenalised level has no finite estimate without them.

If all of such a level's events are in one fold, its coefficient runs to minus infinity without that
fold. Their held-out deviance is then arbitrarily large at every penalty, and drowns that of the
other rows. So the level's rows in that fold are always fitted, and never scored.

A level is an unpenalised column of 0s and 1s, or the reference level of a term of such columns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING, Self

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm import products
from gpustat._glm.path.folds import Folds, needed_outcomes, stratum_count
from gpustat._glm.path.parts import NO_FOLD, Part, Rule
from gpustat._glm.predictor import Predictor
from gpustat._glm.stored_x import StoredX
from gpustat._glm.types import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_CHUNK_VALUES = 1 << 22
_ROUNDING = 0.01  # a stored 0 or 1 is this near, even in half precision


def _ones(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(rows)), (rows, columns)), shape)


def _read_ones(columns: IntArray, part: Part) -> tuple[csr_array, BoolArray]:
    """Give the 1s of some columns in the active rows, and mark the columns with other values."""
    from scipy import sparse

    x = StoredX(part.model._core, part.model._predictor.columns)
    step, chunks = _CHUNK_VALUES // (x.dense_count + len(x.terms) + 1) + 1, []
    has_others = np.zeros(len(columns), bool)
    for start in range(0, part.model.nobs, step):
        stop = min(start + step, part.model.nobs)
        table = x.read(start, stop)
        is_wanted = np.isin(table.dense_positions, columns)
        dense = [c for c, flag in zip(products.host_columns(table), is_wanted, strict=True) if flag]
        blocks = [sparse.csr_array(np.reshape(dense, (len(dense), stop - start)).T)]
        blocks += [term.matrix() for term in table.terms]
        held = np.concatenate([table.dense_positions[is_wanted], *(t.columns for t in x.terms)])
        order = np.argsort(held)[np.isin(np.sort(held), columns)]
        chunk = sparse.hstack(blocks, "csr")[part.is_active[start:stop]][:, order]
        is_one = np.abs(chunk.data - 1) < _ROUNDING
        has_others[chunk.indices[~is_one & (np.abs(chunk.data) >= _ROUNDING)]] = True
        chunk.data = is_one * 1.0
        chunk.eliminate_zeros()
        chunks.append(chunk)
    return sparse.vstack(chunks, "csr"), has_others


@dataclass(frozen=True)
class _Levels:
    """The unpenalised columns, and after them the references of the terms that they make up."""

    names: list[str]
    columns: IntArray
    by_term: csr_array  # marks, for each of `columns`, its term if that is wholly unpenalised

    @classmethod
    def find(cls, predictor: Predictor, weights: FloatArray) -> Self:
        columns = np.flatnonzero(weights == 0)
        positions = {predictor.columns[j]: k for k, j in enumerate(columns)}
        groups = predictor.design.groups if predictor.design else {n: [n] for n in positions}
        terms = {t: own for t, own in groups.items() if own and positions.keys() >= set(own)}
        pairs = [(positions[name], k) for k, own in enumerate(terms.values()) for name in own]
        rows, numbers = np.array(pairs, np.int64).reshape(-1, 2).T
        names = [*positions, *(f"the reference of {term}" for term in terms)]
        return cls(names, columns, _ones(rows, numbers, (len(columns), len(terms))))

    def members(self, part: Part) -> tuple[csr_array, csr_array, BoolArray]:
        """Mark the active rows that are 1 in each column, and in any column of each term.

        A reference has the other rows. Also mark the candidates that prove to be no levels.
        """
        ones, has_others = _read_ones(self.columns, part)
        is_invalid = np.append(has_others, has_others @ self.by_term > 0)
        return ones, (ones @ self.by_term).sign(), is_invalid


def _count(levels: _Levels, rule: Rule, count: int, part: Part) -> tuple[csr_array, BoolArray]:
    """Count each level's rows, in a column for each stratum and fold."""
    from scipy import sparse

    ones, in_terms, is_invalid = levels.members(part)
    cells, width = part.strata * count + rule(part), stratum_count(part.model._predictor.family)
    by_cell = _ones(np.arange(len(cells)), cells, (len(cells), width * count))
    references = sparse.csr_array(by_cell.sum(axis=0) - (in_terms.T @ by_cell).toarray())
    return sparse.vstack([ones.T @ by_cell, references], "csr"), is_invalid


def _without(levels: _Levels, is_needed: csr_array, rule: Rule, part: Part) -> IntArray:
    """Follow `rule`, but for the rows of the pairs of a level and a fold that are marked."""
    folds, (ones, in_terms, _) = rule(part), levels.members(part)
    own, references = is_needed[: len(levels.columns)], is_needed[len(levels.columns) :]
    marks = (ones @ own - in_terms @ references)[np.arange(len(folds)), folds]
    return np.where(marks + references.sum(axis=0)[folds] > 0, NO_FOLD, folds)


def keep_needed_rows(predictor: Predictor, weights: FloatArray | None, folds: Folds) -> Folds:
    """Take out of the folds, with a warning, the rows that an unpenalised level needs."""
    family, count = predictor.family, folds.count
    outcomes = list(needed_outcomes(family).values())
    if weights is None or weights.all() or not outcomes:
        return folds
    strata = list(range(stratum_count(family)))
    outcomes = [strata[1:], strata[:-1]] if family.has_cutpoints else outcomes
    levels = _Levels.find(predictor, weights)
    counts, is_invalid = zip(
        *folds.parts.each(partial(_count, levels, folds.rule, count)), strict=True
    )
    total = reduce(add, counts)

    def in_folds(chosen: list[int]) -> csr_array:
        sizes: csr_array = reduce(add, (total[:, k * count : (k + 1) * count] for k in chosen))
        return sizes.sign()

    is_at_risk = ~np.any(is_invalid, axis=0) & (in_folds(strata).sum(axis=1) > 1)
    is_needed = reduce(
        add,
        (
            found.multiply((is_at_risk & (found.sum(axis=1) == 1))[:, None]).tocsr()
            for found in map(in_folds, outcomes)
        ),
    )
    if not (names := [levels.names[k] for k in np.flatnonzero(is_needed.sum(axis=1))]):
        return folds
    text = (
        f"the unpenalised {quote(names)} would have no finite estimate without one of the folds, "
        "so that fold's rows of the level are always fitted, and never scored. To score them, "
        "merge rare levels, or give those a small penalty weight"
    )
    warn(text, DataWarning)
    return replace(folds, rule=partial(_without, levels, is_needed, folds.rule))
