"""A CAR model as plain values, for files and pickles. docs/files.md describes them."""

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._car.data import Data
from gpustat._car.layout import Layout
from gpustat._car.metadata import Outline
from gpustat._car.structures import Factor, Structure
from gpustat._io import files

if TYPE_CHECKING:
    from gpustat._car.model import CAR


def _fields(record: Factor | Layout | Outline) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def flatten(model: "CAR") -> dict[str, Any]:
    """Give all that the model is made from."""
    data = model._data
    structures = [
        {
            "factors": list(map(_fields, each._factors)),
            "text": each._text,
            "is_leroux": each._is_leroux,
        }
        for each in data.structures
    ]
    return {
        "structures": structures,
        "layout": _fields(data.layout),
        "y": data.y,
        "x": data.x,
        "y_name": data.y_name,
        "x_names": data.x_names,
        "prior": model._prior,
        "device": model._spec,
    }


def _as_text(labels: list[Any] | None) -> list[Any] | None:
    if labels is None or files.can_hold(labels):
        return labels
    return [label if files.can_hold(label) else str(label) for label in labels]


def _layout_for_file(layout: Layout) -> dict[str, Any]:
    labels = list(map(_as_text, layout.labels))
    return _fields(layout) | {"labels": labels, "titles": _as_text(layout.titles)}


def for_file(model: "CAR") -> dict[str, Any]:
    """Give the same, with text for any label that a file has no form for."""
    state = flatten(model)
    for structure in state["structures"]:
        for factor in structure["factors"]:
            factor["ids"] = _as_text(factor["ids"])
    return state | {"layout": _layout_for_file(model._data.layout)}


def outline_for_file(outline: Outline) -> dict[str, Any]:
    """Give an outline's fields, with only the labels that its results show."""
    if (layout := outline.layout).form == "array":
        layout = replace(
            layout, labels=[None] * len(layout.shape), titles=[None] * len(layout.shape)
        )
    return _fields(outline) | {"layout": _layout_for_file(layout)}


def restore_outline(state: dict[str, Any]) -> Outline:
    """Undo `outline_for_file`."""
    return replace(Outline(**state), layout=Layout(**state["layout"]))


def restore(state: dict[str, Any]) -> tuple[Data, NDArray[np.float64], str]:
    """Give a model's data, its prior and its device."""
    structures = tuple(
        Structure(tuple(Factor(**f) for f in each["factors"]), each["text"], each["is_leroux"])
        for each in state["structures"]
    )
    layout = Layout(**state["layout"])
    data = Data(structures, layout, state["y"], state["x"], state["y_name"], state["x_names"])
    return data, state["prior"], state["device"]
