"""The array tests again, on the kernel variants that a device does not choose by itself."""

import pytest

from tests.support.common import rerun_marked, run_python

# The marker of the tests to rerun, and the variables that choose the variant.
VARIANTS = {
    # What GPUs other than NVIDIA's run.
    "portable": ("portable_kernels", {"GPUSTAT_TEST_PORTABLE": 1}),
    "one pass": ("one_pass_scan", {"GPUSTAT_TEST_PATIENCE": 10**6}),
    "one pass, repaired": ("one_pass_scan", {"GPUSTAT_TEST_PATIENCE": 0}),
    # A program for each operation and type, as GPUs get.
    "specialised": ("as_gpu", {"GPUSTAT_TEST_AS_GPU": 1}),
    "no float64": ("no_float64", {"GPUSTAT_TEST_NO_FLOAT64": 1}),
}


@pytest.mark.mark_cases("thorough", variant=["one pass"])
@pytest.mark.long
@pytest.mark.parametrize("variant", VARIANTS)
def test_another_variant(opencl_device, variant):
    marker, variables = VARIANTS[variant]
    if variant == "portable" and "NVIDIA" not in opencl_device.driver:
        pytest.skip("this device runs the portable variant already")
    rerun_marked(marker, opencl_device._address, "array", **variables)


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
    rerun_marked("narrow_simd", "cpu", "array", GPUSTAT_SIMD="baseline")
