"""The public docstrings: their examples run, and the main ones have the standard sections."""

import doctest
import inspect
import re
from typing import NoReturn

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
import gpustat.sklearn

MODULES = [gs, gs.car, gs.distributed, gs.linalg, gs.priors, gs.random, gpustat.sklearn]

# Users call these classes. They only receive instances of the others.
CONSTRUCTED = (gs.CAR, gs.GLM, gs.GLMM, gs.distributed.GLM, gs.car.Neighbours, gs.priors.Prior)
CONSTRUCTED += (gpustat.sklearn.GLMClassifier, gpustat.sklearn.GLMRegressor)

# scikit-learn adds methods such as set_fit_request to each subclass.
NOT_OURS = r"_|set_\w+_request$"

# These are written in C, so no annotation says that they return None.
RETURN_NOTHING = (gs.Array.fill, gs.Device.synchronize, gs.Device.trim)


def public_objects():
    """Map each public name to its object, including methods and properties.

    doctest's own finder would skip most of them, because their ``__module__`` is the public
    module and not the one that defines them.
    """
    objects = {}
    for module in MODULES:
        for name in module.__all__:
            path = f"{module.__name__}.{name}".removeprefix("gpustat.")
            objects[path] = value = getattr(module, name)
            bases = value.__mro__ if inspect.isclass(value) else ()
            members = {key for base in bases if "gpustat" in base.__module__ for key in vars(base)}
            for member in sorted(key for key in members if not re.match(NOT_OURS, key)):
                objects[f"{path}.{member}"] = getattr(value, member)
    return objects


OBJECTS = public_objects()


def docstring(name):
    return inspect.getdoc(OBJECTS[name]) or ""


def names_with_examples():
    """Return one name for each distinct docstring that has an example."""
    first_names = {}
    for name in OBJECTS:
        first_names.setdefault(docstring(name), name)
    return [name for text, name in first_names.items() if ">>>" in text]


def is_main_callable(name):
    """Leave out result classes, Device's methods, and Array's that repeat a public function."""
    value = OBJECTS[name]
    if inspect.isclass(value):
        return issubclass(value, CONSTRUCTED) and value is not gs.priors.Prior
    owner, _, member = name.rpartition(".")
    repeats_function = owner == "Array" and (member in OBJECTS or f"linalg.{member}" in OBJECTS)
    return callable(value) and not repeats_function


def required_sections(value):
    signature = inspect.signature(value)
    sections = {"Examples"}
    if set(signature.parameters) - {"self"}:
        sections.add("Parameters")
    returns_nothing = signature.return_annotation in (None, "None", NoReturn, "NoReturn")
    returns_nothing |= value in RETURN_NOTHING
    if not inspect.isclass(value) and not returns_nothing:
        sections.add("Returns")
    return sections


@pytest.mark.parametrize("name", names_with_examples())
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {"gs": gs, "np": np, "pd": pd}
    examples = doctest.DocTestParser().get_doctest(docstring(name), variables, name, None, 0)
    report = []
    results = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert results.attempted > 0
    assert results.failed == 0, "".join(report)


def test_the_main_callables_have_the_standard_sections():
    missing = {}
    for name in filter(is_main_callable, OBJECTS):
        sections = set(re.findall(r"^(\w+)\n-{3,}$", docstring(name), re.MULTILINE))
        if "Yields" in sections:  # a context manager's counterpart of Returns
            sections.add("Returns")
        if ">>>" not in docstring(name):
            sections.discard("Examples")
        if absent := required_sections(OBJECTS[name]) - sections:
            missing[name] = sorted(absent)
    assert missing == {}
