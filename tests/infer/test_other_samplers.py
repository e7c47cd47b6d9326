"""NumPyro's and PyMC's NUTS, with gpustat's likelihood, against gpustat's own draws."""

import functools
import pickle
import sys

import jax
import numpy as np
import numpyro
import pytest
from numpyro import distributions
from numpyro.infer import MCMC, NUTS

import gpustat as gs
from benchmarks import moments
from tests.support.common import run
from tests.support.glm import LIMIT, simulate

LEVELS = 5
CODES = np.arange(300) % LEVELS
PRIOR = {
    "Intercept": gs.priors.Normal(0, 2),
    "coef": gs.priors.Normal(0, 0.1),
    "shape": gs.priors.Exponential(0.5),
}


@functools.cache
def problem():
    return simulate("negative_binomial-log", len(CODES), row_data=["exposure"])


@functools.cache
def own_draws():
    """The peers add an effect for each level through the offset. Here those are columns."""
    model = problem().model(X=np.column_stack([problem().X, np.eye(LEVELS)[CODES]]))
    draws = model.sample(4000, prior=PRIOR, seed=1, progress=False).draws
    return draws[..., [*range(4), -1, *range(4, 4 + LEVELS)]]


def assert_same_posterior(draws):
    for estimate in (moments.mean, moments.variance):
        (ours, our_error), (theirs, their_error) = estimate(own_draws()), estimate(draws)
        np.testing.assert_array_less(
            np.abs(ours - theirs), LIMIT * np.hypot(our_error, their_error)
        )


@pytest.mark.long
@pytest.mark.no_asan
def test_numpyro():
    f = problem().model().to_jax()

    def model():
        coefs = numpyro.sample("coefs", distributions.Normal(0, np.array([2, 0.1, 0.1, 0.1])))
        shape = numpyro.sample("shape", distributions.Exponential(0.5))
        effects = numpyro.sample("effects", distributions.Normal(0, 0.1).expand([LEVELS]))
        params = jax.numpy.append(coefs, shape)
        numpyro.factor("y", f(params, effects[CODES]))
        numpyro.deterministic("all", jax.numpy.append(params, effects))

    options = {"num_chains": 4, "chain_method": "vectorized", "progress_bar": False}
    with jax.enable_x64(True):
        mcmc = MCMC(NUTS(model, max_tree_depth=5), num_warmup=150, num_samples=200, **options)
        mcmc.run(jax.random.key(0))
        assert_same_posterior(np.asarray(mcmc.get_samples(group_by_chain=True)["all"]))


# PyMC runs in a process of its own, as it forks, and JAX's threads make that unsafe in this one.
PYMC_SCRIPT = """
import pickle

import numpy as np
import pymc as pm

if __name__ == "__main__":
    with open({path!r}, "rb") as file:
        f = pickle.load(file).to_pytensor()
    f(np.ones(5)).eval()  # the device is then in use before any fork
    with pm.Model():
        coefs = pm.Normal("coefs", 0, np.array([2, 0.1, 0.1, 0.1]))
        shape = pm.Exponential("shape", 0.5, shape=1)
        effects = pm.Normal("effects", 0, 0.1, shape=5)
        pm.Potential("y", f(pm.math.concatenate([coefs, shape]), effects[np.arange(300) % 5]))
        options = dict(chains=2, progressbar=False, compute_convergence_checks=False)
        posterior = pm.sample(300, tune=150, random_seed=1, **options, **{options!r}).posterior
    np.save({path!r}, np.dstack([posterior[name] for name in ("coefs", "shape", "effects")]))
"""


def run_pymc(folder, device, flags="cxx=", **options):
    """By default PyTensor compiles no C, which would take far longer than sampling."""
    path, script = folder / "model", folder / "script.py"
    path.write_bytes(pickle.dumps(problem().model(device)))
    script.write_text(PYMC_SCRIPT.format(path=str(path), options=options))
    return run([sys.executable, script], PYTENSOR_FLAGS=f"{flags},base_compiledir={folder}")


@pytest.mark.long
@pytest.mark.no_asan
@pytest.mark.mark_cases("thorough", way=["one process", "spawn", "C", "Numba", "NumPyro"])
@pytest.mark.parametrize("way", ["default", "one process", "spawn", "C", "Numba", "NumPyro"])
def test_pymc(way, tmp_path):
    options = {
        "one process": {"cores": 1},
        "spawn": {"mp_ctx": "spawn"},
        "C": {"flags": "mode=FAST_RUN"},
        "Numba": {"flags": "mode=NUMBA"},
        "NumPyro": {"nuts_sampler": "numpyro"},
    }
    done = run_pymc(tmp_path, "cpu", **{"cores": 2} | options.get(way, {}))
    assert done.returncode == 0, done.stderr
    assert_same_posterior(np.load(tmp_path / "model.npy"))


@pytest.mark.thorough
@pytest.mark.no_asan
def test_pymc_on_opencl_must_not_fork(opencl_device, tmp_path):
    done = run_pymc(tmp_path, opencl_device, cores=2, mp_ctx="fork")
    assert "pass mp_ctx='spawn' or cores=1 to pm.sample" in done.stderr
    done = run_pymc(tmp_path, opencl_device, cores=2, mp_ctx="spawn")
    assert done.returncode == 0, done.stderr
    assert_same_posterior(np.load(tmp_path / "model.npy"))
