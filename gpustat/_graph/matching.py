"""Matching a table's labels to the areas' ids, even if the two are spelt differently."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._graph.labels import Index, Label
from gpustat._graph.links import integer_digits
from gpustat._graph.neighbours import counted, to_python_scalar
from gpustat._input import arrays


def key(label: Label) -> Label:
    """Return what all the spellings of an id share, such as 1001 for 1001.0 and for ' 01001'."""
    if not isinstance(label, str):
        return label  # equal numbers are already equal keys
    digits = integer_digits(label.strip())
    return label.strip() if digits is None else int(digits)


def _natural_sort_key(label: Label) -> list[int | str]:
    """Return a key by which 'a2' comes before 'a10'."""
    parts = re.split(r"([0-9]{1,30})", str(label))
    return [int(part) if i % 2 else part.casefold() for i, part in enumerate(parts)]


def are_sorted(ids: Sequence[Label]) -> bool:
    """Say whether the ids ascend: numbers by value, and text alphabetically or in natural order."""
    numbers = [number for label in ids if isinstance(number := key(label), int | float)]
    if len(numbers) == len(ids):
        return numbers == sorted(numbers)
    labels: list[Any] = list(ids)  # which may not be comparable
    with suppress(TypeError):
        if labels == sorted(labels):
            return True
    return list(ids) == sorted(ids, key=_natural_sort_key)


def _unknown_labels_message(
    ids: Sequence[Label], labels: Index, unknown: list[Label], name: str, owner: str
) -> str:
    message = f"{name} has {counted(len(unknown), 'label')} not in {owner}: {names.quote(unknown)}"
    label_keys = set(map(key, labels))
    if without_data := [label for label in ids if key(label) not in label_keys]:
        message += f". Those of {owner} that found no data are {names.quote(without_data, 5)}"
    if arrays.is_default_index(labels):
        message += (
            ". The labels only count the rows from 0: set the index to the areas' ids, or pass "
            "to_numpy() to match rows by position"
        )
    return message


def match(
    ids: Sequence[Label], labels: Index, name: str, owner: str = "the graph"
) -> NDArray[np.intp]:
    """Return, for each id, its position in `labels`, or -1 if it is absent.

    A label matches the id that it equals. Failing that, it matches the only id with the same `key`.
    In messages, `name` is the table and `owner` is what has the ids.
    """
    import pandas as pd

    table_labels = [to_python_scalar(label) for label in labels]
    if (absent := pd.Series(table_labels, dtype=object).isna()).any():
        raise ValueError(f"{name} has a missing label, at position {absent.argmax()}")
    if duplicates := names.repeated(table_labels):
        raise ValueError(f"{name} has repeated labels: {names.quote(duplicates)}")
    ids = [to_python_scalar(label) for label in ids]
    by_id = {label: [i] for i, label in enumerate(ids)}
    by_key: dict[Label, list[int]] = {}
    for i, label in enumerate(ids):
        by_key.setdefault(key(label), []).append(i)

    rows = np.full(len(ids), -1, np.intp)
    unknown = []
    for row, label in enumerate(table_labels):
        areas = by_id.get(label) or by_key.get(key(label))
        if not areas:
            unknown.append(label)
        elif len(areas) > 1:
            choices = names.quote(ids[i] for i in areas)
            raise ValueError(f"{name} has the label {label!r}, which could be any of {choices}")
        elif (earlier := rows[areas[0]]) >= 0:
            raise ValueError(
                f"{name} has repeated labels: {table_labels[earlier]!r} and {label!r} both stand "
                f"for {ids[areas[0]]!r}"
            )
        else:
            rows[areas[0]] = row
    if unknown:
        raise ValueError(_unknown_labels_message(ids, labels, unknown, name, owner))
    return rows
