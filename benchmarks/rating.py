"""A Poisson model of claims with many-level factors, from a table to estimates, beside glum."""

import statistics
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks import measure
from benchmarks.problem import Floats

NUMBERS = 10
LEVELS = (5, 12, 30, 50, 100, 300, 2000)
TOLERANCE = 1e-8
EMPTY_LEVELS = 100
Means = Callable[[], Floats]  # computes a fit's fitted means, which are not timed


def make_table(rows: int, seed: int = 0) -> tuple[pd.DataFrame, list[str]]:
    """Return policies with their exposure and claims, and the names of the predictors."""
    rng = np.random.default_rng(seed)
    shared, eta = rng.standard_normal(rows), np.full(rows, -0.5)
    table = pd.DataFrame(index=range(rows))
    for j in range(NUMBERS):
        table[f"x{j}"] = values = 0.8 * rng.standard_normal(rows) + 0.6 * shared
        eta += 0.1 * (-1) ** j * values
    for count in LEVELS:
        weights = 1 / (np.arange(count) + count / 50)
        codes = rng.choice(count, rows, p=weights / weights.sum())
        table[f"f{count}"] = pd.Categorical(codes)
        eta += rng.normal(0, 0.2, count)[codes]
    predictors = list(table.columns)
    table["exposure"] = rng.uniform(0.1, 1, rows)
    table["claims"] = 0
    # A level with no claim has no finite estimate, and the fits would stop at different points.
    while not table.groupby(f"f{max(LEVELS)}", observed=True)["claims"].sum().all():
        table["claims"] = rng.poisson(table["exposure"] * np.exp(eta))
    return table, predictors


def without_claims(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with no claim in some of the largest factor's levels, chosen at random."""
    empty = np.random.default_rng(1).choice(max(LEVELS), EMPTY_LEVELS, replace=False)
    return table.assign(claims=table["claims"].where(~table[f"f{max(LEVELS)}"].isin(empty), 0))


def _gpustat(device: gs.Device, table: pd.DataFrame, predictors: list[str]) -> Means:
    formula = f"claims ~ {' + '.join(predictors)}"
    model = gs.GLM.from_formula(formula, table, "poisson", exposure="exposure", device=device)
    fit = model.fit(tol=TOLERANCE)  # it computes the standard errors too
    return lambda: np.asarray(fit.fittedvalues)


def _glum(table: pd.DataFrame, predictors: list[str]) -> Means:
    from glum import GeneralizedLinearRegressor

    X, offset = table[predictors], np.log(table["exposure"].to_numpy())
    model = GeneralizedLinearRegressor(
        family="poisson", alpha=0, drop_first=True, gradient_tol=TOLERANCE
    )
    model.fit(X, table["claims"], offset=offset)
    return partial(model.predict, X, offset=offset)


def _time(name: str, work: Callable[[], Means]) -> tuple[float, Floats]:
    """Return the seconds of a later call, and the fitted means. A quick call is repeated."""
    with measure.peak_memory() as peak:
        first = measure.timed(work)[0]
        times = [measure.timed(work)[0] for _ in range(4 if first < 5 else 0)]
        seconds, means = measure.timed(work)
    seconds = statistics.median([*times, seconds])
    measure.row(name, measure.duration(seconds), f"first call {measure.duration(first)}; {peak()}")
    return seconds, means()


def run(device: gs.Device) -> None:
    """Time both fits and compare their fitted means. Then time one with levels of no claims."""
    rows = 10_000_000 if device.kind == "gpu" else 1_000_000
    table, predictors = make_table(rows)
    parameters = 1 + NUMBERS + sum(count - 1 for count in LEVELS)
    print(f"poisson fit from a table, {rows:,} rows, {len(LEVELS)} factors, {parameters:,} columns")
    ours, means = _time("gpustat", partial(_gpustat, device, table, predictors))
    with warnings.catch_warnings(action="ignore", category=gs.SeparationWarning):
        work = partial(_gpustat, device, without_claims(table), predictors)
        separated, _ = _time(f"gpustat, {EMPTY_LEVELS} levels with no claim", work)
    measure.row("that time over the first", f"{separated / ours:.3g}x")
    if measure.is_installed("glum"):
        theirs, their_means = _time("glum", partial(_glum, table, predictors))
        measure.check_agreement("glum", means, their_means, 1e-3)
        measure.row("gpustat's speed over glum's", f"{theirs / ours:.3g}x")
