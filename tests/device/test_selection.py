"""Choosing devices, and the settings that are read once per process."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gpustat as gs
from gpustat._device import selection
from tests.support.common import environment, rerun_marked, run, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's own files")
LOADED = "loaded = lambda word: word in open('/proc/self/maps').read().lower()\n"
DIGEST = """
    import hashlib
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9000, 130)), rng.random(9000) < 0.5
    model = gs.GLM(X, y, "binomial", device="cpu")
    fit = model.fit()
    draws = gs.GLM(X[:, :4], y, "binomial", device="cpu").sample(50, tune=50, seed=1).draws
    print(hashlib.sha256(fit.params.tobytes() + fit.bse.tobytes() + draws.tobytes()).hexdigest())
"""


def default_device():
    return gs.asarray([1]).device


def test_devices_are_listed_best_first():
    devices = gs.devices()
    gpus = [device for device in devices if device.kind == "gpu"]
    assert devices[: len(gpus) + 1] == [*gpus, gs.device("cpu")]
    assert [gpu.spec for gpu in gpus] == [f"gpu:{i}" for i in range(len(gpus))]


def test_every_way_of_naming_a_device(device):
    assert gs.device(device) is gs.device(device.spec) is gs.device(device.spec.upper()) is device
    assert device.name[1:].lower() in gs.device(device.name[1:].swapcase()).name.lower()
    assert gs.device(device._address or "cpu") is device
    assert device.memory > 2**20
    assert device.spec in repr(device)


@pytest.mark.parametrize("spec", ["gpu:99", "gpu:x", "opencl:9:9", "no such card", ""])
def test_a_missing_device_lists_those_there_are(spec):
    with pytest.raises(gs.DeviceError, match=f"no device '{spec}'") as caught:
        gs.device(spec)
    assert all(str(device) in str(caught.value) for device in gs.devices())


def test_a_device_must_be_named_by_text():
    with pytest.raises(TypeError, match="device must be a string"):
        gs.device(0)


def test_choices_nest(opencl_device, monkeypatch):
    cpu = gs.device("cpu")
    monkeypatch.setenv("GPUSTAT_DEVICE", opencl_device.spec)
    assert default_device() is opencl_device
    gs.set_device("cpu")
    try:
        assert default_device() is cpu
        with gs.use_device(opencl_device) as chosen, ThreadPoolExecutor(1) as pool:
            assert default_device() is chosen is opencl_device
            assert gs.GLM([1, 2], [0, 1], "binomial", dtype="single").device is opencl_device
            assert gs.asarray([1], device="cpu").device is cpu
            assert pool.submit(default_device).result() is cpu
        assert default_device() is cpu
    finally:
        gs.set_device(None)
    assert default_device() is opencl_device


def test_tasks_keep_their_own_choice(opencl_device):
    async def choose(device):
        with gs.use_device(device):
            await asyncio.sleep(0)
            return default_device()

    async def both():
        return await asyncio.gather(choose("cpu"), choose(opencl_device))

    assert asyncio.run(both()) == [gs.device("cpu"), opencl_device]


def test_a_bad_device_variable_is_named(monkeypatch):
    monkeypatch.setenv("GPUSTAT_DEVICE", "gpu:99")
    with pytest.raises(gs.DeviceError, match="GPUSTAT_DEVICE is set, but there is no device"):
        default_device()


PLACEMENTS = """
    def model(rows, dtype):
        return gs.GLM(np.zeros((rows, 9), dtype), np.zeros(rows), "binomial")
    placed = [gs.asarray([1.0]), gs.asarray([1], "single"), model(10**6, "f8"), model(10**6, "f4")]
    print(*(x.device.kind + x.device.spec[:3] for x in [*placed, model(100, "f4")]))
"""


def test_automatic_placement(opencl_device):
    cpu, gpu = "cpucpu", "gpugpu"
    as_gpu = {"GPUSTAT_TEST_AS_GPU": 1, "GPUSTAT_DEVICE": None}
    if opencl_device.has_float64:
        assert run_python(PLACEMENTS, **as_gpu).split() == [gpu, gpu, gpu, gpu, cpu]
    lesser = run_python(PLACEMENTS, GPUSTAT_TEST_NO_FLOAT64=1, **as_gpu)
    assert lesser.split() == [cpu, gpu, cpu, gpu, cpu]
    if gs.devices()[0].kind != "gpu":
        assert run_python(PLACEMENTS, GPUSTAT_DEVICE=None).split() == [cpu] * 5


@pytest.mark.long
def test_a_device_without_float64(opencl_device):
    script = f"""
        for make in (gs.asarray, lambda x, **options: gs.GLM(x, x, "binomial", **options)):
            try:
                make([1.0], dtype="double", device="{opencl_device.spec}")
            except gs.DeviceError as error:
                print(error)
    """
    lines = run_python(script, GPUSTAT_TEST_NO_FLOAT64=1).splitlines()
    assert ["has no float64; use dtype='single'" in line for line in lines] == [True, True]
    # Such a device accumulates in pairs of float32, so run some GLM tests on it.
    output = rerun_marked("no_float64", opencl_device.spec, "glm", GPUSTAT_TEST_NO_FLOAT64=1)
    assert "skipped" not in output


def test_a_full_device_trims_its_pool_and_recovers(opencl_device):
    script = f"""
        device = gs.device("{opencl_device.spec}")
        make = lambda megabytes: gs.asarray(np.ones(megabytes * 250_000, "f4"), device=device)
        make(4)
        print(device.memory_stats()["cached"] > 0)
        kept = make(38)
        print(device.memory_stats()["cached"])
        try:
            make(4)
        except MemoryError as error:
            print(error)
        del kept
        print(make(4).numpy().sum())
    """
    cached, trimmed, error, total = run_python(script, GPUSTAT_TEST_MEMORY=40_000_000).splitlines()
    assert (cached, trimmed, total) == ("True", "0", "1e+06")
    assert "4000000 bytes" in error
    assert "is using 38000000" in error


@linux_only
def test_importing_and_small_models_load_nothing_heavy():
    script = f"""{LOADED}import sys
