"""Reaching the columns within a function's arguments, as in ``np.mean([a, b], axis=0)``."""

from collections.abc import Callable, Iterator
from typing import Any


def members(value: Any) -> Iterator[Any]:
    """Give what nested lists and tuples hold."""
    if type(value) in (list, tuple):
        for each in value:
            yield from members(each)
    else:
        yield value


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Give the same lists and tuples, with a function applied to what they hold."""
    if type(value) in (list, tuple):
        return type(value)(mapped(function, each) for each in value)
    return function(value)
