"""The summary of a fit."""

import math
from typing import TYPE_CHECKING

import numpy as np

from gpustat._report.summary import Summary, number

if TYPE_CHECKING:
    from gpustat._glm.fit import GLMFit


def _method(fit: "GLMFit") -> str:
    options = fit._options
    if options.penalty:
        kind = {0.0: "ridge", 1.0: "lasso"}.get(
            options.l1_ratio, f"elastic net ({options.l1_ratio:g})"
        )
        return f"{kind}, penalty {options.penalty:g}"
    if options.firth:
        return "Firth's penalised likelihood"
    return "quasi-likelihood" if options.is_quasi(fit._predictor.family) else "maximum likelihood"


def _facts(fit: "GLMFit") -> dict[str, str]:
    clusters = fit._found.clusters
    facts = {
        "Observations": number(fit.nobs),
        "Residual df": number(fit.df_resid),
        "Errors": f"{clusters:,} clusters" if clusters else fit.cov_type,
        "Converged": "yes" if fit.converged else "NO",
        "Iterations": str(fit.iterations),
        "Device": fit._spec,
        **({"Precision": fit._found.precision} if fit._found.precision else {}),
        "Deviance": number(fit.deviance),
        "Null deviance": number(fit.null_deviance),
        "Scale": number(fit.scale),
    }
    if fit.shape is not None and fit.shape_se is not None:
        facts["Shape"] = f"{number(fit.shape, 4)} (se {number(fit.shape_se, 2)})"
    if not math.isnan(fit.llf):
        facts |= {"Log-likelihood": number(fit.llf), "AIC": number(fit.aic), "BIC": number(fit.bic)}
    return facts


def _notes(fit: "GLMFit") -> list[str]:
    family, notes = fit._predictor.family, []
    if family.name == "multinomial":
        notes.append(f"the reference class is {family.classes[0]!r}")
    elif family.name == "binomial" and family.classes:
        notes.append(f"a success is {family.classes[1]!r}")
    if fit.use_t and fit._found.cluster_df:
        notes.append(f"with clusters, t has {fit._found.cluster_df:,} degrees of freedom")
    if fit._options.l1_ratio:
        notes.append("the lasso gives no standard errors")
    elif fit._options.penalty:
        notes.append("the errors are those of a posterior with the penalty for its prior")
    return [f"{note[0].upper()}{note[1:]}." for note in (*notes, *fit._found.notes)]


def summarise(fit: "GLMFit", level: float) -> Summary:
    """Make the summary, with intervals at this level."""
    import pandas as pd

    letter, ends = "t" if fit.use_t else "z", np.asarray(fit.conf_int(level))
    columns = {
        "coef": fit.params,
        "std err": fit.bse,
        letter: fit.tvalues,
        f"P>|{letter}|": fit.pvalues,
        f"{50 * (1 - level):.6g}%": ends[:, 0],
        f"{50 * (1 + level):.6g}%": ends[:, 1],
    }
    table = pd.DataFrame(columns, index=fit._coefficient_names)
    return Summary(
        f"GLM: {fit._predictor.family}, by {_method(fit)}", _facts(fit), table, _notes(fit)
    )
