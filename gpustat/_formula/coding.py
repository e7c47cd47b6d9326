"""Making the columns of X from the values of a formula's variables."""

import functools
import inspect
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
from numpy.typing import NDArray

from gpustat._formula import trust
from gpustat._formula.syntax import INTERCEPT, Factor, Term, is_offset, term_name
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._input import labels, limits

_contrasts = formulaic.transforms.contrasts
_MAX_MARGINS = 1 << 18  # over all terms; a term has 2 to the power of its categorical factors

# A product of factors, each with whether it leaves out what the intercept spans.
Product = tuple[tuple[Factor, bool], ...]
Column = NDArray[np.float64]


@dataclass(frozen=True)
class Columns:
    """What a formula makes of some rows."""

    x: list[tuple[str, Column]]
    offset: Column | None
    groups: dict[str, list[str]]  # each term's columns


class _Numbers:
    """The columns of a numeric variable."""

    def __init__(self, variable: Variable, values: Values) -> None:
        self._text, self._values = variable.text, values
        self.spans_intercept = values.spans_intercept
        for column in values.columns:
            if column.dtype.kind not in "fiub" and not values.gaps.all():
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
            [self._text] if fields is None else [f"{self._text}[{f}]" for f in fields[is_reduced:]]
        )

    def columns(self, is_reduced: bool) -> list[Column]:
        shown = self._values.with_gaps_shown()[is_reduced:]
        return [column.to_numpy(np.float64, na_value=np.nan) for column in shown]


class _Levels:
    """The columns of a categorical variable."""

    def __init__(self, variable: Variable, values: Values, rows: Any) -> None:
        assert variable.levels is not None
        self._text, self._gaps = variable.text, values.gaps
        self._levels = values.declared or variable.levels
        self.spans_intercept = values.spans_intercept or not values.is_categorical
        shown = values.with_gaps_shown()[0]
        self._codes = labels.level_codes(shown, self._levels, self._text, rows)
        given = _contrasts.TreatmentContrasts if values.contrasts is None else values.contrasts
        given = given() if inspect.isclass(given) else given
        is_known = isinstance(given, _contrasts.Contrasts)
        custom: Any = given if is_known else _contrasts.CustomContrasts(given)
        self._contrasts = custom
        self._is_custom = isinstance(self._contrasts, _contrasts.CustomContrasts)
        self._is_dummies = isinstance(self._contrasts, _contrasts.TreatmentContrasts)
        if self._is_custom and (count := len(custom.contrasts)) != len(self._levels):
            raise ValueError(
                f"the contrasts of {self._text} have {count} rows, for {len(self._levels)} levels"
            )
        is_large = len(self._levels) > trust.MAX_CODED_LEVELS
        if is_large and not (variable.is_trusted or self._is_dummies):
            raise trust.UntrustedError(f"{self._text} has contrasts of {len(self._levels)} levels")

    def _fields(self, is_reduced: bool) -> list[Any]:
        return list(self._contrasts.get_coding_column_names(self._levels, is_reduced))

    def width(self, is_reduced: bool) -> int:
        return len(self._fields(is_reduced)) if self._is_custom else len(self._levels) - is_reduced

    def names(self, is_reduced: bool) -> list[str]:
        form = self._contrasts.get_factor_format(self._levels, is_reduced)
        return [form.format(name=self._text, field=field) for field in self._fields(is_reduced)]

    def columns(self, is_reduced: bool) -> list[Column]:
        if not self.width(is_reduced):
            return []
        if self._is_dummies or not (is_reduced or self._is_custom):
            places = {level: at for at, level in enumerate(self._levels)}
            columns = [(self._codes == places[own]) * 1.0 for own in self._fields(is_reduced)]
        else:
            matrix = self._contrasts.get_coding_matrix(self._levels, is_reduced)
            columns = [own[self._codes] for own in np.asarray(matrix, np.float64).T]
        for column in columns if self._gaps.any() else ():
            column[self._gaps] = np.nan
        return columns


