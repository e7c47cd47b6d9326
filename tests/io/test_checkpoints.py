"""A run that is cut short goes on from its file, and gives the draws of an unbroken run."""

import shutil

import numpy as np
import pytest

import gpustat as gs
from gpustat._car import sampling as car_sampling
from gpustat._glm import fingerprint, runs
from gpustat._io import files
from gpustat._io.checkpoint_file import CheckpointFile
from tests.support import saved
from tests.support.checkpoints import check_kills, contents, refusal, sample
from tests.support.common import logistic_data

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")

X, Y = logistic_data(40, 3)
RING = np.roll(np.eye(30), 1, axis=0) + np.roll(np.eye(30), -1, axis=0)
FIELD = np.sin(np.arange(30) / 4) + np.random.default_rng(0).normal(0, 0.3, 30)


def glm(X=X, y=Y, family="binomial", **options):
    return gs.GLM(X, y, family, **{"device": "cpu", **options})


def car(y=FIELD, W=RING, **options):
    return gs.CAR(y, gs.car.graph(W), **{"device": "cpu", "X": np.arange(30.0) % 7, **options})


@pytest.mark.parametrize(
    ("rows", "options"), [(40, {"tune": 40}), (40, {"tune": 0, "chains": 1}), (300, {}), (5000, {})]
)
def test_nuts_goes_on_from_any_step(device, every_state, rows, options):
    model = glm(*logistic_data(rows, 3), device=device, dtype="single")
    whole, paths = every_state(model, 40 if device.spec == "cpu" else 5, **options)
    np.testing.assert_equal(contents(whole), contents(sample(model, None, **options)))
    assert len(paths) >= 5
    for path in paths:
        np.testing.assert_equal(contents(sample(model, path, **options)), contents(whole))


def test_nuts_goes_on_with_many_and_constrained_parameters(every_state):
    rng = np.random.default_rng(0)
    model = glm(rng.normal(size=(400, 260)), rng.normal(size=400), "gaussian")
    options = {"tune": 20, "draws": 4, "chains": 2}
    whole, paths = every_state(model, 5, **options)
    for path in paths:
        np.testing.assert_equal(contents(sample(model, path, **options)), contents(whole))


def test_car_goes_on_from_any_batch(device, every_state, monkeypatch):
    monkeypatch.setattr(car_sampling, "_MAX_BATCH", 16)
    y = np.where(np.arange(30) == 4, np.nan, FIELD)
    whole, paths = every_state(car(y, device=device))
    np.testing.assert_equal(contents(whole), contents(sample(car(y, device=device), None)))
    assert len(paths) >= 4
    for path in paths:
        resumed = car(y, device=device)
        np.testing.assert_equal(contents(sample(resumed, path)), contents(whole))
        assert "_envelope" not in vars(resumed)


def test_car_goes_on_with_the_eigenvectors_that_it_had(every_state, monkeypatch):
    """An eigensolver on other threads may round otherwise, and give each vector either sign."""
    monkeypatch.setattr(car_sampling, "_MAX_BATCH", 16)
    spectra = car()._spectra()
    spectra[0][3::2] *= -1
    whole, paths = every_state(car()._with_spectra(spectra))
    assert not np.allclose(whole.phi(3), sample(car(), None).phi(3))
    np.testing.assert_equal(contents(sample(car(), paths[1])), contents(whole))


def test_eigenvectors_that_span_nothing_are_refused():
    model = gs.CAR(FIELD, gs.car.leroux(gs.car.graph(RING)), X=np.arange(30.0) % 7, device="cpu")
    spectra = model._spectra()
    spectra[0][2:] = 0
    with pytest.raises(ValueError, match="eigenvectors are not orthonormal"):
        model._with_spectra(spectra)


@pytest.mark.parametrize("make", [glm, car])
def test_the_seed_comes_from_the_file(make, tmp_path):
    first = sample(make(), tmp_path / "run", seed=None)
    again = sample(make(), str(tmp_path / "run"), seed=None)
    np.testing.assert_equal(contents(again), contents(first))
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.parametrize("make", [glm, car])
def test_another_device_finishes_the_run(make, opencl_device, every_state, monkeypatch):
    monkeypatch.setattr(car_sampling, "_MAX_BATCH", 16)
    whole, paths = every_state(make())
    resumed = sample(make(device=opencl_device), paths[-2])
    assert resumed.device == opencl_device
    np.testing.assert_array_equal(resumed.draws[:, :10], whole.draws[:, :10])
    np.testing.assert_allclose(resumed.draws, whole.draws, rtol=1e-6)


