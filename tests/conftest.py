import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import gpustat as gs

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", action="append", help="test this device only; may be repeated")


def chosen_devices(config):
    return [gs.device(spec) for spec in config.getoption("device") or gs.devices()]


def pytest_sessionstart(session):
    required = os.environ.get("GPUSTAT_REQUIRE_OPENCL") and not session.config.getoption("device")
    if required and gs.devices() == [gs.device("cpu")]:
        pytest.exit("GPUSTAT_REQUIRE_OPENCL is set, but there is no OpenCL device", returncode=1)


def pytest_generate_tests(metafunc):
    devices = chosen_devices(metafunc.config)
    opencl = [device for device in devices if device.spec != "cpu"]
    for name, values in [("device", devices), ("opencl_device", opencl)]:
        if name in metafunc.fixturenames:
            absent = pytest.param(None, marks=pytest.mark.skip("no OpenCL device"), id="none")
            named = [pytest.param(device, id=device.spec) for device in values]
            metafunc.parametrize(name, named or [absent])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    device = item.funcargs.get("device") or item.funcargs.get("opencl_device")
    try:
        result = yield
    except gs.DeviceError as error:
        if device and not device.has_float64 and "has no float64" in str(error):
            pytest.skip(f"{device} has no float64")
        raise
    if device:
        item.user_properties.append(("device", str(device)))
    return result


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.getreports("passed")
    covered = sorted({name for report in passed for _, name in report.user_properties})
    terminalreporter.write_line(f"Devices covered: {', '.join(covered) or 'none'}")
    if all(name.startswith("cpu ") for name in covered):
        terminalreporter.write_line("No OpenCL device was tested.")


@pytest.fixture(scope="session")
def reference():
    if "GPUSTAT_REFERENCE" not in os.environ:
        pytest.skip("GPUSTAT_REFERENCE does not name the folder of reference data")
    return Path(os.environ["GPUSTAT_REFERENCE"])
