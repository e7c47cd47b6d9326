"""The advice of ``python -m gpustat``. tools/check_install.py tests the PyPI name clash."""

import itertools
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import gpustat as gs
from gpustat import _core
from gpustat.__main__ import _about_machine
from gpustat._base import installation
from gpustat._device.advice import about_drivers, about_missing_clblast
from gpustat._device.machine import Machine, _linux
from tests.support.common import ROOT, environment, run

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's own files")
POCL = SimpleNamespace(kind="cpu", name="pthread", driver="Portable Computing Language")
H100 = SimpleNamespace(kind="gpu", name="H100", driver="NVIDIA CUDA")
SYSTEMS = ["linux", "windows"]


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("GPUSTAT_CLBLAST", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


def advice(machine, devices=(POCL,), has_loader=True):
    return "\n".join(about_drivers(machine, devices, has_loader))


def report(status=0, **variables):
    process = run([sys.executable, "-m", "gpustat"], **{"GPUSTAT_CLBLAST": "off"} | variables)
    assert (process.returncode, process.stderr) == (status, ""), process.stdout
    return " ".join(process.stdout.split())


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")


@pytest.mark.parametrize(
    ("machine", "step"),
    [
        (Machine("linux", ("NVIDIA",)), "Install NVIDIA's driver with libnvidia-opencl.so.1"),
        (Machine("linux", ("NVIDIA",)), "Then restart the machine."),
        (Machine("linux", ("Intel",)), "Install Intel's compute runtime"),
        (Machine("linux", ("Intel",)), 'The manual\'s page "Installing" names the package'),
        (Machine("linux", ("AMD",)), "Install ROCm's OpenCL runtime with this system's"),
        (Machine("windows", ("AMD",)), "https://www.amd.com/support"),
        (Machine("macos"), "There is no driver to install"),
        (Machine("linux", ("NVIDIA",), container="docker"), "docker run --gpus all"),
        (Machine("linux", ("Intel",), container="docker"), "The image needs the driver."),
        (Machine("linux", ("NVIDIA",), "apptainer"), "apptainer run --nv"),
        (Machine("linux", ("AMD",), "kubernetes"), "amd.com/gpu: 1"),
        (Machine("linux", ("NVIDIA",), "docker", has_nvidia_library=True), "nvidia-smi"),
        (Machine("linux", container="docker"), "--device /dev/kfd"),
        (Machine("linux", ("NVIDIA",), is_wsl=True), "in Windows's own Python"),
        (Machine("linux", is_wsl=True), "Install Intel's compute runtime"),
        (Machine("linux", ("NVIDIA",), has_nvidia_library=True), "    nvidia-smi"),
        (Machine("linux", ("AMD",), forbidden_files=("/dev/kfd",)), "-aG $(stat -c %G /dev/kfd)"),
        (Machine("linux", broken_drivers=(("a.icd", "no libz"),)), "a.icd names a driver that"),
        (Machine("linux"), "No GPU was found"),
    ],
)
def test_the_step_suits_the_card_and_the_system(machine, step):
    assert step in advice(machine)


def test_every_card_on_every_system_has_a_step_of_its_own():
    pairs = list(itertools.product(SYSTEMS, ["NVIDIA", "AMD", "Intel"]))
    steps = {pair: advice(Machine(pair[0], pair[1:])).partition("lists it. ")[2] for pair in pairs}
    assert all(step.startswith("Install ") for step in steps.values())
    assert len(set(steps.values())) == len(pairs)


def test_the_manual_names_the_packages():
    [page] = (ROOT / "docs").rglob("install.md")
    text = page.read_text()
    assert text.startswith("# Installing")
    packages = {
        "NVIDIA": ["nvidia-opencl-icd", "ubuntu-drivers install", "xorg-x11-drv-nvidia-cuda"],
        "AMD": ["rocm-opencl-icd", "rocm-opencl-runtime"],
        "Intel": ["intel-opencl-icd", "intel-compute-runtime"],
        "libraries": ["ocl-icd-libopencl1", "libclblast1"],
    }
    assert not [name for name in itertools.chain(*packages.values()) if name not in text]


def test_only_the_cards_that_are_not_listed_get_advice():
    assert not advice(Machine("linux", ("NVIDIA",)), [H100], has_loader=False)
    both = advice(Machine("linux", ("NVIDIA", "Intel")), [H100])
    assert "has an Intel GPU" in both
    assert "NVIDIA" not in both


@pytest.mark.parametrize(
    ("system", "loader", "clblast"),
    [
        ("linux", "Install ocl-icd", "Install CLBlast"),
        ("windows", "OpenCL.dll", "clblast.dll"),
        ("macos", "OpenCL.framework", "brew install clblast"),
    ],
)
def test_the_libraries_are_named_for_each_system(system, loader, clblast):
    assert loader in advice(Machine(system), [], has_loader=False)
    assert loader not in advice(Machine(system), [])
    assert clblast in about_missing_clblast(Machine(system), "it is absent", True)


@linux_only
def test_linux_is_read_from_its_files(tmp_path, monkeypatch):
    monkeypatch.delenv("OCL_ICD_VENDORS", raising=False)
    assert _linux(tmp_path)[:4] == ("linux", (), "", False)
    cards = {"a": ("0x030200", "0x1002"), "b": ("0x020000", "0x8086"), "c": ("0x030000", "0x1a03")}
    for slot, (kind, vendor) in cards.items():
        write(tmp_path / "sys/bus/pci/devices" / slot, {"class": kind, "vendor": vendor})
    (tmp_path / "sys/bus/pci/devices/unreadable").mkdir()
    write(tmp_path / "etc/OpenCL/vendors", {"good.icd": "libm.so.6", "bad.icd": "libabsent.so"})
    machine = _linux(tmp_path)
    assert machine[:4] == ("linux", ("AMD",), "", False)
    [(file, error)] = machine.broken_drivers
    assert file.endswith("bad.icd")
    assert "libabsent.so" in error
    monkeypatch.setenv("OCL_ICD_VENDORS", "elsewhere")
    assert not _linux(tmp_path).broken_drivers
    write(tmp_path, {".dockerenv": "", "usr/lib/wsl/lib/libcuda.so.1": ""})
    write(tmp_path, {"proc/sys/kernel/osrelease": "6.6.87.2-microsoft-standard-WSL2"})
    assert _linux(tmp_path)[1:4] == (("NVIDIA", "AMD"), "docker", True)


@linux_only
def test_no_platform_and_no_loader(opencl_device, tmp_path):
    hidden = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None, "CUDA_VISIBLE_DEVICES": ""}
    printed = report(**hidden)
    assert "finds no platform" in printed
    assert "unset OCL_ICD_VENDORS" in printed
    write(tmp_path, {"libOpenCL.so.1": "not a library", "libOpenCL.so": "nor this"})
    printed = report(LD_LIBRARY_PATH=tmp_path, **hidden)
    assert "There is no OpenCL loader" in printed
    assert "no platform" not in printed


