"""Reaching the columns inside a function's arguments, as in ``np.mean([a, b], axis=0)``."""

from collections.abc import Callable, Iterator
from typing import Any


def leaves(value: Any) -> Iterator[Any]:
    """Flatten nested lists and tuples."""
    if type(value) in (list, tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(function: Callable[[Any], object], value: Any) -> Any:
    """Apply a function to each item of nested lists and tuples, and keep the nesting."""
    if type(value) in (list, tuple):
        return type(value)(map_leaves(function, item) for item in value)
    return function(value)
