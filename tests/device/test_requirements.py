"""A device that cannot run the kernels is never chosen, and the user is told why."""

import re
import subprocess
import sys

import pytest

from tests.support.common import ROOT, run, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="replaces Linux's OpenCL loader")

CAUSES = [
    ({"MOCK_LANGUAGE": "OpenCL C 1.1 Mesa 22.3"}, "its driver lacks OpenCL C 1.2"),
    ({"MOCK_LANGUAGE": ""}, "its driver lacks OpenCL C 1.2"),
    ({"MOCK_COMPILER": 0}, "its driver has no compiler"),
    ({"MOCK_GROUP": 128}, "it runs work-groups of at most 128 items, and gpustat needs 256"),
    ({"MOCK_AXIS": 64}, "it runs work-groups of at most 64 items, and gpustat needs 256"),
    ({"MOCK_LOCAL": 16384}, "it has 16384 bytes of local memory, and gpustat needs 32768"),
]


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    """The environment of a process whose only OpenCL is the mock."""
    folder, source = tmp_path_factory.mktemp("loader"), ROOT / "tests/c/mock_loader.c"
    api = (ROOT / "csrc/backend/opencl/api.h").read_text()
    unused = set(re.findall(r"\bcl[A-Z]\w+", api)) - set(re.findall(r"\w+", source.read_text()))
    stubs = "".join(f"void {name}(void) {{ __builtin_trap(); }}" for name in unused)
    (folder / "unused.c").write_text(stubs)
    command = ["cc", "-shared", "-fPIC", f"-I{ROOT / 'csrc'}", source, folder / "unused.c"]
    subprocess.run([*command, "-o", folder / "libOpenCL.so.1"], check=True)
    hidden = {"CUDA_VISIBLE_DEVICES": "", "GPUSTAT_DEVICE": None, "GPUSTAT_CLBLAST": "off"}
    return {"LD_LIBRARY_PATH": folder, **hidden}


@pytest.mark.parametrize(("limits", "cause"), CAUSES)
def test_a_lacking_gpu_is_left_out_with_its_cause(mock, limits, cause):
    script = """
        print(*(d.spec for d in gs.devices()), gs.asarray([1], "single").device.spec)
        for spec in ("gpu", "gpu:0", "opencl:0:0", "fast"):
            try:
                gs.asarray([1], "single", device=spec)
            except gs.DeviceError as error:
                print(error)
    """
    explanation = f"opencl:0:0 (Mock Fast) is left out, because {cause}"
    chosen, *errors = run_python(script, **mock, **limits).splitlines()
    assert chosen == "cpu cpu"
    assert [explanation in error for error in errors] == [True] * 4
    report = run([sys.executable, "-m", "gpustat"], **mock, **limits)
    assert report.returncode == 0, report.stderr
    assert explanation in " ".join(report.stdout.split())
    assert "No GPU was found" not in report.stdout


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, "gpu:0 (Mock Fast), gpu:1 (Mock Slow)"),
        ({"MOCK_LANGUAGE": "OpenCL C 3.0"}, "gpu:0 (Mock Fast), gpu:1 (Mock Slow)"),
        ({"MOCK_LOCAL": 32767}, "gpu:0 (Mock Slow)"),
    ],
)
def test_only_usable_gpus_are_ranked(mock, limits, expected):
    script = "print(*gs.devices()[:-1], sep=', ')"
    assert run_python(script, MOCK_SECOND=1, **mock, **limits) == expected
