"""Process pools, forks while threads are busy, and interpreter exit."""

import subprocess
import sys
import textwrap

import pytest

from tests.support.common import ROOT, environment, python_command

# The start of every script. Its first four functions each return a step for a thread to repeat.
PREAMBLE = """
import os, signal, sys, tempfile, threading, time, warnings
warnings.simplefilter("ignore", UserWarning)
rng = np.random.default_rng(0)
X = rng.normal(size=(50_000, 3))
y = rng.logistic(size=len(X)) < X[:, 0]

def sampling():
    model = gs.GLM(X, y, "binomial", device=spec)
    model.sample(1, tune=0, progress=False)
    return lambda: model.sample(10**5, progress=False)

def streaming():
    mapped = np.memmap(tempfile.TemporaryFile(), X.dtype, "w+", shape=X.shape)
    mapped[:] = X
    from gpustat._glm import storage
    storage._chunk_bytes = 200_000
    model = gs.GLM(mapped, y, "binomial", device=spec, memory_limit=0)
    assert model.is_streaming and model.fit().converged
    return model.fit

def one_long_call():
    a = gs.ones(1, device=spec)
    return gs.broadcast_to(a, (10**7, 10**4) if spec == "cpu" else 10**4).sum

def factorising():
    a = gs.asarray(np.eye(600 if spec == "cpu" else 70) + 1, device=spec)
    a.cholesky()
    return a.cholesky

def keep_busy(*kinds):
    def repeat(step):
        while True:
            step()
    for step in [kind() for kind in kinds]:
        threading.Thread(target=repeat, args=[step], daemon=True).start()
    time.sleep(0.2)

def in_child(task):
    '''Run a task in a forked child, and return how it ended.'''
    if (child := os.fork()) == 0:
        signal.alarm(100)
        try:
            os._exit(0 if task() else 1)
        except gs.DeviceError as error:
            os._exit(2 if "spawn" in str(error) else 1)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "worked", 2: "refused", -signal.SIGALRM: "hung"}.get(status, "failed")

def works_on(device):
    factor = gs.asarray(4 * np.eye(200), device=device).cholesky()
    return float(factor.sum()) == 400 and gs.GLM(X, y, "binomial", device=device).fit().converged
"""


