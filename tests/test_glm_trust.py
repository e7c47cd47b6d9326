"""What a saved file holds, what it may ask for without trust, and what a killed save leaves."""

import os
import re
import shutil
import subprocess
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from saved_support import NEW, SAVED, rewrite
from support import environment, python_command

import gpustat as gs


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.gpustat"


@pytest.fixture
def staff():
    rng, ids = np.random.default_rng(0), [f"SECRET{i:04}" for i in range(300)]
    columns = {"y": rng.normal(size=300), "pay": rng.uniform(1e4, 1e5, 300), "id": ids}
    return pd.DataFrame(columns | {"code": pd.Categorical(ids)}, index=ids)


@pytest.mark.parametrize(
    "term",
    [
        "I(pay - listed.mean())",
        "bs(pay, knots=np.quantile(listed, [0.3, 0.6]))",
        "bs(pay, knots=staff.pay.quantile([0.3, 0.6]))",
        "log(listed)",
        "I(pay / staff['pay'].std())",
        "I(id.map(lookup))",
        "np.isin(id, chosen)",
        "C(code.str[-1])",
        "I(code.str[-1] == '1')",
        "pay.rank()",
    ],
)
def test_a_file_holds_no_row_and_no_id(staff, path, term):
    listed, chosen = staff.pay.to_numpy(), list(staff.id[:5])  # noqa: F841
    lookup = dict(zip(staff.id, staff.pay, strict=True))  # noqa: F841
    fit = gs.GLM.from_formula(f"y ~ {term}", staff).fit(cov_type="cluster", groups="id")
    fit.save(path)
    content = path.read_bytes()
    assert b"SECRET" not in content
    is_held = [pay.tobytes() in content or str(pay)[:12].encode() in content for pay in listed]
    assert sum(is_held) <= 2  # a spline's bounds
    if term != "pay.rank()":
        new = staff.assign(listed=listed)[:9] if term == "log(listed)" else staff[:9]
        assert_allclose(gs.load(path, trust=True).predict(new), fit.fittedvalues[:9])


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


def test_a_save_clears_what_a_killed_one_left_but_not_a_running_ones(path):
    script = f"""
        import os
        os.fsync = lambda _: (print(flush=True), input())
        gs.GLM([1, 2, 3], [1, 3, 2]).fit().save({str(path)!r})
    """
    fit, pipes = gs.GLM([1, 2, 3], [2, 3, 2]).fit(), dict.fromkeys(("stdin", "stdout"), -1)
    with subprocess.Popen(python_command(script), env=environment(), **pipes) as writer:
        try:
            writer.stdout.readline()
            fit.save(path)
            assert len(os.listdir(path.parent)) == 2
        finally:
            writer.kill()
    fit.save(path)
    assert os.listdir(path.parent) == [path.name]
