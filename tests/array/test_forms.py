"""The array tests again, on the kernel variants that a device does not choose by itself."""

import sys

import pytest

from tests.support.common import ROOT, run, run_python

ONE_PASS = "(1100003 or 70001 or 4096) and scans and (float32 or int32) or tenths or overflow_on"
CASES = {
    # What GPUs other than NVIDIA's run.
    "portable": ({"GPUSTAT_TEST_PORTABLE": 1}, "long_and_many_scans and (1100003 or 2100 or 8193)"),
    "one pass": ({"GPUSTAT_TEST_PATIENCE": 10**6}, ONE_PASS),
    "one pass, repaired": ({"GPUSTAT_TEST_PATIENCE": 0}, ONE_PASS),
    # A program for each operation and type, as GPUs get.
    "specialised": (
        {"GPUSTAT_TEST_AS_GPU": 1},
        "tenths or (every_operation and (expit-float16 or floor_divide-int32))"
        " or (every_reduction and nanstd-float32)",
    ),
    "no float64": (
        {"GPUSTAT_TEST_NO_FLOAT64": 1},
        "(float32 or float16) and (every_scan or every_reduction or 70001 or exp or divide"
        " or random or standardize or large_mean or overflow_on or log_sums)"
        " or tenths or are_wider or chooses_the_precision",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_another_form(opencl_device, case):
    switches, chosen = CASES[case]
    if case == "portable" and "NVIDIA" not in opencl_device.driver:
        pytest.skip("this device runs the portable form already")
    files = [ROOT / f"tests/array/test_{name}.py" for name in ("elementwise", "folds", "shapes")]
    command = [sys.executable, "-m", "pytest", "-q", f"--device={opencl_device._address}"]
    done = run([*command, "-k", chosen, *files], **switches)
    assert done.returncode == 0, done.stdout[-3000:]
    assert " passed" in done.stdout


def test_a_repaired_scan_has_the_same_bits(opencl_device):
    script = f"""
        import hashlib
        a = gs.random.normal(2_500_000, seed=0, dtype="single", device={opencl_device._address!r})
        print(hashlib.sha256(a.cumsum(dtype="single").numpy()).hexdigest())
    """
    assert len({run_python(script, GPUSTAT_TEST_PATIENCE=polls) for polls in (0, 2, 10**6)}) == 1


def test_float64_on_a_device_without_it_names_the_alternatives(opencl_device):
    script = f"""
        device = gs.device({opencl_device._address!r})
        a, whole = gs.ones(3, "single", device=device), gs.arange(3, device=device)
        for work in ["gs.zeros(3, device=device)", "a + np.ones(3)", "whole / 2", "whole.mean()",
                     "a.cumsum(dtype='double')", "a.astype(float)", "a + gs.ones(3, device='cpu')"]:
            try:
                exec(work)
            except gs.DeviceError as error:
                print(all(text in str(error) for text in ["no float64", "'single'", "'cpu'"]))
        print(gs.divide(whole, 2, dtype="single").sum() == 1.5 * whole.mean(dtype="single"))
    """
    assert run_python(script, GPUSTAT_TEST_NO_FLOAT64=1).split() == ["True"] * 8


FINGERPRINT = """
    import hashlib
    a = gs.random.normal((600, 2500), seed=0, device="cpu")
    results = [a, a.cumsum(), a.cumsum(0), a.logcumsumexp(1), a.var(), a.sum(0), a.logsumexp(1)]
    print(hashlib.sha256(b"".join(r.numpy().tobytes() for r in results)).hexdigest())
"""


def test_the_bits_do_not_depend_on_the_thread_count():
    assert len({run_python(FINGERPRINT, GPUSTAT_NUM_THREADS=count) for count in (1, 2, 5)}) == 1


def test_the_narrowest_instruction_set():
    files = [ROOT / f"tests/array/test_{name}.py" for name in ("transfer", "elementwise", "folds")]
    chosen = "float16 and (conversions or add or exp or sum) or widens or rint-float64"
    command = [sys.executable, "-m", "pytest", "-q", "--device=cpu", "-k", chosen, *files]
    done = run(command, GPUSTAT_SIMD="baseline")
    assert done.returncode == 0, done.stdout[-3000:]
