"""The lasso path of the rating problem, from a table to estimates, beside glum and R's glmnet.

The peers get gpustat's penalties, and keep their default tolerances, which are looser than its own.
The objective that each library reached is then computed here, from its coefficients.
"""

import statistics
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, special

import gpustat as gs
from benchmarks import measure, rating, rscript
from benchmarks.problem import Floats

PENALTIES = 100
FOLDS = 5
AGREEMENT = 1e-5  # of the objectives, relative

# It prints its seconds, and then the coefficients for each penalty.
_GLMNET = """
suppressMessages(library(glmnet))
factors <- grep("^f", names(table))
table[factors] <- lapply(table[factors], factor)
seconds <- system.time({
    X <- Matrix::sparse.model.matrix(~ . - claims - exposure, table)[, -1]
    path <- glmnet(X, table$claims, "poisson", offset = log(table$exposure),
                   lambda = as.numeric(arguments), standardize = FALSE)
})[["elapsed"]]
cat(sprintf("%.17g", c(seconds, as.vector(coef(path)))))
"""


def _gpustat(
    device: gs.Device, table: pd.DataFrame, predictors: list[str], **options: object
) -> gs.GLMPath:
    formula = f"claims ~ {' + '.join(predictors)}"
    model = gs.GLM.from_formula(formula, table, "poisson", exposure="exposure", device=device)
    return model.fit_path(**{"penalties": PENALTIES} | options)


def _glum(table: pd.DataFrame, predictors: list[str], penalties: Floats) -> Floats:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family="poisson", l1_ratio=1, alpha_search=True, alpha=list(penalties), drop_first=True
    )
    model.fit(table[predictors], table["claims"], offset=np.log(table["exposure"].to_numpy()))
    return np.column_stack([model.intercept_path_, model.coef_path_])


def _glmnet(table: pd.DataFrame, penalties: Floats) -> tuple[float, Floats]:
    seconds, *params = rscript.run(_GLMNET, table, *map(str, penalties))
    return seconds, np.reshape(params, (len(penalties), -1))


def _mean_deviances(table: pd.DataFrame, predictors: list[str], params: Floats) -> Floats:
    """Return the mean deviance of the table's rows, for each row of `params`."""
    rows = np.arange(len(table))
    blocks = [sparse.csr_array(np.ones((len(table), 1)))]
    for _, column in table[predictors].items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            shape = len(table), len(column.cat.categories)
            entries = np.ones(len(table)), (rows, column.cat.codes)
            blocks.append(sparse.csr_array(entries, shape)[:, 1:])
        else:
            blocks.append(sparse.csr_array(column.to_numpy()[:, None]))
    X = sparse.hstack(blocks, "csr")
    claims, exposure = table["claims"].to_numpy(), table["exposure"].to_numpy()
    return np.array([2 * special.kl_div(claims, exposure * np.exp(X @ b)).mean() for b in params])


def _check_objectives(
    peer: str, table: pd.DataFrame, predictors: list[str], path: gs.GLMPath, theirs: Floats
) -> None:
    """Compare the objective at a peer's coefficients with that at gpustat's."""
    ours, theirs = (
        _mean_deviances(table, predictors, params) / 2
        + path.penalties * np.abs(params[:, 1:]).sum(axis=1)
        for params in (np.asarray(path.params), theirs)
    )
    excess = theirs / ours - 1
    measure.row(f"{peer}'s objective over gpustat's, minus 1", f"{excess.max():.1e}", "at most")
    measure.row("", f"{excess.min():.1e}", "at least")
    measure.check_agreement(peer, ours, theirs, AGREEMENT * ours)


def _time(work: Callable[[], gs.GLMPath]) -> tuple[float, gs.GLMPath]:
    """Return the median seconds of three later calls, and the path."""
    with measure.peak_memory() as peak:
        first, path = measure.timed(work)
        seconds = statistics.median(measure.timed(work)[0] for _ in range(3))
    remark = f"first call {measure.duration(first)}; {peak()}"
    measure.row("gpustat", measure.duration(seconds), remark)
    return seconds, path


def _report(peer: str, theirs: float, ours: float, remark: str = "") -> None:
    measure.row(peer, measure.duration(theirs), remark)
    measure.row(f"gpustat's speed over {peer}'s", f"{theirs / ours:.3g}x")


def run(device: gs.Device, rows: int = 200_000) -> None:
    """Time one path."""
    table, predictors = rating.make_table(rows)
    print(f"poisson lasso path from a table, {rows:,} rows, {PENALTIES} penalties")
    ours, path = _time(partial(_gpustat, device, table, predictors))
    if measure.is_installed("glum"):
        seconds, params = measure.timed(partial(_glum, table, predictors, path.penalties))
        _report("glum", seconds, ours)
        _check_objectives("glum", table, predictors, path, params)
    if rscript.is_installed("glmnet"):
        seconds, params = _glmnet(table, path.penalties)
        _report("glmnet", seconds, ours)
        _check_objectives("glmnet", table, predictors, path, params)


def run_folds(device: gs.Device, rows: int | None = None) -> None:
    """Time a cross-validated path, beside glum's path for one fold times the number of folds.

    gpustat's time also covers the path of all the rows, the scores, and the best penalty's fit.
    """
    rows = rows or (1_000_000 if device.kind == "gpu" else 200_000)
    table, predictors = rating.make_table(rows)
    folds = np.random.default_rng(2).permutation(rows) % FOLDS
    print(f"poisson lasso path from a table, {rows:,} rows, {PENALTIES} penalties, {FOLDS} folds")
    ours, path = _time(partial(_gpustat, device, table, predictors, folds=folds))
    if not measure.is_installed("glum"):
        return
    training = table[folds != 0]
    seconds, params = measure.timed(partial(_glum, training, predictors, path.penalties))
    _report("glum", FOLDS * seconds, ours, f"{FOLDS} times {measure.duration(seconds)} for a fold")
    one_fold = _gpustat(device, training, predictors, penalties=path.penalties)
    _check_objectives("glum", training, predictors, one_fold, params)
    held_out = _mean_deviances(table[folds == 0], predictors, params)
    measure.check_agreement("glum", np.asarray(path.fold_deviance)[:, 0], held_out, 1e-3)
