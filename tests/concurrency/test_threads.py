"""Python threads that share arrays, models and results."""

import ast
import pickle
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpustat as gs
from gpustat._base.caching import cached_property
from tests.support.common import run_python
from tests.support.threads import JOBS, THREADS, Shared, assert_same, run_in_threads


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
@pytest.mark.usefixtures("frequent_switches")
@pytest.mark.parametrize("stagger", [0, 1], ids=["in step", "mixed"])
def test_eight_threads_give_the_serial_answers(device, stagger):
    shared, serial = Shared(device), Shared(device)

    def work(seed):
        first = seed * stagger
        return {job: job(shared, seed) for job in JOBS[first:] + JOBS[:first]}

    for seed, answers in enumerate(run_in_threads(work)):
        for job in JOBS:
            assert_same(answers[job], job(serial, seed))


def test_threads_race_for_the_first_use_of_everything(device):
    script = f"""
        import sys, warnings
        from tests.support.threads import assert_same, run_in_threads
        warnings.simplefilter("ignore", gs.ConvergenceWarning)
        sys.setswitchinterval(1e-4)
        spec, x = {device.spec!r}, np.random.default_rng(0).normal(size=(40, 3))
        table = dict(y=x[:, 0], x=x[:, 1], zone=list("ab") * 20)
        model = lambda: gs.GLM(x[:, 1:], x[:, 0], device=spec)
        first_uses = [
            lambda: gs.asarray(x, device=spec).crossprod().cholesky().numpy(),
            lambda: gs.asarray(x, device=spec).svdvals().numpy(),
            lambda: model().fit().pvalues,
            lambda: model().sample(5, tune=5, seed=0, progress=False).summary(),
            lambda: gs.GLM.from_formula("y ~ x + zone", table, device=spec).fit().params,
            lambda: gs.GLM.from_formula("y ~ bs(x, df=4)", table, device=spec).fit().conf_int(),
            lambda: gs.CAR(x[:, 0], gs.car.rw1(40), device=spec).sample(9, seed=0).draws,
            lambda: gs.CAR(x[0], gs.car.graph(1 - np.eye(3)), device=spec).log_density(0.5),
        ]
        raced = run_in_threads(lambda number: first_uses[number]())
        assert_same(raced, [use() for use in first_uses])
        assert len(set(run_in_threads(lambda _: gs.device(spec)))) == 1
        print("same")
    """
    assert run_python(script) == "same"


def test_threads_that_first_need_a_library_by_different_routes_import_it_whole(tmp_path):
    table = {"y": [1.0, 2, 4, 3], "x": [1.0, 2, 3, 5]}
    fit = gs.GLM.from_formula("y ~ center(x)", table, device="cpu").fit()
    fit.save(tmp_path / "fit")
    (tmp_path / "pickle").write_bytes(pickle.dumps(fit))
    script = f"""
        import pathlib, pickle, sys, time
        from tests.support.threads import run_in_threads
        import pandas

        class Slow:
            def find_spec(self, name, path, target=None):
                time.sleep(0.02 * name.startswith("formulaic"))

        sys.meta_path.insert(0, Slow())
        folder, table = pathlib.Path({str(tmp_path)!r}), {table!r}
        routes = [
            lambda: gs.GLM.from_formula("y ~ center(x)", table, device="cpu").fit(),
            lambda: gs.load(folder / "fit"),
            lambda: pickle.loads((folder / "pickle").read_bytes()),
        ]
        print(run_in_threads(lambda number: routes[number % 3]().predict(table).tolist()))
    """
    predictions = ast.literal_eval(run_python(script))
    np.testing.assert_allclose(predictions, [fit.predict(table)] * THREADS, rtol=1e-12)


def test_finding_lapack_does_not_break_another_threads_import_of_scipy():
    script = """
        import importlib.machinery, threading, time
        begun = threading.Event()

        def create_module(loader, spec):
            if spec.name == "scipy.linalg":
                begun.set()
                time.sleep(0.3)

        def factor():
            begun.wait(60)
            print(float(gs.linalg.cholesky(gs.asarray([[4.0]], device="cpu"))[0, 0]))

        importlib.machinery.SourceFileLoader.create_module = create_module
        threading.Thread(target=factor).start()
        import scipy.linalg
    """
    assert run_python(script) == "2.0"


def test_a_lazy_value_is_made_once_and_holds_up_no_other_object():
    both_are_busy = threading.Barrier(2, timeout=60)

    class Lazy:
        calls = 0

        @cached_property
        def value(self):
            self.calls += 1
            both_are_busy.wait()
            time.sleep(0.01)
            return object()

    objects = [Lazy(), Lazy()]
    values = run_in_threads(lambda number: objects[number % 2].value)
    assert values == [lazy.value for lazy in objects] * (THREADS // 2)
    assert [lazy.calls for lazy in objects] == [1, 1]


def test_a_formula_leaves_other_threads_warnings_alone():
    has_begun, may_end = threading.Event(), threading.Event()

    def blocking(values):
        has_begun.set()
        assert may_end.wait(60)
        return values

    def make():
        hold = blocking  # noqa: F841 (the formula reads it)
        return gs.GLM.from_formula("y ~ hold(x)", {"y": [1, 2, 4], "x": [1, 2, 3]}, device="cpu")

    may_end.set()
    make()  # its imports add filters
    has_begun.clear()
    may_end.clear()
    text = "Data has categories outside of the nominated levels"
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(1) as pool:
        warnings.simplefilter("always")
        before = list(warnings.filters)
        future = pool.submit(make)
        assert has_begun.wait(60)
        warnings.warn(text, UserWarning, stacklevel=1)
        warnings.filterwarnings("error", "set meanwhile")
        may_end.set()
        assert np.isfinite(future.result().fit().llf)
        assert warnings.filters[0][1].pattern == "set meanwhile"
        assert warnings.filters[1:] == before
    assert [str(warning.message) for warning in caught] == [text]


def test_a_parse_that_another_thread_disturbs_is_repeated(monkeypatch, tmp_path):
    data = {"x": np.arange(1.0, 21), "y": np.sin(np.arange(20))}
    parse, calls, failing = ast.parse, [], []

    def disturbed(*arguments, **keywords):
        calls.append(1)
        if len(calls) in failing:
            raise SystemError("AST constructor recursion depth mismatch (before=60, after=57)")
        return parse(*arguments, **keywords)

    def work():
        calls.clear()
        gs.GLM.from_formula("y ~ center(x) + log(x)", data).fit().save(tmp_path / "fit")
        fit = gs.load(tmp_path / "fit")
        return [*fit.predict({"x": [3.0]}), fit.wald_test("Intercept = 1").pvalue]

    work()  # its imports may parse too
    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", disturbed)
        expected, count = work(), len(calls)
        assert count > 20
        for number in range(1, count + 1):
            failing[:] = [number]
            assert work() == expected
