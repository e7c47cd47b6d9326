"""A file that is loaded without trust takes bounded time and memory."""

import re
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest

import gpustat as gs
from tests.support.saved import NEW, SAVED, rewrite


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.gpustat"


def edited(path, change):
    shutil.copy(SAVED / "2" / "fit.gpustat", path)
    rewrite(path, "content", lambda content: change(content["predictor"]))


def assert_refused_in_little_memory(path, message):
    gs.load(SAVED / "2" / "fit.gpustat").predict(NEW)  # which does the imports
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            gs.load(path).predict(NEW)
        assert tracemalloc.get_traced_memory()[1] < 1 << 24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("age + 9**9**9", "columns"),
        ("age + (1 << 10**12)", "columns"),
        ("'a' * 10**10", "not numbers"),
        ("[age] * 10**10", "not numbers"),
        ("'%9999999999d' % 1", "not numbers"),
        ("np.round(9, -10**9)", "decimals"),
        ("poly(age, 30000, raw=True)", "degree"),
        ("bs(age, 10**7, _state={'a': 1})", "df"),
        ("bs(age, df=3)", "would learn"),
        ("hashed(age, 10**9)", "levels must be"),
        ("np.add([[1], [1], [1]], age)", "crosses arrays"),
        ("age + " * 900 + "1", "very long"),
    ],
    ids=lambda value: value[:30],
)
def test_a_costly_expression_is_refused(path, code, message):
    edited(path, lambda predictor: predictor["formula"]["expressions"][0][2].update(code=code))
    assert_refused_in_little_memory(path, message)


def test_costly_terms_names_and_types_are_refused(path):
    def cross(predictor):
        predictor["formula"]["terms"]["$"][1][2]["$"][1] *= 60

    def retype(predictor):
        predictor["formula"]["expressions"][1][2]["kinds"]["zone"]["unit"] = "(99999999,)f8"

    def multiply(predictor):
        predictor.update(family="multinomial", link="logit", classes=list(range(200)))
        predictor["columns"] = [str(number) for number in range(30_000)]

    for change, message in (
        (cross, "too many"),
        (retype, "not a column's unit"),
        (multiply, "names"),
    ):
        edited(path, change)
        assert_refused_in_little_memory(path, message)


def test_members_that_outgrow_their_file_are_refused(path):
    shutil.copy(SAVED / "2" / "fit.gpustat", path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("array99.npy", bytes(1 << 25))
    assert_refused_in_little_memory(path, "unpacks to far more")

    shutil.copy(SAVED / "2" / "fit.gpustat", path)
    with zipfile.ZipFile(path, "a") as archive, archive.open("array99.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(member, header)
    assert_refused_in_little_memory(path, re.escape("claims the shape (1000000, 1000000)"))
