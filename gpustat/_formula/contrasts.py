"""The coding of a categorical variable: its columns' names, and its matrix of contrasts."""

import inspect
from collections.abc import Sequence
from typing import Any

import formulaic
import numpy as np
from scipy.sparse import csr_array

_formulaic = formulaic.transforms.contrasts


def reference_level(levels: list[Any], contrasts: object) -> object:
    """Give the base level of treatment contrasts. For any others, give the first level."""
    base = getattr(contrasts, "base", None)
    return base if base is not None and base in levels else levels[0]


class Contrasts:
    """The contrasts of some levels. A reduced coding does not span the intercept."""

    def __init__(self, specification: Any, levels: Sequence[object], text: str) -> None:
        """`specification` is the second argument of ``C``: None, a class, an object or a matrix."""
        if specification is None:
            specification = _formulaic.TreatmentContrasts
        scheme = specification() if inspect.isclass(specification) else specification
        if not isinstance(scheme, _formulaic.Contrasts):
            scheme = _formulaic.CustomContrasts(scheme)
        self._scheme, self._levels, self._text = scheme, levels, text
        self._is_custom = isinstance(scheme, _formulaic.CustomContrasts)
        self._is_treatment = isinstance(scheme, _formulaic.TreatmentContrasts)
        self._is_sum = type(scheme) is _formulaic.SumContrasts
        if self._is_custom and (count := len(scheme.contrasts)) != len(levels):
            raise ValueError(f"the contrasts of {text} have {count} rows, for {len(levels)} levels")

    @property
    def is_sparse(self) -> bool:
        """Whether the size of the matrix is proportional to the number of levels."""
        return self._is_treatment or self._is_sum

    def _fields(self, is_reduced: bool) -> Sequence[Any]:
        return list(self._scheme.get_coding_column_names(self._levels, is_reduced))

    def width(self, is_reduced: bool) -> int:
        """Count the columns."""
        if self._is_custom:
            return len(self._fields(is_reduced))
        return max(len(self._levels) - is_reduced, 0)  # no level is left if no row has weight

    def max_entries(self, is_reduced: bool) -> int:
        """Bound the number of entries that `matrix` has to hold."""
        is_dense = self._is_custom or (is_reduced and not self.is_sparse)
        return len(self._levels) * (self.width(is_reduced) if is_dense else 2)

    def names(self, is_reduced: bool) -> list[str]:
        """Name the columns."""
        name = self._scheme.get_factor_format(self._levels, is_reduced).format
        return [name(name=self._text, field=field) for field in self._fields(is_reduced)]

    def matrix(self, is_reduced: bool) -> csr_array:
        """Give the matrix that has a row for each level, and a column for each column of X."""
        shape = count, width = len(self._levels), self.width(is_reduced)
        columns = np.arange(width)
        if not (is_reduced or self._is_custom):
            return csr_array((np.ones(width), (columns, columns)), shape)
        if self._is_treatment:
            code_of = {level: code for code, level in enumerate(self._levels)}
            rows = [code_of[level] for level in self._fields(is_reduced)]
            return csr_array((np.ones(width), (rows, columns)), shape)
        if self._is_sum:
            entries = np.append(columns, np.full(width, count - 1)), np.tile(columns, 2)
            return csr_array((np.repeat([1.0, -1.0], width), entries), shape)
        dense = np.asarray(self._scheme.get_coding_matrix(self._levels, is_reduced), np.float64)
        if not np.isfinite(dense).all():
            raise ValueError(
                f"the contrasts of {self._text}, for {count} levels, are not all finite numbers"
            )
        return csr_array(dense)
