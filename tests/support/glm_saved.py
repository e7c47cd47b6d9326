"""The models of tests/saved/1/glm/, chosen because later releases changed their defaults.

Release 0.1.0 wrote that folder by running this file. It is never written again.
"""

import pickle
import warnings
from pathlib import Path

import numpy as np

import gpustat as gs
from gpustat._io import files
from gpustat._io.checkpoint_file import CheckpointFile
from tests.support.saved import FIELD, ROWS, RUN, TABLE, states

FOLDER = Path(__file__).parents[1] / "saved" / "1" / "glm"
X = np.column_stack([TABLE["age"], ROWS < 3])
WEIGHTS = 1.0 * (ROWS % 3 > 0)
FAR = np.column_stack([np.where(WEIGHTS, TABLE["age"], 900 + ROWS), np.sin(ROWS)])
PEOPLE = TABLE | {"name": [f"PRIVATE{row % 6}" for row in ROWS]}


def dummy():
    return gs.GLM(X, TABLE["claims"], "poisson", device="cpu")


def weightless():
    return gs.GLM(FAR, TABLE["claims"], "poisson", weights=WEIGHTS, device="cpu")


def narrow():
    return gs.GLM(X.astype("f4"), TABLE["claims"], "poisson", device="cpu")


def fits():

    people = gs.GLM.from_formula("claims ~ age + zone", PEOPLE, weights="years", device="cpu")
    classes = gs.GLM(X, TABLE["grade"], "multinomial", device="cpu")
    alone = gs.GLM(np.c_[X, ROWS == 9], FIELD, device="cpu")
    return {
        "clustered": people.fit(cov_type="cluster", groups="name"),
        "ridge": classes.fit(penalty=0.1),
        "alone": alone.fit(cov_type="HC0"),
        "weightless": weightless().fit(),
        "narrow": narrow().fit(),
    }


def answers(fit, has_rows):
    new = TABLE if "age" in fit.names else np.eye(3)[:, : 2 + ("x3" in fit.names)]
    results = [fit.params, fit.bse, fit.pvalues, fit.conf_int(), fit.predict(new, interval=True)]
    if fit.classes:
        return [*results, fit.fittedvalues] if has_rows else results
    results.append(list(fit.wald_test(fit.names[1:3])))
    return (
        [*results, fit.leverage, fit.fittedvalues, fit.model.dtype.itemsize]
        if has_rows
        else results
    )


def write_all():
    FOLDER.mkdir()
    expected = {}
    for make, fraction in [(dummy, 0.2), (weightless, 0.2), (narrow, 0.97)]:
        posterior, written = states(make(), **RUN)
        name = f"{make.__name__}.checkpoint"
        CheckpointFile(FOLDER / name).write(*written[int(fraction * len(written))])
        expected[name] = posterior.draws
    for name, fit in fits().items():
        fit.save(FOLDER / f"{name}.gpustat")
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(fit))
        expected |= {
            f"{name}:{i}": np.asarray(answer) for i, answer in enumerate(answers(fit, True))
        }
    np.savez_compressed(FOLDER / "expected.npz", **expected)


if __name__ == "__main__":
    assert files.VERSION == 1
    warnings.simplefilter("ignore", gs.ConvergenceWarning)
    write_all()
