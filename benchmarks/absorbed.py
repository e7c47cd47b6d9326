"""Two crossed factors absorbed, with cluster errors, from a table to estimates, beside fixest."""

import os
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks import measure, rscript
from benchmarks.crossed import NUMBERS, PREDICTORS, make_table
from benchmarks.problem import Floats

FORMULA = f"y ~ {' + '.join(PREDICTORS)} | user + item"
_AGREEMENT = 1e-2  # in standard errors, for the estimates and for the errors

# Its arguments are the formula, the family and the threads. It prints the seconds of a second call,
# the estimates and their errors.
_R_SCRIPT = """
table$user <- as.integer(table$user)
table$item <- as.integer(table$item)
fixest::setFixest_nthreads(as.integer(arguments[3]))
estimate <- if (arguments[2] == "gaussian") fixest::feols else fixest::fepois
work <- function() {
  fit <- estimate(as.formula(arguments[1]), table, cluster = ~user, lean = TRUE, notes = FALSE)
  c(coef(fit), fixest::se(fit))
}
answer <- work()
cat(sprintf("%.17g", c(system.time(work())[["elapsed"]], answer)))
"""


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
    if not rscript.is_installed("fixest"):
        return None
    seconds, *answer = rscript.run(_R_SCRIPT, table, FORMULA, family, str(os.cpu_count()))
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
