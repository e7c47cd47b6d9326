"""Valid calls of the public Python layer. Distributed models are left out: they need a cluster."""

import copyreg
import functools
import inspect
from pathlib import Path

import numpy as np
import pandas as pd

import gpustat as gs
from tests.fuzz.calls import Fresh, call, call_with_defaults, function_of
from tests.fuzz.core_calls import array_arguments

MODULES = [gs, gs.linalg, gs.random, gs.car, gs.priors]
CONSTRUCTED = [gs.GLM, gs.GLMM, gs.CAR, gs.car.Neighbours]
RESULTS = [gs.GLMFit, gs.GLMMFit, gs.Posterior, gs.GLMMPosterior, gs.CARPosterior, gs.car.Structure]
RESULTS += [gs.GLMPath]
PICKLES = [f"pickled {kind.__name__}" for kind in (gs.Array, gs.Device, *CONSTRUCTED, *RESULTS)]
# These only hand a model or a finished result to another library.
_EXPORTS = ("plot", "plot_map", "plot_random_effects", "to_arviz", "to_jax", "to_pytensor")
_EXPORTS += ("plot_lift", "plot_calibration", "plot_effect")


def entry_points():
    """Find the public functions, and the models' and results' methods and properties."""
    functions = {}
    for module in MODULES:
        for name in module.__all__:
            value = getattr(module, name)
            is_constructed = value in CONSTRUCTED or (
                module is gs.priors and not inspect.isabstract(value)
            )
            if is_constructed or inspect.isfunction(value):
                functions[f"{module.__name__}.{name}"] = value
    for kind in CONSTRUCTED + RESULTS:
        for name, member in inspect.getmembers(kind):
            is_code = callable(member) or isinstance(member, property | functools.cached_property)
            if is_code and not name.startswith("_") and name not in _EXPORTS:
                functions[f"gpustat.{kind.__name__}.{name}"] = function_of(member)
    return functions


def _unpickle(make, arguments, state=None):
    """Rebuild an object from its reduced form, as pickle does."""
    instance = make(*arguments)
    if state is not None:
        getattr(instance, "__setstate__", vars(instance).update)(state)
    return instance


def _pickled(instance):
    make, arguments, *state = instance.__reduce_ex__(4)[:3]
    if make is copyreg.__newobj__:
        make, arguments = functools.partial(make, *arguments), ()
    return call(functools.partial(_unpickle, make), arguments, *state)


def _written(name, write):
    """Return an argument that names a file, written anew for each call in the worker's folder."""
    return Fresh(lambda: (write(Path(name)), name)[1])


def _mixed_model():
    """Return a mixed model and its results, with the valid calls that differ from a GLM's."""
    rng, g = np.random.default_rng(0), np.arange(30) % 5
    data = {"y": g + rng.normal(size=30), "u": rng.normal(size=30), "g": g, "h": np.arange(30) % 2}
    model = gs.GLMM("y ~ u + (1 | g)", data)
    counts = {"formula": "h ~ u + (u || g)", "data": data, "family": "poisson"}
    new = {"u": np.zeros(2), "g": np.array([1, 9])}
    posterior = model.sample(20, tune=5, seed=1, progress=False, effect_memory=1600)
    return [model, model.fit(), posterior], {
        "GLMM": [{"formula": model.formula, "data": data}, counts | {"weights": np.ones(30)}],
        "GLMMFit.exceedance": [{"group": "g"}],
        "GLMMFit.lr_test": [{"other": gs.GLMM("y ~ u + (u || g)", data).fit()}],
        "GLMMFit.predict": [{"new": new, "new_levels": "population", "interval": 0.9}],
        **{
            f"{result}.{method}": [{"new": data, "missing": "drop", "weights": np.arange(30)}]
            for result in ("GLMMFit", "GLMMPosterior")
            for method in ("evaluate", "lift_table")
        },
        **{
            f"{result}.{method}": [
                {"variables": "u", "by": "g", "new": data},
                {"variables": ["u"], "new": data, "weights": "h", "random_effects": False},
            ]
            for result in ("GLMMFit", "GLMMPosterior")
            for method in ("marginal_effects", "marginal_means")
        },
        "GLMMFit.simulate": [{"new": new}],
        "GLMMFit.wald_test": [{"hypothesis": "u = 1"}],
        "GLMM.sample": [
            {"effect_memory": 500},
            {"chains": 2, "prior": {"sd": gs.priors.HalfNormal(1), "coef": gs.priors.Horseshoe()}},
        ],
        "GLMMPosterior.exceedance": [{"group": "g"}],
        "GLMMPosterior.predict": [
            {"new": new, "new_levels": "draw", "which": "response", "thin": 4}
        ],
        "GLMMPosterior.random_effect_draws": [{"group": "g"}],
        "GLMMPosterior.random_effect_summary": [{"group": "g"}],
    }


