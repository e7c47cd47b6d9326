"""Formulas that gpustat 0.1 stored give their old answers, or ask for a refit."""

import json
import pickle
import sys

import pandas as pd  # noqa: F401
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support import formula_saved
from tests.support.formula_saved import FAULTY, FOLDER, NEW, SOUND, halve  # noqa: F401

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.fixture(autouse=True)
def _module_named_in_the_pickle(monkeypatch):
    monkeypatch.setitem(sys.modules, "formula_saved_support", formula_saved)


def open_fits(name, folder):
    """Open a fit from its old pickle and its old file, and again after saving each anew."""
    fits = [pickle.loads((FOLDER / "fits.pickle").read_bytes())[name]]
    fits.append(gs.load(FOLDER / f"{name}.gpustat", trust=True))
    assert_allclose(fits[0].fittedvalues[-3:], EXPECTED[name]["fitted"], 1e-9)
    fits[1].save(folder / "again")
    fits += [pickle.loads(pickle.dumps(fits[0])), gs.load(folder / "again", trust=True)]
    for fit in fits:
        assert_allclose(fit.params, EXPECTED[name]["params"], 0)
    return fits


@pytest.mark.parametrize("name", SOUND)
def test_an_unaffected_formula_predicts_as_it_did(name, tmp_path):
    fits = open_fits(name, tmp_path)
    if name != "methods":
        fits.append(gs.load(FOLDER / f"{name}.gpustat"))
    for fit in fits:
        assert_allclose(fit.predict(NEW), EXPECTED[name]["new"], 1e-9)
        first = {column: values[:1] for column, values in NEW.items()}
        assert_allclose(fit.predict(first), EXPECTED[name]["new"][:1], 1e-9)


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_formula_asks_for_a_refit(name, tmp_path):
    for fit in open_fits(name, tmp_path):
        with pytest.raises(ValueError, match=f"{FAULTY[name][1]}.*refit the model"):
            fit.predict(NEW)
