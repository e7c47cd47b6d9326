"""Making the columns of X from the values of a formula's variables.

No dummies are made. A product that has a categorical factor becomes one `FactorTerm` for each
column of its numeric part, unless its categorical part is a single column.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpustat._base.caching import cached_property
from gpustat._formula import cells, trust
from gpustat._formula.cells import Cells
from gpustat._formula.contrasts import Contrasts
from gpustat._formula.syntax import INTERCEPT, Factor, Term, is_offset, term_name
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._input import arrays, labels, limits, sparse
from gpustat._input.terms import FactorTerm

_MAX_MARGINS = 1 << 18  # over all terms; `products_by_term` expands k categorical factors into 2**k

# A product of factors, each paired with whether its coding is reduced. A full coding has a column
# for every level. A reduced coding has one fewer, so that it does not span the intercept.
Product = tuple[tuple[Factor, bool], ...]
Column = NDArray[np.float64]
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Columns:
    """What a formula gives: the offset, and the columns of X other than the intercept."""

    table: arrays.Table
    offset: Column | None
    groups: dict[str, list[str]]  # the names of each term's columns


class _NumericCoder:
    """Makes the columns of a numeric variable."""

    def __init__(self, variable: Variable, values: Values) -> None:
        self._text, self._values = variable.text, values
        self.spans_intercept = values.spans_intercept
        for column in values.columns:
            if column.dtype.kind not in "fiub" and not values.is_missing.all():
                dtype = "text" if column.dtype.kind in "OU" else column.dtype
                raise TypeError(
                    f"the term {self._text} holds {dtype}; make it numeric, or write "
                    f"C({self._text}) for levels"
                )

    def width(self, is_reduced: bool) -> int:
        return len(self._values.columns) - is_reduced

    def names(self, is_reduced: bool) -> list[str]:
        fields = self._values.fields
        return (
            [self._text]
            if fields is None
            else [f"{self._text}[{field}]" for field in fields[is_reduced:]]
        )

    @cached_property
    def _columns(self) -> list[Any]:
        return [
            column
            if sparse.is_sparse_column(column)
            else column.to_numpy()
            if isinstance(column.dtype, np.dtype) and np.can_cast(column.dtype, np.float64)
            else column.to_numpy(np.float64, na_value=np.nan)
            for column in self._values.masked_columns()
        ]

    def columns(self, is_reduced: bool) -> list[Any]:
        """Give arrays of any real type, or pandas' sparse columns. They are not copies."""
        return self._columns[is_reduced:]


class _CategoricalCoder:
    """Makes the codes and the contrasts of a categorical variable."""

    def __init__(
        self, variable: Variable, values: Values, row_numbers: labels.RowNumbers | None
    ) -> None:
        assert variable.levels is not None
        self._text, levels = variable.text, values.declared_levels or variable.levels
        self.spans_intercept = values.spans_intercept or not values.is_categorical
        self._codes = labels.level_codes(values.encoded(), levels, self._text, row_numbers)
        self._contrasts = contrasts = Contrasts(values.contrasts, levels, self._text)
        self.width, self.names = contrasts.width, contrasts.names
        is_large = len(levels) > trust.MAX_CONTRAST_LEVELS
        if is_large and not (variable.is_trusted or contrasts.is_sparse):
            raise trust.UntrustedError(f"{self._text} has contrasts of {len(levels)} levels")

    def cells(self, is_reduced: bool) -> Cells:
        size = cells.BYTES_PER_ENTRY * self._contrasts.max_entries(is_reduced)
        limits.check_contrasts(size, self._text)
        return Cells(self._codes, self._contrasts.matrix(is_reduced))


Coder = _NumericCoder | _CategoricalCoder


def make_coder(
    variable: Variable, values: Values, row_numbers: labels.RowNumbers | None = None
) -> Coder:
    """Give the object that makes a variable's columns from its values."""
    if variable.levels is None:
        return _NumericCoder(variable, values)
    return _CategoricalCoder(variable, values, row_numbers)