def _models():
    rng = np.random.default_rng(0)
    X, y, ones = rng.normal(size=(30, 2)), np.arange(30) % 3, np.ones(30)
    data = {"y": y, "u": X[:, 0], "g": np.array(list("ab") * 15)}
    adjacency = np.eye(5, k=1) + np.eye(5, k=-1)
    model = gs.GLM(X, y, "poisson", offset=ones)
    structures = [gs.car.graph(adjacency), gs.car.rw1(6)]
    car = gs.CAR(X[:, 0], gs.car.grid(5, 6), X=X[:, 1:])
    fit, draws = model.fit(), {"draws": 5, "seed": 1, "progress": False}
    instances = [model, car, gs.car.Neighbours(adjacency), fit, model.sample(tune=5, **draws)]
    instances += [car.sample(**draws), structures[0]]
    instances += [model.fit_path(penalties=3, folds=2, seed=1)]
    known = {
        **{"params": fit.all_params, "new": X[:3], "hypothesis": "x1 = x2", "tune": 5, **draws},
        **{"other": gs.GLM(X[:, :1], y, "poisson", offset=ones).fit(), "path": "saved"},
        **{"s": np.array([0.2, 0.4]), "n": 5, "rows": 2, "cols": 3, "structure": structures[0]},
        **{"matrix": adjacency, "ids": list("abcde"), "W": adjacency, "Q": np.eye(3) + 1},
        **{"df": 3.0, "loc": 0.0, "scale": 1.0, "rate": 1.0, "a": 2.0, "b": 3.0},
        "contrasts": "Intercept",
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
        "GLM.fit_path": [
            {"penalties": 3, "folds": 2, "groups": np.arange(30) // 5, "min_ratio": 0.1},
            {"penalties": [0.1, 1], "folds": np.arange(30) % 2, "penalty_weights": [1, 2]},
        ],
        "GLMFit.conf_int": [{"method": "profile", "names": ["x1"]}],
        "GLMFit.contrast": [{"contrasts": {"d": {"x1": 1, "x2": -1}, "all": np.eye(3)}}],
        "GLMPath.fit_at": [{"penalty": 0.1}],
        "GLM.sample": [{"prior": {"coef": gs.priors.StudentT(3, 0, 1)}}],
        **{
            f"{result}.{method}": [{"y": y[:3], "offset": 0.0, "freq_weights": y[:3]}]
            for result in ("GLMFit", "Posterior")
            for method in ("evaluate", "lift_table")
        },
        **{
            f"{result}.{method}": [{"variables": "x1", "by": y[:3], "weights": 1, "offset": 0.0}]
            for result in ("GLMFit", "Posterior")
            for method in ("marginal_effects", "marginal_means")
        },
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
        "compare": [{"models": {"a": fit, "b": fit}}],
        "load": [{"path": _written("fit", fit.save)}],
    }
    mixed_instances, mixed_variants = _mixed_model()
    return instances + mixed_instances, known, variants | mixed_variants


def calls():
    """Yield the name of each entry point with a valid call. Some have several."""
    instances, model_values, variants = _models()
    array_values = array_arguments()
    a, owners = array_values["a"], {type(instance).__name__: instance for instance in instances}
    variants |= {"squeeze": [{"a": a[None]}], "linalg.norm": [{}, {"ord": 2, "axis": (0, 1)}]}
    for name, function in entry_points().items():
        short_name = name.removeprefix("gpustat.")
        owner, _, member = short_name.rpartition(".")
        is_model_call = owner in (*owners, "car", "priors") or short_name in owners
        bound = [owners[owner]] if owner in owners and member != "from_formula" else []
        if getattr(function, "__name__", "") == "__get__":
            yield name, call(function, *bound)
        elif short_name == "where":
            yield name, call(function, a > 2, a, 0.0, dtype="f8")
        else:
            for overrides in variants.get(short_name, [{}]):
                yield (
                    name,
                    call_with_defaults(
                        function,
                        model_values if is_model_call else array_values,
                        *bound,
                        **overrides,
                    ),
                )
    for instance in [a, a.device, *instances]:
        yield f"pickled {type(instance).__name__}", _pickled(instance)
