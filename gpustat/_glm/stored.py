"""A Predictor as the plain values that a file holds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._input import limits
from gpustat._io import files

if TYPE_CHECKING:
    from gpustat._formula.design import Design

_BYTES_OF_TEXT = 32  # beside its characters
_MAX_NAME_BYTES = 1 << 27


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


def _bytes_of_names(classes: Sequence[Any], columns: Sequence[str]) -> int:
    """Bound the size of the parameters' names, which join each class to each column."""
    sizes = [sum(_BYTES_OF_TEXT + len(str(each)) for each in own) for own in (classes, columns)]
    return sizes[0] * len(columns) + sizes[1] * len(classes)


def restore(flat: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> Predictor:
    """Undo `flatten`. What a trusted formula uses of the user's is looked up in `scope`."""
    limits.check_classes(len(flat["classes"]))
    limits.check_columns(len(flat["columns"]))
    if not trust and _bytes_of_names(flat["classes"], flat["columns"]) > _MAX_NAME_BYTES:
        raise files.RefusedError(
            "its parameters' names would fill the memory. If you trust it, pass trust=True"
        )
    family = Family.find(flat["family"], flat["link"], flat["power"])
    return Predictor(
        replace(family, classes=tuple(flat["classes"])),
        flat["intercept"],
        tuple(flat["columns"]),
        flat["is_named"],
        flat["sides"],
        _design(flat["formula"], trust, scope) if "formula" in flat else None,
    )
