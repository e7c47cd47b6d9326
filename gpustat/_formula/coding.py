"""Making the columns of X from the values of a formula's variables."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import formulaic
import numpy as np
from numpy.typing import NDArray

from gpustat._formula import trust
from gpustat._formula.syntax import INTERCEPT, Factor, Term, is_offset, term_name
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._input import arrays, labels, limits

_contrasts = formulaic.transforms.contrasts
_MAX_MARGINS = 1 << 18  # over all terms; `_products` expands k categorical factors into 2**k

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

    @property
    def x(self) -> list[tuple[str, Column]]:
        """The columns of X, each with its name."""
        return list(zip(self.table.names, self.table.to_dense().T, strict=True))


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

    def columns(self, is_reduced: bool) -> list[Column]:
        masked = self._values.masked_columns()[is_reduced:]
        return [column.to_numpy(np.float64, na_value=np.nan) for column in masked]


def _as_contrasts(specification: Any) -> Any:
    """Make formulaic's Contrasts from the second argument of ``C``: a class, object or matrix."""
    if specification is None:
        return _contrasts.TreatmentContrasts()
    contrasts = specification() if inspect.isclass(specification) else specification
    is_matrix = not isinstance(contrasts, _contrasts.Contrasts)
    return _contrasts.CustomContrasts(contrasts) if is_matrix else contrasts


class _CategoricalCoder:
    """Makes the columns of a categorical variable."""

    def __init__(
        self, variable: Variable, values: Values, row_numbers: labels.RowNumbers | None
    ) -> None:
        assert variable.levels is not None
        self._text, self._is_missing = variable.text, values.is_missing
        self._levels = values.declared_levels or variable.levels
        self.spans_intercept = values.spans_intercept or not values.is_categorical
        masked = values.masked_columns()[0]
        self._codes = labels.level_codes(masked, self._levels, self._text, row_numbers)
        self._contrasts = _as_contrasts(values.contrasts)
        self._is_custom = isinstance(self._contrasts, _contrasts.CustomContrasts)
        self._is_dummies = isinstance(self._contrasts, _contrasts.TreatmentContrasts)
        if self._is_custom and (count := len(self._contrasts.contrasts)) != len(self._levels):
            raise ValueError(
                f"the contrasts of {self._text} have {count} rows, for {len(self._levels)} levels"
            )
        is_large = len(self._levels) > trust.MAX_CONTRAST_LEVELS
        if is_large and not (variable.is_trusted or self._is_dummies):
            raise trust.UntrustedError(f"{self._text} has contrasts of {len(self._levels)} levels")

    def _fields(self, is_reduced: bool) -> list[Any]:
        return list(self._contrasts.get_coding_column_names(self._levels, is_reduced))

    def width(self, is_reduced: bool) -> int:
        return len(self._fields(is_reduced)) if self._is_custom else len(self._levels) - is_reduced

    def names(self, is_reduced: bool) -> list[str]:
        name_format = self._contrasts.get_factor_format(self._levels, is_reduced)
        return [
            name_format.format(name=self._text, field=field) for field in self._fields(is_reduced)
        ]

    def columns(self, is_reduced: bool) -> list[Column]:
        if not self.width(is_reduced):
            return []
        if self._is_dummies or not (is_reduced or self._is_custom):
            code_of = {level: code for code, level in enumerate(self._levels)}
            columns = [(self._codes == code_of[level]) * 1.0 for level in self._fields(is_reduced)]
        else:
            matrix = self._contrasts.get_coding_matrix(self._levels, is_reduced)
            columns = [contrast[self._codes] for contrast in np.asarray(matrix, np.float64).T]
        for column in columns if self._is_missing.any() else ():
            column[self._is_missing] = np.nan
        return columns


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


def _products(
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


def _product_columns(
    product: Product,
    coders: Mapping[Factor, _NumericCoder | _CategoricalCoder],
    columns_of: Callable[[Factor, bool], list[Column]],
) -> Iterator[tuple[str, tuple[Column, ...]]]:
    """Give the name of each column of a product, with the columns that multiply to make it."""
    if all(coders[factor].width(is_reduced) for factor, is_reduced in product):
        names = _crossed([coders[factor].names(is_reduced) for factor, is_reduced in product])
        multiplicands = _crossed([columns_of(*coded_factor) for coded_factor in product])
        yield from zip(map(":".join, names), multiplicands, strict=True)


def make_columns(
    terms: Sequence[Term],
    variables: Mapping[Factor, Variable],
    values: Mapping[Factor, Values],
    row_count: int,
    row_numbers: labels.RowNumbers | None = None,
    expected: Sequence[str] | None = None,
) -> Columns:
    """Make the columns of all the terms. For new rows, `expected` has the model's column names.

    The columns are counted before any is made, since a factor with a level for each row would
    fill the memory first. Each name is checked before its column is made, for the same reason.
    """
    coders: dict[Factor, _NumericCoder | _CategoricalCoder] = {
        factor: _NumericCoder(variable, values[factor])
        if variable.levels is None
        else _CategoricalCoder(variable, values[factor], row_numbers)
        for factor, variable in variables.items()
    }
    offsets = [term[0] for term in terms if is_offset(term)]
    for factor in offsets:
        if not isinstance(coders[factor], _NumericCoder) or coders[factor].width(False) != 1:
            raise TypeError(f"{factor[0]} must be one column of numbers")
    terms = [term for term in terms if not is_offset(term)]
    spans_intercept = {factor: coder.spans_intercept for factor, coder in coders.items()}
    planned = list(zip(terms, _products(terms, spans_intercept), strict=True))
    count = sum(
        math.prod(coders[factor].width(is_reduced) for factor, is_reduced in product)
        for _, products in planned
        for product in filter(None, products)  # the empty product is the intercept
    )
    limits.check_columns(count)
    if expected is not None and count != len(expected):
        raise ValueError(f"the new rows give {count} columns, but the model has {len(expected)}")

    columns_of = functools.cache(lambda factor, is_reduced: coders[factor].columns(is_reduced))
    x: list[tuple[str, Column]] = []
    groups = {}
    for term, products in planned:
        first = len(x)
        scale = math.prod(float(text) for text, method in term if method == "literal")
        for product in filter(None, products):
            for name, multiplicands in _product_columns(product, coders, columns_of):
                if expected is not None and name != expected[len(x)]:
                    raise ValueError(
                        f"the new rows give the column {name!r}, where the model has "
                        f"{expected[len(x)]!r}; check the types of their columns"
                    )
                with np.errstate(all="ignore"):
                    column = functools.reduce(np.multiply, multiplicands)
                x.append((name, column if scale == 1 else scale * column))
        if term != INTERCEPT:
            groups[term_name(term)] = [name for name, _ in x[first:]]
    offset_columns = [coders[factor].columns(False)[0] for factor in offsets]
    offset = functools.reduce(np.add, offset_columns) if offsets else None
    return Columns(arrays.named_table(x, row_count), offset, groups)