def run_quietly(script, spec="cpu", **variables):
    """Return the words that a script prints. It must exit with status 0 and an empty stderr."""
    # Newer Pythons warn of a fork among threads.
    variables = {"PYTHONWARNINGS": "ignore::DeprecationWarning", **variables}
    process = subprocess.run(
        python_command(f"spec = {spec!r}\n{PREAMBLE}{textwrap.dedent(script)}"),
        env=environment(GPUSTAT_NUM_THREADS=3, OPENBLAS_NUM_THREADS=2, **variables),
        cwd=ROOT / "tests",
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout.split()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pools_take_and_give_arrays_models_and_results(device, method):
    script = f"""
        import copy, multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        from tests.support.threads import Shared, car_sample, exports, glm_sample
        from tests.support.threads import gradients, results
        shared = Shared(gs.device(spec))
        glm_sample(shared, 0)
        context = multiprocessing.get_context({method!r})
        multiprocessing.set_start_method("spawn")  # sampling must not have fixed the method
        setup = dict(initializer=warnings.simplefilter, initargs=["ignore", UserWarning])
        with context.Pool(1, **setup) as pool, ProcessPoolExecutor(1, context, **setup) as executor:
            for call in (pool.apply, lambda job, args: executor.submit(job, *args).result()):
                returned = call(copy.copy, [shared])
                print(returned.array.device.spec, returned.glm.device.spec)
                for job in (exports, gradients, results, car_sample):
                    expected = job(shared, 1)
                    for outputs in (call(job, [shared, 1]), job(returned, 1)):
                        for actual, wanted in zip(outputs, expected, strict=True):
                            np.testing.assert_allclose(actual, wanted, rtol=1e-9)
    """
    # A forked child loads these on the CPU, with a warning. A model still remembers its device.
    expected = [device.spec if method == "spawn" else "cpu", device.spec]
    assert run_quietly(script, device.spec) == expected * 2


@pytest.mark.long
def test_a_fork_while_threads_are_inside_the_core(device):
    script = """
        inherited = gs.ones(9, device=spec), gs.GLM(X, y, "binomial", device=spec)
        def use_inherited():
            global inherited
            try:
                return float(inherited[0].sum()) == 9 and inherited[1].fit().converged
            finally:
                del inherited
                gs.device(spec).trim()
        keep_busy(sampling, streaming, factorising)
        for _ in range(5):
            print(in_child(lambda: works_on("cpu")), in_child(use_inherited))
    """
    expected = ["worked", "worked" if device.spec == "cpu" else "refused"]
    assert run_quietly(script, device.spec) == expected * 5


def test_a_fork_while_blas_has_threads_at_work():
    script = """
        a, done = gs.ones((700, 700), device="cpu"), threading.Event()
        def multiply():
            while not done.is_set():
                assert float((a @ a)[0, 0]) == 700
        (a @ a, (thread := threading.Thread(target=multiply)).start())
        signal.alarm(100)
        for _ in range(10):
            time.sleep(0.01)
            print(in_child(lambda: float((a @ a)[0, 0]) == 700))
        done.set()
        thread.join()
    """
    assert run_quietly(script) == ["worked"] * 10


@pytest.mark.long
def test_a_fork_while_a_thread_loads_opencl_and_clblast(opencl_device):
    script = """
        from gpustat import _core
        def path():
            return _core.product_kernel(gs.device(spec), "single", 4096, 4096, 4096)
        (thread := threading.Thread(target=path)).start()
        is_loading = True
        while is_loading:
            thread.join(0.02)
            is_loading = thread.is_alive()
            print(in_child(lambda: gs.ones(9, device="cpu").sum() == 9 and path()))
    """
    outcomes = run_quietly(script, opencl_device.spec)
    assert set(outcomes) <= {"worked", "refused"}
    assert outcomes[-1] == "refused"


@pytest.mark.skipif(sys.platform != "linux", reason="drivers are known by their names on Linux")
def test_a_fork_after_another_library_started_the_driver(opencl_device):
    script = """
        import ctypes
        loader, count = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_uint()
        print(in_child(lambda: gs.ones(9, device=spec).numpy().all()))
        loader.clGetPlatformIDs(0, None, ctypes.byref(count))
        print(in_child(lambda: gs.ones(9, device=spec).numpy().all()))
        print(in_child(lambda: works_on(None)))
    """
    if opencl_device.kind == "gpu":
        pytest.skip("a GPU's driver may not be registered with the loader")
    assert run_quietly(script, opencl_device.spec) == ["worked", "refused", "worked"]


def test_a_forked_child_defaults_to_the_cpu(opencl_device):
    script = """
        print(gs.ones(9).device.kind)
        from gpustat._car import placement
        from gpustat._glm import storage
        placement._MIN_TERMS = storage._MIN_GPU_WORK = 0
        print(in_child(lambda: works_on(None) and gs.CAR(X[:30, 0], gs.car.rw1(30))))
    """
    assert run_quietly(script, GPUSTAT_TEST_AS_GPU=1) == ["gpu", "worked"]


def test_a_warning_that_is_an_error_does_not_hang_a_pool(opencl_device):
    script = """
        import io, multiprocessing
        signal.alarm(100)
        def work(a):
            return a.device.spec, "loaded on the CPU" in sys.stderr.getvalue()
        def set_up():
            sys.stderr = io.StringIO()
            warnings.simplefilter("error", UserWarning)
        a = gs.ones(9, device=spec)
        with multiprocessing.get_context("fork").Pool(1, set_up) as pool:
            print(*pool.apply(work, [a]))
    """
    assert run_quietly(script, opencl_device.spec) == ["cpu", "True"]


def test_numpy_does_not_hide_a_ctrl_c():
    script = """
        a = gs.ones((6000, 6000), device="cpu").T  # the copy outlasts several polls
        signal.signal(signal.SIGINT, signal.default_int_handler)
        presser = threading.Timer(0.01, signal.raise_signal, [signal.SIGINT])
        try:
            presser.start()
            np.asarray(a)
            presser.join()
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_quietly(script) == ["interrupted"]


def test_a_fork_while_a_thread_holds_the_lock_of_a_lazy_value_or_the_bar():
    script = """
        from gpustat._report import progress
        def model():
            return gs.CAR(X[:30, 0], gs.car.rw1(30), device="cpu")
        class Stuck:
            def envelope(self):
                with progress.bar(1, "cpu", False).get_lock():
                    has_begun.set()
                    threading.Event().wait()
        shared, has_begun = model(), threading.Event()
        placed, shared._placed = shared._placed, (shared.device, Stuck())
        threading.Thread(target=lambda: shared._envelope, daemon=True).start()
        has_begun.wait()
        shared._placed = placed
        print(*(in_child(lambda: car.sample(9, progress=False)) for car in (shared, model())))
    """
    assert run_quietly(script) == ["worked", "worked"]


def test_a_forked_child_exits_without_waiting_for_its_parents_threads(device):
    script = """
        a = gs.ones(9, device=spec)
        keep_busy(sampling)
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
        else:
            signal.alarm(100)
    """
    assert run_quietly(script, device.spec) == ["0"]


def test_exit_with_live_arrays_exports_and_queued_work(device):
    script = """
        a, lent = gs.asarray(X, device=spec), gs.asarray(X, device=spec)
        exports = memoryview(a), np.asarray(a), a.__dlpack__(), np.from_dlpack(a)
        view = (loan := lent.host_view()).__enter__()
        cycle = [a, exports, gs.GLM(X, y, "binomial", device=spec).fit()]
        cycle.append(cycle)
        for _ in range(100):
            a = gs.tanh(a)
    """
    assert run_quietly(script, device.spec) == []


@pytest.mark.parametrize("kind", ["sampling", "streaming", "one_long_call", "factorising"])
def test_exit_while_daemon_threads_are_inside_the_core(device, kind):
    # This finaliser gives the threads time to ask for the GIL after the interpreter has closed it.
    script = f"""
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.15)
        sys.slow = Slow()
        keep_busy({kind}, {kind}, {kind})
    """
    unmapping = "glibc.pthread.stack_cache_size=0"  # so that a use of a freed stack crashes
    assert run_quietly(script, device.spec, GLIBC_TUNABLES=unmapping) == []


@pytest.mark.mark_cases("thorough", ending=["queue"])
@pytest.mark.parametrize("ending", ["build", "queue"])
def test_exit_while_the_driver_compiles(opencl_device, ending, tmp_path):
    script = {
        "build": "gs.device(spec); keep_busy(lambda: gs.asarray(X, device=spec).sum)",
        "queue": "gs.asarray(X, device=spec).sum()",  # PoCL compiles again at the first launch
    }
    assert run_quietly(script[ending], opencl_device.spec, POCL_CACHE_DIR=tmp_path) == []


def test_work_goes_on_after_the_main_thread_has_ended():
    script = """
        import atexit
        model = gs.GLM(X[:99], y[:99], "binomial", device="cpu")
        def sample():
            print(model.sample(7, progress=False).draws.shape[1])
        atexit.register(sample)
        threading.Thread(target=lambda: (threading.main_thread().join(), sample())).start()
    """
    assert run_quietly(script) == ["7", "7"]