def _merged(margins: Sequence[Product]) -> list[Product]:
    """Merge margins by the rule that P + P:(reduced f) spans the same columns as P:(full f)."""
    # The products so far, each with its position in the output, by their sets of factors.
    merged: dict[frozenset[tuple[Factor, bool]], tuple[int, Product]] = {}
    for position, product in enumerate(sorted(margins, key=len)):
        while True:
            factor_set = frozenset(product)
            candidates = [
                (merged[rest][0], coded_factor)
                for coded_factor in product
                if coded_factor[1] and (rest := factor_set - {coded_factor}) in merged
            ]
            if not candidates:
                break
            widened = min(candidates)[1]
            del merged[factor_set - {widened}]
            product = tuple(
                (coded_factor[0], False) if coded_factor == widened else coded_factor
                for coded_factor in product
            )
        merged[frozenset(product)] = position, product
    return [product for _, product in merged.values()]


def products_by_term(
    terms: Sequence[Term], spans_intercept: Mapping[Factor, bool]
) -> Iterator[list[Product]]:
    """Give each term the margins that no earlier term has, so that X has full rank.

    A full coding spans the intercept plus the reduced coding. So a term expands into a product,
    or *margin*, for each subset of its categorical factors: g:h is 1 + g + h + g:h, all reduced.
    This is patsy's method.
    """
    seen: set[frozenset[tuple[Factor, bool]]] = set()
    budget = _MAX_MARGINS
    for term in terms:
        factors = [factor for factor in term if factor[1] != "literal"]
        if (budget := budget - 2 ** sum(spans_intercept[factor] for factor in factors)) < 0:
            raise ValueError(
                f"the formula has too many interactions of factors, at {term_name(term)}"
            )
        choices = [
            [(factor, True), None] if spans_intercept[factor] else [(factor, False)]
            for factor in factors
        ]
        margins = [tuple(filter(None, margin)) for margin in itertools.product(*choices)]
        margins = [margin for margin in margins if frozenset(margin) not in seen]
        seen.update(map(frozenset, margins))
        yield _merged(margins)


def _crossed(lists: Sequence[Sequence[_Item]]) -> Iterator[tuple[_Item, ...]]:
    """Give the Cartesian product, with the first list varying fastest, as in R."""
    return (items[::-1] for items in itertools.product(*reversed(lists)))


def _multiplied(columns: Sequence[Any], scale: float = 1) -> Any:
    """Multiply columns in double precision. A lone one is given as it is."""
    if len(columns) == 1 and scale == 1:
        return columns[0]
    with np.errstate(all="ignore"):
        product = functools.reduce(np.multiply, (np.asarray(c, np.float64) for c in columns))
        return product if scale == 1 else scale * product


class Block:
    """The columns of X that one product makes. Its first factor varies fastest, as in R."""

    def __init__(self, term: Term, product: Product, coders: Mapping[Factor, Coder]) -> None:
        self.term = term_name(term)
        self._scale = math.prod(float(text) for text, method in term if method == "literal")
        self._parts = [(coders[factor], is_reduced) for factor, is_reduced in product]
        self._widths = [coder.width(is_reduced) for coder, is_reduced in self._parts]
        self._numeric_axes = [
            axis for axis, (coder, _) in enumerate(self._parts) if isinstance(coder, _NumericCoder)
        ]
        self.width = math.prod(self._widths)
        self._numeric_width = math.prod(self._widths[axis] for axis in self._numeric_axes)
        self.is_dense = self.width == self._numeric_width
        self.crosses_factors = len(product) - len(self._numeric_axes) > 1

    @property
    def new_arrays(self) -> int:
        """The number of arrays of a value for each row that `build` has to compute."""
        multiplicands = len(self._parts if self.is_dense else self._numeric_axes)
        return self._numeric_width * (multiplicands > 1)

    def names(self) -> Iterator[str]:
        """Name the columns."""
        names = [coder.names(is_reduced) for coder, is_reduced in self._parts]
        return iter(names[0]) if len(names) == 1 else map(":".join, _crossed(names))

    def positions(self, first: int, axes: Sequence[int]) -> NDArray[np.int64]:
        """Arrange the columns' positions by the product of some factors, and by that of the rest.

        `axes` are those factors' places in the product. The block starts at column `first`.
        """
        grid = np.arange(first, first + self.width, dtype=np.int64).reshape(self._widths, order="F")
        grid = np.moveaxis(grid, axes, range(len(axes)))
        count = math.prod(self._widths[axis] for axis in axes)
        return np.ascontiguousarray(grid.reshape((count, -1), order="F"))

    def build(self, first: int) -> tuple[dict[int, Any], list[FactorTerm]]:
        """Give the dense columns by position, and the terms. The block starts at column `first`."""
        numbers, factors = [], []
        for coder, is_reduced in self._parts:
            if isinstance(coder, _NumericCoder):
                numbers.append(coder.columns(is_reduced))
            else:
                factors.append(coder.cells(is_reduced))
        if self.is_dense:
            dummies = [factor.column() for factor in factors]
            columns = (_multiplied([*each, *dummies], self._scale) for each in _crossed(numbers))
            return dict(enumerate(columns, first)), []
        crossed = functools.reduce(lambda left, right: left.crossed(right, self.term), factors)
        positions = self.positions(first, self._numeric_axes)
        return {}, [
            crossed.term(columns, np.asarray(_multiplied(each)) if each else None, self._scale)
            for columns, each in zip(positions, _crossed(numbers), strict=True)
        ]


