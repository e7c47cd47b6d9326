"""Helpers for tests of any subject: logistic regression in NumPy, and running subprocesses."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from scipy.special import expit, log_expit

ROOT = Path(__file__).resolve().parents[2]
PRECISIONS = ["double", "single", "half"]
IS_QUICK = bool(os.environ.get("GPUSTAT_QUICK"))


def examples(count):
    """Return how many examples a property test generates: a quick run takes a quarter."""
    return -(-count // 4) if IS_QUICK else count


def logistic_data(rows, columns, seed=0):
    """Return a standard normal X, and binary outcomes drawn from a logistic model."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    eta = 0.3 + X @ rng.normal(size=columns) / np.sqrt(max(columns, 1))
    return X, (rng.random(rows) < expit(eta)).astype(float)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def row_values(eta, y):
    """Return each row's logistic log-likelihood."""
    return log_expit((2 * y - 1) * eta)


def row_scores(eta, y):
    """Return the derivative of each row's log-likelihood with respect to eta."""
    sign = 2 * y - 1
    return sign * expit(-sign * eta)


def information(design, eta):
    """Return the Fisher information X'WX of a logistic regression."""
    return (design.T * (expit(eta) * expit(-eta))) @ design


def python_command(script):
    return [sys.executable, "-c", "import gpustat as gs, numpy as np\n" + textwrap.dedent(script)]


def environment(**variables):
    """Return this process's environment with some variables changed. None removes one."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    merged = {**os.environ, "PYTHONPATH": path, **variables}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(command, **variables):
    return subprocess.run(
        command, env=environment(**variables), capture_output=True, text=True, timeout=300
    )


def run_python(script, **variables):
    """Run a script with gs and np imported, and return what it printed."""
    process = run(python_command(script), **variables)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


def rerun_marked(marker, device_spec, *paths, **variables):
    """Run the tests that have a marker in a new process, and return pytest's output.

    The core reads its environment variables once, so another setting needs another process.
    `paths` are the files or folders to search, relative to tests/.
    """
    options = ["-q", "-p", "no:cacheprovider", "-m", marker, f"--device={device_spec}"]
    command = [sys.executable, "-m", "pytest", *options, *(ROOT / "tests" / path for path in paths)]
    process = run(command, PYTEST_ADDOPTS=None, PYTEST_XDIST_WORKER=None, **variables)
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    assert " passed" in process.stdout
    return process.stdout
