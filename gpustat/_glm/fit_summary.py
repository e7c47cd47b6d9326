"""Laying out the summary of a fit."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gpustat._glm.fit_result import FitResult, as_count
from gpustat._glm.fitted import FittedModel
from gpustat._report.summary import Summary, format_number

if TYPE_CHECKING:
    import pandas as pd


def bound_names(level: float) -> tuple[str, str]:
    """Head the columns of an interval's lower and upper bounds."""
    return f"{50 * (1 - level):.6g}%", f"{50 * (1 + level):.6g}%"


def penalty_name(l1_ratio: float) -> str:
    """Name the kind of penalty."""
    return {0.0: "ridge", 1.0: "lasso"}.get(l1_ratio, f"elastic net ({l1_ratio:g})")


def method_text(fit: FittedModel) -> str:
    """Say what the fit maximised."""
    options = fit.options
    if options.penalty:
        return f"{penalty_name(options.l1_ratio)}, penalty {options.penalty:g}"
    if options.firth:
        return "Firth's penalised likelihood"
    return "quasi-likelihood" if fit.is_quasi else "maximum likelihood"


def errors_text(fit: FittedModel) -> str:
    """Name the kind of standard errors."""
    result, cov_type = fit.result, fit.options.cov_type
    if not result.cluster_count:
        return cov_type
    counts = " and ".join(f"{count:,}" for count in result.cluster_counts or [result.cluster_count])
    return f"{counts} clusters" + " (CRV1)" * (cov_type == "CRV1")


def search_facts(result: FitResult, device_spec: str) -> dict[str, str]:
    """Say how the search for the maximum ended, and where it ran."""
    return {
        "Converged": "yes" if result.converged else "NO",
        "Iterations": str(result.iterations),
        "Device": device_spec,
    }


def _header(
    fit: FittedModel, device_spec: str, null_deviance: float, criteria: Mapping[str, float]
) -> dict[str, str]:
    result = fit.result
    header = {
        "Observations": format_number(as_count(result.nobs)),
        "Residual df": format_number(result.df_resid),
        "Errors": errors_text(fit),
        **search_facts(result, device_spec),
        **({"Precision": result.precision} if result.precision else {}),
        "Deviance": format_number(result.deviance),
        "Null deviance": format_number(null_deviance),
        "Scale": format_number(result.scale),
    }
    if fit.shape is not None:
        header["Shape"] = f"{format_number(fit.shape, 4)} (se {format_number(result.shape_se, 2)})"
    if not math.isnan(result.llf):
        header["Log-likelihood"] = format_number(result.llf)
        header |= {name: format_number(value) for name, value in criteria.items()}
    return header


def as_sentences(notes: Sequence[str]) -> list[str]:
    """Give each note a capital letter and a full stop."""
    return [f"{note[0].upper()}{note[1:].removesuffix('.')}." for note in notes]


def sentences(fit: FittedModel, further: Sequence[str]) -> list[str]:
    """Write the lines below the table: the usual ones, then `further`, then the warnings."""
    family, notes = fit.family, []
    if family.has_class_predictors:
        notes.append(f"the reference class is {family.classes[0]!r}")
    elif family.takes_trials and family.classes:
        notes.append(f"a success is {family.classes[1]!r}")
    if fit.use_t and fit.result.cluster_df:
        notes.append(f"with clusters, t has {fit.result.cluster_df:,} degrees of freedom")
    if fit.options.l1_ratio:
        notes.append("the lasso gives no standard errors")
    elif fit.options.penalty:
        notes.append("the errors are those of a posterior with the penalty as its prior")
    return as_sentences([*notes, *further, *fit.result.warnings])


def summarise(
    fit: FittedModel,
    table: pd.DataFrame,
    device_spec: str,
    null_deviance: float,
    criteria: Mapping[str, float],
    *,
    facts: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> Summary:
    """Make the summary. `table` has the coefficients, and `criteria` has the AIC and the BIC.

    `facts` add to the header or replace its entries, and `notes` add to the lines below the table.
    """
    header = _header(fit, device_spec, null_deviance, criteria) | dict(facts or {})
    title = f"GLM: {fit.family}, by {method_text(fit)}"
    return Summary(title, header, table, sentences(fit, notes), fit.predictor.terms_by_name())
