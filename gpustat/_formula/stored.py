"""Converting a design to and from the plain values that a saved file holds."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from gpustat._formula import syntax, trust, version1
from gpustat._formula.design import Design
from gpustat._formula.kinds import Kind
from gpustat._formula.variable import Variable
from gpustat._io import files

_UNIT = re.compile(r"float(16|32)|[mun]?s|D|period\[[\w-]+\]")
# A time zone is saved as this time, converted to that zone.
_ANY_TIME = datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)


def _flatten_kind(kind: Kind) -> dict[str, Any]:
    return vars(kind) | {"zone": kind.zone and _ANY_TIME.astimezone(kind.zone)}


def _restore_kind(flat: Mapping[str, Any]) -> Kind:
    if flat["unit"] is not None and not _UNIT.fullmatch(flat["unit"]):
        raise ValueError(f"{flat['unit']!r} is not a column's unit")
    return replace(Kind(**flat), zone=flat["zone"] and pd.Timestamp(flat["zone"]).tzinfo)


def _flatten_variable(variable: Variable) -> dict[str, Any]:
    assert variable.kinds is not None
    by_name = [
        name
        for name, value in variable.user_values.items()
        if name in variable.private or not files.can_hold(value)
    ]
    return {
        "code": variable.code,
        "kinds": {name: _flatten_kind(kind) for name, kind in variable.kinds.items()},
        # As pairs, in which NumPy's scalars keep the types that comparisons depend on.
        "constants": [pair for pair in variable.context.items() if pair[0] not in by_name],
        "foreign": by_name,
        "levels": variable.levels,
        "obstacle": variable.obstacle,
        "is_version_1": isinstance(variable, version1.Version1Variable),
    }


def flatten(design: Design) -> dict[str, Any]:
    """Convert a design. Functions, modules and private values are saved by their names alone."""
    variables = [
        [*factor, _flatten_variable(variable)] for factor, variable in design.variables.items()
    ]
    return {"terms": design.terms, "expressions": variables, "groups": design.groups}


def _look_up(names: list[str], is_trusted: bool, scope: Mapping[str, Any]) -> dict[str, Any]:
    """Find, among the user's variables, the values that the file holds by name alone."""
    if names and not is_trusted:
        raise files.RefusedError(
            f"its formula uses {names[0]!r}, which the file holds by name alone. Define that, and "
            "if you trust the file, pass trust=True"
        )
    if absent := [name for name in names if name not in scope]:
        raise files.RefusedError(f"its formula uses {absent[0]!r}; define that before loading")
    return {name: scope[name] for name in names}


def _restore_variable(
    text: str, flat: Mapping[str, Any], is_trusted: bool, scope: Mapping[str, Any]
) -> Variable:
    kinds = {name: _restore_kind(flat_kind) for name, flat_kind in flat["kinds"].items()}
    user_values = _look_up(flat["foreign"], is_trusted, scope)
    return (version1.Version1Variable if flat["is_version_1"] else Variable)(
        text,
        flat["code"],
        tuple(kinds),
        dict(flat["constants"]) | user_values,
        kinds,
        flat["levels"],
        flat["obstacle"],
        frozenset(user_values),
    )


def _as_untrusted(variable: Variable) -> Variable:
    """Refuse a variable that is more than standard transforms, or else have its calls checked."""
    if variable.obstacle:  # it cannot be computed for new rows, so it is never evaluated
        return variable
    is_long = max(len(variable.text), len(variable.code)) > trust.MAX_CHARACTERS
    names = {*variable.columns, *variable.context}
    if part := "a very long expression" if is_long else trust.unsafe_part(variable.tree, names):
        raise files.RefusedError(
            f"its formula uses {part!r}, which is not a standard transform, so predicting would "
            "run code from the file. If you trust it, pass trust=True"
        )
    return replace(variable, is_trusted=False)


def restore(flat: Mapping[str, Any], is_trusted: bool, scope: Mapping[str, Any]) -> Design:
    """Undo `flatten`. A trusted formula finds the user's own functions and values in `scope`."""
    terms = tuple(tuple((text, method) for text, method in term) for term in flat["terms"])
    if "expressions" in flat:
        variables = {
            (text, method): _restore_variable(text, flat_variable, is_trusted, scope)
            for text, method, flat_variable in flat["expressions"]
        }
        design = Design(terms, variables, flat["groups"])
    else:
        context = flat["constants"] | _look_up(flat["foreign"], is_trusted, scope)
        design = version1.migrate(dict(flat, terms=terms, context=context))
    if design.variables.keys() != set(syntax.factors_in(terms)):
        raise ValueError("the formula's variables are not those of its terms")
    if is_trusted:
        return design
    return replace(
        design,
        variables={
            factor: _as_untrusted(variable) for factor, variable in design.variables.items()
        },
    )
