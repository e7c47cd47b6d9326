"""The work around a fit: other forms of X, predictions, and a multinomial of many classes."""

import importlib
from collections.abc import Callable

import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks import measure, problem

ROWS, COLUMNS = 1_000_000, 100
CLASSES = 100
_MAX_PEER_ENTRIES = 200_000  # of X; statsmodels takes half a minute for this many


def _report(label: str, work: Callable[[], object], baseline: float) -> None:
    seconds = measure.median_seconds(work)
    measure.row(label, measure.duration(seconds), f"{seconds / baseline:.2f}x the fit from arrays")


def run(device: gs.Device) -> None:
    """Time the fit from a table and from an Array, and predictions, against the fit from arrays."""
    print(f"logistic fit with standard errors, and predictions, {ROWS:,} x {COLUMNS}")
    X, y = problem.make_data(ROWS, COLUMNS)
    table = pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(COLUMNS)]).assign(y=y)
    array = gs.asarray(X, "double" if device.has_float64 else "single", device=device)
    fitters: dict[str, Callable[[], gs.GLMFit]] = {
        "host arrays": lambda: gs.GLM(X, y, "binomial", device=device).fit(),
        "y ~ .": lambda: gs.GLM.from_formula("y ~ .", table, "binomial", device=device).fit(),
        "an Array": lambda: gs.GLM(array, y, "binomial").fit(),
    }
    fits = {name: fitter() for name, fitter in fitters.items()}
    plain, formula = fits["host arrays"], fits["y ~ ."]
    baseline = measure.median_seconds(fitters.pop("host arrays"))
    measure.row("fit from host arrays", measure.duration(baseline))
    for name, fitter in fitters.items():
        measure.check_agreement(name, plain.params, fits[name].params, 1e-3 * plain.bse)
        _report(f"fit from {name}", fitter, baseline)
    predictions: dict[str, Callable[[], object]] = {
        "host rows": lambda: plain.predict(X),
        "a frame, by the formula": lambda: formula.predict(table),
        "an Array": lambda: plain.predict(array),
        "the training rows": plain.predict,
    }
    expected = 1 / (1 + np.exp(-plain.params[0] - X @ plain.params[1:]))
    for name, predict in predictions.items():
        measure.check_agreement(f"NumPy, for {name},", np.asarray(predict()), expected, 1e-5)
        _report(f"predict {name}", predict, baseline)
    _report("predict host rows, with intervals", lambda: plain.predict(X, interval=True), baseline)


def _compare_classes(device: gs.Device, rows: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    eta = X @ rng.normal(0, 0.2, (columns, CLASSES))
    y = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)

    def fit() -> gs.GLMFit:
        return gs.GLM(X, y, "multinomial", device=device).fit()

    fit()
    ours, result = measure.timed(fit)
    measure.row(f"gpustat, {rows:,} x {columns}", measure.duration(ours))
    if X.size <= _MAX_PEER_ENTRIES and measure.is_installed("statsmodels"):
        models = importlib.import_module("statsmodels.discrete.discrete_model")
        design = np.column_stack([np.ones(rows), X])
        theirs, errors = measure.timed(lambda: models.MNLogit(y, design).fit(disp=0).bse)
        measure.check_agreement("statsmodels", result.bse, errors.T.ravel(), 1e-6 * result.bse)
        remark = f"gpustat is {theirs / ours:.1f}x as fast"
        measure.row("statsmodels' MNLogit", measure.duration(theirs), remark)


def run_classes(device: gs.Device) -> None:
    """Time multinomial fits of many classes."""
    print(f"multinomial fit of {CLASSES} classes with standard errors, from host arrays")
    for rows, columns in [(20_000, 10), (20_000, 20), (100_000, 10), (100_000, 20)]:
        _compare_classes(device, rows, columns)
