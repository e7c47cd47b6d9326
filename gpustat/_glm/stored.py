"""A Predictor as the plain values that a file holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpustat import _files
from gpustat._glm.family import Family
from gpustat._glm.formula import Design
from gpustat._glm.predictor import Predictor


def flatten(predictor: Predictor) -> dict[str, Any]:
    """Give the values. Functions and modules that a formula uses are stored by name alone."""
    family, design = predictor.family, predictor.design
    flat: dict[str, Any] = {
        "family": family.name,
        "link": family.link,
        "power": family.power,
        "classes": family.classes,
        "intercept": predictor.intercept,
        "columns": predictor.columns,
        "is_named": predictor.is_named,
        "sides": predictor.sides,
    }
    if design:
        constants = {k: v for k, v in design.context.items() if _files.can_hold(v)}
        flat["formula"] = {
            "terms": design.terms,
            "variables": design.variables,
            "constants": constants,
            "foreign": [name for name in design.context if name not in constants],
            "bound": design.bound,
            "kinds": design.kinds,
            "transforms": design.transforms,
            "levels": design.levels,
            "groups": design.groups,
        }
    return flat


def _design(flat: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> Design:
    terms = tuple(tuple((text, method) for text, method in term) for term in flat["terms"])
    design = Design(
        terms,
        tuple(flat["variables"]),
        flat["constants"],
        tuple(flat["bound"]),
        flat["kinds"],
        flat["transforms"],
        flat["levels"],
        flat["groups"],
    )
    if not trust and (part := design.unsafe_part() or next(iter(flat["foreign"]), None)):
        raise _files.RefusedError(
            f"its formula uses {part!r}, which is not a standard transform, so predicting would "
            "run code from the file. If you trust it, pass trust=True"
        )
    if absent := [name for name in flat["foreign"] if name not in scope]:
        raise _files.RefusedError(f"its formula uses {absent[0]!r}; define that before loading")
    return replace(design, context=design.context | {name: scope[name] for name in flat["foreign"]})


def restore(flat: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> Predictor:
    """Undo `flatten`. What a trusted formula uses of the user's is looked up in `scope`."""
    family = Family.find(flat["family"], flat["link"], flat["power"])
    return Predictor(
        replace(family, classes=tuple(flat["classes"])),
        flat["intercept"],
        tuple(flat["columns"]),
        flat["is_named"],
        flat["sides"],
        _design(flat["formula"], trust, scope) if "formula" in flat else None,
    )