def test_no_float64_and_no_clblast(opencl_device):
    printed = report(GPUSTAT_TEST_NO_FLOAT64=1, GPUSTAT_TEST_AS_GPU=1, GPUSTAT_CLBLAST="/absent")
    assert 'gs.GLM(X, y, dtype="single", device="gpu:0")' in printed
    assert "/absent could not be loaded. Unset GPUSTAT_CLBLAST" in printed
    assert "needs an OpenCL loader" in about_missing_clblast(Machine("linux"), "", False)


@linux_only
def test_a_clblast_that_fails_its_check(opencl_device, tmp_path):
    names = ["SgemmWithTempBuffer", "DgemmWithTempBuffer", "OverrideParameters"]
    names += ["SGemmTempBufferSize", "DGemmTempBufferSize"]
    write(tmp_path, {"idle.c": "".join(f"int CLBlast{name}() {{ return 0; }}" for name in names)})
    library = tmp_path / "libclblast.1.7.12.dylib"
    subprocess.run(["cc", "-shared", "-fPIC", tmp_path / "idle.c", "-o", library], check=True)
    printed = report(GPUSTAT_CLBLAST=library)
    assert "CLBlast 1.7.12 " in printed
    assert printed.count("set GPUSTAT_CLBLAST=off") == 1


