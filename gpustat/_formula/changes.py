"""How X changes when a variable is set to other values, or moves a little.

Only the terms that read the variable are made again. In such a term, a column is the product of a
part that the variable determines and of its *partners*. So thousands of values need only the
partners' columns, Z, and a small matrix.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from gpustat._base.caching import cached_property
from gpustat._formula import coding, derivatives
from gpustat._formula.coding import Block, Coder, Product
from gpustat._formula.design import Design
from gpustat._formula.syntax import Factor, Term, is_offset
from gpustat._formula.values import Values
from gpustat._input import arrays
from gpustat._input.terms import FactorTerm

OFFSET = -1  # stands for the offset among the columns of X

IntArray = NDArray[np.int64]


class Entries(NamedTuple):
    """In case `cases[k]`, column `columns[k]` of X has `values[k]` times column `z[k]` of Z."""

    z: IntArray  # 0 is the constant
    cases: IntArray
    columns: IntArray
    values: NDArray[np.float64]

    @classmethod
    def of(cls, z: Any, cases: Any, columns: Any, values: Any) -> "Entries":
        """Broadcast the arguments against each other."""
        *places, values = (each.ravel() for each in np.broadcast_arrays(z, cases, columns, values))
        z, cases, columns = (each.astype(np.int64) for each in places)
        return cls(z, cases, columns, values.astype(np.float64))

    def where(self, is_kept: NDArray[np.bool_]) -> "Entries":
        """Give the marked entries."""
        return Entries.of(*(each[is_kept] for each in self))

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> "Entries":
        """Give all the entries of some parts."""
        return cls(*map(np.concatenate, zip(cls.of([], [], [], []), *parts, strict=True)))


@dataclass(frozen=True)
class Change:
    """Some columns of X, or their derivatives, in each of several cases."""

    z: arrays.Table
    entries: Entries
    columns: IntArray  # all those of the terms that read the variable


def _as_sparse(block: Block, count: int) -> sparse.coo_array:
    dense, terms = block.build(0)
    if dense:
        columns = [np.asarray(column, np.float64) for column in dense.values()]
        return sparse.coo_array(np.column_stack(columns))
    matrix = sparse.hstack([term.matrix() for term in terms], "coo")
    places = np.concatenate([term.columns for term in terms])[matrix.col]
    return sparse.coo_array((matrix.data, (matrix.row, places)), (count, block.width))


class _Builder:
    """Gathers the columns of Z, with their entries."""

    def __init__(self) -> None:
        self._dense: dict[int, Any] = {}
        self._terms: list[FactorTerm] = []
        self._entries: list[Entries] = []
        self._width = 0

    def add(self, partners: Block | None, own: sparse.coo_array, positions: IntArray) -> None:
        """Add a product. `own` has a row for each case, and a column for each of `positions`."""
        z = np.zeros(1, np.int64)
        if partners:
            dense, terms = partners.build(self._width)
            z = 1 + self._width + np.arange(partners.width)
            self._dense, self._terms = self._dense | dense, self._terms + terms
            self._width += partners.width
        cases, values = own.row[:, None], own.data[:, None]
        self._entries.append(Entries.of(z, cases, positions[own.col], values))

    def finish(self, row_count: int, columns: Sequence[IntArray]) -> Change:
        names, dtype = [""] * self._width, np.dtype(np.float64)
        z = arrays.Table.from_columns(names, self._dense, row_count, dtype, self._terms)
        places = np.concatenate([np.empty(0, np.int64), *(each.ravel() for each in columns)])
        return Change(z, Entries.joined(self._entries), places[places != OFFSET])


class DesignRows:
    """A design on some rows, whose variables are evaluated when they are first needed.

    `names` are the columns of X. `read_frame` gives the named columns of the table, of which only
    `Design.coded_columns` are asked for. No value may be missing. Without `has_offset`, the
    formula's offset is left as it is.
    """

    def __init__(
        self,
        design: Design,
        names: Sequence[str],
        read_frame: Callable[[Sequence[str]], "pd.DataFrame"],
        row_count: int,
        has_offset: bool = True,
    ) -> None:
        self.design, self._read_frame, self._row_count = design, read_frame, row_count
        self._names, self._has_offset = names, has_offset
        self._values: dict[Factor, Values] = {}

    def _frame(self, factor: Factor) -> "pd.DataFrame":
        (variable := self.design.variables[factor]).refuse_new_rows()
        return self._read_frame(variable.columns)

    def values(self, factor: Factor) -> Values:
        """Give a variable's values on the rows."""
        if factor not in self._values:
            self._values[factor] = self.design.variables[factor].evaluate(self._frame(factor))
        return self._values[factor]

    def first_values(self, factor: Factor) -> Values:
        """Give a variable's values on the first row, which show their type."""
        return self.design.variables[factor].evaluate(self._frame(factor).iloc[:1])

    def _coder(self, factor: Factor, values: Values) -> Coder:
        return coding.make_coder(self.design.variables[factor], values)

    @cached_property
    def _products(self) -> list[tuple[Term, Product]]:
        spans_intercept = {
            factor: variable.levels is not None
            if variable.is_plain or variable.obstacle
            else self._coder(factor, self.first_values(factor)).spans_intercept
            for factor, variable in self.design.variables.items()
        }
        terms = [term for term in self.design.terms if not is_offset(term)]
        pairs = zip(terms, coding.products_by_term(terms, spans_intercept), strict=True)
        offsets = [term for term in self.design.terms if is_offset(term) and self._has_offset]
        products = [(term, product) for term, each in pairs for product in each]
        return products + [(term, ((term[0], False),)) for term in offsets]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._names)}

    def _blocks(
        self, changed: Collection[Factor], given: Mapping[Factor, Values]
    ) -> Iterator[tuple[Term, Product, dict[Factor, Coder], Block, int]]:
        """Yield each product that has a `changed` factor, with its block and first column."""
        for term, product in self._products if changed else ():
            if any(factor in changed for factor, _ in product):
                coders = {f: self._coder(f, given.get(f) or self.values(f)) for f, _ in product}
                if (block := Block(term, product, coders)).width:
                    first = OFFSET if is_offset(term) else self._positions[next(block.names())]
                    yield term, product, coders, block, first

    def set(
        self, by_case: Mapping[Factor, Values], by_row: Mapping[Factor, Values], count: int
    ) -> Change:
        """Give `count` cases, in which some variables have other values.

        Those `by_case` have one for each case, and those `by_row` one for each row.
        """
        builder, columns, given = _Builder(), [], {**by_case, **by_row}
        ones = sparse.coo_array(np.ones((count, 1)))
        for term, product, coders, block, first in self._blocks(given, given):
            axes = [axis for axis, (factor, _) in enumerate(product) if factor in by_case]
            own = tuple(product[axis] for axis in axes)
            rest = tuple(pair for pair in product if pair not in own)
            columns.append(positions := block.positions(first, axes))
            builder.add(
                Block(() if own else term, rest, coders) if rest else None,
                _as_sparse(Block(term, own, coders), count) if own else ones,
                positions,
            )
            if first == OFFSET:  # the rows' own offset stays in the linear predictor
                observed = {term[0]: self._coder(term[0], self.values(term[0]))}
                builder.add(Block(term, product, observed), -ones, positions)
        return builder.finish(self._row_count, columns)

    def derivatives_by(self, name: str) -> dict[Factor, Values]:
        """Differentiate the variables that read a column of the table, and that have a slope."""
        slopes = {
            factor: derivatives.differentiate(v, self.values(factor), self._frame(factor), name)
            for factor, v in self.design.variables.items()
            if name in v.columns and (self._has_offset or not is_offset((factor,)))
        }
        return {factor: values for factor, values in slopes.items() if values}

    def unit_derivative(self, factor: Factor) -> dict[Factor, Values]:
        """Give the derivative of a variable of one column by itself."""
        ones = pd.Series(np.ones(self._row_count))
        return {factor: replace(self.values(factor), columns=[ones])}

    def slope(self, slopes: Mapping[Factor, Values]) -> Change:
        """Give the derivative of X by the product rule, as one case."""
        builder, columns, one = _Builder(), [], sparse.coo_array(np.ones((1, 1)))
        for term, product, coders, block, first in self._blocks(slopes, {}):
            columns.append(positions := block.positions(first, []))
            for factor in (factor for factor, _ in product if factor in slopes):
                moved = coders | {factor: self._coder(factor, slopes[factor])}
                builder.add(Block(term, product, moved), one, positions)
        return builder.finish(self._row_count, columns)
