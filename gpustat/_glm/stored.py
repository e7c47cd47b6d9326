"""Converting a Predictor to and from the plain values that a saved file holds.

The formula code needs pandas, so it is imported only for a model that has a formula.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpustat._glm.family import Family
from gpustat._glm.outcome_source import OutcomeSource
from gpustat._glm.predictor import Predictor
from gpustat._input import limits
from gpustat._io import files

_STRING_OVERHEAD = 32  # the bytes that a string takes beside its characters
_MAX_NAME_BYTES = 1 << 27  # the most memory that an untrusted file's parameter names may take


def flatten(predictor: Predictor) -> dict[str, Any]:
    """Return the values to save. A formula's functions and modules are stored by name alone."""
    family = predictor.family
    content: dict[str, Any] = {
        "family": family.name,
        "link": family.link,
        "power": family.power,
        "classes": family.classes,
        "intercept": predictor.intercept,
        "columns": predictor.columns,
        "is_named": predictor.is_named,
        "sides": predictor.row_sources,  # the key is fixed by the file format
        "outcome": predictor.outcome.flatten(),
        "boolean_columns": predictor.boolean_columns,
    }
    if predictor.design:
        from gpustat._formula import stored

        content["formula"] = stored.flatten(predictor.design)
    return content


def _max_name_bytes(classes: Sequence[object], columns: Sequence[str]) -> int:
    """Bound the memory for the parameters' names, which may pair each class with each column."""
    class_bytes, column_bytes = (
        sum(_STRING_OVERHEAD + len(str(label)) for label in labels) for labels in (classes, columns)
    )
    return class_bytes * len(columns) + column_bytes * len(classes)


def restore(content: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> Predictor:
    """Undo `flatten`. A trusted formula finds the user's functions and variables in `scope`."""
    limits.check_classes(len(content["classes"]))
    limits.check_columns(len(content["columns"]), limits.MAX_TERM_COLUMNS)
    if not trust and _max_name_bytes(content["classes"], content["columns"]) > _MAX_NAME_BYTES:
        raise files.RefusedError(
            "its parameters' names would fill the memory. If you trust it, pass trust=True"
        )
    family = Family.find(content["family"], content["link"], content["power"])
    design = None
    if "formula" in content:
        from gpustat._formula import stored

        design = stored.restore(content["formula"], trust, scope)
    return Predictor(
        replace(family, classes=tuple(content["classes"])),
        content["intercept"],
        tuple(content["columns"]),
        content["is_named"],
        content["sides"],
        design,
        OutcomeSource.restore(content["outcome"], trust, scope)
        if "outcome" in content
        else OutcomeSource(),
        tuple(map(str, content.get("boolean_columns", ()))),
    )