heavy = lambda: [m for m in ("scipy", "pandas", "tqdm") if m in sys.modules]
print(heavy(), loaded("opencl"))
gs.GLM([1, 2, 3, 4], [0, 1, 0, 1], "binomial").fit()
print(heavy(), loaded("opencl"))"""
    assert run_python(script, GPUSTAT_DEVICE=None).splitlines() == ["[] False"] * 2


@pytest.mark.long
@linux_only
def test_a_driver_with_no_vendor_file_is_found(tmp_path):
    """PoCL, under the name of NVIDIA's library, stands in for it."""
    pocl = sorted(Path("/usr/lib").glob("*/libpocl.so.?"))
    if not pocl or selection.excluded_devices():
        pytest.skip("no usable PoCL is installed")
    (tmp_path / "libnvidia-opencl.so.1").symlink_to(pocl[0])
    (tmp_path / "vendors").mkdir()
    # It finds its own files by the path that first loaded it.
    script = f"""
        import ctypes, runpy
        ctypes.CDLL("{pocl[0]}")
        runpy.run_module("gpustat", run_name="__main__")
    """
    unregistered = {"OCL_ICD_VENDORS": tmp_path / "vendors", "OCL_ICD_FILENAMES": None}
    report = run_python(script, LD_LIBRARY_PATH=tmp_path, **unregistered)
    assert "opencl:0:0" in report
    assert report.count("self-test passed") == 2
    assert "opencl:" not in run_python(script, **unregistered)


def test_the_report_tests_every_device():
    done = run([sys.executable, "-m", "gpustat"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(str(device) in done.stdout for device in gs.devices())
    assert done.stdout.count("self-test passed") == len(gs.devices())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGPIPE")
def test_the_report_stops_quietly_when_its_reader_does():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "gpustat"], env=environment(), **pipes) as report:
        report.stdout.close()
        assert report.stderr.read() == b""


@linux_only
def test_thread_count():
    def threads(prelude="", **variables):
        unset = {"GPUSTAT_NUM_THREADS": None, "OMP_NUM_THREADS": None}
        script = f"import os; {prelude}\nprint(gs.device('cpu').compute_units)"
        return int(run_python(script, **(unset | variables)))

    assert 1 <= threads() <= len(os.sched_getaffinity(0))
    assert threads("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])") == 1
    assert threads(OMP_NUM_THREADS="1,4") == 1
    assert threads(OMP_NUM_THREADS=5000) == threads()
    assert threads(OMP_NUM_THREADS=1, GPUSTAT_NUM_THREADS=3) == 3


@pytest.mark.parametrize("name", ["GPUSTAT_NUM_THREADS", "GPUSTAT_SIMD"])
def test_a_bad_setting_is_named(name):
    done = run([sys.executable, "-m", "gpustat"], **{name: "many"})
    assert done.returncode == 1
    assert done.stderr.startswith(f"{name} must be")


def test_the_bits_do_not_depend_on_the_thread_count():
    assert len({run_python(DIGEST, GPUSTAT_NUM_THREADS=count) for count in (1, 2, 5)}) == 1


@pytest.mark.parametrize("level", ["baseline", "avx2"])
def test_narrower_instruction_sets(level):
    widest = gs.device("cpu").driver.split()[-1]
    if widest in (level, "baseline"):
        pytest.skip(f"the other tests run with {widest}")
    assert run_python("print(gs.device('cpu').driver)", GPUSTAT_SIMD=level).endswith(level)
    rerun_marked(
        "narrow_simd", "cpu", "glm/test_passes.py", "linalg/test_sparse.py", GPUSTAT_SIMD=level
    )


def test_a_forked_child_works_on_the_cpu_and_refuses_opencl(device):
    script = f"""
        import multiprocessing
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(50_000, 3)), rng.random(50_000) < 0.5
        def fit(spec):
            try:
                return gs.GLM(X, y, "binomial", dtype="single", device=spec).fit().llf
            except gs.DeviceError as error:
                return str(error)
        expected, _ = fit("cpu"), fit("{device.spec}")
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(fit, ["cpu"]) == expected, pool.apply(fit, ["{device.spec}"]))
    """
    same, outcome = run_python(script, GPUSTAT_NUM_THREADS=3).split(maxsplit=1)
    assert same == "True"
    assert ("use the 'spawn' start method" in outcome) == (device.spec != "cpu")
