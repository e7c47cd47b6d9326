"""Reading linear combinations of parameters, as `wald_test` and `contrast` take them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gpustat._base.names import quote, without_spaces
from gpustat._glm import equations
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arguments, arrays
from gpustat._input.arrays import is_pandas

if TYPE_CHECKING:
    from scipy.sparse import csr_array


Contrasts: TypeAlias = str | Sequence[Any] | Mapping[Any, Any] | ArrayLike


class Restrictions(NamedTuple):
    """The hypothesis that ``matrix @ params + constants = null_values``, with a label a row."""

    matrix: csr_array  # it stores no zeros
    constants: FloatArray
    null_values: FloatArray
    labels: list[Hashable]


def involved(matrix: csr_array) -> BoolArray:
    """Mark the parameters that some restriction involves."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0


def selection(indices: Sequence[int], size: int) -> csr_array:
    """Return some rows of an identity matrix."""
    from scipy.sparse import csr_array

    count = len(indices)
    return csr_array((np.ones(count), np.array(indices, int), range(count + 1)), (count, size))


def _homogeneous(matrix: Any, labels: Sequence[Hashable]) -> Restrictions:
    from scipy.sparse import csr_array

    count = len(labels)
    return Restrictions(csr_array(matrix), np.zeros(count), np.zeros(count), list(labels))


def _stacked(parts: Sequence[Restrictions]) -> Restrictions:
    from scipy.sparse import vstack

    matrices, constants, null_values, labels = zip(*parts, strict=True)
    joined = [label for each in labels for label in each]
    return Restrictions(
        vstack(matrices, "csr"), np.hstack(constants), np.hstack(null_values), joined
    )


@dataclass(frozen=True)
class Parameters:
    """The parameters that a user may refer to."""

    predictor: Predictor
    names: list[str]  # the coefficients come first, in the predictor's order
    is_aliased: BoolArray

    def find(self, name: str) -> list[int]:
        """Return the index of a parameter, or the indices for a column or a formula's term."""
        predictor = self.predictor
        if name in self.names:
            return [self.names.index(name)]
        terms = predictor.design.groups if predictor.design else {}
        columns_by_term = {without_spaces(term): columns for term, columns in terms.items()}
        columns = set(columns_by_term.get(without_spaces(name), [name]))
        coef_names = predictor.coef_names * predictor.family.predictors
        return [j for j, coef_name in enumerate(coef_names) if coef_name in columns]

    def choose(self, names: object) -> list[int]:
        """Return the indices for a name as in `find`, for several of them, or with None for all."""
        if names is None:
            return list(range(len(self.names)))
        items = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
        found = [self.find(item) if isinstance(item, str) else [] for item in items]
        if unknown := [item for item, indices in zip(items, found, strict=True) if not indices]:
            raise ValueError(
                f"names must be terms, or among {quote(self.names, 20)}, not {unknown[0]!r}"
            )
        return list(dict.fromkeys(j for indices in found for j in indices))

    def _read_text(self, text: str, subject: str) -> Restrictions:
        """Leave out a term's aliased coefficients, unless it has no others."""
        if indices := self.find(text):
            indices = [j for j in indices if not self.is_aliased[j]] or indices
            labels = [self.names[j] for j in indices]
            return _homogeneous(selection(indices, len(self.names)), labels)
        matrix, constants, null_values, labels = equations.parse(text, self.names, subject)
        return _homogeneous(matrix, labels)._replace(constants=constants, null_values=null_values)

    def _read_weights(self, weights: Mapping[Any, Any], subject: str) -> Restrictions:
        row, parts = np.zeros((1, len(self.names))), []
        for name, weight in weights.items():
            if name not in self.names:
                raise ValueError(f"{subject} names {name!r}, not one of {quote(self.names, 20)}")
            value = arguments.number(weight, f"the weight of {name!r}")
            row[0, self.names.index(name)] = value
            factor = "" if abs(value) == 1 else f"{abs(value):g} * "
            parts += [f"{'-' if value < 0 else '+'} {factor}{name}"] * bool(value)
        return _homogeneous(row, [" ".join(parts).removeprefix("+ ")])

    def _read_labelled(self, label: Hashable, value: object, subject: str) -> Restrictions:
        part = self.read(value, subject)
        if len(part.labels) == 1:
            return part._replace(labels=[label])
        return part._replace(labels=[f"{label}: {each}" for each in part.labels])

    def _read_matrix(self, value: Any, subject: str) -> Restrictions:
        has_values = isinstance(value, tuple) and len(value) == 2 and np.ndim(value[0])
        given, values = value if has_values else (value, 0)
        if is_pandas(given, "DataFrame") and set(given.columns) < set(self.names):
            given = given.reindex(columns=self.names, fill_value=0)
        matrix = np.atleast_2d(arrays.parameters(given, self.names, subject))
        values = arrays.real_numbers(values, subject).ravel()
        if matrix.shape[1:] != (len(self.names),) or values.size not in (1, len(matrix)):
            raise ValueError(
                f"{subject} must be a matrix with {len(self.names)} columns, alone or with a value "
                f"for each row, but has shape {matrix.shape} and {values.size} values"
            )
        labels = given.index if is_pandas(given, "DataFrame") else range(len(matrix))
        part = _homogeneous(matrix.astype(np.float64), labels)
        return part._replace(null_values=part.null_values + values)

    def _read(self, value: Any, subject: str) -> Restrictions:
        if isinstance(value, str):
            return self._read_text(value, subject)
        if is_pandas(value, "Series") and set(value.index) < set(self.names):
            value = value.groupby(level=0, sort=False).sum(skipna=False).to_dict()
        if isinstance(value, Mapping):
            if all(np.isscalar(each) and not isinstance(each, str) for each in value.values()):
                return self._read_weights(value, subject)
            return _stacked([self._read_labelled(*item, subject) for item in value.items()])
        is_list = isinstance(value, list | tuple) and len(value) > 0
        if is_list and all(isinstance(each, str | Mapping) for each in value):
            return _stacked([self._read(each, subject) for each in value])
        return self._read_matrix(value, subject)

    def read(self, value: object, subject: str) -> Restrictions:
        """Read any form that `GLMFit.contrast` lists. `subject` names the argument in messages."""
        found = self._read(value, subject)
        if not all(np.isfinite(each).all() for each in (found.matrix.data, *found[1:3])):
            raise ValueError(f"{subject} has NaN or an infinity")
        if not found.labels or not np.diff(found.matrix.indptr).all():
            raise ValueError(f"each restriction of {subject} must involve a parameter")
        return found
