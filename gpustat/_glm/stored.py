"""A Predictor as the plain values that a file holds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gpustat import _limits
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor

if TYPE_CHECKING:
    from gpustat._formula.design import Design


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
        from gpustat._formula import stored

        flat["formula"] = stored.flatten(design)
    return flat


def _design(flat: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> "Design":
    from gpustat._formula import stored

    return stored.restore(flat, trust, scope)


def restore(flat: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> Predictor:
    """Undo `flatten`. What a trusted formula uses of the user's is looked up in `scope`."""
    _limits.check_classes(len(flat["classes"]))
    _limits.check_columns(len(flat["columns"]))
    family = Family.find(flat["family"], flat["link"], flat["power"])
    return Predictor(
        replace(family, classes=tuple(flat["classes"])),
        flat["intercept"],
        tuple(flat["columns"]),
        flat["is_named"],
        flat["sides"],
        _design(flat["formula"], trust, scope) if "formula" in flat else None,
    )