@pytest.mark.long
@pytest.mark.no_asan
@pytest.mark.parametrize(
    ("model", "draws"),
    [
        ("gs.GLM(rng.normal(size=(3000, 4)), rng.poisson(2, 3000), 'poisson', device='cpu')", 3000),
        ("gs.CAR(rng.normal(size=(20, 30)).cumsum(0), gs.car.grid(20, 30), device='cpu')", 8000),
    ],
    ids=["glm", "car"],
)
def test_a_killed_process_is_resumed(tmp_path, model, draws):
    check_kills(tmp_path, model, draws)


def changed(values, by):
    return values + by * (np.arange(values.size).reshape(values.shape) == 7)


@pytest.mark.parametrize(
    ("make", "other", "options", "reason"),
    [
        (glm, {"y": np.r_[1 - Y[:1], Y[1:]]}, {}, "its y"),
        (glm, {"y": Y[::-1]}, {}, "its y"),
        (glm, {"X": changed(X, 1e-3)}, {}, "its X"),
        (glm, {"X": X * [1, 1, 4]}, {}, "its X"),
        (glm, {"X": X + np.array([0, 8, 0])}, {}, "its X"),
        (glm, {"offset": X[:, 0] ** 2}, {}, "its offset"),
        (glm, {"weights": 1 + Y}, {}, "its weights"),
        (glm, {}, {"prior": gs.priors.Normal(0, 1)}, "its prior"),
        (glm, {"X": X[1:], "y": Y[1:]}, {}, "its number of rows"),
        (glm, {"X": X[:, :2]}, {}, "its parameters"),
        (glm, {"family": "poisson"}, {}, "its family"),
        (glm, {"link": "probit"}, {}, "its link"),
        (glm, {"dtype": "single"}, {}, "its dtype"),
        (glm, {}, {"seed": 2}, "seed=1, and this one has seed=2"),
        (glm, {}, {"draws": 61}, "draws=60, and this one has draws=61"),
        (glm, {}, {"chains": 2}, "chains=4"),
        (glm, {}, {"tune": 300}, "tune=None"),
        (glm, {}, {"target_accept": 0.9}, "target_accept=0.8"),
        (car, {"y": changed(FIELD, 1e-9)}, {}, "its y"),
        (car, {"X": None}, {}, "its X"),
        (car, {"W": 2 * RING}, {}, "its links or matrices"),
        (car, {"prior": gs.priors.Gamma(1, 1)}, {}, "its prior"),
        (car, {}, {"draws": 10}, "draws=60"),
        (car, {}, {"seed": 0}, "seed=1"),
    ],
)
def test_another_run_is_refused(tmp_path, make, other, options, reason):
    sample(make(), tmp_path / "run")
    assert reason in refusal(make(**other), tmp_path / "run", **options)


@pytest.mark.parametrize("dtype", ["single", "half"])
def test_a_large_model_tells_what_its_density_cannot(tmp_path, dtype, monkeypatch):
    X, y = logistic_data(300_000, 1)
    idle = np.random.default_rng(1).normal(size=len(X))  # it has no effect on y

    def reason(idle=idle, y=y, **options):
        model = glm(np.c_[X, idle], y, dtype=dtype)
        return refusal(model, tmp_path / "run", **short | options)

    short = {"draws": 1, "tune": 0, "chains": 1, "prior": gs.priors.Normal(0, 2)}
    first = sample(glm(np.c_[X, idle], y, dtype=dtype), tmp_path / "run", **short)
    monkeypatch.setattr(fingerprint, "_CHUNK_NUMBERS", 100_003)
    again = sample(glm(np.c_[X, idle], y, dtype=dtype), tmp_path / "run", **short)
    np.testing.assert_array_equal(again.draws, first.draws)
    assert "its prior" in reason(prior=gs.priors.Normal(0, 2.1))
    assert "its X" in reason(idle[::-1])
    assert "its X" in reason(changed(idle, 0.1))
    assert "its y" in reason(y=np.where(np.arange(len(y)) == 7, 1 - y, y))


def test_another_device_may_round_the_density_far_off(tmp_path, opencl_device):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 60))
    given = X, rng.poisson(1e5 * np.exp(X.sum(1) / 50)), "poisson"
    short = {"draws": 5, "tune": 5}
    first = sample(glm(*given, dtype="single"), tmp_path / "run", **short)
    again = sample(glm(*given, dtype="single", device=opencl_device), tmp_path / "run", **short)
    np.testing.assert_array_equal(again.draws, first.draws)


def test_columns_may_differ_in_their_last_bits(tmp_path):
    first = sample(glm(), tmp_path / "run")
    again = sample(glm(np.nextafter(X, 9)), tmp_path / "run")
    np.testing.assert_array_equal(again.draws, first.draws)


