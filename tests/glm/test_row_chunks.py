"""Models cut into chunks of rows, and models that stream, against the same in one piece."""

import gc
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpustat as gs
from gpustat._glm import storage
from tests.support.common import logistic_data, run_python
from tests.support.glm import (
    ALL_ROW_DATA,
    DEFAULT_KINDS,
    KINDS,
    assert_equal_fits,
    fit_options,
    simulate,
)
from tests.support.path import assert_equal_paths

CHUNK_BYTES = 8000


@pytest.fixture
def in_chunks(monkeypatch):
    """Make a model in small chunks, with room on the device for `room` bytes of them."""

    def make(maker, device, room=None, **options):
        with monkeypatch.context() as patch:
            patch.setattr(storage, "_chunk_bytes", CHUNK_BYTES)
            if room is None:
                model = maker(device=device, **options)
            else:
                gc.collect()  # or earlier tests' models may leave room meanwhile
                limit = device.memory_stats()["in_use"] + room
                with pytest.warns(gs.StreamingWarning, match="streaming"):
                    model = maker(device=device, memory_limit=limit, **options)
        assert model._core.facts()["row_chunks"] > 3
        assert model.is_streaming == (room is not None)
        return model

    return make


def on_file(folder, X, mode="r"):
    np.save(folder / "x.npy", X)
    return np.load(folder / "x.npy", mmap_mode=mode)


def layouts(in_chunks, problem, device, folder):
    yield in_chunks(problem.model, device)
    yield in_chunks(problem.model, device, 5 * CHUNK_BYTES, X=on_file(folder, problem.X))
    if device.spec != "cpu":
        yield in_chunks(problem.model, device, 0)


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_fits_as_in_one_piece(kind, device, in_chunks, tmp_path):
    problem = simulate(kind, rows=1501, row_data=ALL_ROW_DATA)
    whole = problem.model()
    expected = whole.fit()
    fits = [model.fit() for model in layouts(in_chunks, problem, device, tmp_path)]
    for fit in fits:
        assert_equal_fits(fit, expected)
        np.testing.assert_array_equal(fit.all_params, fits[0].all_params)  # wherever chunks are
    np.testing.assert_allclose(fits[1].resid_deviance, expected.resid_deviance, atol=1e-9)
    np.testing.assert_allclose(fits[1].predict(), expected.predict(), rtol=1e-9)


def test_a_path_has_the_same_folds_in_every_chunk(device, in_chunks, tmp_path):
    problem = simulate("poisson-log", rows=1501, row_data=ALL_ROW_DATA)
    options = {"penalties": 3, "min_ratio": 0.1, "standardize": True, "folds": 3, "seed": 0}
    expected = problem.model().fit_path(**options)
    for model in layouts(in_chunks, problem, device, tmp_path):
        assert_equal_paths(model.fit_path(**options), expected)


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_options_and_evaluations(kind, device, in_chunks, tmp_path):
    problem = simulate(kind, rows=1501, row_data=ALL_ROW_DATA)
    whole, params = problem.model(), np.array([problem.params, 0.9 * problem.params])
    offset = problem.row_data["offset"][::-1]
    for model in layouts(in_chunks, problem, device, tmp_path):
        for options in fit_options(whole, np.arange(1501) % 37):
            assert_equal_fits(model.fit(**options), whole.fit(**options))
        for call_offset in (None, offset):
            actual, expected = (
                m.value_and_grad(params, offset=call_offset) for m in (model, whole)
            )
            np.testing.assert_allclose(actual[0], expected[0], rtol=1e-12)
            np.testing.assert_allclose(actual[1], expected[1], atol=1e-9)
            actual, expected = (m.row_score(params, offset=call_offset) for m in (model, whole))
            np.testing.assert_allclose(actual, expected, atol=1e-11)
        np.testing.assert_allclose(model.hessian(params), whole.hessian(params), atol=1e-8)


def test_ill_conditioned_and_aliased_columns(device, in_chunks):
    X, y = logistic_data(3000, 3)
    X = np.column_stack([X, X[:, 0] + 1e-4 * X[:, 1] ** 2, X[:, 1] - X[:, 2]])
    fits = []
    for model in (
        in_chunks(lambda **o: gs.GLM(X, y, "binomial", **o), device),
        gs.GLM(X, y, "binomial"),
    ):
        with pytest.warns(gs.DataWarning, match="'x5'"):
            fits.append(model.fit(cov_type="HC3"))
    np.testing.assert_allclose(fits[0].params, fits[1].params, rtol=1e-8)
    np.testing.assert_allclose(fits[0].bse, fits[1].bse, rtol=1e-8)
    np.testing.assert_allclose(fits[0].leverage, fits[1].leverage, rtol=1e-8)


