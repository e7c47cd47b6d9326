"""Data, a plain NumPy logistic regression, and new processes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from scipy.special import expit, log_expit

ROOT = Path(__file__).resolve().parents[2]
PRECISIONS = ["double", "single", "half"]


def logistic_data(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    eta = 0.3 + X @ rng.normal(size=columns) / np.sqrt(max(columns, 1))
    return X, (rng.random(rows) < expit(eta)).astype(float)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def row_values(eta, y):
    return log_expit((2 * y - 1) * eta)


def row_scores(eta, y):
    sign = 2 * y - 1
    return sign * expit(-sign * eta)


def information(design, eta):
    return (design.T * (expit(eta) * expit(-eta))) @ design


def python_command(script):
    return [sys.executable, "-c", "import gpustat as gs, numpy as np\n" + textwrap.dedent(script)]


def environment(**variables):
    """This process's environment with changes. None removes a variable."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    merged = {**os.environ, "PYTHONPATH": path, **variables}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(command, **variables):
    return subprocess.run(
        command, env=environment(**variables), capture_output=True, text=True, timeout=300
    )


def run_python(script, **variables):
    """Run a script with gs and np imported, and give what it printed."""
    done = run(python_command(script), **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
