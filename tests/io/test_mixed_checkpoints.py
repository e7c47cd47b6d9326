"""A mixed model's run goes on from its file, and gives the same effects as an unbroken run."""

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from gpustat._io.checkpoint_file import CheckpointFile
from gpustat.priors import LKJ, HalfNormal, Horseshoe, Normal
from tests.support import saved
from tests.support.checkpoints import check_kills, contents, refusal, sample

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")

FORMULA = "y ~ x + (w | g) + (1 | h)"
SHORT = {"draws": 20, "tune": 25, "chains": 3}


def table(rows=120, levels=10):
    rng = np.random.default_rng(0)
    g, h = np.arange(rows) % levels, rng.integers(6, size=rows)
    x, w, z = rng.normal(size=(3, rows))
    eta = 0.5 * x + np.sin(g) + 0.5 * np.cos(g) * w + 0.2 * h
    counts = {
        "count": rng.poisson(np.exp(eta / 2)),
        "grade": np.digitize(rng.logistic(eta), [0, 1]),
    }
    return pd.DataFrame({"y": rng.normal(eta), "x": x, "w": w, "z": z, "g": g, "h": h, **counts})


DATA = table()


def glmm(formula=FORMULA, data=DATA, **options):
    return gs.GLMM(formula, data, **{"device": "cpu", **options})


def check_resuming(model, every_state, wanted, **options):
    whole, paths = every_state(model, wanted, **options)
    np.testing.assert_equal(contents(sample(model, None, **options)), contents(whole))
    for path in paths:
        np.testing.assert_equal(contents(sample(model, path, **options)), contents(whole))
    np.testing.assert_equal(contents(sample(model, paths[0], **options)), contents(whole))
    return whole


def test_a_run_goes_on_from_any_step(device, every_state):
    wanted, budget = 25 if device.spec == "cpu" else 4, 8 * 3 * 26 * 7
    whole = check_resuming(glmm(device=device), every_state, wanted, effect_memory=budget, **SHORT)
    assert whole.random_effect_draws("g").shape[1] == 7


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("count ~ x + (1 | g)", "negative_binomial", {"draws": 3, "tune": 0, "chains": 1}),
        ("grade ~ x + (w || g)", "ordinal", {"effect_memory": 0}),
        ("count ~ x + w + z + (1 | g/h)", "poisson", {"prior": {"coef": Horseshoe()}}),
    ],
)
def test_so_do_other_models(every_state, formula, family, options):
    check_resuming(glmm(formula, family=family), every_state, 8, **SHORT | options)


def test_so_does_a_large_one_with_the_default_warm_up(every_state):
    model = glmm("y ~ x + (1 | g)", table(2000, 100))
    check_resuming(model, every_state, 8, draws=20, chains=2)


def test_another_device_finishes_the_run(opencl_device, every_state):
    whole, paths = every_state(glmm(), **SHORT)
    resumed = sample(glmm(device=opencl_device), paths[-2], **SHORT)
    assert resumed.device == opencl_device
    np.testing.assert_array_equal(resumed.draws[:, :3], whole.draws[:, :3])
    np.testing.assert_allclose(resumed.draws, whole.draws, rtol=1e-5)
    for group in "gh":
        effects = (each.random_effect_draws(group) for each in (resumed, whole))
        np.testing.assert_allclose(*effects, atol=1e-5)


def test_the_effects_metric_comes_from_the_file(every_state):
    """Rounding can change which directions a crossed model's start chooses to stretch."""

    def change(_, state, rows):
        assert state["latent"][0] >= 1  # the number of directions, before their stretches
        state["latent"][1] += 0.1

    rng = np.random.default_rng(0)
    g, h = rng.integers(30, size=(2, 900))
    h = np.where(rng.random(900) < 0.9, g, h)  # so that the data barely tell the groups apart
    y = rng.normal(rng.normal(size=30)[g] + rng.normal(size=30)[h])
    model = glmm("y ~ (1 | g) + (1 | h)", {"y": y, "g": g, "h": h})
    whole, paths = every_state(model, **SHORT)
    np.testing.assert_equal(contents(sample(model, paths[-3], **SHORT)), contents(whole))
    saved.rewrite_checkpoint(paths[-2], change)
    resumed = sample(model, paths[-2], **SHORT)
    assert not np.allclose(resumed.draws, whole.draws)