def test_a_row_of_a_later_chunk_is_named(device, in_chunks):
    X, y = logistic_data(3000, 2)
    X[:, 1] = np.arange(3000) == 2500
    model = in_chunks(lambda **options: gs.GLM(X, y, **options), device)
    with pytest.warns(gs.DataWarning, match="errors of 'x2' are NaN"):
        assert np.isnan(model.fit(cov_type="HC3").bse).tolist() == [False, False, True]
    weights = np.where(np.arange(3000) == 2500, 1e20, 1)
    model = in_chunks(lambda **options: gs.GLM(X[:, 0], y, weights=weights, **options), device)
    with pytest.raises(ValueError, match="row 2500 has a leverage of 1"):
        model.fit(cov_type="HC3")
    X[2777, 1] = np.inf
    with pytest.raises(ValueError, match="inf in row 2777, column 1"):
        in_chunks(lambda **options: gs.GLM(X, y, **options), device)


@pytest.mark.parametrize("dtype", ["double", "single", "half"])
@pytest.mark.parametrize("layout", ["C", "F", "reversed"])
def test_a_file_gives_what_memory_does(dtype, layout, device, in_chunks, tmp_path):
    X, y = logistic_data(5000, 4)
    X[::50, 2] = X[4000:4100, 0] = np.nan
    mapped = on_file(
        tmp_path, X[::-1] if layout == "reversed" else np.asarray(X, ">f8", order=layout)
    )
    mapped = mapped[::-1] if layout == "reversed" else mapped
    fits = []
    for source, room in [(X, None), (mapped, 0)]:
        with pytest.warns(gs.DataWarning, match="dropped 198"):
            model = in_chunks(
                lambda X, **o: gs.GLM(X, y, "binomial", **o),
                device,
                room,
                X=source,
                missing="drop",
                dtype=dtype,
            )
        fits.append(model.fit())
    np.testing.assert_array_equal(fits[0].params, fits[1].params)
    np.testing.assert_array_equal(fits[0].predict(), fits[1].predict())


def test_changes_to_a_private_mapping_are_kept(device, in_chunks, tmp_path):
    X, y = logistic_data(5000, 4)
    mapped = on_file(tmp_path, np.zeros_like(X), "c")
    mapped[:] = X
    fit = in_chunks(lambda **options: gs.GLM(mapped, y, **options), device, 0).fit()
    assert_equal_fits(fit, gs.GLM(X, y).fit())
    np.testing.assert_array_equal(mapped, X)


def test_a_file_that_changes_is_noticed(device, in_chunks, tmp_path):
    X, y = logistic_data(5000, 4)
    mapped = on_file(tmp_path, X, "r+")
    model = in_chunks(lambda **options: gs.GLM(mapped, y, "binomial", **options), device, 0)
    before, used = model.value_and_grad(np.ones(5)), device.memory_stats()["in_use"]
    for value, message in [
        (3.0, "X has changed between rows"),
        (np.nan, "NaN in row 3000, column 1"),
    ]:
        mapped[3000, 1] = value
        with pytest.raises(ValueError, match=message):
            model.fit()
    assert device.memory_stats()["in_use"] <= used
    mapped[3000, 1] = X[3000, 1]
    np.testing.assert_array_equal(model.value_and_grad(np.ones(5))[1], before[1])


def test_rows_that_change_places_or_are_cut_off_are_noticed(in_chunks, tmp_path):
    X, y = logistic_data(5000, 2)
    mapped = on_file(tmp_path, np.sign(X), "r+")
    model = in_chunks(lambda **options: gs.GLM(mapped, y, **options), gs.device("cpu"), 0)
    fit = model.fit()
    for changed in (np.sign(X)[:, ::-1], np.roll(np.sign(X), 1, axis=0), -np.sign(X)):
        mapped[:] = changed
        for call in (model.fit, fit.predict, lambda: pickle.dumps(model)):
            with pytest.raises(ValueError, match="X has changed"):
                call()
    np.save(tmp_path / "x.npy", X[:10])
    with pytest.raises(ValueError, match="has become shorter"):
        model.fit()


def test_a_file_too_large_to_pickle_is_refused(in_chunks, tmp_path, monkeypatch):
    X, y = logistic_data(5000, 2)
    fit = in_chunks(lambda **o: gs.GLM(on_file(tmp_path, X), y, **o), gs.device("cpu"), 0).fit()
    monkeypatch.setattr("gpustat._glm.storage._PICKLE_COPIES", 1e12)
    with pytest.raises(MemoryError, match=r"save\(\) writes it without them"):
        pickle.dumps(fit)


