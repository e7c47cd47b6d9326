"""The default prior of a CAR model. The benchmark `car-coverage` has the full measurement."""

import numpy as np
import pytest
from scipy import stats

import gpustat as gs
from benchmarks import car_prior, car_problem
from gpustat import car
from tests.support.car import sample, walk

NOISE = np.random.default_rng(0).normal(size=(20, 20))


@pytest.mark.parametrize("ratio", car_prior.RATIOS)
def test_intervals_hold_both_sds(ratio):
    """A prior that covers 85% of the time falls below this count once in a hundred."""
    runs = 40
    both = car_prior.coverage(ratio, runs, "cpu", draws=400)[2]
    assert round(both * runs) >= stats.binom(runs, car_prior.MIN_COVERAGE).ppf(0.01)


def test_the_rates_are_those_of_the_manual():
    q, y = walk(20), NOISE[0].cumsum()
    local = y @ q @ y / np.trace(q)
    reach = np.mean(1 / np.linalg.eigvalsh(q)[1:])
    prior = [(gamma.shape, gamma.rate) for gamma in gs.CAR(y, car.rw1(20), device="cpu").prior]
    np.testing.assert_allclose(prior, [(0.05, 3e-3 * local), (0.05, 7e-4 * local / reach)])
    for structures, shapes in [
        ([car.leroux(car.rw1(20)), car.rw1(20)], [0.05, 0.3, 0.3, 0.05]),
        ([car.rw1(20), car.leroux(car.rw1(20))], [0.05, 0.05, 0.3, 0.3]),
    ]:
        assert [gamma.shape for gamma in gs.CAR(NOISE, structures, device="cpu").prior] == shapes


@pytest.mark.parametrize(
    "structures", [car.grid(20, 20), [car.rw1(20)] * 2, car.leroux(car.grid(20, 20))], ids=str
)
def test_noise_alone_may_have_almost_no_field(structures):
    post = sample(1e4 * NOISE, structures, draws=1000)
    assert np.quantile(post.tau[:, 1:].sum(axis=1) ** -0.5, 0.025) < 0.04 * 1e4
    assert post.acceptance > 0.6


def test_lerouxs_intercept_has_a_useful_interval():
    y = car_problem.draw_lattice((20, 20), [1, 1], np.random.default_rng(1))
    post = sample(y, car.leroux(car.grid(20, 20)), draws=2000, X=np.ones(400))
    assert np.ptp(np.quantile(post.coef, [0.1, 0.9])) < 10 * y.std()