@pytest.mark.parametrize("make", [glm, car])
def test_a_full_disk_loses_no_finished_run(tmp_path, make, monkeypatch):
    whole = sample(make(), tmp_path / "run")

    def full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(CheckpointFile, "write", full)
    np.testing.assert_array_equal(sample(make(), tmp_path / "run").draws, whole.draws)
    monkeypatch.setattr(runs, "_SLICE_SECONDS", 1e6)
    monkeypatch.setattr(car_sampling, "_MAX_BATCH", 16)
    if make is car:
        with pytest.raises(OSError, match="no space left"):
            sample(make(), tmp_path / "other")
    else:
        with pytest.warns(UserWarning, match="complete, but its checkpoint is not: no space"):
            np.testing.assert_array_equal(sample(make(), tmp_path / "other").draws, whole.draws)


@pytest.mark.parametrize(("make", "other"), [(glm, car), (car, glm)])
def test_other_files_are_refused_and_kept(tmp_path, make, other):
    path = tmp_path / "file"
    posterior = sample(other(), path)
    assert "not a checkpoint of" in refusal(make(), path)
    with pytest.raises(ValueError, match="it is a checkpoint; pass it as checkpoint="):
        gs.load(path)
    posterior.save(path)
    assert "it is a saved result" in refusal(make(), path)
    path.write_text("a,b\n1,2\n")
    assert "not a file that gpustat saved" in refusal(make(), path)


@pytest.mark.parametrize("make", [glm, car])
def test_a_damaged_checkpoint_is_refused(tmp_path, make):
    sample(make(), tmp_path / "whole")
    whole, path = (tmp_path / "whole").read_bytes(), tmp_path / "damaged"
    for length in np.linspace(2, len(whole) - 1, 25).astype(int):
        path.write_bytes(whole[:length])
        assert "damaged or cut short" in refusal(make(), path)
    path.write_bytes(whole[:400] + bytes([whole[400] ^ 1]) + whole[401:])
    assert "fails its checksum" in refusal(make(), path)


def test_a_state_that_does_not_fit_is_refused(every_state):
    paths = every_state(glm(), 12)[1][-3:]
    _, _, state, rows = CheckpointFile(paths[1]).read()
    sections, whole = state["sampler"], paths[1].read_bytes()
    assert len(rows["draws"][0])
    changes = [("state", "schedule", np.r_[9, sections["schedule"][1:]])]
    for name, numbers in sections.items():
        wrong = [np.r_[numbers, 0], numbers > 0, *[numbers[:-1], numbers[:1]] * (len(numbers) > 1)]
        changes += [("state", name, changed) for changed in [*wrong, None]]
    for name in ("draws", "lp"):
        wrong = [[chain[1:] for chain in rows[name]], rows[name][1:], None]
        wrong += [[chain[..., None] for chain in rows[name]], [c.astype("i8") for c in rows[name]]]
        changes += [("rows", name, changed) for changed in wrong]
    for part, name, changed in changes:

        def change(_, state, rows, part=part, name=name, changed=changed):
            entries = state if part == "state" else rows
            entries[name] = changed
            if changed is None:
                del entries[name]

        paths[1].write_bytes(whole)
        saved.rewrite_checkpoint(paths[1], change)
        assert "damaged or cut short" in refusal(glm(), paths[1])


def test_a_flat_state_that_does_not_fit_is_refused(tmp_path):
    kind, content = files.read(saved.SAVED / "1" / "glm-warming.checkpoint")
    numbers = content["state"]["snapshot"]
    for state in (numbers[:-1], numbers[:5], np.r_[numbers, 0], np.r_[9, numbers[1:]], numbers > 0):
        files.write(tmp_path / "run", kind, {**content, "state": {"snapshot": state}})
        with pytest.raises(ValueError, match="damaged or cut short"):
            saved.rating().sample(**saved.RUN, checkpoint=tmp_path / "run")


@pytest.mark.parametrize("make", [glm, car])
def test_paths(tmp_path, make):
    with pytest.raises(TypeError, match="checkpoint must be the path of a file, not True"):
        sample(make(), True)
    with pytest.raises(FileNotFoundError, match="absent"):
        sample(make(), tmp_path / "absent/run")
    with pytest.raises(OSError, match=tmp_path.name):
        sample(make(), tmp_path)
    (tmp_path / "empty").touch()  # as tempfile makes it
    expected = sample(make(), tmp_path / "empty").draws
    moved = shutil.move(tmp_path / "empty", tmp_path / "a [1] é")
    np.testing.assert_array_equal(sample(make(), moved, seed=None).draws, expected)
