"""Reading ``penalty_weights``: what multiplies the penalty of each column of X."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gpustat._base.names import quote, repeated
from gpustat._glm.predictor import Predictor
from gpustat._glm.prior_keys import Keys, respell
from gpustat._glm.types import FloatArray
from gpustat._input import arguments, arrays

PenaltyWeights: TypeAlias = Mapping[str, float] | ArrayLike | None

_ALL = "coef"  # the key for every column, as in a prior


def _variables_by_term(predictor: Predictor) -> dict[str, str]:
    """Map each term that reads one column of the table, such as ``C(zone)``, to that column."""
    if not (design := predictor.design):
        return {}
    from gpustat._formula import syntax

    variables = {}
    for term in design.terms:
        read = {name for f in syntax.factors_in([term]) for name in design.variables[f].columns}
        if len(read) == 1:
            variables[syntax.term_name(term)] = read.pop()
    return variables


def _column_keys(predictor: Predictor) -> list[Keys]:
    """List the keys of each column: its name, its term, its term's variable, and "coef".

    A name that belongs to a column or a term means nothing wider.
    """
    groups = predictor.design.groups if predictor.design else {}
    terms = predictor.terms_by_column()
    variables, taken = _variables_by_term(predictor), {*predictor.columns, *groups}
    keys = []
    for column in predictor.columns:
        term = terms.get(column, column)
        wider = (key for key in (variables.get(term), _ALL) if key and key not in taken)
        keys.append((column, term, *wider))
    return keys


def _from_mapping(predictor: Predictor, weights: Mapping[Any, Any]) -> FloatArray:
    column_keys = _column_keys(predictor)
    valid = {key for keys in column_keys for key in keys}
    keys = respell(map(str, weights), valid)
    if predictor.intercept and "Intercept" in keys:
        raise ValueError(
            "penalty_weights names 'Intercept', which is never penalised; leave it out"
        )
    if unknown := sorted(set(keys) - valid):
        terms = quote(dict.fromkeys(keys[1] for keys in column_keys))
        raise ValueError(
            f"penalty_weights names {quote(unknown)}, but its keys must be {_ALL!r}, columns of X, "
            f"or the terms {terms}"
            + ". A weight applies to every class"
            * predictor.family.has_class_predictors
        )
    if twice := repeated(keys):
        raise ValueError(f"penalty_weights has more than one key for {quote(twice)}")
    given = {
        key: arguments.number(arguments.scalar(value), f"penalty_weights[{key!r}]")
        for key, value in zip(keys, weights.values(), strict=True)
    }
    return np.array([next((given[k] for k in keys if k in given), 1.0) for keys in column_keys])


def read_penalty_weights(predictor: Predictor, weights: Any) -> FloatArray | None:
    """Check the user's argument, and return a weight for each column of X, or None for 1."""
    if weights is None:
        return None
    if arrays.is_pandas(weights, "Series") and not arrays.is_default_index(weights.index):
        if twice := repeated(weights.index):
            raise ValueError(f"penalty_weights has more than one entry for {quote(twice)}")
        weights = weights.to_dict()
    if isinstance(weights, Mapping):
        values = _from_mapping(predictor, weights)
    else:
        values = np.array(arrays.real_numbers(weights, "penalty_weights"), np.float64)
    if values.shape != (count := len(predictor.columns),):
        raise ValueError(
            f"penalty_weights must be a dict, or have a number for each of the {count} columns of "
            f"X without the intercept, but its shape is {values.shape}"
        )
    if (is_invalid := ~(np.isfinite(values) & (values >= 0))).any():
        first = int(is_invalid.argmax())
        raise ValueError(
            f"penalty_weights must be finite and 0 or more, but that of "
            f"{predictor.columns[first]!r} is {values[first]}"
        )
    if not values.any():
        raise ValueError("penalty_weights are all 0, so nothing would be penalised")
    return values