@pytest.mark.parametrize(
    ("kind", "version", "is_offered"),
    [
        ("cpu", "3.1+debian", True),
        ("cpu", "5.0+debian", False),
        ("cpu", "6.0", False),
        ("cpu", "7.1", False),
        ("gpu", "6.0", True),
    ],
)
def test_a_pocl_that_miscompiles_is_excluded(monkeypatch, kind, version, is_offered):
    names = {
        "spec": "opencl:0:0",
        "_address": "opencl:0:0",
        "name": "pthread",
        "_unusable_reason": "",
    }
    pocl = SimpleNamespace(kind=kind, driver=f"{POCL.driver} {version}", **names)
    monkeypatch.setattr(_core, "opencl_devices", lambda: ([pocl], True))
    assert (pocl in gs.devices()) == is_offered
    printed = "\n".join(_about_machine())
    assert ("opencl:0:0 (pthread) is left out" in printed) != is_offered
    assert "no platform" not in printed
    for spec in ("opencl:0:0", "pthread"):
        if is_offered:
            assert gs.device(spec) is pocl
        else:
            with pytest.raises(gs.DeviceError, match="PoCL 5 to 7 compile some kernels wrongly"):
                gs.device(spec)


def test_a_device_that_fails_its_test(opencl_device):
    printed = report(status=1, GPUSTAT_TEST_MEMORY=1000)
    assert "self-test FAILED in" in printed
    assert f"{opencl_device.spec} failed its self-test" in printed


@pytest.mark.parametrize("is_checkout", [False, True])
def test_a_package_with_no_extension(tmp_path, is_checkout):
    binaries = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(ROOT / "gpustat", tmp_path / "gpustat", ignore=binaries)
    write(tmp_path, {"setup.py": ""} if is_checkout else {})
    step = "pip install --editable" if is_checkout else "pip install --force-reinstall"
    for arguments in (["-m", "gpustat", "--help"], ["-c", "import gpustat", "gpustat"]):
        command, variables = [sys.executable, *arguments], environment(PYTHONPATH=tmp_path)
        process = subprocess.run(
            command, cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert process.returncode == 1
        assert step in process.stderr
        assert ("ImportError" in process.stderr) == (arguments[0] == "-c")


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        (None, "gpustat-cl==1.2"),
        ({"url": "file:///a.whl"}, "file:///a.whl"),
        ({"url": "file:///a", "vcs_info": {"vcs": "git", "commit_id": "f0"}}, "git+file:///a@f0"),
    ],
)
def test_the_repair_installs_what_was_installed(tmp_path, monkeypatch, origin, requirement):
    monkeypatch.setattr(installation, "_SITE", tmp_path)
    files = {"direct_url.json": json.dumps(origin)} if origin else {}
    write(tmp_path / "gpustat_cl-1.2.dist-info", files | {"METADATA": "Name: x\nVersion: 1.2"})
    assert installation.missing_extension_advice().endswith(f'--no-deps "{requirement}"')
    assert not installation.monitor_advice()


def test_the_variable_that_chooses_a_device_is_explained():
    assert "GPUSTAT_DEVICE" not in report(GPUSTAT_DEVICE=None)
    assert "GPUSTAT_DEVICE is 'cpu', so work runs on cpu" in report(GPUSTAT_DEVICE="cpu")
    assert "'gpu:99', which is none of these" in report(status=1, GPUSTAT_DEVICE="gpu:99")
