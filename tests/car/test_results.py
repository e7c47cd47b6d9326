"""A CAR posterior's tables, plots, files and pickles, and its use from threads."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from gpustat import car
from tests.support.car import ring_with_chords, sample, walk
from tests.support.common import run_python

matplotlib.use("Agg")
IDS = [f"<b>{at}" for at in range(9)]
YEARS = pd.date_range("2001", periods=4, freq="YS", name="year")


def make_posterior(device="cpu"):
    rng = np.random.default_rng(0)
    y = pd.DataFrame(rng.normal(size=(4, 9)), YEARS, IDS)
    y.iloc[1, 2] = np.nan
    x = pd.DataFrame({"one": 1.0, "rain": rng.normal(size=36)})
    areas = car.graph(car.Neighbours(ring_with_chords(9), IDS))
    return sample(y, [car.matrix(walk(4, 2)), car.leroux(areas)], device, 200, X=x)


@pytest.fixture(scope="module")
def post():
    return make_posterior()


def test_the_summary_shows_every_parameter_and_the_default_prior(post):
    table = post.summary()
    assert list(table.index) == ["tau_noise", "tau_1", "tau_2", "tau_3", "one", "rain", "rho"]
    assert post.draws.shape == (1, 200, 7)
    np.testing.assert_array_equal(post.draws[0], np.c_[post.tau, post.coef, post.rho])
    np.testing.assert_allclose(post.rho, post.tau[:, 2] / post.tau[:, 2:].sum(axis=1))
    np.testing.assert_allclose(table["50%"], np.median(post.draws[0], axis=0))
    assert list(table.prior[:5]) == [*map(str, post.model.prior), "Flat()"]
    assert "200 independent draws" in repr(post)
    assert "36 cells, 1 gap, 2 covariates" in repr(post.model)


def test_the_prior_that_is_shown_is_the_one_that_is_used():
    y = 1000 * np.random.default_rng(1).normal(size=(6, 7))
    first = sample(y, [car.rw2(6), car.rw1(7)], draws=50)
    second = sample(y, [car.rw2(6), car.rw1(7)], draws=50, prior=first.model.prior)
    np.testing.assert_allclose(second.tau, first.tau, rtol=1e-9)


def test_arviz_gets_one_chain(post):
    np.testing.assert_array_equal(post.to_arviz().posterior["rain"], post.coef[None, :, 1])


def test_the_plot_shows_the_data_and_the_fitted_surface():
    from matplotlib import pyplot

    y, x = np.random.default_rng(2).normal(size=(2, 6, 8))
    post = sample(y.ravel(), car.grid(6, 8), draws=50, X=x.ravel())
    shown = [image.get_array() for axes in post.plot().axes for image in axes.images]
    for image, values in zip(shown, (y, post.fitted_mean, post.fitted_sd), strict=True):
        np.testing.assert_allclose(image.ravel(), values.ravel())
    points = dict(zip(IDS, x.reshape(-1, 2), strict=False))
    figure = make_posterior().plot(points=points, times=None)
    assert len(figure.axes) >= 12
    pyplot.close("all")


def test_shapes_in_the_order_of_a_shuffled_y_need_ids():
    rng = np.random.default_rng(2)
    y = pd.Series(rng.normal(size=9), IDS[::-1])
    post = sample(y, car.graph(car.Neighbours(ring_with_chords(9), IDS)), draws=9)
    with pytest.raises(ValueError, match="a position is ambiguous"):
        post.plot(points=rng.normal(size=(9, 2)))


@pytest.mark.parametrize("way", ["file", "pickle"])
def test_a_posterior_saved_with_its_data_is_whole(device, tmp_path, way):
    post = make_posterior(device)
    post.save(tmp_path / "post")
    back = gs.load(tmp_path / "post") if way == "file" else pickle.loads(pickle.dumps(post))
    assert (back.seed, back.acceptance, back.device) == (post.seed, post.acceptance, device)
    pd.testing.assert_frame_equal(back.summary(), post.summary())
    for name in ("phi_mean", "phi_sd", "fitted_mean", "fitted_sd"):
        pd.testing.assert_frame_equal(
            getattr(back, name), getattr(post, name), check_index_type=False
        )
    np.testing.assert_allclose(back.predict(), post.predict(), atol=1e-9)
    np.testing.assert_allclose(back.model.sample(9, seed=1, progress=False).tau, post.tau[:9])


@pytest.mark.parametrize(
    "times",
    [pd.to_timedelta(range(4), "h"), pd.date_range("2020-03-28", periods=4, tz="Europe/Paris")],
)
def test_durations_and_time_zones_are_saved(tmp_path, times):
    y = pd.DataFrame(np.random.default_rng(3).normal(size=(4, 9)), times, IDS)
    post = sample(y, [car.rw1(4), car.graph(car.Neighbours(ring_with_chords(9), IDS))], draws=9)
    post.save(tmp_path / "post")
    assert list(map(str, gs.load(tmp_path / "post").phi_mean.index)) == list(map(str, times))


def test_changing_a_result_does_not_change_the_posterior():
    post = sample(np.arange(9.0) ** 2, car.rw1(9), draws=9)
    post.phi_mean[:] = np.nan
    assert np.isfinite(post.fitted_mean).all()


def test_a_file_from_a_device_opens_without_it(opencl_device, tmp_path):
    post = sample(np.arange(20.0) ** 2 % 7, car.grid(4, 5), opencl_device, 30)
    post.save(tmp_path / "post")
    code = f"""
        import pytest
        gs._device.selection.devices = lambda: [gs.device("cpu")]
        post = gs.load({str(tmp_path / "post")!r})
        assert post.device.spec == "cpu" and len(post.summary()) == 2
        with pytest.warns(UserWarning, match="loaded on the CPU"):
            print(post.phi()[29, 3])
    """
    assert float(run_python(code)) == pytest.approx(post.phi()[29, 3])


def test_threads_share_a_model(device):
    model = make_posterior(device).model

    def run(seed):
        return model.sample(100, seed=seed, progress=False).predict()

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(run, range(4))), [*map(run, range(4))])


def test_an_interrupt_stops_a_long_run_and_the_model_still_works():
    code = """
        import signal, pytest
        y = np.random.default_rng(0).normal(size=(60, 60, 60))
        model = gs.CAR(y, [gs.car.rw1(60)] * 3, device="cpu")
        before = model.log_density([0.2, 0.3, 0.1])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        with pytest.raises(KeyboardInterrupt):
            model.sample(10**7, progress=False)
        print(model.log_density([0.2, 0.3, 0.1]) == before)
    """
    assert run_python(code) == "True"


def test_the_progress_bar_counts_draws(post, capsys):
    post.model.sample(77)
    assert "77/77" in capsys.readouterr().err
