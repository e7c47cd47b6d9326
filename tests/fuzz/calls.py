"""Represents a call, and finds or replaces the values nested in its arguments."""

import copy
import dataclasses
import inspect
from collections.abc import Callable

import numpy as np

import gpustat as gs

_MAX_ITEMS = 12  # only a sequence's first items are mutated


@dataclasses.dataclass(frozen=True)
class Call:
    """`arguments` holds the positional ones under 0, 1 and so on, and the others by name."""

    function: Callable
    arguments: dict


def call(function, /, *arguments, **keywords):
    return Call(function, dict(enumerate(arguments)) | keywords)


class Fresh:
    """An argument that a call uses up, and so is made anew for each."""

    def __init__(self, make):
        self.make = make


def items(value):
    """Return the items of a sequence, a dict or a dataclass by key. Other values have none."""
    if type(value) in (tuple, list):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if type(value) is dict else {}


def with_items(value, parts):
    """Return a container like `value` that holds `parts`. A dataclass's own checks are skipped."""
    if type(value) in (tuple, list):
        return type(value)(parts.values())
    if type(value) is dict:
        return parts
    duplicate = copy.copy(value)
    vars(duplicate).update(parts)
    return duplicate


def fresh_copy(value):
    """Copy whatever a call or a mutation could change."""
    if isinstance(value, Fresh):
        return value.make()
    if type(value) in (np.ndarray, gs.Array):
        return value.copy()
    parts = {key: fresh_copy(part) for key, part in items(value).items()}
    return with_items(value, parts) if parts else value


def walk_arguments(value, path=()):
    """Yield the path and the value of everything nested in `value`, at any depth."""
    for key, part in list(items(value).items())[: _MAX_ITEMS if type(value) is not dict else None]:
        yield (*path, key), part
        yield from walk_arguments(part, (*path, key))


def replace_at(value, path, change):
    """Return a copy of `value` in which `change` has been applied to the item at `path`."""
    if not path:
        return change(value)
    parts = dict(items(value))
    parts[path[0]] = replace_at(parts[path[0]], path[1:], change)
    return with_items(value, parts)


def function_of(member):
    """Return a method or a property as a function whose first argument is the instance."""
    return member if callable(member) else member.__get__


def call_with_defaults(function, known, /, *arguments, **overrides):
    """Make a Call that sets every parameter: from `overrides`, else `known`, else its default."""
    values = dict(enumerate(arguments))
    for parameter in list(inspect.signature(function).parameters.values())[len(arguments) :]:
        name = parameter.name
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            value = overrides.pop(name, known.get(name, parameter.default))
            assert value is not parameter.empty, f"{function} needs a value for {name}"
            values[len(values) if parameter.kind == parameter.POSITIONAL_ONLY else name] = value
    return Call(function, values | overrides)
