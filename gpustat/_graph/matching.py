"""Matching a table's labels to the areas' ids, however each spells them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._graph.links import whole
from gpustat._graph.neighbours import counted, plain
from gpustat._input import arrays

if TYPE_CHECKING:
    import pandas as pd


def key(label: Any) -> Any:
    """Give what the spellings of an id have in common: 1001 for 1001.0 and for ' 01001'."""
    if not isinstance(label, str):
        return label  # equal numbers are already equal keys
    digits = whole(label.strip())
    return label.strip() if digits is None else int(digits)


def _natural(label: Any) -> list[Any]:
    """Give a key by which 'a2' comes before 'a10'."""
    parts = re.split(r"([0-9]{1,30})", str(label))
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(parts)]


def are_sorted(ids: Sequence[Any]) -> bool:
    """Say whether ids rise. Numbers rise by value however they are spelt, and text either way."""
    keys = list(map(key, ids))
    if all(isinstance(each, int | float) for each in keys):
        return keys == sorted(keys)
    with suppress(TypeError):
        if list(ids) == sorted(ids):
            return True
    return list(ids) == sorted(ids, key=_natural)


def _unknown(
    ids: Sequence[Any], labels: "pd.Index[Any]", lost: list[Any], name: str, owner: str
) -> str:
    message = f"{name} has {counted(len(lost), 'label')} not in {owner}: {names.quote(lost)}"
    given = set(map(key, labels))
    if idle := [label for label in ids if key(label) not in given]:
        message += f". Those of {owner} that found no data are {names.quote(idle, 5)}"
    if arrays.counts_rows(labels):
        message += (
            ". The labels only count the rows from 0: set the index to the areas' ids, or pass "
            "to_numpy() to match rows by position"
        )
    return message


def match(
    ids: Sequence[Any], labels: "pd.Index[Any]", name: str, owner: str = "the graph"
) -> NDArray[np.intp]:
    """Give, for each id, the position of its row among `labels`, or -1 if it has none.

    A label goes to the id that it equals, or else to the only id that spells the same number or
    differs in outer spaces. Messages call the data `name`, and what has the ids `owner`.
    """
    import pandas as pd

    given = [plain(label) for label in labels]
    if (absent := pd.Series(given, dtype=object).isna()).any():
        raise ValueError(f"{name} has a missing label, at position {absent.argmax()}")
    if twice := names.repeated(given):
        raise ValueError(f"{name} has repeated labels: {names.quote(twice)}")
    ids = [plain(label) for label in ids]
    exact = {label: [at] for at, label in enumerate(ids)}
    alike: dict[Any, list[int]] = {}
    for at, label in enumerate(ids):
        alike.setdefault(key(label), []).append(at)

    rows = np.full(len(ids), -1, np.intp)
    lost = []
    for row, label in enumerate(given):
        areas = exact.get(label) or alike.get(key(label))
        if not areas:
            lost.append(label)
        elif len(areas) > 1:
            choices = names.quote(ids[at] for at in areas)
            raise ValueError(f"{name} has the label {label!r}, which could be any of {choices}")
        elif (earlier := rows[areas[0]]) >= 0:
            raise ValueError(
                f"{name} has repeated labels: {given[earlier]!r} and {label!r} both stand for "
                f"{ids[areas[0]]!r}"
            )
        else:
            rows[areas[0]] = row
    if lost:
        raise ValueError(_unknown(ids, labels, lost, name, owner))
    return rows
