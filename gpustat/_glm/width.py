"""Counting a formula's columns once its factors are evaluated, and before they are coded.

A factor with a level for each row, such as an id, would otherwise fill the memory first.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gpustat import _frames, _limits
from gpustat._late import formulaic


def _columns_of(factor: Any) -> int:
    values = factor.values.__wrapped__
    if factor.metadata.kind.value == "categorical":
        return _frames.series(values, factor.expr).nunique()
    if isinstance(values, Mapping):
        return sum(not str(key).startswith("__") for key in values)
    return math.prod(np.shape(values)[1:])


class Materializer(formulaic.materializers.PandasMaterializer):  # type: ignore[misc]
    """Refuses too many columns."""

    INTERFACE_EXPLICIT_OVERRIDES = False  # else formulaic wants a decorator of another package

    def _get_scoped_terms(self, terms: Iterable[Any], ensure_full_rank: bool = True) -> Any:
        found = list(super()._get_scoped_terms(terms, ensure_full_rank))
        widths = {text: _columns_of(factor) for text, factor in self.factor_cache.items()}
        products = (
            product.factors
            for term, scoped in found
            if not str(term).startswith("_offset(")
            for product in scoped
        )
        _limits.check_columns(
            sum(
                math.prod(widths[each.factor.expr] - each.reduced for each in factors)
                for factors in products
                if factors
            )
        )
        return found
