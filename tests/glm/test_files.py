"""save, load and pickle."""

import os
import pickle
import shutil
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gpustat as gs
from tests.support.common import environment, python_command, run_python
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, policies, simulate
from tests.support.saved import SAVED, rewrite

FIGURES = [
    *("params", "bse", "pvalues", "all_params", "names", "llf", "deviance", "null_deviance"),
    *("aic", "bic", "scale", "shape", "shape_se", "nobs", "df_resid", "df_model", "converged"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "résultat 1.gpustat"


def fit_to(formula, data=None):
    data = policies() if data is None else data
    return gs.GLM.from_formula(formula, data, "poisson", exposure="years").fit()


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_a_loaded_fit_has_every_figure_and_no_rows(path, kind):
    problem = simulate(kind, rows=20_000, row_data=ALL_ROW_DATA)
    fit = problem.model().fit(cov_type="HC1")
    fit.save(path)
    loaded = gs.load(path)
    assert path.stat().st_size < 6000
    assert os.listdir(path.parent) == [path.name]
    for name in FIGURES:
        assert_array_equal(getattr(loaded, name), getattr(fit, name), err_msg=name)
    assert str(loaded.summary()) == str(fit.summary())
    row_data = {
        name: problem.row_data[name][:5] for name in ALL_ROW_DATA[:2] if name in problem.row_data
    }
    actual, expected = (
        result.predict(problem.X[:5], **row_data, interval=True) for result in (loaded, fit)
    )
    assert actual.equals(expected)
    for use in (lambda: loaded.fittedvalues, lambda: loaded.resid_deviance, loaded.plot):
        with pytest.raises(ValueError, match="needs the training rows"):
            use()
    loaded.save(path)
    assert_array_equal(gs.load(path).cov_params(), fit.cov_params())


@pytest.mark.parametrize(
    "terms",
    [
        "bs(age, df=5) * urban + C(band, Sum)",
        "cr(age, df=4) + poly(years, 2) + zone - 1",
        "C(zone, contr.treatment('south')) + scale(age):zone + offset(np.sqrt(years) / 9)",
        "`age group` + day + I(age > 40) + np.where(urban, age, 0)",
        'C(zone, levels=["south", "north", "east"]) + Q("age")',
    ],
)
def test_standard_formulas_load_without_trust(path, terms):
    data = policies()
    data["age group"] = pd.cut(data.age, [0, 30, 50, 99])
    data["day"] = pd.Categorical(pd.Timestamp("2020-01-01") + pd.to_timedelta(data.band, "D"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.warn", lambda *_, **__: None)  # cr() spans the constant
        fit = fit_to(f"claims ~ {terms}", data)
    fit.save(path)
    assert gs.load(path).predict(data[:4]).equals(fit.predict(data[:4]))


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_a_formula_keeps_numpys_dates(path, unit):
    data = policies()
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.age.round(), "D")
    start = np.datetime64("2020-02-10").astype(f"M8[{unit}]")  # noqa: F841
    week = np.timedelta64(7, "D").astype(f"m8[{unit}]")  # noqa: F841
    formula = "claims ~ I(day > start) + I((day - start) / week)"
    fit = gs.GLM.from_formula(formula, data, "poisson").fit()
    fit.save(path)
    assert gs.load(path).predict(data[:4]).equals(fit.predict(data[:4]))


def test_levels_that_are_tuples_of_numpys_numbers(path):
    data = policies()
    data["pair"] = [(np.int64(age > 40), np.float64(0.5)) for age in data.age]
    fit = fit_to("claims ~ C(pair)", data)
    fit.save(path)
    assert gs.load(os.fsencode(path)).predict(data[:4]).equals(fit.predict(data[:4]))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_save_replaces_only_a_regular_file(path):
    os.mkfifo(path)
    with pytest.raises(OSError, match="is not a regular file"):
        fit_to("claims ~ age").save(path)
    assert path.is_fifo()


def halve(values):
    return values / 2


def test_other_formulas_need_trust(path):
    data = policies()
    for term in ("halve(age)", "{age.clip(30)}"):
        fit = gs.GLM.from_formula(f"claims ~ {term}", data, "poisson").fit()
        fit.save(path)
        with pytest.raises(ValueError, match=r"uses '(halve|age.clip)'.*trust=True"):
            gs.load(path)
        assert gs.load(path, trust=True).predict(data).equals(fit.predict(data))


@pytest.mark.parametrize(
    "code",
    [
        "open({marker}, 'w')",
        "log(__import__('pathlib').Path({marker}).touch())",
        "np.save({marker}, age)",
        "I(age.to_csv({marker}))",
        "I([open({marker}, 'w') for _ in age])",
        "I((lambda: open({marker}, 'w'))())",
        "Q('open')({marker}, 'w')",
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_an_edited_formula_runs_nothing(path, code, version):
    code = code.format(marker=repr(str(path.with_name("marker"))))
    shutil.copy(SAVED / str(version) / "fit.gpustat", path)

    def change(content):
        formula = content["predictor"]["formula"]
        if version == 1:
            formula["terms"]["$"][1][1]["$"][1][0]["$"][1][0] = code
        else:
            formula["expressions"][0][2]["code"] = code

    rewrite(path, "content", change)
    with pytest.raises(ValueError, match="trust=True"):
        gs.load(path)
    assert os.listdir(path.parent) == [path.name]


def test_a_loaded_posterior(path):
    data = policies()
    model = gs.GLM.from_formula("band ~ age + zone", data, "ordinal")
    posterior = model.sample(seed=2**64 - 1, progress=False)
    posterior.save(path)
    loaded = gs.load(path)
    assert loaded.summary().equals(posterior.summary())
    assert loaded.seed == posterior.seed
    for name, values in posterior.stats.items():
        assert_array_equal(loaded.stats[name], values, strict=True)
    assert_array_equal(loaded.predict(data[:3]), posterior.predict(data[:3]))


def test_results_open_where_there_is_no_device(path, device):
    data, pickled = policies(), path.with_name("fit.pickle")
    fit = gs.GLM.from_formula("claims ~ age + zone", data, "poisson", device=device).fit()
    fit.save(path)
    pickled.write_bytes(pickle.dumps(fit))
    script = f"""
        import pickle
        assert gs.devices() == [gs.device("cpu")]
        for fit in gs.load({str(path)!r}), pickle.load(open({str(pickled)!r}, "rb")):
            print(fit.predict({{"age": 40, "zone": "south"}})[0])
    """
    hidden = {"OCL_ICD_VENDORS": path.parent, "OCL_ICD_FILENAMES": None, "CUDA_VISIBLE_DEVICES": ""}
    actual = run_python(script, **hidden).split()
    assert list(map(float, actual)) == [fit.predict({"age": 40, "zone": "south"})[0]] * 2


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_a_pickled_fit_keeps_its_rows(device, kind):
    model = simulate(kind, row_data=ALL_ROW_DATA).model(device)
    fit = model.fit()
    model_again, fit_again = pickle.loads(pickle.dumps((model, fit)))
    assert model_again.device == fit_again.device == device
    np.testing.assert_allclose(model_again.fit().params, fit.params, atol=1e-12)
    np.testing.assert_allclose(fit_again.resid_deviance, fit.resid_deviance, atol=1e-12)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    fit_to("claims ~ age").save(path)
    before = path.read_bytes()

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left.*résultat"):
        fit_to("claims ~ zone").save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_damaged_and_foreign_files_are_refused(path):
    fit = fit_to("claims ~ age")
    fit.save(path)
    whole = path.read_bytes()
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cannot load"):
            gs.load(path)
    for position in range(0, len(whole), 13):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 16]) + whole[position + 1 :])
        try:
            loaded = gs.load(path)
        except ValueError:
            continue
        assert str(loaded.summary()) == str(fit.summary())  # the byte was in a date, or the like

    path.write_bytes(pickle.dumps(fit))
    with pytest.raises(ValueError, match="not a file that gpustat saved"):
        gs.load(path)
    path.write_bytes(whole)
    with zipfile.ZipFile(path, "a") as archive, archive.open("array9.npy", "w") as member:
        np.save(member, np.array([{}], object))
    with pytest.raises(ValueError, match="damaged"):
        gs.load(path)
    path.write_bytes(whole)
    rewrite(path, "header", lambda header: header.update(version=99))
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        gs.load(path)


def test_a_save_clears_what_a_killed_one_left_but_not_a_running_ones(path):
    script = f"""
        import os
        os.fsync = lambda _: (print(flush=True), input())
        gs.GLM([1, 2, 3], [1, 3, 2]).fit().save({str(path)!r})
    """
    fit, pipes = (
        gs.GLM([1, 2, 3], [2, 3, 2]).fit(),
        dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
    )
    with subprocess.Popen(python_command(script), env=environment(), **pipes) as writer:
        try:
            writer.stdout.readline()
            fit.save(path)
            assert len(os.listdir(path.parent)) == 2
        finally:
            writer.kill()
    fit.save(path)
    assert os.listdir(path.parent) == [path.name]