@pytest.mark.long
@pytest.mark.no_asan
@pytest.mark.thorough
def test_a_killed_process_is_resumed(tmp_path):
    data = "{'y': rng.poisson(2, 600), 'g': np.arange(600) % 50}"
    check_kills(tmp_path, f"gs.GLMM('y ~ (1 | g)', {data}, 'poisson', device='cpu')", 1000)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    sample(glmm(), path := tmp_path_factory.mktemp("mixed") / "run", **SHORT)
    return path


def changed(column, row, value):
    return {"data": DATA.assign(**{column: DATA[column].mask(DATA.index == row, value)})}


@pytest.mark.parametrize(
    ("other", "options", "reason"),
    [
        (changed("y", 7, 0.0), {}, "its y"),
        (changed("x", 7, 0.0), {}, "its X"),
        (changed("w", 7, 0.0), {}, "its random columns"),
        (changed("g", 7, 3), {}, "its rows' levels"),
        (changed("h", 7, 99), {}, "its rows' levels"),
        ({"formula": "y ~ x + (w || g) + (1 | h)"}, {}, "its random terms"),
        ({"formula": "y ~ x + (z | g) + (1 | h)"}, {}, "its random"),
        ({"formula": "y ~ x + (w | g)"}, {}, "its random terms"),
        ({"formula": "y ~ x + (1 | h) + (w | g)"}, {}, "its random terms"),
        ({"weights": 1 + DATA.h}, {}, "its weights"),
        ({"offset": "z"}, {}, "its offset"),
        ({}, {"prior": {"sd": HalfNormal(1)}}, "its prior"),
        ({}, {"prior": {"cor": LKJ(5)}}, "its prior"),
        ({}, {"prior": {"x": Normal(0, 1)}}, "its prior"),
        ({}, {"effect_memory": 0}, "effect_memory"),
        ({}, {"chains": 2}, "chains=3"),
        ({}, {"seed": 2}, "seed=1"),
    ],
)
def test_another_run_is_refused(finished, other, options, reason):
    assert reason in refusal(glmm(**other), finished, **SHORT | options)


def test_other_draws_are_named_even_if_they_change_the_thinning(tmp_path):
    options = SHORT | {"effect_memory": 0}
    sample(glmm(), tmp_path / "run", **options)
    assert "draws=20" in refusal(glmm(), tmp_path / "run", **options | {"draws": 30})


def test_the_same_rows_in_another_form_resume(finished):
    expected = contents(sample(glmm(), finished, **SHORT))
    data = DATA.assign(g=DATA.g.astype("category"), h=DATA.h * 1.0, w=np.nextafter(DATA.w, 9))
    resumed = sample(glmm(data=data.set_axis(DATA.index + 5)), finished, seed=None, **SHORT)
    np.testing.assert_equal(contents(resumed), expected)


def test_a_glm_and_a_mixed_model_refuse_each_others_files(finished, tmp_path):
    plain = gs.GLM.from_formula("y ~ x", DATA, device="cpu")
    assert "it is a checkpoint of GLMM.sample" in refusal(plain, finished)
    sample(plain, tmp_path / "run")
    assert "it is a checkpoint of GLM.sample" in refusal(glmm(), tmp_path / "run")
    with pytest.raises(ValueError, match=r"pass it as checkpoint= to GLMM\.sample"):
        gs.load(finished)


@pytest.mark.parametrize("damage", ["short state", "long state", "few effects"])
def test_effects_that_do_not_fit_are_refused(finished, tmp_path, damage):
    def change(_, state, rows):
        if damage == "few effects":
            rows["effects"] = [chain[1:] for chain in rows["effects"]]
        else:
            latent = state["latent"]
            state["latent"] = latent[:-1] if damage == "short state" else np.r_[latent, 0]

    (path := tmp_path / "run").write_bytes(finished.read_bytes())
    saved.rewrite_checkpoint(path, change)
    assert "damaged or cut short" in refusal(glmm(), path, **SHORT)


def test_the_state_does_not_grow_with_the_draws(finished, tmp_path):
    sample(glmm(), tmp_path / "run", **SHORT | {"draws": 200})
    states = (CheckpointFile(path).read().state["sampler"] for path in (finished, tmp_path / "run"))
    assert len({sum(section.size for section in state.values()) for state in states}) == 1
