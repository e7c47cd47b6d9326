"""Deciding which of the user's values a saved formula must leave out, as they may be private."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

# A longer collection is not saved, and a column with more distinct values is taken for ids.
_MAX_VALUES = 64


def is_collection(value: object) -> bool:
    """Say whether a value is a list, a tuple, a dict or a NumPy array."""
    return isinstance(value, list | tuple | dict | np.ndarray)


def _flattened(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = list(value.items())
    if is_collection(value):
        for item in value.flat if isinstance(value, np.ndarray) else value:
            yield from _flattened(item)
    else:
        yield value


def _contains_ids(column: "pd.Series[Any]", items: list[Any]) -> bool:
    """Say whether a column looks like ids, and contains any of the `items`."""
    distinct = column.drop_duplicates()
    is_like_ids = len(distinct) > min(_MAX_VALUES, len(column) / 2)
    return is_like_ids and bool(distinct.astype(object).isin(items).any())


def private_names(user_values: Mapping[str, object], frame: "pd.DataFrame") -> frozenset[str]:
    """Name the user's collections that are long, or that contain ids from one of the columns."""
    private = set()
    for name, value in user_values.items():
        if not is_collection(value):
            continue
        items = list(itertools.islice(_flattened(value), _MAX_VALUES + 1))
        if len(items) > _MAX_VALUES or any(
            _contains_ids(column, items) for _, column in frame.items()
        ):
            private.add(name)
    return frozenset(private)
