"""Two crossed factors absorbed, with cluster errors, from a table to estimates, beside fixest."""

import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks import measure
from benchmarks.problem import Floats

NUMBERS = 10
FORMULA = f"y ~ {' + '.join(f'x{j}' for j in range(NUMBERS))} | user + item"
_AGREEMENT = 1e-2  # in standard errors, for the estimates and for the errors

# Its arguments are a file of columns, their names, the formula, the family and the threads. It
# prints the seconds of a second call, the estimates and their errors.
_R_SCRIPT = """
arguments <- commandArgs(TRUE)
names <- strsplit(arguments[2], ",")[[1]]
values <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
table <- as.data.frame(matrix(values, ncol = length(names), dimnames = list(NULL, names)))
table$user <- as.integer(table$user)
table$item <- as.integer(table$item)
fixest::setFixest_nthreads(as.integer(arguments[5]))
estimate <- if (arguments[4] == "gaussian") fixest::feols else fixest::fepois
work <- function() {
  fit <- estimate(as.formula(arguments[3]), table, cluster = ~user, lean = TRUE, notes = FALSE)
  c(coef(fit), fixest::se(fit))
}
answer <- work()
cat(sprintf("%.17g", c(system.time(work())[["elapsed"]], answer)))
"""


def make_table(rows: int, family: str, seed: int = 0) -> pd.DataFrame:
    """Return ratings by rows / 20 users of rows / 200 items, in groups of uneven size."""
    rng = np.random.default_rng(seed)
    shared, eta = rng.standard_normal(rows), np.zeros(rows)
    table = pd.DataFrame(index=range(rows))
    for j in range(NUMBERS):
        table[f"x{j}"] = values = 0.8 * rng.standard_normal(rows) + 0.6 * shared
        eta += 0.1 * (-1) ** j * values
    for name, count, sd in [("user", rows // 20, 1.0), ("item", rows // 200, 0.5)]:
        weights = 1 / (np.arange(count) + count / 50)
        table[name] = codes = rng.choice(count, rows, p=weights / weights.sum())
        eta += rng.normal(0, sd, count)[codes]
    table["y"] = rng.normal(eta) if family == "gaussian" else rng.poisson(np.exp(eta - 0.5))
    return table


def _gpustat(device: gs.Device, table: pd.DataFrame, family: str) -> Floats:
    model = gs.GLM.from_formula(FORMULA, table, family, device=device)
    fit = model.fit(cov_type="CRV1", groups="user")
    return np.array([fit.params, fit.bse])


def _pyfixest(demeaner: str, table: pd.DataFrame, family: str) -> Floats:
    import pyfixest

    fit = (pyfixest.feols if family == "gaussian" else pyfixest.fepois)(
        FORMULA,
        table,
        vcov={"CRV1": "user"},
        demeaner=getattr(pyfixest, demeaner)(),
        copy_data=False,
        lean=True,
    )
    return np.array([fit.coef(), fit.se()])


def _time(name: str, work: Callable[[], Floats]) -> tuple[float, Floats]:
    """Return the seconds and the result of a second call."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of groups set aside
        first = measure.timed(work)[0]
        seconds, answer = measure.timed(work)
    measure.row(name, measure.duration(seconds), f"first call {measure.duration(first)}")
    return seconds, answer


def _time_pyfixest(table: pd.DataFrame, family: str) -> tuple[float, Floats]:
    """Time the faster of pyfixest's two ways to absorb, as judged on a smaller table."""
    sample = make_table(min(len(table), 200_000), family)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        seconds = {
            name: min(measure.timed(partial(_pyfixest, name, sample, family))[0] for _ in range(2))
            for name in ("MapDemeaner", "LsmrDemeaner")
        }
    demeaner = min(seconds, key=seconds.__getitem__)
    return _time(f"pyfixest, {demeaner}", partial(_pyfixest, demeaner, table, family))


def _time_fixest(table: pd.DataFrame, family: str) -> tuple[float, Floats] | None:
    """Time R's fixest on all the cores, or return None if it is not installed."""
    rscript = shutil.which("Rscript")
    probe = [rscript or "", "-e", "library(fixest)"]
    if not rscript or subprocess.run(probe, capture_output=True, check=False).returncode:
        measure.row("R's fixest", "not installed")
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, columns = Path(folder, "fit.R"), Path(folder, "columns")
        script.write_text(_R_SCRIPT)
        table.to_numpy(np.float64).T.tofile(columns)
        arguments = [str(columns), ",".join(table.columns), FORMULA, family, str(os.cpu_count())]
        done = subprocess.run([rscript, script, *arguments], stdout=subprocess.PIPE, check=True)
    seconds, *answer = map(float, done.stdout.split())
    measure.row("R's fixest", measure.duration(seconds))
    return seconds, np.reshape(answer, (2, NUMBERS))


def _compare(device: gs.Device, rows: int, family: str) -> None:
    table = make_table(rows, family)
    print(f"{family} fit from a table, {rows:,} rows, two factors absorbed, clustered by one")
    ours, answer = _time("gpustat", partial(_gpustat, device, table, family))
    peers = {
        "pyfixest": _time_pyfixest(table, family) if measure.is_installed("pyfixest") else None,
        "fixest": _time_fixest(table, family),
    }
    for peer, result in peers.items():
        if result:
            measure.check_agreement(peer, answer, result[1], _AGREEMENT * answer[1])
            measure.row(f"gpustat's speed over {peer}'s", f"{result[0] / ours:.3g}x")


def run(device: gs.Device) -> None:
    """Time a linear and a Poisson fit, and compare their estimates and standard errors."""
    for family in ("gaussian", "poisson"):
        _compare(device, 10_000_000 if device.kind == "gpu" else 1_000_000, family)