def test_a_streaming_model_samples_pickles_and_is_shared(device, in_chunks, tmp_path):
    X, y = logistic_data(800, 3)
    streaming = in_chunks(lambda **o: gs.GLM(on_file(tmp_path, X), y, "binomial", **o), device, 0)
    resident = in_chunks(lambda **o: gs.GLM(X, y, "binomial", **o), device)
    assert "streaming" in repr(streaming)
    with pytest.warns(gs.ConvergenceWarning):
        draws = [m.sample(20, tune=20, seed=1, progress=False).draws for m in (streaming, resident)]
    np.testing.assert_array_equal(*draws)
    with ThreadPoolExecutor(4) as pool:
        for fit in pool.map(lambda _: streaming.fit(), range(4)):
            np.testing.assert_array_equal(fit.params, resident.fit().params)
    copy = pickle.loads(pickle.dumps(streaming))
    copy._memory_limit = None
    assert_equal_fits(copy.fit(), resident.fit())


def test_a_bad_limit_is_refused():
    with pytest.raises(ValueError, match="memory_limit must be a number of bytes"):
        gs.GLM([1, 2], [1, 2], memory_limit=-1)
    with pytest.raises(TypeError, match="memory_limit must be a number"):
        gs.GLM([1, 2], [1, 2], memory_limit="8GB")


def test_a_model_fills_a_device_of_small_buffers_and_then_streams(opencl_device):
    size = 1 + opencl_device.compute_units // 16  # each unit needs some scratch
    script = f"""
        import warnings
        from concurrent.futures import ThreadPoolExecutor
        device, rng = gs.device({opencl_device.spec!r}), np.random.default_rng(0)
        for rows in (1_800_000 * {size}, 3_000_000 * {size}):
            X = rng.normal(size=(rows, 3))
            y = rng.logistic(size=rows) < X[:, 0]
            expected = gs.GLM(X, y, "binomial", device="cpu").fit(cov_type="HC1")
            with warnings.catch_warnings(record=True) as caught:
                model = gs.GLM(X, y, "binomial", device=device)
            held = device.memory_stats()["in_use"] / device.memory
            gap = np.abs(model.fit(cov_type="HC1").bse / expected.bse - 1).max()
            print(model.is_streaming, len(caught), held > 0.85, gap < 1e-10)
            with ThreadPoolExecutor(6) as pool:
                assert len(set(pool.map(model.log_likelihood, [np.ones(4)] * 6))) == 1
            del model
    """
    limits = {"GPUSTAT_TEST_MEMORY": 64_000_000 * size, "GPUSTAT_TEST_BUFFER": 1_500_000 * size}
    assert run_python(script, **limits).splitlines() == ["False 0 True True", "True 1 True True"]


def test_a_limit_is_kept(opencl_device):
    script = f"""
        import warnings
        warnings.simplefilter("ignore", gs.StreamingWarning)
        device, X = gs.device({opencl_device.spec!r}), np.random.default_rng(0).random((10**6, 9))
        gs.GLM(X, X[:, 0] ** 2, device=device, memory_limit=30e6).fit()
        print(device.memory_stats()["peak"])
    """
    assert int(run_python(script)) <= 30e6


@pytest.mark.thorough
@pytest.mark.long
@pytest.mark.no_asan
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's unit")
def test_a_memmap_is_never_in_memory_whole(tmp_path):
    # X takes 640 MB. The bound allows 32 MiB for a chunk, 16 for a mapped piece of the file with
    # its margins, 20 for the subsample, and 13 for each of two copies of y.
    max_growth = 128 << 20
    script = f"""
        import resource, warnings
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        rng = np.random.default_rng(0)
        with open({str(tmp_path / "x")!r}, "wb") as file:
            for _ in range(160):
                rng.random((10_000, 50)).tofile(file)
        X = np.memmap(file.name, "f8", "r", shape=(1_600_000, 50))
        y, before = rng.random(len(X)) < 0.3, peak()
        with warnings.catch_warnings(action="ignore", category=gs.StreamingWarning):
            fit = gs.GLM(X, y, "binomial", device="cpu", memory_limit=0).fit()
        print(fit.converged, peak() - before)
    """
    converged, growth = run_python(script).split()
    (tmp_path / "x").unlink()
    assert converged == "True"
    assert int(growth) < max_growth
