"""A valid call, and the places in its arguments where something else can be put."""

import copy
import dataclasses
import inspect
from collections.abc import Callable

import numpy as np

import gpustat as gs

_WIDEST = 12  # items of one container that count as places


@dataclasses.dataclass(frozen=True)
class Call:
    """`given` has the positional arguments under 0, 1 and so on, and the others under names."""

    function: Callable
    given: dict


def call(function, /, *arguments, **keywords):
    return Call(function, dict(enumerate(arguments)) | keywords)


class Fresh:
    """An argument that a call uses up, and so is made anew for each."""

    def __init__(self, make):
        self.make = make


def items(value):
    if type(value) in (tuple, list):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if type(value) is dict else {}


def rebuilt(value, parts):
    """Give a container like `value` that holds `parts`. A dataclass's own checks are skipped."""
    if type(value) in (tuple, list):
        return type(value)(parts.values())
    if type(value) is dict:
        return parts
    other = copy.copy(value)
    vars(other).update(parts)
    return other


def renewed(value):
    """Copy whatever a call or a mutation could change."""
    if isinstance(value, Fresh):
        return value.make()
    if type(value) in (np.ndarray, gs.Array):
        return value.copy()
    parts = {key: renewed(part) for key, part in items(value).items()}
    return rebuilt(value, parts) if parts else value


def places(value, path=()):
    """Give the path to each part of the arguments, at any depth, and the part."""
    for key, part in list(items(value).items())[: _WIDEST if type(value) is not dict else None]:
        yield (*path, key), part
        yield from places(part, (*path, key))


def changed(value, path, change):
    if not path:
        return change(value)
    parts = dict(items(value))
    parts[path[0]] = changed(parts[path[0]], path[1:], change)
    return rebuilt(value, parts)


def function_of(member):
    """Give what a class's member does, as a function of the instance and the other arguments."""
    return member if callable(member) else member.__get__


def filled(function, known, /, *arguments, **overrides):
    """Call with every parameter: from the overrides, else from `known`, else its default."""
    given = dict(enumerate(arguments))
    for parameter in list(inspect.signature(function).parameters.values())[len(arguments) :]:
        name = parameter.name
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            value = overrides.pop(name, known.get(name, parameter.default))
            assert value is not parameter.empty, f"{function} needs a value for {name}"
            given[len(given) if parameter.kind == parameter.POSITIONAL_ONLY else name] = value
    return Call(function, given | overrides)
