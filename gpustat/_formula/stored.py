"""A design as the plain values that a file holds."""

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
_ANY_TIME = datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)  # a zone is held as a time in it


def _flat_kind(kind: Kind) -> dict[str, Any]:
    return vars(kind) | {"zone": kind.zone and _ANY_TIME.astimezone(kind.zone)}


def _kind(flat: Mapping[str, Any]) -> Kind:
    if flat["unit"] is not None and not _UNIT.fullmatch(flat["unit"]):
        raise ValueError(f"{flat['unit']!r} is not a column's unit")
    return replace(Kind(**flat), zone=flat["zone"] and pd.Timestamp(flat["zone"]).tzinfo)


def _flat_variable(variable: Variable) -> dict[str, Any]:
    assert variable.kinds is not None
    by_name = [
        name
        for name, value in variable.given.items()
        if name in variable.private or not files.can_hold(value)
    ]
    return {
        "code": variable.code,
        "kinds": {name: _flat_kind(kind) for name, kind in variable.kinds.items()},
        # As pairs, in which NumPy's scalars keep the types that comparisons depend on.
        "constants": [pair for pair in variable.context.items() if pair[0] not in by_name],
        "foreign": by_name,
        "levels": variable.levels,
        "obstacle": variable.obstacle,
        "is_version_1": isinstance(variable, version1.Version1Variable),
    }


def flatten(design: Design) -> dict[str, Any]:
    """Give the values. Functions, modules and private values are stored by name alone."""
    variables = [[*factor, _flat_variable(own)] for factor, own in design.variables.items()]
    return {"terms": design.terms, "expressions": variables, "groups": design.groups}


def _looked_up(names: list[str], is_trusted: bool, scope: Mapping[str, Any]) -> dict[str, Any]:
    if names and not is_trusted:
        raise files.RefusedError(
            f"its formula uses {names[0]!r}, which the file holds by name alone. Define that, and "
            "if you trust the file, pass trust=True"
        )
    if absent := [name for name in names if name not in scope]:
        raise files.RefusedError(f"its formula uses {absent[0]!r}; define that before loading")
    return {name: scope[name] for name in names}


def _variable(
    text: str, flat: Mapping[str, Any], is_trusted: bool, scope: Mapping[str, Any]
) -> Variable:
    kinds = {name: _kind(own) for name, own in flat["kinds"].items()}
    foreign = _looked_up(flat["foreign"], is_trusted, scope)
    return (version1.Version1Variable if flat["is_version_1"] else Variable)(
        text,
        flat["code"],
        tuple(kinds),
        dict(flat["constants"]) | foreign,
        kinds,
        flat["levels"],
        flat["obstacle"],
        frozenset(foreign),
    )


def _distrusted(variable: Variable) -> Variable:
    if variable.obstacle:  # it is never evaluated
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
    """Undo `flatten`. What a trusted formula uses of the user's is looked up in `scope`."""
    terms = tuple(tuple((text, way) for text, way in term) for term in flat["terms"])
    if "expressions" in flat:
        variables = {
            (text, way): _variable(text, own, is_trusted, scope)
            for text, way, own in flat["expressions"]
        }
        design = Design(terms, variables, flat["groups"])
    else:
        context = flat["constants"] | _looked_up(flat["foreign"], is_trusted, scope)
        design = version1.migrate(dict(flat, terms=terms, context=context))
    if design.variables.keys() != set(syntax.factors_in(terms)):
        raise ValueError("the formula's variables are not those of its terms")
    if is_trusted:
        return design
    return replace(design, variables={k: _distrusted(own) for k, own in design.variables.items()})
