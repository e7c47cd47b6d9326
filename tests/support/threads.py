"""Objects that threads and processes share in the concurrency tests, and jobs that use them."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import gpustat as gs

THREADS = 8


class Shared:
    """Arrays, models and results on a device, whose cached properties are not yet computed."""

    def __init__(self, device):
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(2000, 3))
        self.y = rng.poisson(np.exp(self.X[:, 0] / 2))
        self.table = {"y": self.y, "x": self.X[:, 0], "zone": np.array(list("abcd") * 500)}
        self.device = device
        self.array = gs.asarray(rng.normal(size=(70, 70)), device=device)
        self.glm = gs.GLM(self.X, self.y, "poisson", device=device)
        self.fit = self.glm.fit()
        self.unpickled = pickle.loads(pickle.dumps(self.glm))
        self.car = gs.CAR(self.X[:30, 1].cumsum(), gs.car.rw1(30), device=device)
        self.field = pickle.loads(pickle.dumps(self.car)).sample(20, seed=0, progress=False)


def arrays(shared, seed):
    a = shared.array
    return (a * seed).cumsum(axis=0).numpy(), a.T[seed:].sum().numpy()


def exports(shared, seed):
    a = shared.array
    return np.asarray(a), np.array(memoryview(a)), np.from_dlpack(a), pickle.loads(pickle.dumps(a))


def linear_algebra(shared, seed):
    square = shared.array.crossprod() + seed * gs.eye(70, device=shared.device)
    return square.cholesky().numpy(), square.solve(shared.array).numpy()


def gradients(shared, seed):
    params = np.full(4, seed / 10)
    return *shared.glm.value_and_grad(params), shared.unpickled.hessian(params)


def glm_fit(shared, seed):
    fit = shared.glm.fit(cov_type=f"HC{seed % 4}")
    return fit.params, fit.bse, fit.pvalues


def glm_sample(shared, seed):
    return (shared.glm.sample(5, tune=5, chains=2, seed=seed, progress=False).draws,)


def formula(shared, seed):
    text = f"y ~ bs(x, df={4 + seed % 2}) + C(zone)"
    fit = gs.GLM.from_formula(text, shared.table, "poisson", device=shared.device).fit()
    return fit.params, fit.predict(shared.table)


def car_sample(shared, seed):
    posterior = shared.car.sample(20, seed=seed, progress=False)
    return posterior.draws, posterior.phi_mean


def results(shared, seed):
    fit, field = shared.fit, shared.field
    return fit.null_deviance, fit.leverage, fit.predict(shared.X[seed:]), field.fitted_sd


JOBS = [
    *(arrays, exports, linear_algebra, gradients, glm_fit),
    *(glm_sample, formula, car_sample, results),
]


def run_in_threads(work):
    """Return work(0), work(1) and so on, from threads that start at the same moment."""
    barrier = threading.Barrier(THREADS)

    def begin(number):
        barrier.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(begin, range(THREADS)))


def assert_same(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array)
