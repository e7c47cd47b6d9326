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

LISTING = Path(__file__).parents[1] / "interface.txt"
MODULES = [gs, gs.car, gs.distributed, gs.linalg, gs.priors, gs.random]
CONSTRUCTED = (gs.CAR, gs.GLM, gs.distributed.GLM, gs.car.Neighbours, gs.priors.Prior)


def public(names):
    return sorted(name for name in names if not name.startswith("_"))


def examples():
    """Give an object of each class whose attributes are set on the object."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 1)), rng.normal(size=50)
    glm, car = gs.GLM(X, y, device="cpu"), gs.CAR(y, gs.car.rw1(50), device="cpu")
    fit = glm.fit()
    made = [glm, fit, fit.summary(), glm.sample(seed=0, progress=False), car]
    made += [car.sample(10, progress=False), gs.car.Neighbours([[0, 1], [1, 0]])]
    made += [gs.asarray(X, device="cpu").qr(pivoting=True)]

    with (
        gs.distributed.local_cluster(["cpu"]) as cluster,
        Client(cluster) as client,
        gs.distributed.GLM(da.from_array(X), da.from_array(y), client=client) as spread,
    ):
        made.append(spread)
    return {type(each): each for each in made}


def members(kind, example):
    """Name what a class and its objects have, beyond what Python's own bases give."""
    names = {name for base in kind.__mro__ if "gpustat" in base.__module__ for name in vars(base)}
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    return public(names | set(getattr(example, "__dict__", ())))


def walk():
    """Give each public name's owner and value, which is None for an object's plain attribute."""
    made, found = examples(), {}
    for module in MODULES:
        for name in module.__all__:
            path = f"{module.__name__}.{name}".removeprefix("gpustat.")
            found[path] = module, (value := getattr(module, name))
            for member in members(value, made.get(value)) if inspect.isclass(value) else ():
                own = getattr(value, member, None)
                is_coded = callable(own) or hasattr(own, "__get__")
                found[f"{path}.{member}"] = value, own if is_coded else None
    return found


def signature(value):
    """Write the parameters without their types, or nothing if users do not call this."""
    if not callable(value) or (inspect.isclass(value) and not issubclass(value, CONSTRUCTED)):
        return ""
    parameters = inspect.signature(value).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(bare))


def parameters(text):
    """Give (name, default) for those that go by position, and for those that go by keyword."""
    listed = ast.parse(f"def _{text}: ...").body[0].args
    placed = [*listed.posonlyargs, *listed.args]
    defaults = [None] * (len(placed) - len(listed.defaults)) + listed.defaults + listed.kw_defaults
    pairs = [
        (each.arg, default and ast.unparse(default))
        for each, default in zip(placed + listed.kwonlyargs, defaults, strict=True)
    ]
    rest = [(f"*{each.arg}", "()") for each in (listed.vararg, listed.kwarg) if each]
    return pairs[: len(placed)], pairs[len(listed.posonlyargs) :] + rest


def keeps(old, new):
    """Whether every call that the old signature took means the same to the new."""
    if not (old and new):
        return old == new
    (old_placed, old_named), (new_placed, new_named) = parameters(old), parameters(new)
    added = {*new_placed, *new_named} - {*old_placed, *old_named}
    return (
        new_placed[: len(old_placed)] == old_placed
        and set(old_named) <= set(new_named)
        and all(default is not None for _, default in added)
    )


def listing(names):
    return "".join(f"{path}{signature(names[path][1])}\n" for path in sorted(names))


def broken(names):
    promised = re.findall(r"^([\w.]+)(.*)", LISTING.read_text(), re.MULTILINE)
    assert len(promised) > 400
    return [
        path + old
        for path, old in promised
        if path not in names or not keeps(old, signature(names[path][1]))
    ]


@pytest.fixture(scope="module")
def names():
    return walk()


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_shows_only_what_it_exports(module):
    assert module.__doc__
    assert public(dir(module)) == sorted(module.__all__)


def test_every_public_name_is_documented(names):
    def is_documented(path, owner, value):
        if value is None:
            return re.search(rf"\b{path.rpartition('.')[2]}\b", owner.__doc__)
        text = value.__doc__ or ""
        return text.strip() and not text.startswith(f"{getattr(value, '__name__', '')}(")

    assert [path for path, found in names.items() if not is_documented(path, *found)] == []


def test_nothing_that_was_promised_has_changed(names):
    assert broken(names) == []


def test_every_public_name_is_promised(names):
    assert LISTING.read_text() == listing(names), (
        "run tests/project/test_interface.py to add what is new"
    )


@pytest.mark.parametrize(
    ("new", "is_kept"),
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
def test_only_additions_keep_a_signature(new, is_kept):
    assert keeps("(a, b=1, *, c=2)", new) == is_kept


if __name__ == "__main__":
    now = walk()
    if LISTING.exists() and (lost := broken(now)):
        raise SystemExit("These were promised, and have changed:\n" + "\n".join(lost))
    LISTING.write_text(listing(now))
