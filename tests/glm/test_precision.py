"""The default precision is double's on every device, and a lower one says when it is too low."""

import warnings

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from tests.support.common import ROOT, run_python
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, assert_same_fit, simulate


def hard_problems(rows=2000):
    """Give arguments of GLM, with X in float32, that single precision cannot fit."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2)).astype("f4")
    x, noise = X[:, 0].astype(float), rng.normal(size=rows)
    failures = rng.poisson(np.exp(0.3 * x))
    return {
        "little noise": {"X": X, "y": x + 1e-7 * noise},
        "large step": {"X": np.c_[X, x > 0], "y": 1e8 * (x > 0) + noise},
        "large offset": {"X": X, "y": 1e7 * x**2 + noise, "offset": 1e7 * x**2},
        "huge counts": {"X": X, "y": rng.poisson(1e11 * np.exp(0.3 * x)), "family": "poisson"},
        "few failures": {"X": X, "y": 3e7 - failures, "family": "binomial", "trials": 3e7},
        "huge frequencies": {"X": X, "y": failures, "family": "poisson", "freq_weights": 1e14},
    }


HARD = hard_problems()


def in_double(problem):
    return gs.GLM(**problem | {"X": problem["X"].astype(float)}, dtype="double", device="cpu")


@pytest.mark.parametrize("name", HARD)
def test_the_default_is_as_good_as_double(device, name):
    fit = gs.GLM(**HARD[name], device=device).fit()
    assert_same_fit(fit.params, fit.bse, in_double(HARD[name]).fit(), 1e-3)
    assert fit.converged


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, gs.asarray])
def test_the_type_of_x_does_not_choose_the_precision(form, dtype):
    problem = HARD["huge counts"] | {"X": HARD["huge counts"]["X"].astype(dtype)}
    model = gs.GLM(**problem | {"X": form(problem["X"])}, device="cpu")
    assert model.dtype == np.float64
    np.testing.assert_array_equal(model.fit().params, in_double(problem).fit().params)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("dtype", ["single", "half"])
def test_a_precision_that_is_too_low_says_so(name, dtype):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = gs.GLM(**HARD[name], dtype=dtype, device="cpu").fit()
    assert caught[0].category is gs.ConvergenceWarning
    assert str(caught[0].message).startswith(f"{dtype} precision cannot resolve this fit")
    assert "cannot resolve" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_half_warns_by_the_time_that_it_is_off(kind):
    problem, warned = simulate(kind, rows=3000, row_data=ALL_ROW_DATA[:2]), []
    problem.X = problem.X + np.random.default_rng(0).uniform(-0.01, 0.01, problem.X.shape)
    for frequency in 10.0 ** np.arange(9):
        expected = problem.model(freq_weights=frequency).fit()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit = problem.model(freq_weights=frequency, dtype="half").fit()
        warned.append(bool(caught))
        assert caught or (np.abs(fit.params - expected.params) < 0.25 * expected.bse).all()
    assert (warned[0], warned[-1]) == (False, True)


def test_separation_in_single_may_be_rounding():
    failures = 3e7 - HARD["few failures"]["y"]
    problem = HARD["few failures"] | {"y": 1e10 - failures, "trials": 1e10}
    assert gs.GLM(**problem).fit().converged
    with pytest.warns(gs.SeparationWarning, match="single precision cannot resolve"):
        gs.GLM(**problem, dtype="single").fit()


@pytest.mark.filterwarnings("ignore:(R-hat|the effective|.* diverged)")
def test_a_posterior_that_single_cannot_resolve_says_so():
    with pytest.warns(gs.ConvergenceWarning, match="cannot resolve this posterior"):
        gs.GLM(**HARD["few failures"], dtype="single").sample(2, tune=0, chains=1, progress=False)


@pytest.mark.parametrize("dtype", [None, "double", "single", "half"])
def test_the_summary_shows_the_precision(dtype, tmp_path):
    simulate("poisson-log").model(dtype=dtype).fit().save(tmp_path / "fit")
    words = str(gs.load(tmp_path / "fit").summary()).replace(":", "").split()
    assert words[words.index("Precision") + 1] == (dtype or "double")


def test_the_host_finishes_for_a_device_without_float64(opencl_device):
    script = f"""
        import pickle, sys, warnings
        sys.path.insert(0, {str(ROOT)!r})
        from tests.glm.test_precision import HARD, assert_same_fit, in_double
        warnings.simplefilter("ignore", gs.ConvergenceWarning)  # of short runs
        device = gs.device("{opencl_device.spec}")
        for name in ("little noise", "huge counts"):
            model = pickle.loads(pickle.dumps(gs.GLM(**HARD[name], device=device)))
            fit, expected = model.fit(), in_double(HARD[name]).fit()
            assert_same_fit(fit.params, fit.bse, expected, 1e-3)
            assert fit.converged and fit.device == device
            assert "single, finished in double" in str(fit.summary())
        easy = gs.GLM(HARD[name]["X"], np.arange(2000) % 3, "poisson", device=device)
        for m in (model, easy):
            print(m.sample(5, tune=5, chains=1, progress=False).device.spec)
    """
    assert run_python(script, GPUSTAT_TEST_NO_FLOAT64=1).split() == ["cpu", opencl_device.spec]
