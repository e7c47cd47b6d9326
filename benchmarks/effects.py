"""Marginal effects and means, against the fits that they follow."""

import importlib
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks import measure, problem, rating

ROWS, COLUMNS = 1_000_000, 100
_PEER_ROWS = 5_000  # statsmodels takes about a second for this many


def _report(label: str, work: Callable[[], object], fit_seconds: float) -> None:
    seconds, _ = measure.timed(work)
    seconds = measure.median_seconds(work) if seconds < 1 else measure.timed(work)[0]
    measure.row(label, measure.duration(seconds), f"{seconds / fit_seconds:.2f}x the fit")


def _compare_with_statsmodels(X: problem.Floats, y: problem.Floats, device: gs.Device) -> None:
    if not measure.is_installed("statsmodels"):
        return
    sm = importlib.import_module("statsmodels.api")
    theirs, fit = (
        sm.Logit(y, sm.add_constant(X)).fit(disp=0),
        gs.GLM(X, y, "binomial", device=device).fit(),
    )
    seconds, margins = measure.timed(theirs.get_margeff)
    ours, tolerance = fit.marginal_effects(), 1e-4 * margins.margeff_se
    measure.check_agreement("statsmodels", ours["estimate"], margins.margeff, tolerance)
    measure.check_agreement("statsmodels", ours["se"], margins.margeff_se, tolerance)
    ratio = seconds / measure.median_seconds(fit.marginal_effects)
    measure.row(
        f"statsmodels, on {len(y):,} rows",
        measure.duration(seconds),
        f"{ratio:.0f}x gpustat's time",
    )


def _run_logistic(device: gs.Device) -> None:
    print(f"marginal effects of all the variables, logistic, {ROWS:,} x {COLUMNS}")
    X, y = problem.make_data(ROWS, COLUMNS)
    table = pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(COLUMNS)]).assign(y=y)
    fit_seconds = measure.median_seconds(lambda: gs.GLM(X, y, "binomial", device=device).fit())
    measure.row("fit from host arrays", measure.duration(fit_seconds))
    plain = gs.GLM(X, y, "binomial", device=device).fit()
    formula = gs.GLM.from_formula("y ~ .", table, "binomial", device=device).fit()
    p = np.asarray(plain.predict())
    expected = np.mean(p * (1 - p)) * plain.params[1:]
    for name, fit in (("arrays", plain), ("y ~ .", formula)):
        effects = fit.marginal_effects()
        measure.check_agreement("NumPy", effects["estimate"], expected, 1e-3 * effects["se"])
        _report(f"effects, from {name}", fit.marginal_effects, fit_seconds)
    groups = np.arange(ROWS) % 4
    _report("effects in 4 groups", lambda: plain.marginal_effects(groups), fit_seconds)
    _report("effects on new rows", lambda: plain.marginal_effects(new=X), fit_seconds)
    _report("means at 5 values of one variable", lambda: plain.marginal_means("x1"), fit_seconds)
    _compare_with_statsmodels(X[:_PEER_ROWS], y[:_PEER_ROWS], device)


def _time_rating(label: str, fitter: Callable[[], gs.GLMFit]) -> None:
    fitter()
    seconds, fit = measure.timed(fitter)
    measure.row(f"{label} fit", measure.duration(seconds))
    _report("its 2,500 effects", fit.marginal_effects, seconds)


def _run_rating(device: gs.Device) -> None:
    print(f"marginal effects of 7 factors of up to 2,000 levels and 10 numbers, {ROWS:,} rows")
    table, predictors = rating.make_table(ROWS)
    table["has_claim"], terms = table["claims"] > 0, " + ".join(predictors)
    make = partial(gs.GLM.from_formula, data=table, device=device)
    _time_rating(
        "Poisson", lambda: make(f"claims ~ {terms}", family="poisson", exposure="exposure").fit()
    )
    _time_rating("logistic", lambda: make(f"has_claim ~ {terms}", family="binomial").fit())


def run(device: gs.Device) -> None:
    """Time the effects of the logistic problem and of the rating problem."""
    _run_logistic(device)
    _run_rating(device)
