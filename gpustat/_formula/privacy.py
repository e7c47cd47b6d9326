"""Which of the caller's values a saved formula may hold."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

_MAX_VALUES = 64  # in a list that is stored, and in a column that is not taken for ids


def is_plain(value: Any) -> bool:
    """Say whether a value is a list, a tuple, a dict or a NumPy array."""
    return isinstance(value, list | tuple | dict | np.ndarray)


def _members(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = list(value.items())
    if is_plain(value):
        for each in value.flat if isinstance(value, np.ndarray) else value:
            yield from _members(each)
    else:
        yield value


def _holds_ids(column: "pd.Series[Any]", members: list[Any]) -> bool:
    distinct = column.drop_duplicates()
    is_like_ids = len(distinct) > min(_MAX_VALUES, len(column) / 2)
    return is_like_ids and bool(distinct.astype(object).isin(members).any())


def private_names(given: Mapping[str, Any], frame: "pd.DataFrame") -> frozenset[str]:
    """Name the collections that are long, or that pick out rows of a column like an id."""
    private = set()
    for name, value in given.items():
        if not is_plain(value):
            continue
        members = list(itertools.islice(_members(value), _MAX_VALUES + 1))
        if len(members) > _MAX_VALUES or any(_holds_ids(own, members) for _, own in frame.items()):
            private.add(name)
    return frozenset(private)
