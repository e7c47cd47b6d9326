"""Stopping runs, resuming them, and comparing what they give."""

import pickle
import subprocess
import time

import numpy as np
import pytest

import gpustat as gs
from gpustat._io import files
from tests.support.common import environment, python_command, run_python

RUN = {"draws": 60, "seed": 1, "progress": False}

# Such a run spends most of its time writing, so that is where most kills land.
_SCRIPT = """
    import pickle, warnings
    from gpustat._car import sampling
    from gpustat._glm import runs
    from gpustat._io import checkpoints

    warnings.simplefilter("ignore")
    checkpoints._MIN_SECONDS, checkpoints._MAX_WRITING_FRACTION = 0, np.inf
    sampling._MAX_BATCH = 64
    runs._SLICE_SECONDS = 0.002
    rng = np.random.default_rng(0)
    posterior = {model}.sample({draws}, seed=3, progress=False, checkpoint={path!r})
    with open({out!r}, "wb") as file:
        pickle.dump(posterior, file)
"""


def sample(model, path, **options):
    return model.sample(**{**RUN, **options}, checkpoint=path)


def contents(posterior):
    """Give all the numbers that a run made."""
    if isinstance(posterior, gs.CARPosterior):
        fields = posterior.phi_mean, posterior.phi_sd, posterior.phi(3)
        return posterior.draws, posterior.acceptance, posterior.seed, *fields
    effects = posterior._effects if isinstance(posterior, gs.GLMMPosterior) else []
    return posterior.draws, posterior.stats, posterior.seed, [vars(each) for each in effects]


def refusal(model, path, **options):
    """Check that a file is refused and left alone, and give the message."""
    before = path.read_bytes()
    with pytest.raises(ValueError, match="cannot resume from") as caught:
        sample(model, path, **options)
    assert path.name in str(caught.value)
    assert path.read_bytes() == before
    return str(caught.value)


def _header(path):
    """Give the bytes that each write changes last."""
    return path.read_bytes()[:128] if path.exists() else None


def check_kills(tmp_path, model, draws):
    """Kill a run several times, and compare its end with an unbroken run's. `model` is code."""
    folder, whole, out = tmp_path / "runs", tmp_path / "whole", tmp_path / "out"
    folder.mkdir()
    path = folder / "run.checkpoint"
    run_python(_SCRIPT.format(model=model, draws=draws, out=str(whole), path=None))
    script = _SCRIPT.format(model=model, draws=draws, out=str(out), path=str(path))
    for pause in (0, 0.003, 0.01, 0.02):
        before = _header(path)
        with subprocess.Popen(python_command(script), env=environment()) as child:
            while child.poll() is None and _header(path) == before:
                time.sleep(0.001)
            time.sleep(pause)
            child.kill()
        assert pause or not out.exists()
    (folder / f"{files._partial_prefix(path)}0.partial").touch()
    run_python(script)
    np.testing.assert_equal(*(contents(pickle.loads(each.read_bytes())) for each in (out, whole)))
    assert list(folder.iterdir()) == [path]
