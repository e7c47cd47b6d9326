"""The public interface: all of it is documented, and none of it is ever taken away.

interface.txt lists what has been promised. To add the new names and arguments to it, run this file.
"""

import ast
import dataclasses
import inspect
import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client

import gpustat as gs
import gpustat.sklearn

LISTING = Path(__file__).parents[1] / "interface.txt"
MODULES = [gs, gs.car, gs.distributed, gs.linalg, gs.priors, gs.random, gpustat.sklearn]
CONSTRUCTED = (gs.CAR, gs.GLM, gs.GLMM, gs.distributed.GLM, gs.car.Neighbours, gs.priors.Prior)
CONSTRUCTED += (gpustat.sklearn.GLMClassifier, gpustat.sklearn.GLMRegressor)


def public(names):
    return sorted(name for name in names if not name.startswith("_"))


def examples():
    """Return an instance of each class that sets attributes on its instances."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 1)), rng.normal(size=50)
    glm, car = gs.GLM(X, y, device="cpu"), gs.CAR(y, gs.car.rw1(50), device="cpu")
    fit = glm.fit()
    instances = [glm, fit, fit.summary(), glm.sample(seed=0, progress=False), car]
    instances += [car.sample(10, progress=False), gs.car.Neighbours([[0, 1], [1, 0]])]
    mixed = gs.GLMM("y ~ (1 | g)", {"y": y, "g": np.arange(50) % 5}, device="cpu")
    instances += [mixed, mixed.fit(), mixed.sample(seed=0, progress=False)]
    instances += [gs.compare([fit]), glm.fit_path(penalties=2, folds=2, seed=0)]
    instances += [gpustat.sklearn.GLMRegressor(device="cpu").fit(X, y)]
    instances += [gpustat.sklearn.GLMClassifier(device="cpu").fit(X, y > 0)]
    instances += [gs.asarray(X, device="cpu").qr(pivoting=True)]

    with (
        gs.distributed.local_cluster(["cpu"]) as cluster,
        Client(cluster) as client,
        gs.distributed.GLM(da.from_array(X), da.from_array(y), client=client) as distributed_model,
    ):
        instances.append(distributed_model)
    return {type(instance): instance for instance in instances}


def members(kind, example):
    """List the public members that gpustat defines on a class or on its instance."""
    names = {name for base in kind.__mro__ if "gpustat" in base.__module__ for name in vars(base)}
    names = {name for name in names if not re.fullmatch(r"set_\w+_request", name)}  # scikit-learn's
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    return public(names | set(getattr(example, "__dict__", ())))


def public_names():
    """Map each public name to its owner and value. An instance attribute's value is None."""
    instances, names = examples(), {}
    for module in MODULES:
        for name in module.__all__:
            path = f"{module.__name__}.{name}".removeprefix("gpustat.")
            names[path] = module, (value := getattr(module, name))
            for member in members(value, instances.get(value)) if inspect.isclass(value) else ():
                attribute = getattr(value, member, None)
                is_code = callable(attribute) or hasattr(attribute, "__get__")
                names[f"{path}.{member}"] = value, attribute if is_code else None
    return names


def signature(value):
    """Format the parameters without their types, or return "" if users do not call this."""
    if not callable(value) or (inspect.isclass(value) and not issubclass(value, CONSTRUCTED)):
        return ""
    parameters = inspect.signature(value).parameters.values()
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in parameters
        if parameter.name != "self"
    ]
    return str(inspect.Signature(bare))


def parameters(text):
    """List (name, default) for the positional parameters, and for the keyword parameters."""
    listed = ast.parse(f"def _{text}: ...").body[0].args
    positional = [*listed.posonlyargs, *listed.args]
    defaults = (
        [None] * (len(positional) - len(listed.defaults)) + listed.defaults + listed.kw_defaults
    )
    pairs = [
        (parameter.arg, default and ast.unparse(default))
        for parameter, default in zip(positional + listed.kwonlyargs, defaults, strict=True)
    ]
    rest = [(f"*{parameter.arg}", "()") for parameter in (listed.vararg, listed.kwarg) if parameter]
    return pairs[: len(positional)], pairs[len(listed.posonlyargs) :] + rest


def is_compatible(old, new):
    """Tell whether every call that the old signature accepts means the same to the new one."""
    if not (old and new):
        return old == new
    (old_positional, old_named), (new_positional, new_named) = parameters(old), parameters(new)
    added = {*new_positional, *new_named} - {*old_positional, *old_named}
    return (
        new_positional[: len(old_positional)] == old_positional
        and set(old_named) <= set(new_named)
        and all(default is not None for _, default in added)
    )


def listing(names):
    return "".join(f"{path}{signature(names[path][1])}\n" for path in sorted(names))


def broken_promises(names):
    promised = re.findall(r"^([\w.]+)(.*)", LISTING.read_text(), re.MULTILINE)
    assert len(promised) > 400
    return [
        path + old
        for path, old in promised
        if path not in names or not is_compatible(old, signature(names[path][1]))
    ]


@pytest.fixture(scope="module")
def names():
    return public_names()


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_shows_only_what_it_exports(module):
    assert module.__doc__
    optional = {"sklearn"}  # it is there once imported, but a star import must not need it
    assert public(set(dir(module)) - optional) == sorted(module.__all__)


def test_every_public_name_is_documented(names):
    def is_documented(path, owner, value):
        if value is None:
            return re.search(rf"\b{path.rpartition('.')[2]}\b", owner.__doc__)
        text = value.__doc__ or ""
        return text.strip() and not text.startswith(f"{getattr(value, '__name__', '')}(")

    assert [path for path, entry in names.items() if not is_documented(path, *entry)] == []


def test_nothing_that_was_promised_has_changed(names):
    assert broken_promises(names) == []


def test_every_public_name_is_promised(names):
    assert LISTING.read_text() == listing(names), (
        "run tests/project/test_interface.py to add what is new"
    )


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("(a, b=1, *, c=2)", True),
        ("(a, b=1, d=0, *, e=0, c=2)", True),
        ("(a, b=1, c=2)", True),
        ("(a, d=0, b=1, *, c=2)", False),
        ("(a, *, b=1, c=2)", False),
        ("(a, /, b=1, *, c=2)", False),
        ("(a, b=0, *, c=2)", False),
        ("(a, b=1, *, d=2)", False),
        ("(a, b=1, *, c=2, d)", False),
        ("", False),
    ],
)
def test_only_additions_keep_a_signature(new, expected):
    assert is_compatible("(a, b=1, *, c=2)", new) == expected


if __name__ == "__main__":
    now = public_names()
    if LISTING.exists() and (lost := broken_promises(now)):
        raise SystemExit("These were promised, and have changed:\n" + "\n".join(lost))
    LISTING.write_text(listing(now))
