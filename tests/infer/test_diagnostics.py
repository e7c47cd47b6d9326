"""R-hat and effective sample sizes, against ArviZ."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from gpustat import _core


def chains_of_every_kind(chains, draws):
    noise = np.random.default_rng(draws).normal(size=(chains, draws))
    number = np.arange(chains)[:, None]
    kinds = [
        *(lfilter([1], [1, -memory], noise) for memory in (0, -0.9, 0.5, 0.99, 1)),
        noise + number,  # they disagree on the centre,
        noise * (1 + number),  # or on the spread
        np.round(8 * noise),  # ties
        noise**7,
    ]
    return np.stack(kinds, axis=-1)


@pytest.mark.parametrize(
    ("chains", "draws"), [(4, 1000), (3, 333), (1, 500), (2, 4), (9, 5), (2, 11), (5, 12)]
)
def test_matches_arviz(chains, draws):
    values = chains_of_every_kind(chains, draws)
    expected = {
        "sd": values.std(axis=(0, 1), ddof=1),
        "mcse_mean": array_stats.mcse(values, 0, 1, method="mean"),
        "ess_bulk": array_stats.ess(values, 0, 1, method="bulk"),
        "ess_tail": array_stats.ess(values, 0, 1, method="tail", prob=(0.05, 0.95)),
    }
    if chains > 1:  # ArviZ declines to compare the halves of a lone chain
        expected["r_hat"] = array_stats.rhat(values, 0, 1)
    actual = _core.diagnose(values)
    for name, figures in expected.items():
        np.testing.assert_allclose(actual[name], figures, rtol=1e-10, err_msg=name)


def test_a_lone_chain_that_drifts_has_a_high_r_hat():
    noise = np.random.default_rng(0).normal(size=1000)
    steady, drifting = _core.diagnose([np.c_[noise, noise + np.linspace(0, 1, 1000)]])["r_hat"]
    assert steady < 1.01 < drifting


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**600])
def test_units_do_not_matter(unit):
    values = chains_of_every_kind(4, 100)
    scaled = _core.diagnose(values * unit)
    for name, figures in _core.diagnose(values).items():
        factor = unit if name in ("sd", "mcse_mean") else 1
        np.testing.assert_array_equal(scaled[name], figures * factor)


@pytest.mark.parametrize("values", [np.ones((4, 100, 1)), np.arange(6.0).reshape(2, 3, 1)])
def test_stuck_or_short_chains_give_nan(values):
    actual = _core.diagnose(values)
    assert actual.pop("sd") == pytest.approx(values.std(ddof=1))
    assert np.isnan(list(actual.values())).all()
