"""The pickles in tests/saved/1/names/, which gpustat 0.1 wrote by running this file with -P.

A pickle refers to a function or a class by its module and name. `names.json` has one pickle for
each public function, class and method. The other files hold the small objects that results give.
"""

import inspect
import json
import pickle
from pathlib import Path

import numpy as np

import gpustat as gs

FOLDER = Path(__file__).parents[1] / "saved" / "1" / "names"
MODULES = [gs, gs.car, gs.distributed, gs.linalg, gs.priors, gs.random]
X = np.column_stack([np.linspace(-1, 1, 40), np.cos(np.arange(40))])
Y = np.round(np.exp(1 + X[:, 0] + 0.3 * np.sin(7 * np.arange(40))))
MATRIX = np.array([[4.0, 1.0], [1.0, 3.0]])


def public_callables():
    """Give each public function, class and method by its dotted name."""
    callables = {}
    for module in MODULES:
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                callables[f"{module.__name__}.{name}"] = value
            if inspect.isclass(value):
                for member, method in inspect.getmembers(value, inspect.isfunction):
                    if not member.startswith("_"):
                        callables[f"{module.__name__}.{name}.{member}"] = method
    return callables


def small_objects():
    fit = gs.GLM(X, Y, "poisson", device="cpu").fit()
    a = gs.asarray(MATRIX, device="cpu")
    return {
        "summary": fit.summary(),
        "test": fit.wald_test("x1 = 0"),
        "errors": [
            kind("a message")
            for kind in (
                gs.ConvergenceWarning,
                gs.SeparationWarning,
                gs.DataWarning,
                gs.StreamingWarning,
                gs.DeviceError,
            )
        ],
        "priors": [
            gs.priors.Flat(),
            gs.priors.Normal(1, 2),
            gs.priors.Cauchy(1, 2),
            gs.priors.HalfNormal(2),
            gs.priors.HalfCauchy(2),
            gs.priors.Exponential(2),
            gs.priors.Gamma(2, 3),
        ],
        "factors": [a.qr(), a.qr(pivoting=True), a.eigh(), a.svd(), a.slogdet()],
        "device": gs.device("cpu"),
        "bound": fit.predict,
    }


def write_all():
    import dask.dataframe as dd
    import pandas as pd
    from distributed import Client

    texts = {name: pickle.dumps(value, 0).decode() for name, value in public_callables().items()}
    (FOLDER / "names.json").write_text(json.dumps(texts, indent=0) + "\n")
    objects = small_objects()
    (FOLDER / "objects.pickle").write_bytes(pickle.dumps(objects))
    (FOLDER / "summary.txt").write_text(objects["summary"].as_text())
    frame = dd.from_pandas(pd.DataFrame({"y": Y, "x": X[:, 0], "z": X[:, 1]}), 2)
    with (
        gs.distributed.local_cluster(["cpu"]) as cluster,
        Client(cluster) as client,
        gs.distributed.GLM.from_formula("y ~ x + z", frame, "poisson", client=client) as model,
    ):
        (FOLDER / "distributed-model.pickle").write_bytes(pickle.dumps(model))
        (FOLDER / "distributed-fit.pickle").write_bytes(pickle.dumps(model.fit()))


if __name__ == "__main__":
    write_all()