def _merged(margins: Sequence[Product]) -> list[Product]:
    """Join margins: a product, and the same times a reduced factor, make it times the full one."""
    kept: dict[frozenset[tuple[Factor, bool]], tuple[int, Product]] = {}
    for number, product in enumerate(sorted(margins, key=len)):
        while True:
            whole = frozenset(product)
            joins = [
                (kept[rest][0], each)
                for each in product
                if each[1] and (rest := whole - {each}) in kept
            ]
            if not joins:
                break
            joined = min(joins)[1]
            del kept[whole - {joined}]
            product = tuple((each[0], False) if each == joined else each for each in product)
        kept[frozenset(product)] = number, product
    return [product for _, product in kept.values()]


def _products(terms: Sequence[Term], spans: Mapping[Factor, bool]) -> Iterator[list[Product]]:
    """Give each term the margins that no earlier term has, so that X has full rank.

    A factor that spans the intercept is the intercept plus its reduced coding, so a term expands
    into a margin for each subset of such factors. This is patsy's method.
    """
    seen: set[frozenset[tuple[Factor, bool]]] = set()
    budget = _MAX_MARGINS
    for term in terms:
        factors = [factor for factor in term if factor[1] != "literal"]
        if (budget := budget - 2 ** sum(spans[factor] for factor in factors)) < 0:
            raise ValueError(
                f"the formula has too many interactions of factors, at {term_name(term)}"
            )
        choices = [[(f, True), None] if spans[f] else [(f, False)] for f in factors]
        margins = [tuple(filter(None, each)) for each in itertools.product(*choices)]
        margins = [each for each in margins if frozenset(each) not in seen]
        seen.update(map(frozenset, margins))
        yield _merged(margins)


def _crossed(lists: Sequence[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    """Take one of each, with the first varying fastest, as R does."""
    return (each[::-1] for each in itertools.product(*reversed(lists)))


def make_columns(
    terms: Sequence[Term],
    variables: Mapping[Factor, Variable],
    values: Mapping[Factor, Values],
    rows: Any = None,
    expected: Sequence[str] | None = None,
) -> Columns:
    """Code the terms. `rows` numbers the values in messages, and `expected` names the columns.

    The columns are counted before any is made, since a factor with a level for each row would
    fill the memory first. Each name is checked as it is made, for the same reason.
    """
    coders: dict[Factor, _Numbers | _Levels] = {
        factor: _Numbers(variable, values[factor])
        if variable.levels is None
        else _Levels(variable, values[factor], rows)
        for factor, variable in variables.items()
    }
    offsets = [term[0] for term in terms if is_offset(term)]
    for factor in offsets:
        if not isinstance(coders[factor], _Numbers) or coders[factor].width(False) != 1:
            raise TypeError(f"{factor[0]} must be one column of numbers")
    terms = [term for term in terms if not is_offset(term)]
    spans = {factor: coder.spans_intercept for factor, coder in coders.items()}
    planned = list(zip(terms, _products(terms, spans), strict=True))
    count = sum(
        math.prod(coders[factor].width(is_reduced) for factor, is_reduced in product)
        for _, products in planned
        for product in filter(None, products)
    )
    limits.check_columns(count)
    if expected is not None and count != len(expected):
        raise ValueError(f"the new rows give {count} columns, but the model has {len(expected)}")

    columns_of = functools.cache(lambda factor, is_reduced: coders[factor].columns(is_reduced))
    x: list[tuple[str, Column]] = []
    groups = {}
    for term, products in planned:
        first, scale = len(x), math.prod(float(text) for text, way in term if way == "literal")
        for product in filter(None, products):
            if not all(coders[factor].width(is_reduced) for factor, is_reduced in product):
                continue
            names = _crossed([coders[factor].names(is_reduced) for factor, is_reduced in product])
            parts = _crossed([columns_of(*each) for each in product])
            for name, own in zip(map(":".join, names), parts, strict=True):
                if expected is not None and name != expected[len(x)]:
                    raise ValueError(
                        f"the new rows give the column {name!r}, where the model has "
                        f"{expected[len(x)]!r}; check the types of their columns"
                    )
                with np.errstate(all="ignore"):
                    column = functools.reduce(np.multiply, own)
                x.append((name, column if scale == 1 else scale * column))
        if term != INTERCEPT:
            groups[term_name(term)] = [name for name, _ in x[first:]]
    parts_of_offset = [coders[factor].columns(False)[0] for factor in offsets]
    return Columns(x, functools.reduce(np.add, parts_of_offset) if offsets else None, groups)
