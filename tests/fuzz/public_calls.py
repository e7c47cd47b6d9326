"""Valid calls of the public Python layer. Distributed models are left out: they need a cluster."""

import copyreg
import functools
import inspect
from pathlib import Path

import numpy as np
import pandas as pd

import gpustat as gs
from tests.fuzz.calls import Fresh, call, filled, function_of
from tests.fuzz.core_calls import array_arguments

MODULES = [gs, gs.linalg, gs.random, gs.car, gs.priors]
MADE_BY_USERS = [gs.GLM, gs.CAR, gs.car.Neighbours]
RESULTS = [gs.GLMFit, gs.Posterior, gs.CARPosterior, gs.car.Structure]
PICKLES = [f"pickled {kind.__name__}" for kind in (gs.Array, gs.Device, *MADE_BY_USERS, *RESULTS)]
_DRAWINGS = ("plot", "to_arviz")  # they only hand finished results to other libraries


def entry_points():
    """Find the public functions, and the models' and results' methods and properties."""
    found = {}
    for module in MODULES:
        for name in module.__all__:
            own = getattr(module, name)
            is_made = own in MADE_BY_USERS or (module is gs.priors and not inspect.isabstract(own))
            if is_made or inspect.isfunction(own):
                found[f"{module.__name__}.{name}"] = own
    for kind in MADE_BY_USERS + RESULTS:
        for name, member in inspect.getmembers(kind):
            is_code = callable(member) or isinstance(member, property | functools.cached_property)
            if is_code and not name.startswith("_") and name not in _DRAWINGS:
                found[f"gpustat.{kind.__name__}.{name}"] = function_of(member)
    return found


def _unpickle(make, arguments, state=None):
    """What pickle does with an object's reduced form."""
    own = make(*arguments)
    if state is not None:
        getattr(own, "__setstate__", vars(own).update)(state)
    return own


def _pickled(own):
    make, arguments, *state = own.__reduce_ex__(4)[:3]
    if make is copyreg.__newobj__:
        make, arguments = functools.partial(make, *arguments), ()
    return call(functools.partial(_unpickle, make), arguments, *state)


def _written(name, write):
    """A file in the current folder, which is the worker's own."""
    return Fresh(lambda: (write(Path(name)), name)[1])


def _models():
    rng = np.random.default_rng(0)
    X, y, ones = rng.normal(size=(30, 2)), np.arange(30) % 3, np.ones(30)
    data = {"y": y, "u": X[:, 0], "g": np.array(list("ab") * 15)}
    links = np.eye(5, k=1) + np.eye(5, k=-1)
    model = gs.GLM(X, y, "poisson", offset=ones)
    structures = [gs.car.graph(links), gs.car.rw1(6)]
    car = gs.CAR(X[:, 0], gs.car.grid(5, 6), X=X[:, 1:])
    fit, draws = model.fit(), {"draws": 5, "seed": 1, "progress": False}
    instances = [model, car, gs.car.Neighbours(links), fit, model.sample(tune=5, **draws)]
    instances += [car.sample(**draws), structures[0]]
    known = {
        **{"params": fit.all_params, "new": X[:3], "hypothesis": "x1 = x2", "tune": 5, **draws},
        **{"other": gs.GLM(X[:, :1], y, "poisson", offset=ones).fit(), "path": "saved"},
        **{"s": np.array([0.2, 0.4]), "n": 5, "rows": 2, "cols": 3, "structure": structures[0]},
        **{"matrix": links, "ids": list("abcde"), "W": links, "Q": np.eye(3) + 1},
        **{"df": 3.0, "loc": 0.0, "scale": 1.0, "rate": 1.0},
    }
    variants = {
        "GLM": [
            {"X": X, "y": y, "family": "binomial", "trials": ones * 3, "missing": "drop"},
            {"X": pd.DataFrame(X), "y": y, "family": "ordinal", "classes": [0, 1, 2]},
            {"X": gs.asarray(X), "y": y, "weights": ones, "dtype": "f2", "memory_limit": 1e9},
            {"X": X, "y": y, "family": "multinomial", "offset": X},
        ],
        "GLM.from_formula": [{"formula": "y ~ u + g", "data": data}],
        "GLM.fit": [
            {"scale": None, "cov_type": "cluster", "groups": y},
            {"penalty": 0.1, "scale": None},
        ],
        "GLM.sample": [{"prior": {"coef": gs.priors.StudentT(3, 0, 1)}}],
        "GLMFit.predict": [{"offset": 0.0, "interval": 0.9}],
        "Posterior.predict": [{"offset": 0.0, "which": "response"}],
        "CAR": [
            {
                "y": X[:, 0],
                "structures": structures[:1] + structures[1:],
                "prior": gs.priors.Gamma(2, 2),
            },
            {"y": X[:, 0].reshape(5, 6), "structures": gs.car.grid(5, 6), "X": X[:, 1:]},
        ],
        "priors.Gamma": [{"shape": 2.0}],
        "car.graph": [{}, {"W": {"a": ["b"], "b": {"a": 1.0}}}],
        "car.read_neighbours": [
            {"path": _written("links.csv", lambda p: p.write_text("1,2\n2,3"))}
        ],
        "load": [{"path": _written("fit", fit.save)}],
    }
    return instances, known, variants


def calls():
    """Give pairs of an entry point's name and a call of it."""
    instances, of_models, variants = _models()
    of_arrays = array_arguments()
    a, owners = of_arrays["a"], {type(own).__name__: own for own in instances}
    variants |= {"squeeze": [{"a": a[None]}], "linalg.norm": [{}, {"ord": 2, "axis": (0, 1)}]}
    for name, function in entry_points().items():
        short = name.removeprefix("gpustat.")
        owner, _, member = short.rpartition(".")
        is_of_models = owner in (*owners, "car", "priors") or short in owners
        own = [owners[owner]] if owner in owners and member != "from_formula" else []
        if getattr(function, "__name__", "") == "__get__":
            yield name, call(function, *own)
        elif short == "where":
            yield name, call(function, a > 2, a, 0.0, dtype="f8")
        else:
            for given in variants.get(short, [{}]):
                yield (
                    name,
                    filled(function, of_models if is_of_models else of_arrays, *own, **given),
                )
    for own in [a, a.device, *instances]:
        yield f"pickled {type(own).__name__}", _pickled(own)
