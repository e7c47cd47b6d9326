"""The models of tests/saved/1/car/, whose y is not in the graph's order.

Release 0.1.0 wrote that folder by running this file. It is never written again.
"""

import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import gpustat as gs
from gpustat._car import sampling
from gpustat._io import files
from gpustat._io.checkpoint_file import CheckpointFile
from tests.support.saved import FIELD, RUN, states

FOLDER = Path(__file__).parents[1] / "saved" / "1" / "car"
IDS = [40, 10, 30, 20, 60, 50]
CHAIN = {a: [IDS[j] for j in (i - 1, i + 1) if 0 <= j < 6] for i, a in enumerate(IDS)}


def areas(**options):
    y = pd.Series(FIELD[:5], [20, 60, 40, 50, 10])
    return gs.CAR(y, gs.car.graph(CHAIN), device="cpu", **options)


def panel():
    y = pd.DataFrame(FIELD[:24].reshape(4, 6), columns=sorted(IDS)).stack()[::-1]
    return gs.CAR(y, [gs.car.rw1(4), gs.car.graph(CHAIN)], X=np.arange(24) % 5, device="cpu")


def unlabelled():
    return gs.CAR(FIELD[:6], gs.car.graph(CHAIN), device="cpu")


def answers(post):
    """Return what does not depend on the signs of eigenvectors, and the areas' order."""
    labels = post.phi_mean.index.get_level_values(-1) if hasattr(post.phi_mean, "index") else []
    return [post.tau, post.phi_mean, post.phi_sd, post.fitted_mean, labels]


def write_all():
    expected = {}
    for make in (areas, panel, unlabelled):
        name = make.__name__
        with mock.patch.object(sampling, "_MAX_BATCH", 16):
            post, written = states(make(), **RUN)
        if make is areas:
            CheckpointFile(FOLDER / "areas.checkpoint").write(*written[0])
        post.save(FOLDER / f"{name}.gpustat")
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(post))
        for at, answer in enumerate([*answers(post), post.predict(5)]):
            expected[f"{name}:{at}"] = np.asarray(answer)
    np.savez_compressed(FOLDER / "expected.npz", **expected)


if __name__ == "__main__":
    assert files.VERSION == 1
    write_all()