def _check_size(blocks: Sequence[Block], row_count: int) -> None:
    """Refuse more columns than the core takes, or than the memory holds."""
    limits.check_term_columns([(block.term, block.width) for block in blocks])
    dense = [(block.term, block.width) for block in blocks if block.is_dense]
    limits.check_term_columns([pair for pair in dense if pair[1] > 1], are_dense=True)
    limits.check_products([(block.term, block.new_arrays) for block in blocks], row_count)


def _checked_names(names: Iterator[str], expected: Sequence[str]) -> list[str]:
    """Compare the names one at a time, since those from an untrusted file may fill the memory."""
    for name, expected_name in zip(names, expected, strict=True):
        if name != expected_name:
            raise ValueError(
                f"the new rows give the column {name!r}, where the model has "
                f"{expected_name!r}; check the types of their columns"
            )
    return list(expected)


def _offset(terms: Sequence[Term], coders: Mapping[Factor, Coder]) -> Column | None:
    columns = []
    for factor in (term[0] for term in terms if is_offset(term)):
        if not isinstance(coder := coders[factor], _NumericCoder) or coder.width(False) != 1:
            raise TypeError(f"{factor[0]} must be one column of numbers")
        columns.append(np.asarray(coder.columns(False)[0], np.float64))
    return functools.reduce(np.add, columns) if columns else None


def make_columns(
    terms: Sequence[Term],
    variables: Mapping[Factor, Variable],
    values: Mapping[Factor, Values],
    row_count: int,
    row_numbers: labels.RowNumbers | None = None,
    expected: Sequence[str] | None = None,
) -> Columns:
    """Make the columns of all the terms. For new rows, `expected` has the model's column names."""
    coders = {
        factor: make_coder(variable, values[factor], row_numbers)
        for factor, variable in variables.items()
    }
    offset = _offset(terms, coders)
    terms = [term for term in terms if not is_offset(term)]
    spans_intercept = {factor: coder.spans_intercept for factor, coder in coders.items()}
    blocks = [
        block
        for term, products in zip(terms, products_by_term(terms, spans_intercept), strict=True)
        for product in filter(None, products)  # the empty product is the intercept
        if (block := Block(term, product, coders)).width
    ]
    _check_size(blocks, row_count)
    if expected is None:
        for block in blocks:
            limits.check_interaction(block.crosses_factors * block.width, row_count, block.term)
    elif (count := sum(block.width for block in blocks)) != len(expected):
        raise ValueError(f"the new rows give {count} columns, but the model has {len(expected)}")
    generated = itertools.chain.from_iterable(block.names() for block in blocks)
    names = list(generated) if expected is None else _checked_names(generated, expected)

    groups: dict[str, list[str]] = {term_name(term): [] for term in terms if term != INTERCEPT}
    columns: dict[int, Any] = {}
    factor_terms: list[FactorTerm] = []
    first = 0
    for block in blocks:
        block_columns, block_terms = block.build(first)
        columns |= block_columns
        factor_terms += block_terms
        groups[block.term] += names[first : first + block.width]
        first += block.width
    table = arrays.Table.from_columns(names, columns, row_count, np.dtype(np.float64), factor_terms)
    return Columns(table, offset, groups)
